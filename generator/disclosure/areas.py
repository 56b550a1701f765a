"""The rule for the count of matches to area tables."""

import numpy as np
import pandas as pd

from generator.cohort.areas import FATES
from generator.core.tables import left_join, stack
from generator.disclosure.gate import Gate, all_large


def area_matches(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    cohort, keys = gate.context.cohort, ["area", "attribute", "group"]
    everyone, frames = np.ones(len(cohort), dtype=bool), []
    for name, fates in cohort.area_fates.items():
        masks = {fate: fates == code for code, fate in enumerate(FATES)} | {"without": fates > 0}
        frames.append(gate.headcount("", everyone, masks).assign(area=name))
    heads = left_join(table, stack(frames), keys)
    return table[keys].assign(
        n=gate.round.count(table["n"], all_large(heads, "n")),
        matched=gate.round.count(table["matched"], all_large(heads, "matched", "without")),
        **{fate: gate.round.count(table[fate], all_large(heads, *FATES)) for fate in FATES[1:]},
    )
