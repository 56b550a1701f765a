"""The size of a change, and an alert's figures, come from the public `drift` table, so that they tell no more."""

from generator.audits.drift.alerts import average_figure
from generator.audits.drift.tables import SERIES_KEYS, DriftAlert, DriftRow
from generator.core.columns import large
from generator.core.tables import left_join
from generator.disclosure.suppression import Draft
from generator.stats.intervals import divide
from generator.stats.rounding import significant_figures


def size_of_change(draft: Draft) -> None:
    change = (draft["estimate"] - draft["reference"]).to_numpy()
    draft["size"] = divide(change, significant_figures(draft.exact["scale"])).round(3)


def figures_of_alert(draft: Draft) -> None:
    """Among many patients, an alert stays even where its figures are hidden: a new category has no past to show."""
    public = draft.suppressor.public(DriftRow)
    figures = left_join(draft.exact, public, [*SERIES_KEYS, "period"])
    is_kept = draft.where(large("n")) | figures["estimate"].notna()
    for place, alert in enumerate(DriftAlert.read(draft.exact)):
        if alert.pooled:
            figures.loc[place, "estimate"] = round(average_figure(public, alert), 2)
    draft["estimate"], draft["reference"] = figures["estimate"], figures["reference"]
    draft["size"] = figures["size"].mask(draft["pooled"], (figures["estimate"] - figures["reference"]).round(3))
    draft.keep(is_kept)
