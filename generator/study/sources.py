"""The settings of the sources that turn records into a cohort, and mistakes in choosing one."""

from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from generator.study.problems import quote
from generator.study.section import Names, Section

SourceName = Literal["table", "synthetic", "mimic-iv", "synthea", "vitals", "physionet-2012", "glucose"]
# Each source of records, and the section of the study that holds its settings.
SECTIONS = {
    "mimic-iv": "mimic",
    "synthea": "synthea",
    "vitals": "vitals",
    "physionet-2012": "vitals",
    "glucose": "glucose",
}
# Settings that only some sources take.
ONLY_WITH = {
    "data.size": ["synthetic"],
    "data.access_gap": ["synthetic", "synthea"],
    **{section: [name for name in SECTIONS if SECTIONS[name] == section] for section in SECTIONS.values()},
}
Days = Annotated[int, Field(ge=1, le=36_500)]
A_YEAR = 366 * 24
Hours = Annotated[float, Field(gt=0, le=A_YEAR)]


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
    patients: Path | None = None
    patient: str | None = None
    patient_from: Literal["file", "folder"] | None = None
    time: str | None = None
    value: str | None = None
    simulate: Annotated[int, Field(ge=20, le=5_000)] | None = None


def source_inconsistencies(settings: Mapping[str, Any], *, needs_path: bool, has_table: bool) -> Iterator[str]:
    """Works on the settings as typed. `has_table` is whether the caller passed `data=`."""
    data, glucose = settings.get("data", {}), settings.get("glucose")
    if not isinstance(data, Mapping) or (source := data.get("source", "table")) not in get_args(SourceName):
        return
    given = {*settings, *(f"data.{name}" for name, value in data.items() if value is not None)}
    for key, sources in ONLY_WITH.items():
        if key in given and source not in sources:
            choices = " or ".join(f'`source = "{name}"`' for name in sources)
            yield f"{key}: this applies only with {choices}; remove it."
    simulates = source == "glucose" and isinstance(glucose, Mapping) and glucose.get("simulate")
    if source == "synthetic" or simulates:
        if data.get("path"):
            setting = "`glucose.simulate`" if simulates else '`source = "synthetic"`'
            yield f"data.path: {setting} reads no file; remove one of the two."
    elif source != "table" and has_table:
        yield f"data.source: {quote(source)} reads its records from `data.path`. Remove it, or do not pass `data=`."
    elif needs_path and not has_table and not data.get("path"):
        example = "encounters.csv" if source == "table" else "records"
        yield f'data.path: this is required, as in `path = "{example}"` under [data].'


class Variable(Section):
    """`names` are what the chart calls it. A reading outside `range` is impossible, and is left out."""

    names: Names = []
    label: str | None = None
    unit: str | None = None
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    kind: Literal["level", "amount", "presence"] | None = None


class Vitals(Section):
    window: Hours = 48
    predict_after: Hours | None = None
    variables: dict[str, Variable] = {}
    ignore: Names = []
    # The rest describe a long table: its two tables at `data.path`, and their columns.
    readings: str = "readings"
    stays: str = "stays"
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
