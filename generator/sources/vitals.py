"""Irregular vital signs: a long table of readings, and a table of stays with a row for each prediction.

Every column of the stays joins the cohort, and generator/timeseries makes the rest. The outcome is one of those
columns, or an entry of `events`. Predictions made outside the stay, or once any event has happened, are left out. A
stay with an empty `end` is still going on, so an event that has not come is unknown unless its records reach the
`horizon`. Without `end`, an event that is not recorded did not happen.

Times with offsets are compared in UTC. A reading with a day but no time is placed at the end of that day, so that no
earlier prediction can use it, and a column of days alone is refused.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.clock import Clock
from generator.cohort.records import Records, kept_rows
from generator.cohort.rows import check_unrounded, first_repeat
from generator.core.timelines import HOUR
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io import names
from generator.io.cells import Tidier, as_text
from generator.io.columns import Need, Use, locate
from generator.io.numbers import plain_numbers
from generator.io.tables import first_rows, read_file
from generator.problems import Problems, counted, quote, quote_some
from generator.proposal import roles
from generator.proposal.profile import profile_table
from generator.sources.tables import TABLE_ENDING, Tables
from generator.study.data_settings import Data
from generator.study.schema import Study
from generator.study.sources import Variable, Vitals
from generator.timeseries.readings import NegativeReadings
from generator.timeseries.summaries import OBSERVATIONS
from generator.timeseries.windows import Entries, with_summaries
from generator.values import names_match

ROW_ID = "prediction"
# How `init` tells the columns by their names.
WHEN = r"\b(time|\w+time|date|timestamp|dttm|ts|at|offset|hours?|minutes?|seconds?|days?)\b"
VALUE = r"^(value|val|valuenum|result|reading)$|\b(value|result)\b"
VARIABLE = r"\b(variable|parameter|vital|sign|item\w*|measure\w*|label|name|test|code|type|concept)\b"
ENTERED = r"enter|store|filed|available|resulted"
PREDICTION = r"predict|index|score"
EVENT = r"event|death|died|deteriorat|arrest|\bicu (?!(in|out)time)|transfer|outcome"
START = r"admi|arriv|\bstart|\bin ?time"
END = r"disch|\bend\b|\bout ?time"
SETTING = r"^(care )?(setting|unit|ward|department|service)( ?(type|name))?$|^icu ?type$"
STAY = r"stay|encounter|visit|adm|csn"
UNIT = r"second|minute|hour|day"
LEAST_STUDY = {"groups": {OBSERVATIONS: {}}, "outcomes": {"none": {}}, "models": {"none": {"outcome": "none"}}}
FIRST_DAY, A_DAY_AHEAD = 24, 24
ANY_SIZE = [-1e6, 1e6]


@dataclass(frozen=True)
class StayTimes:
    """These are the times of each row of the stays, in seconds. They are NaN where they are not given."""

    prediction: np.ndarray
    start: np.ndarray
    end: np.ndarray
    events: dict[str, np.ndarray]


def read(study: Study) -> Records:
    settings, tables = study.vitals, Tables(study.data)
    _check_settings(settings)
    events = [(f"events.{name}", column) for name, columns in settings.events.items() for column in columns]
    columns = _named_columns(settings, "key", "prediction_time", "start", "end") + events
    stays = _cells(tables, settings.stays, columns, every_column=True)
    clock = Clock(settings, Tidier(study.data, None, tables.notes))
    stay_times = _stay_times(stays, settings, clock)
    check_unrounded(as_text(stays[settings.key]), "vitals.key")
    keys, known_keys = pd.factorize(as_text(stays[settings.key]), sort=True)
    kept, left_out = _at_risk(keys, stay_times)
    rows = np.flatnonzero(kept)
    rows = rows[np.lexsort((stay_times.prediction[rows], keys[rows]))]
    times = stay_times.prediction[rows]
    table = _with_ids(stays.iloc[rows], times, settings)
    entries = _entries(tables, settings, clock, known_keys)
    until = times + (settings.horizon or np.inf) * HOUR
    cut_short = _followed_to(keys, stay_times, entries)[rows] < until if settings.end else False
    for name, event in stay_times.events.items():
        if locate([name], list(stays.columns))[name]:
            raise InputError(f"vitals.events.{name}: the stays already have a column {quote(name)}. Use another name.")
        table[name] = np.where(cut_short & np.isnan(event[rows]), np.nan, event[rows] <= until)
        if unknown := table[name].isna().sum():
            tables.notes.append(
                f"{quote(name)} is unknown for {counted(unknown, 'prediction')} in stays that had not ended, where "
                "the records stop too soon to rule it out."
            )
    records = with_summaries(
        table, entries, study, tables.notes, keys=keys[rows], times=times, starts=stay_times.start[rows]
    )
    later = dict.fromkeys([*settings.events, *map(study.outcome_column, study.outcomes)], "it is an outcome")
    later |= {column: "it is the time of an outcome" for _, column in events}
    if settings.end:
        later[settings.end] = "it is the end of the stay"
    patient = None if study.data.patient else settings.key
    return replace(records, patient=patient, later=later, passed_on=tuple(stays), left_out=left_out)


def _check_settings(settings: Vitals) -> None:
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
    for name, columns in settings.events.items():
        if not columns:
            problems.append(f"vitals.events.{name}: name the stays’ column, or columns, with the time of this event.")
    problems.report()


def _named_columns(settings: Vitals, *keys: str) -> list[tuple[str, str]]:
    return [(key, getattr(settings, key)) for key in keys]


def _cells(tables: Tables, name: str, columns: list[tuple[str, str]], *, every_column: bool) -> pd.DataFrame:
    """Reads the columns that these settings name as written, since a time's zone and a value's text both matter."""
    uses = [Use(f"vitals.{key}", column, Need.ANYTHING) for key, column in columns if column]
    named = [use.column for use in uses]
    cells = tables.open(tables.find(TABLE_ENDING.sub("", name)), named).as_written(uses, every_column=every_column)
    return cells[[c for c in cells if c in named or not any(names_match(c, other) for other in named)]]


def _stay_times(stays: pd.DataFrame, settings: Vitals, clock: Clock) -> StayTimes:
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
    return StayTimes(prediction, start, seconds("end", settings.end), events)


def _at_risk(keys: np.ndarray, stay_times: StayTimes) -> tuple[np.ndarray, dict[str, int]]:
    """Leaves out, among others, predictions made after the event, which the readings would give away."""
    first_event = np.fmin.reduce([np.full(len(keys), np.nan), *stay_times.events.values()])
    rules = {
        "rows with no patient or no prediction time": (keys < 0) | np.isnan(stay_times.prediction),
        "predictions made once the event had happened": first_event <= stay_times.prediction,
        "predictions made outside the stay": (stay_times.end <= stay_times.prediction)
        | (stay_times.start > stay_times.prediction),
    }
    return kept_rows(len(keys), rules)


def _followed_to(keys: np.ndarray, stay_times: StayTimes, entries: Entries) -> np.ndarray:
    """Returns up to when each row's events are on record. An open stay is seen only as far as its last record."""
    # The extra place is for the key -1, which is nobody's.
    last = np.full(keys.max(initial=0) + 2, -np.inf)
    np.fmax.at(last, entries.keys, entries.times)
    np.fmax.at(last, keys, np.fmax.reduce([stay_times.prediction, *stay_times.events.values()]))
    return np.where(np.isnan(stay_times.end), last[keys], np.inf)


