"""Every performance measure, for every cell of a partition."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from generator.core.metrics import METRICS, Metric, Patients, Rate, Reciprocal
from generator.stats import calibration
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate, divide, student_quantile, wilson
from generator.stats.ranking import Ranking, auroc, average_precision
from generator.stats.sorting import numbered, stable_order

# With this few different scores, an average of them is a count in disguise.
FEW_SCORES = 20
COARSE_SCORES = 4


def has_few_scores(scores: np.ndarray) -> bool:
    return len(np.unique(scores)) <= FEW_SCORES


def is_coarse(scores: np.ndarray) -> bool:
    """Whether scores are so few that patients who share one differ much in risk, which mimics and masks a shift."""
    return len(np.unique(scores)) <= COARSE_SCORES


@dataclass(frozen=True)
class Sample:
    """Scored rows with known outcomes. `outcome` and `flagged` hold 0.0 and 1.0."""

    outcome: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray
    weights: np.ndarray
    people: np.ndarray | None = None
    probabilities: bool = True

    def cells(self, codes: np.ndarray, count: int) -> GroupedRows:
        return GroupedRows(codes, count, self.weights, self.people)

    def indicator(self, patients: Patients, outcome: np.ndarray | None = None) -> np.ndarray:
        """Returns 1 for the rows of these patients and 0 for the rest. Risks may stand in for the `outcome`."""
        if patients == Patients.ALL:
            return np.ones(len(self.outcome))
        values = self.flagged if patients.is_by_flag else self.outcome if outcome is None else outcome
        return values if patients in (Patients.FLAGGED, Patients.WITH_OUTCOME) else 1 - values

    def mask(self, patients: Patients) -> np.ndarray:
        """Returns the `indicator` as a mask, which is quicker to add up."""
        if patients not in self._masks:
            self._masks[patients] = self.indicator(patients) == 1
        return self._masks[patients]

    @cached_property
    def _masks(self) -> dict[Patients, np.ndarray]:
        return {}

    def reordered(self, order: np.ndarray) -> "Sample":
        """Returns the rows in this order, without computing their ranks, risks and calibration curve again."""
        columns = (self.outcome, self.scores, self.flagged, self.weights)
        outcome, scores, flagged, weights = (column.take(order) for column in columns)
        people = None if self.people is None else self.people.take(order)
        sample = Sample(outcome, scores, flagged, weights, people, self.probabilities)
        risks = scores if self.risks is self.scores else self.risks.take(order)
        vars(sample).update(ranks=self.ranks.take(order), curve=self.curve.take(order), risks=risks)
        return sample

    @cached_property
    def ranks(self) -> np.ndarray:
        return numbered(self.scores)[1]

    @cached_property
    def has_few_scores(self) -> bool:
        return has_few_scores(self.scores)

    @cached_property
    def risks(self) -> np.ndarray:
        """Each row's expected number of cases, which is its score unless many scores were rounded to 0."""
        return calibration.unrounded(self.scores) if self.probabilities else self.scores

    @cached_property
    def log_odds(self) -> np.ndarray:
        return calibration.log_odds(self.risks, calibration.risk_bounds(self.risks))

    @cached_property
    def curve(self) -> np.ndarray:
        """Each row's risk if a score meant the same for everyone."""
        return calibration.calibrated_risk(self.scores, self.outcome, self.weights, probabilities=self.probabilities)


@dataclass(frozen=True)
class Measures:
    """The measures of one sample over one partition, each computed on first use: `measures["ppv"]`."""

    sample: Sample
    cells: GroupedRows
    _estimates: dict[str, Estimate] = field(default_factory=dict)

    @classmethod
    def sorted_by_cell(cls, sample: Sample, codes: np.ndarray, count: int) -> "Measures":
        """Returns the measures with each cell's rows put together, which is quicker where most of them are wanted."""
        order = stable_order(codes)
        ordered = sample.reordered(order)
        return cls(ordered, ordered.cells(codes.take(order), count))

    def given(self, **estimates: Estimate) -> "Measures":
        """Returns the measures with some estimates replaced by ones that rest on more rows than the sample has."""
        return replace(self, _estimates=self._estimates | estimates)

    def __getitem__(self, name: str) -> Estimate:
        if name not in self._estimates:
            self._estimates[name] = self._estimate(METRICS[name])
        return self._estimates[name]

    def _estimate(self, metric: Metric) -> Estimate:
        if isinstance(metric, Rate):
            among = 1.0 if metric.among == Patients.ALL else self.sample.mask(metric.among)
            return self.cells.rate(self.sample.mask(metric.hit), among)
        if isinstance(metric, Reciprocal):
            return self[metric.of].reciprocal()
        if metric.needs_probabilities and not self.sample.probabilities:
            return self["prevalence"].where(np.zeros(self.cells.count, dtype=bool))
        return getattr(self, metric.name)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.cells, self.sample.ranks)

    @cached_property
    def mean_risk(self) -> Estimate:
        overall = np.average(self.sample.risks, weights=self.sample.weights)
        squares = (self.sample.risks - overall) ** 2
        return self._bounded_mean(self.sample.risks, np.average(squares, weights=self.sample.weights))

    @cached_property
    def auroc(self) -> Estimate:
        return auroc(self.ranking, self.sample.outcome, self["sensitivity"].size, self["false_positive_rate"].size)

    @cached_property
    def auprc(self) -> Estimate:
        return average_precision(self.ranking, self.sample.outcome, self["sensitivity"].size)

    @cached_property
    def brier(self) -> Estimate:
        risk = self.sample.scores

        def moments(_: GroupedRows, stated: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The mean and the mean square that the squared error would have if outcomes followed the curve."""
            if_event, if_not = (1 - stated) ** 2, stated**2
            return if_not + curve * (if_event - if_not), if_not**2 + curve * (if_event**2 - if_not**2)

        mean, square = divide(self.cells.totals(moments, risk, self.sample.curve), self.cells.total())
        return self._bounded_mean((self.sample.outcome - risk) ** 2, square - mean**2, floor=True)

    @cached_property
    def observed_to_expected(self) -> Estimate:
        sample = self.sample
        return calibration.observed_to_expected(self.cells, sample.outcome, sample.risks, sample.curve)

    @cached_property
    def calibration_intercept(self) -> Estimate:
        return self._fitted(calibration.calibration_intercept)

    @cached_property
    def calibration_slope(self) -> Estimate:
        return self._fitted(calibration.calibration_slope)

    def _fitted(self, regression: Callable[[GroupedRows, np.ndarray, np.ndarray], Estimate]) -> Estimate:
        """Returns a calibration regression's estimate, or NaN if every score is 0 or 1 and so has no log-odds."""
        has_odds = ((self.sample.scores > 0) & (self.sample.scores < 1)).any()
        return regression(self.cells, self.sample.outcome, self.sample.log_odds).where(
            np.full(self.cells.count, has_odds)
        )

    def _bounded_mean(
        self, values: np.ndarray, typical_variance: np.ndarray | float, *, floor: bool = False
    ) -> Estimate:
        """A mean of values from 0 to 1. Small cells understate a skewed spread, so they borrow a typical one."""
        mean = self.cells.mean(values)
        borrowed = np.fmax(mean.variance, divide(typical_variance, mean.size))
        variance = np.where(floor | (mean.size < 30), borrowed, mean.variance)
        size = mean.value * (1 - mean.value) / np.maximum(variance, 1e-24)
        return wilson(mean.value, np.where(size > 0, size, mean.size), student_quantile(mean.size))
