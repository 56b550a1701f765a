"""Does the model take sparse charting for low risk? One page for each model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from generator.core.conclusions import Conclusion, Kind
from generator.core.tables import EVERYONE
from generator.pages.figures import Axis, Dot, Figure, dot_figure
from generator.pages.navigation import Section
from generator.pages.site import Detail, File, PageKind, Site

OBSERVATIONS = "observations"


@dataclass(frozen=True)
class ChartingView:
    site: Site
    model: str

    @cached_property
    def sparse(self) -> Any:
        return self.site.row("sparse_charts", model=self.model, attribute=EVERYONE)

    @cached_property
    def thinned(self) -> Any:
        return self.site.row("thinned_charts", model=self.model, attribute=EVERYONE)

    @cached_property
    def setting(self) -> Any:
        return self.site.row("sparsest_setting", model=self.model)

    @cached_property
    def outcome_verdicts(self) -> set[str]:
        return {row.verdict for row in (self.sparse, self.setting) if row}

    @property
    def falls(self) -> bool:
        return self.thinned.verdict in ("shown", "large")

    @property
    def answer(self) -> str:
        """A key of the sentences in templates/sentences/charting.html."""
        thinning = self.thinned.verdict
        if found := self.site.row("conclusions", model=self.model, kind=Kind.SPARSE_CHARTS):
            return found.direction
        if self.falls:
            return "slips"
        cleared = self.sparse.verdict == "ruled_out" and (
            thinning == "ruled_out" or self.outcome_verdicts == {"ruled_out"}
        )
        return "no" if cleared and thinning != "inconclusive" else "open"

    @property
    def path(self) -> str:
        return self.site.tab_path(KIND.path, self.model, self.site.study.models)

    def settings(self, table: str) -> list[Any]:
        return [row for row in self.site.rows(table, model=self.model) if row.attribute != EVERYONE and row.n != 0]

    def bands(self, metric: str) -> list[Any]:
        return self.site.rows("metrics", model=self.model, attribute=OBSERVATIONS, metric=metric)

    def by_band(self, series: dict[str, str], title: str) -> Figure:
        dots = [
            Dot(
                row.group, row.estimate, row.low, row.high, self._colour(row), row.n, name, hollow=metric == "mean_risk"
            )
            for metric, name in series.items()
            for row in self.bands(metric)
        ]
        return dot_figure(dots, Axis(title), "metrics", heading=self.site.words.attribute(OBSERVATIONS))

    def ratios(self, table: str, title: str, marker: str) -> Figure:
        rows = [self.site.row(table, model=self.model, attribute=EVERYONE), *self.settings(table)]
        dots = [
            Dot(
                self.site.words.group(row.group),
                row.ratio,
                row.low,
                row.high,
                self._colour(row),
                getattr(row, "sparse_n", row.n),
            )
            for row in rows
        ]
        axis = Axis.plain(title, include=(0.75, 1.25))
        return dot_figure(dots, axis, table, heading="Care setting", marker=(1, marker))

    def shares(self) -> Figure:
        dots = [
            Dot(row.group, row.share, row.share_low, row.share_high, self._colour(row), row.n)
            for row in self.settings("sparse_charts")
        ]
        axis, marker = Axis(f"Share of {self.site.words.rows} sparsely observed"), (self.sparse.share, "everyone")
        return dot_figure(dots, axis, "sparse_charts", heading="Care setting", marker=marker)

    def _colour(self, row: Any) -> str:
        return self.site.colour(row.attribute, row.group)


def views(site: Site) -> list[ChartingView]:
    return [ChartingView(site, model) for model in site.study.models]


def detail(site: Site, row: Conclusion) -> Detail:
    view = ChartingView(site, row.model)
    return Detail(site.sentences("conclusions").sparse_charts(row, view), view.path if site.has(KIND.name) else "")


def files(site: Site) -> Iterator[File]:
    every = views(site)
    tabs = {view.path: site.study.model_label(view.model) for view in every}
    for view in every:
        yield site.page("charting.html", view.path, view=view, model_tabs=tabs)


KIND = PageKind("charting", "Sparse charts", Section.WIDER, "charting.html", files, "sparse_charts", announced=False)
