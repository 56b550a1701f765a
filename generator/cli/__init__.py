"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

import io
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from generator import __version__
from generator.cli.checks import check, diff, verify
from generator.cli.combine import combine
from generator.cli.federate import federate
from generator.cli.host import host
from generator.cli.init import init
from generator.cli.redaction import in_ci, redacted_errors
from generator.cli.terminal import (
    Jobs,
    StudyFile,
    console,
    plain_errors,
    print_list,
    print_table,
    shown_progress,
    study_or_demo,
)
from generator.garbage import collect_seldom_until_exit

app = typer.Typer(
    help="Audit a clinical risk model and publish the result as a static site.",
    epilog="To see the demo, run `clinaudit build` in an empty folder. For your own data, start with `clinaudit init`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)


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
    # A letter that the output's encoding lacks is then printed as its code, as Python does for errors.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    collect_seldom_until_exit()
    # Each of OpenBLAS's idle threads would otherwise spin for a twentieth of a second whenever it is left without work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # pydantic would otherwise search every package for plugins, and hand them the study's settings.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")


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
    with plain_errors(), shown_progress() as progress, redacted_errors(study):
        from generator.study.loading import load_study

        settings = load_study(study)
        # A mistake in the study is told without waiting for these.
        from generator import pipeline
        from generator.workers import available_workers

        result = pipeline.build(settings, out, available_workers(jobs, scheduler), progress, cached=cache)
    is_public = in_ci() and "public" in result.folders
    print_list("Notes", result.public_notes if is_public else result.notes)
    names = {kind: "the site" if kind == "open" else f"the {kind} edition" for kind in result.folders}
    console.print()
    for kind, name in names.items():
        console.print(f"The digest of {name}, for the minutes: {result.digests[kind]}", style="dim", soft_wrap=True)
    scorecard = result.public_scorecard if is_public else result.scorecard
    print_list("Problems", scorecard.problems)
    print_table("Answers in the public edition" if is_public else "Answers", scorecard.headings, scorecard.rows)
    for remark in scorecard.remarks:
        console.print(remark)
    console.print()
    for kind, name in names.items():
        console.print(f"Open {name}: {(result.folders[kind] / 'index.html').resolve().as_uri()}", soft_wrap=True)


def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A built site.")] = Path("site"),
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
) -> None:
    """Preview a site on 127.0.0.1."""
    from generator.publish.preview import LOOPBACK, preview_server

    with plain_errors(), preview_server(folder, port) as server, suppress(KeyboardInterrupt):
        console.print(f"Serving {folder} at http://{LOOPBACK}:{server.server_port}/ (Ctrl+C stops)", soft_wrap=True)
        server.serve_forever()


for command in (init, build, serve, check, verify, diff, combine):
    app.command()(command)
app.add_typer(host, name="host")
app.add_typer(federate, name="federate")
