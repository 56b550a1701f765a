"""The rule for the count of matches to area tables."""

import numpy as np
import pandas as pd

from generator.core.tables import left_join, stack
from generator.disclosure.gate import Gate, all_large


def area_matches(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    cohort, keys = gate.context.cohort, ["area", "attribute", "group"]
    everyone, frames = np.ones(len(cohort), dtype=bool), []
    for name, results in cohort.area_matches.items():
        masks = {result: rows.to_numpy() for result, rows in results.assign(without=~results["matched"]).items()}
        frames.append(gate.headcount("", everyone, masks).assign(area=name))
    heads = left_join(table, stack(frames), keys)
    all_shown = all_large(heads, "matched", "no_code", "unmatched")
    return table[keys].assign(
        n=gate.round.count(table["n"], all_large(heads, "n")),
        matched=gate.round.count(table["matched"], all_large(heads, "matched", "without")),
        no_code=gate.round.count(table["no_code"], all_shown),
        unmatched=gate.round.count(table["unmatched"], all_shown),
    )
