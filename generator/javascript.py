"""A JavaScript engine, in which a build runs the same libraries as a reader's browser."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

# V8's slowest compiler never earns its time back here, and a small nursery stays in the processor's cache.
ENGINE_FLAGS = ("--single-threaded", "--no-turbofan", "--min-semi-space-size=4", "--max-semi-space-size=4")


def new_engine() -> Any:
    """The caller closes it. It does not survive a fork."""
    from py_mini_racer import MiniRacer, init_mini_racer

    init_mini_racer(flags=ENGINE_FLAGS, ignore_duplicate_init=True)
    # Made in a notebook's thread, the engine would join its event loop, and could not be waited for.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(MiniRacer).result()
