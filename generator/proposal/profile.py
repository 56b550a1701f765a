"""A look at every column of a file that no study describes yet."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from generator.ages import uncapped
from generator.dtypes import matches
from generator.errors import InputError
from generator.io import names
from generator.io.cells import LOOKS_LIKE_DATE, Tidier, as_text
from generator.io.columns import Need, Use
from generator.io.tables import RawTable, read_file, read_frame
from generator.study.data_settings import Data
from generator.values import NO, YES, Cell, is_among

MISSING_CODES: tuple[Cell, ...] = ("?", "-", "--", -99, -999, -9999)
MOST_CATEGORIES = 100
MIXED = "numbers that are mixed with text, or whose decimal mark is unclear; see `data.missing`, `data.decimal`"


@dataclass(frozen=True)
class TableProfile:
    """A file's columns by kind: `table` has the usable ones, and `unusable` a reason for each of the others.

    Of those others, the ones that hold dates or identifiers are parsed too, in `dates` and `keys`.
    """

    file: str
    raw: RawTable
    table: pd.DataFrame
    dates: pd.DataFrame
    keys: pd.DataFrame
    unusable: dict[str, str]
    missing: list[Cell]

    def says(self, pattern: str, name: str) -> bool:
        """Whether a column's name fits the pattern, or the label that its file gives it does."""
        return _says(self.raw, pattern, name)

    def numbers_called(self, pattern: str) -> list[pd.Series]:
        return [self.table[name] for name in self.table.select_dtypes("number") if self.says(pattern, name)]


def profile_table(path: Path, rows: pd.DataFrame | None = None) -> TableProfile:
    """Looks at the file, or at `rows` in its place."""
    raw = read_file(Data(path=path), [], every_column=True) if rows is None else read_frame(rows, [], every_column=True)
    cells = raw.cells
    if cells.empty:
        raise InputError(f"{path.name} has no rows below its header.")
    missing = [code for code in MISSING_CODES if cells.isin([code, str(code), f"{code}.0"]).any(axis=None)]
    tidier = Tidier(Data(missing=missing), raw.decimal)
    table, dates, keys, unusable = {}, {}, {}, {}
    for name in cells:
        if names.says(names.PLAIN_AGE, name):
            cells[name] = uncapped(cells[name], [], [])
        column = tidier.tidy(cells[name], Use("", name, Need.ANYTHING))
        if _says(raw, names.PRIVATE, name):
            unusable[name] = "could identify a patient"
        elif column.nunique() < 2 and not _marks_only_cases(column, name):
            unusable[name] = "never varies"
        elif _holds_dates(column):
            unusable[name] = "a date"
            try:
                dates[name] = tidier.tidy(cells[name], Use("", name, Need.DATE))
            except InputError:
                unusable[name] = 'a date; to use it as `time`, say `dates = "day-first"` or "month-first" under [data]'
        elif _is_key(column, name, is_called_key=_says(raw, names.KEY, name)):
            keys[name], unusable[name] = as_text(cells[name]), "an identifier"
        elif reason := _unusable_reason(column, cells[name], tidier):
            unusable[name] = reason
        elif _says(raw, names.PREDICTION, name) and _is_yes_and_no(column):
            table[name] = tidier.tidy(cells[name], Use("", name, Need.NUMBER))
        else:
            table[name] = column
    usable, dated, keyed = (pd.DataFrame(columns, cells.index) for columns in (table, dates, keys))
    return TableProfile(path.name.partition(".")[0], raw, usable, dated, keyed, unusable, missing)


def _says(raw: RawTable, pattern: str, name: str) -> bool:
    return names.says(pattern, name) or names.says(pattern, raw.variable_labels.get(name, ""))


def _marks_only_cases(column: pd.Series, name: str) -> bool:
    """Whether a column is an outcome that is either Y or blank."""
    is_outcome = any(names.says(pattern, name) for pattern in (names.LABEL, names.EVENT, names.CONDITION))
    return bool(is_outcome and column.isna().any() and is_among(column, YES).any())


def _is_yes_and_no(column: pd.Series) -> bool:
    yes, no = is_among(column, YES), is_among(column, NO)
    return bool(yes.any() and no.any() and (yes | no | column.isna()).all())


def _holds_dates(column: pd.Series) -> bool:
    first = column.dropna().head(1000)
    if column.dtype.kind == "f":
        return bool(matches(as_text(first), r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])").all())
    return column.dtype.kind == "M" or bool(matches(first, LOOKS_LIKE_DATE).mean() > 0.5)


def _is_key(column: pd.Series, name: str, *, is_called_key: bool) -> bool:
    """Whether a column identifies rows or people, judged by its name and by how its values were issued."""
    distinct, recorded = column.nunique(), column.dropna()
    if column.dtype.kind == "f" and (recorded % 1 != 0).any():
        return False
    if is_called_key:
        return distinct > min(MOST_CATEGORIES, len(column) / 4) or names.says(names.PERSON_KEY, name)
    if names.says(names.PREDICTION, name):
        return False
    if column.dtype.kind != "f":
        coded = matches(recorded.head(1000), r"[\w-]*\d[\w-]*|[\w+/=-]{12,}").all()
        return bool(coded and distinct > max(len(column) / 4, 20))
    low, high = recorded.min(), recorded.max()
    # Amounts vary in their number of digits, and now and then coincide.
    is_even = low > 0 and len(f"{low:.0f}") == len(f"{high:.0f}")
    is_issued = high - low < 2 * distinct or recorded.is_monotonic_increasing or (is_even and low >= 1e4)
    is_numbered = names.says(names.NUMBERED, name) and distinct > max(MOST_CATEGORIES, len(column) / 4)
    return bool((distinct == len(column) > 20 and is_issued) or (is_even and low >= 1e7) or is_numbered)


def _unusable_reason(column: pd.Series, cells: pd.Series, tidier: Tidier) -> str:
    try:
        tidier.tidy(cells, Use("", str(cells.name), Need.INPUT))
    except InputError:
        return MIXED
    if column.dtype.kind != "f" and column.nunique() > min(MOST_CATEGORIES, max(column.count() / 4, 5)):
        return "text with too many different values"
    return ""
