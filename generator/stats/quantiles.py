"""Weighted quantiles, and the places of values among others."""

import numpy as np

from generator.stats.sorting import is_sorted, numbered, places_among


def quantiles(values: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The least values with at least those shares of the weight at or below them. NumPy takes weights only from 2.0."""
    order = slice(None) if is_sorted(values) else np.argsort(values)
    values, weights = values[order], weights[order]
    through = np.cumsum(weights.compress(weights > 0), dtype=float)
    return values.compress(weights > 0)[np.searchsorted(through / through[-1], shares)]


def quantile_bins(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Codes below `count` for bins of about equal weight. Equal values share a bin."""
    return np.minimum((own_percentiles(values, weights) * count).astype(int), count - 1)


def own_percentiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As `percentiles(values, values, weights)`, with one sort and no search."""
    ranks = numbered(values.astype(float, copy=False))[1]
    level = np.bincount(ranks, weights)
    through = np.cumsum(level)
    return ((through - level / 2) / through[-1:]).take(ranks)


def percentiles(values: np.ndarray, among: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of the weight of `among` that lies below each value, with ties counted half."""
    order = np.argsort(among)
    ranked, below = among[order], np.concatenate([[0], np.cumsum(weights[order])])
    lower, no_higher = places_among(ranked, values)
    return (below[lower] + below[no_higher]) / (2 * below[-1])
