"""Does the model take sparse charting for low risk? One page for each model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from generator.audits.cohort_summary import ModelFacts
from generator.audits.measurement_frequency import SparseCharts, SparsestSetting, ThinnedCharts, Verdict
from generator.audits.performance import MetricRow
from generator.core.conclusions import Conclusion, Kind
from generator.core.formats import is_absent
from generator.core.tables import EVERYONE
from generator.pages.figures import Axis, Dot, Figure, dot_figure
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import Detail, File, PageKind, Site
from generator.timeseries.summaries import OBSERVATIONS


class Leaning(StrEnum):
    """This is the page's answer. The first three are also the directions of a conclusion."""

    YES = auto()
    UNDERSTATES = auto()
    LEANS = auto()
    LEANS_WITHOUT_HARM = auto()
    SLIPS = auto()
    TOO_LITTLE_TO_MATTER = auto()
    NO = auto()
    HARM_NOT_RULED_OUT = auto()
    OPEN = auto()


@dataclass(frozen=True)
class ChartingView:
    site: Site
    model: str

    @property
    def path(self) -> str:
        return self.site.tab_path(KIND.path, self.model, self.site.study.models)

    @cached_property
    def sparse(self) -> SparseCharts:
        return self.site.one(SparseCharts, model=self.model, attribute=EVERYONE)

    @cached_property
    def thinned(self) -> ThinnedCharts:
        return self.site.one(ThinnedCharts, model=self.model, attribute=EVERYONE)

    @cached_property
    def setting(self) -> SparsestSetting | None:
        return self.site.row(SparsestSetting, model=self.model)

    @property
    def falls(self) -> bool:
        return self.thinned.verdict in (Verdict.SHOWN, Verdict.LARGE)

    @cached_property
    def answer(self) -> Leaning:
        thinning = self.thinned.verdict
        is_harmless = all(row.verdict == Verdict.RULED_OUT for row in (self.sparse, self.setting) if row)
        if found := self.site.row(Conclusion, model=self.model, kind=Kind.SPARSE_CHARTS):
            answer = Leaning(found.direction)
            return Leaning.LEANS_WITHOUT_HARM if answer == Leaning.LEANS and is_harmless else answer
        if self.falls:
            return Leaning.SLIPS
        is_cleared = self.sparse.verdict == Verdict.RULED_OUT and (thinning == Verdict.RULED_OUT or is_harmless)
        if is_cleared and thinning != Verdict.INCONCLUSIVE:
            is_seen = self.thinned.direction < 0 or self.sparse.direction > 0
            return Leaning.TOO_LITTLE_TO_MATTER if is_seen else Leaning.NO
        return Leaning.HARM_NOT_RULED_OUT if thinning == Verdict.RULED_OUT else Leaning.OPEN

    @property
    def telling(self) -> SparseCharts | SparsestSetting | None:
        """This comparison of outcomes tells the answer. There is none if the thinning tells it."""
        if self.answer in (Leaning.LEANS, Leaning.LEANS_WITHOUT_HARM, Leaning.SLIPS):
            return None
        return self.setting if self.answer == Leaning.YES and self.sparse.verdict != Verdict.SHOWN else self.sparse

    def picture(self) -> SideBySide | None:
        """Only a difference that is beyond chance is drawn."""
        words, row, thinned = self.site.words, self.telling, self.thinned
        if row is None:
            captions = "cases are predicted with half the observations", "with all of them"
            return SideBySide.of(thinned.thinned_risk, thinned.risk, captions) if thinned.direction else None
        who = "sparsely observed patients" if row is self.sparse else words.patients_of(row)
        captions = f"{words.rows_of(who)} {words.had_outcome(self.model)}", "others with the same scores"
        return SideBySide.of(row.outcome_rate, row.rate_at_same_score, captions) if row.direction else None

    def by_band(self, series: dict[str, str], title: str) -> Figure:
        dots = [
            Dot(
                row.group,
                *(row.estimate, row.low, row.high),
                self.site.colour(row.attribute, row.group),
                row.n,
                name,
                hollow=metric == "mean_risk",
            )
            for metric, name in series.items()
            for row in self.site.rows(MetricRow, model=self.model, attribute=OBSERVATIONS, metric=metric)
        ]
        return dot_figure(dots, Axis(title), "metrics", heading=self.site.words.attribute(OBSERVATIONS))

    def ratios(self, rows: Sequence[SparseCharts | ThinnedCharts], title: str, marker: str) -> Figure:
        dots = [
            Dot(
                self.site.words.group(row.group),
                *(row.ratio, row.low, row.high),
                self.site.colour(row.attribute, row.group),
                row.sparse_n if isinstance(row, SparseCharts) else row.n,
            )
            for row in rows
            if row.n != 0 or row.attribute == EVERYONE
        ]
        axis, source = Axis.plain(title, include=(0.75, 1.25)), rows[0].declaration.name
        return dot_figure(dots, axis, source, heading="Care setting", marker=(1, marker))

    @cached_property
    def settings(self) -> list[SparseCharts]:
        rows = self.site.rows(SparseCharts, model=self.model)
        return [row for row in rows if row.attribute != EVERYONE and not is_absent(row.share)]

    @property
    def extremes(self) -> tuple[SparseCharts, SparseCharts] | None:
        """These are the setting with the most sparse charts and one that clearly has fewer."""
        most = max(self.settings, key=lambda row: row.share)
        return next(((most, row) for row in self.settings if row.group == most.exceeds), None)

    def shares(self) -> Figure:
        dots = [
            Dot(row.group, row.share, row.share_low, row.share_high, self.site.colour(row.attribute, row.group), row.n)
            for row in self.settings
        ]
        axis, marker = Axis(f"Share of {self.site.words.rows} sparsely observed"), (self.sparse.share, "everyone")
        return dot_figure(dots, axis, "sparse_charts", heading="Care setting", marker=marker)


def detail(site: Site, row: Conclusion) -> Detail:
    view = ChartingView(site, row.model)
    return Detail(site.sentences("charting").evidence(view), view.path if site.has(KIND.name) else "", view.picture())


def files(site: Site) -> Iterator[File]:
    for model in site.study.models:
        view = ChartingView(site, model)
        thinned, sparse = site.rows(ThinnedCharts, model=model), site.rows(SparseCharts, model=model)
        yield site.page(
            "charting.html",
            view.path,
            model=model,
            view=view,
            facts=site.one(ModelFacts, model=model),
            finding=next((line for line in site.findings(model) if line.kind == Kind.SPARSE_CHARTS), None),
            thinning=view.ratios(thinned, "Average risk with half the observations ÷ with all", "no change"),
            outcomes=view.ratios(sparse, "Outcome rate ÷ that of others with the same scores", "the same"),
        )


KIND = PageKind(
    "charting",
    "Sparse charts",
    Section.MODELS,
    "charting.html",
    files,
    SparseCharts,
    announced=False,
    model_path=lambda site, model: ChartingView(site, model).path,
)
