"""The site's kinds of chart. Each is written in Altair and compiled to Vega once.

A chart's rows arrive later as the data set `rows`, and its titles and ranges as signals, so no user's text
is ever part of a specification. Colours are CSS variables, which follow the page into dark mode.

Compiling takes over a second, so builds read the result from templates/chart-kinds.json. After a change here,
write that file again with `python -m generator.pages.chart_kinds`.
"""

import json
from functools import cache
from typing import Any

import altair as alt
import vl_convert

from generator.pages.drawing import COMPILED_KINDS
from generator.pages.timeline import timeline_spec

FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"
INK, MUTED, GRID = "var(--ink)", "var(--muted)", "var(--grid)"
ROWS = alt.NamedData("rows")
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
    "position": 0,
    "marker": None,
    "markerLabel": "",
}
# On a narrow screen a row's label moves from its left to above it.
NARROW = "available < 400"


def compiled_kinds() -> dict[str, dict[str, Any]]:
    specs = {kind: vega_spec(kind) for kind in ("dots", "panels")}
    return specs | {"timeline": timeline_spec(specs["panels"])}


@cache
def vega_spec(kind: str) -> dict[str, Any]:
    chart = {"dots": _dots, "panels": _panels}[kind]()
    styled = (
        chart.configure(font=FONT, background="transparent", aria=False, padding=2)
        .configure_view(stroke=None)
        .configure_axis(
            domain=False,
            ticks=False,
            gridColor=GRID,
            labelColor=MUTED,
            labelFontSize=12,
            labelPadding=6,
            titleColor=MUTED,
            titleFontSize=12,
            titleFontWeight="normal",
            titlePadding=8,
        )
        .configure_text(fontSize=13, color=INK)
    )
    spec = _bind_signals(vl_convert.vegalite_to_vega(styled.to_dict(validate=False)))
    sized = {signal["name"]: signal for signal in spec.get("signals", [])} | {
        name: {"name": name, "update": update} for name, update in _sizes(kind).items()
    }
    spec["signals"] = [*({"name": name, "value": value} for name, value in SIGNALS.items()), *sized.values()]
    spec.pop("width", None)
    spec.pop("$schema")
    if kind == "panels":
        spec["layout"]["columns"] = {"signal": "columns"}
        for mark in spec["marks"]:
            if mark["name"] == "cell":
                del mark["title"]
    return spec


def _sizes(kind: str) -> dict[str, str]:
    """Vega-Lite cannot tie a step or a facet's size to the screen, so these replace its constants."""
    if kind != "panels":
        return {"width": "available", "y_step": f"rowHeight + ({NARROW} ? 18 : 0)"}
    return {
        "fitting": "clamp(floor(available / (panelCount < 3 ? 300 : available < 500 ? 160 : 215)), 1, 4)",
        "columns": "ceil(panelCount / ceil(panelCount / fitting))",
        "child_width": "min(560, floor(available / columns) - 58)",
        "child_height": "clamp(child_width * 0.8, 115, 230)",
    }


