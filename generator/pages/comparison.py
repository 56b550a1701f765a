"""Which model is better, and for whom? One page for each pair of models; the first also compares the sites."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from generator.core import formats
from generator.core.metrics import METRICS, Metric
from generator.core.tables import EVERYONE
from generator.pages.comparison_sites import SiteComparison, scope_colour, scope_label
from generator.pages.figures import ACCENT, Axis, Dot, Figure, Line, Table, dot_figure, line_figure
from generator.pages.navigation import Section
from generator.pages.site import File, Headline, PageKind, Site
from generator.words.vocabulary import rising

# A smaller difference in AUROC is told on the page, but is not among the main findings.
NOTABLE_AUROC = 0.02
MEASURES = METRICS | {
    "net_benefit": Metric("net_benefit", "Net benefit", "Cases found, less false alarms", "", is_rate=True)
}
THRESHOLD_AXIS = Axis("Risk from which patients are flagged", formats.short_percent)
thousandths = partial(formats.fixed, digits=3)


@dataclass(frozen=True)
class ModelComparison:
    site: Site
    model: str
    baseline: str
    path: str

    def rows(self, table: str = "model_differences", **where: Any) -> list[Any]:
        return self.site.rows(table, model=self.model, baseline=self.baseline, **where)

    @cached_property
    def overall(self) -> dict[str, Any]:
        return {row.metric: row for row in self.rows(attribute=EVERYONE, site="")}

    @cached_property
    def flagged_by(self) -> dict[str, Any]:
        return {row.flagged_by: row for row in self.rows("disagreements", attribute=EVERYONE, site="")}

    @cached_property
    def moves(self) -> list[Any]:
        """Groups and sites whose cases one model reaches more often, by enough to matter; the largest gap first."""
        rows = [row for row in self.rows(metric="sensitivity", significant=True) if row.site or row.group != EVERYONE]
        rows = [row for row in rows if not abs(row.gap) < self.site.study.materiality.points]
        return sorted(rows, key=lambda row: -abs(row.gap) if pd.notna(row.gap) else 0)

    @property
    def calibration_split(self) -> Any:
        """The group or site for which the two models' risks most clearly part, if they differ by a tenth."""
        rows = self.rows(risks_differ=True)
        return max(rows, key=lambda row: min(abs(row.low), abs(row.high)), default=None)

    def ranked(self, row: Any) -> tuple[str, str]:
        """The model with the higher figure, and then the other."""
        return (self.model, self.baseline) if rising(row) else (self.baseline, self.model)

    def summary(self) -> Table:
        rows = [
            [
                MEASURES[metric].label + (f" per 100 {self.site.words.rows}" if metric == "net_benefit" else ""),
                *self._figures(row),
                self.site.sentences("comparison").better(self, row).striptags(),
            ]
            for metric, row in self.overall.items()
        ]
        return Table(["Measure", *self._labels, "Difference (95% interval)", "Which is better?"], rows)

    def everything(self) -> Table:
        rows = [
            [scope_label(self.site, row), MEASURES[row.metric].label, *self._figures(row), "Yes" * row.significant]
            for row in self.rows()
            if pd.notna(row.estimate) and (row.site or row.group != EVERYONE)
        ]
        return Table(["Group or site", "Measure", *self._labels, "Difference (95% interval)", "Beyond chance"], rows, 2)

    def gaps(self, metric: str) -> Figure:
        scale = 100 if MEASURES[metric].is_rate else 1
        dots = [
            Dot(
                scope_label(self.site, row),
                scale * row.gap,
                scale * row.low,
                scale * row.high,
                scope_colour(self.site, row),
                row.n,
                hollow=not row.significant,
            )
            for row in self.rows(metric=metric)
            if pd.notna(row.low)
        ]
        title = f"Difference in {formats.lower_first(MEASURES[metric].label)}"
        axis = Axis.points(title) if scale > 1 else Axis.plain(title, form=partial(thousandths, signed=True))
        return dot_figure(dots, axis, "model_differences", heading="Group or site", marker=(0, "no difference"))

    def calibration(self) -> Figure:
        baseline, model = map(formats.lower_first, self._labels)
        dots = []
        for row in (row for row in self.rows(metric="observed_to_expected") if pd.notna(row.low)):
            dot = partial(Dot, scope_label(self.site, row), colour=scope_colour(self.site, row), n=row.n)
            dots.append(dot(row.baseline_estimate, row.baseline_low, row.baseline_high, series=baseline, hollow=True))
            dots.append(dot(row.estimate, row.estimate_low, row.estimate_high, series=model))
        axis = Axis.plain("Observed ÷ expected", (0.8, 1.2))
        return dot_figure(dots, axis, "model_differences", heading="Group or site", marker=(1, "as predicted"))

    def decision_curves(self) -> Figure:
        baseline, model = self._labels
        lines = [
            Line("", "Flag everyone", [point for point in self._benefits("flag_all") if point[1] >= 0], guide=True),
            Line("", baseline, self._benefits("baseline_net_benefit"), "var(--muted)"),
            Line("", model, self._benefits("net_benefit"), ACCENT, dots=True),
        ]
        y_axis = Axis.plain(f"Net benefit per 100 {self.site.words.rows}", form=partial(formats.fixed, digits=1))
        return line_figure(lines, THRESHOLD_AXIS, y_axis, "decision_curves", heading="Model")

    def benefit_gaps(self) -> Figure:
        points = self._benefits("gap", "low", "high")
        lines = [
            Line("", "No difference", [(point[0], 0, math.nan, math.nan) for point in points], guide=True),
            Line("", "Difference", points, ACCENT),
        ]
        y_axis = Axis.plain(f"Difference per 100 {self.site.words.rows}", form=partial(formats.fixed, signed=True))
        return line_figure(lines, THRESHOLD_AXIS, y_axis, "decision_curves", heading="Model")

    def _benefits(self, value: str, low: str = "", high: str = "") -> list[Any]:
        return [
            (row.threshold, *(100 * getattr(row, name, math.nan) for name in (value, low, high)))
            for row in self.rows("decision_curves")
        ]

    def disagreement(self) -> Table:
        baseline, model = self._labels
        names = {"both": "Both", "baseline": f"{baseline} only", "model": f"{model} only", "neither": "Neither"}
        rows = [
            [
                name,
                formats.count(row.n),
                formats.count(row.events),
                formats.with_interval(row.outcome_rate, row.low, row.high),
            ]
            for name, row in ((name, self.flagged_by[key]) for key, name in names.items())
        ]
        return Table(["Flagged by", "Patients", "Had the outcome", "Outcome rate (95% interval)"], rows)

    def disagreement_by_scope(self) -> Table:
        lost, gained = (self.rows("disagreements", flagged_by=key) for key in ("baseline", "model"))
        rows = [
            [scope_label(self.site, one), *map(formats.count, (one.n, one.events, other.n, other.events))]
            for one, other in zip(lost, gained, strict=True)
        ]
        headers = [text for label in self._labels for text in (f"{label} only", "of whom had the outcome")]
        return Table(["Group or site", *headers], rows)

    @property
    def _labels(self) -> list[str]:
        return [self.site.study.model_label(name) for name in (self.baseline, self.model)]

    @staticmethod
    def _figures(row: Any) -> list[str]:
        if row.metric == "net_benefit":
            form, gap_form = (lambda value: formats.fixed(100 * value, 1)), formats.points
        elif MEASURES[row.metric].is_rate:
            form, gap_form = formats.precise_percent, formats.points
        else:
            form, gap_form = thousandths, partial(thousandths, signed=True)
        gap = formats.with_interval(row.gap, row.low, row.high, gap_form)
        return [form(row.baseline_estimate), form(row.estimate), gap]


