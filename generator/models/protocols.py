"""What the audits ask of a model. Every matrix here holds rows of `Model.matrix`."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

import numpy as np

from generator.models.inputs import Matrix, MatrixFunction


class Unit(StrEnum):
    """The scale on which a model's contributions add up."""

    LOG_ODDS = "log-odds"
    PROBABILITY = "probability"


@dataclass(frozen=True)
class Explainer:
    """A method whose `explain` returns a baseline and SHAP values, which add up to each row's risk in `unit`.

    It explains about `most_rows` in a minute or two. That number comes from the model's size and never from a
    clock, so that every build explains the same rows.
    """

    unit: Unit
    method: str
    explain: Callable[[np.ndarray], tuple[Any, np.ndarray]]
    most_rows: float = np.inf


@dataclass(frozen=True)
class FeedColumn:
    """A graph takes this column of the matrix with each category as one of `values`, and `blank` where missing."""

    column: int
    values: list[Any] | None = None
    blank: Any = None


@dataclass(frozen=True)
class Feed:
    """A feed is one input tensor of an ONNX graph. A `flat` one has no second dimension."""

    name: str
    sources: list[FeedColumn]
    dtype: str = "float64"
    flat: bool = False


@dataclass(frozen=True)
class OnnxExport:
    """An export is a graph whose `output` tensor holds probabilities. The risk is the sum of its `positive` columns.

    After its inputs, a sequence model's graph takes the summary of each row's readings that `summarise` returns.
    """

    graph: bytes
    feeds: list[Feed]
    output: str
    positive: list[int]
    summarise: MatrixFunction | None = None


class Predictor(Protocol):
    """A predictor is a fitted model. `typical` holds rows that it can score, spread evenly through the risks."""

    @property
    def description(self) -> str:
        """Returns a phrase for the model card, such as "XGBoost, 200 trees of depth 4"."""

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Returns each row's risk, or NaN where the model cannot score it."""

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        """Returns the methods that may suit the model, the best first. The last always does."""

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        """Returns a copy for the browser, or raises `NoOnnxCopy`."""


class Learner(Protocol):
    """A learner is a way of training a model, with its settings."""

    def fit(self, matrix: Matrix, outcome: np.ndarray, weights: np.ndarray, seed: int) -> Predictor:
        """Fits on one thread, so that the result does not depend on the number of jobs."""
