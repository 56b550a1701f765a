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


@dataclass(frozen=True)
class BoostedTrees:
    """This is the predictor for an XGBoost model that was trained here."""

    booster: xgboost.Booster

    @cached_property
    def _ensemble(self) -> Ensemble:
        return from_xgboost(self.booster)

    @property
    def description(self) -> str:
        return f"XGBoost, {self._ensemble.size}"

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        inputs = matrix[:, : self.booster.num_features()]
        return self.booster.inplace_predict(inputs, validate_features=False).astype(float)

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        return [tree_explainer(self._ensemble)]

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        return export_of(tree_graph(self._ensemble, self.booster.num_features()), [1])


def train_xgboost(settings: dict[str, Any], matrix: Matrix, outcome: np.ndarray, weights: np.ndarray) -> BoostedTrees:
    classifier = xgboost.XGBClassifier(**settings)
    # A few steps would still wake a thread on every core. XGBoost's own global limit is never lifted again.
    with OPENMP.limit(limits=1), xgboost.config_context(verbosity=classifier.verbosity):
        columns = {"feature_types": classifier.feature_types, "feature_weights": settings.get("feature_weights")}
        options: dict[str, Any] = {"enable_categorical": True, "nthread": 1}
        if classifier.tree_method in (None, "auto", "hist"):
            reader = _BatchReader(matrix, outcome, weights, columns)
            rows: xgboost.DMatrix = xgboost.QuantileDMatrix(reader, max_bin=classifier.max_bin, **options)
        else:
            rows = xgboost.DMatrix(np.asarray(matrix, np.float32), outcome, weight=weights, **columns, **options)
        params = classifier.get_xgb_params()
        params.pop("feature_weights", None)
        return BoostedTrees(xgboost.train(params, rows, classifier.get_num_boosting_rounds()))


class _BatchReader(xgboost.DataIter):
    def __init__(self, matrix: Matrix, outcome: np.ndarray, weights: np.ndarray, columns: dict[str, Any]) -> None:
        super().__init__()
        self.batches = list(batches(len(matrix), matrix.shape[1], CELLS_AT_ONCE))
        # It is read several times over, so one that is small enough is built only once.
        self.matrix = np.asarray(matrix, np.float32) if len(self.batches) == 1 else matrix
        self.outcome, self.weights, self.columns = outcome, weights, columns
        self.reset()

    def reset(self) -> None:
        self.waiting = iter(self.batches)

    def next(self, input_data: Callable[..., None]) -> bool:
        if (rows := next(self.waiting, None)) is None:
            return False
        part = self.matrix.take(np.r_[rows]) if isinstance(self.matrix, EncodedMatrix) else self.matrix[rows]
        input_data(
            data=np.asarray(part, np.float32), label=self.outcome[rows], weight=self.weights[rows], **self.columns
        )
        return True
