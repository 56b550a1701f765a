"""Settling what a supplied model is and which columns it takes, before the cohort is read."""

import re
from typing import Any

import numpy as np
import onnx

from generator.errors import InputError
from generator.models.errors import Refusal
from generator.models.load import onnx_file
from generator.models.load.boosters import booster_of
from generator.models.load.callables import as_classifier
from generator.models.load.classes import USE_SCORES
from generator.models.load.introspection import column_names, steps_of, used_columns
from generator.problems import quote, quote_some
from generator.study import schema
from generator.study.schema import Study
from generator.values import header_key

# What libraries call the columns of an array.
NO_REAL_NAME = re.compile(r"(f|x|Column_)?\d+")


def checked_model(name: str, origin: Any, study: Study) -> Any:
    """A supplied object or file's contents, as an ONNX graph or as something with `predict_proba`."""
    settings = study.models[name]
    try:
        if not isinstance(origin, onnx.ModelProto):
            origin = as_classifier(origin)
            _check_object(name, origin)
    except Refusal as refusal:
        raise InputError(f"models.{name}: the model {refusal}.") from None
    if type(origin).__name__ == "XGBoost":
        _settle_xgboost(name, origin, settings)
    elif settings.missing is not None or settings.rounds:
        key = "rounds" if settings.rounds else "missing"
        raise InputError(f"models.{name}.{key}: this applies only to an XGBoost file or `Booster`; remove it.")
    return origin


def _settle_xgboost(name: str, model: Any, settings: schema.Model) -> None:
    if settings.missing is not None:
        code = np.nan if settings.missing == "none" else settings.missing
        if model.missing is not None and not np.array_equal(code, model.missing, equal_nan=True):
            raise InputError(f"models.{name}.missing: the model records its own, {model.missing:g}; remove this.")
        model.missing = code
    if settings.rounds and (model.is_linear or settings.rounds > model.all_rounds):
        has = "is linear" if model.is_linear else f"has only {model.all_rounds}"
        raise InputError(f"models.{name}.rounds: the model {has}; remove this.")
    model.rounds = settings.rounds or model.rounds
    if model.rounds is None:
        raise InputError(
            f"models.{name}.rounds: the model stopped early, and its file does not say which trees are in use. Set "
            f"`rounds = {model.best_rounds}` for those up to the best round, as `XGBClassifier` predicts, or "
            f"`rounds = {model.all_rounds}` for all, as `Booster.predict` does."
        )


def features_of(name: str, origin: Any, study: Study) -> list[str]:
    """The model's inputs: those that it names itself, in its own order, or else those that the study lists."""
    listed, is_graph = study.models[name].features, isinstance(origin, onnx.ModelProto)
    own = onnx_file.input_names(origin) if is_graph else used_columns(origin)
    if not listed:
        if own is None or (all(map(NO_REAL_NAME.fullmatch, own)) and not own[0].startswith(("f", "x"))):
            raise InputError(f"models.{name}.features: the model does not name its inputs. List them, in its order.")
        return _as_in_study(own, [*study.groups, *study.columns])
    if is_graph:
        onnx_file.input_columns(name, origin, listed)
        return listed
    if own is None or (all(map(NO_REAL_NAME.fullmatch, own)) and not set(own) & set(listed)):
        width = len(own) if own else getattr(origin, "n_features_in_", len(listed))
        if width != len(listed):
            raise InputError(
                f"models.{name}.features: the model takes {width} columns, not {len(listed)}. List them in order."
            )
        return listed
    own, taken = _as_in_study(own, listed), _as_in_study(column_names(origin) or [], listed)
    absent, extra = [column for column in own if column not in listed], [c for c in listed if c not in taken]
    if absent or extra:
        faults = [f"{words} {quote_some(c)}" for words, c in (("needs", absent), ("does not take", extra)) if c]
        raise InputError(
            f"models.{name}.features: the model {' and '.join(faults)}. Remove `features`, and its own are used."
        )
    return own


def _as_in_study(own: list[str], named: list[str]) -> list[str]:
    """A model's `Race` is the study's `race`: under two names, the attribute would seem not to be an input."""
    spelt = {header_key(name): name for name in reversed(named) if name not in own}
    return [name if name in named else spelt.get(header_key(name), name) for name in own]


def _check_object(name: str, estimator: Any) -> None:
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    kind = type(estimator).__name__
    if not hasattr(estimator, "predict_proba") or isinstance(estimator, type):
        fix = "Pass a fitted classifier, or a function from a DataFrame to risks."
        raise InputError(f"models.{name}: {quote(kind)} has no `predict_proba`. {fix} {USE_SCORES}")
    last = steps_of(estimator)[-1]
    if isinstance(last, BaseEstimator) and type(last).__module__.startswith(("sklearn.", "xgboost.", "lightgbm.")):
        try:
            check_is_fitted(last)
        except NotFittedError:
            raise InputError(f"models.{name}: this {quote(kind)} is not fitted. Call its `fit` first.") from None
    if booster := booster_of(last):
        booster.check_objective()
