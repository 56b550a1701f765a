"""Passing on what a library objects to."""

import re

from generator.errors import NO_OPENMP, lacks_openmp


def first_line(error: Exception) -> str:
    """A library's complaint, without the time, the source file and the stack that XGBoost adds."""
    if lacks_openmp(error):
        return NO_OPENMP
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return re.sub(r"^\[[\d:]+\] \S+:\d+: ", "", lines[0])[:300].rstrip(". ")
