"""The errors that users see without a traceback."""

import re

NO_OPENMP = (
    "XGBoost or LightGBM cannot be loaded, most likely for want of OpenMP. On macOS, run `brew install libomp`; "
    "on Linux, install libgomp; on Windows, the Visual C++ Redistributable"
)


class InputError(ValueError):
    """The study, the data, a model or the output folder is wrong. Each problem names its likely fix."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n".join([f"{len(self.problems)} problems:", *(f"- {problem}" for problem in self.problems)])


class Unverified(InputError):
    """A site that had to verify differs from its manifest."""


class SafeToLog(str):
    """A problem that names settings and columns, but no value or count from the data, so a public log may hold it."""


def lacks_openmp(error: Exception) -> bool:
    """Whether a booster failed to load. XGBoost says only that; LightGBM names the file that macOS lacks."""
    return bool(re.search(r"XGBoost Library \S+ could not be loaded|libomp\.dylib", str(error)))
