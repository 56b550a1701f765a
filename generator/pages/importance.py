"""The inputs that move a model's score most, for its summary and its card."""

from generator.audits.explanations import Importance
from generator.pages.figures import Axis, Dot, Figure, dot_figure
from generator.pages.site import Site

MOST_INPUTS = 15


def importance_figure(site: Site, model: str) -> Figure:
    rows = site.rows(Importance, model=model)[:MOST_INPUTS]
    dots = [Dot(site.study.column_label(row.feature), row.importance, row.low, row.high) for row in rows]
    in_odds = rows[0].unit == "log-odds"
    axis = Axis.plain("Average effect on the log-odds") if in_odds else Axis("Average effect on the risk")
    return dot_figure(dots, axis, "importance", heading="Input")
