"""What the rules for tables by site and by period share."""

from typing import Any

import numpy as np
import pandas as pd

from generator.disclosure.gate import Gate


def at_nameable_sites(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Without the rows of a site that few people attend, or whose name is a code or a place."""
    named = {"", *(site for attribute, site in gate.names if attribute == gate.context.study.data.site)}
    return table[table.filter(["site", "trained_at"]).isin(named).all(axis=1)].reset_index(drop=True)


def safe_estimates(
    gate: Gate,
    table: pd.DataFrame,
    names: tuple[str, str, str],
    *,
    rows: Any,
    shown: Any,
    is_rate: Any = False,
    influence: Any = 1.0,
) -> dict[str, np.ndarray]:
    """A column of estimates with its limits. Rates come from rounded counts, and the rest in coarse steps."""
    exact = [table[name].to_numpy(float) for name in names]
    rates = gate.round.rate(*(np.where(is_rate, values, 0.5) for values in exact), rows=rows, shown=shown)
    others = gate.round.coarse(*exact, rows=rows, shown=shown, influence=influence)
    return {name: np.where(is_rate, rate, other) for name, rate, other in zip(names, rates, others, strict=True)}
