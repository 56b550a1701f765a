"""Whether a risk means what it says."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate, divide, student_quantile, symmetric, wilson
from generator.stats.logistic import (
    CONVERGED,
    LARGEST_STEP,
    NEWTON_STEPS,
    RIDGE,
    expit,
    fit_logistic,
    natural_spline,
    spline_knots,
    standardised,
)
from generator.stats.quantiles import own_percentiles

# With fewer events or non-events than this, a calibration intercept or slope is mostly noise.
EVENTS_FOR_REGRESSION = 10
LEAST_RISK = 1e-6
# Scores further apart than two decimals make them are a model's own tiers.
WIDEST_ROUNDING = 0.0101
# Rounding moves the mean of only the lowest few scores, where the number of patients changes steeply.
SKEWED_SCORES = 4
MANY_ZEROS = 0.1


def log_odds(risk: np.ndarray, bounds: tuple[float, float] = (LEAST_RISK, 1 - LEAST_RISK)) -> np.ndarray:
    """Returns the logit of risks that are first clipped to `bounds`. A model's scores need their `risk_bounds`."""
    risk = np.clip(risk, *bounds)
    return np.log(risk / (1 - risk))


def risk_bounds(scores: np.ndarray) -> tuple[float, float]:
    """The risks that scores of exactly 0 and 1 stand for. Taken at their word, they would decide any regression."""
    return _risk_behind_zero(scores), 1 - _risk_behind_zero(1 - scores)


def _risk_behind_zero(scores: np.ndarray) -> float:
    """The mean of the risks that were rounded to 0, if their log-odds tail off normally, with the others' spread."""
    if not (scores == 0).any() or not scores.any():
        return LEAST_RISK
    zeros = np.mean(scores == 0)
    return max(float(_unrounded_quantiles(scores, zeros * np.linspace(0.005, 0.995, 100)).mean()), LEAST_RISK)


