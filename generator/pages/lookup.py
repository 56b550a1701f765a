"""Picking rows from a table. Pages do so thousands of times, and pandas takes a millisecond for each."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from generator.core.tables import Row
from generator.dtypes import TEXT

# A longer table has a row for each patient, and is not worth holding twice.
MOST_ROWS_KEPT = 30_000
TableRow = TypeVar("TableRow", bound=Row)


@dataclass
class Lookup(Generic[TableRow]):
    """A lookup keeps a table's rows, and which of them match each value that was asked for."""

    row_class: type[TableRow]
    whole: pd.DataFrame
    _matches: dict[tuple[str, Any], np.ndarray] = field(default_factory=dict)

    def table(self, where: dict[str, Any]) -> pd.DataFrame:
        chosen = self.chosen(where)
        return self.whole.copy(deep=False) if chosen.all() else self.whole[chosen]

    def rows(self, where: dict[str, Any]) -> list[TableRow]:
        if len(self.whole) > MOST_ROWS_KEPT:
            return self.row_class.read(self.table(where))
        return [self._rows[place] for place in np.flatnonzero(self.chosen(where)).tolist()]

    @cached_property
    def _rows(self) -> list[TableRow]:
        return self.row_class.read(self.whole)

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
