"""The rows of a pooled result. docs/pooling.md defines their columns."""

from dataclasses import dataclass
from enum import StrEnum

from generator.core.conclusions import Answer
from generator.stats.bands import Term
from generator.stats.meta_analysis import Heterogeneity

Key = tuple[str, str]


class Absence(StrEnum):
    """Why a hospital gives no figure for a group."""

    NOT_NAMED = "not_named"
    WITHHELD = "withheld"  # for its size, whatever its outcomes
    FEW_CASES = "few_cases"  # for its outcomes, so those that are left are no fair sample
    NO_FIGURE = "no_figure"


class PooledReason(StrEnum):
    """These reasons for an `unknown` answer arise only in pooling. The others are those of one audit."""

    TOLD_BY_HOSPITAL = "told_by_hospital"
    HOSPITALS_DIFFER = "hospitals_differ"
    HOSPITALS_MISSING = "hospitals_missing"
    ANSWERS_WITHHELD = "answers_withheld"
    HIDDEN_FIGURES = "hidden_figures"


@dataclass(frozen=True)
class HospitalShift:
    """One hospital's own answer for a group, as it was published.

    `interval` holds its shift and the 90% limits, and `weight` is its share of the pooled shift. A shift that
    `is_approximate` was worked out from the group's calibration.
    """

    organisation: str
    answer: Answer | None
    cause: str
    reason: str
    n: float
    interval: tuple[float, float, float]
    weight: float
    is_approximate: bool
    absence: Absence | None


@dataclass(frozen=True)
class GroupEvidence:
    """What the hospitals show together about one group.

    `least_shift` is the shift if the hospitals whose cases were too few to show had the least favourable ones.
    `missed_per_shift` is about how many of the group's cases in 100 a shift of 1 would move across the threshold.
    """

    key: Key
    hospitals: list[HospitalShift]
    shift: Term
    least_shift: Term
    heterogeneity: Heterogeneity
    n: float
    share: float
    observed: float
    rate_at_same_score: float
    missed_at_most: float
    missed_per_shift: float

    @property
    def missing(self) -> list[HospitalShift]:
        return [own for own in self.hospitals if own.absence]

    @property
    def own_findings(self) -> list[HospitalShift]:
        return [own for own in self.hospitals if own.answer in (Answer.PROBLEM, Answer.WATCH)]


@dataclass(frozen=True)
class PooledAnswer:
    """`direction` says what is wrong, where the answer is `problem` or `watch`."""

    evidence: GroupEvidence
    answer: Answer
    hospitals_differ: bool
    cause: str = ""
    direction: str = ""
    reason: str = ""

    @property
    def is_finding(self) -> bool:
        return self.answer in (Answer.PROBLEM, Answer.WATCH)


@dataclass(frozen=True)
class PooledMetric:
    """`missing` names the hospitals that are left out. `may_be_biased` if any of them hides its figure."""

    estimate: float
    low: float
    high: float
    error: float
    n: float
    events: float
    hospitals: int
    missing: list[str]
    may_be_biased: bool
    heterogeneity: Heterogeneity


@dataclass(frozen=True)
class Mismatch:
    """An attribute, or a `group` of one, that only some hospitals name."""

    attribute: str
    group: str
    named_by: list[str]
    not_named_by: list[str]
