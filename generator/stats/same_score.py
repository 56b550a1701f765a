"""Whether a score means the same for some rows as for the others.

A logistic regression of the outcome on a smooth function of the score gives the rows a term of their own. So an error
that a model makes for everyone is not theirs, and scores need not be risks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from generator.stats.calibration import curve_knots, curve_scale
from generator.stats.intervals import CellEstimate, Estimate, difference
from generator.stats.logistic import RIDGE, Fit, expit, fit_logistic, natural_spline, spline_knots
from generator.stats.measures import Sample
from generator.stats.significance import two_sided
from generator.stats.sorting import distinct, numbered

Z90 = float(ndtri(0.95))
# Rows are pooled in bands of nearly equal score, so that a fit takes no longer for a million rows than for a thousand.
BANDS = 48
# The least Fisher information on which a term is estimated: about that of 5 cases for a shift, and 25 for a slope.
LEAST_INFORMATION, LEAST_FOR_SLOPE = 4.0, 20.0
# On less, it is estimated only if its chi-square is this large, as when every patient of a small group is missed.
GLARING = 25.0


@dataclass(frozen=True)
class Term:
    """A coefficient, with its robust standard error and its likelihood-ratio test. NaN if it cannot be estimated."""

    value: float = np.nan
    error: float = np.nan
    chi_square: float = 0.0

    @classmethod
    def of(cls, estimate: CellEstimate, null: float = 0.0) -> "Term":
        """An estimate's distance from `null`, with Wald's test."""
        value, error = estimate.value - null, float(np.sqrt(estimate.variance))
        return cls(value, error, (value / error) ** 2 if error > 0 else 0.0)

    @classmethod
    def between(cls, estimate: Estimate) -> "Term":
        """The first cell less the second, with Wald's test."""
        return cls.of(difference(estimate[np.array([0])], estimate[np.array([1])]).at(0))

    @property
    def p(self) -> float:
        return np.nan if np.isnan(self.value) else float(two_sided(np.sqrt(np.array(self.chi_square))))

    def limits(self, quantile: float = Z90) -> tuple[float, float]:
        return self.value - quantile * self.error, self.value + quantile * self.error


@dataclass(frozen=True)
class Contrast:
    """Some rows against the others at equal scores.

    `shift` is their excess log-odds of the outcome. `slope` is that of their calibration curve as a multiple of the
    others': 0 if the score says nothing about these rows. Its test is against 1.
    """

    shift: Term
    slope: Term
    observed: float
    # For each band of these rows: its share of their weight, and the others' log-odds at its scores.
    shares: np.ndarray
    log_odds_if_alike: np.ndarray
    extrapolated: bool = False

    def rate_at(self, shift: float = 0.0) -> float:
        """The outcome rate that these rows would have with that shift."""
        return np.nan if np.isnan(self.shift.value) else float(self.shares @ expit(self.log_odds_if_alike + shift))


