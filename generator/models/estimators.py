"""The last step of a pipeline: what it is called, how it is explained, and its ONNX graph."""

import re
import warnings
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from scipy import sparse

from generator.models.errors import BAD_INPUT_ERRORS, NoOnnxCopy, UnsupportedStep
from generator.models.explain.tree_shap import tree_explainer
from generator.models.onnx.graphs import OPSET, linear_graph, tree_graph
from generator.models.onnx.runtime import check_in_browser
from generator.models.protocols import Explainer, Unit
from generator.models.trees import Ensemble, from_scikit_learn, member_trees

TREE_UNITS = {
    "DecisionTreeClassifier": Unit.PROBABILITY,
    "RandomForestClassifier": Unit.PROBABILITY,
    "ExtraTreesClassifier": Unit.PROBABILITY,
    "GradientBoostingClassifier": Unit.LOG_ODDS,
    "HistGradientBoostingClassifier": Unit.LOG_ODDS,
}


class Estimator:
    """This wraps a fitted classifier with scikit-learn's interface. `prepared` is some rows as it receives them."""

    def __init__(self, fitted: Any) -> None:
        self.fitted, self._class_name = fitted, type(fitted).__name__

    @property
    def description(self) -> str:
        words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda letter: f" {letter[0].lower()}", self._class_name)
        depths = self._depths()
        if len(depths) < 2:
            return words
        return f"{words.removesuffix(' classifier')}, {len(depths)} trees of depth {max(depths)}"

    @property
    def prediction_cost(self) -> float:
        """Returns roughly how many times longer a prediction takes than that of a small pipeline."""
        compared_with = getattr(self.fitted, "n_samples_fit_", 0) + np.sum(getattr(self.fitted, "n_support_", 0))
        return compared_with / 100 + sum(self._depths()) / 2_000

    @property
    def _is_binary(self) -> bool:
        return np.shape(getattr(self.fitted, "classes_", ())) == (2,)

    def to_matrix(self, prepared: Any) -> np.ndarray:
        try:
            return np.asarray(prepared.toarray() if sparse.issparse(prepared) else prepared, dtype=float)
        except (ValueError, TypeError):
            raise UnsupportedStep from None

    def ensemble(self, prepared: Any) -> Ensemble | None:
        """Returns its trees, if their leaves add up to the second class's probability or log-odds."""
        unit = TREE_UNITS.get(self._class_name)
        # With categories of its own, such a model reorders and recodes its inputs before they reach the trees.
        if unit is None or not self._is_binary or getattr(self.fitted, "is_categorical_", None) is not None:
            return None
        ensemble = Ensemble(from_scikit_learn(self.fitted), unit)
        if unit == Unit.PROBABILITY:
            return ensemble
        return ensemble.with_offset_for(self.to_matrix(prepared)[0], self.fitted.decision_function(prepared)[0])

    def explainer(self, prepared: Any) -> Explainer | None:
        """Returns an exact method for the second of two classes, in terms of the prepared columns, if there is one."""
        if ensemble := self.ensemble(prepared):
            return tree_explainer(ensemble)
        slopes = getattr(self.fitted, "coef_", None)
        if not (self._is_binary and isinstance(slopes, np.ndarray) and hasattr(self.fitted, "decision_function")):
            return None
        return linear_explainer(slopes.ravel(), self.to_matrix(prepared), self.fitted.decision_function(prepared))

    def graph(self, prepared: Any) -> onnx.ModelProto:
        """Returns an ONNX graph from the prepared columns to each class's probability."""
        if ensemble := self.ensemble(prepared):
            return tree_graph(ensemble, prepared.shape[1])
        if self._class_name in ("LogisticRegression", "LogisticRegressionCV"):
            return linear_graph(self.to_matrix(self.fitted.coef_), self.fitted.intercept_)
        return convert_with_skl2onnx(self.fitted, [("prepared", False, prepared.shape[1])])

    def _depths(self) -> list[int]:
        if self._class_name not in TREE_UNITS:
            return []
        if hasattr(self.fitted, "_predictors"):
            return [tree.get_max_depth() for trees in self.fitted._predictors for tree in trees]
        return [tree.max_depth for tree in member_trees(self.fitted)]


def linear_explainer(
    slopes: np.ndarray, typical: np.ndarray, log_odds: np.ndarray, missing_code: float = np.nan
) -> Explainer | None:
    """Returns linear SHAP against the `typical` rows, which have these `log_odds`. A missing value counts as 0."""
    if len(slopes) != typical.shape[1]:
        return None

    def filled(rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.where(rows == missing_code, 0, rows), copy=False)

    baseline, means = float(np.mean(log_odds, dtype=float)), filled(typical).mean(axis=0)
    return Explainer(Unit.LOG_ODDS, "exact linear SHAP", lambda rows: (baseline, (filled(rows) - means) * slopes))


def convert_with_skl2onnx(estimator: Any, inputs: list[tuple[str, bool, int]]) -> onnx.ModelProto:
    """Returns a graph that a browser can open. Each input has a name, holds text or not, and has a width."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    if not type(last).__module__.startswith("sklearn."):
        raise UnsupportedStep
    # The converter's warnings concern its own workings; its result is checked on every row.
    with warnings.catch_warnings(action="ignore"):
        try:
            from skl2onnx import convert_sklearn
            from skl2onnx.common.data_types import FloatTensorType, StringTensorType
        except ImportError:
            raise NoOnnxCopy(
                "Only skl2onnx might copy this model for a browser, and it is absent or does not work with the "
                "installed scikit-learn."
            ) from None
        types = [(name, (StringTensorType if text else FloatTensorType)([None, width])) for name, text, width in inputs]
        opsets = {"": OPSET, "ai.onnx.ml": 2}
        try:
            graph = convert_sklearn(deepcopy(estimator), "risk", types, target_opset=opsets, options={"zipmap": False})
        # It raises NameError for a model that takes no `zipmap`, which is any that it does not know as a classifier.
        except (*BAD_INPUT_ERRORS, NameError):
            raise UnsupportedStep from None
    check_in_browser(graph.SerializeToString())
    return graph
