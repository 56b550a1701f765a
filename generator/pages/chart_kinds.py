"""The site's kinds of chart, as Vega specifications.

A chart's rows arrive later as the data set `rows`, and its titles and ranges as signals, so no user's text
is ever part of a specification. Colours are CSS variables, which follow the page into dark mode.

Drawing takes time for each axis, data set and mark. Vega-Lite would compile these charts to twice as many.
"""

from functools import cache
from typing import Any

Spec = dict[str, Any]
FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"
INK, MUTED, GRID = "var(--ink)", "var(--muted)", "var(--grid)"
SIGNALS = {
    "available": 640,
    "xTitle": "",
    "yTitle": "",
    "xFormat": "~%",
    "yFormat": "~%",
    "xDomain": [0, 1],
    "yDomain": [0, 1],
    "rowHeight": 30,
    "panelCount": 1,
    "periods": [],
    "position": 0,
    "marker": None,
    "markerLabel": "",
}
CONFIG = {
    "aria": False,
    "axis": {
        "domain": False,
        "ticks": False,
        "grid": True,
        "gridColor": GRID,
        "labelColor": MUTED,
        "labelFlush": True,
        "labelFontSize": 12,
        "labelOverlap": True,
        "labelPadding": 6,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "title": {"color": MUTED, "fontSize": 12, "fontWeight": "normal"},
    "text": {"font": FONT, "fontSize": 13, "fill": INK, "baseline": "middle"},
    "style": {name: {"font": FONT} for name in ("guide-label", "guide-title", "group-title")},
}
# On a narrow screen a row's label moves from its left to above it.
NARROW = "available < 400"
# The end labels lie flush with the ends, so this is a label and a half of six letters, such as "30 Dec".
PIXELS_A_PERIOD = 66


@cache
def chart_specs() -> dict[str, Spec]:
    """Returns the specification of each kind of chart."""
    numbers = {"format": _signal("xFormat"), "tickCount": _signal("max(2, panelWidth / 70)")}
    step = f"max(1, ceil((length(periods) - 1) / max(1, floor(panelWidth / {PIXELS_A_PERIOD}))))"
    periods = {
        "values": _signal(f"sequence((length(periods) - 1) % {step}, length(periods), {step})"),
        "encode": {"labels": {"update": {"text": _signal("periods[datum.value]")}}},
    }
    return {"dots": _dots(), "panels": _panels(numbers), "timeline": _panels(periods)}


def _dots() -> Spec:
    """Estimates with their intervals, a label to the left and a value to the right, and a marker line.

    Rows that share a `line` are told apart by `offset` and `shape`.
    """
    middle = {"scale": "y", "field": "line", "band": 0.5}
    own_line = middle | {"offset": _signal("datum.offset || 0")}
    marks = [
        # Rules keep each label with its marks where they are not side by side.
        _mark(
            "rule",
            "ruled",
            stroke=GRID,
            x=0,
            x2={"field": {"group": "width"}},
            y=middle | {"offset": _signal(f"step / 2 - ({NARROW} ? 9 : 0)")},
        ),
        _mark("rule", "marked", stroke=MUTED, strokeDash=[3, 3], x=_at("x", "at"), y=0, y2=_signal("height")),
        _mark(
            "text",
            "marked",
            text=_signal("markerLabel"),
            fill=MUTED,
            fontSize=12,
            align="center",
            x=_at("x", "at"),
            y=_signal(f"{NARROW} ? -16 : -8"),
        ),
        _mark(
            "rule",
            "bounded",
            stroke=_field("colour"),
            strokeWidth=2,
            strokeCap="round",
            opacity=0.75,
            tooltip=_field("tip"),
            x=_at("x", "low"),
            x2=_at("x", "high"),
            y=own_line,
        ),
        _mark(
            "symbol",
            "known",
            shape=_signal("datum.shape || 'circle'"),
            size=70,
            fill=_signal("datum.hollow ? 'var(--paper)' : datum.colour"),
            stroke=_field("colour"),
            strokeWidth=2,
            tooltip=_field("tip"),
            x=_at("x", "value"),
            y=own_line,
        ),
        _mark(
            "text",
            "labelled",
            text=_field("label"),
            fill=INK,
            align=_signal(f"{NARROW} ? 'left' : 'right'"),
            limit=_signal(f"available * ({NARROW} ? 0.9 : 0.45)"),
            # Above its row, a label lies over the chart's lines, so it carries a margin of paper.
            stroke=_signal(f"{NARROW} ? 'var(--paper)' : null"),
            strokeWidth=4,
            strokeJoin="round",
            x=_signal(f"{NARROW} ? 0 : -12"),
            y=middle,
            dy=_signal(f"{NARROW} ? -rowHeight / 2 - 1 : 0"),
        ),
        _mark(
            "text",
            "shown",
            text=_signal("available > 520 && datum.series ? datum.text + '  ' + datum.series : datum.text"),
            fontSize=12,
            x=_signal("width + 12"),
            y=own_line,
        ),
    ]
    lines = {"data": "shown", "field": "line", "sort": True}
    return _chart(
        {"step": f"rowHeight + ({NARROW} ? 18 : 0)", "width": "available", "height": "length(domain('y')) * step"},
        autosize={"type": "fit-x", "contains": "padding"},
        data=[
            {"name": "rows"},
            _rows("shown", "rows", "!isValid(datum.position) || datum.position == position"),
            _rows("known", "shown", "isValid(datum.value)"),
            _rows("bounded", "known", "isValid(datum.low)"),
            _rows("labelled", "shown", "datum.label"),
            _rows("ruled", "labelled", f"{NARROW} || rowHeight > 30"),
            {"name": "marked", "values": [{}], "transform": [_formula("at", "marker"), _filter("isValid(marker)")]},
        ],
        scales=[
            _scale("x", [0, _signal("width")]),
            {"name": "y", "type": "band", "domain": lines, "range": {"step": _signal("step")}},
        ],
        axes=[
            {
                "scale": "x",
                "orient": "bottom",
                "title": _signal("xTitle"),
                "format": _signal("xFormat"),
                "tickCount": _signal("clamp(width / 80, 3, 8)"),
            }
        ],
        marks=marks,
    )


def _panels(x_ticks: Spec) -> Spec:
    """Small multiples of lines. A `guide` is a dashed line to compare with; a `label` names its line in place."""
    point = {"x": _at("x", "x"), "y": _at("y", "y")}
    band = _mark(
        "area", "series", fill=_field("colour"), opacity=0.16, x=point["x"], y=_at("y", "low"), y2=_at("y", "high")
    )
    line = _mark(
        "line",
        "series",
        stroke=_field("colour"),
        strokeWidth=_signal("datum.guide ? 1 : 2"),
        strokeDash=_signal("datum.guide ? [4, 3] : null"),
        strokeJoin="round",
        **point,
    )
    marks = [
        _mark(
            "text",
            None,
            text=_signal("parent.heading"),
            fontWeight=600,
            lineHeight=16,
            limit=_signal("panelWidth"),
            y=_signal("-16 * length(parent.heading)"),
        ),
        _for_each_series("banded", band | {"sort": {"field": "x"}}),
        _for_each_series("panel", line | {"sort": {"field": "datum.order"}})
        | {"sort": {"field": "datum.guide", "order": "descending"}},
        _mark(
            "symbol",
            "measured",
            size=_signal("datum.dot ? 44 : 10"),
            fill=_field("colour"),
            stroke="transparent",
            strokeWidth=10,
            tooltip=_field("tip"),
            **point,
        ),
        _mark(
            "text",
            "labelled",
            text=_field("label"),
            fill=_field("colour"),
            fontSize=12,
            align=_signal("datum.above ? 'right' : 'left'"),
            limit=_signal("panelWidth / 2"),
            dx=_signal("datum.above ? -6 : 6"),
            dy=_signal("datum.above ? -12 : 14"),
            **point,
        ),
    ]
    y_ticks = {"format": _signal("yFormat"), "tickCount": _signal("max(2, panelHeight / 50)")}
    panel = {
        "type": "group",
        "from": {"data": "panels", "facet": {"name": "panel", "data": "rows", "groupby": "panel"}},
        "sort": {"field": "datum.panel"},
        "encode": {"update": {"width": _signal("panelWidth"), "height": _signal("panelHeight")}},
        "data": [
            _rows("measured", "panel", "!datum.guide"),
            _rows("banded", "measured", "isValid(datum.low)"),
            _rows("labelled", "panel", "datum.label"),
        ],
        "axes": [
            {"scale": "x", "orient": "bottom", "gridScale": "y", **x_ticks},
            {"scale": "y", "orient": "left", "gridScale": "x", **y_ticks},
        ],
        "marks": marks,
    }
    x_title = {"text": _signal("xTitle"), "orient": "bottom", "offset": 10}
    return _chart(
        {
            "fitting": "clamp(floor(available / (panelCount < 3 ? 300 : available < 500 ? 160 : 215)), 1, 4)",
            "columns": "ceil(panelCount / ceil(panelCount / fitting))",
            "panelWidth": "min(560, floor(available / columns) - 58)",
            "panelHeight": "clamp(panelWidth * 0.8, 115, 230)",
        },
        title={"text": _signal("yTitle"), "anchor": "start", "offset": 8},
        data=[{"name": "rows"}, {"name": "panels", "source": "rows", "transform": _headings()}],
        scales=[_scale("x", [0, _signal("panelWidth")]), _scale("y", [_signal("panelHeight"), 0])],
        layout={
            "columns": _signal("columns"),
            "padding": 14,
            "bounds": "full",
            "align": "all",
            "titleAnchor": {"column": "end"},
        },
        marks=[{"type": "group", "role": "column-title", "title": x_title}, panel],
    )


def _headings() -> list[Spec]:
    """A heading takes a second line for its second part, such as an AUROC, or for the words that do not fit."""
    return [
        {"type": "aggregate", "groupby": ["panel"]},
        _formula("parts", "split(slice(datum.panel, 4), ' · ')"),
        _formula("cut", "lastindexof(slice(datum.parts[0] + ' ', 0, panelWidth / 7), ' ')"),
        _formula(
            "heading",
            "length(datum.parts) > 1 || datum.cut < 1 || datum.cut == length(datum.parts[0]) ? datum.parts"
            " : [slice(datum.parts[0], 0, datum.cut), slice(datum.parts[0], datum.cut + 1)]",
        ),
    ]


def _chart(sizes: dict[str, str], **parts: Any) -> Spec:
    given = [{"name": name, "value": value} for name, value in SIGNALS.items()]
    derived = [{"name": name, "update": update} for name, update in sizes.items()]
    return {"padding": 2, "config": CONFIG, "signals": given + derived, **parts}


def _mark(kind: str, data: str | None, **channels: Any) -> Spec:
    """A channel is a constant, or one of Vega's references to a value."""
    update = {name: value if isinstance(value, dict) else {"value": value} for name, value in channels.items()}
    return {"type": kind, "encode": {"update": update}} | ({"from": {"data": data}} if data else {})


def _for_each_series(data: str, mark: Spec) -> Spec:
    facet = {"name": "series", "data": data, "groupby": ["guide", "colour", "series"]}
    return {"type": "group", "from": {"facet": facet}, "marks": [mark]}


def _rows(name: str, source: str, condition: str) -> Spec:
    return {"name": name, "source": source, "transform": [_filter(condition)]}


def _scale(axis: str, pixels: list[Any]) -> Spec:
    return {"name": axis, "domain": _signal(f"{axis}Domain"), "range": pixels, "clamp": True, "zero": False}


def _filter(condition: str) -> Spec:
    return {"type": "filter", "expr": condition}


def _formula(name: str, expression: str) -> Spec:
    return {"type": "formula", "as": name, "expr": expression}


def _signal(expression: str) -> Spec:
    return {"signal": expression}


def _field(name: str) -> Spec:
    return {"field": name}


def _at(scale: str, field: str) -> Spec:
    return {"scale": scale, "field": field}
