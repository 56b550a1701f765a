"""Each cell against a reference cell: the gap, its test, and the gap that differences in risk would cause."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc

from generator.stats.intervals import Estimate, difference, divide, ratio_limits
from generator.stats.measures import Measures
from generator.stats.ranking import RELIABLE_EVENTS
from generator.stats.significance import EXPECTED_CASES, count_test, two_sided

COMPARED = ("sensitivity", "false_positive_rate", "ppv", "auroc", "observed_to_expected")


@dataclass(frozen=True)
class Gaps:
    """One value per cell. `evidence` is the share of the cases that a test needs; below 1, `p` is NaN."""

    gap: Estimate
    ratio: np.ndarray
    ratio_low: np.ndarray
    ratio_high: np.ndarray
    p: np.ndarray
    evidence: np.ndarray
    expected_gap: np.ndarray
    p_departure: np.ndarray


def compare(measures: Measures, metric: str, reference: int) -> Gaps:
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
    return Gaps(
        gap,
        divide(own.value, other.value),
        *ratio_limits(own, other),
        p=np.where(evidence >= 1 - 1e-9, p, np.nan),
        evidence=np.nan_to_num(evidence),
        expected_gap=expected_gap,
        p_departure=two_sided(divide(gap.value - expected_gap, np.sqrt(variance + variance[reference]))),
    )


def calibration_test(measures: Measures) -> np.ndarray:
    """The p-value that observed-to-expected is 1. Where few events are expected, only an excess can show."""
    size = measures["observed_to_expected"].size
    observed, predicted = measures.prevalence.value, measures["mean_risk"].value
    p, cases = count_test((observed, predicted, size))
    rare = np.where(predicted < 0.5, observed, 1 - observed)
    # The tail of a Poisson count is never thinner than that of a count of unequal risks with the same mean.
    exact = np.minimum(2 * gammainc(np.maximum(rare * size, 1e-9), cases), 1)
    return np.where(cases >= EXPECTED_CASES, p, exact)


def _excess_test(
    measures: Measures, risk: np.ndarray, size: np.ndarray, references: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    observed, predicted = measures.prevalence.value, measures.cells.average(risk)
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
    events = np.minimum(measures.sensitivity.size, measures.false_positive_rate.size)
    p = two_sided(divide(gap.value, np.sqrt(np.maximum(gap.variance, at_pooled))))
    return p, np.minimum(events, events[references]) / RELIABLE_EVENTS


def _if_scores_meant_the_same(measures: Measures, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """The measure if outcomes followed the common calibration curve, and its variance given the scores."""
    cells, sample = measures.cells, measures.sample
    risk, flagged = sample.curve, sample.flagged

    def per(mass: np.ndarray) -> np.ndarray:
        return cells.spread(divide(1.0, cells.total(mass)))

    # `pull` is how far a row moves the measure by being an event rather than a non-event.
    if metric == "sensitivity":
        expected = cells.average(flagged, risk)
        pull = (flagged - cells.spread(expected)) * per(risk)
    elif metric == "false_positive_rate":
        expected = cells.average(flagged, 1 - risk)
        pull = (cells.spread(expected) - flagged) * per(1 - risk)
    elif metric == "ppv":
        expected = cells.average(risk, flagged)
        pull = flagged * per(flagged)
    elif metric == "auroc":
        as_event, as_other = measures.ranking.placements(risk)
        expected = cells.average(as_event, risk)
        area = cells.spread(expected)
        pull = (as_event - area) * per(risk) - (as_other - area) * per(1 - risk)
    else:
        expected = divide(cells.total(risk), cells.total(sample.risks) * sample.probabilities)
        pull = per(sample.risks)
    modelled = cells.sum(cells.weighted(pull) ** 2 * risk * (1 - risk))
    return expected, np.maximum(modelled, cells.variance_of_total(pull * (sample.outcome - risk)))
