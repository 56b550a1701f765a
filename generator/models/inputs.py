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

from generator.errors import InputError
from generator.study.schema import Study
from generator.values import cell_text

ROWS_A_CALL = 4_000
FEW_CATEGORIES = 30
MOST_CATEGORIES = 5_000


@dataclass(frozen=True)
class Input:
    """One input, as training saw it. A number has no `categories`."""

    name: str
    categories: tuple[str, ...] | None = None
    low: float = np.nan
    high: float = np.nan
    seen_missing: bool = True

    def encode(self, column: pd.Series) -> np.ndarray:
        if self.categories is None:
            return column.to_numpy(float, na_value=np.nan)
        rows, values = pd.factorize(column)
        codes = pd.Index(self.categories, dtype=object).get_indexer([cell_text(v) for v in values.tolist()])
        return np.append(np.where(codes < 0, np.nan, codes), np.nan)[rows]

    @property
    def open_choices(self) -> np.ndarray:
        """Every category, encoded, and then a missing value."""
        return np.append(np.arange(len(self.categories or ())), np.nan)

    def trial_values(self, typical: np.ndarray) -> np.ndarray:
        """Encoded values with which to try a model out: the open choices, and for a number a range of values too."""
        if self.categories is not None:
            return self.open_choices
        numbers = np.append(typical[:: max(len(typical) // 32, 1)], [self.low, self.high, self.high + 1])
        return np.append(np.unique(numbers[~np.isnan(numbers)]), np.nan)

    def is_unfamiliar(self, column: pd.Series) -> np.ndarray:
        """True for each value that lies outside what training saw."""
        encoded, missing = self.encode(column), column.isna().to_numpy()
        outside = np.isnan(encoded) | (encoded < self.low) | (encoded > self.high)
        return np.where(missing, not self.seen_missing, outside)


def describe_inputs(training: pd.DataFrame, features: list[str], study: Study) -> list[Input]:
    return [describe(training[name], name, study.column(name).kind) for name in features]


def describe(column: pd.Series, name: str, kind: str | None) -> Input:
    recorded, seen_missing = column.dropna(), bool(column.isna().any())
    if kind == "category" or not pd.api.types.is_numeric_dtype(column):
        categories = tuple(cell_text(value) for value in sorted(recorded.unique().tolist()))
        return Input(name, categories, seen_missing=seen_missing)
    return Input(name, None, recorded.min(), recorded.max(), seen_missing)


def encode(table: pd.DataFrame, inputs: list[Input]) -> np.ndarray:
    return np.column_stack([feature.encode(table[feature.name]) for feature in inputs])


def varied(row: np.ndarray, column: int, values: np.ndarray) -> np.ndarray:
    """A copy of the row for each of the values, with that value in the column."""
    matrix = np.tile(row, (len(values), 1))
    matrix[:, column] = values
    return matrix


def in_few_calls(run: Callable[[np.ndarray], np.ndarray], matrices: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """`run` of each matrix. Small ones go together, since a pipeline's cost is mostly in the call."""
    waiting: list[np.ndarray] = []
    for matrix in chain(matrices, [None]):
        if waiting and (matrix is None or sum(map(len, waiting)) + len(matrix) > ROWS_A_CALL):
            yield from np.split(run(np.concatenate(waiting)), np.cumsum([len(part) for part in waiting])[:-1])
            waiting = []
        if matrix is not None:
            waiting.append(matrix)


def check_categories(name: str, training: pd.DataFrame, inputs: list[Input]) -> None:
    """Refuses to learn from a column whose values seldom recur."""
    problems = []
    for feature in (feature for feature in inputs if feature.categories):
        count, column = len(feature.categories or ()), training[feature.name]
        if count > MOST_CATEGORIES or (
            count > FEW_CATEGORIES and (column.value_counts() == 1).sum() > column.count() / 2
        ):
            problems.append(
                f"models.{name}.features: `{feature.name}` has {count:,} different values in {column.count():,} "
                "training rows, like an id or free text. Leave it out, or group its values."
            )
    if problems:
        raise InputError(*problems)


CELLS_A_BATCH = 1_000_000


def batches(rows: int, width: int, cells: int = CELLS_A_BATCH) -> Iterator[slice]:
    """Even runs of rows. They depend on the sizes alone, so every build adds numbers up in the same order."""
    count = min(rows, 1 + rows * width // cells)
    return (slice(rows * number // count, rows * (number + 1) // count) for number in range(count))


@dataclass(frozen=True, eq=False)
class EncodedMatrix:
    """Indexing it, as one would a matrix, gives an array. `rows` are those of `columns` that it holds, if not all."""

    columns: tuple[np.ndarray, ...]
    rows: np.ndarray | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, inputs: list[Input], *, numbered: bool = False) -> "EncodedMatrix":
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
        """Some rows, by a mask or by their positions. Nothing is copied."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def changed(self, columns: Mapping[int, np.ndarray | float]) -> "EncodedMatrix":
        """With other values, or a constant, in some columns."""
        new = {place: np.broadcast_to(values, len(self.columns[place])) for place, values in columns.items()}
        return replace(self, columns=tuple(new.get(place, own) for place, own in enumerate(self.columns)))

    def in_batches(self, run: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate([run(self[rows]) for rows in batches(*self.shape)] or [np.empty(0)])

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, places = key if isinstance(key, tuple) else (key, slice(None))
        rows = rows if self.rows is None else self.rows[rows]
        if isinstance(places, int | np.integer):
            return self.columns[places][rows].astype(float)
        chosen = [self.columns[place][rows] for place in np.arange(len(self.columns))[places]]
        return np.ascontiguousarray(np.array(chosen, dtype=float).T)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        whole = np.empty(self.shape, dtype=dtype or float)
        for rows in batches(*self.shape):
            whole[rows] = self[rows]
        return whole

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the rows that it holds are sent to a cluster."""
        return EncodedMatrix, (self.columns if self.rows is None else tuple(own[self.rows] for own in self.columns),)


Matrix = np.ndarray | EncodedMatrix
