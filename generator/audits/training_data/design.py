"""Who is trained on and who is tested, when two groups' shares of the training data are varied."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from generator.audits.common.subgroups import repeated_people
from generator.cohort.cohort import Attribute
from generator.models.model import Model
from generator.stats.grouped_rows import GroupedRows
from generator.stats.halves import Mix, Pool
from generator.stats.intervals import Estimate
from generator.stats.quantiles import quantile_bins
from generator.stats.sorting import distinct
from generator.study.schema import TrainingData

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
# In each group, with the outcome and without it, in training and in the test.
FEWEST_PEOPLE = 40
# The default cap on a training set, and on each group's part of a test set. A rare outcome stretches it.
USUAL_SIZE, WANTED_EVENTS, LARGEST_SIZE = 2_500, 250, 25_000
EXPOSURE_BANDS = 10
FENCE = 3  # interquartile ranges beyond a quartile: Tukey's "far out"
# Without this, the split would repeat the random numbers of data that was simulated from the same seed.
STREAM = int.from_bytes(b"training")
SPLIT, QUEUE, TEST_SETS, DRAWS = range(4)

TOO_FEW = (
    f"Each group needs at least {FEWEST_PEOPLE} patients with the outcome and {FEWEST_PEOPLE} without, "
    "both to train on and to test on."
)
TOO_CAPPED = f"The cap on the training size leaves fewer than {FEWEST_PEOPLE} patients with the outcome, or without."
UNMATCHED = "Too few test patients are left once the two groups are matched on their monitoring."


@dataclass(frozen=True)
class Testing:
    """One group's test patients. `sets` has a column of weights for each test set."""

    rows: np.ndarray
    event: np.ndarray
    sets: np.ndarray
    shift: float

    @cached_property
    def weights(self) -> np.ndarray:
        return self.sets.mean(axis=1)


