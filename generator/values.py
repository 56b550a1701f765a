"""Comparing what a study file names with what a column holds."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

Cell = bool | int | float | str

YES = ("1", "true", "yes", "y", "t")
NO = ("0", "false", "no", "n", "f")
TRUTH_VALUES = {"true": "1", "false": "0"}
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,20})(\.\d+)?")


def cell_text(value: object) -> str:
    """A value as a person would type it: 3.0 is "3", and True is "true"."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def match_key(value: object) -> str:
    """A key that is equal for values that differ only in letter case, spacing or how an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", cell_text(value)).split()).casefold()


def value_key(value: object) -> str:
    """A key like `match_key` that is equal too for 1, "1.0" and true."""
    key = match_key(value)
    return f"{Decimal(key).normalize():f}" if PLAIN_NUMBER.fullmatch(key) else TRUTH_VALUES.get(key, key)


def is_among(column: "pd.Series", values: Collection[Cell]) -> "pd.Series":
    # Text is never matched as a number against text: the codes "250.1" and "250.10" differ.
    wanted = {key for value in values for key in (match_key(value), value_key(value))}
    numbers = {value_key(value) for value in values if not isinstance(value, str)}
    held = column.dropna().unique().tolist()
    return column.isin([value for value in held if match_key(value) in wanted or value_key(value) in numbers])


def header_key(name: str) -> str:
    """A key like `match_key` for the name of a column, in which an underscore is a space."""
    return match_key(name.replace("_", " "))


def names_match(one: str, other: str) -> bool:
    return header_key(one) == header_key(other)
