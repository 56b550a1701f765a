"""`clinaudit init`"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from generator.cli.redaction import redact_problems, redacted_errors
from generator.cli.terminal import DEFAULT_STUDY, console, plain_errors, print_list
from generator.errors import InputError
from generator.sources.catalogue import FILE_SOURCES, SOURCES, TABLE

if TYPE_CHECKING:
    from generator.proposal.roles import Proposal
    from generator.proposal.targets import Target

OPEN = "left open"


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
        from generator.proposal.files import lies_here, write_files

        written = ", ".join(write_files(DEFAULT_STUDY, data, source, found))
    rows, problems = _trial()
    if source == TABLE:
        console.print(f"Read {found.rows:,} rows, and wrote {written}.")
        print_list("Proposed", _summary(found))
    else:
        console.print(f"Wrote {written}." + f" Rows to audit: {rows:,}." * bool(rows))
    if not lies_here(data):
        console.print("\nThe data lies outside this folder and its .gitignore: keep it out of git yourself.")
    print_list("To confirm", redact_problems(getattr(found, "doubts", [])))
    print_list("To settle before building", redact_problems(problems))
    doubts = "guesses" if source == TABLE else "settings"
    console.print(f"\nCheck the {doubts} in {DEFAULT_STUDY}, above all the outcome. Then run: clinaudit build")


def _proposal(data: Path, source: str) -> Any:
    from generator.io.typed_files import parquet_parts
    from generator.problems import likely_fix, quote

    if source in FILE_SOURCES:
        return SOURCES[source].reader.propose(data)
    if source != TABLE:
        raise InputError(f"--source: there is no source {quote(source)}; {likely_fix(source, [TABLE, *FILE_SOURCES])}")
    if data.is_dir() and not parquet_parts(data):
        raise InputError(
            f"{data} is a folder. Name a table in it, or add `--source` with one of {', '.join(FILE_SOURCES)}."
        )
    from generator.proposal.roles import propose

    return propose(data)


def _summary(found: "Proposal") -> list[str]:
    from generator.problems import counted

    scores = [f"{each.column} ({each.scale if isinstance(each.scale, str) else OPEN})" for each in found.scores]
    no_scores = OPEN if found.possible_scores else "none found, so a new model is trained and audited"
    parts = {
        **found.data,
        "id": found.data["id"] or "none, so rows are numbered",
        "patient": found.data["patient"] or (OPEN if found.possible_patients else "none, so each row is a person"),
        "outcome": _outcome(found.outcome) if found.outcome else OPEN,
        "score": ", ".join(scores) or no_scores,
        "groups": ", ".join(found.groups),
        "to search for hidden groups" if found.scores else "inputs": counted(len(found.features), "column"),
        "left out": ", ".join(found.left_out),
    }
    return [f"{part}: {text}" for part, text in parts.items() if text]


def _outcome(target: "Target") -> str:
    if target.is_open:
        return f"{target.column}, with its values {OPEN}"
    unlisted = "in its highest fifth" if "top" in target.rule else "above 0" if "above" in target.rule else "1 or yes"
    values = " or ".join(target.rule.get("positive", [unlisted]))
    cases, others = ((target.labels == label).sum() for label in (1, 0))
    return f"{target.column} is {values}, in {cases / (cases + others):.0%} of rows"


def _trial() -> tuple[int, list[str]]:
    """The rows that the study gives, or else its problems."""
    from generator.cohort.assembly import assemble_cohort
    from generator.study.loading import load_study

    try:
        return len(assemble_cohort(load_study(DEFAULT_STUDY))), []
    except InputError as error:
        return 0, list(error.problems)
