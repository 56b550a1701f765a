"""The values of the tables `conclusions` and `answers`."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    """What is wrong. Within a severity, conclusions are told in this order."""

    DATA_PROBLEM = "data_problem"
    POOR_RANKING = "poor_ranking"
    MISCALIBRATED = "miscalibrated"
    WORSENED = "worsened"
    LABEL_CHOICE = "label_choice"
    HIDDEN_GROUP = "hidden_group"
    UNEQUAL_ERRORS = "unequal_errors"
    SPARSE_CHARTS = "sparse_charts"
    RELIANCE = "reliance"
    INPUT_SHIFT = "input_shift"


class Cause(StrEnum):
    """`risk` means that the groups differ in risk, and that a fault of the model's is ruled out."""

    MODEL = "model"
    DATA = "data"
    UNKNOWN = "unknown"
    RISK = "risk"


class Severity(StrEnum):
    PROBLEM = "problem"
    WATCH = "watch"


class Answer(StrEnum):
    """Whether a score means the same risk for a group as for everyone else, and ranks its patients. Worst first."""

    PROBLEM = "problem"
    WATCH = "watch"
    UNKNOWN = "unknown"
    WITHHELD = "withheld"  # in a public edition, whatever the answer is
    CLEAR = "clear"


class Reason(StrEnum):
    """Why an answer is `unknown`."""

    NOBODY_EVALUATED = "nobody_evaluated"
    FEW_CASES = "few_cases"  # a shift cannot be estimated
    WIDE_INTERVAL = "wide_interval"  # a shift is neither shown nor ruled out
    RANKING_NOT_SHOWN = "ranking_not_shown"
    NOBODY_TO_COMPARE = "nobody_to_compare"  # no other patients have the group's scores
    TOLD_ELSEWHERE = "told_elsewhere"  # another conclusion accounts for its gap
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
    PROXY = "proxy"
    UNKNOWN_OUTCOMES = "unknown_outcomes"
    MISSING_SCORES = "missing_scores"
    NO_CASES = "no_cases"
    IMMATURE_OUTCOMES = "immature_outcomes"
    FLAG_CHANGES_OUTCOMES = "flag_changes_outcomes"


@dataclass(frozen=True)
class Conclusion:
    """One thing that the report says is wrong with one model. docs/api.md defines each field."""

    kind: Kind
    direction: str
    cause: Cause
    severity: Severity
    attribute: str = "all"
    group: str = "all"
    against: str = ""
    period: str = ""
    until: str = ""
    subject: str = ""
    setting: str = ""
    source: int = 0
    patients: int = 0
    people: int = 0
    fewest_people: int = 0
    estimate: float = math.nan
    reference: float = math.nan
