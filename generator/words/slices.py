"""The conditions that describe a slice of patients, and how a reader would say them."""

import math
import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple, Protocol

from generator.core import formats
from generator.study.schema import Study
from generator.words.vocabulary import Vocabulary

WITHHELD = "a group that cannot be described here"
MOST_COUNTED = 200
is_plural = re.compile(r"(?<![siu])(?<!diabete)(?<!ascite)s( (last|next|this) \w+)?$").search
is_yes_or_no = re.compile(r"yes|no|y|n|true|false", re.IGNORECASE).fullmatch
# Any other value is quoted, since it could be taken for part of the sentence.
is_plain_name = re.compile(r"(?!Other|Unknown|Missing|None|Not\b)[A-Z][^\W\d]{2,}( [A-Z][^\W\d]+)*").fullmatch


class Test(StrEnum):
    """A condition puts one of these tests to its column. A missing value passes only `MISSING`."""

    IS = "is"
    IS_NOT = "is not"
    RANGE = "range"
    MISSING = "missing"
    RECORDED = "recorded"


class ConditionRow(Protocol):
    """This is a row of `slice_conditions`."""

    column: str
    test: Test
    value: str
    low: float
    high: float
    whole: bool


class Phrase(NamedTuple):
    """One condition's words go `before` "patients", or `after` it, or after "with", or after "whose"."""

    before: str = ""
    after: str = ""
    having: str = ""
    whose: str = ""


def slice_patients(study: Study, rows: Sequence[ConditionRow]) -> str:
    """Returns one slice's conditions as a phrase: "Black patients aged 70 or more with no prior admissions"."""
    if not rows:
        return WITHHELD
    phrases = [_phrase(study, list(own)) for _, own in groupby(rows, key=lambda row: row.column)]
    before, after, having, whose = (list(filter(None, part)) for part in zip(*phrases, strict=True))
    clauses = [f"with {formats.listing(having)}"] if having else []
    clauses += [f"whose {text}" for text in whose]
    after.sort(key=lambda text: not text.startswith("aged"))
    return " ".join([*before, "patients", *after, formats.listing(clauses)]).strip()


def _phrase(study: Study, rows: list[ConditionRow]) -> Phrase:
    row, unit = rows[0], study.column(rows[0].column).unit
    label = formats.lower_first(study.column_label(row.column))
    subject = f"{label} {'are' if is_plural(label) and not label.startswith('number of') else 'is'}"
    if row.test == Test.MISSING:
        return Phrase(whose=f"{subject} not recorded")
    if row.test == Test.RECORDED:
        return Phrase(whose=f"{subject} recorded")
    if row.test == Test.RANGE:
        if label == "age" and unit in ("", "years"):
            return Phrase(after=f"aged {_range(row, '')}")
        if is_plural(label) and row.whole and not unit:
            return _count(row, label.removeprefix("number of "))
        return Phrase(whose=f"{subject} {_range(row, unit)}")
    if row.test == Test.IS and len(rows) == 1:
        if row.column in study.groups and not study.groups[row.column].bins:
            before, noun, after = Vocabulary(study).patients(row.column, row.value).partition("patients")
            if noun and not after.startswith(" whose"):
                return Phrase(before.strip(), after.strip())
        if is_yes_or_no(row.value):
            return Phrase(having=f"“{row.value}” for {label}")
    values = formats.listing([own.value if is_plain_name(own.value) else f"“{own.value}”" for own in rows], "or")
    return Phrase(whose=f"{subject} not {values}" if row.test == Test.IS_NOT else f"{subject} {values}")


def _count(row: ConditionRow, things: str) -> Phrase:
    """Returns "with 2 or more visits". A singular is made only where dropping the "s" is sure to make it."""
    number = _range(row, "")
    if number in ("0", "under 1"):
        return Phrase(having=f"no {things}")
    if number != "1":
        return Phrase(having=f"{number.replace('under', 'fewer than')} {things}")
    if re.search(r"[^e]s$", things):
        return Phrase(having=f"one {things[:-1]}")
    return Phrase(whose=f"number of {things} is 1")


def _range(row: ConditionRow, unit: str) -> str:
    def amount(value: float) -> str:
        return formats.with_unit(formats.as_recorded(value, 12), unit)

    if math.isnan(row.high):
        return f"{amount(row.low)} or more"
    if math.isnan(row.low):
        return f"under {amount(row.high)}"
    if not row.whole or row.high > MOST_COUNTED:
        return f"from {amount(row.low)} to under {amount(row.high)}"
    return amount(row.low) if row.high - row.low == 1 else f"{amount(row.low)} to {amount(row.high - 1)}"
