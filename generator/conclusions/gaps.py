"""What lies behind a disparity between a group and its reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from generator.conclusions.evidence import Evidence
from generator.conclusions.scopes import Scope
from generator.stats.verdicts import ALPHA, DISPARITY, Margins

# Each is the share flagged among some of the group, so a shift in its scores moves it directly.
FLAG_RATES = ("sensitivity", "false_positive_rate")


@dataclass(frozen=True)
class Gap:
    """A group or pair with a disparity. `rows` are all of its comparisons, and `reference` marks evaluated rows."""

    evidence: Evidence
    scope: Scope
    reference: np.ndarray
    rows: pd.DataFrame

    @cached_property
    def disparities(self) -> pd.DataFrame:
        return self.rows[self.rows["verdict"] == DISPARITY]

    @cached_property
    def unexplained(self) -> pd.DataFrame:
        """The disparities that differences in risk are not shown to account for."""
        evidence, inside, rows = self.evidence, self.scope.inside, self.disparities
        if not (evidence.rules_out(evidence.contrast(self.scope).shift) and evidence.auroc(self.scope).low > 0.5):
            return rows
        against = evidence.same_score.contrast(inside, among=inside | self.reference)
        if not evidence.rules_out(against.shift):
            return rows
        limit, (flattest, steepest) = np.exp(evidence.margins.shift), against.slope.limits()
        least = Margins.of(rows["metric"].to_numpy(), evidence.margins.points, evidence.margins.ratio).points
        shift_moves_flags = against.shift.p < ALPHA and self._is_half_of(against.shift.value)
        doubts = [
            rows["metric"] == "observed_to_expected",
            (rows["metric"] == "auroc") & ~np.where(rows["gap"] < 0, flattest > 1 / limit, steepest < limit),
            rows["metric"].isin(FLAG_RATES) & shift_moves_flags,
            # The gap is not the one that equal meanings of a score would give.
            (rows["p_departure"] < ALPHA / len(rows)) & ((rows["gap"] - rows["expected_gap"]).abs() >= least),
        ]
        return rows[np.any(doubts, axis=0)]

    def _is_half_of(self, shift: float) -> bool:
        """Whether putting the shift right would close half of the gap in sensitivity."""
        gap = self.rows.loc[self.rows["metric"] == "sensitivity", "expected_gap"].iloc[0]
        return gap * shift < 0 and self.evidence.same_score.cases_moved(self.scope.inside, shift, shift) > abs(gap) / 2

    def imbalance(self, fault: Scope) -> float:
        """How much more of one side than of the other a fault reaches."""
        sides, weights = (self.scope.inside, self.reference), self.evidence.sample.weights
        own, other = (np.average(fault.inside[side], weights=weights[side]) for side in sides)
        return float(abs(own - other))

    def is_accounted_for(self, fault: Scope) -> bool:
        """Whether a fault reaches the two sides unequally, and the gap halves beyond its reach."""
        if self.imbalance(fault) < self.evidence.margins.points:
            return False
        beyond = self.evidence.measures(self.scope.inside & ~fault.inside, self.reference & ~fault.inside)
        left = [-np.diff(beyond[row.metric].value[:2])[0] / row.gap for row in self.disparities.itertuples()]
        return not any(share > 0.5 for share in left)
