"""The models that can be trained here, by name. Their libraries are slow to import, so they are imported on use."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import ThreadpoolController

from generator.errors import InputError
from generator.models.inputs import Input, Matrix
from generator.models.protocols import Learner, Predictor
from generator.models.train.preprocessing import Preprocessor
from generator.problems import likely_fix

DEFAULTS: dict[str, dict[str, Any]] = {
    "xgboost": {"n_estimators": 200, "max_depth": 4, "learning_rate": 0.05, "subsample": 0.8, "colsample_bytree": 0.8},
    "logistic": {"max_iter": 2_000, "tol": 1e-5},
    "forest": {"n_estimators": 100, "max_depth": 8, "min_samples_leaf": 20, "max_features": 0.33},
    "naive_bayes": {},
}
# A tree of a forest learns from at most this many rows.
ROWS_A_TREE = 10_000
# The audit depends on these, so a study cannot change them.
XGBOOST_FIXED = {
    "objective": "binary:logistic",
    "booster": "gbtree",
    "enable_categorical": True,
    "early_stopping_rounds": None,
    "callbacks": None,
    "missing": np.nan,
    "device": "cpu",
}
PARAM_ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "min_split_loss": "gamma",
    "num_boost_round": "n_estimators",
    "nthread": "n_jobs",
    "seed": "random_state",
}


def learner_named(kind: str, inputs: list[Input], params: Mapping[str, Any] | None = None) -> Learner:
    """Returns a learner of a kind in `DEFAULTS`. It ignores the row numbers that end a network's matrix."""
    settings = DEFAULTS[kind] | dict(params or {})
    return BoostedLearner(inputs, settings) if kind == "xgboost" else PipelineLearner(kind, inputs, settings)


def check_params(name: str, kind: str, params: Mapping[str, Any]) -> None:
    """Refuses unknown and unusable settings, since XGBoost would ignore a misspelt one."""
    known = estimator_class(kind)().get_params()
    fixed = XGBOOST_FIXED if kind == "xgboost" else {}
    problems = []
    for key, value in params.items():
        if key not in known:
            problems.append(f"{key}: {kind} has no such setting; {likely_fix(PARAM_ALIASES.get(key, key), known)}")
        elif key in fixed and value != fixed[key]:
            problems.append(
                f"{key}: a model trained here cannot use `{value}`. Remove it, or load your own with `file`."
            )
        elif key == "n_estimators" and not (isinstance(value, int) and value > 0):
            problems.append(f"{key}: `{value}` is not a whole number above 0.")
    if problems:
        raise InputError(*(f"models.{name}.params.{problem}" for problem in problems))


def estimator_class(kind: str) -> Any:
    if kind == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import BernoulliNB

    return {"logistic": LogisticRegression, "forest": RandomForestClassifier, "naive_bayes": BernoulliNB}[kind]


@dataclass(frozen=True)
class BoostedLearner:
    """This trains XGBoost, which takes missing values and categories as they are."""

    inputs: list[Input]
    params: dict[str, Any]
    # Threads that fit no more values than this spend much of their time waiting for the interpreter's lock.
    most_cells_bound_by_python: ClassVar[int] = 100_000

    def fit(self, matrix: Matrix, outcome: np.ndarray, weights: np.ndarray, seed: int) -> Predictor:
        from generator.models.train.xgboost_training import train_xgboost

        types = ["q" if feature.categories is None else "c" for feature in self.inputs]
        settings = {"random_state": seed, **self.params, **XGBOOST_FIXED, "n_jobs": 1, "feature_types": types}
        directions = settings.get("monotone_constraints")
        if isinstance(directions, dict):
            names = [feature.name for feature in self.inputs]
            if unknown := sorted(set(directions) - set(names)):
                raise ValueError(f"monotone_constraints names `{unknown[0]}`, which is not among `features`")
            directions = [directions.get(name, 0) for name in names]
        if isinstance(directions, list):
            settings["monotone_constraints"] = tuple(directions)
        if matrix.shape[1] > len(self.inputs):
            matrix = matrix[:, : len(self.inputs)]
        return train_xgboost(settings, matrix, outcome, weights)


@dataclass(frozen=True)
class PipelineLearner:
    """This trains one of scikit-learn's estimators, after imputing and encoding its inputs."""

    kind: str
    inputs: list[Input]
    params: dict[str, Any]
    most_cells_bound_by_python: ClassVar[int] = 1_000_000

    def fit(self, matrix: Matrix, outcome: np.ndarray, weights: np.ndarray, seed: int) -> Predictor:
        from generator.models.estimators import Estimator
        from generator.models.pipelines import Pipeline

        settings = {key: value for key, value in self.params.items() if key != "n_jobs"}
        if self.kind != "naive_bayes":
            settings.setdefault("random_state", seed)
        # scikit-learn 1.10 has `alpha`, the inverse, in place of `C`.
        if "C" in settings and "alpha" in estimator_class(self.kind)().get_params():
            settings["alpha"] = 1 / settings.pop("C") if settings["C"] else np.nan
        if self.kind == "forest" and settings.get("bootstrap", True):
            settings.setdefault("max_samples", min(len(matrix), ROWS_A_TREE))
        prepare = Preprocessor(self.kind, self.inputs, matrix).transform
        # A forest would make its own copy in single precision.
        prepared = prepare(matrix, np.float32 if self.kind == "forest" else float)
        estimator = estimator_class(self.kind)(**settings)
        with _one_thread():
            estimator.fit(prepared, outcome.astype(int), sample_weight=weights)

        def predict(rows: np.ndarray) -> np.ndarray:
            with _one_thread():
                return estimator.predict_proba(prepare(rows))[:, 1]

        return Pipeline(self.inputs, prepare, Estimator(estimator), [1], predict)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Numbers are then added up in the same order on any machine, and no setting of joblib's sends rows elsewhere."""
    from joblib import parallel_config

    with _thread_pools().limit(limits=1, user_api="blas"), parallel_config(backend="sequential"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    """Finds the pools of the libraries that are loaded by now, which takes as long as a small fit."""
    return ThreadpoolController()
