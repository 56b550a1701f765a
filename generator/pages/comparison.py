"""Which model is better, and for whom? One page for each pair of models, and one that compares the sites."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property, partial

from generator.audits.comparison.tables import (
    ComparisonPart,
    DecisionCurve,
    Disagreement,
    FlaggedBy,
    ModelDifference,
)
from generator.core import formats
from generator.core.formats import is_absent
from generator.core.metrics import METRICS, Metric
from generator.pages.figures import ACCENT, Axis, Dot, Figure, Line, Table, dot_figure, line_figure
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import File, Headline, PageKind, Site, TableRow
from generator.pages.site_comparison import SiteComparison
from generator.words.vocabulary import rising

# A smaller difference in AUROC is told on the page, but is not among the main findings.
NOTABLE_AUROC = 0.02
CALIBRATION, NET_BENEFIT = "observed_to_expected", "net_benefit"
MEASURES = METRICS | {NET_BENEFIT: Metric(NET_BENEFIT, "Net benefit", "", "", ideal=1, is_rate=True)}
THRESHOLD_AXIS = Axis("Risk from which patients are flagged", formats.short_percent)
thousandths = partial(formats.fixed, digits=3)


class Ranking(StrEnum):
    """This is the page's answer: whether one model ranks patients better."""

    BETTER = auto()
    SLIGHTLY_BETTER = auto()
    NOT_SHOWN = auto()
    TOO_FEW = auto()


class Ahead(StrEnum):
    """This says which model is shown to be ahead, over several groups or thresholds."""

    MODEL = auto()
    BASELINE = auto()
    EACH = auto()
    NEITHER = auto()

    @classmethod
    def of(cls, model_leads: Iterable[bool]) -> "Ahead":
        sides = {cls.MODEL if leads else cls.BASELINE for leads in model_leads}
        return cls.EACH if len(sides) > 1 else next(iter(sides), cls.NEITHER)


