"""What XGBoost, LightGBM and CatBoost have in common. Each is imported only once one of its models is met."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from generator.errors import InputError
from generator.models.errors import UnsupportedStep, UnusableModel
from generator.models.estimators import Estimator
from generator.models.load.category_mapping import InputColumn, ValueMapping
from generator.problems import quote, quote_some
from generator.values import value_key


class Booster(Estimator, ABC):
    """This wraps a library's native model, and stands in for a scikit-learn classifier where the user has none."""

    # The objectives under which it gives probabilities.
    objectives: ClassVar[tuple[str, ...]]
    objective: str
    classes_: list[Any]
    n_features_in_: int
    feature_names_in_: Sequence[str] | None
    # By position, the inputs that are categories, with their values in the order of its codes if it records them.
    categories: dict[int, list[Any] | None]
    # The number that it takes for a missing value, or None while that is not known.
    missing_code: float | None = np.nan

    @abstractmethod
    def predict_proba(self, prepared: Any) -> np.ndarray:
        """Returns a column for each class."""

    @abstractmethod
    def value_mappings(self, name: str, columns: dict[int, InputColumn]) -> dict[int, ValueMapping]:
        """Returns how it takes the columns that reach it. Both are by position among its inputs."""

    def check_objective(self) -> None:
        if self.objective not in self.objectives:
            raise UnusableModel(
                f"has the objective `{self.objective}`, so it does not give a risk. Put its predictions in a column, "
                'and audit them with `scores` and `scale = "rank"`'
            )


def booster_of(fitted: Any) -> Booster | None:
    """Wraps one of these libraries' own models, or its scikit-learn wrapper. Anything else gives None."""
    if isinstance(fitted, Booster):
        return fitted
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(fitted).__mro__}
    if bases & {("xgboost", "Booster"), ("xgboost", "XGBModel")}:
        from generator.models.load.xgboost_model import XGBoost

        return XGBoost.of(fitted)
    if bases & {("lightgbm", "Booster"), ("lightgbm", "LGBMModel")}:
        from generator.models.load.lightgbm_model import LightGBM

        return LightGBM(getattr(fitted, "booster_", fitted))
    if ("catboost", "CatBoost") in bases:
        from generator.models.load.catboost_model import CatBoost

        return CatBoost(fitted)
    return None


class CodedBooster(Booster):
    """XGBoost and LightGBM take a category as its position in a list, and give one probability for two classes."""

    @abstractmethod
    def _predict(self, prepared: Any) -> np.ndarray:
        """Returns the library's own probabilities."""

    @abstractmethod
    def _category_mappings(self, name: str, columns: dict[int, InputColumn]) -> dict[int, ValueMapping]:
        """Returns the mappings of those columns that it takes as categories."""

    @abstractmethod
    def _recorded_order(self, index: int, number: int, held: pd.Index) -> list[Any] | None:
        """Returns its categories for the column at `index`, which is a table's categorical one of this `number`."""

    def predict_proba(self, prepared: Any) -> np.ndarray:
        probabilities = self._predict(prepared)
        return np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities

    def value_mappings(self, name: str, columns: dict[int, InputColumn]) -> dict[int, ValueMapping]:
        mappings = self._category_mappings(name, columns)
        for index, column in columns.items():
            if column.direct and index not in mappings:
                mapping = column.mapping([])
                if mapping.has_text:
                    fault = f"{quote(column.name)} holds text, but the model knows it only by number"
                    raise categories_error(name, column.name, fault)
                # In pandas' categorical type, each number would be replaced by its position.
                mappings[index] = replace(mapping, dtype=None) if column.pandas_order else mapping
        return mappings

    def to_matrix(self, prepared: Any) -> np.ndarray:
        if not isinstance(prepared, pd.DataFrame):
            return super().to_matrix(prepared)
        table = prepared.set_axis(range(prepared.shape[1]), axis=1)
        categorical = [index for index, kind in enumerate(table.dtypes) if isinstance(kind, pd.CategoricalDtype)]
        for number, index in enumerate(categorical):
            column = table[index].cat
            order = self._recorded_order(index, number, column.categories)
            codes = (column.set_categories(order).cat if order else column).codes
            table[index] = codes.where(codes >= 0)
        return table_as_numbers(table)


def table_as_numbers(table: pd.DataFrame) -> np.ndarray:
    try:
        return table.to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError):
        raise UnsupportedStep from None


def recorded_mapping(name: str, column: InputColumn, recorded: list[Any], *, closed: bool) -> ValueMapping:
    """Maps a column to the categories that a model records, with which any that the study lists must agree."""
    if column.listed and list(map(value_key, column.listed)) != list(map(value_key, recorded)):
        raise InputError(
            f"models.{name}.categories: the model records those of {quote(column.name)} as {quote_some(recorded)}. "
            "List just those, in that order."
        )
    return column.categorical(recorded, closed=closed)


def categories_error(name: str, column: str, fault: str) -> InputError:
    return InputError(
        f"models.{name}.categories: {fault}. List them in the order of `.cat.categories` in training: "
        f'`categories = {{ "{column}" = [...] }}`.'
    )
