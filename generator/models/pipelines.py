"""A model in two stages: preprocessing, and an estimator.

The preprocessing may be anyone's code, so it is studied from outside: change one input, and see which prepared
columns move, and how. That tells whose contribution each column's is, and how to prepare it in ONNX.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from generator.models.errors import UnsupportedStep
from generator.models.estimators import Estimator
from generator.models.explain.black_box import black_box
from generator.models.inputs import Input, MatrixFunction, batches, run_together, vary_each_input
from generator.models.onnx.graphs import ColumnTransform, export_of, with_transforms
from generator.models.protocols import Explainer, OnnxExport, Unit

CELLS_A_BATCH = 10_000_000
NO_INPUT = -1


@dataclass(frozen=True)
class Pipeline:
    """`predict` runs the whole model. The estimator's `positive` classes are those that count as the outcome."""

    inputs: list[Input]
    prepare: Callable[[np.ndarray], Any]
    estimator: Estimator
    positive: list[int]
    predict: MatrixFunction

    @property
    def description(self) -> str:
        return self.estimator.description

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        return [self.exact_explainer(typical) or black_box(self.predict, typical)]

    def exact_explainer(self, typical: np.ndarray) -> Explainer | None:
        """Returns the estimator's own method, summed back to the inputs, unless a prepared column mixes inputs."""
        inner = self.estimator.explainer(self.prepare(typical))
        if inner is None or (sources := self._sources(typical)) is None:
            return None
        # A column that no input moves counts towards the baseline, in a last column.
        cells = (np.arange(len(sources)), sources % (len(self.inputs) + 1))
        by_input = sparse.csr_array((np.ones(len(sources)), cells), shape=(len(sources), len(self.inputs) + 1))

        def explain(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            summed = np.empty((len(matrix), len(self.inputs) + 1))
            for rows in batches(len(matrix), len(sources), CELLS_A_BATCH):
                baseline, values = inner.explain(self._prepared_matrix(matrix[rows]))
                summed[rows] = values @ by_input
            baselines, values = baseline + summed[:, -1], summed[:, :-1]
            if self.positive == [1]:
                return baselines, values
            return (1 - baselines if inner.unit == Unit.PROBABILITY else -baselines), -values

        return replace(inner, explain=explain)

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        """Copies the model, if each prepared column is a straight line or a look-up on one input."""
        sources = self._sources(typical)
        if sources is None:
            raise UnsupportedStep
        transforms = [ColumnTransform(0, value, [value]) for value in self._prepared_matrix(typical[:1])[0]]
        for source, (values, prepared) in enumerate(self._trials(typical)):
            for column in np.flatnonzero(sources == source):
                transforms[column] = _infer_transform(source, self.inputs[source], values, prepared[:, column])
        head = self.estimator.graph(self.prepare(typical))
        return export_of(with_transforms(transforms, len(self.inputs), head, "preparation"), self.positive)

    def _prepared_matrix(self, matrix: np.ndarray) -> np.ndarray:
        return self.estimator.to_matrix(self.prepare(matrix))

    def _trials(self, typical: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields, for each input, some values that the model accepts, and the prepared row for each."""
        row, tried = typical[0], list(map(_trial_values, self.inputs, typical.T))
        results = zip(tried, vary_each_input(self.predict, row, tried), row, strict=True)
        accepted = [np.append(values[~np.isnan(risks)], original) for values, risks, original in results]
        return zip(accepted, vary_each_input(self._prepared_matrix, row, accepted), strict=True)

    def _sources(self, typical: np.ndarray) -> np.ndarray | None:
        """Returns the one input that moves each prepared column, or None if several move some column."""
        sample = typical[:: max(len(typical) // 128, 1)]
        before = self._prepared_matrix(sample)
        swapped = (np.where(is_source, sample[::-1], sample) for is_source in np.eye(len(self.inputs), dtype=bool))
        changes = zip(run_together(self._prepared_matrix, swapped), self._trials(typical), strict=True)
        sources = np.full(before.shape[1], NO_INPUT)
        for source, (after, (_, tried)) in enumerate(changes):
            moved = _moved(before, after) | _moved(before[0], tried)
            if (sources[moved] != NO_INPUT).any():
                return None
            sources[moved] = source
        return sources


def _trial_values(feature: Input, typical: np.ndarray) -> np.ndarray:
    """Returns every category or a range of numbers, and then a missing value."""
    if feature.categories is not None:
        return feature.codes
    numbers = np.append(typical[:: max(len(typical) // 32, 1)], [feature.low, feature.high, feature.high + 1])
    return np.append(np.unique(numbers[~np.isnan(numbers)]), np.nan)


def _moved(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return ((before != after) & ~(np.isnan(before) & np.isnan(after))).any(axis=0)


def _infer_transform(source: int, feature: Input, values: np.ndarray, prepared: np.ndarray) -> ColumnTransform:
    """Returns the look-up or the straight line that turns an input's `values` into `prepared`."""
    known = ~np.isnan(values)
    missing = np.nan if known.all() else prepared[~known][0]
    x, y = values[known], prepared[known]
    if feature.categories is not None:
        levels = np.zeros(len(feature.categories) + 1)
        levels[x.astype(int)] = y
        return ColumnTransform(source, missing, levels.tolist())
    if not len(y) or np.ptp(y) == 0:
        return ColumnTransform(source, missing, [y[0] if len(y) else 0.0])
    low, high = x.argmin(), x.argmax()
    slope = (y[high] - y[low]) / (x[high] - x[low])
    if not slope or np.isnan(slope):
        raise UnsupportedStep
    # Taken from the nearest value, so that one which is prepared as exactly 0 stays so.
    nearest = np.abs(y).argmin()
    centre = x[nearest] - y[nearest] / slope
    if not np.allclose((x - centre) * slope, y, rtol=0, atol=1e-6 * np.ptp(y)):
        raise UnsupportedStep
    return ColumnTransform(source, missing, centre=centre, slope=slope)
