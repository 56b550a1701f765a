"""What lies behind a disparity between a group and its reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from generator.audits.performance import GapTest
from generator.conclusions.evidence import Evidence
from generator.conclusions.scopes import Family, Scope, pair_scopes
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity, Verdict
from generator.core.decisions import ALPHA
from generator.core.metrics import MOST_DIRECT_FIRST
from generator.stats.bands import Term
from generator.stats.gaps import AUROC_MARGIN
from generator.stats.same_score import Contrast

# Each is the share flagged among some of the group, so a shift in its scores moves it directly.
FLAG_RATES = ("sensitivity", "false_positive_rate")
# About the level at which a disparity is found among all of a model's comparisons.
LEVEL_BEYOND = 0.001
# A gap is told by the measure that a reader feels most, which is not always the one nearest to its cause.
REPORTING_ORDER = (*FLAG_RATES, *MOST_DIRECT_FIRST)


@dataclass(frozen=True)
class Gap:
    """A gap is a group or pair with a disparity. `rows` compare it with the patients in all of its `references`."""

    evidence: Evidence
    scope: Scope
    references: Sequence[Scope]
    rows: Sequence[GapTest]

    @property
    def reference(self) -> np.ndarray:
        return np.all([own.inside for own in self.references], axis=0)

    def conclusion(self, cause: Cause) -> Conclusion:
        lead = min(self.unexplained or self.disparities, key=lambda row: REPORTING_ORDER.index(row.metric))
        direction = Direction.HIGHER if lead.gap > 0 else Direction.LOWER
        about = {"subject": lead.metric, "against": lead.reference}
        severity = Severity.NOTE if cause == Cause.RISK else Severity.WATCH
        return self.scope.conclusion(Kind.UNEQUAL_ERRORS, direction, cause, severity, **about)

    @cached_property
    def disparities(self) -> list[GapTest]:
        return [row for row in self.rows if row.verdict == Verdict.DISPARITY]

    @cached_property
    def unexplained(self) -> list[GapTest]:
        """The disparities that differences in risk are not shown to account for."""
        evidence, inside, rows = self.evidence, self.scope.inside, self.disparities
        is_ruled_out = evidence.rules_out(evidence.shift(self.scope)) and not evidence.is_coarse
        if not (is_ruled_out and evidence.auroc(self.scope).low > 0.5):
            return rows
        against = evidence.same_score.contrast(inside, among=inside | self.reference)
        if not evidence.rules_out(against.shift):
            return rows
        return [row for row in rows if self._is_doubted(row, against)]

    def _is_doubted(self, row: GapTest, against: Contrast) -> bool:
        """Whether something other than risk may cause this disparity, although a material shift is ruled out."""
        margins, shift = self.evidence.margins, against.shift
        limit, (flattest, steepest) = np.exp(margins.shift), against.slope.limits()
        least = AUROC_MARGIN if row.metric == "auroc" else margins.points
        # The gap is not the one that equal meanings of a score would give.
        if row.p_departure < ALPHA / len(self.disparities) and abs(row.gap - row.expected_gap) >= least:
            return True
        if row.metric == "auroc":
            return not (flattest > 1 / limit if row.gap < 0 else steepest < limit)
        if row.metric in FLAG_RATES:
            return shift.p < ALPHA and self._closes_half_of_gap(shift.value)
        return row.metric == "observed_to_expected"

    def _closes_half_of_gap(self, shift: float) -> bool:
        """Whether putting the shift right would close half of the gap in sensitivity."""
        gap = next(row.expected_gap for row in self.rows if row.metric == "sensitivity")
        return gap * shift < 0 and self.evidence.same_score.cases_moved(self.scope.inside, shift, shift) > abs(gap) / 2

    def imbalance(self, fault: Scope) -> float:
        """Returns the absolute difference between the shares of the group and of its reference that a fault covers."""
        sides, weights = (self.scope.inside, self.reference), self.evidence.sample.weights
        own, other = (np.average(fault.inside.compress(side), weights=weights.compress(side)) for side in sides)
        return float(abs(own - other))

    def is_accounted_for(self, fault: Scope) -> bool:
        """Whether a fault covers the two sides unequally, and the gap is not shown among the patients outside it."""
        if self.imbalance(fault) < self.evidence.margins.points:
            return False
        # A hidden group that is no worse than the rest of this group is only the group again.
        if (
            fault.family == Family.HIDDEN_GROUP
            and not self.evidence.contrast(fault, [self.scope]).shift.p < LEVEL_BEYOND
        ):
            return False
        beyond = self.evidence.measures(self.scope.inside & ~fault.inside, self.reference & ~fault.inside)
        for row in self.disparities:
            left = Term.between(beyond[row.metric])
            if left.value / row.gap > 0.5 and left.p < LEVEL_BEYOND:
                return False
        return True


def gaps_of(evidence: Evidence, table: pd.DataFrame, named: dict[tuple[str, str], Scope]) -> Iterator[Gap]:
    """Yields the groups and then the pairs that have a disparity, given one model's rows of `GapTest`."""
    rows, attributes = GapTest.read(table), evidence.context.cohort.attributes
    found = [row for row in rows if row.verdict == Verdict.DISPARITY]
    keys = {(row.attribute, row.group) for row in found}
    positions = table.groupby(["attribute", "group"], sort=False, observed=True).indices
    references = {name: named[name, own.groups[own.reference]] for name, own in attributes.items()}
    for scope in (*(own for key, own in named.items() if key in keys), *pair_scopes(evidence.model, found, named)):
        if scope.is_judged:
            own_references = [references[own.attribute] for own in scope.parents or [scope]]
            yield Gap(evidence, scope, own_references, [rows[place] for place in positions[scope.key]])
