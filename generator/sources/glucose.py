"""Glucose monitor traces, as one row per patient-week, labelled by the severe high events of the week after.

A severe event is more than 180 recorded minutes above 250 mg/dL: 37 readings at 5 minutes, or 13 at 15. A lower reading
or a long gap ends it, and a short gap adds no time. After a gap, a reading stands for the week's usual interval.

- `time_in_range`, `time_below_range`, `time_above_range` and `time_very_high` are percentages of the recorded time, and
  `wear_time` is the percentage of the week that was recorded.
- `variability` is the standard deviation, as a percentage of `mean_glucose`.
- `events` counts this week's severe events, `earlier_events` is their mean over earlier weeks, and `longest_high` is
  the longest spell in minutes.
- `severe_next_week` is the label, and `next_week_events` its count.
"""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.records import Records
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.problems import counted
from generator.sources.glucose_traces import DEMOGRAPHICS, UNIT_DIVIDE, Traces, in_mg_per_dl, read_traces
from generator.sources.synthetic_traces import simulate_traces
from generator.sources.tables import Tables
from generator.study.data_settings import Column, Data
from generator.study.schema import Study
from generator.study.sources import Glucose
from generator.values import header_key, names_match

WEEK_MINUTES = 7 * 24 * 60
SEVERE_LEVEL, IN_RANGE = 250, (70, 180)
# Minutes between readings: the sparsest that is still a trace, and what a lone reading stands for.
SPARSEST_MINUTES, USUAL_MINUTES = 60, 5
# A step this many times the usual one has lost a reading.
LOST_READING = 1.5
FEWEST_POSITIVE_WEEKS = 10
READINGS_AT_ONCE = 2_000_000
LABEL = "severe_next_week"
# A table of patients often sums up each whole trace, the weeks to be predicted included.
WHOLE_TRACE = re.compile(r"glucose|days_with|record_count|readings|time_in_range|^(tir|tar|tbr|gmi)($|_)")
COLUMNS = {
    "mean_glucose": Column(unit="mg/dL", domain="clinical"),
    "variability": Column(label="Glucose variability", unit="%", domain="clinical"),
    "time_in_range": Column(unit="%", domain="clinical"),
    "time_below_range": Column(unit="%", domain="clinical"),
    "time_above_range": Column(unit="%", domain="clinical"),
    "time_very_high": Column(unit="%", domain="clinical"),
    "events": Column(label="Severe events this week", domain="clinical"),
    "earlier_events": Column(label="Severe events per earlier week", domain="clinical"),
    "longest_high": Column(label="Longest time very high", unit="minutes", domain="clinical"),
    "wear_time": Column(unit="%", domain="access"),
    "next_week_events": Column(label="Severe events next week"),
}


def propose(path: Path) -> dict[str, Any]:
    """Proposes a rule that enough weeks meet, and `edges` that divide numeric groups at about their middle."""
    tables, settings, edges = Tables(Data(path=path)), Glucose(), {"wear_time": 90}
    try:
        table = _records(read_traces(tables, settings), settings, tables.notes).table
    except InputError:
        if not tables.files():
            raise
        # The remedy is a setting, such as a column's name, so the user needs a study to put it in.
        return {"weeks": 0, "more_than": settings.more_than, "groups": [], "edges": edges}
    positives = int(table[LABEL].sum())
    more_than = settings.more_than if positives >= 3 * FEWEST_POSITIVE_WEEKS else 0
    groups = [name for name in table if DEMOGRAPHICS.fullmatch(header_key(name)) and table[name].nunique() > 1]
    middles = table.filter([*groups, "wear_time"]).median(numeric_only=True).dropna()
    for name, highest in (("age", 89), ("wear_time", 95)):
        if name in middles:
            edges[name] = int(min(middles[name], highest))
    return {"weeks": len(table), "positives": positives, "more_than": more_than, "groups": groups, "edges": edges}


def read(study: Study) -> Records:
    tables, settings = Tables(study.data), study.glucose
    traces = simulate_traces(settings.simulate, study.seed) if settings.simulate else read_traces(tables, settings)
    records = _records(traces, settings, tables.notes)
    if not records.table.empty and any(names_match(study.outcome_column(name), LABEL) for name in study.outcomes):
        _check_enough(records.table["next_week_events"].dropna(), settings)
    return records


def _check_enough(events: pd.Series, settings: Glucose) -> None:
    if events.empty:
        raise InputError(
            f"glucose.min_wear: no week is followed by one that is {settings.min_wear:.0%} recorded, so no label "
            "is known. Lower this, or use longer traces."
        )
    if (positives := (events > settings.more_than).sum()) < FEWEST_POSITIVE_WEEKS:
        any_event = (events > 0).sum()
        fix = (
            f"Set `more_than = 0` under [glucose] for at least one event, which fits {counted(any_event, 'week')}."
            if any_event >= FEWEST_POSITIVE_WEEKS
            else "Lower `glucose.above` or `glucose.minutes`, or add patients."
        )
        raise InputError(
            f"glucose.more_than: too few weeks have the label. More than {counted(settings.more_than, 'severe event')} "
            f"in the next week fits {positives:,} of the {counted(len(events), 'week')} for which that is known, and "
            f"an audit needs at least {FEWEST_POSITIVE_WEEKS}. {fix}"
        )


