"""Rules for the comparisons of models and of sites."""

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import SCOPE
from generator.disclosure.breakdowns import at_nameable_sites, safe_estimates
from generator.disclosure.gate import Gate, Rule
from generator.disclosure.performance import mean_risk
from generator.stats import rounding
from generator.stats.intervals import Estimate, difference, divide

PAIR = ["model", "baseline"]
RATES = ("flag_rate", "sensitivity", "false_positive_rate")
BASELINE = ("baseline_estimate", "baseline_low", "baseline_high")
OWN, GAP = ("estimate", "estimate_low", "estimate_high"), ("gap", "low", "high")


def model_differences(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """A paired interval tells how many patients changed sides. If those are few, it gives way to an unpaired one.

    That is common where a gap is largest, as nearly all move the same way. In a large group, a significant gap keeps
    its direction.
    """
    table = at_nameable_sites(gate, table)
    rows, shown = table["rests_on"], rounding.passes_suppression(table["fewest_people"])
    reach = np.where(table["metric"] == "auroc", 0.5, _worth(table["threshold"]))
    sides = {
        name: values
        for names in (OWN, BASELINE)
        for name, values in safe_estimates(
            gate, table, names, rows=rows, shown=shown, is_rate=table["metric"].isin(RATES), influence=reach
        ).items()
    }
    paired = shown & rounding.passes_suppression(table["fewest_in_gap"])
    own, other = ([sides[name] for name in names] for names in (OWN, BASELINE))
    unpaired = difference(*(Estimate(value, low, high, 0 * value, 0 * value) for value, low, high in (own, other)))
    gap = _gap(gate, table, unpaired.value, rows=rows, shown=paired, influence=reach)
    significant = table["significant"] & (paired | gate.is_large(table["people"]))
    return table[[*PAIR, *SCOPE, "metric"]].assign(
        n=gate.round.count(table["n"], rounding.passes_suppression(table["people"])),
        **sides,
        **{name: np.where(paired, gap[name], values.round(4)) for name, values in unpaired.columns("gap").items()},
        threshold=rounding.significant_figures(table["threshold"], shown=shown),
        p_adjusted=rounding.p_band(table["p_adjusted"], paired),
        significant=significant,
        direction=np.sign(table["gap"]).where(significant, 0),
    )


def _worth(threshold: pd.Series) -> np.ndarray:
    """The most that one patient adds to a net benefit, or takes from it."""
    return np.fmax(rounding.significant_figures(threshold / (1 - threshold), 1), 1)


def _gap(gate: Gate, table: pd.DataFrame, gap: np.ndarray, **basis: np.ndarray) -> dict[str, np.ndarray]:
    """The gap is that between the public figures: a rounding of its own would be a second look at them."""
    coarse = safe_estimates(gate, table, GAP, **basis)
    gap = np.where(np.isnan(coarse["gap"]), np.nan, gap).round(4)
    return {"gap": gap, "low": np.minimum(coarse["low"], gap), "high": np.maximum(coarse["high"], gap)}


def disagreements(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table, keys = at_nameable_sites(gate, table), [*PAIR, *SCOPE]
    fewest = table.groupby(keys, observed=True)[["people", "fewest_people"]].transform("min")
    shown = rounding.passes_suppression(fewest["fewest_people"])
    return table[[*keys, "flagged_by"]].assign(
        n=gate.round.count(table["n"], rounding.passes_suppression(fewest["people"])),
        events=gate.round.count(table["events"], shown),
        **safe_estimates(gate, table, ("outcome_rate", "low", "high"), rows=table["n"], shown=shown, is_rate=True),
    )


def decision_curves(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Thresholds beyond nearly everyone would show how far the scores reach, so they go."""
    table = table[rounding.passes_suppression(table["fewest_people"])]
    basis = {"rows": table["n"].to_numpy(), "influence": _worth(table["threshold"])}
    benefits = {
        name: safe_estimates(gate, table, (name, name, name), shown=True, **basis)[name]
        for name in ("net_benefit", "baseline_net_benefit", "flag_all")
    }
    gap = benefits["net_benefit"] - benefits["baseline_net_benefit"]
    return table[[*PAIR, "threshold"]].assign(
        n=gate.round.count(table["n"]),
        **benefits,
        **_gap(gate, table, gap, shown=rounding.passes_suppression(table["fewest_in_gap"]), **basis),
    )


def transfers(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table = at_nameable_sites(gate, table)
    shown = rounding.passes_suppression(table["fewest_people"])
    basis = {
        "rows": table["rests_on"].to_numpy(),
        "shown": shown,
        "influence": np.where(table["metric"] == "auroc", 0.5, 1),
    }
    public = table[["model", "trained_at", "site", "metric"]].assign(
        **{name: gate.round.count(table[name], shown) for name in ("trained_on", "n")},
        **safe_estimates(gate, table, OWN, **basis),
    )
    local = public["estimate"].where(public["trained_at"] == public["site"])
    gap = public["estimate"] - local.groupby([public["site"], public["metric"]], observed=True).transform("first")
    return public.assign(
        **_gap(gate, table, gap.to_numpy(), **basis),
        p_adjusted=rounding.p_band(table["p_adjusted"], shown),
        worse=table["worse"] & (shown | gate.is_large(table["n"])),
    )


def site_outcomes(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table = at_nameable_sites(gate, table)
    shown, rows = rounding.passes_suppression(table["fewest_people"]), table["n"]
    # Rounding would misstate a few expected cases, and so the ratio. Such a site keeps at most its direction.
    expected = pd.Series(mean_risk(gate, [table["expected"]] * 3, rows, shown, few_scores=True)[0])
    shown = expected.notna().groupby(table["site"], observed=True).transform("all").to_numpy()
    observed = gate.round.rate(table["observed"], 0, 1, rows=rows, shown=shown)[0]
    limits = safe_estimates(gate, table, ("ratio", "low", "high"), rows=table["rests_on"], shown=shown)
    ratio = divide(observed, expected.to_numpy()).round(2)
    return table[["outcome", "site", "adjusted_for"]].assign(
        n=gate.round.count(rows, rounding.passes_suppression(table["people"])),
        observed=observed,
        expected=expected.where(shown),
        ratio=ratio,
        low=np.minimum(limits["low"], ratio),
        high=np.maximum(limits["high"], ratio),
        p_adjusted=rounding.p_band(table["p_adjusted"], shown),
        direction=table["direction"] * (shown | gate.is_large(table["people"])),
    )


RULES: dict[str, Rule] = {
    "model_differences": model_differences,
    "disagreements": disagreements,
    "decision_curves": decision_curves,
    "transfers": transfers,
    "site_outcomes": site_outcomes,
    "site_adjusters": lambda gate, table: table[["column", "domain"]],
    "comparisons": lambda gate, table: table[["table", "reason", "setting"]],
}
