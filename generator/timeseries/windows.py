"""The readings that were known at each prediction time, and the table made of them. Times are in seconds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from generator.cohort.records import Records
from generator.core.timelines import HOUR
from generator.errors import InputError
from generator.io.cells import as_text
from generator.problems import quote, quote_some
from generator.study.schema import Study
from generator.timeseries.readings import tidy_readings
from generator.timeseries.signs import signs_of
from generator.timeseries.summaries import describe, summarise
from generator.values import header_key, names_match

MAX_READINGS = 100_000_000


@dataclass(frozen=True)
class Entries:
    """Entries are a chart as written. `keys` are codes shared with the stays, and `known` is when each was entered."""

    keys: np.ndarray
    times: np.ndarray
    known: np.ndarray
    variables: pd.Categorical
    values: pd.Categorical


def in_windows(entries: Entries, keys: np.ndarray, times: np.ndarray, window: float) -> pd.DataFrame:
    """Returns the entries from `window` hours before each prediction up to it, both ends included, still as written.

    `row` is the prediction's position, and `hours` counts back from it. An entry may fall in several windows.
    """
    usable = np.flatnonzero((entries.keys >= 0) & ~np.isnan(entries.times))
    # Ranks in place of times let one whole number order the entries by key, then by time.
    ranks, moments = pd.factorize(entries.times[usable], sort=True)
    sort_keys = entries.keys[usable].astype(np.int64) * (len(moments) + 1) + ranks
    order = np.argsort(sort_keys, kind="stable")
    sort_keys, bases = sort_keys[order], keys.astype(np.int64) * (len(moments) + 1)
    first = np.searchsorted(sort_keys, bases + np.searchsorted(moments, times - round(window * HOUR), "left"))
    sizes = np.searchsorted(sort_keys, bases + np.searchsorted(moments, times, "right")) - first
    if sizes.sum() > MAX_READINGS:
        raise InputError(
            f"vitals.window: windows of {window:g} hours hold {sizes.sum():,} readings in all, and the limit is "
            f"{MAX_READINGS:,}. Shorten the window, or audit fewer predictions."
        )
    rows = np.repeat(np.arange(len(keys), dtype=np.int32), sizes)
    chosen = usable[order][np.arange(len(rows)) + np.repeat(first - (np.cumsum(sizes) - sizes), sizes)]
    in_time = ~(entries.known[chosen] > times[rows])
    rows, chosen = rows[in_time], chosen[in_time]
    hours = (times[rows] - entries.times[chosen]) / HOUR
    columns = {"row": rows, "hours": hours, "variable": entries.variables[chosen], "value": entries.values[chosen]}
    return pd.DataFrame(columns, copy=False)


def with_summaries(
    stays: pd.DataFrame,
    entries: Entries,
    study: Study,
    notes: list[str],
    *,
    keys: np.ndarray,
    times: np.ndarray,
    starts: np.ndarray,
) -> Records:
    """Returns the stays with the summaries of each row's window beside them.

    The arrays hold each row's key in the chart, its prediction time, and its admission time if that is known.
    """
    window, signs = study.vitals.window, signs_of(study)
    # A key may name a stay, of which one patient can have many.
    patient = next((name for name in stays if names_match(name, study.data.patient or "")), None)
    people = pd.factorize(as_text(stays[patient]))[0] if patient else keys
    readings = tidy_readings(in_windows(entries, keys, times, window), people, signs, study, notes)
    if len(stays) and readings.empty:
        raise InputError(
            f"vitals.window: no reading falls in the {window:g} hours before any prediction. Check that the readings "
            "and the stays use one clock, and that the values are numbers."
        )
    hours_present = np.fmin((times - starts) / HOUR, window)
    summaries = summarise(readings, hours_present, signs)
    made = set(map(header_key, summaries.columns))
    if clashes := [name for name in stays if header_key(name) in made]:
        raise InputError(
            f"vitals.stays: {quote(study.vitals.stays)} has the column {quote_some(clashes)}, a name that a summary "
            "of the readings needs. Rename it."
        )
    table = pd.concat([stays.reset_index(drop=True), summaries], axis=1)
    return Records(table, columns=describe(readings, signs), notes=notes, readings=readings)
