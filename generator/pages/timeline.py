"""The drift page's charts: figures that are followed over a run of named periods."""

import math
from collections.abc import Sequence
from dataclasses import replace

from generator.audits.drift.tables import DriftRow
from generator.core import formats
from generator.pages.figures import Axis, Figure, Line, line_figure

MOST_DOTS = 20
Point = tuple[float, float, float, float]


def series_lines(panel: str, rows: Sequence[DriftRow], periods: list[str], colour: str) -> list[Line]:
    """Returns a dashed line at a series' reference figure, and a line through its periods."""
    # A handful of patients would set the scale for all the rest.
    rows = [row for row in rows if row.period in periods and 10 * row.n >= max(other.n for other in rows)]
    if not rows:
        return []
    unit = 100 if rows[0].is_gap else 1
    reference: list[Point] = [(end, unit * rows[0].reference, math.nan, math.nan) for end in (0, len(periods) - 1)]
    points: list[Point] = [
        (periods.index(row.period), unit * row.estimate, unit * row.low, unit * row.high) for row in rows
    ]
    sizes = {"Records": [formats.count(row.n) for row in rows]}
    return [
        Line(panel, "Reference", reference, guide=True),
        Line(panel, panel or "All patients", points, colour, dots=len(periods) < MOST_DOTS, notes=sizes),
    ]


def timeline_figure(lines: list[Line], periods: list[str], y_axis: Axis, source: str, *, heading: str) -> Figure:
    """A point's x is its place in `periods`."""
    x_axis = Axis.plain("Period", form=lambda place: periods[int(place)])
    figure = line_figure(lines, x_axis, y_axis, source, heading=heading)
    labels = [name.rsplit(" ", 1) for name in periods]  # on two lines, to fit a narrow panel
    signals = figure.signals | {"xDomain": [0, max(len(periods) - 1, 1)], "xTitle": "", "periods": labels}
    return replace(figure, kind="timeline", signals=signals)
