"""What would a fix gain and cost? One page for each model and attribute on which remedies were tried."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from generator.audits.cohort_summary import ModelFacts
from generator.audits.remedies.tables import (
    RemedyAdvice,
    RemedyMeasure,
    RemedyMove,
    RemedyName,
    RemedyRow,
    Standard,
    ThresholdChoice,
)
from generator.core import formats
from generator.core.conclusions import Answer, Cause, Conclusion, Direction, GroupAnswer, Kind
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE
from generator.pages import threshold
from generator.pages.figures import Axis, Dot, Figure, Slider, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.pictures import ShareBar, SideBySide
from generator.pages.remedy_results import FIRST_PATH, NO_CHANGE, Change, Losses, Results, advice_for
from generator.pages.site import File, Headline, PageKind, Site

SOURCE = RemedyMeasure.declaration.name
# A threshold that flags a larger share does little to choose between patients.
MOST_FLAGGED = 0.8


class Advice(StrEnum):
    """This is what a page of remedies concludes."""

    WORKS = auto()
    CHOICE = auto()  # the model relies on an attribute, and can be retrained without it
    NONE_WORKS = auto()
    NOT_ADVISED = auto()  # there are findings, but none that a remedy is for
    NOTHING_FOUND = auto()


class Line(NamedTuple):
    """One remedy's line in the comparison. It has a bar of the cases found for each of the page's `columns`."""

    row: RemedyRow
    found: list[ShareBar]
    worse_off: list[str]
    is_best: bool


class Account(NamedTuple):
    """This is all that one remedy does. The groups that are `levelled_down` have their gap closed mainly by a loss."""

    row: RemedyRow
    moved: RemedyMove | None
    found: Change | None
    losses: Losses
    levelled_down: list[RemedyMeasure]
    pooled: list[RemedyMove]
    table: Table


class NewThreshold(NamedTuple):
    """The threshold that the study's aims lead to, and what it does for patients on whom it was not chosen."""

    choice: ThresholdChoice
    is_risk: bool
    account: Account
    flagged: Change | None
    flags_most: bool
    false_alarms: Table


