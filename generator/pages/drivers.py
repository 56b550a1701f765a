"""What drives the outcome, in each type of hospital? One page, with a part for each network that has a second head."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.site import File, PageKind, Site
from generator.study.schema import DRIVERS

SHAPES = dict(zip(DRIVERS, ("circle", "diamond", "square"), strict=True))


@dataclass(frozen=True)
class DriverView:
    site: Site
    model: str

    @cached_property
    def whole(self) -> Any:
        return self.site.row("driver_accuracy", model=self.model, attribute=EVERYONE)

    @cached_property
    def groups(self) -> list[Any]:
        return [row for row in self.site.rows("driver_accuracy", model=self.model) if row.attribute != EVERYONE]

    def shares(self, *, whole: bool) -> list[Any]:
        rows = self.site.rows("driver_shares", model=self.model)
        return [row for row in rows if (row.attribute == EVERYONE) == whole]

    @cached_property
    def contrast(self) -> tuple[Any, Any] | None:
        """The two groups furthest apart in one driver, of those whose intervals do not overlap. Social comes first."""
        rows = self.shares(whole=False)
        pairs = [
            (one, other) for one in rows for other in rows if (one.driver, one.exceeds) == (other.driver, other.group)
        ]
        return max(pairs, key=lambda pair: (pair[0].driver == "social", pair[0].low - pair[1].high), default=None)

    def shares_by_group(self) -> Figure:
        dots = [
            Dot(row.group, row.share, row.low, row.high, self._colour(row), row.n, row.driver, SHAPES[row.driver])
            for row in self.shares(whole=False)
        ]
        return dot_figure(
            dots,
            Axis(f"Share of {self.site.words.rows} with a recorded driver"),
            "driver_shares",
            heading=self._heading,
        )

    def accuracy_by_group(self) -> Figure:
        dots = []
        for row in (self.whole, *self.groups):
            name, colour = self._name(row), self._colour(row)
            guessed = row.guess_accuracy, row.guess_low, row.guess_high
            dots.append(Dot(name, row.accuracy, row.low, row.high, colour, row.n, "the model", "circle"))
            dots.append(Dot(name, *guessed, colour, row.n, "guessing", "circle", hollow=True))
        return dot_figure(dots, Axis("Driver named correctly"), "driver_accuracy", heading=self._heading)

    def gains(self) -> Table:
        rows = [
            [
                self._name(row),
                formats.upper_first(row.guess) or "–",
                formats.with_interval(row.gain, row.gain_low, row.gain_high, formats.points),
            ]
            for row in (self.whole, *self.groups)
        ]
        return Table([self._heading, "The guess", "Model minus guess, in points"], rows, naming=2)

    def expected(self) -> Table:
        rows = [
            [
                self._name(row),
                formats.upper_first(row.driver),
                formats.with_interval(row.share, row.low, row.high),
                formats.with_interval(row.predicted, row.predicted_low, row.predicted_high),
            ]
            for row in (*self.shares(whole=True), *self.shares(whole=False))
        ]
        order = [row[0] for row in rows]
        rows.sort(key=lambda row: order.index(row[0]))
        return Table([self._heading, "Driver", "Recorded", "Expected by the model"], rows, naming=2)

    @property
    def _heading(self) -> str:
        return self.site.words.attribute(self.groups[0].attribute) if self.groups else "Group"

    def _name(self, row: Any) -> str:
        return "Everyone" if row.attribute == EVERYONE else row.group

    def _colour(self, row: Any) -> str:
        return self.site.colour(row.attribute, row.group)


def files(site: Site) -> Iterator[File]:
    models = dict.fromkeys(row.model for row in site.rows("driver_accuracy"))
    yield site.page("drivers.html", KIND.path, views=[DriverView(site, model) for model in models])


KIND = PageKind(
    "drivers", "Drivers", Section.WIDER, "drivers.html", files, "driver_accuracy", setting="remedies", announced=False
)
