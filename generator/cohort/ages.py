"""Ages in years: those that an export caps, such as 90+, and those that nobody has."""

import re

import pandas as pd

from generator.cohort.cells import as_text
from generator.cohort.proposal import names
from generator.dtypes import TEXT, matches
from generator.errors import InputError
from generator.study.problems import counted, quote, quote_some
from generator.study.schema import Group, Study

OLDEST = 125
CAPPED = re.compile(
    r"(?:>=|≥) ?(?P<least>\d{2,3})|> ?(?P<above>\d{2,3})|(?P<plus>\d{2,3}) ?(?:\+|(?:or|and) (?:older|over|above))",
    re.IGNORECASE,
)


def holds_years_of_age(name: str, study: Study) -> bool:
    column, group = study.column(name), study.groups.get(name, Group())
    if column.kind == "category" or group.labels or study.is_area_fact(name):
        return False
    spellings = (name, study.column_label(name))
    if column.unit[:1].lower() not in ("", "y") or any(names.says(names.NOT_YEARS, each) for each in spellings):
        return False
    return any(names.says(names.AGE if group.bins else names.PLAIN_AGE, each) for each in spellings)


def uncapped(cells: pd.Series, bins: list[float], notes: list[str]) -> pd.Series:
    """Among numbers, 90+ becomes 90. Among bands it is a band, and stays."""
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
    if ages.dtype.kind != "f":
        return
    is_standardised = ages.abs().max() < 10 and (ages[ages < 0] % 1 != 0).any()
    impossible = ages[(ages < 0) | (ages > OLDEST)]
    if len(impossible) and not is_standardised:
        raise InputError(
            f"{key}: the column {quote(ages.name)} has {quote_some(impossible.unique(), 4)} in "
            f"{counted(len(impossible))} (first in row {impossible.index[0]}), and an age lies between 0 and {OLDEST}. "
            "Correct that, or list what means “not recorded” in `data.missing`. If these are not years, set `unit` "
            f"under [columns.{ages.name}]."
        )
