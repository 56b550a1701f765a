"""Which values count as an outcome, in a form that two audits can compare and that quotes none of them.

A value's mark is the start of its hash, which anyone can match with a guess. So a value has one only if a public
edition could name it as a group: enough people hold it, and it is no code, place or date. Any others, however many,
leave the one mark `hidden`. Every way of writing yes has the mark `yes`, as has an outcome that lists no values.
"""

import pandas as pd

from generator.audits.common.context import AuditContext
from generator.audits.common.headcounts import headcounts
from generator.audits.common.identifiers import ColumnValues
from generator.manifest import sha256
from generator.stats.rounding import passes_suppression
from generator.stats.sorting import distinct
from generator.values import NO, YES, Cell, cell_text, is_among, match_key, value_key

HIDDEN = "hidden"
PLAIN = dict.fromkeys(YES, "yes") | dict.fromkeys(NO, "no")
MARK_LENGTH = 4


def outcome_marks(context: AuditContext, outcome: str) -> str:
    """Returns the marks of the outcome's `positive` values, or one for all the names of its `event`."""
    settings = context.study.outcomes[outcome]
    if settings.positive:
        return " ".join(sorted({_mark_of_value(context, outcome, value) for value in settings.positive}))
    if settings.event:
        names = "\n".join(sorted(map(match_key, settings.event)))
        return _mark(names) if _are_enough(context, pd.Series(context.cohort.outcomes[outcome].event)) else HIDDEN
    return "yes"


def marks_differ(one: str, other: str) -> bool:
    """Whether two outcomes surely count different values. An audit of version 0.1.0 has no marks."""
    sides = set(one.split()), set(other.split())
    if not all(sides) or all(HIDDEN in side for side in sides):
        return False
    whole, partial = sorted(sides, key=lambda side: HIDDEN in side)
    # What one side hides must be something else that the other lists.
    return not partial - {HIDDEN} < whole if HIDDEN in partial else partial != whole


def are_complete(marks: str) -> bool:
    return bool(marks) and HIDDEN not in marks.split()


def _mark_of_value(context: AuditContext, outcome: str, value: Cell) -> str:
    key, column = value_key(value), context.study.outcome_column(outcome)
    if key in PLAIN:
        return PLAIN[key]
    is_common = _are_enough(context, is_among(context.cohort.table[column], [value]))
    return _mark(key) if is_common and ColumnValues(context, column).may_name(cell_text(value)) else HIDDEN


def _are_enough(context: AuditContext, rows: pd.Series) -> bool:
    counted = pd.DataFrame({"people": [len(distinct(context.cohort.people[rows.to_numpy()]))]})
    return bool(passes_suppression(headcounts(context).rounder.borderline(counted)["people"])[0])


def _mark(key: str) -> str:
    # The letter keeps a spreadsheet from reading it as a number.
    return "v" + sha256(key.encode())[:MARK_LENGTH]
