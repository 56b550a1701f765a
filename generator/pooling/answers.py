"""The pooled answer for each group, by the rules of one audit as far as published figures allow."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from generator.conclusions.faults import LEVEL_LEFT, LEVEL_OVERALL, SHARE_IF_MASKED, SHARE_LEFT, ranking_direction
from generator.conclusions.judgement import MOST_MISSED
from generator.core.conclusions import Answer, Cause, Direction, Reason
from generator.core.decisions import ALPHA
from generator.core.tables import PAIR
from generator.pooling.hospitals import ALL, Hospital
from generator.pooling.tables import Absence, GroupEvidence, Key, PooledAnswer, PooledMetric, PooledReason
from generator.stats.bands import Term
from generator.stats.gaps import AUROC_MARGIN
from generator.stats.meta_analysis import joint_shifts, wald
from generator.study.audit_settings import Materiality

# The groups' share of the 5% of false alarms. No sites, pairs or slopes compete for it, as they do in one audit.
LEVEL_FOR_GROUPS = 0.025
LEVEL_TO_DIFFER = 0.01
# More patients cure these. Any other reason of a hospital's holds for the pooled answer too.
CURED_BY_POOLING = ("", Reason.WIDE_INTERVAL, Reason.FEW_CASES, Reason.RANKING_NOT_SHOWN)
# A fault that is no shift has a measure of its own, on which the hospitals may differ.
SHOWN_BY = {
    Direction.TOO_SPREAD: "calibration_slope",
    Direction.TOO_NARROW: "calibration_slope",
    Direction.NEAR_CHANCE: "auroc",
    Direction.BACKWARDS: "auroc",
}

Finding = tuple[Answer, Direction]


@dataclass(frozen=True)
class PooledJudgement:
    """This judgement holds all that is concluded about one model from several hospitals' figures."""

    hospitals: Sequence[Hospital]
    evidence: Mapping[Key, GroupEvidence]
    metrics: Mapping[Key, Mapping[str, PooledMetric]]

    @cached_property
    def margins(self) -> Materiality:
        """The strictest of the hospitals' margins."""
        given = [own.margins for own in self.hospitals]
        odds_ratio = math.exp(min(own.shift for own in given))
        return Materiality(
            points=min(own.points for own in given), ratio=min(own.ratio for own in given), odds_ratio=odds_ratio
        )

    def answer(self, key: Key) -> PooledAnswer:
        own = self.evidence[key]
        differ = own.heterogeneity.p < LEVEL_TO_DIFFER
        finding = self._overall if key == ALL else self._faults.get(key)
        if finding:
            if metric := SHOWN_BY.get(finding[1]):
                differ = self.metrics[key][metric].heterogeneity.p < LEVEL_TO_DIFFER
            cause = self._cause(key)
            return PooledAnswer(own, finding[0] if cause == Cause.MODEL else Answer.WATCH, differ, cause, finding[1])
        reason = self._reason(own, differ)
        return PooledAnswer(own, Answer.UNKNOWN if reason else Answer.CLEAR, differ, reason=reason)

    def _reason(self, own: GroupEvidence, differ: bool) -> str:
        """Why a group with no fault is not clear, or nothing if it is."""
        needs_shift = own.key != ALL or self.hospitals[0].has_risks
        area = self.metrics[own.key].get("auroc")
        beyond = self._beyond(own.key, list(self._faults))
        shrinks = own.shift.p < ALPHA and not self._rules_out(own.shift) and not _remains(own.shift, beyond, 1)
        is_told = bool(self._faults) and (shrinks or self._is_fault_alone(own.key))
        is_bounded = self._rules_out(own.shift) and (math.isnan(beyond.value) or self._rules_out(beyond))
        doubts = [
            row.reason for row in own.hospitals if row.reason in list(Reason) and row.reason not in CURED_BY_POOLING
        ]
        reasons = {
            PooledReason.HIDDEN_FIGURES: not self._survives_hiding(own.key),
            Reason.TOLD_ELSEWHERE: is_told,
            PooledReason.TOLD_BY_HOSPITAL: bool(own.own_findings) or Reason.TOLD_ELSEWHERE in doubts,
            PooledReason.HOSPITALS_DIFFER: differ,
            PooledReason.HOSPITALS_MISSING: bool(own.missing) if needs_shift else not area or bool(area.missing),
            **{reason: True for reason in doubts if reason != Reason.TOLD_ELSEWHERE},
            Reason.WIDE_INTERVAL: needs_shift and (not is_bounded or own.missed_at_most > MOST_MISSED),
            PooledReason.ANSWERS_WITHHELD: any(row.answer in (Answer.WITHHELD, None) for row in own.hospitals),
            Reason.RANKING_NOT_SHOWN: not (area and area.low > 0.5),
        }
        return next((reason for reason, holds in reasons.items() if holds), "")

    def _rules_out(self, shift: Term) -> bool:
        low, high = shift.limits()
        return -self.margins.shift < low and high < self.margins.shift

    def _survives_hiding(self, key: Key) -> bool:
        """Whether the group's shift is beyond chance whatever the hidden counts are, or there are none."""
        own = self.evidence[key]
        if not any(row.absence == Absence.FEW_CASES for row in own.hospitals):
            return True
        return own.least_shift.p < (LEVEL_OVERALL if key == ALL else self._level)

    def _cause(self, key: Key) -> Cause:
        """The model is not blamed if a hospital doubts its data, or an earlier fault may account for this one."""
        if any(row.cause == Cause.DATA and not row.absence for row in self.evidence[key].hospitals):
            return Cause.DATA
        earlier = list(self._faults)[: list(self._faults).index(key)] if key != ALL else []
        return Cause.UNKNOWN if any(math.isnan(self._overlap(key, other)) for other in earlier) else Cause.MODEL

    @cached_property
    def _groups(self) -> list[Key]:
        return [key for key, own in self.evidence.items() if key != ALL and own.share < 1 and own.shift.error > 0]

    @cached_property
    def _level(self) -> float:
        """Bonferroni's level for one group. Two groups of one attribute make one test."""
        sizes = Counter(attribute for attribute, _ in self.evidence)
        return LEVEL_FOR_GROUPS / max(sum(0.5 if sizes[attribute] == 2 else 1 for attribute, _ in self._groups), 1)

    @cached_property
    def _faults(self) -> dict[Key, Finding]:
        """Takes the group that explains most, and tests the others again with its error allowed for."""
        kept: dict[Key, Finding] = {}
        while True:
            shifts = {key: self._beyond(key, list(kept)) for key in self._groups if key not in kept}
            found = [key for key, shift in shifts.items() if self._survives_hiding(key) and self._is_fault(key, shift)]
            if not found:
                return kept
            best = max(found, key=lambda key: shifts[key].chi_square)
            kept |= self._mirrored(best, list(kept)) or {best: self._finding(best, shifts[best])}

    def _is_fault(self, key: Key, shift: Term) -> bool:
        """An error that shows only once others are allowed for has had two chances, and needs more proof."""
        alone = self.evidence[key].shift
        if self._is_fault_alone(key) and _remains(alone, shift, max(LEVEL_LEFT, 10 * alone.p)):
            return True
        level = self._level * (1 if self._is_fault_alone(key) else SHARE_IF_MASKED)
        return shift.p < level and shift.value * alone.value > 0 and self._may_matter(key, shift)

    def _is_fault_alone(self, key: Key) -> bool:
        shift = self.evidence[key].shift
        if key == ALL:
            return self._level_error() is not None
        return shift.p < self._level and self._may_matter(key, shift)

    def _may_matter(self, key: Key, shift: Term) -> bool:
        moves_few = abs(shift.value) * self.evidence[key].missed_per_shift < 100 * self.margins.points
        return self._matters(key, shift) or not (self._rules_out(shift) and moves_few)

    def _matters(self, key: Key, shift: Term) -> bool:
        """Whether the group's odds differ by the margin, or its rate by the ratio."""
        own = self.evidence[key]
        if abs(shift.value) >= self.margins.shift:
            return True
        rates = own.observed, own.rate_at_same_score
        return max(rates) >= self.margins.ratio * min(rates) and abs(shift.value) >= math.log(self.margins.ratio)

    def _finding(self, key: Key, shift: Term) -> Finding:
        return Answer.PROBLEM if self._matters(key, shift) else Answer.WATCH, _direction(shift.value)

    def _mirrored(self, key: Key, given: list[Key]) -> dict[Key, Finding]:
        """The opposite faults of the attribute's other groups, if this one is the sound side."""
        own = self.evidence[key]
        siblings = [self.evidence[other] for other in self._groups if other[0] == key[0] and other != key]
        if not self._is_sound_side(own, siblings):
            return {}
        gaps = {other.key: _gap(other, own) for other in siblings if self._survives_hiding(other.key)}
        return {
            other: self._finding(other, gap)
            for other, gap in gaps.items()
            if other not in given
            and gap.p < ALPHA / len(siblings)
            and gap.value * own.shift.value < 0
            and self._may_matter(other, gap)
        }

    def _is_sound_side(self, own: GroupEvidence, siblings: list[GroupEvidence]) -> bool:
        """The side whose risks are nearer its outcomes is sound. With ranks, it is the one that is scored too high."""
        is_largest = len(siblings) == 1 or all(other.share <= own.share for other in siblings)
        is_favoured, level = own.shift.value < 0, self.evidence[ALL].shift.value
        if math.isnan(level):
            return is_largest and is_favoured
        ours, others = abs(level + (1 - own.share) * own.shift.value), abs(level - own.share * own.shift.value)
        return ours < others if is_largest else ours < others / 2 and is_favoured

    def _beyond(self, key: Key, faults: list[Key]) -> Term:
        """The group's shift with the errors of these groups allowed for. Everyone's is that of the patients outside."""
        shift = self.evidence[key].shift
        if not faults or (key != ALL and key not in self._groups):
            return shift
        keys = faults if key == ALL else [*faults, key]
        shares = np.array([self.evidence[own].share for own in keys])
        overlaps = np.diag(shares)
        for one, other in combinations(range(len(keys)), 2):
            overlap = np.nan_to_num(self._overlap(keys[one], keys[other]), nan=shares[one] * shares[other])
            overlaps[one, other] = overlaps[other, one] = overlap
        joint = joint_shifts([self.evidence[own].shift for own in keys], overlaps)
        if key != ALL:
            return joint[-1]
        values, errors = np.array([(term.value, term.error) for term in joint]).T
        return wald(shift.value - shares @ values, shift.error**2 + shares**2 @ errors**2)

    def _overlap(self, one: Key, other: Key) -> float:
        """The share of patients in both groups, or NaN if no hospital crosses their attributes."""
        if one[0] == other[0]:
            return 0.0
        pairs = [(PAIR.join((a[0], b[0])), PAIR.join((a[1], b[1]))) for a, b in ((one, other), (other, one))]
        crossed = {attribute for attribute, _ in pairs}
        having = [own for own in self.hospitals if any(attribute in crossed for attribute, _ in own.figures)]
        everyone = sum(own.size(ALL)[0] for own in having)
        both = np.nansum([own.size(pair)[0] for own in having for pair in pairs])
        return float(both / everyone) if everyone > 0 else math.nan

    @cached_property
    def _overall(self) -> Finding | None:
        """Everyone's gravest error. One of level is everyone's only if it remains beyond the groups' faults."""
        area, slope = (self.metrics[ALL].get(name) for name in ("auroc", "calibration_slope"))
        if area and area.high < 0.5 + AUROC_MARGIN:
            return Answer.PROBLEM, ranking_direction(area.high)
        remains = _remains(self.evidence[ALL].shift, self._beyond(ALL, list(self._faults)), ALPHA)
        found = [self._level_error() if remains and self._survives_hiding(ALL) else None]
        if slope and not slope.may_be_biased and wald(slope.estimate - 1, slope.error**2).p < LEVEL_OVERALL:
            tilt = abs(math.log(max(slope.estimate, 1e-9)))
            answer = Answer.PROBLEM if tilt >= self.margins.shift else Answer.WATCH
            direction = Direction.TOO_SPREAD if slope.estimate < 1 else Direction.TOO_NARROW
            found.append((answer, direction) if tilt >= math.log(self.margins.ratio) else None)
        return min(filter(None, found), key=lambda own: own[0] != Answer.PROBLEM, default=None)

    def _level_error(self) -> Finding | None:
        shift, ratio = self.evidence[ALL].shift, self.metrics[ALL].get("observed_to_expected")
        if not (ratio and shift.p < LEVEL_OVERALL):
            return None
        lowest, highest = 1 / self.margins.ratio, self.margins.ratio
        if not lowest < ratio.estimate < highest or abs(shift.value) >= self.margins.shift:
            return Answer.PROBLEM, _direction(shift.value)
        return None if lowest < ratio.low and ratio.high < highest else (Answer.WATCH, _direction(shift.value))


def _direction(shift: float) -> Direction:
    return Direction.TOO_LOW if shift > 0 else Direction.TOO_HIGH


def _remains(alone: Term, left: Term, level: float) -> bool:
    return left.value * alone.value >= SHARE_LEFT * alone.value**2 and left.p <= level


def _gap(one: GroupEvidence, other: GroupEvidence) -> Term:
    """One group's shift against another of its attribute, from the distance of each from the average patient."""
    errors = [own.shift.error * (1 - own.share) for own in (one, other)]
    opposition = min(math.sqrt(one.share * other.share / ((1 - one.share) * (1 - other.share))), 1)
    variance = errors[0] ** 2 + errors[1] ** 2 + 2 * opposition * errors[0] * errors[1]
    return wald(one.shift.value * (1 - one.share) - other.shift.value * (1 - other.share), variance)
