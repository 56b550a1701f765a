"""The section of a study that describes a model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from generator.io.columns import Need
from generator.study.settings import Cells, Listed, NameOf, Names, Section, Share

DRIVERS = ("clinical", "social", "both")


class Flag(Section):
    top: Share | None = None
    """The share of rows flagged.

    It is a share of the judged rows, rounded down. Ties are broken by a seeded hash of the id. With no `flag`, a model
    or column with up to five different scores is cut between two of them, as near that share as can be: of 0 and 1, 1
    is flagged.
    """
    threshold: float | None = None
    """Instead flags scores at or above this, on their own scale."""


class Driver(Section):
    column: Annotated[str, Need.CATEGORY]
    """For a network, the column of what drove each outcome: `clinical`, `social` or `both`.

    A second head learns it.
    """
    by: Annotated[str | None, NameOf.GROUP] = None
    """The group by which drivers are reported.

    By default it is `data.site` if that is a group, or else the first group.
    """
    weight: float = Field(default=0.5, gt=0)
    """The driver's loss, relative to the outcome's."""


class NetworkParams(Section):
    units: int = Field(default=32, ge=2, le=512)
    """The width of each layer."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """The share of units dropped in training."""
    learning_rate: float = Field(default=0.01, gt=0, le=1)
    """The step size of AdamW."""
    epochs: int = Field(default=60, ge=1, le=10_000)
    """The most epochs run, of up to 100 batches each."""
    patience: int = Field(default=5, ge=1)
    """Epochs without progress before training stops."""
    validation: Share = 0.2
    """The share of people set aside to judge progress, up to 10,000."""


class LstmParams(NetworkParams):
    dropout: float = Field(default=0.3, ge=0, lt=1)
    """The share of units, and of whole variables, dropped in training."""
    learning_rate: float = Field(default=0.003, gt=0, le=1)
    """The step size of AdamW."""
    steps: int = Field(default=48, ge=2, le=1_000)
    """The slots into which the window is divided."""


NETWORKS: dict[str, type[NetworkParams]] = {"network": NetworkParams, "lstm": LstmParams}


class Model(Section):
    """The first is the primary model. Each has one of `train`, `file` and `scores`.

    It needs none if Python passes a fitted object of that name in `models=`.
    """

    outcome: Annotated[str, NameOf.OUTCOME]
    """The outcome that it predicts."""
    label: str | None = None
    """Its name in the report."""
    train: Literal["xgboost", "logistic", "forest", "network", "lstm"] | None = None
    """The learner to train.

    The last two need the `neural` extra.
    """
    driver: Driver | None = None
    params: dict[str, Any] = {}
    """The learner's settings. Networks take `units`, `dropout`, `learning_rate`, `epochs`, `patience` and `validation`;
    an LSTM also `steps`.
    """
    file: Path | None = None
    """A saved XGBoost, LightGBM, CatBoost, ONNX or skops model."""
    scores: Annotated[str | None, Need.NUMBER] = None
    """The column of its scores."""
    scale: Literal["probability", "percent", "rank"] = "probability"
    """The scores' scale. Calibration is not judged for ranks.

    Probabilities are 0 to 1, and percentages 0 to 100. Percentages that are all 1 or less are refused if the outcome is
    over ten times as common as they predict.
    """
    direction: Literal["higher", "lower"] = "higher"
    """Which end of a rank is worse.

    With "lower", as for Braden, a flag goes to scores at or below its threshold, or to the bottom share. Everything
    stays on the score's own scale.
    """
    tiers: Annotated[list[float], Listed] = Field(default=[], max_length=9)
    """Thresholds, each belonging to its worse side. With no `flag`, the worst tier is flagged.

    [5, 10] gives 4 or less, 5 to 9, and 10 or more. With `direction = "lower"`, [12, 18] gives 12 or less, 13 to 18,
    and 19 or more.
    """
    features: Annotated[Names, Need.INPUT] = []
    """The input columns. With a source, `*` matches any text.

    They are required with `train`, and a saved model may name its own. With `scores` they are optional, and the report
    takes them to be the model's real inputs.
    """
    categories: dict[str, Cells] = {}
    """Each column's categories in the model's order, if its file lacks them.

    This is for XGBoost and LightGBM, as in `{ ward = ["ICU", "Medical"] }`.
    """
    missing: float | Literal["none"] | None = None
    """The number that a saved XGBoost model takes as missing, or `"none"`."""
    rounds: int | None = Field(default=None, ge=1)
    """How many of its boosting rounds to use."""
    flag: Flag = Flag(top=0.2)

    @property
    def sign(self) -> int:
        """A score times its sign rises with risk."""
        return -1 if self.direction == "lower" else 1
