"""`clinaudit init`"""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from generator.cli.redaction import redact_problems, redacted_errors
from generator.cli.terminal import DEFAULT_STUDY, console, plain_errors, print_list
from generator.errors import InputError
from generator.io.queries import IN_VARIABLE, URL, may_hold_password, sqlite_file
from generator.problems import likely_fix, quote
from generator.sources.catalogue import FILE_SOURCES, SOURCES, TABLE


def init(
    place: Annotated[
        str, typer.Argument(metavar="DATA", help="Your table, a folder of related tables, or seismometer's config.yml.")
    ],
    source: Annotated[str, typer.Option(metavar="NAME", help=f"For raw records: {', '.join(FILE_SOURCES)}.")] = TABLE,
    query: Annotated[
        str, typer.Option(metavar="SQL", help="A SELECT. DATA is then an SQLite file, a URL or env:NAME.")
    ] = "",
) -> None:
    """Propose a study of your data, as audit.toml in this folder."""
    with plain_errors():
        if os.path.lexists(DEFAULT_STUDY):
            raise InputError(f"{DEFAULT_STUDY} already exists. Move it away, or run this in another folder.")
        data = _file_or_database(place, source, query)
        with redacted_errors(None):
            found = _query_proposal(data, query) if query else _proposal(Path(data), source)
        from generator.proposal.files import TIMELINE, is_in_working_folder, write_files
        from generator.proposal.timeline import TimelineProposal

        kind = TIMELINE if isinstance(found, TimelineProposal) else source
        written = ", ".join(write_files(DEFAULT_STUDY, data, kind, found, query))
    rows, problems = _trial()
    if source == TABLE:
        console.print(f"Read {found.rows:,} rows, and wrote {written}.")
        print_list("Proposed", found.summary())
    else:
        console.print(f"Wrote {written}. Rows to audit: {rows:,}." if rows else f"Wrote {written}.")
    if isinstance(data, Path) and not is_in_working_folder(data):
        console.print("\nThe data lies outside this folder and its .gitignore: keep it out of git yourself.")
    print_list("Not carried over", redact_problems(getattr(found, "not_carried", [])))
    print_list("To confirm", redact_problems(getattr(found, "doubts", [])))
    print_list("To settle before building", redact_problems(problems))
    doubts = "guesses" if source == TABLE else "settings"
    console.print(f"\nCheck the {doubts} in {DEFAULT_STUDY}, above all the outcome. Then run: clinaudit build")


def _file_or_database(place: str, source: str, query: str) -> Path | str:
    if query and source != TABLE:
        raise InputError("--query gives an ordinary table, so leave out --source.")
    if not (URL.match(place) or place.startswith(IN_VARIABLE)):
        return Path(place)
    if URL.search(place) and may_hold_password(place):
        raise InputError(
            "A password would be written into the study. Put the URL in a variable, and name it as `env:NAME`."
        )
    if not query:
        raise InputError('For a database, add --query "SELECT …". A file must be on this machine.')
    return sqlite_file(place) or place


def _query_proposal(data: Path | str, query: str) -> Any:
    from generator.io.database import read_query
    from generator.proposal.long_table import from_one_table
    from generator.proposal.profile import profile_table

    rows = read_query(f"sqlite:///{data}" if isinstance(data, Path) else data, query)
    return from_one_table(profile_table(Path(), rows), None)


def _proposal(data: Path, source: str) -> Any:
    from generator.io.seismometer import config_file
    from generator.io.typed_files import parquet_parts
    from generator.proposal.long_table import from_one_table
    from generator.proposal.profile import profile_table
    from generator.proposal.seismometer import translate
    from generator.proposal.timed_tables import from_tables, related_tables

    if source in FILE_SOURCES:
        return SOURCES[source].reader.propose(data)
    if source != TABLE:
        raise InputError(f"--source: there is no source {quote(source)}; {likely_fix(source, [TABLE, *FILE_SOURCES])}")
    if config := config_file(data):
        return translate(config)
    if data.is_dir() and (tables := related_tables(data)):
        return from_tables(tables)
    if data.is_dir() and not parquet_parts(data):
        raise InputError(
            f"{data} is a folder. Name a table in it, or add `--source` with one of {', '.join(FILE_SOURCES)}. For "
            "scores over time, it should hold only the tables of scores, of events and of encounters."
        )
    return from_one_table(profile_table(data), data)


def _trial() -> tuple[int, list[str]]:
    """Tries the study that was written, and returns its number of rows, or else its problems."""
    from generator.cohort.assembly import assemble_cohort
    from generator.study.loading import load_study

    try:
        return len(assemble_cohort(load_study(DEFAULT_STUDY))), []
    except InputError as error:
        return 0, list(error.problems)
