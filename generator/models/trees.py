"""Decision trees in one form, whichever library grew them."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from generator.models.protocols import Unit


@dataclass(frozen=True)
class Tree:
    """Each list is by node. A number below `cuts` goes left, and so does a category that is not in `go_right`.

    A leaf's `left` is negative. `covers` is the training weight that reached each node.
    """

    left: list[int]
    right: list[int]
    features: list[int]
    cuts: np.ndarray  # in the precision in which the model compares numbers
    missing_left: list[bool]
    covers: np.ndarray
    values: np.ndarray  # in the precision in which it adds leaves up
    go_right: dict[int, list[int]] = field(default_factory=dict)

    @cached_property
    def paths(self) -> dict[int, tuple[int, ...]]:
        """Returns the splits above each leaf, with the leaves from left to right."""
        found, waiting = {}, [(0, tuple[int, ...]())]
        while waiting:
            node, path = waiting.pop()
            if self.left[node] < 0:
                found[node] = path
            else:
                waiting += [(child[node], (*path, node)) for child in (self.right, self.left)]
        return found

    @cached_property
    def depth(self) -> int:
        return max(map(len, self.paths.values()))

    @property
    def average(self) -> float:
        leaves = list(self.paths)
        return float(np.average(self.values[leaves].astype(float), weights=np.maximum(self.covers[leaves], 1e-300)))

    def leaf(self, columns: np.ndarray) -> int:
        """Returns the leaf that a single row reaches."""
        node = 0
        while self.left[node] >= 0:
            node = self.right[node] if self.departs(node, columns)[0] == self.missing_left[node] else self.left[node]
        return node

    def departs(self, node: int, columns: np.ndarray) -> np.ndarray:
        """Returns whether each row goes the other way from a missing value at this split."""
        column, missing_left = columns[self.features[node]], self.missing_left[node]
        if node not in self.go_right:
            return column >= self.cuts[node] if missing_left else column < self.cuts[node]
        # One answer for each category, then for any higher code, a missing value and a negative code.
        other = max(self.go_right[node], default=0) + 1
        answers = np.full(other + 3, not missing_left)
        answers[self.go_right[node]], answers[-2] = missing_left, False
        return answers.take(np.fmin(column.clip(-1, other), other + 1).astype(np.intp))


@dataclass(frozen=True)
class Ensemble:
    """An ensemble is a model that adds `offset` to the sum of its leaves.

    `missing_code` stands for a missing value, beside NaN: one for all columns, or one for each.
    """

    trees: list[Tree]
    unit: Unit
    offset: float = 0.0
    missing_code: float | np.ndarray = np.nan

    @property
    def size(self) -> str:
        return f"{len(self.trees)} trees of depth {max(tree.depth for tree in self.trees)}"

    def with_offset_for(self, row: np.ndarray, total: float) -> "Ensemble":
        """Returns the ensemble with the offset at which this row gets this total."""
        column = np.where(row == self.missing_code, np.nan, row).astype(self.trees[0].cuts.dtype)[:, None]
        return replace(self, offset=float(total) - sum(float(tree.values[tree.leaf(column)]) for tree in self.trees))


def breadth_first(root: dict[str, Any], left: str, right: str) -> list[dict[str, Any]]:
    """Lists the nodes of a tree whose children are nested under these keys. Split k's are at 2k + 1 and 2k + 2."""
    nodes = [root]
    for node in nodes:
        if left in node:
            nodes.extend([node[left], node[right]])
    return nodes


def from_xgboost(booster: Any, missing_code: float = np.nan) -> Ensemble:
    saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    model = saved.get("gbtree", saved)["model"]
    # DART's weights moved into the model in XGBoost 3.3.
    weights = saved.get("weight_drop") or model.get("weight_drop") or [1.0] * len(model["trees"])
    trees = [_from_xgboost_tree(tree, weight) for tree, weight in zip(model["trees"], weights, strict=True)]
    unknown = np.full((1, booster.num_features()), np.nan)
    margin = booster.inplace_predict(unknown, predict_type="margin", validate_features=False)[0]
    return Ensemble(trees, Unit.LOG_ODDS, missing_code=missing_code).with_offset_for(unknown[0], margin)


def _from_xgboost_tree(tree: dict[str, Any], weight: float) -> Tree:
    # A leaf keeps its value where a split keeps its cut.
    cuts = np.array(tree["split_conditions"], dtype=np.float32)
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    return Tree(
        *(tree["left_children"], tree["right_children"], tree["split_indices"]),
        cuts,
        list(map(bool, tree["default_left"])),
        np.array(tree["sum_hessian"], dtype=float),
        np.where(np.less(tree["left_children"], 0), cuts, 0) * np.float32(weight),
        {node: tree["categories"][start : start + size] for node, start, size in spans},
    )


def from_scikit_learn(estimator: Any) -> list[Tree]:
    """Returns trees that add up to the second class's probability or, but for a constant, to boosted log-odds."""
    if hasattr(estimator, "_predictors"):
        return [_from_histogram_tree(tree.nodes) for trees in estimator._predictors for tree in trees]
    members = member_trees(estimator)
    share = getattr(estimator, "learning_rate", 1 / len(members))
    return [
        Tree(
            tree.children_left.tolist(),
            tree.children_right.tolist(),
            tree.feature.tolist(),
            just_above(tree.threshold, np.float32),
            tree.missing_go_to_left.astype(bool).tolist(),
            tree.weighted_n_node_samples,
            tree.value[:, 0, -1] * share,
        )
        for tree in members
    ]


def member_trees(estimator: Any) -> list[Any]:
    return [member.tree_ for member in np.ravel(getattr(estimator, "estimators_", [estimator]))]


def _from_histogram_tree(nodes: np.ndarray) -> Tree:
    return Tree(
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)).tolist(),
        nodes["right"].tolist(),
        nodes["feature_idx"].tolist(),
        just_above(nodes["num_threshold"], np.float64),
        nodes["missing_go_to_left"].astype(bool).tolist(),
        nodes["count"].astype(float),
        nodes["value"],
    )


def just_above(thresholds: np.ndarray, precision: type) -> np.ndarray:
    """Returns the cuts of a library that sends a value equal to its threshold to the left."""
    nearest: np.ndarray = thresholds.astype(precision)
    return np.where(nearest > thresholds, nearest, np.nextafter(nearest, precision(np.inf)))
