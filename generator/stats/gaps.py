"""Each cell against a reference cell: the gap, its test, and the gap that differences in risk would cause."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, ndtri

from generator.core.metrics import METRICS, Rate
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Z95, Estimate, difference, divide, ratio_limits
from generator.stats.measures import Measures
from generator.stats.ranking import RELIABLE_EVENTS
from generator.stats.significance import EXPECTED_CASES, count_test, two_sided

AUROC_MARGIN = 0.05
Z_POWER = float(ndtri(0.8))


@dataclass(frozen=True)
class Margins:
    """A gap matters from `points`, or outside 1/`ratio` to `ratio`. Infinity turns either off."""

    points: np.ndarray
    ratio: np.ndarray

    @classmethod
    def of(cls, metrics: np.ndarray, points: float, ratio: float) -> "Margins":
        is_auroc = metrics == "auroc"
        by_points = np.select([is_auroc, metrics == "observed_to_expected"], [AUROC_MARGIN, np.inf], points)
        return cls(by_points, np.where(is_auroc, np.inf, ratio))

    def used(self, gap: np.ndarray, ratio: np.ndarray) -> np.ndarray:
        """How much of the margin a gap takes up: it matters from 1. An undefined ratio takes it all."""
        log_ratio = np.abs(np.log(np.where(ratio > 0, ratio, np.nan)))
        by_ratio = np.where(np.isinf(self.ratio), 0, np.nan_to_num(log_ratio / np.log(self.ratio), nan=np.inf))
        return np.maximum(np.abs(gap) / self.points, by_ratio)


def growth_to_settle(
    gap: np.ndarray, reach: np.ndarray, used: np.ndarray, used_at_worst: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """How many times larger the cohort must be to settle a comparison, if its gap stays as it is.

    A gap that matters needs 80% power at its `level`; a smaller one needs its interval inside the margin.
    `reach` is half the interval's width.
    """
    needed = -ndtri(level / 2) + Z_POWER
    to_show = divide(needed * reach / Z95, np.abs(gap))
    small = np.where(used < 1, used, np.nan)
    to_rule_out = (used_at_worst - small) / (1 - small)
    return np.where(used >= 1, to_show, to_rule_out) ** 2


def compare(measures: Measures, metric: str, reference: int) -> dict[str, np.ndarray]:
    """Returns columns with a value for each cell.

    `evidence` is the share of the cases that a test needs; below 1, `p` is NaN. `p_departure` tests the gap against
    `expected_gap`, which is the one that differences in risk alone would cause.
    """
    references = np.full(measures.cells.count, reference)
    own = measures[metric]
    other = own[references]
    gap = difference(own, other)
    if metric == "auroc":
        p, evidence = _auroc_test(measures, gap, references)
    elif metric == "observed_to_expected":
        p, evidence = _excess_test(measures, measures.sample.scores, own.size, references)
    else:
        pooled = divide(own.value * own.size + other.value * other.size, own.size + other.size)
        p, cases = count_test((own.value, pooled, own.size), (other.value, pooled, other.size))
        evidence = cases / EXPECTED_CASES
    expected, variance = _if_scores_meant_the_same(measures, metric)
    expected_gap = expected - expected[reference]
    ratio_low, ratio_high = ratio_limits(own, other)
    return gap.columns("gap") | {
        "estimate": own.value,
        "reference_estimate": other.value,
        "ratio": divide(own.value, other.value),
        "ratio_low": ratio_low,
        "ratio_high": ratio_high,
        "p": np.where(evidence >= 1 - 1e-9, p, np.nan),
        "evidence": np.nan_to_num(evidence),
        "expected_gap": expected_gap,
        "p_departure": two_sided(divide(gap.value - expected_gap, np.sqrt(variance + variance[reference]))),
    }


def calibration_test(measures: Measures) -> np.ndarray:
    """The p-value that observed-to-expected is 1. Where few events are expected, only an excess can show."""
    size = measures["observed_to_expected"].size
    observed, predicted = measures["prevalence"].value, measures["mean_risk"].value
    p, cases = count_test((observed, predicted, size))
    rare = np.where(predicted < 0.5, observed, 1 - observed)
    # The tail of a Poisson count is never thinner than that of a count of unequal risks with the same mean.
    exact = np.minimum(2 * gammainc(np.maximum(rare * size, 1e-9), cases), 1)
    return np.where(cases >= EXPECTED_CASES, p, exact)


def _excess_test(
    measures: Measures, risk: np.ndarray, size: np.ndarray, references: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    observed, predicted = measures["prevalence"].value, measures.cells.average(risk)
    events, expected = observed * size, predicted * size
    pooled = divide(events + events[references], expected + expected[references])
    own = (observed, np.clip(pooled * predicted, 0, 1), size)
    other = (observed[references], np.clip(pooled * predicted[references], 0, 1), size[references])
    p, cases = count_test(own, other)
    return p, cases / EXPECTED_CASES


def _auroc_test(measures: Measures, gap: Estimate, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    area = measures.auroc
    # As in a score test, the variance is also taken at the pooled AUROC: a lucky cell's own is too small.
    pooled = divide(area.value * area.size + (area.value * area.size)[references], area.size + area.size[references])
    at_pooled = pooled * (1 - pooled) * (divide(1.0, area.size) + divide(1.0, area.size[references]))
    events = np.minimum(measures["sensitivity"].size, measures["false_positive_rate"].size)
    p = two_sided(divide(gap.value, np.sqrt(np.maximum(gap.variance, at_pooled))))
    return p, np.minimum(events, events[references]) / RELIABLE_EVENTS


def _if_scores_meant_the_same(measures: Measures, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """The measure if outcomes followed the common calibration curve, and its variance given the scores."""
    cells, sample = measures.cells, measures.sample
    risk, declared = sample.curve, METRICS[metric]

    # A row's influence is how far it moves the metric by being an event rather than a non-event, up to its sign.
    if isinstance(declared, Rate):
        hit, among = (sample.indicator(patients, risk) for patients in (declared.hit, declared.among))
        expected, per_row = cells.average(hit, among), divide(1.0, cells.total(among))
        influence = (hit - cells.spread(expected) if declared.hit.is_by_flag else among) * cells.spread(per_row)
    elif metric == "auroc":
        as_event, as_other = measures.ranking.placements(risk)
        expected = cells.average(as_event, risk)
        per_event, per_other = divide(1.0, cells.totals(lambda _, own: (own, 1 - own), risk))

        def placed(block: GroupedRows, if_event: np.ndarray, if_not: np.ndarray) -> np.ndarray:
            area = block.spread(expected)
            return (if_event - area) * block.spread(per_event) - (if_not - area) * block.spread(per_other)

        influence = cells.each_row(placed, as_event, as_other)
    else:
        expected = divide(cells.total(risk), cells.total(sample.risks) * sample.probabilities)
        influence = cells.spread(divide(1.0, cells.total(sample.risks)))
    [modelled] = cells.totals(lambda block, own, p: [block.weighted(own**2) * p * (1 - p)], influence, risk)
    residuals = cells.each_row(lambda _, own, seen, p: own * (seen - p), influence, sample.outcome, risk)
    return expected, np.maximum(modelled, cells.variance_of_total(residuals))
