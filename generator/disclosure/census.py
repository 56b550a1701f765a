"""Rules for the tables that describe the cohort and the models."""

import numpy as np
import pandas as pd

from generator.audits.limitations import UNSCORED
from generator.core.tables import EVERYONE, left_join
from generator.disclosure.gate import Gate, all_large
from generator.stats import rounding


def importance(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    shown = all_large(gate.everyone(table), "n")
    sizes = {name: rounding.significant_figures(table[name].round(3)) for name in ("importance", "low", "high")}
    return table[["model", "feature", "unit", "method"]].assign(**sizes)[shown]


def onnx_checks(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return table[["model"]].assign(largest_difference=np.ceil(table["largest_difference"] * 1e6) / 1e6)


def cautions(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return table[["model", "kind", "feature"]]


def limitations(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """That some patients have no score is said only beside their number: it would tell a hidden 1 from a hidden 0."""
    unscored = left_join(table.assign(attribute=EVERYONE, group=EVERYONE), gate.public("groups"))["no_score"]
    return table.loc[(table["feature"] != UNSCORED) | unscored.notna(), ["model", "feature", "reason", "setting"]]
