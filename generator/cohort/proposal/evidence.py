"""How a table’s columns bear on one another. These figures only guide a proposal, and are never published."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ENOUGH_ROWS, ENOUGH_CASES = 10_000, 500
MOST_PREDICTORS = 100
MOST_LEVELS = 12
# Standard errors. Many columns are tried, so the usual two would often be met by chance.
CLEAR = 2.5


@dataclass(frozen=True)
class Ordering:
    """How a column of numbers orders those with and without an outcome."""

    auroc: float = 0.5
    error: float = 1.0

    @property
    def runs_forwards(self) -> bool:
        return self.auroc - CLEAR * self.error > 0.5

    @property
    def runs_backwards(self) -> bool:
        return self.auroc + CLEAR * self.error < 0.5

    @property
    def strength(self) -> float:
        """The AUROC in whichever direction is the better."""
        return max(self.auroc, 1 - self.auroc)


def ordering(column: pd.Series, labels: np.ndarray) -> Ordering:
    rows = _sample(labels)
    rows = rows[column.iloc[rows].notna()]
    cases = labels[rows] == 1
    events, others = cases.sum(), (~cases).sum()
    if not (events and others):
        return Ordering()
    auroc = (column.iloc[rows].rank()[cases].mean() - (events + 1) / 2) / others
    return Ordering(auroc, np.sqrt((len(rows) + 1) / (12 * events * others)))


def reads_as_risk(risks: pd.Series, labels: np.ndarray) -> bool:
    """Whether numbers lie between 0 and 1, and their lower and upper halves each have about that rate of outcome."""
    known = risks.notna().to_numpy() & ~np.isnan(labels)
    expected, observed = risks.to_numpy()[known], labels[known]
    if not len(expected) or expected.min() < 0 or expected.max() > 1:
        return False
    slack = 0.15 * min(observed.mean(), 1 - observed.mean())
    return all(
        abs(expected[half].mean() - observed[half].mean()) <= slack + CLEAR * observed.std() / np.sqrt(len(half))
        for half in np.array_split(np.argsort(expected), 2)
        if len(half)
    )


def marks_cases(column: pd.Series, labels: np.ndarray) -> bool:
    """Whether one of two values is held only by those with the outcome, as `died_in_hospital` is within `died`."""
    if column.nunique() > 2:
        return False
    sides = pd.Series(labels, column.index).groupby(column, observed=True).agg(["mean", "count"])
    return bool(((sides["mean"] >= 0.995) & (np.nanmean(labels) ** sides["count"] < 1e-9)).any())


def explained(columns: pd.DataFrame, labels: np.ndarray, *, without_closest: bool = False) -> float:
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
    """Evenly spaced rows whose outcome is known."""
    known = np.flatnonzero(~np.isnan(labels))
    rare = min(np.sum(labels == 1), np.sum(labels == 0))
    return known[:: max(1, min(len(known) // ENOUGH_ROWS, rare // ENOUGH_CASES))]
