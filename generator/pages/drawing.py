"""Handing figures to the browser, and drawing them as SVG for readers without JavaScript.

Drawing runs the browser's Vega in V8, with a table of letter widths, so it does not depend on the machine's fonts.
"""

import atexit
import hashlib
import json
import math
import os
from collections.abc import Iterable
from functools import cache
from typing import Any

from generator.javascript import new_engine
from generator.pages.chart_kinds import chart_specs
from generator.pages.figures import Figure
from generator.resources import TEMPLATES

# An image cannot reflow, so it is made to fit a phone.
PHONE_WIDTH = 340
SCRIPTS = ("vendor/vega.js", "assets/chart-layout.js", "still-charts.js")


def chart_data(figure: Figure) -> dict[str, Any]:
    """Rows travel as columns, which halves their size."""
    names = figure.rows[0] if figure.rows else ()
    columns = {name: [_plain(row[name]) for row in figure.rows] for name in names}
    used = {
        name: values for name, values in columns.items() if any(v not in (None, "") and v is not False for v in values)
    }
    return {"kind": figure.kind, "signals": figure.signals, "columns": used}


def svg_path(data: dict[str, Any]) -> str:
    return f"charts/{hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]}.svg"


def draw(charts: Iterable[dict[str, Any]], own_colours: str = "", width: int = PHONE_WIDTH) -> list[str]:
    """Each chart's data as SVG. A call to the engine takes as long as a small chart, so they go in one."""
    sized = [chart | {"signals": chart["signals"] | {"available": width}} for chart in charts]
    drawn = json.loads(_drawer(os.getpid())(json.dumps(sized)).get()) if sized else []
    # An image cannot see the page's colours, so it carries them.
    colours = " ".join(((TEMPLATES / "assets" / "colours.css").read_text("utf-8") + own_colours).split())
    return [svg.replace(">", f"><style>{colours}</style>", 1) for svg in drawn]


@cache
def _drawer(process: int) -> Any:
    """Vega in a JavaScript engine, which gets faster as it is used. It does not survive a fork, hence `process`."""
    engine = new_engine()
    atexit.register(lambda: engine.close() if os.getpid() == process else None)
    scripts = [(TEMPLATES / name).read_text("utf-8") for name in SCRIPTS]
    return engine.eval("\n;".join([*scripts, f"drawer({json.dumps(chart_specs())})"]))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.4g}") if math.isfinite(value) else None
    return value
