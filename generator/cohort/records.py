"""The table that a source makes of its records, and the study completed with what only they can tell."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from generator.problems import Problems, counted, likely_fix, quote
from generator.sources.catalogue import SOURCES
from generator.study.column_uses import column_uses
from generator.study.data_settings import Column
from generator.study.schema import Study
from generator.study.settings import names_at
from generator.values import header_key, names_match

# Settings whose columns must be known when the prediction is made.
INPUT_SETTINGS = ("models.*.features", "models.*.scores", "hidden_groups.columns")


@dataclass(frozen=True)
class Records:
    """Records are a source's table, with one row per prediction, in an order that does not depend on its files'."""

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
    # The tables `scores` and `events` of [timeline], where the source makes them.
    timed: dict[str, pd.DataFrame] = field(default_factory=dict)
    # Why the records' dates cannot order patients in time, if they cannot.
    undated: str = ""
    # These three are as in `Origin`, and so are published.
    synthetic: bool = False
    planted: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    def without(self, rules: Mapping[str, pd.Series | np.ndarray]) -> "Records":
        """Leaves out the rows that each rule marks, and counts them under the rule's phrase."""
        (kept, counts), readings = kept_rows(len(self.table), rules), self.readings
        if readings is not None:
            readings = renumbered(readings, np.where(kept, kept.cumsum() - 1, -1))
        return replace(
            self, table=self.table[kept].reset_index(drop=True), left_out=self.left_out | counts, readings=readings
        )


def kept_rows(size: int, rules: Mapping[str, pd.Series | np.ndarray]) -> tuple[np.ndarray, dict[str, int]]:
    """Returns the rows that no rule marks, and the count of the others, each under the first rule that it meets."""
    kept, counts = np.ones(size, dtype=bool), {}
    for reason, marked in rules.items():
        counts[reason] = int((kept & np.asarray(marked)).sum())
        kept &= ~np.asarray(marked)
    return kept, counts


def renumbered(readings: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
    """Returns the readings under their rows' new `positions`, in which -1 means that the row has gone."""
    rows = positions[readings["row"].to_numpy()]
    return readings.assign(row=rows)[rows >= 0].sort_values("row", kind="stable", ignore_index=True)


def open_source(study: Study) -> tuple[Study, Records | None]:
    """Returns the study as `complete_study` leaves it, and its source's records. An ordinary table has none."""
    if study.data.source not in SOURCES:
        return study, None
    records = SOURCES[study.data.source].reader.read(study)
    return complete_study(study, records), records


def complete_study(study: Study, records: Records) -> Study:
    """Spells out the study's wildcards and labels its columns. It is refused if an input is known only later."""
    problems = Problems()
    study = _with_wildcards_expanded(study, records, problems)
    study = _with_source_labels(study, records)
    problems += _misuses(records, study)
    problems.report()
    return study


def _with_wildcards_expanded(study: Study, records: Records, problems: Problems) -> Study:
    """Lets `*` stand for any text in a list of inputs, passing over the columns that could not be an input."""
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


def _with_source_labels(study: Study, records: Records) -> Study:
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
