"""Training a network: it learns from most of the people, and is stopped and recalibrated on the rest."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from generator.models.inputs import Input
from generator.models.neural.columns import Columns
from generator.models.neural.layers import Drop, Network, Reader, keep, one_thread
from generator.models.neural.sequences import Sequences, row_numbers
from generator.models.neural.trained import ROWS_A_BATCH, TrainedNetwork
from generator.stats.calibration import calibration_intercept, calibration_slope, log_odds
from generator.stats.grouped_rows import GroupedRows
from generator.study.schema import DRIVERS, NetworkParams

# These bound an epoch, so that a large study checks its progress as often as a small one.
MOST_BATCHES, MOST_VALIDATION_PEOPLE, ROWS_FOR_MEANS = 100, 10_000, 1_000
# A small study gets small batches, or it would run out of patience in the few steps before learning begins.
SMALLEST_BATCH, LARGEST_BATCH, LARGEST_BATCH_OF_SEQUENCES = 16, 1_024, 128
WEIGHT_DECAY = 0.1
# How far from 1 a true calibration slope is taken to lie. A noisy estimate is pulled towards 1.
SLOPE_SPREAD = 0.3


@dataclass(frozen=True)
class NetworkLearner:
    """`people`, `drivers` and `sequences` cover the cohort, and are looked up by the matrix's last column."""

    inputs: list[Input]
    params: NetworkParams
    people: np.ndarray
    sequences: Sequences | None = None
    drivers: np.ndarray | None = None  # positions in DRIVERS, or -1
    driver_weight: float = 0.0

    def fit(self, matrix: ArrayLike, outcome: np.ndarray, weights: np.ndarray, seed: int) -> TrainedNetwork:
        matrix = np.asarray(matrix)
        random, rows = np.random.default_rng(seed), row_numbers(matrix)
        draws, outcome = torch.Generator().manual_seed(seed), outcome.astype(float)
        learning, checking = validation_split(self.people[rows], outcome, self.params.validation, random)
        columns = Columns.learned(matrix[learning], self.inputs)
        with one_thread():
            reader = self._reader(rows[learning], random)
            outputs = 1 if self.drivers is None else 1 + len(DRIVERS)
            network = Network(len(columns.terms), self.params.units, outputs, reader, draws)
            network.last.bias.data[0] = float(log_odds(np.average(outcome, weights=weights)))
            lesson = Lesson.of(self, columns.of(matrix), rows, outcome, weights)
            network, losses = _train(network, lesson, learning, checking, random, draws)
            margins = lesson.judged(network, checking)[:, 0].double().numpy()
            _recalibrate(network, margins, outcome[checking], weights[checking], self.people[rows[checking]])
        return TrainedNetwork(len(self.inputs), columns, network.double().requires_grad_(False), self.sequences, losses)

    def _reader(self, rows: np.ndarray, random: np.random.Generator) -> Reader | None:
        if self.sequences is None:
            return None
        reader = Reader(self.sequences.scales(rows), self.sequences.window, self.params.units)
        reader.centre_on(*self.sequences.padded(random.permutation(rows)[:ROWS_FOR_MEANS]))
        return reader


