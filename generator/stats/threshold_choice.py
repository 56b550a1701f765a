"""The highest threshold that finds enough cases without too wide a gap in false alarms."""

from dataclasses import dataclass

import numpy as np

from generator.stats.measures import Sample

# Flagging all but a few meets any target and closes any gap, so it is no more an answer than flagging everyone.
MOST_FALSE_ALARMS = 0.9
SLACK = 1e-12


@dataclass(frozen=True)
class Choice:
    """`gap` is the highest false-positive rate of any compared group, minus the lowest."""

    threshold: float
    met: bool
    sensitivity: float
    gap: float
    flag_rate: float
    # The same at the highest threshold that meets the target for sensitivity, whatever its gap.
    target_alone_gap: float
    target_alone_flag_rate: float


def choose_threshold(sample: Sample, codes: np.ndarray, compared: np.ndarray, target: float, limit: float) -> Choice:
    """Tries every score. If none meets both aims, the nearest is the one whose two shortfalls add up to least."""
    levels = np.empty(sample.ranks.max() + 1)
    levels[::-1][sample.ranks] = sample.scores

    def share_flagged(rows: np.ndarray) -> np.ndarray:
        flagged = np.cumsum(np.bincount(sample.ranks.compress(rows), sample.weights.compress(rows), len(levels))[::-1])
        return flagged / flagged[-1]

    cases = sample.outcome == 1
    highest, lowest = np.zeros(len(levels)), np.ones(len(levels))
    for code in np.flatnonzero(compared):
        alarms = share_flagged(~cases & (codes == code))
        highest, lowest = np.maximum(highest, alarms), np.minimum(lowest, alarms)
    sensitivity, gap = share_flagged(cases), np.maximum(highest - lowest, 0)
    shortfall = np.maximum(target - sensitivity - SLACK, 0) + np.maximum(gap - limit - SLACK, 0)
    allowed = share_flagged(~cases) <= MOST_FALSE_ALARMS
    if not allowed.any():
        return Choice(np.nan, False, *[np.nan] * 5)
    best = np.argmin(np.where(allowed, shortfall, np.inf))
    flag_rate = share_flagged(np.ones(len(cases), dtype=bool))
    met, alone = bool(shortfall[best] == 0), np.argmax(sensitivity >= target - SLACK)
    return Choice(levels[best], met, sensitivity[best], gap[best], flag_rate[best], gap[alone], flag_rate[alone])
