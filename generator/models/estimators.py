"""The last step of a pipeline: what it is called, how it is explained, and its ONNX graph."""

import re
import warnings
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import pandas as pd
from scipy import sparse

from generator.models.graphs import linear_graph, tree_graph
from generator.models.protocols import Explainer, Unit
from generator.models.terms import OPSET, Term, behind
from generator.models.tree_shap import tree_explainer
from generator.models.trees import Ensemble, from_scikit_learn, members_trees
from generator.models.xgboost_categories import completed, stored_categories

TREE_UNITS: dict[str, Unit] = {
    "DecisionTreeClassifier": "probability",
    "RandomForestClassifier": "probability",
    "ExtraTreesClassifier": "probability",
    "GradientBoostingClassifier": "log-odds",
    "HistGradientBoostingClassifier": "log-odds",
}


def is_xgboost(estimator: Any) -> bool:
    return hasattr(estimator, "get_booster")


def has_boosted_trees(estimator: Any) -> bool:
    return is_xgboost(estimator) and estimator.booster != "gblinear"


def as_numbers(prepared: Any, estimator: Any) -> np.ndarray:
    """What a step passes on, as a plain matrix in which a category is its position in the estimator's order."""
    if sparse.issparse(prepared):
        return prepared.toarray().astype(float, copy=False)
    if not isinstance(prepared, pd.DataFrame):
        return np.asarray(prepared, dtype=float)
    orders = stored_categories(estimator) if is_xgboost(estimator) else [None] * prepared.shape[1]
    columns = []
    for (_, column), order in zip(prepared.items(), orders, strict=True):
        if isinstance(column.dtype, pd.CategoricalDtype) and is_xgboost(estimator):
            order = order and completed(order, column.cat.categories)
            column = (column.cat.set_categories(order) if order else column).cat.codes.replace(-1, np.nan)
        columns.append(column.astype(float).to_numpy())
    return np.column_stack(columns)


def describe_estimator(estimator: Any) -> str:
    if has_boosted_trees(estimator):
        return _boosted(estimator, None).description
    if is_xgboost(estimator):
        return "XGBoost, linear"
    name = type(estimator).__name__
    words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda letter: f" {letter[0].lower()}", name)
    depths = _tree_depths(estimator)
    if len(depths) < 2:
        return words
    return f"{words.removesuffix(' classifier')}, {len(depths)} trees of depth {max(depths)}"


def slowness_of(estimator: Any) -> float:
    """Roughly how many times longer a prediction takes than that of a small pipeline."""
    compared_with = getattr(estimator, "n_samples_fit_", 0) + np.sum(getattr(estimator, "n_support_", 0))
    return compared_with / 100 + sum(_tree_depths(estimator)) / 2_000


def explainer_of(estimator: Any, prepared: Any) -> Explainer | None:
    """For the second of two classes, in terms of the estimator's own inputs, of which `prepared` is a sample."""
    typical = as_numbers(prepared, estimator)
    if ensemble := _ensemble(estimator, prepared):
        return tree_explainer(ensemble)
    if not hasattr(estimator, "coef_"):
        return None
    margins = (
        estimator.predict(prepared, output_margin=True)
        if is_xgboost(estimator)
        else estimator.decision_function(prepared)
    )
    baseline, slopes = float(np.mean(margins, dtype=float)), np.ravel(estimator.coef_)
    means = np.nan_to_num(typical).mean(axis=0)
    return Explainer("log-odds", "exact linear SHAP", lambda rows: (baseline, (np.nan_to_num(rows) - means) * slopes))


def graph_of(estimator: Any, prepared: Any) -> onnx.ModelProto:
    width = prepared.shape[1]
    if ensemble := _ensemble(estimator, prepared):
        return tree_graph(ensemble, width)
    if is_xgboost(estimator):
        return _linear_booster_graph(estimator, width)
    if type(estimator).__name__.startswith("LogisticRegression"):
        return linear_graph(estimator.coef_, estimator.intercept_)
    from skl2onnx.common.data_types import FloatTensorType

    return converted(estimator, [("prepared", FloatTensorType([None, width]))])


def converted(estimator: Any, inputs: list[tuple[str, Any]]) -> onnx.ModelProto:
    from skl2onnx import convert_sklearn

    # The converter's warnings concern its own workings; its result is checked on every row.
    with warnings.catch_warnings(action="ignore"):
        opsets = {"": OPSET, "ai.onnx.ml": 2}
        return convert_sklearn(deepcopy(estimator), "risk", inputs, target_opset=opsets, options={"zipmap": False})


def _linear_booster_graph(estimator: Any, width: int) -> onnx.ModelProto:
    """It is a logistic regression in which a missing value counts as 0."""
    intercept = estimator.predict(np.zeros((1, width)), output_margin=True, validate_features=False)
    terms = [Term(column, 0.0, slope=1.0, blank=estimator.missing) for column in range(width)]
    return behind(terms, width, linear_graph(estimator.coef_[None], intercept), "zeros")


def _boosted(estimator: Any, prepared: Any) -> Any:
    from generator.models.boosted import BoostedTrees

    # XGBoost takes the zeros that a sparse matrix leaves out for missing values.
    return BoostedTrees.inside(estimator, 0.0 if sparse.issparse(prepared) else estimator.missing)


def _ensemble(estimator: Any, prepared: Any) -> Ensemble | None:
    unit = TREE_UNITS.get(type(estimator).__name__)
    if len(estimator.classes_) != 2:
        return None
    if has_boosted_trees(estimator):
        return _boosted(estimator, prepared).ensemble
    # With categories of its own, such a model reorders and recodes its inputs before they reach the trees.
    if unit is None or getattr(estimator, "is_categorical_", None) is not None:
        return None
    ensemble = Ensemble(from_scikit_learn(estimator), unit)
    if unit == "probability":
        return ensemble
    return ensemble.through(as_numbers(prepared, estimator)[0], estimator.decision_function(prepared)[0])


def _tree_depths(estimator: Any) -> list[int]:
    if type(estimator).__name__ not in TREE_UNITS:
        return []
    if hasattr(estimator, "_predictors"):
        return [tree.get_max_depth() for trees in estimator._predictors for tree in trees]
    return [tree.max_depth for tree in members_trees(estimator)]
