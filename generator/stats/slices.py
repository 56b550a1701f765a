"""Finding slices on one half of the rows, and confirming them on the other. Each half takes each part in turn.

A slice is compared with other rows that have the same scores, through one calibration curve. So an error that a
model makes for everyone is no slice, and scores need not be risks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import rel_entr

from generator.stats.calibration import calibrated_risk, calibration_shift, log_odds
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import divide
from generator.stats.logistic import expit
from generator.stats.significance import EXPECTED_CASES, count_test, holm
from generator.stats.slice_search import FEWEST_PEOPLE, Binned, Rule, Sums, best_rules, chi_square, is_material

MOST_SLICES = 6
FEWEST_CASES = 20
# The search ends with a rule of less merit than this, which noise alone often reaches.
WEAK_MERIT = 0.0
LEVEL = 0.05
# Between confirmed rules, each further condition must add this much more chi-square: readers take them all to matter.
BREVITY = 4.0
# A rule adds nothing if this share of its rows is in better ones, or if its other rows have a p-value above this.
MOST_SHARED, ADDS_BELOW = 0.5, 0.001
# A slice whose likelihood-ratio z in one half is this large is usually found: see benchmarks/hidden_groups.py.
FINDABLE_Z = 5.5


@dataclass(frozen=True)
class SliceSample:
    """These are the rows to search, with known outcomes. `people` is None when every row is a different person."""

    outcome: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    people: np.ndarray | None
    probabilities: bool

    def __getitem__(self, rows: np.ndarray) -> "SliceSample":
        outcome, scores, weights = (column.compress(rows) for column in (self.outcome, self.scores, self.weights))
        people = None if self.people is None else self.people.compress(rows)
        return SliceSample(outcome, scores, weights, people, self.probabilities)

    def divided(self, inside: np.ndarray) -> GroupedRows:
        """Cell 1 is the slice, and cell 0 the rest."""
        return GroupedRows(inside.astype(np.intp), 2, self.weights, self.people)

    @cached_property
    def searchable(self) -> bool:
        return bool(self.divided(self.outcome == 1).persons().min() >= FEWEST_CASES)

    @cached_property
    def curve(self) -> np.ndarray:
        risk = calibrated_risk(self.scores, self.outcome, self.weights, probabilities=self.probabilities)
        return np.clip(risk, 1e-6, 1 - 1e-6)

    @cached_property
    def curve_log_odds(self) -> np.ndarray:
        return log_odds(self.curve)

    @cached_property
    def repeats(self) -> np.ndarray:
        """How many rows each row's person has."""
        return np.ones(len(self.outcome)) if self.people is None else np.bincount(self.people)[self.people]

    @cached_property
    def sums(self) -> Sums:
        weights, curve, correlation = self.weights, self.curve, 0.0
        variance = weights**2 * curve * (1 - curve)
        if self.people is not None and self.repeats.max() > 1:
            residuals = weights * (self.outcome - curve)
            shared = (np.bincount(self.people, residuals) ** 2).sum() - (residuals**2).sum()
            correlation = np.clip(shared / (variance * (self.repeats - 1)).sum(), 0, 1)
        stated = weights * self.scores if self.probabilities else np.full(len(curve), np.nan)
        variance = variance * (1 + correlation * (self.repeats - 1))
        return Sums(1 / self.repeats, weights, weights * self.outcome, weights * curve, variance, stated)


@dataclass(frozen=True)
class Sides:
    """A sample's rows outside a slice, as cell 0, and then those inside it. In that order their sums are quick."""

    sample: SliceSample
    inside: np.ndarray

    @cached_property
    def order(self) -> np.ndarray:
        return np.concatenate([np.flatnonzero(~self.inside), np.flatnonzero(self.inside)])

    @cached_property
    def cells(self) -> GroupedRows:
        people, order = self.sample.people, self.order
        codes = self.inside.take(order).astype(np.intp)
        return GroupedRows(codes, 2, self.sample.weights.take(order), None if people is None else people.take(order))

    @cached_property
    def outcome(self) -> np.ndarray:
        return self.sample.outcome.take(self.order)

    @cached_property
    def risk_if_alike(self) -> np.ndarray:
        """The curve in the sample's own order, moved to fit the rows outside: a large slice pulls it to itself."""
        curve = self.sample.curve_log_odds
        return expit(curve + np.nan_to_num(calibration_shift(self.cells, self.outcome, curve.take(self.order))[0][0]))


@dataclass(frozen=True)
class Candidate:
    """A rule that one half proposed. `confirming` marks the rows of the other half, which gave `p_value`."""

    rule: Rule
    members: np.ndarray
    confirming: np.ndarray
    p_value: float


