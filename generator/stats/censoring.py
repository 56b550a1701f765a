"""The chance of remaining uncensored, estimated in strata of patients whose follow-up is alike.

Rows come in order of time. At equal times the censored come last, since an event is seen on the day that follow-up
ends. Times are cut off at the horizon, and a row that reaches it is not `lost`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import xlogy

from generator.core.outcomes import Factor

# Strata are divided while each part has this many rows that were followed to the horizon.
FEWEST_FOLLOWED = 10
# A group whose follow-up differs by this deviance (p < 0.0001) gets a stratum even with fewer.
CLEAR_DIFFERENCE = 15.1
# A score or an input joins the groups from this deviance (p < 0.002).
RELATED = 10.0
MOST_COVARIATES = 3


@dataclass(frozen=True)
class Stratum:
    """A stratum holds some `rows` of the cohort in order of time, and which were `lost` before the horizon."""

    rows: np.ndarray
    times: np.ndarray
    lost: np.ndarray
    followed: np.ndarray

    @classmethod
    def of(cls, chosen: np.ndarray, times: np.ndarray, lost: np.ndarray, horizon: float) -> Self:
        rows = np.flatnonzero(chosen)
        rows = rows[np.lexsort((lost[rows], np.minimum(times[rows], horizon)))]
        return cls(rows, np.minimum(times[rows], horizon), lost[rows], times[rows] >= horizon)

    def part(self, kept: np.ndarray) -> Self:
        return type(self)(self.rows[kept], self.times[kept], self.lost[kept], self.followed[kept])

    def uncensored(self, weights: np.ndarray) -> np.ndarray:
        """Returns the reverse Kaplan-Meier estimate just before each row's time, and then at the horizon."""
        own = weights[self.rows]
        at_risk = own[::-1].cumsum()[::-1]
        return np.concatenate([[1.0], np.cumprod(1 - self.lost * own / at_risk)])

    def deviances(self, factors: Sequence[Factor]) -> Iterator[np.ndarray]:
        """Yields, for each code of each factor, how far its losses are from those that the log-rank test expects."""
        runs = np.concatenate([[0], np.cumsum((np.diff(self.times) > 0) | np.diff(self.lost))])
        hazard = np.bincount(runs, self.lost) / np.bincount(runs)[::-1].cumsum()[::-1]
        expected, total = hazard.cumsum()[runs], self.lost.sum()
        for factor in factors:
            seen, due = factor.totals(self.rows, self.lost), factor.totals(self.rows, expected)
            sides = ((seen, due), (total - seen, total - due))
            yield 2 * sum((xlogy(own, own / np.maximum(mean, 1e-9)) for own, mean in sides), np.zeros(len(seen)))

    def related(self, covariates: Sequence[Factor]) -> list[Factor]:
        """Returns the few covariates on which losses depend most clearly."""
        strengths = np.array([deviance.max() for deviance in self.deviances(covariates)])
        return [covariates[place] for place in np.argsort(-strengths)[:MOST_COVARIATES] if strengths[place] > RELATED]

    def divided(self, factors: Sequence[Factor]) -> Iterator[Self]:
        """Yields the strata that come of setting apart, again and again, the rows whose follow-up differs most."""
        waiting = [self]
        while waiting:
            stratum = waiting.pop()
            if (side := stratum._best_side(factors)) is None:
                yield stratum
            else:
                waiting += [stratum.part(side), stratum.part(~side)]

    def _best_side(self, factors: Sequence[Factor]) -> np.ndarray | None:
        if not self.lost.any():
            return None
        best, side = -1.0, None
        for factor, deviance in zip(factors, self.deviances(factors), strict=True):
            followed = factor.totals(self.rows, self.followed)
            is_ample = np.minimum(followed, self.followed.sum() - followed) >= FEWEST_FOLLOWED
            deviance = np.where(is_ample | (factor.named & (deviance > CLEAR_DIFFERENCE)), deviance, -np.inf)
            if deviance.max() > best:
                best, side = deviance.max(), factor.selects(self.rows, int(deviance.argmax()))
        return side
