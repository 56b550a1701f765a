"""Which rows are in the cohort, and each one's id, patient, weight and seeded draws."""

import hashlib
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from generator.dtypes import TEXT, matches
from generator.errors import InputError
from generator.io.cells import Tidier, as_text
from generator.io.columns import Need, Use
from generator.io.numbers import NOT_RECORDED
from generator.problems import counted, quote, quote_some
from generator.stats.grouped_rows import row_blocks
from generator.stats.sorting import stable_order
from generator.study.data_settings import Data
from generator.values import Cell, is_among, match_key

# How a spreadsheet saves a number of twelve digits or more.
ROUNDED_ID = r"\d[.,]\d{1,5}E\+\d\d"
LONGEST_INTEGER = 18  # digits


def excluded_rows(cells: pd.DataFrame, exclude: Mapping[str, list[Cell]], tidier: Tidier) -> pd.Series:
    """Returns the rows that `data.exclude` names, as written or as read. "" stands for every missing value."""
    excluded = pd.Series(False, cells.index)
    quiet = Tidier(tidier.settings, tidier.decimal)
    for name, values in exclude.items():
        written, read = as_text(cells[name]), quiet.tidy(cells[name], Use("data.exclude", name, Need.ANYTHING))
        listed = is_among(written, values) | is_among(read, values) | (read.isna() & ("" in values))
        codes = tidier.codes.get(name, written)
        listed |= is_among(codes, values)
        if not listed.any():
            tidier.notes.append(f"`data.exclude` left out nothing for {quote(name)}: no row has {quote_some(values)}.")
        elif absent := _unmatched(values, written[listed], read[listed], codes[listed]):
            tidier.notes.append(f"data.exclude.{name}: no row has {quote_some(absent)}.")
        excluded |= listed
    if excluded.all():
        raise InputError("data.exclude: this leaves out every row. It lists the values to drop, not those to keep.")
    return excluded


def rows_in_period(times: pd.Series, settings: Data, notes: list[str]) -> pd.Series:
    """Returns the rows dated from `data.from` until `data.until`. Both days count, whatever the time of day."""
    days, key = times.dt.normalize(), "data.from" if settings.from_ else "data.until"
    inside = days.between(pd.Timestamp(settings.from_ or days.min()), pd.Timestamp(settings.until or days.max()))
    if not inside.any():
        held = f"runs from {days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}" if days.notna().any() else "has no dates"
        raise InputError(f"{key}: no row is dated within the study's period. The data {held}.")
    if outside := (~inside & days.notna()).sum():
        notes.append(f"Excluded {counted(outside)} dated outside the study's period.")
    if undated := days.isna().sum():
        notes.append(f"Excluded {counted(undated)} with no date, which cannot be placed in the study's period.")
    return inside


def _unmatched(values: list[Cell], *columns: pd.Series) -> list[Cell]:
    """Returns the values that no row has, since one misspelt value among several would leave its rows in, unnoticed."""
    held = [column.drop_duplicates() for column in columns]
    return [value for value in values if value != "" and not any(is_among(own, [value]).any() for own in held)]


def require_values(column: pd.Series, key: str) -> None:
    empty = column.index[column.isna()]
    if len(empty):
        raise InputError(
            f"{key}: the column {quote(column.name)} is empty in {counted(len(empty))} (first in row {empty.min()}). "
            f'Fill them in, or leave them out with `exclude = {{ "{column.name}" = [""] }}` under [data].'
        )


def first_repeat(keys: pd.Series, written: pd.Series) -> str:
    """Names the first key that two rows share, as it is `written` in its column."""
    repeated = keys[keys.duplicated()]
    first, second = keys.index[keys == repeated.iloc[0]][:2]
    return (
        f"{quote(written[first])} is in rows {first} and {second} of {quote(written.name)} "
        f"({counted(len(repeated), 'repeat')} in all)"
    )


def check_unrounded(ids: pd.Series, key: str) -> None:
    """Refuses ids that a spreadsheet rounded, since patients who differ only in the lost digits would become one."""
    if len(rounded := ids[matches(ids, ROUNDED_ID)]):
        raise InputError(
            f"{key}: the column {quote(ids.name)} has {quote(rounded.iloc[0])} in row {rounded.index[0]}. "
            "A spreadsheet has rounded these ids as numbers: export them again, as text."
        )


