"""The kinds of column. A column's kind says how a public edition rounds it, and its condition when it is shown.

A name in a kind or a condition is that of a column of the same table, or of a head-count that its audit supplies.
`group.NAME` and `everyone.NAME` are the standard head-counts of the row's group and of all its model's patients,
which `audits/common/headcounts.py` lists.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

if TYPE_CHECKING:
    import pandas as pd

    from generator.core.tables import Row

Value = TypeVar("Value")
# What a public edition puts in place of a verdict, and gives as the reason for a missing figure.
WITHHELD, HIDDEN = "withheld", "hidden for privacy, as it rests on very few people"


class Check(Enum):
    ALL = auto()
    ANY = auto()
    ENOUGH = auto()
    LARGE = auto()
    HOLDS = auto()
    SHOWN = auto()
    NAMEABLE = auto()
    MAY_JUDGE = auto()
    MAY_JUDGE_ALONE = auto()


@dataclass(frozen=True)
class Condition:
    """A condition is true or false of each row. Conditions combine with `&` and `|`."""

    check: Check
    terms: tuple[Any, ...] = ()

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(Check.ALL, (self, other))

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(Check.ANY, (self, other))


def enough(*people: str) -> Condition:
    """Each of these head-counts passes small-cell suppression."""
    return Condition(Check.ENOUGH, people)


def large(people: str) -> Condition:
    """This head-count is so large that a verdict may be published without its figures."""
    return Condition(Check.LARGE, (people,))


def holds(column: str) -> Condition:
    """This yes-or-no column is true."""
    return Condition(Check.HOLDS, (column,))


def shown(column: str) -> Condition:
    """The public table has a figure in this column."""
    return Condition(Check.SHOWN, (column,))


def nameable(column: str) -> Condition:
    """The group in this column, which is of the row's attribute, may be named."""
    return Condition(Check.NAMEABLE, (column,))


def judged(column: str) -> Condition:
    """The group in this column is large. So is everyone else, since a verdict against them is theirs too."""
    return Condition(Check.MAY_JUDGE, (column,))


ALWAYS = Condition(Check.ALL)
MAY_JUDGE = judged("group")
# The group is large, and the verdict is about it alone.
MAY_JUDGE_ALONE = Condition(Check.MAY_JUDGE_ALONE, ("group",))
# Counts that add up to a total are shown together or not at all: the rest would give away a hidden one.
CONFUSION_CELLS = ("true_positives", "false_positives", "false_negatives", "true_negatives")
GROUP_SIZE = enough("group.n_people")
GROUP_OUTCOMES = enough("group.events_people", "group.others_people")
GROUP_FLAGS = enough("group.flagged_people", "group.unflagged_people")
GROUP_CONFUSION = enough(*(f"group.{cell}_people" for cell in CONFUSION_CELLS))
# With few different scores, an average of them is a count in disguise.
VARIED_SCORES = holds("everyone.varied_scores")


class ColumnKind:
    """Every column of a public table has exactly one kind."""


class NotPublished(ColumnKind):
    """The column is left out of the public edition."""


class IntervalLimit(ColumnKind):
    """The column is a limit of the estimate that is declared just above it, and is rounded with that estimate."""


class Recomputed(ColumnKind):
    """The table's function in `disclosure/exceptions/` works the column out."""


@dataclass(frozen=True)
class Verbatim(ColumnKind):
    """A label or a verdict is published as it is. Where `when` is false, `hidden` takes its place."""

    when: Condition = ALWAYS
    hidden: Any = math.nan


class SiteName(Verbatim):
    """The column names a site, or is empty. A row about a site that may not be named is left out."""


@dataclass(frozen=True)
class Count(ColumnKind):
    """A count is rounded to a multiple of 5. One that is not `whole` is an expected or a weighted count."""

    when: Condition
    whole: bool = True


@dataclass(frozen=True)
class Rate(ColumnKind):
    """A share of `rows`, and its interval, are worked out again from the rounded counts."""

    rows: str
    when: Condition


@dataclass(frozen=True)
class Statistic(ColumnKind):
    """A statistic that one of `rows` can move by `influence` ÷ `rows` is rounded in steps of five such moves.

    In a column that mixes metrics, `is_rate` marks the rows that are rounded as a `Rate` is.
    """

    rows: str
    when: Condition
    influence: float | str = 1.0
    bounds: tuple[float, float] = (-math.inf, math.inf)
    is_rate: str | None = None


@dataclass(frozen=True)
class MeanRisk(ColumnKind):
    """A mean of the risks of `rows` is rounded to about what five typical patients add to it.

    Where the scores are not `varied`, it is rounded as a count is. `observed` names the outcome rate of the same rows,
    which a model that was fitted to them would otherwise give away.
    """

    rows: str
    when: Condition
    varied: Condition = ALWAYS
    observed: str | None = None


@dataclass(frozen=True)
class Stepped(ColumnKind):
    """A figure is rounded to a multiple of `step`."""

    step: float
    when: Condition


@dataclass(frozen=True)
class Magnitude(ColumnKind):
    """A positive figure about a group is rounded to so many significant `digits`."""

    when: Condition
    digits: int = 2


@dataclass(frozen=True)
class CutPoint(ColumnKind):
    """A threshold, or another figure that belongs to no group, is rounded to the nearest two significant digits.

    It stays exact in the rows where it was `chosen`, and so is no patient's value.
    """

    when: Condition
    chosen: str | None = None


@dataclass(frozen=True)
class PValue(ColumnKind):
    """A p-value is published only as its band, since an exact one would give back its counts."""

    when: Condition


@dataclass(frozen=True)
class PairedGap(ColumnKind):
    """A gap between two figures about the same `rows` is the difference of their public values.

    `baseline` is another column, or else the labels of the baseline's row, which is in the same group and has the same
    values in the columns `within`. The interval tells how many patients changed sides, so `interval_when` may be
    stricter than `when`.
    """

    of: str
    baseline: str | Mapping[str, Any]
    rows: str
    when: Condition
    interval_when: Condition | None = None
    within: tuple[str, ...] = ()


@dataclass(frozen=True)
class Copied(ColumnKind):
    """A figure is taken from the same group's row of another public table, since a second rounding would tell more."""

    table: "type[Row]"
    column: str
    where: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Derived(ColumnKind):
    """Each edition works the column out from its own figures, so that it tells nothing more than they do."""

    function: "Callable[[pd.DataFrame], Any]"


Label = Annotated[Value, Verbatim()]
SiteLabel = Annotated[str, SiteName()]
Limit = Annotated[float, IntervalLimit()]
Restricted = Annotated[Value, NotPublished()]
