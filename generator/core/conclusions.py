"""The tables `conclusions`, `answers` and `findings`, and their values."""

from enum import StrEnum
from typing import Annotated

from generator.core.columns import (
    GROUP_CONFUSION,
    GROUP_SIZE,
    MAY_JUDGE,
    VARIED_SCORES,
    WITHHELD,
    Count,
    Derived,
    Label,
    Limit,
    Magnitude,
    PValue,
    Rate,
    Recomputed,
    Restricted,
    Statistic,
    Stepped,
    Verbatim,
    enough,
    judged,
    shown,
)
from generator.core.decisions import is_significant
from generator.core.metrics import NoEstimate
from generator.core.tables import GroupRow, ModelRow

# A shift rests on everyone else's outcomes too.
FIGURES_OF_ANSWER = MAY_JUDGE & enough("fewest_people", "group.rest_rarer_people") & (VARIED_SCORES | GROUP_CONFUSION)
# One case moves a shift by about this much, divided by the number of cases.
SHIFT_INFLUENCE = 1.5
MAY_JUDGE_BOTH = MAY_JUDGE & judged("reference")


class Verdict(StrEnum):
    """A verdict says what one comparison of a group with its reference shows."""

    DISPARITY = "disparity"
    NO_MATERIAL_GAP = "no_material_gap"
    INCONCLUSIVE = "inconclusive"
    WITHHELD = WITHHELD


class CalibrationVerdict(StrEnum):
    """This verdict says what a group's observed ÷ expected shows, when it is tested against 1."""

    TOO_LOW = "risk_too_low"
    TOO_HIGH = "risk_too_high"
    NO_MATERIAL_ERROR = "no_material_error"
    INCONCLUSIVE = "inconclusive"
    WITHHELD = WITHHELD


class Kind(StrEnum):
    """What is wrong. Within a severity, conclusions are told in this order."""

    DATA_PROBLEM = "data_problem"
    POOR_RANKING = "poor_ranking"
    MISCALIBRATED = "miscalibrated"
    WORSENED = "worsened"
    LABEL_CHOICE = "label_choice"
    HIDDEN_GROUP = "hidden_group"
    LATE_WARNING = "late_warning"
    UNEQUAL_ERRORS = "unequal_errors"
    UNEQUAL_CARE = "unequal_care"
    SPARSE_CHARTS = "sparse_charts"
    RELIANCE = "reliance"
    INPUT_SHIFT = "input_shift"


class Cause(StrEnum):
    """`risk` means that the groups differ in risk, and that a fault of the model's is ruled out.

    `care` means that the gap is in what staff do after a flag, and not in the scores.
    """

    MODEL = "model"
    DATA = "data"
    CARE = "care"
    UNKNOWN = "unknown"
    RISK = "risk"


class Severity(StrEnum):
    PROBLEM = "problem"
    WATCH = "watch"
    NOTE = "note"  # a gap that differences in risk explain


class Answer(StrEnum):
    """Whether a score means the same risk for a group as for everyone else, and ranks its patients. Worst first."""

    PROBLEM = "problem"
    WATCH = "watch"
    UNKNOWN = "unknown"
    WITHHELD = WITHHELD  # in a public edition, whatever the answer is
    CLEAR = "clear"


class Reason(StrEnum):
    """Why an answer is `unknown`."""

    NOBODY_EVALUATED = "nobody_evaluated"
    FEW_CASES = "few_cases"  # a shift cannot be estimated
    WIDE_INTERVAL = "wide_interval"  # a shift is neither shown nor ruled out
    RANKING_NOT_SHOWN = "ranking_not_shown"
    MAY_BE_LATE = "may_be_late"  # it is not ruled out that its cases are warned later
    NOBODY_TO_COMPARE = "nobody_to_compare"  # no other patients have the group's scores
    TOLD_ELSEWHERE = "told_elsewhere"  # another conclusion accounts for its gap
    FEW_UNTREATED = "few_untreated"  # care leaves too little to judge by
    DOUBTFUL_DATA = "doubtful_data"  # a data problem touches it


class Direction(StrEnum):
    """Which way a conclusion runs. Those on the set-up and on sparse charts use their own audit's word instead."""

    TOO_LOW = "too_low"
    TOO_HIGH = "too_high"
    TOO_SPREAD = "too_spread"
    TOO_NARROW = "too_narrow"
    WORSE = "worse"
    NEAR_CHANCE = "near_chance"
    BACKWARDS = "backwards"
    HIGHER = "higher"
    LOWER = "lower"
    LATER = "later"
    PROXY = "proxy"
    UNKNOWN_OUTCOMES = "unknown_outcomes"
    MISSING_SCORES = "missing_scores"
    THIN_FOLLOW_UP = "thin_follow_up"
    NO_CASES = "no_cases"
    IMMATURE_OUTCOMES = "immature_outcomes"
    FLAG_CHANGES_OUTCOMES = "flag_changes_outcomes"
    FEW_UNTREATED = "few_untreated"
    TOO_FEW_UNTREATED = "too_few_untreated"


