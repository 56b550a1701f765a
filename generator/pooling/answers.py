"""The pooled answer for each group, by the rules of one audit as far as published figures allow."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from generator.conclusions.faults import LEVEL_LEFT, LEVEL_OVERALL, NEAR_CHANCE, SHARE_IF_MASKED, SHARE_LEFT
from generator.conclusions.judgement import MOST_MISSED
from generator.core.conclusions import Answer, Cause, Direction, Reason
from generator.core.decisions import ALPHA
from generator.core.tables import PAIR
from generator.pooling.extent import LEVEL_TO_DIFFER, locate, mean_of, odd_one_out
from generator.pooling.hospitals import ALL, Hospital
from generator.pooling.ranking import failing_hospitals, group_ranking, near_chance, shortfalls
from generator.pooling.shifts import group_evidence
from generator.pooling.tables import Extent, GroupEvidence, Key, PooledAnswer, PooledMetric, PooledReason
from generator.stats.bands import Term
from generator.stats.meta_analysis import joint_shifts, wald
from generator.study.audit_settings import Materiality

# The groups' share of the 5% of false alarms. No sites, pairs or slopes compete for it, as they do in one audit.
LEVEL_FOR_GROUPS = 0.025
# The test of each group's ranking takes this share as much again.
SHARE_FOR_RANKING = 0.25
# More patients cure these. Any other reason of a hospital's holds for the pooled answer too.
CURED_BY_POOLING = ("", Reason.WIDE_INTERVAL, Reason.FEW_CASES, Reason.RANKING_NOT_SHOWN)
# A fault that is no shift has a measure of its own, with a value that is sound and a side of it that is not.
# A group's ranking is set against everyone's instead.
SHOWN_BY: dict[str, tuple[str, float, int]] = {
    Direction.TOO_SPREAD: ("calibration_slope", 1.0, -1),
    Direction.TOO_NARROW: ("calibration_slope", 1.0, 1),
    Direction.NEAR_CHANCE: ("auroc", NEAR_CHANCE, -1),
    Direction.BACKWARDS: ("auroc", 0.5, -1),
    Direction.WORSE: ("auroc", math.nan, -1),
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
        faults = self._overall if key == ALL else [self._faults.get(key), self._poorly_ranked.get(key)]
        found = [self._located(key, *fault) for fault in faults if fault]
        if key != ALL:
            # Where a score ranks nobody, any riskier group has a shift for that reason.
            found = [one for one in found if not (one.is_confined and set(one.found_at) <= set(self._failing))]
        if found:
            return min(found, key=lambda one: one.urgency)
        apart = odd_one_out(own.estimates, own.published)
        differ = own.heterogeneity.p < LEVEL_TO_DIFFER or apart is not None
        reason = self._reason(own, differ)
        answer = Answer.UNKNOWN if reason else Answer.CLEAR
        return PooledAnswer(own, answer, differ, reason=reason, found_at=self._fails_at(own), apart=apart)

    def _located(self, key: Key, answer: Answer, direction: Direction) -> PooledAnswer:
        """A fault with its extent. One that is larger at some hospitals is as grave as it is there."""
        own, errors = self.evidence[key], self._errors(key, direction)
        extent, at = locate(errors, list(errors) if direction in SHOWN_BY else own.published)
        differ = extent in (Extent.UNEVEN, Extent.LOCAL)
        size = mean_of({name: errors[name] for name in at}).value
        if direction in SHOWN_BY:
            size = _tilt(1 + SHOWN_BY[direction][2] * size)
        if differ and size >= self.margins.shift:
            answer = Answer.PROBLEM
        cause, reason = self._cause(key, direction)
        there = group_evidence([one for one in self.hospitals if one.organisation in at], key) if at else None
        answer = answer if cause == Cause.MODEL else Answer.WATCH
        return PooledAnswer(own, answer, differ, cause, direction, reason, extent, at, there)

    def _errors(self, key: Key, direction: Direction) -> dict[str, Term]:
        """Each hospital's error, which is above 0 in the fault's direction."""
        if direction not in SHOWN_BY:
            side = 1 if direction == Direction.TOO_LOW else -1
            return {name: replace(term, value=side * term.value) for name, term in self.evidence[key].estimates.items()}
        metric, sound, side = SHOWN_BY[direction]
        if key != ALL:
            return shortfalls(self.metrics[key], self.metrics[ALL], metric)
        figures = self.metrics[key][metric].figures
        return {name: wald(side * (own.interval[0] - sound), own.error**2) for name, own in figures.items()}

    @cached_property
    def _poorly_ranked(self) -> dict[Key, Finding]:
        level, everyone = self._level * SHARE_FOR_RANKING, self.metrics[ALL]
        found = {key: group_ranking(own, everyone, self._share(key), level) for key, own in self.metrics.items()}
        return {key: (Answer.PROBLEM, direction) for key, direction in found.items() if direction and key != ALL}

    def _share(self, key: Key) -> float:
        sizes = np.array([(own.size(key)[0], own.size(ALL)[0]) for own in self.hospitals])
        group, everyone = sizes[(sizes > 0).all(axis=1)].sum(axis=0)
        return float(group / everyone) if everyone else math.nan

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
            PooledReason.FAILS_AT_HOSPITAL: bool(self._fails_at(own)),
            PooledReason.HIDDEN_FIGURES: bool(own.hidden) and not is_told and not own.own_findings,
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

    def _fails_at(self, own: GroupEvidence) -> list[str]:
        return [row.organisation for row in own.hospitals if row.n > 0 and row.organisation in self._failing]

    def _rules_out(self, shift: Term) -> bool:
        low, high = shift.limits()
        return -self.margins.shift < low and high < self.margins.shift

    def _cause(self, key: Key, direction: Direction) -> tuple[Cause, str]:
        """The model is not blamed if a hospital doubts its data, or something else could mimic the fault."""
        own = self.evidence[key]
        if any(row.cause == Cause.DATA and not row.absence for row in own.hospitals):
            return Cause.DATA, Reason.DOUBTFUL_DATA
        # Scores that tell little about one group flatten everyone's slope, and leave a shift in any riskier group.
        is_blurred = bool(self._poorly_ranked.keys() - {key})
        if direction == Direction.TOO_SPREAD and is_blurred:
            return Cause.UNKNOWN, Reason.TOLD_ELSEWHERE
        if key == ALL or direction in SHOWN_BY:
            return Cause.MODEL, ""
        gaps = [one.score_gap(key) * one.size(key)[0] for one in self.hospitals]
        follows_risk = np.nansum(gaps) * (1 if direction == Direction.TOO_LOW else -1) > 0
        if follows_risk and any(one.is_coarse for one in self.hospitals):
            return Cause.UNKNOWN, PooledReason.COARSE_SCORES
        if follows_risk and is_blurred:
            return Cause.UNKNOWN, Reason.TOLD_ELSEWHERE
        earlier = list(self._faults)[: list(self._faults).index(key)]
        if any(math.isnan(self._overlap(key, other)) for other in earlier):
            return Cause.UNKNOWN, Reason.TOLD_ELSEWHERE
        return Cause.MODEL, ""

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
            found = [key for key, shift in shifts.items() if self._is_fault(key, shift)]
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
        gaps = {other.key: _gap(other, own) for other in siblings}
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
    def _failing(self) -> dict[str, Direction]:
        own = self.evidence[ALL].hospitals
        return failing_hospitals(self.metrics[ALL], [row.organisation for row in own if row.answer == Answer.PROBLEM])

    @cached_property
    def _overall(self) -> list[Finding | None]:
        """Everyone's errors. One of level is everyone's only if it remains beyond the groups' faults."""
        found: list[Finding | None] = [(Answer.PROBLEM, direction) for direction in self._failing.values()]
        if ranking := near_chance(self.metrics[ALL]):
            return [*found, (Answer.PROBLEM, ranking)]
        slope = self.metrics[ALL].get("calibration_slope")
        remains = _remains(self.evidence[ALL].shift, self._beyond(ALL, list(self._faults)), ALPHA)
        found.append(self._level_error() if remains else None)
        if slope and wald(slope.estimate - 1, slope.error**2).p < LEVEL_OVERALL:
            tilt = _tilt(slope.estimate)
            answer = Answer.PROBLEM if tilt >= self.margins.shift else Answer.WATCH
            direction = Direction.TOO_SPREAD if slope.estimate < 1 else Direction.TOO_NARROW
            found.append((answer, direction) if tilt >= math.log(self.margins.ratio) else None)
        return found

    def _level_error(self) -> Finding | None:
        shift, ratio = self.evidence[ALL].shift, self.metrics[ALL].get("observed_to_expected")
        if not (ratio and shift.p < LEVEL_OVERALL):
            return None
        lowest, highest = 1 / self.margins.ratio, self.margins.ratio
        if not lowest < ratio.estimate < highest or abs(shift.value) >= self.margins.shift:
            return Answer.PROBLEM, _direction(shift.value)
        return None if lowest < ratio.low and ratio.high < highest else (Answer.WATCH, _direction(shift.value))


def _tilt(slope: float) -> float:
    return abs(math.log(max(slope, 1e-9)))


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
