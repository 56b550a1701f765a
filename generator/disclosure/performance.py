"""Rules for the measures and the verdicts."""

from typing import Any

import numpy as np
import pandas as pd

from generator.core.tables import EVERYONE, GROUP_KEYS, left_join
from generator.disclosure.gate import CORNERS, Gate, all_large
from generator.models.model import Model
from generator.stats import rounding
from generator.stats.intervals import Z95, Estimate, difference, divide
from generator.stats.measures import FEW_SCORES
from generator.stats.rounding import FEWEST_PEOPLE

LIMITS = ("estimate", "low", "high")
# Each rate's denominator, and the counts that it rests on.
RATES = {
    "prevalence": ("n", ("events", "others")),
    "flag_rate": ("n", ("flagged", "unflagged")),
    "sensitivity": ("events", CORNERS),
    "false_positive_rate": ("others", CORNERS),
    "ppv": ("flagged", CORNERS),
    "npv": ("unflagged", CORNERS),
}


def confusion(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    heads = left_join(table, gate.confusion)
    counts = {name: gate.round.count(table[name], all_large(heads, *CORNERS)) for name in CORNERS}
    return table[GROUP_KEYS].assign(**counts)[_may_exist(gate, heads)]


def _may_exist(gate: Gate, heads: pd.DataFrame) -> np.ndarray:
    """A pair is listed only if someone in it was evaluated, so a row for a small one would be news."""
    return all_large(heads, "n") | heads["attribute"].isin([EVERYONE, *gate.context.cohort.attributes]).to_numpy()


def has_few_scores(model: Model) -> bool:
    return len(np.unique(model.scores[model.evaluated])) <= FEW_SCORES


def mean_risk(gate: Gate, exact: list[Any], rows: Any, shown: Any, few_scores: Any) -> rounding.Triple:
    value, low, high = gate.round.interval(*exact, shown=shown, step=_risk_step(gate, exact[0], rows, few_scores))
    # A step that is wide beside the mean would misstate it.
    value, low, high = np.where(few_scores & (value * np.asarray(rows) < FEWEST_PEOPLE), np.nan, (value, low, high))
    return value, low, high


def _risk_step(gate: Gate, risk: Any, rows: Any, few_scores: Any) -> np.ndarray:
    """The rounded count picks it, so that it tells nothing of the exact one. A mean of few scores is like a count."""
    as_count = divide(rounding.STEP, gate.round.count(rows))
    return np.maximum(gate.round.risk_step(risk, rows), np.where(few_scores, as_count, 0))


def _observed_to_expected(rates: pd.DataFrame, risk: np.ndarray, step: np.ndarray, blur: np.ndarray) -> rounding.Triple:
    """From the public outcome rate and mean risk alone. Its limits allow for that mean's `blur` and its last step."""
    rate, low, high = (rates[name].to_numpy() for name in LIMITS)
    risk = np.where(risk > 0, risk, np.nan)
    below, above = (np.hypot(limit - rate, rate * Z95 * blur / risk) for limit in (low, high))
    limits = (rate - below) / (risk + step / 2), (rate + above) / (risk - step / 2)
    return rounding.plain(rate / risk, *limits, shown=True)


def metrics(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    heads, metric = left_join(table, gate.confusion), table["metric"].to_numpy()
    exact = [table[name] for name in LIMITS]
    few_scores = table["model"].map({name: has_few_scores(m) for name, m in gate.context.models.items()}).to_numpy(bool)
    varied = ~few_scores | all_large(heads, *CORNERS)
    outcomes = all_large(heads, "events", "others")
    rarer = np.minimum(heads["events_rows"], heads["others_rows"])

    by_metric = {
        name: gate.round.rate(*exact, rows=heads[f"{denominator}_rows"], shown=all_large(heads, *counts))
        for name, (denominator, counts) in RATES.items()
    }
    exact_rate, exact_risk = (
        left_join(table, table[metric == name])["estimate"] for name in ("prevalence", "mean_risk")
    )
    risk, blur = gate.round.beside_rate(exact_risk, exact_rate, rows=heads["n_rows"])
    # The limits move with it, since their middle would give back the exact mean.
    below, above = (np.hypot(limit - exact[0], Z95 * blur) for limit in exact[1:])
    by_metric |= {
        "mean_risk": mean_risk(
            gate, [risk, risk - below, risk + above], heads["n_rows"], outcomes & varied, few_scores
        ),
        "brier": gate.round.coarse(*exact, rows=heads["n_rows"], shown=outcomes & varied),
        "auroc": gate.round.coarse(*exact, rows=rarer, shown=outcomes & varied, influence=0.5),
    }
    # The width of an AUROC's interval tells the number of events; with varied scores, the AUROC itself does not.
    area, low, high = by_metric["auroc"]
    finer = gate.round.coarse(*exact, rows=rarer, shown=outcomes, influence=rounding.TYPICAL_INFLUENCE)[0]
    by_metric["auroc"] = np.where(few_scores | np.isnan(area), area, finer), low, high
    rates, risks = (
        left_join(table, table[GROUP_KEYS].assign(**rounding.named(LIMITS, by_metric[name]))[metric == name])
        for name in ("prevalence", "mean_risk")
    )
    risk = risks["estimate"].to_numpy()
    step = _risk_step(gate, risk, heads["n_rows"], few_scores)
    by_metric["observed_to_expected"] = _observed_to_expected(rates, risk, step, blur)
    for name in ("auprc", "calibration_intercept", "calibration_slope"):
        by_metric[name] = gate.round.coarse(*exact, rows=rarer, shown=outcomes & varied)
    estimate, low, high = (
        np.select([metric == name for name in by_metric], [figures[part] for figures in by_metric.values()], np.nan)
        for part in range(3)
    )
    ceiling = np.where(np.isin(metric, ("mean_risk", "brier", "auroc", "auprc")), 1, np.inf)
    floor = np.where(table["metric"].str.startswith("calibration", na=False), -np.inf, 0)
    # Any other reason, such as "nobody had the outcome", would tell a hidden 0 from a hidden 3.
    for_ranks = table["reason"].str.contains("ranks", na=False)
    return table[[*GROUP_KEYS, "metric"]].assign(
        **{name: np.clip(values, floor, ceiling) for name, values in zip(LIMITS, (estimate, low, high), strict=True)},
        n=gate.round.count(table["n"], all_large(heads, "n")),
        events=gate.round.count(table["events"], outcomes),
        reason=np.select([for_ranks, np.isnan(estimate)], [table["reason"], rounding.HIDDEN], ""),
    )[_may_exist(gate, heads)]


def findings(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Gaps are worked out again from the public measures.

    A large group's verdict and direction stay even where the figures are hidden: a group that the model hardly ever
    flags has small counts for that very reason, and must not drop out of the report.
    """
    public, keys = gate.public("metrics"), [*GROUP_KEYS, "metric"]
    own, other = left_join(table, public, keys), left_join(table.assign(group=table["reference"]), public, keys)
    gap = difference(estimate_of(own), estimate_of(other))
    shown = ~np.isnan(gap.value)
    judged = gate.may_judge(table) & gate.may_judge(table.assign(group=table["reference"]))
    return table[[*GROUP_KEYS, "reference", "metric"]].assign(
        **{name: values.round(4) for name, values in gap.columns("gap").items()},
        ratio=divide(own["estimate"].to_numpy(), other["estimate"].to_numpy()).round(3),
        expected_gap=gate.round.to_step(table["expected_gap"], 0.01, shown),
        p_adjusted=rounding.p_band(table["p_adjusted"], shown),
        verdict=table["verdict"].where(judged, rounding.WITHHELD),
        explained=table["explained"] & judged,
        direction=np.sign(table["gap"]).where(judged & ((table["verdict"] == "disparity") | table["leads"]), 0),
        estimate=own["estimate"].where(shown),
        reference_estimate=other["estimate"].where(shown),
        n=own["n"],
        more_patients=gate.round.to_figures(table["more_patients"], 1, shown & judged),
        reason=np.where(shown, "", rounding.HIDDEN),
        **{name: table[name] for name in ("first_attribute", "first_group", "second_attribute", "second_group")},
        folded_under=table["folded_under"].where(judged, ""),
        leads=table["leads"] & judged,
        cause=table["cause"].where(judged, ""),
    )[own["reason"].notna() & other["reason"].notna()]


def estimate_of(rows: pd.DataFrame) -> Estimate:
    value, low, high = (rows[name].to_numpy(float) for name in LIMITS)
    return Estimate(value, low, high, variance=np.zeros(len(rows)), size=np.zeros(len(rows)))


def calibration_checks(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    observed, predicted, ratio = (
        left_join(table.assign(metric=name), gate.public("metrics"), [*GROUP_KEYS, "metric"])
        for name in ("prevalence", "mean_risk", "observed_to_expected")
    )
    return table[GROUP_KEYS].assign(
        n=observed["n"],
        observed=observed["estimate"],
        predicted=predicted["estimate"],
        observed_to_expected=ratio["estimate"],
        low=ratio["low"],
        high=ratio["high"],
        p_adjusted=rounding.p_band(table["p_adjusted"], ratio["estimate"].notna()),
        verdict=table["verdict"].where(gate.may_judge(table, against_rest=False), rounding.WITHHELD),
    )
