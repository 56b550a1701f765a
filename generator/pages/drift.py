"""Is it still working? One page for each model, on what changed, when and where."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property, partial
from typing import NamedTuple

from generator.audits.drift.figures import MOST_ROWS
from generator.audits.drift.periods import USUAL_OUTCOME_DAYS
from generator.audits.drift.tables import SERIES_KEYS, DriftAlert, DriftPeriod, DriftRow, InputMeasure, SeriesRow, Unit
from generator.core import formats
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity
from generator.core.formats import is_absent, period_name
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE, MISSING
from generator.pages.figures import Axis, Figure, Table
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import Detail, File, Headline, PageKind, Site
from generator.pages.timeline import series_lines, timeline_figure

MOST_CHARTED, MOST_PANELS = 4, 8
CALIBRATION, RANKING, GAP, OUTCOME_RATE = "observed_to_expected", "auroc", "sensitivity_gap", "prevalence"
RATES = ("mean_risk", OUTCOME_RATE, "flag_rate", "sensitivity")
IN_OWN_UNIT = (InputMeasure.MEAN, InputMeasure.SPREAD)


class Trend(StrEnum):
    """This is the page's answer."""

    WORSE = auto()
    SEEMS_WORSE = auto()  # a problem in the data could be the cause
    WAS_WORSE = auto()
    MAY_BE_WORSE = auto()
    SHIFTED = auto()
    SHIFTED_NO_LOSS_SHOWN = auto()
    SHIFTED_TOO_EARLY = auto()
    PERIODS_HIDDEN = auto()
    TOLD_ELSEWHERE = auto()
    PASSED = auto()
    TOO_FEW = auto()
    NO_RECENT_OUTCOMES = auto()
    NONE_SHOWN = auto()


class Status(StrEnum):
    CHANGED = auto()
    NO_ALERT = auto()
    CONSTANT = auto()
    UNTESTED = auto()


class Watched(NamedTuple):
    """A subject was followed for everyone up to its `last` row. Its `alert` may be about one group or site."""

    last: DriftRow
    status: Status
    alert: DriftAlert | None


class Story(NamedTuple):
    """One change has a leading alert, alerts on the same subject elsewhere, and changes in other subjects."""

    lead: DriftAlert
    elsewhere: int
    effects: list[DriftAlert]

    @classmethod
    def of(cls, lead: DriftAlert, *rest: DriftAlert) -> "Story":
        effects = {row.subject: row for row in rest if row.subject != lead.subject}
        return cls(lead, sum(row.subject == lead.subject for row in rest), list(effects.values()))


