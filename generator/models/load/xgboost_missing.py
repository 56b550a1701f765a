"""Whether an XGBoost model may have been fitted with `missing=CODE`, which its file does not record."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from generator.models.load.xgboost_model import XGBoost
from generator.models.trees import Ensemble

# A code lies this many times further from the nearest real value than the middle 80% of those are spread.
FAR = 2
COMMON = 0.01


def doubtful_code(model: XGBoost, numbers: np.ndarray, declared: Collection[float]) -> tuple[float, int] | None:
    """A number that may be such a code and would change the risks, and the place of an input that holds it.

    `declared` are the study's codes for "not recorded".
    """
    splits = _splits(model.ensemble(numbers))
    held = {
        place: np.unique(column[~np.isnan(column)])
        for place, column in enumerate(numbers.T)
        if place not in model.categories and not np.isnan(column).all()
    }
    suspects: dict[float, int] = {}
    for place, values in held.items():
        column = numbers[:, place]
        codes = [*np.intersect1d(values, list(declared)), *_set_apart(values, column)]
        # Gaps in training need explaining, and the cohort's own explain them unless zeros are common too.
        zeros, has_gaps = (column == 0).mean(), np.isnan(column).any()
        if zeros > (COMMON if has_gaps else 0) and _met_gaps(splits[place], values):
            codes.append(0)
        if not has_gaps and _sends_gaps_both_ways(splits[place]):
            codes += [end for end in values[[0, -1]] if _may_be_code(end, column)]
        suspects = dict.fromkeys(map(float, codes), place) | suspects
    for code, place in suspects.items():
        if any(_splits_off(code, splits[other], values) for other, values in held.items()):
            continue
        rows = numbers[(numbers == code).any(axis=1)]
        if not np.array_equal(model.run(rows, code), model.run(rows, np.nan)):
            return code, place
    return None


def _splits(ensemble: Ensemble | None) -> dict[int, set[tuple[float, bool]]]:
    """For each input, its cuts, and whether each sends a missing value to the left."""
    splits = defaultdict(set)
    for tree in ensemble.trees if ensemble else ():
        for node in (node for node, child in enumerate(tree.left) if child >= 0):
            splits[tree.features[node]].add((float(tree.cuts[node]), tree.missing_left[node]))
    return splits


def _set_apart(values: np.ndarray, column: np.ndarray) -> list[float]:
    """The lowest or highest value, if it is a whole number that recurs, and the only negative one or far from all."""
    found = []
    for end, nearest in ((values[0], values[1]), (values[-1], values[-2])) if len(values) > 2 else ():
        if _may_be_code(end, column):
            low, high = np.nanquantile(column[column != end], [0.1, 0.9])
            if end < 0 <= nearest or abs(end - nearest) > FAR * max(high - low, abs(nearest) / 4, 1):
                found.append(end)
    return found


def _may_be_code(value: float, column: np.ndarray) -> bool:
    return value % 1 == 0 and (column == value).sum() > 1


def _sends_gaps_both_ways(splits: set[tuple[float, bool]]) -> bool:
    return len({left for _, left in splits}) > 1


def _met_gaps(splits: set[tuple[float, bool]], values: np.ndarray) -> bool:
    """Without gaps in training, all splits send them the same way, and none has all the values on one side."""
    beyond = any(cut <= values[0] or cut >= 2 * values[-1] for cut, _ in splits)
    return beyond or _sends_gaps_both_ways(splits)


def _splits_off(code: float, splits: set[tuple[float, bool]], values: np.ndarray) -> bool:
    """Whether a split has a side that only this number reaches, which proves that it was no gap in training."""
    is_lowest_count = values[0] == code and (values % 1 == 0).all()
    return is_lowest_count and any(code < cut <= code + 1 and not left for cut, left in splits)