def validation_split(
    people: np.ndarray, outcome: np.ndarray, share: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The positions to learn from, and those to check on. People stay whole, and those with the outcome are shared."""
    people = np.unique(people, return_inverse=True)[1]
    had_outcome = np.bincount(people, outcome) > 0
    order = np.lexsort((random.random(len(had_outcome)), had_outcome))
    count = int(np.clip(round(share * len(order)), 1, min(MOST_VALIDATION_PEOPLE, max(len(order) - 1, 1))))
    chosen = np.isin(people, order[((np.arange(count) + 0.5) * len(order) / count).astype(int)])
    # A resample of a tiny study can hold a single person.
    return np.flatnonzero(chosen if chosen.all() else ~chosen), np.flatnonzero(chosen)


@dataclass(frozen=True)
class Lesson:
    """The rows given to `fit`, as tensors. Each kind of weight averages what its loss counts for."""

    learner: NetworkLearner
    columns: Tensor
    rows: np.ndarray
    outcome: Tensor
    weights: Tensor
    drivers: Tensor
    driver_weights: Tensor

    @classmethod
    def of(
        cls, learner: NetworkLearner, columns: np.ndarray, rows: np.ndarray, outcome: np.ndarray, weights: np.ndarray
    ) -> "Lesson":
        drivers = np.full(len(rows), -1) if learner.drivers is None else learner.drivers[rows]
        labelled = weights * (drivers >= 0)
        floats = partial(torch.tensor, dtype=torch.float32)
        return cls(
            learner,
            floats(columns).contiguous(),
            rows,
            floats(outcome),
            floats(weights / weights.mean()),
            torch.tensor(drivers.clip(0), dtype=torch.int64),
            floats(learner.driver_weight * labelled / (labelled.mean() or 1)),
        )

    def outputs(self, network: Network, batch: np.ndarray, drop: Drop = keep) -> Tensor:
        reader, sequences, summary = network.reader, self.learner.sequences, None
        if reader and sequences:
            summary = reader(reader.steps(*sequences.padded(self.rows[batch])), drop)[0]
        return network(self.columns[batch], summary, drop)

    def judged(self, network: Network, places: np.ndarray) -> Tensor:
        size = ROWS_A_BATCH if network.reader else len(places)
        with torch.no_grad():
            return torch.cat([self.outputs(network, places[at : at + size]) for at in range(0, len(places), size)])

    def loss(self, outputs: Tensor, batch: np.ndarray) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], self.outcome[batch], self.weights[batch])
        if self.learner.drivers is None:
            return loss
        errors = functional.cross_entropy(outputs[:, 1:], self.drivers[batch], reduction="none")
        return loss + (errors * self.driver_weights[batch]).mean()


def _train(
    network: Network,
    lesson: Lesson,
    learning: np.ndarray,
    checking: np.ndarray,
    random: np.random.Generator,
    draws: torch.Generator,
) -> tuple[Network, list[float]]:
    """The network of the best epoch, and the validation loss after each. Weights are averaged over about an epoch."""
    params, largest = lesson.learner.params, LARGEST_BATCH_OF_SEQUENCES if network.reader else LARGEST_BATCH
    size = int(np.clip(len(learning) // 16, SMALLEST_BATCH, largest))
    batches = min(-(-len(learning) // size), MOST_BATCHES)
    optimiser = torch.optim.AdamW(network.parameters(), params.learning_rate, weight_decay=WEIGHT_DECAY, fused=True)

    def drop(values: Tensor) -> Tensor:
        return values * (torch.rand(values.shape, generator=draws) >= params.dropout) / (1 - params.dropout)

    averaged, best, losses = deepcopy(network).requires_grad_(False), network, list[float]()
    pairs = list(zip(averaged.parameters(), network.parameters(), strict=True))
    for epoch in range(params.epochs):
        for batch in np.array_split(random.permutation(learning)[: batches * size], batches):
            optimiser.zero_grad()
            lesson.loss(lesson.outputs(network, batch, drop), batch).backward()
            optimiser.step()
            for mean, weights in pairs:
                mean.lerp_(weights.detach(), 1 / batches if epoch else 1.0)
        losses.append(float(lesson.loss(lesson.judged(averaged, checking), checking)))
        if not np.isfinite(losses[-1]):
            raise ValueError("its loss is no longer a number; lower `learning_rate`")
        waited = epoch - int(np.argmin(losses))
        if waited == 0:
            best = deepcopy(averaged)
        elif waited >= params.patience:
            break
    return best, losses


def _recalibrate(
    network: Network, margins: np.ndarray, outcome: np.ndarray, weights: np.ndarray, people: np.ndarray
) -> None:
    """A logistic regression of the outcome on the log-odds, folded into the last layer. With few cases, no change."""
    cells = GroupedRows(np.zeros(len(outcome), dtype=np.intp), 1, weights, people)
    found = calibration_slope(cells, outcome, margins)
    slope = 1 + float(np.nan_to_num((found.value - 1) * SLOPE_SPREAD**2 / (SLOPE_SPREAD**2 + found.variance))[0])
    level = float(np.nan_to_num(calibration_intercept(cells, outcome, slope * margins).value)[0])
    network.last.weight.data[0] *= slope
    network.last.bias.data[0] = slope * network.last.bias.data[0] + level
