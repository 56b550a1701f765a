"""Picking rows from a table. Pages do so thousands of times, and pandas takes a millisecond for each."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from generator.core.tables import Row

# A longer table has a row for each patient, and is not worth holding twice.
MOST_ROWS_KEPT = 30_000
TableRow = TypeVar("TableRow", bound=Row)


@dataclass
class Lookup(Generic[TableRow]):
    """A lookup keeps a table's rows, and an index of them by each set of columns that was asked about."""

    row_class: type[TableRow]
    whole: pd.DataFrame
    _indexes: dict[tuple[str, ...], dict[tuple[Any, ...], list[int]]] = field(default_factory=dict)
    _rows: dict[int, TableRow] = field(default_factory=dict)

    def table(self, where: dict[str, Any]) -> pd.DataFrame:
        chosen = self.chosen(where)
        return self.whole.copy(deep=False) if chosen.all() else self.whole[chosen]

    def rows(self, where: dict[str, Any]) -> list[TableRow]:
        if self._is_long:
            return self.row_class.read(self.table(where))
        return [self._rows.get(place) or self._row(place) for place in self._places(where)]

    def chosen(self, where: dict[str, Any]) -> np.ndarray:
        """Whether each row has all of these values."""
        chosen = np.full(len(self.whole), self._is_long)
        if self._is_long:
            for column, value in where.items():
                chosen &= (self.whole[column] == value).to_numpy(dtype=bool, na_value=False)
        else:
            chosen[self._places(where)] = True
        return chosen

    @cached_property
    def _is_long(self) -> bool:
        return len(self.whole) > MOST_ROWS_KEPT

    @cached_property
    def _cells(self) -> np.ndarray:
        return self.whole.to_numpy(object)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.whole.columns.tolist())}

    def _row(self, place: int) -> TableRow:
        self._rows[place] = self.row_class.of(self._positions, self._cells[place].tolist())
        return self._rows[place]

    def _places(self, where: dict[str, Any]) -> list[int]:
        if (names := tuple(where)) not in self._indexes:
            keys = self._cells[:, [self._positions[name] for name in names]].tolist()
            index = self._indexes[names] = {}
            for place, key in enumerate(map(tuple, keys)):
                index.setdefault(key, []).append(place)
        return self._indexes[names].get(tuple(where.values()), [])