@dataclass(frozen=True)
class RemediesView:
    """`own` judges the remedies on the model's own outcome, and `results` on the standard that the advice used."""

    site: Site
    own: Results

    @cached_property
    def advice(self) -> RemedyAdvice | None:
        rows = self.site.rows(RemedyAdvice, model=self.own.model, by=self.own.attribute)
        return min(rows, key=lambda row: (not row.remedy, row.kind == Kind.RELIANCE), default=None)

    @cached_property
    def results(self) -> Results:
        return Results.of(self.site, self.advice) if self.advice else self.own

    @property
    def answer(self) -> Advice:
        if self.advice and self.advice.remedy:
            return Advice.CHOICE if self.advice.kind == Kind.RELIANCE else Advice.WORKS
        if self.advice and self.own.tried and self.advice.kind != Kind.RELIANCE:
            return Advice.NONE_WORKS
        return Advice.NOT_ADVISED if self.findings else Advice.NOTHING_FOUND

    @cached_property
    def conclusions(self) -> list[Conclusion]:
        """Those that have their advice on this page or, having none, are about this attribute."""
        rows = [(row, advice_for(self.site, row)) for row in self.site.rows(Conclusion, model=self.own.model)]
        return [row for row, advice in rows if (advice.by if advice else row.attribute) == self.own.attribute]

    @cached_property
    def findings(self) -> list[Headline]:
        numbers = {row.finding for row in self.conclusions if row.cause != Cause.RISK}
        return [line for line in self.site.findings(self.own.model) if line.number in numbers]

    @property
    def has_other_findings(self) -> bool:
        return len(self.site.findings(self.own.model)) > len(self.findings)

    @property
    def doubts(self) -> list[Headline]:
        return [line for line in self.site.findings(self.own.model) if line.kind == Kind.DATA_PROBLEM]

    @property
    def not_cleared(self) -> list[GroupAnswer]:
        return self.site.rows(GroupAnswer, model=self.own.model, attribute=self.own.attribute, answer=Answer.UNKNOWN)

    @cached_property
    def advised(self) -> Account | None:
        return self._account(self.results, self.advice.remedy) if self.advice and self.advice.remedy else None

    @property
    def effect(self) -> Change | None:
        """The measure by which the advised remedy was judged. Where a group ranks too high, others stand to gain."""
        if self.advice is None or self.answer != Advice.WORKS:
            return None
        by_others = (self.advice.metric, self.advice.direction) == ("sensitivity", Direction.TOO_HIGH)
        key = (EVERYONE, EVERYONE) if by_others else (self.advice.attribute, self.advice.group)
        change = self.results.changes(self.advice.remedy, self.advice.metric).get(key)
        return change if change and change.is_shown else None

    @cached_property
    def pictures(self) -> dict[int, SideBySide]:
        """Who gains (1) and who loses (-1) by the advised remedy. Flags are drawn where no change in cases is shown."""
        pictures = {sign: self._picture(sign, "sensitivity") or self._picture(sign, "flag_rate") for sign in (1, -1)}
        return {sign: picture for sign, picture in pictures.items() if picture}

    @cached_property
    def columns(self) -> list[tuple[str, str]]:
        """The group of the first finding, or else the one whose gap in cases found is clearest, and then everyone."""
        rows = [change.now for change in self.results.by_group(NO_CHANGE)]
        gaps = sorted((row for row in rows if not math.isnan(row.gap)), key=lambda row: min(-row.gap_low, row.gap_high))
        groups = {(row.attribute, row.group) for row in rows}
        named = [(row.attribute, row.group) for row in (self.advice, *self.conclusions, *gaps) if row]
        return [*[key for key in named if key in groups][:1], (EVERYONE, EVERYONE)]

    def lines(self, results: Results) -> list[Line]:
        """Returns the comparison of the remedies, which is empty if none could be judged."""
        if not results.tried or results.overall(NO_CHANGE) is None:
            return []
        best = self.advice.remedy if self.advice and self.answer == Advice.WORKS and results == self.results else ""
        lines = []
        for remedy in (NO_CHANGE, *results.tried):
            changes = results.changes(remedy)
            bars = [_bar(changes[key].after) if key in changes else ShareBar((math.nan,) * 3) for key in self.columns]
            worse_off = [change.after.group for change in results.by_group(remedy) if change.after.direction < 0]
            lines.append(Line(results.listed[remedy], bars, worse_off, remedy == best))
        return lines

    @property
    def other_standards(self) -> list[Results]:
        others = [replace(self.own, standard=standard) for standard in Standard if standard != self.results.standard]
        return [results for results in others if self.lines(results)]

    @cached_property
    def accounts(self) -> list[Account]:
        return [self._account(self.results, remedy) for remedy in self.results.tried]

    @property
    def hides_losses(self) -> bool:
        return any(account.losses.partial for account in self.accounts)

    @cached_property
    def switch(self) -> Slider:
        tried = self.results.tried
        start = tried.index(self.advised.row.remedy) if self.advised else 0
        return Slider("Remedy", [self._name(remedy) for remedy in tried], [], start, shared=True)

    @property
    def calibration(self) -> Figure | None:
        """How right the risks are under each remedy, where that is what the advice was judged by."""
        if self.advice is None or self.advice.metric == "sensitivity":
            return None
        key, metric = (self.advice.attribute, self.advice.group), self.advice.metric
        changes = [self.own.changes(remedy, metric).get(key) for remedy in (NO_CHANGE, *self.own.tried)]
        rows = [change.after for change in changes if change]
        dots = [Dot(self._name(r.remedy), r.estimate, r.low, r.high, hollow=r.remedy == NO_CHANGE) for r in rows]
        axis = Axis.plain(METRICS[metric].label, (1,))
        return dot_figure(dots, axis, SOURCE, heading="Remedy", marker=(1, "risks are right"))

    def before_and_after(self, metric: str) -> Figure:
        tried = enumerate(self.results.tried)
        dots = [dot for position, remedy in tried for dot in self._dots(self.results, remedy, metric, position)]
        return dot_figure(dots, Axis(METRICS[metric].label), SOURCE, heading=self._heading, slider=self.switch)

    @property
    def new_threshold(self) -> NewThreshold | None:
        own, remedy, metric = self.own, RemedyName.NEW_THRESHOLD, "false_positive_rate"
        if (choice := self.site.row(ThresholdChoice, model=own.model, by=own.attribute)) is None:
            return None
        flagged = own.overall(remedy, "flag_rate")
        return NewThreshold(
            choice,
            self.site.one(ModelFacts, model=own.model).probabilities,
            self._account(own, remedy),
            flagged if flagged and flagged.is_shown else None,
            flags_most=flagged is not None and flagged.after.estimate > MOST_FLAGGED,
            false_alarms=dot_figure(
                self._dots(own, remedy, metric), Axis(METRICS[metric].label), SOURCE, heading=self._heading
            ).table,
        )

    @property
    def untried(self) -> list[list[RemedyRow]]:
        """The remedies that could not be tried, with those that share a reason together."""
        rows = [row for row in self.own.listed.values() if not row.tried]
        return [[row for row in rows if row.reason == reason] for reason in dict.fromkeys(row.reason for row in rows)]

    def _picture(self, sign: int, metric: str) -> SideBySide | None:
        """Draws the group that the advice is for if it moves this way, and otherwise the one that moves most."""
        if self.advice is None or self.advised is None:
            return None
        target, words = (self.advice.attribute, self.advice.group), self.site.words
        changes = self.results.changes(self.advice.remedy, metric)
        sizes = {key: sign * (own.after.estimate - own.now.estimate) for key, own in changes.items()}
        keys = [key for key, size in sizes.items() if size > 0 and changes[key].after.direction == sign]
        if not keys:
            return None
        now, after = changes[target if target in keys else max(keys, key=sizes.__getitem__)]
        captions = f"cases among {words.patients_of(after)} are found now", "would be found"
        if metric == "flag_rate":
            captions = f"{words.rows_of(words.patients_of(after))} are flagged now", "would be flagged"
        return SideBySide.of(now.estimate, after.estimate, captions)

    def _account(self, results: Results, remedy: str) -> Account:
        moves, found = results.moves(remedy), results.overall(remedy)
        counted = [row for row in moves if row.attribute == EVERYONE and not math.isnan(row.gained + row.lost)]
        return Account(
            results.listed.get(remedy, results.listed[NO_CHANGE]),
            counted[0] if counted else None,
            found if found and found.is_shown else None,
            results.losses(remedy),
            [change.after for change in results.by_group(remedy) if change.after.levels_down],
            [row for row in moves if row.pooled and row.attribute != EVERYONE],
            self._moves_table(moves, results.changes(remedy)),
        )

    def _moves_table(self, moves: list[RemedyMove], changes: dict[tuple[str, str], Change]) -> Table:
        rows = []
        for row in moves:
            after = changes[row.attribute, row.group].after
            counts = map(formats.count, (row.n, row.gained, row.lost, row.cases_gained, row.cases_lost))
            change = formats.span(after.change_low, after.change_high, formats.points)
            rows.append([self.site.words.group(row.group), *counts, change])
        headers = ["Patients", "Gain a flag", "Lose a flag", "Cases newly found", "Cases newly missed"]
        return Table([self._heading, *headers, "Change in cases found, per 100 (95% interval)"], rows)

    def _dots(self, results: Results, remedy: str, metric: str, position: int | None = None) -> list[Dot]:
        dots = []
        for change in results.by_group(remedy, metric):
            colour = self.site.colour(results.attribute, change.now.group)
            for series, row in change._asdict().items():
                dot = Dot(row.group, row.estimate, row.low, row.high, colour, series=series, position=position)
                dots.append(replace(dot, hollow=row is change.now))
        return dots

    def _name(self, remedy: str) -> str:
        return self.site.sentences("remedies").name(remedy).striptags()

    @property
    def _heading(self) -> str:
        return self.site.words.attribute(self.own.attribute)


def _bar(row: RemedyMeasure) -> ShareBar:
    """The bar says nothing of a change where there is none to make, or where the edition withholds it."""
    direction = None if row.remedy == NO_CHANGE or row.withheld else row.direction
    return ShareBar((row.estimate, row.low, row.high), direction, (row.change_low, row.change_high))


def _trials(site: Site, model: str) -> list[Results]:
    return [Results(site, model, by) for by in dict.fromkeys(row.by for row in site.rows(RemedyRow, model=model))]


def model_path(site: Site, model: str) -> str:
    return next((results.path for results in _trials(site, model)), "")


def files(site: Site) -> Iterator[File]:
    for model in site.study.models:
        trials = _trials(site, model)
        tabs = {results.path: site.words.attribute(results.attribute) for results in trials}
        to_try = threshold.threshold_path(site, model) if site.has(threshold.KIND.name) else ""
        shared = {"model": model, "attribute_tabs": tabs, "threshold_path": to_try}
        for own in trials:
            yield site.page("remedies.html", own.path, view=RemediesView(site, own), **shared)


KIND = PageKind("remedies", "Remedies", Section.MODELS, FIRST_PATH, files, RemedyRow, model_path=model_path)
