"""One model's conclusions about its scores, and the answer that follows for each group."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from generator.audits.findings import DIRECTNESS
from generator.conclusions import scopes
from generator.conclusions.distorted_outcomes import DistortedOutcomes
from generator.conclusions.evidence import Evidence
from generator.conclusions.faults import LEVEL_IF_FOUND, LEVEL_LEFT, SHARE_LEFT, Fault, Search, term_of
from generator.conclusions.gaps import Gap
from generator.conclusions.labels import label_conclusions
from generator.conclusions.overall import as_term, overall_fault
from generator.conclusions.scopes import Family, Scope
from generator.conclusions.unknown_outcomes import UnknownOutcomes
from generator.core.conclusions import Answer, Cause, Conclusion, Direction, Kind, Reason, Severity
from generator.stats.same_score import Term
from generator.stats.verdicts import ALPHA, DISPARITY

# A gap is told by the measure that a reader feels most, which is not always the one nearest to its cause.
PLAINNESS = ("sensitivity", "false_positive_rate", *DIRECTNESS)


@dataclass(frozen=True)
class Account:
    """The conclusion that tells of a scope's disparities, which may be about another scope."""

    cause: Cause
    conclusion: Conclusion
    scope: Scope


@dataclass(frozen=True)
class Judgement:
    """`comparisons` are the model's rows of `findings`, before their causes are known."""

    evidence: Evidence
    comparisons: pd.DataFrame

    @cached_property
    def everyone(self) -> Scope:
        return scopes.everyone(self.evidence.model)

    @cached_property
    def named(self) -> dict[tuple[str, str], Scope]:
        return {scope.key: scope for scope in scopes.named_scopes(self.evidence.case, self.evidence.model)}

    def conclusions(self) -> list[Conclusion]:
        told = self._told if self._is_suspect else self._tell(Search(self.evidence, self._searched(), 0).faults())
        blanks, misled = self.unknown_outcomes, any(map(self._blanks_could_cause, self._all_faults))
        misled |= any(self.unknown_outcomes.could_cause(gap.scope, self.shift(gap.scope)) for gap in self.gaps.values())
        about_blanks = blanks.unequal or [self.everyone] * misled
        return [
            *(blanks.conclusion(scope, has_misled=misled) for scope in about_blanks),
            *self.distorted.conclusions(),
            *told.values(),
            *self._label.values(),
            *(
                account.conclusion
                for scope, account in self.accounts.items()
                if self.tells(scope) and account.conclusion.kind == Kind.UNEQUAL_ERRORS
            ),
        ]

    def answer(self, scope: Scope) -> tuple[Answer, str]:
        """The answer, and the reason if it is `unknown`."""
        if own := self.about(scope):
            return Answer(own.severity.value), ""
        evidence, account, shift = self.evidence, self.accounts.get(scope), self.shift(scope)
        needs_shift = scope is not self.everyone or evidence.sample.probabilities
        adjusted = self._adjusted_shift(scope)
        ranks = evidence.auroc(scope).low > 0.5
        reasons = {
            Reason.RANKING_NOT_SHOWN: scope is self.everyone and not ranks,
            Reason.NOBODY_EVALUATED: not scope.people,
            Reason.DOUBTFUL_OUTCOMES: scope in self.unknown_outcomes.unequal
            or (scope is self.everyone and bool(self.distorted.immature_days)),
            Reason.TOLD_ELSEWHERE: self._is_touched(scope) or bool(account and account.cause != Cause.RISK),
            Reason.NOBODY_TO_COMPARE: scope is not self.everyone and np.isnan(shift.value) and self._has_cases(scope),
            Reason.FEW_CASES: not scope.is_judged or (needs_shift and np.isnan(shift.value)),
            Reason.WIDE_INTERVAL: needs_shift and not (evidence.rules_out(shift) and evidence.rules_out(adjusted)),
        }
        reason = next((reason for reason, holds in reasons.items() if holds), "" if ranks else Reason.RANKING_NOT_SHOWN)
        return Answer.UNKNOWN if reason else Answer.CLEAR, reason

    def tells(self, scope: Scope) -> bool:
        """Whether a disparity is a conclusion of its own. Pairs are many, so theirs needs a sign of a shift."""
        account = self.accounts[scope]
        if scope.family != Family.PAIR or account.conclusion.kind != Kind.UNEQUAL_ERRORS:
            return account.scope is scope
        return account.scope is scope and account.cause != Cause.RISK and self.shift(scope).p < ALPHA

    def about(self, scope: Scope) -> Conclusion | None:
        """The conclusion that makes the scope's answer a problem, or one to watch."""
        account = self.accounts.get(scope)
        own_gap = account and account.scope is scope and account.cause != Cause.RISK
        found = [self._told.get(scope), self._by_label.get(scope), account.conclusion if account and own_gap else None]
        return min(filter(None, found), key=lambda own: own.severity != Severity.PROBLEM, default=None)

    def shift(self, scope: Scope) -> Term:
        """For everyone, who have no others, this is the calibration intercept."""
        if scope is self.everyone:
            return as_term(self.evidence.whole["calibration_intercept"].at(0))
        return self.evidence.contrast(scope).shift

    def _adjusted_shift(self, scope: Scope) -> Term:
        """One group's fault can mask another's. Where it leaves nobody to compare, the plain shift stands."""
        given = [fault.scope for fault in self.faults]
        adjusted = self.evidence.contrast(scope, given).shift if given and scope is not self.everyone else Term()
        return self.shift(scope) if np.isnan(adjusted.value) else adjusted

    def _is_touched(self, scope: Scope) -> bool:
        """Whether the scope has an error that other conclusions account for."""
        if not self._told:
            return False
        if scope is self.everyone:
            return self._whole_fault is not None
        shift = self.shift(scope)
        return self._named_search.fault(scope) is not None or (shift.p < ALPHA and not self.evidence.rules_out(shift))

    def _has_cases(self, scope: Scope) -> bool:
        outcome = self.evidence.sample.outcome
        return bool(scope.inside.all() or min(outcome[scope.inside].sum(), (1 - outcome[scope.inside]).sum()) >= 50)

    @cached_property
    def _label(self) -> dict[Scope, Conclusion]:
        return label_conclusions(self.evidence, self.named)

    @cached_property
    def _by_label(self) -> dict[Scope, Conclusion]:
        """A score that matches a label which fails a group fails that group too."""
        return {scope: own for scope, own in self._label.items() if own.severity == Severity.PROBLEM}

    @cached_property
    def unknown_outcomes(self) -> UnknownOutcomes:
        return UnknownOutcomes(self.evidence, list(self.named.values()))

    @cached_property
    def distorted(self) -> DistortedOutcomes:
        unflagged = self.evidence.sample.flagged == 0
        # Care lowers the outcomes of flagged patients, which looks like risks that are too high, or too steep.
        falls = [fault for fault in self._all_faults if fault.term.value < 0]
        suspects = [fault.scope for fault in falls if not self._holds_among(fault, unflagged)]
        return DistortedOutcomes(self.evidence, self.everyone, list(self.named.values()), suspects)

    @cached_property
    def faults(self) -> list[Fault]:
        """Hidden groups and periods take time to find, so they are consulted only if they could change an answer."""
        if not self._is_suspect:
            return []
        return replace(self._named_search, scopes=[*self._named_search.scopes, *self._searched()]).faults()

    @cached_property
    def _is_suspect(self) -> bool:
        search = self._named_search
        return bool(self._whole_fault or any(map(search.fault, search.scopes)) or set(self.gaps) - self._from_risk)

    @cached_property
    def _named_search(self) -> Search:
        pairs = self.comparisons[(self.comparisons["second_attribute"] != "") & self.comparisons["p_adjusted"].notna()]
        with_gaps = [scope for scope in self.gaps if scope.family == Family.PAIR]
        count = len(pairs.drop_duplicates(["attribute", "group"]))
        return Search(self.evidence, [*(own for own in self.named.values() if own.is_judged), *with_gaps], count)

    def _searched(self) -> list[Scope]:
        case, model = self.evidence.case, self.evidence.model
        return [*scopes.period_scopes(case, model), *scopes.hidden_scopes(case, model)]

    @cached_property
    def _whole_fault(self) -> Fault | None:
        return overall_fault(self.everyone, self.evidence.whole, self.evidence.margins)

    @cached_property
    def _all_faults(self) -> list[Fault]:
        """An error is everyone's only if it is still there beyond the reach of the narrower ones."""
        whole = self._whole_fault
        if whole and self.faults:
            beyond = ~np.any([fault.scope.inside for fault in self.faults], axis=0)
            whole = whole if self._holds_among(whole, beyond) else None
        return [whole, *self.faults] if whole else self.faults

    def _holds_among(self, fault: Fault, rows: np.ndarray) -> bool:
        """Whether the same error shows in these rows alone."""
        evidence = self.evidence
        if fault.scope is self.everyone:
            again = overall_fault(fault.scope, evidence.measures(rows), evidence.margins, ALPHA) if rows.any() else None
            return again is not None and (again.kind, again.direction) == (fault.kind, fault.direction)
        if np.isnan(fault.term.value):
            return bool(rows[fault.scope.inside].mean() > 0.5)
        others = [other.scope.inside for other in self.faults if other.scope is not fault.scope]
        contrast = evidence.same_score.contrast(fault.scope.inside, among=rows, given=others)
        again_term = term_of(contrast, in_slope=fault.in_slope)
        return again_term.value / fault.term.value >= SHARE_LEFT and again_term.p < (
            LEVEL_IF_FOUND if fault.scope.found else LEVEL_LEFT
        )

    @cached_property
    def _told(self) -> dict[Scope, Conclusion]:
        return self._tell(self._all_faults)

    def _tell(self, faults: list[Fault]) -> dict[Scope, Conclusion]:
        """What a fault of the data could have caused is at most watched."""
        told, trusted = {}, self.distorted.trusted if faults else np.ones(0, dtype=bool)
        for fault in faults:
            doubted = self._blanks_could_cause(fault) or not (trusted.all() or self._holds_among(fault, trusted))
            cause = Cause.UNKNOWN if fault.direction in (Direction.HIGHER, Direction.LOWER) else Cause.MODEL
            verdict = (Cause.DATA, Severity.WATCH) if doubted else (cause, fault.severity)
            figures = self._figures(fault) if fault.scope.family == Family.PAIR and not fault.in_slope else {}
            told[fault.scope] = fault.scope.conclusion(fault.kind, fault.direction, *verdict, **figures)
        return told

    def _figures(self, fault: Fault) -> dict[str, float]:
        """A pair has no row of `answers`, so its conclusion holds its outcome rate and that of others like it."""
        contrast = self.evidence.contrast(fault.scope)
        return {
            "estimate": contrast.observed,
            "reference": contrast.rate_at(),
            "fewest_people": fault.scope.fewest_people,
        }

    def _blanks_could_cause(self, fault: Fault) -> bool:
        return not fault.in_slope and self.unknown_outcomes.could_cause(fault.scope, fault.term)

    @cached_property
    def gaps(self) -> dict[Scope, Gap]:
        """Single groups come before pairs."""
        table, model = self.comparisons, self.evidence.model
        found = table[table["verdict"] == DISPARITY]
        keys = set(zip(found["attribute"], found["group"], strict=True))
        singles = [scope for key, scope in self.named.items() if key in keys]
        gaps = {}
        for scope in (own for own in (*singles, *scopes.pair_scopes(model, found, self.named)) if own.is_judged):
            rows = table[(table["attribute"] == scope.attribute) & (table["group"] == scope.group)]
            reference = np.all([own.inside for own in self._references(rows)], axis=0)
            gaps[scope] = Gap(self.evidence, scope, reference, rows)
        return gaps

    def _parents(self, rows: pd.DataFrame) -> list[Scope]:
        first = rows.iloc[0]
        keys = [(first[f"{side}_attribute"], first[f"{side}_group"]) for side in ("first", "second")]
        return [self.named[key] for key in keys if key[0]]

    def _references(self, rows: pd.DataFrame) -> list[Scope]:
        attributes = [self.evidence.case.cohort.attributes[parent.attribute] for parent in self._parents(rows)]
        return [self.named[attribute.name, attribute.groups[attribute.reference]] for attribute in attributes]

    @cached_property
    def _from_risk(self) -> set[Scope]:
        return {scope for scope, gap in self.gaps.items() if gap.unexplained.empty}

    @cached_property
    def accounts(self) -> dict[Scope, Account]:
        accounts: dict[Scope, Account] = {}
        for scope, gap in self.gaps.items():
            accounts[scope] = next(self._accounts_of(gap, accounts))
        return accounts

    def _accounts_of(self, gap: Gap, earlier: dict[Scope, Account]) -> Iterator[Account]:
        """From the most telling: a fault on either side, a parent's gap, risk, a fault elsewhere, the data."""
        scope, told, parents = gap.scope, self._by_label | self._told, self._parents(gap.rows)
        references = self._references(gap.rows)
        differing = [side for pair in zip(parents, references, strict=True) if pair[0] is not pair[1] for side in pair]
        yield from (Account(told[side].cause, told[side], side) for side in (scope, *differing) if side in told)
        inherited = [earlier[parent] for parent in parents if parent in earlier]
        yield from (account for account in inherited if account.cause != Cause.RISK)
        is_cleared = scope.family == Family.PAIR or self._is_cleared(scope)
        if scope in self._from_risk and is_cleared:
            yield inherited[0] if inherited else self._own_account(gap, Cause.RISK)
        # A pair that only repeats its parent's gap has too few patients to be cleared as the parent was.
        yield from (replace(account, cause=Cause.UNKNOWN) for account in inherited)
        is_displaced = self._named_search.fault(scope) is not None
        for other in sorted((fault.scope for fault in self.faults), key=gap.imbalance, reverse=True):
            if is_displaced or gap.is_accounted_for(other):
                yield Account(told[other].cause, told[other], other)
        by_blanks = self.unknown_outcomes.could_cause(scope, self.shift(scope))
        yield self._own_account(gap, Cause.DATA if by_blanks else Cause.UNKNOWN)

    def _is_cleared(self, scope: Scope) -> bool:
        doubted = scope in self.unknown_outcomes.unequal or self._is_touched(scope)
        return not doubted and self.evidence.rules_out(self._adjusted_shift(scope))

    @staticmethod
    def _own_account(gap: Gap, cause: Cause) -> Account:
        rows = gap.disparities if gap.unexplained.empty else gap.unexplained
        lead = min(rows.itertuples(), key=lambda row: PLAINNESS.index(row.metric))
        direction = Direction.HIGHER if lead.gap > 0 else Direction.LOWER
        about = {"subject": lead.metric, "against": lead.reference}
        conclusion = gap.scope.conclusion(Kind.UNEQUAL_ERRORS, direction, cause, Severity.WATCH, **about)
        return Account(cause, conclusion, gap.scope)
