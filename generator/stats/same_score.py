"""Whether a score means the same for some rows as for the others.

A logistic regression of the outcome on a smooth function of the score gives the rows a term of their own. So an error
that a model makes for everyone is not theirs, and scores need not be risks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from generator.stats.bands import Bands, Strata, Term
from generator.stats.calibration import curve_knots, curve_scale
from generator.stats.logistic import RIDGE, expit, fit_logistic, natural_spline, spline_knots
from generator.stats.measures import Sample
from generator.stats.quantiles import quantiles
from generator.stats.sorting import bands_of, numbered

# Rows are pooled in bands of nearly equal score, so that a fit takes no longer for a million rows than for a thousand.
BANDS = 48
# The least Fisher information on which a term is estimated: about that of 5 cases for a shift, and 25 for a slope.
LEAST_INFORMATION, LEAST_FOR_SLOPE = 4.0, 20.0
MOST_STRATA_KEPT = 4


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
class SameScore:
    """A sample whose rows can be set against each other at equal scores."""

    sample: Sample
    _kept: dict[tuple[bytes, ...], Strata] = field(default_factory=dict)

    def contrast(
        self, inside: np.ndarray, *, among: np.ndarray | None = None, given: Sequence[np.ndarray] = ()
    ) -> Contrast:
        """The rows `inside` against the others `among`. Each set of rows `given` has a level and a slope of its own.

        Where few others have such risks, a flexible curve would bend to these rows alone, so a straight one is used.
        """
        bands = Bands.of(self._strata(given), inside, among)
        if self.sample.probabilities and bands.own.any() and bands.is_apart:
            return replace(self._contrast(bands, self._knots[:1]), extrapolated=True)
        return self._contrast(bands, self._knots)

    def jump(self, among: np.ndarray, given: Sequence[np.ndarray] = ()) -> Term:
        """The step in the log-odds of the outcome at the flag's threshold: a regression discontinuity."""
        bands = Bands.of(self._strata(given), self.sample.flagged == 1, among)
        if not len(bands.own):
            return Term()
        return self._contrast(
            bands, np.unique(quantiles(bands.scale, bands.sums.rows, np.array([0.05, 0.5, 0.95])))
        ).shift

    def cases_moved(self, inside: np.ndarray, shift: float, own_shift: float = 0.0) -> float:
        """The share of these rows' cases that would gain a flag (or lose one) if their scores moved by `shift`.

        Cases are counted by their risk, which is less noisy than their outcome. `own_shift` adjusts that risk.
        """
        if not inside.any():
            return np.nan
        grid, curve = self._others_curve(inside)
        # In order of score, the rows are found on the curve twenty times as fast.
        order, scale, weights = self._ranked
        rows = np.flatnonzero(inside.take(order))
        level = np.interp(scale.take(rows), grid, curve)
        cases = weights.take(rows) * expit(level + own_shift)
        # Rows that share a whole-number score lie anywhere within its step, so some of them cross before the rest.
        *places, share_at_cut = self._cut
        below, cut = np.interp(places, grid, curve)
        before, after = (np.clip((level + by - cut) / max(cut - below, 1e-9) + share_at_cut, 0, 1) for by in (0, shift))
        return float((cases * np.abs(after - before)).sum() / cases.sum())

    def _others_curve(self, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns points on the scale, and the log-odds there of the rows that are not inside, which never fall.

        A chance flat stretch would carry many rows over the threshold, so the curve is stiff, and the rows inside have
        a level of their own, without which their shift would flatten it.
        """
        bands, knots = Bands.of(self._strata(()), inside, None), self._three_knots
        terms = np.array([*natural_spline(bands.scale, knots), bands.own * (not inside.all())])
        fit = fit_logistic(terms, bands.sums.events, bands.sums.totals, RIDGE * self.sample.weights.mean())
        grid = np.linspace(self._scale.min(), self._scale.max(), 400)
        return grid, np.sort(fit.coefficients[:-1] @ natural_spline(grid, knots))

    def _strata(self, given: Sequence[np.ndarray]) -> Strata:
        """Many contrasts share their sets `given`, so the latest few strata are kept."""
        key = tuple(np.packbits(mask).tobytes() for mask in given)
        if key not in self._kept:
            bits = self._bands
            for mask in reversed(given):
                bits = 2 * bits + mask
            patterns, codes = numbered(bits)
            keys = 2 * codes + (self.sample.outcome == 1)
            self._kept[key] = Strata(self.sample, self._scale, len(given), patterns, keys)
        self._kept[key] = strata = self._kept.pop(key)
        if len(self._kept) > MOST_STRATA_KEPT:
            del self._kept[next(iter(self._kept))]
        return strata

    def _contrast(self, bands: Bands, knots: np.ndarray) -> Contrast:
        own, others, scale, totals, events = bands.own, bands.given, bands.scale, bands.sums.totals, bands.sums.events
        if own.all() or not own.any():
            return Contrast(Term(), Term(), np.nan, np.zeros(0), np.zeros(0))
        ridge = RIDGE * totals.sum() / bands.sums.rows.sum()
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
    def _ranked(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows in order of score, with their places on the scale and their weights."""
        order = np.argsort(self._scale)
        return order, self._scale.take(order), self.sample.weights.take(order)

    @cached_property
    def _knots(self) -> np.ndarray:
        return curve_knots(self._scale, self.sample.outcome)

    @cached_property
    def _bands(self) -> np.ndarray:
        """Half of the edges part equal numbers of rows, and half equal lengths, so that no band in a tail is wide."""
        shares, scale = np.linspace(0, 1, BANDS // 2 + 1)[1:-1], self._ranked[1]
        edges = np.union1d(np.quantile(scale, shares), scale.min() + shares * np.ptp(scale))
        return bands_of(self._scale, edges, side="left")

    @cached_property
    def _three_knots(self) -> np.ndarray:
        return spline_knots(self._ranked[1], 3)

    @cached_property
    def _cut(self) -> tuple[float, float, float]:
        """The place on the scale just beneath the lowest flagged one, that one, and the share flagged there."""
        scale, flagged = self._scale, self.sample.flagged
        cut = scale.min(where=flagged == 1, initial=scale.max())
        return scale.max(where=scale < cut, initial=scale.min()), cut, flagged[scale == cut].mean()
