"""All that a hospital's trees may know of its outcomes: blurred totals over broad features of its patients.

Hundreds of overlapping leaves could be subtracted from each other until one patient was left. Whatever is worked out
from these trees is worked out from the totals, and every combination of those rests on 13 people or more.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from generator.federated.isolation import separate_sets, widely_shared
from generator.stats.rounding import COUNT_ERROR, FEWEST_PEOPLE

MOST_DETAILS = 500
MOST_CELLS = 50_000_000
# A feature is a product of factors. Each is a column's rank, or else whether the column has reached a bin.
Feature = tuple[tuple[int, int | None], ...]


@dataclass(frozen=True)
class Smoother:
    """`totals` has the blurred total of each of the `features` over the cases. The first feature is all ones."""

    features: np.ndarray
    totals: np.ndarray

    @cached_property
    def _inverse(self) -> np.ndarray:
        # Where the blur is large beside chance, as between two close steps, the totals count for little.
        rows = len(self.features)
        share = np.clip(self.totals[0], 1, rows - 1) / rows
        ridge = COUNT_ERROR**2 / (share * (1 - share)) * np.eye(len(self.totals))
        return np.linalg.inv(self.features.T @ self.features + ridge)

    def residual(self, risk: np.ndarray) -> np.ndarray:
        """Returns the part of each row's risk minus its outcome that the features explain."""
        return self.features @ (self._inverse @ (risk @ self.features - self.totals))


class Outcomes:
    """A hospital's outcomes, which give smoothers and nothing else. `bins` has each row's bin in each column."""

    def __init__(self, bins: np.ndarray, outcome: np.ndarray, people: np.ndarray, secret: np.random.Generator) -> None:
        self._bins, self._outcome, self._sets = bins, outcome, separate_sets(bins, people)
        self._varied = [at for at, column in enumerate(bins.T) if np.ptp(column)]
        self._broad: list[Feature] = [(), *(((at, None),) for at in self._varied)]
        self._broad += [((at, step),) for at in self._varied for step in _steps(bins[:, at], 3)]
        self._room = min(MOST_DETAILS, MOST_CELLS // len(bins), 3 * len(bins) // FEWEST_PEOPLE)
        self._blur = secret.normal(0, COUNT_ERROR, len(self._broad) + self._room)

    def broad(self) -> Smoother:
        """It knows each column's trend and thirds."""
        return self._smoother(self._broad)

    def detailed(self, margin: np.ndarray) -> Smoother:
        """It adds details of the columns that move the `margin`. Take it only once, or two could be subtracted."""
        details = _details(self._bins, {at: _effect(self._bins[:, at], margin) for at in self._varied})
        return self._smoother(self._broad + [one for one in details if one not in self._broad][: self._room])

    def _smoother(self, features: list[Feature]) -> Smoother:
        ranks = [_ranks(column) for column in self._bins.T]
        design = np.ones((len(self._bins), len(features)), order="F")
        for values, feature in zip(design.T, features, strict=True):
            for at, step in feature:
                values *= ranks[at] if step is None else self._bins[:, at] >= step
        kept = widely_shared(design, self._sets)
        return Smoother(design[:, kept], (self._outcome @ design + self._blur[: len(features)])[kept])


def _details(bins: np.ndarray, effects: dict[int, float]) -> list[Feature]:
    """Returns finer steps, and products of two or three columns, with the most promising first."""
    strongest = sorted(effects, key=lambda at: -effects[at])[:30]
    share = {at: effects[at] / (effects[strongest[0]] or 1) for at in strongest}
    promise: dict[Feature, float] = {}
    for parts in (32, 12, 6):
        promise |= {((at, step),): share[at] * 3 / parts for at in strongest for step in _steps(bins[:, at], parts)}
    for together in (*combinations(strongest, 2), *combinations(strongest, 3)):
        promise[tuple((at, None) for at in together)] = float(np.prod([share[at] for at in together]))
    return sorted(promise, key=lambda feature: -promise[feature])


def _ranks(column: np.ndarray) -> np.ndarray:
    """Returns each row's centred place, within ±1. A yes-or-no column's two places are 1 apart, as in a count."""
    counts = np.bincount(column)
    places = (np.cumsum(counts) - counts / 2)[column]
    places -= places.mean()
    return places / (np.abs(places).max() if np.count_nonzero(counts) > 2 else np.ptp(places) or 1)


def _steps(column: np.ndarray, parts: int) -> list[int]:
    """Returns the bins that divide a number's rows above its lowest bin into about equal parts."""
    above = column[column > column.min()]
    if not np.ptp(above):
        return []
    return np.unique(np.quantile(above, np.arange(1, parts) / parts, method="lower")).tolist()


def _effect(column: np.ndarray, values: np.ndarray) -> float:
    """Returns the standard deviation of the values' mean in each row's bin."""
    return float((np.bincount(column, values)[column] / np.bincount(column)[column]).std())
