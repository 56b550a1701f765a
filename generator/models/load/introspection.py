"""What a fitted object remembers of the table that it was fitted on."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from generator.models.load.boosters import booster_of

# The attribute in which each of these holds the model that gives its probabilities.
WRAPPERS = {
    "FrozenEstimator": "estimator",
    "FixedThresholdClassifier": "estimator_",
    "TunedThresholdClassifierCV": "estimator_",
}
# By its place, the input that a column still holds unchanged.
Names = dict[int, str]


def steps_of(estimator: Any) -> list[Any]:
    """A pipeline's steps in order, through searches and nested pipelines. Any other model is one step."""
    held = WRAPPERS.get(type(estimator).__name__, "best_estimator_")
    if hasattr(estimator, held):
        return steps_of(getattr(estimator, held))
    if not hasattr(estimator, "steps"):
        return [estimator]
    # A resampler, such as SMOTE, acts only in training.
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return [inner for step in steps if not hasattr(step, "fit_resample") for inner in steps_of(step)]


def members_of(estimator: Any) -> list[Any]:
    """The models inside a calibrated, voting or stacked one, which receive its own inputs."""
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
    """A pipeline fitted on a whole export knows every column of it, even the id and the outcome that it drops."""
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
    """Every step at any depth, with the inputs that reach it unchanged."""
    for step in steps_of(estimator):
        for _, branch, columns in _branches(step, names):
            yield from all_steps(branch, columns)
        for member in members_of(step):
            yield from all_steps(member, names)
        yield step, names
        names = _passed_on(step, names)


def known_values(estimator: Any, names: Names) -> Iterator[tuple[str | None, list[Any]]]:
    """The values that an encoder knows for an input, in its order and spelling. None is a column that was changed."""
    for step, reached in all_steps(estimator, names):
        yield from ((reached.get(place), values) for place, values in _own_values(step).items() if values)


def _own_values(step: Any) -> dict[int, Any]:
    if hasattr(step, "categories_"):
        return {place: np.asarray(values).tolist() for place, values in enumerate(step.categories_)}
    if getattr(step, "is_categorical_", None) is not None:
        encoded = _own_values(step._preprocessor.named_transformers_["encoder"]).values()
        return dict(zip(np.flatnonzero(step.is_categorical_).tolist(), encoded, strict=True))
    if _is_imputer(step) and (isinstance(step.missing_values, str) or pd.isna(step.missing_values)):
        return {place: [step.missing_values] for place in range(step.n_features_in_)}
    return {}


def _passed_on(step: Any, names: Names) -> Names:
    """Only steps that select columns or fill gaps are followed. Any other might recode the values."""
    if hasattr(step, "transformers_"):
        return {
            step.output_indices_[label].start + place: name
            for label, branch, columns in _branches(step, names)
            for place, name in reduce(lambda held, inner: _passed_on(inner, held), steps_of(branch), columns).items()
        }
    if _is_imputer(step):
        own = list(getattr(step, "feature_names_in_", map(str, range(step.n_features_in_))))
        kept = [own.index(name) for name in step.get_feature_names_out(own) if name in own]
        return _selected(names, kept)
    if hasattr(step, "get_support"):
        return _selected(names, step.get_support(indices=True))
    return names if type(step).__name__ == "FunctionTransformer" and step.func is None else {}


def _is_imputer(step: Any) -> bool:
    return type(step).__name__ == "SimpleImputer"


def _branches(step: Any, names: Names) -> list[tuple[str, Any, Names]]:
    """The parts of a ColumnTransformer that are in use: each one's label, its transformer and its columns."""
    return [
        (label, branch, _selected(names, places))
        for label, branch, _ in getattr(step, "transformers_", ())
        if branch != "drop" and len(places := step._transformer_to_input_indices[label])
    ]


def _selected(names: Names, places: Iterable[int]) -> Names:
    return {new: names[old] for new, old in enumerate(places) if old in names}