def _unrounded_quantiles(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The risks below which these shares of rows lay before rounding, on a normal curve of their log-odds."""
    levels, counts = np.unique(scores, return_counts=True)
    edges = log_odds(levels[:-1] + np.diff(levels).min() / 2)
    below = np.cumsum(counts[:-1]) / len(scores)
    spread = np.polyfit(ndtri(below), edges, 1, w=np.sqrt(counts[:-1]))[0] if len(edges) > 1 else 1.0
    return expit(edges[0] + spread * (ndtri(shares) - ndtri(below[0])))


def unrounded(scores: np.ndarray) -> np.ndarray:
    """The mean risk that each score stands for, if many were rounded to 0. As written, those expect no case at all."""
    if np.mean(scores == 0) < MANY_ZEROS or (step := scores[scores > 0].min(initial=1)) > WIDEST_ROUNDING:
        return scores
    places = np.round(scores / step)
    if not np.allclose(scores, places * step):
        return scores
    exact = _unrounded_quantiles(scores, np.linspace(0, 1, 10_002)[1:-1])
    risks = scores.copy()
    for place in range(SKEWED_SCORES):
        if len(behind := exact[np.round(exact / step) == place]):
            risks[places == place] = behind.mean()
    return risks


def calibrated_risk(scores: np.ndarray, outcome: np.ndarray, weights: np.ndarray, *, probabilities: bool) -> np.ndarray:
    """Each row's risk on one smooth calibration curve for everyone: a logistic fit on a natural spline."""
    scale = curve_scale(scores, weights, probabilities=probabilities)
    terms = natural_spline(scale, curve_knots(scale, outcome))
    return expit(fit_logistic(terms, weights * outcome, weights, RIDGE * weights.mean()).log_odds)


def curve_scale(scores: np.ndarray, weights: np.ndarray, *, probabilities: bool) -> np.ndarray:
    """The scale on which a calibration curve is nearly straight: the log-odds of risks, or normal scores of ranks."""
    return standardised(
        log_odds(scores, risk_bounds(scores)) if probabilities else ndtri(own_percentiles(scores, weights))
    )


def curve_knots(scale: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    events = min(outcome.sum(), len(outcome) - outcome.sum())
    return spline_knots(scale, 5 if events >= 200 else 3)


def observed_to_expected(cells: GroupedRows, outcome: np.ndarray, risk: np.ndarray, curve: np.ndarray) -> Estimate:
    """Events over predicted events. The variance comes from `curve`, so that a cell with no event has one."""
    observed, expected, typical = (cells.average(values) for values in (outcome, risk, curve))
    size = cells.effective_size(outcome - cells.spread(divide(observed, expected)) * risk)

    def noise(block: GroupedRows, stated: np.ndarray, true: np.ndarray) -> list[np.ndarray]:
        return [true * (1 - true) + (true - block.spread(divide(typical, expected)) * stated) ** 2]

    # Knowing each row's risk leaves less chance in the count than an unexplained rate would have.
    gain = divide(typical * (1 - typical), divide(cells.totals(noise, risk, curve)[0], cells.total()))
    return wilson(observed, size * gain).over(expected)


def calibration_intercept(cells: GroupedRows, outcome: np.ndarray, predicted: np.ndarray) -> Estimate:
    """The shift in log-odds that would make predicted events equal observed ones; 0 is ideal."""
    shift, risk = calibration_shift(cells, outcome, predicted)
    return _coefficient(cells, shift, np.ones(len(risk)), outcome, risk).where(~np.isnan(shift))


def calibration_shift(cells: GroupedRows, outcome: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The intercept with no interval, and each row's risk under it."""
    usable = enough_events(cells, outcome)
    shift, risk = np.zeros(cells.count), np.empty(len(outcome))

    def terms(block: GroupedRows, seen: np.ndarray, scale: np.ndarray, fitted: np.ndarray) -> Iterator[np.ndarray]:
        fitted[:] = expit(scale + block.spread(shift))
        yield from (seen - fitted, fitted * (1 - fitted))

    for _ in range(NEWTON_STEPS):
        step = np.where(usable, np.nan_to_num(divide(*cells.totals(terms, outcome, predicted, risk))), 0)
        shift += np.clip(step, -LARGEST_STEP, LARGEST_STEP)
        if np.abs(step).max() < CONVERGED:
            break
    return np.where(usable & (np.abs(step) <= CONVERGED), shift, np.nan), risk


def calibration_slope(cells: GroupedRows, outcome: np.ndarray, predicted: np.ndarray) -> Estimate:
    """The slope of a logistic regression of the outcome on the predicted log-odds; 1 is ideal."""
    centred = predicted - cells.spread(cells.average(predicted))
    scatter = np.sqrt(cells.average(centred**2))
    usable = enough_events(cells, outcome) & (scatter > 1e-9)
    level, slope = log_odds(np.nan_to_num(cells.average(outcome))), np.zeros(cells.count)
    risk = np.empty(len(outcome))

    def terms(block: GroupedRows, seen: np.ndarray, scale: np.ndarray, fitted: np.ndarray) -> Iterator[np.ndarray]:
        fitted[:] = expit(block.spread(level) + block.spread(slope) * scale)
        noise, error = fitted * (1 - fitted), seen - fitted
        moment = noise * scale
        yield from (noise, moment, moment * scale, error, error * scale)

    for _ in range(NEWTON_STEPS):
        information, first, second, excess, torque = cells.totals(terms, outcome, centred, risk)
        pivot = divide(first, information)
        tilt = divide(torque - pivot * excess, np.maximum(second - pivot * first, 0))
        lift = divide(excess, information) - pivot * tilt
        size = np.where(usable, np.maximum(np.abs(tilt) * scatter, np.abs(lift)), 0)
        damping = usable / np.fmax(1, size / LARGEST_STEP)
        slope += np.nan_to_num(tilt) * damping
        level += np.nan_to_num(lift) * damping
        if not (size > CONVERGED).any():
            break
    return _coefficient(cells, slope, centred - cells.spread(pivot), outcome, risk).where(usable & (size <= CONVERGED))


def enough_events(cells: GroupedRows, outcome: np.ndarray) -> np.ndarray:
    return np.minimum(cells.persons(outcome == 1), cells.persons(outcome == 0)) >= EVENTS_FOR_REGRESSION


def _coefficient(
    cells: GroupedRows, value: np.ndarray, lever: np.ndarray, outcome: np.ndarray, risk: np.ndarray
) -> Estimate:
    """The larger of the sandwich and the model's variance: the sandwich alone is too small in small cells."""
    [information] = cells.totals(lambda _, own, arm: [own * (1 - own) * arm**2], risk, lever)
    residuals = outcome - risk
    size = cells.effective_size(residuals)
    variance = np.maximum(cells.variance_of_total(residuals * lever), divide(information * cells.total(), size))
    return symmetric(value, divide(variance, information**2), size, student_quantile(size))
