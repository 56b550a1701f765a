"""The rows of a pooled result."""

from collections.abc import Sequence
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


class Extent(StrEnum):
    """How far a pooled fault is shown to reach among the hospitals."""

    SHARED = "shared"  # they are not shown to differ, and it stands without any one of them
    UNEVEN = "uneven"  # it is larger at some, and the rest together show it too
    LOCAL = "local"  # it is larger at some, and the rest do not show it
    RESTS_ON_ONE = "rests_on_one"  # they are not shown to differ, but without one the rest do not show it


class PooledReason(StrEnum):
    """These reasons for an answer arise only in pooling. The others are those of one audit."""

    FAILS_AT_HOSPITAL = "fails_at_hospital"  # it ranks nobody there
    TOLD_BY_HOSPITAL = "told_by_hospital"
    HOSPITALS_DIFFER = "hospitals_differ"
    HOSPITALS_MISSING = "hospitals_missing"
    ANSWERS_WITHHELD = "answers_withheld"
    HIDDEN_FIGURES = "hidden_figures"
    COARSE_SCORES = "coarse_scores"  # for `watch`: a riskier group shows a shift within each of a few scores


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

    `limits` are the shift's, at 90%. `estimates` has each hospital that it rests on, including those that hide theirs.
    `missed_per_shift` is about how many of the group's cases in 100 a shift of 1 would move across the threshold.
    """

    key: Key
    hospitals: list[HospitalShift]
    shift: Term
    limits: tuple[float, float]
    estimates: dict[str, Term]
    heterogeneity: Heterogeneity
    n: float
    share: float
    observed: float
    rate_at_same_score: float
    missed_at_most: float
    missed_per_shift: float

    @property
    def published(self) -> list[str]:
        """The hospitals whose own shifts are in the pooled one."""
        return [own.organisation for own in self.hospitals if not own.absence and own.organisation in self.estimates]

    @property
    def missing(self) -> list[HospitalShift]:
        return [own for own in self.hospitals if own.absence]

    @property
    def hidden(self) -> list[HospitalShift]:
        return [own for own in self.hospitals if own.absence == Absence.FEW_CASES]

    @property
    def own_findings(self) -> list[HospitalShift]:
        return [own for own in self.hospitals if own.answer in (Answer.PROBLEM, Answer.WATCH)]


@dataclass(frozen=True)
class PooledAnswer:
    """Where the answer is `problem` or `watch`, `direction` says what is wrong.

    Unless its `extent` is shared, it is put down to the hospitals in `found_at`, whose own evidence is `there`.
    With no such fault, `found_at` has any where the score ranks nobody, and one's shift may stand `apart`.
    """

    evidence: GroupEvidence
    answer: Answer
    hospitals_differ: bool
    cause: str = ""
    direction: str = ""
    reason: str = ""
    extent: Extent | None = None
    found_at: Sequence[str] = ()
    there: GroupEvidence | None = None
    apart: str | None = None

    @property
    def is_finding(self) -> bool:
        return self.answer in (Answer.PROBLEM, Answer.WATCH)

    @property
    def is_confined(self) -> bool:
        """Whether its fault is shown only at some of the hospitals."""
        return self.extent in (Extent.LOCAL, Extent.RESTS_ON_ONE)

    @property
    def urgency(self) -> tuple[int, bool]:
        """The gravest comes first, and of those the one that the hospitals share."""
        return list(Answer).index(self.answer), self.is_confined


@dataclass(frozen=True)
class HospitalFigure:
    """One hospital's published figure with its 95% limits, and its share of the pooled one."""

    interval: tuple[float, float, float]
    error: float
    weight: float


@dataclass(frozen=True)
class PooledMetric:
    """`figures` has the hospitals that are pooled, and `missing` names those that are left out."""

    estimate: float
    low: float
    high: float
    error: float
    n: float
    events: float
    figures: dict[str, HospitalFigure]
    missing: list[str]
    heterogeneity: Heterogeneity


@dataclass(frozen=True)
class Mismatch:
    """An attribute, or a `group` of one, that only some hospitals name."""

    attribute: str
    group: str
    named_by: list[str]
    not_named_by: list[str]
