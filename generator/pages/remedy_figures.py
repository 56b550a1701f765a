"""The charts and tables of a Remedies page."""

import math
from dataclasses import dataclass
from typing import Any

from generator.core import formats
from generator.core.metrics import METRICS
from generator.pages.figures import ACCENT, GUIDE_COLOUR, Axis, Dot, Figure, Slider, Table, dot_figure
from generator.pages.remedy_results import NEW_THRESHOLD, NO_CHANGE, Results
from generator.pages.site import Site

SOURCE = "remedy_measures"


@dataclass(frozen=True)
class RemedyFigures:
    results: Results

    @property
    def site(self) -> Site:
        return self.results.site

    def name(self, remedy: str) -> str:
        return self.site.sentences("remedies").name(remedy).striptags()

    @property
    def switch(self) -> Slider:
        tried, advised = self.results.tried, [row.remedy for row in self.results.advice if row.remedy]
        start = tried.index(advised[0]) if advised else 0
        return Slider("Remedy", [self.name(remedy) for remedy in tried], [], start, shared=True)

    def benefit(self, group: str | None = None) -> Figure:
        rows = self._for_each_remedy("sensitivity", group)
        dots = [self._in_points(row, row.change, row.change_low, row.change_high) for row in rows[1:]]
        dots.insert(0, self._in_points(rows[0], rows[0].change, math.nan, math.nan))
        return dot_figure(dots, Axis.points("Change in cases found"), SOURCE, heading="Remedy", marker=(0, "no change"))

    def calibration(self, metric: str, group: str | None) -> Figure:
        rows = self._for_each_remedy(metric, group)
        dots = [Dot(self.name(r.remedy), r.estimate, r.low, r.high, hollow=r.remedy == NO_CHANGE) for r in rows]
        axis = Axis.plain(METRICS[metric].label, (1,))
        return dot_figure(dots, axis, SOURCE, heading="Remedy", marker=(1, "risks are right"))

    def before_and_after(self, metric: str) -> Figure:
        dots = [
            dot for position, remedy in enumerate(self.results.tried) for dot in self._pairs(remedy, metric, position)
        ]
        return dot_figure(dots, Axis(METRICS[metric].label), SOURCE, heading=self._heading, slider=self.switch)

    def at_new_threshold(self, metric: str) -> Figure:
        marker = (self.site.study.remedies.sensitivity, "target") if metric == "sensitivity" else None
        dots = self._pairs(NEW_THRESHOLD, metric)
        return dot_figure(dots, Axis(METRICS[metric].label), SOURCE, heading=self._heading, marker=marker)

    def moves(self, remedy: str) -> Table:
        rows = []
        for group in (*self.results.groups, None):
            moved, found = self.results.moves(remedy, group), self.results.measure(remedy, "sensitivity", group)
            if moved:
                counts = (moved.n, moved.gained, moved.lost, moved.cases_gained, moved.cases_lost)
                change = formats.with_interval(found.change, found.change_low, found.change_high, formats.points)
                rows.append([self.site.words.group(moved.group), *map(formats.count, counts), change])
        headers = ["Patients", "Gain a flag", "Lose a flag", "Cases newly found", "Cases newly missed"]
        return Table([self._heading, *headers, "Change in cases found, per 100 (95% interval)"], rows)

    @property
    def _heading(self) -> str:
        return self.site.words.attribute(self.results.attribute)

    def _for_each_remedy(self, metric: str, group: str | None) -> list[Any]:
        rows = [self.results.measure(remedy, metric, group) for remedy in (NO_CHANGE, *self.results.tried)]
        return [row for row in rows if row]

    def _in_points(self, row: Any, *figures: float) -> Dot:
        value, low, high = (100 * figure for figure in figures)
        now = row.remedy == NO_CHANGE
        return Dot(self.name(row.remedy), value, low, high, GUIDE_COLOUR if now else ACCENT, hollow=now)

    def _pairs(self, remedy: str, metric: str, position: int | None = None) -> list[Dot]:
        dots = []
        for group in self.results.groups:
            colour, n = self.site.colour(self.results.attribute, group), self.results.moves(remedy, group).n
            for series, name in {"before": NO_CHANGE, "after": remedy}.items():
                row = self.results.measure(name, metric, group)
                figures = (row.estimate, row.low, row.high)
                dots.append(Dot(group, *figures, colour, n, series, hollow=name == NO_CHANGE, position=position))
        return dots
