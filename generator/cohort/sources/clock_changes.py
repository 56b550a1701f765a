"""Undoing daylight saving in glucose traces, where it would cut an event in two or take an hour from it.

An export seldom names its zone, and some monitors follow the change while others do not. So each trace speaks for
itself: a change shows as a missing or a doubled hour, early on a Sunday in spring or autumn.
"""

from collections.abc import Iterator
from itertools import pairwise, starmap

import numpy as np
import pandas as pd

from generator.study.problems import counted

HOUR = 3600
# When North America, Europe, Australia and New Zealand skip an hour or repeat it.
MONTHS, HOURS = (3, 4, 9, 10, 11), (1, 2, 3)
# In a sparser trace, one lost reading would look like a change.
FEWEST_AN_HOUR = 3


def on_steady_clock(readings: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """`readings` are sorted by person and time, and stay so. Each trace keeps the clock of its first reading."""
    person, glucose = readings["person"].to_numpy(), readings["glucose"].to_numpy()
    moments = readings["time"].to_numpy("datetime64[s]")
    seconds, hours = moments.view(np.int64), _likely_hours(moments)
    shifts, changes = np.zeros(len(readings), np.int32), 0
    for own in starmap(slice, pairwise(np.flatnonzero(np.diff(person, prepend=-1, append=-1)))):
        for shift in _shifts(seconds[own], glucose[own], hours):
            shifts[own] += shift
            changes += 1
    if not changes:
        return readings
    notes.append(f"Allowed for {counted(changes, 'daylight-saving clock change')} in the glucose traces.")
    steady = moments + shifts
    return readings.assign(time=steady).take(np.lexsort((glucose, steady, person)))


def _likely_hours(moments: np.ndarray) -> np.ndarray:
    sundays = pd.date_range(moments.min(), moments.max(), freq="W-SUN", normalize=True, unit="s")
    return np.add.outer(sundays[sundays.month.isin(MONTHS)].asi8, HOUR * np.array(HOURS)).ravel()


def _shifts(seconds: np.ndarray, glucose: np.ndarray, hours: np.ndarray) -> Iterator[np.ndarray]:
    """For each change in one trace, the seconds to add to each reading."""
    hours = hours[slice(*np.searchsorted(hours, seconds[[0, -1]]))]
    edges = np.searchsorted(seconds, np.add.outer(hours, HOUR * np.arange(-1, 3)))
    before, within, after = np.diff(edges).T
    usual = np.maximum(before, after)
    is_odd = (np.minimum(before, after) > 0) & (usual >= FEWEST_AN_HOUR) & ((within == 0) | (within > 1.6 * usual))
    for first, start, stop, last in edges[is_odd]:
        # Exports that overlap repeat their readings.
        step = HOUR / max(len(np.unique(seconds[first:start])), len(np.unique(seconds[stop:last])))
        later = np.arange(len(seconds)) >= stop
        if start < stop:
            # Nothing tells the two passes apart, so glucose is taken to move one way through them.
            trend = 1 if glucose[stop] >= glucose[start - 1] else -1
            same_minute = np.cumsum(np.diff(seconds[start:stop], prepend=0) > step / 2)
            alike = pd.Series(trend * glucose[start:stop]).groupby(same_minute, observed=True)
            later[start:stop] = alike.rank(method="first") > (alike.transform("size") + 1) // 2
            yield HOUR * later
        elif seconds[stop] - seconds[start - 1] <= HOUR + 1.5 * step:
            yield -HOUR * later
