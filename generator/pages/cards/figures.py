"""The figures of a model card, each across every attribute."""

from typing import Any

import pandas as pd

from generator.core import formats
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE
from generator.pages.figures import ACCENT, Axis, Dot, Figure, Line, diagonal, dot_figure, line_figure
from generator.pages.site import Site

MOST_GROUPS = 20


def group_measures(site: Site, model: str) -> list[dict[str, Any]]:
    """For each group, its rows of `metrics` by measure."""
    groups: dict[tuple[str, str], dict[str, Any]] = {}
    for row in site.rows("metrics", model=model):
        if row.attribute in site.study.groups:
            groups.setdefault((row.attribute, row.group), {})[row.metric] = row
    return list(groups.values())


def group_figure(site: Site, model: str, metric: str) -> Figure:
    """Of many groups, the largest are drawn."""
    rows = [group[metric] for group in group_measures(site, model)]
    largest = pd.Series([row.n for row in rows], dtype=float).fillna(0).nlargest(MOST_GROUPS).index
    dots = [
        Dot(
            site.words.group_with_attribute(row.attribute, row.group),
            row.estimate,
            row.low,
            row.high,
            site.colour(row.attribute, row.group),
            row.n,
            reason=row.reason,
        )
        for row in (rows[at] for at in sorted(largest))
    ]
    marker = (site.overall(model)[metric].estimate, "everyone")
    return dot_figure(dots, Axis(METRICS[metric].label), "metrics", heading="Group", marker=marker)


def calibration_figure(site: Site, model: str) -> Figure:
    bins = site.rows("calibration", model=model, attribute=EVERYONE)
    top = max((value for row in bins for value in (row.predicted, row.high) if pd.notna(value)), default=1)
    points = [(row.predicted, row.observed, row.low, row.high) for row in bins]
    lines = [
        diagonal("", top),
        Line("", "All patients", points, ACCENT, dots=True, notes={"Patients": [formats.count(row.n) for row in bins]}),
    ]
    return line_figure(lines, Axis("Predicted risk"), Axis("Observed rate"), "calibration", heading="")
