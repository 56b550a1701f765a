"""Inputs as scikit-learn's estimators need them: no gaps, and a column for each category.

Its own transformers do the same, but take most of the time of a refit, and copy a wide matrix several times over.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from generator.models.inputs import Input, Matrix, batches

FOREST_CATEGORIES = 32
SPARSE_BELOW = 0.3
# Fifths suit counts, flags and skewed measurements alike, where a bell curve would not.
FIFTHS = (0.2, 0.4, 0.6, 0.8)
NO_COLUMN = -1


@dataclass(frozen=True)
class Preparation:
    """The prepared columns are the numbers (or, with `edges`, their fifths), marks of gaps, and the categories."""

    numbers: list[int]
    medians: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    edges: np.ndarray | None
    with_gaps: list[int]
    categories: list[int]
    # From `starts`, each category's column among the one-hot ones, then any other's, and then a missing value's.
    lookup: np.ndarray
    starts: np.ndarray
    may_be_sparse: bool

    @classmethod
    def fitted(cls, kind: str, inputs: list[Input], matrix: Matrix) -> "Preparation":
        numbers = [place for place, feature in enumerate(inputs) if feature.categories is None]
        categories = [place for place, feature in enumerate(inputs) if feature.categories is not None]
        medians, means, scales = np.zeros(len(numbers)), np.zeros(len(numbers)), np.ones(len(numbers))
        with_gaps, edges, lookups = [], [], []
        for at, place in enumerate(numbers):
            column = np.sort(matrix[:, place])
            known = int(np.searchsorted(column, np.nan))
            medians[at] = (column[(known - 1) // 2] + column[known // 2]) / 2 if known else 0
            column[known:] = medians[at]
            if known < len(column):
                with_gaps.append(place)
            if kind == "logistic":
                # A constant column's mean can miss it by a rounding error, which must not be scaled up.
                means[at], scales[at] = column.mean(), column.std() if column[0] < column[known - 1] else 1
            elif kind == "naive_bayes":
                edges.append(np.quantile(column, FIFTHS))
                lookups.append(_columns_for(np.bincount(np.searchsorted(edges[-1], column), minlength=7)))
        for place in categories:
            count = len(inputs[place].categories or ())
            codes = np.fmin(matrix[:, place].clip(max=count), count + 1).astype(np.intp)
            most = FOREST_CATEGORIES if kind == "forest" else np.inf
            lookups.append(_columns_for(np.bincount(codes, minlength=count + 2), most))
        firsts = np.cumsum([0, *(own.max() + 1 for own in lookups)])
        lookups = [np.where(own < 0, NO_COLUMN, own + first) for own, first in zip(lookups, firsts, strict=False)]
        return cls(
            *(numbers, medians, means, scales, np.array(edges) if edges else None, with_gaps, categories),
            lookup=np.concatenate([np.empty(0, dtype=np.intp), *lookups]),
            starts=np.cumsum([0, *map(len, lookups)]),
            may_be_sparse=kind != "forest",
        )

    def transform(self, matrix: Matrix, dtype: type = float) -> Any:
        plain = len(self.numbers) * (self.edges is None) + len(self.with_gaps)
        width = plain + self.lookup.max(initial=NO_COLUMN) + 1
        parts = ((rows, *self._parts(matrix[rows])) for rows in batches(*matrix.shape))
        if self.may_be_sparse and plain + len(self.starts) - 1 < SPARSE_BELOW * width:
            return sparse.vstack([_as_sparse(values, ones, width) for _, values, ones in parts], format="csr")
        prepared = np.zeros((len(matrix), width), dtype=dtype)
        for rows, values, ones in parts:
            places = ones + (plain + width * np.arange(rows.start, rows.stop))[:, None]
            prepared[rows, :plain], prepared.ravel()[places[ones != NO_COLUMN]] = values, 1
        return prepared

    def _parts(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The plain columns, and which of the one-hot columns hold a 1."""
        values, codes = matrix.take(self.numbers, axis=1), matrix.take(self.categories, axis=1)
        np.copyto(values, self.medians, where=np.isnan(values))
        if self.edges is None:
            values -= self.means
            values /= self.scales
        else:
            values, codes = values[:, :0], np.hstack([sum(values > edge for edge in self.edges.T), codes])
        last = np.diff(self.starts) - 1
        ones = self.lookup.take(np.fmin(codes.clip(max=last - 1), last).astype(np.intp) + self.starts[:-1])
        return np.hstack([values, np.isnan(matrix.take(self.with_gaps, axis=1))]), ones


def _columns_for(counts: np.ndarray, most: float = np.inf) -> np.ndarray:
    """A column for each value that was seen. With too many, the rarest share the last, as do the unseen."""
    seen = np.flatnonzero(counts)
    columns = np.full(len(counts), NO_COLUMN)
    if len(seen) >= most:
        seen = np.sort(seen[np.argsort(counts[seen], kind="stable")[1 - int(most) :]])
        columns[:] = len(seen)
    columns[seen] = np.arange(len(seen))
    return columns


def _as_sparse(values: np.ndarray, ones: np.ndarray, width: int) -> sparse.csr_array:
    rows, plain = values.shape
    cells = np.hstack([values, ones != NO_COLUMN])
    places = np.hstack([np.broadcast_to(np.arange(plain), values.shape), ones + plain]).astype(np.int32)
    filled = cells != 0
    starts = np.append(0, filled.sum(axis=1).cumsum()).astype(np.int32)
    return sparse.csr_array((cells[filled], places[filled], starts), shape=(rows, width))
