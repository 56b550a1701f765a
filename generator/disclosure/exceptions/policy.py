"""The public table of limits, whose figures are those of the public metrics and findings."""

import numpy as np
import pandas as pd

from generator.audits.alerts.workload import AlertRow
from generator.audits.care import FEWEST_FLAGGED, CareRate
from generator.audits.performance import MetricRow
from generator.audits.policy import LARGE_PAIR, LARGE_SHARE, PolicyReason, PolicyRow, Status, disparity_counts
from generator.conclusions.scopes import FEWEST_PEOPLE
from generator.core.conclusions import Finding, GroupAnswer, Reason, Verdict
from generator.core.metrics import NOT_RISKS, NoEstimate
from generator.core.tables import EVERYONE, NOT_SHOWN, left_join
from generator.core.timelines import ALERT_LIMITS
from generator.disclosure.exceptions.performance import INTERVAL, METRIC_KEYS
from generator.disclosure.suppression import Draft, Suppressor

COUNTS = ["comparisons", "inconclusive", "disparities"]
OWN_REASONS = [PolicyReason.LEADS, PolicyReason.CHANCE_AT_SAME_HOUR]


def policy(draft: Draft) -> None:
    """Where a metric is hidden, so is its status, which would tell on which side of a known number it lies.

    A status that only repeats a published verdict stays, as that verdict does. One that a withheld verdict could have
    decided is withheld, whether or not it did.
    """
    exact, suppressor = draft.exact, draft.suppressor
    is_gap = exact["limit"] == "rule_out_gaps"
    keys = exact.assign(
        attribute=exact["subject"].where(is_gap, EVERYONE), group=exact["level"].where(is_gap, EVERYONE)
    )
    draft["level"] = exact["level"].where(suppressor.may_name(keys["attribute"], keys["group"]), NOT_SHOWN)
    public = exact[["status", "reason"]].assign(**dict.fromkeys(INTERVAL + COUNTS, np.nan))
    withheld = pd.Series(False, exact.index)
    of_alerts = exact["metric"].isin(list(ALERT_LIMITS))
    has_figure = (exact["metric"] != "") & ~exact["reason"].isin(NOT_RISKS) & ~of_alerts
    if of_alerts.any():
        found = left_join(keys, suppressor.public(AlertRow), METRIC_KEYS)
        public.loc[of_alerts, INTERVAL] = found.loc[of_alerts, INTERVAL].to_numpy()
        withheld |= of_alerts & found["estimate"].isna()
    for rows, table, figure in ((has_figure & ~is_gap, MetricRow, "estimate"), (has_figure & is_gap, Finding, "gap")):
        if rows.any():
            found = left_join(keys, suppressor.public(table), METRIC_KEYS)
            public.loc[rows, INTERVAL] = found.loc[rows, [figure, "low", "high"]].to_numpy()
            public.loc[rows & ~exact["reason"].isin(OWN_REASONS), "reason"] = found["reason"]
            withheld |= rows & (_has_no_verdict(found) if table is Finding else found[figure].isna())
    for at, row in enumerate(PolicyRow.read(exact)):
        if row.limit == "no_disparity":
            counts = disparity_counts(
                suppressor.public(GroupAnswer), suppressor.public(Finding), row.model, row.subject
            )
            public.loc[at, COUNTS] = [counts[name] for name in COUNTS]
            withheld[at] = not counts["disparities"] and _withholds_any(suppressor, row.model, row.subject)
            if suppressor.study.data.treated and not counts["disparities"]:
                is_told, may_be_hidden = _care_verdicts(suppressor, row.model, row.subject)
                withheld[at] = not is_told and (withheld[at] or may_be_hidden)
                if is_told:
                    public.loc[at, ["status", "reason"]] = Status.NOT_MET.value, PolicyReason.UNEQUAL_CARE.value
    public.loc[withheld, ["status", "reason"]] = Status.WITHHELD.value, NoEstimate.SUPPRESSED.value
    for name in public:
        draft[str(name)] = public[name]


def _withholds_any(suppressor: Suppressor, model: str, attribute: str) -> bool:
    """Whether any group or pair that could fail the limit has no public verdict."""
    answers, findings = suppressor.tables[GroupAnswer], suppressor.tables[Finding]
    groups = answers[(answers["model"] == model) & (answers["attribute"] == attribute)]
    is_doubted = groups["reason"] == Reason.DOUBTFUL_DATA
    groups = groups[(groups["people"] >= FEWEST_PEOPLE) | (groups["share"] >= LARGE_SHARE) | is_doubted]
    involved = (findings["first_attribute"] == attribute) | (findings["second_attribute"] == attribute)
    is_large_pair = (findings["second_attribute"] != "") & (findings["n"] >= LARGE_PAIR)
    pairs = findings[(findings["model"] == model) & involved & is_large_pair]
    public_pairs = left_join(pairs, suppressor.public(Finding), METRIC_KEYS)
    return not suppressor.may_judge(groups).all() or bool(_has_no_verdict(public_pairs).any())


def _care_verdicts(suppressor: Suppressor, model: str, attribute: str) -> tuple[bool, bool]:
    """Whether the public edition shows unequal care by this attribute, and whether it withholds any test of that."""
    if not suppressor.tables.wants(CareRate):
        return False, False
    exact = suppressor.tables[CareRate].query("model == @model and attribute == @attribute and reference != ''")
    public = left_join(exact, suppressor.public(CareRate))
    is_told = (public["verdict"] == Verdict.DISPARITY) & (public["explained_by"] == "")
    return bool(is_told.any()), bool((_has_no_verdict(public) & (exact["people"] >= FEWEST_FLAGGED).to_numpy()).any())


def _has_no_verdict(findings: pd.DataFrame) -> pd.Series:
    return findings["verdict"].isna() | (findings["verdict"] == Verdict.WITHHELD)
