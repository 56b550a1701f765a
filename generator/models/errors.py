"""The reasons why a model cannot be used or copied, and the wording of a library's own errors."""

import re

from generator.errors import NO_OPENMP, lacks_openmp

# What a library raises when it is handed a model or a file that it was not written for.
BAD_INPUT_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, AssertionError, RuntimeError)


class UnusableModel(Exception):
    """A supplied model cannot be used. The message ends a sentence that begins with the model's name."""


class NoOnnxCopy(Exception):
    """A model can have no what-if form. The message is a sentence for the public report, so it quotes nothing."""


class UnsupportedStep(NoOnnxCopy):
    """Part of a model cannot be taken apart, so the model can only be run whole."""

    def __init__(self) -> None:
        super().__init__("Part of the model could not be copied into ONNX, the format that a browser runs.")


def first_line(error: Exception) -> str:
    """Returns a library's error message without the time, the source file and the stack that some add."""
    if lacks_openmp(error):
        return NO_OPENMP
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return re.sub(r"^(\[[\d:]+\] )?\S+:\d+: ", "", lines[0])[:300].rstrip(". ")
