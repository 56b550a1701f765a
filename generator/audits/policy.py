"""Does each model keep the limits that were set beforehand? docs/checks.md gives the rule for each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import is_whole
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.drift.tables import INPUT_MEASURES
from generator.audits.typed_table import typed_table
from generator.cohort.groups import group_named
from generator.core.conclusions import Answer, Cause, Reason
from generator.core.tables import EVERYONE
from generator.problems import Problems, quote
from generator.prose.card_text import unwritten_sections
from generator.stats.verdicts import DISPARITY, INCONCLUSIVE, NO_MATERIAL_GAP
from generator.study.schema import Policy, bound_models

MET, NOT_MET, UNDETERMINED = "met", "not_met", "undetermined"
ON_OUTCOMES = ("auroc", "observed_to_expected", "sensitivity")
NO_RISKS = "the scores are ranks, not risks"
LEADS = "it is beyond chance, and lies behind an unexplained disparity"
# A group with this share of the patients must be cleared, and a pair with this many rows can fail the limit.
LARGE_SHARE, LARGE_PAIR = 0.1, 200
Row = dict[str, Any]
BLANK = dict.fromkeys(("subject", "level", "metric", "reason"), "")


def run(context: AuditContext) -> list[pd.DataFrame]:
    study = context.study
    if not study.policy.has_limits:
        raise CannotRun("The study sets no limits.", "policy")
    gaps, unwritten = _gaps_to_rule_out(context), unwritten_sections(study)
    rows = []
    for model in bound_models(study):
        own = [
            *_overall(context, model),
            *(_no_disparity(context, model, name) for name in dict.fromkeys(study.policy.no_disparity)),
            *(_ruled_out(context["findings"], model, *gap) for gap in gaps),
            *([_no_drift(context, model)] if study.policy.no_drift else []),
            *([_card(unwritten[model])] if unwritten else []),
        ]
        rows += [BLANK | {"model": model} | row for row in own]
    text, numbers = "model limit subject level metric status reason", "minimum maximum estimate low high"
    return [typed_table(rows, text=text, numbers=f"{numbers} comparisons inconclusive disparities")]


def _card(unwritten: list[str]) -> Row:
    return {"limit": "card_sections", "status": NOT_MET if unwritten else MET, "reason": ", ".join(unwritten)}


def _ranges(policy: Policy) -> Iterator[tuple[str, str, float, float]]:
    """Each limit on a measure of the whole cohort, with the measure and its least and greatest value."""
    for limit, value in policy:
        if isinstance(value, float):
            side, metric = limit.split("_", 1)
            yield (limit, metric, value, np.nan) if side == "min" else (limit, metric, np.nan, value)
        elif limit in ("observed_to_expected", "calibration_slope") and value:
            yield limit, limit, value[0], value[1]


def _overall(context: AuditContext, model: str) -> Iterator[Row]:
    for limit, metric, minimum, maximum in _ranges(context.study.policy):
        metrics = context["metrics"]
        found = _where(metrics, model=model, attribute=EVERYONE, metric=metric).iloc[0]
        figures = found[["estimate", "low", "high", "reason"]].to_dict()
        status = range_status(found["estimate"], found["low"], found["high"], minimum, maximum)
        yield {"limit": limit, "metric": metric, "minimum": minimum, "maximum": maximum, "status": status, **figures}


def range_status(estimate: float, low: float, high: float, minimum: float, maximum: float) -> str:
    """A limit is met only by the whole interval, so a lucky estimate from few patients meets none. NaN is no limit."""
    if estimate < minimum or estimate > maximum:
        return NOT_MET
    return UNDETERMINED if np.isnan([estimate, low, high]).any() or low < minimum or high > maximum else MET


def _no_disparity(context: AuditContext, model: str, attribute: str) -> Row:
    standing = Standing.of(context["answers"], context["findings"], model, attribute)
    row = {"limit": "no_disparity", "subject": attribute, "status": standing.status, **standing.counts}
    flags = context.models[model].flagged[context.models[model].evaluated]
    if standing.status == MET and flags.all() == flags.any():
        return row | {"status": UNDETERMINED, "reason": "the model flags nobody, or everybody"}
    return row


@dataclass(frozen=True)
class Standing:
    """The groups of one attribute, as a limit on disparity sees them."""

    answers: pd.DataFrame
    comparisons: pd.DataFrame
    failed_pairs: int

    @classmethod
    def of(cls, answers: pd.DataFrame, findings: pd.DataFrame, model: str, attribute: str) -> "Standing":
        """A large pair's disparity counts too, unless a single group has it, or it lies in the other attribute."""
        singles, own = _where(findings, model=model, attribute=attribute), _where(findings, model=model)
        involved = [
            (own[f"{side}_attribute"] == attribute) & own[f"{side}_group"].isin(singles["group"])
            for side in ("first", "second")
        ]
        pairs = own[(own["second_attribute"] != "") & (involved[0] | involved[1]) & (own["n"] >= LARGE_PAIR)]
        failed = pairs["leads"] & (pairs["cause"] != Cause.DATA)
        return cls(_where(answers, model=model, attribute=attribute), singles, int(failed.sum()))

    @property
    def counts(self) -> dict[str, int]:
        failed = self.answers["answer"].isin([Answer.PROBLEM, Answer.WATCH]) & (self.answers["cause"] != Cause.DATA)
        return {
            "comparisons": len(self.comparisons),
            "inconclusive": int((self.comparisons["verdict"] == INCONCLUSIVE).sum()),
            "disparities": int(failed.sum()) + self.failed_pairs,
        }

    @property
    def status(self) -> str:
        """Only a group that is small, and merely lacks patients, may go unjudged."""
        answers = self.answers
        is_small = (answers["share"] < LARGE_SHARE) & (answers["answer"] == Answer.UNKNOWN)
        excused = is_small & ~answers["reason"].isin([Reason.TOLD_ELSEWHERE, Reason.DOUBTFUL_DATA])
        clear = answers["answer"] == Answer.CLEAR
        if self.counts["disparities"]:
            return NOT_MET
        return MET if clear.any() and (clear | excused).all() else UNDETERMINED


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


