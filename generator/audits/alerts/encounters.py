"""What an encounter's page draws: the first model's scores and alerts, the action and the event."""

import numpy as np
import pandas as pd

from generator.audits.alerts.firing import NO_TIMELINE, watches
from generator.audits.common.context import Audit, AuditContext
from generator.audits.records import has_page
from generator.core.tables import Row
from generator.core.timelines import HOUR


class EncounterScore(Row, table="encounter_scores"):
    """Each score before the event, and whether it fired an alert, for each encounter that has a page."""

    id: str
    hours: float
    score: float
    alert: bool


class EncounterTimes(Row, table="encounter_times"):
    """The hours from the start of each such encounter to its event or its end, to the action and to the warning."""

    id: str
    watched: float
    event: float
    action: float
    warned: float


def run(context: AuditContext) -> list[pd.DataFrame]:
    watch = watches(context)[0]
    if watch.model is not context.primary:
        raise NO_TIMELINE
    timeline, firing, ids, shown = watch.timeline, watch.in_use, context.cohort.ids, has_page(context)
    scores = timeline.scores[shown[timeline.scores.rows]]
    moments = [pd.MultiIndex.from_arrays([own.rows, own.times]) for own in (scores, firing.alerts)]
    drawn = {
        "id": ids.iloc[scores.rows].reset_index(drop=True),
        "hours": scores.times / HOUR,
        "score": watch.model.on_own_scale(scores.values),
        "alert": moments[0].isin(moments[1]),
    }
    times = {"watched": timeline.watched, "event": timeline.event, "action": timeline.action}
    hours = {name: np.compress(shown, own) / HOUR for name, own in (times | {"warned": firing.warned_at}).items()}
    return [pd.DataFrame(drawn), pd.DataFrame({"id": ids[shown].reset_index(drop=True), **hours})]


AUDIT = Audit("Gathering each encounter’s scores", (EncounterScore, EncounterTimes), run, page="patients")
