"""Turning a column, however it was written, into floats, text or dates."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from generator.dtypes import TEXT, matches
from generator.errors import InputError
from generator.io.columns import Need, Use
from generator.io.dates import COUNT, DATE_TYPE, parse_dates
from generator.io.files import ReadSettings
from generator.io.numbers import NOT_RECORDED, as_floats, parse_numbers, plain_numbers
from generator.problems import counted, quote, quote_some
from generator.values import NO, TRUTH_VALUES, YES, match_key, value_key

# A column with more distinct numbers than this is a measurement, and not a set of codes.
MOST_CODES = 12
NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
LOOKS_LIKE_DATE = (
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d?[- ]?MONTH[- ]?\d\d(\d\d)?"
    r"|MONTH \d\d?,? \d{4})([ T:].*)?"
).replace("MONTH", "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
ODD_SPACING = r"\s{2,}|[\t\r\n]"
# Full-width letters become plain ones, odd spaces a space, and invisible marks nothing.
LOOKALIKES = (
    {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
    | dict.fromkeys([0xA0, 0x2007, 0x2009, 0x202F, 0x3000], " ")
    | dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0xFEFF], "")
)


@dataclass(frozen=True)
class Tidier:
    """Tidies the columns of one table. It gathers notes, and the names of columns that held true and false."""

    settings: ReadSettings
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    codes: dict[str, pd.Series] = field(default_factory=dict)  # of the columns that hold value labels
    truth_columns: set[str] = field(default_factory=set)

    def tidy(self, column: pd.Series, use: Use, *, category: bool = False, as_share: bool = False) -> pd.Series:
        """Parses a column for its use. `category` keeps codes as they are written; `as_share` reads 12% as 0.12."""
        if use.need == Need.IDENTIFIER:
            return as_text(column)
        if isinstance(column.dtype, pd.CategoricalDtype):
            category, column = True, column.astype(object)
        if column.dtype == object and infer_dtype(blanked := column.mask(column.isin([""]))) in NUMBER_TYPES:
            column = pd.to_numeric(blanked)
        if is_datetime64_any_dtype(column) and use.need in (Need.DATE, Need.ANYTHING):
            return column.dt.tz_localize(None).astype(DATE_TYPE)
        if column.dtype.kind == "m" and use.need != Need.DATE:
            self.notes.append(f"In {quote(use.column)}, lengths of time are read as days.")
            column = column / pd.Timedelta(days=1)
        if is_numeric_dtype(column) and use.need != Need.DATE:
            if is_bool_dtype(column):
                self.truth_columns.add(use.column)
            return self._checked(pd.Series(as_floats(column), column.index), use)
        text = column if column.dtype == TEXT else as_text(column)
        if use.need != Need.DATE and not category and (self.settings.decimal or self.decimal) in (".", None):
            numbers = plain_numbers(text)
            if numbers is not None and (use.need == Need.NUMBER or not _has_codes(text[numbers == np.floor(numbers)])):
                return self._checked(pd.Series(numbers, column.index), use)
        return self._parsed(text, use, category, as_share)

    def _parsed(self, text: pd.Series, use: Use, category: bool, as_share: bool) -> pd.Series:
        """Parses each distinct spelling once. `spellings` is indexed by the first row that has it."""
        rows, distinct = pd.factorize(text)
        # Spellings are numbered as they are met, so each first appears where the highest number so far goes up.
        first_rows = np.searchsorted(np.maximum.accumulate(rows), np.arange(len(distinct)))
        spellings = _normalised(pd.Series(distinct, text.index[first_rows]))
        folded = spellings.str.lower()
        absent = folded.isin(["", *map(match_key, self.settings.missing)])
        recorded = spellings[~absent & ~folded.isin(NOT_RECORDED)]
        if use.need == Need.DATE:
            values = parse_dates(recorded, use.column, self.settings.dates)
            counts = matches(recorded[values.isna()], COUNT).all() and not self.settings.dates
            advice = ' If these count days or seconds, set `data.dates` to "excel", "sas" or "unix".' if counts else ""
            _refuse(recorded[values.isna()], use, "dates such as 2024-03-31", advice)
        elif (values := self._numbers(recorded, use, category, as_share)) is None:
            sizes = pd.Series(np.bincount(rows[rows >= 0]), spellings.index)
            values = self._merged_spellings(spellings[~absent], sizes[~absent], use.column)
        column = pd.Series(values.reindex(spellings.index).array.take(rows, allow_fill=True), text.index)
        return self._checked(column, use) if is_numeric_dtype(column) else column

    def _numbers(self, recorded: pd.Series, use: Use, category: bool, as_share: bool) -> pd.Series | None:
        """The spellings as numbers, or None if the column is text."""
        folded = recorded.str.lower()
        if folded.isin(TRUTH_VALUES).any() and folded.isin([*TRUTH_VALUES, "0", "1"]).all():
            self.truth_columns.add(use.column)
            return folded.isin(["true", "1"]).astype(float)
        # A lone yes is not enough: the blanks beside it may mean no, or unknown.
        if use.need == Need.NUMBER and folded.isin([*YES, *NO]).all() and folded.isin(YES).nunique() == 2:
            return folded.isin(YES).astype(float)
        if use.need < Need.NUMBER and (_has_codes(recorded) or (category and not _all_whole(recorded))):
            return None
        try:
            stated = self.settings.decimal
            numbers = parse_numbers(
                recorded, use.column, stated or self.decimal, stated=bool(stated), as_share=as_share
            )
        except InputError:
            if use.need == Need.ANYTHING:
                return None
            raise
        strays = recorded[numbers.isna()]
        if strays.empty:
            if recorded.str.endswith("%", na=False).any():
                self.notes.append(f"In {quote(use.column)}, 12% is read as {0.12 if as_share else 12}.")
            return numbers
        is_measured = use.need == Need.INPUT and not category and numbers.count() > MOST_CODES
        if use.column in self.codes and (is_measured or use.need == Need.NUMBER):
            advice = f' These are value labels: to use their codes, set `kind = "number"` under [columns.{use.column}].'
            _refuse(strays, use, "numbers", advice)
        if use.need == Need.NUMBER:
            _refuse(strays, use, "numbers")
        if use.need == Need.INPUT and not category:
            _check_text_input(strays, numbers.count(), use)
            if numbers.count() > len(strays):
                self.notes.append(
                    f"{quote(use.column)} is read as categories: it has {quote_some(strays, 3)} among its numbers."
                )
        return None

    def _checked(self, numbers: pd.Series, use: Use) -> pd.Series:
        """Blanks the numbers that are listed in `missing`, and refuses infinite ones."""
        values = numbers.to_numpy() + 0.0  # adding 0 turns -0 into 0
        values[np.isin(values, self._missing_numbers)] = np.nan
        if use.need > Need.ANYTHING and np.isinf(values).any():
            _refuse(numbers[np.isinf(values)], use, "finite numbers")
        return pd.Series(values, numbers.index, copy=False)

    @cached_property
    def _missing_numbers(self) -> np.ndarray:
        keys = pd.Series([value_key(value) for value in self.settings.missing], dtype=TEXT)
        return pd.to_numeric(keys, errors="coerce").to_numpy()

    def _merged_spellings(self, spellings: pd.Series, sizes: pd.Series, name: str) -> pd.Series:
        """Spellings that differ only in letter case or a final full stop become the commonest of them."""
        keys = _spelling_keys(spellings)
        if keys.nunique() == spellings.nunique():
            return spellings
        totals = sizes.groupby(spellings, observed=True).sum().rename_axis("text").reset_index(name="size")
        totals = totals.assign(key=_spelling_keys(totals["text"]), shouts=totals["text"] == totals["text"].str.upper())
        winners = totals.sort_values(["size", "shouts", "text"], ascending=[False, True, True]).drop_duplicates("key")
        merged = keys.map(winners.set_index("key")["text"])
        changes = sorted(set(zip(spellings[merged != spellings], merged[merged != spellings], strict=True)))
        told = ", ".join(f"{quote(old)} as {quote(new)}" for old, new in changes[:6])
        self.notes.append(
            f"In {quote(name)}, merged {counted(len(changes), 'spelling')} that differ in case or a full stop: "
            f"read {told}{' and so on' if len(changes) > 6 else ''}."
        )
        return merged


def as_text(column: pd.Series) -> pd.Series:
    """Trimmed text, missing where it is empty. A whole number has no ".0", and a date no midnight."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype.kind == "f":
        column = pd.Series(as_floats(column), column.index, name=column.name)
    if column.dtype.kind == "f" or (column.dtype == object and infer_dtype(column) != "string"):
        column = column.astype(object).map(_cell_as_text, na_action="ignore")
    text = column.astype(TEXT).str.strip()
    return text.mask(empty) if (empty := text == "").any() else text


