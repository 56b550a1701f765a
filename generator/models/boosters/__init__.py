"""XGBoost, LightGBM and CatBoost models. Each library is imported only once one of its models is met."""

from typing import Any

from generator.models.boosters.booster import Booster
from generator.models.estimators import Estimator


def booster_of(fitted: Any) -> Booster | None:
    """For one of these libraries' own models, or its scikit-learn wrapper."""
    if isinstance(fitted, Booster):
        return fitted
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(fitted).__mro__}
    if bases & {("xgboost", "Booster"), ("xgboost", "XGBModel")}:
        from generator.models.boosters.xgboost_model import XGBoost

        return XGBoost.of(fitted)
    if bases & {("lightgbm", "Booster"), ("lightgbm", "LGBMModel")}:
        from generator.models.boosters.lightgbm_model import LightGBM

        return LightGBM(getattr(fitted, "booster_", fitted))
    if ("catboost", "CatBoost") in bases:
        from generator.models.boosters.catboost_model import CatBoost

        return CatBoost(fitted)
    return None


def estimator_of(fitted: Any) -> Estimator:
    return booster_of(fitted) or Estimator(fitted)
