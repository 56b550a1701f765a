"""The section of a study that describes a model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from generator.io.columns import Need
from generator.study.settings import Cells, Listed, NameOf, Names, Section, Share

DRIVERS = ("clinical", "social", "both")


class Flag(Section):
    top: Share | None = None
    threshold: float | None = None


class Driver(Section):
    column: Annotated[str, Need.CATEGORY]
    by: Annotated[str | None, NameOf.GROUP] = None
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


class Model(Section):
    outcome: Annotated[str, NameOf.OUTCOME]
    label: str | None = None
    train: Literal["xgboost", "logistic", "forest", "network", "lstm"] | None = None
    driver: Driver | None = None
    params: dict[str, Any] = {}
    file: Path | None = None
    scores: Annotated[str | None, Need.NUMBER] = None
    scale: Literal["probability", "percent", "rank"] = "probability"
    direction: Literal["higher", "lower"] = "higher"
    tiers: Annotated[list[float], Listed] = Field(default=[], max_length=9)
    features: Annotated[Names, Need.INPUT] = []
    # What a booster's file does not record.
    categories: dict[str, Cells] = {}
    missing: float | Literal["none"] | None = None
    rounds: int | None = Field(default=None, ge=1)
    flag: Flag = Flag(top=0.2)

    @property
    def sign(self) -> int:
        """A score times its sign rises with risk."""
        return -1 if self.direction == "lower" else 1