@dataclass(frozen=True)
class History:
    site: Site
    model: str

    @property
    def path(self) -> str:
        return self.site.tab_path(KIND.path, self.model, self.site.study.models)

    @cached_property
    def periods(self) -> list[DriftPeriod]:
        return [row for row in self.site.rows(DriftPeriod) if row.period]

    def reference(self, *, of_inputs: bool) -> list[str]:
        """Returns the names of the reference's first period and, if it has several, its last."""
        names = [row.period for row in self.periods if (row.input_reference if of_inputs else row.result_reference)]
        return [period_name(name) for name in dict.fromkeys(names[:1] + names[-1:])]

    def is_own(self, row: SeriesRow) -> bool:
        """An input or an outcome that several models share is listed only under the first of them."""
        own, listed = (self.site.study.models[name] for name in (self.model, row.model))
        if row.is_input:
            return row.model == self.model or row.subject in own.features
        return listed.outcome == own.outcome if row.measure == OUTCOME_RATE else row.model == self.model

    @cached_property
    def overall(self) -> list[DriftRow]:
        return list(filter(self.is_own, self.site.rows(DriftRow, attribute=EVERYONE, site="")))

    @cached_property
    def alerts(self) -> list[DriftAlert]:
        return list(filter(self.is_own, self.site.rows(DriftAlert)))

    @cached_property
    def stories(self) -> list[Story]:
        """Those that last come first."""
        numbers = dict.fromkeys(row.finding for row in self.alerts)
        stories = [Story.of(*(row for row in self.alerts if row.finding == number)) for number in numbers]
        return sorted(stories, key=lambda story: not story.lead.ongoing)

    def story_of(self, row: Conclusion) -> Story | None:
        """A public edition's alerts can be by quarter, with numbers and first periods of their own."""
        for story in self.stories:
            alert = story.lead
            scope = (self.site.study.data.site, alert.site) if alert.site else (alert.attribute, alert.group)
            if (
                (row.subject, row.attribute, row.group) == (alert.subject, *scope)
                and row.source in (0, alert.finding)
                and (row.kind == Kind.WORSENED) == alert.harms
                and row.until == ("" if alert.ongoing else alert.until)
            ):
                return story
        return None

    def latest(self, alert: DriftAlert) -> DriftRow | None:
        """The last tested period of a loss that lasts, if the alert gives only the figure with which it began."""
        if alert.pooled or not (alert.harms and alert.ongoing):
            return None
        later = [row for row in self.series(alert) if row.period > alert.period]
        return next((row for row in reversed(later) if not is_absent(row.p_adjusted + row.estimate)), None)

    @cached_property
    def conclusions(self) -> list[Conclusion]:
        rows = [row for row in self.site.rows(Conclusion, model=self.model) if row.period]
        return sorted(rows, key=lambda row: row.finding)

    @property
    def changes(self) -> list[Headline]:
        return [line for line in self.site.findings(self.model) if line.kind in (Kind.WORSENED, Kind.INPUT_SHIFT)]

    @property
    def other_alerts(self) -> list[DriftAlert]:
        """These led to no conclusion of their own."""
        told = [self.story_of(row) for row in self.conclusions]
        return [story.lead for story in self.stories if story not in told]

    @cached_property
    def trend(self) -> Trend:
        judged = [own.last.period for own in self.accuracy.values() if not is_absent(own.last.p_adjusted)]
        if self.conclusions:
            return self._trend_of(self.conclusions[0], min(judged, default=""))
        if not self.periods:
            return Trend.PERIODS_HIDDEN
        if self.stories:
            return Trend.TOLD_ELSEWHERE if self.stories[0].lead.ongoing else Trend.PASSED
        if all(is_absent(row.p_adjusted) for row in self.overall):
            return Trend.TOO_FEW
        return Trend.NONE_SHOWN if judged else Trend.NO_RECENT_OUTCOMES

    def _trend_of(self, first: Conclusion, last_judged: str) -> Trend:
        if first.kind == Kind.INPUT_SHIFT:
            if any(row.harms for row in self.alerts):
                return Trend.SHIFTED
            return Trend.SHIFTED_NO_LOSS_SHOWN if last_judged > first.period else Trend.SHIFTED_TOO_EARLY
        if first.severity == Severity.PROBLEM:
            return Trend.WORSE
        if first.cause == Cause.DATA:
            return Trend.SEEMS_WORSE
        return Trend.WAS_WORSE if first.until else Trend.MAY_BE_WORSE

    @cached_property
    def watched(self) -> list[Watched]:
        subjects: dict[tuple[bool, str], list[DriftRow]] = {}
        for row in self.overall:
            if row.measure != InputMeasure.SPREAD:
                subjects.setdefault((row.is_input, row.subject), []).append(row)
        return [self._watched(rows) for rows in subjects.values()]

    def _watched(self, rows: list[DriftRow]) -> Watched:
        first = rows[0]
        series = [row for row in rows if (row.measure, row.level) == (first.measure, first.level)]
        last = next((row for row in reversed(series) if not is_absent(row.p_adjusted)), series[-1])
        if alert := next((row for row in self.alerts if row.subject == first.subject), None):
            return Watched(last, Status.CHANGED, alert)
        if any(not is_absent(row.p_adjusted) for row in rows):
            return Watched(last, Status.NO_ALERT, None)
        is_constant = len({row.estimate for row in rows}) == 1 < len(rows)
        return Watched(last, Status.CONSTANT if is_constant else Status.UNTESTED, None)

    @property
    def accuracy(self) -> dict[str, Watched]:
        return {own.last.measure: own for own in self.watched if own.last.measure in (CALIBRATION, RANKING)}

    def label(self, row: SeriesRow) -> str:
        return str(self.site.sentences("drift").label(row).striptags())

    def value(self, row: DriftRow | DriftAlert, value: float) -> str:
        if row.is_gap:
            return METRICS["sensitivity"].gap_text(value)
        return formats.with_unit(self.axis(row).form(value), self._unit(row))

    def axis(self, row: DriftRow | DriftAlert) -> Axis:
        title = self.label(row)
        if row.measure in IN_OWN_UNIT:
            return Axis.plain(f"{title} ({self._unit(row)})" if self._unit(row) else title, (), formats.number)
        if row.is_gap:
            return Axis.points(title)
        if row.unit in (Unit.RATIO, Unit.AUROC):
            return Axis.plain(title, (0.5, 1) if row.unit == Unit.AUROC else (0.75, 1.25))
        return Axis(title)

    def _unit(self, row: SeriesRow) -> str:
        return self.site.study.column(row.subject).unit if row.measure in IN_OWN_UNIT else ""

    def series(self, row: SeriesRow, **changes: str) -> list[DriftRow]:
        return self.site.rows(DriftRow, **{key: getattr(row, key) for key in SERIES_KEYS} | changes)

    def chart(self, panels: Mapping[str, Sequence[DriftRow]], axis: Axis, heading: str = "Group or site") -> Figure:
        periods = [row.period for row in self.periods]
        lines = [
            line
            for panel, rows in [(panel, rows) for panel, rows in panels.items() if rows][:MOST_PANELS]
            for line in series_lines(panel, rows, periods, self.site.scope_colour(rows[0]))
        ]
        return timeline_figure(lines, list(map(period_name, periods)), axis, "drift", heading=heading)

    def chart_by_site(self, row: DriftRow | DriftAlert) -> Figure:
        """Draws a series and, unless it is about a group, the same figure at each site."""
        series = [self.series(row)]
        if row.attribute == EVERYONE:
            everywhere = self.site.rows(DriftRow, model=row.model, subject=row.subject, attribute=EVERYONE)
            series += [self.series(row, site=name) for name in dict.fromkeys(own.site for own in everywhere)]
        return self.chart({self.site.scope_label(rows[0]): rows for rows in series if rows}, self.axis(row))


