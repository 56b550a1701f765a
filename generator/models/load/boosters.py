"""What the boosting libraries have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import onnx
import pandas as pd

from generator.models.errors import Opaque, Refusal
from generator.models.estimators import Estimator
from generator.models.onnx.graphs import tree_graph


class Booster(Estimator, ABC):
    """A library's native model, which also stands in for a scikit-learn classifier where the user has none."""

    # Those under which it gives probabilities.
    objectives: ClassVar[tuple[str, ...]]
    objective: str
    classes_: list[Any]
    n_features_in_: int
    feature_names_in_: Sequence[str] | None
    # By place, the inputs that are categories, with their values in the order of its codes if it records them.
    categories: dict[int, list[Any] | None]

    @abstractmethod
    def predict_proba(self, prepared: Any) -> np.ndarray:
        """A column for each class."""

    @property
    def is_binary(self) -> bool:
        return len(self.classes_) == 2

    def check_objective(self) -> None:
        if self.objective not in self.objectives:
            raise Refusal(
                f"has the objective `{self.objective}`, so it does not give a risk. Put its predictions in a column, "
                'and audit them with `scores` and `scale = "rank"`'
            )

    def numbers(self, prepared: Any) -> np.ndarray:
        """A category becomes the model's code for it."""
        if not isinstance(prepared, pd.DataFrame):
            return super().numbers(prepared)
        table = prepared.set_axis(range(prepared.shape[1]), axis=1)
        places = [place for place, kind in enumerate(table.dtypes) if isinstance(kind, pd.CategoricalDtype)]
        for number, place in enumerate(places):
            column = table[place].cat
            order = self.order_of(place, number, column.categories)
            codes = (column.set_categories(order).cat if order else column).codes
            table[place] = codes.where(codes >= 0)
        try:
            return table.to_numpy(float, na_value=np.nan)
        except (ValueError, TypeError):
            raise Opaque from None

    def order_of(self, place: int, number: int, held: pd.Index) -> list[Any] | None:
        """The recorded order for the column at `place`, which is a table's categorical one of this `number`."""
        return self.categories.get(place)

    def graph(self, prepared: Any) -> onnx.ModelProto:
        if ensemble := self.ensemble(prepared):
            return tree_graph(ensemble, self.n_features_in_)
        raise Opaque


def each_class(probabilities: np.ndarray) -> np.ndarray:
    """With two classes, a library gives only the second one's probability."""
    return np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities


def booster_of(fitted: Any) -> Booster | None:
    """For one of these libraries' own models, or its scikit-learn wrapper."""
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


def estimator_of(fitted: Any) -> Estimator:
    return booster_of(fitted) or Estimator(fitted)
