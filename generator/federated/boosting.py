"""XGBoost by bagging: in each round, every hospital adds trees to the shared model, and the additions are averaged.

The trees never see a patient's own outcome, but only what `smoothing.py` allows.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from scipy.special import expit

from generator.federated.messages import AgreedInput, Expect, Grow, Sums, Tree, Trees
from generator.federated.rows import Rows
from generator.federated.smoothing import Outcomes
from generator.stats.rounding import FEWEST_PEOPLE, STEP, significant_figures

# This share of the trees finds which inputs matter.
BROAD_SHARE = 0.1
TREE_SETTINGS = ("subsample", "colsample_bytree", "reg_lambda", "min_child_weight", "gamma")


class Grower:
    """A hospital's part. XGBoost sees only which agreed cuts a value lies between, so it can split nowhere else."""

    def __init__(self, rows: Rows, request: Grow) -> None:
        self.rows, self.grown = rows, 0
        self.cuts = [cuts for agreed in request.inputs for cuts in _column_cuts(agreed)]
        # The saved model compares in single precision.
        self.design = rows.encode(request.inputs).astype(np.float32)
        bins = [np.digitize(self.design[:, at], np.array(cuts, np.float32)) for at, cuts in enumerate(self.cuts)]
        self.matrix = xgboost.DMatrix(np.column_stack(bins), nthread=1)
        self.outcomes = Outcomes(np.column_stack(bins), rows.outcome, rows.people, rows.random(request.inputs))
        self.smoother, self.is_detailed = self.outcomes.broad(), False
        self.margin = np.full(len(self.design), request.intercept)

    def grow(self, request: Grow) -> Trees:
        self._add(request.added)
        if self.grown >= BROAD_SHARE * self.rows.terms.params["n_estimators"] and not self.is_detailed:
            self.smoother, self.is_detailed = self.outcomes.detailed(self.margin), True
        margin, trees = self.margin.copy(), []
        for _ in range(request.count):
            trees.append(self._next_tree(margin))
            margin += predict(trees[-1], self.design)
        return Trees(trees=trees)

    def expect(self, request: Expect) -> Sums:
        self._add(request.added)
        risk = expit(self.margin)
        return Sums(values={"cases that the model expects, and their variance": [risk.sum(), risk @ (1 - risk)]})

    def _add(self, trees: list[Tree]) -> None:
        for tree in trees:
            self.margin += predict(tree, self.design)

    def _next_tree(self, margin: np.ndarray) -> Tree:
        self.grown += 1
        params, risk = self.rows.terms.params, expit(margin)
        settings: dict[str, Any] = {key: params[key] for key in TREE_SETTINGS}
        # This steers XGBoost from most splits that would only be pruned. A leaf of high risk needs fewer rows.
        least = FEWEST_PEOPLE / 2 * np.sum(risk * (1 - risk)) / min(risk.sum(), (1 - risk).sum()) * params["subsample"]
        settings["min_child_weight"] = max(settings["min_child_weight"], least)
        settings |= {"max_depth": int(params["max_depth"]), "nthread": 1, "seed": self.rows.seed + self.grown}
        gradient, hessian = self.smoother.residual(risk), risk * (1 - risk)
        booster = xgboost.train(settings | {"base_score": 0}, self.matrix, 1, obj=lambda *_: (gradient, hessian))
        root = json.loads(booster.get_dump(dump_format="json")[0])
        return _Pruning(self, risk, gradient, hessian).tree(root, np.arange(len(risk)))


@dataclass(frozen=True)
class _Pruning:
    grower: Grower
    risk: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray

    def tree(self, node: dict[str, Any], reached: np.ndarray) -> Tree:
        """Keeps a split only if both sides have enough cases and others. A leaf's value is from all of its rows."""
        rows, people = self.grower.rows, STEP * round(self.grower.rows.count(reached) / STEP)
        if "children" in node:
            column = int(node["split"].removeprefix("f"))
            cut = self.grower.cuts[column][int(np.ceil(node["split_condition"])) - 1]
            is_below = self.grower.design[reached, column] < np.float32(cut)
            if self._is_enough(reached[is_below]) and self._is_enough(reached[~is_below]):
                children = {child["nodeid"]: child for child in node["children"]}
                below = self.tree(children[node["yes"]], reached[is_below])
                above = self.tree(children[node["no"]], reached[~is_below])
                return Tree(people=people, column=column, cut=cut, below=below, above=above)
        params = rows.terms.params
        step = -self.gradient[reached].sum() / (self.hessian[reached].sum() + params["reg_lambda"])
        return Tree(people=people, value=float(significant_figures(params["learning_rate"] * step)))

    def _is_enough(self, reached: np.ndarray) -> bool:
        """The cases are those that the blurred totals imply, since a true count could tell of one patient."""
        if not len(reached):
            return False
        share = (self.risk[reached] - self.gradient[reached]).mean()
        return self.grower.rows.count(reached) * min(share, 1 - share) >= FEWEST_PEOPLE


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
