"""The shared model as an ordinary scikit-learn pipeline in a skops file, written on each side from plain numbers."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import skops.io
import xgboost
from scipy.special import expit
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from generator.federated.messages import AgreedInput, SharedModel, Tree

NO_PARENT = 2**31 - 1


def save(model: SharedModel, path: Path) -> None:
    path.write_bytes(skops.io.dumps(pipeline_of(model)))


def pipeline_of(model: SharedModel) -> Pipeline:
    """Each step is fitted to two made-up rows, and then given the model's own numbers."""
    steps: list[tuple[Any, list[str]]] = []
    for agreed in model.inputs:
        if agreed.categories:
            categories = [[*agreed.categories, *agreed.merged]]
            encoder = OneHotEncoder(categories=categories, handle_unknown="ignore", sparse_output=False)
            steps.append((encoder, [agreed.name]))
        else:
            steps.append((SimpleImputer(), [agreed.name]))
            if agreed.blanks:
                steps.append((MissingIndicator(features="all"), [agreed.name]))
    encode = ColumnTransformer([(f"input{at}", *step) for at, step in enumerate(steps)])
    made_up = pd.DataFrame({agreed.name: [next(iter(agreed.categories), agreed.fill)] * 2 for agreed in model.inputs})
    design = encode.fit_transform(made_up)
    return Pipeline([("encode", encode), ("predict", (_boosted if model.trees else _linear)(model, design))])


def _linear(model: SharedModel, design: np.ndarray) -> LogisticRegression:
    """Returns it in the inputs' own units. A category that was never agreed scores as a blank."""
    intercept, weights = model.intercept, []
    ends = np.cumsum([agreed.width for agreed in model.inputs])[:-1]
    for agreed, own in zip(model.inputs, np.split(np.array(model.coefficients), ends), strict=True):
        shift, own = _in_own_units(agreed, own)
        intercept += shift
        weights += own.tolist()
    estimator = LogisticRegression().fit(np.zeros_like(design), [0, 1])
    estimator.coef_, estimator.intercept_ = np.array([weights]), np.array([intercept])
    return estimator


def _in_own_units(agreed: AgreedInput, own: np.ndarray) -> tuple[float, np.ndarray]:
    if not agreed.categories:
        if not agreed.is_used:
            return 0, np.append(0, own)
        return -own[0] * agreed.centre / agreed.scale, np.append(own[0] / agreed.scale, own[1:])
    commonest = own[agreed.categories.index(agreed.commonest)]
    blank = own[-1] if agreed.blanks else commonest
    return blank, np.append(own[: len(agreed.categories)], [commonest] * len(agreed.merged)) - blank


def _boosted(model: SharedModel, design: np.ndarray) -> xgboost.XGBClassifier:
    classifier = xgboost.XGBClassifier(n_estimators=1, base_score=float(expit(model.intercept)), n_jobs=1)
    saved = json.loads(classifier.fit(design, [0, 1]).get_booster().save_raw("json"))
    forest, count = saved["learner"]["gradient_booster"]["model"], len(model.trees)
    forest["trees"] = [_as_xgboost(tree, forest["trees"][0] | {"id": at}) for at, tree in enumerate(model.trees)]
    forest |= {"tree_info": [0] * count, "iteration_indptr": list(range(count + 1))}
    forest["gbtree_model_param"]["num_trees"] = str(count)
    classifier = xgboost.XGBClassifier(n_estimators=count, n_jobs=1)
    classifier.load_model(bytearray(json.dumps(saved).encode()))
    return classifier


def _as_xgboost(tree: Tree, template: dict[str, Any]) -> dict[str, Any]:
    nodes, parents, left = [tree], [NO_PARENT], []
    for at, node in enumerate(nodes):
        left.append(len(nodes) if node.below and node.above else -1)
        if node.below and node.above:
            nodes += [node.below, node.above]
            parents += [at, at]
    # Explanations need the two sides to add up, which rounded counts do not.
    covers = [float(node.people) for node in nodes]
    for at in reversed(range(len(nodes))):
        if left[at] > 0:
            covers[at] = covers[left[at]] + covers[left[at] + 1]
    return template | {
        "tree_param": template["tree_param"] | {"num_nodes": str(len(nodes))},
        "parents": parents,
        "left_children": left,
        "right_children": [child + 1 if child > 0 else -1 for child in left],
        "split_indices": [node.column for node in nodes],
        "split_conditions": [float(node.cut if node.below else node.value) for node in nodes],
        "base_weights": [float(node.value) for node in nodes],
        "sum_hessian": covers,
        "loss_changes": [0.0] * len(nodes),
        "default_left": [0] * len(nodes),
        "split_type": [0] * len(nodes),
    }
