"""Would other training data change the result? One page for each pair of groups and each learner."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property, partial

from generator.audits.training_data.tables import (
    Advice,
    Claim,
    ClaimVerdict,
    TrainingAdvice,
    TrainingClaim,
    TrainingDesign,
    TrainingPerformance,
    TrainingStability,
    TrainingValue,
)
from generator.core import formats
from generator.core.metrics import METRICS
from generator.pages.figures import Axis, Figure, Line, Table, line_figure
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import File, Headline, PageKind, Site, TableRow

LEARNERS = {
    "xgboost": "gradient boosting",
    "logistic": "logistic regression",
    "forest": "random forest",
    "naive_bayes": "naive Bayes",
    "network": "neural network",
    "lstm": "LSTM",
}
MOST_NOTES = 2
EVEN_MIX = 0.5
# A mix that is this near to a group's own data in AUROC has the gain in hand.
NEAR_AUROC = 0.01


class Lesson(StrEnum):
    """This is the page's answer, which is about one of the two groups."""

    NEEDED_FOR_RISK = auto()
    NEEDED_FOR_RANKING = auto()
    STAYS_BEHIND = auto()
    MATTERS_LITTLE = auto()
    UNCLEAR = auto()


@dataclass(frozen=True)
class Experiment:
    """An experiment is one learner's refits for one pair of groups."""

    site: Site
    advice: TrainingAdvice
    path: str

    @property
    def pair(self) -> dict[str, str]:
        return {"attribute": self.advice.attribute, "group": self.advice.group, "against": self.advice.against}

    @property
    def groups(self) -> list[str]:
        return [self.advice.group, self.advice.against]

    @property
    def learner(self) -> str:
        return LEARNERS[self.advice.learner]

    @cached_property
    def design(self) -> dict[str, TrainingDesign]:
        return {row.patients: row for row in self.site.rows(TrainingDesign, **self.pair)}

    def rows(self, table: type[TableRow], **where: object) -> list[TableRow]:
        return self.site.rows(table, **self.pair, learner=self.advice.learner, **where)

    def name(self, group: str) -> str:
        return self.site.words.patients(self.advice.attribute, group)

    def other(self, group: str) -> str:
        return self.advice.against if group == self.advice.group else self.advice.group

    @cached_property
    def focus(self) -> str:
        """The advice is about this group."""
        return self.advice.recruit or self.advice.behind or self.rows(TrainingClaim, smaller=True)[0].patients

    @cached_property
    def verdicts(self) -> dict[Claim, ClaimVerdict]:
        return {row.claim: row.verdict for row in self.rows(TrainingClaim, patients=self.focus)}

    def shown(self, claim: Claim) -> list[str]:
        return [row.patients for row in self.rows(TrainingClaim, claim=claim, verdict=ClaimVerdict.SHOWN)]

    @property
    def lesson(self) -> Lesson:
        if self.advice.recruit:
            return Lesson.NEEDED_FOR_RISK if self.focus in self.shown(Claim.LEVEL) else Lesson.NEEDED_FOR_RANKING
        if self.advice.behind:
            return Lesson.STAYS_BEHIND
        return Lesson.MATTERS_LITTLE if self.advice.advice == Advice.MIX_MATTERS_LITTLE else Lesson.UNCLEAR

    def curve(self, group: str, metric: str) -> list[TrainingPerformance]:
        """Returns a group's results, from none of its own data to nothing else."""
        rows = self._points(group, metric)
        return rows if group == self.advice.group else rows[::-1]

    @property
    def best_auroc(self) -> float:
        return max(row.estimate for row in self.curve(self.focus, "auroc"))

    @property
    def rival_auroc(self) -> float:
        patients = self.other(self.focus)
        return self.rows(TrainingPerformance, patients=patients, metric="auroc", share=EVEN_MIX)[0].estimate

    @cached_property
    def today(self) -> TrainingPerformance:
        """This is the result that the advice rests on, under the mix nearest to the cohort's."""
        rows = self.curve(self.focus, "mean_risk" if self.lesson == Lesson.NEEDED_FOR_RISK else "auroc")
        return min(rows, key=lambda row: abs(row.share - self.design[self.advice.group].share_today))

    @property
    def share_to_keep(self) -> float | None:
        """This is the group's share today, if that has nearly all that its own data can give."""
        today = self.today
        near = NEAR_AUROC if today.metric == "auroc" else self.site.study.materiality.points * today.estimate
        if abs(today.estimate - self.curve(self.focus, today.metric)[-1].estimate) >= near:
            return None
        return today.share if self.focus == self.advice.group else 1 - today.share

    @property
    def other_needs_own_data(self) -> bool:
        return self.other(self.focus) in self.shown(Claim.LEVEL) + self.shown(Claim.RANKING)

    @property
    def arbitrary(self) -> dict[str, float]:
        """Each group has this share of arbitrary flags under an even mix, unless either is hidden."""
        shares = {row.patients: row.arbitrary for row in self.rows(TrainingStability, share=EVEN_MIX)}
        return {} if any(map(formats.is_absent, shares.values())) else shares

    @property
    def per(self) -> int:
        """The group's cases are counted among this many patients."""
        risks = self.curve(self.focus, "mean_risk")
        return formats.per(self.design[self.focus].test_rate, risks[0].estimate, risks[-1].estimate)

    def picture(self) -> SideBySide | None:
        """Only an answer that is shown is drawn."""
        words, own, other = self.site.words, self.name(self.focus), self.name(self.other(self.focus))
        ordered = f"pairs of {own} are put in the right order"
        if self.lesson == Lesson.NEEDED_FOR_RISK:
            had = f"{words.rows_of(own)} {words.had_outcome(self.advice.model)}"
            without = self.curve(self.focus, "mean_risk")[0].estimate
            return SideBySide.of(self.design[self.focus].test_rate, without, (had, "are predicted without their data"))
        if self.lesson == Lesson.NEEDED_FOR_RANKING:
            aurocs = self.curve(self.focus, "auroc")
            return SideBySide.of(aurocs[-1].estimate, aurocs[0].estimate, (f"{ordered} with their data", "without it"))
        if self.lesson == Lesson.STAYS_BEHIND:
            return SideBySide.of(self.best_auroc, self.rival_auroc, (f"{ordered}, at best", f"pairs of {other}"))
        return None

    def level(self) -> Figure:
        lines = []
        for group in self.groups:
            panel, rate = formats.upper_first(self.name(group)), self.design[group].test_rate
            # The guide's label goes on the side that the line leaves free.
            above = self._points(group, "mean_risk")[1].estimate < rate
            guide = [(share, rate, math.nan, math.nan) for share in (0, 0.3, 1)]
            lines.append(Line(panel, "observed", guide, guide=True, label_at=1, label_above=above))
            lines.append(replace(self._line(group, "mean_risk"), panel=panel))
        return self._figure(lines, Axis(METRICS["mean_risk"].label), "training_performance")

    def performance(self, metric: str) -> Figure:
        axis = Axis.plain(METRICS[metric].label, (0.5,) if metric == "auroc" else (0,))
        return self._figure(_named([self._line(group, metric) for group in self.groups]), axis, "training_performance")

    def arbitrariness(self) -> Figure:
        lines = []
        for group in self.groups:
            points = [
                (row.share, row.arbitrary, row.low, row.high) for row in self.rows(TrainingStability, patients=group)
            ]
            lines.append(Line("", group, points, self.site.colour(self.advice.attribute, group), dots=True))
        axis = Axis(f"{self.site.words.rows.capitalize()} whose flag is arbitrary")
        return self._figure(_named(lines), axis, "training_stability")

    def accuracy_table(self) -> Table:
        names = ("brier", "observed_to_expected")
        rows = [
            [group, formats.short_percent(mix[0].share), *map(_estimate, mix)]
            for group in self.groups
            for mix in zip(*(self._points(group, name) for name in names), strict=True)
        ]
        headers = [f"{METRICS[name].label} (95% interval)" for name in names]
        return Table(["Group", self._share_title, *headers], rows, naming=2)

    def value_table(self) -> Table:
        cells: dict[str, list[str]] = {}
        for row in self.rows(TrainingValue, data_from=self.advice.group):
            metric = METRICS[row.metric]
            form = formats.points if metric.is_rate else partial(formats.fixed, digits=3, signed=True)
            label = f"{metric.label}, points" if metric.is_rate else metric.label
            cells.setdefault(label, [label]).append(formats.with_interval(row.change, row.low, row.high, form))
        headers = [f"Change for {self.name(group)} (95% interval)" for group in self.groups]
        return Table(["Measure", *headers], list(cells.values()))

    def consistency_table(self) -> Table:
        own, others = (self.rows(TrainingStability, patients=group) for group in self.groups)
        rows = [
            [
                formats.short_percent(one.share),
                *map(
                    formats.fixed,
                    (one.self_consistency, other.self_consistency, one.ks, one.ks_by_chance, one.wasserstein),
                ),
            ]
            for one, other in zip(own, others, strict=True)
        ]
        means = [f"Self-consistency, {self.name(group)}" for group in self.groups]
        return Table([self._share_title, *means, "KS distance", "KS by chance alone", "Wasserstein distance"], rows)

    @property
    def _share_title(self) -> str:
        return f"Training data from {self.name(self.advice.group)}"

    def _points(self, group: str, metric: str) -> list[TrainingPerformance]:
        return self.rows(TrainingPerformance, patients=group, metric=metric)

    def _line(self, group: str, metric: str) -> Line:
        rows, colour = self._points(group, metric), self.site.colour(self.advice.attribute, group)
        spreads = [formats.span(row.spread_low, row.spread_high, METRICS[metric].form) for row in rows]
        points = [(row.share, row.estimate, row.low, row.high) for row in rows]
        return Line("", group, points, colour, dots=True, notes={"Spread of single models": spreads})

    def _figure(self, lines: list[Line], axis: Axis, source: str) -> Figure:
        shares = Axis(self._share_title, formats.short_percent, include=(0, 1))
        return line_figure(lines, shares, axis, source, heading="Group")


