"""Picking rows from a table. Pages do so thousands of times, and pandas takes a millisecond for each."""

from collections import namedtuple
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from generator.dtypes import TEXT

# A longer table has a row for each patient, and is not worth holding twice.
MOST_ROWS_KEPT = 30_000


@dataclass
class Lookup:
    whole: pd.DataFrame
    _matches: dict[tuple[str, Any], np.ndarray] = field(default_factory=dict)
    _typed: list[Any] = field(default_factory=list)

    def table(self, where: dict[str, Any]) -> pd.DataFrame:
        chosen = self.chosen(where)
        return self.whole.copy(deep=False) if chosen.all() else self.whole[chosen]

    def rows(self, where: dict[str, Any]) -> list[Any]:
        if len(self.whole) > MOST_ROWS_KEPT:
            return list(self.table(where).itertuples(index=False))
        return [self._rows[place] for place in np.flatnonzero(self.chosen(where)).tolist()]

    def typed_rows(self, row: Any, where: dict[str, Any]) -> list[Any]:
        if len(self.whole) > MOST_ROWS_KEPT:
            return row.read(self.table(where))
        self._typed = self._typed or row.read(self.whole)
        return [self._typed[place] for place in np.flatnonzero(self.chosen(where)).tolist()]

    @cached_property
    def _rows(self) -> list[Any]:
        row: Any = namedtuple("row", list(self.whole), rename=True)  # type: ignore[misc]
        return list(map(row._make, zip(*(self._text.get(name, own) for name, own in self.whole.items()), strict=True)))

    @cached_property
    def _text(self) -> dict[Any, np.ndarray]:
        """Arrow is slow to hand over text cell by cell, and pandas to compare a little of it."""
        short = len(self.whole) <= MOST_ROWS_KEPT
        return {name: own.to_numpy(dtype=object) for name, own in self.whole.items() if short and own.dtype == TEXT}

    def chosen(self, where: dict[str, Any]) -> np.ndarray:
        """Whether each row has all of these values."""
        chosen = np.ones(len(self.whole), dtype=bool)
        for column, value in where.items():
            if (column, value) not in self._matches:
                self._matches[column, value] = self._equal(column, value)
            chosen &= self._matches[column, value]
        return chosen

    def _equal(self, column: str, value: Any) -> np.ndarray:
        if column in self._text and isinstance(value, str):
            return self._text[column] == np.array(value, dtype=object)
        return (self.whole[column] == value).to_numpy(dtype=bool, na_value=False)