def _with_ids(stays: pd.DataFrame, times: np.ndarray, settings: Vitals) -> pd.DataFrame:
    """Numbers a patient's predictions in order of time, as in 1042-1 and 1042-2."""
    keys = as_text(stays[settings.key])
    predictions = keys + " " + pd.Series(times, keys.index).astype(TEXT)
    if not predictions.is_unique:
        raise InputError(
            f"vitals.stays: {first_repeat(predictions, keys)} with the same prediction time. Keep one row for each "
            "prediction. If these are different stays, set `key` to the column that names the stay."
        )
    ids = keys if keys.is_unique else keys + "-" + (keys.groupby(keys, observed=True).cumcount() + 1).astype(TEXT)
    return stays.copy() if any(names_match(name, ROW_ID) for name in stays) else stays.assign(**{ROW_ID: ids})


def _entries(tables: Tables, settings: Vitals, clock: Clock, known_keys: pd.Index) -> Entries:
    columns = _named_columns(settings, "key", "time", "entered", "variable", "value")
    chart = _cells(tables, settings.readings, columns, every_column=False)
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


@dataclass(frozen=True)
class Proposal:
    """A proposal holds what `init` found in the two tables, for templates/init/vitals.toml."""

    vitals: dict[str, Any]
    stays: roles.Proposal
    id: str
    patient: str | None
    site: str | None
    groups: dict[str, list[float]]
    observation_bins: list[int]
    signed: list[str]
    others: list[str]  # columns of the stays that are not proposed as inputs

    @property
    def doubts(self) -> list[str]:
        """Returns the doubts about those of the stays' columns that this study takes up."""
        parts = ("patient", "score") if self.vitals["events"] else ("patient", "score", "outcome")
        return [doubt for doubt in self.stays.doubts if doubt.startswith(parts)]


