"""Settling what a supplied model is and which columns it takes, before the cohort is read."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import onnx
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from generator.errors import InputError
from generator.models.errors import UnusableModel
from generator.models.load import onnx_file
from generator.models.load.boosters import Booster, booster_of
from generator.models.load.files import load_model
from generator.models.load.introspection import column_names, steps_of, used_columns
from generator.models.load.scoring import USE_SCORES
from generator.problems import quote, quote_some
from generator.study import model_settings
from generator.study.schema import Study
from generator.values import header_key

# What libraries call the columns of an array.
PLACEHOLDER_NAME = re.compile(r"(f|x|Column_)?\d+")


@dataclass(frozen=True)
class RiskFunction:
    """This makes a classifier of a function from a DataFrame to risks. A method has its model's inputs and classes."""

    predict_proba: Callable[[Any], Any]
    feature_names_in_: list[str] | None
    classes_: Any


def open_model(name: str, settings: model_settings.Model, fitted: Mapping[str, Any]) -> Any:
    """Returns the fitted object or the file's contents, as an ONNX graph or as something with `predict_proba`."""
    if settings.scale != "probability":
        raise InputError(f"models.{name}.scale: a model gives probabilities. Remove `scale`, or use `scores`.")
    model = load_model(name, settings.file) if settings.file and name not in fitted else fitted[name]
    if not isinstance(model, onnx.ModelProto):
        try:
            model = _as_classifier(model)
            _check_classifier(name, model)
        except UnusableModel as reason:
            raise InputError(f"models.{name}: the model {reason}.") from None
    if isinstance(model, Booster) and hasattr(model, "configure"):
        model.configure(name, settings)
    elif settings.missing is not None or settings.rounds:
        key = "rounds" if settings.rounds else "missing"
        raise InputError(f"models.{name}.{key}: this applies only to an XGBoost file or `Booster`; remove it.")
    return model


def _as_classifier(model: Any) -> Any:
    """Returns something with `predict_proba`, if the object is a model of any kind that can give one."""
    if hasattr(model, "predict_proba") or isinstance(model, type):
        return model
    if not callable(model):
        return booster_of(model) or model
    method = model.func if isinstance(model, partial) and not model.args else model
    owner, called = getattr(method, "__self__", None), getattr(method, "__name__", "")
    if owner is None:
        return RiskFunction(model, None, None)
    if called == "predict" and hasattr(owner, "predict_proba") and not getattr(model, "keywords", None):
        raise UnusableModel(
            "is a classifier's `predict`, which gives classes and not risks. Pass the classifier itself"
        )
    if method is model and called == "predict_proba":
        return owner
    if method is model and called in ("predict", "inplace_predict") and (booster := booster_of(owner)):
        return booster
    return RiskFunction(model, column_names(owner), getattr(owner, "classes_", None))


def _check_classifier(name: str, model: Any) -> None:
    kind = type(model).__name__
    if not hasattr(model, "predict_proba") or isinstance(model, type):
        fix = "Pass a fitted classifier, or a function from a DataFrame to risks."
        raise InputError(f"models.{name}: {quote(kind)} has no `predict_proba`. {fix} {USE_SCORES}")
    last = steps_of(model)[-1]
    if isinstance(last, BaseEstimator) and type(last).__module__.startswith(("sklearn.", "xgboost.", "lightgbm.")):
        try:
            check_is_fitted(last)
        except NotFittedError:
            raise InputError(f"models.{name}: this {quote(kind)} is not fitted. Call its `fit` first.") from None
    if booster := booster_of(last):
        booster.check_objective()


def features_of(name: str, model: Any, study: Study) -> list[str]:
    """Returns the inputs that the model names itself, in its own order, or else those that the study lists."""
    listed, is_graph = study.models[name].features, isinstance(model, onnx.ModelProto)
    named = onnx_file.input_names(model) if is_graph else used_columns(model)
    if not listed:
        if named is None or (all(map(PLACEHOLDER_NAME.fullmatch, named)) and not named[0].startswith(("f", "x"))):
            raise InputError(f"models.{name}.features: the model does not name its inputs. List them, in its order.")
        return _as_in_study(named, [*study.groups, *study.columns])
    if is_graph:
        onnx_file.input_columns(name, model, listed)
        return listed
    if named is None or (all(map(PLACEHOLDER_NAME.fullmatch, named)) and not set(named) & set(listed)):
        width = len(named) if named else getattr(model, "n_features_in_", len(listed))
        if width != len(listed):
            raise InputError(
                f"models.{name}.features: the model takes {width} columns, not {len(listed)}. List them in order."
            )
        return listed
    used, taken, faults = _as_in_study(named, listed), _as_in_study(column_names(model) or [], listed), []
    if absent := [column for column in used if column not in listed]:
        faults.append(f"needs {quote_some(absent)}")
    if extra := [column for column in listed if column not in taken]:
        faults.append(f"does not take {quote_some(extra)}")
    if faults:
        raise InputError(
            f"models.{name}.features: the model {' and '.join(faults)}. Remove `features`, and its own are used."
        )
    return used


def _as_in_study(names: list[str], in_study: list[str]) -> list[str]:
    """Spells a model's `Race` as the study's `race`. Under two names, the attribute would seem not to be an input."""
    spelt = {header_key(name): name for name in reversed(in_study) if name not in names}
    return [name if name in in_study else spelt.get(header_key(name), name) for name in names]
