"""The alerts that a model fires and the cases that they catch: as it is set, and at other thresholds and snoozes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.alerts.firing import Firing, Watch, at_least, watches
from generator.audits.common.breakdowns import fewest_people
from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.headcounts import confusion_cells
from generator.audits.common.subgroups import Block, tabulate
from generator.core.columns import GROUP_SIZE, Count, Label, Limit, Recomputed, Restricted
from generator.core.tables import GroupRow
from generator.core.timelines import DAY, AlertMetric, Scores
from generator.stats.alerts import count_rate, distance_to_nearest, median, per_case
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate, divide
from generator.stats.rounding import STEP, significant_figures

# The other thresholds are round numbers that alert about these shares of the encounters.
SHARES_ALERTED = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02, 0.01)
SNOOZE_HOURS = (0, 4, 8, 12, 24)
# A figure is not published if one person has more than this share of the alerts, the days or the cases behind it.
MOST_OF_ONE = 0.25
# A median is rounded by at least this share of itself, and by an hour.
MEDIAN_STEP = 0.1


class AlertFigure(GroupRow):
    """A public edition shows the figure if `fewest_people` is enough, and rounds it by at least `rounding`.

    A median's upper limit may be many times the median, so an upper limit has a step of its own.
    """

    metric: Label[AlertMetric]
    estimate: Annotated[float, Recomputed()]
    low: Limit
    high: Limit
    n: Annotated[float, Count(GROUP_SIZE)]
    cases: Restricted[int]
    fewest_people: Restricted[int]
    rounding: Restricted[float]
    high_rounding: Restricted[float]


class AlertRow(AlertFigure, table="alerts", public=True):
    """The alerts that each model fires over time, the cases that they catch, and how early."""


class AlertChoice(AlertFigure, table="alert_choices", public=True):
    """The alerts and cases caught at other thresholds and snooze times.

    `threshold` is empty in the rows of the one in use, which can be a patient's score.
    """

    threshold: Label[float]
    snooze_hours: Label[float]


def run(context: AuditContext) -> list[pd.DataFrame]:
    blocks: list[Block] = []
    for watch in watches(context):
        blocks += _blocks(watch, watch.in_use)
        blocks += _unscored(watch)
    return [tabulate(blocks)]


def run_choices(context: AuditContext) -> list[pd.DataFrame]:
    blocks: list[Block] = []
    for watch in watches(context):
        for threshold, crossings in [(np.nan, watch.crossings), *_other_thresholds(watch)]:
            for snooze in sorted({*SNOOZE_HOURS, watch.snooze_hours}):
                choice = {"threshold": threshold, "snooze_hours": float(snooze)}
                blocks += _blocks(watch, watch.fire(crossings, snooze), **choice)
    return [tabulate(blocks)]


def _other_thresholds(watch: Watch) -> Iterator[tuple[float, Scores]]:
    model, crossings = watch.model, watch.timeline.scores
    levels = np.quantile(model.scores[model.evaluated], 1 - np.array(SHARES_ALERTED), method="higher")
    for level in np.unique(significant_figures(levels)).tolist():
        if not (model.settings.flag.threshold is not None and np.isclose(level, model.cut.score)):
            crossings = at_least(crossings, level)
            yield model.on_own_scale(level), crossings


def _blocks(watch: Watch, firing: Firing, **choice: float) -> Iterator[Block]:
    cases = watch.model.outcome.event[watch.rows]
    for partition in watch.divisions:
        sizes = {"n": partition.cells.rows(), "cases": partition.cells.rows(cases)}
        for metric, figure, people, rounding in _figures(watch, firing, partition.cells):
            columns = {"metric": metric.value, **figure.columns(), **sizes, "fewest_people": people}
            step, high_step = np.broadcast_to(rounding, (2, partition.cells.count))
            yield partition.block(watch.model.name, **choice, **columns, rounding=step, high_rounding=high_step)


def _figures(
    watch: Watch, firing: Firing, cells: GroupedRows
) -> Iterator[tuple[AlertMetric, Estimate, np.ndarray, np.ndarray | float]]:
    """Yields each figure, the fewest people behind it, and the least step by which a public edition rounds it."""
    rows = watch.rows
    counts, caught, cases = firing.counts[rows], firing.caught[rows], watch.model.outcome.event[rows]
    alerted, total, days = counts > 0, cells.sum(counts), watch.timeline.watched[rows] / DAY
    by_alert = fewest_people(cells, alerted, ~alerted)
    by_outcome = np.minimum(by_alert, fewest_people(cells, *confusion_cells(cases, alerted).values()))
    by_catch = np.minimum(by_outcome, fewest_people(cells, caught, cases & ~caught))
    # Every cell's interval borrows from the spread of all, so it also shows the person with most alerts in any cell.
    most = _most_of_one(cells, counts)
    of_one = np.fmax(divide(most, total), divide(most.max(initial=0), np.sqrt(total * total.sum())))
    spread_out, moved = of_one <= MOST_OF_ONE, np.fmax(divide(STEP, cells.rows(alerted)), of_one)

    plain = GroupedRows(cells.codes, cells.count, np.ones(len(counts)), cells.people)
    fired = replace(count_rate(plain, counts, plain.weights).over(divide(1.0, cells.rows())), value=total)
    yield AlertMetric.ALERTS, fired, by_alert * spread_out, moved * total
    load = count_rate(cells, counts, days / 100)
    # The alerts over the load are the days, in which one long stay would stand out.
    longest = divide(_most_of_one(cells, days), cells.sum(days))
    yield (
        AlertMetric.LOAD,
        load,
        by_alert * (spread_out & (longest <= MOST_OF_ONE)),
        np.fmax(moved, longest) * load.value,
    )
    warned, hours = cells.of(caught), firing.lead_hours[rows][caught]
    lead = median(warned, hours)
    is_shared = _most_of_one(cells, caught * 1.0) <= MOST_OF_ONE * cells.rows(caught)
    yield AlertMetric.LEAD, lead, by_catch * is_shared, _median_steps(warned, hours, lead)
    effort = per_case(cells, counts, caught.astype(float))
    moved = np.fmax(moved, divide(STEP, cells.rows(caught)))
    yield AlertMetric.PER_CASE, effort, by_catch * spread_out, moved * effort.value
    yield AlertMetric.ALERTED, _counted(cells, alerted), by_alert, STEP
    yield AlertMetric.CAUGHT, _counted(cells, caught), by_catch, STEP
    yield AlertMetric.SHARE_CAUGHT, cells.rate(caught.astype(float), cases.astype(float)), by_catch, np.nan
    if watch.context.study.outcomes[watch.model.settings.outcome].action:
        early = firing.before_action[rows]
        people = np.minimum(by_catch, fewest_people(cells, early, caught & ~early))
        yield AlertMetric.BEFORE_ACTION, _counted(cells, early), people, STEP
        yield AlertMetric.SHARE_BEFORE_ACTION, cells.rate(early.astype(float), cases.astype(float)), people, np.nan


def _median_steps(cells: GroupedRows, hours: np.ndarray, lead: Estimate) -> np.ndarray:
    """Returns the steps for a median and its upper limit. Each is one person's hours, so a step spans five people."""
    low, value, high = (
        np.fmax(distance_to_nearest(cells, hours, own, STEP), np.fmax(MEDIAN_STEP * own, 1))
        for own in (lead.low, lead.value, lead.high)
    )
    return np.maximum.accumulate([low, value, high])[1:]


