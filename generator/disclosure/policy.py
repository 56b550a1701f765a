"""The rule for the limits. Their figures are those of the public measures and findings."""

import numpy as np
import pandas as pd

from generator.audits.policy import LEADS, NO_RISKS, disparity_counts
from generator.cohort.cohort import EVERYONE
from generator.disclosure import NOT_SHOWN
from generator.disclosure.gate import KEYS, Gate, beside
from generator.disclosure.rounding import HIDDEN

WITHHELD = "withheld"
COUNTS = ["comparisons", "inconclusive", "disparities"]


def policy(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Where a measure is hidden, so is its status, which would tell on which side of a known number it lies.

    A status that only repeats a published verdict stays, as that verdict does.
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
            public.loc[rows & found["verdict" if source == "findings" else figure].isna(), "status"] = WITHHELD
    for row in table[table["limit"] == "no_disparity"].itertuples():
        counts = disparity_counts(gate.public("findings"), row.model, row.subject)
        public.loc[row.Index, COUNTS] = [counts[name] for name in COUNTS]
    return public
