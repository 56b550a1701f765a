"""What a table's intervals and p-values show, as further columns of it, so that no page tests them.

A public table gets its own from its rounded figures, and so they tell nothing more than those do.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd

# Two models' ratios of observed to expected are told apart only if they differ by this much.
RATIOS_DIFFER = 0.1


def with_decisions(name: str, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**DECISIONS[name](table)) if name in DECISIONS else table


def _direction(table: pd.DataFrame, null: float) -> pd.Series:
    """1 where the whole interval is above `null`, -1 where it is below, and otherwise 0."""
    return (table["low"] > null).astype(int) - (table["high"] < null).astype(int)


def _model_differences(table: pd.DataFrame) -> dict[str, Any]:
    apart = (table["low"] > RATIOS_DIFFER) | (table["high"] < -RATIOS_DIFFER)
    return {"risks_differ": apart & (table["metric"] == "observed_to_expected")}


def _policy(table: pd.DataFrame) -> dict[str, Any]:
    """A limit is applied to the exact figures, which the rounded ones may seem to contradict."""
    misses = (table["estimate"] < table["minimum"]) | (table["estimate"] > table["maximum"])
    reaches = (table["low"] < table["minimum"]) | (table["high"] > table["maximum"])
    differs = (misses != (table["status"] == "not_met")) | (reaches != (table["status"] != "met"))
    return {"rounded_across": differs & table["estimate"].notna() & table[["minimum", "maximum"]].notna().any(axis=1)}


DECISIONS: dict[str, Callable[[pd.DataFrame], dict[str, Any]]] = {
    "decision_curves": lambda table: {"direction": _direction(table, 0)},
    "model_differences": _model_differences,
    "policy": _policy,
    "training_value": lambda table: {"direction": _direction(table, 0)},
}
