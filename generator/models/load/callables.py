"""A function as a model, and the fitted models that it may hold."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from generator.models.errors import Refusal
from generator.models.load.boosters import booster_of
from generator.models.load.introspection import column_names
from generator.values import header_key

DEEPEST, MOST_PARTS = 8, 200


@dataclass(frozen=True)
class RiskFunction:
    """A function from a DataFrame to risks, as a classifier. A model's method has that model's inputs and classes."""

    predict_proba: Callable[[Any], Any]
    owner: Any = None

    @property
    def feature_names_in_(self) -> list[str] | None:
        return None if self.owner is None else column_names(self.owner)

    @property
    def classes_(self) -> Any:
        return getattr(self.owner, "classes_", None)


def as_classifier(origin: Any) -> Any:
    """Something with `predict_proba`, if the object is a model of any kind that can give one."""
    if hasattr(origin, "predict_proba") or isinstance(origin, type):
        return origin
    if not callable(origin):
        return booster_of(origin) or origin
    method = origin.func if isinstance(origin, partial) and not origin.args else origin
    owner, called = getattr(method, "__self__", None), getattr(method, "__name__", "")
    if called == "predict" and hasattr(owner, "predict_proba") and not getattr(origin, "keywords", None):
        raise Refusal("is a classifier's `predict`, which gives classes and not risks. Pass the classifier itself")
    if method is origin and called == "predict_proba" and owner is not None:
        return owner
    if (booster := booster_of(owner)) and called in ("predict", "inplace_predict") and method is origin:
        return booster
    return RiskFunction(origin, owner)


def other_order(origin: Any, features: list[str]) -> list[str] | None:
    """The features as something inside a model names them, if nothing there has them in the order given."""
    by_key = {header_key(feature): feature for feature in features}
    lists = ([header_key(name) for name in names] for names in _lists_of_names(origin, DEEPEST, {}))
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
