"""The tables of remedies, arranged for looking up."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from generator.audits.cohort_summary import GroupSize
from generator.audits.remedies.tables import (
    RemedyAdvice,
    RemedyMeasure,
    RemedyMove,
    RemedyName,
    RemedyRow,
    Standard,
)
from generator.core.conclusions import Conclusion
from generator.core.tables import EVERYONE, NOT_SHOWN
from generator.pages.site import Site

NO_CHANGE = RemedyName.NO_CHANGE
FIRST_PATH = "remedies.html"


def advice_for(site: Site, conclusion: Conclusion) -> RemedyAdvice | None:
    """Returns None unless remedies were tried for this conclusion."""
    keys = ("model", "attribute", "group", "kind", "direction")
    return site.row(RemedyAdvice, **{key: getattr(conclusion, key) for key in keys})


class Change(NamedTuple):
    """One measure of one group, as it is now and under a remedy."""

    now: RemedyMeasure
    after: RemedyMeasure

    @property
    def is_shown(self) -> bool:
        return not math.isnan(self.after.estimate - self.now.estimate)


@dataclass(frozen=True)
class Losses:
    """The groups and sites that lose by a remedy.

    They are shown to have `fewer_cases` found, or `perhaps` have, or are shown only to get `fewer_flags`. The list is
    `partial` where the edition withholds the losses of small groups, and covers `one_attribute` or all of them.
    """

    fewer_cases: list[Change]
    perhaps: list[Change]
    fewer_flags: list[Change]
    partial: bool
    one_attribute: str

    def __bool__(self) -> bool:
        return bool(self.fewer_cases or self.perhaps or self.fewer_flags)


@dataclass(frozen=True)
class Results:
    """The remedies of one model by one attribute, as judged by one reference standard."""

    site: Site
    model: str
    attribute: str
    standard: Standard = Standard.OWN

    @classmethod
    def of(cls, site: Site, advice: RemedyAdvice) -> Self:
        return cls(site, advice.model, advice.by, advice.yardstick)

    @property
    def path(self) -> str:
        first, stems = self.site.one(RemedyRow), self.site.stems
        if (self.model, self.attribute) == (first.model, first.by):
            return FIRST_PATH
        return f"remedies/{stems[self.model]}.{stems[self.attribute]}.html"

    @cached_property
    def listed(self) -> dict[str, RemedyRow]:
        return {row.remedy: row for row in self.site.rows(RemedyRow, model=self.model, by=self.attribute)}

    @cached_property
    def tried(self) -> list[str]:
        return [name for name, row in self.listed.items() if row.tried and name != NO_CHANGE]

    @property
    def outcome(self) -> str:
        """The outcome that defines a case. It is empty where cases are the sickest patients."""
        study = self.site.study
        outcomes = {Standard.OWN: study.models[self.model].outcome, Standard.OTHER: study.remedies.label}
        return outcomes.get(self.standard) or ""

    def moves(self, remedy: str) -> list[RemedyMove]:
        """Returns a row for each group that the edition can name, and then one for everyone."""
        keys = self._keys | {"remedy": remedy}
        return [
            row for name in (self.attribute, EVERYONE) for row in self.site.rows(RemedyMove, attribute=name, **keys)
        ]

    def changes(self, remedy: str, metric: str = "sensitivity") -> dict[tuple[str, str], Change]:
        """Returns the change for everyone, and for each group and site in which the remedy was judged."""
        keys = self._keys | {"metric": metric}
        now, after = (
            {(row.attribute, row.group): row for row in self.site.rows(RemedyMeasure, remedy=name, **keys)}
            for name in (NO_CHANGE, remedy)
        )
        return {key: Change(now[key], row) for key, row in after.items() if key in now}

    def overall(self, remedy: str, metric: str = "sensitivity") -> Change | None:
        return self.changes(remedy, metric).get((EVERYONE, EVERYONE))

    def by_group(self, remedy: str, metric: str = "sensitivity") -> list[Change]:
        return [change for (name, _), change in self.changes(remedy, metric).items() if name == self.attribute]

    def losses(self, remedy: str) -> Losses:
        found = [change for (name, _), change in self.changes(remedy).items() if name != EVERYONE]
        fewer_cases = [change for change in found if change.after.direction < 0]
        named = {(EVERYONE, EVERYONE), *((own.after.attribute, own.after.group) for own in fewer_cases)}
        flags = self.changes(remedy, "flag_rate")
        return Losses(
            fewer_cases,
            perhaps=[change for change in found if change.after.may_fall],
            fewer_flags=[change for key, change in flags.items() if change.after.direction < 0 and key not in named],
            partial=bool(self.site.row(GroupSize, group=NOT_SHOWN)) or any(own.after.withheld for own in found),
            one_attribute=self.attribute if all(own.after.attribute == self.attribute for own in found) else "",
        )

    @property
    def _keys(self) -> dict[str, str]:
        return {"model": self.model, "by": self.attribute, "yardstick": self.standard}
