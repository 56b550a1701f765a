"""Messages, errors and progress in the terminal."""

import io
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.table import Table

from generator.cli.discretion import without_patient_files
from generator.errors import NO_OPENMP, InputError, lacks_openmp
from generator.progress import Progress

# The exit status when a limit or a verification fails.
FAILED = 3
# Seconds. Most steps take less, or have nothing to do for the study in hand.
NOTICEABLE = 0.5

# Markup is off because users' text is printed.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)


def escape_unprintable() -> None:
    """A letter that the output's encoding lacks is then printed as its code, as Python does for errors."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        _refuse(str(error))
    except (OSError, ValueError) as error:
        if lacks_openmp(error):
            _refuse(f"{NO_OPENMP}.")
        if not isinstance(error, OSError):
            raise
        _refuse(f"Cannot use {error.filename}: {error.strerror}." if error.filename else f"{error}.")


def _refuse(message: str) -> None:
    errors.print(f"Error: {without_patient_files(message)}", soft_wrap=True)
    raise typer.Exit(2) from None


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
    """Unwrapped, so that a log can be searched. The text may come from another's site."""
    from generator.problems import printable

    console.print("\n" * spaced + printable(text), style=style, soft_wrap=True)


def print_list(heading: str, items: list[str]) -> None:
    if items:
        console.print(f"\n{heading}", style="bold")
        bullets = Table.grid(padding=(0, 1))
        bullets.add_column()
        bullets.add_column(overflow="fold")
        for item in items:
            bullets.add_row("-", item)
        console.print(bullets)
