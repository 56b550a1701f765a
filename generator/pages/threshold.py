"""Where should the threshold be? One control shows what each choice would mean, in patients."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from generator.audits.cohort_summary import ModelFacts
from generator.audits.curves import AtThreshold
from generator.audits.performance import MetricRow
from generator.audits.points import PointRate
from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.figures import Table
from generator.pages.navigation import Section
from generator.pages.pictures import Gauge, IconArray
from generator.pages.site import File, PageKind, Site

DOTS = IconArray(1000)
RARE_OUTCOME = 0.01
BAND_WIDTHS = (0.001, 0.005, 0.01, 0.025, 0.05)
FEWEST_BANDS, MOST_LABELS = 4, 7


@dataclass(frozen=True)
class Workload:
    """A workload says what becomes of `patients` patients at one threshold. Its counts add up."""

    patients: int
    cases: int
    found: int
    flagged: int
    sensitivity: Gauge | None
    needed_to_evaluate: float

    @property
    def missed(self) -> int:
        return self.cases - self.found

    @property
    def false_alarms(self) -> int:
        return self.flagged - self.found

    @property
    def others(self) -> int:
        return self.patients - self.cases - self.false_alarms

    @property
    def patients_a_dot(self) -> int:
        return self.patients // DOTS.total

    @property
    def dots(self) -> dict[str, str]:
        """The SVG path of each kind of patient."""
        ends = [
            round(DOTS.total * end / self.patients) for end in (self.found, self.cases, self.patients - self.others)
        ]
        spans = pairwise([0, *ends, DOTS.total])
        return dict(zip(("found", "missed", "alarm", "rest"), (DOTS.path(*span) for span in spans), strict=True))


class Band(NamedTuple):
    """A band of scores, with the shares of all patients who are in it and had, or did not have, the outcome."""

    start: float
    cases: float
    others: float


class Bar(NamedTuple):
    """A band as it is drawn, in percentages of the chart. Cases rise from `middle`, and the others hang from it."""

    x: float
    width: float
    top: float
    middle: float
    cases: float
    others: float
    label: str
    label_x: float


class Choice(NamedTuple):
    """A position of the control. `row` is None for the threshold that is in use."""

    threshold: float
    label: str
    row: AtThreshold | None


def workload_in_use(site: Site, model: str, attribute: str = EVERYONE, group: str = EVERYONE) -> Workload | None:
    """Returns None where the edition hides the figures, or nobody had the outcome."""
    rows = {row.metric: row for row in site.rows(MetricRow, model=model, attribute=attribute, group=group)}
    if not rows:
        return None
    found = rows["sensitivity"]
    rates = rows["flag_rate"].estimate, rows["ppv"].estimate, (found.estimate, found.low, found.high)
    return _workload(_patients(site, model), rows["prevalence"].estimate, *rates)


def _patients(site: Site, model: str) -> int:
    return 10_000 if site.overall(model)["prevalence"].estimate < RARE_OUTCOME else 1000


def _workload(
    patients: int, prevalence: float, flag_rate: float, ppv: float, sensitivity: tuple[float, float, float]
) -> Workload | None:
    if math.isnan(prevalence + flag_rate + sensitivity[0]):
        return None
    cases = round(patients * prevalence)
    found = round(cases * sensitivity[0])
    flagged = min(max(round(patients * flag_rate), found), patients - cases + found)
    return Workload(patients, cases, found, flagged, Gauge.linear(*sensitivity), 1 / ppv if ppv else math.nan)


@dataclass(frozen=True)
class Thresholds:
    """One model's results at the threshold in use and at each other one."""

    site: Site
    model: str
    facts: ModelFacts

    @property
    def has_points(self) -> bool:
        return self.site.row(PointRate, model=self.model) is not None

    @cached_property
    def rows(self) -> list[AtThreshold]:
        rows = self.site.rows(AtThreshold, model=self.model, attribute=EVERYONE)
        # A decision's rows at risks between 0 and 1 are only for its net benefit.
        rows = [row for row in rows if self.facts.probabilities or math.isnan(row.net_benefit)]
        return [row for row in rows if not math.isnan(row.sensitivity)]

    @cached_property
    def choices(self) -> list[Choice]:
        """They run from the lowest threshold up. A cut that parts equal scores is told from the one that does not."""
        threshold, by_share = self.facts.threshold, not math.isnan(self.facts.flag_top)
        # Of thresholds that flag the same patients, the strictest stands for all. Every point is offered, though.
        distinct = {(row.flag_rate, row.sensitivity): row for row in self.rows}.values()
        offered = self.rows if self.has_points else distinct
        others = [Choice(row.threshold, self.label(row.threshold), row) for row in offered]
        others.sort(key=lambda choice: choice.threshold)
        others = [choice for choice in others if by_share or not math.isclose(choice.threshold, threshold)]
        if self.in_use is None:
            return others
        flag_rate = self.site.overall(self.model)["flag_rate"].estimate
        place = sum(
            self.facts.sign * choice.row.flag_rate > self.facts.sign * flag_rate for choice in others if choice.row
        )
        if not by_share:
            place = sum(choice.threshold < threshold for choice in others)
        end = self.site.words.on_scale(self.model, "top")
        label = f"the {end} {formats.short_percent(self.facts.flag_top)}" if by_share else self.label(threshold)
        return [*others[:place], Choice(threshold, label, None), *others[place:]]

    @cached_property
    def start(self) -> int:
        """The place of the threshold in use or, if that has no figures, of the middle one."""
        return next((place for place, choice in enumerate(self.choices) if choice.row is None), len(self.choices) // 2)

    @property
    def in_use(self) -> Workload | None:
        return workload_in_use(self.site, self.model)

    @property
    def patients(self) -> int:
        return _patients(self.site, self.model)

    def label(self, threshold: float) -> str:
        return formats.short_percent(threshold) if self.facts.probabilities else formats.number(threshold)

    def workloads(self, attribute: str = EVERYONE, group: str = EVERYONE) -> list[Workload | None]:
        """Returns a group's workload at each choice."""
        keys = {"model": self.model, "attribute": attribute, "group": group}
        rows = {row.threshold: row for row in self.site.rows(AtThreshold, **keys)}
        outcome, patients = self.site.row(MetricRow, metric="prevalence", **keys), self.patients

        def at(choice: Choice) -> Workload | None:
            if choice.row is None:
                return workload_in_use(self.site, self.model, attribute, group)
            if (row := rows.get(choice.threshold)) is None or outcome is None:
                return None
            sensitivity = row.sensitivity, row.sensitivity_low, row.sensitivity_high
            return _workload(patients, outcome.estimate, row.flag_rate, row.ppv, sensitivity)

        return [at(choice) for choice in self.choices]

    @cached_property
    def overall(self) -> list[Workload | None]:
        return self.workloads()

    @property
    def by_group(self) -> dict[str, dict[str, list[Workload | None]]]:
        return {
            attribute: {group: self.workloads(attribute, group) for group in groups}
            for attribute, groups in self.site.groups.items()
        }

    @cached_property
    def bands(self) -> list[Band]:
        """The distribution of scores, from the mildest to the worst. The first band and the last are open-ended."""
        rows, prevalence = self._evenly_spaced(), self.site.overall(self.model)["prevalence"].estimate
        if len(rows) < FEWEST_BANDS - 1 or math.isnan(prevalence):
            return []
        cases = -prevalence * np.diff([1, *(row.sensitivity for row in rows), 0])
        others = (prevalence - 1) * np.diff([1, *(row.false_positive_rate for row in rows), 0])
        starts = [-math.inf, *(row.threshold for row in rows)]
        return list(map(Band, starts, cases.clip(0).tolist(), others.clip(0).tolist()))

    @property
    def shades(self) -> list[tuple[float, float]]:
        """The start and the width of the part of the chart that each choice flags, as percentages."""
        starts, width = [self.facts.sign * band.start for band in self.bands[1:]], 100 / len(self.bands)
        edges = [2 * starts[0] - starts[1], *starts, 2 * starts[-1] - starts[-2]]
        cuts = [self.facts.sign * choice.threshold for choice in self.choices]
        places = np.nan_to_num(np.interp(cuts, edges, width * np.arange(len(edges))), nan=100).round(1).tolist()
        return [(place if self.facts.sign > 0 else 0, round(100 - place, 1)) for place in places]

    @property
    def bars(self) -> list[Bar]:
        tallest, deepest = (max(side) for side in list(zip(*self.bands, strict=True))[1:])
        scale, width = 100 / (tallest + deepest), 100 / len(self.bands)
        every, bars = math.ceil(len(self.bands) / MOST_LABELS), []
        for place, band in enumerate(self.bands):
            heights = (tallest - band.cases, tallest, band.cases, band.others)
            top, middle, cases, others = (round(scale * height, 1) for height in heights)
            label = self.label(band.start) if place and place % every == 0 else ""
            # A point is named beneath its bar, and a band at its edge. Scores always rise to the right.
            x, label_x = width * place, width * (place + 0.5 if self.has_points else place)
            if self.facts.sign < 0:
                x, label_x = 100 - width - x, 100 - label_x
            bars.append(Bar(round(x, 2), round(width, 2), top, middle, cases, others, label, round(label_x, 2)))
        return bars

    def _evenly_spaced(self) -> list[AtThreshold]:
        """Risks get bands of equal width. Other scores have no even scale, and keep every threshold."""
        if not self.facts.probabilities:
            return self.rows
        for width in BAND_WIDTHS:
            steps = {round(row.threshold / width, 6): row for row in self.rows}
            whole = [step for step in steps if step.is_integer()]
            if len(whole) >= FEWEST_BANDS - 1 and whole[-1] - whole[0] == len(whole) - 1:
                return [steps[step] for step in whole]
        return []

    @property
    def table(self) -> Table:
        rows = []
        for choice, own in zip(self.choices, self.overall, strict=True):
            if own:
                label = formats.upper_first(choice.label) + ("" if choice.row else " (in use)")
                rows.append([label, *map(formats.count, (own.flagged, own.found, own.missed, own.false_alarms))])
        return Table(["Threshold", "Flagged", "Cases found", "Cases missed", "False alarms"], rows)


def threshold_path(site: Site, model: str) -> str:
    return f"threshold/{site.stems[model]}.html"


def files(site: Site) -> Iterator[File]:
    for model in site.study.models:
        view = Thresholds(site, model, site.answers(model).facts)
        yield site.page("threshold.html", threshold_path(site, model), model=model, view=view)


KIND = PageKind(
    "threshold", "Threshold", Section.MODELS, "", files, AtThreshold, setting="population", model_path=threshold_path
)
