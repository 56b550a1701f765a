"""How a table’s columns bear on one another. These figures only guide a proposal, and are never published."""

import numpy as np
import pandas as pd

ENOUGH_ROWS, ENOUGH_CASES = 10_000, 500
MOST_PREDICTORS = 100
MOST_LEVELS = 12
# Standard errors. Many columns are tried, so the usual two would often be met by chance.
CLEAR_Z = 2.5
# A column that a score orders this well was made from it, as an alert or a band is.
DERIVED_D = 0.99


def somers_d(column: pd.Series, labels: np.ndarray) -> float:
    """Somers’ D, which is 1 if all cases lie above all others, −1 if below, and 0 if the order could be chance."""
    rows = _sample(labels)
    rows = rows[column.iloc[rows].notna()]
    cases = labels[rows] == 1
    events, others = cases.sum(), (~cases).sum()
    if not (events and others):
        return 0
    somers = 2 * (column.iloc[rows].rank()[cases].mean() - (events + 1) / 2) / others - 1
    return round(somers, 6) if abs(somers) > CLEAR_Z * np.sqrt((len(rows) + 1) / (3 * events * others)) else 0


def risk_scale(column: pd.Series, labels: np.ndarray) -> str | None:
    """The scale, if any, on which a column's lower and upper halves each give about their own rate of outcome."""
    rows = _sample(labels)
    rows = rows[column.iloc[rows].notna()]
    values, observed = column.to_numpy()[rows], labels[rows]
    if len(rows) < 2 or values.min() < 0 or values.max() > 100:
        return None
    scale, risks = ("percent", values / 100) if values.max() > 1 else ("probability", values)
    halves = np.array_split(np.argsort(risks), 2)
    slack = 0.15 * min(observed.mean(), 1 - observed.mean()) + CLEAR_Z * observed.std() / np.sqrt(len(rows) / 2)
    return scale if all(abs(risks[half].mean() - observed[half].mean()) <= slack for half in halves) else None


def share_explained(table: pd.DataFrame, name: str, labels: np.ndarray) -> float:
    """What a column says of the outcome, as a share of what all say together.

    One yes or no that says more by itself is set aside, since a treatment for the outcome would hide any score.
    """
    alone = pd.DataFrame({"value": table[name], "rank": table[name].rank()})
    own = adjusted_r2(alone, labels)
    rivals = [each for each in table if table[each].nunique() == 2 and adjusted_r2(table[[each]], labels) > own]
    together = adjusted_r2(alone.join(table.drop(columns=[name, *rivals[:1]]).add_prefix("other ")), labels)
    return own / together if together > 0 else 0


def implies_outcome(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether one of two values is held only by those with the outcome, as `died_in_hospital` is within `died`."""
    if column.nunique() > 2:
        return False
    sides = pd.Series(labels, column.index).groupby(column, observed=True).agg(["mean", "count"])
    return bool(((sides["mean"] >= 0.995) & (np.nanmean(labels) ** sides["count"] < 1e-9)).any())


def adjusted_r2(columns: pd.DataFrame, labels: np.ndarray, *, without_closest: bool = False) -> float:
    """The adjusted R² of a linear regression of the outcome on the columns.

    An outcome depends a little on many things, and a habit or a treatment much on one: hence `without_closest`.
    """
    rows = _sample(labels)
    parts = [part for name in columns for part in _regressors(columns[name].iloc[rows])][:MOST_PREDICTORS]
    outcome = labels[rows]
    if without_closest:
        parts = sorted(parts, key=lambda part: abs(part @ (outcome - outcome.mean())) / (part.std() or 1))[:-1]
    design = np.column_stack([np.ones(len(rows)), *parts])
    weights, _, rank, _ = np.linalg.lstsq(design, outcome, rcond=None)
    if len(rows) <= rank + 1 or not outcome.var():
        return 0.0
    return float(1 - np.sum((outcome - design @ weights) ** 2) / (len(rows) - rank) / outcome.var(ddof=1))


def _regressors(column: pd.Series) -> list[np.ndarray]:
    if column.dtype.kind != "f":
        return [column.eq(value).to_numpy(float) for value in column.value_counts().index[1:MOST_LEVELS]]
    numbers = column.where(np.isfinite(column))
    return [((numbers - numbers.mean()) / (numbers.std() or 1)).fillna(0).to_numpy()]


def _sample(labels: np.ndarray) -> np.ndarray:
    """The positions of evenly spaced rows whose outcome is known, enough for a steady answer."""
    known = np.flatnonzero(~np.isnan(labels))
    rare = min(np.sum(labels == 1), np.sum(labels == 0))
    return known[:: max(1, min(len(known) // ENOUGH_ROWS, rare // ENOUGH_CASES))]
