"""An XGBoost model that was made elsewhere."""

import json
import re
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import pandas as pd
import xgboost
from scipy import sparse

from generator.errors import InputError
from generator.models.errors import UnusableModel
from generator.models.estimators import linear_explainer
from generator.models.load.boosters import CodedBooster, categories_error
from generator.models.load.category_mapping import InputColumn, ValueMapping
from generator.models.load.xgboost_categories import repair_names, stored_categories, stored_mapping
from generator.models.onnx.graphs import ColumnTransform, linear_graph, with_transforms
from generator.models.protocols import Explainer
from generator.models.trees import Ensemble, from_xgboost
from generator.problems import quote
from generator.study import model_settings

Version = tuple[int, ...]
INSTALLED: Version = tuple(map(int, xgboost.__version__.split(".")[:2]))
# The last release whose JSON is known here, and can be rewritten for an older library.
NEWEST_KNOWN = (3, 5)
FIRST_WITH_LISTED_INTERCEPTS = (3, 1)
# As binary JSON writes it: the key, the length of a list, and the release's three numbers.
BINARY_VERSION = re.compile(rb"\x07version\[#L\0{7}\x03i(.)i(.)i.", re.DOTALL)


class XGBoost(CodedBooster):
    """It predicts with its first `rounds` rounds, which is None while that is not known."""

    objectives = ("binary:logistic", "reg:logistic", "multi:softprob")

    def __init__(self, booster: xgboost.Booster, saved: dict[str, Any]) -> None:
        super().__init__(booster)
        learner = saved["learner"]
        self.objective, self._sizes = learner["objective"]["name"], learner["learner_model_param"]
        self.is_linear = learner["gradient_booster"]["name"] == "gblinear"
        self._weights = learner["gradient_booster"]["model"]["weights"] if self.is_linear else []
        self.n_features_in_, self.feature_names_in_ = booster.num_features(), booster.feature_names
        stored = stored_categories(saved)
        self.categories = {at: stored.get(at) for at, kind in enumerate(booster.feature_types or ()) if kind == "c"}
        # Up to XGBoost 1.7, the scikit-learn wrapper saved its settings with the model.
        wrapper = json.loads(booster.attr("scikit_learn") or "{}")
        self.classes_ = wrapper.get("classes_") or list(range(max(int(self._sizes["num_class"]), 2)))
        self.missing_code = np.nan if wrapper.get("missing", 0) is None else wrapper.get("missing")
        self.all_rounds = booster.num_boosted_rounds()
        best = None if self.is_linear else booster.attr("best_iteration")
        self.best_rounds = min(int(best) + 1, self.all_rounds) if best else self.all_rounds
        # After early stopping, the wrapper predicts with the best round, and a native booster with the last.
        self.rounds = self.best_rounds if wrapper or self.best_rounds == self.all_rounds else None

    @classmethod
    def of(cls, fitted: Any) -> "XGBoost":
        booster = fitted if isinstance(fitted, xgboost.Booster) else fitted.get_booster()
        model = cls(booster, json.loads(booster.save_raw("json")))
        if fitted is booster:
            model.rounds = model.all_rounds
            return model
        model.rounds, model.missing_code = model.best_rounds, np.nan if fitted.missing is None else fitted.missing
        # The wrapper works out the probabilities that this objective keeps to itself.
        if model.objective == "multi:softmax" and hasattr(fitted, "predict_proba"):
            model.objective = "multi:softprob"
        return model

    @classmethod
    def load(cls, content: bytes) -> "XGBoost":
        """Opens a file of any release. XGBoost itself skips, in silence, what it does not know in a newer one."""
        if not re.match(rb'\s*\{\s*"', content):
            version, booster = check_binary(content), _booster(content)
            return cls(booster, json.loads(booster.save_raw("json")) | {"version": version})
        saved = json.loads(content)
        if (version := tuple(saved["version"][:2])) > INSTALLED:
            if version > NEWEST_KNOWN:
                raise _too_new(version)
            content = json.dumps(_in_older_form(json.loads(content), version), ensure_ascii=False).encode()
        return cls(_booster(content), saved)

    def configure(self, name: str, settings: model_settings.Model) -> None:
        """Takes `missing` and `rounds`, which a file may not record, from the study."""
        if settings.missing is not None:
            code = np.nan if settings.missing == "none" else settings.missing
            if self.missing_code is not None and not np.array_equal(code, self.missing_code, equal_nan=True):
                raise InputError(
                    f"models.{name}.missing: the model records its own, {self.missing_code:g}; remove this."
                )
            self.missing_code = code
        if settings.rounds and (self.is_linear or settings.rounds > self.all_rounds):
            has = "is linear" if self.is_linear else f"has only {self.all_rounds}"
            raise InputError(f"models.{name}.rounds: the model {has}; remove this.")
        self.rounds = settings.rounds or self.rounds
        if self.rounds is None:
            raise InputError(
                f"models.{name}.rounds: the model stopped early, and its file does not say which trees are in use. Set "
                f"`rounds = {self.best_rounds}` for those up to the best round, as `XGBClassifier` predicts, or "
                f"`rounds = {self.all_rounds}` for all, as `Booster.predict` does."
            )

    @property
    def description(self) -> str:
        return "XGBoost, linear" if self.is_linear else f"XGBoost, {from_xgboost(self._used).size}"

    def check_objective(self) -> None:
        super().check_objective()
        if int(self._sizes.get("num_target", 1)) > 1:
            raise UnusableModel("predicts several outcomes at once. Put one's risks in a column, and use `scores`")

    def _predict(self, prepared: Any) -> np.ndarray:
        return self.run(self.to_matrix(prepared), self._missing_code_for(prepared))

    def run(self, matrix: np.ndarray, missing_code: float, *, margin: bool = False) -> np.ndarray:
        if self.is_linear:
            rows = xgboost.DMatrix(matrix, missing=missing_code, nthread=1)
            return self.fitted.predict(rows, output_margin=margin, validate_features=False)
        kind = "margin" if margin else "value"
        return self._used.inplace_predict(matrix, predict_type=kind, missing=missing_code, validate_features=False)

    def ensemble(self, prepared: Any) -> Ensemble | None:
        if self.is_linear or self.objective.startswith("multi:"):
            return None
        return from_xgboost(self._used, self._missing_code_for(prepared))

    def explainer(self, prepared: Any) -> Explainer | None:
        if not self.is_linear:
            return super().explainer(prepared)
        typical, code = self.to_matrix(prepared), self._missing_code_for(prepared)
        return linear_explainer(np.array(self._weights[:-1]), typical, self.run(typical, code, margin=True), code)

    def graph(self, prepared: Any) -> onnx.ModelProto:
        if not self.is_linear or self.objective.startswith("multi:"):
            return super().graph(prepared)
        # It is a logistic regression in which a missing value counts as 0.
        width, code = self.n_features_in_, self._missing_code_for(prepared)
        head = linear_graph(np.array([self._weights[:-1]]), self.run(np.zeros((1, width)), np.nan, margin=True))
        transforms = [ColumnTransform(index, 0.0, slope=1.0, missing_code=code) for index in range(width)]
        return with_transforms(transforms, width, head, "imputation")

    def _recorded_order(self, index: int, number: int, held: pd.Index) -> list[Any] | None:
        order = self.categories.get(index)
        return order and repair_names(order, held)

    def _category_mappings(self, name: str, columns: dict[int, InputColumn]) -> dict[int, ValueMapping]:
        mappings = {}
        for index, column in columns.items():
            stored = self.categories.get(index)
            if stored and (column.direct or column.holds_any(stored)):
                mappings[index] = stored_mapping(name, column, stored)
            elif column.listed or (index in self.categories and column.direct):
                order = column.listed or column.pandas_order
                # One that was fitted on an array was given the codes themselves.
                if order is None and self.feature_names_in_ is None:
                    continue
                if order is None or len(order) <= self._highest_code(index):
                    known = "only by number" if order is None else f"by number, and has more than {len(order)} of them"
                    fault = f"the model knows the categories of {quote(column.name)} {known}"
                    raise categories_error(name, column.name, f"{fault}, so a guess could give wrong risks")
                mappings[index] = column.categorical(order, closed=True)
        return mappings

    def _highest_code(self, index: int) -> int:
        """Returns the highest category of this input that any split names, or -1."""
        ensemble = self.ensemble(None)
        splits = ((tree, node) for tree in (ensemble.trees if ensemble else ()) for node in tree.go_right)
        return max((max(tree.go_right[node]) for tree, node in splits if tree.features[node] == index), default=-1)

    @cached_property
    def _used(self) -> xgboost.Booster:
        return self.fitted if self.rounds in (None, self.all_rounds) else self.fitted[: self.rounds]

    def _missing_code_for(self, prepared: Any) -> float:
        # XGBoost takes the zeros that a sparse matrix leaves out for missing values.
        if sparse.issparse(prepared):
            return 0.0
        return np.nan if self.missing_code is None else self.missing_code


