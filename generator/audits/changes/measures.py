"""Measures that moved beyond chance.

The two audits are tested as independent samples, since a site does not say who was in it. Patients whom they share
make the two estimates alike, so the test then errs towards silence. benchmarks/changes.py measures both cases.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from generator.audits.changes.snapshot import Snapshot
from generator.audits.changes.tables import (
    ChangeKind,
    Fields,
    MeasureChange,
)
from generator.audits.cohort_summary import GroupSize
from generator.audits.performance import MetricRow
from generator.core.decisions import ALPHA
from generator.core.metrics import METRICS, Rate
from generator.core.tables import EVERYONE
from generator.stats.intervals import Z95, divide, wilson_size
from generator.stats.significance import EXPECTED_CASES, count_test, holm, holm_in_halves, two_sided

KEYS = ["model", "attribute", "group", "metric"]
# Each is tested for everyone and for every group, but the slope only for everyone. They are told in this order.
WATCHED = (
    *("auroc", "observed_to_expected", "calibration_slope"),
    *("sensitivity", "false_positive_rate", "ppv", "flag_rate", "prevalence", "mean_risk"),
)
ALWAYS_TOLD = ("auroc", "observed_to_expected", "sensitivity", "ppv")
RATES = [name for name, metric in METRICS.items() if isinstance(metric, Rate)]
FEWEST_EVENTS = 30
# How far rounding typically moves a published count.
ROUNDED_CASES = 2


@dataclass(frozen=True)
class Side:
    """One audit's figures. `slack` is how far rounding may have moved each."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    slack: np.ndarray

    def reach(self, other: "Side") -> np.ndarray:
        """Returns the arm of the interval that faces the other estimate, or the longer arm if it was rounded."""
        arms = self.value - self.low, self.high - self.value
        return np.where(self.slack > 0, np.maximum(*arms), np.where(other.value < self.value, *arms))


def interval_test(old: Side, new: Side) -> np.ndarray:
    distance = np.maximum(np.abs(new.value - old.value) - old.slack - new.slack, 0)
    return two_sided(divide(Z95 * distance, np.hypot(old.reach(new), new.reach(old))))


def moved_measures(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    before, after = _matched(old, new)
    p = np.where(
        after["metric"].isin(RATES),
        _rate_test(before, after, old.rounded or new.rounded),
        interval_test(_side(before, old.rounded), _side(after, new.rounded)),
    )
    whole = (after["attribute"] == EVERYONE).to_numpy()
    table = after.assign(before=before["estimate"], p_adjusted=holm_in_halves(p, whole))
    for model, own in table.groupby("model", sort=False, observed=True):
        yield {"model": model, "kind": ChangeKind.TESTS, "old": len(own), "new": own["p_adjusted"].count()}
    told = whole & table["metric"].isin(ALWAYS_TOLD) & table[["before", "estimate"]].notna().all(axis=1)
    rows = []
    for row in table[told | (table["p_adjusted"] < ALPHA)].itertuples():
        names = {"model": row.model, "subject": row.attribute, "level": row.group, "metric": row.metric}
        figures = {"old": row.before, "new": row.estimate, "p_adjusted": row.p_adjusted}
        rows.append({"kind": ChangeKind.MEASURE, "change": _change(row.metric, *figures.values()), **names, **figures})
    yield from sorted(rows, key=lambda row: list(MeasureChange).index(row["change"]))


def scores_moved(old: Snapshot, new: Snapshot, model: str) -> bool:
    """Whether a measure that no flag rule touches moved beyond chance and rounding, for any group."""
    before, after = _matched(old, new)
    own = ((after["model"] == model) & after["metric"].isin(["auroc", "mean_risk"])).to_numpy()
    return bool((holm(interval_test(_side(before, old.rounded), _side(after, new.rounded))[own]) < ALPHA).any())


def _change(metric: str, old: float, new: float, p_adjusted: float) -> MeasureChange:
    if not p_adjusted < ALPHA:
        return MeasureChange.UNTESTED if np.isnan(p_adjusted) else MeasureChange.STEADY
    if (ideal := METRICS[metric].ideal) is None:
        return MeasureChange.MOVED
    if metric == "observed_to_expected":
        old, new = max(old, 1 / old), max(new, 1 / new)
    if abs(new - ideal) > abs(old - ideal):
        return MeasureChange.WORSE
    # A rate gains at another's cost: a group that is scored too low has fewer false alarms.
    return MeasureChange.MOVED if metric in RATES else MeasureChange.BETTER


def _matched(old: Snapshot, new: Snapshot) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns both audits' metrics, aligned row for row, for the whole cohort and the single groups."""
    before, after = old.tables[MetricRow], new.tables[MetricRow]
    singles = after["attribute"].isin(new.tables[GroupSize]["attribute"])
    watched = after["metric"].isin(WATCHED) & (
        (after["metric"] != "calibration_slope") | (after["attribute"] == EVERYONE)
    )
    keys = after.loc[singles & watched, KEYS].merge(before[KEYS]).drop_duplicates()
    keys = keys.sort_values("metric", key=lambda names: names.map(WATCHED.index), kind="stable")
    keys = keys.sort_values("attribute", key=lambda names: names != EVERYONE, kind="stable")
    first, second = (keys.merge(table.drop_duplicates(KEYS), how="left") for table in (before, after))
    return first, second


def _rate_test(before: pd.DataFrame, after: pd.DataFrame, rounded: bool) -> np.ndarray:
    rates, sizes = [], []
    for table in (before, after):
        rate = table["estimate"].where(table["metric"].isin(RATES)).to_numpy(float)
        rates.append(rate)
        sizes.append(wilson_size(rate, table["low"].to_numpy(), table["high"].to_numpy()))
    pooled = divide(rates[0] * sizes[0] + rates[1] * sizes[1], sizes[0] + sizes[1])
    cells = [(rate, pooled, size) for rate, size in zip(rates, sizes, strict=True)]
    p, expected = count_test(*cells, slack=0.5 + ROUNDED_CASES * rounded)
    return np.where(expected >= EXPECTED_CASES, p, np.nan)


def _side(table: pd.DataFrame, rounded: bool) -> Side:
    """Returns one audit's figures for `interval_test`, with ratios and risks as logarithms."""
    value, low, high, n, events = (table[name].to_numpy(float) for name in ("estimate", "low", "high", "n", "events"))
    is_risk, is_ratio = (table["metric"].to_numpy() == name for name in ("mean_risk", "observed_to_expected"))
    rarer = np.minimum(events, n - events)
    value = np.where(np.where(is_risk, n, rarer) >= FEWEST_EVENTS, value, np.nan)
    # No less than half of the steps in which the public edition gives each.
    risk = np.where(is_ratio, divide(events, n * value), value)
    of_risk = divide(np.fmax(np.where((risk >= 0.1) & (n < 1000), 0.005, 0.0005), divide(2.5, n)), risk)
    of_ratio = of_risk + divide(0.005, value) + divide(ROUNDED_CASES, events)
    slack = np.select([is_risk, is_ratio], [of_risk, of_ratio], np.fmax(0.005, divide(ROUNDED_CASES, rarer)))
    logged = [np.log(np.where(figure > 0, figure, np.nan)) for figure in (value, low, high)]
    value, low, high = np.where(is_risk | is_ratio, logged, (value, low, high))
    return Side(value, low, high, slack if rounded else np.zeros(len(table)))
