"""Was it trained to predict the right thing? One page for each attribute."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from generator.audits.label_choice import Enrolment
from generator.core import formats
from generator.core.conclusions import Conclusion
from generator.core.tables import EVERYONE
from generator.pages.figures import Axis, Dot, Figure, Line, Slider, Table, dot_figure, line_figure
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import Detail, File, PageKind, Site
from generator.study.schema import LabelChoice
from generator.words.vocabulary import rising

SHAPES = ("circle", "circle", "diamond", "square")


@dataclass(frozen=True)
class LabelComparison:
    site: Site
    attribute: str

    @property
    def settings(self) -> LabelChoice:
        assert self.site.study.label_choice is not None
        return self.site.study.label_choice

    @property
    def path(self) -> str:
        return self.site.tab_path(KIND.path, self.attribute, self.site.study.groups)

    @cached_property
    def changes(self) -> list[Any]:
        """Each group's enrolment under each other label, from the largest loss of places up."""
        rows = self.site.rows("enrolment", attribute=self.attribute)
        rows = [row for row in rows if row.significant or pd.notna(row.gap)]
        return sorted(rows, key=lambda row: (not row.significant, row.gap * row.n if pd.notna(row.gap) else 0))

    @property
    def loss(self) -> Any:
        return next((row for row in self.changes if row.significant and not rising(row)), None)

    @property
    def focus(self) -> str | None:
        """The group that the curves set against the reference."""
        reference = self.site.references.get(self.attribute)
        return next((row.group for row in self.changes if row.group != reference), None)

    def at_baseline(self, row: Any) -> Any:
        return self.site.row("enrolment", model=self.settings.models[0], attribute=row.attribute, group=row.group)

    def enrolment(self) -> Figure:
        dots = [self._rate(row) for row in self.site.rows("enrolment", attribute=self.attribute)]
        marker = (self.settings.top, "all patients")
        return dot_figure(
            dots,
            Axis("Share enrolled", formats.precise_percent),
            "enrolment",
            heading=self._heading,
            marker=marker,
        )

    def paired_gaps(self) -> Figure:
        rows = [r for r in self.site.rows("enrolment", attribute=self.attribute) if r.model != self.settings.models[0]]
        dots = [Dot(r.group, 100 * r.gap, 100 * r.gap_low, 100 * r.gap_high, **self._style(r)) for r in rows]
        axis = Axis.points("Change in enrolment")
        return dot_figure(dots, axis, "enrolment", heading=self._heading, marker=(0, "no change"))

    def budget_slider(self) -> Figure:
        rows = self.site.rows("enrolment_by_budget", attribute=self.attribute)
        budgets = sorted({row.budget for row in self.site.rows("enrolment_by_budget", attribute=EVERYONE)})
        say = self.site.sentences("labels")
        focused = [[row for row in rows if (row.budget, row.group) == (budget, self.focus)] for budget in budgets]
        slider = Slider(
            "Budget",
            [formats.short_percent(budget) for budget in budgets],
            [say.at_budget(per_model).striptags() if per_model else "" for per_model in focused],
            start=budgets.index(self.settings.top),
        )
        dots = [self._rate(row, position=budgets.index(row.budget)) for row in sorted(rows, key=lambda r: r.budget)]
        axis = Axis("Share enrolled", formats.precise_percent)
        return dot_figure(dots, axis, "enrolment_by_budget", heading=self._heading, slider=slider)

    def need_at_equal_score(self) -> Figure:
        study = self.site.study
        lines = [
            line
            for model in self.settings.models
            for line in self._against_reference(f"{study.model_label(model)} model", model, self.settings.need)
        ]
        x_axis = Axis.plain("Percentile of the score", (0, 100), formats.count)
        return line_figure(lines, x_axis, self._mean_axis(self.settings.need), "matched_means", heading="Model")

    def at_equal_need(self, measure: str) -> Figure:
        study = self.site.study
        lines = self._against_reference("", "", measure)
        x_axis = Axis.plain(study.column_label(self.settings.need), form=formats.number)
        return line_figure(lines, x_axis, self._mean_axis(measure), "matched_means", heading="Measure")

    def ratio(self, model: str, measure: str) -> Any:
        return self.site.row("matched_ratios", model=model, measure=measure, attribute=self.attribute, group=self.focus)

    def ratios(self) -> Table:
        study = self.site.study
        rows = [
            [
                row.group,
                f"{study.column_label(row.measure)}, at equal "
                + (f"{formats.lower_first(study.model_label(row.model))} score" if row.model else "illness"),
                formats.count(row.n),
                formats.with_interval(row.ratio, row.low, row.high, formats.fixed),
            ]
            for row in self.site.rows("matched_ratios", attribute=self.attribute)
        ]
        return Table([self._heading, "Measure", "Patients", "Ratio to the reference (95% interval)"], rows, naming=2)

    def concentration(self) -> Table:
        study, rows = self.site.study, self.site.rows("concentration")
        measures = list(dict.fromkeys(row.measure for row in rows))
        shares = {(row.model, row.measure): formats.with_interval(row.share, row.low, row.high) for row in rows}
        cells = []
        for model in self.settings.models:
            own = self.site.row("enrolment", model=model, attribute=self.attribute, group=self.focus)
            group = [formats.with_interval(own.share_of_enrolled, own.share_low, own.share_high)] if own else []
            cells.append([study.model_label(model), *(shares[model, measure] for measure in measures), *group])
        places = [f"Places held by {self.site.words.patients(self.attribute, self.focus)}"] if self.focus else []
        return Table(["Model", *map(study.column_label, measures), *places], cells)

    def displacement(self, model: str) -> Table:
        rows = [
            row
            for name in (EVERYONE, self.attribute)
            for row in self.site.rows("displacement", model=model, attribute=name)
        ]
        counts = ("lost", "gained", "sickest", "sickest_lost", "sickest_gained")
        return Table(
            [
                self._heading,
                "Lose a place",
                "Gain a place",
                "The sickest",
                "Sickest who lose",
                "Sickest who gain",
            ],
            [
                [self.site.words.group(row.group), *(formats.count(getattr(row, name)) for name in counts)]
                for row in rows
            ],
        )

    @property
    def _heading(self) -> str:
        return self.site.words.attribute(self.attribute)

    def _style(self, row: Any) -> dict[str, Any]:
        place = self.settings.models.index(row.model)
        return {
            "colour": self.site.colour(self.attribute, row.group),
            "n": row.n,
            "series": formats.lower_first(self.site.study.model_label(row.model)),
            "hollow": place == 0,
            "shape": SHAPES[place % len(SHAPES)],
        }

    def _rate(self, row: Any, position: int | None = None) -> Dot:
        return Dot(row.group, row.rate, row.low, row.high, position=position, **self._style(row))

    def _mean_axis(self, measure: str) -> Axis:
        label, unit = self.site.study.column_label(measure), self.site.study.column(measure).unit
        return Axis.plain(f"{label}, average" + f" ({unit})" * bool(unit), form=formats.number)

    def _against_reference(self, panel: str, model: str, measure: str) -> list[Line]:
        ratio, lines = self.ratio(model, measure), []
        for group in filter(None, (self.site.references.get(self.attribute), self.focus)):
            rows = self.site.rows("matched_means", model=model, measure=measure, attribute=self.attribute, group=group)
            lines.append(
                Line(
                    panel,
                    group,
                    [(row.level, row.mean, max(row.low, 0) if row.mean >= 0 else row.low, row.high) for row in rows],
                    self.site.colour(self.attribute, group),
                    dots=True,
                    label_at=-2 if len(rows) > 2 else -1,
                    label_above=(group == self.focus) == bool(ratio and ratio.ratio > 1),
                    notes={"Patients": [formats.count(row.n) for row in rows]},
                )
            )
        return lines


def detail(site: Site, row: Conclusion) -> Detail:
    labels, words = LabelComparison(site, row.attribute), site.words
    loss = site.one(Enrolment, model=row.model, attribute=row.attribute, group=row.group)
    baseline = labels.at_baseline(loss)
    who = words.rows_of(words.patients_of(row))
    captions = f"{who} are enrolled", f"by the {words.model_name(baseline.model)}"
    text = site.sentences("conclusions").label(row, loss, baseline)
    return Detail(text, labels.path if site.has(KIND.name) else "", SideBySide.of(loss.rate, baseline.rate, captions))


def files(site: Site) -> Iterator[File]:
    comparisons = [LabelComparison(site, attribute) for attribute in site.study.groups]
    tabs = {comparison.path: site.words.attribute(comparison.attribute) for comparison in comparisons}
    for comparison in comparisons:
        yield site.page("label-choice.html", comparison.path, labels=comparison, attribute_tabs=tabs)


KIND = PageKind("label-choice", "Label choice", Section.WIDER, "label-choice.html", files, "enrolment")
