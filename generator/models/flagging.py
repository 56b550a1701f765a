"""Turning scores into decisions."""

from dataclasses import dataclass

import numpy as np

from generator.stats.sorting import order_by
from generator.study.model_settings import Flag


@dataclass(frozen=True)
class Cut:
    """Rows above `score` are flagged. Rows exactly at it are flagged from `tie_break` up."""

    score: float
    tie_break: float = -1.0

    def flags(self, scores: np.ndarray, tie_breaks: np.ndarray) -> np.ndarray:
        return (scores > self.score) | ((scores == self.score) & (tie_breaks >= self.tie_break))


def find_cut(flag: Flag, scores: np.ndarray, tie_breaks: np.ndarray, weights: np.ndarray) -> Cut:
    if flag.threshold is not None:
        return Cut(flag.threshold)
    assert flag.top is not None
    return top_cuts([flag.top], scores, tie_breaks, weights)[0]


def top_cuts(shares: list[float], scores: np.ndarray, tie_breaks: np.ndarray, weights: np.ndarray) -> list[Cut]:
    """Returns, for each share, the cut that flags as many rows as fit within that share of the weight."""
    order = order_by(scores, tie_breaks)[::-1]
    filled = np.cumsum(weights[order])
    # The slack keeps 0.29 × 100 from counting as 28.999….
    counts = np.searchsorted(filled, np.array(shares) * filled[-1] * (1 + 1e-12), side="right")
    nobody = Cut(float(scores.max()), tie_break=2.0)
    return [Cut(float(scores[order[n - 1]]), float(tie_breaks[order[n - 1]])) if n else nobody for n in counts]
