"""What kind of help might flagged patients need? One page for each attribute."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property, partial
from typing import NamedTuple

from generator.audits.risk_domains import ALL_INPUTS, NO_DRIVER, UNTAGGED, DomainDriver, DomainInput, DomainModel
from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.drivers import widest_contrast
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.pictures import ShareBar
from generator.pages.site import File, PageKind, Site

CLINICAL = "clinical"
SHAPES = {CLINICAL: "circle", "social": "diamond", "access": "square", NO_DRIVER: "circle"}


class Split(StrEnum):
    """This is what the main drivers of the flagged patients show."""

    MAJORITY = auto()
    MIXED = auto()
    NO_DRIVER = auto()
    NOBODY_FLAGGED = auto()
    HIDDEN = auto()


class ClinicalAlone(StrEnum):
    """This is how well a model with only clinical inputs ranks patients, against one with all inputs."""

    WORSE = auto()
    BETTER = auto()
    NOT_SHOWN = auto()
    UNTESTED = auto()


class DriverLine(NamedTuple):
    row: DomainDriver
    share: ShareBar
    inputs: list[str]


@dataclass(frozen=True)
class DomainsView:
    site: Site
    attribute: str

    @cached_property
    def lines(self) -> list[DriverLine]:
        """Each domain, and "no driver" unless nobody is known to be without one."""
        rows = [row for row in self.site.rows(DomainDriver, attribute=EVERYONE) if row.support or row.patients != 0]
        return [DriverLine(row, ShareBar((row.share, row.low, row.high)), self._inputs(row.driver)) for row in rows]

    @property
    def model(self) -> str:
        return self.lines[0].row.model

    @cached_property
    def commonest(self) -> DomainDriver | None:
        rows = [line.row for line in self.lines if line.row.support and not math.isnan(line.row.share)]
        return max(rows, key=lambda row: row.share, default=None)

    @property
    def answer(self) -> Split:
        if self.commonest is None:
            return Split.NOBODY_FLAGGED if self.lines[0].row.n == 0 else Split.HIDDEN
        if self.commonest.share == 0:
            return Split.NO_DRIVER
        return Split.MAJORITY if self.commonest.majority else Split.MIXED

    @property
    def untagged(self) -> list[str]:
        return self._inputs(UNTAGGED)

    @property
    def outweighed(self) -> float:
        """The number of flagged patients whose score the untagged inputs raise most."""
        return sum(line.row.untagged_larger for line in self.lines if line.row.untagged_larger > 0)

    @property
    def has_area_facts(self) -> bool:
        return any(self.site.study.is_area_fact(row.feature) for row in self.site.rows(DomainInput))

    @cached_property
    def groups(self) -> list[DomainDriver]:
        rows = [row for row in self.site.rows(DomainDriver, attribute=self.attribute) if row.n != 0]
        has_undriven = any(row.driver == NO_DRIVER and row.patients > 0 for row in rows)
        return [row for row in rows if row.support or has_undriven]

    @property
    def contrast(self) -> tuple[DomainDriver, DomainDriver] | None:
        return widest_contrast([row for row in self.groups if row.support], lambda driver: driver != CLINICAL)

    @property
    def drivers_figure(self) -> Figure:
        dots = [
            Dot(
                row.group,
                row.share,
                row.low,
                row.high,
                self.site.colour(self.attribute, row.group),
                row.n,
                series=row.driver if row.support else "no driver",
                shape=SHAPES[row.driver],
                hollow=not row.support,
            )
            for row in self.groups
        ]
        axis, heading = Axis(f"Share of flagged {self.site.words.rows}"), self.site.words.attribute(self.attribute)
        return dot_figure(dots, axis, DomainDriver.declaration.name, heading=heading)

    @cached_property
    def variants(self) -> dict[DomainModel, ShareBar]:
        """The model on all inputs and on each domain alone, with the share of cases that it flags."""
        return {
            row: ShareBar(
                (row.reach, row.reach_low, row.reach_high),
                None if row.inputs == ALL_INPUTS else row.reach_direction,
                (row.reach_gap_low, row.reach_gap_high),
            )
            for row in self.site.rows(DomainModel, attribute=EVERYONE)
        }

    @property
    def clinical_alone(self) -> ClinicalAlone | None:
        row = self.site.row(DomainModel, attribute=EVERYONE, inputs=CLINICAL)
        if row is None:
            return None
        if row.auroc_direction:
            return ClinicalAlone.BETTER if row.auroc_direction > 0 else ClinicalAlone.WORSE
        return ClinicalAlone.UNTESTED if math.isnan(row.auroc_gap_low) else ClinicalAlone.NOT_SHOWN

    @property
    def missed_more(self) -> list[tuple[DomainModel, DomainModel]]:
        """The groups of whose cases clinical inputs alone flag fewer, each with its row for all inputs."""
        rows = self.site.rows(DomainModel, attribute=self.attribute, inputs=CLINICAL, reach_direction=-1)
        keys = {"attribute": self.attribute, "inputs": ALL_INPUTS}
        return [(row, self.site.one(DomainModel, group=row.group, **keys)) for row in rows]

    @property
    def ranked_worse(self) -> list[DomainModel]:
        return self.site.rows(DomainModel, attribute=self.attribute, inputs=CLINICAL, auroc_direction=-1)

    @property
    def variants_by_group(self) -> Table:
        rows = self.site.rows(DomainModel, attribute=self.attribute)
        order = [row.group for row in rows]
        cells = [
            [
                row.group,
                "All" if row.inputs == ALL_INPUTS else formats.upper_first(row.inputs),
                formats.with_interval(row.auroc, row.auroc_low, row.auroc_high, partial(formats.fixed, digits=3)),
                formats.span(row.auroc_gap_low, row.auroc_gap_high, partial(formats.fixed, digits=3, signed=True)),
                formats.with_interval(row.reach, row.reach_low, row.reach_high),
                formats.span(row.reach_gap_low, row.reach_gap_high, formats.points),
            ]
            for row in sorted(rows, key=lambda row: order.index(row.group))
        ]
        headers = ["Group", "Inputs", "AUROC", "Change (95% interval)", "Cases flagged", "Change, in points"]
        return Table(headers, cells, naming=2)

    def _inputs(self, domain: str) -> list[str]:
        rows = self.site.rows(DomainInput, domain=domain)
        return [formats.lower_first(self.site.study.column_label(row.feature)) for row in rows]


def files(site: Site) -> Iterator[File]:
    return site.pages_by_attribute(KIND.path, lambda attribute: DomainsView(site, attribute))


KIND = PageKind("help", "Risk domains", Section.WIDER, "help.html", files, DomainDriver, setting="remedies")
