"""Figures: a chart's rows, with the table of the same numbers that is folded beneath it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from generator.core import formats
from generator.core.formats import Format
from generator.core.metrics import why_absent

GUIDE_COLOUR, ACCENT = "var(--muted)", "var(--accent)"
SERIES_SPACING = 14
Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    """The first `naming` columns say what a row is about; the others hold figures."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    naming: int = 1


@dataclass(frozen=True)
class Slider:
    """`values` name the positions, and `readouts` say in words what each would mean.

    A `shared` one is a row of radio buttons, which `parts.switched` shows once for all the figures within it.
    """

    label: str
    values: list[str]
    readouts: list[str]
    start: int
    shared: bool = False


@dataclass(frozen=True)
class Figure:
    kind: str
    rows: list[Row]
    signals: dict[str, Any]
    table: Table
    source: str  # the table whose CSV holds these numbers
    slider: Slider | None = None
    left_out: Sequence[str] = ()  # labels that the table lists but that have nothing to draw


@dataclass(frozen=True)
class Axis:
    """`form` writes a value in text; `ticks` is the d3 format of the axis labels."""

    title: str
    form: Format = formats.percent
    ticks: str = "~%"
    include: tuple[float, ...] = (0,)

    @classmethod
    def plain(cls, title: str, include: tuple[float, ...] = (0,), form: Format = formats.fixed) -> "Axis":
        return cls(title, form, ",~r", include)

    @classmethod
    def points(cls, title: str) -> "Axis":
        return cls(f"{title}, percentage points", lambda value: formats.points(value / 100), "~r")

    def signals(self, name: str, values: Iterable[float]) -> dict[str, Any]:
        known = [value for value in (*values, *self.include) if pd.notna(value)] or [0, 1]
        low, high = min(known), max(known)
        # A range that ends on a round number, so that the last grid line closes it.
        reach = high - low or abs(high) or 1
        step = 10 ** math.floor(math.log10(reach)) / 2
        domain = [
            math.floor(low / step + 1e-9) * step,
            math.ceil(max(high, low + reach) / step - 1e-9) * step,
        ]
        return {
            f"{name}Title": self.title,
            f"{name}Format": self.ticks,
            f"{name}Domain": [round(e, 9) for e in domain],
        }


@dataclass(frozen=True)
class Dot:
    """One estimate. Dots with the same `label` share a line, one for each `series`."""

    label: str
    value: float
    low: float
    high: float
    colour: str = ACCENT
    n: float = math.nan
    series: str = ""
    shape: str = ""
    hollow: bool = False
    reason: str = ""
    position: int | None = None  # where the slider must stand for this dot to show


@dataclass(frozen=True)
class Line:
    """Points of (x, y, low, high). `dots` marks them all; `label_at` names the line beside one point."""

    panel: str
    series: str
    points: list[tuple[float, float, float, float]]
    colour: str = GUIDE_COLOUR
    guide: bool = False
    dots: bool = False
    label_at: int | None = None
    label_above: bool = False
    notes: dict[str, list[str]] = field(default_factory=dict)  # further table columns, a value for each point


