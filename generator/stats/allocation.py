"""Filling a fixed number of places, from one queue or from a queue for each group."""

import numpy as np

from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Z95, Estimate, divide
from generator.stats.significance import two_sided
from generator.stats.sorting import order_by, stable_order

# Sums of the same weights in another order differ in their last digits.
SLACK = 1e-10
MARGIN_ROWS = 10


def first_that_fit(order: np.ndarray, weights: np.ndarray, capacity: float) -> np.ndarray:
    """Chooses as many rows from the front of `order` as the capacity holds."""
    chosen = np.zeros(len(weights), dtype=bool)
    chosen[order[np.cumsum(weights[order]) <= capacity * (1 + SLACK)]] = True
    return chosen


def quotas(claims: np.ndarray, sizes: np.ndarray, capacity: float) -> np.ndarray:
    """Shares the capacity in proportion to the claims. What a group is too small to use goes to the others."""
    full = sizes == 0
    while not full.all():
        shared = np.where(full, sizes, claims * (capacity - sizes[full].sum()) / claims[~full].sum())
        if not (shared > sizes).any():
            return shared
        full |= shared > sizes
    return sizes


def fill_quotas(
    order: np.ndarray, codes: np.ndarray, weights: np.ndarray, draws: np.ndarray, claims: np.ndarray, capacity: float
) -> np.ndarray:
    """Each group takes its quota from the front of `order`, which may list only some rows. Claims are above 0.

    The places that rounding leaves go to the largest remainders: to the groups whose next row most nearly fits.
    `draws` settle equal remainders.
    """
    groups = codes.astype(np.min_scalar_type(len(claims))).take(order)
    queue, lengths = order.take(stable_order(groups)), np.bincount(groups, minlength=len(claims))
    own = weights.take(queue)
    through = np.concatenate([[0], np.cumsum(own)])
    starts, ends = through[lengths.cumsum() - lengths], through[lengths.cumsum()]
    room = (starts + quotas(claims, ends - starts, capacity)).repeat(lengths) - through[:-1]
    queue, own, room = (column.compress(room > 0) for column in (queue, own, room))
    fitting = np.minimum(room / own, 1).round(8)
    partly = np.flatnonzero((fitting > 0) & (fitting < 1))
    remainders = queue[partly[order_by(-fitting[partly], -draws[queue[partly]])]]
    return first_that_fit(np.concatenate([queue.compress(fitting == 1), remainders]), weights, capacity)


def modifiable_share(contributions: np.ndarray, modifiable: np.ndarray) -> np.ndarray:
    """Returns the `modifiable` columns' share of all that raises each row's score, or 0 if nothing raises it."""
    raising = np.maximum(contributions, 0)
    total = raising.sum(axis=1)
    return raising[:, modifiable].sum(axis=1) / np.where(total > 0, total, 1)


def shrunken_ratios(cells: GroupedRows, outcome: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Returns each cell's observed ÷ expected, relative to everyone's, and shrunk towards 1 to allow for chance.

    This is empirical Bayes, with the spread between cells from the method of moments. Every ratio is above 0.
    """
    if not outcome.any():
        return np.ones(cells.count)
    risk = risk * cells.total(outcome).sum() / cells.total(risk).sum()
    observed, expected = cells.total(outcome), cells.total(risk)
    # Where a small cell has no case, its own residuals understate the noise.
    noise = np.maximum(cells.variance_of_total(outcome - risk), cells.sum(cells.weights**2 * risk * (1 - risk)))
    spread = max(np.nansum(divide((observed - expected) ** 2 - noise, expected)) / expected.sum(), 0)
    trust = np.nan_to_num(divide(spread * expected**2, spread * expected**2 + noise))
    return np.maximum(1 + trust * np.nan_to_num(divide(observed, expected) - 1), SLACK)


def quota_variances(
    cells: GroupedRows, event: np.ndarray, after: np.ndarray, before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the variances that pairing misses if `after` is a quota: of the changes in share chosen and in reach.

    One queue gives each cell a few more or fewer places by chance, and a quota undoes just that. All of those moves
    then go one way, which a paired test would take for a real shift.
    """
    places = np.nan_to_num(cells.rate(before).variance * (1 - cells.total() / cells.total().sum()))
    moved = after != before
    margin_rows = np.flatnonzero(moved) if moved.any() else slice(None)
    # The outcome rate at the margin, which is steadied with that of all cells.
    pooled = np.average(event[margin_rows], weights=cells.weights[margin_rows])
    margin = (cells.total(event & moved) + MARGIN_ROWS * pooled) / (cells.total(moved) + MARGIN_ROWS)
    return places, places * np.nan_to_num(divide(margin, cells.average(event))) ** 2


def with_extra_variance(gap: Estimate, p: np.ndarray, variance: np.ndarray | float) -> tuple[Estimate, np.ndarray]:
    """Adds an independent source of variance to a difference of shares and to its p-value."""
    extra, total = Z95 * np.sqrt(variance), gap.variance + variance
    low, high = gap.value - np.hypot(gap.value - gap.low, extra), gap.value + np.hypot(gap.high - gap.value, extra)
    wider = Estimate(gap.value, np.maximum(low, -1), np.minimum(high, 1), total, gap.size)
    return wider, np.where(variance > 0, np.maximum(p, two_sided(divide(gap.value, np.sqrt(total)))), p)