def _named(lines: list[Line]) -> list[Line]:
    """Names the upper of two lines above it, and the lower one below it."""
    upper = max(lines, key=lambda line: sum(point[1] for point in line.points))
    return [replace(line, label_at=3 if line is upper else 1, label_above=line is upper) for line in lines]


def _estimate(row: TrainingPerformance) -> str:
    return formats.with_interval(row.estimate, row.low, row.high, partial(formats.fixed, digits=3))


def experiments(site: Site) -> list[Experiment]:
    return [
        Experiment(site, row, f"training-data/{place + 1}.html" if place else KIND.path)
        for place, row in enumerate(site.rows(TrainingAdvice))
    ]


def files(site: Site) -> Iterator[File]:
    found = experiments(site)
    refused = [row for row in site.rows(TrainingDesign) if row.reason and row.patients == row.group]
    for trial in found:
        yield site.page(
            "training-data.html",
            trial.path,
            trial=trial,
            pairs={other.path: " and ".join(other.groups) for other in found if other.learner == trial.learner},
            siblings=[other for other in found if other.pair == trial.pair and other is not trial],
            levelled=trial.shown(Claim.LEVEL),
            ranked=trial.shown(Claim.RANKING),
            refused=refused,
        )
    if not found:
        yield site.page("training-data.html", KIND.path, trial=None, refused=refused)


def notes(site: Site) -> list[Headline]:
    """Returns a note for each pair: that of the first learner with something to act on."""
    say, lines = site.sentences("training"), dict[tuple[str, ...], Headline]()
    for trial in experiments(site):
        if trial.advice.recruit or trial.advice.behind:
            line = Headline("training", say.title(trial), say.text(trial), trial.path, trial.advice.model)
            lines.setdefault(tuple(trial.pair.values()), line)
    return list(lines.values())[:MOST_NOTES]


KIND = PageKind("training-data", "Training data", Section.WIDER, "training-data.html", files, TrainingAdvice, notes)
