"""The steps and the tiers of a points score, such as LACE, NEWS or Braden."""

import numpy as np

MOST_POINTS = 101
FINEST_STEP = 0.5


def points_of(scores: np.ndarray) -> np.ndarray | None:
    """Returns every step from the lowest score to the highest, or None unless the scores are whole or half points.

    A step that nobody scored is among them, so the list does not tell which scores occur.
    """
    halves = scores / FINEST_STEP
    if (halves % 1).any() or np.abs(halves).max() >= 2**31:
        return None
    halves = np.unique(halves).astype(np.int64)
    step = max(int(np.gcd.reduce(np.diff(halves), initial=0)), 1)
    if (halves[-1] - halves[0]) // step >= MOST_POINTS:
        return None
    return np.arange(halves[0], halves[-1] + 1, step) * FINEST_STEP
