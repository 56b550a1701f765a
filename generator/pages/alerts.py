"""How early does it warn, and at what cost? Two controls show the alerts against the cases that they catch."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from generator.audits.alerts.horizons import Controls, Horizon
from generator.audits.alerts.lateness import LateWarning
from generator.audits.alerts.workload import AlertChoice, AlertFigure, AlertRow
from generator.audits.cohort_summary import ModelFacts
from generator.core import formats
from generator.core.conclusions import Conclusion, Kind
from generator.core.tables import EVERYONE
from generator.core.timelines import AlertMetric
from generator.pages.figures import Table
from generator.pages.navigation import Section
from generator.pages.pictures import Gauge, SideBySide
from generator.pages.site import Detail, File, PageKind, Site

Key = tuple[str, str]
WHOLE = (EVERYONE, EVERYONE)


class Figure(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def is_known(self) -> bool:
        return not math.isnan(self.value)


class Alerts(NamedTuple):
    """One group's figures at one threshold and snooze. Any of them may be hidden, or have no cases to rest on."""

    load: Figure = Figure()
    lead: Figure = Figure()
    per_case: Figure = Figure()
    caught: Figure = Figure()
    before_action: Figure = Figure()

    @property
    def found(self) -> Gauge | None:
        return Gauge.linear(*self.caught)


FIELDS = (
    *(AlertMetric.LOAD, AlertMetric.LEAD, AlertMetric.PER_CASE),
    *(AlertMetric.SHARE_CAUGHT, AlertMetric.SHARE_BEFORE_ACTION),
)


def _by_group(rows: Iterable[AlertFigure]) -> dict[Key, Alerts]:
    figures: dict[Key, dict[str, Figure]] = defaultdict(dict)
    for row in rows:
        figures[row.attribute, row.group][row.metric] = Figure(row.estimate, row.low, row.high)
    return {key: Alerts(*(own.get(name, Figure()) for name in FIELDS)) for key, own in figures.items()}


@dataclass(frozen=True)
class InUse:
    """A model's alerts as it is set, which the summary, the card and the pack repeat."""

    model: str
    groups: dict[Key, Alerts]
    action: str
    within_hours: float | None
    snooze_hours: float
    unscored: float  # NaN where a public edition hides it
    path: str

    @property
    def whole(self) -> Alerts:
        return self.groups.get(WHOLE, Alerts())


def alerts_in_use(site: Site, model: str) -> InUse | None:
    """Returns None for a model whose scores do not arrive over time."""
    if not (site.study.timeline and (rows := site.rows(AlertRow, model=model))):
        return None
    outcome = site.study.outcomes[site.study.models[model].outcome]
    unscored = site.one(AlertRow, model=model, attribute=EVERYONE, metric=AlertMetric.UNSCORED).estimate
    action, snooze = formats.listing(outcome.action, "or"), site.study.timeline.snooze_hours
    return InUse(model, _by_group(rows), action, outcome.within_hours, snooze, unscored, alerts_path(site, model))


def group_table(site: Site, in_use: InUse) -> Table:
    """Returns each group's figures as it is set, with their intervals."""
    headers = [
        "Group",
        "Cases caught",
        "Median hours of warning",
        "Alerts for 100 patient-days",
        "Alerts a case caught",
    ]
    rows = [
        [
            site.words.group_with_attribute(*key),
            formats.with_interval(*own.caught),
            *(formats.with_interval(*figure, formats.roughly) for figure in (own.lead, own.load, own.per_case)),
            *([formats.with_interval(*own.before_action)] if in_use.action else []),
        ]
        for key, own in in_use.groups.items()
    ]
    return Table(headers + ([f"Caught before “{in_use.action}”"] if in_use.action else []), rows)


class Choice(NamedTuple):
    """A position of both controls. `key` is the place of its threshold and that of its snooze."""

    key: str
    threshold: str
    snooze: str
    groups: dict[Key, Alerts]

    @property
    def whole(self) -> Alerts:
        return self.groups.get(WHOLE, Alerts())


class Point(NamedTuple):
    """A choice on the chart of cases caught against alerts, in percentages of its width and height."""

    key: str
    x: float
    y: float


