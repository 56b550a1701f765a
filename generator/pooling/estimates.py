"""A group's pooled shift and metrics, from the figures that each hospital published."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from generator.core.conclusions import SHIFT_INFLUENCE, Answer
from generator.core.metrics import METRICS, Metric, Rate, Reciprocal
from generator.pooling.hospitals import ALL, Figure, Hospital
from generator.pooling.tables import Absence, GroupEvidence, HospitalShift, Key, PooledMetric
from generator.stats.bands import Z90, Term
from generator.stats.intervals import Z95, wilson, wilson_size
from generator.stats.meta_analysis import Heterogeneity, variance_from_limits, wald, weighted_mean
from generator.stats.rounding import FEWEST_PEOPLE

# Below this, a limit's rounding is too much of it to tell how many cases a shift moves.
LEAST_LIMIT = 0.1


@dataclass(frozen=True)
class Published:
    """A hospital's shift for a group, with its 90% limits and the figures that go with it."""

    shift: float
    low: float
    high: float
    variance: float
    n: float
    observed: float
    rate_at_same_score: float
    missed_at_most: float = math.nan
    is_approximate: bool = False


def group_evidence(hospitals: Sequence[Hospital], key: Key) -> GroupEvidence:
    shown = {own: row for own in hospitals if (row := _published(own, key))}
    rows = list(shown.values())
    values, high, variances, sizes = (_column(rows, name) for name in ("shift", "high", "variance", "n"))
    observed, alike, missed = (_column(rows, name) for name in ("observed", "rate_at_same_score", "missed_at_most"))
    shift = weighted_mean(values, variances)
    each = [_hospital_shift(own, key, shown.get(own), shift) for own in hospitals]
    unseen = np.array([own.n for own in each if own.absence == Absence.FEW_CASES])
    # A model of ranks has no shift for everyone, who are counted all the same.
    counted = hospitals if key == ALL and not shown else shown
    n, everyone = (float(np.sum([own.size(whose)[0] for own in counted])) for whose in (key, ALL))
    moved = (missed / np.maximum(high, LEAST_LIMIT))[(high >= LEAST_LIMIT) & (missed >= 0)]
    return GroupEvidence(
        key=key,
        hospitals=each,
        shift=shift,
        least_shift=_least_shift(shift, unseen, _mean(observed if key == ALL else alike, sizes)),
        heterogeneity=Heterogeneity.of(values, variances),
        n=n or math.nan,
        share=n / everyone if everyone > 0 else math.nan,
        observed=_mean(observed, sizes),
        rate_at_same_score=_mean(alike, sizes),
        missed_at_most=float(np.ceil(round(_mean(missed, sizes * observed), 6))),
        missed_per_shift=float(np.median(moved)) if len(moved) else math.nan,
    )


def _column(rows: Sequence[Published | Figure], name: str) -> np.ndarray:
    return np.array([getattr(row, name) for row in rows], dtype=float)


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(values @ weights / weights.sum()) if weights.sum() > 0 else math.nan


def _published(hospital: Hospital, key: Key) -> Published | None:
    row = hospital.group_answers.get(key)
    if row is None:
        return None
    if row.answer == Answer.WITHHELD:
        return _from_calibration(hospital, key)
    if not (row.low <= row.shift <= row.high and row.high - row.low > 1e-6 and row.n > 0 and 0 <= row.observed <= 1):
        return None
    step = hospital.step(row.n * min(row.observed, 1 - row.observed), SHIFT_INFLUENCE)
    variance = float(variance_from_limits(row.low, row.high, Z90, step))
    figures = (row.n, row.observed, row.rate_at_same_score, row.missed_at_most)
    return Published(row.shift, row.low, row.high, variance, *figures)


def _from_calibration(hospital: Hospital, key: Key) -> Published | None:
    """A group that is too small for an answer may still have a calibration intercept, to set against everyone's.

    Where the calibration slope is not 1, a riskier group's intercept differs for that reason, which is taken off.
    """
    own = [hospital.figures.get(key, {}).get(name) for name in ("calibration_intercept", "mean_risk", "prevalence")]
    names = ("calibration_intercept", "mean_risk", "calibration_slope")
    usable = [
        row
        for row in (*own, *map(hospital.figures.get(ALL, {}).get, names))
        if row and _is_usable(row, METRICS[row.metric])
    ]
    if len(usable) < len(own) + len(names):
        return None
    intercept, risk, rate, level, usual_risk, slope = usable
    rest = 1 - intercept.n / level.n
    if not (rest > 0.5 and 0 < risk.estimate < 1 and 0 < usual_risk.estimate < 1):
        return None
    riskier = logit(risk.estimate) - logit(usual_risk.estimate)
    shift = float(intercept.estimate - level.estimate - (slope.estimate - 1) * riskier) / rest
    step = hospital.step(min(intercept.events, intercept.n - intercept.events), METRICS[intercept.metric].influence)
    variance = float(variance_from_limits(intercept.low, intercept.high, Z95, step)) / rest
    # A shift at each score moves the whole group's log-odds by less: by the share of the variance that scores leave.
    brier = hospital.figures[ALL].get("brier")
    left = brier.estimate * level.n**2 / (level.events * (level.n - level.events)) if brier else 1
    alike = float(expit(logit(rate.estimate) - shift * np.fmin(left, 1)))
    limits = wald(shift, variance).limits()
    return Published(shift, *limits, variance, intercept.n, rate.estimate, alike, is_approximate=True)


