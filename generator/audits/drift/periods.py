"""Divides time into periods, chooses the reference, and decides whose outcome can be known yet."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import AuditContext, CannotRun
from generator.audits.drift.tables import DriftAlert
from generator.cohort.follow_up import reweighted
from generator.cohort.outcomes import too_recent, without_placeholders
from generator.core.tables import EVERYONE
from generator.errors import InputError
from generator.models.model import Model
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import divide

FREQUENCIES = {"week": "W", "month": "M", "quarter": "Q", "year": "Y"}
PERIODS_IN_A_YEAR = {"week": 52, "month": 12, "quarter": 4, "year": 1}
MOST_PERIODS = 160
# How long this audit alone waits for outcomes, where the study does not say.
USUAL_OUTCOME_DAYS = 30
FEWEST_REFERENCE_ROWS = 100
# Recent outcomes are still coming in if this much more of them is blank than in the reference.
EXCESS_BLANKS = 0.05


@dataclass(frozen=True)
class Calendar:
    """`codes` gives each row's period, or -1 for a row with no usable date. The references mark periods."""

    length: str
    periods: pd.PeriodIndex
    times: pd.Series
    codes: np.ndarray
    input_reference: np.ndarray
    result_reference: np.ndarray
    mature: np.ndarray  # the dated rows that are old enough for their outcome to be known

    @cached_property
    def labels(self) -> np.ndarray:
        """Each period has a label such as `2025Q1` or `2025-01`. A week's is its first day."""
        periods = self.periods.asfreq("D", "start") if self.length == "week" else self.periods
        return periods.astype(str).to_numpy(object)

    def by_period(self, model: Model) -> Model:
        """Returns the model with any censoring estimated in each period, since later patients are followed for less."""
        if model.outcome.follow_up is None:
            return model
        cohort, places = model.cohort, range(len(self.periods))
        parts = [cohort.held_out & (self.codes == place) for place in places]
        outcome = reweighted(model.outcome, cohort.weights, parts, keep_thin=False)
        return replace(model, cohort=replace(cohort, outcomes={model.settings.outcome: outcome}))

    def settled(self, model: Model) -> np.ndarray:
        """Returns the rows whose outcome can be relied on.

        Cases are recorded sooner than their absence, so the known outcomes of a half-finished period are biased.
        """
        old, blank = self.mature, ~model.outcome.known & ~model.outcome.censored
        rows, blanks = (np.bincount(self.codes[mask], minlength=len(self.periods)) for mask in (old, old & blank))
        usual = blanks[self.result_reference].sum() / max(rows[self.result_reference].sum(), 1)
        unfinished = ~(divide(blanks, rows) <= usual + EXCESS_BLANKS)
        pending = np.logical_and.accumulate(unfinished[::-1])[::-1]
        return old & model.outcome.known & ~pending[self.codes]


def calendar_of(context: AuditContext) -> Calendar:
    if context.study.data.time is None:
        raise CannotRun("It needs each row’s date.", "data.time")
    settings, times = context.study.drift, without_placeholders(context.cohort.table[context.study.data.time])
    if times.isna().all():
        raise CannotRun("No row has a date.", "data.time")
    length = settings.period or _fitting_length(times)
    frequency = FREQUENCIES[length]
    periods = pd.period_range(times.min(), times.max(), freq=frequency)
    if len(periods) > MOST_PERIODS:
        raise CannotRun(f"The dates span more than {MOST_PERIODS} {length}s, which is the limit.", "drift.period")
    codes = np.where(times.notna(), times.dt.to_period(frequency).array.asi8 - periods[0].ordinal, -1)
    dated, held_out = (
        np.bincount(codes[(codes >= 0) & rows], minlength=len(periods)) for rows in (True, context.cohort.held_out)
    )
    if np.count_nonzero(dated) < 2:
        raise CannotRun(f"The dates all fall in one {length}.", "drift.period")
    if settings.reference:
        reference = _stated_reference(min(settings.reference), max(settings.reference), periods, dated)
    else:
        reference = _default_reference(dated, held_out, length)
    for_results = reference
    if held_out[reference].sum() < min(FEWEST_REFERENCE_ROWS, dated[reference].sum() / 10):
        # Scores of training rows flatter the model, so results need a reference of their own.
        for_results = _opening_periods(held_out * (np.arange(len(periods)) > np.flatnonzero(reference)[-1]), length)
    recent = too_recent(times, USUAL_OUTCOME_DAYS) if settings.outcome_days is None else context.cohort.immature
    return Calendar(length, periods, times, codes, reference, for_results, ~recent & (codes >= 0))


