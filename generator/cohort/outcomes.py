"""Turning a column into an outcome of 1, 0 or unknown, and telling which rows are too recent to have one."""

import numpy as np
import pandas as pd

from generator.errors import InputError
from generator.io.cells import as_text
from generator.io.numbers import NOT_RECORDED
from generator.problems import counted, likely_fix, quote, quote_some
from generator.study.data_settings import Outcome
from generator.study.schema import Study
from generator.values import NO, YES, Cell, cell_text, is_among, match_key

UNKNOWN = ("unknown", "unk", "not known", "not recorded", "missing", "?")
# How exports write an empty cell. Like one, these may stand for an event that never came.
BLANK = (*NOT_RECORDED, "-", "--")
# Alone these may mean no, or be a code. Beside a plain no they cannot.
UNKNOWN_BESIDE_NO = ("none", "u")
# What follows a break in the dates is stray if it is a sliver of the rows, or a minority on a few dates.
SLIVER, MINORITY, FEW_DATES = 0.02, 0.25, 3


def outcome_values(
    name: str,
    table: pd.DataFrame,
    written: pd.DataFrame,
    immature: np.ndarray,
    weights: np.ndarray,
    study: Study,
    notes: list[str],
) -> np.ndarray:
    """Returns an outcome that is unknown in the immature rows, which have no part in the cut of a `top` share either.

    `written` holds the cells before they were tidied, when a code from `data.missing` still differed from a blank.
    """
    settings, column = study.outcomes[name], study.outcome_column(name)
    values = np.full(len(table), np.nan)
    try:
        values[~immature] = label_outcome(table[column][~immature], name, settings, weights[~immature], notes)
    except InputError as error:
        scope = " Only the rows that are older than `drift.outcome_days` count." if immature.any() else ""
        raise InputError(*(problem + scope for problem in error.problems)) from None
    if settings.blank == "no":
        codes = [code for code in study.data.missing if match_key(code) not in BLANK]
        values[is_among(as_text(written[column].loc[table.index]), codes).to_numpy()] = np.nan
    return values


def label_outcome(column: pd.Series, name: str, settings: Outcome, weights: np.ndarray, notes: list[str]) -> np.ndarray:
    """Returns 1 where the column meets the outcome's rule, 0 where it does not, and NaN where it is unknown."""
    if column.isna().all():
        raise InputError(f"outcomes.{name}: the column {quote(column.name)} is empty in every row.")
    blank, unknown = _unrecorded(column, settings.positive or [])
    known = (~unknown & (~blank | (settings.blank == "no"))).to_numpy()
    if settings.positive is not None:
        happened = _listed(column, name, settings.positive, notes)
    elif settings.above is not None:
        happened = column > settings.above
    elif settings.top is not None:
        happened = column >= top_cut(column[known].fillna(-np.inf).to_numpy(), weights[known], settings.top)
    elif is_yes_or_no(column):
        happened = is_among(column, YES)
    else:
        raise InputError(
            f"outcomes.{name}: the column {quote(column.name)} holds {quote_some(_commonest(column))}. "
            "Say which count as the outcome with `positive = [...]`, `above` or `top`."
        )
    if settings.blank is None:
        _check_blanks(column[blank], name, others=column[known & ~happened])
    if happened[known].nunique() < 2:
        raise InputError(
            f"outcomes.{name}: {'every' if happened.any() else 'no'} row {'' if known.all() else 'that is filled in '}"
            f"has the outcome, so no model can be judged on it. The column {quote(column.name)} holds "
            f"{quote_some(_commonest(column))}; check it, and `positive`, `above` or `top`."
        )
    if len(words := column[~known].dropna()):
        notes.append(
            f"outcomes.{name}: {quote_some(_commonest(words))} is read as an unknown outcome, in {counted(len(words))}."
        )
    return np.where(known, happened, np.nan)


def is_yes_or_no(column: pd.Series) -> bool:
    blank, unknown = _unrecorded(column, [])
    return bool((blank | unknown | is_among(column, (*YES, *NO))).all())


def _unrecorded(column: pd.Series, positive: list[Cell]) -> tuple[pd.Series, pd.Series]:
    """Returns the rows that are blank, and those that say that the outcome is unknown."""
    unlisted = ~is_among(column, positive)
    words = (*UNKNOWN, *UNKNOWN_BESIDE_NO) if is_among(column, NO).any() else UNKNOWN
    return column.isna() | (is_among(column, BLANK) & unlisted), is_among(column, words) & unlisted


