"""One model's conclusions about its scores, and the answer that follows for each group."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from generator.audits.alerts.lateness import Lateness, LateWarning
from generator.audits.label_choice import Enrolment, MatchedRatio
from generator.conclusions import scopes
from generator.conclusions.evidence import Evidence
from generator.conclusions.gaps import Gap, gaps_of
from generator.conclusions.model_errors import ModelErrors
from generator.conclusions.scopes import Family, Scope, audit_rows
from generator.core.conclusions import Answer, Cause, Conclusion, Direction, Kind, Reason, Severity
from generator.core.decisions import ALPHA

# A group with this many cases and as many others lacks a shift only if nobody shares its scores.
PLENTY = 50
MOST_MISSED = 50


@dataclass(frozen=True)
class Attribution:
    """An attribution puts a scope's disparities down to a conclusion, which may be about another `scope`."""

    cause: Cause
    conclusion: Conclusion
    scope: Scope


@dataclass(frozen=True)
class Judgement:
    """A judgement holds all that is concluded about one model. `comparisons` are its rows of `GapTest`."""

    evidence: Evidence
    comparisons: pd.DataFrame

    @cached_property
    def everyone(self) -> Scope:
        return scopes.everyone(self.evidence.model)

    @cached_property
    def named(self) -> dict[tuple[str, str], Scope]:
        return {scope.key: scope for scope in scopes.named_scopes(self.evidence.context, self.evidence.model)}

    @cached_property
    def gaps(self) -> dict[Scope, Gap]:
        return {gap.scope: gap for gap in gaps_of(self.evidence, self.comparisons, self.named)}

    def conclusions(self) -> list[Conclusion]:
        gaps = [attribution.conclusion for scope, attribution in self.attributions.items() if self.is_reported(scope)]
        unequal = [own for own in gaps if own.kind == Kind.UNEQUAL_ERRORS]
        by_scope = (self._label_choice, self._late_warnings, self._suspected_shifts)
        return [*self._errors.conclusions(), *(own for found in by_scope for own in found.values()), *unequal]

    def about(self, scope: Scope) -> Conclusion | None:
        """The conclusion that makes the scope's answer a problem, or one to watch."""
        attribution = self.attributions.get(scope)
        own_gap = (
            attribution.conclusion
            if attribution and attribution.scope is scope and attribution.cause != Cause.RISK
            else None
        )
        lasting = [own for own in self._errors.reported.values() if own.period and not own.until]
        since = [own for own in lasting if (own.attribute, own.group) == scope.key]
        late = self._late_warnings.get(scope)
        found = filter(None, [self._faulty.get(scope), *since, late, own_gap, self._suspected_shifts.get(scope)])
        return min(found, key=lambda own: own.severity != Severity.PROBLEM, default=None)

    def answer(self, scope: Scope) -> tuple[Answer, str]:
        """The answer, and the reason if it is `unknown`."""
        if own := self.about(scope):
            return Answer(own.severity.value), ""
        evidence, errors, attribution = self.evidence, self._errors, self.attributions.get(scope)
        shift, ranks = evidence.shift(scope), evidence.auroc(scope).low > 0.5
        ranks = ranks and (errors.same_hour is None or errors.same_hour.low > 0.5)
        is_everyone = scope is self.everyone
        needs_shift = not is_everyone or evidence.sample.probabilities
        lacks_shift = needs_shift and np.isnan(shift.value)
        is_ruled_out = evidence.rules_out(shift) and self._is_bounded(scope)
        lateness = self._lateness.get(scope)
        is_told = errors.is_confounded(scope) or lateness == Lateness.TOLD_ELSEWHERE
        # Coarse scores cannot show which side of a gap is the sound one.
        is_told |= evidence.is_coarse and any([scope] == gap.references for gap in self.gaps.values())
        reasons = {
            Reason.FEW_UNTREATED: errors.care.touches(scope),
            Reason.RANKING_NOT_SHOWN: is_everyone and not ranks,
            Reason.DOUBTFUL_DATA: errors.has_doubtful_data(scope),
            Reason.NOBODY_EVALUATED: not scope.people,
            Reason.TOLD_ELSEWHERE: is_told or bool(attribution and attribution.cause != Cause.RISK),
            Reason.NOBODY_TO_COMPARE: lacks_shift
            and not is_everyone
            and (scope.inside.all() or scope.fewest_people >= PLENTY),
            Reason.FEW_CASES: lacks_shift or not scope.is_judged,
            Reason.WIDE_INTERVAL: needs_shift and not is_ruled_out,
            Reason.MAY_BE_LATE: ranks and lateness == Lateness.OPEN,
        }
        reason = next((reason for reason, holds in reasons.items() if holds), "" if ranks else Reason.RANKING_NOT_SHOWN)
        return Answer.UNKNOWN if reason else Answer.CLEAR, reason

    @cached_property
    def attributions(self) -> dict[Scope, Attribution]:
        attributions: dict[Scope, Attribution] = {}
        for scope, gap in self.gaps.items():
            attributions[scope] = next(self._explanations(gap, attributions))
        return attributions

    def is_reported(self, scope: Scope) -> bool:
        """Whether a disparity is a conclusion of its own. Pairs are many, so theirs needs a sign of a shift."""
        attribution = self.attributions[scope]
        if scope.family != Family.PAIR or attribution.conclusion.kind != Kind.UNEQUAL_ERRORS:
            return attribution.scope is scope
        return attribution.scope is scope and attribution.cause != Cause.RISK and self.evidence.shift(scope).p < ALPHA

    def _explanations(self, gap: Gap, earlier: dict[Scope, Attribution]) -> Iterator[Attribution]:
        """Yields the explanations of a gap, best first: a fault on either side, a parent's gap, another fault, risk."""
        scope, errors = gap.scope, self._errors
        faulty = {
            side: own for side, own in self._faulty.items() if side not in errors.of_tiers or own.cause != Cause.UNKNOWN
        }
        sides = zip(scope.parents or [scope], gap.references, strict=True)
        differing = [side for own, reference in sides if own is not reference for side in (own, reference)]
        yield from (
            Attribution(faulty[side].cause, faulty[side], side) for side in (scope, *differing) if side in faulty
        )
        inherited = [earlier[parent] for parent in scope.parents if parent in earlier]
        yield from (attribution for attribution in inherited if attribution.cause != Cause.RISK)
        elsewhere = [] if inherited else [fault.scope for fault in errors.faults if fault.scope in faulty]
        for other in sorted(elsewhere, key=gap.imbalance, reverse=True):
            if errors.is_explained_away(scope) or gap.is_accounted_for(other):
                yield Attribution(errors.reported[other].cause, errors.reported[other], other)
        if not gap.unexplained and (scope.parents or self._is_cleared(scope)):
            yield inherited[0] if inherited else Attribution(Cause.RISK, gap.conclusion(Cause.RISK), scope)
        # A pair that only repeats its parent's gap has too few patients to be cleared as the parent was.
        yield from (replace(attribution, cause=Cause.UNKNOWN) for attribution in inherited)
        cause = self._doubted_cause(scope)
        yield Attribution(cause, gap.conclusion(cause), scope)

    def _is_cleared(self, scope: Scope) -> bool:
        errors = self._errors
        doubted = errors.has_doubtful_data(scope) or errors.is_confounded(scope) or errors.care.touches(scope)
        return not doubted and self._is_bounded(scope)

    def _is_bounded(self, scope: Scope) -> bool:
        """Whether a shift is ruled out beside the other faults too, and could not cost the scope half of its cases."""
        evidence = self.evidence
        return evidence.rules_out(self._errors.adjusted_shift(scope)) and evidence.missed_at_most(scope) <= MOST_MISSED

    def _doubted_cause(self, scope: Scope) -> Cause:
        by_blanks = self._errors.unknown_outcomes.could_cause(scope, self.evidence.shift(scope))
        is_thin = self._errors.thin.touches(scope) or self._errors.care.touches(scope)
        return Cause.DATA if by_blanks or is_thin else Cause.UNKNOWN

    @cached_property
    def _suspected_shifts(self) -> dict[Scope, Conclusion]:
        """The groups whose scores differ from others' while their outcomes seem not to. Of two, the one that loses."""
        evidence, errors, found = self.evidence, self._errors, dict[Scope, Conclusion]()
        with_gaps = {
            scope.attribute for scope, attribution in self.attributions.items() if attribution.cause != Cause.RISK
        }
        for scope in sorted(self.named.values(), key=lambda own: not evidence.shift(own).value > 0):
            is_told = scope.attribute in {*with_gaps, *(own.attribute for own in (*self._faulty, *found))}
            if is_told or scope in self.attributions or not evidence.explains_score_gap(scope, evidence.shift(scope)):
                continue
            if evidence.explains_score_gap(scope, errors.adjusted_shift(scope)) and not errors.is_confounded(scope):
                direction = Direction.TOO_LOW if evidence.shift(scope).value > 0 else Direction.TOO_HIGH
                found[scope] = scope.conclusion(
                    Kind.MISCALIBRATED, direction, self._doubted_cause(scope), Severity.WATCH
                )
        return found

    @cached_property
    def _errors(self) -> ModelErrors:
        table = self.comparisons
        pairs = table[(table["second_attribute"] != "") & table["p_adjusted"].notna()]
        count = len(pairs.drop_duplicates(["attribute", "group"]))
        return ModelErrors(self.evidence, self.everyone, list(self.named.values()), list(self.gaps.values()), count)

    @cached_property
    def _label_choice(self) -> dict[Scope, Conclusion]:
        """The groups that lose places because of what the model was trained to predict.

        A loss is a problem if the group is also sicker than its reference at equal scores. Only the first attribute's
        losses are reported, since the others often echo them.
        """
        context, model, found = self.evidence.context, self.evidence.model, {}
        losses = [row for row in audit_rows(context, Enrolment, model) if row.significant and row.gap < 0]
        sicker = {(row.attribute, row.group) for row in audit_rows(context, MatchedRatio, model) if row.low > 1}
        for row in (row for row in losses if row.attribute == losses[0].attribute):
            scope = self.named[row.attribute, row.group]
            verdict = (Cause.MODEL, Severity.PROBLEM) if scope.key in sicker else (Cause.UNKNOWN, Severity.WATCH)
            if scope.is_judged:
                found[scope] = scope.conclusion(Kind.LABEL_CHOICE, Direction.LOWER, *verdict)
        return found

    @cached_property
    def _lateness(self) -> dict[Scope, Lateness]:
        rows = audit_rows(self.evidence.context, LateWarning, self.evidence.model)
        return {self.named[row.attribute, row.group]: row.verdict for row in rows}

    @cached_property
    def _late_warnings(self) -> dict[Scope, Conclusion]:
        verdicts = {
            Lateness.LATER: (Cause.MODEL, Severity.PROBLEM),
            Lateness.MAYBE_LATER: (Cause.UNKNOWN, Severity.WATCH),
        }
        return {
            scope: scope.conclusion(Kind.LATE_WARNING, Direction.LATER, *verdicts[lateness])
            for scope, lateness in self._lateness.items()
            if lateness in verdicts and scope.is_judged
        }

    @cached_property
    def _faulty(self) -> dict[Scope, Conclusion]:
        """A score that matches a label which fails a group fails that group too."""
        by_label = {scope: own for scope, own in self._label_choice.items() if own.severity == Severity.PROBLEM}
        reported = self._errors.reported
        return reported | by_label | {scope: own for scope, own in reported.items() if own.severity == Severity.PROBLEM}
