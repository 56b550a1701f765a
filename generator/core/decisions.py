"""What a table's intervals and p-values show. A `Derived` column holds the result, so that no page tests them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

ALPHA = 0.05


def is_significant(table: pd.DataFrame) -> pd.Series:
    return table["p_adjusted"] < ALPHA


def interval_side(null: float) -> Callable[[pd.DataFrame], pd.Series]:
    """The column is 1 where the whole interval is above `null`, -1 where it is below, and otherwise 0."""
    return lambda table: (table["low"] > null).astype(int) - (table["high"] < null).astype(int)


def exceeds(among: list[str], low: str = "low", high: str = "high") -> Callable[[pd.DataFrame], list[str]]:
    """The column names the lowest of the groups whose whole interval lies below the row's, or is empty."""

    def lower_group(table: pd.DataFrame) -> list[str]:
        lowest = table.sort_values(high, kind="stable").drop_duplicates(among)
        other = table[among].merge(lowest, on=among, how="left")
        return np.where(table[low].to_numpy() > other[high].to_numpy(), other["group"], "").tolist()

    return lower_group
