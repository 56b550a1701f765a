"""A ratio of outcomes at the same score follows from the two public rates, and so tells nothing more than they do."""

import numpy as np

from generator.disclosure.suppression import Draft
from generator.stats import rounding
from generator.stats.intervals import Z95, divide


def ratio_of_public_rates(draft: Draft) -> None:
    """The limits are as far from the ratio as the exact ones, with room for the rounding of the count of outcomes."""
    exact, rate = draft.exact, draft["outcome_rate"].to_numpy()
    ratio = divide(rate, draft["rate_at_same_score"].to_numpy())
    noise = divide(Z95 * rounding.COUNT_ERROR, rate * draft.suppressor.rounder.count(exact["compared_rows"]))
    below, above = (np.hypot(exact[name] / exact["ratio"] - 1, noise) for name in ("low", "high"))
    limits = ratio * np.maximum(1 - below, 0), ratio * (1 + above)
    draft.set_interval("ratio", rounding.plain(ratio, *limits, shown=True, step=0.05))
