"""Public figures about performance that are worked out from other public figures, or each by its own metric's rule."""

import numpy as np
import pandas as pd

from generator.audits.curves import ALL_CELLS
from generator.audits.performance import MetricRow
from generator.core.columns import GROUP_CONFUSION, GROUP_FLAGS, GROUP_OUTCOMES, VARIED_SCORES, enough
from generator.core.conclusions import Verdict
from generator.core.metrics import METRICS, NOT_RISKS, Metric, NoEstimate, Patients, Rate, Reciprocal
from generator.core.tables import EVERYONE, GROUP_KEYS, left_join
from generator.disclosure.suppression import Draft
from generator.stats import rounding
from generator.stats.intervals import Z95, Estimate, difference, divide

INTERVAL = ["estimate", "low", "high"]
METRIC_KEYS = [*GROUP_KEYS, "metric"]
SIDES = ("group", "reference")
OF_SCORES = GROUP_OUTCOMES & (VARIED_SCORES | GROUP_CONFUSION)


def group_sizes(draft: Draft) -> None:
    """A share comes from the rounded counts."""
    rounder, rows = draft.suppressor.rounder, draft.exact["cohort_rows"]
    weighted = rounder.count(draft.exact["share"] * rows, draft.where(enough("people")))
    draft["share"] = (weighted / np.maximum(rounder.count(rows), 1)).round(4)


def metrics(draft: Draft) -> None:
    """Each metric is rounded as its own declaration says."""
    figures = np.full((3, len(draft.exact)), np.nan)
    for name in draft.exact["metric"].unique():
        rows = (draft.exact["metric"] == name).to_numpy()
        figures[:, rows] = np.clip(_rounded(draft, METRICS[name]), *METRICS[name].bounds)
    draft.set_interval("estimate", figures)
    # Any other reason, such as "nobody had the outcome", would tell a hidden 0 from a hidden 3.
    causes = {own: draft.exact["reason"] == own for own in (*NOT_RISKS, NoEstimate.ALL_TREATED)}
    causes[NoEstimate.SUPPRESSED] = pd.Series(np.isnan(figures[0]))
    draft["reason"] = np.select(list(causes.values()), list(causes), "")


def _rounded(whole: Draft, metric: Metric) -> rounding.Triple:
    """Returns one metric's public estimate and limits, for each group that has it."""
    draft, rounder = whole.part(whole.exact["metric"] == metric.name), whole.suppressor.rounder
    exact = [draft.exact[name] for name in INTERVAL]
    if isinstance(metric, Rate):
        margin = GROUP_FLAGS if metric.hit.is_by_flag else GROUP_OUTCOMES
        shown = draft.where(margin if metric.among == Patients.ALL else GROUP_CONFUSION)
        return rounder.rate(*exact, rows=draft.values(f"group.{metric.among}_rows"), shown=shown)
    if isinstance(metric, Reciprocal):
        # `check` gives the groups a rate without its reciprocal.
        has_it = left_join(whole.exact, draft.exact)["metric"].notna()
        value, low, high = _rounded(whole.part(has_it), METRICS[metric.of])
        return rounding.plain(divide(1, value), divide(1, high), divide(1, low), shown=True)
    if metric.name in ("mean_risk", "observed_to_expected"):
        return _from_mean_risk(whole, metric)
    rows = draft.values("group.n_rows" if metric.over_all_rows else "group.rarer_rows")
    value, low, high = rounder.coarse(*exact, rows=rows, shown=draft.where(OF_SCORES), influence=metric.influence)
    if metric.name == "auroc":
        # The width of an AUROC's interval tells the number of events; with varied scores, the AUROC itself does not.
        finer = rounder.coarse(*exact, rows=rows, shown=~np.isnan(value), influence=rounding.TYPICAL_INFLUENCE)[0]
        value = np.where(draft.where(VARIED_SCORES), finer, value)
    return value, low, high


