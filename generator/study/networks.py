"""The settings of the two neural networks, and mistakes in them. The checks work on the settings as typed."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field, ValidationError

from generator.study.column_uses import header_key, names_at, names_in, sections
from generator.study.problems import likely_fix, quote
from generator.study.section import Section, Share

DRIVERS = ("clinical", "social", "both")
# Settings whose columns reach a model, or the search for groups that it fails.
READ_BEFORE_THE_OUTCOME = ("models.*.features", "models.*.scores", "hidden_groups.columns", "groups", "data.site")


class Driver(Section):
    column: str
    by: str | None = None
    weight: float = Field(default=0.5, gt=0)


class NetworkParams(Section):
    units: int = Field(default=32, ge=2, le=512)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    learning_rate: float = Field(default=0.01, gt=0, le=1)
    epochs: int = Field(default=60, ge=1, le=10_000)
    patience: int = Field(default=5, ge=1)
    validation: Share = 0.2


class LstmParams(NetworkParams):
    dropout: float = Field(default=0.3, ge=0, lt=1)
    learning_rate: float = Field(default=0.003, gt=0, le=1)
    steps: int = Field(default=48, ge=2, le=1_000)


NETWORKS: dict[str, type[NetworkParams]] = {"network": NetworkParams, "lstm": LstmParams}


def network_inconsistencies(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, model in sections(settings, "models"):
        for kind in NETWORKS.keys() & names_in(model.get("train")):
            yield from _params(f"models.{name}.params", kind, model.get("params"))
        if model.get("driver") and model.get("train") != "network":
            yield f'models.{name}.driver: only `train = "network"` learns a driver. Change `train`, or remove this.'
    yield from drivers_as_inputs(settings)


def drivers_as_inputs(settings: Mapping[str, Any]) -> Iterator[str]:
    drivers = {header_key(name) for _, name in names_at(settings, "models.*.driver.column")}
    for key, column in names_at(settings, *READ_BEFORE_THE_OUTCOME):
        if header_key(column) in drivers:
            yield (
                f"{key}: {quote(column)} is the driver, which is recorded only after the outcome and so gives it "
                "away; remove it."
            )


def _params(key: str, kind: str, params: Any) -> Iterator[str]:
    try:
        NETWORKS[kind].model_validate(params if isinstance(params, Mapping) else {})
    except ValidationError as error:
        for item in error.errors():
            name = item["loc"][0]
            if item["type"] == "extra_forbidden":
                yield f"{key}.{name}: {kind} has no such setting; {likely_fix(name, NETWORKS[kind].model_fields)}"
            else:
                yield f"{key}.{name}: {quote(item['input'])}{item['msg'].removeprefix('Input')}."
