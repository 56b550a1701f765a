"""Which rows are too recent for their outcome to be known."""

import numpy as np
import pandas as pd

from generator.cohort.outcomes import label_outcome
from generator.errors import InputError
from generator.study.problems import counted
from generator.study.schema import Outcome, Study

# What follows a break in the dates is stray if it is a sliver of the rows, or a minority on a few dates.
SLIVER, MINORITY, FEW_DATES = 0.02, 0.25, 3


def without_placeholders(times: pd.Series) -> pd.Series:
    """A placeholder such as 1900-01-01 is no date. It lies further from the middle 98% than that is wide."""
    first, last = times.quantile(0.01, "higher"), times.quantile(0.99, "lower")
    reach = max(last - first, pd.Timedelta(days=366))
    return times.where(times.between(first - reach, last + reach))


def last_date(times: pd.Series) -> pd.Timestamp:
    """The day on which the extract ends. A mistyped date, or a placeholder, comes after a break and does not count."""
    counts = times.dt.normalize().value_counts().sort_index()
    gaps = np.diff(counts.index.to_numpy("datetime64[D]")).astype(int)
    later = 1 - counts.cumsum().to_numpy()[:-1] / counts.sum()
    usual = gaps[later >= MINORITY]
    is_break = gaps > max(7, 3 * np.quantile(usual, 0.9, method="lower") if len(usual) else 0)
    few_dates = np.arange(len(gaps), 0, -1) <= FEW_DATES
    stray = is_break & ((later <= SLIVER) | (few_dates & (later < MINORITY)))
    return counts.index[stray.argmax() if stray.any() else -1]


def too_recent(times: pd.Series, days: int) -> np.ndarray:
    """The rows within `days` of the last date. A row with no usable date could be one of them, so it counts too."""
    times = without_placeholders(times)
    if days == 0 or times.isna().all():
        return np.full(len(times), days > 0)
    return ~(times.to_numpy("datetime64[D]") <= np.datetime64(last_date(times), "D") - np.timedelta64(days, "D"))


def immature_rows(table: pd.DataFrame, study: Study, notes: list[str]) -> pd.Series:
    """The rows whose outcomes are unknown because of `drift.outcome_days`. There are none unless the study sets it."""
    days = study.drift.outcome_days
    if not days:
        return pd.Series(False, table.index)
    times = table[study.data.time]
    if times.isna().all():
        raise InputError(
            "drift.outcome_days: no row has a date in `data.time`, so no outcome can be shown to be known."
        )
    immature, undated = too_recent(times, days), without_placeholders(times).isna().sum()
    notes.append(
        f"drift.outcome_days: the outcome counts as unknown in {counted(immature.sum() - undated)} dated within "
        f"{counted(days, 'day')} of the last date, {last_date(times):%Y-%m-%d}, or after it"
        + (f", and in {counted(undated)} with no usable date." if undated else ".")
    )
    return pd.Series(immature, table.index)


def require_mature_rows(immature: np.ndarray, held_out: np.ndarray, study: Study) -> None:
    if immature[held_out].all():
        raise InputError(
            f"drift.outcome_days: every {'' if immature.all() else 'held-out '}row is within "
            f"{counted(study.drift.outcome_days or 0, 'day')} of the last date, or has no date, so no outcome is known "
            f"yet. {'Use an extract that starts earlier' if immature.all() else 'Hold out earlier rows in [split]'}, "
            "or set it to 0 if every row was followed for that long before the extract was taken."
        )


def mature_outcome(
    column: pd.Series, immature: np.ndarray, name: str, settings: Outcome, weights: np.ndarray, notes: list[str]
) -> np.ndarray:
    """An outcome that is unknown in the immature rows, which have no part in the cut of a `top` share either."""
    outcome = np.full(len(column), np.nan)
    try:
        outcome[~immature] = label_outcome(column[~immature], name, settings, weights[~immature], notes)
    except InputError as error:
        scope = " Only the rows that are older than `drift.outcome_days` count." if immature.any() else ""
        raise InputError(*(problem + scope for problem in error.problems)) from None
    return outcome
