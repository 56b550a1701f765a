"""The probability of going untreated, and the weights that let untreated patients stand for everyone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from generator.stats.logistic import expit, fit_logistic, standardised
from generator.stats.quantiles import quantile_bins

BANDS = 12
# This is a normal prior with a standard deviation of 2, which keeps a small group's chance from reaching 0 or 1.
RIDGE = 0.25
MOST_WEIGHT = 40
# A programme began late if so many treatments would have been expected before its first.
MISSED_BEFORE_START = 10
MOST_ROWS_FITTED, MOST_LEVELS = 20_000, 10


def untreated_weights(
    treated: np.ndarray, weights: np.ndarray, scores: Sequence[np.ndarray], factors: Sequence[np.ndarray]
) -> np.ndarray:
    """Returns 1 ÷ each row's probability of going untreated, scaled so that the untreated weigh as much as everyone.

    The probability is from a logistic regression on a cubic in each score's rank, and on each factor's levels.
    """
    if treated.all() or not treated.any():
        return np.ones(len(treated))
    bands = [quantile_bins(own, weights, BANDS) for own in scores]
    cells = np.zeros(len(treated), dtype=np.int64)
    for codes in (*bands, *factors):
        cells = pd.factorize(cells * (int(codes.max()) + 1) + codes)[0]
    firsts = np.unique(cells, return_index=True)[1]
    terms = [standardised(own[firsts] * 1.0) ** power for own in bands for power in (1, 2, 3)]
    terms += [own[firsts] == level for own in factors for level in np.unique(own[firsts])]
    counts = weights / weights.mean()
    design = np.array([np.ones(len(firsts)), *terms], dtype=float)
    fit = fit_logistic(design, np.bincount(cells, counts * treated), np.bincount(cells, counts), RIDGE)
    inverse = np.minimum(1 / expit(-fit.log_odds), MOST_WEIGHT)[cells]
    return inverse * weights.sum() / (weights * inverse)[~treated].sum()


def before_start(days: np.ndarray, treated: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """Returns the rows dated before the first treatment of a flagged patient, if that came too late to be chance."""
    dated = days[treated & flagged & ~np.isnan(days)]
    early = days < (dated.min() if len(dated) else -np.inf)
    if not early.any():
        return early
    return early & ((early & flagged).sum() * treated[flagged & ~early].mean() >= MISSED_BEFORE_START)


def treatment_index(inputs: pd.DataFrame, treated: np.ndarray) -> np.ndarray:
    """Returns the log-odds of treatment given these inputs. It stands in for a score that nobody has yet."""
    terms = [np.ones(len(inputs))]
    for _, column in inputs.items():
        if column.dtype.kind == "f":
            terms.append(standardised(column.rank().fillna((column.count() + 1) / 2).to_numpy(float)))
        else:
            terms += [column.isin([level]).to_numpy(float) for level in column.value_counts().index[:MOST_LEVELS]]
        if column.isna().any():
            terms.append(column.isna().to_numpy(float))
    design, fitted = np.array(terms), slice(None, None, len(inputs) // MOST_ROWS_FITTED + 1)
    events = treated[fitted] * 1.0
    return fit_logistic(design[:, fitted], events, np.ones(len(events)), RIDGE).coefficients @ design
