"""Outcomes or scores that are blank more often for some patients, and the errors that this could mimic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from generator.audits.common.subgroups import repeated_people
from generator.conclusions.evidence import Evidence
from generator.conclusions.scopes import FEWEST_PEOPLE, Family, Scope, people_in
from generator.core.conclusions import CASES, NEARLY_ALL, Cause, Conclusion, Direction, Kind, Severity
from generator.stats.bands import Term
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Z95
from generator.stats.significance import count_test

LEVEL, LEVEL_TO_DOUBT = 0.004, 0.01
# From this excess of blanks, a group's figures cannot be relied on even if none looks wrong.
GRAVE_EXCESS = 0.2
MOSTLY_BLANK, NEARLY_ALL_BLANK = 0.5, 0.9
# Patients whose outcome is unknown are taken to have it at most this many times as often as the rest.
MOST_EXCESS_RISK = 3


@dataclass(frozen=True)
class MissingRates:
    """The share that is blank in a scope and among the others, and the p-value that these are equal."""

    own: float
    others: float
    p: float

    @property
    def excess(self) -> float:
        return self.own - self.others


@dataclass(frozen=True)
class Missingness:
    """`blank` marks the rows that lack a value, among those `due` one. `direction` says if it is outcome or score."""

    evidence: Evidence
    named: Sequence[Scope]
    due: np.ndarray
    blank: np.ndarray
    direction: Direction
    setting: str

    @classmethod
    def of_outcomes(cls, evidence: Evidence, named: Sequence[Scope]) -> "Missingness":
        """An outcome is due where there is a score, and it has had time to happen."""
        model = evidence.model
        due, setting = model.cohort.held_out & ~np.isnan(model.scores), f"outcomes.{model.settings.outcome}.blank"
        due &= ~model.cohort.immature
        blank = due & ~model.outcome.known & ~model.outcome.censored
        return cls(evidence, named, due, blank, Direction.UNKNOWN_OUTCOMES, setting)

    @classmethod
    def of_scores(cls, evidence: Evidence, named: Sequence[Scope]) -> "Missingness":
        model, due = evidence.model, evidence.model.cohort.held_out
        return cls(evidence, named, due, due & np.isnan(model.scores), Direction.MISSING_SCORES, "")

    @cached_property
    def unequal(self) -> list[Scope]:
        """The groups and sites with more blanks than the rest, beyond what an earlier one accounts for."""
        found: list[Scope] = []
        left = self.due.copy()
        while (self.blank & left).any():
            tests = [
                (self._rates(scope, left), scope)
                for scope in self.named
                if people_in(self.evidence.model, scope.members & left) >= FEWEST_PEOPLE
            ]
            tests = [(own, scope) for own, scope in tests if own.excess >= self.evidence.margins.points]
            best = min(tests, key=lambda test: (test[0].p, -test[0].excess), default=None)
            if best is None or not best[0].p < LEVEL / len(self.named):
                break
            found.append(best[1])
            left &= ~best[1].members
        return found

    def touches(self, scope: Scope) -> bool:
        """Whether the scope has more blanks than the rest, or is mostly blank through another that has."""
        if not self.unequal or scope in self.unequal:
            return bool(self.unequal)
        is_enough = people_in(self.evidence.model, scope.members & self.blank) >= FEWEST_PEOPLE
        return is_enough and self._rates(scope, self.due).excess >= MOSTLY_BLANK

    def widespread(self, everyone: Scope) -> list[Conclusion]:
        """Returns a thing to watch if many of all the rows, or of the cases, are blank outside those groups too."""
        model, told = self.evidence.model, np.any([scope.members for scope in self.unequal], axis=0)
        for subject, due in (("", self.due), (CASES, self.due & model.outcome.event)):
            left = due & ~told
            is_enough = people_in(model, left & self.blank) >= FEWEST_PEOPLE
            if is_enough and self._rates(everyone, left).own >= GRAVE_EXCESS:
                found = replace(self, due=due).conclusion(everyone, has_misled=False)
                return [found.replace(severity=Severity.WATCH, subject=subject)]
        return []

    def could_cause(self, scope: Scope, shift: Term) -> bool:
        """Whether the extra unknown outcomes on one side could, at worst, account for the shift."""
        if not self.blank.any() or np.isnan(shift.value):
            return False
        shares = self._rates(scope, self.due)
        if shares.p > LEVEL_TO_DOUBT or abs(shares.excess) < self.evidence.margins.points:
            return False
        has_more = shares.excess > 0
        lost = abs(shares.excess) / max(1 - max(shares.own, shares.others), 1e-9)  # for each known outcome there
        rate = np.clip(self.evidence.measures(scope.inside)["prevalence"].value[0 if has_more else 1], 1e-9, 1 - 1e-9)
        # Lost non-cases raise that side's odds, and lost cases lower them.
        lost_rate = 0.0 if (shift.value > 0) == has_more else min(MOST_EXCESS_RISK * rate, 1)
        reach = abs(np.log1p(lost * lost_rate / rate) - np.log1p(lost * (1 - lost_rate) / (1 - rate)))
        return bool(abs(shift.value) - Z95 * shift.error <= reach)

    def conclusion(self, scope: Scope, *, has_misled: bool) -> Conclusion:
        model, shares = self.evidence.model, self._rates(scope, self.due)
        is_everyone = scope.family == Family.EVERYONE
        sides = [self.due & side for side in (scope.members, ~scope.members)[: 1 if is_everyone else 2]]
        return scope.conclusion(
            Kind.DATA_PROBLEM,
            self.direction,
            Cause.DATA,
            Severity.PROBLEM if has_misled or shares.excess >= GRAVE_EXCESS else Severity.WATCH,
            patients=int(sides[0].sum()),
            people=people_in(model, sides[0]),
            estimate=shares.own,
            reference=np.nan if is_everyone else shares.others,
            subject=NEARLY_ALL if shares.own >= NEARLY_ALL_BLANK and not is_everyone else "",
            setting=self.setting,
            fewest_people=min(people_in(model, side & part) for side in sides for part in (self.blank, ~self.blank)),
        )

    def _rates(self, scope: Scope, rows: np.ndarray) -> MissingRates:
        model, unknown = self.evidence.model, self.blank[rows] * 1.0
        weights = model.scored_weights[rows]
        pooled = float(np.average(unknown, weights=weights))
        if scope.family == Family.EVERYONE:
            return MissingRates(pooled, 0.0, 0.0)
        cells = GroupedRows(scope.members[rows].astype(np.intp), 2, weights, repeated_people(model.cohort, rows))
        rate = cells.rate(unknown)
        p = count_test(*zip(rate.value, np.full(2, pooled), rate.size, strict=True))[0]
        return MissingRates(float(rate.value[1]), float(rate.value[0]), float(np.nan_to_num(p, nan=1.0)))
