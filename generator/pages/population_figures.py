"""The figures of a population page."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from generator.core import formats
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE
from generator.pages.figures import Axis, Dot, Figure, Line, Slider, Table, diagonal, dot_figure, line_figure
from generator.pages.importance import importance_figure
from generator.pages.site import Site

NAN = math.nan
GRADE_SHAPES = {"green": "circle", "yellow": "diamond", "red": "triangle-up"}


@dataclass(frozen=True)
class PopulationFigures:
    site: Site
    model: str
    attribute: str

    def rows(self, table: str, **where: Any) -> list[Any]:
        return self.site.rows(table, model=self.model, attribute=self.attribute, **where)

    @cached_property
    def facts(self) -> Any:
        return self.site.row("models", model=self.model)

    @property
    def heading(self) -> str:
        return self.site.words.attribute(self.attribute)

    def cohort(self) -> Table:
        rates = {name: {r.group: r for r in self.rows("metrics", metric=name)} for name in ("prevalence", "flag_rate")}
        groups = self.rows("groups")
        unscored = any(row.no_score > 0 for row in groups)
        return Table(
            [
                self.heading,
                "In the cohort",
                *["No score"] * unscored,
                "Evaluated",
                "Had the outcome",
                "Flagged",
            ],
            [
                [
                    row.group + " (reference)" * row.is_reference,
                    formats.count(row.n) + f" ({formats.percent(row.share)})" * pd.notna(row.share),
                    *[formats.count(row.no_score)] * unscored,
                    formats.count(row.evaluated),
                    *(_estimate(rate[row.group]) if row.group in rate else formats.ABSENT for rate in rates.values()),
                ]
                for row in groups
            ],
        )

    def every_measure(self) -> Table:
        rows = [row for row in self.rows("metrics") if "ranks" not in row.reason]
        cells = [
            [row.group, METRICS[row.metric].label, formats.count(row.n), _estimate(row, with_reason=True)]
            for row in rows
        ]
        return Table([self.heading, "Measure", "Patients", "Estimate (95% interval)"], cells, naming=2)

    def predicted_and_observed(self) -> Figure:
        pairs = zip(self.rows("metrics", metric="mean_risk"), self.rows("metrics", metric="prevalence"), strict=True)
        dots = [
            dot
            for predicted, observed in pairs
            for dot in (
                self._dot(predicted, series="predicted", hollow=True),
                self._dot(observed, series="observed"),
            )
        ]
        return dot_figure(
            dots, Axis(f"Share of {self.site.words.rows} with the outcome"), "metrics", heading=self.heading
        )

    def measure(self, name: str) -> Figure:
        metric, rows = METRICS[name], self.rows("metrics", metric=name)
        reference = self.site.references.get(self.attribute)
        marker = next(((row.estimate, "reference") for row in rows if row.group == reference), None)
        axis = (
            Axis(metric.label)
            if metric.is_rate
            else Axis.plain(metric.label, (0.5, 1) if name == "auroc" else (0.8, 1.25))
        )
        return dot_figure([self._dot(row) for row in rows], axis, "metrics", heading=self.heading, marker=marker)

    def calibration(self) -> Figure:
        rows = self.rows("calibration")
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
        curves = {row.group for row in self.rows("thresholds") if pd.notna(row.sensitivity)}
        rows = self.rows("metrics", metric="auroc")
        return {row.group: row.estimate for row in rows if row.group in curves and pd.notna(row.estimate)}

    def roc(self) -> Figure:
        areas, lines = self.drawn_areas, []
        for group, rows in self._by_group(self.rows("thresholds")).items():
            if group in areas:
                panel = f"{group} · AUROC {formats.fixed(areas[group])}"
                inner = [(r.false_positive_rate, r.sensitivity, r.sensitivity_low, r.sensitivity_high) for r in rows]
                notes = {"Threshold": ["Flag all", *(self._threshold(r.threshold) for r in rows), "Flag none"]}
                points = [(1.0, 1.0, 1.0, 1.0), *inner, (0.0, 0.0, 0.0, 0.0)]
                lines += [diagonal(panel, 1), Line(panel, group, points, self._colour(group), notes=notes)]
        return line_figure(lines, Axis("False-positive rate"), Axis("Sensitivity"), "thresholds", heading="Group")

    def decision_curves(self) -> Figure:
        lines = []
        everything = self.rows("thresholds")
        floor = -0.2 * max((row.net_benefit for row in everything if row.net_benefit > 0), default=0.05)
        for group, rows in self._by_group(everything).items():
            flag_all = [
                (r.threshold, 100 * r.net_benefit_flag_all, NAN, NAN) for r in rows if r.net_benefit_flag_all >= floor
            ]
            own = [(r.threshold, 100 * r.net_benefit, NAN, NAN) for r in rows if r.net_benefit >= floor]
            lines += [
                Line(group, "flag all", flag_all, guide=True),
                Line(group, group, own, self._colour(group)),
            ]
        benefit = Axis.plain(
            f"Net benefit, cases per 100 {self.site.words.rows}", form=lambda value: formats.fixed(value, 1)
        )
        return line_figure(lines, Axis("Threshold", formats.short_percent), benefit, "thresholds", heading=self.heading)

    def threshold_slider(self) -> Figure:
        overall = self.site.rows("thresholds", model=self.model, attribute=EVERYONE)
        thresholds = [row.threshold for row in overall]
        names = [self._threshold(threshold) for threshold in thresholds]
        if not overall:
            return dot_figure([], Axis("Share flagged"), "thresholds", heading=self.heading)
        say = self.site.sentences("findings")
        slider = Slider(
            "Threshold",
            names,
            [say.at_threshold(row, name).striptags() for row, name in zip(overall, names, strict=True)],
            start=min(range(len(names)), key=lambda i: abs(thresholds[i] - self.facts.threshold)),
        )
        dots = [
            Dot(
                row.group,
                getattr(row, name),
                getattr(row, f"{name}_low"),
                getattr(row, f"{name}_high"),
                self._colour(row.group),
                n=row.n,
                series=formats.lower_first(METRICS[name].label),
                hollow=name != "sensitivity",
                position=thresholds.index(row.threshold),
            )
            for row in sorted(self.rows("thresholds"), key=lambda row: row.threshold)
            for name in ("sensitivity", "false_positive_rate")
        ]
        return dot_figure(
            dots, Axis("Share flagged", include=(0, 1)), "thresholds", heading=self.heading, slider=slider
        )

    def trust_grades(self) -> Figure:
        dots = [
            Dot(r.group, r.share, r.low, r.high, f"var(--{r.grade})", r.n, r.grade, GRADE_SHAPES[r.grade])
            for r in self.rows("trust_grades")
        ]
        return dot_figure(dots, Axis("Share of the group"), "trust_grades", heading=self.heading)

    @cached_property
    def record(self) -> dict[str, tuple[Any, Any]]:
        """For each grade with figures on both sides: its flagged patients, and the others."""
        rows = self.site.rows("trust_record", model=self.model)
        pairs = zip(rows[::2], rows[1::2], strict=True)
        return {pair[0].grade: pair for pair in pairs if all(pd.notna(row.outcome_rate) for row in pair)}

    def trust_record(self) -> Figure:
        dots = [
            Dot(
                row.grade.capitalize() + (", flagged" if row.flagged else ", not flagged"),
                row.outcome_rate,
                row.low,
                row.high,
                f"var(--{row.grade})",
                row.n,
                shape=GRADE_SHAPES[row.grade],
                hollow=not row.flagged,
            )
            for row in self.site.rows("trust_record", model=self.model)
        ]
        return dot_figure(dots, Axis("Share with the outcome"), "trust_record", heading="Grade")

    def reliance(self) -> Figure:
        rows = self.rows("reliance")
        dots = [Dot(r.group, 100 * r.effect, 100 * r.low, 100 * r.high, self._colour(r.group), r.n) for r in rows]
        return dot_figure(
            dots, Axis.points("Effect on risk"), "reliance", heading=self.heading, marker=(0, "no effect")
        )

    @property
    def strongest_reliance(self) -> Any:
        return strongest_reliance(self.rows("reliance"))

    def importance(self) -> Figure:
        return importance_figure(self.site, self.model)

    def _dot(self, row: Any, **style: Any) -> Dot:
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
        return formats.short_percent(value) if self.facts.probabilities else formats.number(value)

    @staticmethod
    def _by_group(rows: list[Any]) -> dict[str, list[Any]]:
        grouped: dict[str, list[Any]] = {}
        for row in rows:
            grouped.setdefault(row.group, []).append(row)
        return grouped


def strongest_reliance(rows: list[Any]) -> Any:
    notable = [row for row in rows if row.notable and pd.notna(row.effect)]
    return max(notable, key=lambda row: abs(row.effect) * row.n, default=None)


def _estimate(row: Any, *, with_reason: bool = False) -> str:
    if pd.isna(row.estimate) and with_reason:
        return f"Not shown: {row.reason}"
    return formats.with_interval(row.estimate, row.low, row.high, METRICS[row.metric].form)
