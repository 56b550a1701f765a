"""The linear algebra that keeps any combination of a design's column sums from resting on too few people.

The sums of `design` give the sum over any vector `design @ v`. Finding the sparsest such vector is intractable, but a
proof that none is sparse is not: if 13 separate sets of people each span the rows, a vector that is not zero everywhere
is not zero for somebody in each set.
"""

import numpy as np
import pandas as pd
from scipy.linalg import qr

from generator.stats.rounding import FEWEST_PEOPLE

TOLERANCE = 1e-7
MOST_LEVERAGE = 0.5
LEAST_SHARE = 0.001


def count_people(people: np.ndarray, rows: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(people[np.asarray(rows)])))


def relations(design: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Returns the projection onto a space that has every `v` for which `design @ v` rests on fewer than 13 people.

    The projection itself rests on 13 or more, since each of 13 separate sets of people gives the same one.
    """
    span = _decomposed(design[_core(design, people)])[1]
    return np.eye(design.shape[1]) - span.T @ span


def stand_out(design: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Marks the rows of anyone who holds half of the squares of some `design @ v` that many people share."""
    core = _core(design, people)
    whitened, owners = _decomposed(_scaled(design[core]))[0], people[core]
    suspects = np.flatnonzero(np.bincount(owners, (whitened**2).sum(axis=1)) > MOST_LEVERAGE)
    return np.isin(people, [one for one in suspects if np.linalg.norm(whitened[owners == one], 2) ** 2 > MOST_LEVERAGE])


def separate_sets(bins: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Deals the people into 13 sets, those with the rarest values first, and returns each row's set."""
    counts = np.array([np.bincount(column)[column] for column in np.sign(bins).T])
    # Rows are ordered by their three rarest values. The column's number tells equally rare ones apart.
    rarity = np.sort(counts * len(counts) + np.arange(len(counts))[:, None], axis=0)
    order = np.lexsort(rarity[2::-1])
    sets = np.empty(len(people), dtype=int)
    sets[order] = pd.factorize(people[order])[0] % FEWEST_PEOPLE
    return sets


def widely_shared(design: np.ndarray, sets: np.ndarray) -> list[int]:
    """Keeps each column in turn, if each of the 13 `sets` then has a share of the squares of every combination."""
    grams = np.array([design[sets == one].T @ design[sets == one] for one in range(FEWEST_PEOPLE)])
    spare = grams - LEAST_SHARE * grams.sum(axis=0)
    # Each set's spare squares stay positive for as long as their Cholesky factor can take another column.
    factors, kept = np.zeros_like(spare), list[int]()
    for column in range(design.shape[1]):
        before = factors[:, : len(kept)]
        left = spare[:, column] - (before[:, None, :, column] @ before)[:, 0]
        if (left[:, column] > TOLERANCE * np.abs(spare[:, column, column])).all():
            factors[:, len(kept)] = left / np.sqrt(left[:, [column]])
            kept.append(column)
    return kept


def independent(columns: list[int], vectors: np.ndarray) -> list[int]:
    """Keeps each column in turn, unless a combination of it and those kept is also a combination of the `vectors`."""
    _, sizes, directions = np.linalg.svd(vectors, full_matrices=False)
    span = directions[sizes > 1e-4]
    apart, kept = np.eye(vectors.shape[1]) - span.T @ span, list[int]()
    for column in columns:
        if np.linalg.eigvalsh(apart[np.ix_([*kept, column], [*kept, column])])[0] > 1e-8:
            kept.append(column)
    return kept


def _core(design: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Returns rows that 13 separate sets of people each span. It leaves out those that are alike to too few others."""
    design, core = _scaled(design), np.arange(len(design))
    while True:
        whitened, span = _decomposed(design[core])
        # A vector that rested on 12 people would give them a leverage of 1 between them.
        if np.sort(np.bincount(people[core], (whitened**2).sum(axis=1)))[1 - FEWEST_PEOPLE :].sum() < 1 - TOLERANCE:
            return core
        left = core
        for _ in range(FEWEST_PEOPLE - 1):
            left = left[~np.isin(people[left], people[left[_spanning(design[left])]])]
        last = _decomposed(design[left])[1]
        outside = np.linalg.norm(design[core] - design[core] @ last.T @ last, axis=1)
        if len(last) == len(span):
            return core
        core = core[outside < min(10 * TOLERANCE, outside.max())]


def _spanning(design: np.ndarray) -> np.ndarray:
    """Picks as few rows as span the rest. It prefers common rows, since each later set needs a rare one too."""
    whitened, span = _decomposed(design)
    if not len(span):
        return np.empty(0, dtype=int)
    leverage = (whitened**2).sum(axis=1, keepdims=True)
    return qr((whitened / leverage**2).T, mode="r", pivoting=True)[1][: len(span)]


def _decomposed(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns orthonormal bases of the columns and of the rows."""
    columns, sizes, rows = np.linalg.svd(design, full_matrices=False)
    is_real = sizes > TOLERANCE * sizes.max(initial=0)
    return columns[:, is_real], rows[is_real]


def _scaled(design: np.ndarray) -> np.ndarray:
    largest = np.abs(design).max(axis=0, initial=0)
    return design / np.where(largest > 0, largest, 1)
