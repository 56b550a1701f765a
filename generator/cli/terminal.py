"""What the commands share: their common arguments, and how they print messages, errors and progress."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from generator.cli.redaction import redact_patient_files
from generator.errors import NO_OPENMP, InputError, lacks_openmp
from generator.progress import Progress
from generator.resources import DEMO_STUDY

DEFAULT_STUDY = Path("audit.toml")
StudyFile = Annotated[
    Path | None, typer.Argument(metavar="STUDY", help="The study file. Default: ./audit.toml, else the demo.")
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use. Default: all.")]

# The exit status when a limit or a verification fails.
FAILED = 3
# Seconds. Most steps take less, or have nothing to do for the study in hand.
NOTICEABLE = 0.5

# Markup is off because users' text is printed.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)


def study_or_demo(study: Path | None, verb: str) -> Path:
    if study is None and not DEFAULT_STUDY.exists():
        errors.print(f"No audit.toml here, so this {verb} the demo, on synthetic patients.", style="dim")
        return DEMO_STUDY
    return study or DEFAULT_STUDY


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the command with a message, and no traceback, if the fault lies in its input or the machine."""
    try:
        yield
    except InputError as error:
        refuse(str(error))
    except (OSError, ValueError) as error:
        if lacks_openmp(error):
            refuse(f"{NO_OPENMP}.")
        if not isinstance(error, OSError):
            raise
        refuse(f"Cannot use {error.filename}: {error.strerror}." if error.filename else f"{error}.")


def refuse(message: str, status: int = 2) -> NoReturn:
    errors.print(f"Error: {redact_patient_files(message)}", soft_wrap=True)
    raise typer.Exit(status) from None


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """Shows the current step beside a spinner, and keeps a line for each one that took a while."""
    current, since = "", time.perf_counter()
    with errors.status("Starting", spinner="line" if errors.options.ascii_only else "dots") as spinner:

        def begin(activity: str) -> None:
            nonlocal current, since
            if current and (took := time.perf_counter() - since) >= NOTICEABLE:
                errors.print(f"{took:6.1f} s  {current}", style="dim")
            current, since = activity, time.perf_counter()
            spinner.update(activity)

        yield begin
        begin("")


def print_line(text: str, style: str = "", *, spaced: bool = False) -> None:
    """Prints text unwrapped, so that a log can be searched, and safely, since it may come from another's site."""
    from generator.problems import printable

    console.print(f"\n{printable(text)}" if spaced else printable(text), style=style, soft_wrap=True)


def print_list(heading: str, items: list[str]) -> None:
    if items:
        console.print(f"\n{heading}", style="bold")
        bullets = Table.grid(padding=(0, 1))
        bullets.add_column()
        bullets.add_column(overflow="fold")
        for item in items:
            bullets.add_row("-", item)
        console.print(bullets)


def print_table(heading: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    console.print(f"\n{heading}", style="bold")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(table)