@dataclass(frozen=True)
class Bands:
    """Rows pooled by their band of score and by the masks that they are in. Arrays but `codes` are by band."""

    codes: np.ndarray
    outcome: np.ndarray
    weights: np.ndarray
    people: np.ndarray | None
    totals: np.ndarray
    events: np.ndarray

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, self.weights * values) / self.totals

    def term(self, terms: np.ndarray, without: Fit, ridge: float, least: float) -> tuple[Term, Fit]:
        """The last of `terms`, given the fit `without` it, and the fit with it."""
        fit = fit_logistic(terms, self.events, self.totals, ridge, without)
        inverse, risk = np.linalg.inv(fit.information), expit(fit.log_odds)
        influence, noise = inverse[-1] @ terms, risk * (1 - risk)
        # The larger of the modelled and the sandwich variance: the sandwich alone is too small in small groups.
        modelled = self._squared_weights @ (influence**2 * noise)
        naive = self.totals @ (influence**2 * noise)
        design_effect = max(modelled, self._sandwich(influence, risk)) / naive if naive > 0 else 1.0
        # Where a group has no cases, though many were expected, only the fit without the term shows the evidence.
        null_risk = expit(without.log_odds)
        null_information = (terms * (self.totals * null_risk * (1 - null_risk))) @ terms.T + ridge * np.eye(len(terms))
        information = 1 / min(inverse[-1, -1], np.linalg.inv(null_information)[-1, -1])
        gain = fit.log_likelihood(self.events, self.totals) - without.log_likelihood(self.events, self.totals)
        is_thin = not information >= least * design_effect
        if is_thin and self.people is not None:
            # So few people's own variance cannot be trusted, so each counts as one row.
            own = self.people[terms[-1].take(self.codes) != 0]
            design_effect = max(design_effect, len(own) / max(len(distinct(own)), 1))
        value, chi_square = float(fit.coefficients[-1]), max(2 * gain, 1e-12) / design_effect
        if is_thin and not chi_square > GLARING:
            return Term(), fit
        error = np.sqrt(inverse[-1, -1] * design_effect)
        if inverse[-1, -1] > 1:
            # With hardly a case, Wald's error is far too large, so it is taken from the test.
            error = min(error, abs(value) / np.sqrt(chi_square))
        return Term(value, float(error), chi_square), fit

    def _sandwich(self, influence: np.ndarray, risk: np.ndarray) -> float:
        if self.people is None:
            squares = self._squared_events * (1 - 2 * risk) + self._squared_weights * risk**2
            return float(influence**2 @ squares)
        residuals = self.weights * influence.take(self.codes) * (self.outcome - risk.take(self.codes))
        return float((np.bincount(self.people, residuals) ** 2).sum())

    @cached_property
    def _squared_weights(self) -> np.ndarray:
        return np.bincount(self.codes, self.weights**2)

    @cached_property
    def _squared_events(self) -> np.ndarray:
        return np.bincount(self.codes, self.weights**2 * self.outcome)


