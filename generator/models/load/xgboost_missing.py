"""Whether an XGBoost model may have been fitted with `missing=CODE`, which its file does not record."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from generator.errors import InputError
from generator.models.trees import Ensemble
from generator.problems import quote
from generator.study.schema import Study

# A code lies this many times further from the nearest real value than the middle 80% of those are spread.
FAR = 2
COMMON = 0.01
# An input's cuts, and whether each sends a missing value to the left.
Splits = set[tuple[float, bool]]


def check_missing_code(name: str, model: Any, prepared: Any, study: Study) -> None:
    """Asks for the setting `missing` if these rows hold a number that may be such a code and would change the risks."""
    numbers = model.to_matrix(prepared)
    declared = pd.to_numeric(pd.Series(study.data.missing, dtype=object), errors="coerce").dropna().tolist()
    splits = _splits(model.ensemble(numbers))
    held = {
        index: np.unique(column[~np.isnan(column)])
        for index, column in enumerate(numbers.T)
        if index not in model.categories and not np.isnan(column).all()
    }
    suspects: dict[float, int] = {}
    for index, values in held.items():
        codes = [*np.intersect1d(values, declared), *_suspect_codes(numbers[:, index], values, splits[index])]
        suspects = dict.fromkeys(map(float, codes), index) | suspects
    for code, index in suspects.items():
        if any(_splits_off(code, splits[other], values) for other, values in held.items()):
            continue
        rows = numbers[(numbers == code).any(axis=1)]
        if not np.array_equal(model.run(rows, code), model.run(rows, np.nan)):
            raise InputError(
                f"models.{name}.missing: {quote(study.models[name].features[index])} holds {code:g}, and XGBoost does "
                f"not save whether it was fitted to take that for a missing value. Set `missing = {code:g}` if it was"
                f'{", or on a sparse matrix" if code == 0 else ""}, and otherwise `missing = "none"`.'
            )


def _suspect_codes(column: np.ndarray, values: np.ndarray, splits: Splits) -> list[float]:
    """Returns those of the column's distinct `values` that may have stood for a missing value in training."""
    codes = _outlying_ends(values, column)
    # Missing values in training need explaining, and the cohort's own explain them unless zeros are common too.
    zeros, has_missing = (column == 0).mean(), np.isnan(column).any()
    # Without any in training, all splits send them the same way, and none has all the values on one side.
    sent_both_ways = len({left for _, left in splits}) > 1
    one_sided = any(cut <= values[0] or cut >= 2 * values[-1] for cut, _ in splits)
    if zeros > (COMMON if has_missing else 0) and (sent_both_ways or one_sided):
        codes.append(0)
    if sent_both_ways and not has_missing:
        codes += [end for end in values[[0, -1]] if _may_be_code(end, column)]
    return codes


def _splits(ensemble: Ensemble | None) -> dict[int, Splits]:
    splits = defaultdict(set)
    for tree in ensemble.trees if ensemble else ():
        for node in (node for node, child in enumerate(tree.left) if child >= 0):
            splits[tree.features[node]].add((float(tree.cuts[node]), tree.missing_left[node]))
    return splits


def _outlying_ends(values: np.ndarray, column: np.ndarray) -> list[float]:
    """Returns the lowest and highest values, if whole and recurring, and the only negative one or far from all."""
    found = []
    for end, nearest in ((values[0], values[1]), (values[-1], values[-2])) if len(values) > 2 else ():
        if _may_be_code(end, column):
            low, high = np.nanquantile(column[column != end], [0.1, 0.9])
            if end < 0 <= nearest or abs(end - nearest) > FAR * max(high - low, abs(nearest) / 4, 1):
                found.append(end)
    return found


def _may_be_code(value: float, column: np.ndarray) -> bool:
    return value % 1 == 0 and (column == value).sum() > 1


def _splits_off(code: float, splits: Splits, values: np.ndarray) -> bool:
    """Returns whether only this number reaches one side of a split, which proves that training saw it as a value."""
    is_lowest_count = values[0] == code and (values % 1 == 0).all()
    return is_lowest_count and any(code < cut <= code + 1 and not left for cut, left in splits)
