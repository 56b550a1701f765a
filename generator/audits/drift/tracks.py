"""A track is one figure, such as an input's mean or a model's AUROC, in every period and for every scope."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from generator.audits.breakdowns import SCOPE, Breakdown, fewest_people
from generator.audits.drift.periods import Calendar
from generator.audits.subgroups import Block
from generator.stats.cells import Cells
from generator.stats.intervals import Estimate, divide
from generator.stats.shifts import FEWEST_ROWS, Timeline, change_point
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

    def pooled(self, values: np.ndarray, precision: np.ndarray, test: Callable[[Timeline], np.ndarray]) -> Block:
        """Tests all periods from the likeliest start of a lasting change against all before, from the reference on.

        The result is put in that period's cell. Its p-value allows for every start that could have been chosen.
        """
        timeline, period = self.timeline, self.calendar.codes[self.rows]
        places, first = np.arange(len(self.in_reference)), self.in_reference.argmax()
        starts = change_point(timeline.now(values), timeline.now(precision) * (places >= first), self.tested)
        # Each row is before the reference (0), before the change (1) or after it (2).
        stage = np.where(period < first, 0, 1 + (period >= starts[self.part.cells.codes]))
        z = test(Timeline.of(self.part.cells, stage, np.array([False, True, False])))[:, 2:]
        z = np.where(places == starts[:, None], z, np.nan)
        p = np.minimum(two_sided(z) * self.tested.sum(axis=1, keepdims=True), 1)
        return {"pooled_z": z.ravel(), "pooled_p": p.ravel()}

    def both(self, measure: Callable[[Cells], T]) -> tuple[T, T]:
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
