"""The last step of a pipeline: what it is called, how it is explained, and its ONNX graph."""

import re
import warnings
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from scipy import sparse

from generator.models.errors import MISFITS, NoCopy, Opaque
from generator.models.explain.tree_shap import tree_explainer
from generator.models.onnx.graphs import OPSET, linear_graph, tree_graph
from generator.models.onnx.runtime import check_in_browser
from generator.models.protocols import Explainer, Unit
from generator.models.trees import Ensemble, from_scikit_learn, members_trees

TREE_UNITS: dict[str, Unit] = {
    "DecisionTreeClassifier": "probability",
    "RandomForestClassifier": "probability",
    "ExtraTreesClassifier": "probability",
    "GradientBoostingClassifier": "log-odds",
    "HistGradientBoostingClassifier": "log-odds",
}


class Estimator:
    """A fitted classifier with scikit-learn's interface. `prepared` is always some rows as it receives them."""

    def __init__(self, fitted: Any) -> None:
        self.fitted = fitted

    @property
    def description(self) -> str:
        name = type(self.fitted).__name__
        words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda letter: f" {letter[0].lower()}", name)
        depths = self._depths()
        if len(depths) < 2:
            return words
        return f"{words.removesuffix(' classifier')}, {len(depths)} trees of depth {max(depths)}"

    @property
    def slowness(self) -> float:
        """Roughly how many times longer a prediction takes than that of a small pipeline."""
        compared_with = getattr(self.fitted, "n_samples_fit_", 0) + np.sum(getattr(self.fitted, "n_support_", 0))
        return compared_with / 100 + sum(self._depths()) / 2_000

    @property
    def is_binary(self) -> bool:
        return np.shape(getattr(self.fitted, "classes_", ())) == (2,)

    def numbers(self, prepared: Any) -> np.ndarray:
        """The rows as a plain matrix."""
        try:
            return np.asarray(prepared.toarray() if sparse.issparse(prepared) else prepared, dtype=float)
        except (ValueError, TypeError):
            raise Opaque from None

    def ensemble(self, prepared: Any) -> Ensemble | None:
        """Its trees, if their leaves add up to the second class's probability or log-odds."""
        unit = TREE_UNITS.get(type(self.fitted).__name__)
        # With categories of its own, such a model reorders and recodes its inputs before they reach the trees.
        if unit is None or not self.is_binary or getattr(self.fitted, "is_categorical_", None) is not None:
            return None
        ensemble = Ensemble(from_scikit_learn(self.fitted), unit)
        if unit == "probability":
            return ensemble
        return ensemble.through(self.numbers(prepared)[0], self.fitted.decision_function(prepared)[0])

    def explainer(self, prepared: Any) -> Explainer | None:
        """For the second of two classes, in terms of its own inputs."""
        if ensemble := self.ensemble(prepared):
            return tree_explainer(ensemble)
        slopes = getattr(self.fitted, "coef_", None)
        if not (self.is_binary and isinstance(slopes, np.ndarray) and hasattr(self.fitted, "decision_function")):
            return None
        return linear_explainer(slopes.ravel(), self.numbers(prepared), self.fitted.decision_function(prepared))

    def graph(self, prepared: Any) -> onnx.ModelProto:
        if ensemble := self.ensemble(prepared):
            return tree_graph(ensemble, prepared.shape[1])
        if type(self.fitted).__name__ in ("LogisticRegression", "LogisticRegressionCV"):
            return linear_graph(self.numbers(self.fitted.coef_), self.fitted.intercept_)
        return converted(self.fitted, [("prepared", False, prepared.shape[1])])

    def _depths(self) -> list[int]:
        if type(self.fitted).__name__ not in TREE_UNITS:
            return []
        if hasattr(self.fitted, "_predictors"):
            return [tree.get_max_depth() for trees in self.fitted._predictors for tree in trees]
        return [tree.max_depth for tree in members_trees(self.fitted)]


def linear_explainer(slopes: np.ndarray, typical: np.ndarray, margins: np.ndarray) -> Explainer | None:
    """`margins` are the log-odds of the `typical` rows. A missing value counts as 0."""
    if len(slopes) != typical.shape[1]:
        return None
    baseline, means = float(np.mean(margins, dtype=float)), np.nan_to_num(typical).mean(axis=0)
    return Explainer("log-odds", "exact linear SHAP", lambda rows: (baseline, (np.nan_to_num(rows) - means) * slopes))


def converted(estimator: Any, inputs: list[tuple[str, bool, int]]) -> onnx.ModelProto:
    """By skl2onnx. Each input has a name, holds text or not, and is so many columns wide."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    if not type(last).__module__.startswith("sklearn."):
        raise Opaque
    # The converter's warnings concern its own workings; its result is checked on every row.
    with warnings.catch_warnings(action="ignore"):
        try:
            from skl2onnx import convert_sklearn
            from skl2onnx.common.data_types import FloatTensorType, StringTensorType
        except ImportError:
            raise NoCopy(
                "Only skl2onnx might copy this model for a browser, and it is absent or does not work with the "
                "installed scikit-learn."
            ) from None
        kinds = [(name, (StringTensorType if text else FloatTensorType)([None, width])) for name, text, width in inputs]
        opsets = {"": OPSET, "ai.onnx.ml": 2}
        try:
            graph = convert_sklearn(deepcopy(estimator), "risk", kinds, target_opset=opsets, options={"zipmap": False})
        # It raises NameError for a model that takes no `zipmap`, which is any that it does not know as a classifier.
        except (*MISFITS, NameError):
            raise Opaque from None
    check_in_browser(graph.SerializeToString())
    return graph
