"""Holding less memory in a study of a million rows and hundreds of columns."""

import ctypes
import mmap
import sys
import weakref
from tempfile import TemporaryFile

import numpy as np
import pyarrow

_FILES: "weakref.WeakSet[mmap.mmap]" = weakref.WeakSet()


def array_in_file(shape: tuple[int, int], dtype: type) -> np.ndarray:
    """Returns an array of zeros in a private, unnamed file that goes with it. It takes memory only while it is read.

    It is for what models give, and never for patients' ids or inputs.
    """
    with TemporaryFile() as file:
        # Writing it out makes a full disk an error now, and not a crash later.
        file.writelines([bytes(shape[1] * np.dtype(dtype).itemsize)] * shape[0])
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0)
    _FILES.add(mapped)
    return np.frombuffer(mapped, dtype).reshape(shape)


def release_files() -> None:
    """Gives back the memory that holds what was read of each `array_in_file`. It costs next to nothing."""
    for mapped in list(_FILES) if hasattr(mmap, "MADV_DONTNEED") else ():
        mapped.madvise(mmap.MADV_DONTNEED)


def release_memory() -> None:
    """Also gives back what Arrow and the C library keep of freed memory, which is slow to take again."""
    release_files()
    pyarrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