def _most_of_one(cells: GroupedRows, counts: np.ndarray) -> np.ndarray:
    """Returns the largest total of `counts` that any one person in each cell has."""
    own = counts if cells.people is None else np.bincount(cells.people, counts)[cells.people]
    most = np.zeros(cells.count)
    np.maximum.at(most, cells.codes, own)
    return most


def _counted(cells: GroupedRows, marked: np.ndarray) -> Estimate:
    unknown = np.full(cells.count, np.nan)
    return Estimate(cells.rows(marked).astype(float), unknown, unknown, unknown, unknown)


def _unscored(watch: Watch) -> Iterator[Block]:
    """Counts the cases that no alert could have caught, which every other figure leaves out."""
    cases = watch.model.outcome.event[watch.audited]
    unscored = cases & ~watch.rows[watch.audited]
    for partition, scored in zip(watch.partitions(watch.audited), watch.divisions, strict=True):
        cells = partition.cells
        columns = {"n": scored.cells.rows(), "cases": cells.rows(cases), "fewest_people": cells.persons(unscored)}
        figure = _counted(cells, unscored).columns()
        steps = {"rounding": STEP, "high_rounding": STEP}
        yield partition.block(watch.model.name, metric=AlertMetric.UNSCORED.value, **figure, **columns, **steps)


AUDIT = Audit("Counting alerts", (AlertRow,), run)
CHOICES = Audit("Trying thresholds and snooze times", (AlertChoice,), run_choices, page="alerts")
