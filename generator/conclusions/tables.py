"""The tables `answers`, `findings` and `conclusions`."""

import math
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.alerts.lateness import LateWarning
from generator.audits.care import CareRate
from generator.audits.cautions import Caution
from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.headcounts import headcounts
from generator.audits.counterfactuals import Reliance
from generator.audits.drift.tables import DriftAlert
from generator.audits.label_choice import Enrolment, MatchedRatio
from generator.audits.measurement_frequency import SparseCharts, SparsestSetting, ThinnedCharts
from generator.audits.performance import GapTest, MetricRow
from generator.audits.proxies import Proxy
from generator.audits.slices import Slice, SliceCondition
from generator.conclusions.evidence import Evidence
from generator.conclusions.judgement import Judgement
from generator.conclusions.other_audits import from_other_audits
from generator.conclusions.scopes import Scope
from generator.conclusions.titles import titles
from generator.core.conclusions import (
    Cause,
    Conclusion,
    Direction,
    Finding,
    GroupAnswer,
    Kind,
    Reason,
    Severity,
    Verdict,
)
from generator.core.decisions import ALPHA
from generator.core.metrics import MOST_DIRECT_FIRST
from generator.core.tables import NOT_SHOWN, stack
from generator.dtypes import TEXT
from generator.stats.intervals import CellEstimate


def judgements(context: AuditContext) -> dict[str, Judgement]:
    gaps = context[GapTest]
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
    if model.cohort.only_unflagged:
        is_too_low, area = False, CellEstimate(*[math.nan] * 4)
    return {
        "model": model.name,
        "attribute": scope.attribute,
        "group": scope.group,
        "answer": str(answer),
        **dict(zip(("shift", "low", "high"), (shift.value, *shift.limits()), strict=True)),
        "missed_at_most": evidence.missed_at_most(scope),
        "cause": str(
            own.cause if own else Cause.DATA if reason in (Reason.DOUBTFUL_DATA, Reason.FEW_UNTREATED) else ""
        ),
        "reason": str(reason),
        "n": len(weights),
        "people": scope.people,
        "share": weights.sum() / sample.weights.sum(),
        "observed": np.average(sample.outcome[scope.inside], weights=weights) if len(weights) else math.nan,
        "rate_at_same_score": alike,
        "missed": evidence.missed(scope, shift.value) if is_too_low else math.nan,
        "missed_at_least": evidence.missed_at_least(scope) if is_too_low else math.nan,
        "slope": slope,
        **dict(zip(("auroc", "auroc_low", "auroc_high"), area, strict=False)),
        "fewest_people": scope.fewest_people,
    }


def run_findings(context: AuditContext) -> list[pd.DataFrame]:
    return [stack([_findings(judged) for judged in context.once(judgements).values()])]


def _findings(judged: Judgement) -> pd.DataFrame:
    """Each disparity takes its cause from the conclusion that accounts for it."""
    table = judged.comparisons
    is_disparity = (table["verdict"] == Verdict.DISPARITY).to_numpy()
    positions = table.groupby(["attribute", "group"], sort=False, observed=True).indices
    causes = np.where(is_disparity, Cause.UNKNOWN.value, "").astype(object)
    folded, own = np.full(len(table), "", object), np.zeros(len(table), bool)
    for scope, attribution in judged.attributions.items():
        rows = positions[scope.key][is_disparity[positions[scope.key]]]
        causes[rows], own[rows] = str(attribution.cause), judged.is_reported(scope) and attribution.cause != Cause.RISK
        if attribution.scope is not scope and scope.parents:
            folded[rows] = attribution.scope.attribute or scope.parents[0].attribute
    table = table.assign(
        explained=is_disparity & (causes == Cause.RISK),
        cause=pd.Series(causes, table.index, TEXT),
        folded_under=pd.Series(folded, table.index, TEXT),
        leads=_leading(table, own),
    )
    return table.filter(list(Finding.declaration.columns))


def _leading(table: pd.DataFrame, faults: np.ndarray) -> np.ndarray:
    """Marks, for each group that has any of these disparities, the one comparison that names its fault.

    A significant gap in calibration leads even when it is under the margin: it is the cause of the others, and a
    remedy aimed at a symptom, such as fewer false alarms for a group that is scored too low, would do harm.
    """
    causes = ((table["metric"] == MOST_DIRECT_FIRST[0]) & (table["p_adjusted"] < ALPHA)).to_numpy()
    leads, metrics = np.zeros(len(faults), dtype=bool), table["metric"].tolist()
    for attribute, group in set(zip(table["attribute"][faults], table["group"][faults], strict=True)):
        own = np.flatnonzero((faults | causes) & (table["attribute"] == attribute) & (table["group"] == group))
        leads[min(own, key=lambda row: MOST_DIRECT_FIRST.index(metrics[row]))] = True
    return leads


def run_conclusions(context: AuditContext) -> list[pd.DataFrame]:
    rows = [
        found
        for judged in context.once(judgements).values()
        for found in (*judged.conclusions(), *from_other_audits(context, judged))
    ]
    rows.sort(key=lambda row: (list(Severity).index(row.severity), list(Kind).index(row.kind)))
    table = Conclusion.frame(rows)
    conditions = context[SliceCondition] if context.wants(Slice) else None
    table["finding"], table["title"] = titles(table, context.study, conditions)
    return [table]


def _with_unnamed_sites(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """No other public table tells that sites were left out, and the model could then read as clear everywhere."""
    site, answers = context.study.data.site, context[GroupAnswer]
    sites = set(answers.loc[answers["attribute"] == site, "group"])
    if site in context.study.groups or all((site, name) in headcounts(context).nameable for name in sites):
        return table
    return stack([table, pd.DataFrame({"model": list(context.models), "attribute": site, "group": NOT_SHOWN})])


def _with_sides(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """Adds the group that each conclusion is set against, and the count that its estimate rests on."""
    return table.assign(
        other_side=table["against"].where(table["against"] != "", table["group"]),
        rests_on=table["patients"].where(table["direction"] != Direction.FLAG_CHANGES_OUTCOMES, table["fewest_people"]),
    )


# A group's answer can turn on any of these.
OTHER_AUDITS = (CareRate, Caution, SparseCharts, ThinnedCharts, SparsestSetting, Reliance, Proxy)
EVIDENCE = (GapTest, LateWarning, MetricRow, Slice, SliceCondition, DriftAlert, Enrolment, MatchedRatio)
FINDINGS_AUDIT = Audit("Weighing the gaps between groups", (Finding,), run_findings, needs=EVIDENCE)
ANSWERS_AUDIT = Audit(
    "Answering for each group",
    (GroupAnswer,),
    run_answers,
    needs=EVIDENCE,
    for_public={GroupAnswer: _with_unnamed_sites},
)
AUDIT = Audit(
    "Drawing conclusions",
    (Conclusion,),
    run_conclusions,
    needs=(*EVIDENCE, *OTHER_AUDITS),
    for_public={Conclusion: _with_sides},
)
