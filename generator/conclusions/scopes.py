"""The sets of patients that a conclusion can be about."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import AuditContext
from generator.audits.drift.periods import covered_rows
from generator.audits.slices import confirmed_slices
from generator.cohort.cohort import Attribute
from generator.core.conclusions import Cause, Conclusion, Kind, Severity
from generator.core.tables import EVERYONE
from generator.models.model import Model
from generator.stats.sorting import distinct

# Nothing is concluded about fewer people than this, however many rows they have.
FEWEST_PEOPLE = 13
BLANK: dict[str, Any] = {
    **dict.fromkeys(("against", "period", "until", "subject", "setting", "title"), ""),
    **dict.fromkeys(("source", "fewest_people", "finding"), 0),
    **dict.fromkeys(("estimate", "reference"), np.nan),
}


class Family(Enum):
    EVERYONE = auto()
    GROUP = auto()
    SITE = auto()
    PAIR = auto()
    HIDDEN_GROUP = auto()
    PERIOD = auto()


@dataclass(frozen=True, eq=False)
class Scope:
    """`members` covers every row of the cohort. A hidden group or a period has the table row that `found` it.

    A pair has its two groups as `parents`.
    """

    model: Model
    family: Family
    members: np.ndarray
    attribute: str = EVERYONE
    group: str = EVERYONE
    found: Any = None
    parents: tuple["Scope", ...] = ()

    @cached_property
    def inside(self) -> np.ndarray:
        """The same members, among the evaluated rows."""
        return self.members.compress(self.model.evaluated)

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
        if self.family == Family.HIDDEN_GROUP:
            about["source"] = found.slice
        elif self.family == Family.PERIOD:
            until = "" if found.ongoing else found.until
            about |= {"source": found.finding, "subject": found.subject, "period": found.period, "until": until}
        return Conclusion(kind=kind, direction=direction, cause=cause, severity=severity, **BLANK | about | details)


def people_in(model: Model, rows: np.ndarray) -> int:
    """People are numbered as they first appear, so the last row's number tells whether any has two rows."""
    people = model.cohort.people
    return int(np.count_nonzero(rows)) if people[-1] == len(people) - 1 else len(distinct(people[rows]))


def everyone(model: Model) -> Scope:
    return Scope(model, Family.EVERYONE, np.ones(len(model.cohort), dtype=bool))


def named_attributes(context: AuditContext) -> dict[str, Attribute]:
    """The study's attributes, and the site, which is judged as they are."""
    sites = sites_of(context)
    return context.cohort.attributes | ({sites.name: sites} if sites else {})


def named_scopes(context: AuditContext, model: Model) -> Iterator[Scope]:
    for name, attribute in context.once(named_attributes).items():
        family = Family.SITE if name == context.study.data.site else Family.GROUP
        for code, group in enumerate(attribute.groups):
            yield Scope(model, family, attribute.codes == code, name, group)


def pair_scopes(model: Model, disparities: pd.DataFrame, named: dict[tuple[str, str], Scope]) -> Iterator[Scope]:
    """Only the pairs that have a disparity."""
    for row in disparities[disparities["second_attribute"] != ""].drop_duplicates(["attribute", "group"]).itertuples():
        first, second = named[row.first_attribute, row.first_group], named[row.second_attribute, row.second_group]
        yield Scope(model, Family.PAIR, first.members & second.members, row.attribute, row.group, None, (first, second))


def hidden_scopes(context: AuditContext, model: Model) -> Iterator[Scope]:
    if context.wants("slices"):
        for found in confirmed_slices(context, model):
            yield Scope(model, Family.HIDDEN_GROUP, found.members, "", "", found.row)


def period_scopes(context: AuditContext, model: Model) -> Iterator[Scope]:
    """The runs of periods in which the model lost accuracy."""
    for alert in audit_rows(context, "drift_alerts", model):
        if alert.harms and not alert.follows:
            yield alert_scope(context, model, alert)


def alert_scope(context: AuditContext, model: Model, alert: Any) -> Scope:
    attribute, group = (context.study.data.site or "", alert.site) if alert.site else (alert.attribute, alert.group)
    return Scope(model, Family.PERIOD, covered_rows(context, alert), attribute, group, alert)


def audit_rows(context: AuditContext, name: str, model: Model | None = None) -> list[Any]:
    """A table's rows, or one model's. There are none if the study cannot give the table, or leaves out its page."""
    if not context.wants(name):
        return []
    table = context[name]
    return list((table if model is None else table[table["model"] == model.name]).itertuples(index=False))
