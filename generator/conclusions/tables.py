"""The tables `answers`, `findings` and `conclusions`."""

import math
from typing import Any

import numpy as np
import pandas as pd

from generator.audits import findings
from generator.audits.common.context import Audit, AuditContext
from generator.audits.typed_table import typed_table
from generator.conclusions.evidence import Evidence
from generator.conclusions.judgement import Judgement
from generator.conclusions.other_audits import from_other_audits
from generator.conclusions.scopes import Scope
from generator.conclusions.titles import titled
from generator.core.conclusions import Cause, Direction, Kind, Reason, Severity
from generator.core.tables import stack
from generator.dtypes import TEXT
from generator.stats.verdicts import DISPARITY

FIRST_COLUMNS = ("model", "kind", "attribute", "group", "period", "direction", "cause", "severity", "patients", "title")


def judgements(context: AuditContext) -> dict[str, Judgement]:
    gaps = context["gaps"]
    return {
        name: Judgement(Evidence(context, model), gaps[gaps["model"] == name]) for name, model in context.models.items()
    }


def run_answers(context: AuditContext) -> list[pd.DataFrame]:
    rows = [
        _answer(judged, scope)
        for judged in context.once(judgements).values()
        for scope in (judged.everyone, *judged.named.values())
    ]
    return [pd.DataFrame(rows)]


def _answer(judged: Judgement, scope: Scope) -> dict[str, Any]:
    evidence, shift, area = judged.evidence, judged.evidence.shift(scope), judged.evidence.auroc(scope)
    model, sample, (answer, reason) = evidence.model, evidence.sample, judged.answer(scope)
    weights, own = sample.weights[scope.inside], judged.about(scope)
    if scope is judged.everyone:
        alike, slope = math.nan, evidence.whole["calibration_slope"].value[0]
    else:
        alike, slope = evidence.contrast(scope).rate_at(), evidence.contrast(scope).slope.value

    is_too_low = own and (own.kind, own.direction) == (Kind.MISCALIBRATED, Direction.TOO_LOW)
    return {
        "model": model.name,
        "attribute": scope.attribute,
        "group": scope.group,
        "answer": str(answer),
        **dict(zip(("shift", "low", "high"), (shift.value, *shift.limits()), strict=True)),
        "missed_at_most": evidence.missed_at_most(scope),
        "cause": str(own.cause if own else Cause.DATA if reason == Reason.DOUBTFUL_DATA else ""),
        "reason": str(reason),
        "n": len(weights),
        "people": scope.people,
        "share": weights.sum() / sample.weights.sum(),
        "observed": np.average(sample.outcome[scope.inside], weights=weights) if len(weights) else math.nan,
        "rate_at_same_score": alike,
        "missed": evidence.missed(scope, shift.value) if is_too_low else math.nan,
        "slope": slope,
        **dict(zip(("auroc", "auroc_low", "auroc_high"), area, strict=False)),
        "fewest_people": scope.fewest_people,
    }


def run_findings(context: AuditContext) -> list[pd.DataFrame]:
    return [stack([_findings(judged) for judged in context.once(judgements).values()])]


def _findings(judged: Judgement) -> pd.DataFrame:
    """Each disparity takes its cause from the conclusion that accounts for it."""
    table = judged.comparisons
    causes = np.where(table["verdict"] == DISPARITY, Cause.UNKNOWN.value, "").astype(object)
    folded, own = np.full(len(table), "", object), np.zeros(len(table), bool)
    for scope, account in judged.accounts.items():
        rows = table.index.get_indexer([row.Index for row in judged.gaps[scope].disparities])
        causes[rows], own[rows] = str(account.cause), judged.tells(scope) and account.cause != Cause.RISK
        if account.scope is not scope and scope.parents:
            folded[rows] = account.scope.attribute or scope.parents[0].attribute
    table = table.assign(
        explained=(table["verdict"] == DISPARITY) & (causes == Cause.RISK),
        cause=pd.Series(causes, table.index, TEXT),
        folded_under=pd.Series(folded, table.index, TEXT),
        leads=findings.leading(table, own),
    )
    return table[findings.COLUMNS]


def run_conclusions(context: AuditContext) -> list[pd.DataFrame]:
    rows = [
        {"model": name} | {key: str(value) if isinstance(value, str) else value for key, value in vars(found).items()}
        for name, judged in context.once(judgements).items()
        for found in (*judged.conclusions(), *from_other_audits(context, judged))
    ]
    order: dict[str, int] = {value: place for values in (Severity, Kind) for place, value in enumerate(values)}
    rows.sort(key=lambda row: (row["cause"] == Cause.RISK, order[row["severity"]], order[row["kind"]]))
    text = "model kind direction cause severity attribute group against period until subject setting"
    table = typed_table(rows, text=text, counts="source patients people fewest_people", numbers="estimate reference")
    table = titled(table, context.study, context["slice_conditions"] if context.wants("slices") else None)
    return [table[list(dict.fromkeys([*FIRST_COLUMNS, *table.columns]))]]


FINDINGS_AUDIT = Audit("Weighing the gaps between groups", ("findings",), run_findings, needs=("metrics",))
ANSWERS_AUDIT = Audit("Answering for each group", ("answers",), run_answers, needs=("metrics",))
AUDIT = Audit("Drawing conclusions", ("conclusions",), run_conclusions, needs=("answers",))
