"""What does each score mean? The outcome rate at each point and in each tier, overall and by group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from generator.audits.cohort_summary import ModelFacts
from generator.audits.points import OutcomeRate, PointRate, TierRate
from generator.core import formats
from generator.core.tables import EVERYONE, NOT_SHOWN
from generator.pages.figures import Axis, Figure, Line, Table, line_figure
from generator.pages.navigation import Section
from generator.pages.pictures import ShareBar, SideBySide
from generator.pages.population import population_path
from generator.pages.site import File, PageKind, Site

# With fewer rows, a rate's interval covers most of the scale.
FEWEST_DRAWN, FEWEST_QUOTED = 10, 50
MOST_LABELS = 12


class End(NamedTuple):
    """The tier or the point at one end of the scale."""

    scores: str
    rate: float


class Column(NamedTuple):
    """One point's bar and interval, in percentages of the chart from its top left corner."""

    x: float
    width: float
    top: float
    low: float
    high: float
    label: str
    is_flagged: bool

    @property
    def middle(self) -> float:
        return round(self.x + self.width / 2, 2)


class Chart(NamedTuple):
    """`grid` has each line's label and its place, and `dividers` the places between tiers."""

    columns: list[Column]
    grid: dict[str, float]
    dividers: list[float]


class TierCell(NamedTuple):
    row: TierRate
    bar: ShareBar


@dataclass(frozen=True)
class Points:
    """One model's outcome rates, on the score's own scale."""

    site: Site
    model: str
    facts: ModelFacts

    def points(self, attribute: str = EVERYONE, group: str = EVERYONE) -> list[PointRate]:
        rows = self.site.rows(PointRate, model=self.model, attribute=attribute, group=group)
        return sorted(rows, key=lambda row: row.score)

    def tiers(self, attribute: str = EVERYONE, group: str = EVERYONE) -> list[TierCell]:
        """They run from the lowest scores up."""
        rows = self.site.rows(TierRate, model=self.model, attribute=attribute, group=group)[:: self.facts.sign]
        return [TierCell(row, ShareBar((row.rate, row.low, row.high))) for row in rows]

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        return {name: [group for group in own if group != NOT_SHOWN] for name, own in self.site.groups.items()}

    @cached_property
    def ends(self) -> tuple[End, End] | None:
        """The worst and the mildest tier, or else point, that has enough patients to quote."""
        by_tier = [End(row.scores, row.rate) for row, _ in self.tiers() if row.n >= FEWEST_QUOTED]
        by_point = [End(f"{row.score:g}", row.rate) for row in self.points() if row.n >= FEWEST_QUOTED]
        ends = (by_tier if len(by_tier) > 1 else by_point)[:: self.facts.sign]
        return (ends[-1], ends[0]) if len(ends) > 1 else None

    @property
    def per(self) -> int:
        return formats.per(*(end.rate for end in self.ends or ()))

    @property
    def picture(self) -> SideBySide | None:
        """It stands in for the chart where a score has tiers but no points."""
        if self.chart or not self.ends:
            return None
        worst, mildest = self.ends
        return SideBySide.of(worst.rate, mildest.rate, (f"at {worst.scores}", f"at {mildest.scores}"))

    @cached_property
    def chart(self) -> Chart | None:
        rows = [row for row in self.points() if row.n >= FEWEST_DRAWN]
        if len(rows) < 2:
            return None
        step = math.gcd(*(round(2 * (row.score - rows[0].score)) for row in rows)) / 2
        places = [round((row.score - rows[0].score) / step) for row in rows]
        width, every = 100 / (places[-1] + 1), math.ceil((places[-1] + 1) / MOST_LABELS)
        highest = max(row.high for row in rows)
        spacing = next(own for own in (0.005, 0.01, 0.025, 0.05, 0.1, 0.25) if highest <= 4 * own + 1e-9)
        lines = max(math.ceil(highest / spacing - 1e-9), 1)

        def y(rate: float) -> float:
            return round(100 - 100 * rate / (lines * spacing), 1)

        columns = [
            Column(
                round(width * place, 2),
                round(width, 2),
                *(y(row.rate), y(row.low), y(row.high)),
                "" if place % every else f"{row.score:g}",
                self.facts.sign * row.score >= self.facts.sign * self.facts.threshold,
            )
            for place, row in zip(places, rows, strict=True)
        ]
        # A tier's threshold belongs to its worse side.
        edges = [(edge - rows[0].score) / step for edge in self.site.study.models[self.model].tiers]
        firsts = [math.ceil(edge) if self.facts.sign > 0 else math.floor(edge) + 1 for edge in edges]
        grid = {formats.short_percent(line * spacing): y(line * spacing) for line in range(lines + 1)}
        return Chart(columns, grid, [round(width * first, 2) for first in firsts if 0 < first <= places[-1]])

    @property
    def table(self) -> Table:
        rows = [
            [f"{row.score:g}", formats.count(row.n), formats.count(row.events), _rate(row)] for row in self.points()
        ]
        return Table(["Score", "Patients", "Cases", "Outcome rate (95% interval)"], rows)

    def by_group(self, attribute: str) -> Figure:
        """Each group's rates are drawn over everyone's. The table also has the points that are too small to draw."""
        everyone, lines, cells = _line(self.points()), [], []
        for group in self.groups[attribute]:
            rows = self.points(attribute, group)
            lines.append(Line(group, "Everyone", everyone, guide=True))
            lines.append(Line(group, group, _line(rows), self.site.colour(attribute, group), dots=True))
            cells += [[group, f"{row.score:g}", formats.count(row.n), _rate(row)] for row in rows]
        heading, scores = self.site.words.attribute(attribute), Axis.plain("Score", (), formats.number)
        figure = line_figure(lines, scores, Axis("Outcome rate"), "points", heading=heading)
        table = Table([heading, "Score", "Patients", "Outcome rate (95% interval)"], cells, naming=2)
        left_out = [line.panel for line in lines if not line.points]
        return replace(figure, table=table, left_out=left_out)

    @property
    def answers_path(self) -> str:
        return population_path(self.site, self.model)


def _rate(row: OutcomeRate) -> str:
    return formats.with_interval(row.rate, row.low, row.high, formats.percent)


def _line(rows: list[PointRate]) -> list[tuple[float, float, float, float]]:
    return [(row.score, row.rate, row.low, row.high) for row in rows if row.n >= FEWEST_DRAWN]


def points_path(site: Site, model: str) -> str:
    has_rates = site.row(PointRate, model=model) or site.row(TierRate, model=model)
    return f"points/{site.stems[model]}.html" if has_rates else ""


def files(site: Site) -> Iterator[File]:
    for model in site.study.models:
        if path := points_path(site, model):
            yield site.page("points.html", path, model=model, view=Points(site, model, site.answers(model).facts))


KIND = PageKind(
    "points",
    "Points and tiers",
    Section.MODELS,
    "",
    files,
    setting="population",
    announced=False,
    model_path=points_path,
)
