"""Getting risks from someone else's model: which class is the outcome, and which rows the model rejects."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models.errors import first_line
from generator.models.inputs import EncodedMatrix, Input, MatrixFunction, batches, vary_each_input
from generator.problems import quote, quote_some
from generator.study.schema import Study
from generator.values import NO, YES, value_key

ROUNDING, ADDS_UP_WITHIN, SAME_WITHIN = 1e-5, 0.011, 1e-4
ROWS_TO_TRY, ROWS_COMPARED, INPUTS_COMPARED = 40, 200, 100
MOST_FAILURES = 2_000
CELLS_A_BATCH = 2_000_000
USE_SCORES = 'Otherwise put its predictions in a column and use `scores`, with `scale = "rank"` if they are not risks.'


def positive_columns(name: str, classes: list[Any] | None, study: Study, cohort: Cohort) -> list[int]:
    """Returns the classes that the outcome names as `positive`, or else the one that means yes. -1 is the last."""
    if classes is None:
        return [-1]
    outcome = study.models[name].outcome
    keys, named = list(map(value_key, classes)), set(map(value_key, study.outcomes[outcome].positive or ()))
    is_yes_or_no = len(keys) == 2 and len(set(keys) & set(YES)) == 1 and len(set(keys) & {*NO, "-1"}) == 1
    chosen = [index for index, key in enumerate(keys) if key in named]
    # A model with classes 0 and 1 was fitted on a yes-or-no column, whatever other codes the outcome has.
    if is_yes_or_no and not (len(chosen) == len(named) == 1):
        return [index for index, key in enumerate(keys) if key in YES]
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


def check_direction(name: str, risks: np.ndarray, study: Study, cohort: Cohort) -> None:
    """Refuses classes 0 and 1 that seem to be two labels in sorted order, such as "died" and "well"."""
    outcome = study.models[name].outcome
    labels, had = cohort.table[study.outcome_column(outcome)], cohort.outcomes[outcome]
    held = sorted(labels.dropna().unique().tolist())
    if len(held) != 2 or set(map(value_key, held)) <= {*YES, *NO}:
        return
    means = pd.Series(risks).groupby(had.values, observed=True).mean()
    if had.event[(labels == held[0]).to_numpy(bool, na_value=False)].any() and means.get(1, 1) < means.get(0, 0):
        raise InputError(
            f"models.{name}: its classes are only numbered, and class 1 seems to be {quote(held[1])}, not "
            f"{quote(held[0])}. Give the outcome as the model's own 0 and 1, and say which is the event in "
            f"`outcomes.{outcome}.positive`."
        )


@dataclass(frozen=True)
class Scorer:
    """A scorer runs a supplied model so that a row which it rejects is unscored, and the others go on.

    `refused` holds, for each input, the encoded values at which the model fails whatever the other inputs are.
    """

    name: str
    predict_proba: MatrixFunction
    positive: list[int]
    refused: tuple[np.ndarray, ...] = ()

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        accepted = np.ones(len(matrix), dtype=bool)
        for column, values in zip(matrix.T, self.refused, strict=True):
            if len(values):
                accepted &= ~np.isin(column, values) & ~(np.isnan(column) & np.isnan(values).any())
        risks, rows = np.full(len(matrix), np.nan), np.flatnonzero(accepted)
        for batch in batches(len(rows), matrix.shape[1], CELLS_A_BATCH):
            risks[rows[batch]] = self._bisect(matrix[rows[batch]], [])
        return risks

    def checked(self, inputs: list[Input], matrix: EncodedMatrix) -> "Scorer":
        """Returns the scorer with `refused` filled in, by trying each category and missing value in an accepted row."""
        row, run = self._accepted_row(matrix), partial(self._bisect, most_failures=np.inf)
        codes = [feature.codes[:-1] for feature in inputs]
        # Missing values are tried apart, because many models reject every one.
        required = np.isnan(run(np.where(np.eye(len(row), dtype=bool), np.nan, row), []))
        results, refused = vary_each_input(lambda rows: run(rows, []), row, codes), []
        for values, risks, is_required in zip(codes, results, required, strict=True):
            refused.append(np.append(values[np.isnan(risks)], [np.nan] if is_required else []))
        scorer = Scorer(self.name, self.predict_proba, self.positive, tuple(refused))
        scorer._check_rows_are_independent(matrix[:: max(len(matrix) // ROWS_COMPARED, 1)])
        return scorer

    def _accepted_row(self, matrix: EncodedMatrix) -> np.ndarray:
        missing = matrix.in_batches(lambda rows: np.isnan(rows).sum(axis=1))
        fullest = np.flatnonzero(missing == missing.min())
        failures: list[str] = []
        for row in matrix[fullest[:: max(len(fullest) // ROWS_TO_TRY, 1)]]:
            if not np.isnan(self._bisect(row[None], failures)[0]):
                return row
        raise self._cannot_score("any of the rows tried", failures)

    def _check_rows_are_independent(self, rows: np.ndarray) -> None:
        """Refuses a model that scales, ranks or numbers categories by the rows in hand, so has no risks of its own."""
        together = self(rows)
        # Without an input's lowest value, its range, its mean and the numbers of its categories all change.
        without_lowest = (column != np.fmin.reduce(column) for column in rows.T[:INPUTS_COMPARED])
        for some in (np.argsort(together)[len(rows) // 4 :], *without_lowest):
            if (np.abs(self(rows[some]) - together[some]) > SAME_WITHIN).any():
                raise InputError(
                    f"models.{self.name}: its risk for a row changes from run to run, or with the rows that are scored "
                    'beside it, as after `astype("category")` or scaling by their mean. Fix those categories or '
                    "numbers in the model, or put its predictions in a column and use `scores`."
                )

    def _bisect(self, matrix: np.ndarray, failures: list[str], most_failures: float = MOST_FAILURES) -> np.ndarray:
        """Scores the rows, and halves them after each failure until the rejected ones stand alone."""
        if not len(matrix):
            return np.empty(0)
        try:
            # One thread adds up a forest's trees in the same order every time.
            with warnings.catch_warnings(action="ignore"), parallel_config(backend="sequential"):
                # A model that drops a row has rejected it.
                return self._risks(self.predict_proba(matrix)).reshape(len(matrix))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # The model is anyone's code, and may reject a row with an error of its own.
            failures.append(first_line(error))
        if len(failures) > most_failures:
            raise self._cannot_score("hundreds of rows", failures)
        if len(matrix) == 1:
            return np.array([np.nan])
        return np.concatenate([self._bisect(half, failures, most_failures) for half in np.array_split(matrix, 2)])

    def _risks(self, output: Any) -> np.ndarray:
        probabilities = np.asarray(output, dtype=float).reshape(len(output), -1)
        count, outside = probabilities.shape[1], (probabilities < -ROUNDING) | (probabilities > 1 + ROUNDING)
        if self.positive == [-1] and count > 2:
            fault = f"it gives {count} numbers a row and names no classes"
        elif outside.any():
            fault = f"it gives {probabilities[outside][0]:.3g}, which is not a probability"
        elif count > 1 and (np.abs(probabilities.sum(axis=1) - 1) > ADDS_UP_WITHIN).any():
            fault = (
                f"its {count} numbers for a row do not add up to 1, so they are not the probabilities of classes. "
                "Have it give the one risk"
            )
        else:
            return probabilities[:, self.positive].sum(axis=1).clip(0, 1)
        raise InputError(f"models.{self.name}: {fault}. {USE_SCORES}")

    def _cannot_score(self, rows: str, failures: list[str]) -> InputError:
        reason = f": {failures[-1]}" if failures else ""
        return InputError(
            f"models.{self.name}: the model cannot score {rows}{reason}. Check that `features` lists its inputs in its "
            "own order, and that those columns hold what it was fitted on."
        )
