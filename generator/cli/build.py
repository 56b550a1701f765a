"""`clinaudit build`"""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from generator.cli.arguments import Jobs, StudyFile, study_or_demo
from generator.cli.discretion import discreet_errors, in_ci
from generator.cli.terminal import console, plain_errors, print_list, shown_progress


def build(
    study: StudyFile = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the site goes. A confidential study also writes DIR-restricted.")
    ] = Path("site"),
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler, for refits and pages. Its machines see patient data."),
    ] = None,
    cache: Annotated[
        bool, typer.Option(help="Keep the tables beside the site, so that a rebuild after editing prose is quick.")
    ] = True,
) -> None:
    """Train and audit the study's models, and write the site."""
    # Ending as an exception lets the build clear away its staging folder.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    study = study_or_demo(study, "builds")
    with plain_errors(), shown_progress() as progress, discreet_errors(study):
        from generator.study.loading import load_study

        settings = load_study(study)
        from generator import pipeline
        from generator.workers import available_workers

        written = pipeline.build(settings, out, available_workers(jobs, scheduler), progress, cached=cache)
    if in_ci() and "public" in written.folders:
        print_list("Notes", written.public_notes)
        print_list("Main findings of the public edition", written.public_findings)
    else:
        print_list("Notes", written.notes)
        print_list("Main findings", written.findings)
    for kind, folder in written.folders.items():
        name = "the site" if kind == "open" else f"the {kind} edition"
        console.print(f"\nThe digest of {name}, for the minutes: {written.digests[kind]}", soft_wrap=True)
        console.print(f"Open {name}: {(folder / 'index.html').resolve().as_uri()}", soft_wrap=True)
