"""A first study of scores over time, and the look at a table of timed records that each way of proposing one needs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from generator.errors import InputError
from generator.io.cells import Tidier
from generator.io.columns import Need, Use
from generator.io.files import open_file
from generator.io.tables import read_opened
from generator.io.typed_files import parquet_parts
from generator.problems import missing_file, quote, quote_some
from generator.proposal.profile import TableProfile, profile_table
from generator.study.checks import CHOOSE
from generator.study.data_settings import Data

PROFILED_ROWS = 20_000
TOP_FIFTH = {"top": 0.2}
UNKNOWN_THRESHOLD = "flag: nothing says at what score an alert fires, so the worst fifth of encounters are flagged"
UNKNOWN_SNOOZE = (
    "snooze_hours: nothing says whether an alert silences the next, so each score past the threshold fires one"
)
Section = dict[str, Any]


@dataclass
class TimelineProposal:
    """A study's sections as they will be written, with what to confirm and what could not be carried over."""

    origin: str  # completes "Proposed from …"
    rows: int
    data: Section
    timeline: Section
    title: str = "Early-warning score audit"
    groups: dict[str, Section] = field(default_factory=dict)
    outcomes: dict[str, Section] = field(default_factory=dict)
    models: dict[str, Section] = field(default_factory=dict)
    columns: dict[str, Section] = field(default_factory=dict)
    searched: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    not_carried: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        tables = [self.data, *(self.timeline[name] for name in ("scores", "events") if self.timeline)]
        return list(dict.fromkeys(table["path"] for table in tables))

    def summary(self) -> list[str]:
        """One line for each role, for the terminal."""
        outcomes = [own["event"] if is_open(own.get("event")) else name for name, own in self.outcomes.items()]
        scores = [own["scores"] for own in self.models.values()]
        parts = {
            "encounters": f"{self.data['path'].name}, by {self.data['id']}",
            "patient": _listed([self.data.get("patient") or "none, so each encounter is a person"]),
            **{name: self.timeline[name]["path"].name for name in ("scores", "events") if self.timeline},
            "outcome": _listed(outcomes),
            "score": _listed(scores),
            "groups": _listed(list(self.groups)),
        }
        return [f"{part}: {text}" for part, text in parts.items() if text]


def _listed(choices: list[Any]) -> str:
    return ", ".join(dict.fromkeys("left open" if is_open(choice) else choice for choice in choices))


def one_of(candidates: list[Any]) -> Any:
    """Returns the only candidate, or else an open choice among them, which stops a build until it is made."""
    return candidates[0] if len(candidates) == 1 else {CHOOSE: candidates}


def is_open(choice: object) -> bool:
    return isinstance(choice, dict) and CHOOSE in choice


@dataclass(frozen=True)
class RecordTable:
    """All of a file's cells, as they were written."""

    path: Path
    cells: pd.DataFrame
    tidier: Tidier

    @classmethod
    def read(cls, path: Path) -> "RecordTable":
        if not (path.is_file() or parquet_parts(path)):
            raise InputError(f"init: {missing_file(path)}")
        raw = read_opened(open_file(path, Data(), [], records=True), path, [], every_column=True, records=True)
        if raw.cells.empty:
            raise InputError(f"{path.name} has no rows below its header.")
        return cls(path, raw.cells, Tidier(Data(), raw.decimal))

    def profile(self) -> TableProfile:
        """Looks at rows from all through the table."""
        return profile_table(self.path, self.cells.iloc[:: 1 + len(self.cells) // PROFILED_ROWS])

    def column(self, name: str, need: Need = Need.ANYTHING) -> pd.Series:
        return self.tidier.tidy(self.cells[name], Use(self.path.name, name, need)).rename(name)

    def varying(self, key: str, columns: list[str]) -> list[str]:
        """Returns the columns that take several values within some encounter."""
        encounters = pd.factorize(self.cells[key])[0]
        return [name for name in columns if self.cells[name].groupby(encounters, observed=True).nunique().gt(1).any()]


def changing_groups(scores: RecordTable, key: str, columns: list[str]) -> list[str]:
    """Returns a doubt if any of these columns, which ride on the scores, changes within an encounter."""
    varying = scores.varying(key, columns)
    return (
        [f"{quote_some(varying)} can change within an encounter; its value at the first score counts"]
        if varying
        else []
    )


def first_rows(scores: RecordTable, key: str) -> RecordTable:
    """Returns a row for each encounter of a table of scores."""
    return RecordTable(scores.path, scores.cells.drop_duplicates(key), scores.tidier)


def require_columns(table: RecordTable, wanted: dict[str, str | None]) -> None:
    """Refuses a table that lacks a column. `wanted` gives each column under the setting that names it."""
    if absent := {key: name for key, name in wanted.items() if name and name not in table.cells}:
        held = f"Its columns are {quote_some(table.cells, 15)}."
        raise InputError(
            *(f"{key}: {table.path.name} has no column {quote(name)}. {held}" for key, name in absent.items())
        )
