"""Does each model keep the limits that were set beforehand?

Undetermined is not a pass.

- A minimum, maximum or range is met if the whole 95% interval keeps to it, and not met if the estimate does not. A
  score over time meets `min_auroc` only if it also beats chance at the same hour, since over whole stays noise can.
- `no_disparity` is met if every large group is clear and none is a problem or watched. It is undetermined if a large
  group is unknown, or if any group is touched by a problem in the data or by another conclusion. A large pair's
  conclusion counts against each attribute on which the pair differs from the reference.
- `rule_out_gaps` is met by the verdict `no_material_gap`. It is not met by a disparity, explained or not, or by a gap
  beyond chance that lies behind an unexplained disparity. Any other verdict leaves it undetermined.
- `no_drift` is met if no alert stands and some later period's outcomes could be tested. It is undetermined where drift
  cannot be tested, as when care has set the latest quarters aside.
- `card_sections` is met if each section has text that is no placeholder. It is never undetermined.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Any

import numpy as np
import pandas as pd

from generator.audits.alerts.horizons import same_hour_auroc
from generator.audits.alerts.workload import AlertRow
from generator.audits.care import CareRate, care_gaps
from generator.audits.common.breakdowns import is_whole
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.drift.tables import INPUT_MEASURES, DriftAlert, DriftRow
from generator.audits.performance import MetricRow
from generator.cohort.groups import group_named
from generator.core.columns import Derived, Label, Limit, Recomputed
from generator.core.conclusions import Answer, Cause, Finding, GroupAnswer, Reason, Verdict
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE, ModelRow
from generator.core.timelines import ALERT_LIMITS
from generator.models.model import Model
from generator.problems import Problems, quote
from generator.prose.card_text import unwritten_sections
from generator.study.audit_settings import Policy
from generator.study.schema import bound_models

ON_OUTCOMES = ("auroc", "observed_to_expected", "sensitivity")
# A group with this share of the patients must be cleared, and a pair with this many rows can fail the limit.
LARGE_SHARE, LARGE_PAIR = 0.1, 200
BLANK = dict.fromkeys(("subject", "level", "metric", "reason"), "")
Fields = dict[str, Any]


class Status(StrEnum):
    """A status says whether a limit is kept. They are listed worst first."""

    NOT_MET = "not_met"
    UNDETERMINED = "undetermined"
    WITHHELD = "withheld"  # in a public edition, whatever the status is
    MET = "met"


class PolicyReason(StrEnum):
    """These reasons for a status are the policy's own. A row may also repeat that of its metric or of another audit."""

    LEADS = "it is beyond chance, and lies behind an unexplained disparity"
    ALL_FLAGGED_ALIKE = "the model flags nobody, or everybody"
    UNEQUAL_CARE = "care after a flag is unequal"
    ALL_TREATED = "nearly all of the patients flagged lately were treated"
    NOTHING_TO_COUNT = "no case was caught, or no time passed between scores"
    CHANCE_AT_SAME_HOUR = "against patients at the same hour of their stay, it is not shown to beat chance"
    NO_LATER_PERIOD = "no period after the reference has enough known outcomes to test"


def _rounded_across(table: pd.DataFrame) -> pd.Series:
    """Whether each row's rounded figures seem to contradict its status, which rests on the exact ones."""
    misses = (table["estimate"] < table["minimum"]) | (table["estimate"] > table["maximum"])
    reaches = (table["low"] < table["minimum"]) | (table["high"] > table["maximum"])
    differs = (misses != (table["status"] == Status.NOT_MET)) | (reaches != (table["status"] != Status.MET))
    differs &= table["reason"] != PolicyReason.CHANCE_AT_SAME_HOUR
    return differs & table["estimate"].notna() & table[["minimum", "maximum"]].notna().any(axis=1)


class PolicyRow(ModelRow, table="policy", public=True):
    """Each limit set beforehand, and whether it is met.

    `limit` is the setting of `[policy]`, and `subject` and `level` are the attribute and the group that it names.
    """

    limit: Label[str]
    subject: Label[str]
    level: Annotated[str, Recomputed()]
    metric: Label[str]
    status: Annotated[Status, Recomputed()]
    reason: Annotated[str, Recomputed()]
    minimum: Label[float]
    maximum: Label[float]
    estimate: Annotated[float, Recomputed()]
    low: Limit
    high: Limit
    comparisons: Annotated[float, Recomputed()]
    inconclusive: Annotated[float, Recomputed()]
    disparities: Annotated[float, Recomputed()]
    rounded_across: Annotated[bool, Derived(_rounded_across)]

    @property
    def is_chance_at_same_hour(self) -> bool:
        return self.reason == PolicyReason.CHANCE_AT_SAME_HOUR


