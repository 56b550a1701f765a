"""What the values of a group or site column stand for: no answer, one answer, or several."""

import re

import pandas as pd

from generator.cohort.cells import Tidier
from generator.cohort.numbers import NOT_RECORDED
from generator.cohort.outcomes import NO, UNKNOWN, YES
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.study.column_uses import Need, Use
from generator.study.limits import MAX_GROUPS
from generator.study.problems import counted, quote, quote_some
from generator.study.schema import Group, Study
from generator.study.values import cell_text, is_among, match_key

# What programs write for an empty cell, bare or in brackets.
NULL_WORDS = (*NOT_RECORDED, "n.a", "blank", "empty", "missing", "nil", "undefined")
# Everyone has one of these, so `None` is no answer. Under insurance or a test's result it is one.
NEVER_NONE = re.compile(r"(?<![a-z])(race|ethnic|sex|gender)", re.IGNORECASE)
BETWEEN_ANSWERS = re.compile(r"""[;|,/+&^\[\]{}"']| and """)


def tidy_groups(column: pd.Series, name: str, study: Study, notes: list[str]) -> pd.Series:
    """Blanks the words for an empty cell, and gives one spelling to the same answers in any order.

    A value that the study names stays as it is.
    """
    if column.dtype != TEXT:
        return column
    group, values = study.groups.get(name, Group()), column.dropna().unique().tolist()
    named = {match_key(value) for value in (*group.labels, *group.phrases, group.reference) if value is not None}
    words = {*NULL_WORDS, *(UNKNOWN if name == study.data.site else ())}
    if name == study.data.site or NEVER_NONE.search(name):
        words.add("none")
    # Beside a plus sign, a dash is a result.
    marks = "?.*_ " if any(value.startswith("+") for value in values) else "?.*_ -–—"
    bare = {value: key.strip(f"()[]<>{{}}\"'{marks}") for value in values if (key := match_key(value)) not in named}
    if empty := [value for value, key in bare.items() if not key or key in words]:
        blank = column.isin(empty)
        if told := [value for value in empty if match_key(value) != "missing"]:
            notes.append(
                f"In {quote(name)}, {quote_some(told)} is read as missing, in {counted(column.isin(told).sum())}. "
                f"If it is a real group, name it in `groups.{name}.labels`."
            )
        column = column.mask(blank)
    if name == study.data.site or len(values) > 10 * MAX_GROUPS:
        return column
    spelling: dict[frozenset[str], str] = {}
    merged = {}
    for value in sorted(set(values) - set(empty), key=lambda value: (value in bare, len(value), value)):
        answers = frozenset(filter(None, map(str.strip, BETWEEN_ANSWERS.split(match_key(value)))))
        # Numbers and signs, as in 1/2 or A+, are no list of answers, unless semicolons or bars part them.
        is_list = all(re.search(r"[^\W\d]{2}", answer) for answer in answers) and not value.endswith("+")
        is_list = is_list or bool(re.fullmatch(r"\w+( ?[;|] ?\w+)+", value))
        if is_list and spelling.setdefault(answers, value) != value and value in bare:
            merged[value] = spelling[answers]
    if merged:
        changes = ", ".join(f"{quote(old)} as {quote(new)}" for old, new in list(merged.items())[:3])
        notes.append(
            f"In {quote(name)}, the same answers in any order are one group: read {changes}. If the order matters, "
            f"name both in `groups.{name}.labels`."
        )
    return column.replace(merged) if merged else column


def from_boxes(cells: pd.DataFrame, name: str, group: Group, tidier: Tidier) -> pd.Series:
    """The labels of each row's ticked boxes, as in "Black + White". A row with none is missing."""
    ticked: dict[str, pd.Series] = {}
    for box, label in group.boxes.items():
        column = Tidier(tidier.settings).tidy(cells[box], Use(f"groups.{name}.boxes", box, Need.CATEGORY))
        clear = column.isna() | is_among(column, (*NO, *NULL_WORDS, "unchecked", "not selected"))
        # A box holds one mark, such as 1, X or its label. With two, as in 1 and 2, either could be the tick.
        if len(marks := column[~clear & ~is_among(column, YES)].unique()) and column[~clear].nunique() > 1:
            raise InputError(
                f"groups.{name}.boxes: {quote(box)} holds {quote_some(map(cell_text, marks))} beside another mark, so "
                "it is not clear which is a tick. Write 1 for a tick and 0 for none, or list codes in `data.missing`."
            )
        ticked[label] = ~clear | ticked.get(label, False)
    answers = pd.Series("", cells.index, dtype=TEXT)
    for label in sorted(ticked):
        answers = answers.mask(ticked[label], answers + f" + {label}")
    return answers.str.removeprefix(" + ")
