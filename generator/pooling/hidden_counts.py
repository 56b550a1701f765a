"""A group's pooled shift where some hospitals hide theirs, because a count behind it is small.

The hospitals that publish are those with many cases, so their average is too high. This is a censored likelihood, in
which "fewer than 13" is data too. Given a hospital's totals, the group's cases follow Fisher's noncentral
hypergeometric distribution. Its log odds ratio is the part that the group's scores explain, plus the shift.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logit, logsumexp, softmax

from generator.pooling.hospitals import ALL, Hospital
from generator.pooling.tables import Key
from generator.stats.bands import Term
from generator.stats.meta_analysis import wald
from generator.stats.rounding import COUNT_ERROR, FEWEST_PEOPLE

# The estimate is sought within this distance of the published shifts.
FURTHEST = 4.0
# Where it was less likely than not that any hospital would publish, an estimate needs a p-value under this.
LEVEL_IF_UNLIKELY = 0.01
# The standard deviation of the part that scores explain, if it is told from the hospital's own flags or from others.
DOUBT_FROM_FLAGS, DOUBT_FROM_OTHERS = 0.1, 0.3
# Scores are taken to be normal, so every hospital's part may be out by this share of itself.
SHARED_DOUBT = 0.2
# Counts are taken in steps beyond this many, so that no figure in a report can exhaust the memory.
MOST_COUNTS = 20_000


@dataclass(frozen=True)
class Score:
    """What one hospital says of a shift: its cases less those expected, how fast that falls, and its variance."""

    excess: float
    slope: float
    variance: float


@dataclass(frozen=True)
class GroupCases:
    """The distribution of one group's cases at one hospital. `explained` is the log odds ratio with no shift."""

    hospital: Hospital
    key: Key
    explained: float
    doubt: float = 0.0

    def score(self, shift: float, published: Term | None) -> Score:
        chances, cases = softmax(self._log_weights(shift)), self.hospital.size(self.key)[1]
        expected, spread = self._moments(chances)
        passed = self.hospital.passed_on
        if published:
            return Score(cases - expected, passed * spread, (passed * spread * published.error) ** 2)
        if not math.isnan(cases):
            return Score(cases - expected, passed * spread, spread + COUNT_ERROR**2 + (spread * self.doubt) ** 2)
        hidden, left = self._moments(softmax(self._log_weights(shift) + self._log_hidden(self._cells[:2])))
        told = max(spread - left, 1e-9)
        return Score(hidden - expected, passed * told, told + (told * self.doubt) ** 2)

    def log_chance_of_hiding(self, shift: float) -> float:
        weights = self._log_weights(shift)
        return float(logsumexp(weights + self._log_hidden(self._cells)) - logsumexp(weights))

    def _moments(self, chances: np.ndarray) -> tuple[float, float]:
        mean = chances @ self._cells[0]
        return float(mean), float(chances @ (self._cells[0] - mean) ** 2)

    def _log_weights(self, shift: float) -> np.ndarray:
        return self._log_ways + (self.explained + self.hospital.passed_on * shift) * self._cells[0]

    def _log_hidden(self, cells: np.ndarray) -> np.ndarray:
        """A count of 13 is hidden half of the time. It is one of people, whose cases may be several rows."""
        limit = FEWEST_PEOPLE * math.sqrt(self.hospital.rows_per_person)
        return np.log(np.clip(limit + 0.5 - cells.min(axis=0), 1e-300, 1))

    @cached_property
    def _cells(self) -> np.ndarray:
        """Each two-by-two table that the totals allow: the group's cases and others, and then everyone else's."""
        n, (everyone, cases) = self.hospital.size(self.key)[0], self.hospital.size(ALL)
        fewest, most = max(0, cases + n - everyone), min(n, cases)
        own = np.arange(fewest, most + 1, math.ceil((most + 1 - fewest) / MOST_COUNTS))
        return np.array([own, n - own, cases - own, everyone - n - cases + own])

    @cached_property
    def _log_ways(self) -> np.ndarray:
        return -gammaln(self._cells + 1).sum(axis=0)


def censored_shift(
    key: Key, published: Mapping[Hospital, Term], hiding: Sequence[Hospital]
) -> tuple[Term, dict[Hospital, Score]]:
    """Returns the shift, and each hospital's score at it. The shift is NaN if it cannot be told without bias."""
    groups = [
        GroupCases(own, key, _crude(own, key) - own.passed_on * term.value)
        for own, term in published.items()
        if math.isfinite(_crude(own, key))
    ]
    if not groups:
        return Term(), {}
    usual = float(np.mean([own.explained for own in groups]))
    for own in hiding:
        gap = own.score_gap(key)
        guess = (usual, DOUBT_FROM_OTHERS) if math.isnan(gap) else (gap, DOUBT_FROM_FLAGS)
        groups.append(GroupCases(own, key, *guess))

    def scores_at(shift: float) -> dict[Hospital, Score]:
        return {own.hospital: own.score(shift, published.get(own.hospital)) for own in groups}

    def excess(shift: float) -> float:
        return sum(own.excess for own in scores_at(shift).values())

    value = _nearest_root(excess, float(np.median([term.value for term in published.values()])))
    if math.isnan(value):
        return Term(), {}
    scores = scores_at(value)
    shared = sum(scores[own.hospital].slope * own.explained for own in groups if own.doubt) * SHARED_DOUBT
    variance = sum(own.variance for own in scores.values()) + shared**2
    shift = wald(value, variance / sum(own.slope for own in scores.values()) ** 2)
    # Such a group would have an estimate only when its cases fell high, which no likelihood corrects.
    is_unlikely = sum(own.log_chance_of_hiding(0) for own in groups) > math.log(0.5)
    return (Term(), {}) if is_unlikely and not shift.p < LEVEL_IF_UNLIKELY else (shift, scores)


def _nearest_root(excess: Callable[[float], float], start: float) -> float:
    """A small group is hidden if it has very many cases too, so there may be other roots far from what is published."""
    step = math.copysign(0.25, excess(start))
    for shift in start + step * np.arange(1, FURTHEST / abs(step) + 1):
        if excess(shift) * step <= 0:
            return float(brentq(excess, shift - step, shift, xtol=1e-4))
    return math.nan


def _crude(hospital: Hospital, key: Key) -> float:
    """The log odds ratio of the outcome in the group against everyone else, whatever their scores."""
    (n, cases), (everyone, all_cases) = hospital.size(key), hospital.size(ALL)
    if not (0 < cases < n and 0 < all_cases - cases < everyone - n):
        return math.nan
    return float(logit(cases / n) - logit((all_cases - cases) / (everyone - n)))
