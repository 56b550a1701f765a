"""How well the scores rank encounters so many hours before the event.

A worst score grows with the time that is watched, and cases and controls are seldom watched for as long. So each AUROC
is given against the controls' whole stays, as is usual, and against controls at the same hour of their stay.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Any

import numpy as np
import pandas as pd

from generator.audits.alerts.firing import Watch, watches
from generator.audits.common.context import Audit, AuditContext
from generator.core.columns import Count, Label, Limit, Restricted, Statistic, enough
from generator.core.tables import GroupRow
from generator.core.timelines import HOUR
from generator.models.model import Model
from generator.stats.alerts import matched_times, worst_by
from generator.stats.intervals import CellEstimate
from generator.stats.measures import Measures, Sample

HORIZON_HOURS = (0, 4, 8, 12, 24, 48)
FEWEST_CASES = 30
BOTH_OUTCOMES = enough("fewest_people", "group.events_people", "group.others_people")


class Controls(StrEnum):
    """How much of the stay counts for an encounter that never had the event."""

    SAME_HOUR = "same_hour"
    WHOLE_STAY = "whole_stay"


class Horizon(GroupRow, table="horizons", public=True):
    """The AUROC of each encounter's worst score up to so many hours before the event.

    `cases` counts those that had a score by then and, for `same_hour`, enough controls still in hospital.
    """

    hours: Label[float]
    controls: Label[Controls]
    auroc: Annotated[float, Statistic("cases", BOTH_OUTCOMES, influence=0.5, bounds=(0, 1))]
    low: Limit
    high: Limit
    cases: Annotated[float, Count(BOTH_OUTCOMES)]
    fewest_people: Restricted[int]


def run(context: AuditContext) -> list[pd.DataFrame]:
    rows = []
    for watch in watches(context):
        judged = np.flatnonzero(watch.rows)
        for partition in watch.divisions:
            for code, group in enumerate(partition.groups):
                keys = {"model": watch.model.name, "attribute": partition.name, "group": group}
                members = judged[partition.cells.codes == code]
                rows += [keys | row for row in _of_group(watch, members)]
    return [Horizon.frame(rows)]


def same_hour_auroc(context: AuditContext, model: Model) -> CellEstimate | None:
    """Returns everyone's AUROC at the same hour, up to the event, if scores repeat and enough cases have controls."""
    if model.name not in context.cohort.timelines:
        return None
    watch = next(own for own in watches(context) if own.model.name == model.name)
    if not watch.timeline.is_repeated:
        return None
    row = next(_of_group(watch, np.flatnonzero(watch.rows)))
    return CellEstimate(row["auroc"], row["low"], row["high"], np.nan) if row["fewest_people"] >= FEWEST_CASES else None


def _of_group(watch: Watch, members: np.ndarray) -> Iterator[dict[str, Any]]:
    """Controls are matched within the group, since its stays may be longer than others'."""
    timeline, weights, is_case = watch.timeline, watch.model.outcome.weights, watch.model.outcome.event[members]
    cases, controls = members[is_case], members[~is_case]
    whole_stay = controls, watch.model.scores[controls], weights[controls]
    for hours in HORIZON_HOURS:
        # A score at the very time of the event does not count, and so neither does a control's at that time.
        times = timeline.event[cases] - max(hours * HOUR, 0.5)
        scores = worst_by(watch.worst_so_far, cases, times)
        scored = ~np.isnan(scores)
        own, times, scores = cases[scored], times[scored], scores[scored]
        matched, until, shares = matched_times(
            times, weights[own], timeline.watched[controls], weights[controls], watch.draws[controls]
        )
        same_hour = controls, worst_by(watch.worst_so_far, controls, until), shares
        area = _auroc(watch, (own[matched], scores[matched], weights[own[matched]]), same_hour)
        yield {"hours": hours, "controls": Controls.SAME_HOUR.value, **area}
        area = _auroc(watch, (own, scores, weights[own]), whole_stay)
        yield {"hours": hours, "controls": Controls.WHOLE_STAY.value, **area}


def _auroc(watch: Watch, cases: tuple[np.ndarray, ...], controls: tuple[np.ndarray, ...]) -> dict[str, float]:
    """Each side is its rows of the cohort, their scores and their weights."""
    rows, scores, weights = map(np.concatenate, zip(cases, controls, strict=True))
    kept = (weights > 0) & ~np.isnan(scores)
    is_case, people = (np.arange(len(rows)) < len(cases[0]))[kept], watch.model.cohort.people[rows[kept]]
    found = {"auroc": np.nan, "low": np.nan, "high": np.nan, "cases": is_case.sum(), "fewest_people": 0}
    if is_case.all() or not is_case.any():
        return found
    repeated = people if np.bincount(people).max() > 1 else None
    sample = Sample(is_case * 1.0, scores[kept], np.zeros(len(people)), weights[kept], repeated, probabilities=False)
    cells = sample.cells(np.zeros(len(people), dtype=np.intp), 1)
    area = dict(zip(("auroc", "low", "high"), Measures(sample, cells).auroc.at(0), strict=False))
    return found | area | {"fewest_people": min(cells.persons(is_case)[0], cells.persons(~is_case)[0])}


AUDIT = Audit("Ranking ahead of the event", (Horizon,), run, page="alerts")
