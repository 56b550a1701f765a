"""Estimates with their 95% intervals, and the intervals of differences and ratios between them."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from scipy import special

Z95 = float(special.ndtri(0.975))


class CellEstimate(NamedTuple):
    value: float
    low: float
    high: float
    variance: float


@dataclass(frozen=True)
class Estimate:
    """An estimate holds a figure for each cell, with its 95% interval. It is NaN where it cannot be estimated.

    `size` is the number of independent, equally weighted rows that would be as informative.
    """

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    variance: np.ndarray
    size: np.ndarray

    def __getitem__(self, cells: np.ndarray) -> "Estimate":
        return Estimate(*(getattr(self, field.name)[cells] for field in fields(self)))

    def at(self, cell: int) -> CellEstimate:
        return CellEstimate(*(float(getattr(self, name)[cell]) for name in CellEstimate._fields))

    def where(self, defined: np.ndarray) -> "Estimate":
        return Estimate(*(np.where(defined, getattr(self, field.name), np.nan) for field in fields(self)))

    def over(self, divisor: np.ndarray) -> "Estimate":
        """This estimate divided by a known quantity."""
        scale = divide(1.0, divisor)
        scaled = {name: getattr(self, name) * scale for name in ("value", "low", "high")}
        return replace(self, **scaled, variance=self.variance * scale**2)

    def reciprocal(self) -> "Estimate":
        """Returns 1 divided by this positive estimate, with the variance of the delta method."""
        value, low, high = (divide(1.0, figure) for figure in (self.value, self.high, self.low))
        return Estimate(value, low, high, self.variance * value**4, self.size)

    def columns(self, name: str = "estimate", prefix: str = "") -> dict[str, np.ndarray]:
        return {name: self.value, f"{prefix}low": self.low, f"{prefix}high": self.high}


def divide(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    """Returns the quotient, or NaN where the divisor is 0."""
    return np.divide(top, np.where(bottom == 0, np.nan, bottom))


def wilson(share: np.ndarray, size: np.ndarray, quantile: np.ndarray | float = Z95) -> Estimate:
    """Wilson's score interval. It keeps its width at 0 and 1, where Wald's collapses."""
    share = np.clip(share, 0, 1)
    shrinkage = divide(quantile**2, size)
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
    low, high = np.clip(centre - half_width, 0, share), np.clip(centre + half_width, share, 1)
    return Estimate(share, low, high, divide(share * (1 - share), size), size)


def wilson_size(share: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The size behind a Wilson interval, from its farther limit. Weights and repeated patients reduce it."""
    limit = np.where(share > 0.5, low, high)
    return divide(Z95**2 * limit * (1 - limit), (share - limit) ** 2)


def symmetric(
    value: np.ndarray, variance: np.ndarray, size: np.ndarray, quantile: np.ndarray | float = Z95
) -> Estimate:
    """Returns Wald's interval: the value, give or take `quantile` standard errors."""
    half_width = quantile * np.sqrt(variance)
    return Estimate(value, value - half_width, value + half_width, variance, size)


def student_quantile(size: np.ndarray) -> np.ndarray:
    return special.stdtrit(np.maximum(size - 1, 1), 0.975)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """First minus second, for independent estimates. With Wilson's limits this is Newcombe's interval."""
    gap = first.value - second.value
    low = gap - np.hypot(first.value - first.low, second.high - second.value)
    high = gap + np.hypot(first.high - first.value, second.value - second.low)
    return Estimate(gap, low, high, first.variance + second.variance, np.minimum(first.size, second.size))


def ratio_limits(first: Estimate, second: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """Returns the limits of first ÷ second, from `difference` on the log scale. They are NaN where either is 0."""

    def logged(estimate: Estimate) -> Estimate:
        figures = estimate.where(estimate.low > 0)
        return replace(figures, value=np.log(figures.value), low=np.log(figures.low), high=np.log(figures.high))

    log_ratio = difference(logged(first), logged(second))
    return np.exp(log_ratio.low), np.exp(log_ratio.high)
