"""Irregular vital signs: a long table of readings, and a table of stays with a row for each prediction."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from generator.cohort.records import Records, kept_rows
from generator.cohort.rows import check_unrounded, first_repeat
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.cells import Tidier, as_text
from generator.io.columns import Need, Use, locate
from generator.problems import Problems, counted, quote
from generator.sources.tables import TABLE_ENDING, Tables
from generator.sources.vitals_proposal import Found, propose_study
from generator.study.schema import Study
from generator.study.sources import Vitals
from generator.timeseries.clock import Clock
from generator.timeseries.windows import HOUR, Entries, with_summaries
from generator.values import names_match

ROW_ID = "prediction"


@dataclass(frozen=True)
class Moments:
    """The times of each row of the stays, in seconds. They are NaN where they are not given."""

    prediction: np.ndarray
    start: np.ndarray
    end: np.ndarray
    events: dict[str, np.ndarray]


def propose(path: Path) -> Found:
    return propose_study(path, read, ROW_ID)


def read(study: Study) -> Records:
    settings, tables = study.vitals, Tables(study.data)
    _check(settings)
    events = [(f"events.{name}", column) for name, columns in settings.events.items() for column in columns]
    stays = _cells(tables, settings.stays, _uses(settings, "key", "prediction_time", "start", "end", also=events), True)
    clock = Clock(settings, Tidier(study.data, None, tables.notes))
    moments = _moments(stays, settings, clock)
    check_unrounded(as_text(stays[settings.key]), "vitals.key")
    keys, known_keys = pd.factorize(as_text(stays[settings.key]), sort=True)
    kept, left_out = _at_risk(keys, moments)
    rows = np.flatnonzero(kept)
    rows = rows[np.lexsort((moments.prediction[rows], keys[rows]))]
    times = moments.prediction[rows]
    table = _with_ids(stays.iloc[rows], times, settings)
    entries = _entries(tables, settings, clock, known_keys)
    until = times + (settings.horizon or np.inf) * HOUR
    cut_short = _followed_to(keys, moments, entries)[rows] < until if settings.end else False
    for name, event in moments.events.items():
        if locate([name], list(stays.columns))[name]:
            raise InputError(f"vitals.events.{name}: the stays already have a column {quote(name)}. Use another name.")
        table[name] = np.where(cut_short & np.isnan(event[rows]), np.nan, event[rows] <= until)
        if unknown := table[name].isna().sum():
            tables.notes.append(
                f"{quote(name)} is unknown for {counted(unknown, 'prediction')} in stays that had not ended, where "
                "the records stop too soon to rule it out."
            )
    charted = with_summaries(
        table, entries, study, tables.notes, keys=keys[rows], times=times, starts=moments.start[rows]
    )
    later = dict.fromkeys([*settings.events, *map(study.outcome_column, study.outcomes)], "it is an outcome")
    later |= {column: "it is the time of an outcome" for _, column in events}
    return Records(
        charted.table,
        patient=None if study.data.patient else settings.key,
        later=later | ({settings.end: "it is the end of the stay"} if settings.end else {}),
        passed_on=tuple(stays),
        left_out=left_out,
        notes=tables.notes,
        readings=charted.readings,
        columns=charted.columns,
    )


def _check(settings: Vitals) -> None:
    problems = Problems()
    if bool(settings.prediction_time) == bool(settings.predict_after):
        problems.append(
            "vitals.prediction_time: give either this, the stays’ column with the time of each prediction, or "
            "`predict_after`, a number of hours after `start`."
        )
    if settings.predict_after and not settings.start and not settings.time_unit:
        problems.append("vitals.start: `predict_after` needs this, the stays’ column with the time of admission.")
    if settings.horizon and not settings.events:
        problems.append('vitals.horizon: this needs an event, as in `events = { death = "death_time" }`.')
    if settings.time_unit and settings.time_zone:
        problems.append("vitals.time_zone: times that are numbers have no zone; remove this or `time_unit`.")
    for name in (name for name, columns in settings.events.items() if not columns):
        problems.append(f"vitals.events.{name}: name the stays’ column, or columns, with the time of this event.")
    problems.report()


def _uses(settings: Vitals, *names: str, also: list[tuple[str, str]] | None = None) -> list[Use]:
    named = [*((name, getattr(settings, name)) for name in names), *(also or ())]
    return [Use(f"vitals.{key}", column, Need.ANYTHING) for key, column in named if column]


def _cells(tables: Tables, name: str, uses: list[Use], every_column: bool) -> pd.DataFrame:
    """As they were written, since a time's zone and a value's text both matter."""
    named = [use.column for use in uses]
    cells = tables.open(tables.find(TABLE_ENDING.sub("", name)), named).as_written(uses, every_column=every_column)
    return cells[[c for c in cells if c in named or not any(names_match(c, other) for other in named)]]


def _moments(stays: pd.DataFrame, settings: Vitals, clock: Clock) -> Moments:
    def seconds(key: str, column: str | None) -> np.ndarray:
        return clock.seconds(stays[column], f"vitals.{key}") if column else np.full(len(stays), np.nan)

    start = seconds("start", settings.start)
    if settings.predict_after:
        # Times that are numbers count from admission, unless that has a column.
        start = start if settings.start else np.zeros(len(stays))
        prediction = start + round(settings.predict_after * HOUR)
    else:
        prediction = seconds("prediction_time", settings.prediction_time)
    events = {
        name: np.fmin.reduce([seconds(f"events.{name}", column) for column in columns])
        for name, columns in settings.events.items()
    }
    return Moments(prediction, start, seconds("end", settings.end), events)


def _at_risk(keys: np.ndarray, moments: Moments) -> tuple[np.ndarray, dict[str, int]]:
    """Once the event has happened there is nothing to predict, and the readings would give it away."""
    first_event = np.fmin.reduce([np.full(len(keys), np.nan), *moments.events.values()])
    rules = {
        "rows with no patient or no prediction time": (keys < 0) | np.isnan(moments.prediction),
        "predictions made once the event had happened": first_event <= moments.prediction,
        "predictions made outside the stay": (moments.end <= moments.prediction) | (moments.start > moments.prediction),
    }
    return kept_rows(len(keys), rules)


def _followed_to(keys: np.ndarray, moments: Moments, entries: Entries) -> np.ndarray:
    """Up to when each row's events are on record. A stay that has not ended is seen only as far as its last record."""
    # The extra place is for the key -1, which is nobody's.
    last = np.full(keys.max(initial=0) + 2, -np.inf)
    np.fmax.at(last, entries.keys, entries.times)
    np.fmax.at(last, keys, np.fmax.reduce([moments.prediction, *moments.events.values()]))
    return np.where(np.isnan(moments.end), last[keys], np.inf)


