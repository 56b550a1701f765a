"""Rows pooled in bands of nearly equal score, and one term of a logistic regression on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from generator.stats.intervals import CellEstimate, Estimate, difference
from generator.stats.logistic import Fit, expit, fit_logistic
from generator.stats.measures import Sample
from generator.stats.quantiles import quantiles
from generator.stats.significance import two_sided
from generator.stats.sorting import distinct

Z90 = float(ndtri(0.95))
# On too little information, a term is estimated only if its chi-square is this large, as when a whole group is missed.
OVERWHELMING_CHI_SQUARE = 25.0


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


class Sums(NamedTuple):
    """For each band: its rows, and their sums of weight, alone and squared, and of weight times outcome or score."""

    rows: np.ndarray
    totals: np.ndarray
    events: np.ndarray
    scale: np.ndarray
    squared_totals: np.ndarray
    squared_events: np.ndarray


@dataclass(frozen=True)
class Strata:
    """Strata divide a sample's rows by band of score, and by which of several `sets` they are in.

    A stratum's pattern has a bit for each set, and its band in the bits above those.
    """

    sample: Sample
    scale: np.ndarray
    sets: int
    patterns: np.ndarray
    keys: np.ndarray  # twice each row's place among the patterns, plus its outcome

    def sums(self, mask: np.ndarray | None) -> np.ndarray:
        """Returns a row for each field of `Sums`, over the rows in the mask or else over all."""
        if mask is None:
            return self._whole
        rows = np.flatnonzero(mask)
        return self._sums(*(column.take(rows) for column in self._columns))

    @cached_property
    def _whole(self) -> np.ndarray:
        return self._sums(*self._columns)

    @cached_property
    def _columns(self) -> tuple[np.ndarray, ...]:
        keys, weights = self.keys, self.sample.weights
        return (keys, self.scale) if (weights == 1).all() else (keys, self.scale * weights, weights)

    def _sums(self, keys: np.ndarray, scale: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        def by_outcome(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(keys, values, 2 * len(self.patterns)).reshape(-1, 2)

        rows = by_outcome(None)
        once, twice = (rows, rows) if weights is None else (by_outcome(weights), by_outcome(weights**2))
        return np.array(
            [rows.sum(1), once.sum(1), once[:, 1], by_outcome(scale).sum(1), twice.sum(1), twice[:, 1]], float
        )


@dataclass(frozen=True)
class Bands:
    """The two sides of a contrast, band by band: the others, and then the rows `inside`. Empty bands are dropped."""

    strata: Strata
    inside: np.ndarray
    among: np.ndarray | None
    filled: np.ndarray
    sums: Sums

    @classmethod
    def of(cls, strata: Strata, inside: np.ndarray, among: np.ndarray | None) -> "Bands":
        own = strata.sums(inside if among is None else inside & among)
        both = np.hstack([strata.sums(among) - own, own])
        return cls(strata, inside, among, both[0] > 0, Sums(*both[:, both[0] > 0]))

    @cached_property
    def own(self) -> np.ndarray:
        return np.repeat([0.0, 1.0], len(self.strata.patterns))[self.filled]

    @cached_property
    def scale(self) -> np.ndarray:
        return self.sums.scale / self.sums.totals

    @property
    def given(self) -> list[np.ndarray]:
        patterns = np.tile(self.strata.patterns, 2)[self.filled]
        return [(patterns >> place & 1).astype(float) for place in range(self.strata.sets)]

    @property
    def is_apart(self) -> bool:
        """Whether half of the rows inside lie in a far tail of the scores, where they outnumber the others."""
        own, others = self.sums.rows * self.own, self.sums.rows * (1 - self.own)
        middle = quantiles(self.scale, own, np.array(0.5))
        bands = np.tile(self.strata.patterns, 2)[self.filled] >> self.strata.sets
        band = bands[self.scale == middle][-1]
        return bool(
            min(others[bands <= band].sum(), others[bands >= band].sum()) < min(own.sum() / 2, others.sum() / 20)
        )

    def term(self, terms: np.ndarray, without: Fit, ridge: float, least: float) -> tuple[Term, Fit]:
        """Estimates the last of `terms` and tests it against the fit `without` it. Also returns the fit with it."""
        events, totals, people = self.sums.events, self.sums.totals, self.strata.sample.people
        fit = fit_logistic(terms, events, totals, ridge, without)
        inverse, risk = np.linalg.inv(fit.information), expit(fit.log_odds)
        influence, noise = inverse[-1] @ terms, risk * (1 - risk)
        # The larger of the modelled and the sandwich variance: the sandwich alone is too small in small groups.
        modelled = self.sums.squared_totals @ (influence**2 * noise)
        naive = totals @ (influence**2 * noise)
        design_effect = max(modelled, self._sandwich(influence, risk)) / naive if naive > 0 else 1.0
        # Where a group has no cases, though many were expected, only the fit without the term shows the evidence.
        null_risk = expit(without.log_odds)
        null_information = (terms * (totals * null_risk * (1 - null_risk))) @ terms.T + ridge * np.eye(len(terms))
        information = 1 / min(inverse[-1, -1], np.linalg.inv(null_information)[-1, -1])
        gain = fit.log_likelihood(events, totals) - without.log_likelihood(events, totals)
        lacks_information = not information >= least * design_effect
        if lacks_information and people is not None:
            # So few people's own variance cannot be trusted, so each counts as one row.
            own = people[self.inside if self.among is None else self.inside & self.among]
            design_effect = max(design_effect, len(own) / max(len(distinct(own)), 1))
        value, chi_square = float(fit.coefficients[-1]), max(2 * gain, 1e-12) / design_effect
        if lacks_information and not chi_square > OVERWHELMING_CHI_SQUARE:
            return Term(), fit
        error = np.sqrt(inverse[-1, -1] * design_effect)
        if inverse[-1, -1] > 1:
            # With hardly a case, Wald's error is far too large, so it is taken from the test.
            error = min(error, abs(value) / np.sqrt(chi_square))
        return Term(value, float(error), chi_square), fit

    def _sandwich(self, influence: np.ndarray, risk: np.ndarray) -> float:
        sample, sums = self.strata.sample, self.sums
        if sample.people is None:
            return float(influence**2 @ (sums.squared_events * (1 - 2 * risk) + sums.squared_totals * risk**2))
        residuals = np.zeros((len(self.filled), 2))
        residuals[self.filled] = influence[:, None] * (np.array([0, 1]) - risk[:, None])
        by_row = self._weights * residuals.take(self._keys)
        return float((np.bincount(sample.people, by_row) ** 2).sum())

    @cached_property
    def _keys(self) -> np.ndarray:
        """Each row's place among the bands of both sides, without the outcome and with it."""
        return self.strata.keys + 2 * len(self.strata.patterns) * self.inside

    @cached_property
    def _weights(self) -> np.ndarray:
        weights = self.strata.sample.weights
        return weights if self.among is None else weights * self.among
