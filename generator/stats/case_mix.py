"""Indirect standardisation divides each site's observed outcomes by those expected of its patients.

The case-mix regression has a term for each site. Without one, the inputs that are common at a poor site
would take the blame for its care, and the adjustment would excuse it.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit

from generator.stats import calibration, logistic
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Z95, Estimate, divide
from generator.stats.quantiles import quantile_bins

MOST_LEVELS = 20
EVENTS_FOR_TENTHS = 500
# It keeps the fit finite for a level in which nobody has the outcome, and shrinks little else.
PENALTY = 0.25
MOST_PACKED = 160

# Each row's combination of some terms' levels, and for each combination a 1 at each level in it.
Pack = tuple[np.ndarray, np.ndarray]


def levels(column: pd.Series, weights: np.ndarray, events: float) -> np.ndarray:
    """Codes a column from 0 up. Numbers go into bands, rare categories are pooled, and missing is a level too."""
    codes, values = pd.factorize(column, sort=True)
    known = codes >= 0
    if column.dtype.kind == "f" and len(values) > MOST_LEVELS:
        bands = 10 if events >= EVENTS_FOR_TENTHS else 5
        codes[known] = quantile_bins(column.to_numpy()[known], weights[known], bands)
    else:
        places = np.argsort(np.argsort(-np.bincount(codes[known]), kind="stable"))
        codes[known] = np.minimum(places, MOST_LEVELS)[codes[known]]
    return (codes + 1).astype(np.int8)


def standardised_ratio(
    sites: GroupedRows, outcome: np.ndarray, terms: Sequence[np.ndarray], fit_on: np.ndarray
) -> tuple[np.ndarray, Estimate]:
    """Returns each site's expected rate, and its observed rate over that.

    `terms` are codes from `levels`. The interval allows for chance in the regression, which uses the rows `fit_on`.
    """
    everyone = sites.merged()
    sizes = [int(codes.max()) + 1 for codes in terms] + [sites.count]
    fitted = [codes.compress(fit_on) for codes in (*terms, sites.codes)]
    base = calibration.log_odds(everyone.average(outcome))
    weights = sites.weights[fit_on]
    coefficients, curvature = _fit(fitted, sizes, outcome[fit_on], weights / weights.mean(), base)
    *effects, site_effects = np.split(coefficients, np.cumsum(sizes)[:-1])
    case_mix = base + sum(
        (effect.take(codes) for effect, codes in zip(effects, terms, strict=True)), np.zeros(len(outcome))
    )
    own_risk = expit(case_mix + site_effects[sites.codes])
    expected = expit(case_mix + calibration.calibration_shift(everyone, outcome, case_mix)[0])
    ratio = calibration.observed_to_expected(sites, outcome, expected, own_risk)

    noise = sites.weights * (expected * (1 - expected))
    slopes = [_slopes(sites, noise, codes, size) for codes, size in zip(terms, sizes[:-1], strict=True)]
    gradient = np.column_stack([*slopes, np.zeros((sites.count, sites.count))])
    inefficiency = len(outcome) / everyone.effective_size(outcome - own_risk)
    fitting = inefficiency * (gradient * np.linalg.solve(curvature, gradient.T).T).sum(axis=1)
    extra = fitting * divide(ratio.value, sites.total(expected)) ** 2
    below, above = (np.sqrt((limit - ratio.value) ** 2 + Z95**2 * extra) for limit in (ratio.low, ratio.high))
    low, high = np.maximum(ratio.value - below, 0), ratio.value + above
    # With no event there is no variance to widen.
    kept = np.nan_to_num(divide(ratio.variance, ratio.variance + extra), nan=1)
    return sites.average(expected), Estimate(ratio.value, low, high, ratio.variance + extra, ratio.size * kept)


def _slopes(sites: GroupedRows, noise: np.ndarray, codes: np.ndarray, size: int) -> np.ndarray:
    """Returns how each site's expected total moves with each level's coefficient, while the overall total stays."""
    mass = np.bincount(sites.codes * size + codes, noise, sites.count * size).reshape(sites.count, size)
    return mass - np.outer(mass.sum(axis=1), mass.sum(axis=0)) / mass.sum()


def _indicators(terms: Sequence[np.ndarray], sizes: list[int]) -> Any:
    columns = (np.column_stack(terms) + np.cumsum([0, *sizes[:-1]])).ravel()
    starts = np.arange(0, len(columns) + 1, len(terms))
    return csr_array((np.ones(len(columns)), columns, starts), shape=(len(terms[0]), sum(sizes)))


def _packed(terms: Sequence[np.ndarray], sizes: list[int]) -> list[Pack]:
    """Joins neighbouring terms into one, since the work of `_cross_totals` grows with the square of their number."""
    packs: list[Pack] = []
    for codes, size in zip(terms, sizes, strict=True):
        pack = codes.astype(np.intp), np.eye(size)
        if packs and len(packs[-1][1]) * size <= MOST_PACKED:
            earlier, meaning = packs.pop()
            pack = (
                earlier * size + codes,
                np.hstack([meaning.repeat(size, axis=0), np.tile(pack[1], (len(meaning), 1))]),
            )
        packs.append(pack)
    return packs


def _cross_totals(packs: list[Pack], mass: np.ndarray) -> np.ndarray:
    """Returns the total mass of the rows that have each pair of levels."""
    blocks: list[list[Any]] = [[None] * len(packs) for _ in packs]
    for (row, (first, down)), (column, (second, across)) in combinations_with_replacement(enumerate(packs), 2):
        totals = np.bincount(first * len(across) + second, mass, len(down) * len(across))
        blocks[row][column] = down.T @ totals.reshape(len(down), -1) @ across
        blocks[column][row] = blocks[row][column].T
    return np.block(blocks)


def _fit(
    terms: Sequence[np.ndarray], sizes: list[int], outcome: np.ndarray, weights: np.ndarray, base: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    design, packs, coefficients = _indicators(terms, sizes), _packed(terms, sizes), np.zeros(sum(sizes))
    for _ in range(logistic.NEWTON_STEPS):
        risk = expit(base + design @ coefficients)
        curvature = _cross_totals(packs, weights * risk * (1 - risk))
        curvature += PENALTY * np.eye(len(coefficients))
        step = np.linalg.solve(curvature, design.T @ (weights * (outcome - risk)) - PENALTY * coefficients)
        coefficients += step / max(1, np.abs(step).max() / logistic.LARGEST_STEP)
        if np.abs(step).max() < logistic.CONVERGED:
            break
    return coefficients, curvature
