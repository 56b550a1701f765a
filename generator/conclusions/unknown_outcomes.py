"""Outcomes that are unknown more often for some patients, and the errors that this could mimic."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generator.audits.subgroups import repeated_people
from generator.conclusions.evidence import Evidence
from generator.conclusions.scopes import Family, Scope, people_in
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity
from generator.stats.bands import Term
from generator.stats.cells import Cells
from generator.stats.intervals import Z95
from generator.stats.significance import count_test

LEVEL, LEVEL_TO_DOUBT = 0.004, 0.01
# From this excess of unknown outcomes, a group's figures cannot be relied on even if none looks wrong.
GRAVE_EXCESS = 0.2
# Patients whose outcome is unknown are taken to have it at most this many times as often as the rest.
MOST_EXCESS_RISK = 3


@dataclass(frozen=True)
class Shares:
    """The share of outcomes that are unknown in a scope and among the others, and the p-value that these are equal."""

    own: float
    others: float
    p: float

    @property
    def excess(self) -> float:
        return self.own - self.others


@dataclass(frozen=True)
class UnknownOutcomes:
    evidence: Evidence
    named: Sequence[Scope]

    @cached_property
    def unequal(self) -> list[Scope]:
        """The groups and sites with more unknown outcomes than the rest, beyond what an earlier one accounts for."""
        found: list[Scope] = []
        left = self._scored.copy()
        while (self._unknown & left).any():
            tests = [(self._shares(scope, left), scope) for scope in self.named]
            tests = [(own, scope) for own, scope in tests if own.excess >= self.evidence.margins.points]
            best = min(tests, key=lambda test: (test[0].p, -test[0].excess), default=None)
            if best is None or not best[0].p < LEVEL / len(self.named):
                break
            found.append(best[1])
            left &= ~best[1].members
        return found

    def could_cause(self, scope: Scope, shift: Term) -> bool:
        """Whether the extra unknown outcomes on one side could, at worst, account for the shift."""
        if not self._unknown.any() or np.isnan(shift.value):
            return False
        shares = self._shares(scope, self._scored)
        if shares.p > LEVEL_TO_DOUBT or abs(shares.excess) < self.evidence.margins.points:
            return False
        has_more = shares.excess > 0
        lost = abs(shares.excess) / max(1 - max(shares.own, shares.others), 1e-9)  # for each known outcome there
        rate = np.clip(self.evidence.measures(scope.inside).prevalence.value[0 if has_more else 1], 1e-9, 1 - 1e-9)
        # Lost non-cases raise that side's odds, and lost cases lower them.
        lost_rate = 0.0 if (shift.value > 0) == has_more else min(MOST_EXCESS_RISK * rate, 1)
        reach = abs(np.log1p(lost * lost_rate / rate) - np.log1p(lost * (1 - lost_rate) / (1 - rate)))
        return bool(abs(shift.value) - Z95 * shift.error <= reach)

    def conclusion(self, scope: Scope, *, has_misled: bool) -> Conclusion:
        model, shares = self.evidence.model, self._shares(scope, self._scored)
        is_everyone = scope.family == Family.EVERYONE
        sides = [self._scored & side for side in (scope.members, ~scope.members)[: 1 if is_everyone else 2]]
        return scope.conclusion(
            Kind.DATA_PROBLEM,
            Direction.UNKNOWN_OUTCOMES,
            Cause.DATA,
            Severity.PROBLEM if has_misled or shares.excess >= GRAVE_EXCESS else Severity.WATCH,
            patients=int(sides[0].sum()),
            people=people_in(model, sides[0]),
            estimate=shares.own,
            reference=np.nan if is_everyone else shares.others,
            setting=f"outcomes.{model.settings.outcome}.blank",
            fewest_people=min(people_in(model, side & part) for side in sides for part in self._parts),
        )

    def _shares(self, scope: Scope, rows: np.ndarray) -> Shares:
        cohort, unknown = self.evidence.model.cohort, self._unknown[rows] * 1.0
        pooled = float(np.average(unknown, weights=cohort.weights[rows]))
        if scope.family == Family.EVERYONE:
            return Shares(pooled, 0.0, 0.0)
        cells = Cells(scope.members[rows].astype(np.intp), 2, cohort.weights[rows], repeated_people(cohort, rows))
        rate = cells.rate(unknown)
        p = count_test(*zip(rate.value, np.full(2, pooled), rate.size, strict=True))[0]
        return Shares(float(rate.value[1]), float(rate.value[0]), float(np.nan_to_num(p, nan=1.0)))

    @cached_property
    def _scored(self) -> np.ndarray:
        """The rows that would be evaluated if their outcome were known, and that have had time to have it."""
        model = self.evidence.model
        return model.cohort.held_out & ~np.isnan(model.scores) & ~model.cohort.immature

    @cached_property
    def _unknown(self) -> np.ndarray:
        return np.isnan(self.evidence.model.outcome) & self._scored

    @property
    def _parts(self) -> tuple[np.ndarray, np.ndarray]:
        return self._unknown, ~self._unknown
