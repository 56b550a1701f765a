"""The tables of remedies, arranged for looking up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from generator.pages.site import Site
from generator.words.vocabulary import EVERYONE

NO_CHANGE, NEW_THRESHOLD = "none", "threshold"
FIRST_PATH = "remedies.html"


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
        return [group for remedy, name, group in self._moves if remedy == NO_CHANGE and name != EVERYONE]

    def moves(self, remedy: str, group: str | None = None) -> Any:
        """For everyone, without a group. None if the edition cannot name the group."""
        return self._moves.get((remedy, *self._cell(group)))

    def measure(self, remedy: str, metric: str, group: str | None = None) -> Any:
        return self._measures.get((remedy, *self._cell(group), metric))

    def worse_off(self, remedy: str) -> list[Any]:
        """The groups of whose cases it is shown to find fewer."""
        rows = [self.measure(remedy, "sensitivity", group) for group in self.groups]
        return [row for row in rows if row.direction < 0]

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
        named = [row.group for row in self.advice if row.attribute != EVERYONE and row.group in gaps]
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
