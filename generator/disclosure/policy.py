"""The rule for the limits. Their figures are those of the public measures and findings."""

import numpy as np
import pandas as pd

from generator.audits.policy import LARGE_PAIR, LARGE_SHARE, PolicyReason, disparity_counts
from generator.conclusions.scopes import FEWEST_PEOPLE
from generator.core.columns import HIDDEN, WITHHELD
from generator.core.tables import EVERYONE, GROUP_KEYS, NOT_SHOWN, left_join
from generator.disclosure.gate import Gate

COUNTS = ["comparisons", "inconclusive", "disparities"]


def policy(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Where a measure is hidden, so is its status, which would tell on which side of a known number it lies.

    A status that only repeats a published verdict stays, as that verdict does. One that a withheld verdict could have
    decided is withheld, whether or not it did.
    """
    is_gap = table["limit"] == "rule_out_gaps"
    is_overall = (table["metric"] != "") & ~is_gap
    keys = table.assign(
        attribute=table["subject"].where(is_gap, EVERYONE), group=table["level"].where(is_gap, EVERYONE)
    )
    nameable = gate.may_name(keys["attribute"], keys["group"])
    public = table[["model", "limit", "subject"]].assign(
        level=table["level"].where(nameable, NOT_SHOWN),
        **{name: table[name] for name in ("metric", "status", "reason", "minimum", "maximum")},
        **dict.fromkeys(["estimate", "low", "high", *COUNTS], np.nan),
    )
    for rows, source, figure in ((is_overall, "metrics", "estimate"), (is_gap, "findings", "gap")):
        rows = rows & (table["reason"] != PolicyReason.RANKS)
        if rows.any():
            found = left_join(keys, gate.public(source), [*GROUP_KEYS, "metric"])
            public.loc[rows, ["estimate", "low", "high"]] = found.loc[rows, [figure, "low", "high"]].to_numpy()
            public.loc[rows, "reason"] = (
                found["reason"]
                .mask(table["reason"] == PolicyReason.LEADS, PolicyReason.LEADS.value)
                .where(found["reason"].notna(), HIDDEN)
            )
            told = found["verdict"].mask(found["verdict"] == WITHHELD) if source == "findings" else found[figure]
            public.loc[rows & told.isna(), ["status", "reason"]] = WITHHELD, HIDDEN
    for row in table[table["limit"] == "no_disparity"].itertuples():
        counts = disparity_counts(gate.public("answers"), gate.public("findings"), row.model, row.subject)
        public.loc[row.Index, COUNTS] = [counts[name] for name in COUNTS]
        if not counts["disparities"] and _withholds_any(gate, row.model, row.subject):
            public.loc[row.Index, ["status", "reason"]] = WITHHELD, HIDDEN
    return public


def _withholds_any(gate: Gate, model: str, attribute: str) -> bool:
    """Whether any group or pair that could fail the limit has no public verdict."""
    answers, findings = gate.context["answers"], gate.context["findings"]
    groups = answers[(answers["model"] == model) & (answers["attribute"] == attribute)]
    groups = groups[(groups["people"] >= FEWEST_PEOPLE) | (groups["share"] >= LARGE_SHARE)]
    involved = (findings["first_attribute"] == attribute) | (findings["second_attribute"] == attribute)
    is_large_pair = (findings["second_attribute"] != "") & (findings["n"] >= LARGE_PAIR)
    pairs = findings[(findings["model"] == model) & involved & is_large_pair]
    verdicts = left_join(pairs, gate.public("findings"), [*GROUP_KEYS, "metric"])["verdict"]
    return not gate.may_judge(groups).all() or bool((verdicts.fillna(WITHHELD) == WITHHELD).any())
