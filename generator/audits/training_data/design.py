"""Chooses who is trained on and who is tested, when two groups' shares of the training data are varied."""

from enum import StrEnum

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
from generator.stats.training_value import HeldOutSets
from generator.study.audit_settings import TrainingData

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
# Each group needs so many with the outcome and as many without, in training and in the test.
FEWEST_PEOPLE = 40
# The default cap on a training set, and on each group's part of a test set. A rare outcome stretches it.
USUAL_SIZE, WANTED_EVENTS, LARGEST_SIZE = 2_500, 250, 25_000
EXPOSURE_BANDS = 10
FENCE = 3  # interquartile ranges beyond a quartile: Tukey's "far out"
# Without this, the split would repeat the random numbers of data that was simulated from the same seed.
STREAM = int.from_bytes(b"training")
SPLIT, QUEUE, TEST_SETS, DRAWS = range(4)


class Obstacle(StrEnum):
    """An obstacle is why a pair cannot be compared. It is public, so it quotes no count or label."""

    TOO_FEW = (
        f"Each group needs at least {FEWEST_PEOPLE} patients with the outcome and {FEWEST_PEOPLE} without, "
        "both to train on and to test on."
    )
    CAPPED = f"The cap on the training size leaves fewer than {FEWEST_PEOPLE} patients with the outcome, or without."
    UNMATCHED = "Too few test patients are left once the two groups are matched on their monitoring."


