"""Joins the parts of a table that has a row for each patient, in little more memory than the table takes."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from generator.audits.common.context import AuditContext
from generator.dtypes import TEXT
from generator.memory import release_files
from generator.models.model import Model


def stack_patients(context: AuditContext, parts: list[dict[str, Any]]) -> pd.DataFrame:
    """Empties the parts into one table. Each has an `id` column, and its other columns may hold one value for all.

    Labels become categories, unless they are given as `TEXT`, which takes fifteen times the memory.
    """
    lengths, columns = [len(part["id"]) for part in parts], {}
    for name in list(parts[0]):
        own = [_column(part.pop(name), length) for part, length in zip(parts, lengths, strict=True)]
        if isinstance(own[0], pd.Categorical):
            columns[name] = pd.Series(union_categoricals(own, sort_categories=True))
        elif all(piece.dtype == float for piece in own):
            columns[name] = pd.Series(np.concatenate(own, out=context.empty((1, sum(lengths)))[0]), copy=False)
            release_files()
        else:
            columns[name] = pd.concat(own, ignore_index=True)
    return pd.DataFrame(columns, copy=False)


def rows_of(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Returns one model's rows of a table that has every row of the cohort for each model, and copies nothing."""
    first = int((table["model"] == model.name).argmax())
    return table.iloc[first : first + len(model.cohort)].reset_index(drop=True)


def labelled(codes: np.ndarray, labels: Any) -> pd.Categorical:
    """Returns the label of each code, or none for -1. Only the labels that occur are among its categories."""
    occurs = np.bincount(codes + 1, minlength=len(labels) + 1)[1:] > 0
    places = np.append(np.cumsum(occurs) - 1, -1).astype(np.int32)
    return pd.Categorical.from_codes(places[codes], pd.Index(labels, dtype=TEXT)[occurs])


def _column(values: Any, length: int) -> pd.Categorical | pd.Series:
    if isinstance(values, str):
        return labelled(np.zeros(length, np.int8), [str(values)])
    if isinstance(values, np.ndarray) and values.dtype == object:
        return labelled(*pd.factorize(values))
    if isinstance(values, pd.Categorical | pd.Series):
        return values
    return pd.Series(values, pd.RangeIndex(length), copy=False)