@dataclass(frozen=True)
class ModelComparison:
    site: Site
    model: str
    baseline: str
    path: str

    def rows(self, table: type[TableRow], **where: object) -> list[TableRow]:
        return self.site.rows(table, model=self.model, baseline=self.baseline, **where)

    @cached_property
    def overall(self) -> dict[str, ModelDifference]:
        return {row.metric: row for row in self.rows(ModelDifference) if row.is_whole}

    @cached_property
    def flagged_by(self) -> dict[FlaggedBy, Disagreement]:
        return {row.flagged_by: row for row in self.rows(Disagreement) if row.is_whole}

    @property
    def ranking(self) -> Ranking:
        row = self.overall["auroc"]
        if row.significant:
            return Ranking.SLIGHTLY_BETTER if abs(row.gap) < NOTABLE_AUROC else Ranking.BETTER
        return Ranking.TOO_FEW if is_absent(row.low) else Ranking.NOT_SHOWN

    @cached_property
    def move(self) -> ModelDifference | None:
        """In this group or site the two models find the most different shares of cases, by enough to matter."""
        rows = [row for row in self.rows(ModelDifference, metric="sensitivity", significant=True) if not row.is_whole]
        rows = [row for row in rows if not abs(row.gap) < self.site.study.materiality.points]
        return max(rows, key=lambda row: 0 if is_absent(row.gap) else abs(row.gap), default=None)

    @property
    def calibration_split(self) -> ModelDifference | None:
        """In this group or site the two models' risks most clearly part, if they differ by a tenth."""
        rows = [row for row in self.rows(ModelDifference, risks_differ=True) if not row.is_whole]
        return max(rows, key=lambda row: min(abs(row.low), abs(row.high)), default=None)

    @property
    def ahead_in_ranking(self) -> Ahead:
        return Ahead.of(map(rising, self.rows(ModelDifference, metric="auroc", significant=True)))

    @property
    def has_curves(self) -> bool:
        return "observed_to_expected" in self.overall or bool(self.rows(DecisionCurve))

    @property
    def ahead_in_benefit(self) -> Ahead:
        return Ahead.of(row.direction > 0 for row in self.rows(DecisionCurve) if row.direction)

    def ranked(self, row: ModelDifference) -> tuple[str, str]:
        """Returns the model with the higher figure, and then the other."""
        return (self.model, self.baseline) if rising(row) else (self.baseline, self.model)

    def picture(self) -> SideBySide | None:
        """Draws who is reached or else the ranking, if it differs beyond chance, with the higher figure first."""
        row, words = self.move or self.overall["auroc"], self.site.words
        who = f"{words.rows_of(self.site.scope_patients(row))} who {words.had_outcome(self.model)}"
        caption = f"{who} are flagged" if self.move else "pairs are put in the right order"
        figures = {self.model: row.estimate, self.baseline: row.baseline_estimate}
        (higher, lower), name = self.ranked(row), words.model_name
        captions = f"{caption} by the {name(higher)}", f"by the {name(lower)}"
        return SideBySide.of(figures[higher], figures[lower], captions) if row.significant else None

    def summary(self) -> Table:
        rows = [[self._label(row), *_figures(row), self._better(row)] for row in self.overall.values()]
        return Table(["Measure", *self._labels, "Difference (95% interval)", "Which is better?"], rows)

    def _better(self, row: ModelDifference) -> str:
        if row.metric == CALIBRATION:
            return "The nearer to 1"
        if not row.significant:
            return "Cannot tell" if is_absent(row.p_adjusted) and row.gap != 0 else "No difference shown"
        higher, lower = map(self.site.study.model_label, self.ranked(row))
        if row.metric == "flag_rate":
            return f"{higher} flags more"
        better = lower if MEASURES[row.metric].ideal == 0 else higher
        hangs_on_flags = row.metric in ("sensitivity", "false_positive_rate") and self.overall["flag_rate"].significant
        return f"{better}, at its own threshold" if hangs_on_flags else better

    def everything(self) -> Table:
        rows = [
            [self.site.scope_label(row), self._label(row), *_figures(row), "Yes" if row.significant else ""]
            for row in self.rows(ModelDifference)
            if not (is_absent(row.estimate) or row.is_whole)
        ]
        return Table(["Group or site", "Measure", *self._labels, "Difference (95% interval)", "Beyond chance"], rows, 2)

    def gaps(self, metric: str) -> Figure:
        site, scale = self.site, 100 if MEASURES[metric].is_rate else 1
        dots = [
            Dot(
                site.scope_label(row),
                *(scale * row.gap, scale * row.low, scale * row.high),
                site.scope_colour(row),
                row.n,
                hollow=not row.significant,
            )
            for row in self.rows(ModelDifference, metric=metric)
            if not is_absent(row.low)
        ]
        title = f"Difference in {formats.lower_first(MEASURES[metric].label)}"
        axis = Axis.points(title) if scale > 1 else Axis.plain(title, form=partial(thousandths, signed=True))
        return dot_figure(dots, axis, "model_differences", heading="Group or site", marker=(0, "no difference"))

    def calibration(self) -> Figure:
        (baseline, model), dots = self._labels, []
        for row in (row for row in self.rows(ModelDifference, metric=CALIBRATION) if not is_absent(row.low)):
            dot = partial(Dot, self.site.scope_label(row), colour=self.site.scope_colour(row), n=row.n)
            dots.append(dot(row.baseline_estimate, row.baseline_low, row.baseline_high, series=baseline, hollow=True))
            dots.append(dot(row.estimate, row.estimate_low, row.estimate_high, series=model))
        axis = Axis.plain("Observed ÷ expected", (0.8, 1.2))
        return dot_figure(dots, axis, "model_differences", heading="Group or site", marker=(1, "as predicted"))

    def decision_curves(self) -> Figure:
        (baseline, model), rows = self._labels, self.rows(DecisionCurve)
        lines = [
            Line("", "Flag everyone", [_point(row, row.flag_all) for row in rows if row.flag_all >= 0], guide=True),
            Line("", baseline, [_point(row, row.baseline_net_benefit) for row in rows]),
            Line("", model, [_point(row, row.net_benefit) for row in rows], ACCENT, dots=True),
        ]
        y_axis = Axis.plain(f"Net benefit per 100 {self.site.words.rows}", form=partial(formats.fixed, digits=1))
        return line_figure(lines, THRESHOLD_AXIS, y_axis, "decision_curves", heading="Model")

    def benefit_gaps(self) -> Figure:
        rows = self.rows(DecisionCurve)
        lines = [
            Line("", "No difference", [_point(row, 0) for row in rows], guide=True),
            Line("", "Difference", [_point(row, row.gap, row.low, row.high) for row in rows], ACCENT),
        ]
        y_axis = Axis.plain(f"Difference per 100 {self.site.words.rows}", form=partial(formats.fixed, signed=True))
        return line_figure(lines, THRESHOLD_AXIS, y_axis, "decision_curves", heading="Model")

    def disagreement(self) -> Table:
        lost, gained = (self.rows(Disagreement, flagged_by=key) for key in (FlaggedBy.BASELINE, FlaggedBy.MODEL))
        rows = [
            [self.site.scope_label(one), *map(formats.count, (one.n, one.events, other.n, other.events))]
            for one, other in zip(lost, gained, strict=True)
        ]
        headers = [text for label in self._labels for text in (f"{label} only", "of whom had the outcome")]
        return Table(["Group or site", *headers], rows)

    @property
    def _labels(self) -> list[str]:
        return [self.site.study.model_label(name) for name in (self.baseline, self.model)]

    def _label(self, row: ModelDifference) -> str:
        return str(self.site.sentences("comparison").measure(row.metric).striptags())