def _absence(hospital: Hospital, key: Key) -> Absence:
    row = hospital.group_answers.get(key)
    if row is None:
        return Absence.NO_FIGURE if key in hospital.groups else Absence.NOT_NAMED
    if not hospital.has_risks and (key == ALL or row.answer == Answer.WITHHELD):
        return Absence.NO_FIGURE if key == ALL else Absence.WITHHELD
    n, events = hospital.size(key)
    if n > 0 and not min(events, n - events) > FEWEST_PEOPLE:
        return Absence.FEW_CASES
    return Absence.WITHHELD if row.answer == Answer.WITHHELD else Absence.NO_FIGURE


def _hospital_shift(hospital: Hospital, key: Key, figure: Published | None, pooled: Term) -> HospitalShift:
    row = hospital.group_answers.get(key)
    return HospitalShift(
        organisation=hospital.organisation,
        answer=Answer(row.answer) if row and row.answer in list(Answer) else None,
        cause=row.cause if row else "",
        reason=row.reason if row else "",
        n=hospital.size(key)[0],
        interval=(figure.shift, figure.low, figure.high) if figure else (math.nan, math.nan, math.nan),
        weight=pooled.error**2 / figure.variance if figure else 0.0,
        is_approximate=bool(figure and figure.is_approximate),
        absence=None if figure else _absence(hospital, key),
    )


def _least_shift(shift: Term, unseen: np.ndarray, rate: float) -> Term:
    """Adds groups of the `unseen` sizes, each with whichever hidden count tells most against the shift.

    Each enters as its observed less its expected cases, at this `rate`, as in Peto's method.
    """
    if not len(unseen) or math.isnan(shift.value):
        return shift
    # The hidden count is that of the rarer outcome.
    side, rate = (1, rate) if rate < 0.5 else (-1, 1 - rate)
    count = 0 if side * shift.value > 0 else FEWEST_PEOPLE
    against = np.minimum(np.sign(shift.value) * side * (count - unseen * rate), 0).sum()
    information = shift.error**-2 + unseen.sum() * rate * (1 - rate)
    score = np.maximum(abs(shift.value) / shift.error**2 + against, 0)
    return wald(np.sign(shift.value) * score / information, 1 / information)


def pooled_metrics(hospitals: Sequence[Hospital], key: Key) -> dict[str, PooledMetric]:
    """Each metric that any of the hospitals gives a figure for."""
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
    shown = {own: row for own, row in given.items() if _is_usable(row, metric)}
    if not shown:
        return None
    rows = list(shown.values())
    values, low, high, n, events = (_column(rows, name) for name in ("estimate", "low", "high", "n", "events"))
    if isinstance(metric, Rate):
        # Each variance is taken at the pooled rate, or a hospital whose rate is near 0 by chance would count for more.
        sizes = wilson_size(values, low, high)
        rate = wilson(np.array([_mean(values, sizes)]), np.array([sizes.sum()])).at(0)
        variances = max(rate.value * (1 - rate.value), 1e-12) / sizes
        estimate, error, limits = rate.value, math.sqrt(rate.variance), (rate.low, rate.high)
    else:
        rests_on = n if metric.over_all_rows else np.minimum(events, n - events)
        # The mean risk has steps of its own, and its limits and those of observed ÷ expected are taken as they are.
        influence = 0 if metric.name in ("mean_risk", "observed_to_expected") else metric.influence
        steps = np.array([own.step(count, influence) for own, count in zip(shown, rests_on, strict=True)])
        variances = variance_from_limits(low, high, Z95, steps)
        mean = weighted_mean(values, variances, _weights(metric, values, n, events))
        estimate, error, limits = mean.value, mean.error, tuple(np.clip(mean.limits(Z95), *metric.bounds))
    return PooledMetric(
        estimate,
        *limits,
        error=error,
        n=float(n.sum()),
        events=float(events.sum()),
        hospitals=len(shown),
        missing=[own.organisation for own in hospitals if own not in shown],
        may_be_biased=len(shown) < len(given),
        heterogeneity=Heterogeneity.of(values, variances),
    )


def _is_usable(row: Figure, metric: Metric) -> bool:
    lowest, highest = metric.bounds
    if not (lowest <= row.low <= row.estimate <= row.high <= highest and row.high - row.low > 1e-9 and row.n > 0):
        return False
    if isinstance(metric, Rate):
        return 0 < row.low < row.estimate if row.estimate > 0.5 else row.estimate < row.high < 1
    return 0 < row.events < row.n and (row.estimate > 0 or metric.name != "observed_to_expected")


def _weights(metric: Metric, values: np.ndarray, n: np.ndarray, events: np.ndarray) -> np.ndarray | None:
    """A bounded metric's variance moves with its estimate, so it is weighted by the count behind it."""
    if metric.name == "observed_to_expected":
        return events / values
    if metric.over_all_rows or metric.name == "mean_risk":
        return n
    return events * (n - events) / n if math.isfinite(metric.bounds[1]) else None