def propose(path: Path) -> Proposal:
    (readings, chart), stays_file = _two_tables(path)
    stays = read_file(Data(path=stays_file), [], every_column=True).cells
    found = roles.propose(profile_table(stays_file))
    settings: dict[str, Any] = {"readings": readings, "stays": stays_file.name}
    settings |= _chart_columns(chart, list(stays), readings)
    settings |= _time_settings(stays, found, settings["time"], chart)
    data = Data(source="vitals", path=path, missing=found.missing)
    signed, bins = _trial_read(data, settings)
    key, site = settings["key"], found.data["site"] or _first(stays, SETTING)
    groups = {name: edges for name, edges in found.groups.items() if any(names.says(a, name) for a in names.ATTRIBUTES)}
    is_unique = as_text(stays[key]).is_unique
    person = found.data["patient"] or (None if is_unique else key)
    used = [*groups, site, *settings.values(), *settings.get("events", {}).get("event", ())]
    others = [name for name in found.features if name not in used]
    made_id = "" if any(names_match(name, ROW_ID) for name in stays) else ROW_ID
    identifier = found.data["id"] or (key if is_unique else made_id)
    return Proposal(settings, found, identifier, person, site, groups, bins, signed, others)


def _two_tables(path: Path) -> tuple[tuple[str, pd.DataFrame], Path]:
    """Returns the name and first rows of the long table, and the file of the stays."""
    tables = Tables(Data(path=path))
    files = [file for file in tables.files() if isinstance(file, Path)]
    starts = {file: first_rows(tables.open(file).opened, 200) for file in files}
    long = [file for file, rows in starts.items() if _first(rows, VALUE) and _variable(rows) and _time_columns(rows)]
    if len(files) < 2 or not long:
        raise InputError(
            f"{path} should be a folder with two tables: readings, with columns such as patient, time, variable and "
            f"value; and stays, with a row for each prediction. It holds {quote_some(f.name for f in files) or 'none'}."
        )
    readings = max(long, key=lambda file: file.stat().st_size)
    others = [file for file in files if file != readings]
    stays = min(others, key=lambda file: (not re.search("(?i)stay|admission|encounter", file.name), file in long))
    return (readings.name, starts[readings]), stays


