"""What a source makes of its records."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from generator.study.schema import Column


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