def _ruled_out(findings: pd.DataFrame, model: str, attribute: str, group: str, metric: str) -> Row:
    row = {"limit": "rule_out_gaps", "subject": attribute, "level": group, "metric": metric}
    for found in _where(findings, model=model, attribute=attribute, group=group, metric=metric).itertuples():
        status = {NO_MATERIAL_GAP: MET, DISPARITY: NOT_MET}.get(found.verdict, UNDETERMINED)
        figures = {"estimate": found.gap, "low": found.low, "high": found.high, "reason": found.reason}
        # The report names such a gap as the model's fault, even where it is under the margin.
        if found.leads and status == UNDETERMINED:
            return row | figures | {"status": NOT_MET, "reason": LEADS}
        return row | {"status": status} | figures
    return row | {"status": UNDETERMINED, "reason": NO_RISKS}


def _no_drift(context: AuditContext, name: str) -> Row:
    """Only an alert that still stands counts: one that has ended would otherwise fail every later audit."""
    row, model = {"limit": "no_drift"}, context.models[name]
    if "drift" not in context:
        reason = context.skipped["drift"].reason
        return row | {"status": UNDETERMINED, "reason": reason[0].lower() + reason[1:].rstrip(".")}
    alerts, tracks = context["drift_alerts"], _where(context["drift"], model=name)
    # An input or an outcome that several models share is followed once, under the first of them.
    shared_input = alerts["measure"].isin(INPUT_MEASURES) & alerts["subject"].isin([own.name for own in model.inputs])
    alike = [other.name for other in context.models.values() if other.settings.outcome == model.settings.outcome]
    shared_outcome = (alerts["measure"] == "prevalence") & alerts["model"].isin(alike)
    if (alerts["ongoing"] & ((alerts["model"] == name) | shared_input | shared_outcome)).any():
        return row | {"status": NOT_MET}
    if (is_whole(tracks) & tracks["measure"].isin(ON_OUTCOMES) & tracks["p_adjusted"].notna()).any():
        return row | {"status": MET}
    return row | {"status": UNDETERMINED, "reason": "no period after the reference has enough known outcomes to test"}


def _where(table: pd.DataFrame, **values: str) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[column] == value for column, value in values.items()])]


AUDIT = Audit("Applying the limits", ("policy",), run)