@dataclass(frozen=True)
class AlertsView:
    site: Site
    in_use: InUse

    @cached_property
    def facts(self) -> ModelFacts:
        return self.site.answers(self.in_use.model).facts

    @cached_property
    def _rows(self) -> dict[float | None, dict[float, list[AlertChoice]]]:
        """The rows by threshold, from the one that alerts most, and by snooze. The threshold in use is None."""
        rows: dict[float | None, dict[float, list[AlertChoice]]] = defaultdict(lambda: defaultdict(list))
        for row in self.site.rows(AlertChoice, model=self.in_use.model):
            rows[None if math.isnan(row.threshold) else row.threshold][row.snooze_hours].append(row)
        sign = self.facts.sign
        own = math.inf if math.isnan(self.facts.threshold) else sign * self.facts.threshold
        return dict(sorted(rows.items(), key=lambda item: own if item[0] is None else sign * item[0]))

    @cached_property
    def thresholds(self) -> list[str]:
        form = formats.short_percent if self.facts.probabilities else formats.as_recorded
        share = f"the {self.site.words.on_scale(self.in_use.model, 'top')} {formats.short_percent(self.facts.flag_top)}"
        own = form(self.facts.threshold) if math.isnan(self.facts.flag_top) else share
        return [own if threshold is None else form(threshold) for threshold in self._rows]

    @cached_property
    def snoozes(self) -> list[str]:
        return [
            formats.with_unit(formats.as_recorded(hours, 4), "hours") if hours else "none" for hours in self._rows[None]
        ]

    @property
    def start(self) -> tuple[int, int]:
        return list(self._rows).index(None), list(self._rows[None]).index(self.in_use.snooze_hours)

    @property
    def start_key(self) -> str:
        return "{} {}".format(*self.start)

    @cached_property
    def choices(self) -> list[Choice]:
        return [
            Choice(f"{at} {place}", self.thresholds[at], self.snoozes[place], _by_group(rows))
            for at, by_snooze in enumerate(self._rows.values())
            for place, rows in enumerate(by_snooze.values())
        ]

    @property
    def attributes(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for attribute, group in self.in_use.groups:
            if attribute != EVERYONE:
                groups[attribute].append(group)
        return groups

    def curve(self, snooze: int) -> tuple[list[Point], list[str]]:
        """Returns the thresholds at one snooze as points, and the labels of the axis of alerts."""
        shown = [
            own for own in self.choices[snooze :: len(self.snoozes)] if own.whole.load.is_known and own.whole.found
        ]
        most = max((own.whole.load.value for own in shown), default=0) or 1
        unit = 10 ** math.floor(math.log10(most / 4))
        end = 4 * next(step * unit for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if 4 * step * unit >= most)
        points = [
            Point(own.key, round(100 * own.whole.load.value / end, 1), round(100 * (1 - own.whole.caught.value), 1))
            for own in shown
        ]
        return points, [formats.as_recorded(end * tick / 4) for tick in range(5)]

    @property
    def choices_table(self) -> Table:
        rows = [
            [
                formats.upper_first(own.threshold) + (" (in use)" if own.key == self.start_key else ""),
                own.snooze,
                formats.percent(own.whole.caught.value),
                *(formats.roughly(figure.value) for figure in (own.whole.lead, own.whole.load, own.whole.per_case)),
            ]
            for own in self.choices
        ]
        return Table(["Threshold", "Snooze", *group_table(self.site, self.in_use).headers[1:5]], rows, naming=2)

    @property
    def margin(self) -> float:
        """The chance of less warning that is large enough to matter."""
        return 1 / (1 + math.exp(-self.site.study.materiality.shift))

    @property
    def lateness(self) -> list[LateWarning]:
        return self.site.rows(LateWarning, model=self.in_use.model)

    def horizons(self, *, by_group: bool) -> Table:
        rows = []
        for row in self.site.rows(Horizon, model=self.in_use.model, controls=Controls.SAME_HOUR):
            keys = {name: getattr(row, name) for name in ("model", "attribute", "group", "hours")}
            usual = self.site.one(Horizon, controls=Controls.WHOLE_STAY, **keys)
            if (row.attribute != EVERYONE) == by_group and not math.isnan(usual.auroc):
                name = [self.site.words.group_with_attribute(row.attribute, row.group)] if by_group else []
                ahead = f"{row.hours:g} hours" if row.hours else "Up to the event"
                areas = [formats.with_interval(own.auroc, own.low, own.high, formats.fixed) for own in (row, usual)]
                rows.append([*name, ahead, areas[0], formats.count(row.cases), areas[1], formats.count(usual.cases)])
        headers = ["Ahead by", "AUROC, at the same hour", "Cases", "AUROC, against whole stays", "Cases"]
        return Table(["Group", *headers] if by_group else headers, rows, naming=1 + by_group)


def alerts_path(site: Site, model: str) -> str:
    has_page = site.has(KIND.name) and model in site.study.timed_models
    return f"alerts/{site.stems[model]}.html" if has_page else ""


def detail(site: Site, row: Conclusion) -> Detail:
    in_use = alerts_in_use(site, row.model)
    assert in_use is not None
    own = in_use.groups.get((row.attribute, row.group), Alerts())
    test = site.row(LateWarning, model=row.model, attribute=row.attribute, group=row.group)
    say, later = site.sentences("alerts"), test.later if test else math.nan
    hours = say.hours_of_warning(row, own.lead, in_use.whole.lead)
    captions = "of their cases get less warning than another patient’s case", "would, with no gap"
    picture = SideBySide.of(later, 0.5, captions, hours)
    return Detail(say.late(row, hours, later), in_use.path and f"{in_use.path}#late", picture)


def files(site: Site) -> Iterator[File]:
    for model in site.study.timed_models:
        if in_use := alerts_in_use(site, model):
            late = [replace(line, path="") for line in site.findings(model) if line.kind == Kind.LATE_WARNING]
            view, groups = AlertsView(site, in_use), group_table(site, in_use)
            yield site.page("alerts.html", in_use.path, model=model, view=view, groups=groups, late=late)


KIND = PageKind("alerts", "Alerts", Section.MODELS, "", files, AlertChoice, announced=False, model_path=alerts_path)
