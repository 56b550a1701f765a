"""Who should get scarce places? One page for each attribute."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import pandas as pd

from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.by_attribute import pages_by_attribute
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.site import PageKind, Site

SHAPES = {"risk": "circle", "modifiable": "triangle-up", "population": "square", "need": "diamond"}


@dataclass(frozen=True)
class PlacesView:
    site: Site
    attribute: str

    @cached_property
    def overall(self) -> dict[str, Any]:
        """Each rule's result for everyone, with quotas by this page's attribute."""
        rows = self.site.rows("places", attribute=EVERYONE)
        return {row.rule: row for row in rows if row.quota_by in ("", self.attribute)}

    def groups(self, rule: str) -> list[Any]:
        return [row for row in self.site.rows("places", attribute=self.attribute, rule=rule) if row.n != 0]

    def terms(self, term: str) -> list[Any]:
        return self.site.rows("place_terms", term=term)

    def reach(self) -> Figure:
        dots = [
            Dot(self._names[rule], row.reach, row.reach_low, row.reach_high, n=row.cases)
            for rule, row in self.overall.items()
        ]
        marker = (self.overall["risk"].reach, "risk alone")
        return dot_figure(
            dots, Axis("Share of cases reached", formats.precise_percent), "places", heading="Rule", marker=marker
        )

    def by_group(self, measure: str, title: str, among: str) -> Figure:
        dots = [
            Dot(
                row.group,
                getattr(row, measure),
                getattr(row, f"{measure}_low"),
                getattr(row, f"{measure}_high"),
                colour=self.site.colour(self.attribute, row.group),
                n=getattr(row, among),
                series=rule,
                shape=SHAPES[rule],
                hollow=rule == "risk",
            )
            for rule in self.overall
            for row in self.groups(rule)
        ]
        return dot_figure(dots, Axis(title), "places", heading=self.site.words.attribute(self.attribute))

    def widest(self, measure: str) -> tuple[Any, Any] | None:
        """The lowest and highest rows of the group whose figure the rules move most, of those moved beyond chance."""
        rows = [row for row in self.site.rows("places", attribute=self.attribute) if pd.notna(getattr(row, measure))]
        moved = dict.fromkeys(row.group for row in rows if getattr(row, f"{measure}_direction"))
        figure = attrgetter(measure)
        ranked = [sorted((row for row in rows if row.group == group), key=figure) for group in moved]
        ends = [(own[0], own[-1]) for own in ranked if figure(own[-1]) - figure(own[0]) >= 0.01]
        return max(ends, key=lambda pair: figure(pair[1]) - figure(pair[0]), default=None)

    def moves(self, rule: str) -> Table:
        rows = [
            [
                self.site.words.group(row.group),
                *map(formats.count, (row.chosen, row.gained, row.lost)),
                _change(row.rate_gap, row.rate_gap_low, row.rate_gap_high)
                if row.attribute != EVERYONE
                else formats.ABSENT,
                *map(formats.count, (row.cases_gained, row.cases_lost)),
                _change(row.reach_gap, row.reach_gap_low, row.reach_gap_high),
            ]
            for row in (*self.groups(rule), self.overall[rule])
        ]
        places = ["Places", "Gain a place", "Lose a place", "Change in share chosen"]
        cases = ["Cases gained", "Cases lost", "Change in cases reached"]
        return Table([self.site.words.attribute(self.attribute), *places, *cases], rows)

    @property
    def _names(self) -> dict[str, str]:
        return self.site.sentences("places").names


def _change(value: float, low: float, high: float) -> str:
    """In a narrow column, the interval moves to the next line whole."""
    return formats.with_interval(value, low, high, formats.points).replace(" to ", "\u00a0to\u00a0")


KIND = PageKind(
    "places",
    "Scarce places",
    Section.WIDER,
    "places.html",
    lambda site: pages_by_attribute(site, "places", PlacesView),
    "places",
    setting="remedies",
)
