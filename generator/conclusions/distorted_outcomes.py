"""Outcomes that are recorded, but cannot judge the model: too recent, or changed by care that follows the flag."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from generator.cohort.outcomes import last_date, without_placeholders
from generator.conclusions.evidence import Evidence
from generator.conclusions.scopes import Scope
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity
from generator.stats.bands import Term
from generator.stats.maturity import immature_days

# A drop at the threshold needs less proof where it would account for an error that only flagged patients show.
FLAG_LEVEL, LEVEL_FOR_SUSPECTS = 0.01, 0.04
# Once care is recorded and allowed for, a drop that accounts for no error needs far more proof.
SHARE_IF_RECORDED = 0.1
# A group's drop at the threshold is told in place of everyone's only if it has this much more chi-square.
NARROWER_SCOPE_COST = 4.0


@dataclass(frozen=True)
class DistortedOutcomes:
    """`suspects` are the scopes with an error that their unflagged patients do not show. `others` have any other."""

    evidence: Evidence
    everyone: Scope
    named: Sequence[Scope]
    suspects: Sequence[Scope]
    others: Sequence[Scope]

    @cached_property
    def trusted(self) -> np.ndarray:
        """The evaluated rows that neither distortion reaches."""
        return self._mature & ((self.evidence.sample.flagged == 0) | (self.flag_effect is None))

    @cached_property
    def immature_days(self) -> int:
        """The number of final days whose outcomes are incomplete, or 0.

        Cases fall away there if a blank was exported as "no", and the other patients do if it was left blank.
        """
        sample, dated = self.evidence.sample, ~np.isnan(self._days_left)
        # Follow-up says how long each outcome has had, and its weights allow for that.
        if not dated.any() or self.evidence.model.outcome.follow_up:
            return 0
        days, weights = self._days_left[dated], sample.weights[dated]
        design_effect = sample.weights.sum() / self.evidence.whole["prevalence"].size[0]
        for side, risk in ((sample.outcome, sample.curve), (1 - sample.outcome, 1 - sample.curve)):
            # A fall in the bare count shows that it is not the scores that have moved.
            expectations = (weights * risk[dated], weights)
            windows = [immature_days(days, weights * side[dated], due, design_effect) for due in expectations]
            if all(windows):
                return windows[0]
        return 0

    @cached_property
    def flag_effect(self) -> tuple[Scope, Term] | None:
        """Where outcomes drop most clearly at the threshold, among everyone and the groups of a tenth or more."""
        scopes = [
            scope for scope in self.named if 10 * scope.inside.sum() >= len(scope.inside) and scope not in self.others
        ]
        drops = []
        for scope in (self.everyone, *scopes):
            level = FLAG_LEVEL / (2 if scope is self.everyone else 2 * len(scopes))
            level = LEVEL_FOR_SUSPECTS if scope in self.suspects else level
            if self.evidence.model.cohort.care and scope not in self.suspects:
                level *= SHARE_IF_RECORDED
            jump = self.evidence.same_score.jump(scope.inside & self._mature, [own.inside for own in self.others])
            if jump.p / 2 < level and jump.value <= -np.log(self.evidence.margins.ratio) and self._falls(scope):
                drops.append((jump.chi_square + NARROWER_SCOPE_COST * (scope is self.everyone), scope, jump))
        return max(drops, key=lambda drop: drop[0])[1:] if drops else None

    def conclusions(self) -> Iterator[Conclusion]:
        if self.immature_days:
            recent = self._days_left < self.immature_days
            rates = self.evidence.measures(recent)["prevalence"].value
            yield self.everyone.conclusion(
                Kind.DATA_PROBLEM,
                Direction.IMMATURE_OUTCOMES,
                Cause.DATA,
                Severity.PROBLEM,
                subject=str(self.immature_days),
                estimate=float(rates[0]),
                reference=float(rates[1]),
                setting="drift.outcome_days",
                **self._sizes(recent),
            )
        if self.flag_effect:
            scope, jump = self.flag_effect
            yield scope.conclusion(
                Kind.DATA_PROBLEM,
                Direction.FLAG_CHANGES_OUTCOMES,
                Cause.DATA,
                Severity.WATCH,
                estimate=float(np.exp(jump.value)),
                setting="" if self.evidence.context.study.timeline else "data.treated",
                **self._sizes(scope.inside & (self.evidence.sample.flagged == 1)),
            )

    def _falls(self, scope: Scope) -> bool:
        """Whether the crude rate falls across the threshold. It must with few scores, as risk then rises unevenly."""
        sample = self.evidence.sample
        if not sample.has_few_scores:
            return True
        flagged, others = scope.inside & (sample.flagged == 1), scope.inside & (sample.flagged == 0)
        above, below = sample.scores == sample.scores[flagged].min(), sample.scores == sample.scores[others].max()
        rates = self.evidence.measures(flagged & above, others & below)["prevalence"].value
        return bool(rates[0] < rates[1])

    def _sizes(self, inside: np.ndarray) -> dict[str, Any]:
        sample = self.evidence.sample
        cells = sample.cells(inside.astype(np.intp), 2)
        fewest = min(cells.persons(sample.outcome == value).min() for value in (0, 1))
        return {"patients": int(inside.sum()), "people": int(cells.persons()[1]), "fewest_people": int(fewest)}

    @cached_property
    def _mature(self) -> np.ndarray:
        """The rows outside the immature window. Windows are tried in steps, so it may be half as long again."""
        return ~(self._days_left < 1.5 * self.immature_days)

    @cached_property
    def _days_left(self) -> np.ndarray:
        """From each evaluated row's date to the last on which an outcome was due; NaN where it has none."""
        context, rows = self.evidence.context, self.evidence.model.evaluated
        if context.study.data.time:
            times = without_placeholders(context.cohort.table[context.study.data.time]).mask(context.cohort.immature)
            if times.notna().any():
                days = (last_date(times) - times[rows].dt.normalize()).dt.days.to_numpy(float, na_value=np.nan)
                return np.where(days >= 0, days, np.nan)
        return np.full(rows.sum(), np.nan)
