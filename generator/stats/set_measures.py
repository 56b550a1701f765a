"""Many refitted models on many test sets, with intervals that count patients and not refits."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from generator.stats.halves import shifted
from generator.stats.intervals import Estimate, divide, student_quantile, symmetric
from generator.stats.sorting import numbered

MEASURES = ("auroc", "auprc", "brier", "mean_risk", "observed_to_expected")


def set_measures(risk: np.ndarray, event: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Each of MEASURES (columns) in each set (rows). `sets` has a column of weights for each, 0 for who is absent.

    The scores are sorted once, and running totals serve every set.
    """
    order = np.argsort(risk)
    cases, others = order.compress(event[order]), order.compress(~event[order])
    weights = sets.take(cases, axis=0)
    of_cases, of_others = risk[cases], risk[others]
    lower, no_higher = (np.searchsorted(of_others, of_cases, side) for side in ("left", "right"))
    others_below = _totals_before(np.concatenate([lower, no_higher, [len(others)]]), others, sets)
    under, up_to, all_others = others_below[: len(cases)], others_below[len(cases) : -1], others_below[-1]
    from_the_top = np.cumsum(weights[::-1], axis=0)[::-1]
    hits, all_cases = from_the_top.take(np.searchsorted(of_cases, of_cases), axis=0), from_the_top[0]
    precision = hits / np.maximum(hits + all_others - under, 1e-12)
    return np.column_stack(
        [
            np.einsum("ik,ik->k", weights, under + up_to) / (2 * all_cases * all_others),
            np.einsum("ik,ik->k", weights, precision) / all_cases,
            *_levels(risk, event, sets),
        ]
    )


def _totals_before(places: np.ndarray, rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """The total of `sets[rows[:place]]` for each place. Cases are few, so rows between places are added up at once."""
    ends, numbers = numbered(places)
    stretches = sparse.csr_array((np.ones(len(rows)), rows, np.append(0, ends)), (len(ends), len(sets)))
    return np.cumsum(stretches @ sets, axis=0).take(numbers, axis=0)


def _levels(risk: np.ndarray, event: np.ndarray, sets: np.ndarray) -> list[np.ndarray]:
    """The last three of MEASURES, which do not depend on the order of the scores."""
    squared, expected, observed, total = np.array([(risk - event) ** 2, risk, event, np.ones(len(risk))]) @ sets
    return [squared / total, expected / total, divide(observed, expected)]


@dataclass(frozen=True)
class GroupSets:
    """One group's test sets, and how far each measure moves when the outcome rate is one standard error higher.

    Draws hold the rate fixed, in the test and in training, so their spread leaves this out. Errors are in log-odds.
    """

    event: np.ndarray
    # After the sets' own columns come their mean, and that mean with the test's rate raised.
    columns: np.ndarray

    @classmethod
    def of(cls, event: np.ndarray, sets: np.ndarray, rate_error: float) -> "GroupSets":
        mean = sets.mean(axis=1)
        return cls(event, np.column_stack([sets, mean, mean * np.exp(rate_error * event)]))

    def measure(self, risk: np.ndarray, training_rate_error: float) -> tuple[np.ndarray, np.ndarray]:
        """`set_measures`, and the effects of the test's rate and of the training rate."""
        found = set_measures(risk, self.event, self.columns)
        plain, tilted = found[-2:]
        raised = _levels(shifted(risk, training_rate_error), self.event, self.columns[:, -2])
        return found[:-2], np.array([tilted, [*plain[: -len(raised)], *raised]]) - plain


@dataclass(frozen=True)
class Measured:
    """MEASURES for one group under one training mix, or the difference between two such."""

    by_set: np.ndarray  # averaged over the draws
    test_rate_effect: np.ndarray
    training_variance: np.ndarray
    replicates: int

    @classmethod
    def of(cls, values: np.ndarray, effects: np.ndarray) -> "Measured":
        """From each draw's `GroupSets.measure`."""
        in_test, in_training = effects.mean(axis=0)
        variance = _pool_variance(values.mean(axis=1)) + in_training**2
        return cls(values.mean(axis=0), in_test, variance, min(values.shape[:2]))

    def __sub__(self, other: "Measured") -> "Measured":
        """Paired on the test sets. Training errors add, as they do for pools that share nobody."""
        return Measured(
            self.by_set - other.by_set,
            self.test_rate_effect - other.test_rate_effect,
            self.training_variance + other.training_variance,
            self.replicates,
        )

    @property
    def estimate(self) -> Estimate:
        variance = _pool_variance(self.by_set) + self.test_rate_effect**2 + self.training_variance
        size = np.full(len(MEASURES), float(self.replicates))
        return symmetric(self.by_set.mean(axis=0), variance, size, student_quantile(size))


def _pool_variance(halves: np.ndarray) -> np.ndarray:
    """Of a mean over halves of one pool. More halves remove only their own noise, never the pool's."""
    return halves.var(axis=0, ddof=1) * (1 + 1 / len(halves))
