"""For each concern, the remedy that was measured to work best, if any worked."""

import numpy as np
import pandas as pd

from generator.audits.remedies.concerns import Concern
from generator.audits.remedies.fitting import NO_CHANGE, USE_THE_MODELS_INPUTS
from generator.audits.remedies.trial import Remedy
from generator.core.conclusions import Direction, Kind
from generator.core.decisions import ALPHA
from generator.core.tables import EVERYONE
from generator.stats.intervals import Z95, divide
from generator.stats.significance import holm, two_sided
from generator.study.schema import Materiality


def best_remedy(concern: Concern, measured: pd.DataFrame, remedies: dict[str, Remedy], margins: Materiality) -> str:
    """`measured` holds one trial's measures by one yardstick.

    Of the remedies that work, one that does not need the attribute is preferred, then one with no rule for each
    group, then one with no lottery, then the one that finds the most cases.
    """
    if concern.kind == Kind.RELIANCE:
        blind = remedies.get("without_inputs")
        return "without_inputs" if blind and not blind.needs_attribute else ""
    names = [name for name in remedies if name == NO_CHANGE or concern.only in ("", name)]
    measured = measured[measured["remedy"].isin(names) & (measured["metric"].isin([concern.metric, "sensitivity"]))]

    def rows(attribute: str, group: str, metric: str) -> pd.DataFrame:
        chosen = (measured["attribute"] == attribute) & (measured["group"] == group) & (measured["metric"] == metric)
        return measured[chosen].set_index("remedy")

    own, found = rows(concern.attribute, concern.group, concern.metric), rows(EVERYONE, EVERYONE, "sensitivity")
    if NO_CHANGE not in own.index:
        return ""
    if concern.metric == "sensitivity":
        # Where a group's ranks run too high, it is the others who stand to gain.
        working = _finding_more(found if concern.direction == Direction.TOO_HIGH else own, found)
    else:
        whole = 1 if concern.attribute == EVERYONE else rows(EVERYONE, EVERYONE, concern.metric)["estimate"]
        siblings = measured[(measured["attribute"] == concern.attribute) & (measured["metric"] == concern.metric)]
        working = _putting_right(own["estimate"] / whole, margins).intersection(_no_worse(siblings))

    def drawbacks(name: str) -> tuple[bool, bool, bool, float]:
        remedy = remedies[name]
        return remedy.needs_attribute, name not in USE_THE_MODELS_INPUTS, remedy.by_lottery, -found["estimate"][name]

    return min(working, key=drawbacks, default="")


def _finding_more(own: pd.DataFrame, everyone: pd.DataFrame) -> pd.Index:
    """The remedies that are shown to find more of these cases, by half as much as any does, and not fewer in all.

    A gap that closes because others lose counts for nothing. The test is adjusted over the remedies tried.
    """
    gain = own["change"].drop(NO_CHANGE)
    p = two_sided(divide(Z95 * gain.to_numpy(), (gain - own["change_low"][gain.index]).to_numpy()))
    gain = gain[(holm(p) < ALPHA) & (gain > 0) & (everyone["direction"][gain.index] >= 0)]
    return gain.index[gain >= gain.max() / 2]


def _putting_right(ratios: pd.Series, margins: Materiality) -> pd.Index:
    """Risks are put right if their error is at least halved, and is then too small to matter."""
    left = np.log(ratios.where(ratios > 0)).abs() / np.log(margins.ratio)
    return left.index[(left < 1) & (left <= left[NO_CHANGE] / 2) & (left.index != NO_CHANGE)]


def _no_worse(ratios: pd.DataFrame) -> pd.Index:
    """The remedies that do not mend one group's risks by spoiling the others'. Each error counts by its precision."""
    logs = np.log(ratios[["estimate", "low", "high"]].where(lambda figures: figures > 0))
    errors = ((logs["estimate"] / (logs["high"] - logs["low"])) ** 2).groupby(ratios["remedy"], observed=True).sum()
    return errors.index[errors <= errors[NO_CHANGE]]