class Design:
    """A design holds one pair's pool of training rows for each share, and its test sets, unless it has an `obstacle`.

    A row's `side` is 0 in the group whose share is varied, 1 in the other, and -1 in neither or with no outcome.
    """

    def __init__(
        self, model: Model, settings: TrainingData, seed: int, attribute: Attribute, groups: tuple[str, str]
    ) -> None:
        self.model, self.settings, self.seed, self.attribute, self.groups = model, settings, seed, attribute, groups
        self.side = np.select([model.outcome.known & (attribute.row_groups == group) for group in groups], [0, 1], -1)
        self.obstacle = self._split() or self._plan_training() or self._plan_tests()

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, STREAM, *purpose])

    def cells(self, rows: np.ndarray, weights: np.ndarray | None = None) -> GroupedRows:
        """Divides these rows by side."""
        weights = self.model.outcome.weights[rows] if weights is None else weights
        return GroupedRows(self.side[rows], 2, weights, repeated_people(self.model.cohort, rows))

    def _split(self) -> Obstacle | None:
        """Sets the rows for `training` and for `testing`. Where a study trains nothing, half its people are tested."""
        cohort = self.model.cohort
        held_out = (self._lots(SPLIT) < 0.5)[cohort.people] if cohort.held_out.all() else cohort.held_out
        self.available = (self.side >= 0) & ~held_out
        self.screened = self._outliers() if self.settings.outliers else np.zeros_like(self.available)
        self.training = np.flatnonzero(self.available & ~self.screened)
        self.testing = np.flatnonzero((self.side >= 0) & held_out)
        parts = [rows[self.side[rows] == side] for rows in (self.training, self.testing) for side in (0, 1)]
        return Obstacle.TOO_FEW if any(map(self._is_thin, parts)) else None

    def _outliers(self) -> np.ndarray:
        """Finds the rows with a far-out number. Each group has its own fences, so that being different is no fault."""
        found = np.zeros_like(self.available)
        numbers = np.flatnonzero([feature.categories is None for feature in self.model.inputs])
        for side in (0, 1):
            rows = self.available & (self.side == side)
            values = pd.DataFrame(self.model.matrix[rows][:, numbers])
            low, high = values.quantile(0.25), values.quantile(0.75)
            # A column that is mostly one value has no spread to judge by.
            reach = (FENCE * (high - low)).where(high > low)
            found[rows] = (values.lt(low - reach) | values.gt(high + reach)).any(axis=1)
        return found

    def _plan_training(self) -> Obstacle | None:
        """Sets a mix and a pool for each share. All have one `size`, and the outcome `rate` of both groups together."""
        rows, sides = self.training, self.side[self.training]
        self.rate, rates = self.model.outcome.rate(rows), self.cells(rows).rate(self.model.outcome.values[rows])
        self.training_rate_errors = _log_odds_error(rates)
        self.mixes = [Mix.of(np.array([share, 1 - share]), rates.value, self.rate) for share in SHARES]
        available = np.bincount(self._cell_codes(rows, sides), minlength=4)
        largest = min(mix.largest(available) for mix in self.mixes)
        usual_cap = int(np.clip(round(WANTED_EVENTS / min(self.rate, 1 - self.rate), -2), USUAL_SIZE, LARGEST_SIZE))
        cap = self.settings.max_size or usual_cap
        self.size, self.capped, self._test_cap = (
            min(largest, cap),
            cap < largest,
            min(max(cap, usual_cap), LARGEST_SIZE),
        )
        self.pools = [self._pool(rows, sides, mix.counts(self.size)) for mix in self.mixes]
        if any(self._is_thin(pool.rows) for pool in self.pools):
            return Obstacle.CAPPED if self.capped else Obstacle.TOO_FEW
        return None

    def _plan_tests(self) -> Obstacle | None:
        """Sets each side's `tests`, which are equal in size and in exposure and keep the group's own outcome rate.

        `tested` lists their rows, side by side, and `tested_cells` weights each by how often the sets hold it.
        """
        too_few = Obstacle.UNMATCHED if self.settings.exposure else Obstacle.TOO_FEW
        cells, bands, outcome = (
            self.cells(self.testing),
            self._exposure_bands(),
            self.model.outcome.values[self.testing],
        )
        by_band, rates = cells.split(bands, EXPOSURE_BANDS + 1), cells.rate(outcome)
        shared = by_band.rows().reshape(2, -1).min(axis=0)
        if not shared.any():
            return too_few
        band_rates = by_band.average(outcome).reshape(2, -1)
        mixes = [Mix.of(shared / shared.sum(), band_rates[side], rates.value[side]) for side in (0, 1)]
        parts = [(self.testing[cells.codes == side], bands[cells.codes == side]) for side in (0, 1)]
        available = [np.bincount(self._cell_codes(*part), minlength=2 * len(shared)) for part in parts]
        size = min(self._test_cap, *map(Mix.largest, mixes, available))
        self.tests, self.test_shifts, tested = [], [mix.shift for mix in mixes], []
        for side in (0, 1):
            pool = self._pool(*parts[side], mixes[side].counts(size))
            if self._is_thin(pool.rows):
                return too_few
            sets = np.zeros((len(pool.rows), self.settings.test_sets))
            for number in range(self.settings.test_sets):
                taken, weights = pool.draw(self.random(TEST_SETS, side, number))
                sets[taken, number] = weights
            used = sets.any(axis=1)
            tested.append(pool.rows[used])
            self.tests.append(HeldOutSets(pool.cells[used] % 2 == 1, sets[used], _log_odds_error(rates)[side]))
        self.tested = np.concatenate(tested)
        self.tested_cells = self.cells(self.tested, np.concatenate([test.weights for test in self.tests]))
        return None

    def _exposure_bands(self) -> np.ndarray:
        """Returns each test row's band of exposure. Rows with none recorded have a band of their own."""
        bands, cohort = np.full(len(self.testing), EXPOSURE_BANDS), self.model.cohort
        if self.settings.exposure:
            values = cohort.table[self.settings.exposure].to_numpy(float)[self.testing]
            known = ~np.isnan(values)
            bands[known] = quantile_bins(values[known], self.model.outcome.weights[self.testing][known], EXPOSURE_BANDS)
        return bands

    def _is_thin(self, rows: np.ndarray) -> bool:
        people, event = self.model.cohort.people[rows], self.model.outcome.event[rows]
        return min(len(distinct(people[event])), len(distinct(people[~event]))) < FEWEST_PEOPLE

    def _cell_codes(self, rows: np.ndarray, strata: np.ndarray) -> np.ndarray:
        return 2 * strata + self.model.outcome.event[rows]

    def _pool(self, rows: np.ndarray, strata: np.ndarray, counts: np.ndarray) -> Pool:
        people, weights = self.model.cohort.people[rows], self.model.outcome.weights[rows]
        return Pool(rows, self._cell_codes(rows, strata), people, weights, counts).narrowed(self._lots(QUEUE))

    def _lots(self, purpose: int) -> np.ndarray:
        """Returns a random number for each person."""
        return self.random(purpose).random(self.model.cohort.people.max() + 1)


def _log_odds_error(rate: Estimate) -> np.ndarray:
    return np.sqrt(rate.variance) / (rate.value * (1 - rate.value))
