"""Finding the fewest groups, sites, periods and hidden groups that explain a model's errors, and any overall error."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from generator.audits.drift.tables import DriftAlert
from generator.audits.slices import Misjudged, Slice
from generator.conclusions.evidence import Evidence
from generator.conclusions.scopes import Family, Scope
from generator.core.conclusions import Direction, Kind, Severity
from generator.core.decisions import ALPHA
from generator.stats.bands import Term
from generator.stats.gaps import AUROC_MARGIN, calibration_test
from generator.stats.intervals import CellEstimate
from generator.stats.measures import Measures
from generator.stats.same_score import Contrast
from generator.study.audit_settings import Materiality

# Each family's share of the 5% of false alarms, for its shifts. The rest is for slopes, and for the other kinds.
LEVELS = {Family.GROUP: 0.014, Family.SITE: 0.006, Family.PAIR: 0.003}
# The share for the overall calibration-in-the-large, and again for the overall slope.
LEVEL_OVERALL = 0.004
SHARE_FOR_SLOPES, SHARE_IF_MASKED = 0.3, 0.2
# A pair or a period was searched for and fits noise too, so it must explain this much more chi-square than a group.
SEARCH_COST = 6.0
# An error is the scope's own if this much of it remains, at this level, once the others' are allowed for.
SHARE_LEFT, LEVEL_LEFT = 0.6, 0.001
# For a second look at an error that is already found.
LEVEL_TO_CONFIRM = 0.01
# A hidden group was picked on these same rows, so it passes a second test on them too easily.
LEVEL_IF_FOUND = 0.0001
MOST_OF_A_GROUP = 0.8
NEAR_CHANCE = 0.6
MOST_FAULTS = 16


@dataclass(frozen=True)
class Fault:
    """A fault is an error in one scope. `term` is its shift or, if `in_slope`, its slope less 1."""

    scope: Scope
    kind: Kind
    direction: str
    severity: Severity
    term: Term
    in_slope: bool = False


def term_of(contrast: Contrast, *, in_slope: bool) -> Term:
    slope = contrast.slope
    return Term(slope.value - 1, slope.error, slope.chi_square) if in_slope else contrast.shift


@dataclass(frozen=True)
class ForwardSelection:
    """Forward selection takes the scope that explains most, and tests the others again with its error adjusted for.

    `pairs` is how many pairs were compared, of which `scopes` holds only those with a disparity.
    """

    evidence: Evidence
    scopes: Sequence[Scope]
    pairs: int

    def faults(self) -> list[Fault]:
        kept: list[Fault] = []
        while True:
            given = [fault.scope for fault in kept]
            found = [fault for scope in self.scopes if scope not in given and (fault := self.fault(scope, given))]
            if not found or len(kept) >= MOST_FAULTS:
                break
            kept += self._on_faulty_side(max(found, key=lambda fault: self._priority(fault, given)), given)
        # An early choice may only have stood in for a later one.
        for fault in kept[:-1]:
            others = [other.scope for other in kept if other is not fault and self._may_displace(other, fault)]
            if not (self._remains(fault, others) or self.fault(fault.scope, others)):
                kept.remove(fault)
        # Past the limit, what is left is told as it stands.
        return [fault for fault in kept + found if not self._restates(fault, kept)]

    def fault(self, scope: Scope, given: Sequence[Scope] = ()) -> Fault | None:
        """The scope's error beyond those of the scopes `given`, if it has one that is beyond chance and matters."""
        alone = (
            self._confirmed(scope, scope.found) if scope.found else self._tested(scope, self.evidence.contrast(scope))
        )
        if scope.parents and not (alone and self._differs_from_parents(scope)):
            return None
        if not given:
            return alone
        # An error that shows only once others are allowed for has had two chances, and needs more proof.
        share = 1 if alone else SHARE_IF_MASKED
        adjusted = None if scope.found else self._tested(scope, self.evidence.contrast(scope, given), share)
        # Poor ranking is judged on the AUROC, which is not adjusted.
        if adjusted and not np.isnan(adjusted.term.value) and self._holds_for_whole_scope(adjusted, given, alone):
            return adjusted
        return alone if alone and self._remains(alone, given) else None

    def _holds_for_whole_scope(self, adjusted: Fault, given: Sequence[Scope], alone: Fault | None) -> bool:
        """Whether the scope as a whole errs this way, and not only the part that is left beside a pair within it."""
        plain = term_of(self.evidence.contrast(adjusted.scope), in_slope=adjusted.in_slope)
        has_pair = any(adjusted.scope in other.parents for other in given)
        return plain.value * adjusted.term.value > 0 and (alone is not None or not has_pair)

    def _differs_from_parents(self, pair: Scope) -> bool:
        """Whether a pair differs from the rest of both its groups, and is not just where one's error shows most."""
        contrasts = [self.evidence.contrast(pair, [parent]) for parent in pair.parents]
        return all(own.shift.p < LEVEL_TO_CONFIRM or own.slope.p < LEVEL_TO_CONFIRM for own in contrasts)

    def _remains(self, fault: Fault, given: Sequence[Scope]) -> bool:
        """Whether most of the fault is still there, beyond chance, once the scopes `given` are adjusted for."""
        if np.isnan(fault.term.value):
            return not given or np.any([other.inside for other in given], axis=0)[fault.scope.inside].mean() < 0.9
        left = term_of(self.evidence.contrast(fault.scope, given), in_slope=fault.in_slope)
        level = LEVEL_IF_FOUND if fault.kind == Kind.HIDDEN_GROUP else LEVEL_LEFT
        return left.value / fault.term.value >= SHARE_LEFT and left.p < max(level, 10 * fault.term.p)

    def _may_displace(self, other: Fault, fault: Fault) -> bool:
        """Whether `other` may explain `fault` away.

        A hidden group may not explain a named one if it errs the other way, or has nearly all of its cases.
        """
        if other.kind != Kind.HIDDEN_GROUP or fault.scope.found:
            return True
        cases = (self.evidence.sample.weights * self.evidence.sample.outcome)[fault.scope.inside]
        restates = cases @ other.scope.inside[fault.scope.inside] >= MOST_OF_A_GROUP * cases.sum()
        return not restates and (fault.in_slope or not other.term.value * fault.term.value < 0)

    def _restates(self, fault: Fault, kept: Sequence[Fault]) -> bool:
        """Whether a pair or a hidden group lies within named groups that err the same way, and nearly as much."""
        if fault.scope.family not in (Family.PAIR, Family.HIDDEN_GROUP) or fault.in_slope:
            return False
        inside = fault.scope.inside
        alike = [own for own in kept if own.scope in self._named and own.direction == fault.direction]
        alike = [own for own in alike if own.scope.inside[inside].any()]
        if not alike or np.any([own.scope.inside[inside] for own in alike], axis=0).mean() < MOST_OF_A_GROUP:
            return False
        return abs(fault.term.value) < max(abs(own.term.value) for own in alike) + self.evidence.margins.shift

    def _priority(self, fault: Fault, given: Sequence[Scope]) -> tuple[bool, float]:
        """Returns the key by which the next fault is chosen: the chi-square that it explains.

        A hidden group can mimic several named ones, so it comes last. It displaces any that it then accounts for.
        """
        contrast, family = self.evidence.contrast(fault.scope, given), fault.scope.family
        cost = SEARCH_COST if family in (Family.PAIR, Family.PERIOD) else 0
        return family != Family.HIDDEN_GROUP, contrast.shift.chi_square + contrast.slope.chi_square - cost

    def _tested(self, scope: Scope, contrast: Contrast, share: float = 1) -> Fault | None:
        """Tests a scope's ranking, shift and slope, at this `share` of its Bonferroni level."""
        level, limit = share * LEVELS[scope.family] / self._tests[scope.family], np.exp(self.evidence.margins.shift)
        tilted = contrast.slope.p < SHARE_FOR_SLOPES * level and not 1 / limit < contrast.slope.value < limit
        tilt = term_of(contrast, in_slope=True)
        if direction := self._poor_ranking(scope, tilted and tilt.value < 0, SHARE_FOR_SLOPES * level):
            return Fault(scope, Kind.POOR_RANKING, direction, Severity.PROBLEM, tilt if tilted else Term(), True)
        shifted = self._shifted(scope, contrast) if contrast.shift.p < level else None
        if tilted and not (shifted and shifted.severity == Severity.PROBLEM):
            direction = Direction.TOO_SPREAD if tilt.value < 0 else Direction.TOO_NARROW
            return Fault(scope, Kind.MISCALIBRATED, direction, Severity.PROBLEM, tilt, True)
        return shifted

    def _shifted(self, scope: Scope, contrast: Contrast) -> Fault | None:
        """A real shift is a problem from the margin. Below it, it is watched if it may reach it or moves many flags."""
        shift, margins = contrast.shift, self.evidence.margins
        rates = contrast.observed, contrast.rate_at()
        matters = abs(shift.value) >= margins.shift or max(rates) >= margins.ratio * min(rates)
        is_small, cases_moved = not matters and self.evidence.rules_out(shift), self.evidence.same_score.cases_moved
        if is_small and cases_moved(scope.inside, shift.value, shift.value) < margins.points:
            return None
        is_slight = not matters or self.evidence.rules_out(self.evidence.shift(scope))
        if is_slight and self.evidence.tiers_could_cause(scope, shift):
            return None
        if contrast.extrapolated and not self._risks_are_off(scope, shift):
            return None
        direction = Direction.TOO_LOW if shift.value > 0 else Direction.TOO_HIGH
        return Fault(scope, Kind.MISCALIBRATED, direction, Severity.PROBLEM if matters else Severity.WATCH, shift)

    def _risks_are_off(self, scope: Scope, shift: Term) -> bool:
        """Whether the scope's own risks bear out a shift that rests on extending the others' curve."""
        ratio = self.evidence.measures(scope.inside).observed_to_expected.at(0)
        return ratio.low > 1 if shift.value > 0 else ratio.high < 1

    def _poor_ranking(self, scope: Scope, flatter: bool, level: float) -> Direction | None:
        """A lower AUROC alone is no fault, since patients who are alike are hard to rank. Chance at a site is one."""
        if not flatter and scope.family != Family.SITE:
            return None
        own, whole = self.evidence.auroc(scope), self.evidence.whole.auroc.at(0)
        if not flatter:
            z = (whole.value - own.value) / np.sqrt(own.variance + whole.variance + 1e-12)
            flatter = own.value < 0.5 + AUROC_MARGIN and own.high < NEAR_CHANCE and z > -ndtri(level / 2)
        rest = self.evidence.measures(scope.inside).auroc.value[1] if flatter else np.nan
        return ranking_direction(own.high) if rest - own.value >= AUROC_MARGIN else None

    def _confirmed(self, scope: Scope, found: Slice | DriftAlert) -> Fault:
        """Returns the fault of a hidden group or a period, which has already passed its own audit's test."""
        contrast = self.evidence.contrast(scope)
        if isinstance(found, Slice):
            direction = Direction.TOO_LOW if found.direction == Misjudged.UNDER else Direction.TOO_HIGH
            severity = Severity.PROBLEM if found.p_adjusted < LEVEL_TO_CONFIRM else Severity.WATCH
            return Fault(scope, Kind.HIDDEN_GROUP, direction, severity, contrast.shift)
        if found.measure == "auroc":
            direction, term = Direction.WORSE, term_of(contrast, in_slope=True)
        elif found.measure == "observed_to_expected":
            direction, term = Direction.TOO_LOW if found.direction > 0 else Direction.TOO_HIGH, contrast.shift
        else:
            direction, term = Direction.HIGHER if found.direction > 0 else Direction.LOWER, Term()
        lasting = found.ongoing and not found.measure.endswith("_gap")
        severity = Severity.PROBLEM if lasting else Severity.WATCH
        return Fault(scope, Kind.WORSENED, direction, severity, term, found.measure == "auroc")

    def _on_faulty_side(self, fault: Fault, given: Sequence[Scope]) -> list[Fault]:
        """Returns the fault, or the opposite faults of the attribute's other groups if the scope is the sound one."""
        scope = fault.scope
        siblings = [other for other in self._named if other.attribute == scope.attribute and other is not scope]
        if fault.kind != Kind.MISCALIBRATED or scope not in self._named or not self._is_sound_side(fault, siblings):
            return [fault]
        mirrored, masks = [], [told.inside for told in given]
        for other in (other for other in siblings if other not in given):
            contrast = self.evidence.same_score.contrast(other.inside, among=other.inside | scope.inside, given=masks)
            term = term_of(contrast, in_slope=fault.in_slope)
            if term.p < ALPHA / len(siblings) and term.value * fault.term.value < 0:
                spread = Direction.TOO_SPREAD if term.value < 0 else Direction.TOO_NARROW
                tilted = Fault(other, fault.kind, spread, fault.severity, term, in_slope=True)
                mirrored.append(tilted if fault.in_slope else self._shifted(other, contrast))
        return [found for found in mirrored if found] or [fault]

    def _is_sound_side(self, fault: Fault, siblings: Sequence[Scope]) -> bool:
        """Whether it is the other patients' risks that are wrong, and not the scope's.

        Where scores are not risks, the side that loses flags is reported. So is a smaller group that is scored too low,
        even if its own risks are right, since it loses the flags.
        """
        inside, is_favoured = fault.scope.inside, fault.direction in (Direction.TOO_HIGH, Direction.TOO_NARROW)
        is_largest = len(siblings) == 1 or all(other.inside.sum() <= inside.sum() for other in siblings)
        if not self.evidence.sample.probabilities:
            return is_largest and is_favoured
        measures = self.evidence.measures(inside)
        errors = measures.calibration_slope.value - 1 if fault.in_slope else measures.calibration_intercept.value
        own, others = np.abs(errors)
        return bool(own < others if is_largest else own < others / 2 and fault.direction == Direction.TOO_HIGH)

    @cached_property
    def _named(self) -> list[Scope]:
        return [scope for scope in self.scopes if scope.family in (Family.GROUP, Family.SITE) and scope.inside.any()]

    @cached_property
    def _tests(self) -> dict[Family, float]:
        """The number of tests that share each family's level. Two groups of one attribute make one."""
        sizes, tests = Counter(scope.attribute for scope in self._named), {Family.PAIR: float(self.pairs)}
        for scope in self._named:
            if not np.isnan(self.evidence.contrast(scope).shift.value):
                tests[scope.family] = tests.get(scope.family, 0) + (0.5 if sizes[scope.attribute] == 2 else 1)
        return {family: max(tests.get(family, 0), 1) for family in LEVELS}


