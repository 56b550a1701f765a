"""The sets of patients that a conclusion can be about."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import AuditContext
from generator.audits.drift.periods import covered_rows
from generator.audits.drift.tables import DriftAlert
from generator.audits.performance import GapTest
from generator.audits.slices import Slice, confirmed_slices
from generator.cohort.cohort import Attribute
from generator.core.conclusions import Cause, Conclusion, Kind, Severity
from generator.core.tables import EVERYONE, Row
from generator.models.model import Model
from generator.stats.sorting import distinct

AnyRow = TypeVar("AnyRow", bound=Row)

# Nothing is concluded about fewer people than this, however many rows they have. It is no rule of privacy.
FEWEST_PEOPLE = 13
BLANK: dict[str, Any] = {
    **dict.fromkeys(("against", "period", "until", "subject", "setting", "title"), ""),
    **dict.fromkeys(("source", "fewest_people", "finding"), 0),
    **dict.fromkeys(("estimate", "reference"), np.nan),
}


class Family(Enum):
    """The scopes of a family share a significance level, which is divided among their tests."""

    EVERYONE = auto()
    GROUP = auto()
    SITE = auto()
    PAIR = auto()
    HIDDEN_GROUP = auto()
    PERIOD = auto()


@dataclass(frozen=True, eq=False)
class Scope:
    """A scope is everyone, a group, a site, a pair of groups, a hidden group or a run of periods.

    `bits` marks its rows in the whole cohort, packed, since a study has hundreds of scopes. `found` is the table
    row that reports a hidden group or a period, and `parents` are a pair's two groups.
    """

    model: Model
    family: Family
    bits: np.ndarray
    attribute: str = EVERYONE
    group: str = EVERYONE
    found: Slice | DriftAlert | None = None
    parents: tuple["Scope", ...] = ()

    @property
    def members(self) -> np.ndarray:
        return np.unpackbits(self.bits, count=len(self.model.cohort)).view(bool)

    @property
    def inside(self) -> np.ndarray:
        """The same members, among the evaluated rows."""
        bits, count = self._evaluated_bits
        return np.unpackbits(bits, count=count).view(bool)

    @cached_property
    def _evaluated_bits(self) -> tuple[np.ndarray, int]:
        inside = self.members.compress(self.model.evaluated)
        return np.packbits(inside), len(inside)

    @cached_property
    def people(self) -> int:
        return people_in(self.model, self.members & self.model.evaluated)

    @property
    def fewest_people(self) -> int:
        """The people who had the outcome, or those who did not, whichever are fewer."""
        rows = self.members & self.model.evaluated
        return min(people_in(self.model, rows & (self.model.outcome.values == value)) for value in (0, 1))

    @property
    def is_judged(self) -> bool:
        return self.people >= FEWEST_PEOPLE

    @property
    def key(self) -> tuple[str, str]:
        return self.attribute, self.group

    def conclusion(self, kind: Kind, direction: str, cause: Cause, severity: Severity, **details: Any) -> Conclusion:
        found = self.found
        about: dict[str, Any] = {"model": self.model.name, "attribute": self.attribute, "group": self.group}
        about |= {"patients": int(self.inside.sum()), "people": self.people}
        if isinstance(found, Slice):
            about["source"] = found.slice
        elif isinstance(found, DriftAlert):
            until = "" if found.ongoing else found.until
            about |= {"source": found.finding, "subject": found.subject, "period": found.period, "until": until}
        return Conclusion(kind=kind, direction=direction, cause=cause, severity=severity, **BLANK | about | details)


def people_in(model: Model, rows: np.ndarray) -> int:
    """Counts the distinct people in these rows."""
    people = model.cohort.people
    # People are numbered as they first appear, so the last row's number tells whether any has two rows.
    return int(np.count_nonzero(rows)) if people[-1] == len(people) - 1 else len(distinct(people[rows]))


def everyone(model: Model) -> Scope:
    return Scope(model, Family.EVERYONE, np.packbits(np.ones(len(model.cohort), dtype=bool)))


def named_attributes(context: AuditContext) -> dict[str, Attribute]:
    """The study's attributes, and the site, which is judged as they are."""
    sites = sites_of(context)
    return context.cohort.attributes | ({sites.name: sites} if sites else {})


def named_scopes(context: AuditContext, model: Model) -> Iterator[Scope]:
    for name, attribute in context.once(named_attributes).items():
        family = Family.SITE if name == context.study.data.site else Family.GROUP
        for code, group in enumerate(attribute.groups):
            yield Scope(model, family, np.packbits(attribute.codes == code), name, group)


def pair_scopes(model: Model, disparities: list[GapTest], named: dict[tuple[str, str], Scope]) -> Iterator[Scope]:
    """Yields each pair of groups that has one of these disparities."""
    for row in {(row.attribute, row.group): row for row in disparities if row.second_attribute}.values():
        first, second = named[row.first_attribute, row.first_group], named[row.second_attribute, row.second_group]
        yield Scope(model, Family.PAIR, first.bits & second.bits, row.attribute, row.group, None, (first, second))


def hidden_scopes(context: AuditContext, model: Model) -> Iterator[Scope]:
    if context.wants(Slice):
        for found in confirmed_slices(context, model):
            yield Scope(model, Family.HIDDEN_GROUP, np.packbits(found.members), "", "", found.row)


def period_scopes(context: AuditContext, model: Model) -> Iterator[Scope]:
    """The runs of periods in which the model lost accuracy."""
    for alert in audit_rows(context, DriftAlert, model):
        if alert.harms and not alert.follows:
            yield alert_scope(context, model, alert)


def alert_scope(context: AuditContext, model: Model, alert: DriftAlert) -> Scope:
    attribute, group = (context.study.data.site or "", alert.site) if alert.site else (alert.attribute, alert.group)
    return Scope(model, Family.PERIOD, np.packbits(covered_rows(context, alert)), attribute, group, alert)


def audit_rows(context: AuditContext, table: type[AnyRow], model: Model | None = None) -> list[AnyRow]:
    """Returns a table's rows, or one model's. A table that the study cannot give, or leaves out, has none."""
    if not context.wants(table):
        return []
    frame = context[table]
    return table.read(frame if model is None else frame[frame["model"] == model.name])
