"""Which columns describe whom to compare, and how their groups are banded and named."""

import re

import numpy as np
import pandas as pd

from generator.ages import OLDEST_AGE
from generator.cohort.groups import suggested_bins
from generator.cohort.repeats import personal_columns
from generator.io import names
from generator.io.cells import MOST_CODES
from generator.proposal.outcomes import FEWEST_PEOPLE, common_values, meaningful_words
from generator.proposal.profile import MOST_CATEGORIES, TableProfile
from generator.study.schema import humanise
from generator.values import is_among, names_match

SEXES = {"f": "Female", "m": "Male", "u": "Unknown", "o": "Other"}
ANSWERS = {"y": "Yes", "n": "No", "u": "Unknown"}
BAND = re.compile(r"([\[(])(\d+)(?:\.0)? ?[-–,] ?(\d+)(?:\.0)?([\])])")
ACRONYMS = re.compile(r"\b(imd|adi|svi|icu)\b")

MOST_GROUPS = 15
AGE_BINS = [18, 45, 65, 80]
TICKS = (0, 1, "yes", "no", "y", "n", "checked", "unchecked", "x")
# How REDCap names a tick box in its labels.
CHOICE = re.compile(r"\(choice ?= ?(.+)\)")


def find_attributes(profile: TableProfile, table: pd.DataFrame, people: np.ndarray) -> dict[str, list[float]]:
    """One column for each usual attribute, with its bins. `age` is a better bet than the longer `age_at_dx`."""
    attributes: dict[str, list[float]] = {}
    sex = personal_columns(table).get("sex")
    for pattern in names.ATTRIBUTES:
        called = sorted((name for name in table if profile.says(pattern, name) and name not in attributes), key=len)
        for name in [sex] if pattern is names.SEX and sex else called:
            column = table[name]
            if column.dtype.kind == "f" and column.nunique() > MOST_CODES and not holds_codes(column, name):
                bins = _bins(column, people, is_age=pattern is names.AGE)
            elif pattern is names.AGE and column.dtype.kind == "f" and len(called) > 3:
                bins = None  # one of a set of indicators, such as age_18_to_24
            else:
                bins = [] if column.nunique() <= MOST_GROUPS else None
            if bins is not None:
                attributes[name] = bins
                break
    return attributes


def fallback_attributes(table: pd.DataFrame, people: np.ndarray) -> dict[str, list[float]]:
    """What to compare patients by where no usual attribute is recorded: any categories, or else one measurement."""
    banded = ({name: bins} for name in table.select_dtypes("number") if (bins := _bins(table[name], people)))
    return {name: [] for name in table if table[name].nunique() <= MOST_GROUPS} or next(banded, {})


def race_boxes(profile: TableProfile) -> tuple[str, dict[str, str]]:
    """A name for race, and its tick boxes with their labels, if the table has those in place of one column."""
    cells, boxes = profile.raw.cells, {}
    for name in cells:
        title = profile.raw.variable_labels.get(name, name)
        is_box = profile.says(names.RACE, name) or names.says(names.A_RACE, name)
        if is_box and (is_among(cells[name], (*TICKS, "")) | cells[name].isna()).all():
            choice = CHOICE.search(title)
            words = choice[1] if choice else " ".join(re.sub(names.BOX_PREFIX, "", names.words_of(title)).split())
            boxes[name] = f"Race {words}" if words.isdigit() else humanise(words or name)
    has_column = any(names.says(names.PLAIN_RACE, name) and names.says(names.RACE, name) for name in profile.table)
    name = "race ticked" if any(names_match("race", other) for other in cells) else "race"
    return name, boxes if len(boxes) > 1 and not has_column else {}


def holds_codes(column: pd.Series, name: str) -> bool:
    """Whether a column of numbers is named like a code or a site, and has few enough values to be one."""
    coded = names.says(names.CODE, name) or names.says(names.SITE, name)
    return coded and column.dtype.kind == "f" and 2 < column.nunique() <= MOST_CATEGORIES


def _bins(column: pd.Series, people: np.ndarray, *, is_age: bool = False) -> list[float] | None:
    """The edges of a column's bands: only those with enough people on either side, so none reveals an extreme."""
    enough = max(FEWEST_PEOPLE, 0.05 * (people.max() + 1))
    for edges in (AGE_BINS if is_age else [], suggested_bins(column)):
        kept = [e for e in edges if min(len(np.unique(people[side])) for side in (column < e, column >= e)) >= enough]
        if kept:
            return [int(edge) if edge % 1 == 0 else edge for edge in kept]
    return None


def value_labels(column: pd.Series, name: str, people: np.ndarray) -> dict[str, str]:
    """Readable labels for a group's values, where they are letters such as F and M or intervals such as [60-70)."""
    if column.dtype.kind == "f":
        return {}
    letters = SEXES if names.says(names.SEX, name) and column.str.lower().isin(["f", "m"]).any() else ANSWERS
    if letters is ANSWERS and not column.dropna().str.lower().isin(ANSWERS).all():
        letters = {}
    is_age = names.says(names.AGE, name)
    labels = {value: letters.get(value.lower()) or _band(value, is_age) for value in common_values(column, people)}
    return {value: label for value, label in sorted(labels.items()) if label}


def _band(value: str, is_age: bool) -> str | None:
    if not (band := BAND.fullmatch(value)):
        return None
    open_below, low, high, open_above = band[1] == "(", int(band[2]), int(band[3]), band[4] == ")"
    if not is_age:
        start, end = f"Over {low}" if open_below else low, f"under {high}" if open_above else high
        return f"{start} to {end}"
    youngest, oldest = low + open_below, high - open_above
    return f"{OLDEST_AGE} and over" if youngest == OLDEST_AGE and high >= 99 else f"{youngest}–{oldest}"


def column_label(name: str) -> str | None:
    """A label for a group’s column with a database’s name, such as `PATIENT_RACE` or `ADMITAGE`."""
    if names.says(names.PLAIN_AGE, name):
        label = "Age"
    elif name.isupper():
        label = humanise(ACRONYMS.sub(lambda word: word[0].upper(), meaningful_words(names.words_of(name))))
    else:
        return None
    return label if label not in ("", humanise(name)) else None
