"""Logistic regression on a few terms, and the natural spline that lets it follow any calibration curve."""

from dataclasses import dataclass

import numpy as np

from generator.stats.grouped_rows import row_blocks

NEWTON_STEPS = 40
LARGEST_STEP = 2.0
# Each Newton step squares the error, so a step this small leaves about 1e-8.
CONVERGED = 1e-4
# A slight ridge, in rows of average weight, keeps a fit finite when its terms separate the outcomes.
RIDGE = 0.01
# So many rows of a few terms stay in the processor's cache, and are too few for `@` to wake its threads.
ROWS_OF_TERMS = 2**13


def expit(log_odds: np.ndarray) -> np.ndarray:
    """Returns the inverse logit. On 5,000 to 100,000 rows, as in each Newton step, SciPy's takes over twice as long."""
    odds_against = np.negative(log_odds)
    with np.errstate(over="ignore"):
        np.exp(odds_against, out=odds_against)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


@dataclass(frozen=True)
class Fit:
    """A fit is a logistic regression's result. `information` is the negative Hessian of the log-likelihood."""

    coefficients: np.ndarray
    log_odds: np.ndarray
    information: np.ndarray

    def log_likelihood(self, events: np.ndarray, totals: np.ndarray) -> float:
        return float((events * self.log_odds - totals * np.logaddexp(0, self.log_odds)).sum())


def fit_logistic(
    terms: np.ndarray, events: np.ndarray, totals: np.ndarray, ridge: float, start: Fit | None = None
) -> Fit:
    """Fits a ridge logistic regression of `events` out of `totals`, by Newton's method.

    `terms` has a row for each term. `start` is a fit of the first few, from which to begin.
    """
    penalty, coefficients = ridge * np.eye(len(terms)), np.zeros(len(terms))
    if start:
        coefficients[: len(start.coefficients)] = start.coefficients
    blocks = [(terms[:, rows], events[rows], totals[rows]) for rows in row_blocks(len(events), ROWS_OF_TERMS)]
    for _ in range(NEWTON_STEPS):
        information, slope = penalty.copy(), -penalty @ coefficients
        for own, seen, weights in blocks:
            risk = expit(coefficients @ own)
            expected = weights * risk
            # With so few terms, a product for each is twice as fast as one for all.
            information += (own @ (own * (expected - expected * risk))[:, :, None])[:, :, 0]
            slope += own @ (seen - expected)
        step = np.linalg.solve(information, slope)
        size = np.abs(step).max()
        coefficients += step / max(1, size / LARGEST_STEP)
        if size < CONVERGED:
            break
    return Fit(coefficients, np.concatenate([coefficients @ own for own, _, _ in blocks]), information)


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def spline_knots(values: np.ndarray, count: int) -> np.ndarray:
    # NumPy sorts faster than it selects several quantiles.
    return np.unique(np.quantile(np.sort(values), np.linspace(0.05, 0.95, count)))


def natural_spline(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A row for each term: a constant, the values, and cubics that are straight beyond the outer knots."""
    terms = np.empty((max(len(knots), 2), len(values)))
    terms[0], terms[1] = 1, values
    for rows in row_blocks(len(values), ROWS_OF_TERMS):
        beyond = np.maximum(values[rows] - knots[:, None], 0)
        cubes = beyond * beyond * beyond
        cubics = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
        terms[2:, rows] = cubics[:-1] - cubics[-1:]
    return terms
