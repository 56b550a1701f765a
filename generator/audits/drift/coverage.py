"""The rows and the dates that an alert is about."""

from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import AuditContext
from generator.core.tables import EVERYONE


def covered_rows(context: AuditContext, alert: Any) -> np.ndarray:
    """Which rows of the cohort are in the site or group of a row of `drift_alerts`, from its `period` to `until`."""
    times = context.cohort.table[context.study.data.time]
    rows = times.between(_period(alert.period).start_time, _period(alert.until).end_time).to_numpy()
    if alert.site and (sites := sites_of(context)):
        return rows & (sites.row_groups == alert.site)
    if alert.attribute != EVERYONE:
        return rows & (context.cohort.attributes[alert.attribute].row_groups == alert.group)
    return rows


def quarter_of(label: str) -> str:
    """The quarter in which a week or a month starts, such as `2025Q1`. A quarter or a year stays as it is."""
    return str(pd.Period(label, "Q")) if "-" in label else label


def _period(label: str) -> pd.Period:
    """A week is labelled by its first day."""
    return pd.Period(label, "W" if label.count("-") == 2 else None)