def _chart_columns(chart: pd.DataFrame, of_stays: list[str], file: str) -> dict[str, Any]:
    times, variable, value = _time_columns(chart), _variable(chart), _first(chart, VALUE)
    shared = [
        name for name in of_stays if any(names_match(name, c) for c in chart if c not in (*times, variable, value))
    ]
    key = _first(shared, STAY) or _first(shared, names.PERSON) or next(iter(shared), None)
    if key is None:
        raise InputError(f"{file} and the stays share no column. Give both one that says whose row it is: `patient`.")
    time = min(times, key=lambda name: names.says(ENTERED, name))
    entered = _first([name for name in times if name != time], ENTERED)
    return {"key": key, "time": time, "entered": entered, "variable": variable, "value": value}


def _time_settings(stays: pd.DataFrame, found: roles.Proposal, time: str, chart: pd.DataFrame) -> dict[str, Any]:
    counts = _holds_numbers(chart[time])
    times = [name for name in _time_columns(stays) if stays[name].count() and _holds_numbers(stays[name]) == counts]
    prediction = _first(times, PREDICTION) or next((name for name in times if names_match(name, time)), None)
    events = [name for name in times if names.says(EVENT, name) and name != prediction]
    start, end = (_first([name for name in times if name not in events], pattern) for pattern in (START, END))
    if not (prediction or start or counts):
        raise InputError("The stays have no time to predict at. Add a column `prediction_time` or `admission_time`.")
    if not events and found.outcome is None and not found.other_outcomes:
        raise InputError("The stays have no outcome. Add a column such as `died`, of 0 and 1, or `event_time`.")
    repeated = bool(prediction) and (found.data["patient"] is not None or found.data["id"] is None)
    return {
        "prediction_time": prediction,
        "predict_after": None if prediction else FIRST_DAY,
        "start": start,
        "end": end,
        "window": FIRST_DAY,
        "events": {"event": events} if events else {},
        "horizon": A_DAY_AHEAD if events and repeated else None,
        "time_unit": _time_unit(time, chart[time]) if counts else None,
    }


def _time_unit(name: str, column: pd.Series) -> str:
    """Guesses the unit from the column's name, or from numbers that can only be a spreadsheet's dates or Unix times."""
    if unit := re.search(UNIT, name.lower()):
        return f"{unit[0]}s"
    if "offset" in name.lower():
        return "minutes"
    earliest = pd.to_numeric(as_text(column), errors="coerce").min()
    return "seconds" if earliest > 1e8 else "days" if earliest > 30_000 else "hours"


def _trial_read(data: Data, settings: dict[str, Any]) -> tuple[list[str], list[int]]:
    """Returns the variables that go below 0, and the edges that part the rows into thirds by observations a day."""
    signed: list[str] = []
    for _ in range(2):
        vitals = Vitals(**settings, variables=dict.fromkeys(signed, Variable(range=ANY_SIZE)))
        try:
            rates = read(Study.model_validate({**LEAST_STUDY, "data": data, "vitals": vitals})).table[OBSERVATIONS]
            edges = np.unique(np.ceil(rates.quantile([1 / 3, 2 / 3]).dropna()))
            return signed, [int(edge) for edge in edges if edge > rates.min()] or [int(max(edges, default=5)) + 1]
        except NegativeReadings as error:
            signed = error.names
        except InputError:
            # `init` goes on to list what is wrong, against the study that it has written.
            break
    return signed, [4, 8]


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind != "M" and plain_numbers(as_text(column).dropna()) is not None


def _time_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if re.search(WHEN, names.words_of(name)) and not names.says(names.PRIVATE, name)]


def _variable(chart: pd.DataFrame) -> str | None:
    return _first(
        [name for name in chart if not names.says(VALUE, name) and name not in _time_columns(chart)], VARIABLE
    )


def _first(columns: Iterable[str], pattern: str) -> str | None:
    return next((name for name in columns if names.says(pattern, name)), None)
