"""The time that the cohort covers."""

import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.cohort.outcomes import without_placeholders
from generator.core.columns import Label
from generator.core.tables import Row
from generator.stats.rounding import passes_suppression


class DateRange(Row, table="dates", public=True):
    """The first and last dates in the cohort."""

    first: Label[str]
    last: Label[str]


def run(context: AuditContext) -> list[pd.DataFrame]:
    dates = _row_dates(context)
    return [DateRange.frame([DateRange(first=f"{dates.min():%Y-%m-%d}", last=f"{dates.max():%Y-%m-%d}")])]


def _row_dates(context: AuditContext) -> pd.Series:
    """Returns each row's date, for the rows that have a believable one."""
    column = context.study.data.time
    dates = without_placeholders(context.cohort.table[column]).dropna() if column else None
    if dates is None or dates.empty:
        raise CannotRun("It needs each row’s date.", "data.time")
    return dates


def _in_quarters(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """The first and last day are each one patient's, so these are the first and last quarter with enough people."""
    days = _row_dates(context)
    people = pd.Series(context.cohort.people, context.cohort.table.index)[days.index]
    # A study that keeps to years, as Safe Harbor asks, must give no quarter here either.
    length = "Y" if context.study.drift.period == "year" else "Q"
    counts = people.groupby(days.dt.to_period(length), observed=True).nunique()
    quarters = [str(quarter) for quarter in counts.index[passes_suppression(counts)]]
    return DateRange.frame([DateRange(first=quarters[0], last=quarters[-1])] if quarters else [])


AUDIT = Audit("Counting patients", (DateRange,), run, for_public={DateRange: _in_quarters})
