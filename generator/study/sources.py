"""The sections of a study that belong to a source, and mistakes in choosing one. docs/sources.md explains each."""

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
    readmission_days: Days = 30


class Synthea(Section):
    index_date: date | None = None
    look_back_days: Days = 365
    forward_days: Days = 365
    min_age: int = Field(default=18, ge=0, le=120)


class Glucose(Section):
    unit: Literal["mg/dL", "mmol/L"] | None = None
    above: Annotated[float, Field(gt=0)] | None = None
    minutes: float = Field(default=180, gt=0, le=10_080)
    more_than: int = Field(default=3, ge=0, le=100)
    gap_minutes: float = Field(default=15, gt=0, le=1440)
    min_wear: float = Field(default=0.7, ge=0, le=1)
    patients: Annotated[Path | None, PRIVATE] = None
    patient: str | None = None
    patient_from: Literal["file", "folder"] | None = None
    time: str | None = None
    value: str | None = None
    simulate: Annotated[int, Field(ge=20, le=5_000)] | None = None


class Variable(Section):
    """A variable is a vital sign that the chart calls by one of `names`. A reading outside `range` is left out."""

    names: Names = []
    label: str | None = None
    unit: str | None = None
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    kind: SignKind | None = None


class Vitals(Section):
    """These settings are shared by both sources of irregular readings."""

    window: Hours = 48
    predict_after: Hours | None = None
    variables: Annotated[dict[str, Variable], PRIVATE] = {}
    ignore: Annotated[Names, PRIVATE] = []
    # The rest describe a long table: its two tables at `data.path`, and their columns.
    readings: Annotated[str, PRIVATE] = "readings"
    stays: Annotated[str, PRIVATE] = "stays"
    key: str = "patient"
    time: str = "time"
    entered: str | None = None
    variable: str = "variable"
    value: str = "value"
    prediction_time: str | None = None
    start: str | None = None
    end: str | None = None
    events: dict[str, Names] = {}
    horizon: Hours | None = None
    time_zone: str | None = None
    time_unit: Literal["seconds", "minutes", "hours", "days"] | None = None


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
