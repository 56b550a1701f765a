"""Would other training data change the result? One page for each pair of groups and each learner."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from generator.core import formats
from generator.core.metrics import METRICS
from generator.pages.figures import Axis, Dot, Figure, Line, Table, dot_figure, line_figure
from generator.pages.navigation import Section
from generator.pages.site import File, Headline, PageKind, Site

LEARNERS = {
    "xgboost": "gradient boosting",
    "logistic": "logistic regression",
    "forest": "random forest",
    "naive_bayes": "naive Bayes",
    "network": "neural network",
    "lstm": "LSTM",
}
MOST_NOTES = 2


@dataclass(frozen=True)
class Experiment:
    """`advice` is its row of `training_advice`."""

    site: Site
    advice: Any
    path: str

    @property
    def pair(self) -> tuple[str, str, str]:
        return self.advice.attribute, self.advice.group, self.advice.against

    @property
    def groups(self) -> list[str]:
        return [self.advice.group, self.advice.against]

    @property
    def learner(self) -> str:
        return LEARNERS[self.advice.learner]

    @cached_property
    def design(self) -> dict[str, Any]:
        return {row.patients: row for row in self.site.rows("training_design", **self._keys)}

    @cached_property
    def smaller(self) -> str:
        return str(self.rows("training_claims", smaller=True)[0].patients)

    def rows(self, name: str, **where: Any) -> list[Any]:
        return self.site.rows(name, **self._keys, learner=self.advice.learner, **where)

    def name(self, group: str) -> str:
        return self.site.words.patients(self.advice.attribute, group)

    def other(self, group: str) -> str:
        return self.groups[group == self.advice.group]

    def verdict(self, group: str, claim: str) -> str:
        return str(self.rows("training_claims", patients=group, claim=claim)[0].verdict)

    def shown(self, claim: str) -> list[str]:
        return [row.patients for row in self.rows("training_claims", claim=claim, verdict="shown")]

    def curve(self, group: str, metric: str) -> list[Any]:
        """From none of the group's own data to nothing else."""
        rows = self._points(group, metric)
        return rows if group == self.advice.group else rows[::-1]

    def nearest_today(self, group: str, metric: str) -> Any:
        today = self.design[self.advice.group].share_today
        return min(self.curve(group, metric), key=lambda row: abs(row.share - today))

    def value(self, source: str, group: str, metric: str) -> Any:
        return self.rows("training_value", data_from=source, patients=group, metric=metric)[0]

    def level(self) -> Figure:
        lines = []
        for group in self.groups:
            panel, rate = formats.upper_first(self.name(group)), self.design[group].test_rate
            # The guide's label goes on the side that the line leaves free.
            above = self._points(group, "mean_risk")[1].estimate < rate
            guide = [(share, rate, math.nan, math.nan) for share in (0, 0.3, 1)]
            lines.append(Line(panel, "observed", guide, guide=True, label_at=1, label_above=above))
            lines.append(self._line(panel, group, "mean_risk"))
        return self._figure(lines, Axis(METRICS["mean_risk"].label), "training_performance")

    def performance(self, metric: str) -> Figure:
        upper = max(self.groups, key=lambda group: sum(row.estimate for row in self.curve(group, metric)))
        lines = [self._line("", group, metric, upper) for group in self.groups]
        axis = Axis.plain(METRICS[metric].label, (0.5,) if metric == "auroc" else (0,))
        return self._figure(lines, axis, "training_performance")

    def accuracy_table(self) -> Table:
        rows = [
            [group, formats.short_percent(brier.share), _estimate(brier), _estimate(ratio)]
            for group in self.groups
            for brier, ratio in zip(
                self._points(group, "brier"), self._points(group, "observed_to_expected"), strict=True
            )
        ]
        headers = [f"{METRICS[name].label} (95% interval)" for name in ("brier", "observed_to_expected")]
        return Table(["Group", self._share_title, *headers], rows, naming=2)

    def value_figure(self, metric: str) -> Figure:
        scale, dots = 100 if METRICS[metric].is_rate else 1, []
        for group in self.groups:
            row = self.value(self.advice.group, group, metric)
            change, low, high = (scale * figure for figure in (row.change, row.low, row.high))
            dots.append(Dot(group, change, low, high, self._colour(group), self.design[group].tested))
        title = f"Change in {formats.lower_first(METRICS[metric].label)}"
        axis = Axis.points(title) if scale == 100 else Axis.plain(title, form=METRICS[metric].gap_form)
        return dot_figure(dots, axis, "training_value", heading="Group", marker=(0, "no change"))

    def value_table(self) -> Table:
        cells: dict[str, list[str]] = {}
        for row in self.rows("training_value", data_from=self.advice.group):
            metric = METRICS[row.metric]
            form = formats.points if metric.is_rate else partial(formats.fixed, digits=3, signed=True)
            label = metric.label + ", points" * metric.is_rate
            cells.setdefault(label, [label]).append(formats.with_interval(row.change, row.low, row.high, form))
        headers = [f"Change for {self.name(group)} (95% interval)" for group in self.groups]
        return Table(["Measure", *headers], list(cells.values()))

    def stability(self, share: float) -> list[Any]:
        return self.rows("training_stability", share=share)

    def arbitrariness(self) -> Figure:
        rows = {group: self.rows("training_stability", patients=group) for group in self.groups}
        upper = max(self.stability(0.5), key=lambda row: row.arbitrary).patients
        lines = [
            Line("", group, [(r.share, r.arbitrary, r.low, r.high) for r in own], **self._style(group, upper))
            for group, own in rows.items()
        ]
        return self._figure(
            lines, Axis(f"{self.site.words.rows.capitalize()} whose flag is arbitrary"), "training_stability"
        )

    def consistency_table(self) -> Table:
        own, others = (self.rows("training_stability", patients=group) for group in self.groups)
        rows = [
            [
                formats.short_percent(one.share),
                *map(formats.fixed, (one.self_consistency, other.self_consistency, one.ks, one.wasserstein)),
            ]
            for one, other in zip(own, others, strict=True)
        ]
        means = [f"Self-consistency, {self.name(group)}" for group in self.groups]
        return Table([self._share_title, *means, "KS distance", "Wasserstein distance"], rows)

    @property
    def _keys(self) -> dict[str, str]:
        return dict(zip(("attribute", "group", "against"), self.pair, strict=True))

    @property
    def _share_title(self) -> str:
        return f"Training data from {self.name(self.advice.group)}"

    def _points(self, group: str, metric: str) -> list[Any]:
        return self.rows("training_performance", patients=group, metric=metric)

    def _colour(self, group: str) -> str:
        return self.site.colour(self.advice.attribute, group)

    def _style(self, group: str, upper: str | None) -> dict[str, Any]:
        place = None if upper is None else 3 if group == upper else 1
        return {"colour": self._colour(group), "dots": True, "label_at": place, "label_above": group == upper}

    def _line(self, panel: str, group: str, metric: str, upper: str | None = None) -> Line:
        rows = self._points(group, metric)
        spreads = [formats.span(row.spread_low, row.spread_high, METRICS[metric].form) for row in rows]
        points = [(row.share, row.estimate, row.low, row.high) for row in rows]
        return Line(panel, group, points, notes={"Spread of single models": spreads}, **self._style(group, upper))

    def _figure(self, lines: list[Line], axis: Axis, source: str) -> Figure:
        shares = Axis(self._share_title, formats.short_percent, include=(0, 1))
        return line_figure(lines, shares, axis, source, heading="Group")


