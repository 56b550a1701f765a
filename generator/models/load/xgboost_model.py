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

from generator.models.errors import Refusal
from generator.models.estimators import linear_explainer
from generator.models.load.boosters import Booster, each_class
from generator.models.load.xgboost_categories import completed, stored_categories
from generator.models.onnx.graphs import Term, behind, linear_graph
from generator.models.protocols import Explainer
from generator.models.train.xgboost_training import BoostedTrees
from generator.models.trees import Ensemble


class XGBoost(Booster):
    """`missing` is the number that it takes for a missing value, and `rounds` how many of its rounds it uses.

    Either is None while it is not known.
    """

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
        self.missing: float | None = np.nan if wrapper.get("missing", 0) is None else wrapper.get("missing")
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
        model.rounds, model.missing = model.best_rounds, np.nan if fitted.missing is None else fitted.missing
        # The wrapper works out the probabilities that this objective keeps to itself.
        if model.objective == "multi:softmax" and hasattr(fitted, "predict_proba"):
            model.objective = "multi:softprob"
        return model

    @classmethod
    def load(cls, content: bytes) -> "XGBoost":
        return cls(*opened(content))

    @property
    def description(self) -> str:
        return "XGBoost, linear" if self.is_linear else BoostedTrees(self._used).description

    def check_objective(self) -> None:
        super().check_objective()
        if int(self._sizes.get("num_target", 1)) > 1:
            raise Refusal("predicts several outcomes at once. Put one's risks in a column, and use `scores`")

    def order_of(self, place: int, number: int, held: pd.Index) -> list[Any] | None:
        order = self.categories.get(place)
        return order and completed(order, held)

    def predict_proba(self, prepared: Any) -> np.ndarray:
        return each_class(self.run(self.numbers(prepared), self._blank(prepared)))

    def run(self, numbers: np.ndarray, blank: float, *, margin: bool = False) -> np.ndarray:
        if self.is_linear:
            rows = xgboost.DMatrix(numbers, missing=blank, nthread=1)
            return self.fitted.predict(rows, output_margin=margin, validate_features=False)
        kind = "margin" if margin else "value"
        return self._used.inplace_predict(numbers, predict_type=kind, missing=blank, validate_features=False)

    def ensemble(self, prepared: Any) -> Ensemble | None:
        if self.is_linear or self.objective.startswith("multi:"):
            return None
        return BoostedTrees(self._used, self._blank(prepared)).ensemble

    def explainer(self, prepared: Any) -> Explainer | None:
        if not self.is_linear:
            return super().explainer(prepared)
        blank, typical = self._blank(prepared), self.numbers(prepared)
        slopes, margins = np.array(self._weights[:-1]), self.run(typical, blank, margin=True)
        inner = linear_explainer(slopes, np.where(typical == blank, 0, typical), margins)
        return inner and Explainer(inner.unit, inner.method, lambda x: inner.explain(np.where(x == blank, 0, x)))

    def graph(self, prepared: Any) -> onnx.ModelProto:
        if not self.is_linear or self.objective.startswith("multi:"):
            return super().graph(prepared)
        # It is a logistic regression in which a missing value counts as 0.
        width = self.n_features_in_
        head = linear_graph(np.array([self._weights[:-1]]), self.run(np.zeros((1, width)), np.nan, margin=True))
        return behind([Term(at, 0.0, slope=1.0, blank=self._blank(prepared)) for at in range(width)], width, head, "0")

    @cached_property
    def _used(self) -> xgboost.Booster:
        return self.fitted if self.rounds in (None, self.all_rounds) else self.fitted[: self.rounds]

    def _blank(self, prepared: Any) -> float:
        # XGBoost takes the zeros that a sparse matrix leaves out for missing values.
        return 0.0 if sparse.issparse(prepared) else np.nan if self.missing is None else self.missing


Version = tuple[int, ...]
INSTALLED: Version = tuple(map(int, xgboost.__version__.split(".")[:2]))
# The last release whose JSON is known here, and can be rewritten for an older library.
NEWEST_KNOWN = (3, 5)
FIRST_WITH_LISTED_INTERCEPTS = (3, 1)
# As binary JSON writes it: the key, the length of a list, and the release's three numbers.
BINARY_VERSION = re.compile(rb"\x07version\[#L\0{7}\x03i(.)i(.)i.", re.DOTALL)


def opened(content: bytes) -> tuple[xgboost.Booster, dict[str, Any]]:
    """The booster, and its JSON as its own release wrote it."""
    if not re.match(rb'\s*\{\s*"', content):
        version = check_binary(content)
        booster = _booster(content)
        return booster, json.loads(booster.save_raw("json")) | {"version": version}
    saved = json.loads(content)
    if (version := tuple(saved["version"][:2])) > INSTALLED:
        if version > NEWEST_KNOWN:
            raise _too_new(version)
        content = json.dumps(_in_older_form(json.loads(content), version), ensure_ascii=False).encode()
    return _booster(content), saved


def check_binary(content: bytes) -> Version:
    """The release that wrote a booster as binary JSON, which is refused if it is newer than the installed one."""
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


def _too_new(version: Version, otherwise: str = "") -> Refusal:
    theirs, ours = (".".join(map(str, own)) for own in (version, INSTALLED))
    return Refusal(
        f"was saved by XGBoost {theirs}, and the installed {ours} may misread it. Install {theirs} or later{otherwise}"
    )
