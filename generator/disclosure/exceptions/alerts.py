"""The public figures on alerts. One patient can fire hundreds, so a multiple of 5 would not cover them."""

import numpy as np
import pandas as pd

from generator.core.columns import enough
from generator.core.timelines import AlertMetric
from generator.disclosure.suppression import Draft

COUNTS = (AlertMetric.ALERTED, AlertMetric.CAUGHT, AlertMetric.BEFORE_ACTION, AlertMetric.UNSCORED)
SHARES = (AlertMetric.SHARE_CAUGHT, AlertMetric.SHARE_BEFORE_ACTION)
# A step is a round number, since one that followed the figure exactly would give it away.
STEPS = np.outer(10.0 ** np.arange(-3, 10), [1, 2, 5]).ravel()


def alert_figures(draft: Draft) -> None:
    exact, rounder, shown = draft.exact, draft.suppressor.rounder, draft.where(enough("fewest_people"))
    figures = [exact[name].to_numpy() for name in ("estimate", "low", "high")]
    is_count, is_share = (exact["metric"].isin(names).to_numpy() for names in (COUNTS, SHARES))
    step = _round_step(exact["rounding"])
    public = np.array(rounder.interval(*figures, shown=shown, step=step))
    public[2] = rounder.interval(*figures, shown=shown, step=_round_step(exact["high_rounding"]))[2]
    # A step that is wider than a median would misstate it.
    public[:, (exact["metric"] == AlertMetric.LEAD) & (step > np.fmax(figures[0], 1))] = np.nan
    # Rounded to nought, a figure would say that there were no alerts.
    public[:, public[0] == 0] = np.nan
    shares = rounder.rate(*(np.where(is_share, own, 0.5) for own in figures), rows=exact["cases"], shown=shown)
    public = np.where(is_share, shares, public)
    public[0] = np.where(is_count, rounder.count(np.where(is_count, figures[0], 0), shown), public[0])
    draft.set_interval("estimate", public)


def alert_choices(draft: Draft) -> None:
    """A threshold with no public figure is left out, since it may be the score of one of the very few who reach it."""
    alert_figures(draft)
    choices = draft.frame("model", "threshold", "estimate").groupby(["model", "threshold"], observed=True)
    draft.keep(draft["threshold"].isna() | (choices["estimate"].transform("count") > 0))


def _round_step(least: pd.Series) -> np.ndarray:
    return STEPS[np.searchsorted(STEPS[:-1], least.fillna(1))]
