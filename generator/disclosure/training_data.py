"""Rules for the training-data audit. A pair is compared only with dozens of people on each side of the outcome, so
what can be small is the number screened out and the number whose decision is arbitrary."""

import numpy as np
import pandas as pd

from generator.audits.training_data.advice import EXPERIMENT
from generator.core.tables import GROUP_KEYS, left_join
from generator.disclosure.gate import Gate, Rule
from generator.stats import rounding

SIDE = [*GROUP_KEYS, "against", "patients"]


def _nameable(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """The gate has checked one group of each pair. This checks the other."""
    return table.loc[[key in gate.nameable for key in zip(table["attribute"], table["against"], strict=True)]]


def _movers(gate: Gate, table: pd.DataFrame) -> np.ndarray:
    """How many test rows each figure rests on: all of them, or the rarer side of the outcome."""
    design = left_join(table, gate.context["training_design"], SIDE)
    rarer = np.minimum(design["tested_events"], design["tested"] - design["tested_events"])
    return np.where(table["metric"].isin(["brier", "mean_risk"]), design["tested"], rarer)


def design(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table, count = _nameable(gate, table), gate.round.count
    available, tested, events = count(table["available"]), count(table["tested"]), table["test_rate"] * table["tested"]
    others = left_join(
        table.assign(patients=table["against"].where(table["patients"] == table["group"], table["group"])), table, SIDE
    )
    return table[[*SIDE, "reason", "capped"]].assign(
        available=available,
        share_today=(available / (available + count(others["available"]))).round(2),
        screened=count(table["screened"], rounding.passes_suppression(table["screened_people"])),
        training_size=count(table["training_size"]),
        training_rate=gate.round.to_figures(table["training_rate"]),
        tested=tested,
        test_set_size=count(table["test_set_size"]),
        test_rate=(count(events) / tested).round(3),
        mean_exposure=gate.round.to_figures(table["mean_exposure"]),
    )


def performance(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table = _nameable(gate, table)
    rows, public = _movers(gate, table), table[[*EXPERIMENT, "patients", "share", "metric"]]
    ceiling = np.where(table["metric"] == "observed_to_expected", np.inf, 1)
    for names in (("estimate", "low", "high"), ("estimate", "spread_low", "spread_high")):
        figures = gate.round.coarse(*(table[name] for name in names), rows=rows, shown=True)
        public = public.assign(**dict(zip(names, np.minimum(figures, ceiling), strict=True)))
    return public


def value(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table, names = _nameable(gate, table), ("change", "low", "high")
    figures = gate.round.coarse(*(table[name] for name in names), rows=_movers(gate, table), shown=True)
    return table[[*EXPERIMENT, "data_from", "patients", "metric"]].assign(**rounding.named(names, figures))


def stability(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table, names = _nameable(gate, table), ("arbitrary", "low", "high")
    shown = rounding.passes_suppression(table["fewest_people"])
    both = rounding.passes_suppression(
        table.groupby([*EXPERIMENT, "share"], observed=True)["fewest_people"].transform("min")
    )
    return table[[*EXPERIMENT, "patients", "share"]].assign(
        n=gate.round.count(table["n"]),
        self_consistency=gate.round.to_step(table["self_consistency"], 0.01, shown),
        **gate.round.rate_columns(table, names, shown),
        **{name: gate.round.to_step(table[name], 0.01, both) for name in ("ks", "ks_by_chance", "wasserstein")},
    )


def claims(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table = _nameable(gate, table)
    public = table[[*EXPERIMENT, "patients", "smaller", "claim", "verdict"]]
    return public.assign(p_adjusted=rounding.p_band(table["p_adjusted"], True))


def advice(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return _nameable(gate, table)[[*EXPERIMENT, "advice", "recruit", "behind"]]


RULES: dict[str, Rule] = {
    f"training_{rule.__name__}": rule for rule in (design, performance, value, stability, claims, advice)
}