def _from_mean_risk(whole: Draft, metric: Metric) -> rounding.Triple:
    """The mean risk is rounded beside the outcome rate, and observed ÷ expected comes from those two alone."""
    draft, rounder = whole.part(whole.exact["metric"] == "mean_risk"), whole.suppressor.rounder
    rows, varied = draft.values("group.n_rows"), draft.where(VARIED_SCORES)
    exact_rate = whole.exact.loc[whole.exact["metric"] == "prevalence", "estimate"]
    risk, error = rounder.beside_rate(draft.exact["estimate"], exact_rate, rows=rows)
    # The limits move with the mean, since their middle would give it back.
    below, above = (np.hypot(draft.exact[limit] - draft.exact["estimate"], Z95 * error) for limit in ("low", "high"))
    figures = rounder.mean_risk(
        risk, risk - below, risk + above, rows=rows, shown=draft.where(OF_SCORES), varied=varied
    )
    if metric.name == "mean_risk":
        return figures
    risk, step = np.where(figures[0] > 0, figures[0], np.nan), rounder.risk_step(figures[0], rows, varied)
    rate, *limits = _rounded(whole, METRICS["prevalence"])
    below, above = (np.hypot(limit - rate, rate * Z95 * error / risk) for limit in limits)
    return rounding.plain(
        rate / risk, (rate - below) / (risk + step / 2), (rate + above) / (risk - step / 2), shown=True
    )


def findings(draft: Draft) -> None:
    """Gaps are worked out again from the public metrics.

    A large group's verdict and direction stay even where the figures are hidden: a group that the model hardly ever
    flags has small counts for that very reason, and must not drop out of the report.
    """
    public = draft.suppressor.public(MetricRow)

    def sides() -> list[pd.DataFrame]:
        return [left_join(draft.exact.assign(group=draft.exact[side]), public, METRIC_KEYS) for side in SIDES]

    draft.keep(np.all([side["reason"].notna() for side in sides()], axis=0))
    own, other = sides()
    gap = difference(estimate_of(own), estimate_of(other))
    shown = ~np.isnan(gap.value)
    draft.set_interval("gap", np.round([gap.value, gap.low, gap.high], 4))
    draft["ratio"] = divide(own["estimate"].to_numpy(), other["estimate"].to_numpy()).round(3)
    draft["estimate"], draft["reference_estimate"] = own["estimate"].where(shown), other["estimate"].where(shown)
    draft["reason"] = np.where(shown, "", NoEstimate.SUPPRESSED)
    has_direction = (draft["verdict"] == Verdict.DISPARITY) | draft["leads"]
    draft["direction"] = np.sign(draft.exact["gap"]).where(has_direction, 0)


def estimate_of(rows: pd.DataFrame | Draft, names: list[str] = INTERVAL) -> Estimate:
    value, low, high = (rows[name].to_numpy(float) for name in names)
    return Estimate(value, low, high, variance=np.zeros(len(value)), size=np.zeros(len(value)))


def thresholds(draft: Draft) -> None:
    """Net benefit comes from the public rates. Thresholds beyond nearly everyone would show how far scores reach."""
    exact, keys = draft.exact, ["model", "threshold"]
    overall = draft.frame(*keys)[(exact["attribute"] == EVERYONE) & draft.where(ALL_CELLS)].drop_duplicates()
    usable = left_join(exact, exact.loc[overall.index, keys].assign(usable=True), keys)["usable"].notna()
    odds = np.where(exact["is_risk"], divide(exact["threshold"], 1 - exact["threshold"]), np.nan)
    metrics = draft.suppressor.public(MetricRow)
    prevalence = left_join(exact.assign(metric="prevalence"), metrics, METRIC_KEYS)["estimate"]
    benefit = prevalence * draft["sensitivity"] - (1 - prevalence) * draft["false_positive_rate"] * odds
    draft["net_benefit"] = benefit.round(4)
    draft["net_benefit_flag_all"] = (prevalence - (1 - prevalence) * odds).round(4)
    draft.keep(usable)
