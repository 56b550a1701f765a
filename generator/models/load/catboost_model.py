"""A CatBoost model. It keeps only hashes of its categories."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np
import onnx
import pandas as pd

from generator.models.errors import Opaque, Refusal, first_line
from generator.models.explain.limits import most_tree_rows
from generator.models.load.boosters import Booster
from generator.models.onnx.catboost_graph import Axes, oblivious_graph, subjects_of
from generator.models.protocols import Explainer
from generator.models.trees import Ensemble, Tree, just_above, level_by_level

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
            raise Refusal("is not fitted. Call its `fit` first")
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
        # A code for each category that `numbers` has met.
        self._codes: dict[int, dict[str, int]] = {place: {} for place in self.categories}

    @classmethod
    def load(cls, path: Path, form: str) -> "CatBoost":
        try:
            return cls(catboost.CatBoost().load_model(str(path), format=form))
        except catboost.CatBoostError as error:
            raise Refusal(f"cannot be read by CatBoost {catboost.__version__}: {first_line(error)}") from None

    @property
    def description(self) -> str:
        return f"CatBoost, {self.fitted.tree_count_} trees of up to {self.fitted.get_tree_leaf_counts().max()} leaves"

    def predict_proba(self, prepared: Any) -> np.ndarray:
        return self.fitted.predict(prepared, prediction_type="Probability", thread_count=1)

    def vocabularies(self, written: dict[int, list[str]]) -> dict[int, tuple[list[str], bool]]:
        """By place: which of these words it records, and whether it records any other."""
        longest = max(map(len, written.values()), default=0)
        if not (longest and self._is_tabular):
            return dict.fromkeys(written, ([], False))
        saved = self._as_json(self._pool({at: own + [UNKNOWN] * (longest - len(own)) for at, own in written.items()}))
        hashes = {own["value"]: own["hash"] for own in saved["features_info"].get("cat_features_hash", ())}
        found = {}
        for place, words in written.items():
            recorded = _recorded_keys(saved, list(self.categories).index(place))
            known = [word for word in words if word in hashes and _key(hashes[word]) in recorded]
            found[place] = known, len(recorded) > len(known)
        return found

    def numbers(self, prepared: Any) -> np.ndarray:
        if not self._is_tabular:
            raise Opaque
        if not self.categories:
            return super().numbers(prepared)
        table = pd.DataFrame(prepared).set_axis(range(self.n_features_in_), axis=1)
        for place, codes in self._codes.items():
            rows, values = pd.factorize(table[place], use_na_sentinel=False)
            table[place] = np.array([codes.setdefault(str(value), len(codes)) for value in values])[rows]
        return super().numbers(table)

    def ensemble(self, prepared: Any) -> Ensemble | None:
        """Of trees that are not symmetric, for the categories that have been met so far."""
        if self._is_symmetric or self.objective == "MultiClass":
            return None

        @cache
        def answers_for(place: int) -> np.ndarray:
            return self._stumps.calc_leaf_indexes(self._pool({place: [*self._codes[place], UNKNOWN]}), thread_count=1)

        return ensemble_of(self._saved, answers_for)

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
            for place, codes in self._codes.items():
                columns[place] = np.array(list(codes), dtype=object)[columns[place].astype(int)]
            values = scale * plain.get_feature_importance(self._pool(columns), type="ShapValues", thread_count=1)
            return values[0, -1] + bias, values[:, :-1]

        steps = STEPS_A_LEAF * self.fitted.get_tree_leaf_counts().sum()
        return Explainer("log-odds", "exact tree SHAP", explain, most_tree_rows(steps))

    def graph(self, prepared: Any) -> onnx.ModelProto:
        if self.objective == "MultiClass" or not self._is_symmetric:
            return super().graph(prepared)
        words = {place: [*codes, UNKNOWN] for place, codes in self._codes.items()}
        return oblivious_graph(self._saved, words, self._answers)

    def _explain_anew(self, numbers: np.ndarray) -> tuple[float, np.ndarray]:
        """These rows may have brought new categories, so the trees are read again."""
        explainer = super().explainer(numbers)
        assert explainer is not None
        return explainer.explain(numbers)

    def _answers(self, axes: Axes, splits: list[tuple[int, int]]) -> list[np.ndarray]:
        """For each split, given by its tree and depth: its answer to every combination of the axes' values."""
        grid = pd.MultiIndex.from_product([range(len(values)) for values in axes.values()])
        columns = zip(axes.items(), grid.codes, strict=True)
        pool = self._pool({place: np.array(values, dtype=object)[codes] for (place, values), codes in columns})
        leaves = self.fitted.calc_leaf_indexes
        return [leaves(pool, tree, tree + 1, thread_count=1)[:, 0] >> depth & 1 for tree, depth in splits]

    def _pool(self, columns: dict[int, Any]) -> catboost.Pool:
        """Rows that have these columns, and constants in the others."""
        table = np.zeros((len(next(iter(columns.values()))), self.n_features_in_), dtype=object)
        table[:, list(self.categories)] = UNKNOWN
        for place, values in columns.items():
            table[:, place] = values
        return catboost.Pool(table, cat_features=list(self.categories), thread_count=1)

    @cached_property
    def _saved(self) -> dict[str, Any]:
        return self._as_json()

    @cached_property
    def _stumps(self) -> catboost.CatBoost:
        with TemporaryDirectory() as folder:
            (path := Path(folder, "model.json")).write_text(json.dumps(as_stumps(self._saved)))
            return catboost.CatBoost().load_model(str(path), format="json")

    def _as_json(self, rows: catboost.Pool | None = None) -> dict[str, Any]:
        """With `rows`, it gives the hash of each category in them."""
        with TemporaryDirectory() as folder:
            self.fitted.save_model(path := str(Path(folder, "model.json")), format="json", pool=rows)
            return json.loads(Path(path).read_bytes())