def ranking_direction(auroc_high: float) -> Direction:
    if auroc_high < 0.5 - AUROC_MARGIN / 2:
        return Direction.BACKWARDS
    return Direction.NEAR_CHANCE if auroc_high < NEAR_CHANCE else Direction.WORSE


def ranking_fault(scope: Scope, area: CellEstimate) -> Fault | None:
    """Returns the fault of a score whose AUROC is shown to be near chance, or below it."""
    if area.high < 0.5 + AUROC_MARGIN or (area.low <= 0.5 and area.high < NEAR_CHANCE):
        return Fault(scope, Kind.POOR_RANKING, ranking_direction(area.high), Severity.PROBLEM, Term(), True)
    return None


def overall_fault(scope: Scope, measures: Measures, margins: Materiality, level: float = LEVEL_OVERALL) -> Fault | None:
    """Returns the gravest error of the first cell of `measures`: in AUROC, calibration-in-the-large or slope."""
    if fault := ranking_fault(scope, measures.auroc.at(0)):
        return fault
    if not measures.sample.probabilities:
        return None
    found = [
        _calibration_in_the_large(scope, measures, margins, level),
        _calibration_slope(scope, measures, margins, level),
    ]
    return max(
        filter(None, found), key=lambda own: (own.severity == Severity.PROBLEM, own.term.chi_square), default=None
    )