def _cell_as_text(value: object) -> str:
    if isinstance(value, list | np.ndarray):
        return "; ".join(map(str, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _normalised(text: pd.Series) -> pd.Series:
    if text.str.contains(r"[^\x00-\x7f]", na=False).any():
        text = text.str.normalize("NFC").str.translate(LOOKALIKES)
    if text.str.contains(ODD_SPACING, na=False).any():
        text = text.str.replace(ODD_SPACING, " ", regex=True)
    return text.str.strip()


def _spelling_keys(text: pd.Series) -> pd.Series:
    folded = text.str.lower()
    stopped = folded[folded.str.endswith(".", na=False)]
    abbreviations = [spelling for spelling in stopped if spelling[-2:-1].isalpha()]
    return folded.mask(folded.isin(abbreviations), folded.str[:-1])


def _has_codes(text: pd.Series) -> bool:
    """Whether floats would lose a leading zero, as of 02139, or the last digits of a long code."""
    return bool(matches(pd.Series(text.unique()), r"0\d+|\d{16,}").any())


def _all_whole(text: pd.Series) -> bool:
    return bool(matches(text, r"-?\d+([.,]0)?").all())


def _check_text_input(strays: pd.Series, distinct_numbers: int, use: Use) -> None:
    """Refuses dates, or a measurement with a few words in it, which would silently become hundreds of categories."""
    if matches(strays, LOOKS_LIKE_DATE).all():
        raise InputError(
            f"{use.key}: the column {quote(use.column)} holds dates, which no model takes. "
            "Use a number worked out from them, such as an age."
        )
    codes = matches(strays, r"[A-Za-z]{1,3}\d[\w.]*").any()
    measurement = distinct_numbers > max(MOST_CODES, len(strays)) and not codes
    if measurement or (distinct_numbers and not any(map(str.isalnum, "".join(strays)))):
        _refuse(strays, use, "numbers", f' If it holds codes, set `kind = "category"` under [columns.{use.column}].')


def _refuse(strays: pd.Series, use: Use, kind: str, advice: str = "") -> None:
    if not strays.empty:
        raise InputError(
            f"{use.key}: the column {quote(use.column)} should hold {kind}, but has {quote_some(strays.unique(), 4)} "
            f"(first in row {strays.index[0]}). Correct that, or list what means “not recorded” in `data.missing`."
            + advice
        )
