"""The tables of the comparisons. A public edition takes each `gap` and `ratio` from its own rounded figures."""

from enum import StrEnum
from typing import Annotated

import pandas as pd

from generator.audits.common.breakdowns import ScopeRow
from generator.core.columns import (
    Count,
    CutPoint,
    Derived,
    Label,
    Limit,
    PValue,
    Rate,
    Recomputed,
    Restricted,
    SiteLabel,
    Statistic,
    Verbatim,
    enough,
    large,
    shown,
)
from generator.core.decisions import interval_side
from generator.core.tables import ModelRow, Row

# Two models' ratios of observed to expected are told apart only if they differ by this much.
RATIOS_DIFFER = 0.1
ENOUGH_PEOPLE = enough("fewest_people")
# A paired interval tells how many patients changed sides, who are few where nearly all move the same way.
PAIRED = enough("fewest_people", "fewest_in_gap")
Measure = Annotated[float, Statistic("rests_on", ENOUGH_PEOPLE, "influence", is_rate="is_rate")]
Benefit = Annotated[float, Statistic("n", ENOUGH_PEOPLE, "influence")]


class FlaggedBy(StrEnum):
    BOTH = "both"
    MODEL = "model"
    BASELINE = "baseline"
    NEITHER = "neither"


def _risks_differ(table: pd.DataFrame) -> pd.Series:
    apart = (table["low"] > RATIOS_DIFFER) | (table["high"] < -RATIOS_DIFFER)
    return apart & (table["metric"] == "observed_to_expected")


class ModelDifference(ScopeRow, table="model_differences", public=True):
    """Paired differences between models of one outcome, by group and site.

    A public edition adds `direction`, so that a significant gap in a large group keeps its sign where it is hidden.
    """

    baseline: Label[str]
    metric: Label[str]
    n: Annotated[float, Count(enough("people"))]
    estimate: Measure
    estimate_low: Limit
    estimate_high: Limit
    baseline_estimate: Measure
    baseline_low: Limit
    baseline_high: Limit
    gap: Annotated[float, Recomputed()]
    low: Limit
    high: Limit
    threshold: Annotated[float, CutPoint(ENOUGH_PEOPLE)]
    people: Restricted[int]
    rests_on: Restricted[int]
    fewest_people: Restricted[int]
    fewest_in_gap: Restricted[int]
    p_adjusted: Annotated[float, PValue(PAIRED)]
    significant: Annotated[bool, Verbatim(PAIRED | large("people"), False)]
    direction: Annotated[float | None, Verbatim(PAIRED | large("people"), 0)] = None
    risks_differ: Annotated[bool, Derived(_risks_differ)]


class Disagreement(ScopeRow, table="disagreements", public=True):
    """Who is flagged by both models, by one only, or by neither."""

    baseline: Label[str]
    flagged_by: Label[FlaggedBy]
    n: Annotated[float, Count(enough("people"))]
    events: Annotated[float, Count(ENOUGH_PEOPLE)]
    outcome_rate: Annotated[float, Rate("n", ENOUGH_PEOPLE)]
    low: Limit
    high: Limit
    people: Restricted[int]
    fewest_people: Restricted[int]


class DecisionCurve(ModelRow, table="decision_curves", public=True, listed=ENOUGH_PEOPLE):
    """Both models’ net benefit at each threshold.

    A threshold beyond nearly everyone would show how far the scores reach, so a public edition drops its row.
    """

    baseline: Label[str]
    threshold: Label[float]
    n: Annotated[float, Count(ENOUGH_PEOPLE)]
    net_benefit: Benefit
    baseline_net_benefit: Benefit
    flag_all: Benefit
    gap: Annotated[float, Statistic("n", PAIRED, "influence")]
    low: Limit
    high: Limit
    fewest_people: Restricted[float]
    fewest_in_gap: Restricted[float]
    direction: Annotated[int, Derived(interval_side(0))]


class CrossSiteResult(ModelRow, table="transfers", public=True):
    """The first model, trained at one site and judged at another.

    Its `gap` is against the model that was trained at the site where both are judged.
    """

    trained_at: SiteLabel
    site: SiteLabel
    trained_on: Annotated[float, Count(ENOUGH_PEOPLE)]
    metric: Label[str]
    n: Annotated[float, Count(ENOUGH_PEOPLE)]
    estimate: Measure
    estimate_low: Limit
    estimate_high: Limit
    gap: Measure
    low: Limit
    high: Limit
    rests_on: Restricted[int]
    fewest_people: Restricted[int]
    p_adjusted: Annotated[float, PValue(ENOUGH_PEOPLE)]
    worse: Annotated[bool, Verbatim(ENOUGH_PEOPLE | large("n"), False)]


class SiteOutcome(Row, table="site_outcomes", public=True):
    """Each site’s observed ÷ expected, with and without social risk."""

    outcome: Label[str]
    site: SiteLabel
    adjusted_for: Label[str]
    n: Annotated[float, Count(enough("people"))]
    observed: Annotated[float, Rate("n", shown("expected"))]
    expected: Annotated[float, Recomputed()]
    ratio: Annotated[float, Statistic("rests_on", shown("expected"))]
    low: Limit
    high: Limit
    p_adjusted: Annotated[float, PValue(shown("expected"))]
    people: Restricted[int]
    rests_on: Restricted[int]
    fewest_people: Restricted[int]
    direction: Annotated[int, Verbatim(shown("expected") | large("people"), 0)]


class SiteAdjuster(Row, table="site_adjusters", public=True):
    """The columns that each site’s expected cases allow for."""

    column: Label[str]
    domain: Label[str]


class ComparisonPart(Row, table="comparisons", public=True):
    """Which comparisons could not be made, and why."""

    table: Label[str]
    reason: Label[str]
    setting: Label[str]
