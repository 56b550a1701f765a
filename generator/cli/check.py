"""`clinaudit check`"""

from itertools import groupby
from operator import attrgetter

import typer

from generator.cli.arguments import Jobs, StudyFile, study_or_demo
from generator.cli.discretion import discreet_errors
from generator.cli.terminal import FAILED, plain_errors, print_line, shown_progress


def check(study: StudyFile = None, jobs: Jobs = None) -> None:
    """Apply the limits in the study's [policy], and write no site. Exits with 3 unless every one is met."""
    path = study_or_demo(study, "checks")
    with plain_errors(), shown_progress() as progress, discreet_errors(path):
        from generator.study.loading import load_study

        settings = load_study(path)
        from generator.verification.check import check

        checked = check(settings, jobs=jobs, progress=progress)
    for model, lines in groupby(checked.lines, attrgetter("model")):
        print_line(f"{settings.model_label(model)} model", style="bold")
        for line in lines:
            print_line(f"  {line.verdict.upper():<12}  {line.limit}. {line.result}")
    print_line(f"{'Passed' if checked.passed else 'Failed'}. {checked.summary}", style="bold", spaced=True)
    raise typer.Exit(0 if checked.passed else FAILED)
