"""Rules for proxies, and for the split of score gaps among inputs."""

import numpy as np
import pandas as pd

from generator.audits.score_gaps import explained
from generator.core.tables import GROUP_KEYS, left_join, stack
from generator.disclosure.gate import Gate, all_large
from generator.stats import rounding


def protected_inputs(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return table[["model", "feature", "trait", "basis"]]


def proxies(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    shown, names = rounding.passes_suppression(table["people"]), ("auroc", "low", "high")
    areas = gate.round.coarse(*(table[name] for name in names), rows=table["people"], shown=shown)
    return table[[*GROUP_KEYS, "revealed", "protected"]].assign(
        n=gate.round.count(table["n"], shown),
        **{name: np.clip(area, 0, 1) for name, area in zip(names, areas, strict=True)},
    )


def proxy_inputs(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    shown = left_join(table, gate.public("proxies"))["auroc"].notna()
    return table[[*GROUP_KEYS, "feature"]].assign(share=gate.round.to_step(table["share"], 0.05))[shown]


def score_gaps(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """A yes-or-no input's mean contribution is a count in disguise, so each is rounded by how far one row moves it."""
    table, frames = table[gate.may_name(table["attribute"], table["reference"])].reset_index(drop=True), []
    reach: dict[tuple[str, str], float] = {}
    if table.empty:
        return table[[*GROUP_KEYS, "reference", "feature", "unit", "n", "gap", "low", "high", "p_adjusted"]]
    for name in table["model"].unique():
        rows, parts, _ = explained(gate.context, gate.context.models[name])
        frames.append(gate.headcount(name, rows, {}))
        # A power of two, because the range itself comes from two single patients.
        spans = {feature: np.ptp(values) if len(values) else 0 for feature, values in parts}
        reach |= {(name, feature): 2 ** np.ceil(np.log2(max(span, 0.01))) for feature, span in spans.items()}
    own, other = (left_join(table.assign(group=table[side]), stack(frames)) for side in ("group", "reference"))
    shown, names = all_large(own, "n") & all_large(other, "n"), ("gap", "low", "high")
    moves = np.array([reach[key] for key in zip(table["model"], table["feature"], strict=True)])
    fewest = np.minimum(own["n_rows"], other["n_rows"])
    gaps = gate.round.coarse(*(table[name] / moves for name in names), rows=fewest, shown=shown)
    return table[[*GROUP_KEYS, "reference", "feature", "unit"]].assign(
        n=gate.round.count(table["n"], all_large(own, "n")),
        **{name: rounding.significant_figures(gap * moves, 3) for name, gap in zip(names, gaps, strict=True)},
        p_adjusted=rounding.p_band(table["p_adjusted"], shown),
    )
