"""A slice's conditions, as a reader would say them."""

import re
from itertools import groupby
from typing import Any

import pandas as pd

from generator.core import formats
from generator.study.schema import Study

WITHHELD = "a group that cannot be described here"


def slice_patients(study: Study, rows: list[Any]) -> str:
    """One slice's rows of `slice_conditions`, as a phrase: "patients aged 70 or more whose language is not “Thai”"."""
    aged, clauses = "", []
    for column, grouped in groupby(rows, key=lambda condition: condition.column):
        own, label = list(grouped), formats.lower_first(study.column_label(column))
        unit = study.column(column).unit
        if label == "age" and own[0].test == "range" and unit in ("", "years"):
            aged = f"aged {_predicate(own, '')}"
        else:
            is_plural, predicate = re.search(r"(?<![siu])s( (last|next|this) \w+)?$", label), _predicate(own, unit)
            if is_plural and own[0].test == "range" and not unit:
                clauses.append(f"whose number of {label} is {predicate}")
            else:
                clauses.append(f"whose {label} {'are' if is_plural else 'is'} {predicate}")
    return " ".join(filter(None, ["patients", aged, formats.listing(clauses)])) if rows else WITHHELD


def _predicate(rows: list[Any], unit: str) -> str:
    first = rows[0]
    if first.test in ("missing", "recorded"):
        return "not " * (first.test == "missing") + "recorded"
    if first.test != "range":
        return "not " * (first.test == "is not") + formats.listing([f"“{row.value}”" for row in rows], "or")

    def amount(value: float) -> str:
        return formats.with_unit(formats.as_recorded(value, 12), unit)

    if pd.isna(first.high):
        return f"{amount(first.low)} or more"
    if pd.isna(first.low):
        return f"under {amount(first.high)}"
    if not first.whole or first.high > 200:
        return f"from {amount(first.low)} to under {amount(first.high)}"
    return amount(first.low) if first.high - first.low == 1 else f"{amount(first.low)} to {amount(first.high - 1)}"