@dataclass(frozen=True)
class SameScore:
    """A sample whose rows can be set against each other at equal scores."""

    sample: Sample

    def contrast(
        self, inside: np.ndarray, *, among: np.ndarray | None = None, given: Sequence[np.ndarray] = ()
    ) -> Contrast:
        """The rows `inside` against the others `among`. Each set of rows `given` has a level and a slope of its own.

        Where few others have such risks, a flexible curve would bend to these rows alone, so a straight one is used.
        """
        if self.sample.probabilities and self._is_apart(inside, slice(None) if among is None else among):
            return replace(self._contrast(inside, among, given, self._knots[:1]), extrapolated=True)
        return self._contrast(inside, among, given, self._knots)

    def _is_apart(self, inside: np.ndarray, rows: np.ndarray | slice) -> bool:
        """Whether half of these rows lie in a far tail of the scores, where they outnumber the others."""
        scale, inside = self._scale[rows], inside[rows]
        own, others = scale[inside], scale[~inside]
        middle = np.median(own) if len(own) else np.nan
        return bool(min((others <= middle).sum(), (others >= middle).sum()) < min(len(own) / 2, len(others) / 20))

    def jump(self, among: np.ndarray, given: Sequence[np.ndarray] = ()) -> Term:
        """The step in the log-odds of the outcome at the flag's threshold: a regression discontinuity."""
        knots = spline_knots(self._scale[among], 3) if among.any() else self._knots
        return self._contrast(self.sample.flagged == 1, among, given, knots).shift

    def cases_moved(self, inside: np.ndarray, shift: float, own_shift: float = 0.0) -> float:
        """The share of these rows' cases that would gain a flag (or lose one) if their scores moved by `shift`.

        Cases are counted by their risk, which is less noisy than their outcome. `own_shift` adjusts that risk.
        """
        level, flagged = self._level[inside], self.sample.flagged[inside] == 1
        cases = self.sample.weights[inside] * expit(level + own_shift)
        # Rows that share a whole-number score lie anywhere within its step, so some of them cross before the rest.
        step = self._cut - self._level.max(where=self._level < self._cut, initial=self._cut - 1)
        would_be_flagged = np.clip((level + shift - self._cut) / step + 1, 0, 1)
        moved = ~flagged * would_be_flagged if shift > 0 else flagged * (1 - would_be_flagged)
        return float(cases @ moved / cases.sum()) if inside.any() else np.nan

    def _contrast(
        self, inside: np.ndarray, among: np.ndarray | None, given: Sequence[np.ndarray], knots: np.ndarray
    ) -> Contrast:
        rows, sample = slice(None) if among is None else among, self.sample
        if inside[rows].all() or not inside[rows].any():
            return Contrast(Term(), Term(), np.nan, np.zeros(0), np.zeros(0))
        keys = self._bands[rows]
        for mask in (*given, inside):
            keys = 2 * keys + mask[rows]
        patterns, codes = numbered(keys)
        outcome, weights = sample.outcome[rows], sample.weights[rows]
        people = None if sample.people is None else sample.people[rows]
        totals, events = np.bincount(codes, weights), np.bincount(codes, weights * outcome)
        bands, ridge = Bands(codes, outcome, weights, people, totals, events), RIDGE * weights.mean()
        own, *others = ((patterns >> place & 1).astype(float) for place in range(len(given) + 1))
        scale = bands.mean(self._scale[rows])
        shares = totals * own / (totals @ own)
        # A slope is measured in units of the scores' spread among these rows.
        level = scale - shares @ scale
        level /= np.sqrt(shares @ level**2) + 1e-9
        terms = np.array([*natural_spline(scale, knots), *others, *(mask * scale for mask in others), own, own * level])
        shift, shifted = bands.term(
            terms[:-1], fit_logistic(terms[:-2], events, totals, ridge), ridge, LEAST_INFORMATION
        )
        tilt, tilted = bands.term(terms, shifted, ridge, LEAST_FOR_SLOPE)
        usual = shares @ (level * (tilted.coefficients[:-2] @ terms[:-2]))
        return Contrast(
            shift,
            Term(1 + tilt.value / usual, tilt.error / usual, tilt.chi_square) if usual > 0 else Term(),
            observed=float(events @ own / (totals @ own)),
            shares=shares,
            log_odds_if_alike=shifted.log_odds - shifted.coefficients[-1] * own,
        )

    @cached_property
    def _scale(self) -> np.ndarray:
        return curve_scale(self.sample.scores, self.sample.weights, probabilities=self.sample.probabilities)

    @cached_property
    def _knots(self) -> np.ndarray:
        return curve_knots(self._scale, self.sample.outcome)

    @cached_property
    def _bands(self) -> np.ndarray:
        """Half of the edges part equal numbers of rows, and half equal lengths, so that no band in a tail is wide."""
        shares, scale = np.linspace(0, 1, BANDS // 2 + 1)[1:-1], self._scale
        edges = np.union1d(np.quantile(scale, shares), scale.min() + shares * np.ptp(scale))
        return edges.searchsorted(scale)

    @cached_property
    def _curve(self) -> Fit:
        codes, weights = numbered(self._bands)[1], self.sample.weights
        totals, events = np.bincount(codes, weights), np.bincount(codes, weights * self.sample.outcome)
        terms = natural_spline(np.bincount(codes, weights * self._scale) / totals, self._knots)
        return fit_logistic(terms, events, totals, RIDGE * weights.mean())

    @cached_property
    def _level(self) -> np.ndarray:
        """Each row's log-odds on the common curve, which is kept from falling as the score rises."""
        grid = np.linspace(self._scale.min(), self._scale.max(), 400)
        curve = self._curve.coefficients @ natural_spline(grid, self._knots)
        return np.interp(self._scale, grid, np.sort(curve))

    @cached_property
    def _cut(self) -> float:
        return float(self._level.min(where=self.sample.flagged == 1, initial=self._level.max()))