def check_precision(column: pd.Series, key: str) -> None:
    """Refuses ids so large that a floating-point number cannot tell one whole number from the next."""
    if column.dtype.kind == "f" and column.abs().max() > 2 ** (np.finfo(f"f{column.dtype.itemsize}").nmant + 1):
        raise InputError(
            f"{key}: the column {quote(column.name)} holds ids as floating-point numbers that are too long to be kept "
            "exactly, so different patients may share one. Export them again, as text."
        )


def checked_ids(column: pd.Series) -> pd.Series:
    ids = as_text(column)
    require_values(ids, "data.id")
    # Whole numbers that were saved as decimals.
    if ids.str.endswith(".0", na=False).all() and matches(ids, r"\d+\.0").all():
        ids = ids.str.removesuffix(".0")
    check_unrounded(ids, "data.id")
    if not ids.is_unique:
        raise InputError(
            f"data.id: {first_repeat(ids, ids.rename(column.name))}, and each row needs its own id. Remove any "
            "copies of rows, as a bad join leaves. If the column names patients who have several different rows, set "
            "it as `data.patient` instead."
        )
    return ids


def row_numbers(rows: pd.Index) -> pd.Series:
    """Returns the ids of a table that has none, which count from 1."""
    return pd.Series(pd.array(pa.array(np.arange(1, len(rows) + 1)).cast(pa.large_string()), TEXT), rows)


def id_order(ids: pd.Series) -> np.ndarray:
    """Returns the rows' positions in order of id. Ids that are all digits go in order of size."""
    if not (matches(ids.head(1), r"\d+").all() and matches(ids, r"\d+").all()):
        return ids.array.argsort()
    lengths = ids.str.len().to_numpy(np.int64)
    if lengths.max(initial=0) <= LONGEST_INTEGER:
        # A 1 in front keeps leading zeros.
        return np.argsort(10**lengths + pa.array(ids).cast(pa.int64()).to_numpy())
    order = ids.array.argsort()
    return order[stable_order(lengths[order])]


def patients_of(column: pd.Series, ids: pd.Series, settings: Data, notes: list[str]) -> pd.Series:
    """Returns each row's patient. A row that names none is a person of its own."""
    # Where exports were joined, one may have written 1042 as 1042.0.
    patients = as_text(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    check_unrounded(patients, "data.patient")
    words = [match_key(value) for value in settings.missing if isinstance(value, str) or value < 0]
    unknown = patients.isna() | patients.str.lower().isin([*NOT_RECORDED, *words])
    if unknown.any():
        notes.append(f"{quote(column.name)} is empty in {counted(unknown.sum())}; each counts as a separate patient.")
    return patients.mask(unknown, "\n" + ids)


def weightless_rows(weights: pd.Series, notes: list[str]) -> np.ndarray:
    """Returns the rows of weight 0, which surveys give to those outside the sample, who must not count in any n."""
    require_values(weights, "data.weight")
    if (weights < 0).any() or not weights.any():
        raise InputError(
            f"data.weight: {quote(weights.name)} is {quote(weights.min())} in row {weights.idxmin()}. "
            "No weight may be negative, and some must be above 0."
        )
    if count := (weights == 0).sum():
        notes.append(f"Excluded {counted(count)} with a weight of 0.")
    return (weights == 0).to_numpy()


def lottery(keys: pd.Series, seed: int, purpose: str) -> np.ndarray:
    """Returns a seeded number in [0, 1) for each key. Draws for different purposes are independent.

    A draw depends on the key and never on its position, since exports are often sorted by site or group.
    """
    hash_key = hashlib.sha256(f"{seed}:{purpose}".encode()).hexdigest()[:16]
    blocks = (keys.iloc[rows].to_numpy(dtype=object) for rows in row_blocks(len(keys)))
    hashes = np.concatenate([pd.util.hash_array(block, hash_key=hash_key, categorize=False) for block in blocks])
    return (hashes >> np.uint64(11)) / 2.0**53
