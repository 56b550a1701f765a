"""`clinaudit combine`"""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

import generator
from generator.cli.redaction import in_ci
from generator.cli.terminal import FAILED, plain_errors, print_line, print_list, refuse, shown_progress
from generator.errors import Unverified


def combine(
    sites: Annotated[
        list[Path], typer.Argument(metavar="SITE...", help="Built audits: their folders, or zips of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the register goes.")] = Path("register"),
    every: Annotated[int, typer.Option(metavar="MONTHS", help="How often each model is due an audit.")] = 3,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The register's title.")] = "Register of risk models",
    organisation: Annotated[
        str | None, typer.Option(metavar="NAME", help="The organisation of any audit that names none.")
    ] = None,
    restricted: Annotated[
        bool,
        typer.Option("--restricted", help="Take restricted editions, and make a register that is never published."),
    ] = False,
    same_outcome: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL", help="Vouch that this model's audits only code one outcome differently."),
    ] = None,
    drop: Annotated[
        bool, typer.Option("--drop", help="Delete the register's copies of audits that are not named again.")
    ] = False,
) -> None:
    """Combine built audits into one register. Exits with 3 if any does not verify."""
    # Ending as an exception lets the staging folder be cleared away.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with plain_errors():
        try:
            with shown_progress() as progress:
                result = generator.combine(
                    sites,
                    out,
                    every=every,
                    title=title,
                    organisation=organisation,
                    restricted=restricted,
                    same_outcome=same_outcome or (),
                    drop=drop,
                    progress=progress,
                )
        except Unverified as error:
            refuse(f"{error} `clinaudit verify` lists every difference.", FAILED)
    if not (restricted and in_ci()):
        print_list("Notes", result.notes)
        print_line(result.summary, style="bold", spaced=bool(result.notes))
    print_line(f"The digest of the register, for the minutes: {result.digest}", style="dim")
    print_line(f"Open the register: {(result.folder / 'index.html').resolve().as_uri()}")
