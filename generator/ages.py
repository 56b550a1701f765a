"""Ages: which columns hold them, how exports cap them, and the rule that ages over 89 appear only as one group."""

import re

import numpy as np
import pandas as pd

from generator.dtypes import TEXT, matches
from generator.errors import InputError
from generator.io import names
from generator.io.cells import as_text
from generator.problems import counted, quote, quote_some
from generator.study.data_settings import Group
from generator.study.schema import Study

# HIPAA's Safe Harbor lets ages from this one upwards be published only as one group.
OLDEST_AGE = 90
MAX_HUMAN_AGE = 125
CAPPED = re.compile(
    r"(?:>=|≥) ?(?P<least>\d{2,3})|> ?(?P<above>\d{2,3})|(?P<plus>\d{2,3}) ?(?:\+|(?:or|and) (?:older|over|above))",
    re.IGNORECASE,
)


def is_age(column: str, study: Study) -> bool:
    """Whether a column's name or label speaks of an age of any kind, in any unit."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{column} {study.column_label(column)}").lower()
    return bool(re.search(rf"(?<![a-z])({names.AGE_WORD}|aged|years.old)(?![a-z])", words))


def holds_years_of_age(name: str, study: Study) -> bool:
    """Whether a column is surely the patient's age in years, so that its values may be corrected or refused."""
    column, group = study.column(name), study.groups.get(name, Group())
    if column.kind == "category" or group.labels or study.is_area_fact(name):
        return False
    spellings = (name, study.column_label(name))
    if column.unit[:1].lower() not in ("", "y") or any(names.says(names.NOT_YEARS, each) for each in spellings):
        return False
    return any(names.says(names.AGE if group.bins else names.PLAIN_AGE, each) for each in spellings)


def uncapped(cells: pd.Series, bins: list[float], notes: list[str]) -> pd.Series:
    """The ages with a cap such as 90+ read as 90. Among bands, 90+ is a band too, and stays."""
    if cells.dtype.kind in "fiu":
        return cells
    text = as_text(cells)
    spellings = pd.Series(text.dropna().unique(), dtype=TEXT)
    caps = {
        spelling: int(found["least"] or found["plus"] or int(found["above"]) + 1)
        for spelling in spellings
        if (found := CAPPED.fullmatch(spelling))
    }
    others = spellings[~spellings.isin(caps) & spellings.str.contains(r"\d", na=False)]
    if not caps or not matches(others, r"-?[\d.,]+").mean() > 0.5:
        return cells
    lowest = min(caps, key=lambda spelling: caps[spelling])
    if beyond := [edge for edge in bins if edge > caps[lowest]]:
        raise InputError(
            f"groups.{cells.name}.bins: an age of {quote(lowest)} could lie on either side of {quote_some(beyond)}. "
            f"Use no edge above {caps[lowest]}."
        )
    notes += [f"In {quote(cells.name)}, {quote(spelling)} is read as {age}." for spelling, age in sorted(caps.items())]
    return text.replace({spelling: str(age) for spelling, age in caps.items()})


def check_ages(ages: pd.Series, key: str) -> None:
    """Refuses ages that nobody has, unless the column has been standardised."""
    if ages.dtype.kind != "f":
        return
    is_standardised = ages.abs().max() < 10 and (ages[ages < 0] % 1 != 0).any()
    impossible = ages[(ages < 0) | (ages > MAX_HUMAN_AGE)]
    if len(impossible) and not is_standardised:
        raise InputError(
            f"{key}: the column {quote(ages.name)} has {quote_some(impossible.unique(), 4)} in "
            f"{counted(len(impossible))} (first in row {impossible.index[0]}), and an age lies between 0 and "
            f"{MAX_HUMAN_AGE}. Correct that, or list what means “not recorded” in `data.missing`. If these are not "
            f"years, set `unit` under [columns.{ages.name}]."
        )


def could_be_ages(numbers: np.ndarray) -> bool:
    """Whether numbers could be years of age. A percentage that is mostly near 100, such as a saturation, could not."""
    return bool(len(numbers) and numbers.max() <= MAX_HUMAN_AGE and np.median(numbers) < 93)


def tells_over_89(label: str) -> bool:
    """Whether a group's label reveals an age over 89. One such as "[80-90)" or "Under 90" only touches 90."""
    return _is_all_over_89(label) or any(age > OLDEST_AGE for age in numbers_in(label))


def finer_than_ninety(groups: list[str]) -> set[str]:
    """The groups that reveal an age over 89, or none if those ages are pooled, as in "90 and over" or "[90-100)"."""
    oldest = list(filter(_is_all_over_89, groups))
    pooled = len(oldest) == 1 and numbers_in(oldest[0])[0] == OLDEST_AGE and not oldest[0].isdigit()
    return set() if pooled else set(filter(tells_over_89, groups))


def _is_all_over_89(label: str) -> bool:
    return min(numbers_in(label), default=0) >= OLDEST_AGE and not label.startswith("Under")


def numbers_in(label: str) -> list[float]:
    return [float(text) for text in re.findall(r"\d+(?:\.\d+)?", label)]