def comparisons(site: Site) -> list[ModelComparison]:
    pairs = dict.fromkeys((row.model, row.baseline) for row in site.rows("model_differences", attribute=EVERYONE))
    return [
        ModelComparison(site, model, baseline, f"comparison/{place + 1}.html" if place else KIND.path)
        for place, (model, baseline) in enumerate(pairs)
    ]


def files(site: Site) -> Iterator[File]:
    pairs, label = comparisons(site), site.study.model_label
    tabs = {pair.path: f"{label(pair.baseline)} and {formats.lower_first(label(pair.model))}" for pair in pairs}
    shared = {"pair_tabs": tabs, "sites": SiteComparison(site)}
    yield site.page("comparison.html", KIND.path, pair=next(iter(pairs), None), first=True, **shared)
    for pair in pairs[1:]:
        yield site.page("comparison.html", pair.path, pair=pair, first=False, **shared)


def notes(site: Site) -> list[Headline]:
    """A rival that beats the model in use or changes whom it reaches, and a model that does not travel."""
    say, lines = site.sentences("comparison"), []
    for pair in comparisons(site):
        auroc = pair.overall["auroc"]
        if auroc.significant and auroc.gap >= NOTABLE_AUROC:
            title, text = say.ranking_title(pair), say.ranking_text(pair)
        elif pair.moves:
            title, text = say.move_title(pair, pair.moves[0]), say.move_text(pair, pair.moves[0])
        else:
            continue
        lines = [Headline("comparison", title, text, pair.path, pair.model)]
        break
    if failure := SiteComparison(site).failure:
        title, text, path = say.transfer_title(failure), say.transfer_text(failure), f"{KIND.path}#transfer"
        lines.append(Headline("comparison", title, text, path, failure.model))
    return lines


KIND = PageKind("comparison", "Comparison", Section.WIDER, "comparison.html", files, "comparisons", notes)
