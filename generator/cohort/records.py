"""What a source makes of its records."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from generator.study.column_uses import column_uses, header_key, names_at, names_match
from generator.study.problems import Problems, counted, likely_fix, quote
from generator.study.schema import Column, Study

MODULES = {
    "mimic-iv": "mimic",
    "synthea": "synthea",
    "vitals": "vitals",
    "physionet-2012": "physionet",
    "glucose": "glucose",
}
# Settings whose columns must be known when the prediction is made.
INPUT_SETTINGS = ("models.*.features", "models.*.scores", "hidden_groups.columns")


@dataclass(frozen=True)
class Records:
    """`table` has one row per prediction, in an order that does not depend on the order of the records."""

    table: pd.DataFrame
    # The column that names a row's patient. Where it repeats, the study must have it as `data.patient`.
    patient: str | None = None
    # Labels, units and domains, which the study's own [columns] override.
    columns: dict[str, Column] = field(default_factory=dict)
    # Columns that are known only after the prediction time, each with the reason. No model may take them.
    later: dict[str, str] = field(default_factory=dict)
    # Columns that the source only passes on, so that it cannot tell when they were known.
    passed_on: tuple[str, ...] = ()
    # Would-be rows that the table lacks, counted by a phrase such as "admissions that ended in death".
    # Every rule is listed, even if it met no row: the phrases are published, and the counts are not.
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # As `Cohort.readings`, with `row` a position in `table`.
    readings: pd.DataFrame | None = None
    # Why the records' dates cannot order patients in time, if they cannot.
    undated: str = ""
    # These three are as in `Origin`, and so are published.
    synthetic: bool = False
    planted: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    def without(self, rules: Mapping[str, pd.Series | np.ndarray]) -> "Records":
        """Leaves out the rows that each rule marks."""
        (kept, counts), readings = kept_rows(len(self.table), rules), self.readings
        if readings is not None:
            readings = renumbered(readings, np.where(kept, kept.cumsum() - 1, -1))
        return replace(
            self, table=self.table[kept].reset_index(drop=True), left_out=self.left_out | counts, readings=readings
        )


def kept_rows(size: int, rules: Mapping[str, pd.Series | np.ndarray]) -> tuple[np.ndarray, dict[str, int]]:
    """The rows that no rule marks, and the count of the others, each under the first rule that it meets."""
    kept, counts = np.ones(size, dtype=bool), {}
    for reason, marked in rules.items():
        counts[reason] = int((kept & np.asarray(marked)).sum())
        kept &= ~np.asarray(marked)
    return kept, counts


def renumbered(readings: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
    """`positions` holds where each row now stands, or -1 if it has gone."""
    rows = positions[readings["row"].to_numpy()]
    return readings.assign(row=rows)[rows >= 0].sort_values("row", kind="stable", ignore_index=True)


def source_module(name: str) -> ModuleType:
    return import_module(f"generator.sources.{MODULES[name]}")


def open_source(study: Study) -> tuple[Study, Records | None]:
    """The records, if the study has a source of them, and the study completed with what only they can tell."""
    if study.data.source not in MODULES:
        return study, None
    records: Records = source_module(study.data.source).read(study)
    return completed(study, records), records


def completed(study: Study, records: Records) -> Study:
    """With its wildcards spelt out and its columns labelled. It is refused if an input is known only later."""
    problems = Problems()
    study = _described(_expanded(study, records, problems), records)
    problems += _misuses(records, study)
    problems.report()
    return study


def _expanded(study: Study, records: Records, problems: Problems) -> Study:
    """In a list of inputs, `*` stands for any text. It passes over what could not be an input."""
    ids = filter(None, (study.data.id, study.data.patient, records.patient))
    barred = set(map(header_key, (*records.later, *map(study.outcome_column, study.outcomes), *ids)))
    usable = [column for column in records.table if header_key(column) not in barred]
    spelt = {header_key(use.column): use.column for use in column_uses(study.model_dump())}

    def columns(key: str, names: list[str]) -> list[str]:
        found = []
        for name in names:
            pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.IGNORECASE)
            matches = list(filter(pattern.fullmatch, usable)) if "*" in name else [name]
            if not matches:
                problems.append(f"{key}: no input fits {quote(name)}; {likely_fix(name.strip('*'), usable)}")
            # `*_count` means the counts of readings, and not a `complication_count` that came with the stays.
            found += [match for match in matches if match not in records.passed_on] or matches
        return list(dict.fromkeys(name if name in names else spelt.get(header_key(name), name) for name in found))

    models = {
        name: model.model_copy(update={"features": columns(f"models.{name}.features", model.features)})
        for name, model in study.models.items()
    }
    searched = {"columns": columns("hidden_groups.columns", study.hidden_groups.columns)}
    return study.model_copy(update={"models": models, "hidden_groups": study.hidden_groups.model_copy(update=searched)})


def _described(study: Study, records: Records) -> Study:
    known = {header_key(name): column for name, column in records.columns.items()}
    columns = {
        use.column: known[key].model_copy(update=study.column(use.column).model_dump(exclude_defaults=True))
        for use in column_uses(study.model_dump())
        if (key := header_key(use.column)) in known
    }
    return study.model_copy(update={"columns": study.columns | columns})


def _misuses(records: Records, study: Study) -> Iterator[str]:
    if records.table.empty:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in records.left_out.items() if count)
        yield "data.path: these records give no row to audit." + (f" Left out: {reasons}." if reasons else "")
    later = {header_key(column): reason for column, reason in records.later.items()}
    for key, column in names_at(study.model_dump(), *INPUT_SETTINGS):
        if reason := later.get(header_key(column)):
            yield f"{key}: {quote(column)} is not known when the prediction is made ({reason}); remove it."
    if study.data.time and records.undated:
        yield f"data.time: {records.undated}, so they can serve neither drift nor a split by date; remove it."
    if records.patient and not names_match(study.data.patient or "", records.patient):
        people = records.table[records.patient]
        if not people.is_unique:
            yield (
                f"data.patient: these {counted(len(people))} belong to {counted(people.nunique(), 'patient')}, who "
                f'must each stay on one side of the split. Set `patient = "{records.patient}"` under [data].'
            )
