"""The tables of remedies. A difference between before and after is a count too, so it is suppressed as one."""

from enum import StrEnum
from typing import Annotated

from generator.core import columns as kinds
from generator.core.columns import Count, Label, Limit, Recomputed, Restricted, Verbatim, enough, holds, shown
from generator.core.tables import GroupRow, ModelRow

ESTIMATE = enough("fewest_people")
# Where few moved either way, the difference of two rounded rates is mostly rounding.
CHANGE = enough("most_moved_people") | holds("is_baseline")
# A large group keeps the direction of a change whose size is hidden.
DIRECTION = kinds.large("n_people") | shown("change")


class RemedyName(StrEnum):
    NO_CHANGE = "none"
    WITHOUT_INPUTS = "without_inputs"
    REWEIGH = "reweigh"
    OTHER_LABEL = "other_label"
    RECALIBRATE = "recalibrate"
    RECALIBRATE_BY_GROUP = "recalibrate_by_group"
    RECALIBRATE_BY_SITE = "recalibrate_by_site"
    EQUAL_SENSITIVITY = "equal_sensitivity"
    EQUALIZED_ODDS = "equalized_odds"
    NEW_THRESHOLD = "threshold"  # judged beside the remedies, but never listed or advised


RULES_BY_GROUP = (RemedyName.RECALIBRATE_BY_GROUP, RemedyName.EQUAL_SENSITIVITY, RemedyName.EQUALIZED_ODDS)


class Standard(StrEnum):
    """Cases are defined by the model's own outcome, by its other label, or by the need that [label_choice] names."""

    OWN = "own"
    OTHER = "other"
    NEED = "need"


class RemedyRow(ModelRow, table="remedies", public=True):
    """Each remedy, what it needs, and why any could not be tried."""

    by: Label[str]
    remedy: Label[RemedyName]
    tried: Label[bool]
    needs_attribute: Label[bool]
    by_lottery: Label[bool]
    # A setting with too few cases may be one patient's, so only a count of none is public.
    pooled_sites: Annotated[float, Count(holds("no_pooled_sites"))]
    without: Label[str]
    label: Label[str]
    reason: Label[str]
    setting: Label[str]


class JudgedRow(GroupRow):
    """The row is about a remedy that was fitted `by` one attribute, as judged against one reference standard."""

    by: Label[str]
    yardstick: Label[Standard]
    remedy: Label[str]


class RemedyMove(JudgedRow, table="remedy_moves", public=True):
    """Who gains and loses a flag under each remedy.

    Each NAME_people is the smallest count of people that NAME would let a reader work out.
    """

    pooled: Label[bool]
    n: Annotated[float, Count(enough("n_people"))]
    cases: Annotated[float, Count(enough("cases_people"))]
    flagged: Annotated[float, Count(enough("flagged_people"))]
    found: Annotated[float, Count(enough("found_people"))]
    gained: Annotated[float, Count(enough("gained_people"))]
    cases_gained: Annotated[float, Count(enough("cases_gained_people"))]
    lost: Annotated[float, Count(enough("lost_people"))]
    cases_lost: Annotated[float, Count(enough("cases_lost_people"))]
    n_people: Restricted[int]
    cases_people: Restricted[int]
    flagged_people: Restricted[int]
    found_people: Restricted[int]
    gained_people: Restricted[int]
    cases_gained_people: Restricted[int]
    lost_people: Restricted[int]
    cases_lost_people: Restricted[int]


class RemedyMeasure(JudgedRow, table="remedy_measures", public=True):
    """Each group’s rates under each remedy, with changes and gaps.

    A change is against the model as it is, and a gap against the reference group. Only a public edition has
    `withheld`, which is true where it hides the direction of the change.
    """

    metric: Label[str]
    estimate: Annotated[float, kinds.Statistic("rows", ESTIMATE, is_rate="is_rate")]
    low: Limit
    high: Limit
    change: Annotated[
        float,
        kinds.PairedGap(
            "estimate", {"remedy": "none"}, "rows", CHANGE, enough("fewest_moved_people"), ("by", "yardstick", "metric")
        ),
    ]
    change_low: Limit
    change_high: Limit
    direction: Annotated[int, Verbatim(DIRECTION, 0)]
    may_fall: Annotated[bool, Verbatim(shown("change"), False)]
    gap: Annotated[float, Recomputed()]
    gap_low: Limit
    gap_high: Limit
    gap_change: Restricted[float]
    gap_change_low: Restricted[float]
    gap_change_high: Restricted[float]
    narrows: Annotated[bool, Recomputed()]
    levels_down: Annotated[bool, Recomputed()]
    withheld: Annotated[bool | None, Recomputed()] = None


class RemedyAdvice(GroupRow, table="remedy_advice", public=True, listed=kinds.MAY_JUDGE):
    """The remedy that worked best for each finding.

    `remedy` is empty if none worked. Advice repeats a conclusion, so it is public only where that verdict is.
    """

    kind: Label[str]
    direction: Label[str]
    metric: Label[str]
    by: Label[str]
    yardstick: Label[Standard]
    remedy: Label[str]


class ThresholdChoice(ModelRow, table="threshold_choice", public=True):
    """The strictest threshold that meets the study’s aims, or the nearest.

    The threshold is one patient's score, so its exact results are restricted. `remedy_measures` has public ones.
    """

    by: Label[str]
    threshold: Annotated[float, kinds.CutPoint(enough("fewest_people"))]
    met: Label[bool]
    sensitivity: Restricted[float]
    gap: Restricted[float]
    flag_rate: Restricted[float]
    target_alone_gap: Restricted[float]
    target_alone_flag_rate: Restricted[float]
    tried_gap: Restricted[float]
    gap_held: Label[bool]
    fewest_people: Restricted[int]


class RemedyPrediction(ModelRow, table="remedy_predictions"):
    """Each patient’s risk, flag and trust grade under each remedy.

    `risk` is empty where a remedy changes only the decision: the chance of a flag is never given as a risk.
    """

    id: str
    by: str
    remedy: RemedyName
    risk: float
    flagged: bool
    by_lottery: bool
    trust: str
