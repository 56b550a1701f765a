"""Who should get scarce places? One page for each attribute."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from generator.audits.allocation import Allocation, AllocationTerm, Rule
from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.pictures import ShareBar
from generator.pages.site import File, PageKind, Site

SOURCE = Allocation.declaration.name
NAMES = {
    Rule.RISK: "Risk alone",
    Rule.MODIFIABLE: "Risk × modifiable share",
    Rule.POPULATION: "Places by population",
    Rule.NEED: "Places by need",
}
SHAPES = {Rule.RISK: "circle", Rule.MODIFIABLE: "triangle-up", Rule.POPULATION: "square", Rule.NEED: "diamond"}


class RuleLine(NamedTuple):
    """One rule's result for everyone, with the groups to which it gives more places than risk alone, and fewer."""

    name: str
    row: Allocation
    reach: ShareBar
    gainers: list[Allocation]
    losers: list[Allocation]

    @property
    def is_same(self) -> bool:
        return self.row.gained == self.row.lost == 0


@dataclass(frozen=True)
class AllocationView:
    site: Site
    attribute: str

    @cached_property
    def lines(self) -> list[RuleLine]:
        """Each rule, from risk alone on, with quotas by this page's attribute."""
        rows = self.site.rows(Allocation, attribute=EVERYONE)
        return [self._line(row) for row in rows if row.quota_by in ("", self.attribute)]

    @property
    def risk(self) -> Allocation:
        return self.lines[0].row

    @property
    def better(self) -> list[str]:
        return [line.name for line in self.lines if line.row.reach_direction > 0]

    @property
    def moves_places(self) -> bool:
        return any(line.gainers or line.losers for line in self.lines)

    @property
    def modifiable(self) -> list[str]:
        rows = self.site.rows(AllocationTerm, term="modifiable")
        return [formats.lower_first(self.site.study.column_label(row.value)) for row in rows]

    @property
    def not_tried(self) -> AllocationTerm | None:
        return self.site.row(AllocationTerm, term="not_tried")

    @property
    def places_figure(self) -> Figure:
        dots = [self._dot(row, row.rate, row.rate_low, row.rate_high, row.n) for row in self._groups]
        return dot_figure(dots, Axis("Share given a place"), SOURCE, heading=self._heading)

    @property
    def reach_figure(self) -> Figure:
        dots = [self._dot(row, row.reach, row.reach_low, row.reach_high, row.cases) for row in self._groups]
        return dot_figure(dots, Axis("Share of cases reached"), SOURCE, heading=self._heading)

    @property
    def widest(self) -> tuple[Allocation, Allocation] | None:
        """The lowest and highest share of places of the group that the rules move most, of those beyond chance."""
        rows = sorted((row for row in self._groups if not math.isnan(row.rate)), key=lambda row: row.rate)
        moved = [[row for row in rows if row.group == own.group] for own in rows if own.rate_direction]
        ends = [(own[0], own[-1]) for own in moved if own[-1].rate - own[0].rate >= 0.01]
        return max(ends, key=lambda pair: pair[1].rate - pair[0].rate, default=None)

    @property
    def moves(self) -> Table:
        rows = [
            [
                line.name,
                self.site.words.group(row.group),
                *map(formats.count, (row.chosen, row.gained, row.lost, row.cases_gained, row.cases_lost)),
                formats.span(row.reach_gap_low, row.reach_gap_high, formats.points),
            ]
            for line in self.lines[1:]
            for row in (*self._groups, line.row)
            if row.rule == line.row.rule
        ]
        counts = ["Places", "Gain a place", "Lose a place", "Cases gained", "Cases lost"]
        return Table(["Rule", self._heading, *counts, "Change in cases reached, per 100 (95% interval)"], rows, 2)

    @cached_property
    def _groups(self) -> list[Allocation]:
        return [row for row in self.site.rows(Allocation, attribute=self.attribute) if row.n != 0]

    def _line(self, row: Allocation) -> RuleLine:
        direction = None if row.rule == Rule.RISK else row.reach_direction
        reach = ShareBar((row.reach, row.reach_low, row.reach_high), direction, (row.reach_gap_low, row.reach_gap_high))
        groups = [own for own in self._groups if own.rule == row.rule]
        gainers, losers = ([own for own in groups if own.rate_direction == sign] for sign in (1, -1))
        return RuleLine(NAMES[row.rule], row, reach, gainers, losers)

    def _dot(self, row: Allocation, share: float, low: float, high: float, n: float) -> Dot:
        colour, series = self.site.colour(self.attribute, row.group), NAMES[row.rule]
        return Dot(row.group, share, low, high, colour, n, series, SHAPES[row.rule], hollow=row.rule == Rule.RISK)

    @property
    def _heading(self) -> str:
        return self.site.words.attribute(self.attribute)


def files(site: Site) -> Iterator[File]:
    return site.pages_by_attribute(KIND.path, lambda attribute: AllocationView(site, attribute))


KIND = PageKind("places", "Resource allocation", Section.WIDER, "places.html", files, Allocation, setting="remedies")