def _check_blanks(blanks: pd.Series, name: str, others: pd.Series) -> None:
    """Refuses blanks that may mean no, as when the rows known to lack the outcome (`others`) have no plain no."""
    words = _commonest(blanks)
    if len(blanks) and (others.empty or (words and not is_among(others, NO).any())):
        empty = ["empty"] if blanks.isna().any() else []
        spelt = " or ".join([*empty, *map(quote, words)])
        cause = "every other row has the outcome" if others.empty else "no other value is a plain no"
        raise InputError(
            f"outcomes.{name}.blank: the column {quote(blanks.name)} is {spelt} in {counted(len(blanks))}, and "
            f'{cause}. If that means it did not happen, set `blank = "no"` under [outcomes.{name}]'
            + ("." if others.empty else '; if it is not known, `blank = "unknown"`.')
        )


def top_cut(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """Returns the value at and above which the weighted share is nearest to `share`, since tied rows share a label."""
    levels, positions = np.unique(values, return_inverse=True)
    share_at_or_above = np.cumsum(np.bincount(positions, weights)[::-1])[::-1] / weights.sum()
    # The lowest level would give everyone the outcome.
    lowest = min(1, len(levels) - 1)
    return float(levels[lowest + np.abs(share_at_or_above[lowest:] - share).argmin()])


def _listed(column: pd.Series, name: str, positive: list[Cell], notes: list[str]) -> pd.Series:
    held = pd.Series(_commonest(column))
    absent = [
        f"outcomes.{name}.positive: no row has {quote(value)}; {likely_fix(value, map(cell_text, held[:1000]))}"
        for value in positive
        if not is_among(held, [value]).any()
    ]
    if len(absent) == len(positive):
        raise InputError(*absent)
    notes += absent
    return is_among(column, positive)


def _commonest(column: pd.Series) -> list[Cell]:
    return column.value_counts().index.tolist()


def without_placeholders(times: pd.Series) -> pd.Series:
    """Blanks placeholders such as 1900-01-01, which lie further from the middle 98% of dates than that is wide."""
    first, last = times.quantile(0.01, "higher"), times.quantile(0.99, "lower")
    reach = max(last - first, pd.Timedelta(days=366))
    return times.where(times.between(first - reach, last + reach))


def last_date(times: pd.Series) -> pd.Timestamp:
    """Returns the day on which the extract ends. A mistyped date comes after a break, and does not count."""
    counts = times.dt.normalize().value_counts().sort_index()
    gaps = np.diff(counts.index.to_numpy("datetime64[D]")).astype(int)
    later = 1 - counts.cumsum().to_numpy()[:-1] / counts.sum()
    usual = gaps[later >= MINORITY]
    is_break = gaps > max(7, 3 * np.quantile(usual, 0.9, method="lower") if len(usual) else 0)
    few_dates = np.arange(len(gaps), 0, -1) <= FEW_DATES
    stray = is_break & ((later <= SLIVER) | (few_dates & (later < MINORITY)))
    return counts.index[stray.argmax() if stray.any() else -1]


def too_recent(times: pd.Series, days: int) -> np.ndarray:
    """Returns the rows within `days` of the last date, and those with no usable date, which could be among them."""
    times = without_placeholders(times)
    if days == 0 or times.isna().all():
        return np.full(len(times), days > 0)
    return ~(times.to_numpy("datetime64[D]") <= np.datetime64(last_date(times), "D") - np.timedelta64(days, "D"))


def immature_rows(table: pd.DataFrame, extract: pd.Series | None, study: Study, notes: list[str]) -> pd.Series:
    """Returns the rows whose outcomes are unknown because of `drift.outcome_days`, if the study sets it.

    `extract` has every row's date, where the study keeps only a period: later rows show that follow-up went on.
    """
    days = study.drift.outcome_days
    if not days:
        return pd.Series(False, table.index)
    times = table[study.data.time]
    if times.isna().all():
        raise InputError(
            "drift.outcome_days: no row has a date in `data.time`, so no outcome can be shown to be known."
        )
    extract = times if extract is None else extract
    immature = pd.Series(too_recent(extract, days), extract.index)[table.index]
    undated = without_placeholders(extract)[table.index].isna().sum()
    notes.append(
        f"drift.outcome_days: the outcome counts as unknown in {counted(immature.sum() - undated)} dated within "
        f"{counted(days, 'day')} of the last date, {last_date(extract):%Y-%m-%d}, or after it"
        + (f", and in {counted(undated)} with no usable date." if undated else ".")
    )
    return immature


def require_mature_rows(immature: np.ndarray, held_out: np.ndarray, study: Study) -> None:
    if immature[held_out].all():
        raise InputError(
            f"drift.outcome_days: every {'' if immature.all() else 'held-out '}row is within "
            f"{counted(study.drift.outcome_days or 0, 'day')} of the last date, or has no date, so no outcome is known "
            f"yet. {'Use an extract that starts earlier' if immature.all() else 'Hold out earlier rows in [split]'}, "
            "or set it to 0 if every row was followed for that long before the extract was taken."
        )
