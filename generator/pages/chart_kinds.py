"""The site's kinds of chart, as Vega specifications.

A chart's rows arrive later as the data set `rows`, and its titles and ranges as signals, so no user's text
is ever part of a specification. Colours are CSS variables, which follow the page into dark mode.

Every size is a signal, worked out with the functions in assets/chart-layout.js. Vega's own axes and layout remember
what they drew before. Without them, one view draws every chart of a kind, at any width, several times as fast.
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
    "panels": [""],
    "periods": [],
    "position": 0,
    "marker": None,
    "markerLabel": "",
}
SMALL = {"font": FONT, "fontSize": 12}
LARGE = {"font": FONT, "fontSize": 13}
BOLD = LARGE | {"fontWeight": 600}
CONFIG = {"aria": False, "style": {"text": SMALL | {"fill": MUTED, "baseline": "middle", "lineHeight": 15}}}
# The end labels lie flush with the ends, so ticks need a label and a half between them.
X_SPACING = f"max(54, 6 + 1.5 * widest([format(xDomain[0], xFormat), format(xDomain[1], xFormat)], {SMALL}))"
PIXELS_A_PERIOD = 66  # the same for six letters, such as "30 Dec"
X_TITLE_LINES = f"wrap([xTitle], available - 4, {SMALL})"
X_TITLE_ROOM = "(xTitle ? 8 + 15 * length(xTitleLines) : 0)"


@cache
def chart_specs() -> dict[str, Spec]:
    """Returns the specification of each kind of chart."""
    step = f"max(1, ceil((length(periods) - 1) / max(1, floor(panelWidth / {PIXELS_A_PERIOD}))))"
    periods = f"sequence((length(periods) - 1) % {step}, length(periods), {step})"
    return {
        "dots": _dots(),
        "panels": _panels(f"ticks(xDomain, panelWidth, {X_SPACING})", "format(datum.tick, xFormat)", label_lines=1),
        "timeline": _panels(periods, "periods[datum.tick]", label_lines=2),
    }


def _dots() -> Spec:
    """Estimates with their intervals, a label to the left and a value to the right, and a marker line.

    Rows that share a `line` are told apart by `offset` and `shape`. On a narrow screen a label moves above its row.
    """
    middle = {"scale": "y", "field": "line", "band": 0.5}
    own_line = middle | {"offset": _signal("datum.offset || 0")}
    tick, marker = _at("x", "tick"), _at("x", "at")
    marks = [
        _mark("rule", "xAxis", "grid", stroke=GRID, x=tick, y=0, y2=_signal("height")),
        _x_labels("format(datum.tick, xFormat)", x=tick, y=_signal("height + 6")),
        _x_title("width", y=_signal("height + 26")),
        # Rules keep each label with its marks where they are not side by side.
        _mark(
            "rule",
            "ruled",
            stroke=GRID,
            x=0,
            x2=_signal("width"),
            y=middle | {"offset": _signal("step / 2 - (narrow ? 9 : 0)")},
        ),
        _mark("rule", "marked", stroke=MUTED, strokeDash=[3, 3], x=marker, y=0, y2=_signal("height")),
        _mark(
            "text",
            "marked",
            text=_signal("markerLabel"),
            align="center",
            limit=_signal("available"),
            x=_centred("scale('x', marker)", "[markerLabel]"),
            y=_signal("narrow ? -16 : -8"),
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
            text=_field("lines"),
            fill=INK,
            **LARGE,
            lineHeight=14,
            align=_signal("narrow ? 'left' : 'right'"),
            limit=_signal("labelLimit"),
            # Above its row, a label lies over the chart's lines, so it carries a margin of paper.
            stroke=_signal("narrow ? 'var(--paper)' : null"),
            strokeWidth=4,
            strokeJoin="round",
            x=_signal("narrow ? 0 : -12"),
            y=middle,
            dy=_signal("narrow ? -rowHeight / 2 - 1 : 7 - 7 * length(datum.lines)"),
        ),
        _mark("text", "shown", text=_field("readout"), fill=INK, x=_signal("width + 12"), y=own_line),
    ]
    top = "isValid(marker) ? narrow ? 24 : 16 : 2"
    sizes = {
        "narrow": "available < 400",
        "step": "rowHeight + (narrow ? 18 : 0)",
        "labelLimit": "narrow ? available - 7 : available * 0.45",
        "left": f"narrow ? 7 : 14 + ceil(min(labelLimit, widest(pluck(data('rows'), 'label'), {LARGE})))",
        "right": f"14 + ceil(widest(pluck(data('rows'), 'readout'), {SMALL}))",
        "width": "available - left - right",
        "height": "length(domain('y')) * step",
        "xTicks": f"ticks(xDomain, width, {X_SPACING})",
        "xTitleLines": X_TITLE_LINES,
        "padding": f"{{left: left, right: right, top: {top}, bottom: 20 + {X_TITLE_ROOM}}}",
    }
    readout = "available > 520 && datum.series ? datum.text + '  ' + datum.series : datum.text"
    lines = {"data": "shown", "field": "line", "sort": True}
    # Beside its row, a long label takes a second line before it is cut short.
    labelled = _rows("labelled", "shown", "datum.label")
    wrapped = f"narrow ? [datum.label] : wrap([datum.label], labelLimit, {LARGE})"
    in_two = "length(datum.wrapped) > 2 ? [datum.wrapped[0], join(slice(datum.wrapped, 1), ' ')] : datum.wrapped"
    labelled["transform"] += [_formula("wrapped", wrapped), _formula("lines", in_two)]
    return _chart(
        sizes,
        data=[
            {"name": "rows", "transform": [_formula("readout", readout)]},
            _rows("shown", "rows", "!isValid(datum.position) || datum.position == position"),
            _rows("known", "shown", "isValid(datum.value)"),
            _rows("bounded", "known", "isValid(datum.low)"),
            labelled,
            _rows("ruled", "labelled", "narrow || rowHeight > 30"),
            _numbered("marked", "isValid(marker) ? 1 : 0", at="marker"),
            _axis("x"),
        ],
        scales=[
            _scale("x", [0, _signal("width")]),
            {"name": "y", "type": "band", "domain": lines, "range": {"step": _signal("step")}},
        ],
        marks=marks,
    )


def _panels(x_ticks: str, x_label: str, label_lines: int) -> Spec:
    """Small multiples of lines. A `guide` is a dashed line to compare with; a `label` names its line in place."""
    left, top = "datum.panel % columns * cellWidth", "floor(datum.panel / columns) * cellHeight"

    def x(field: str) -> Spec:
        return _at("x", field) | {"offset": _signal(left)}

    def y(field: str) -> Spec:
        return _at("y", field) | {"offset": _signal(top)}

    point: Spec = {"x": x("x"), "y": y("y")}
    band = _mark("area", "series", fill=_field("colour"), opacity=0.16, x=x("x"), y=y("low"), y2=y("high"))
    line = _mark(
        "line",
        "series",
        stroke=_field("colour"),
        strokeWidth=_signal("datum.guide ? 1 : 2"),
        strokeDash=_signal("datum.guide ? [4, 3] : null"),
        strokeJoin="round",
        **point,
    )
    right, bottom = _signal(f"{left} + panelWidth"), _signal(f"{top} + panelHeight")
    marks = [
        _mark("rule", "xAxis", "grid", stroke=GRID, x=x("tick"), y=_signal(top), y2=bottom),
        _mark("rule", "yAxis", "grid", stroke=GRID, y=y("tick"), x=_signal(left), x2=right),
        _x_labels(x_label, x=x("tick"), y=bottom | {"offset": 6}),
        _mark(
            "text",
            "yAxis",
            "label",
            text=_signal("format(datum.tick, yFormat)"),
            align="right",
            x=_signal(f"{left} - 6"),
            y=y("tick"),
        ),
        _x_title("(columns - 1) * cellWidth + panelWidth", y=_signal("height + 8")),
        _mark(
            "text",
            None,
            "label",
            text=_signal("yTitleLines"),
            baseline="top",
            x=_signal("-left"),
            y=_signal("2 - padding.top"),
        ),
        _mark(
            "text",
            "headings",
            "label",
            text=_field("lines"),
            fill=INK,
            **BOLD,
            lineHeight=16,
            limit=_signal("panelWidth + 6"),
            x=_signal(left),
            y=_signal(f"{top} - 16 * datum.count"),
        ),
        _for_each_line("banded", band | {"sort": {"field": "x"}}),
        _for_each_line("rows", line | {"sort": {"field": "datum.order"}}),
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
            limit=_signal("panelWidth / 2"),
            x=_signal(
                "clamp(scale('x', datum.x) + (datum.above ? -6 - datum.room : 6), 0, panelWidth + 6 - datum.room)"
            )
            | {"offset": _signal(left)},
            y=point["y"],
            dy=_signal("datum.above ? -12 : 14"),
        ),
    ]
    y_labels = ", ".join(f"format({tick}, yFormat)" for tick in ("yTicks[0]", "yTicks[1]", "peek(yTicks)"))
    above = "8 + 15 * length(yTitleLines) + headingRoom"
    sizes = {
        "fitting": "clamp(floor(available / (length(panels) < 3 ? 300 : available < 500 ? 160 : 215)), 1, 4)",
        "columns": "ceil(length(panels) / ceil(length(panels) / fitting))",
        "panelHeight": "round(clamp((available / columns - 58) * 0.8, 115, 230))",
        "yTicks": "ticks(yDomain, panelHeight, 28)",
        "left": f"8 + ceil(widest([{y_labels}], {SMALL}))",
        "panelWidth": "min(560, floor((available + 10) / columns) - left - 16)",
        "xTicks": x_ticks,
        "xTitleLines": X_TITLE_LINES,
        "yTitleLines": f"wrap([yTitle], available - 4, {SMALL})",
        "headingRoom": "8 + 16 * headingLines[1]",
        "cellWidth": "left + panelWidth + 16",
        "cellHeight": f"headingRoom + panelHeight + {18 + 15 * label_lines}",
        "width": "available - left",
        "height": "ceil(length(panels) / columns) * cellHeight - headingRoom - 14",
        "padding": f"{{left: left, right: 0, top: {above}, bottom: 2 + {X_TITLE_ROOM}}}",
    }
    # A heading takes another line for its second part, such as an AUROC, and for the words that do not fit.
    lines = f"wrap(split(panels[datum.panel], ' · '), panelWidth, {BOLD})"
    headings = _numbered("headings", "length(panels)", panel="datum.data", lines=lines, count="length(datum.lines)")
    headings["transform"].append({"type": "extent", "field": "count", "signal": "headingLines"})
    labelled = _rows("labelled", "rows", "datum.label")
    labelled["transform"].append(_formula("room", f"min(panelWidth / 2, widest([datum.label], {SMALL}))"))
    return _chart(
        sizes,
        data=[
            {"name": "rows"},
            _rows("measured", "rows", "!datum.guide"),
            _rows("banded", "measured", "isValid(datum.low)"),
            labelled,
            headings,
            _axis("x"),
            _axis("y"),
        ],
        scales=[_scale("x", [0, _signal("panelWidth")]), _scale("y", [_signal("panelHeight"), 0])],
        marks=marks,
    )


def _axis(name: str) -> Spec:
    """A row for each tick of each panel."""
    count = f"length({name}Ticks)"
    tick, panel = f"{name}Ticks[datum.data % {count}]", f"floor(datum.data / {count})"
    return _numbered(f"{name}Axis", f"{count} * length(panels)", tick=tick, panel=panel)


def _x_labels(text: str, **place: Spec) -> Spec:
    align = _signal("datum.tick == xDomain[0] ? 'left' : datum.tick == xDomain[1] ? 'right' : 'center'")
    return _mark("text", "xAxis", "label", text=_signal(text), align=align, baseline="top", **place)


def _x_title(span: str, y: Spec) -> Spec:
    x = _centred(f"({span}) / 2", "xTitleLines")
    return _mark("text", None, "label", text=_signal("xTitleLines"), align="center", baseline="top", x=x, y=y)


def _centred(place: str, lines: str) -> Spec:
    """Where to centre small text so that it lies as near to a place as the chart's edges allow."""
    half = f"min(available, widest({lines}, {SMALL})) / 2"
    return _signal(f"clamp({place}, {half} - left, available - left - {half})")


