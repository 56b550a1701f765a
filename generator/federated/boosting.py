"""XGBoost by bagging: in each round, every hospital adds trees to the shared model, and the additions are averaged."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from scipy.special import expit

from generator.federated.messages import AgreedInput, Grow, Tree, Trees
from generator.federated.rows import Rows
from generator.stats.rounding import FEWEST_PEOPLE, STEP, significant_figures

TREE_SETTINGS = ("subsample", "colsample_bytree", "reg_lambda", "min_child_weight", "gamma")


class Grower:
    """A hospital's part. XGBoost sees only which agreed cuts a value lies between, so it can split nowhere else."""

    def __init__(self, rows: Rows, request: Grow) -> None:
        self.rows, self.grown = rows, 0
        self.cuts = [cuts for agreed in request.inputs for cuts in _column_cuts(agreed)]
        # The saved model compares in single precision.
        self.design = rows.encode(request.inputs).astype(np.float32)
        bins = [np.digitize(self.design[:, at], np.array(cuts, np.float32)) for at, cuts in enumerate(self.cuts)]
        self.matrix = xgboost.DMatrix(np.column_stack(bins), rows.outcome, nthread=1)
        self.margin = np.full(len(self.design), request.intercept)

    def grow(self, request: Grow) -> Trees:
        for tree in request.added:
            self.margin += predict(tree, self.design)
        margin, trees = self.margin.copy(), []
        for _ in range(request.count):
            trees.append(self._next_tree(margin))
            margin += predict(trees[-1], self.design)
        return Trees(trees=trees)

    def _next_tree(self, margin: np.ndarray) -> Tree:
        self.grown += 1
        params, risk = self.rows.terms.params, expit(margin)
        settings: dict[str, Any] = {key: params[key] for key in TREE_SETTINGS}
        # This steers XGBoost from splits that would only be pruned.
        least = FEWEST_PEOPLE * np.sum(risk * (1 - risk)) / min(risk.sum(), (1 - risk).sum()) * params["subsample"]
        settings["min_child_weight"] = max(settings["min_child_weight"], least)
        settings |= {"objective": "binary:logistic", "max_depth": int(params["max_depth"]), "base_score": 0.5}
        self.matrix.set_base_margin(margin)
        booster = xgboost.train(settings | {"nthread": 1, "seed": self.rows.seed + self.grown}, self.matrix, 1)
        return _Pruning(self, risk).tree(json.loads(booster.get_dump(dump_format="json")[0]), np.arange(len(risk)))


@dataclass(frozen=True)
class _Pruning:
    grower: Grower
    risk: np.ndarray

    def tree(self, node: dict[str, Any], reached: np.ndarray) -> Tree:
        """Keeps a split only if both sides have enough cases and others. A leaf's value is from all of its rows."""
        rows, people = self.grower.rows, STEP * round(self.grower.rows.count(reached) / STEP)
        if "children" in node:
            column = int(node["split"].removeprefix("f"))
            cut = self.grower.cuts[column][int(np.ceil(node["split_condition"])) - 1]
            is_below = self.grower.design[reached, column] < np.float32(cut)
            is_case = rows.outcome[reached] == 1
            cells = [reached[side & kind] for side in (is_below, ~is_below) for kind in (is_case, ~is_case)]
            if min(map(rows.count, cells)) >= FEWEST_PEOPLE:
                children = {child["nodeid"]: child for child in node["children"]}
                below = self.tree(children[node["yes"]], reached[is_below])
                above = self.tree(children[node["no"]], reached[~is_below])
                return Tree(people=people, column=column, cut=cut, below=below, above=above)
        params, risk = rows.terms.params, self.risk[reached]
        step = np.sum(rows.outcome[reached] - risk) / (np.sum(risk * (1 - risk)) + params["reg_lambda"])
        return Tree(people=people, value=float(significant_figures(params["learning_rate"] * step)))


def predict(tree: Tree, design: np.ndarray) -> np.ndarray:
    if not (tree.below and tree.above):
        return np.full(len(design), tree.value)
    is_below = design[:, tree.column] < np.float32(tree.cut)
    return np.where(is_below, predict(tree.below, design), predict(tree.above, design))


def scaled(tree: Tree, share: float) -> Tree:
    if not (tree.below and tree.above):
        return tree.model_copy(update={"value": tree.value * share})
    return tree.model_copy(update={"below": scaled(tree.below, share), "above": scaled(tree.above, share)})


def _column_cuts(agreed: AgreedInput) -> Iterator[list[float]]:
    yield [0.5] if agreed.categories else agreed.cuts
    yield from [[0.5]] * (agreed.width - 1)
