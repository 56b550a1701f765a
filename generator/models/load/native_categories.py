"""Giving XGBoost, LightGBM and CatBoost their own categories, which each takes in its own way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.originals import Original
from generator.errors import InputError
from generator.models.load.boosters import Booster
from generator.models.load.category_mapping import Spelling
from generator.models.load.xgboost_categories import completed
from generator.problems import quote, quote_some
from generator.values import value_key


@dataclass(frozen=True)
class Column:
    """An input that reaches a booster. `spell` takes the values that the model knows, and `spelling.spell`'s options.

    `listed` is its order in the study's `categories`. It is `direct` if no earlier step can have changed it.
    """

    name: str
    tidied: pd.Series
    original: Original
    spell: Callable[..., Spelling]
    listed: list[Any] | None
    direct: bool

    @property
    def values(self) -> list[Any]:
        return (self.original.cells if self.original.typed else self.tidied).dropna().unique().tolist()

    @property
    def written(self) -> list[str]:
        """Its cells as a file has them."""
        return [] if self.original.typed else self.original.cells.cat.categories.tolist()

    @property
    def own_order(self) -> list[Any] | None:
        """That of a categorical column in the user's DataFrame."""
        kind = self.original.cells.dtype
        return kind.categories.tolist() if self.original.typed and isinstance(kind, pd.CategoricalDtype) else None

    def holds_any(self, order: list[Any]) -> bool:
        return not self.values or not set(map(value_key, order)).isdisjoint(map(value_key, self.values))

    def categorical(self, order: list[Any], *, closed: bool) -> Spelling:
        return replace(self.spell(order), dtype=pd.CategoricalDtype(order), closed=closed)


def native_spellings(name: str, booster: Booster, columns: dict[int, Column]) -> dict[int, Spelling]:
    """By place among the booster's inputs."""
    library = type(booster).__name__
    if library == "CatBoost":
        return dict(_for_catboost(booster, columns))
    found = dict((_for_xgboost if library == "XGBoost" else _for_lightgbm)(name, booster, columns))
    others = {place: column for place, column in columns.items() if column.direct and place not in found}
    return found | {place: _as_number(name, column) for place, column in others.items()}


def _as_number(name: str, column: Column) -> Spelling:
    spelling = column.spell([])
    if spelling.has_text:
        raise InputError(
            f"models.{name}.categories: {quote(column.name)} holds text, but the model knows it only by number. "
            f"{_list_them(column.name)}"
        )
    # In pandas' categorical type, each number would be replaced by its position.
    return replace(spelling, dtype=None) if column.own_order else spelling


def _for_xgboost(name: str, booster: Any, columns: dict[int, Column]) -> Iterator[tuple[int, Spelling]]:
    for place, column in columns.items():
        stored = booster.categories.get(place)
        if stored and (column.direct or column.holds_any(stored)):
            # XGBoost 3.2 would silently score a category that it never saw as the next one in the alphabet.
            yield place, column.categorical(_whole_names(name, stored, column), closed=True)
        elif column.listed or (place in booster.categories and column.direct):
            order = column.listed or column.own_order
            # One that was fitted on an array was given the codes themselves.
            if order is None and booster.feature_names_in_ is None:
                continue
            if order is None or len(order) < _codes_used(booster, place):
                known = "only by number" if order is None else f"by number, and has more than {len(order)} of them"
                raise InputError(
                    f"models.{name}.categories: the model knows the categories of {quote(column.name)} {known}, so "
                    f"a guess could give wrong risks. {_list_them(column.name)}"
                )
            yield place, column.categorical(order, closed=True)


def _codes_used(booster: Any, place: int) -> int:
    ensemble = booster.ensemble(None)
    splits = ((tree, node) for tree in (ensemble.trees if ensemble else ()) for node in tree.go_right)
    return 1 + max((max(tree.go_right[node]) for tree, node in splits if tree.features[node] == place), default=-1)


def _whole_names(name: str, stored: list[Any], column: Column) -> list[Any]:
    whole = completed(stored, column.listed or column.values)
    if whole is None and len(order := column.listed or column.own_order or []) == len(stored):
        return order
    if whole is None:
        raise InputError(
            f"models.{name}.categories: XGBoost saved only part of the names of the categories of "
            f"{quote(column.name)}, as it did before 3.4 if they had non-English letters. {_list_them(column.name)}"
        )
    return _agreed(name, whole, column)


def _for_lightgbm(name: str, booster: Any, columns: dict[int, Column]) -> Iterator[tuple[int, Spelling]]:
    listed = {place: column.listed for place, column in columns.items() if column.listed}
    if not booster.orders:
        yield from ((place, columns[place].categorical(order, closed=True)) for place, order in listed.items())
        return
    # An ordered category is a number to LightGBM, and a column of codes may be a category without being one in pandas.
    words = {place for place, column in columns.items() if column.own_order or column.spell([]).has_text}
    for places in ({*booster.declared, *words, *listed}, {*words, *listed}):
        placed = dict(zip(sorted(places), booster.orders, strict=False))
        fits = (place not in columns or columns[place].holds_any(order) for place, order in placed.items())
        if len(places) == len(booster.orders) and all(fits):
            for place in sorted(places & set(columns)):
                yield place, columns[place].categorical(_agreed(name, placed[place], columns[place]), closed=False)
            return
    if sum(column.direct for column in columns.values()) == booster.n_features_in_:
        raise InputError(
            f"models.{name}.categories: the model has {len(booster.orders)} lists of categories, and it is not clear "
            f"to which inputs they belong. The first is {quote_some(booster.orders[0])}. Check that the data uses the "
            f"model's own values. {_list_them('COLUMN')}"
        )
    # Earlier steps make some of the categories, so the rest are left in the user's own types.
    yield from ((place, column.spell([])) for place, column in columns.items() if column.direct)


def _for_catboost(booster: Any, columns: dict[int, Column]) -> Iterator[tuple[int, Spelling]]:
    own = {place: column for place, column in columns.items() if place in booster.categories and column.direct}
    written = {place: column.written for place, column in own.items()}
    for place, (known, knows_others) in booster.vocabularies(written).items():
        # A word such as `None` is a gap if the model lacks it and has some other, which may have taken its place.
        words = known if knows_others else written[place]
        spelling = own[place].spell([], other_words=words, is_text=bool(known), is_category=True)
        # It takes text and whole numbers, but no floats.
        yield place, replace(spelling, dtype=np.dtype(object))


def _agreed(name: str, recorded: list[Any], column: Column) -> list[Any]:
    if column.listed and list(map(value_key, column.listed)) != list(map(value_key, recorded)):
        raise InputError(
            f"models.{name}.categories: the model records those of {quote(column.name)} as {quote_some(recorded)}. "
            "List just those, in that order."
        )
    return recorded


def _list_them(column: str) -> str:
    return f'List them in the order of `.cat.categories` in training: `categories = {{ "{column}" = [...] }}`.'
