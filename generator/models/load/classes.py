"""Finding the risk among the probabilities that a supplied model gives."""

from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.cohort.outcomes import NO, YES
from generator.errors import InputError
from generator.problems import quote, quote_some
from generator.study.schema import Study
from generator.values import value_key

ROUNDING = 1e-5
ADDS_UP_WITHIN = 0.011
USE_SCORES = 'Otherwise put its predictions in a column and use `scores`, with `scale = "rank"` if they are not risks.'


def positive_columns(name: str, classes: Any, study: Study, cohort: Cohort) -> list[int]:
    """The classes that the outcome names as `positive`; failing that, the one that means yes. -1 is the last."""
    if classes is None:
        return [-1]
    outcome, classes = study.models[name].outcome, np.asarray(classes).tolist()
    keys, named = list(map(value_key, classes)), set(map(value_key, study.outcomes[outcome].positive or ()))
    is_yes_or_no = len(keys) == 2 and len(set(keys) & set(YES)) == 1 and len(set(keys) & {*NO, "-1"}) == 1
    chosen = [place for place, key in enumerate(keys) if key in named]
    # A model with classes 0 and 1 was fitted on a yes-or-no column, whatever other codes the outcome has.
    if is_yes_or_no and not (len(chosen) == len(named) == 1):
        return [place for place, key in enumerate(keys) if key in YES]
    codes = cohort.table[study.outcome_column(outcome)].dropna().unique().tolist()
    held = set(map(value_key, codes))
    # XGBoost numbers its classes from 0, so its class 1 need not be the export's code 1.
    if not is_yes_or_no and not isinstance(classes[0], str) and held.difference(keys) and not held.issuperset(keys):
        raise InputError(
            f"models.{name}: its classes are {quote_some(classes)}, but the outcome holds {quote_some(sorted(codes))}, "
            f"so they cannot be matched. Give the outcome in the model's own codes. {USE_SCORES}"
        )
    if 0 < len(chosen) < len(keys):
        return chosen
    raise InputError(
        f"models.{name}: its classes are {quote_some(classes)}. Say which of them are the outcome in "
        f"`outcomes.{outcome}.positive`. {USE_SCORES}"
    )


def check_direction(name: str, classes: Any, risks: np.ndarray, study: Study, cohort: Cohort) -> None:
    """Classes 0 and 1 may be two labels in their sorted order, such as "died" and "well", whose names were lost."""
    outcome = study.models[name].outcome
    if classes is None or np.asarray(classes).tolist() != [0, 1]:
        return
    labels, had = cohort.table[study.outcome_column(outcome)], cohort.outcomes[outcome].values
    held = sorted(labels.dropna().unique().tolist())
    if len(held) != 2 or set(map(value_key, held)) <= {*YES, *NO}:
        return
    means = pd.Series(risks).groupby(had, observed=True).mean()
    if (had[(labels == held[0]).to_numpy(bool, na_value=False)] == 1).any() and means.get(1, 1) < means.get(0, 0):
        raise InputError(
            f"models.{name}: its classes are only numbered, and class 1 seems to be {quote(held[1])}, not "
            f"{quote(held[0])}. Give the outcome as the model's own 0 and 1, and say which is the event in "
            f"`outcomes.{outcome}.positive`."
        )


def risk_among(name: str, output: Any, positive: list[int]) -> np.ndarray:
    probabilities = np.asarray(output, dtype=float).reshape(len(output), -1)
    if positive == [-1] and probabilities.shape[1] > 2:
        raise InputError(
            f"models.{name}: it gives {probabilities.shape[1]} numbers a row and names no classes. {USE_SCORES}"
        )
    outside = (probabilities < -ROUNDING) | (probabilities > 1 + ROUNDING)
    if outside.any():
        raise InputError(
            f"models.{name}: it gives {probabilities[outside][0]:.3g}, which is not a probability. {USE_SCORES}"
        )
    if probabilities.shape[1] > 1 and (np.abs(probabilities.sum(axis=1) - 1) > ADDS_UP_WITHIN).any():
        raise InputError(
            f"models.{name}: its {probabilities.shape[1]} numbers for a row do not add up to 1, so they are not the "
            f"probabilities of classes. Have it give the one risk. {USE_SCORES}"
        )
    return probabilities[:, positive].sum(axis=1).clip(0, 1)