def run(context: AuditContext) -> list[pd.DataFrame]:
    if not context.study.policy.has_limits:
        raise CannotRun("The study sets no limits.", "policy")
    policy, gaps, unwritten = context.study.policy, _gaps_to_rule_out(context), unwritten_sections(context.study)
    rows = []
    for model in bound_models(context.study):
        ranges = [own for own in _ranges(policy) if own[1] not in ALERT_LIMITS or model in context.cohort.timelines]
        own = [_in_range(context, model, *limit) for limit in ranges]
        own += [_no_disparity(context, model, attribute) for attribute in dict.fromkeys(policy.no_disparity)]
        own += [_ruled_out(context[Finding], context.models[model], *gap) for gap in gaps]
        if policy.no_drift:
            own.append(_no_drift(context, model))
        if unwritten:
            status = Status.NOT_MET if unwritten[model] else Status.MET
            own.append({"limit": "card_sections", "status": status, "reason": ", ".join(unwritten[model])})
        rows += [BLANK | {"model": model} | row for row in own]
    return [PolicyRow.frame(rows)]


def _ranges(policy: Policy) -> Iterator[tuple[str, str, float, float]]:
    """Yields each limit on a metric of the whole cohort, with that metric and its least and greatest value.

    Such a setting is called `min_METRIC` or `max_METRIC`, or else has the metric's own name and holds a range.
    """
    for limit, value in policy:
        if isinstance(value, float):
            side, metric = limit.split("_", 1)
            yield (limit, metric, value, np.nan) if side == "min" else (limit, metric, np.nan, value)
        elif limit in METRICS and value:
            yield limit, limit, value[0], value[1]


def _in_range(context: AuditContext, model: str, limit: str, metric: str, minimum: float, maximum: float) -> Fields:
    table = context[AlertRow if metric in ALERT_LIMITS else MetricRow]
    found = _where(table, model=model, attribute=EVERYONE, metric=metric).iloc[0]
    if metric in ALERT_LIMITS:
        found["reason"] = PolicyReason.NOTHING_TO_COUNT if np.isnan(found["estimate"]) else ""
    figures = found[["estimate", "low", "high", "reason"]].to_dict()
    status = range_status(found["estimate"], found["low"], found["high"], minimum, maximum)
    same_hour = same_hour_auroc(context, context.models[model]) if (metric, status) == ("auroc", Status.MET) else None
    if same_hour and not same_hour.low > 0.5:
        status, figures["reason"] = Status.UNDETERMINED, PolicyReason.CHANCE_AT_SAME_HOUR
    return {"limit": limit, "metric": metric, "minimum": minimum, "maximum": maximum, "status": status, **figures}


def range_status(estimate: float, low: float, high: float, minimum: float, maximum: float) -> Status:
    """A limit is met only by the whole interval, so a lucky estimate from few patients meets none. NaN is no limit."""
    if estimate < minimum or estimate > maximum:
        return Status.NOT_MET
    if np.isnan([estimate, low, high]).any() or low < minimum or high > maximum:
        return Status.UNDETERMINED
    return Status.MET


def _no_disparity(context: AuditContext, model: str, attribute: str) -> Fields:
    """Applies a limit on disparity. Only a group that is small, and merely lacks patients, may go unjudged."""
    counts = disparity_counts(context[GroupAnswer], context[Finding], model, attribute)
    row = {"limit": "no_disparity", "subject": attribute, **counts}
    if counts["disparities"]:
        return row | {"status": Status.NOT_MET}
    if context.cohort.care and CareRate in context:
        gaps = care_gaps(CareRate.read(_where(context[CareRate], model=model, attribute=attribute)))
        if gaps:
            return row | {"status": Status.NOT_MET, "reason": PolicyReason.UNEQUAL_CARE}
    answers = _where(context[GroupAnswer], model=model, attribute=attribute)
    is_small = (answers["share"] < LARGE_SHARE) & (answers["answer"] == Answer.UNKNOWN)
    excused = is_small & ~answers["reason"].isin([Reason.TOLD_ELSEWHERE, Reason.DOUBTFUL_DATA])
    clear = answers["answer"] == Answer.CLEAR
    if not (clear.any() and (clear | excused).all()):
        return row | {"status": Status.UNDETERMINED}
    flags = context.models[model].flagged[context.models[model].scored]
    if flags.all() == flags.any():
        return row | {"status": Status.UNDETERMINED, "reason": PolicyReason.ALL_FLAGGED_ALIKE}
    return row | {"status": Status.MET}


