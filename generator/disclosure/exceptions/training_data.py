"""The shares in the training data's design come from its rounded counts, and no rounded measure passes its bound."""

import numpy as np

from generator.core.metrics import METRICS
from generator.core.tables import GROUP_KEYS
from generator.disclosure.suppression import Draft


def shares_of_design(draft: Draft) -> None:
    both = draft["available"].groupby([draft.exact[key] for key in (*GROUP_KEYS, "against")], observed=True)
    draft["share_today"] = (draft["available"] / both.transform("sum")).round(2)
    events = draft.suppressor.rounder.count(draft.exact["test_rate"] * draft.exact["tested"])
    draft["test_rate"] = (events / draft["tested"]).round(3)


def within_bounds(draft: Draft) -> None:
    highest = [METRICS[name].bounds[1] for name in draft["metric"]]
    for name in ("estimate", "low", "high", "spread_low", "spread_high"):
        draft[name] = np.minimum(draft[name], highest)
