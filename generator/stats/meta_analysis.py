"""Meta-analysis: one estimate from several independent ones, and how much they differ."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from generator.stats.bands import Term

Figures = np.ndarray | float


@dataclass(frozen=True)
class Heterogeneity:
    """`p` tests Cochran's Q. `tau` is DerSimonian and Laird's standard deviation of the true values."""

    p: float = np.nan
    i_squared: float = np.nan
    tau: float = np.nan

    @classmethod
    def of(cls, values: np.ndarray, variances: np.ndarray) -> "Heterogeneity":
        if len(values) < 2:
            return cls()
        weights, freedom = 1 / variances, len(values) - 1
        q = float(weights @ (values - np.average(values, weights=weights)) ** 2)
        excess, scale = max(q - freedom, 0), weights.sum() - weights @ weights / weights.sum()
        return cls(float(chdtrc(freedom, q)), excess / max(q, freedom), float(np.sqrt(excess / scale)))


def wald(value: float, variance: float) -> Term:
    return Term(float(value), float(np.sqrt(variance)), float(value**2 / variance))


def weighted_mean(values: np.ndarray, variances: np.ndarray, weights: np.ndarray | None = None) -> Term:
    """The fixed-effect estimate. Without `weights`, each value counts by the inverse of its variance."""
    if not len(values):
        return Term()
    weights = 1 / variances if weights is None else weights
    shares = weights / weights.sum()
    return wald(shares @ values, shares**2 @ variances)


def variance_from_limits(low: Figures, high: Figures, quantile: float, step: Figures) -> np.ndarray:
    """The variance of a figure that was rounded to a `step`, from its limits, which were rounded outwards.

    They are a step and a half too far apart on average. Only one step is taken off, since the rest is uncertain.
    """
    width = np.maximum(high - low - step, (high - low) / 2)
    return (width / (2 * quantile)) ** 2 + step**2 / 6


def joint_shifts(shifts: list[Term], overlaps: np.ndarray) -> list[Term]:
    """Turns each group's shift against everyone else into its shift with the other groups' allowed for.

    `overlaps` holds the share of patients who are in both of two groups, and each group's share on its diagonal. The
    shifts are NaN where the groups leave nobody to be compared with.
    """
    shares = np.diag(overlaps)
    covariance = overlaps - np.outer(shares, shares)
    spread = np.sqrt(np.diag(covariance))
    if not (spread > 0).all():
        return [Term() for _ in shifts]
    correlation = covariance / np.outer(spread, spread)
    if np.linalg.eigvalsh(correlation)[0] < 0.03:
        return [Term() for _ in shifts]
    values, errors = np.array([(shift.value, shift.error) for shift in shifts]).T
    unmixing = np.linalg.solve(covariance, np.diag(spread**2))
    variances = np.diag(unmixing @ (correlation * np.outer(errors, errors)) @ unmixing.T)
    return [wald(*term) for term in zip(unmixing @ values, variances, strict=True)]
