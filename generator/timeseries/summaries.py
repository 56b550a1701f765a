"""What a model can learn from a window of readings: a few columns for each variable, and two for the whole chart.

A variable's `change` is its latest reading less its first, and only an amount, such as urine, has a `total`.
`observations` counts the quarters of an hour with any reading, per day of the window for which the patient was there.
`longest_gap` is the most hours from an observation to the next, or to the prediction.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from generator.study.data_settings import Column
from generator.timeseries.signs import Sign, sign_named

OBSERVATIONS, LONGEST_GAP = "observations", "longest_gap"
LABELS = {
    "latest": "Latest {}",
    "mean": "Average {}",
    "lowest": "Lowest {}",
    "highest": "Highest {}",
    "change": "Change in {}",
    "total": "Total {}",
    "count": "Count of {} entries",
    "hours_since": "Time since last {}",
}
OF_FREQUENCY = ("count", "hours_since")
OF_VALUES = ("latest", "mean", "lowest", "highest", "change")
SUMMARIES = {
    "level": (*OF_VALUES, *OF_FREQUENCY),
    "amount": (*OF_VALUES, "total", *OF_FREQUENCY),
    "presence": OF_FREQUENCY,
}
# Readings within one quarter of an hour are one observation, however many variables and time stamps they have.
ROUNDS_AN_HOUR = 4


def summarise(readings: pd.DataFrame, hours_present: np.ndarray, signs: Mapping[str, Sign]) -> pd.DataFrame:
    """Returns each row's summaries. `hours_present` is how much of its window the patient was there for.

    What was never measured has a count of 0 and no other summary: nothing is filled in.
    """
    names, series = readings["variable"].cat.categories, series_of(readings)
    values, hours = readings["value"].to_numpy(), readings["hours"].to_numpy()
    first = np.flatnonzero(np.diff(series, prepend=-1))
    last = np.flatnonzero(np.diff(series, append=-1))
    count, total = last - first + 1, np.add.reduceat(values, first)
    figures = {
        "latest": values[last],
        "mean": _to_four_figures(total / count),
        "lowest": np.minimum.reduceat(values, first),
        "highest": np.maximum.reduceat(values, first),
        "change": np.where(count > 1, (values[last] - values[first]).round(9), np.nan),
        "total": total.round(9),
        "count": count,
        "hours_since": hours[last].round(2),
    }
    grids = {}
    for summary, figure in figures.items():
        grid = np.full(len(hours_present) * len(names), 0.0 if summary == "count" else np.nan)
        grid[series[first]] = figure
        grids[summary] = grid.reshape(len(hours_present), len(names))
    columns = {
        f"{name}_{summary}": grids[summary][:, place]
        for place, name in enumerate(names)
        for summary in SUMMARIES[sign_named(name, signs).kind]
    }
    return pd.DataFrame(_measurement_frequency(readings, hours_present) | columns)


def describe(readings: pd.DataFrame, signs: Mapping[str, Sign]) -> dict[str, Column]:
    """Returns the label and unit of each column that `summarise` makes."""
    columns = {
        OBSERVATIONS: Column(label="Observations a day", kind="number"),
        LONGEST_GAP: Column(label="Longest gap in the chart", unit="hours", kind="number"),
    }
    for name in readings["variable"].cat.categories:
        sign = sign_named(name, signs)
        # "Heart rate" loses its capital within a label, and "SpO2" does not.
        noun = sign.label[0].lower() + sign.label[1:] if sign.label.split()[0][1:].islower() else sign.label
        for summary in SUMMARIES[sign.kind]:
            label = LABELS[summary].format(f"{noun} entry" if summary == "hours_since" else noun)
            unit = {"count": "", "hours_since": "hours"}.get(summary, sign.unit)
            columns[f"{name}_{summary}"] = Column(label=label, unit=unit, kind="number")
    return columns


def series_of(readings: pd.DataFrame) -> np.ndarray:
    """Returns a number for each reading's series, which is one variable in one row's window."""
    variables = readings["variable"].cat
    return readings["row"].to_numpy(np.int64) * len(variables.categories) + variables.codes.to_numpy()


def observation_rounds(readings: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each reading's round of observations, then each round's row and hours, from a row's latest back."""
    quarters = np.floor(readings["hours"].to_numpy() * ROUNDS_AN_HOUR).astype(np.int64)
    most = quarters.max(initial=0) + 1
    rounds, keys = pd.factorize(readings["row"].to_numpy(np.int64) * most + quarters, sort=True)
    hours = np.full(len(keys), np.inf)
    np.minimum.at(hours, rounds, readings["hours"].to_numpy())
    return rounds, keys // most, hours


def _measurement_frequency(readings: pd.DataFrame, hours_present: np.ndarray) -> dict[str, np.ndarray]:
    _, rows, hours = observation_rounds(readings)
    earliest, longest = np.zeros(len(hours_present)), np.full(len(hours_present), np.nan)
    np.maximum.at(earliest, rows, hours)
    np.fmax.at(longest, rows, np.where(np.diff(rows, prepend=-1) > 0, hours, np.diff(hours, prepend=0)))
    # Readings can precede an admission, and a stay of minutes must not give a rate of hundreds.
    span = np.maximum(np.maximum(hours_present, earliest), 1)
    rates = np.floor(np.bincount(rows, minlength=len(hours_present)) * 24 / span + 0.5)
    return {OBSERVATIONS: rates, LONGEST_GAP: longest.round(2)}


def _to_four_figures(values: np.ndarray) -> np.ndarray:
    scale = 10 ** np.clip(3 - np.floor(np.log10(np.maximum(np.abs(values), 1e-9))), 0, None)
    return np.rint(values * scale) / scale


def thinned(
    readings: pd.DataFrame, rates: np.ndarray, keeps_latest: np.ndarray, signs: Mapping[str, Sign]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the readings and summaries had every second round been skipped. `rates` are each row's rounds a day."""
    rounds, rows, _ = observation_rounds(readings)
    from_latest = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept_rounds = (from_latest % 2 == 0) == keeps_latest[rows]
    kept = kept_rounds[rounds]
    fewer = readings.assign(value=_amounts_carried_forward(readings, kept, signs))[kept].reset_index(drop=True)
    before, after = (np.bincount(own, minlength=len(rates)) for own in (rows, rows[kept_rounds]))
    halved = np.floor(rates * after / np.maximum(before, 1) + 0.5)
    return fewer, summarise(fewer, np.zeros(len(rates)), signs).assign(**{OBSERVATIONS: halved})


def _amounts_carried_forward(readings: pd.DataFrame, kept: np.ndarray, signs: Mapping[str, Sign]) -> np.ndarray:
    """Urine that is not charted now is charted at the next visit, so an amount moves to the next reading kept."""
    amounts = [name for name in readings["variable"].cat.categories if sign_named(name, signs).kind == "amount"]
    rows, values = np.flatnonzero(readings["variable"].isin(amounts)), readings["value"].to_numpy(copy=True)
    starts = (np.diff(series_of(readings)[rows], prepend=-1) != 0) | np.roll(kept[rows], 1)
    runs = np.cumsum(starts) - 1
    values[rows] = np.bincount(runs, values[rows])[runs]
    return values
