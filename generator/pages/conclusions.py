"""The table `conclusions` as the overview, the cards and the terminal tell it: a title, its figures and a next step."""

from dataclasses import replace
from itertools import groupby
from typing import Any

from markupsafe import Markup, escape

from generator.core.conclusions import Cause, Direction, Kind
from generator.core.tables import EVERYONE, PAIR
from generator.pages.charting import ChartingView
from generator.pages.drift import History
from generator.pages.hidden_groups import HiddenGroups
from generator.pages.label_choice import LabelComparison
from generator.pages.next_steps import next_step
from generator.pages.population import population_path
from generator.pages.site import Headline, Site


def headlines(site: Site) -> list[Headline]:
    """One for each finding, worst first."""
    rows = sorted(site.rows("conclusions"), key=lambda row: row.finding)
    return [_headline(site, list(own)) for _, own in groupby(rows, key=lambda row: row.finding)]


def across_models(lines: list[Headline]) -> list[Headline]:
    """A finding that several models share is told once, with the first one's figures, and names them all."""
    merged: dict[tuple[str, str], Headline] = {}
    for line in lines:
        first = merged.setdefault((line.tone, line.title), line)
        if line.model not in (first.model, *first.other_models):
            merged[line.tone, line.title] = replace(first, other_models=(*first.other_models, line.model))
    return list(merged.values())


def _headline(site: Site, rows: list[Any]) -> Headline:
    row = rows[0]
    texts, path = zip(*(_evidence(site, own) for own in (rows[:1] if row.cause == Cause.RISK else rows)), strict=True)
    return Headline(
        tone="explained" if row.cause == Cause.RISK else row.severity,
        kind=row.kind,
        title=escape(row.title),
        text=Markup(" ".join(" ".join(texts).split())),
        path=path[0],
        model=row.model,
        attributes=tuple(row.attribute.split(PAIR)),
        step=next_step(site, row),
    )


def _evidence(site: Site, row: Any) -> tuple[Markup, str]:
    """The figures behind a conclusion, and the page that has more."""
    say, hidden = site.sentences("conclusions"), HiddenGroups(site, row.model)
    about = {"model": row.model, "attribute": row.attribute, "group": row.group}
    if row.kind == Kind.HIDDEN_GROUP:
        found = site.row("slices", model=row.model, slice=row.source)
        return site.sentences("hidden").slice_text(hidden, found), hidden.link
    if row.direction == Direction.PROXY:
        return say.proxy(hidden, site.row("proxies", **about)), hidden.link and f"{hidden.link}#proxies"
    if row.period:
        history = History(site)
        alerts = next(change.alerts for change in history.changes if any(own is row for own in change.conclusions))
        return say.change(history, alerts), "drift.html" * site.has("drift")
    if row.kind == Kind.LABEL_CHOICE:
        labels = LabelComparison(site, row.attribute)
        return say.label(row, labels), labels.path * site.has("label-choice")
    if row.kind == Kind.SPARSE_CHARTS:
        view = ChartingView(site, row.model)
        return say.sparse_charts(row, view), view.path * site.has("charting")
    attribute = row.attribute.split(PAIR)[0]
    if site.has("population") and (attribute in site.study.groups or attribute == EVERYONE):
        path = population_path(site, row.model, attribute) + "#reliance" * (row.kind == Kind.RELIANCE)
    else:
        path = f"{site.card_path(row.model)}#answers" * site.has("model-cards")
    return say.text(row), path
