"""Tests that hold their error rate in small cells, and their adjustment for multiplicity."""

import numpy as np
from scipy.special import ndtr, rel_entr

from generator.stats.intervals import divide

# A cell is tested only if at least this many cases, and non-cases, would be expected in it.
EXPECTED_CASES = 5


def two_sided(z: np.ndarray) -> np.ndarray:
    return 2 * ndtr(-np.abs(z))


def count_test(*cells: tuple[np.ndarray, np.ndarray, np.ndarray], slack: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """The p-value, on one degree of freedom, for cells of (observed share, null share, size).

    Also returns the smallest expected count. Far in the tail, the score test alarms too often on one side
    of a skewed count and the likelihood-ratio test on the other, so the more cautious of the two is taken.
    Counts move in steps, so each is first brought `slack` cases nearer to its null (Yates's correction).
    """
    cells = tuple(
        (np.clip(null, seen - divide(slack, size), seen + divide(slack, size)), null, size)
        for seen, null, size in cells
    )
    score = sum(divide(size * (seen - null) ** 2, null * (1 - null)) for seen, null, size in cells)
    ratio = sum(2 * size * (rel_entr(seen, null) + rel_entr(1 - seen, 1 - null)) for seen, null, size in cells)
    expected = np.min([size * np.minimum(null, 1 - null) for _, null, size in cells], axis=0)
    return two_sided(np.sqrt(np.maximum(np.minimum(score, ratio), 0))), expected


def holm(p_values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Holm's family-wise adjustment, which holds under any dependence. NaN marks a test that was not run."""
    tested = np.flatnonzero(~np.isnan(p_values))
    shares = np.ones(len(tested)) if weights is None else weights[tested]
    scaled = p_values[tested] / shares
    order = np.argsort(scaled, kind="stable")
    remaining = np.cumsum(shares[order][::-1])[::-1]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[tested[order]] = np.minimum(np.maximum.accumulate(scaled[order] * remaining), 1)
    return adjusted


def holm_in_halves(p_values: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Returns Holm's adjustment with half of the weight on the tests of the `whole` cohort, and half on the rest."""
    tested = ~np.isnan(p_values)
    return holm(p_values, 1 / np.maximum(np.where(whole, (tested & whole).sum(), (tested & ~whole).sum()), 1))
