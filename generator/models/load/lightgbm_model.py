"""A LightGBM model."""

import re
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from generator.models.errors import UnusableModel, first_line
from generator.models.load.boosters import CodedBooster, categories_error, recorded_mapping
from generator.models.load.category_mapping import InputColumn, ValueMapping
from generator.models.protocols import Unit
from generator.models.trees import Ensemble, Tree, breadth_first, just_above
from generator.problems import quote_some


class LightGBM(CodedBooster):
    """It records the `orders` of the columns that were categorical in pandas, but not which columns those were."""

    objectives = ("binary", "cross_entropy", "multiclass")

    def __init__(self, booster: lightgbm.Booster) -> None:
        super().__init__(booster)
        head = booster.dump_model(num_iteration=1)
        self.objective, *self._options = head.get("objective", "custom").split()
        self.classes_ = list(range(max(head["num_class"], 2)))
        self.n_features_in_, self.feature_names_in_ = booster.num_feature(), booster.feature_name()
        self.orders: list[list[Any]] = booster.pandas_categorical or []
        declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
        self.declared = sorted(index for index in declared if isinstance(index, int))
        self.categories = {}

    @classmethod
    def load(cls, content: bytes) -> "LightGBM":
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        if "\nend of trees" not in text or ("\nparameters:" in text and "\nend of parameters" not in text):
            raise UnusableModel("is cut short. Save or copy it again")
        try:
            # Given the trees' sizes, it reads them in threads, where any damage would end the whole process.
            return cls(lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text)))
        except lightgbm.basic.LightGBMError as error:
            raise UnusableModel(f"cannot be read by LightGBM {lightgbm.__version__}: {first_line(error)}") from None

    @property
    def description(self) -> str:
        return f"LightGBM, {Ensemble(self._trees, Unit.LOG_ODDS).size}"

    def _predict(self, prepared: Any) -> np.ndarray:
        return self.fitted.predict(self.to_matrix(prepared), num_threads=1)

    def ensemble(self, prepared: Any) -> Ensemble | None:
        nodes = [node for tree in self._nodes for node in tree]
        # The leaves of a linear tree hold a regression each.
        if self.objective == "multiclass" or any("leaf_coeff" in node for node in nodes):
            return None
        codes = np.full(self.n_features_in_, np.nan)
        codes[[node["split_feature"] for node in nodes if node.get("missing_type") == "Zero"]] = 0
        return Ensemble(self._trees, Unit.LOG_ODDS, missing_code=codes)

    def _recorded_order(self, index: int, number: int, held: pd.Index) -> list[Any] | None:
        return self.orders[number] if number < len(self.orders) else None

    def _category_mappings(self, name: str, columns: dict[int, InputColumn]) -> dict[int, ValueMapping]:
        listed = {index: column.listed for index, column in columns.items() if column.listed}
        if not self.orders:
            return {index: columns[index].categorical(order, closed=True) for index, order in listed.items()}
        # An ordered category is a number to LightGBM, and a column of codes may be a category to it but not in pandas.
        words = {index for index, column in columns.items() if column.pandas_order or column.mapping([]).has_text}
        for guess in ({*self.declared, *words, *listed}, {*words, *listed}):
            pairs = [
                (index, order) for index, order in zip(sorted(guess), self.orders, strict=False) if index in columns
            ]
            if len(guess) == len(self.orders) and all(columns[index].holds_any(order) for index, order in pairs):
                return {index: recorded_mapping(name, columns[index], order, closed=False) for index, order in pairs}
        if sum(column.direct for column in columns.values()) == self.n_features_in_:
            fault = (
                f"the model has {len(self.orders)} lists of categories, and it is not clear to which inputs they "
                f"belong. The first is {quote_some(self.orders[0])}. Check that the data uses the model's own values"
            )
            raise categories_error(name, "COLUMN", fault)
        # Earlier steps make some of the categories, so the rest are left in the user's own types.
        return {index: column.mapping([]) for index, column in columns.items() if column.direct}

    @cached_property
    def _saved(self) -> dict[str, Any]:
        """Returns the trees that it predicts with: after early stopping, those up to the best round."""
        return self.fitted.dump_model()

    @cached_property
    def _nodes(self) -> list[list[dict[str, Any]]]:
        roots = (tree["tree_structure"] for tree in self._saved["tree_info"])
        return [breadth_first(root, "left_child", "right_child") for root in roots]

    @cached_property
    def _trees(self) -> list[Tree]:
        steepness = float(dict(option.split(":") for option in self._options if ":" in option).get("sigmoid", 1))
        share = 1 / len(self._nodes) if self._saved["average_output"] else 1
        return [_tree(nodes, steepness * share) for nodes in self._nodes]


def _tree(nodes: list[dict[str, Any]], weight: float) -> Tree:
    left, right, missing_left = [-1] * len(nodes), [-1] * len(nodes), [True] * len(nodes)
    thresholds, go_right = np.zeros(len(nodes)), {}
    for number, at in enumerate(at for at, node in enumerate(nodes) if "left_child" in node):
        node, children = nodes[at], (2 * number + 1, 2 * number + 2)
        if node["decision_type"] == "==":
            # LightGBM lists the categories that go left, so the two sides change places.
            right[at], left[at] = children
            go_right[at] = [int(code) for code in str(node["threshold"]).split("||")]
        else:
            left[at], right[at] = children
            thresholds[at] = node["threshold"]
            # Where training had no missing values, one is taken for 0.
            missing_left[at] = node["threshold"] >= 0 if node["missing_type"] == "None" else node["default_left"]
    return Tree(
        left,
        right,
        [node.get("split_feature", 0) for node in nodes],
        just_above(thresholds, np.float64),
        missing_left,
        np.array([node.get("internal_count", node.get("leaf_count", 1)) for node in nodes], dtype=float),
        np.array([node.get("leaf_value", 0.0) for node in nodes]) * weight,
        go_right,
    )
