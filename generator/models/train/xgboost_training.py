"""Training XGBoost as `XGBClassifier.fit` does, with less memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xgboost
from threadpoolctl import ThreadpoolController

from generator.models.explain.tree_shap import tree_explainer
from generator.models.inputs import EncodedMatrix, Matrix, batches
from generator.models.onnx.graphs import export_of, tree_graph
from generator.models.protocols import Explainer, OnnxExport
from generator.models.trees import Ensemble, from_xgboost

# A larger matrix is read in batches of this size.
CELLS_AT_ONCE = 20_000_000
OPENMP = ThreadpoolController().select(user_api="openmp")


def boosted(settings: dict[str, Any], matrix: Matrix, outcome: np.ndarray, weights: np.ndarray) -> xgboost.Booster:
    classifier = xgboost.XGBClassifier(**settings)
    # A few steps would still wake a thread on every core. XGBoost's own global limit is never lifted again.
    with OPENMP.limit(limits=1), xgboost.config_context(verbosity=classifier.verbosity):
        about = {"feature_types": classifier.feature_types, "feature_weights": settings.get("feature_weights")}
        options: dict[str, Any] = {"enable_categorical": True, "nthread": 1}
        if classifier.tree_method not in (None, "auto", "hist"):
            rows = xgboost.DMatrix(np.asarray(matrix, np.float32), outcome, weight=weights, **about, **options)
        else:
            reader = _Reader(matrix, outcome, weights, about)
            rows = xgboost.QuantileDMatrix(reader, max_bin=classifier.max_bin, **options)
        params = classifier.get_xgb_params()
        params.pop("feature_weights", None)
        return xgboost.train(params, rows, classifier.get_num_boosting_rounds())


class _Reader(xgboost.DataIter):
    def __init__(self, matrix: Matrix, outcome: np.ndarray, weights: np.ndarray, about: dict[str, Any]) -> None:
        super().__init__()
        self.matrix, self.outcome, self.weights, self.about = matrix, outcome, weights, about
        self.parts, self.given = list(batches(len(matrix), matrix.shape[1], CELLS_AT_ONCE)), 0
        # It is read several times over, so one that is small enough is built only once.
        if len(self.parts) == 1:
            self.matrix = np.asarray(matrix, np.float32)

    def next(self, input_data: Callable[..., None]) -> bool:
        if self.given == len(self.parts):
            return False
        rows, self.given = self.parts[self.given], self.given + 1
        part = self.matrix.take(np.r_[rows]) if isinstance(self.matrix, EncodedMatrix) else self.matrix[rows]
        input_data(data=np.asarray(part, np.float32), label=self.outcome[rows], weight=self.weights[rows], **self.about)
        return True

    def reset(self) -> None:
        self.given = 0


@dataclass(frozen=True)
class BoostedTrees:
    """`blank` is a number that stands for a missing value, beside NaN."""

    booster: xgboost.Booster
    blank: float = np.nan

    @cached_property
    def ensemble(self) -> Ensemble:
        unknown = np.full((1, self.booster.num_features()), np.nan)
        margin = self.booster.inplace_predict(unknown, predict_type="margin", validate_features=False)[0]
        return Ensemble(from_xgboost(self.booster), "log-odds", blank=self.blank).through(unknown[0], margin)

    @property
    def description(self) -> str:
        return f"XGBoost, {self.ensemble.size}"

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        matrix = matrix[:, : self.booster.num_features()]
        return self.booster.inplace_predict(matrix, validate_features=False, missing=self.blank).astype(float)

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        return [tree_explainer(self.ensemble)]

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        width = self.booster.num_features()
        return export_of(tree_graph(self.ensemble, width), width, [1])
