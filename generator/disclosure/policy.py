"""The rule for the limits. Their figures are those of the public measures and findings."""

import numpy as np
import pandas as pd

from generator.audits.policy import LEADS, NO_RISKS, disparity_counts
from generator.cohort.cohort import EVERYONE
from generator.disclosure.gate import KEYS, Gate, beside
from generator.disclosure.rounding import HIDDEN, WITHHELD
from generator.words.vocabulary import NOT_SHOWN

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
        rows = rows & (table["reason"] != NO_RISKS)
        if rows.any():
            found = beside(keys, gate.public(source), [*KEYS, "metric"])
            public.loc[rows, ["estimate", "low", "high"]] = found.loc[rows, [figure, "low", "high"]].to_numpy()
            public.loc[rows, "reason"] = (
                found["reason"].mask(table["reason"] == LEADS, LEADS).where(found["reason"].notna(), HIDDEN)
            )
            told = found["verdict"].mask(found["verdict"] == WITHHELD) if source == "findings" else found[figure]
            public.loc[rows & told.isna(), ["status", "reason"]] = WITHHELD, HIDDEN
    for row in table[table["limit"] == "no_disparity"].itertuples():
        counts = disparity_counts(gate.public("findings"), row.model, row.subject)
        public.loc[row.Index, COUNTS] = [counts[name] for name in COUNTS]
        if not counts["disparities"] and _withholds_any(gate, row.model, row.subject):
            public.loc[row.Index, ["status", "reason"]] = WITHHELD, HIDDEN
    return public


def _withholds_any(gate: Gate, model: str, attribute: str) -> bool:
    """Whether any comparison by this attribute, alone or in a pair, has no public verdict."""
    table = gate.case["findings"]
    involved = (table["first_attribute"] == attribute) | (table["second_attribute"] == attribute)
    own = table[(table["model"] == model) & involved]
    return bool((beside(own, gate.public("findings"), [*KEYS, "metric"])["verdict"].fillna(WITHHELD) == WITHHELD).any())
