"""Whether one column, alone, gives the outcome away.

Each row is predicted from other people's rows with the same value. A column with a value for every person
therefore predicts nothing, however well it could be memorised.
"""

import numpy as np
import pandas as pd

from generator.stats.grouped_rows import GroupedRows
from generator.stats.ranking import Ranking, auroc_influence
from generator.stats.sorting import distinct

FOLDS = 5
BANDS = 100
FEWEST_CASES = 10
# No single honest predictor of a clinical outcome ranks patients this well.
LEAK_AUROC = 0.97
# A category gives the outcome away in part if it is this certain of at least half of the rarer class.
CERTAINTY = 0.99
FEWEST_CERTAIN = 30
MOST_CODES = 12
# This many rows, and this many of the rarer class, settle the question.
ENOUGH_ROWS, ENOUGH_CASES = 50_000, 1_000


def find_leaks(columns: pd.DataFrame, outcome: np.ndarray, people: np.ndarray) -> dict[str, str]:
    """The columns that give the outcome away, each with how: by its "values", or by its "missingness" alone.

    `outcome` is 1, 0 or NaN, and rows of one person share a number in `people`.
    """
    known = ~np.isnan(outcome)
    rare = outcome == (1 if 2 * np.nansum(outcome) <= known.sum() else 0)
    if len(distinct(people[rare])) < FEWEST_CASES:
        return {}
    random = np.random.default_rng(0)
    rows = known & (random.random(len(known)) < max(ENOUGH_ROWS / known.sum(), ENOUGH_CASES / rare.sum()))
    rare, folds = rare[rows], random.integers(FOLDS, size=people.max() + 1)[people[rows]]
    leaks, places = {}, np.flatnonzero(rows)
    for name in columns:
        column = columns[name].iloc[places]
        codes, values = pd.factorize(column)
        categorical = column.dtype.kind != "f" or len(values) <= MOST_CODES
        if not categorical:
            codes = np.append(_bands(values.to_numpy(), np.bincount(codes + 1)[1:]), -1)[codes]
        if _predicts(np.minimum(codes, 0), rare, folds, categorical=True):
            leaks[name] = "missingness"
        elif _predicts(codes, rare, folds, categorical=categorical):
            leaks[name] = "values"
    return leaks


def _bands(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Distinct numbers, which so many rows hold, as codes from 0 up in bands of about equal size."""
    order, ranks = np.argsort(values), np.empty(len(values))
    # Bands go by the middle rank of tied values, which sets a spike such as 0 apart from its neighbours.
    ranks[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    return (ranks * np.clip(sizes.sum() // 10, 2, BANDS) // sizes.sum()).astype(int)


def _predicts(codes: np.ndarray, rare: np.ndarray, folds: np.ndarray, *, categorical: bool) -> bool:
    cells, size = (codes + 1) * FOLDS + folds, (codes.max() + 2) * FOLDS
    rows, cases = (np.bincount(cells, weights, size).reshape(-1, FOLDS) for weights in (None, rare))
    other_rows, other_cases = (counts.sum(axis=1, keepdims=True) - counts for counts in (rows, cases))
    predicted = (other_cases + rare.mean()) / (other_rows + 1)
    # A perfect ranking of a few cases can be luck, so fewer cases must come nearer to it.
    if _auroc(predicted.ravel(), cases.ravel(), (rows - cases).ravel()) >= LEAK_AUROC + 0.25 / rare.sum():
        return True
    certain = (other_rows >= FEWEST_CASES) & (other_cases >= CERTAINTY * other_rows)
    caught = cases[certain].sum()
    return bool(categorical and caught >= max(FEWEST_CERTAIN, rare.sum() / 2, CERTAINTY * rows[certain].sum()))


def _auroc(scores: np.ndarray, cases: np.ndarray, others: np.ndarray) -> float:
    """Returns the AUROC of scores that are each shared by so many cases and others."""
    everyone = GroupedRows(np.zeros(2 * len(scores), np.intp), 1, np.concatenate([cases, others]).astype(float))
    ranking = Ranking.of(everyone, np.tile(np.unique(scores, return_inverse=True)[1], 2))
    return float(auroc_influence(ranking, np.repeat([1.0, 0.0], len(scores)))[0][0])
