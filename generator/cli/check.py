"""`clinaudit check`"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import typer

from generator.cli.arguments import Jobs, StudyFile, study_or_demo
from generator.cli.terminal import FAILED, plain_errors, print_line, shown_progress
from generator.errors import InputError

if TYPE_CHECKING:
    from generator.study.schema import Study

# Most services set the first. Azure Pipelines sets the second.
CI_VARIABLES = ("CI", "TF_BUILD")


def check(study: StudyFile = None, jobs: Jobs = None) -> None:
    """Apply the limits in the study's [policy], and write no site. Exits with 3 unless every one is met."""
    path = study_or_demo(study, "checks")
    with plain_errors(), shown_progress() as progress:
        from generator.study.loading import load_study

        # Loading looks in the data to suggest fixes. In CI that must wait until its errors can be cut short.
        settings = load_study(path, has_data=_in_ci())
        from generator.record.checking import check

        with _discreet_errors(settings):
            checked = check(path, jobs=jobs, progress=progress)
    for model, lines in groupby(checked.lines, attrgetter("model")):
        print_line(f"{settings.model_label(model)} model", style="bold")
        for line in lines:
            print_line(f"  {line.verdict.upper():<12}  {line.limit}. {line.result}")
    print_line(f"{'Passed' if checked.passed else 'Failed'}. {checked.summary}", style="bold", spaced=True)
    raise typer.Exit(0 if checked.passed else FAILED)


def _in_ci() -> bool:
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in CI_VARIABLES)


@contextmanager
def _discreet_errors(study: "Study") -> Iterator[None]:
    """A message about the data may quote it, and a CI log is often public."""
    try:
        yield
    except InputError as error:
        if study.data.sensitivity == "open" or not _in_ci():
            raise
        masked = [_cut_short(problem, study) for problem in error.problems]
        if masked != list(error.problems):
            masked[-1] += " (The rest may quote confidential data, so it is hidden in CI. Run it elsewhere to see it.)"
        raise InputError(*masked) from None


def _cut_short(problem: str, study: "Study") -> str:
    """Up to the first thing that could come from the data: a number, a quotation, or a library's own words."""
    own = repr(study.model_dump(exclude={"data": {"exclude"}}))
    key = re.match(r"\S+: |", problem)
    for found in re.compile(r"`([^`]*)`|[\d(:'\"`]").finditer(problem, key.end() if key else 0):
        if not (found[1] and repr(found[1]) in own):
            return f"{problem[: found.start()].rstrip()} …"
    return problem
