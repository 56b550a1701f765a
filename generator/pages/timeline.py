"""Line charts whose horizontal axis is a run of named periods."""

import copy
from dataclasses import replace
from typing import Any

from generator.pages.figures import Axis, Figure, Line, line_figure

# The end labels lie flush with the ends, so this is a label and a half of six letters, such as "30 Dec".
PIXELS_A_LABEL = 66


def timeline_figure(lines: list[Line], periods: list[str], y_axis: Axis, source: str, *, heading: str) -> Figure:
    """A point's x is its place in `periods`."""
    x_axis = Axis.plain("Period", form=lambda place: periods[int(place)])
    figure = line_figure(lines, x_axis, y_axis, source, heading=heading)
    labels = [name.rsplit(" ", 1) for name in periods]  # on two lines, to fit a narrow panel
    signals = figure.signals | {"xDomain": [0, max(len(periods) - 1, 1)], "xTitle": "", "periods": labels}
    return replace(figure, kind="timeline", signals=signals)


def timeline_spec(panels: dict[str, Any]) -> dict[str, Any]:
    """The specification of `panels`, with as many of the periods' names along the bottom as fit."""
    spec = copy.deepcopy(panels)
    spec["signals"].insert(0, {"name": "periods", "value": []})
    step = f"max(1, ceil((length(periods) - 1) / max(1, floor(child_width / {PIXELS_A_LABEL}))))"
    for axis in (axis for mark in spec["marks"] for axis in mark.get("axes", ()) if axis["scale"] == "x"):
        axis["values"] = {"signal": f"sequence((length(periods) - 1) % {step}, length(periods), {step})"}
        axis["encode"] = {"labels": {"update": {"text": {"signal": "periods[datum.value]"}}}}
        del axis["tickCount"]
    return spec
