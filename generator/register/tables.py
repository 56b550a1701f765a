"""The tables that a register publishes. docs/guides/register.md describes them."""

import pandas as pd

from generator.audits.performance import MetricRow
from generator.core.conclusions import GroupAnswer
from generator.core.tables import Row, stack
from generator.pooling import Pool
from generator.register.entries import Entry
from generator.register.histories import History

MEASURES = ("auroc", "observed_to_expected", "sensitivity", "ppv")
WORSE = ["organisation", "model", "attribute", "group", "metric", "before", "after", "p_adjusted", "since"]


def register_tables(histories: list[History], pools: list[Pool]) -> dict[str, pd.DataFrame]:
    return {
        "answers": _latest(histories, GroupAnswer, [pool.answer_table() for pool in pools]),
        "metrics": _latest(histories, MetricRow, [pool.metric_table() for pool in pools]),
        "history": pd.DataFrame([_line(history, entry) for history in histories for entry in history.entries]),
        "worse": _worse(histories),
    }


def _latest(histories: list[History], table: type[Row], pooled: list[pd.DataFrame]) -> pd.DataFrame:
    """Each history's latest rows of one of its audit's tables, and then the pooled rows."""
    frames = []
    for history in histories:
        if history.latest.audit.has(table):
            frame = history.latest.audit.frame(table)
            frames.append(frame[frame["model"] == history.model].assign(organisation=history.organisation))
    whole = stack(frames + pooled or [table.frame().assign(organisation="")])
    return whole[["organisation", *whole.columns.drop("organisation")]]


def _line(history: History, entry: Entry) -> dict[str, object]:
    audit, is_latest = entry.audit, entry is history.latest
    return {
        "organisation": history.organisation,
        "model": entry.model,
        "period": audit.period,
        "ends": audit.ends.isoformat(),
        "audited": audit.provenance.built_on.isoformat(),
        "answer": str(entry.standing or ""),
        "limits": len(entry.limits),
        "limits_met": entry.limits_met,
        "limits_missed": entry.limits_missed,
        **{name: entry.measures[name].estimate if name in entry.measures else float("nan") for name in MEASURES},
        "latest": is_latest,
        "due": history.due.isoformat() if is_latest else "",
        "overdue": is_latest and history.is_overdue,
        "report": audit.address,
        "digest": audit.digest,
    }


def _worse(histories: list[History]) -> pd.DataFrame:
    rows = [
        (
            own.organisation,
            own.model,
            *one.key,
            one.before.estimate,
            one.after.estimate,
            one.p_adjusted,
            one.since.digest,
        )
        for own in histories
        for one in own.worse
    ]
    return pd.DataFrame(rows, columns=WORSE)
