"""Was it trained to predict the right thing? One page for each attribute."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from generator.audits.label_choice import (
    BudgetEnrolment,
    Concentration,
    Displacement,
    Enrolment,
    MatchedMean,
    MatchedRatio,
)
from generator.core import formats
from generator.core.conclusions import Cause, Conclusion, Kind
from generator.core.tables import EVERYONE
from generator.pages.figures import Axis, Dot, Figure, Line, Slider, Table, dot_figure, line_figure
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import Detail, File, PageKind, Site
from generator.study.audit_settings import LabelChoice
from generator.words.vocabulary import rising

SHAPES = ("circle", "circle", "diamond", "square")
# All budgets share one axis, so a far larger one would squeeze the study's own into a corner.
BUDGET_REACH = 4
MEANS = MatchedMean.declaration.name


class Drop(NamedTuple):
    """A group's enrolment by one model, beside that by the baseline model."""

    row: Enrolment
    baseline: Enrolment


class Matched(NamedTuple):
    """One measure in a group and its reference, at an equal score or at equal illness.

    `ratio` is None unless its interval excludes 1. It `may_be_chance` among so many comparisons, unless it is the
    one on which a conclusion rests.
    """

    measure: str
    figure: Figure
    ratio: MatchedRatio | None
    may_be_chance: bool


