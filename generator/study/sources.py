"""The sections of a study that belong to a source, and mistakes in choosing one."""

from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Field

from generator.problems import quote
from generator.sources.catalogue import SOURCES, TABLE
from generator.study.settings import PRIVATE, Names, Section

SourceName: TypeAlias = Literal[(TABLE, *SOURCES)]  # type: ignore[valid-type]
# An amount adds up, as urine does, and a presence is charted only while it holds, as ventilation is.
SignKind = Literal["level", "amount", "presence"]
Days = Annotated[int, Field(ge=1, le=36_500)]
Hours = Annotated[float, Field(gt=0, le=366 * 24)]


class Mimic(Section):
    predict: Literal["readmission", "mortality"] = "readmission"
    """Readmission is predicted at discharge, death in hospital at admission."""
    readmission_days: Days = 30
    """The days after discharge that count."""


class Synthea(Section):
    index_date: date | None = None
    """The day of prediction, by default the latest with a whole forward window.

    The prediction is made at the start of the day.
    """
    look_back_days: Days = 365
    """The window for past use and cost."""
    forward_days: Days = 365
    """The window for the labels."""
    min_age: int = Field(default=18, ge=0, le=120)
    """Younger patients are left out.

    Age is taken on the index date.
    """


class Glucose(Section):
    unit: Literal["mg/dL", "mmol/L"] | None = None
    """The readings' unit, if in doubt.

    Readings that contradict it are an error.
    """
    above: Annotated[float, Field(gt=0)] | None = None
    """A severe event stays above this, by default 250 mg/dL. Under 35 means mmol/L."""
    minutes: float = Field(default=180, gt=0, le=10_080)
    """A severe event lasts longer than this."""
    more_than: int = Field(default=3, ge=0, le=100)
    """The outcome is more than this many events next week."""
    gap_minutes: float = Field(default=15, gt=0, le=1440)
    """A longer gap in readings ends an event.

    It does not if it is the monitor's usual interval.
    """
    min_wear: float = Field(default=0.7, ge=0, le=1)
    """The share of next week that must be recorded.

    With less, the outcome is unknown.
    """
    patients: Annotated[Path | None, PRIVATE] = None
    """A table of patients to join.

    By default it is found by its name, such as `metadata`.
    """
    patient: str | None = None
    """The traces' columns, otherwise found by name.

    With no column for the patient, each file is one patient.
    """
    patient_from: Literal["file", "folder"] | None = None
    """With no patient column, what holds one patient's traces.

    By default each file does, unless two seem to be one patient's.
    """
    time: str | None = None
    """The traces' columns, otherwise found by name."""
    value: str | None = None
    """The traces' columns, otherwise found by name."""
    simulate: Annotated[int, Field(ge=20, le=5_000)] | None = None
    """Simulates this many patients, in place of `data.path`."""


class Variable(Section):
    names: Names = []
    """What the chart calls a variable.

    Several names become one variable. The known variables and the common ones are kept, and naming a rare one keeps it
    too.
    """
    label: str | None = None
    """How the report shows it."""
    unit: str | None = None
    """How the report shows it.

    Another unit drops a known variable's range.
    """
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    """Readings outside these two limits are left out.

    By default it is a known variable's, or else 0 and over.
    """
    kind: SignKind | None = None
    """An amount also gets a total; a presence only a count and a time since.

    The default is a level.
    """


class Vitals(Section):
    """Times are in hours. PhysioNet takes only `window`, `predict_after`, `variables` and `ignore`."""

    window: Hours = 48
    """How long before the prediction readings are summarised."""
    predict_after: Hours | None = None
    """How long after `start` the prediction is made; 48 for PhysioNet."""
    variables: Annotated[dict[str, Variable], PRIVATE] = {}
    ignore: Annotated[Names, PRIVATE] = []
    """Variables to leave out.

    They are named as in the chart.
    """
    # The rest describe a long table: its two tables at `data.path`, and their columns.
    readings: Annotated[str, PRIVATE] = "readings"
    """The long table's file name in `data.path`.

    It may have any ending.
    """
    stays: Annotated[str, PRIVATE] = "stays"
    """The table with one row per prediction.

    All its columns join the cohort.
    """
    key: str = "patient"
    """The column that joins the two."""
    time: str = "time"
    """The readings' column of measurement times."""
    entered: str | None = None
    """Their column of entry times. Entries after the prediction are unused."""
    variable: str = "variable"
    """Their column of what was measured."""
    value: str = "value"
    """Their column of results."""
    prediction_time: str | None = None
    """The stays' column of prediction times, in place of `predict_after`."""
    start: str | None = None
    """Their column of admission times."""
    end: str | None = None
    """Their column of discharge times.

    Later predictions are left out.
    """
    events: dict[str, Names] = {}
    """Outcomes from their columns of times: `{ deterioration = ["icu_time", "death_time"] }`.

    The earliest counts.
    """
    horizon: Hours | None = None
    """How soon after the prediction an event counts.

    By default there is no limit.
    """
    time_zone: str | None = None
    """As under `[timeline]`."""
    time_unit: Literal["seconds", "minutes", "hours", "days"] | None = None
    """What numeric times count."""


def source_inconsistencies(settings: Mapping[str, Any], *, needs_path: bool, has_table: bool) -> Iterator[str]:
    """Yields the settings, as typed, that do not fit the source. `has_table` is whether the caller passed `data=`."""
    data = settings.get("data", {})
    if not isinstance(data, Mapping) or (name := data.get("source", TABLE)) not in get_args(SourceName):
        return
    given = {*settings, *(f"data.{key}" for key, value in data.items() if value is not None)}
    for key in dict.fromkeys(key for source in SOURCES.values() for key in source.settings if key in given):
        takers = [other for other, source in SOURCES.items() if key in source.settings]
        if name not in takers:
            choices = " or ".join(f'`source = "{taker}"`' for taker in takers)
            yield f"{key}: this applies only with {choices}; remove it."
    if simulation := _simulation_setting(name, settings):
        if data.get("path"):
            yield f"data.path: `{simulation}` reads no file; remove one of the two."
    elif name != TABLE and has_table:
        yield f"data.source: {quote(name)} reads its records from `data.path`. Remove it, or do not pass `data=`."
    elif needs_path and not has_table and not data.get("path") and not given & {"data.query", "data.database"}:
        example = "encounters.csv" if name == TABLE else "records"
        yield f'data.path: this is required, as in `path = "{example}"` under [data].'


def _simulation_setting(name: str, settings: Mapping[str, Any]) -> str | None:
    """Returns the setting by which the study simulates its records, if it does."""
    if name == TABLE:
        return None
    source = SOURCES[name]
    if source.simulated:
        return f'source = "{name}"'
    section, _, key = source.simulated_by.partition(".")
    own = settings.get(section)
    return source.simulated_by if isinstance(own, Mapping) and own.get(key) else None