def _records(traces: Traces, settings: Glucose, notes: list[str]) -> Records:
    level = settings.above or SEVERE_LEVEL
    level = float(in_mg_per_dl(level)) if level < UNIT_DIVIDE else level
    people = traces.readings["person"].to_numpy()
    cuts = np.unique([*np.searchsorted(people, people[::READINGS_AT_ONCE]), len(people)])
    parts = [_weeks(traces.readings.iloc[start:stop], level, settings) for start, stop in pairwise(cuts)]
    weeks, hourly = (pd.concat(frames) for frames in zip(*parts, strict=True))
    person, week = (weeks.index.get_level_values(name) for name in ("person", "week"))
    following = weeks.reindex(pd.MultiIndex.from_arrays([person, week + 1])).set_axis(weeks.index)
    events = following["events"].where(following["wear_time"] >= round(100 * settings.min_wear, 1))
    by_person, ids = weeks["events"].groupby("person", observed=True), traces.patients.index[person]
    table = weeks.assign(
        earlier_events=((by_person.cumsum() - weeks["events"]) / by_person.cumcount()).round(2),
        next_week_events=events,
        **{LABEL: (events > settings.more_than).astype(float).where(events.notna())},
    ).reset_index(drop=True)
    numbers = pd.Series(week + 1).astype(TEXT).str.zfill(3)
    table = table.assign(week_id=ids + "-w" + numbers.to_numpy(), patient_id=ids, week=week + 1.0)
    about = traces.patients.drop(columns=table.columns, errors="ignore")
    later = dict.fromkeys(filter(WHOLE_TRACE.search, about), "it sums up the whole trace")
    readings = pd.DataFrame(
        {
            "row": weeks.index.get_indexer(hourly.index),
            "hours": hourly["hours"].to_numpy(),
            "variable": pd.Categorical.from_codes(np.zeros(len(hourly), "int8"), ["Glucose (mg/dL), hourly mean"]),
            "value": hourly["value"].to_numpy(),
        }
    )
    return Records(
        table.join(about, on="patient_id"),
        patient="patient_id",
        columns=COLUMNS,
        later=later | dict.fromkeys([LABEL, "next_week_events"], "it describes the week to be predicted"),
        passed_on=tuple(about),
        notes=notes,
        readings=readings,
        synthetic=bool(settings.simulate),
        facts={"above": level},
    ).without({"the last week of each trace, which no week follows": ~person.duplicated(keep="last")})


def _weeks(readings: pd.DataFrame, level: float, settings: Glucose) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns each week's measures, and its hourly means. Weeks count from a patient's first reading.

    A reading stands for the time since the one before it, so no measure looks past the end of its week.
    """
    person, glucose = readings["person"], readings["glucose"].astype(float)
    origin = readings["time"].groupby(person, observed=True).transform("first")
    seconds = (readings["time"] - origin).dt.total_seconds()
    week = (seconds // (60 * WEEK_MINUTES)).astype(int).rename("week")
    is_first = person.diff() != 0
    patient_week = (is_first | (week.diff() != 0)).cumsum()
    step = seconds.diff().mask(is_first)
    # Two uploads of one trace can lie seconds apart.
    regular = step.where(step.between(45, 60 * SPARSEST_MINUTES * 1.1))
    usual = regular.groupby(patient_week, observed=True).transform("median").fillna(60 * USUAL_MINUTES)
    covered = step.where(step <= LOST_READING * usual, usual)
    unbroken = step <= np.maximum(60 * settings.gap_minutes, LOST_READING * usual)

    high = glucose > level
    episode = (~(high & high.shift(fill_value=False) & unbroken)).cumsum()
    so_far = (covered * high).groupby(episode, observed=True).cumsum()
    limit = 60 * settings.minutes
    amounts = {
        "covered": covered,
        "mean_glucose": covered * glucose,
        "square": covered * glucose**2,
        "time_in_range": covered * glucose.between(*IN_RANGE),
        "time_below_range": covered * (glucose < IN_RANGE[0]),
        "time_above_range": covered * (glucose > IN_RANGE[1]),
        "time_very_high": covered * high,
        # An event belongs to the week in which it became one.
        "events": (so_far > limit) & (so_far - covered <= limit),
    }
    totals = pd.DataFrame(amounts).groupby([person, week], observed=True).sum()
    means = totals.div(totals["covered"], axis=0)
    spread = np.sqrt((means["square"] - means["mean_glucose"] ** 2).clip(lower=0))
    weeks = (
        (100 * means.filter(like="time_"))
        .assign(
            mean_glucose=means["mean_glucose"],
            variability=100 * spread / means["mean_glucose"],
            events=totals["events"].astype(float),
            longest_high=(so_far.groupby([person, week], observed=True).max() / 60).round(),
            wear_time=(100 * totals["covered"] / (60 * WEEK_MINUTES)).clip(upper=100),
        )
        .round(1)
    )
    ends = origin.groupby([person, week], observed=True).first()
    weeks["week_ending"] = ends + pd.to_timedelta(7 * (ends.index.get_level_values("week") + 1), unit="D")
    hours = ((week + 1) * WEEK_MINUTES / 60 - seconds // 3600 - 0.5).rename("hours")
    hourly = glucose.rename("value").groupby([person, week, hours], sort=False, observed=True).mean()
    return weeks, hourly.round().reset_index("hours")
