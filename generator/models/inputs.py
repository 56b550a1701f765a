"""A model's inputs, and the one numeric matrix in which every predictor receives them.

Column names never reach a learner, so any name works. A category becomes its position in a list, and a
missing or unseen value becomes NaN.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from generator.values import cell_text

MatrixFunction = Callable[[np.ndarray], np.ndarray]
ROWS_A_CALL = 4_000
CELLS_A_BATCH = 1_000_000


@dataclass(frozen=True)
class Input:
    """An input is one column that a model takes, as training saw it. A number has no `categories`."""

    name: str
    categories: tuple[str, ...] | None = None
    low: float = np.nan
    high: float = np.nan
    seen_missing: bool = True

    @classmethod
    def of(cls, column: pd.Series, kind: str | None) -> "Input":
        """Describes a column. `kind` is what the study declares it to be, if anything."""
        name, recorded, seen_missing = str(column.name), column.dropna(), bool(column.isna().any())
        if kind == "category" or not pd.api.types.is_numeric_dtype(column):
            return cls(name, tuple(map(cell_text, sorted(recorded.unique().tolist()))), seen_missing=seen_missing)
        return cls(name, None, recorded.min(), recorded.max(), seen_missing)

    def encode(self, column: pd.Series) -> np.ndarray:
        if self.categories is None:
            return column.to_numpy(float, na_value=np.nan)
        rows, values = pd.factorize(column)
        codes = pd.Index(self.categories, dtype=object).get_indexer([cell_text(v) for v in values.tolist()])
        return np.append(np.where(codes < 0, np.nan, codes), np.nan)[rows]

    @property
    def codes(self) -> np.ndarray:
        """Returns the code of every category, and then NaN for a missing value."""
        return np.append(np.arange(len(self.categories or ())), np.nan)

    def is_unfamiliar(self, column: pd.Series) -> np.ndarray:
        """Returns whether each value lies outside what training saw."""
        encoded, missing = self.encode(column), column.isna().to_numpy()
        outside = np.isnan(encoded) | (encoded < self.low) | (encoded > self.high)
        return np.where(missing, not self.seen_missing, outside)


@dataclass(frozen=True, eq=False)
class EncodedMatrix:
    """A matrix that is held as the table's own columns, since a million rows of 200 inputs take 1.6 GB a copy.

    Indexing it gives an array. `rows` are the rows of `columns` that it holds, if not all.
    """

    columns: tuple[np.ndarray, ...]
    rows: np.ndarray | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, inputs: list[Input], *, numbered: bool = False) -> "EncodedMatrix":
        """Encodes the table. A `numbered` matrix ends with a column of row numbers."""
        columns = [
            feature.encode(table[feature.name]).astype(float if feature.categories is None else np.float32, copy=False)
            for feature in inputs
        ]
        return cls((*columns, np.arange(len(table))) if numbered else tuple(columns))

    def __len__(self) -> int:
        return len(self.columns[0] if self.rows is None else self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def take(self, rows: np.ndarray) -> "EncodedMatrix":
        """Selects rows by a mask or by their positions, and copies nothing."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def changed(self, columns: Mapping[int, np.ndarray | float]) -> "EncodedMatrix":
        """Returns the matrix with other values, or a constant, in some columns."""
        new = {index: np.broadcast_to(values, len(self.columns[index])) for index, values in columns.items()}
        return replace(self, columns=tuple(new.get(index, old) for index, old in enumerate(self.columns)))

    def in_batches(self, run: MatrixFunction) -> np.ndarray:
        return np.concatenate([run(self[rows]) for rows in batches(*self.shape)] or [np.empty(0)])

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        rows = rows if self.rows is None else self.rows[rows]
        if isinstance(columns, int | np.integer):
            return self.columns[columns][rows].astype(float)
        chosen = [self.columns[index][rows] for index in np.arange(len(self.columns))[columns]]
        return np.ascontiguousarray(np.array(chosen, dtype=float).T)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        whole = np.empty(self.shape, dtype=dtype or float)
        for rows in batches(*self.shape):
            whole[rows] = self[rows]
        return whole

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles only the rows that it holds, so that no others are sent to a cluster."""
        columns = self.columns if self.rows is None else tuple(column[self.rows] for column in self.columns)
        return EncodedMatrix, (columns,)


Matrix = np.ndarray | EncodedMatrix


def batches(rows: int, width: int, cells: int = CELLS_A_BATCH) -> Iterator[slice]:
    """Yields even runs of rows. They depend on the sizes alone, so every build adds numbers up in the same order."""
    count = min(rows, 1 + rows * width // cells)
    return (slice(rows * number // count, rows * (number + 1) // count) for number in range(count))


def vary_each_input(run: MatrixFunction, row: np.ndarray, values: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yields, for each input, the results of `run` when that input alone takes each of its `values` in the row."""
    columns = np.eye(len(row), dtype=bool)
    return run_together(run, (np.where(columns[index], tried[:, None], row) for index, tried in enumerate(values)))


def run_together(run: MatrixFunction, matrices: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yields `run` of each matrix. Small ones share a call, since a pipeline's cost is mostly in the call."""
    waiting: list[np.ndarray] = []
    for matrix in chain(matrices, [None]):
        if waiting and (matrix is None or sum(map(len, waiting)) + len(matrix) > ROWS_A_CALL):
            yield from np.split(run(np.concatenate(waiting)), np.cumsum([len(part) for part in waiting])[:-1])
            waiting = []
        if matrix is not None:
            waiting.append(matrix)
