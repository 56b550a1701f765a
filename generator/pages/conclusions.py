"""The table `conclusions` as the pages, the cards and the terminal tell it: a title, its figures and a next step."""

from dataclasses import replace
from itertools import groupby

from markupsafe import Markup, escape

from generator.audits.alerts.horizons import Controls, Horizon
from generator.audits.counterfactuals import Reliance
from generator.audits.performance import CalibrationCheck
from generator.core.conclusions import SATURATED, Cause, Conclusion, Direction, Finding, GroupAnswer, Kind
from generator.core.formats import is_absent
from generator.core.metrics import METRICS, Rate
from generator.core.tables import EVERYONE, PAIR
from generator.pages import alerts, care, charting, drift, hidden_groups, label_choice
from generator.pages.next_steps import next_step
from generator.pages.pictures import SideBySide
from generator.pages.population import population_path
from generator.pages.site import EXPLAINED, Detail, Headline, Site
from generator.pages.verdicts import hidden_sides

SHIFTS = (Direction.TOO_LOW, Direction.TOO_HIGH)
SPREADS = (Direction.TOO_SPREAD, Direction.TOO_NARROW)
BLANKS: dict[str, str] = {
    Direction.UNKNOWN_OUTCOMES: "have no known outcome",
    Direction.MISSING_SCORES: "have no score",
    Direction.THIN_FOLLOW_UP: "were not followed for long enough",
}
Told = tuple[Markup, SideBySide | None]


def headlines(site: Site) -> list[Headline]:
    """Returns one headline for each finding, worst first."""
    rows = sorted(site.rows(Conclusion), key=lambda row: row.finding)
    return [_headline(site, list(own)) for _, own in groupby(rows, key=lambda row: row.finding)]


def across_models(lines: list[Headline]) -> list[Headline]:
    """A finding that several models share is told once, with the first one's figures, and names them all."""
    merged: dict[tuple[str, str], Headline] = {}
    for line in lines:
        first = merged.setdefault((line.tone, line.title), line)
        if line.model not in (first.model, *first.other_models):
            merged[line.tone, line.title] = replace(first, other_models=(*first.other_models, line.model))
    return list(merged.values())


def _headline(site: Site, rows: list[Conclusion]) -> Headline:
    """Of several groups, the one with the widest gap leads, and has the picture and the next step."""
    (row, detail), *others = sorted(((own, _detail(site, own)) for own in rows), key=lambda told: -_width(told[1]))
    is_explained = row.cause == Cause.RISK
    texts = [detail.text, *(_further_group(site, *own, detail) for own in ([] if is_explained else others))]
    return Headline(
        tone=EXPLAINED if is_explained else row.severity,
        kind=row.kind,
        title=escape(row.title),
        text=Markup(" ".join(dict.fromkeys(" ".join(text.split()) for text in texts))),
        path=detail.path,
        model=row.model,
        attributes=tuple(row.attribute.split(PAIR)),
        step=next_step(site, row),
        number=row.finding,
        picture=detail.picture,
    )


def _width(detail: Detail) -> float:
    picture = detail.picture
    return abs(picture.counts[0] - picture.counts[1]) / picture.dots.total if picture else 0


def _further_group(site: Site, row: Conclusion, detail: Detail, first: Detail) -> Markup:
    """Where the first group's figures have been spelt out, a shift in another is told in brief."""
    answer = site.row(GroupAnswer, model=row.model, attribute=row.attribute, group=row.group)
    is_shift = row.kind == Kind.MISCALIBRATED and row.direction in SHIFTS
    if is_shift and first.picture and answer and not is_absent(answer.rate_at_same_score):
        return site.sentences("conclusions").shift_in_brief(answer, answer.missed >= 1 and row.cause == Cause.MODEL)
    return detail.text


def _detail(site: Site, row: Conclusion) -> Detail:
    """A conclusion that comes from another audit is told by that audit's page."""
    if row.kind == Kind.HIDDEN_GROUP or row.direction == Direction.PROXY:
        return hidden_groups.detail(site, row)
    if row.kind == Kind.UNEQUAL_CARE or row.direction in SATURATED:
        return care.detail(site, row)
    if row.period:
        return drift.detail(site, row)
    if row.kind == Kind.LABEL_CHOICE:
        return label_choice.detail(site, row)
    if row.kind == Kind.LATE_WARNING:
        return alerts.detail(site, row)
    if row.kind == Kind.SPARSE_CHARTS:
        return charting.detail(site, row)
    attribute, path = row.attribute.split(PAIR)[0], ""
    if site.has("population") and (attribute in site.study.groups or attribute == EVERYONE):
        path = population_path(site, row.model, attribute) + ("#reliance" if row.kind == Kind.RELIANCE else "")
    text, picture = _told(site, row)
    return Detail(text, path, picture)


