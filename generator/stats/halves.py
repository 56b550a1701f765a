"""Samples of a set make-up. Each is a random half of one pool, with people drawn together.

Halves have two merits. Any two overlap equally, whatever the size of the group behind them, so a small group's
models do not look steadier for sharing more patients. And the variance between halves bounds the variance that
comes from having this pool and not another (Hoeffding's bound for U-statistics).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from generator.stats.intervals import divide
from generator.stats.sorting import order_by, stable_order

LARGEST_SHIFT = 20.0


@dataclass(frozen=True)
class Mix:
    """The share of a sample in each cell. Cell 2s holds the non-events of stratum s, and cell 2s + 1 its events.

    The sample's log-odds exceed the natural ones by `shift`, in every stratum alike.
    """

    shares: np.ndarray
    shift: float

    @classmethod
    def of(cls, strata: np.ndarray, rates: np.ndarray, target: float) -> "Mix":
        """Strata in these shares and with these natural outcome rates, brought to the `target` rate together."""
        from scipy.optimize import brentq

        log_odds = logit(np.nan_to_num(rates))

        def excess(shift: float) -> float:
            return float((strata * expit(log_odds + shift)).sum() - target)

        reachable = excess(-LARGEST_SHIFT) < 0 < excess(LARGEST_SHIFT)
        shift = brentq(excess, -LARGEST_SHIFT, LARGEST_SHIFT) if reachable else 0.0
        events = strata * expit(log_odds + shift)
        return cls(np.column_stack([strata - events, events]).ravel(), shift)

    def largest(self, available: np.ndarray) -> int:
        """The largest sample that takes no more than half of any cell."""
        return int(np.nanmin(divide(available / 2, self.shares)) + 1e-6)

    def counts(self, size: int) -> np.ndarray:
        """Whole numbers for each cell. Rounding running totals keeps the size and the number of events exact."""
        strata, events = (_whole(size * part) for part in (self.shares[::2] + self.shares[1::2], self.shares[1::2]))
        events = np.minimum(events, strata)
        return np.column_stack([strata - events, events]).ravel()


def _whole(amounts: np.ndarray) -> np.ndarray:
    return np.diff(np.floor(np.cumsum(amounts) + 0.5 + 1e-6), prepend=0).astype(int)


@dataclass(frozen=True)
class Pool:
    """`rows` index the cohort, and the other arrays align with them. A draw takes `counts` from each cell."""

    rows: np.ndarray
    cells: np.ndarray
    people: np.ndarray
    weights: np.ndarray
    counts: np.ndarray

    def narrowed(self, queue: np.ndarray) -> "Pool":
        """Twice what a draw takes, from the people who come first in `queue`."""
        kept = _first(self.cells, queue[self.people], 2 * self.counts)
        return Pool(self.rows[kept], self.cells[kept], self.people[kept], self.weights[kept], self.counts)

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Positions in the pool, and their weights. These average 1 in each cell, so that they keep the mix."""
        taken = _first(self.cells, random.random(self._persons.max() + 1)[self._persons], self.counts)
        cells, weights = self.cells[taken], self.weights[taken]
        return taken, weights * np.bincount(cells)[cells] / np.bincount(cells, weights)[cells]

    @cached_property
    def _persons(self) -> np.ndarray:
        return np.unique(self.people, return_inverse=True)[1]


def _first(cells: np.ndarray, keys: np.ndarray, counts: np.ndarray) -> np.ndarray:
    order = order_by(keys, np.arange(len(keys)))
    order = order[stable_order(cells[order])]
    ranked = cells[order]
    return np.sort(order[np.arange(len(order)) - np.searchsorted(ranked, ranked) < counts[ranked]])


def shifted(risk: np.ndarray, shift: float) -> np.ndarray:
    """Risks with `shift` added to their log-odds."""
    raised = risk * np.exp(shift)
    return raised / (1 - risk + raised)
