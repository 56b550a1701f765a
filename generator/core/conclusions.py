"""The values of the tables `conclusions` and `answers`."""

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
    CLEAR = "clear"


class Reason(StrEnum):
    """Why an answer is `unknown`."""

    FEW_CASES = "few_cases"  # a shift cannot be estimated
    WIDE_INTERVAL = "wide_interval"  # a shift is neither shown nor ruled out
    RANKING_NOT_SHOWN = "ranking_not_shown"
    NOBODY_TO_COMPARE = "nobody_to_compare"  # no other patients have the group's scores
    TOLD_ELSEWHERE = "told_elsewhere"  # another conclusion accounts for its gap
    WITHHELD = "withheld"  # the public edition may not give it
