"""`clinaudit init`"""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from generator.cli.redaction import redact_problems, redacted_errors
from generator.cli.terminal import DEFAULT_STUDY, console, plain_errors, print_list
from generator.errors import InputError
from generator.problems import likely_fix, quote
from generator.sources.catalogue import FILE_SOURCES, SOURCES, TABLE


def init(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="Your table, such as a CSV or Parquet file, or a source's folder.")
    ],
    source: Annotated[str, typer.Option(metavar="NAME", help=f"For raw records: {', '.join(FILE_SOURCES)}.")] = TABLE,
) -> None:
    """Propose a study of your data, as audit.toml in this folder."""
    with plain_errors():
        if os.path.lexists(DEFAULT_STUDY):
            raise InputError(f"{DEFAULT_STUDY} already exists. Move it away, or run this in another folder.")
        with redacted_errors(None):
            found = _proposal(data, source)
        from generator.proposal.files import is_in_working_folder, write_files

        written = ", ".join(write_files(DEFAULT_STUDY, data, source, found))
    rows, problems = _trial()
    if source == TABLE:
        console.print(f"Read {found.rows:,} rows, and wrote {written}.")
        print_list("Proposed", found.summary())
    else:
        console.print(f"Wrote {written}. Rows to audit: {rows:,}." if rows else f"Wrote {written}.")
    if not is_in_working_folder(data):
        console.print("\nThe data lies outside this folder and its .gitignore: keep it out of git yourself.")
    print_list("To confirm", redact_problems(getattr(found, "doubts", [])))
    print_list("To settle before building", redact_problems(problems))
    doubts = "guesses" if source == TABLE else "settings"
    console.print(f"\nCheck the {doubts} in {DEFAULT_STUDY}, above all the outcome. Then run: clinaudit build")


def _proposal(data: Path, source: str) -> Any:
    from generator.io.typed_files import parquet_parts
    from generator.proposal.roles import propose

    if source in FILE_SOURCES:
        return SOURCES[source].reader.propose(data)
    if source != TABLE:
        raise InputError(f"--source: there is no source {quote(source)}; {likely_fix(source, [TABLE, *FILE_SOURCES])}")
    if data.is_dir() and not parquet_parts(data):
        raise InputError(
            f"{data} is a folder. Name a table in it, or add `--source` with one of {', '.join(FILE_SOURCES)}."
        )
    return propose(data)


def _trial() -> tuple[int, list[str]]:
    """Tries the study that was written, and returns its number of rows, or else its problems."""
    from generator.cohort.assembly import assemble_cohort
    from generator.study.loading import load_study

    try:
        return len(assemble_cohort(load_study(DEFAULT_STUDY))), []
    except InputError as error:
        return 0, list(error.problems)