def dot_figure(
    dots: list[Dot],
    axis: Axis,
    source: str,
    *,
    heading: str,
    marker: tuple[float, str] | None = None,
    slider: Slider | None = None,
) -> Figure:
    labels = list(dict.fromkeys(dot.label for dot in dots))
    series = list(dict.fromkeys(dot.series for dot in dots))
    rows: list[Row] = []
    cells: dict[tuple[int | None, str], dict[str, str]] = {}
    for dot in dots:
        figure = formats.with_interval(dot.value, dot.low, dot.high, axis.form)
        if pd.isna(dot.value) and dot.reason:
            figure = f"Not shown: {why_absent(dot.reason)}"
        key = (dot.position, dot.label)
        named = key not in cells
        cells.setdefault(key, {"n": formats.count(dot.n)})[dot.series] = figure
        rows.append(
            {
                **{name: getattr(dot, name) for name in ("value", "low", "high", "colour", "series", "shape")},
                "line": labels.index(dot.label),
                "label": dot.label if named else "",
                "hollow": dot.hollow,
                "position": dot.position,
                "offset": SERIES_SPACING * (series.index(dot.series) - (len(series) - 1) / 2),
                "text": axis.form(dot.value),
                "tip": f"{', '.join(filter(None, [dot.label, dot.series]))}: {figure}",
            }
        )
    counted = any(pd.notna(dot.n) for dot in dots)
    table = Table(
        [
            *([slider.label] if slider else []),
            heading,
            *(["Patients"] if counted else []),
            *(f"{formats.upper_first(name) or 'Estimate'} (95% interval)" for name in series),
        ],
        [
            [
                *([slider.values[position or 0]] if slider else []),
                label,
                *([figures["n"]] if counted else []),
                *(figures.get(name, formats.ABSENT) for name in series),
            ]
            for (position, label), figures in cells.items()
        ],
        naming=2 if slider else 1,
    )
    at, name = marker if marker and pd.notna(marker[0]) else (None, "")
    extent = [value for dot in dots for value in (dot.value, dot.low, dot.high, at or math.nan)]
    signals = axis.signals("x", extent) | {
        "rowHeight": 16 + SERIES_SPACING * len(series),
        "marker": at,
        "markerLabel": name,
        "position": slider.start if slider else 0,
    }
    drawn = {dot.label for dot in dots if pd.notna(dot.value)}
    rows = [row for row in rows if labels[row["line"]] in drawn]
    return Figure("dots", rows, signals, table, source, slider, [label for label in labels if label not in drawn])


def line_figure(lines: list[Line], x_axis: Axis, y_axis: Axis, source: str, *, heading: str) -> Figure:
    drawable = {line.panel for line in lines if not line.guide and any(pd.notna(point[1]) for point in line.points)}
    lines = [line for line in lines if line.panel in drawable]
    panels = list(dict.fromkeys(line.panel for line in lines))
    measured = [line for line in lines if not line.guide]
    several = len(measured) > len(panels)
    titled = any(panels)
    notes = list(dict.fromkeys(name for line in measured for name in line.notes))
    rows: list[Row] = []
    table_rows = []
    # Guides come first, so that they lie beneath.
    for number, line in enumerate(sorted(lines, key=lambda line: not line.guide)):
        for order, (x, y, low, high) in enumerate(line.points):
            if pd.isna(x) or pd.isna(y):
                continue
            figures = [x_axis.form(x), formats.with_interval(y, low, high, y_axis.form)]
            extra = [line.notes[name][order] if name in line.notes else formats.ABSENT for name in notes]
            labelled = line.label_at is not None and order == line.label_at % len(line.points)
            rows.append(
                {
                    "panel": panels.index(line.panel),
                    "line": number,
                    "order": order,
                    "x": x,
                    "y": y,
                    "low": low,
                    "high": high,
                    "colour": line.colour,
                    "guide": line.guide,
                    "dot": line.dots,
                    "above": line.label_above,
                    "label": line.series if labelled else "",
                    "tip": "" if line.guide else f"{line.series}: {figures[1]} at {figures[0]}",
                }
            )
            if not line.guide:
                table_rows.append([*[line.panel] * titled, *[line.series] * several, *extra, *figures])
    banded = any(pd.notna(row["low"]) for row in rows)
    headers = [
        *[heading] * titled,
        *["Group"] * several,
        *notes,
        x_axis.title,
        f"{y_axis.title} (95% interval)" if banded else y_axis.title,
    ]
    signals = {
        **x_axis.signals("x", [row["x"] for row in rows]),
        **y_axis.signals("y", [row[part] for row in rows for part in ("y", "high", "low")]),
        "panels": panels,
    }
    return Figure("panels", rows, signals, Table(headers, table_rows, naming=titled + several), source)


def diagonal(panel: str, top: float) -> Line:
    return Line(panel, "diagonal", [(end, end, math.nan, math.nan) for end in (0, top)], guide=True)
