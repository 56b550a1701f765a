"""The public answers and conclusions. Whether one is published depends on sizes alone, never on what it says."""

import numpy as np

from generator.audits.drift.periods import quarter_of
from generator.audits.performance import MetricRow
from generator.audits.slices import Slice, SliceCondition
from generator.conclusions.titles import TITLE_COLUMNS, titles
from generator.core.columns import MAY_JUDGE, judged, large, nameable
from generator.core.conclusions import (
    FIGURES_OF_ANSWER,
    SATURATED,
    Cause,
    Conclusion,
    Direction,
    Kind,
    Reason,
)
from generator.core.tables import EVERYONE, left_join
from generator.disclosure.exceptions.performance import INTERVAL, METRIC_KEYS
from generator.disclosure.suppression import Draft
from generator.dtypes import TEXT


def answers(draft: Draft) -> None:
    suppressor, exact, shown = draft.suppressor, draft.exact, draft.where(FIGURES_OF_ANSWER)
    rounder, everyone = suppressor.rounder, draft.values("everyone.n_rows")
    draft["share"] = rounder.count(exact["share"] * everyone, draft["n"].notna()) / rounder.count(everyone)
    # Cases near the threshold are counted by their risk, so no count follows from these limits.
    limits = (exact[name] / 100 for name in ("missed", "missed_at_least", "missed_at_most"))
    _, at_least, at_most = rounder.coarse(*limits, rows=exact["n"], shown=shown)
    draft["missed_at_least"] = np.floor((100 * at_least).round(4))
    draft["missed_at_most"] = np.minimum(np.ceil(100 * at_most.round(6)), 100)

    # A figure that is rounded twice tells more than either rounding, so a group's AUROC is the one in `metrics`.
    published = left_join(exact.assign(metric="auroc"), suppressor.public(MetricRow), METRIC_KEYS)[INTERVAL]
    own = draft.frame("auroc", "auroc_low", "auroc_high").to_numpy(float).T
    draft.set_interval("auroc", np.where(published["estimate"].notna() & shown, published.to_numpy(float).T, own))

    # An answer may not say that another finding accounts for it, where this edition shows none.
    if suppressor.tables.wants(Conclusion):
        told = suppressor.public(Conclusion)
        has_finding = exact["model"].isin(told["model"][told["cause"] != Cause.RISK])
        points_nowhere = (draft["reason"] == Reason.TOLD_ELSEWHERE) & ~has_finding
        draft["reason"] = draft["reason"].mask(points_nowhere, Reason.WIDE_INTERVAL.value)


def conclusions(draft: Draft) -> None:
    """A hidden group that may not be described keeps its conclusion, as it keeps its row of `slices`."""
    exact = draft.exact
    is_large, is_hidden_group = draft.where(large("people")), exact["kind"] == Kind.HIDDEN_GROUP
    follows_flag = exact["direction"] == Direction.FLAG_CHANGES_OUTCOMES
    # A period, or a problem of everyone's recent or flagged outcomes, is about only some of those who are named.
    is_about_everyone = (exact["attribute"] == EVERYONE) & (exact["period"] == "") & ~follows_flag
    is_judged = draft.where(MAY_JUDGE & judged("other_side")) & (is_large | is_about_everyone)
    is_about_blanks = exact["direction"].isin(
        [Direction.UNKNOWN_OUTCOMES, Direction.MISSING_SCORES, Direction.THIN_FOLLOW_UP]
    )
    # Treated patients are not among the evaluated, so these go by the flagged people on each side.
    is_about_care = (exact["kind"] == Kind.UNEQUAL_CARE) | exact["direction"].isin(SATURATED)
    may_tell_of_care = (is_large | is_about_everyone) & draft.where(nameable("group") & nameable("other_side"))
    is_judged = np.where(is_about_care, may_tell_of_care, is_judged)

    for name in ("period", "until"):
        draft[name] = exact[name].map(quarter_of).astype(TEXT)
    patients = draft.suppressor.rounder.count(exact["patients"], is_large & (draft["period"] == exact["period"]))
    if is_hidden_group.any():
        slices = draft.suppressor.public(Slice)
        sizes = left_join(exact.assign(slice=exact["source"]), slices, ["model", "slice"])["n"]
        patients = np.where(is_hidden_group, sizes, patients)
    draft["patients"] = patients
    # The public alerts are by quarter, and have numbers of their own.
    draft["source"] = exact["source"].where(is_hidden_group, 0)
    draft.keep(is_hidden_group | is_judged | (is_about_blanks & is_large))

    # A title may name several groups, so it is written again from the rows that are left.
    conditions = draft.suppressor.public(SliceCondition) if is_hidden_group.any() else None
    draft["finding"], draft["title"] = titles(draft.frame(*TITLE_COLUMNS), draft.suppressor.study, conditions)
