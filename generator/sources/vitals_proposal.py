"""What `init` makes of a long table of readings and a table of stays. It goes by the names of their columns."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.records import Records
from generator.errors import InputError
from generator.io import names
from generator.io.cells import as_text
from generator.io.numbers import plain_numbers
from generator.io.tables import first_rows, read_file
from generator.problems import quote_some
from generator.proposal import roles
from generator.sources.tables import Tables
from generator.study.schema import Data, Study
from generator.study.sources import Variable, Vitals
from generator.timeseries.readings import SignedVariables
from generator.timeseries.summaries import OBSERVATIONS
from generator.values import names_match

WHEN = r"\b(time|\w+time|date|timestamp|dttm|ts|at|offset|hours?|minutes?|seconds?|days?)\b"
VALUE = re.compile(r"^(value|val|valuenum|result|reading)$|\b(value|result)\b")
VARIABLE = re.compile(r"\b(variable|parameter|vital|sign|item\w*|measure\w*|label|name|test|code|type|concept)\b")
ENTERED = re.compile(r"enter|store|filed|available|resulted")
PREDICTION = re.compile(r"predict|index|score")
EVENT = re.compile(r"event|death|died|deteriorat|arrest|\bicu (?!(in|out)time)|transfer|outcome")
START = re.compile(r"admi|arriv|\bstart|\bin ?time")
END = re.compile(r"disch|\bend\b|\bout ?time")
SETTING = re.compile(r"^(care )?(setting|unit|ward|department|service)( ?(type|name))?$|^icu ?type$")
STAY = re.compile(r"stay|encounter|visit|adm|csn")
UNIT = re.compile(r"second|minute|hour|day")
NO_STUDY = {"groups": {OBSERVATIONS: {}}, "outcomes": {"none": {}}, "models": {"none": {"outcome": "none"}}}
FIRST_DAY, A_DAY_AHEAD = 24, 24
ANY_SIZE = [-1e6, 1e6]


@dataclass(frozen=True)
class Found:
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
        """Those about the stays' columns that this study takes up."""
        parts = ("patient", "score") if self.vitals["events"] else ("patient", "score", "outcome")
        return [doubt for doubt in self.stays.doubts if doubt.startswith(parts)]


def propose_study(path: Path, read: Callable[[Study], Records], row_id: str) -> Found:
    (readings, chart), stays_file = _two_tables(path)
    stays = read_file(Data(path=stays_file), [], every_column=True).cells
    found = roles.propose(stays_file)
    settings: dict[str, Any] = {"readings": readings, "stays": stays_file.name}
    settings |= _chart_columns(chart, list(stays), readings)
    settings |= _stay_times(stays, found, settings["time"], chart)
    data = Data(source="vitals", path=path, missing=found.missing)
    signed, bins = _trial(read, data, settings)
    key, site = settings["key"], found.data["site"] or _first(stays, SETTING)
    groups = {name: edges for name, edges in found.groups.items() if any(names.says(a, name) for a in names.ATTRIBUTES)}
    person = found.data["patient"] or (None if as_text(stays[key]).is_unique else key)
    used = [*groups, site, *settings.values(), *settings.get("events", {}).get("event", ())]
    others = [name for name in found.features if name not in used]
    own_id = next((name for name in stays if names_match(name, row_id)), None)
    identifier = found.data["id"] or (key if as_text(stays[key]).is_unique else None) or (None if own_id else row_id)
    return Found(settings, found, identifier or "", person, site, groups, bins, signed, others)


def _two_tables(path: Path) -> tuple[tuple[str, pd.DataFrame], Path]:
    """The name and first rows of the long table, and the file of the stays."""
    tables = Tables(Data(path=path))
    files = [file for file in tables.files() if isinstance(file, Path)]
    starts = {file: first_rows(tables.open(file).opened, 200) for file in files}
    long = [file for file, rows in starts.items() if _first(rows, VALUE) and _variable(rows) and _timed(rows)]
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
    times, variable, value = _timed(chart), _variable(chart), _first(chart, VALUE)
    shared = [
        name for name in of_stays if any(names_match(name, c) for c in chart if c not in (*times, variable, value))
    ]
    key = _first(shared, STAY) or _first(shared, names.PERSON) or next(iter(shared), None)
    if key is None:
        raise InputError(f"{file} and the stays share no column. Give both one that says whose row it is: `patient`.")
    time = min(times, key=lambda name: names.says(ENTERED, name))
    entered = _first([name for name in times if name != time], ENTERED)
    return {"key": key, "time": time, "entered": entered, "variable": variable, "value": value}


def _stay_times(stays: pd.DataFrame, found: roles.Proposal, time: str, chart: pd.DataFrame) -> dict[str, Any]:
    counts = _holds_numbers(chart[time])
    times = [name for name in _timed(stays) if stays[name].count() and _holds_numbers(stays[name]) == counts]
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
    """By the column's name, or else by numbers that can only be a spreadsheet's dates or Unix times."""
    if unit := UNIT.search(name.lower()):
        return f"{unit[0]}s"
    if "offset" in name.lower():
        return "minutes"
    earliest = pd.to_numeric(as_text(column), errors="coerce").min()
    return "seconds" if earliest > 1e8 else "days" if earliest > 30_000 else "hours"


def _trial(read: Callable[[Study], Records], data: Data, settings: dict[str, Any]) -> tuple[list[str], list[int]]:
    """The variables that go below 0, and the edges that part the rows into thirds by how often they were observed."""
    signed: list[str] = []
    for _ in range(2):
        vitals = Vitals(**settings, variables=dict.fromkeys(signed, Variable(range=ANY_SIZE)))
        try:
            rates = read(Study.model_validate({**NO_STUDY, "data": data, "vitals": vitals})).table[OBSERVATIONS]
            edges = np.unique(np.ceil(rates.quantile([1 / 3, 2 / 3]).dropna()))
            return signed, [int(edge) for edge in edges if edge > rates.min()] or [int(max(edges, default=5)) + 1]
        except SignedVariables as error:
            signed = error.names
        except InputError:
            # `init` goes on to list what is wrong, against the study that it has written.
            break
    return signed, [4, 8]


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind != "M" and plain_numbers(as_text(column).dropna()) is not None


def _timed(table: pd.DataFrame) -> list[str]:
    return [name for name in table if re.search(WHEN, names.words_of(name)) and not names.says(names.PRIVATE, name)]


def _variable(chart: pd.DataFrame) -> str | None:
    return _first([name for name in chart if not names.says(VALUE, name) and name not in _timed(chart)], VARIABLE)


def _first(columns: Iterable[str], pattern: re.Pattern[str]) -> str | None:
    return next((name for name in columns if names.says(pattern, name)), None)
