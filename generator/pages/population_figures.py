"""The figures of a population page."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from generator.audits.counterfactuals import Reliance
from generator.audits.curves import AtThreshold, CalibrationBin
from generator.audits.performance import MetricRow
from generator.audits.trust import Grade
from generator.audits.trust_summaries import TrustGrade
from generator.core import formats
from generator.core.conclusions import GroupAnswer
from generator.core.metrics import METRICS, NOT_RISKS, why_absent
from generator.core.tables import GroupRow
from generator.pages.figures import Axis, Dot, Figure, Line, Table, diagonal, dot_figure, line_figure
from generator.pages.site import Site, TableRow

OfGroup = TypeVar("OfGroup", bound=GroupRow)
NAN = math.nan
GRADE_SHAPES = {"green": "circle", "yellow": "diamond", "red": "triangle-up"}


@dataclass(frozen=True)
class PopulationFigures:
    site: Site
    model: str
    attribute: str

    def rows(self, table: type[TableRow], **where: Any) -> list[TableRow]:
        return self.site.rows(table, model=self.model, attribute=self.attribute, **where)

    @property
    def heading(self) -> str:
        return self.site.words.attribute(self.attribute)

    def shifts(self) -> Table:
        """Returns the figures from which each group's answer is drawn."""
        cells = [
            [
                row.group,
                formats.with_interval(row.shift, row.low, row.high, formats.odds),
                formats.with_interval(row.auroc, row.auroc_low, row.auroc_high, formats.fixed),
            ]
            for row in self.rows(GroupAnswer)
        ]
        return Table([self.heading, "Odds at an equal score (90% interval)", "AUROC (95% interval)"], cells)

    def every_measure(self) -> Table:
        rows = [row for row in self.rows(MetricRow) if row.reason not in NOT_RISKS]
        cells = [[row.group, METRICS[row.metric].label, formats.count(row.n), _estimate(row)] for row in rows]
        return Table([self.heading, "Measure", "Patients", "Estimate (95% interval)"], cells, naming=2)

    def measure(self, name: str) -> Figure:
        metric, rows = METRICS[name], self.rows(MetricRow, metric=name)
        reference = self.site.references.get(self.attribute)
        marker = next(((row.estimate, "reference") for row in rows if row.group == reference), None)
        axis = (
            Axis(metric.label)
            if metric.is_rate
            else Axis.plain(metric.label, (0.5, 1) if name == "auroc" else (0.8, 1.25))
        )
        return dot_figure([self._dot(row) for row in rows], axis, "metrics", heading=self.heading, marker=marker)

    def calibration(self) -> Figure:
        rows = self.rows(CalibrationBin)
        top = min(1.0, max((value for r in rows for value in (r.predicted, r.high) if pd.notna(value)), default=1))
        lines = []
        for group, bins in self._by_group(rows).items():
            points = [(row.predicted, row.observed, row.low, row.high) for row in bins]
            notes = {"Patients": [formats.count(row.n) for row in bins]}
            lines += [
                diagonal(group, top),
                Line(group, group, points, self._colour(group), dots=True, notes=notes),
            ]
        return line_figure(lines, Axis("Predicted risk"), Axis("Observed rate"), "calibration", heading=self.heading)

    @cached_property
    def drawn_areas(self) -> dict[str, float]:
        """The AUROC of each group that has a curve."""
        curves = {row.group for row in self.rows(AtThreshold) if pd.notna(row.sensitivity)}
        rows = self.rows(MetricRow, metric="auroc")
        return {row.group: row.estimate for row in rows if row.group in curves and pd.notna(row.estimate)}

    def roc(self) -> Figure:
        areas, lines = self.drawn_areas, []
        for group, rows in self._by_group(self.rows(AtThreshold)).items():
            if group in areas:
                panel = f"{group} · AUROC {formats.fixed(areas[group])}"
                inner = [(r.false_positive_rate, r.sensitivity, r.sensitivity_low, r.sensitivity_high) for r in rows]
                notes = {"Threshold": ["Flag all", *(self._threshold(r.threshold) for r in rows), "Flag none"]}
                points = [(1.0, 1.0, 1.0, 1.0), *inner, (0.0, 0.0, 0.0, 0.0)]
                lines += [diagonal(panel, 1), Line(panel, group, points, self._colour(group), notes=notes)]
        return line_figure(lines, Axis("False-positive rate"), Axis("Sensitivity"), "thresholds", heading="Group")

    @property
    def has_net_benefit(self) -> bool:
        return any(pd.notna(row.net_benefit) for row in self.rows(AtThreshold))

    def decision_curves(self) -> Figure:
        lines = []
        everything = self.rows(AtThreshold)
        floor = -0.2 * max((row.net_benefit for row in everything if row.net_benefit > 0), default=0.05)
        for group, rows in self._by_group(everything).items():
            flag_all = [
                (r.threshold, 100 * r.net_benefit_flag_all, NAN, NAN) for r in rows if r.net_benefit_flag_all >= floor
            ]
            own = [(r.threshold, 100 * r.net_benefit, NAN, NAN) for r in rows if r.net_benefit >= floor]
            panel = self.site.words.group(group)
            lines += [
                Line(panel, "flag all", flag_all, guide=True),
                Line(panel, panel, own, self._colour(group)),
            ]
        benefit = Axis.plain(
            f"Net benefit, cases per 100 {self.site.words.rows}", form=lambda value: formats.fixed(value, 1)
        )
        return line_figure(lines, Axis("Threshold", formats.short_percent), benefit, "thresholds", heading=self.heading)

    def trust_grades(self) -> Figure:
        dots = [
            Dot(r.group, r.share, r.low, r.high, f"var(--{r.grade})", r.n, r.grade, GRADE_SHAPES[r.grade])
            for r in self.rows(TrustGrade)
        ]
        return dot_figure(dots, Axis("Share of the group"), "trust_grades", heading=self.heading)

    @property
    def most_often_red(self) -> TrustGrade | None:
        rows = [row for row in self.rows(TrustGrade, grade=Grade.RED) if pd.notna(row.share)]
        return max(reversed(rows), key=lambda row: row.share, default=None)

    @property
    def has_reliance(self) -> bool:
        return any(pd.notna(row.effect) for row in self.rows(Reliance))

    def reliance(self) -> Figure:
        rows = self.rows(Reliance)
        dots = [Dot(r.group, 100 * r.effect, 100 * r.low, 100 * r.high, self._colour(r.group), r.n) for r in rows]
        return dot_figure(
            dots, Axis.points("Effect on risk"), "reliance", heading=self.heading, marker=(0, "no effect")
        )

    @property
    def strongest_reliance(self) -> Reliance | None:
        notable = [row for row in self.rows(Reliance) if row.notable and pd.notna(row.effect)]
        return max(notable, key=lambda row: abs(row.effect) * row.n, default=None)

    def _dot(self, row: MetricRow, **style: Any) -> Dot:
        return Dot(
            row.group,
            row.estimate,
            row.low,
            row.high,
            self._colour(row.group),
            row.n,
            reason=row.reason,
            **style,
        )

    def _colour(self, group: str) -> str:
        return self.site.colour(self.attribute, group)

    def _threshold(self, value: float) -> str:
        return (
            formats.short_percent(value) if self.site.answers(self.model).facts.probabilities else formats.number(value)
        )

    @staticmethod
    def _by_group(rows: list[OfGroup]) -> dict[str, list[OfGroup]]:
        grouped: dict[str, list[OfGroup]] = {}
        for row in rows:
            grouped.setdefault(row.group, []).append(row)
        return grouped


def _estimate(row: MetricRow) -> str:
    if pd.isna(row.estimate):
        return f"Not shown: {why_absent(row.reason)}"
    return formats.with_interval(row.estimate, row.low, row.high, METRICS[row.metric].form)
