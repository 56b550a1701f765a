"""Running someone else's model, so that a row which it rejects is unscored and the others go on."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import parallel_config

from generator.errors import InputError
from generator.models.errors import first_line
from generator.models.inputs import EncodedMatrix, Input, in_few_calls, varied

Run = Callable[[np.ndarray], np.ndarray]
ROWS_TO_TRY = 40
ROWS_TOGETHER, INPUTS_TRIED, SAME_WITHIN = 200, 100, 1e-4
MOST_FAILURES = 2_000
CELLS_A_BATCH = 2_000_000


@dataclass(frozen=True)
class Guarded:
    """`refused` holds, for each input, the encoded values at which the model fails whatever the other inputs are."""

    name: str
    run: Run
    refused: list[np.ndarray]

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        accepted = np.ones(len(matrix), dtype=bool)
        for column, values in zip(matrix.T, self.refused, strict=True):
            if len(values):
                accepted &= ~np.isin(column, values) & ~(np.isnan(column) & np.isnan(values).any())
        risks, rows = np.full(len(matrix), np.nan), np.flatnonzero(accepted)
        for batch in np.array_split(rows, 1 + len(rows) * matrix.shape[1] // CELLS_A_BATCH):
            risks[batch] = _by_halves(self.name, self.run, matrix[batch], [])
        return risks


def guard(name: str, run: Run, inputs: list[Input], matrix: EncodedMatrix) -> Guarded:
    """Finds one row that the model accepts, and then tries every category and each missing value in it."""
    row = _accepted_row(name, run, matrix)
    codes = [feature.open_choices[:-1] for feature in inputs]
    trials = (varied(row, column, values) for column, values in enumerate(codes))
    risks = in_few_calls(lambda rows: _by_halves(name, run, rows, [], np.inf), trials)
    # Missing values are tried apart, because many models reject every one.
    needed = np.isnan(_by_halves(name, run, np.where(np.eye(len(row), dtype=bool), np.nan, row), [], np.inf))
    tried = zip(codes, risks, needed.tolist(), strict=True)
    guarded = Guarded(name, run, [np.append(values[np.isnan(risk)], [np.nan] * need) for values, risk, need in tried])
    _check_rows_are_independent(guarded, matrix[:: max(len(matrix) // ROWS_TOGETHER, 1)])
    return guarded


def _check_rows_are_independent(guarded: Guarded, rows: np.ndarray) -> None:
    """A model that scales, ranks or numbers categories by the rows in hand has no risks of its own."""
    together = guarded(rows)
    # Without an input's lowest value, its range, its mean and the numbers of its categories all change.
    without_lowest = (column != np.fmin.reduce(column) for column in rows.T[:INPUTS_TRIED])
    for some in (np.argsort(together)[len(rows) // 4 :], *without_lowest):
        if (np.abs(guarded(rows[some]) - together[some]) > SAME_WITHIN).any():
            raise InputError(
                f"models.{guarded.name}: its risk for a row changes from run to run, or with the rows that are scored "
                'beside it, as after `astype("category")` or scaling by their mean. Fix those categories or numbers '
                "in the model, or put its predictions in a column and use `scores`."
            )


def _accepted_row(name: str, run: Run, matrix: EncodedMatrix) -> np.ndarray:
    gaps = matrix.in_batches(lambda rows: np.isnan(rows).sum(axis=1))
    fullest = np.flatnonzero(gaps == gaps.min())
    failures: list[Exception] = []
    for row in matrix[fullest[:: max(len(fullest) // ROWS_TO_TRY, 1)]]:
        if not np.isnan(_by_halves(name, run, row[None], failures)[0]):
            return row
    raise _cannot_score(name, "any of the rows tried", failures)


def _by_halves(
    name: str, run: Run, matrix: np.ndarray, failures: list[Exception], most: float = MOST_FAILURES
) -> np.ndarray:
    if not len(matrix):
        return np.empty(0)
    try:
        # One thread adds up a forest's trees in the same order every time.
        with warnings.catch_warnings(action="ignore"), parallel_config(backend="sequential"):
            # A model that drops a row has rejected it.
            return run(matrix).reshape(len(matrix))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The model is anyone's code, and may reject a row with an error of its own.
        failures.append(error.with_traceback(None))
    if len(failures) > most:
        raise _cannot_score(name, "hundreds of rows", failures)
    if len(matrix) == 1:
        return np.array([np.nan])
    return np.concatenate([_by_halves(name, run, half, failures, most) for half in np.array_split(matrix, 2)])


def _cannot_score(name: str, rows: str, failures: list[Exception]) -> InputError:
    complaint = f": {first_line(failures[-1])}" if failures else ""
    return InputError(
        f"models.{name}: the model cannot score {rows}{complaint}. Check that `features` lists its inputs in its own "
        "order, and that those columns hold what it was fitted on."
    )
