"""Follows a figure through time, in every scope of a breakdown at once, and sets each period against the reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from generator.audits.common.breakdowns import Breakdown, fewest_people
from generator.audits.common.subgroups import Block
from generator.audits.drift.periods import Calendar
from generator.audits.drift.tables import Unit
from generator.stats.intervals import Estimate, divide
from generator.stats.quantiles import own_percentiles
from generator.stats.shifts import CLEAR_Z, FEWEST_ROWS, Timeline, change_point, mean_shift, trend
from generator.stats.significance import two_sided

MATERIAL_DEVIATIONS = 0.2


class SeriesKey(NamedTuple):
    model: str
    subject: str
    measure: str
    level: str = ""


@dataclass(frozen=True)
class Tolerance:
    """A change is counted in steps of `scale`. It matters from `least` steps, or outside 1/`ratio` to `ratio`."""

    unit: Unit
    least: float = np.inf
    ratio: float = np.inf
    scale: float = 1.0

    def measure(self, now: np.ndarray | float, reference: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the size of the change, and whether it matters."""
        size = divide(now - reference, self.scale)
        by_ratio = np.isfinite(self.ratio) and (np.maximum(now, reference) / self.ratio >= np.minimum(now, reference))
        return size, (np.abs(size) >= self.least) | by_ratio


class Monitor:
    """A monitor divides one breakdown of `rows` by period. Its arrays have an entry for each scope in each period."""

    def __init__(self, part: Breakdown, calendar: Calendar, rows: np.ndarray, in_reference: np.ndarray) -> None:
        self.part, self.labels, self.in_reference = part, calendar.labels, in_reference
        self.period = calendar.codes[rows]
        self.places = np.arange(len(in_reference))
        self.timeline = Timeline.of(part.cells, self.period, in_reference)
        self.now, self.then = self.timeline.periods, self.timeline.reference

    @cached_property
    def tested(self) -> np.ndarray:
        """A period is tested if it follows the reference and has many people, whom an alert would not describe."""
        is_later = self.places > self.places[self.in_reference].max(initial=-1)
        return is_later & (self.timeline.now(self.now.persons()) >= FEWEST_ROWS)

    def each_period(self, of_reference: np.ndarray) -> np.ndarray:
        """Repeats each scope's figure in the reference for every period."""
        return np.repeat(self.timeline.then(of_reference), len(self.places))

    def counts(self, among: np.ndarray, *people: np.ndarray, rests_on: Sequence[np.ndarray] = ()) -> Block:
        """Counts the rows `among` which a figure is taken, and the fewest of the `people` whom it could give away.

        One patient can move the figure by one part in the rarest of `rests_on`, or else of all those rows.
        """
        now, then = (np.min([*map(cells.rows, rests_on or [among])], axis=0) for cells in (self.now, self.then))
        return {
            "n": self.now.rows(among),
            "rests_on": now,
            "fewest_people": fewest_people(self.now, among, *people),
            "reference_rests_on": self.each_period(then),
            "reference_fewest_people": self.each_period(fewest_people(self.then, among, *people)),
        }

    def block(self, key: SeriesKey, now: Estimate, reference: np.ndarray, z: np.ndarray, tolerance: Tolerance) -> Block:
        """Returns the rows of a series, without their counts."""
        size, material = tolerance.measure(now.value, reference)
        return self.part.block(
            **key._asdict(),
            period=np.tile(self.labels, self.timeline.scopes),
            place=np.tile(self.places, self.timeline.scopes),
            **now.columns(),
            reference=reference,
            size=size,
            unit=tolerance.unit.value,
            scale=tolerance.scale,
            material=material,
            tested=self.tested.ravel(),
            z=np.where(self.tested, z, np.nan).ravel(),
            pooled_z=np.nan,
            pooled_p=np.nan,
        )

    def pooled_test(
        self, values: np.ndarray, precision: np.ndarray, influence: np.ndarray, test: Callable[[Timeline], np.ndarray]
    ) -> Block:
        """Tests all periods from the reference on together, for a step that lasts and for a steady trend.

        The result is put in the period where the step is likeliest. Its p-value allows for that choice.
        """
        timeline, places, first = self.timeline, self.places, self.in_reference.argmax()
        values, precision = timeline.now(values), timeline.now(precision) * (places >= first)
        starts = change_point(values, precision, self.tested)
        # Each row is before the reference (0), before the step (1) or after it (2).
        stage = np.where(self.period < first, 0, 1 + (self.period >= starts[self.part.cells.codes]))
        step = test(Timeline.of(self.part.cells, stage, np.array([False, True, False])))[:, 2]
        slope = trend(timeline, np.cumsum((places >= first) & ~self.in_reference), values, precision, influence)
        # The step's test is the one that holds with few cases, so a trend counts only beside a clear step.
        slope = np.where(np.sign(slope) * step > CLEAR_Z, slope, 0)
        p = np.minimum(2 * np.minimum(two_sided(step) * self.tested.sum(axis=1), two_sided(slope)), 1)
        at_start = np.where(places == starts[:, None], 1, np.nan)
        return {"pooled_z": (at_start * step[:, None]).ravel(), "pooled_p": (at_start * p[:, None]).ravel()}


@dataclass(frozen=True)
class MeanSeries:
    """This series is the mean of `values` among some rows. A share has no `ranks`; a number is tested by its ranks."""

    key: SeriesKey
    values: np.ndarray
    among: np.ndarray
    tolerance: Tolerance
    ranks: np.ndarray | None = None
    # The rows without the commonest value of a number. A mean can give away how many they are.
    unusual: np.ndarray | None = None

    @classmethod
    def of_number(
        cls, key: SeriesKey, values: np.ndarray, known: np.ndarray, in_reference: np.ndarray, weights: np.ndarray
    ) -> "MeanSeries":
        """A change is counted in the reference's standard deviations, or in everyone's if it was constant then."""
        varied = [rows for rows in (known & in_reference, known) if rows.any() and np.ptp(values[rows])]
        scale = float(np.sqrt(np.cov(values[varied[0]], aweights=weights[varied[0]], ddof=0))) if varied else 0.0
        distinct, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        ranks = np.zeros(len(values))
        ranks[known] = own_percentiles(distinct, np.bincount(places, weights[known]))[places]
        tolerance = Tolerance(Unit.STANDARD_DEVIATIONS, MATERIAL_DEVIATIONS, scale=scale)
        return cls(key, values, known, tolerance, ranks, unusual=known & (values != distinct[counts.argmax()]))

    def block(self, monitor: Monitor) -> Block:
        among = 1.0 if self.among.all() else self.among.astype(float)
        if self.unusual is None:
            now = monitor.now.rate(self.values, among)
            counts = monitor.counts(self.among, self.among & (self.values == 0), self.among & (self.values == 1))
        else:
            now = monitor.now.mean(self.values, among)
            counts = monitor.counts(self.among, self.unusual)
        reference = monitor.each_period(monitor.then.average(self.values, among))
        z = mean_shift(monitor.timeline, self.values if self.ranks is None else self.ranks, among)
        return monitor.block(self.key, now, reference, z, self.tolerance) | counts
