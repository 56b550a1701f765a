"""A track is one figure, such as an input's mean or a model's AUROC, in every period and for every scope."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from generator.audits.common.breakdowns import SCOPE, Breakdown, fewest_people
from generator.audits.common.subgroups import Block
from generator.audits.drift.periods import Calendar
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate, divide
from generator.stats.shifts import CLEAR_Z, FEWEST_ROWS, Timeline, change_point, trend
from generator.stats.significance import two_sided

T = TypeVar("T")
TRACK = ["model", "subject", "measure", "level", *SCOPE]


@dataclass(frozen=True)
class Watch:
    """One breakdown of some rows, followed through time. Only periods after the reference are tested."""

    part: Breakdown
    calendar: Calendar
    rows: np.ndarray
    in_reference: np.ndarray

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.part.cells, self.calendar.codes[self.rows], self.in_reference)

    @cached_property
    def tested(self) -> np.ndarray:
        """A few people's many rows are not a change in the population, and an alert would describe them."""
        places = np.arange(len(self.in_reference))
        watched = places > places[self.in_reference].max(initial=-1)
        return watched & (self.timeline.now(self.timeline.periods.persons()) >= FEWEST_ROWS)

    def pooled(
        self, values: np.ndarray, precision: np.ndarray, influence: np.ndarray, test: Callable[[Timeline], np.ndarray]
    ) -> Block:
        """Tests all periods from the reference on together, for a step that lasts and for a steady trend.

        The result is put in the period where the step is likeliest. Its p-value allows for that choice.
        """
        timeline, period = self.timeline, self.calendar.codes[self.rows]
        places, first = np.arange(len(self.in_reference)), self.in_reference.argmax()
        values, precision = timeline.now(values), timeline.now(precision) * (places >= first)
        starts = change_point(values, precision, self.tested)
        # Each row is before the reference (0), before the step (1) or after it (2).
        stage = np.where(period < first, 0, 1 + (period >= starts[self.part.cells.codes]))
        step = test(Timeline.of(self.part.cells, stage, np.array([False, True, False])))[:, 2]
        slope = trend(timeline, np.cumsum((places >= first) & ~self.in_reference), values, precision, influence)
        # The step's test is the one that holds with few cases, so a trend counts only beside a clear step.
        slope = np.where(np.sign(slope) * step > CLEAR_Z, slope, 0)
        p = np.minimum(2 * np.minimum(two_sided(step) * self.tested.sum(axis=1), two_sided(slope)), 1)
        results = {"pooled_z": step, "pooled_p": p}
        return {
            name: np.where(places == starts[:, None], own[:, None], np.nan).ravel() for name, own in results.items()
        }

    def both(self, measure: Callable[[GroupedRows], T]) -> tuple[T, T]:
        """Something measured by period, and in the reference."""
        return measure(self.timeline.periods), measure(self.timeline.reference)

    def basis(self, among: np.ndarray, *counts: np.ndarray) -> "Basis":
        """`counts` mark the sets of people whom a figure could give away."""
        rows = self.both(lambda cells: cells.rows(among))
        return Basis(rows, rows, self.both(lambda cells: fewest_people(cells, among, *counts)))

    def block(
        self,
        name: "Name",
        estimates: tuple[Estimate, Estimate],
        z: np.ndarray,
        basis: "Basis",
        yardstick: "Yardstick",
    ) -> Block:
        timeline, places = self.timeline, np.arange(len(self.in_reference))

        def for_each_period(of_reference: np.ndarray) -> np.ndarray:
            return np.repeat(timeline.then(of_reference), len(places))

        now, reference = estimates[0], for_each_period(estimates[1].value)
        size, material = yardstick.measure(now.value, reference)
        return self.part.block(
            **vars(name),
            period=np.tile(self.calendar.labels, timeline.scopes),
            place=np.tile(places, timeline.scopes),
            n=basis.n[0],
            **now.columns(),
            reference=reference,
            size=size,
            unit=yardstick.unit,
            scale=yardstick.scale,
            material=material,
            tested=self.tested.ravel(),
            z=np.where(self.tested, z, np.nan).ravel(),
            pooled_z=np.nan,
            pooled_p=np.nan,
            rests_on=basis.rests_on[0],
            fewest_people=basis.fewest_people[0],
            reference_rests_on=for_each_period(basis.rests_on[1]),
            reference_fewest_people=for_each_period(basis.fewest_people[1]),
        )


@dataclass(frozen=True)
class Name:
    """`subject` is an input's column or a metric. `level` is the category that a share is about."""

    model: str
    subject: str
    measure: str
    level: str = ""


@dataclass(frozen=True)
class Basis:
    """What the figures rest on, by period and in the reference. One of `rests_on` rows can move a figure."""

    n: tuple[np.ndarray, np.ndarray]
    rests_on: tuple[np.ndarray, np.ndarray]
    fewest_people: tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Yardstick:
    """A change is counted in steps of `scale`. It matters from `least`, or outside 1/`ratio` to `ratio`."""

    unit: str
    least: float = np.inf
    ratio: float = np.inf
    scale: float = 1.0

    def measure(self, now: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = divide(now - reference, self.scale)
        by_ratio = np.isfinite(self.ratio) and (np.maximum(now, reference) / self.ratio >= np.minimum(now, reference))
        return size, (np.abs(size) >= self.least) | by_ratio
