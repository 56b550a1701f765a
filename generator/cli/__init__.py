"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

import atexit
import gc
import os
from typing import Annotated

import typer

from generator import __version__
from generator.cli.build import build
from generator.cli.check import check
from generator.cli.diff import diff
from generator.cli.host import host
from generator.cli.init import init
from generator.cli.serve import serve
from generator.cli.terminal import escape_unprintable
from generator.cli.verify import verify

app = typer.Typer(
    help="Audit a clinical risk model and publish the result as a static site.",
    epilog="To see the demo, run `clinaudit build` in an empty folder. For your own data, start with `clinaudit init`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init)
app.command()(build)
app.command()(serve)
app.command()(check)
app.command()(verify)
app.command()(diff)
app.add_typer(host, name="host")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"clinaudit {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    escape_unprintable()
    # Imports make many objects that live to the end. Searching them less often, and not at exit, saves half a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # Each of OpenBLAS's idle threads would otherwise spin for a twentieth of a second whenever it is left without work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
