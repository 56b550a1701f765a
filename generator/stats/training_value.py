"""What a group's own training data is worth to it, from many refitted models on many test sets.

The intervals count patients, and not refits. Self-consistency is that of Cooper et al. (2023).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from generator.stats.gaps import AUROC_MARGIN
from generator.stats.grouped_rows import GroupedRows
from generator.stats.halves import shifted
from generator.stats.intervals import Estimate, divide, student_quantile, symmetric
from generator.stats.ranking import Ranking, areas

MEASURES = ("auroc", "auprc", "brier", "mean_risk", "observed_to_expected")
AUROC, MEAN_RISK, RATIO = (MEASURES.index(name) for name in ("auroc", "mean_risk", "observed_to_expected"))
# A decision is arbitrary if two models that differ only in their sample disagree about it more than one time in four.
ARBITRARY_BELOW = 0.75
KOLMOGOROV_95 = 1.358


class HeldOutSets:
    """These are one group's test sets. `sets` has a column of weights for each, with 0 for a row that is absent.

    Draws hold the outcome rate fixed, so their spread leaves out its standard error, which is `rate_error` in log-odds.
    """

    def __init__(self, event: np.ndarray, sets: np.ndarray, rate_error: float) -> None:
        self.event, self.sets, self.weights = event, sets, sets.mean(axis=1)
        # After the sets come their mean, and that mean with its outcome rate raised by one standard error.
        self._columns = np.column_stack([sets, self.weights, self.weights * np.exp(rate_error * event)])
        codes, self._rows = np.nonzero(self._columns.T)
        self._cells = GroupedRows(codes, self._columns.shape[1], self._columns[self._rows, codes])
        self._outcome = event[self._rows].astype(float)

    def measure(self, risk: np.ndarray, training_rate_error: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns MEASURES in each set, and their moves if the rate is a standard error higher in test or training."""
        ranking = Ranking.of(self._cells, np.unique(risk, return_inverse=True)[1].take(self._rows))
        found = np.column_stack([*areas(ranking, self._outcome), *self._means(risk, self._columns)])
        plain, raised_in_test = found[-2:]
        raised_in_training = [*plain[:2], *self._means(shifted(risk, training_rate_error), self.weights)]
        return found[:-2], np.array([raised_in_test, raised_in_training]) - plain

    def _means(self, risk: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """Returns the last three of MEASURES, which do not depend on the order of the scores."""
        terms = np.array([(risk - self.event) ** 2, risk, self.event, np.ones(len(risk))])
        squared, expected, observed, total = terms @ weights
        return [squared / total, expected / total, divide(observed, expected)]


@dataclass(frozen=True)
class MixResult:
    """This result holds MEASURES for one group under one training mix, or the difference between two such."""

    by_set: np.ndarray  # averaged over the draws
    test_rate_effect: np.ndarray
    training_variance: np.ndarray
    replicates: int

    @classmethod
    def of(cls, values: np.ndarray, effects: np.ndarray) -> "MixResult":
        """Gathers what `HeldOutSets.measure` returned for each draw."""
        in_test, in_training = effects.mean(axis=0)
        variance = _pool_variance(values.mean(axis=1)) + in_training**2
        return cls(values.mean(axis=0), in_test, variance, min(values.shape[:2]))

    def __sub__(self, other: "MixResult") -> "MixResult":
        """The difference is paired on the test sets. Training errors add, as they do for pools that share nobody."""
        by_set, effect = self.by_set - other.by_set, self.test_rate_effect - other.test_rate_effect
        return MixResult(by_set, effect, self.training_variance + other.training_variance, self.replicates)

    @property
    def estimate(self) -> Estimate:
        variance = _pool_variance(self.by_set) + self.test_rate_effect**2 + self.training_variance
        size = np.full(len(MEASURES), float(self.replicates))
        return symmetric(self.by_set.mean(axis=0), variance, size, student_quantile(size))


def _pool_variance(halves: np.ndarray) -> np.ndarray:
    """Returns the variance of a mean over halves of one pool. More halves remove their own noise, never the pool's."""
    return halves.var(axis=0, ddof=1) * (1 + 1 / len(halves))


@dataclass(frozen=True)
class ClaimTest:
    """`material` says that the estimate is large enough to matter, and `ruled_out` that its whole interval is not."""

    p: float
    material: bool
    ruled_out: bool


def ranks_better(curve: Sequence[MixResult]) -> ClaimTest:
    """Tests that its own data raises a group's AUROC. A curve runs from none of the group's data to nothing else."""
    gain = (curve[-1] - curve[0]).estimate
    return ClaimTest(_p(gain)[AUROC], gain.value[AUROC] >= AUROC_MARGIN, gain.high[AUROC] < AUROC_MARGIN)


def corrects_level(curve: Sequence[MixResult], points: float, ratio: float) -> ClaimTest:
    """Tests that without its own data a group's risk is off, and that the data removes at least half the error."""
    without, own, change = curve[0].estimate, curve[-1].estimate, (curve[-1] - curve[0]).estimate
    before = without.value[MEAN_RISK]
    observed = before * without.value[RATIO]

    def matters(step: float) -> bool:
        return abs(step) >= points or not before / ratio < before + step < before * ratio

    corrected = abs(observed - own.value[MEAN_RISK]) <= abs(observed - before) / 2
    return ClaimTest(
        # Both parts must hold, so the larger p-value serves for the two.
        np.maximum(_p(change)[MEAN_RISK], _p(without, null=1)[RATIO]),
        corrected and matters(change.value[MEAN_RISK]),
        not (matters(change.low[MEAN_RISK]) or matters(change.high[MEAN_RISK])),
    )


def stays_behind(curve: Sequence[MixResult], rival: MixResult) -> ClaimTest:
    """Tests that under every mix a group's AUROC stays below the one that the other group has under an even mix."""
    gaps = [(rival - point).estimate for point in curve]
    return ClaimTest(
        np.max([_p(gap)[AUROC] for gap in gaps]),
        min(gap.value[AUROC] for gap in gaps) >= AUROC_MARGIN,
        gaps[len(gaps) // 2].high[AUROC] < AUROC_MARGIN,
    )


def _p(estimate: Estimate, null: float = 0) -> np.ndarray:
    return 2 * stdtr(estimate.size - 1, -np.abs(divide(estimate.value - null, np.sqrt(estimate.variance))))


def self_consistency(votes: np.ndarray, models: int) -> np.ndarray:
    """Returns the chance that two different models agree about a patient whom `votes` of them flag."""
    return 1 - 2 * votes * (models - votes) / (models * (models - 1))


def distances(values: np.ndarray, weights: np.ndarray, first: np.ndarray) -> tuple[float, float]:
    """Returns the Kolmogorov–Smirnov and Wasserstein distances between the rows in `first` and the others."""
    levels, places = np.unique(values, return_inverse=True)
    signed = weights / np.where(first, weights[first].sum(), -weights[~first].sum())
    apart = np.abs(np.cumsum(np.bincount(places, signed)))[:-1]
    return float(apart.max(initial=0)), float((apart * np.diff(levels)).sum())


def ks_by_chance(sizes: np.ndarray) -> float:
    """Returns the distance that two samples of one distribution exceed at most 5% of the time."""
    return float(KOLMOGOROV_95 * np.sqrt((1 / sizes).sum()))