def _estimate(row: Any) -> str:
    return formats.with_interval(row.estimate, row.low, row.high, partial(formats.fixed, digits=3))


def experiments(site: Site) -> list[Experiment]:
    return [
        Experiment(site, row, f"training-data/{place + 1}.html" if place else KIND.path)
        for place, row in enumerate(site.rows("training_advice"))
    ]


def files(site: Site) -> Iterator[File]:
    found = experiments(site)
    refused = [row for row in site.rows("training_design") if row.reason and row.patients == row.group]
    for trial in found:
        pairs = {e.path: " and ".join(e.groups) for e in found if e.learner == trial.learner}
        siblings = [e for e in found if e.pair == trial.pair]
        yield site.page("training-data.html", trial.path, trial=trial, pairs=pairs, siblings=siblings, refused=refused)
    if not found:
        yield site.page("training-data.html", KIND.path, trial=None, refused=refused)


def notes(site: Site) -> list[Headline]:
    """One for each pair: that of the first learner with something to act on."""
    say, lines = site.sentences("training"), dict[tuple[str, ...], Headline]()
    for trial in experiments(site):
        if trial.advice.recruit or trial.advice.behind:
            line = Headline("training", say.title(trial), say.text(trial), trial.path, trial.advice.model)
            lines.setdefault(trial.pair, line)
    return list(lines.values())[:MOST_NOTES]


KIND = PageKind("training-data", "Training data", Section.WIDER, "training-data.html", files, "training_advice", notes)
