"""A CatBoost model. It keeps only hashes of its categories."""

import json
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np
import onnx
import pandas as pd

from generator.models.errors import UnsupportedStep, UnusableModel, first_line
from generator.models.explain.tree_shap import MOST_STEPS
from generator.models.load.boosters import Booster, table_as_numbers
from generator.models.load.category_mapping import InputColumn, ValueMapping
from generator.models.onnx.catboost_graph import Axes, oblivious_graph, subjects_of
from generator.models.protocols import Explainer, Unit
from generator.models.trees import Ensemble, Tree, breadth_first, just_above

UNKNOWN = "\x01a category that no model has seen"
# Explaining a row takes as long as this many steps of our own trees, for each leaf.
STEPS_A_LEAF = 4
# Of CatBoost's hash tables.
MULTIPLIER, EMPTY_SLOT = 0x4906BA494954CB65, 2**64 - 1


class CatBoost(Booster):
    objectives = ("Logloss", "CrossEntropy", "Focal", "MultiClass")

    def __init__(self, model: catboost.CatBoost) -> None:
        super().__init__(model)
        if not model.is_fitted():
            raise UnusableModel("is not fitted. Call its `fit` first")
        # A model that was merged from others, or stripped of its metadata, records no settings.
        settings = json.loads(dict(model.get_metadata()).get("params", "{}"))
        self.objective = settings.get("loss_function", {}).get("type", "unrecorded")
        policy = settings.get("tree_learner_options", {}).get("grow_policy", "SymmetricTree")
        self._is_symmetric = policy == "SymmetricTree"
        self.classes_ = np.asarray(model.classes_).tolist() or [0, 1]
        self.feature_names_in_ = model.feature_names_
        self.n_features_in_ = len(model.feature_names_)
        self.categories = dict.fromkeys(model.get_cat_feature_indices())
        self._is_tabular = not (model.get_text_feature_indices() or model.get_embedding_feature_indices())
        # A code for each category that `to_matrix` has met.
        self._codes: dict[int, dict[str, int]] = {index: {} for index in self.categories}

    @classmethod
    def load(cls, path: Path, form: str) -> "CatBoost":
        try:
            return cls(catboost.CatBoost().load_model(str(path), format=form))
        except catboost.CatBoostError as error:
            raise UnusableModel(f"cannot be read by CatBoost {catboost.__version__}: {first_line(error)}") from None

    @property
    def description(self) -> str:
        return f"CatBoost, {self.fitted.tree_count_} trees of up to {self.fitted.get_tree_leaf_counts().max()} leaves"

    def predict_proba(self, prepared: Any) -> np.ndarray:
        return self.fitted.predict(prepared, prediction_type="Probability", thread_count=1)

    def value_mappings(self, name: str, columns: dict[int, InputColumn]) -> dict[int, ValueMapping]:
        written = {at: column.written for at, column in columns.items() if at in self.categories and column.direct}
        mappings = {}
        for index, (known, knows_others) in self._vocabularies(written).items():
            # A word such as `None` is missing if the model lacks it and has some other, which may have replaced it.
            column = replace(columns[index], other_words=known if knows_others else written[index])
            mapping = column.mapping([], is_text=bool(known), is_category=True)
            # It takes text and whole numbers, but no floats.
            mappings[index] = replace(mapping, dtype=np.dtype(object))
        return mappings

    def _vocabularies(self, written: dict[int, list[str]]) -> dict[int, tuple[list[str], bool]]:
        """Returns, for each input, which of these words the model records, and whether it records any other."""
        longest = max(map(len, written.values()), default=0)
        if not (longest and self._is_tabular):
            return dict.fromkeys(written, ([], False))
        padded = {index: words + [UNKNOWN] * (longest - len(words)) for index, words in written.items()}
        saved, found = self._as_json(self._pool(padded)), {}
        hashes = {entry["value"]: entry["hash"] for entry in saved["features_info"].get("cat_features_hash", ())}
        for index, words in written.items():
            recorded = _recorded_keys(saved, list(self.categories).index(index))
            known = [word for word in words if word in hashes and _key(hashes[word]) in recorded]
            found[index] = known, len(recorded) > len(known)
        return found

    def to_matrix(self, prepared: Any) -> np.ndarray:
        if not self._is_tabular:
            raise UnsupportedStep
        if not (self.categories or isinstance(prepared, pd.DataFrame)):
            return super().to_matrix(prepared)
        table = pd.DataFrame(prepared).set_axis(range(self.n_features_in_), axis=1)
        for index, codes in self._codes.items():
            rows, values = pd.factorize(table[index], use_na_sentinel=False)
            table[index] = np.array([codes.setdefault(str(value), len(codes)) for value in values])[rows]
        return table_as_numbers(table)

    def ensemble(self, prepared: Any) -> Ensemble | None:
        """Returns trees that are not symmetric, for the categories that have been met so far.

        CatBoost 1.2's own SHAP values for such trees do not add up to their risks.
        """
        if self._is_symmetric or self.objective == "MultiClass":
            return None
        subjects, (scale, [bias]) = subjects_of(self._saved["features_info"]), self._saved["scale_and_bias"]
        if any(len(subject) > 1 for subject in subjects):
            return None
        numbers = self._saved["features_info"].get("float_features", ())
        missing_is_high = {entry["flat_feature_index"] for entry in numbers if entry["nan_value_treatment"] == "AsTrue"}

        @cache
        def answers_for(index: int) -> np.ndarray:
            """Returns a column for each split, with a row for each of this input's categories and then any other."""
            return self._stumps.calc_leaf_indexes(self._pool({index: [*self._codes[index], UNKNOWN]}), thread_count=1)

        def tree(nodes: list[dict[str, Any]]) -> Tree:
            left, right, features, go_right = [-1] * len(nodes), [-1] * len(nodes), [0] * len(nodes), {}
            borders, covers = np.zeros(len(nodes)), np.array([node.get("weight", 0) for node in nodes], dtype=float)
            splits = [at for at, node in enumerate(nodes) if "split" in node]
            for number, at in reversed(list(enumerate(splits))):
                split, left[at], right[at] = nodes[at]["split"]["split_index"], 2 * number + 1, 2 * number + 2
                [(features[at], border)] = subjects[split]
                covers[at] = covers[left[at]] + covers[right[at]]
                if border:
                    borders[at] = border[0]
                    continue
                # A category that is not listed goes left.
                answers = answers_for(features[at])[:, split]
                go_right[at] = np.flatnonzero(answers != answers[-1]).tolist()
                if answers[-1]:
                    left[at], right[at] = right[at], left[at]
            values = np.array([node.get("value", 0) for node in nodes], dtype=float) * scale
            cuts = just_above(borders.astype(np.float32), np.float32)
            missing_left = [feature not in missing_is_high for feature in features]
            return Tree(left, right, features, cuts, missing_left, covers, values, go_right)

        return Ensemble(list(map(tree, self._nodes)), Unit.LOG_ODDS, float(bias))

    def explainer(self, prepared: Any) -> Explainer | None:
        if self.objective == "MultiClass" or not self._is_tabular:
            return None
        if not self._is_symmetric:
            first = super().explainer(prepared)
            return first and replace(first, explain=self._explain_anew)
        # It explains only a model whose sums are not rescaled.
        plain, (scale, bias) = self.fitted.copy(), self.fitted.get_scale_and_bias()
        plain.set_scale_and_bias(1.0, 0.0)

        def explain(numbers: np.ndarray) -> tuple[float, np.ndarray]:
            columns = dict(enumerate(numbers.T))
            for index, codes in self._codes.items():
                columns[index] = np.array(list(codes), dtype=object)[columns[index].astype(int)]
            values = scale * plain.get_feature_importance(self._pool(columns), type="ShapValues", thread_count=1)
            return values[0, -1] + bias, values[:, :-1]

        steps = STEPS_A_LEAF * self.fitted.get_tree_leaf_counts().sum()
        return Explainer(Unit.LOG_ODDS, "exact tree SHAP", explain, MOST_STEPS / (1 + steps))

    def graph(self, prepared: Any) -> onnx.ModelProto:
        if self.objective == "MultiClass" or not self._is_symmetric:
            return super().graph(prepared)
        words = {index: [*codes, UNKNOWN] for index, codes in self._codes.items()}
        return oblivious_graph(self._saved, words, self._answers)

    def _explain_anew(self, numbers: np.ndarray) -> tuple[float, np.ndarray]:
        """Reads the trees again, since these rows may have brought new categories."""
        explainer = super().explainer(numbers)
        assert explainer is not None
        return explainer.explain(numbers)

    def _answers(self, axes: Axes, splits: list[tuple[int, int]]) -> list[np.ndarray]:
        """Returns the answer of each split, given by its tree and depth, to every combination of the axes' values."""
        grid = pd.MultiIndex.from_product([range(len(values)) for values in axes.values()])
        columns = zip(axes.items(), grid.codes, strict=True)
        pool = self._pool({index: np.array(values, dtype=object)[codes] for (index, values), codes in columns})
        leaves = self.fitted.calc_leaf_indexes
        return [leaves(pool, tree, tree + 1, thread_count=1)[:, 0] >> depth & 1 for tree, depth in splits]

    def _pool(self, columns: dict[int, Any]) -> catboost.Pool:
        """Returns rows that have these columns, and constants in the others."""
        table = np.zeros((len(next(iter(columns.values()))), self.n_features_in_), dtype=object)
        table[:, list(self.categories)] = UNKNOWN
        for index, values in columns.items():
            table[:, index] = values
        return catboost.Pool(table, cat_features=list(self.categories), thread_count=1)

    @cached_property
    def _saved(self) -> dict[str, Any]:
        return self._as_json()

    @cached_property
    def _nodes(self) -> list[list[dict[str, Any]]]:
        return [breadth_first(root, "left", "right") for root in self._saved["trees"]]

    @cached_property
    def _stumps(self) -> catboost.CatBoost:
        """Returns a model with a tree for each possible split, in order, whose leaf is that split's answer."""
        stumps = [{"splits": [], "leaf_values": [0.0]} for _ in subjects_of(self._saved["features_info"])]
        for split in (node["split"] for nodes in self._nodes for node in nodes if "split" in node):
            stumps[split["split_index"]] = {"splits": [split], "leaf_values": [0.0, 0.0]}
        saved = {key: part for key, part in self._saved.items() if key != "trees"} | {"oblivious_trees": stumps}
        with TemporaryDirectory() as folder:
            (path := Path(folder, "model.json")).write_text(json.dumps(saved))
            return catboost.CatBoost().load_model(str(path), format="json")

    def _as_json(self, rows: catboost.Pool | None = None) -> dict[str, Any]:
        """Returns the saved model, which with `rows` holds the hash of each category in them."""
        with TemporaryDirectory() as folder:
            self.fitted.save_model(path := str(Path(folder, "model.json")), format="json", pool=rows)
            return json.loads(Path(path).read_bytes())


def _recorded_keys(saved: dict[str, Any], number: int) -> set[int]:
    """Returns the categories of the categorical input with this number that the model splits on or has counted."""
    features = saved["features_info"]
    keys = set(map(_key, features["categorical_features"][number].get("values", ())))
    for statistic in features.get("ctrs", ()):
        if [part.get("cat_feature_index") for part in statistic["elements"]] == [number]:
            table = saved["ctr_data"][statistic["identifier"]]
            keys.update(map(int, table["hash_map"][:: table["hash_stride"]]))
    return keys - {EMPTY_SLOT}


def _key(hashed: int) -> int:
    """Returns where a table of statistics keeps the category with this hash, which it reads as a signed number."""
    return MULTIPLIER**2 * ((hashed + 2**31) % 2**32 - 2**31) % 2**64
