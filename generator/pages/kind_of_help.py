"""What kind of help do flagged patients need? One page for each attribute."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.by_attribute import pages_by_attribute
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.site import PageKind, Site

SHAPES = {"clinical": "circle", "social": "diamond", "access": "square", "none": "circle"}
three_places = partial(formats.fixed, digits=3)
signed_area = partial(formats.fixed, digits=3, signed=True)


@dataclass(frozen=True)
class HelpView:
    site: Site
    attribute: str

    @property
    def model(self) -> str:
        return self.site.row("help_inputs").model

    @cached_property
    def drivers(self) -> list[Any]:
        return self.site.rows("help_drivers", attribute=EVERYONE)

    def inputs(self, domain: str) -> list[str]:
        rows = self.site.rows("help_inputs", domain=domain)
        return [formats.lower_first(self.site.study.column_label(row.feature)) for row in rows]

    @property
    def has_area_facts(self) -> bool:
        return any(self.site.study.is_area_fact(row.feature) for row in self.site.rows("help_inputs"))

    @cached_property
    def contrast(self) -> tuple[Any, Any] | None:
        """The two groups furthest apart in one named driver, of those whose intervals do not overlap."""
        rows = [row for row in self.site.rows("help_drivers", attribute=self.attribute) if row.support]
        pairs = [
            (one, other) for one in rows for other in rows if (one.driver, one.exceeds) == (other.driver, other.group)
        ]
        return max(pairs, key=lambda pair: (pair[0].driver != "clinical", pair[0].low - pair[1].high), default=None)

    @cached_property
    def has_undriven(self) -> bool:
        return any(row.patients > 0 for row in self.site.rows("help_drivers", attribute=self.attribute, driver="none"))

    def drivers_by_group(self) -> Figure:
        rows = [row for row in self.site.rows("help_drivers", attribute=self.attribute) if row.n != 0]
        dots = [
            Dot(row.group, row.share, row.low, row.high, **self._style(row, row.driver))
            for row in rows
            if row.support or self.has_undriven
        ]
        heading = self.site.words.attribute(self.attribute)
        return dot_figure(dots, Axis(f"Share of flagged {self.site.words.rows}"), "help_drivers", heading=heading)

    def variant(self, inputs: str) -> Any:
        return self.site.row("help_models", attribute=EVERYONE, inputs=inputs)

    def variants(self) -> Table:
        return self._variant_table(self.site.rows("help_models", attribute=EVERYONE), [])

    def variants_by_group(self) -> Table:
        rows = self.site.rows("help_models", attribute=self.attribute)
        order = [row.group for row in rows]
        return self._variant_table(sorted(rows, key=lambda row: order.index(row.group)), ["Group"])

    def losses_by_group(self) -> Figure:
        dots = [
            Dot(
                row.group, row.auroc_gap, row.auroc_gap_low, row.auroc_gap_high, **self._style(row, row.inputs, " only")
            )
            for row in self.site.rows("help_models", attribute=self.attribute)
            if row.inputs in SHAPES and pd.notna(row.auroc)
        ]
        axis, heading = Axis.plain("Change in AUROC", form=signed_area), self.site.words.attribute(self.attribute)
        return dot_figure(dots, axis, "help_models", heading=heading, marker=(0, "all inputs"))

    def _variant_table(self, rows: list[Any], naming: list[str]) -> Table:
        cells = [
            [
                *[row.group] * len(naming),
                "All inputs" if row.inputs == "full" else f"{formats.upper_first(row.inputs)} only",
                formats.with_interval(row.auroc, row.auroc_low, row.auroc_high, three_places),
                formats.with_interval(row.auroc_gap, row.auroc_gap_low, row.auroc_gap_high, signed_area),
                formats.with_interval(row.reach, row.reach_low, row.reach_high),
                formats.with_interval(row.reach_gap, row.reach_gap_low, row.reach_gap_high, formats.points),
            ]
            for row in rows
        ]
        headers = [*naming, "Model", "AUROC", "Change in AUROC", "Cases flagged", "Change, in points"]
        return Table(headers, cells, naming=1 + len(naming))

    def _style(self, row: Any, domain: str, suffix: str = "") -> dict[str, Any]:
        colour = self.site.colour(self.attribute, row.group)
        return {
            "colour": colour,
            "n": row.n,
            "series": "no driver" if domain == "none" else domain + suffix,
            "shape": SHAPES[domain],
            "hollow": domain == "none",
        }


KIND = PageKind(
    "help",
    "Kind of help",
    Section.WIDER,
    "help.html",
    lambda site: pages_by_attribute(site, "help", HelpView),
    "help_drivers",
    setting="remedies",
)