def _chart(sizes: dict[str, str], **parts: Any) -> Spec:
    given = [{"name": name, "value": value} for name, value in SIGNALS.items()]
    derived = [{"name": name, "update": update} for name, update in sizes.items()]
    return {"autosize": "none", "config": CONFIG, "signals": given + derived, **parts}


def _mark(kind: str, data: str | None, role: str = "mark", /, **channels: Any) -> Spec:
    """A channel is a constant, or one of Vega's references to a value."""
    update = {name: value if isinstance(value, dict) else {"value": value} for name, value in channels.items()}
    source = {"from": {"data": data}} if data else {}
    return {"type": kind, "role": role, "style": kind, "encode": {"update": update}, **source}


def _for_each_line(data: str, mark: Spec) -> Spec:
    facet = {"name": "series", "data": data, "groupby": "line"}
    return {"type": "group", "from": {"facet": facet}, "sort": {"field": "datum.line"}, "marks": [mark]}


def _rows(name: str, source: str, condition: str) -> Spec:
    return {"name": name, "source": source, "transform": [{"type": "filter", "expr": condition}]}


def _numbered(name: str, length: str, /, **fields: str) -> Spec:
    """A data set whose rows are numbered from 0 in the field `data`."""
    sequence = {"type": "sequence", "start": 0, "stop": _signal(length)}
    return {"name": name, "transform": [sequence, *(_formula(*field) for field in fields.items())]}


def _scale(axis: str, pixels: list[Any]) -> Spec:
    return {"name": axis, "domain": _signal(f"{axis}Domain"), "range": pixels, "clamp": True, "zero": False}


def _formula(name: str, expression: str) -> Spec:
    return {"type": "formula", "as": name, "expr": expression}


def _signal(expression: str) -> Spec:
    return {"signal": expression}


def _field(name: str) -> Spec:
    return {"field": name}


def _at(scale: str, field: str) -> Spec:
    return {"scale": scale, "field": field}
