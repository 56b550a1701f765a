"""What the audits ask of a model. Matrices are rows of `Model.matrix`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from generator.models.inputs import Matrix

Unit = Literal["log-odds", "probability"]


@dataclass(frozen=True)
class Explainer:
    """`explain` gives a baseline and SHAP values, which for each row add up to its risk, in `unit`.

    `most_rows` is about as many as it explains in a minute or two. It comes from the model's size and never from a
    clock, so that every build explains the same rows.
    """

    unit: Unit
    method: str
    explain: Callable[[np.ndarray], tuple[Any, np.ndarray]]
    most_rows: float = np.inf


@dataclass(frozen=True)
class Source:
    """One column of the matrix as a graph wants it: `values` by a category's position, and `blank` if missing."""

    column: int
    values: list[Any] | None = None
    blank: Any = None


@dataclass(frozen=True)
class Feed:
    """One input tensor of an ONNX graph. A `flat` one has no second dimension."""

    name: str
    sources: list[Source]
    dtype: str = "float64"
    flat: bool = False


@dataclass(frozen=True)
class OnnxExport:
    """A graph whose `output` tensor holds probabilities. The risk is the sum of its `positive` columns.

    A sequence model has a second graph, which `summarise` runs on each row's readings. Its result follows the inputs.
    """

    graph: bytes
    feeds: list[Feed]
    output: str
    positive: list[int]
    summarise: Callable[[np.ndarray], np.ndarray] | None = None


class Predictor(Protocol):
    """`typical` holds rows that the model can score, spread evenly from the lowest risk to the highest."""

    @property
    def description(self) -> str:
        """A phrase for the model card, such as "XGBoost, 200 trees of depth 4"."""

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Each row's risk, or NaN where the model cannot score it."""

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        """The methods that may fit, the best first. The last always does."""

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        """Raises `NoCopy` if there can be none."""


class Learner(Protocol):
    def fit(self, matrix: Matrix, outcome: np.ndarray, weights: np.ndarray, seed: int) -> Predictor:
        """Fit on one thread, so that the result does not depend on the number of jobs."""
