"""The time that the cohort covers."""

import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.cohort.outcomes import without_placeholders


def row_dates(context: AuditContext) -> pd.Series:
    """Each row's date, for the rows that have a believable one."""
    column = context.study.data.time
    dates = without_placeholders(context.cohort.table[column]).dropna() if column else None
    if dates is None or dates.empty:
        raise CannotRun("It needs each row’s date.", "data.time")
    return dates


def run(context: AuditContext) -> list[pd.DataFrame]:
    dates = row_dates(context)
    return [pd.DataFrame({"first": [f"{dates.min():%Y-%m-%d}"], "last": [f"{dates.max():%Y-%m-%d}"]})]


AUDIT = Audit("Counting patients", ("dates",), run)