def check_binary(content: bytes) -> Version:
    """Returns the release that wrote a booster as binary JSON, and refuses one that is newer than the installed."""
    version = max(((ord(major), ord(minor)) for major, minor in BINARY_VERSION.findall(content)), default=INSTALLED)
    if version > INSTALLED:
        raise _too_new(version, ', or save the model alone as JSON, with `save_model("model.json")`')
    return version


def _booster(content: bytes) -> xgboost.Booster:
    # Its warnings are about training: that `dart` or `gblinear` is to be retired.
    with warnings.catch_warnings(action="ignore"):
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
        booster.save_config()
    return booster


def _in_older_form(saved: dict[str, Any], version: Version) -> dict[str, Any]:
    """Rewrites a newer release's JSON so that the installed one reads the same model."""
    learner = saved["learner"]
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    model = booster.get("gbtree", booster)["model"]
    # Categories reach it as codes.
    model.pop("cats", None)
    if booster["name"] == "gbtree" and (weights := booster.pop("weight_drop", None) or model.pop("weight_drop", None)):
        learner["gradient_booster"] = {"name": "dart", "gbtree": booster, "weight_drop": weights}
    if INSTALLED < FIRST_WITH_LISTED_INTERCEPTS:
        sizes["base_score"], *others = set(sizes["base_score"].strip("[]").split(","))
        if others:
            raise _too_new(version)
    return saved


def _too_new(version: Version, otherwise: str = "") -> UnusableModel:
    theirs, ours = (".".join(map(str, release)) for release in (version, INSTALLED))
    return UnusableModel(
        f"was saved by XGBoost {theirs}, and the installed {ours} may misread it. Install {theirs} or later{otherwise}"
    )
