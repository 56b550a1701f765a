"""What the commands may print in CI, whose logs are often public: no more than the public edition shows."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from generator.errors import InputError, SafeToLog

if TYPE_CHECKING:
    from generator.study.schema import Study

# Most services set the first. Azure Pipelines sets the second.
CI_VARIABLES = ("CI", "TF_BUILD")
PATIENT_FILE = re.compile(r"(?<![\w-])patients/[^`]*")


def in_ci() -> bool:
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in CI_VARIABLES)


def redact_patient_files(text: str) -> str:
    """In CI, hides the name of any patient's page, which is made from their id."""
    return PATIENT_FILE.sub("patients/…", text) if in_ci() else text


@contextmanager
def redacted_errors(path: Path | None) -> Iterator[None]:
    """Cuts short a message that may quote the data, unless the study at `path` says that its data is open."""
    study = None
    if path and in_ci():
        from generator.study.loading import load_study

        # Loading looks in the data to suggest fixes, which must wait until its errors can be cut short.
        study = load_study(path, has_data=True)
    try:
        yield
    except InputError as error:
        raise InputError(*redact_problems(error.problems, study)) from None


def redact_problems(problems: Sequence[str], study: "Study | None" = None) -> list[str]:
    """In CI, cuts short each problem that may quote confidential data."""
    if not in_ci() or (study and study.data.sensitivity == "open"):
        return list(problems)
    own = repr(study.model_dump(exclude={"data": {"exclude", "query"}})) if study else ""
    masked = [problem if isinstance(problem, SafeToLog) else _cut_short(problem, own) for problem in problems]
    if masked != list(problems):
        masked[-1] += " (The rest may quote confidential data, so it is hidden in CI. Run it elsewhere to see it.)"
    return masked


def _cut_short(problem: str, own: str) -> str:
    """Up to the first thing that could come from the data: a number, a quotation, or a library's own words.

    A quotation from `own`, the study's settings, may stay.
    """
    key = re.match(r"\S+: |", problem)
    for found in re.compile(r"`([^`]*)`|[\d(:'\"`]").finditer(problem, key.end() if key else 0):
        if not (found[1] and repr(found[1]) in own):
            return f"{problem[: found.start()].rstrip()} …"
    return problem
