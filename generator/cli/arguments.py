"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from generator.cli.terminal import errors
from generator.resources import DEMO_STUDY

DEFAULT_STUDY = Path("audit.toml")
StudyFile = Annotated[
    Path | None, typer.Argument(metavar="STUDY", help="The study file. Default: ./audit.toml, else the demo.")
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use. Default: all.")]


def study_or_demo(study: Path | None, verb: str) -> Path:
    if study is None and not DEFAULT_STUDY.exists():
        errors.print(f"No audit.toml here, so this {verb} the demo, on synthetic patients.", style="dim")
        return DEMO_STUDY
    return study or DEFAULT_STUDY