def _with_ids(stays: pd.DataFrame, times: np.ndarray, settings: Vitals) -> pd.DataFrame:
    """A patient's predictions are numbered in order of time: 1042-1, 1042-2."""
    keys = as_text(stays[settings.key])
    moments = keys + " " + pd.Series(times, keys.index).astype(TEXT)
    if not moments.is_unique:
        raise InputError(
            f"vitals.stays: {first_repeat(moments, keys)} with the same prediction time. Keep one row for each "
            "prediction. If these are different stays, set `key` to the column that names the stay."
        )
    ids = keys if keys.is_unique else keys + "-" + (keys.groupby(keys, observed=True).cumcount() + 1).astype(TEXT)
    return stays.copy() if any(names_match(name, ROW_ID) for name in stays) else stays.assign(**{ROW_ID: ids})


def _entries(tables: Tables, settings: Vitals, clock: Clock, known_keys: pd.Index) -> Entries:
    chart = _cells(tables, settings.readings, _uses(settings, "key", "time", "entered", "variable", "value"), False)
    codes, written = pd.factorize(chart.pop(settings.key))
    keys = np.append(known_keys.get_indexer(as_text(pd.Series(written))), -1)[codes]
    if len(written) and len(known_keys) and (keys < 0).all():
        raise InputError(
            f"vitals.key: no {quote(settings.key)} of the readings, such as {quote(written[0])}, is among those of the "
            f"stays, such as {quote(known_keys[0])}. Write them alike in both tables."
        )
    times = known = clock.seconds(chart[settings.time], "vitals.time", of_readings=True)
    if settings.entered:
        known = clock.seconds(chart[settings.entered], "vitals.entered", of_readings=True)
    for count, reason in (((keys < 0).sum(), "of patients who have no stay"), (np.isnan(times).sum(), "with no time")):
        if count:
            tables.notes.append(f"Left out {counted(count, 'reading')} {reason}.")
    variables, values = (
        pd.Categorical.from_codes(*pd.factorize(chart[name])) for name in (settings.variable, settings.value)
    )
    return Entries(keys, times, known, variables, values)