def _calibration_in_the_large(scope: Scope, measures: Measures, margins: Materiality, level: float) -> Fault | None:
    ratio, shift = measures.observed_to_expected.at(0), Term.of(measures.calibration_intercept.at(0))
    lowest, highest = 1 / margins.ratio, margins.ratio
    matters = not lowest < ratio.value < highest or abs(shift.value) >= margins.shift
    if not calibration_test(measures)[0] < level or (not matters and lowest < ratio.low and ratio.high < highest):
        return None
    direction = Direction.TOO_LOW if ratio.value > 1 else Direction.TOO_HIGH
    return Fault(scope, Kind.MISCALIBRATED, direction, Severity.PROBLEM if matters else Severity.WATCH, shift)


def _calibration_slope(scope: Scope, measures: Measures, margins: Materiality, level: float) -> Fault | None:
    slope = measures.calibration_slope.at(0)
    tilt, limit = Term.of(slope, 1), np.exp(margins.shift)
    if not tilt.p < level or 1 / margins.ratio < slope.value < margins.ratio:
        return None
    severity = Severity.WATCH if 1 / limit < slope.value < limit else Severity.PROBLEM
    direction = Direction.TOO_SPREAD if tilt.value < 0 else Direction.TOO_NARROW
    return Fault(scope, Kind.MISCALIBRATED, direction, severity, tilt, True)
