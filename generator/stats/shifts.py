"""Tests of whether a period differs from the reference. Arrays have a row for each scope, a column for each period."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.special import ndtri

from generator.stats.contrasts import rarer_outcome
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate, divide
from generator.stats.measures import Measures
from generator.stats.ranking import RELIABLE_EVENTS
from generator.stats.significance import EXPECTED_CASES, count_test

FEWEST_ROWS = 20
# The test is cautious enough for a handful of cases, which is all that a new category has in the reference.
FEWEST_EXPECTED = 2
# A z-score that is clear by itself (p < 0.01).
CLEAR_Z = 2.58


@dataclass(frozen=True)
class Timeline:
    """A timeline divides each scope's rows by period, and the same rows by whether they are in the reference."""

    periods: GroupedRows
    reference: GroupedRows
    scopes: int

    @classmethod
    def of(cls, scopes: GroupedRows, period: np.ndarray, in_reference: np.ndarray) -> "Timeline":
        """`period` has a code for each row, and `in_reference` a truth for each period."""
        return cls(scopes.split(period, len(in_reference)), scopes.split(in_reference[period], 2), scopes.count)

    def now(self, per_cell: np.ndarray) -> np.ndarray:
        return per_cell.reshape(self.scopes, -1)

    def then(self, per_cell: np.ndarray) -> np.ndarray:
        return per_cell.reshape(self.scopes, 2)[:, 1:]


def mean_shift(timeline: Timeline, values: np.ndarray, among: np.ndarray | float) -> np.ndarray:
    """Returns a z-score for the change in the mean of bounded values, or NaN where there are too few rows.

    Thousands of these are adjusted together, so they must hold far out in the tail, where a skewed mean is not
    normal. Each is therefore tested as the yes-or-no count that has the same skew, and a real count as itself.
    """
    powers = list(accumulate([values * among, values, values], np.multiply))
    now, size_now = _moments(timeline.periods, values, powers, among)
    then, size_then = _moments(timeline.reference, values, powers, among)
    now, size_now = [timeline.now(moment) for moment in now], timeline.now(size_now)
    then, size_then = [timeline.then(moment) for moment in then], timeline.then(size_then)
    weight = divide(size_now, size_now + size_then)
    mean, square, cube = (weight * own + (1 - weight) * other for own, other in zip(now, then, strict=True))
    pooled = np.where(square - mean**2 > 1e-12, square - mean**2, np.nan)
    skew = (cube - 3 * mean * pooled - mean**3) / pooled**1.5
    null = (1 - skew / np.sqrt(skew**2 + 4)) / 2
    # Where the smaller side is the more scattered, its own variance is the safer one.
    separate = (1 - weight) * (now[1] - now[0] ** 2) + weight * (then[1] - then[0] ** 2)
    scale = np.sqrt(null * (1 - null) / np.maximum(pooled, separate))
    sides = [
        (np.clip(null + (own[0] - mean) * scale, 0, 1), null, size)
        for own, size in ((now, size_now), (then, size_then))
    ]
    p, expected = count_test(*sides)
    z = np.where(p > 1e-300, -ndtri(p / 2), np.abs(now[0] - then[0]) * np.sqrt(weight * size_then / pooled))
    testable = (expected >= FEWEST_EXPECTED) & (np.minimum(size_now, size_then) >= FEWEST_ROWS)
    return np.where(testable, np.sign(now[0] - then[0]) * z, np.nan)


def _moments(
    cells: GroupedRows, values: np.ndarray, powers: list[np.ndarray], among: np.ndarray | float
) -> tuple[list[np.ndarray], np.ndarray]:
    total = cells.total(among)
    moments = [divide(cells.total(power), total) for power in powers]
    return moments, cells.size_around(values, moments[0], among)


def auroc_shift(timeline: Timeline, periods: Measures, reference: Measures) -> np.ndarray:
    """Returns a z-score for the change in AUROC. A high one has a small variance by chance, so each side may borrow."""
    now, then = periods["auroc"], reference["auroc"]
    events_now, events_then = timeline.now(rarer_outcome(periods)), timeline.then(rarer_outcome(reference))
    per_event = np.maximum(timeline.now(now.variance) * events_now, timeline.then(then.variance) * events_then)
    variance = per_event * (divide(1.0, events_now) + divide(1.0, events_then))
    z = divide(timeline.now(now.value) - timeline.then(then.value), np.sqrt(variance))
    return np.where(np.minimum(events_now, events_then) >= RELIABLE_EVENTS, z, np.nan)


def gap_shift(timeline: Timeline, now: Estimate, then: Estimate, reference: int) -> np.ndarray:
    """Returns a z-score for the change in each group's rate, less the change in the reference group's."""
    rates = timeline.now(now.value), timeline.then(then.value)
    sizes = timeline.now(now.size), timeline.then(then.size)
    pooled = divide(rates[0] * sizes[0] + rates[1] * sizes[1], sizes[0] + sizes[1])
    spreads = [np.maximum(pooled * (1 - pooled), rate * (1 - rate)) for rate in rates]
    variance = divide(spreads[0], sizes[0]) + divide(spreads[1], sizes[1])
    testable = np.minimum(*sizes) * np.minimum(pooled, 1 - pooled) >= EXPECTED_CASES
    change = np.where(testable, rates[0] - rates[1], np.nan)
    return divide(change - change[reference], np.sqrt(variance + variance[reference]))


def change_point(values: np.ndarray, precision: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Returns for each scope the allowed period from which the values differ most from those before it, or -1.

    `precision` is one over each value's variance. A change that the last periods clearly undo does not count.
    """
    precision = np.where(np.isnan(values), 0, np.nan_to_num(precision))
    weights, totals = (np.pad(np.nancumsum(part, axis=1), ((0, 0), (1, 0))) for part in (precision, precision * values))

    def step(first: int) -> np.ndarray:
        """Returns the z-score of a step at each period, among the periods from `first` on."""
        before, after = weights[:, :-1] - weights[:, [first]], weights[:, -1:] - weights[:, :-1]
        change = divide(totals[:, -1:] - totals[:, :-1], after) - divide(totals[:, :-1] - totals[:, [first]], before)
        return np.nan_to_num(change * np.sqrt(divide(before * after, before + after).clip(0)))

    z = step(0) * allowed
    for place in range(z.shape[1]):
        undone = (np.sign(z[:, [place]]) * step(place) < -CLEAR_Z).any(axis=1)
        z[undone, place] = 0
    return np.where(z.any(axis=1), np.abs(z).argmax(axis=1), -1)


def trend(
    timeline: Timeline, time: np.ndarray, values: np.ndarray, precision: np.ndarray, influence: np.ndarray
) -> np.ndarray:
    """Returns for each scope a z-score for the slope of the periods' values on `time`.

    `influence` is each row's on its period's value. It gives the variance where people come back in later periods.
    """
    precision = np.where(np.isnan(values), 0, np.nan_to_num(precision))
    centred = time - divide(precision @ time, precision.sum(axis=1))[:, None]
    contrast, cells = np.nan_to_num(precision * centred), timeline.periods
    scopes = GroupedRows(cells.codes // len(time), timeline.scopes, cells.weights, cells.people)
    variance = np.fmax(
        scopes.variance_of_total(cells.spread(contrast.ravel()) * influence), (contrast * centred).sum(axis=1)
    )
    return divide(np.nansum(contrast * values, axis=1), np.sqrt(variance))