def propose(sample: SliceSample, columns: Sequence[Binned], first_half: np.ndarray, ratio: float) -> list[Candidate]:
    """Every rule that was tested, with its p-value adjusted for all of them."""
    candidates = [found for half in (first_half, ~first_half) for found in _candidates(sample, columns, half, ratio)]
    adjusted = holm(np.array([candidate.p_value for candidate in candidates]))
    return [replace(candidate, p_value=p) for candidate, p in zip(candidates, adjusted, strict=True)]


def distinct_slices(sample: SliceSample, candidates: Sequence[Candidate], ratio: float) -> list[Candidate]:
    """The confirmed rules, best first, without those that restate a better one."""
    confirmed = [candidate for candidate in candidates if candidate.p_value < LEVEL]
    kept, whole, left = [], sample.sums.total(), np.ones(len(sample.outcome), dtype=bool)

    def merit(candidate: Candidate) -> float:
        cost = candidate.rule.cost + BREVITY * len(candidate.rule.conditions)
        return float(chi_square(sample.sums.total(candidate.members), whole)) - cost

    for candidate in sorted(confirmed, key=merit, reverse=True):
        inside, direction = candidate.members, candidate.rule.direction
        if left[inside].mean() <= MOST_SHARED or not _departs(Sides(sample, inside), direction, ratio):
            continue
        if left.all() or _test(sample[left], inside[left], direction, ratio) < ADDS_BELOW:
            kept.append(candidate)
            left &= ~inside
    return kept[:MOST_SLICES]


def _candidates(sample: SliceSample, columns: Sequence[Binned], half: np.ndarray, ratio: float) -> Iterator[Candidate]:
    """Searches one half repeatedly. Each search, and its tests, leave out the rows of the best rules before it."""
    left = np.ones(len(half), dtype=bool)
    for _ in range(MOST_SLICES if columns else 0):
        rows, others = left & half, left & ~half
        finding, testing = sample[rows], sample[others]
        rules = best_rules(columns, np.flatnonzero(rows), finding.sums, ratio) if finding.searchable else []
        for found in rules:
            inside = found.members(columns)
            yield Candidate(found, inside, ~half, _test(testing, inside.compress(others), found.direction, ratio))
        if not rules or rules[0].merit < WEAK_MERIT:
            return
        left &= ~rules[0].members(columns)


def _test(sample: SliceSample, inside: np.ndarray, direction: int, ratio: float) -> float:
    """Tests a rule on the confirming half. The p-value is 1 unless the slice errs there as it did when found."""
    sides = Sides(sample, inside)
    p_value = _p_value(sides) if sample.searchable else 1.0
    return p_value if p_value < LEVEL and _departs(sides, direction, ratio) else 1.0


def _departs(sides: Sides, direction: int, ratio: float) -> bool:
    """Whether the slice errs in this direction, by enough to matter."""
    seen, due = (sides.cells.average(own)[1] for own in (sides.outcome, sides.risk_if_alike.take(sides.order)))
    return bool(direction * (seen - due) > 0 and is_material(seen, due, ratio))


def _p_value(sides: Sides) -> float:
    cells, curve = sides.cells, sides.sample.curve.take(sides.order)
    seen, due = cells.average(sides.outcome), cells.average(curve)
    # Knowing each row's risk leaves less chance in the count than an unexplained rate would have.
    gain = divide(due * (1 - due), cells.average(curve * (1 - curve)))
    size = cells.effective_size(sides.outcome - curve - cells.spread(seen - due)) * gain
    p_value = float(count_test(*zip(np.clip(seen, 0, 1), due, size, strict=True))[0])
    # Where few cases are expected, many observed ones are still evidence.
    informative = size * np.maximum(np.minimum(due, 1 - due), np.minimum(seen, 1 - seen))
    return p_value if informative.min() >= EXPECTED_CASES and cells.persons().min() >= FEWEST_PEOPLE / 2 else 1.0


def findable_rates(sample: SliceSample, shares: np.ndarray, ratio: float) -> tuple[float, np.ndarray]:
    """The outcome rate, and the rate that a slice of each share and of average scores needs to be usually found."""
    whole = sample.sums.total()
    due = float(whole.observed / whole.weight)
    size = whole.weight**2 * due * (1 - due) / whole.variance * shares / (2 * (1 - shares))
    rates = np.linspace(due, 1, 2000)
    evidence = 2 * size[:, None] * (rel_entr(rates, due) + rel_entr(1 - rates, 1 - due))
    # An error at the very limit of what matters falls short of it in half of all samples.
    findable = (evidence >= FINDABLE_Z**2) & is_material(rates, np.full(len(rates), due), ratio**1.5)
    findable &= (shares * whole.people / 2 >= 1.5 * FEWEST_PEOPLE)[:, None]
    return due, np.where(findable.any(axis=1), rates[findable.argmax(axis=1)], np.nan)
