"""Passing on what a library objects to."""

import re

from generator.errors import NO_OPENMP, lacks_openmp

# What Python code raises when it is handed something that it was not written for.
MISFITS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, AssertionError, RuntimeError)


class Refusal(Exception):
    """Why a supplied model is not used, as the end of a sentence that begins with its name."""


class NoCopy(Exception):
    """Why a model has no what-if form, as a sentence for the report. It is public, so it quotes nothing."""


class Opaque(NoCopy):
    """Part of a model cannot be taken apart, so it can only be run whole."""

    def __init__(self) -> None:
        super().__init__("Part of the model could not be copied into ONNX, the format that a browser runs.")


def first_line(error: Exception) -> str:
    """A library's complaint, without the time, the source file and the stack that some add."""
    if lacks_openmp(error):
        return NO_OPENMP
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return re.sub(r"^(\[[\d:]+\] )?\S+:\d+: ", "", lines[0])[:300].rstrip(". ")
