"""Logistic regression from totals over all hospitals. The gradient is exact, so the fit is that of the joined rows."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

from generator.errors import InputError
from generator.federated.messages import AgreedInput, Differentiate, Sums, spans
from generator.federated.rows import Rows
from generator.stats.rounding import FEWEST_PEOPLE

MOST_ROUNDS = 100
SETTLED_WITHIN = 1e-5
# A longer step is far from the answer, where the change in the gradient says little of the curvature there.
NEAR = 0.3


def moments(rows: Rows, inputs: list[AgreedInput]) -> Sums:
    """A hospital's part."""
    values = {"rows": [float(len(rows.table))]}
    for agreed in filter(_is_number, inputs):
        numbers = rows.encode([agreed])[:, 0]
        values[f"sum and squares of {agreed.name}, on a rough scale"] = [numbers.sum(), numbers @ numbers]
    return Sums(values=values)


def standardised(inputs: list[AgreedInput], totals: np.ndarray) -> list[AgreedInput]:
    """The coordinator's part. Each number gets a mean of 0 and a variance of 1."""
    means, result = iter((totals[1:] / totals[0]).reshape(-1, 2).tolist()), []
    for agreed in inputs:
        if _is_number(agreed):
            mean, square = next(means)
            centre, scale = agreed.centre + agreed.scale * mean, abs(agreed.scale) * (square - mean**2) ** 0.5
            agreed = agreed.model_copy(update={"centre": centre, "scale": scale})
        result.append(agreed)
    return result


def slopes(rows: Rows, request: Differentiate) -> Sums:
    """A hospital's part. The Hessian only steers, so it can do without two inputs whose cross-table is sparse.

    Its cells for two inputs are centred, so that 0 stands for "unrelated". All of theirs go, or subtraction finds one.
    """
    design = rows.design(request.inputs)
    margin = design @ request.coefficients
    risk = expit(margin)
    hessian = design.T @ (design * (risk * (1 - risk))[:, None])
    unrelated = np.outer(hessian[0], hessian[0]) / hessian[0, 0]
    levels = [(span, _levels(design[:, span])) for span in spans(request.inputs) if span]
    for (one, first), (other, second) in combinations(levels, 2):
        cells = np.ix_(one, other)
        hessian[cells] = 0 if _is_sparse(first, second, rows.people) else hessian[cells] - unrelated[cells]
    return Sums(
        values={
            "loss": [np.sum(np.logaddexp(0, margin) - rows.outcome * margin)],
            "gradient": (design.T @ (risk - rows.outcome)).tolist(),
            "upper half of the Hessian": hessian[np.triu_indices(len(hessian))].tolist(),
        }
    )


def fit(
    total: Callable[[Differentiate], np.ndarray], inputs: list[AgreedInput], intercept: float, penalty: float
) -> np.ndarray:
    """The coordinator's part: Newton's method, with BFGS's correction for the cells that were withheld."""
    width = spans(inputs)[-1].stop
    ridge = np.append(0, np.full(width - 1, penalty))
    best, least, step, last_gradient = np.append(intercept, np.zeros(width - 1)), np.inf, np.zeros(width), None
    history: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(MOST_ROUNDS):
        tried = best + step
        totals = total(Differentiate(inputs=inputs, coefficients=tried.tolist()))
        loss = totals[0] + ridge @ tried**2 / 2
        if loss > least * (1 + 1e-12) + 1e-8:
            step = step / 2
            continue
        gradient = totals[1 : 1 + width] + ridge * tried
        if last_gradient is not None:
            history = [*(history if np.abs(step).max() < NEAR else []), (step, gradient - last_gradient)]
        best, least, last_gradient = tried, loss, gradient
        step = -_inverse(_hessian(totals[1 + width :], inputs) + np.diag(ridge), history) @ gradient
        if np.abs(step).max() < SETTLED_WITHIN:
            return best + step
    raise InputError(f"The fit did not settle in {MOST_ROUNDS} rounds. Drop inputs that repeat others, or lower `C`.")


def _is_number(agreed: AgreedInput) -> bool:
    return agreed.is_used and not agreed.categories


def _levels(columns: np.ndarray) -> np.ndarray:
    """Numbers each row's category. A number is blank, or the value that most rows have, or another."""
    sides = [column == np.median(column) for column in columns.T]
    sides = [side for side in sides if 2 * side.sum() >= len(side)]
    codes = np.zeros(len(columns), dtype=int)
    for side in sides:
        codes = pd.factorize(2 * codes + side)[0]
    return codes


def _is_sparse(first: np.ndarray, second: np.ndarray, people: np.ndarray) -> bool:
    width, everyone = second.max() + 1, people.max() + 1
    cells = pd.unique((first * width + second) * everyone + people) // everyone
    return bool(np.bincount(cells, minlength=(first.max() + 1) * width).min() < FEWEST_PEOPLE)


def _hessian(upper: np.ndarray, inputs: list[AgreedInput]) -> np.ndarray:
    hessian = np.zeros((spans(inputs)[-1].stop,) * 2)
    hessian[np.triu_indices(len(hessian))] = upper
    for one, other in combinations(spans(inputs), 2):
        hessian[np.ix_(one, other)] += np.outer(hessian[0, one], hessian[0, other]) / hessian[0, 0]
    return hessian + np.triu(hessian, 1).T


def _inverse(hessian: np.ndarray, history: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    # Withheld cells can make an eigenvalue negative.
    values, vectors = np.linalg.eigh(hessian)
    inverse = vectors / np.maximum(np.abs(values), 1e-9) @ vectors.T
    for step, change in history:
        if (curvature := step @ change) > 0:
            turn = np.eye(len(step)) - np.outer(step, change) / curvature
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / curvature
    return inverse
