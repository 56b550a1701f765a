"""Were patients followed for long enough? A page for each model whose outcome has a horizon."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from generator.audits.follow_up import Among, GroupFollowUp, Incidence
from generator.core import formats
from generator.core.conclusions import Conclusion, Direction
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE
from generator.pages.figures import ACCENT, GUIDE_COLOUR, Axis, Figure, Line, Table, line_figure
from generator.pages.navigation import Section
from generator.pages.population_figures import PopulationFigures
from generator.pages.site import File, Headline, PageKind, Site
from generator.study.follow_up import FollowUp

AT_HORIZON = ("prevalence", "mean_risk", "observed_to_expected", "calibration_slope", "auroc", "brier")


class Completeness(StrEnum):
    COMPLETE = auto()
    WEIGHTED = auto()
    THIN = auto()


@dataclass(frozen=True)
class FollowUpView:
    site: Site
    model: str
    settings: FollowUp

    @property
    def path(self) -> str:
        return f"follow-up/{self.site.stems[self.model]}.html"

    @cached_property
    def everyone(self) -> GroupFollowUp:
        return self.site.one(GroupFollowUp, model=self.model, attribute=EVERYONE)

    @property
    def completeness(self) -> Completeness:
        if self._thin or self.everyone.set_aside > 0:
            return Completeness.THIN
        return Completeness.COMPLETE if self.everyone.censored == 0 else Completeness.WEIGHTED

    @property
    def findings(self) -> list[Headline]:
        return [line for line in self.site.findings(self.model) if line.number in {row.finding for row in self._thin}]

    @cached_property
    def _thin(self) -> list[Conclusion]:
        return self.site.rows(Conclusion, model=self.model, direction=Direction.THIN_FOLLOW_UP)

    @property
    def has_competing(self) -> bool:
        return bool(self.site.study.outcomes[self.site.study.models[self.model].outcome].competing)

    def at_horizon(self, among: Among) -> Incidence | None:
        rows = self._curve(EVERYONE, EVERYONE, among)
        return rows[-1] if rows and math.isclose(rows[-1].time, self.settings.horizon) else None

    @property
    def flag_risks(self) -> list[float]:
        """The risks of the flagged and of the rest, or nothing if either is absent."""
        rows = [self.at_horizon(among) for among in (Among.FLAGGED, Among.UNFLAGGED)]
        return [row.incidence for row in rows if row] if all(rows) else []

    @property
    def by_flag(self) -> Figure:
        sides = {"Flagged": (Among.FLAGGED, ACCENT), "Not flagged": (Among.UNFLAGGED, GUIDE_COLOUR)}
        if not self.flag_risks:
            sides = {"All patients": (Among.ALL, ACCENT)}
        lines = [
            Line("", name, _points(self._curve(EVERYONE, EVERYONE, among)), colour, label_at=-1, label_above=True)
            for name, (among, colour) in sides.items()
        ]
        return self._figure(lines, "")

    @property
    def by_group(self) -> dict[str, Figure]:
        """A figure for each attribute, and for the sites, with a panel for each group that has a curve."""
        lines: dict[str, list[Line]] = {}
        for row in self.site.rows(GroupFollowUp, model=self.model):
            if row.attribute != EVERYONE and (curve := self._curve(row.attribute, row.group)):
                is_group = row.attribute in self.site.study.groups
                colour = self.site.colour(row.attribute, row.group) if is_group else ACCENT
                line = Line(row.group, row.group, _points(curve), colour)
                lines.setdefault(self.site.words.attribute(row.attribute), []).append(line)
        return {name: self._figure(own, name) for name, own in lines.items()}

    @property
    def table(self) -> Table:
        rows, words = self.site.rows(GroupFollowUp, model=self.model), self.site.words
        counts = {"n": formats.upper_first(words.rows), "cases": "Cases"}
        if self.has_competing:
            counts["competing"] = "Competing events"
        counts |= {"followed": "Followed to the end", "censored": "Censored"}
        if any(row.set_aside > 0 for row in rows):
            counts["set_aside"] = "Set aside"
        cells = [
            [
                words.group_with_attribute(row.attribute, row.group),
                *(formats.count(getattr(row, name)) for name in counts),
                formats.number(row.median_follow_up),
            ]
            for row in rows
        ]
        return Table(["Group", *counts.values(), self._with_unit("Median follow-up")], cells)

    @property
    def measures(self) -> Table:
        rows = [self.site.overall(self.model)[name] for name in AT_HORIZON]
        cells = [
            [
                METRICS[row.metric].label,
                formats.with_interval(row.estimate, row.low, row.high, METRICS[row.metric].form),
            ]
            for row in rows
            if not math.isnan(row.estimate)
        ]
        return Table(["Measure", "Estimate (95% interval)"], cells)

    @property
    def net_benefit(self) -> Figure:
        return PopulationFigures(self.site, self.model, EVERYONE).decision_curves()

    def _curve(self, attribute: str, group: str, among: Among = Among.ALL) -> list[Incidence]:
        return self.site.rows(Incidence, model=self.model, attribute=attribute, group=group, among=among)

    def _figure(self, lines: list[Line], heading: str) -> Figure:
        time = Axis.plain(self._with_unit("Follow-up"), form=formats.number)
        return line_figure(lines, time, Axis("Cumulative incidence"), "cumulative_incidence", heading=heading)

    def _with_unit(self, label: str) -> str:
        return f"{label}, {self.settings.time_unit}" if self.settings.time_unit else label


def _points(curve: list[Incidence]) -> list[tuple[float, float, float, float]]:
    return [(row.time, row.incidence, row.low, row.high) for row in curve]


def follow_up_of(site: Site, model: str) -> FollowUpView | None:
    settings = site.study.follow_up(model)
    return FollowUpView(site, model, settings) if settings else None


def follow_up_path(site: Site, model: str) -> str:
    view = follow_up_of(site, model)
    return view.path if view else ""


def files(site: Site) -> Iterator[File]:
    for model in site.study.models:
        if view := follow_up_of(site, model):
            yield site.page("follow-up.html", view.path, model=model, view=view)


KIND = PageKind(
    "follow-up",
    "Follow-up",
    Section.MODELS,
    "",
    files,
    GroupFollowUp,
    setting="population",
    announced=False,
    model_path=follow_up_path,
)
