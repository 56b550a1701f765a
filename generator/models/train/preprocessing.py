"""Inputs as scikit-learn's estimators need them: no missing values, and a column for each category.

Its own transformers do the same, but take most of the time of a refit, and copy a wide matrix several times over.
"""

from typing import Any

import numpy as np
from scipy import sparse

from generator.models.inputs import Input, Matrix, batches

FOREST_CATEGORIES = 32
SPARSE_BELOW = 0.3
# For naive Bayes. Quintiles suit counts, flags and skewed measurements alike, where a bell curve would not.
QUINTILES = (0.2, 0.4, 0.6, 0.8)
NO_COLUMN = -1


class Preprocessor:
    """The prepared columns are the numbers (or their quintiles), indicators of missing numbers, and the categories."""

    def __init__(self, kind: str, inputs: list[Input], matrix: Matrix) -> None:
        """Learns from the training `matrix` how to prepare the inputs for this `kind` of learner."""
        self.numbers = [index for index, feature in enumerate(inputs) if feature.categories is None]
        self.categories = [index for index, feature in enumerate(inputs) if feature.categories is not None]
        self.medians, self.means = np.zeros((2, len(self.numbers)))
        self.scales = np.ones(len(self.numbers))
        self.with_missing, edges, lookups = [], [], []
        for at, index in enumerate(self.numbers):
            column = np.sort(matrix[:, index])
            known = int(np.searchsorted(column, np.nan))
            self.medians[at] = (column[(known - 1) // 2] + column[known // 2]) / 2 if known else 0
            column[known:] = self.medians[at]
            if known < len(column):
                self.with_missing.append(index)
            if kind == "logistic":
                self.means[at] = column.mean()
                # A constant column's mean can miss it by a rounding error, which must not be scaled up.
                self.scales[at] = column.std() if column[0] < column[known - 1] else 1
            elif kind == "naive_bayes":
                edges.append(np.quantile(column, QUINTILES))
                lookups.append(_one_hot_columns(np.bincount(np.searchsorted(edges[-1], column), minlength=7)))
        for index in self.categories:
            count = len(inputs[index].categories or ())
            codes = np.fmin(matrix[:, index].clip(max=count), count + 1).astype(np.intp)
            most = FOREST_CATEGORIES if kind == "forest" else np.inf
            lookups.append(_one_hot_columns(np.bincount(codes, minlength=count + 2), most))
        firsts = np.cumsum([0, *(lookup.max() + 1 for lookup in lookups)])
        for lookup, first in zip(lookups, firsts, strict=False):
            lookup[lookup != NO_COLUMN] += first
        # From `starts`, each category's column among the one-hot ones, then any other's, and then a missing value's.
        self.lookup = np.concatenate([np.empty(0, dtype=np.intp), *lookups])
        self.starts = np.cumsum([0, *map(len, lookups)])
        self.edges = np.array(edges) if edges else None
        self.may_be_sparse = kind != "forest"

    def transform(self, matrix: Matrix, dtype: type = float) -> Any:
        plain = len(self.with_missing) + (len(self.numbers) if self.edges is None else 0)
        width = plain + self.lookup.max(initial=NO_COLUMN) + 1
        parts = ((rows, *self._plain_and_one_hot(matrix[rows])) for rows in batches(*matrix.shape))
        if self.may_be_sparse and plain + len(self.starts) - 1 < SPARSE_BELOW * width:
            return sparse.vstack([_as_sparse(values, ones, width) for _, values, ones in parts], format="csr")
        prepared = np.zeros((len(matrix), width), dtype=dtype)
        for rows, values, ones in parts:
            prepared[rows, :plain] = values
            cells = ones + (plain + width * np.arange(rows.start, rows.stop))[:, None]
            prepared.ravel()[cells[ones != NO_COLUMN]] = 1
        return prepared

    def _plain_and_one_hot(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the plain columns, and which of the one-hot columns hold a 1."""
        values, codes = matrix.take(self.numbers, axis=1), matrix.take(self.categories, axis=1)
        np.copyto(values, self.medians, where=np.isnan(values))
        if self.edges is None:
            values -= self.means
            values /= self.scales
        else:
            values, codes = values[:, :0], np.hstack([sum(values > edge for edge in self.edges.T), codes])
        last = np.diff(self.starts) - 1
        ones = self.lookup.take(np.fmin(codes.clip(max=last - 1), last).astype(np.intp) + self.starts[:-1])
        return np.hstack([values, np.isnan(matrix.take(self.with_missing, axis=1))]), ones


def _one_hot_columns(counts: np.ndarray, most: float = np.inf) -> np.ndarray:
    """Numbers a column for each value that was seen. With too many, the rarest share the last, as do the unseen."""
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
    columns = np.hstack([np.broadcast_to(np.arange(plain), values.shape), ones + plain]).astype(np.int32)
    filled = cells != 0
    starts = np.append(0, filled.sum(axis=1).cumsum()).astype(np.int32)
    return sparse.csr_array((cells[filled], columns[filled], starts), shape=(rows, width))
