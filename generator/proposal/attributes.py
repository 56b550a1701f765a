"""Which columns describe whom to compare."""

import re

import numpy as np
import pandas as pd

from generator.cohort.groups import suggested_bins
from generator.cohort.repeats import personal_columns
from generator.io import names
from generator.io.cells import MOST_CODES
from generator.proposal.survey import MOST_CATEGORIES, Survey
from generator.proposal.targets import FEWEST_PEOPLE
from generator.study.schema import humanise
from generator.values import is_among, names_match

MOST_GROUPS = 15
AGE_BINS = [18, 45, 65, 80]
TICKS = (0, 1, "yes", "no", "y", "n", "checked", "unchecked", "x")
# How REDCap names a tick box in its labels.
CHOICE = re.compile(r"\(choice ?= ?(.+)\)")


def find_attributes(found: Survey, table: pd.DataFrame, people: np.ndarray) -> dict[str, list[float]]:
    """One column for each usual attribute, with its bins. `age` is a better bet than the longer `age_at_dx`."""
    attributes: dict[str, list[float]] = {}
    sex = personal_columns(table).get("sex")
    for pattern in names.ATTRIBUTES:
        called = sorted((name for name in table if found.says(pattern, name) and name not in attributes), key=len)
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


def stand_ins(table: pd.DataFrame, people: np.ndarray) -> dict[str, list[float]]:
    """What to compare patients by where no usual attribute is recorded: any categories, or else one measurement."""
    banded = ({name: bins} for name in table.select_dtypes("number") if (bins := _bins(table[name], people)))
    return {name: [] for name in table if table[name].nunique() <= MOST_GROUPS} or next(banded, {})


def race_boxes(found: Survey) -> tuple[str, dict[str, str]]:
    """A name for race, and its tick boxes with their labels, if the table has those in place of one column."""
    cells, boxes = found.raw.cells, {}
    for name in cells:
        title = found.raw.variable_labels.get(name, name)
        is_box = found.says(names.RACE, name) or names.says(names.A_RACE, name)
        if is_box and (is_among(cells[name], (*TICKS, "")) | cells[name].isna()).all():
            choice = CHOICE.search(title)
            words = choice[1] if choice else " ".join(names.BOX_PREFIX.sub("", names.words_of(title)).split())
            boxes[name] = f"Race {words}" if words.isdigit() else humanise(words or name)
    has_column = any(names.says(names.PLAIN_RACE, name) and names.says(names.RACE, name) for name in found.table)
    name = "race ticked" if any(names_match("race", other) for other in cells) else "race"
    return name, boxes if len(boxes) > 1 and not has_column else {}


def holds_codes(column: pd.Series, name: str) -> bool:
    coded = names.says(names.CODE, name) or names.says(names.SITE, name)
    return coded and column.dtype.kind == "f" and 2 < column.nunique() <= MOST_CATEGORIES


def _bins(column: pd.Series, people: np.ndarray, *, is_age: bool = False) -> list[float] | None:
    """Only edges with enough people on either side, so that none tells of an extreme value."""
    enough = max(FEWEST_PEOPLE, 0.05 * (people.max() + 1))
    for edges in [AGE_BINS] * is_age + [suggested_bins(column)]:
        kept = [e for e in edges if min(len(np.unique(people[side])) for side in (column < e, column >= e)) >= enough]
        if kept:
            return [int(edge) if edge % 1 == 0 else edge for edge in kept]
    return None
