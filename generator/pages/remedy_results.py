"""The tables of remedies, arranged for looking up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from generator.core.conclusions import Direction
from generator.core.tables import EVERYONE, NOT_SHOWN
from generator.pages.site import Site

NO_CHANGE, NEW_THRESHOLD = "none", "threshold"
FIRST_PATH = "remedies.html"


def advice_for(site: Site, conclusion: Any) -> Any:
    """None unless remedies were tried for this row of `conclusions`."""
    keys = ("model", "attribute", "group", "kind", "direction")
    return site.row("remedy_advice", **{key: getattr(conclusion, key) for key in keys})


@dataclass(frozen=True)
class Results:
    """The remedies of one model by one attribute, as judged by one yardstick."""

    site: Site
    model: str
    attribute: str
    yardstick: str = "own"

    @classmethod
    def of(cls, site: Site, advice: Any) -> "Results":
        return cls(site, advice.model, advice.by, advice.yardstick)

    @property
    def path(self) -> str:
        first, stems = self.site.row("remedies"), self.site.stems
        if (self.model, self.attribute) == (first.model, first.by):
            return FIRST_PATH
        return f"remedies/{stems[self.model]}.{stems[self.attribute]}.html"

    @cached_property
    def listed(self) -> dict[str, Any]:
        return {row.remedy: row for row in self.site.rows("remedies", model=self.model, by=self.attribute)}

    @cached_property
    def tried(self) -> list[str]:
        return [name for name, row in self.listed.items() if row.tried and name != NO_CHANGE]

    @cached_property
    def advice(self) -> list[Any]:
        return self.site.rows("remedy_advice", model=self.model, by=self.attribute)

    @cached_property
    def groups(self) -> list[str]:
        return [group for remedy, name, group in self._moves if (remedy, name) == (NO_CHANGE, self.attribute)]

    def moves(self, remedy: str, group: str | None = None) -> Any:
        """For everyone, without a group. None if the edition cannot name the group."""
        return self._moves.get((remedy, *self._cell(group)))

    def measure(self, remedy: str, metric: str, group: str | None = None) -> Any:
        return self._measures.get((remedy, *self._cell(group), metric))

    def effect(self, advice: Any) -> tuple[Any, Any]:
        """The measure that the advice was judged by, before and after. Either is None if the edition lacks it."""
        by_others = (advice.metric, advice.direction) == ("sensitivity", Direction.TOO_HIGH)
        attribute, group = (EVERYONE, EVERYONE) if by_others else (advice.attribute, advice.group)
        before = self._measures.get((NO_CHANGE, attribute, group, advice.metric))
        return before, self._measures.get((advice.remedy, attribute, group, advice.metric))

    def before(self, row: Any) -> Any:
        return self._measures[NO_CHANGE, row.attribute, row.group, row.metric]

    def cases_found(self, remedy: str) -> list[Any]:
        """For each group and site that the remedy was judged in."""
        rows = [row for row in self._measures.values() if (row.remedy, row.metric) == (remedy, "sensitivity")]
        return [row for row in rows if row.attribute != EVERYONE]

    def worse_off(self, remedy: str) -> list[Any]:
        """The groups and sites of whose cases it is shown to find fewer."""
        return [row for row in self.cases_found(remedy) if row.direction < 0]

    def flagged_less(self, remedy: str) -> list[Any]:
        """The groups and sites that are shown to lose flags, apart from those that are worse off."""
        named = {(EVERYONE, EVERYONE), *((row.attribute, row.group) for row in self.worse_off(remedy))}
        rows = [row for row in self._measures.values() if (row.remedy, row.metric) == (remedy, "flag_rate")]
        return [row for row in rows if row.direction < 0 and (row.attribute, row.group) not in named]

    def judged_elsewhere(self, remedy: str) -> bool:
        return any(row.attribute != self.attribute for row in self.cases_found(remedy))

    def levelled_down(self, remedy: str) -> list[Any]:
        """The groups whose gap to the reference it closes mainly by a loss to one or the other."""
        return [row for row in self.cases_found(remedy) if row.levels_down and row.attribute == self.attribute]

    def withholds_losses(self, remedy: str) -> bool:
        unnamed = self.site.row("groups", group=NOT_SHOWN)
        return bool(unnamed) or any(getattr(row, "withheld", False) for row in self.cases_found(remedy))

    @cached_property
    def conclusions(self) -> list[Any]:
        """One row for each finding on this model that is about this attribute, or has its advice on this page."""
        rows = {
            row.finding: row for row in reversed(self.site.rows("conclusions", model=self.model)) if self._is_own(row)
        }
        return [rows[number] for number in sorted(rows)]

    def _is_own(self, conclusion: Any) -> bool:
        advice = advice_for(self.site, conclusion)
        return advice.by == self.attribute if advice else conclusion.attribute == self.attribute

    def having(self, column: str, value: object, group: str | None = None) -> list[str]:
        """The remedies with this verdict on the cases found."""
        return [name for name in self.tried if getattr(self.measure(name, "sensitivity", group), column) == value]

    def pooled(self, remedy: str) -> list[Any]:
        return [row for group in self.groups if (row := self.moves(remedy, group)).pooled]

    @cached_property
    def focus(self) -> str | None:
        """The group of the first finding, or else the one whose gap in cases found is clearest."""
        rows = {group: self.measure(NO_CHANGE, "sensitivity", group) for group in self.groups}
        gaps = {group: row for group, row in rows.items() if pd.notna(row.gap)}
        named = [row.group for row in self.conclusions if row.attribute == self.attribute and row.group in gaps]
        clearest = max(gaps, key=lambda group: max(gaps[group].gap_low, -gaps[group].gap_high), default=None)
        return named[0] if named else clearest

    def _cell(self, group: str | None) -> tuple[str, str]:
        return (EVERYONE, EVERYONE) if group is None else (self.attribute, group)

    def _rows(self, table: str) -> list[Any]:
        return self.site.rows(table, model=self.model, by=self.attribute, yardstick=self.yardstick)

    @cached_property
    def _moves(self) -> dict[tuple[str, str, str], Any]:
        return {(row.remedy, row.attribute, row.group): row for row in self._rows("remedy_moves")}

    @cached_property
    def _measures(self) -> dict[tuple[str, str, str, str], Any]:
        return {(row.remedy, row.attribute, row.group, row.metric): row for row in self._rows("remedy_measures")}
