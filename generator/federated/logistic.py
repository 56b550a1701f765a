"""Logistic regression from sums. The gradient is exact, so the fit is that of the joined rows."""

from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np
from scipy.special import expit

from generator.errors import InputError
from generator.federated.messages import Differentiate, Slopes
from generator.federated.rows import Rows

MOST_ROUNDS = 100
SETTLED_WITHIN = 1e-5
# A longer step is far from the answer, where the change in the gradient says little of the curvature there.
NEAR = 0.3


def slopes(rows: Rows, request: Differentiate) -> Slopes:
    """A hospital's part. Of two inputs with a sparse cross-table, every cell is withheld, or subtraction finds it."""
    design = np.column_stack([np.ones(len(rows.outcome)), rows.encode(request.inputs)])
    margin = design @ request.coefficients
    risk = expit(margin)
    hessian = (design.T @ (design * (risk * (1 - risk))[:, None])).astype(object)
    ends = pairwise(accumulate((agreed.width for agreed in request.inputs), initial=1))
    spans = {agreed.name: slice(*span) for agreed, span in zip(request.inputs, ends, strict=True)}
    for one, other in rows.sparse_pairs:
        hessian[spans[one], spans[other]] = hessian[spans[other], spans[one]] = None
    return Slopes(
        loss=np.sum(np.logaddexp(0, margin) - rows.outcome * margin),
        gradient=(design.T @ (risk - rows.outcome)).tolist(),
        hessian=hessian.tolist(),
    )


def fit(ask: Callable[[list[float]], list[Slopes]], start: np.ndarray, penalty: float) -> np.ndarray:
    """The coordinator's part: Newton's method, with BFGS's correction for the cells that were withheld."""
    ridge = np.append(0, np.full(len(start) - 1, penalty))
    best, least, step, last_gradient = start, np.inf, np.zeros(len(start)), None
    history: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(MOST_ROUNDS):
        tried = best + step
        answers = ask(tried.tolist())
        loss = sum(answer.loss for answer in answers) + ridge @ tried**2 / 2
        if loss > least * (1 + 1e-12):
            step = step / 2
            continue
        gradient = np.sum([answer.gradient for answer in answers], axis=0) + ridge * tried
        hessians = np.array([answer.hessian for answer in answers], dtype=float)
        if last_gradient is not None and np.isnan(hessians).any():
            history = [*(history if np.abs(step).max() < NEAR else []), (step, gradient - last_gradient)]
        best, least, last_gradient = tried, loss, gradient
        step = -_inverse(sum(map(_filled, hessians)) + np.diag(ridge), history) @ gradient
        if np.abs(step).max() < SETTLED_WITHIN:
            return best + step
    raise InputError(f"The fit did not settle in {MOST_ROUNDS} rounds. Drop inputs that repeat others, or lower `C`.")


def _filled(hessian: np.ndarray) -> np.ndarray:
    """Fills the withheld cells as if their inputs were unrelated."""
    return np.where(np.isnan(hessian), np.outer(hessian[0], hessian[0]) / hessian[0, 0], hessian)


def _inverse(hessian: np.ndarray, history: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    # Filled cells can make an eigenvalue negative.
    values, vectors = np.linalg.eigh(hessian)
    inverse = vectors / np.maximum(np.abs(values), 1e-9) @ vectors.T
    for step, change in history:
        if (curvature := step @ change) > 0:
            turn = np.eye(len(step)) - np.outer(step, change) / curvature
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / curvature
    return inverse