def _recorded_keys(saved: dict[str, Any], number: int) -> set[int]:
    """Of the categorical input with this number: the categories that it splits on, or has statistics for."""
    features = saved["features_info"]
    keys = set(map(_key, features["categorical_features"][number].get("values", ())))
    for statistic in features.get("ctrs", ()):
        if [part.get("cat_feature_index") for part in statistic["elements"]] == [number]:
            table = saved["ctr_data"][statistic["identifier"]]
            keys.update(map(int, table["hash_map"][:: table["hash_stride"]]))
    return keys - {EMPTY_SLOT}


def _key(hashed: int) -> int:
    """Where a table of statistics keeps the category with this hash, which it reads as a signed number."""
    return MULTIPLIER**2 * ((hashed + 2**31) % 2**32 - 2**31) % 2**64


Node = dict[str, Any]


def as_stumps(saved: dict[str, Any]) -> dict[str, Any]:
    """A model with a tree for each possible split, in order, whose leaf is that split's answer."""
    count = len(subjects_of(saved["features_info"]))
    used = {node["split"]["split_index"]: node["split"] for nodes in _nodes(saved) for node in nodes if "split" in node}
    stumps = [
        {"splits": [used[index]] if index in used else [], "leaf_values": [0.0] * (1 + (index in used))}
        for index in range(count)
    ]
    return {key: part for key, part in saved.items() if key != "trees"} | {"oblivious_trees": stumps}


def ensemble_of(saved: dict[str, Any], answers_for: Callable[[int], np.ndarray]) -> Ensemble | None:
    """`answers_for` an input's place has a column for each split, and a row for each category and then any other."""
    subjects, (scale, [bias]) = subjects_of(saved["features_info"]), saved["scale_and_bias"]
    if any(len(subject) > 1 for subject in subjects):
        return None
    numbers = saved["features_info"].get("float_features", ())
    gap_is_high = {own["flat_feature_index"] for own in numbers if own["nan_value_treatment"] == "AsTrue"}

    def tree(nodes: list[Node]) -> Tree:
        left, right, features, go_right = [-1] * len(nodes), [-1] * len(nodes), [0] * len(nodes), {}
        borders, covers = np.zeros(len(nodes)), np.array([node.get("weight", 0) for node in nodes], dtype=float)
        for number, at in reversed(list(enumerate(at for at, node in enumerate(nodes) if "split" in node))):
            index, left[at], right[at] = nodes[at]["split"]["split_index"], 2 * number + 1, 2 * number + 2
            [(features[at], border)] = subjects[index]
            covers[at] = covers[left[at]] + covers[right[at]]
            if border:
                borders[at] = border[0]
                continue
            # A category that is not listed goes left.
            answers = answers_for(features[at])[:, index]
            go_right[at] = np.flatnonzero(answers != answers[-1]).tolist()
            if answers[-1]:
                left[at], right[at] = right[at], left[at]
        values = np.array([node.get("value", 0) for node in nodes], dtype=float) * scale
        cuts = just_above(borders.astype(np.float32), np.float32)
        return Tree(left, right, features, cuts, [own not in gap_is_high for own in features], covers, values, go_right)

    return Ensemble(list(map(tree, _nodes(saved))), "log-odds", float(bias))


def _nodes(saved: dict[str, Any]) -> list[list[Node]]:
    return [level_by_level(root, "left", "right") for root in saved["trees"]]
