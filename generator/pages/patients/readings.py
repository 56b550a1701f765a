"""Each patient's readings over time, as small drawings inside a table. They need no script."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from generator.audits.records import Attention, Reading, ReadingVariable
from generator.core import formats
from generator.pages.site import Site

# The drawing's own units. A trace keeps at most the lowest and highest reading of every `STRIP` of its width.
WIDTH, HEIGHT, STRIP = 480, 28, 4
ROWS_IN_VIEW = 10


class Trace(NamedTuple):
    """One patient's readings of one variable."""

    variable: ReadingVariable
    points: Markup
    readings: int
    latest: str
    ago: str
    extent: str


class Look(NamedTuple):
    """One sequence model's attention to one patient's readings, with its largest share and the time of that."""

    model: str
    bars: str
    share: str
    ago: str


def reading_sections(site: Site, ids: pd.Series) -> list[Markup]:
    """Returns the section of each of these patients, which is empty in a study without readings."""
    if not site.holds(Reading):
        return [Markup()] * len(ids)
    say, variables = site.sentences("patient-readings"), site.rows(ReadingVariable)
    window = variables[0].window
    traces = _traces(_of(site.table(Reading), ids), len(ids), variables)
    looks: list[list[Look]] = [[] for _ in ids]
    if site.holds(Attention):
        for owner, found in _looks(site, _of(site.table(Attention), ids), window):
            looks[owner].append(found)
    labels = {row.variable: formats.lower_first(row.label) for row in variables if row.kind != "presence"}
    sections = []
    for own, look in zip(traces, looks, strict=True):
        absent = [label for name, label in labels.items() if name not in own]
        rows = list(own.values())
        in_view = ROWS_IN_VIEW if len(rows) > ROWS_IN_VIEW + 2 else len(rows)
        sections.append(say.section(rows[:in_view], rows[in_view:], absent, look, window, f"0 0 {WIDTH} {HEIGHT}"))
    return sections


def _of(table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    owners = pd.Index(ids).get_indexer(table["id"])
    return table.assign(owner=owners)[owners >= 0]


def _traces(readings: pd.DataFrame, patients: int, variables: list[ReadingVariable]) -> list[dict[str, Trace]]:
    """Returns each patient's traces, by variable."""
    codes = pd.Index([row.variable for row in variables]).get_indexer(readings["variable"])
    owners, hours, values = (readings[name].to_numpy() for name in ("owner", "hours", "value"))
    begins = np.diff(owners * len(variables) + codes, prepend=-1) != 0
    first, series = np.flatnonzero(begins), np.cumsum(begins) - 1
    last = np.flatnonzero(np.roll(begins, -1))
    low, high = np.minimum.reduceat(values, first), np.maximum.reduceat(values, first)
    # A trace fills its height only if it moves as much as patients differ, so that a trifle does not look dramatic.
    span = np.maximum(high - low, 2 * np.array([row.spread for row in variables])[codes[first]])
    above_middle = (values - ((low + high) / 2)[series]) / np.where(span > 0, span, 1)[series]
    x, y = _across(hours, variables[0].window), np.rint(HEIGHT * (0.5 - above_middle)).astype(int)
    strips = pd.Series(values).groupby(series * (WIDTH + 1) + x // STRIP, observed=True)
    drawn = np.unique(np.concatenate([strips.idxmin(), strips.idxmax(), last]).astype(int))
    points, edges = _points()[x[drawn], y[drawn]].tolist(), np.searchsorted(drawn, [*first, len(values)]).tolist()
    traces: list[dict[str, Trace]] = [{} for _ in range(patients)]
    facts = (owners[first], codes[first], last - first + 1, values[last], hours[last], low, high)
    for place, (owner, code, count, latest, ago, *ends) in enumerate(zip(*(f.tolist() for f in facts), strict=True)):
        row, line = variables[code], Markup(" ".join(points[edges[place] : edges[place + 1]]))
        extent = " to ".join(dict.fromkeys(map(_value, ends)))
        traces[owner][row.variable] = Trace(row, line, count, _value(latest), _ago(round(ago * 60)), extent)
    return traces


def _looks(site: Site, attention: pd.DataFrame, window: float) -> Iterator[tuple[int, Look]]:
    for (owner, model), steps in attention.groupby(["owner", "model"], sort=False, observed=True):
        hours, weights = steps["hours"].to_numpy(), steps["weight"].to_numpy()
        heights = np.maximum(np.rint(HEIGHT * weights / weights.max()), 1).astype(int)
        bars = "".join(f"M{x} {HEIGHT}v-{height}" for x, height in zip(_across(hours, window), heights, strict=True))
        peak = formats.percent(weights.max()), _ago(round(hours[weights.argmax()] * 60))
        yield owner, Look(site.words.model(model), bars, *peak)


def _across(hours: np.ndarray, window: float) -> np.ndarray:
    return np.rint(WIDTH * np.clip(1 - hours / window, 0, 1)).astype(int)


@cache
def _points() -> np.ndarray:
    return np.array([[f"{x},{y}" for y in range(HEIGHT + 1)] for x in range(WIDTH + 1)], dtype=object)


def _value(value: float) -> str:
    text = f"{value:,.1f}".removesuffix(".0") if abs(value) >= 10 else f"{value:.3g}"
    return text.replace("-", formats.MINUS)


def _ago(minutes: int) -> str:
    return f"{minutes} min" if minutes < 90 else f"{minutes / 60:.0f} h"
