"""Reading the configuration of Epic's seismometer: config.yml, the usage file that it names, and metadata.json."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from generator.errors import InputError
from generator.problems import missing_file
from generator.values import Cell

CONFIG = "config.yml"
YAML_ENDINGS = (".yml", ".yaml")


class Part(BaseModel):
    """The names and defaults below are seismometer's own."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Places(Part):
    usage_config: Path
    data_dir: Path = Path()
    prediction_path: Path = Path("scores.parquet")
    event_path: Path = Path("events.parquet")
    metadata_path: Path = Path("metadata.json")
    automation_config: Path | None = None


class Cohort(Part):
    source: str
    display_name: str = ""
    splits: list[Cell] | None = None


class Event(Part):
    source: Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
    display_name: str = ""
    window_hr: float | None = None
    offset_hr: float = 0
    impute_val: Any = None
    usage: str | None = None
    aggregation_method: str | None = "max"
    merge_strategy: str | None = "forward"

    @property
    def name(self) -> str:
        return self.display_name or ", ".join(self.source)


class EventTable(Part):
    type: str = "Type"
    time: str = "EventTime"
    value: str = "Value"

    def named_as_in(self, header: Collection[str]) -> "EventTable":
        """Seismometer renames the columns to Type, Time and Value, so those serve where the named ones are absent."""
        own = {role: role.title() for role in ("type", "time", "value") if getattr(self, role) not in header}
        return self.model_copy(update={role: name for role, name in own.items() if name in header})


class Filter(Part):
    source: str
    action: str | None = None
    count: int | None = None
    values: list[Cell | list[Cell]] | None = None

    @property
    def kind(self) -> str:
        return self.action or ("include" if self.count is None else "keep_top")

    @property
    def listed(self) -> list[Cell]:
        return [value for each in self.values or () for value in (each if isinstance(each, list) else [each])]


class Usage(Part):
    entity_id: str = "Id"
    context_id: str | None = None
    primary_output: str = "Score"
    primary_target: str = "Target"
    predict_time: str = "Time"
    comparison_time: str = ""
    event_table: EventTable = EventTable()
    outputs: list[str] = []
    cohorts: list[Cohort] = []
    features: list[str] = []
    events: list[Event] = []
    load_time_filters: list[Filter] = []
    censor_min_count: int = 10


class Metadata(Part):
    modelname: str = ""
    thresholds: list[float] = []


class ConfigFile(Part):
    other_info: Places


class UsageFile(Part):
    data_usage: Usage


@dataclass(frozen=True)
class Configuration:
    predictions: Path
    events: Path
    usage: Usage
    metadata: Metadata
    other_settings: list[str]  # the names of those that are set, and that nothing here reads


Parsed = TypeVar("Parsed", bound=Part)


def config_file(place: Path) -> Path | None:
    """Returns the config.yml that `place` is or holds, if there is one."""
    if place.is_dir():
        return place / CONFIG if (place / CONFIG).is_file() else None
    return place if place.suffix.lower() in YAML_ENDINGS else None


def read_configuration(path: Path) -> Configuration:
    config = _parsed(path, ConfigFile)
    places = config.other_info
    usage_file = _parsed(path.parent / places.usage_config, UsageFile)
    # Seismometer finds its data from where the notebook runs, which is usually beside config.yml.
    folders = [folder / places.data_dir for folder in (path.parent, Path(), path.parent.parent)]
    folder = next((folder for folder in folders if (folder / places.prediction_path).exists()), folders[0])
    metadata = folder / places.metadata_path
    parts = (config, usage_file, usage_file.data_usage)
    others = [name for part in parts for name, value in (part.model_extra or {}).items() if value]
    return Configuration(
        predictions=folder / places.prediction_path,
        events=folder / places.event_path,
        usage=usage_file.data_usage,
        metadata=_parsed(metadata, Metadata) if metadata.exists() else Metadata(),
        other_settings=[*others, "automation_config"] if places.automation_config else others,
    )


def _parsed(path: Path, kind: type[Parsed]) -> Parsed:
    if not path.is_file():
        raise InputError(f"init: {missing_file(path)}")
    try:
        content = (json.loads if kind is Metadata else yaml.safe_load)(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path.name} could not be read: {' '.join(str(error).split())}") from None
    if kind is ConfigFile and not (isinstance(content, dict) and "other_info" in content):
        raise InputError(
            f"{path.name} has no `other_info`, so it is not seismometer's {CONFIG}. Name that, or a table."
        )
    try:
        return kind.model_validate(content or {})
    except ValidationError as error:
        found = ((".".join(map(str, each["loc"])) or "the whole file", each["msg"]) for each in error.errors())
        raise InputError(*(f"{path.name}: {place}: {message}." for place, message in found)) from None