def _fitting_length(times: pd.Series) -> str:
    days = (times.max() - times.min()).days
    return "week" if days < 60 else "month" if days < 240 else "quarter" if days < 3700 else "year"


def _stated_reference(first: date, last: date, periods: pd.PeriodIndex, dated: np.ndarray) -> np.ndarray:
    reference = np.asarray((periods.end_time >= pd.Timestamp(first)) & (periods.start_time <= pd.Timestamp(last)))
    if dated[reference].any() and not reference[-1]:
        return reference
    problem = "leaves no later period to watch" if dated[reference].any() else "holds no row"
    raise InputError(
        f"drift.reference: {first} to {last} {problem}. Choose early dates within the data, which runs from "
        f"{periods[0].start_time:%Y-%m-%d} to {periods[-1].end_time:%Y-%m-%d}."
    )


def _default_reference(dated: np.ndarray, held_out: np.ndarray, length: str) -> np.ndarray:
    """Returns the periods of the training data if those come before the held-out rows, or else the opening ones."""
    before_any = np.cumsum(held_out) == 0
    trained_first = 2 * dated[before_any].sum() > (dated - held_out).sum() > 0
    return before_any if trained_first and held_out.any() else _opening_periods(dated, length)


def _opening_periods(rows: np.ndarray, length: str) -> np.ndarray:
    """Returns the first third of the periods, up to a year, and more while those hold few of the rows."""
    places = np.flatnonzero(rows)
    if len(places) < 2:
        return rows > 0
    count = min(max((places[-1] - places[0] + 1) // 3, 1), PERIODS_IN_A_YEAR[length])
    wanted = min(count * rows[places].mean() / 2, rows.sum() / 3)
    last = min(max(places[0] + count - 1, np.searchsorted(np.cumsum(rows), wanted)), places[-1] - 1)
    return (np.arange(len(rows)) >= places[0]) & (np.arange(len(rows)) <= last)


def period_table(context: AuditContext, calendar: Calendar) -> pd.DataFrame:
    cohort, periods, count = context.cohort, calendar.periods, len(calendar.periods)
    cells = GroupedRows(np.where(calendar.codes < 0, count, calendar.codes), count + 1, cohort.weights, cohort.people)
    scored = cohort.held_out & ~np.isnan(context.primary.scores)
    judged = scored & calendar.settled(calendar.by_period(context.primary))
    slack = (periods.end_time - periods.start_time) / 5
    first, last = calendar.times.min(), calendar.times.max() + pd.Timedelta(days=1)
    partial = (periods.start_time + slack < first) | (periods.end_time - slack > last)
    counts = {"n": None, "scored": scored, "with_outcome": judged}
    return pd.DataFrame(
        {
            "period": [*calendar.labels, ""],
            "length": calendar.length,
            "input_reference": [*calendar.input_reference, False],
            "result_reference": [*calendar.result_reference, False],
            "partial": [*partial, False],
            **{name: cells.rows(rows) for name, rows in counts.items()},
            **{f"{name}_people": cells.persons(rows) for name, rows in counts.items()},
        }
    )


def covered_rows(context: AuditContext, alert: DriftAlert) -> np.ndarray:
    """Returns which rows of the cohort are in an alert's site or group, from its `period` to its `until`."""
    times = context.cohort.table[context.study.data.time]
    rows = times.between(_period(alert.period).start_time, _period(alert.until).end_time).to_numpy()
    if alert.site and (sites := sites_of(context)):
        return rows & (sites.row_groups == alert.site)
    if alert.attribute != EVERYONE:
        return rows & (context.cohort.attributes[alert.attribute].row_groups == alert.group)
    return rows


def quarter_of(label: str) -> str:
    """Returns the quarter in which a week or a month starts, such as `2025Q1`. A quarter or a year stays as it is."""
    return str(pd.Period(label, "Q")) if "-" in label else label


def _period(label: str) -> pd.Period:
    """A week is labelled by its first day."""
    return pd.Period(label, "W" if label.count("-") == 2 else None)
