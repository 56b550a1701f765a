"""Orders and distinct values, from NumPy's plain sort. Its stable sort and its hashing take several times as long."""

from typing import Literal

import numpy as np

SMALL_CODES = 2**16
DENSE = 6
FEW_EDGES = 100


def is_sorted(values: np.ndarray) -> bool:
    # The first few values rule out most arrays.
    return all((own[1:] >= own[:-1]).all() for own in (values[:64], values))


def stable_order(values: np.ndarray) -> np.ndarray:
    """As `np.argsort(values, kind="stable")`."""
    if is_sorted(values):
        return np.arange(len(values))
    if values.dtype.kind in "iu" and 0 <= values.min(initial=0) <= values.max(initial=0) < SMALL_CODES:
        return np.argsort(values.astype(np.min_scalar_type(values.max(initial=0))), kind="stable")
    size = max(len(values), 1)
    if values.dtype == np.intp and 0 <= values.min(initial=0) <= values.max(initial=0) <= size:
        return np.sort(values * size + np.arange(len(values))) % size
    order = np.argsort(values)
    return np.sort(np.cumsum(~_repeats(values.take(order))) * size + order) % size


def _repeats(ranked: np.ndarray) -> np.ndarray:
    """Whether each of the sorted values equals the one before it. NaN sorts last, and ties with itself."""
    repeats = np.zeros(len(ranked), dtype=bool)
    repeats[1:] = (ranked[1:] == ranked[:-1]) | (ranked[:-1] != ranked[:-1])
    return repeats


def order_by(values: np.ndarray, tie_breaks: np.ndarray) -> np.ndarray:
    """As `np.lexsort((tie_breaks, values))`, for tie-breaks that all differ."""
    order = np.argsort(values)
    repeats = np.append(_repeats(values.take(order)), False)
    tied = np.flatnonzero(repeats[1:] | repeats[:-1])
    rows, runs = order[tied], np.cumsum(~repeats[tied])
    by_tie_break = np.argsort(tie_breaks[rows])
    order[tied] = rows[by_tie_break[stable_order(runs[by_tie_break])]]
    return order


def distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique(values)`, for values that hold no NaN."""
    ranked = np.sort(values)
    return np.concatenate([ranked[:1], ranked[1:][ranked[1:] != ranked[:-1]]])


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(keys, return_inverse=True)`, for floats or whole numbers from 0 up. Many need no sort."""
    if len(keys) and is_sorted(keys):
        is_new = np.concatenate([[True], keys[1:] != keys[:-1]])
        return keys.compress(is_new), np.cumsum(is_new) - 1
    if keys.dtype.kind == "f" or (span := int(keys.max(initial=0)) + 1) > DENSE * len(keys):
        return np.unique(keys, return_inverse=True)
    present, numbers = np.zeros(span, dtype=bool), np.empty(span, dtype=np.intp)
    present[keys] = True
    found = np.flatnonzero(present)
    numbers[found] = np.arange(len(found))
    return found, numbers.take(keys)


def places_among(ranked: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each value, how many of `ranked` are lower, and how many are no higher.

    There are seldom more of `ranked`, so it is they that are searched for, and a search in order is far quicker.
    """
    order = slice(None) if is_sorted(values) else np.argsort(values)
    ordered, places, counts = values[order], np.empty((2, len(values)), dtype=np.intp), np.arange(len(ranked) + 1)
    for own, passed in zip(places, (ordered.searchsorted(ranked, "right"), ordered.searchsorted(ranked)), strict=True):
        own[order] = counts.repeat(np.diff(np.concatenate([[0], passed, [len(values)]])))
    return places[0], places[1]


def bands_of(values: np.ndarray, edges: np.ndarray, side: Literal["left", "right"] = "right") -> np.ndarray:
    """As `np.searchsorted(edges, values, side)`: by default, how many of the rising edges each value reaches.

    With few edges, comparing every value with each of them is several times as fast as a search.
    """
    if len(edges) > FEW_EDGES:
        return np.searchsorted(edges, values, side)
    bands, falls_short = np.full(len(values), len(edges), np.uint8), np.less if side == "right" else np.less_equal
    for edge in edges:
        bands -= falls_short(values, edge).view(np.uint8)
    return bands.astype(np.intp)