def _point(
    row: DecisionCurve, y: float, low: float = math.nan, high: float = math.nan
) -> tuple[float, float, float, float]:
    return row.threshold, 100 * y, 100 * low, 100 * high


def _figures(row: ModelDifference) -> list[str]:
    if row.metric == NET_BENEFIT:
        values = [formats.fixed(100 * value, 1) for value in (row.baseline_estimate, row.estimate)]
    else:
        form = formats.precise_percent if MEASURES[row.metric].is_rate else thousandths
        values = [form(row.baseline_estimate), form(row.estimate)]
    gap_form = formats.points if MEASURES[row.metric].is_rate else partial(thousandths, signed=True)
    return [*values, formats.with_interval(row.gap, row.low, row.high, gap_form)]


def comparisons(site: Site) -> list[ModelComparison]:
    pairs = dict.fromkeys((row.model, row.baseline) for row in site.rows(ModelDifference, metric="auroc"))
    return [
        ModelComparison(site, model, baseline, f"comparison/{place + 1}.html" if place else KIND.path)
        for place, (model, baseline) in enumerate(pairs)
    ]


def sites_path(site: Site, model: str) -> str:
    """Sites are compared on the first model's outcome. Their page has the first address if no models are compared."""
    if model != site.study.primary_model:
        return ""
    if not comparisons(site):
        return KIND.path
    return "comparison/sites.html" if site.study.data.site else ""


def files(site: Site) -> Iterator[File]:
    pairs, label, sites = comparisons(site), site.study.model_label, sites_path(site, site.study.primary_model)
    tabs = {pair.path: f"{label(pair.baseline)} and {label(pair.model)}" for pair in pairs}
    for pair in pairs:
        yield site.page("comparison.html", pair.path, pair=pair, pair_tabs=tabs, sites_path=sites)
    if sites:
        yield SiteComparison(site).page(sites)


def notes(site: Site) -> list[Headline]:
    """Returns a rival that beats the model in use or changes whom it reaches, and a model that does not travel."""
    say, lines = site.sentences("comparison"), []
    for pair in comparisons(site):
        auroc = pair.overall["auroc"]
        if auroc.significant and auroc.gap >= NOTABLE_AUROC:
            title, text = say.ranking_title(pair), say.ranking_text(pair)
        elif pair.move:
            title, text = say.move_title(pair), say.move_text(pair)
        else:
            continue
        lines = [Headline("comparison", title, text, pair.path, pair.model)]
        break
    if failure := SiteComparison(site).failure:
        path = f"{sites_path(site, failure.model)}#transfer"
        lines.append(
            Headline("comparison", say.transfer_title(failure), say.transfer_text(failure), path, failure.model)
        )
    return lines


KIND = PageKind(
    "comparison",
    "Model comparison",
    Section.WIDER,
    "comparison.html",
    files,
    ComparisonPart,
    notes,
    model_path=sites_path,
    label_for_model="Sites",
)
