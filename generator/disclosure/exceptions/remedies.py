"""Remedies are tried where there is a finding, so their rows could give away a finding that is withheld."""

import numpy as np
import pandas as pd

from generator.audits.performance import MetricRow
from generator.audits.remedies.tables import DIRECTION, ESTIMATE, RemedyAdvice, RemedyName
from generator.core.tables import EVERYONE, GROUP_KEYS, keys_of, left_join, stack
from generator.disclosure.exceptions.performance import INTERVAL, METRIC_KEYS, estimate_of
from generator.disclosure.suppression import Draft
from generator.stats.intervals import difference


def public_experiments(draft: Draft) -> None:
    """Keeps the experiments that always run, and those whose advice is public."""
    draft.keep(draft.exact["is_standing"] | _among(draft, draft.suppressor.public(RemedyAdvice), "model", "by"))


def public_groups(draft: Draft) -> None:
    """Only an advised remedy is judged in the other attributes, so those rows are public only with its advice."""
    public_experiments(draft)
    advice = draft.suppressor.public(RemedyAdvice)
    advised, attribute = advice[advice["remedy"] != ""], draft.exact["attribute"]
    advised = stack([advised, advised.assign(remedy=RemedyName.NO_CHANGE.value)])
    is_advised = _among(draft, advised, "model", "by", "yardstick", "remedy")
    draft.keep((attribute == draft.exact["by"]) | (attribute == EVERYONE) | is_advised)


def public_measures(draft: Draft) -> None:
    """Works out each gap from the two public rates. A verdict on a gap is one on the reference group too."""
    public_groups(draft)
    # The slope is measured only for a target, which it would give away likewise.
    is_target = _among(draft, draft.suppressor.public(RemedyAdvice), "model", "by", "metric")
    draft.keep((draft.exact["metric"] != "calibration_slope") | is_target)
    exact, keys = draft.exact, [*GROUP_KEYS, "by", "yardstick", "remedy", "metric"]
    # The model as it stands has one published ratio, wherever it appears.
    published = left_join(exact, draft.suppressor.public(MetricRow), METRIC_KEYS)
    copied = exact["is_baseline"] & ~exact["is_rate"] & draft.where(ESTIMATE)
    draft.set_interval("estimate", [draft[name].mask(copied, published[name]) for name in INTERVAL])

    own = draft.frame(*keys, *INTERVAL).assign(has_direction=draft.where(DIRECTION))
    reference = left_join(exact.assign(group=exact["reference"]), own, keys)
    gap = difference(estimate_of(own), estimate_of(reference)).where(exact["gap"].notna())
    draft.set_interval("gap", np.round([gap.value, gap.low, gap.high], 4))
    for name in ("narrows", "levels_down"):
        draft[name] = exact[name] & own["has_direction"] & reference["has_direction"].eq(True)
    draft["withheld"] = ~own["has_direction"]


def _among(draft: Draft, rows: pd.DataFrame, *keys: str) -> np.ndarray:
    wanted = set(keys_of(rows, keys))
    return np.array([key in wanted for key in keys_of(draft.exact, keys)], dtype=bool)
