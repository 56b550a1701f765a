"""A model in two stages: steps that prepare the inputs, and an estimator.

The steps may be anyone's code, so they are studied from outside: change one input, and see which prepared
columns move, and how. That tells whose contribution each column's is, and how to prepare it in ONNX.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from generator.models.errors import Opaque
from generator.models.estimators import Estimator
from generator.models.inputs import Input, in_few_calls, varied
from generator.models.onnx.graphs import Term, behind, export_of
from generator.models.protocols import Explainer, OnnxExport

CELLS_A_BATCH = 10_000_000
NOBODY = -1


@dataclass(frozen=True)
class Stages:
    """`positive` are the classes that count as the outcome. `scores` says which rows the whole model accepts."""

    inputs: list[Input]
    prepare: Callable[[np.ndarray], Any]
    estimator: Estimator
    positive: list[int]
    scores: Callable[[np.ndarray], np.ndarray]

    def explainer(self, typical: np.ndarray) -> Explainer | None:
        """None unless the estimator has a method of its own, and no prepared column mixes inputs."""
        inner = self.estimator.explainer(self.prepare(typical))
        owners = self._owners(typical) if inner else None
        if inner is None or owners is None:
            return None
        # A column that no input moves counts towards the baseline, in a last column.
        places = (np.arange(len(owners)), owners % (len(self.inputs) + 1))
        gather = sparse.csr_array((np.ones(len(owners)), places), shape=(len(owners), len(self.inputs) + 1))

        def explain(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            batches = np.array_split(matrix, 1 + len(matrix) * len(owners) // CELLS_A_BATCH)
            parts = []
            for batch in batches:
                baseline, values = inner.explain(self._numbers(batch))
                parts.append(values @ gather)
            summed = np.concatenate(parts)
            baselines, values = baseline + summed[:, -1], summed[:, :-1]
            return (baselines, values) if self.positive == [1] else ((inner.unit == "probability") - baselines, -values)

        return replace(inner, explain=explain)

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        """Each prepared column must be a straight line or a look-up on one input."""
        owners = self._owners(typical)
        if owners is None:
            raise Opaque
        terms = [Term(0, value, [value]) for value in self._numbers(typical[:1])[0]]
        for source, (values, prepared) in enumerate(self._trials(typical)):
            for column in np.flatnonzero(owners == source):
                term = _term(source, self.inputs[source], values, prepared[:, column])
                if term is None:
                    raise Opaque
                terms[column] = term
        graph = behind(terms, len(self.inputs), self.estimator.graph(self.prepare(typical)), "preparation")
        return export_of(graph, len(self.inputs), self.positive)

    def _numbers(self, matrix: np.ndarray) -> np.ndarray:
        return self.estimator.numbers(self.prepare(matrix))

    def _trials(self, typical: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each input, the values that the model accepts, and what each is prepared as."""
        row = typical[0]
        tried = [feature.trial_values(column) for feature, column in zip(self.inputs, typical.T, strict=True)]
        risks = in_few_calls(self.scores, (varied(row, *trial) for trial in enumerate(tried)))
        accepted = [
            np.append(values[~np.isnan(risk)], own) for values, risk, own in zip(tried, risks, row, strict=True)
        ]
        prepared = in_few_calls(self._numbers, (varied(row, *trial) for trial in enumerate(accepted)))
        return zip(accepted, prepared, strict=True)

    def _owners(self, typical: np.ndarray) -> np.ndarray | None:
        """For each prepared column, the one input that moves it."""
        sample = typical[:: max(len(typical) // 128, 1)]
        before = self._numbers(sample)
        swapped = (np.where(is_source, sample[::-1], sample) for is_source in np.eye(len(self.inputs), dtype=bool))
        changes = zip(in_few_calls(self._numbers, swapped), self._trials(typical), strict=True)
        owners = np.full(before.shape[1], NOBODY)
        for source, (after, (_, tried)) in enumerate(changes):
            moved = _moved(before, after) | _moved(before[0], tried)
            if (owners[moved] != NOBODY).any():
                return None
            owners[moved] = source
        return owners


def _moved(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return ((before != after) & ~(np.isnan(before) & np.isnan(after))).any(axis=0)


def _term(source: int, feature: Input, values: np.ndarray, prepared: np.ndarray) -> Term | None:
    known = ~np.isnan(values)
    missing = np.nan if known.all() else prepared[~known][0]
    x, y = values[known], prepared[known]
    if feature.categories is not None:
        levels = np.zeros(len(feature.categories) + 1)
        levels[x.astype(int)] = y
        return Term(source, missing, levels.tolist())
    if not len(y) or np.ptp(y) == 0:
        return Term(source, missing, [y[0] if len(y) else 0.0])
    low, high = x.argmin(), x.argmax()
    slope = (y[high] - y[low]) / (x[high] - x[low])
    if not slope or np.isnan(slope):
        return None
    # Taken from the nearest value, so that one which is prepared as exactly 0 stays so.
    nearest = np.abs(y).argmin()
    centre = x[nearest] - y[nearest] / slope
    straight = np.allclose((x - centre) * slope, y, rtol=0, atol=1e-6 * np.ptp(y))
    return Term(source, missing, centre=centre, slope=slope) if straight else None
