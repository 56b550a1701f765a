"""`diff`: what changed between two built sites."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from generator.audits.changes import compare
from generator.audits.changes.snapshot import Snapshot, read_snapshot
from generator.audits.changes.tables import Change
from generator.audits.cohort_summary import GroupSize
from generator.pages.changes import Line, summary, worded
from generator.pages.plain_text import plain_text, sentences
from generator.study.data_settings import Column, Group
from generator.study.schema import Study


@dataclass(frozen=True)
class Compared:
    """`table` is as the table `changes`, with a line for each row. They show all that either site shows."""

    table: pd.DataFrame
    lines: list[Line]
    summary: str
    notes: list[str]
    restricted: bool


def diff(old: str | PathLike[str], new: str | PathLike[str]) -> Compared:
    """Compares two built sites. Each is a folder or a zip, and must verify."""
    before, after = read_snapshot(Path(old)), read_snapshot(Path(new))
    table = compare(before, after)
    rows, say = Change.read(table), sentences("changes", _outline(after), after.kind)
    notes = [plain_text(say.caveat())]
    if restricted := "restricted" in (before.kind, after.kind):
        notes.append("This comes from a restricted edition, and is as restricted as that is.")
    if after.provenance.built_on < before.provenance.built_on:
        notes.append(f"{new} was built before {old}. The earlier audit should come first.")
    return Compared(table, worded(say, rows), summary(say, rows), notes, restricted)


def _outline(site: Snapshot) -> Study:
    """Returns as much of a study as it takes to name its groups."""
    names, settings = site.tables[GroupSize]["attribute"].unique(), site.provenance.settings

    def group(name: str) -> Group:
        start = f"groups.{name}.phrases."
        phrases = {key.removeprefix(start): text for key, text in settings.items() if key.startswith(start)}
        return Group(phrase=settings.get(f"groups.{name}.phrase"), phrases=phrases)

    return Study.model_construct(
        groups={name: group(name) for name in names},
        columns={name: Column(label=settings.get(f"columns.{name}.label")) for name in names},
    )
