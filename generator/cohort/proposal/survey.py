"""A look at every column of a file that no study describes yet."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from generator.cohort.ages import uncapped
from generator.cohort.cells import LOOKS_LIKE_DATE, Tidier, as_text
from generator.cohort.outcomes import YES
from generator.cohort.proposal import names
from generator.cohort.reading import read_file
from generator.dtypes import matches
from generator.errors import InputError
from generator.study.column_uses import Need, Use
from generator.study.schema import Data
from generator.study.section import Cell
from generator.study.values import is_among

MISSING_CODES: tuple[Cell, ...] = ("?", "-", "--", -99, -999, -9999)
MOST_CATEGORIES = 100


@dataclass(frozen=True)
class Survey:
    """`table` has the columns that could be used, `dates` and `keys` theirs, and `unusable` a reason for the rest."""

    table: pd.DataFrame
    dates: pd.DataFrame
    keys: pd.DataFrame
    unusable: dict[str, str]
    missing: list[Cell]


def survey(path: Path) -> Survey:
    raw = read_file(Data(path=path), [], every_column=True)
    cells = raw.cells
    if cells.empty:
        raise InputError(f"{path.name} has no rows below its header.")
    # Its first patient would be taken for the header, and copied into the study file.
    if matches(pd.Series(cells.columns), r"[-\d.,/: ]+").mean() > 0.2:
        raise InputError(f"{path.name} seems to have no header. Add a first row that names the columns.")
    missing = [code for code in MISSING_CODES if cells.isin([code, str(code), f"{code}.0"]).any(axis=None)]
    tidier = Tidier(Data(missing=missing), raw.decimal)
    table, dates, keys, unusable = {}, {}, {}, {}
    for name in cells:
        if names.says(names.PLAIN_AGE, name):
            cells[name] = uncapped(cells[name], [], [])
        column = tidier.tidy(cells[name], Use("", name, Need.ANYTHING))
        if names.says(names.PRIVATE, name):
            unusable[name] = "could identify a patient"
        elif column.nunique() < 2 and not _marks_only_cases(column, name):
            unusable[name] = "never varies"
        elif _holds_dates(column):
            unusable[name] = "a date"
            try:
                dates[name] = tidier.tidy(cells[name], Use("", name, Need.DATE))
            except InputError:
                unusable[name] = 'a date; to use it as `time`, say `dates = "day-first"` or "month-first" under [data]'
        elif _is_key(column, name):
            keys[name], unusable[name] = as_text(cells[name]), "an identifier"
        elif reason := _unfit(column, cells[name], tidier):
            unusable[name] = reason
        else:
            table[name] = column
    rows = cells.index
    return Survey(pd.DataFrame(table, rows), pd.DataFrame(dates, rows), pd.DataFrame(keys, rows), unusable, missing)


def _marks_only_cases(column: pd.Series, name: str) -> bool:
    """An outcome that is Y or blank."""
    is_outcome = names.says(names.OUTCOME, name) or names.says(names.CONDITION, name)
    return bool(is_outcome and column.isna().any() and is_among(column, YES).any())


def _holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind in "fM":
        return column.dtype.kind == "M"
    return bool(matches(column.dropna().head(1000), LOOKS_LIKE_DATE).mean() > 0.5)


def _is_key(column: pd.Series, name: str) -> bool:
    distinct, recorded = column.nunique(), column.dropna()
    if column.dtype.kind == "f" and (recorded % 1 != 0).any():
        return False
    if names.says(names.KEY, name):
        return distinct > min(MOST_CATEGORIES, len(column) / 4) or names.says(names.PERSON, name)
    if column.dtype.kind != "f":
        coded = matches(recorded.head(1000), r"[\w-]*\d[\w-]*").all()
        return bool(coded and distinct > len(column) / 4)
    counts_up = distinct == len(column) > 20 and recorded.max() - recorded.min() < 2 * distinct
    return bool(counts_up or (names.says(names.NUMBERED, name) and distinct > max(MOST_CATEGORIES, len(column) / 4)))


def _unfit(column: pd.Series, cells: pd.Series, tidier: Tidier) -> str:
    try:
        tidier.tidy(cells, Use("", str(cells.name), Need.INPUT))
    except InputError:
        return "numbers that are mixed with text, or whose decimal mark is unclear; see `data.missing`, `data.decimal`"
    if column.dtype.kind != "f" and column.nunique() > min(MOST_CATEGORIES, max(column.count() / 4, 5)):
        return "text with too many different values"
    return ""
