"""A contrast is one model's measure minus another's, on the same rows, so the chance that they share cancels out."""

import numpy as np

from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Z95, Estimate, divide, symmetric
from generator.stats.measures import Measures
from generator.stats.ranking import RELIABLE_EVENTS, Ranking, auroc_influence
from generator.stats.significance import EXPECTED_CASES, two_sided

# The difference in each cell, and its p-value, which is NaN where the cell is too thin to test.
Contrast = tuple[Estimate, np.ndarray]


def auroc_difference(first: Ranking, second: Ranking, outcome: np.ndarray, testable: np.ndarray) -> Contrast:
    """Returns DeLong's paired test of two rankings of the same rows, with each person as one unit."""
    area, influence = auroc_influence(first, outcome)
    other_area, other_influence = auroc_influence(second, outcome)
    return _from_influence(first.cells, area - other_area, influence - other_influence, testable)


def auroc_contrast(first: Measures, second: Measures) -> Contrast:
    return auroc_difference(first.ranking, second.ranking, first.sample.outcome, _has_events(first))


def calibration_contrast(first: Measures, second: Measures) -> Contrast:
    """Returns the difference between two ratios of observed to expected cases."""
    cells, ratios, influences = first.cells, [], []
    for sample in (first.sample, second.sample):
        scale = divide(1.0, cells.total(sample.scores))
        ratios.append(cells.total(sample.outcome) * scale)
        influences.append((sample.outcome - cells.spread(ratios[-1]) * sample.scores) * cells.spread(scale))
    return _from_influence(cells, ratios[0] - ratios[1], influences[0] - influences[1], _has_events(first))


def brier_contrast(first: Measures, second: Measures) -> Contrast:
    errors = [(sample.outcome - sample.scores) ** 2 for sample in (first.sample, second.sample)]
    gap = first.cells.mean(errors[0] - errors[1])
    return gap, _p_value(gap, _has_events(first))


def paired_difference(cells: GroupedRows, first: np.ndarray, second: np.ndarray) -> Contrast:
    """Returns the rate of `first` minus that of `second`, with Bonett and Price's interval and McNemar's p-value."""
    change = first.astype(np.int8) - second.astype(np.int8)
    gains, losses, whole = cells.total(change > 0), cells.total(change < 0), cells.total()
    gap = divide(gains - losses, whole)
    size = cells.size_around(change, gap)
    gained, lost = divide(gains, whole) * size, divide(losses, whole) * size
    up, down = (gained + 1) / (size + 2), (lost + 1) / (size + 2)
    variance = (up + down - (up - down) ** 2) / (size + 2)
    reach = Z95 * np.sqrt(variance)
    estimate = Estimate(gap, np.clip(up - down - reach, -1, gap), np.clip(up - down + reach, gap, 1), variance, size)
    p = two_sided(divide(gained - lost, np.sqrt(gained + lost)))
    return estimate, np.where(gained + lost >= 2 * EXPECTED_CASES, p, np.nan)


def benefit(outcome: np.ndarray, threshold: float) -> np.ndarray:
    """Returns what flagging each row is worth: 1 for a case, less the odds of the threshold for a false alarm."""
    return outcome - (1 - outcome) * threshold / (1 - threshold)


def benefit_contrast(cells: GroupedRows, worth: np.ndarray, first: np.ndarray, second: np.ndarray) -> Contrast:
    """Returns the difference in net benefit between two sets of flags."""
    gap, differs = cells.mean(worth * (first.astype(float) - second)), first != second
    fewest = np.minimum(cells.persons(differs & (worth > 0)), cells.persons(differs & (worth <= 0)))
    return gap, _p_value(gap, fewest >= 2 * EXPECTED_CASES)


def _from_influence(cells: GroupedRows, value: np.ndarray, influence: np.ndarray, testable: np.ndarray) -> Contrast:
    gap = symmetric(value, np.where(testable, cells.variance_of_total(influence), np.nan), cells.persons())
    return gap, _p_value(gap, testable)


def rarer_outcome(measures: Measures) -> np.ndarray:
    """Returns each cell's effective number of events, or of non-events if those are fewer."""
    return np.minimum(measures["sensitivity"].size, measures["false_positive_rate"].size)


def _has_events(measures: Measures) -> np.ndarray:
    return rarer_outcome(measures) >= RELIABLE_EVENTS


def _p_value(gap: Estimate, testable: np.ndarray) -> np.ndarray:
    return np.where(testable, two_sided(divide(gap.value, np.sqrt(gap.variance))), np.nan)
