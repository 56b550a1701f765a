"""A group's pooled shift, from the figures that each hospital published."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from generator.core.conclusions import SHIFT_INFLUENCE, Answer
from generator.core.metrics import METRICS
from generator.pooling.hidden_counts import censored_shift
from generator.pooling.hospitals import ALL, Hospital
from generator.pooling.metrics import fair_sample, is_usable
from generator.pooling.tables import Absence, GroupEvidence, HospitalShift, Key
from generator.stats.bands import Z90, Term
from generator.stats.intervals import Z95
from generator.stats.meta_analysis import Heterogeneity, variance_from_limits, wald, weighted_mean
from generator.stats.rounding import FEWEST_PEOPLE, STEP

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
    hiding = [own for own in hospitals if own not in shown and _absence(own, key) == Absence.FEW_CASES]
    shift, estimates, weights = _pooled_shift(key, shown, hiding)
    rows = [row for own, row in shown.items() if own in estimates]
    high, sizes, observed, alike, missed = (
        np.array([getattr(row, name) for row in rows], dtype=float)
        for name in ("high", "n", "observed", "rate_at_same_score", "missed_at_most")
    )
    # A model of ranks has no shift for everyone, who are counted all the same.
    counted = hospitals if key == ALL and not shown else estimates
    n, everyone = (float(np.sum([own.size(whose)[0] for own in counted])) for whose in (key, ALL))
    moved = (missed / np.maximum(high, LEAST_LIMIT))[(high >= LEAST_LIMIT) & (missed >= 0)]
    rate, usual = _mean(observed, sizes), _mean(alike, sizes)
    if len(rows) < len(estimates):
        # The published rates are as high as the published shifts.
        rate = float(expit(logit(usual) + shift.value * np.mean([own.passed_on for own in estimates])))
    limits = (rows[0].low, rows[0].high) if len(estimates) == 1 else shift.limits()
    per_shift = float(np.median(moved)) if len(moved) else math.nan
    at_most = _mean(missed, sizes * observed)
    # These bounds come from the shift alone, unless the scores are coarse or nothing could be bounded.
    if len(estimates) > 1 and not (missed >= 100).any() and not any(own.is_coarse for own in hospitals):
        at_most = np.fmin(at_most, per_shift * max(shift.limits(Z95)[1], 0))
    values, errors = (np.array([getattr(own, name) for own in estimates.values()]) for name in ("value", "error"))
    return GroupEvidence(
        key=key,
        hospitals=[_hospital_shift(own, key, shown.get(own), weights.get(own, 0.0)) for own in hospitals],
        shift=shift,
        limits=limits,
        estimates={own.organisation: term for own, term in estimates.items()},
        heterogeneity=Heterogeneity.of(values, errors**2),
        n=n or math.nan,
        share=n / everyone if everyone > 0 else math.nan,
        observed=rate,
        rate_at_same_score=usual,
        missed_at_most=float(np.ceil(round(at_most, 6))),
        missed_per_shift=per_shift,
    )


def _pooled_shift(
    key: Key, shown: Mapping[Hospital, Published], hiding: Sequence[Hospital]
) -> tuple[Term, dict[Hospital, Term], dict[Hospital, float]]:
    """Returns the shift, with the estimate and the weight of each hospital that it rests on."""
    estimates = {own: wald(row.shift, row.variance) for own, row in shown.items()}
    # A hospital that hides even its total of cases has too few to tell anything.
    bounded = [own for own in hiding if own.size(key)[0] < own.size(ALL)[0] and 0 < own.size(ALL)[1] < own.size(ALL)[0]]
    if bounded and shown:
        shift, scores = censored_shift(key, estimates, bounded)
        # A hidden count stands in as the shift that it points to from the pooled one.
        stand_ins = {own: wald(shift.value + s.excess / s.slope, s.variance / s.slope**2) for own, s in scores.items()}
        total = sum(score.slope for score in scores.values())
        weights = {own: score.slope / total for own, score in scores.items()}
        return shift, {own: estimates.get(own, term) for own, term in stand_ins.items()}, weights
    if key == ALL:
        estimates = {own: estimates[own] for own in fair_sample(shown, hiding, key, METRICS["calibration_intercept"])}
    shift = weighted_mean(
        *(np.array([getattr(shown[own], name) for own in estimates]) for name in ("shift", "variance"))
    )
    return shift, estimates, {own: (shift.error / term.error) ** 2 for own, term in estimates.items()}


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
        if row and is_usable(row, METRICS[row.metric])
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
    alike = float(expit(logit(rate.estimate) - shift * hospital.passed_on))
    limits = wald(shift, variance).limits()
    return Published(shift, *limits, variance, intercept.n, rate.estimate, alike, is_approximate=True)


def _absence(hospital: Hospital, key: Key) -> Absence:
    row = hospital.group_answers.get(key)
    if row is None:
        return Absence.NO_FIGURE if key in hospital.groups else Absence.NOT_NAMED
    if not hospital.has_risks and (key == ALL or row.answer == Answer.WITHHELD):
        return Absence.NO_FIGURE if key == ALL else Absence.WITHHELD
    n, events = hospital.size(key)
    others = hospital.size(ALL)[1] - events if key != ALL and row.answer != Answer.WITHHELD else math.inf
    # With few different scores, a figure is hidden too if few cases are flagged or missed. Its AUROC then is as well.
    has_few = others <= FEWEST_PEOPLE + 2 * STEP or math.isnan(hospital.estimate(key, "auroc"))
    if n > 0 and (has_few or not min(events, n - events) > FEWEST_PEOPLE):
        return Absence.FEW_CASES
    return Absence.WITHHELD if row.answer == Answer.WITHHELD else Absence.NO_FIGURE


def _hospital_shift(hospital: Hospital, key: Key, figure: Published | None, weight: float) -> HospitalShift:
    row = hospital.group_answers.get(key)
    return HospitalShift(
        organisation=hospital.organisation,
        answer=Answer(row.answer) if row and row.answer in list(Answer) else None,
        cause=row.cause if row else "",
        reason=row.reason if row else "",
        n=hospital.size(key)[0],
        interval=(figure.shift, figure.low, figure.high) if figure else (math.nan, math.nan, math.nan),
        weight=weight,
        is_approximate=bool(figure and figure.is_approximate),
        absence=None if figure else _absence(hospital, key),
    )