def disparity_counts(answers: pd.DataFrame, findings: pd.DataFrame, model: str, attribute: str) -> dict[str, int]:
    """Counts an attribute's comparisons, those that are inconclusive, and the groups that fail a limit on disparity.

    A large pair's disparity counts too, unless a single group has it, or it lies in the other attribute.
    """
    singles, own = _where(findings, model=model, attribute=attribute), _where(findings, model=model)
    in_first = (own["first_attribute"] == attribute) & own["first_group"].isin(singles["group"])
    in_second = (own["second_attribute"] == attribute) & own["second_group"].isin(singles["group"])
    pairs = own[(own["second_attribute"] != "") & (in_first | in_second) & (own["n"] >= LARGE_PAIR)]
    failed_pairs = pairs["leads"] & (pairs["cause"] != Cause.DATA)
    groups = _where(answers, model=model, attribute=attribute)
    failed = groups["answer"].isin([Answer.PROBLEM, Answer.WATCH]) & (groups["cause"] != Cause.DATA)
    return {
        "comparisons": len(singles),
        "inconclusive": int((singles["verdict"] == Verdict.INCONCLUSIVE).sum()),
        "disparities": int(failed.sum() + failed_pairs.sum()),
    }


def _gaps_to_rule_out(context: AuditContext) -> list[tuple[str, str, str]]:
    problems, key = Problems(), "policy.rule_out_gaps.groups"
    gaps: list[tuple[str, str, str]] = []
    for gap in context.study.policy.rule_out_gaps:
        attribute = context.cohort.attributes[gap.attribute]
        for typed in gap.groups:
            with problems.gathered():
                group = group_named(key, typed, context.study.groups[gap.attribute], attribute.groups)
                if group == attribute.groups[attribute.reference]:
                    problems.append(
                        f"{key}: {quote(typed)} is the reference, which the other groups are set against. Name one of "
                        f"those, or choose another with `groups.{gap.attribute}.reference`."
                    )
                gaps += [(gap.attribute, group, metric) for metric in gap.measures]
    problems.report()
    return list(dict.fromkeys(gaps))


def _ruled_out(findings: pd.DataFrame, model: Model, attribute: str, group: str, metric: str) -> Fields:
    row = {"limit": "rule_out_gaps", "subject": attribute, "level": group, "metric": metric}
    for found in Finding.read(_where(findings, model=model.name, attribute=attribute, group=group, metric=metric)):
        status = {Verdict.NO_MATERIAL_GAP: Status.MET, Verdict.DISPARITY: Status.NOT_MET}.get(
            found.verdict, Status.UNDETERMINED
        )
        figures = {"estimate": found.gap, "low": found.low, "high": found.high, "reason": found.reason}
        # The report names such a gap as the model's fault, even where it is under the margin.
        if found.leads and status == Status.UNDETERMINED:
            return row | figures | {"status": Status.NOT_MET, "reason": PolicyReason.LEADS}
        return row | {"status": status} | figures
    return row | {"status": Status.UNDETERMINED, "reason": model.why_not_risks}


def _no_drift(context: AuditContext, name: str) -> Fields:
    """Applies the limit on drift. An alert that has ended does not count, or it would fail every later audit."""
    row, model = {"limit": "no_drift"}, context.models[name]
    if refusal := context.refusal(DriftRow):
        reason = refusal.reason
        return row | {"status": Status.UNDETERMINED, "reason": reason[0].lower() + reason[1:].rstrip(".")}
    alerts, tracks = context[DriftAlert], _where(context[DriftRow], model=name)
    # An input or an outcome that several models share is followed once, under the first of them.
    shared_input = alerts["measure"].isin(INPUT_MEASURES) & alerts["subject"].isin([own.name for own in model.inputs])
    alike = [other.name for other in context.models.values() if other.settings.outcome == model.settings.outcome]
    shared_outcome = (alerts["measure"] == "prevalence") & alerts["model"].isin(alike)
    if (alerts["ongoing"] & ((alerts["model"] == name) | shared_input | shared_outcome)).any():
        return row | {"status": Status.NOT_MET}
    care = context.cohort.care
    if care and (care.only_unflagged or any(own.since for own in care.saturations)):
        return row | {"status": Status.UNDETERMINED, "reason": PolicyReason.ALL_TREATED}
    if (is_whole(tracks) & tracks["measure"].isin(ON_OUTCOMES) & tracks["p_adjusted"].notna()).any():
        return row | {"status": Status.MET}
    return row | {"status": Status.UNDETERMINED, "reason": PolicyReason.NO_LATER_PERIOD}


def _where(table: pd.DataFrame, **values: str) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[column] == value for column, value in values.items()])]


AUDIT = Audit(
    "Applying the limits",
    (PolicyRow,),
    run,
    needs=(MetricRow, AlertRow, Finding, GroupAnswer, CareRate, DriftRow, DriftAlert),
)