@dataclass(frozen=True)
class Design:
    """Side 0 is the group whose share is varied, and side 1 the group that makes up the rest."""

    model: Model
    settings: TrainingData
    seed: int
    attribute: Attribute
    groups: tuple[str, str]

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, STREAM, *purpose])

    @cached_property
    def side(self) -> np.ndarray:
        """-1 for a row of neither group, or with no outcome."""
        known = self.model.outcome.known
        return np.select([known & (self.attribute.row_groups == group) for group in self.groups], [0, 1], -1)

    @cached_property
    def held_out(self) -> np.ndarray:
        """A study that trains nothing has no split, so half of its people are held out here."""
        cohort = self.model.cohort
        return (self._lots(SPLIT) < 0.5)[cohort.people] if cohort.held_out.all() else cohort.held_out

    @cached_property
    def available(self) -> np.ndarray:
        return (self.side >= 0) & ~self.held_out

    @cached_property
    def screened(self) -> np.ndarray:
        """Training rows with a far-out number. Each group has its own fences, so that being different is no fault."""
        found = np.zeros(len(self.side), dtype=bool)
        numbers = np.flatnonzero([feature.categories is None for feature in self.model.inputs])
        for side in (0, 1) if self.settings.outliers else ():
            rows = self.available & (self.side == side)
            values = pd.DataFrame(self.model.matrix[rows][:, numbers])
            low, high = values.quantile(0.25), values.quantile(0.75)
            # A column that is mostly one value has no spread to judge by.
            reach = (FENCE * (high - low)).where(high > low)
            found[rows] = (values.lt(low - reach) | values.gt(high + reach)).any(axis=1)
        return found

    @cached_property
    def training(self) -> np.ndarray:
        return np.flatnonzero(self.available & ~self.screened)

    @cached_property
    def testing(self) -> np.ndarray:
        return np.flatnonzero((self.side >= 0) & self.held_out)

    def cells(self, rows: np.ndarray, weights: np.ndarray | None = None) -> GroupedRows:
        cohort = self.model.cohort
        weights = cohort.weights[rows] if weights is None else weights
        return GroupedRows(self.side[rows], 2, weights, repeated_people(cohort, rows))

    @cached_property
    def training_rates(self) -> Estimate:
        return self.cells(self.training).rate(self.model.outcome.values[self.training])

    @cached_property
    def test_rates(self) -> Estimate:
        return self.cells(self.testing).rate(self.model.outcome.values[self.testing])

    @cached_property
    def rate(self) -> float:
        """The outcome rate of every training set: that of the two groups together."""
        return float(
            np.average(self.model.outcome.values[self.training], weights=self.model.cohort.weights[self.training])
        )

    @cached_property
    def mixes(self) -> list[Mix]:
        return [Mix.of(np.array([share, 1 - share]), self.training_rates.value, self.rate) for share in SHARES]

    @cached_property
    def cap(self) -> int:
        return self.settings.max_size or self._usual_cap

    @cached_property
    def largest(self) -> int:
        """The training size that the data would allow."""
        available = np.bincount(self._cell_codes(self.training, self.side[self.training]), minlength=4)
        return min(mix.largest(available) for mix in self.mixes)

    @property
    def size(self) -> int:
        return min(self.largest, self.cap)

    @cached_property
    def pools(self) -> list[Pool]:
        """One for each share."""
        return [self._pool(self.training, self.side[self.training], mix.counts(self.size)) for mix in self.mixes]

    @cached_property
    def tests(self) -> list[Testing]:
        found = []
        for side, (pool, mix) in enumerate(self._test_pools):
            sets = np.zeros((len(pool.rows), self.settings.test_sets))
            for number in range(self.settings.test_sets):
                taken, weights = pool.draw(self.random(TEST_SETS, side, number))
                sets[taken, number] = weights
            used = sets.any(axis=1)
            found.append(Testing(pool.rows[used], pool.cells[used] % 2 == 1, sets[used], mix.shift))
        return found

    @cached_property
    def tested(self) -> np.ndarray:
        """Every row in any test set, side by side."""
        return np.concatenate([test.rows for test in self.tests])

    @cached_property
    def tested_cells(self) -> GroupedRows:
        """Those rows, each weighted by how often the test sets hold it."""
        return self.cells(self.tested, np.concatenate([test.weights for test in self.tests]))

    @cached_property
    def obstacle(self) -> str:
        """Why this pair cannot be compared, if so. It is public, so it quotes no count or label."""
        if any(self._thin(rows[self.side[rows] == side]) for rows in (self.training, self.testing) for side in (0, 1)):
            return TOO_FEW
        if any(self._thin(pool.rows) for pool in self.pools):
            return TOO_CAPPED if self.cap < self.largest else TOO_FEW
        if not self._shared_exposure.any() or any(self._thin(pool.rows) for pool, _ in self._test_pools):
            return UNMATCHED if self.settings.exposure else TOO_FEW
        return ""

    def _thin(self, rows: np.ndarray) -> bool:
        people, outcome = self.model.cohort.people[rows], self.model.outcome.values[rows]
        return min(len(distinct(people[outcome == value])) for value in (0, 1)) < FEWEST_PEOPLE

    @cached_property
    def _usual_cap(self) -> int:
        return int(np.clip(round(WANTED_EVENTS / min(self.rate, 1 - self.rate), -2), USUAL_SIZE, LARGEST_SIZE))

    @cached_property
    def _bands(self) -> np.ndarray:
        """Each test row's band of exposure. Rows with none recorded have a band of their own."""
        bands, cohort = np.full(len(self.testing), EXPOSURE_BANDS), self.model.cohort
        if self.settings.exposure:
            values = cohort.table[self.settings.exposure].to_numpy(float)[self.testing]
            known = ~np.isnan(values)
            bands[known] = quantile_bins(values[known], cohort.weights[self.testing][known], EXPOSURE_BANDS)
        return bands

    @cached_property
    def _by_band(self) -> GroupedRows:
        return self.cells(self.testing).split(self._bands, EXPOSURE_BANDS + 1)

    @cached_property
    def _shared_exposure(self) -> np.ndarray:
        return self._by_band.rows().reshape(2, -1).min(axis=0)

    @cached_property
    def _test_pools(self) -> list[tuple[Pool, Mix]]:
        """The groups are equal in size and in their bands of exposure, and each keeps its own outcome rate."""
        shares = self._shared_exposure / self._shared_exposure.sum()
        rates = self._by_band.average(self.model.outcome.values[self.testing]).reshape(2, -1)
        mixes = [Mix.of(shares, rates[side], self.test_rates.value[side]) for side in (0, 1)]
        parts = [(self.testing[own], self._bands[own]) for own in (self.side[self.testing] == s for s in (0, 1))]
        available = [np.bincount(self._cell_codes(*part), minlength=2 * len(shares)) for part in parts]
        size = min(max(self.cap, self._usual_cap), LARGEST_SIZE, *map(Mix.largest, mixes, available))
        return [(self._pool(*part, mix.counts(size)), mix) for part, mix in zip(parts, mixes, strict=True)]

    def _cell_codes(self, rows: np.ndarray, strata: np.ndarray) -> np.ndarray:
        return 2 * strata + self.model.outcome.values[rows].astype(int)

    def _pool(self, rows: np.ndarray, strata: np.ndarray, counts: np.ndarray) -> Pool:
        cohort = self.model.cohort
        everyone = Pool(rows, self._cell_codes(rows, strata), cohort.people[rows], cohort.weights[rows], counts)
        return everyone.narrowed(self._lots(QUEUE))

    def _lots(self, purpose: int) -> np.ndarray:
        return self.random(purpose).random(self.model.cohort.people.max() + 1)
