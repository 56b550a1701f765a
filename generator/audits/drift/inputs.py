"""Tracks of what goes into the models. Training rows count too: an input is not flattered by being learnt from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import at_most, breakdowns
from generator.audits.common.context import AuditContext
from generator.audits.common.subgroups import Block
from generator.audits.drift.periods import Calendar
from generator.audits.drift.tracks import Name, Watch, Yardstick
from generator.cohort.cohort import Attribute
from generator.stats import sorting
from generator.stats.quantiles import own_percentiles
from generator.stats.shifts import mean_shift
from generator.values import cell_text

# With this many rows, chance is far smaller than any change that matters.
MOST_ROWS = 100_000
MOST_LEVELS = 10
STANDARD_DEVIATIONS = 0.2
NEW_SHARE = 0.01
TAIL, FEWEST_IN_TAIL = 0.005, 13


@dataclass(frozen=True)
class Track:
    """A mean of `values` among some rows. `ranks`, if it has them, are tested in their place."""

    name: Name
    values: np.ndarray
    among: np.ndarray
    yardstick: Yardstick
    ranks: np.ndarray | None = None
    # The rows that hold the commonest value. A mean can give away how many others there are.
    usual: np.ndarray | None = None

    def block(self, watch: Watch) -> Block:
        among = 1.0 if self.among.all() else self.among.astype(float)
        if self.ranks is None:
            estimates = watch.both(lambda cells: cells.rate(self.values, among))
            counts = [self.among & (self.values == 0), self.among & (self.values == 1)]
        else:
            estimates = watch.both(lambda cells: cells.mean(self.values, among))
            counts = [self.among & ~self.usual] if self.usual is not None else []
        z = mean_shift(watch.timeline, self.values if self.ranks is None else self.ranks, among)
        return watch.block(self.name, estimates, z, watch.basis(self.among, *counts), self.yardstick)


def input_tracks(context: AuditContext, calendar: Calendar, sites: Attribute | None) -> Iterator[Block]:
    """An input that several models share is watched once, under the first of them."""
    rows = at_most(MOST_ROWS, calendar.codes >= 0, context.cohort)
    watches = [Watch(part, calendar, rows, calendar.input_reference) for part in breakdowns(context, rows, sites)]
    in_reference, seen = calendar.input_reference[calendar.codes[rows]], {context.study.data.time}
    for model in context.models.values():
        for feature in (feature for feature in model.inputs if feature.name not in seen):
            seen.add(feature.name)
            column = Column(model.name, context.cohort.table[feature.name][rows], in_reference, context, rows)
            for track in column.tracks(is_number=feature.categories is None):
                yield from map(track.block, watches)


@dataclass(frozen=True)
class Column:
    model: str
    values: pd.Series
    in_reference: np.ndarray
    context: AuditContext
    rows: np.ndarray

    def tracks(self, *, is_number: bool) -> Iterator[Track]:
        known, points = self.values.notna().to_numpy(), Yardstick("share", self.context.study.materiality.points)
        codes, levels = pd.factorize(self.values, sort=True)
        if is_number and len(levels) > 2:
            yield from self._numbers(known)
        elif len(levels):
            commonest = np.argsort(-np.bincount(codes[known]), kind="stable")[:MOST_LEVELS]
            # Of two shares, either one says it all.
            for code in commonest[1:] if len(levels) == 2 else commonest:
                yield Track(self._name("share", cell_text(levels.tolist()[code])), (codes == code) * 1.0, known, points)
            yield from self._new_values(codes, known, len(levels))
        if not known.all():
            yield Track(self._name("missing"), ~known * 1.0, np.ones(len(known), dtype=bool), points)

    def _numbers(self, known: np.ndarray) -> Iterator[Track]:
        values, weights = self.values.to_numpy(float), self.context.cohort.weights[self.rows]
        low, high = self._limits(values, known)
        tamed = np.where(known, np.clip(values, low, high), 0)
        yield number_track(self._name("mean"), tamed, known, self.in_reference, weights)
        distances = np.abs(tamed - np.median(tamed[known]))
        yield number_track(self._name("spread"), distances, known, self.in_reference, weights)

    def _limits(self, values: np.ndarray, known: np.ndarray) -> list[float]:
        """The most extreme people's values are pulled in, so that a typing error is neither a shift nor on show."""
        by_person, limits = (
            pd.Series(values[known]).groupby(self.context.cohort.people[self.rows][known], observed=True),
            [],
        )
        for sign, extremes in ((1, by_person.min()), (-1, by_person.max())):
            place = min(max(int(TAIL * len(extremes)), FEWEST_IN_TAIL - 1), (len(extremes) - 1) // 2)
            limits.append(sign * np.partition(sign * extremes.to_numpy(), place)[place])
        return limits

    def _new_values(self, codes: np.ndarray, known: np.ndarray, count: int) -> Iterator[Track]:
        """A column of many codes always has unseen ones. So within the reference, new means nobody else has it."""
        earlier = known & self.in_reference
        people = self.context.cohort.people[self.rows][earlier].astype(np.int64)
        holders = sorting.distinct(people * count + codes[earlier])
        is_new = known & (np.bincount(holders % count, minlength=count)[codes] <= self.in_reference)
        if (is_new & ~self.in_reference).any():
            yield Track(self._name("new"), is_new * 1.0, known, Yardstick("share", NEW_SHARE))

    def _name(self, measure: str, level: str = "") -> Name:
        return Name(self.model, str(self.values.name), measure, level)


def number_track(
    name: Name, values: np.ndarray, known: np.ndarray, in_reference: np.ndarray, weights: np.ndarray
) -> Track:
    """Its size is in the reference's standard deviations, or everyone's if it was constant then."""
    spreads = (_deviation(values[rows], weights[rows]) for rows in (known & in_reference, known) if rows.any())
    scale = next((spread for spread in spreads if spread > 0), 0.0)
    distinct, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks = np.zeros(len(values))
    ranks[known] = own_percentiles(distinct, np.bincount(places, weights[known]))[places]
    yardstick = Yardstick("standard deviations", STANDARD_DEVIATIONS, scale=scale)
    return Track(name, values, known, yardstick, ranks, usual=values == distinct[counts.argmax()])


def _deviation(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.sqrt(np.cov(values, aweights=weights, ddof=0))) if np.ptp(values) else 0.0