def _bind_signals(node: Any) -> Any:
    """Altair takes only text for titles and formats, so "{xTitle}" stands for that signal."""
    if isinstance(node, dict):
        return {key: _bind_signals(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_bind_signals(value) for value in node]
    if isinstance(node, str) and node.startswith("{") and node[1:-1] in SIGNALS:
        return {"signal": node[1:-1]}
    return node


def _expr(expression: str) -> alt.ExprRef:
    return alt.ExprRef(expression)


def _scale(axis: str) -> alt.Scale:
    return alt.Scale(domain=_expr(f"{axis}Domain"), clamp=True, nice=False, zero=False)


def _x(field: str) -> alt.X:
    axis = alt.Axis(title="{xTitle}", format="{xFormat}", tickCount=_expr("clamp(width / 80, 3, 8)"), labelFlush=True)
    return alt.X(f"{field}:Q", scale=_scale("x"), axis=axis)


def _colour() -> alt.Color:
    return alt.Color("colour:N", scale=None)


def _labelled_rows(layers: list[alt.Chart], rows: alt.Chart, text: str) -> Any:
    """Frames each row with a label to the left, a value to the right, and a marker line."""
    labels = rows.transform_filter("datum.label").mark_text(
        align=_expr(f"{NARROW} ? 'left' : 'right'"),
        x=_expr(f"{NARROW} ? 0 : -12"),
        dy=_expr(f"{NARROW} ? -rowHeight / 2 - 1 : 0"),
        limit=_expr(f"available * ({NARROW} ? 0.9 : 0.45)"),
        # Above its row, a label lies over the chart's lines, so it carries a margin of paper.
        stroke=_expr(f"{NARROW} ? 'var(--paper)' : null"),
        strokeWidth=4,
        strokeJoin="round",
    )
    values = rows.transform_calculate(shown=text).mark_text(
        align="left", x=_expr("width + 12"), dy=_expr("datum.offset || 0"), fontSize=12
    )
    marker = alt.Chart().transform_aggregate(rows="count()").transform_calculate(at="marker", name="markerLabel")
    marker = marker.transform_filter("isValid(marker)").encode(x=_x("at"))
    # Rules keep each label with its marks where they are not side by side.
    rules = rows.transform_filter(f"datum.label && ({NARROW} || rowHeight > 30)").mark_rule(
        color=GRID, x=0, x2="width", yOffset=_expr(f"y_step / 2 - ({NARROW} ? 9 : 0)")
    )
    return alt.layer(
        rules,
        marker.mark_rule(color=MUTED, strokeDash=[3, 3]),
        marker.mark_text(y=_expr(f"{NARROW} ? -16 : -8"), fontSize=12, color=MUTED).encode(text="name:N"),
        *layers,
        labels.encode(text="label:N"),
        values.encode(text="shown:N"),
        data=ROWS,
    ).properties(height=alt.Step(30), autosize=alt.AutoSizeParams(type="fit-x", contains="padding"))


def _rows() -> alt.Chart:
    return alt.Chart().encode(y=alt.Y("line:O", axis=None))


def _dots() -> alt.LayerChart:
    """Estimates with their intervals. Rows that share a `line` are told apart by `offset` and `shape`."""
    rows = _rows().transform_filter("!isValid(datum.position) || datum.position == position")
    drawn = rows.transform_filter("isValid(datum.value)").encode(tooltip="tip:N")
    offset = _expr("datum.offset || 0")
    intervals = drawn.transform_filter("isValid(datum.low)").mark_rule(
        strokeWidth=2, strokeCap="round", opacity=0.75, yOffset=offset
    )
    dots = drawn.mark_point(
        size=70,
        opacity=1,
        strokeWidth=2,
        yOffset=offset,
        shape=_expr("datum.shape || 'circle'"),
        fill=_expr("datum.hollow ? 'var(--paper)' : datum.colour"),
        stroke=_expr("datum.colour"),
    )
    layers = [intervals.encode(x=_x("low"), x2="high:Q", color=_colour()), dots.encode(x=_x("value"))]
    return _labelled_rows(
        layers, rows, "available > 520 && datum.series ? datum.text + '  ' + datum.series : datum.text"
    )


def _panels() -> alt.FacetChart:
    """Small multiples of lines. A `guide` is a dashed line to compare with; a `label` names its line in place."""

    def axis(name: str) -> alt.Axis:
        size = "child_width / 70" if name == "x" else "child_height / 50"
        return alt.Axis(title=None, format=f"{{{name}Format}}", tickCount=_expr(f"max(2, {size})"), labelFlush=True)

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", scale=_scale("y"), axis=axis("y"))

    points = alt.Chart().encode(x=alt.X("x:Q", scale=_scale("x"), axis=axis("x")), color=_colour())
    guides, measured = points.transform_filter("datum.guide"), points.transform_filter("!datum.guide")
    line = {"y": y("y"), "detail": "series:N", "order": "order:Q"}
    header = alt.Header(title="{xTitle}", titleOrient="bottom", titleColor=MUTED, titleFontSize=12, titleFontWeight=400)
    # A heading takes a second line for its second part, such as an AUROC, or for the words that do not fit.
    heading = alt.Chart().transform_aggregate(name="min(panel)")
    heading = heading.transform_calculate(
        parts="split(slice(datum.name, 4), ' · ')",
        cut="lastindexof(slice(datum.parts[0] + ' ', 0, child_width / 7), ' ')",
        name="length(datum.parts) > 1 || datum.cut < 1 || datum.cut == length(datum.parts[0]) ? datum.parts"
        " : [slice(datum.parts[0], 0, datum.cut), slice(datum.parts[0], datum.cut + 1)]",
    ).encode(text="name:N")
    layers = [
        heading.mark_text(
            x=0,
            y=_expr("-16 * length(datum.name)"),
            lineHeight=16,
            align="left",
            fontWeight=600,
            limit=_expr("child_width"),
        ),
        measured.transform_filter("isValid(datum.low)")
        .mark_area(opacity=0.16)
        .encode(y=y("low"), y2="high:Q", detail="series:N"),
        guides.mark_line(strokeWidth=1, strokeDash=[4, 3]).encode(**line),
        measured.mark_line(strokeWidth=2, strokeJoin="round").encode(**line),
        measured.mark_circle(opacity=1, size=_expr("datum.dot ? 44 : 10"), stroke="transparent", strokeWidth=10).encode(
            y=y("y"), tooltip="tip:N"
        ),
        points.transform_filter("datum.label")
        .mark_text(
            fontSize=12,
            align=_expr("datum.above ? 'right' : 'left'"),
            dx=_expr("datum.above ? -6 : 6"),
            dy=_expr("datum.above ? -12 : 14"),
            limit=_expr("child_width / 2"),
        )
        .encode(y=y("y"), text="label:N"),
    ]
    title = alt.TitleParams("{yTitle}", anchor="start", color=MUTED, fontSize=12, fontWeight="normal", offset=8)
    return (
        alt.layer(*layers, data=ROWS)
        .facet(alt.Facet("panel:N", header=header), columns=3, spacing=14, title=title)
        .resolve_axis(x="independent", y="independent")
    )


if __name__ == "__main__":
    lines = (f"{json.dumps(kind)}: {json.dumps(spec)}" for kind, spec in compiled_kinds().items())
    COMPILED_KINDS.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8", newline="\n")
