"""What lay behind the outcomes, and can the model tell? One page, with a part for each network that names a driver."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import TypeVar

from generator.audits.drivers import DriverAccuracy, DriverShare
from generator.audits.risk_domains import DomainDriver
from generator.core import formats
from generator.core.tables import EVERYONE, GroupRow
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import File, PageKind, Site
from generator.study.model_settings import DRIVERS

SHAPES = dict(zip(DRIVERS, ("circle", "diamond", "square"), strict=True))
Share = TypeVar("Share", DriverShare, DomainDriver)


class Skill(StrEnum):
    """This is how often the model names the right driver, against a guess."""

    BETTER = auto()
    WORSE = auto()
    NOT_SHOWN = auto()
    NO_LABELS = auto()
    HIDDEN = auto()


def widest_contrast(rows: list[Share], is_preferred: Callable[[str], bool]) -> tuple[Share, Share] | None:
    """Returns the two groups furthest apart in one driver, of those whose intervals do not overlap."""
    pairs = [(one, other) for one in rows for other in rows if (one.driver, one.exceeds) == (other.driver, other.group)]
    return max(pairs, key=lambda pair: (is_preferred(pair[0].driver), pair[0].low - pair[1].high), default=None)


@dataclass(frozen=True)
class DriverView:
    site: Site
    model: str

    @cached_property
    def whole(self) -> DriverAccuracy:
        return self.site.one(DriverAccuracy, model=self.model, attribute=EVERYONE)

    @cached_property
    def groups(self) -> list[DriverAccuracy]:
        return [row for row in self.site.rows(DriverAccuracy, model=self.model) if row.attribute != EVERYONE]

    @property
    def answer(self) -> Skill:
        if self.whole.n == 0:
            return Skill.NO_LABELS
        if math.isnan(self.whole.accuracy):
            return Skill.HIDDEN
        return {1: Skill.BETTER, -1: Skill.WORSE, 0: Skill.NOT_SHOWN}[self.whole.direction]

    @property
    def picture(self) -> SideBySide | None:
        """A difference that could be chance is not drawn."""
        captions = "drivers are named rightly by the model", f"by always guessing “{self.whole.guess}”"
        return SideBySide.of(self.whole.accuracy, self.whole.guess_accuracy, captions) if self.whole.direction else None

    @property
    def better(self) -> list[DriverAccuracy]:
        return [row for row in self.groups if row.direction > 0]

    @property
    def worse(self) -> list[DriverAccuracy]:
        return [row for row in self.groups if row.direction < 0]

    @property
    def contrast(self) -> tuple[DriverShare, DriverShare] | None:
        return widest_contrast(self._shares, lambda driver: driver == "social")

    @property
    def shares_figure(self) -> Figure:
        dots = [
            Dot(self._name(r), r.share, r.low, r.high, self._colour(r), r.n, r.driver, SHAPES[r.driver])
            for r in self._shares
        ]
        axis = Axis(f"Share of {self.site.words.rows} with a recorded driver")
        return dot_figure(dots, axis, DriverShare.declaration.name, heading=self._heading)

    @property
    def accuracy_figure(self) -> Figure:
        dots = []
        for row in (self.whole, *self.groups):
            name, colour = self._name(row), self._colour(row)
            guessed = row.guess_accuracy, row.guess_low, row.guess_high
            dots.append(Dot(name, row.accuracy, row.low, row.high, colour, row.n, "the model", "circle"))
            dots.append(Dot(name, *guessed, colour, row.n, "guessing", "circle", hollow=True))
        return dot_figure(dots, Axis("Driver named rightly"), DriverAccuracy.declaration.name, heading=self._heading)

    @property
    def gains(self) -> Table:
        rows = [
            [self._name(row), row.guess or formats.ABSENT, formats.span(row.gain_low, row.gain_high, formats.points)]
            for row in (self.whole, *self.groups)
        ]
        return Table([self._heading, "The guess", "Model minus guess, in points (95% interval)"], rows, naming=2)

    @property
    def expected(self) -> Table:
        rows = [
            [
                self._name(row),
                formats.upper_first(row.driver),
                formats.with_interval(row.share, row.low, row.high),
                formats.with_interval(row.predicted, row.predicted_low, row.predicted_high),
            ]
            for row in self._shares
        ]
        return Table([self._heading, "Driver", "Recorded", "Expected by the model"], rows, naming=2)

    @cached_property
    def _shares(self) -> list[DriverShare]:
        """Everyone's rows, and then each group's."""
        rows = self.site.rows(DriverShare, model=self.model)
        order = [EVERYONE, *(row.group for row in rows)]
        return sorted(rows, key=lambda row: order.index(row.group))

    @property
    def _heading(self) -> str:
        return self.site.words.attribute(self.groups[0].attribute) if self.groups else "Group"

    def _name(self, row: GroupRow) -> str:
        return self.site.words.group(row.group)

    def _colour(self, row: GroupRow) -> str:
        return self.site.colour(row.attribute, row.group)


def files(site: Site) -> Iterator[File]:
    views = [DriverView(site, row.model) for row in site.rows(DriverAccuracy, attribute=EVERYONE)]
    yield site.page("drivers.html", KIND.path, views=views)


KIND = PageKind(
    "drivers", "Drivers", Section.WIDER, "drivers.html", files, DriverAccuracy, setting="remedies", announced=False
)
