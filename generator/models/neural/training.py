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
from generator.models.neural.inputs import Scaler, Sequences, row_numbers
from generator.models.neural.layers import Dropout, Network, SequenceEncoder, no_dropout, one_thread
from generator.models.neural.trained import ROWS_A_BATCH, TrainedNetwork
from generator.stats.calibration import calibration_intercept, calibration_slope, log_odds
from generator.stats.grouped_rows import GroupedRows
from generator.study.model_settings import DRIVERS, NetworkParams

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
        generator, outcome = torch.Generator().manual_seed(seed), outcome.astype(float)
        training, validation = validation_split(self.people[rows], outcome, self.params.validation, random)
        scaler = Scaler.fit(matrix[training], self.inputs)
        with one_thread():
            encoder = self._encoder(rows[training], random)
            outputs = 1 if self.drivers is None else 1 + len(DRIVERS)
            network = Network(len(scaler.transforms), self.params.units, outputs, encoder, generator)
            network.last.bias.data[0] = float(log_odds(np.average(outcome, weights=weights)))
            data = TrainingSet(self, scaler.transform(matrix), rows, outcome, weights)
            network, losses = _train(network, data, training, validation, random, generator)
            margins = data.evaluate(network, validation)[:, 0].double().numpy()
            _recalibrate(network, margins, outcome[validation], weights[validation], self.people[rows[validation]])
        return TrainedNetwork(len(self.inputs), scaler, network.double().requires_grad_(False), self.sequences, losses)

    def _encoder(self, rows: np.ndarray, random: np.random.Generator) -> SequenceEncoder | None:
        if self.sequences is None:
            return None
        encoder = SequenceEncoder(self.sequences.scales(rows), self.sequences.window, self.params.units)
        encoder.centre_on(*self.sequences.padded(random.permutation(rows)[:ROWS_FOR_MEANS]))
        return encoder


def validation_split(
    people: np.ndarray, outcome: np.ndarray, share: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions to train on and to validate on. People stay whole, and are stratified by outcome."""
    people = np.unique(people, return_inverse=True)[1]
    had_outcome = np.bincount(people, outcome) > 0
    order = np.lexsort((random.random(len(had_outcome)), had_outcome))
    count = int(np.clip(round(share * len(order)), 1, min(MOST_VALIDATION_PEOPLE, max(len(order) - 1, 1))))
    chosen = np.isin(people, order[((np.arange(count) + 0.5) * len(order) / count).astype(int)])
    # A resample of a tiny study can hold a single person.
    return np.flatnonzero(chosen if chosen.all() else ~chosen), np.flatnonzero(chosen)


class TrainingSet:
    """This holds the rows given to `fit` as tensors. Each kind of weight averages what its loss counts for."""

    def __init__(
        self, learner: NetworkLearner, columns: np.ndarray, rows: np.ndarray, outcome: np.ndarray, weights: np.ndarray
    ) -> None:
        drivers = np.full(len(rows), -1) if learner.drivers is None else learner.drivers[rows]
        labelled = weights * (drivers >= 0)
        floats = partial(torch.tensor, dtype=torch.float32)
        self.learner, self.rows = learner, rows
        self.columns, self.outcome = floats(columns).contiguous(), floats(outcome)
        self.weights = floats(weights / weights.mean())
        self.drivers = torch.tensor(drivers.clip(0), dtype=torch.int64)
        self.driver_weights = floats(learner.driver_weight * labelled / (labelled.mean() or 1))

    def outputs(self, network: Network, batch: np.ndarray, drop: Dropout = no_dropout) -> Tensor:
        encoder, sequences, summary = network.encoder, self.learner.sequences, None
        if encoder and sequences:
            summary = encoder(encoder.steps(*sequences.padded(self.rows[batch])), drop)[0]
        return network(self.columns[batch], summary, drop)

    def evaluate(self, network: Network, positions: np.ndarray) -> Tensor:
        size = ROWS_A_BATCH if network.encoder else len(positions)
        with torch.no_grad():
            return torch.cat(
                [self.outputs(network, positions[at : at + size]) for at in range(0, len(positions), size)]
            )

    def loss(self, outputs: Tensor, batch: np.ndarray) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(outputs[:, 0], self.outcome[batch], self.weights[batch])
        if self.learner.drivers is None:
            return loss
        errors = functional.cross_entropy(outputs[:, 1:], self.drivers[batch], reduction="none")
        return loss + (errors * self.driver_weights[batch]).mean()


def _train(
    network: Network,
    data: TrainingSet,
    training: np.ndarray,
    validation: np.ndarray,
    random: np.random.Generator,
    generator: torch.Generator,
) -> tuple[Network, list[float]]:
    """Returns the best epoch's network, with weights averaged over about an epoch, and each validation loss."""
    params, largest = data.learner.params, LARGEST_BATCH_OF_SEQUENCES if network.encoder else LARGEST_BATCH
    size = int(np.clip(len(training) // 16, SMALLEST_BATCH, largest))
    batches = min(-(-len(training) // size), MOST_BATCHES)
    optimiser = torch.optim.AdamW(network.parameters(), params.learning_rate, weight_decay=WEIGHT_DECAY, fused=True)

    def drop(values: Tensor) -> Tensor:
        return values * (torch.rand(values.shape, generator=generator) >= params.dropout) / (1 - params.dropout)

    averaged, best, losses = deepcopy(network).requires_grad_(False), network, list[float]()
    pairs = list(zip(averaged.parameters(), network.parameters(), strict=True))
    for epoch in range(params.epochs):
        for batch in np.array_split(random.permutation(training)[: batches * size], batches):
            optimiser.zero_grad()
            data.loss(data.outputs(network, batch, drop), batch).backward()
            optimiser.step()
            for mean, weights in pairs:
                mean.lerp_(weights.detach(), 1 / batches if epoch else 1.0)
        losses.append(float(data.loss(data.evaluate(averaged, validation), validation)))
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
    """Folds a logistic regression of the outcome on the log-odds into the last layer, if there are enough cases."""
    everyone = GroupedRows(np.zeros(len(outcome), dtype=np.intp), 1, weights, people)
    found = calibration_slope(everyone, outcome, margins)
    slope = 1 + float(np.nan_to_num((found.value - 1) * SLOPE_SPREAD**2 / (SLOPE_SPREAD**2 + found.variance))[0])
    level = float(np.nan_to_num(calibration_intercept(everyone, outcome, slope * margins).value)[0])
    network.last.weight.data[0] *= slope
    network.last.bias.data[0] = slope * network.last.bias.data[0] + level
