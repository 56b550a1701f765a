"""Rates and net benefit at other thresholds, for ROC curves, decision curves and sliders."""

import numpy as np

from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import divide, wilson
from generator.stats.measures import Measures, Sample
from generator.stats.points import points_of
from generator.stats.quantiles import quantiles
from generator.stats.sorting import bands_of

ROUND_STEPS = (0.001, 0.005, 0.01, 0.025, 0.05)
MOST_STEPS = 20
# A decision flags the same patients at every risk between 0 and 1, but the worth of its flags varies.
FOR_DECISIONS = np.r_[0, np.arange(1, 11) / 20, 1]


def threshold_grid(sample: Sample) -> np.ndarray:
    """Round risks that span the scores or else every point or, for other ranks, every twentieth of the cohort."""
    if not sample.probabilities:
        if (points := points_of(sample.scores)) is not None:
            return points
        return np.unique(quantiles(sample.scores, sample.weights, np.arange(1, 20) / 20))
    *deciles, highest = quantiles(sample.scores, sample.weights, np.append(np.arange(1, 10) / 10, 0.995))
    step = next(step for step in ROUND_STEPS if highest / step <= MOST_STEPS)
    grid = np.round(step * np.arange(1, max(highest // step, 1) + 1), 4)
    # Most risks are low, so even steps alone would leave the ROC curve with few points.
    grid = np.union1d(grid, np.round(deciles, 2 if step > 0.01 else 3))
    return grid[(grid > 0) & (grid < 1)]


def at_thresholds(measures: Measures, thresholds: np.ndarray, is_risk: np.ndarray) -> dict[str, np.ndarray]:
    """Columns with a row for each cell and threshold, flagging scores at or above it. Only a risk has a net benefit."""
    sample, cells, event = measures.sample, measures.cells, measures.sample.outcome == 1
    bands = cells.split(bands_of(sample.scores, thresholds), len(thresholds) + 1)

    def from_the_top(per_band: np.ndarray) -> np.ndarray:
        return per_band.reshape(cells.count, -1)[:, ::-1].cumsum(axis=1)[:, ::-1]

    hits, alarms = from_the_top(bands.total(event)), from_the_top(bands.total(~event))
    events, others = hits[:, :1], alarms[:, :1]
    hits, alarms = hits[:, 1:], alarms[:, 1:]
    event_rows = from_the_top(bands.rows(event))
    other_rows = from_the_top(bands.rows(~event))
    flagged_rows = (event_rows + other_rows)[:, 1:]
    # Weights and repeated patients are taken to cost as much precision as at the model's own threshold.
    efficiency = divide(measures["prevalence"].size, cells.rows())[:, None]
    rates = {
        "flag_rate": wilson(divide(hits + alarms, events + others), measures["flag_rate"].size[:, None]),
        "sensitivity": wilson(divide(hits, events), measures["sensitivity"].size[:, None]),
        "false_positive_rate": wilson(divide(alarms, others), measures["false_positive_rate"].size[:, None]),
        "ppv": wilson(divide(hits, hits + alarms), flagged_rows * efficiency),
    }
    odds = np.where(is_risk, divide(thresholds, 1 - thresholds), np.nan)
    columns = {
        "threshold": thresholds,
        "n": (event_rows + other_rows)[:, :1],
        "events": event_rows[:, :1],
        "true_positives": event_rows[:, 1:],
        "false_positives": other_rows[:, 1:],
        **{key: part for name, rate in rates.items() for key, part in rate.columns(name, f"{name}_").items()},
        "net_benefit": divide(hits - alarms * odds, events + others),
        "net_benefit_flag_all": divide(events - others * odds, events + others),
    }
    return {name: np.broadcast_to(values, hits.shape).ravel() for name, values in columns.items()}


def flag_rates_at(cells: GroupedRows, scores: np.ndarray, thresholds: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the columns of `at_thresholds` that need no outcome."""
    rates = [cells.rate(scores >= threshold).columns("flag_rate", "flag_rate_") for threshold in thresholds]
    return {name: np.column_stack([rate[name] for rate in rates]).ravel() for name in rates[0]} if rates else {}
