"""A gap or a ratio is that of two public figures, since a rounding of its own would be a second look at them."""

import numpy as np
import pandas as pd

from generator.audits.comparison.tables import ENOUGH_PEOPLE, PAIRED
from generator.disclosure.exceptions.performance import estimate_of
from generator.disclosure.suppression import Draft
from generator.stats.intervals import difference, divide


def model_differences(draft: Draft) -> None:
    """A paired interval tells how many patients changed sides. If those are few, it gives way to an unpaired one."""
    exact, rounder = draft.exact, draft.suppressor.rounder
    basis = {"rows": exact["rests_on"], "shown": draft.where(PAIRED), "influence": exact["influence"]}
    draft.set_interval("gap", rounder.coarse(exact["gap"], exact["low"], exact["high"], **basis))
    own = estimate_of(draft, ["estimate", "estimate_low", "estimate_high"])
    other = estimate_of(draft, ["baseline_estimate", "baseline_low", "baseline_high"])
    _replace_gap(draft, draft["estimate"] - draft["baseline_estimate"])
    for name, unpaired in difference(own, other).columns("gap").items():
        draft[name] = draft[name].where(draft.where(PAIRED), unpaired.round(4))


def decision_curves(draft: Draft) -> None:
    _replace_gap(draft, draft["net_benefit"] - draft["baseline_net_benefit"])


def cross_site_validation(draft: Draft) -> None:
    local = draft["estimate"].where(draft["trained_at"] == draft["site"])
    local = local.groupby([draft["site"], draft["metric"]], observed=True).transform("first")
    _replace_gap(draft, draft["estimate"] - local)


def site_outcomes(draft: Draft) -> None:
    """Rounding would misstate a few expected cases, and so the ratio. Such a site keeps at most its direction."""
    exact, rows, shown = draft.exact["expected"], draft.exact["n"], draft.where(ENOUGH_PEOPLE)
    expected = pd.Series(
        draft.suppressor.rounder.mean_risk(exact, exact, exact, rows=rows, shown=shown, varied=False)[0]
    )
    draft["expected"] = expected.where(expected.notna().groupby(draft["site"], observed=True).transform("all"))
    _replace(draft, "ratio", divide(draft["observed"].to_numpy(), draft["expected"].to_numpy()).round(2))


def _replace_gap(draft: Draft, gap: pd.Series) -> None:
    _replace(draft, "gap", gap.where(draft["gap"].notna()).round(4).to_numpy())


def _replace(draft: Draft, name: str, value: np.ndarray) -> None:
    """Puts a value in place of a rounded estimate, whose limits stretch to hold it."""
    draft.set_interval(name, [value, np.minimum(draft["low"], value), np.maximum(draft["high"], value)])
