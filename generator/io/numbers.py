"""Numbers as people write them: with either decimal mark, thousands separators, a currency or a percent sign."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from generator.dtypes import matches
from generator.errors import InputError
from generator.problems import quote

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
# Among numbers, truth values or dates these mean "not recorded". In text they are values.
NOT_RECORDED = ("na", "n/a", "nan", "null", "<na>", "nat", "\\n", ".", *SPREADSHEET_ERRORS)
OTHER_MARK = {".": ",", ",": "."}
FIRST_CELLS = 1_000


def _pattern(mark: str) -> str:
    point, comma = re.escape(mark), re.escape(OTHER_MARK[mark])
    whole = rf"(\d+|[1-9]\d{{0,2}}([{comma} '’]\d{{3}})+|[1-9]\d?(,\d\d)+{comma}\d{{3}})"
    return rf"[-+]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?"


PATTERNS = {mark: _pattern(mark) for mark in OTHER_MARK}


def decimal_mark(cells: Iterable[object], delimiter: str) -> str | None:
    """The mark that a file's clear numbers use, which settles those such as 1,234."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    fits = {mark: set(filter(re.compile(pattern).fullmatch, texts)) for mark, pattern in PATTERNS.items()}
    shown = [mark for mark, other in OTHER_MARK.items() if fits[mark] - fits[other]]
    if len(shown) == 1:
        return shown[0]
    # Where commas are decimal marks, spreadsheets part cells with semicolons; "" leaves even 1.234 in doubt.
    return {",": ".", ";": ""}.get(delimiter)


def is_single_precision(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and column.dtype.itemsize < 8


def as_floats(column: pd.Series) -> np.ndarray:
    """The column in double precision. Single precision stores 0.29 as 0.28999999, which is read back as 0.29."""
    numbers = column.to_numpy(float, na_value=np.nan)
    if not is_single_precision(column):
        return numbers
    rows, distinct = pd.factorize(numbers, use_na_sentinel=False)
    decimals = distinct.astype(f"f{column.dtype.itemsize}").astype(str).astype(float)
    return np.where(distinct == np.floor(distinct), distinct, decimals)[rows]


def plain_numbers(text: pd.Series) -> np.ndarray | None:
    """Parses quickly a column in which every cell is a number as a program writes it, and gives None for any other."""
    try:
        cells = pa.array(text)
        # A cast that fails is slow, and goes on to the last cell.
        cells[:FIRST_CELLS].cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_numbers(text: pd.Series, name: str, decimal: str | None, *, stated: bool, as_share: bool) -> pd.Series:
    """Parses numbers, with NaN for other text. A `stated` mark is the only one tried; `as_share` reads 12% as 0.12."""
    bare = (
        text.str.replace("^'|[$€£¥]|%$", "", regex=True)
        .str.replace("^[−–]", "-", regex=True)
        .str.strip()
        .str.replace(r"^\((.*)\)$", r"-\1", regex=True)
        .str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
        .str.replace("^- ", "-", regex=True)
    )
    fits = {mark: matches(bare, pattern) for mark, pattern in PATTERNS.items()}
    mark = decimal if stated and decimal else _column_mark(bare, fits, name, decimal)
    digits = bare.where(fits[mark]).str.replace(f"[{OTHER_MARK[mark]} '’]|^[+]", "", regex=True).str.replace(mark, ".")
    if as_share:
        # An exponent gives exactly the number that 0.12 does, where a division might not.
        digits = digits.mask(text.str.endswith("%", na=False) & ~digits.str.contains("[eE]", na=False), digits + "e-2")
    numbers = pd.Series(plain_numbers(digits), index=text.index)
    signed = text.str.endswith("%", na=False)
    others = numbers[~signed & (numbers.abs() > 0)]
    if not as_share and signed.any() and len(others) and (others.abs() <= 1).all():
        percent, plain = text[signed].iloc[0], text[others.index[0]]
        raise InputError(
            f"data: the column {quote(name)} has both {quote(percent)} and {quote(plain)}, "
            "which could be a percentage or a share of 1. Write them all one way. If they are a model's risks, and "
            "those with no % sign run from 0 to 1, remove its `scale`."
        )
    return numbers


def _column_mark(bare: pd.Series, fits: dict[str, pd.Series], name: str, decimal: str | None) -> str:
    point_only, comma_only = (fits["."] & ~fits[","]).sum(), (fits[","] & ~fits["."]).sum()
    if point_only or comma_only:
        return "." if point_only >= comma_only else ","
    doubtful = bare[fits["."] & bare.str.contains("," if decimal is None else "[.,]", na=False)]
    if decimal or doubtful.empty:
        return decimal or "."
    raise InputError(
        f"data.decimal: {quote(doubtful.iloc[0])} in the column {quote(name)} could have a decimal mark or a "
        'thousands separator. Say which mark is the decimal one: `decimal = "."` or `decimal = ","` under [data].'
    )
