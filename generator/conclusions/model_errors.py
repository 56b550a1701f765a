"""One model's errors: which scopes have them, and whether the model or the data is to blame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from generator.audits.alerts.horizons import Controls, same_hour_auroc
from generator.conclusions.care import CareFindings
from generator.conclusions.distorted_outcomes import DistortedOutcomes
from generator.conclusions.evidence import Evidence
from generator.conclusions.faults import (
    LEVEL_IF_FOUND,
    LEVEL_TO_CONFIRM,
    SHARE_LEFT,
    Fault,
    ForwardSelection,
    overall_fault,
    ranking_fault,
    term_of,
)
from generator.conclusions.gaps import Gap
from generator.conclusions.missingness import Missingness
from generator.conclusions.scopes import Family, Scope, hidden_scopes, period_scopes
from generator.conclusions.thin_follow_up import ThinFollowUp
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity
from generator.core.decisions import ALPHA
from generator.stats.bands import Term
from generator.stats.intervals import CellEstimate


@dataclass(frozen=True)
class ModelErrors:
    """These are a model's faults, each with its cause. `pairs` is how many pairs of groups were compared."""

    evidence: Evidence
    everyone: Scope
    named: Sequence[Scope]
    gaps: Sequence[Gap]
    pairs: int

    @cached_property
    def reported(self) -> dict[Scope, Conclusion]:
        """The conclusions that bear on the answers."""
        return self._report(self._with_overall)

    def conclusions(self) -> list[Conclusion]:
        """The problems in the data, and then every error."""
        reported = (
            self.reported
            if self._shows_any_error
            else self._report(ForwardSelection(self.evidence, self._discovered_scopes(), 0).faults())
        )
        blanks = self.unknown_outcomes
        misled = any(map(self._missingness_could_cause, self._with_overall))
        misled |= any(blanks.could_cause(gap.scope, self.evidence.shift(gap.scope)) for gap in self.gaps)
        about_blanks = [blanks.conclusion(own, has_misled=misled) for own in blanks.unequal or [self.everyone] * misled]
        unscored = [self._missing_scores.conclusion(own, has_misled=False) for own in self._missing_scores.unequal]
        unrecorded = [
            fault.scope.conclusion(
                Kind.DATA_PROBLEM, Direction.NO_CASES, Cause.DATA, Severity.PROBLEM, setting="data.exclude"
            )
            for fault in filter(self._has_no_cases, self.faults)
        ]
        return [
            *about_blanks,
            *unscored,
            *self._missing_scores.widespread(self.everyone),
            *unrecorded,
            *self.distorted.conclusions(),
            *self.thin.conclusions(),
            *self.care.conclusions(),
            *reported.values(),
        ]

    @cached_property
    def faults(self) -> list[Fault]:
        """The faults of scopes other than everyone. Hidden groups are slow to find, so they wait for a sign of one."""
        if not self._shows_any_error:
            return []
        return replace(self._selection, scopes=[*self._selection.scopes, *self._discovered_scopes()]).faults()

    @cached_property
    def of_tiers(self) -> set[Scope]:
        """The scopes whose fault may only be the coarseness of the scores. It accounts for no gap in error rates."""
        return {fault.scope for fault in self.faults if self._tiers_could_cause(fault)}

    def adjusted_shift(self, scope: Scope) -> Term:
        """Returns the shift adjusted for other faults, which can mask it, or the crude one if nobody is left."""
        adjusted = self._shift_beyond_faults(scope)
        return self.evidence.shift(scope) if np.isnan(adjusted.value) else adjusted

    def is_explained_away(self, scope: Scope) -> bool:
        """Whether the scope would be at fault, but for the conclusions that account for its error."""
        alone = self._overall if scope is self.everyone else self._selection.fault(scope)
        return alone is not None and scope not in self.reported and scope.is_judged

    def is_confounded(self, scope: Scope) -> bool:
        """Whether other conclusions account for an error of the scope's, even one too slight to be a fault."""
        if not self.faults or scope is self.everyone:
            return self.is_explained_away(scope)
        shift, left = self.evidence.shift(scope), self._shift_beyond_faults(scope)
        shrinks = shift.p < ALPHA and not self.evidence.rules_out(shift) and not left.value / shift.value >= SHARE_LEFT
        return shrinks or self.is_explained_away(scope)

    def has_doubtful_data(self, scope: Scope) -> bool:
        if self.thin.touches(scope):
            return True
        if scope is self.everyone:
            return bool(self.distorted.immature_days)
        return self.unknown_outcomes.touches(scope) or self._missing_scores.touches(scope)

    @cached_property
    def same_hour(self) -> CellEstimate | None:
        """The AUROC by which a score over time must beat chance. Over whole stays, even noise can."""
        return same_hour_auroc(self.evidence.context, self.evidence.model)

    @cached_property
    def unknown_outcomes(self) -> Missingness:
        return Missingness.of_outcomes(self.evidence, self.named)

    @cached_property
    def thin(self) -> ThinFollowUp:
        return ThinFollowUp(self.everyone, self.named)

    @cached_property
    def care(self) -> CareFindings:
        return CareFindings(self.evidence.context, self.everyone, self.named)

    @cached_property
    def _missing_scores(self) -> Missingness:
        return Missingness.of_scores(self.evidence, self.named)

    @cached_property
    def distorted(self) -> DistortedOutcomes:
        unflagged = self.evidence.sample.flagged == 0
        # Care lowers the outcomes of flagged patients, which looks like risks that are too high, or too steep.
        falls = [fault for fault in self._with_overall if fault.term.value < 0]
        suspects = [fault.scope for fault in falls if not self._holds_among(fault, unflagged)]
        others = [fault.scope for fault in self.faults if fault.scope not in suspects]
        return DistortedOutcomes(self.evidence, self.everyone, self.named, suspects, others)

    def _shift_beyond_faults(self, scope: Scope) -> Term:
        given = [fault.scope for fault in self.faults]
        return self.evidence.contrast(scope, given).shift if given and scope is not self.everyone else Term()

    @cached_property
    def _shows_any_error(self) -> bool:
        search, evidence = self._selection, self.evidence
        return (
            self._overall is not None
            or bool(self._periods)
            or any(search.fault(scope) for scope in search.scopes)
            or any(gap.unexplained for gap in self.gaps)
            or any(evidence.explains_score_gap(scope, evidence.shift(scope)) for scope in self.named)
        )

    @cached_property
    def _selection(self) -> ForwardSelection:
        pairs = [gap.scope for gap in self.gaps if gap.scope.family == Family.PAIR]
        return ForwardSelection(
            self.evidence, [*(scope for scope in self.named if scope.is_judged), *pairs], self.pairs
        )

    def _discovered_scopes(self) -> list[Scope]:
        return [*self._periods, *hidden_scopes(self.evidence.context, self.evidence.model)]

    @cached_property
    def _periods(self) -> list[Scope]:
        return list(period_scopes(self.evidence.context, self.evidence.model))

    @cached_property
    def _overall(self) -> Fault | None:
        if self.same_hour:
            return ranking_fault(self.everyone, self.same_hour)
        is_judged = self.everyone.is_judged
        return overall_fault(self.everyone, self.evidence.whole, self.evidence.margins) if is_judged else None

    @cached_property
    def _with_overall(self) -> list[Fault]:
        """The faults, led by the overall one if it still shows among the patients who are outside them all."""
        whole = self._overall
        if whole and self.faults:
            beyond = ~np.any([fault.scope.inside for fault in self.faults], axis=0)
            whole = whole if self._holds_among(whole, beyond) else None
        return [whole, *self.faults] if whole else self.faults

    def _holds_among(self, fault: Fault, rows: np.ndarray) -> bool:
        """Whether the same error shows in these rows alone."""
        evidence = self.evidence
        if fault.scope is self.everyone and self.same_hour:
            return True
        if fault.scope is self.everyone:
            again = overall_fault(fault.scope, evidence.measures(rows), evidence.margins, ALPHA) if rows.any() else None
            return again is not None and (again.kind, again.direction) == (fault.kind, fault.direction)
        if np.isnan(fault.term.value):
            return bool(rows[fault.scope.inside].mean() > 0.5)
        others = [other.scope.inside for other in self.faults if other.scope is not fault.scope]
        contrast = evidence.same_score.contrast(fault.scope.inside, among=rows, given=others)
        term, level = (
            term_of(contrast, in_slope=fault.in_slope),
            LEVEL_IF_FOUND if fault.scope.found else LEVEL_TO_CONFIRM,
        )
        return term.value / fault.term.value >= SHARE_LEFT and term.p < level

    def _report(self, faults: list[Fault]) -> dict[Scope, Conclusion]:
        """Returns a conclusion for each fault. One that a problem in the data could have caused is only watched."""
        reported = {}
        for fault in faults:
            trusted = self.distorted.trusted & self.thin.trusted & self.care.trusted
            doubted = self._missingness_could_cause(fault) or not (trusted.all() or self._holds_among(fault, trusted))
            doubted |= self._has_no_cases(fault)
            # The unflagged alone are harder to rank than everyone.
            doubted |= fault.kind == Kind.POOR_RANKING and self.evidence.model.cohort.only_unflagged
            cause = Cause.UNKNOWN if fault.direction in (Direction.HIGHER, Direction.LOWER) else Cause.MODEL
            cause, severity = (Cause.DATA, Severity.WATCH) if doubted else (cause, fault.severity)
            if not doubted and self._tiers_could_cause(fault):
                cause, severity = Cause.UNKNOWN, Severity.WATCH
            figures = self._figures(fault.scope) if fault.scope.family == Family.PAIR and not fault.in_slope else {}
            about = {"subject": Controls.SAME_HOUR} if fault.scope is self.everyone and self.same_hour else figures
            reported[fault.scope] = fault.scope.conclusion(fault.kind, fault.direction, cause, severity, **about)
        return reported

    def _figures(self, pair: Scope) -> dict[str, float]:
        """A pair has no row of `answers`, so its conclusion holds its outcome rate and that of others like it."""
        contrast = self.evidence.contrast(pair)
        return {"estimate": contrast.observed, "reference": contrast.rate_at(), "fewest_people": pair.fewest_people}

    def _tiers_could_cause(self, fault: Fault) -> bool:
        is_shift = fault.kind != Kind.WORSENED and not fault.in_slope
        return is_shift and self.evidence.tiers_could_cause(fault.scope, fault.term)

    def _has_no_cases(self, fault: Fault) -> bool:
        """A site with next to none of the cases that were due has more likely lost its records than its risk."""
        if fault.scope.family != Family.SITE:
            return False
        contrast = self.evidence.contrast(fault.scope)
        return contrast.observed < contrast.rate_at() / 20

    def _missingness_could_cause(self, fault: Fault) -> bool:
        return not fault.in_slope and self.unknown_outcomes.could_cause(fault.scope, fault.term)
