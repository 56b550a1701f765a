"""The tables of the training-data audit.

A pair is compared only with dozens of people on each side of the outcome. So all that can rest on few people is the
number screened out, and the number whose flag is arbitrary.
"""

from enum import StrEnum
from typing import Annotated

from generator.core.columns import (
    ALWAYS,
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
    enough,
    nameable,
)
from generator.core.decisions import interval_side
from generator.core.tables import GroupRow

BOTH_NAMED = nameable("against")
Distance = Annotated[float, Stepped(0.01, enough("fewest_people_in_either"))]


class Claim(StrEnum):
    """These claims are tested for each of the two groups."""

    RANKING = "own_data_improves_ranking"
    LEVEL = "own_data_corrects_level"
    GAP = "behind_under_every_mix"


class ClaimVerdict(StrEnum):
    SHOWN = "shown"
    RULED_OUT = "ruled_out"
    OPEN = "open"


class Advice(StrEnum):
    """The mix matters little only if the intervals rule out both gains for the smaller group."""

    RECRUIT = "recruit"
    IMPROVE_INPUTS = "improve_inputs"
    MIX_MATTERS_LITTLE = "mix_matters_little"
    INCONCLUSIVE = "inconclusive"


class PairRow(GroupRow):
    """The share of `group` in the training data is varied, and `against` makes up the rest."""

    against: Label[str]


class ExperimentRow(PairRow):
    """An experiment is one learner's refits for one pair. A row with `patients` is about that one of the two groups."""

    learner: Label[str]


class TrainingDesign(PairRow, table="training_design", public=True, listed=BOTH_NAMED):
    """Who was trained on and tested as the training mix was varied.

    A pair that could not be compared has only a `reason`.
    """

    patients: Label[str]
    reason: Label[str]
    available: Annotated[float, Count(ALWAYS)]
    share_today: Annotated[float, Recomputed()]
    screened: Annotated[float, Count(enough("screened_people"))]
    screened_people: Restricted[float]
    training_size: Annotated[float, Count(ALWAYS)]
    capped: Label[bool]
    training_rate: Annotated[float, Magnitude(ALWAYS)]
    tested: Annotated[float, Count(ALWAYS)]
    tested_events: Restricted[float]
    test_set_size: Annotated[float, Count(ALWAYS)]
    test_rate: Annotated[float, Recomputed()]
    mean_exposure: Annotated[float, Magnitude(ALWAYS)]


class TrainingPerformance(ExperimentRow, table="training_performance", public=True, listed=BOTH_NAMED):
    """Each group’s results under each training mix.

    The spread holds the middle 95% of single models on single test sets.
    """

    patients: Label[str]
    share: Label[float]
    metric: Label[str]
    estimate: Annotated[float, Statistic("rests_on", ALWAYS)]
    low: Limit
    high: Limit
    spread_low: Limit
    spread_high: Limit


class TrainingValue(ExperimentRow, table="training_value", public=True, listed=BOTH_NAMED):
    """What each group’s data does for it, and for the other group.

    It is the change for `patients` when training goes from none of the data of `data_from` to nothing else.
    """

    data_from: Label[str]
    patients: Label[str]
    metric: Label[str]
    change: Annotated[float, Statistic("rests_on", ALWAYS)]
    low: Limit
    high: Limit
    direction: Annotated[int, Derived(interval_side(0))]


class TrainingStability(ExperimentRow, table="training_stability", public=True, listed=BOTH_NAMED):
    """Arbitrary flags and self-consistency under each mix."""

    patients: Label[str]
    share: Label[float]
    n: Annotated[float, Count(ALWAYS)]
    self_consistency: Annotated[float, Stepped(0.01, enough("fewest_people"))]
    arbitrary: Annotated[float, Rate("n", enough("fewest_people"))]
    low: Limit
    high: Limit
    fewest_people: Restricted[int]
    ks: Distance
    ks_by_chance: Distance
    wasserstein: Distance


class SelfConsistency(ExperimentRow, table="self_consistency"):
    """Each test patient’s self-consistency under each mix."""

    id: str
    patients: str
    share: float
    votes: int
    self_consistency: float


class TrainingClaim(ExperimentRow, table="training_claims", public=True, listed=BOTH_NAMED):
    """The tests behind the advice on training data."""

    patients: Label[str]
    smaller: Label[bool]
    claim: Label[Claim]
    p_adjusted: Annotated[float, PValue(ALWAYS)]
    verdict: Label[ClaimVerdict]


class TrainingAdvice(ExperimentRow, table="training_advice", public=True, listed=BOTH_NAMED):
    """Whom to recruit, or whether the inputs need work."""

    advice: Label[Advice]
    recruit: Label[str]
    behind: Label[str]
