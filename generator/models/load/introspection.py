"""What a fitted object remembers of the table that it was fitted on."""

import inspect
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from generator.models.load.boosters import booster_of
from generator.values import header_key

# The attribute in which each of these holds the model that gives its probabilities.
WRAPPERS = {
    "FrozenEstimator": "estimator",
    "FixedThresholdClassifier": "estimator_",
    "TunedThresholdClassifierCV": "estimator_",
}
# By its position, the input that a column still holds unchanged.
Names = dict[int, str]
# The limits of a search through a function and the objects that it holds.
DEEPEST, MOST_PARTS = 8, 200


def steps_of(estimator: Any) -> list[Any]:
    """Returns a pipeline's steps in order, through searches and nested pipelines. Any other model is one step."""
    held = WRAPPERS.get(type(estimator).__name__, "best_estimator_")
    if hasattr(estimator, held):
        return steps_of(getattr(estimator, held))
    if not hasattr(estimator, "steps"):
        return [estimator]
    # A resampler, such as SMOTE, acts only in training.
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return [inner for step in steps if not hasattr(step, "fit_resample") for inner in steps_of(step)]


def members_of(estimator: Any) -> list[Any]:
    """Returns the models inside a calibrated, voting or stacked one, which receive its own inputs."""
    if hasattr(estimator, "calibrated_classifiers_"):
        return [calibrated.estimator for calibrated in estimator.calibrated_classifiers_]
    return list(estimator.estimators_) if hasattr(estimator, "named_estimators_") else []


def column_names(estimator: Any) -> list[str] | None:
    for holder in (estimator, steps_of(estimator)[0]):
        names = getattr(holder, "feature_names_in_", None)
        if names is None and (booster := booster_of(holder)):
            names = booster.feature_names_in_
        if names is not None:
            return [str(name) for name in names]
    return None


def used_columns(estimator: Any) -> list[str] | None:
    """Returns the columns in use. A pipeline fitted on a whole export also knows those that it drops, like the id."""
    names, first = column_names(estimator), steps_of(estimator)[0]
    if names is None:
        return None
    if hasattr(first, "transformers_"):
        used = {name for _, _, columns in _branches(first, dict(enumerate(names))) for name in columns.values()}
    elif members_of(first) and not getattr(first, "passthrough", False):
        used = {name for member in members_of(first) for name in used_columns(member) or names}
    else:
        return names
    return [name for name in names if name in used]


def all_steps(estimator: Any, names: Names) -> Iterator[tuple[Any, Names]]:
    """Yields every step at any depth, with the inputs that reach it unchanged."""
    for step in steps_of(estimator):
        for _, branch, columns in _branches(step, names):
            yield from all_steps(branch, columns)
        for member in members_of(step):
            yield from all_steps(member, names)
        yield step, names
        names = _passed_on(step, names)


def known_values(estimator: Any, names: Names) -> Iterator[tuple[str | None, list[Any]]]:
    """Yields inputs with the values that an encoder knows for them. None stands for a column that was changed."""
    for step, reached in all_steps(estimator, names):
        yield from ((reached.get(index), values) for index, values in _values_known_to(step).items() if values)


def _values_known_to(step: Any) -> dict[int, Any]:
    if hasattr(step, "categories_"):
        return {index: np.asarray(values).tolist() for index, values in enumerate(step.categories_)}
    if getattr(step, "is_categorical_", None) is not None:
        encoded = _values_known_to(step._preprocessor.named_transformers_["encoder"]).values()
        return dict(zip(np.flatnonzero(step.is_categorical_).tolist(), encoded, strict=True))
    if _is_imputer(step) and (isinstance(step.missing_values, str) or pd.isna(step.missing_values)):
        return {index: [step.missing_values] for index in range(step.n_features_in_)}
    return {}


def _passed_on(step: Any, names: Names) -> Names:
    """Follows inputs through a step that selects columns or imputes. Any other step might recode the values."""
    if hasattr(step, "transformers_"):
        passed: Names = {}
        for label, branch, columns in _branches(step, names):
            for inner in steps_of(branch):
                columns = _passed_on(inner, columns)
            passed |= {step.output_indices_[label].start + index: name for index, name in columns.items()}
        return passed
    if _is_imputer(step):
        given = list(getattr(step, "feature_names_in_", map(str, range(step.n_features_in_))))
        kept = [given.index(name) for name in step.get_feature_names_out(given) if name in given]
        return _selected(names, kept)
    if hasattr(step, "get_support"):
        return _selected(names, step.get_support(indices=True))
    return names if type(step).__name__ == "FunctionTransformer" and step.func is None else {}


def _is_imputer(step: Any) -> bool:
    return type(step).__name__ == "SimpleImputer"


def _branches(step: Any, names: Names) -> list[tuple[str, Any, Names]]:
    """Returns the label, the transformer and the columns of each part of a ColumnTransformer that is in use."""
    return [
        (label, branch, _selected(names, indexes))
        for label, branch, _ in getattr(step, "transformers_", ())
        if branch != "drop" and len(indexes := step._transformer_to_input_indices[label])
    ]


def _selected(names: Names, indexes: Iterable[int]) -> Names:
    return {new: names[old] for new, old in enumerate(indexes) if old in names}


def other_order(model: Any, features: list[str]) -> list[str] | None:
    """Returns the features in the order in which part of the model names them, unless some part has them as given."""
    by_key = {header_key(feature): feature for feature in features}
    lists = ([header_key(name) for name in names] for names in _lists_of_names(model, DEEPEST, {}))
    orders = [[by_key[key] for key in keys] for keys in lists if sorted(keys) == sorted(by_key)]
    return orders[0] if orders and features not in orders else None


def _lists_of_names(part: Any, depth: int, seen: dict[int, tuple[int, Any]]) -> Iterator[list[str]]:
    # A part that was first met by a long way round was not searched as deeply.
    if depth <= seen.get(id(part), (0,))[0] or inspect.ismodule(part) or inspect.isclass(part):
        return
    seen[id(part)] = depth, part
    if isinstance(part, pd.DataFrame | pd.Series | pd.Index | np.ndarray):
        names = part.axes[-1] if isinstance(part, pd.DataFrame | pd.Series) else part
        if names.ndim == 1 and all(isinstance(name, str) for name in names):
            yield list(names)
    elif isinstance(part, list | tuple) and all(isinstance(name, str) for name in part):
        yield list(part)
    elif booster := booster_of(part):
        yield list(booster.feature_names_in_ or ())
    else:
        for inner in _parts(part)[:MOST_PARTS]:
            yield from _lists_of_names(inner, depth - 1, seen)


def _parts(whole: Any) -> list[Any]:
    if isinstance(whole, list | tuple | dict):
        return list(whole.values() if isinstance(whole, dict) else whole)
    if isinstance(whole, partial):
        return [whole.func, *whole.args, *whole.keywords.values()]
    if inspect.ismethod(whole):
        return [whole.__self__, whole.__func__]
    if inspect.isfunction(whole):
        used = inspect.getclosurevars(whole)
        return [*used.nonlocals.values(), *used.globals.values(), *(whole.__defaults__ or ())]
    return list(getattr(whole, "__dict__", {}).values())
