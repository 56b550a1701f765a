"""XGBoost models. Importing this module takes a second, so callers import it where they use it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xgboost

from generator.models.graphs import tree_graph
from generator.models.protocols import Explainer, OnnxExport
from generator.models.terms import export_of
from generator.models.tree_shap import tree_explainer
from generator.models.trees import Ensemble, from_xgboost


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
        return self.booster.inplace_predict(matrix, validate_features=False, missing=self.blank).astype(float)

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        return [tree_explainer(self.ensemble)]

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        width = self.booster.num_features()
        return export_of(tree_graph(self.ensemble, width), width, [1])