def _told(site: Site, row: Conclusion) -> Told:
    say, keys = site.sentences("conclusions"), {"model": row.model, "attribute": row.attribute, "group": row.group}
    answer = site.row(GroupAnswer, **keys)
    if row.kind == Kind.DATA_PROBLEM:
        return _data_problem(site, row)
    if row.kind == Kind.RELIANCE:
        return site.sentences("findings").reliance_text(site.row(Reliance, **keys)), None
    if answer is None and row.direction in SHIFTS:
        return _shift(site, row, row.estimate, row.reference, None)
    if answer is None or row.kind == Kind.UNEQUAL_ERRORS:
        return _gap(site, row, answer)
    if row.kind == Kind.POOR_RANKING:
        return _ranking(site, row, answer)
    if row.direction in SPREADS:
        return say.spread(row, answer), None
    if row.attribute == EVERYONE:
        check = site.one(CalibrationCheck, **keys)
        captions = f"{_who(site, row)} {site.words.had_outcome(row.model)}", "is what the model predicted"
        return say.overall_error(check), SideBySide.of(check.observed, check.predicted, captions)
    return _shift(site, row, answer.observed, answer.rate_at_same_score, answer)


def _shift(site: Site, row: Conclusion, observed: float, alike: float, answer: GroupAnswer | None) -> Told:
    say, phrase = site.sentences("conclusions"), site.words.had_outcome(row.model)
    loss = say.loss(answer) if answer and answer.missed >= 1 and row.cause == Cause.MODEL else ""
    captions = f"{_who(site, row)} {phrase}", "others with the same scores"
    return say.shift(row, observed, alike, loss), SideBySide.of(observed, alike, captions, loss)


def _ranking(site: Site, row: Conclusion, answer: GroupAnswer) -> Told:
    whole = site.overall(row.model)["auroc"].estimate
    if row.subject == Controls.SAME_HOUR:
        area = site.row(Horizon, model=row.model, attribute=EVERYONE, hours=0, controls=Controls.SAME_HOUR)
        return site.sentences("conclusions").ranking_in_time(row, area, whole), None
    pairs = f"pairs of {site.words.patients_of(row)}, one a case and one not, are ranked in the right order"
    other = (0.5, "for a coin toss") if row.attribute == EVERYONE else (whole, "among all patients")
    picture = SideBySide.of(answer.auroc, other[0], (pairs, other[1]))
    return site.sentences("conclusions").ranking(row, answer, whole), picture


def _gap(site: Site, row: Conclusion, answer: GroupAnswer | None) -> Told:
    """A pair has no answer of its own, so its fault is shown by the comparison that names it."""
    say, words = site.sentences("conclusions"), site.words
    rows = site.rows(Finding, model=row.model, attribute=row.attribute, group=row.group)
    named = [own for own in rows if own.metric == row.subject] or [own for own in rows if own.leads]
    if not named:
        return say.gap(row, None, [], answer), None
    found, picture = named[0], None
    if isinstance(metric := METRICS[found.metric], Rate):
        own, other = words.patients_of(found), words.reference_of(found, site.references)
        captions = words.rate_among(metric, row.model, own), words.rate_among(metric, row.model, other)
        picture = SideBySide.of(found.estimate, found.reference_estimate, captions)
    return say.gap(row, found, hidden_sides(site, found), answer), picture


def _data_problem(site: Site, row: Conclusion) -> Told:
    say, picture = site.sentences("conclusions"), None
    if row.direction in BLANKS:
        picture = SideBySide.of(row.estimate, row.reference, (f"{_who(site, row)} {BLANKS[row.direction]}", "others"))
    elif row.direction == Direction.IMMATURE_OUTCOMES:
        recent = f"{_who(site, row)} in the last {row.subject} days {site.words.had_outcome(row.model)}"
        picture = SideBySide.of(row.estimate, row.reference, (recent, "before that"))
    return say.data_problem(row), picture


def _who(site: Site, row: Conclusion) -> str:
    return site.words.rows_of(site.words.patients_of(row))
