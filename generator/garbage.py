"""Running Python's garbage collector less often while a build works."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Imports and pages make many objects that live to the end. Searching them less often saves half a second.
OBJECTS_BETWEEN_COLLECTIONS = 50_000
# A small build makes fewer than this, so a command that then ends never searches them.
OBJECTS_IN_A_COMMAND = 500_000


def collect_seldom_until_exit() -> None:
    """Puts nothing back, since that would start one search of all that the command made."""
    gc.set_threshold(OBJECTS_IN_A_COMMAND)
    atexit.register(gc.freeze)


@contextmanager
def seldom_collected() -> Iterator[None]:
    """The caller's own setting is put back afterwards."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], OBJECTS_BETWEEN_COLLECTIONS))
    try:
        yield
    finally:
        gc.set_threshold(*before)