def _change_charts(history: History) -> dict[int, Figure]:
    """Returns a chart for each of the first few findings, by its number."""
    charts: dict[int, Figure] = {}
    for row in history.conclusions:
        if row.finding not in charts and len(charts) < MOST_CHARTED and (story := history.story_of(row)):
            charts[row.finding] = history.chart_by_site(story.lead)
    return charts


class Gaps(NamedTuple):
    """The gaps in sensitivity by one attribute: that whose gap changed, or else the first that could be tested."""

    attribute: str
    alert: DriftAlert | None
    chart: Figure


def _gaps(history: History) -> Gaps | None:
    site = history.site
    tested = [row for row in site.rows(DriftRow, model=history.model, measure=GAP) if not is_absent(row.p_adjusted)]
    tested = [row for row in tested if row.attribute in site.references]
    alert = next((row for row in history.alerts if row.measure == GAP and row.attribute in site.references), None)
    if not tested:
        return None
    attribute = (alert or tested[0]).attribute
    groups = {row.group: row for row in tested if row.attribute == attribute}
    panels = {group: history.series(groups[group]) for group in sorted(groups, key=lambda group: group == MISSING)}
    return Gaps(attribute, alert, history.chart(panels, history.axis(tested[0]), site.words.attribute(attribute)))


def _watched_table(history: History, *, of_inputs: bool) -> Table:
    say, value = history.site.sentences("drift"), history.value
    rows = [
        [
            history.label(own.last),
            value(own.last, own.last.reference),
            period_name(own.last.period),
            formats.with_interval(own.last.estimate, own.last.low, own.last.high, partial(value, own.last)),
            formats.upper_first(say.status(own).striptags()),
        ]
        for own in history.watched
        if own.last.is_input == of_inputs
    ]
    return Table(["Figure", "Reference", "Later period", "Figure then (95% interval)", "Result"], rows)


def _alerts_table(history: History) -> Table:
    say = history.site.sentences("drift")
    rows = [
        [
            history.label(row),
            history.value(row, row.reference),
            history.value(row, row.estimate),
            formats.upper_first(say.change_in_brief(row).striptags()),
        ]
        for row in history.other_alerts
    ]
    return Table(["Figure", "Reference", "Then", "Change"], rows)


