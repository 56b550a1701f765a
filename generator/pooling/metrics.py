"""A group's pooled metrics, from the figures that each hospital published."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from generator.core.metrics import METRICS, Metric, Patients, Rate, Reciprocal
from generator.pooling.hospitals import Figure, Hospital
from generator.pooling.tables import HospitalFigure, Key, PooledMetric
from generator.stats.intervals import Z95, wilson, wilson_size
from generator.stats.meta_analysis import Heterogeneity, variance_from_limits, weighted_mean

# A hospital that expects this many in its smallest count falls under 13 less than once in 100 times.
SURE_TO_PUBLISH = 25
# These do not move with the number of cases, so the hospitals that have many are a fair sample.
FREE_OF_CASES = ("auroc", "calibration_slope")


def pooled_metrics(hospitals: Sequence[Hospital], key: Key) -> dict[str, PooledMetric]:
    """Each metric for which some hospitals give a fair sample of figures."""
    pooled: dict[str, PooledMetric] = {}
    for name, metric in METRICS.items():
        if not isinstance(metric, Reciprocal):
            pooled |= {name: own} if (own := _pooled_metric(hospitals, key, metric)) else {}
        elif (rate := pooled.get(metric.of)) and rate.low > 0:
            error = rate.error / rate.estimate**2
            pooled[name] = replace(rate, estimate=1 / rate.estimate, low=1 / rate.high, high=1 / rate.low, error=error)
    return pooled


def _pooled_metric(hospitals: Sequence[Hospital], key: Key, metric: Metric) -> PooledMetric | None:
    given = {own: row for own in hospitals if (row := own.figures.get(key, {}).get(metric.name))}
    usable = [own for own, row in given.items() if is_usable(row, metric)]
    hiding = [own for own, row in given.items() if row.n > 0 and math.isnan(row.estimate)]
    shown = {own: given[own] for own in fair_sample(usable, hiding, key, metric)}
    if not shown:
        return None
    values, low, high, n, events = np.array([(r.estimate, r.low, r.high, r.n, r.events) for r in shown.values()]).T
    if isinstance(metric, Rate):
        # Each variance is taken at the pooled rate, or a hospital whose rate is near 0 by chance would count for more.
        weights = wilson_size(values, low, high)
        rate = wilson(np.array([np.average(values, weights=weights)]), np.array([weights.sum()])).at(0)
        variances = max(rate.value * (1 - rate.value), 1e-12) / weights
        estimate, error, limits = rate.value, math.sqrt(rate.variance), (rate.low, rate.high)
    else:
        rests_on = n if metric.over_all_rows else np.minimum(events, n - events)
        # The mean risk has steps of its own, and its limits and those of observed ÷ expected are taken as they are.
        influence = 0 if metric.name in ("mean_risk", "observed_to_expected") else metric.influence
        steps = np.array([own.step(count, influence) for own, count in zip(shown, rests_on, strict=True)])
        variances = variance_from_limits(low, high, Z95, steps)
        weights = _weights(metric, values, variances, n, events)
        mean = weighted_mean(values, variances, weights)
        estimate, error, limits = mean.value, mean.error, tuple(np.clip(mean.limits(Z95), *metric.bounds))
    each = zip(shown.items(), np.sqrt(variances), weights / weights.sum(), strict=True)
    return PooledMetric(
        estimate,
        low=low[0] if len(shown) == 1 else limits[0],
        high=high[0] if len(shown) == 1 else limits[1],
        error=error,
        n=float(n.sum()),
        events=float(events.sum()),
        figures={
            own.organisation: HospitalFigure((row.estimate, row.low, row.high), *rest) for (own, row), *rest in each
        },
        missing=[own.organisation for own in hospitals if own not in shown],
        heterogeneity=Heterogeneity.of(values, variances),
    )


def is_usable(row: Figure, metric: Metric) -> bool:
    lowest, highest = metric.bounds
    if not (lowest <= row.low <= row.estimate <= row.high <= highest and row.high - row.low > 1e-9 and row.n > 0):
        return False
    if isinstance(metric, Rate):
        return 0 < row.low < row.estimate if row.estimate > 0.5 else row.estimate < row.high < 1
    return 0 < row.events < row.n and (row.estimate > 0 or metric.name != "observed_to_expected")


def _weights(
    metric: Metric, values: np.ndarray, variances: np.ndarray, n: np.ndarray, events: np.ndarray
) -> np.ndarray:
    """A bounded metric's variance moves with its estimate, so it is weighted by the count behind it."""
    if metric.name == "observed_to_expected":
        return events / values
    if metric.over_all_rows or metric.name == "mean_risk":
        return n
    return events * (n - events) / n if math.isfinite(metric.bounds[1]) else 1 / variances


def fair_sample(shown: Collection[Hospital], hiding: Collection[Hospital], key: Key, metric: Metric) -> list[Hospital]:
    """Returns the hospitals whose figures can be pooled without bias.

    Where some are `hiding` theirs, the rest may have published only because their counts fell high. So only those
    count that are large enough to have published however they fell.
    """
    by_cases = all(math.isnan(own.size(key)[1]) for own in hiding)
    if not (shown and hiding) or (by_cases and metric.name in FREE_OF_CASES):
        return list(shown)
    sizes = np.array([own.size(key)[0] for own in shown])
    rate, flagged, found, alarmed = (
        np.average([own.estimate(key, name) for own in shown], weights=sizes)
        for name in ("prevalence", "flag_rate", "sensitivity", "false_positive_rate")
    )
    shares = [flagged, 1 - flagged] if metric.name == "flag_rate" else [rate, 1 - rate]
    needs_all_cells = metric.among != Patients.ALL if isinstance(metric, Rate) else not by_cases
    if needs_all_cells:
        shares += [rate * found, rate * (1 - found), (1 - rate) * alarmed, (1 - rate) * (1 - alarmed)]
    people = sizes / np.sqrt([own.rows_per_person for own in shown])
    return [own for own, size in zip(shown, people, strict=True) if size * np.fmin.reduce(shares) >= SURE_TO_PUBLISH]