@dataclass(frozen=True)
class LabelView:
    site: Site
    attribute: str

    @property
    def settings(self) -> LabelChoice:
        assert self.site.study.label_choice is not None
        return self.site.study.label_choice

    @cached_property
    def changes(self) -> list[Enrolment]:
        """Each group's enrolment under each other label, from the largest loss of places up."""
        rows = self.site.rows(Enrolment, attribute=self.attribute)
        rows = [row for row in rows if row.significant or not math.isnan(row.gap)]
        return sorted(rows, key=lambda row: (not row.significant, 0 if math.isnan(row.gap) else row.gap * row.n))

    @cached_property
    def losses(self) -> list[Drop]:
        """The drops that are beyond chance, largest first."""
        return [self.drop(row) for row in self.changes if row.significant and not rising(row)]

    @property
    def largest_drop(self) -> Drop | None:
        rows = [row for row in self.changes if row.gap < 0]
        return self.drop(min(rows, key=lambda row: row.gap)) if rows else None

    @property
    def rival(self) -> str:
        return self.losses[0].row.model if self.losses else self.settings.models[1]

    @property
    def focus(self) -> str | None:
        """The group that the curves set against the reference."""
        groups = [row.group for row in (*(drop.row for drop in self.losses), *self.changes)]
        return next((group for group in groups if group != self.site.references.get(self.attribute)), None)

    def drop(self, row: Enrolment) -> Drop:
        baseline = self.site.one(Enrolment, model=self.settings.models[0], attribute=row.attribute, group=row.group)
        return Drop(row, baseline)

    def is_sicker(self, model: str, group: str | None) -> bool:
        """Returns whether the audit concluded that the group is sicker than its reference at this model's scores."""
        keys = {"model": model, "attribute": self.attribute, "group": group}
        return bool(self.site.row(Conclusion, kind=Kind.LABEL_CHOICE, cause=Cause.MODEL, **keys))

    def picture(self, drop: Drop) -> SideBySide | None:
        words, row = self.site.words, drop.row
        own, other = (f"by the {words.model_name(own.model)}" for own in drop)
        note = self.site.sentences("labels").why_it_matters(row, self.is_sicker(row.model, row.group)).striptags()
        captions = f"{words.rows_of(words.patients_of(row))} are enrolled {own}", other
        return SideBySide.of(row.rate, drop.baseline.rate, captions, note)

    @property
    def enrolment_figure(self) -> Figure:
        every = {row.budget for row in self.site.rows(BudgetEnrolment, attribute=EVERYONE)}
        budgets = sorted(budget for budget in every if budget <= BUDGET_REACH * self.settings.top)
        rows = [row for own in budgets for row in self.site.rows(BudgetEnrolment, attribute=self.attribute, budget=own)]
        shown = [row for row in rows if row.group == self.focus and not math.isnan(row.rate)]
        say = self.site.sentences("labels").at_budget
        readouts = [say([row for row in shown if row.budget == budget]).striptags() for budget in budgets]
        slider = Slider("Places", list(map(formats.short_percent, budgets)), readouts, budgets.index(self.settings.top))
        dots = [self._dot(row, budgets.index(row.budget)) for row in rows]
        source = BudgetEnrolment.declaration.name
        return dot_figure(dots, Axis("Share enrolled"), source, heading=self._heading, slider=slider)

    @property
    def drops(self) -> Table:
        rows = [
            [row.group, self._label(row.model), formats.span(row.gap_low, row.gap_high, formats.points)]
            for row in self.site.rows(Enrolment, attribute=self.attribute)
            if row.model != self.settings.models[0]
        ]
        return Table([self._heading, "Model", "Change in enrolment, in points (95% interval)"], rows, naming=2)

    @property
    def need_at_equal_score(self) -> Matched:
        need, models = self.settings.need, self.settings.models
        lines = [line for model in models for line in self._curves(self.site.words.model_name(model), model, need)]
        x_axis = Axis.plain("Percentile of risk", (0, 100), formats.count)
        return self._matched(self.rival, need, line_figure(lines, x_axis, self._axis(need), MEANS, heading="Model"))

    @property
    def care_at_equal_need(self) -> list[Matched]:
        x_axis = Axis.plain(self.site.study.column_label(self.settings.need), form=formats.number)
        figures = {
            measure: line_figure(self._curves("", "", measure), x_axis, self._axis(measure), MEANS, heading="Measure")
            for measure in self.settings.measures
        }
        return [self._matched("", measure, figure) for measure, figure in figures.items()]

    @property
    def ratios(self) -> Table:
        rows = [
            [
                row.group,
                f"{self.site.study.column_label(row.measure)}, at equal "
                + (f"{self.site.words.model(row.model)} score" if row.model else "illness"),
                formats.count(row.n),
                formats.with_interval(row.ratio, row.low, row.high, formats.fixed),
            ]
            for row in self.site.rows(MatchedRatio, attribute=self.attribute)
        ]
        return Table([self._heading, "Measure", "Patients", "Ratio to the reference (95% interval)"], rows, naming=2)

    @property
    def models(self) -> Table:
        """Each model's AUROC for its own label, and the share of each measure that its enrolled patients hold."""
        study, cells = self.site.study, []
        for model in self.settings.models:
            auroc, shares = self.site.overall(model)["auroc"], self.site.rows(Concentration, model=model)
            cells.append(
                [
                    self._label(model),
                    study.outcome_label(study.models[model].outcome),
                    formats.with_interval(auroc.estimate, auroc.low, auroc.high, formats.fixed),
                    *(formats.with_interval(row.share, row.low, row.high) for row in shares),
                ]
            )
        measures = [f"{study.column_label(row.measure)}: share held" for row in shares]
        return Table(["Model", "Judged on", "AUROC", *measures], cells, naming=2)

    @property
    def displaced(self) -> dict[str, Displacement | None]:
        """What changing to each other model does to the sickest patients. It is None where that is hidden."""
        rows = self.site.rows(Displacement, attribute=EVERYONE)
        shown = {row.model: row for row in rows if not math.isnan(row.sickest_lost + row.sickest_gained)}
        return {model: shown.get(model) for model in self.settings.models[1:]}

    @property
    def displacement(self) -> Table:
        cells = [
            [
                self._label(row.model),
                self.site.words.group(row.group),
                *map(formats.count, (row.lost, row.gained, row.sickest, row.sickest_lost, row.sickest_gained)),
            ]
            for row in self.site.rows(Displacement)
            if row.attribute in (EVERYONE, self.attribute)
        ]
        headers = ["Lose a place", "Gain a place", "The sickest", "Sickest who lose", "Sickest who gain"]
        return Table(["Model", self._heading, *headers], cells, naming=2)

    @property
    def _heading(self) -> str:
        return self.site.words.attribute(self.attribute)

    def _label(self, model: str) -> str:
        return self.site.study.model_label(model)

    def _dot(self, row: BudgetEnrolment, position: int) -> Dot:
        place, colour = self.settings.models.index(row.model), self.site.colour(self.attribute, row.group)
        style = self._label(row.model), SHAPES[place % len(SHAPES)]
        return Dot(row.group, row.rate, row.low, row.high, colour, row.n, *style, hollow=place == 0, position=position)

    def _axis(self, measure: str) -> Axis:
        label, unit = self.site.study.column_label(measure), self.site.study.column(measure).unit
        return Axis.plain(f"{label}, average ({unit})" if unit else f"{label}, average", form=formats.number)

    def _ratio(self, model: str, measure: str) -> MatchedRatio | None:
        return self.site.row(MatchedRatio, model=model, measure=measure, attribute=self.attribute, group=self.focus)

    def _matched(self, model: str, measure: str, figure: Figure) -> Matched:
        ratio = self._ratio(model, measure)
        if ratio is None or not ratio.direction:
            return Matched(measure, figure, None, may_be_chance=True)
        return Matched(measure, figure, ratio, not (ratio.significant or self.is_sicker(model, self.focus)))

    def _curves(self, panel: str, model: str, measure: str) -> list[Line]:
        ratio, lines = self._ratio(model, measure), []
        for group in filter(None, (self.site.references.get(self.attribute), self.focus)):
            rows = self.site.rows(MatchedMean, model=model, measure=measure, attribute=self.attribute, group=group)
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
    view, say = LabelView(site, row.attribute), site.sentences("labels")
    drop = view.drop(site.one(Enrolment, model=row.model, attribute=row.attribute, group=row.group))
    text = say.enrolled(drop) + " " + say.why_it_matters(drop.row, row.cause == Cause.MODEL)
    path = site.tab_path(KIND.path, row.attribute, site.study.groups) if site.has(KIND.name) else ""
    return Detail(text, path, view.picture(drop))


def files(site: Site) -> Iterator[File]:
    return site.pages_by_attribute(KIND.path, lambda attribute: LabelView(site, attribute))


KIND = PageKind("label-choice", "Label choice", Section.WIDER, "label-choice.html", files, Enrolment)