def _periods_table(history: History) -> Table:
    rows = []
    for row in history.periods:
        notes = {
            "reference for inputs": row.input_reference,
            "reference for results": row.result_reference,
            "no records": row.n == 0,
            "incomplete": row.partial,
            "no outcome to judge by" if history.site.study.data.treated else "outcomes not yet known": row.scored > 0
            and row.with_outcome == 0,
        }
        note = formats.upper_first(", ".join(text for text, applies in notes.items() if applies))
        rows.append([period_name(row.period), *map(formats.count, (row.n, row.scored, row.with_outcome)), note])
    return Table(["Period", "Records", "Held out and scored", "With a settled outcome", "Note"], rows)


def _picture(history: History, alert: DriftAlert) -> SideBySide | None:
    """Two shares tell a loss of ranking, and one of calibration if the outcome rate is that of the same rows."""
    words, say = history.site.words, history.site.sentences("drift")
    when, who = say.period_of_figure(alert).striptags(), history.site.scope_patients(alert)
    if alert.measure == RANKING:
        pairs = f"pairs of {who}, one a case and one not, were ranked in the right order {when}"
        captions = pairs, f"during {say.reference_period(history, alert).striptags()}"
        return SideBySide.of(alert.estimate, alert.reference, captions, say.latest(history, alert))
    if alert.measure != CALIBRATION or not alert.estimate > 0:
        return None
    last = alert.until if alert.pooled else alert.period
    sizes = {row.period: row.n for row in history.series(alert) if alert.period <= row.period <= last}
    scope = {"attribute": alert.attribute, "group": alert.group, "site": alert.site}
    rates = filter(history.is_own, history.site.rows(DriftRow, measure=OUTCOME_RATE, **scope))
    cases = {row.period: row.n * row.estimate for row in rates if row.n == sizes.get(row.period)}
    observed = sum(cases.values()) / sum(sizes.values()) if sizes and cases.keys() == sizes.keys() else math.nan
    captions = f"{words.rows_of(who)} {words.had_outcome(alert.model)} {when}", "is what the model predicted"
    return SideBySide.of(observed, observed / alert.estimate, captions, say.latest(history, alert))


def detail(site: Site, row: Conclusion) -> Detail:
    history, say = History(site, row.model), site.sentences("drift")
    path = history.path if site.has(KIND.name) else ""
    if not (story := history.story_of(row)):
        return Detail(say.found_in_short_periods(), path)
    return Detail(say.text(history, story), path, _picture(history, story.lead) if story.lead.harms else None)


def files(site: Site) -> Iterator[File]:
    days, undated = site.study.drift.outcome_days, site.row(DriftPeriod, period="")
    for model in site.study.models:
        history = History(site, model)
        rates = {site.words.tracked(name): [row for row in history.overall if row.measure == name] for name in RATES}
        yield site.page(
            "drift.html",
            history.path,
            model=model,
            history=history,
            immature=site.row(Conclusion, model=model, direction=Direction.IMMATURE_OUTCOMES),
            unjudged=site.row(Conclusion, model=model, attribute=EVERYONE, direction=Direction.TOO_FEW_UNTREATED),
            change_charts=_change_charts(history),
            other_alerts=_alerts_table(history),
            accuracy=[
                (own, history.chart({"": history.series(own.last)}, history.axis(own.last)))
                for own in history.accuracy.values()
            ],
            rates=history.chart(rates, Axis(f"Share of {site.words.rows}"), "Measure"),
            gaps=_gaps(history),
            results=_watched_table(history, of_inputs=False),
            inputs=_watched_table(history, of_inputs=True),
            periods=_periods_table(history),
            outcome_days=USUAL_OUTCOME_DAYS if days is None else days,
            undated=undated.n if undated and undated.n > 0 else 0,
            sampled=site.limit_passed(MOST_ROWS),
        )


KIND = PageKind(
    "drift",
    "Over time",
    Section.MODELS,
    "drift.html",
    files,
    DriftRow,
    model_path=lambda site, model: History(site, model).path,
)