# Nearly all flagged patients were treated. The `subject` is the quarter since when, or `HIGHEST_SCORES`, or nothing.
SATURATED = (Direction.FEW_UNTREATED, Direction.TOO_FEW_UNTREATED)
HIGHEST_SCORES = "highest_scores"
# The `subject` of blank scores or outcomes may say that nearly all are blank, or that it is the cases' that are.
NEARLY_ALL, CASES = "nearly_all", "cases"


class Conclusion(ModelRow, table="conclusions", public=True):
    """Each thing that the audit found wrong with each model, with its cause and severity.

    The worst comes first. A hidden group has no attribute or group, and `against` is the reference, if there is one.
    """

    kind: Label[Kind]
    """What is wrong."""
    attribute: Label[str]
    group: Label[str]
    period: Annotated[str, Recomputed()]
    """When a change began and ended."""
    direction: Label[str]
    cause: Label[Cause]
    """What it is put down to. `risk` means that the groups differ in risk."""
    severity: Label[Severity]
    """How serious it is."""
    patients: Annotated[float, Count(enough("people"))]
    """The evaluated rows concerned."""
    title: Annotated[str, Recomputed()]
    against: Label[str]
    until: Annotated[str, Recomputed()]
    """When a change began and ended."""
    subject: Label[str]
    """The measure or input."""
    setting: Label[str]
    """The setting behind a data problem."""
    source: Annotated[int, Recomputed()]
    """A hidden group’s `slice`."""
    people: Restricted[int]
    fewest_people: Restricted[int]
    estimate: Annotated[float, Statistic("rests_on", enough("fewest_people"))]
    reference: Annotated[float, Statistic("rests_on", enough("fewest_people"))]
    finding: Annotated[int, Recomputed()]
    """A number shared by rows with one `title`."""


class GroupAnswer(GroupRow, table="answers", public=True):
    """For each model and each group and site: whether a score means the same risk there, and the most cases that may
    be lost."""

    answer: Annotated[Answer, Verbatim(MAY_JUDGE, WITHHELD)]
    """The group’s answer."""
    shift: Annotated[float, Statistic("group.rarer_rows", FIGURES_OF_ANSWER, SHIFT_INFLUENCE)]
    """Its excess log-odds of the outcome at an equal score."""
    low: Limit
    high: Limit
    missed_at_most: Annotated[float, Recomputed()]
    """The cases in 100 that it loses, with bounds."""
    cause: Annotated[Cause, Verbatim(MAY_JUDGE, "")]
    reason: Annotated[Reason, Verbatim(MAY_JUDGE, "")]
    n: Annotated[float, Count(GROUP_SIZE)]
    people: Restricted[int]
    share: Annotated[float, Recomputed()]
    observed: Annotated[float, Rate("n", FIGURES_OF_ANSWER)]
    rate_at_same_score: Annotated[float, Statistic("n", FIGURES_OF_ANSWER)]
    missed: Annotated[float, Statistic("n", FIGURES_OF_ANSWER, influence=100)]
    """The cases in 100 that it loses, with bounds."""
    missed_at_least: Annotated[float, Recomputed()]
    """The cases in 100 that it loses, with bounds."""
    slope: Annotated[float, Statistic("group.rarer_rows", FIGURES_OF_ANSWER, SHIFT_INFLUENCE)]
    auroc: Annotated[float, Statistic("group.rarer_rows", FIGURES_OF_ANSWER, influence=0.5)]
    auroc_low: Limit
    auroc_high: Limit
    fewest_people: Restricted[int]


class Finding(GroupRow, table="findings", public=True):
    """Every comparison with a reference, and its verdict.

    A public edition adds `direction`, since it may hide the gap or round it away.
    """

    reference: Label[str]
    metric: Label[str]
    gap: Annotated[float, Recomputed()]
    low: Limit
    high: Limit
    ratio: Annotated[float, Recomputed()]
    expected_gap: Annotated[float, Stepped(0.01, shown("gap"))]
    """The gap that differences in risk predict."""
    p_adjusted: Annotated[float, PValue(shown("gap"))]
    verdict: Annotated[Verdict, Verbatim(MAY_JUDGE_BOTH, WITHHELD)]
    """What the comparison shows."""
    explained: Annotated[bool, Verbatim(MAY_JUDGE_BOTH, False)]
    """Whether differences in risk account for a disparity."""
    estimate: Annotated[float, Recomputed()]
    reference_estimate: Annotated[float, Recomputed()]
    n: Annotated[float, Count(GROUP_SIZE)]
    more_patients: Annotated[float, Magnitude(shown("gap") & MAY_JUDGE_BOTH, digits=1)]
    """The further patients needed to settle it."""
    reason: Annotated[NoEstimate, Recomputed()]
    first_attribute: Label[str]
    first_group: Label[str]
    second_attribute: Label[str]
    second_group: Label[str]
    folded_under: Annotated[str, Verbatim(MAY_JUDGE_BOTH, "")]
    leads: Annotated[bool, Verbatim(MAY_JUDGE_BOTH, False)]
    """Whether it best names the group’s fault."""
    cause: Annotated[Cause, Verbatim(MAY_JUDGE_BOTH, "")]
    direction: Annotated[float | None, Recomputed()] = None
    beyond_chance: Annotated[bool, Derived(is_significant)]
