"""A trained network as the audits use it. It predicts in double precision, so batch mates change no printed digit."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import onnx
import pandas as pd
import torch
from scipy.special import expit, softmax

from generator.models.explain.black_box import MOST_PREDICTIONS, antithetic_permutation, black_box
from generator.models.neural.inputs import Scaler, Sequences, row_numbers
from generator.models.neural.layers import CHANNELS, Network, one_thread
from generator.models.onnx.graphs import ColumnTransform, export_of, parse_graph, with_transforms
from generator.models.protocols import Explainer, OnnxExport, Unit

ROWS_A_BATCH, PLAIN_ROWS_A_BATCH = 128, 4_096
# A summary is rounded as the page prints it, so that the check of the export covers that too.
DECIMALS = 7
ORDERS = 2
SEQUENCES_A_BATCH = 320
# Steps of an LSTM with 32 units that take as long as a small model's prediction.
STEPS_A_PREDICTION = 6
HEAD = """
head (float[?, ?] columns) => (float[?, ?] chances) {
    compressed = Asinh(columns)
    chosen = Where(is_input, compressed, columns)
    centred = Sub(chosen, means)
    first = Gemm(centred, first_weight, first_bias)
    first_on = Elu(first)
    second = Gemm(first_on, second_weight, second_bias)
    second_on = Elu(second)
    last = Gemm(second_on, last_weight, last_bias)
    %s
}"""
RISK = "chances = Sigmoid(last)"
RISK_AND_DRIVERS = """
    margin, scores = Split <axis = 1> (last, heads)
    risk = Sigmoid(margin)
    drivers = Softmax <axis = 1> (scores)
    chances = Concat <axis = 1> (risk, drivers)"""


@dataclass(frozen=True)
class TrainedNetwork:
    """This is the predictor for either kind of network. Only an LSTM has `sequences`."""

    width: int  # of the inputs, without the row numbers
    scaler: Scaler
    network: Network
    sequences: Sequences | None
    losses: list[float]  # on the validation part, after each epoch

    @property
    def description(self) -> str:
        units, epochs = self.network.first.out_features, np.argmin(self.losses) + 1
        if self.sequences:
            shape = (
                f"LSTM with attention, {units} units, over the readings of {len(self.sequences.variables)} variables"
            )
        else:
            head = " and a second head for the driver" if self.network.last.out_features > 1 else ""
            shape = f"Neural network, 2 layers of {units} units{head}"
        return f"{shape}, kept at epoch {epochs} of {len(self.losses)}"

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return expit(self._outputs(matrix)[:, 0])

    def drivers(self, matrix: np.ndarray) -> np.ndarray:
        """Returns the chance of each driver, should the outcome happen."""
        return softmax(self._outputs(matrix)[:, 1:], axis=1)

    def with_readings(self, readings: pd.DataFrame) -> "TrainedNetwork":
        """Returns the same network, given other readings for the same rows."""
        old = self.sequences
        assert old is not None
        return replace(self, sequences=Sequences.of(readings, len(old), old.variables, old.window, old.slots))

    def attention(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the row, the hours before the prediction and the share of attention of each step of these rows."""
        found = [(np.empty(0, dtype=np.intp), np.empty(0), np.empty(0))]
        for start in range(0, len(rows), ROWS_A_BATCH):
            batch = rows[start : start + ROWS_A_BATCH]
            hours, _, weights = self._encode(batch)
            real = ~np.isnan(hours)
            found.append((batch[real.nonzero()[0]], hours[real], weights[real]))
        owners, hours, weights = map(np.concatenate, zip(*found, strict=True))
        return owners, hours, weights

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        if self.sequences:
            return [sequence_explainer(self.network, self.scaler, self.sequences, typical)]
        plain = black_box(lambda rows: self._outputs(rows)[:, 0], typical[:, :-1])
        return [replace(plain, unit=Unit.LOG_ODDS, explain=lambda matrix: plain.explain(matrix[:, :-1]))]

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        export = export_of(network_graph(self.network, self.scaler, self.width), [0])
        if self.sequences is None:
            return export
        return replace(export, summarise=lambda matrix: self._summaries[row_numbers(matrix)].round(DECIMALS))

    @cached_property
    def _summaries(self) -> np.ndarray:
        """Summarises every row's readings once, since a counterfactual changes only the inputs."""
        assert self.sequences is not None
        rows = np.arange(len(self.sequences))
        return np.concatenate([self._encode(rows[at : at + ROWS_A_BATCH])[1] for at in rows[::ROWS_A_BATCH]])

    def _encode(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        assert self.network.encoder is not None and self.sequences is not None
        values, hours = self.sequences.padded(rows)
        with one_thread():
            summary, weights = self.network.encoder(self.network.encoder.steps(values, hours))
        return hours, summary.numpy(), weights.numpy()

    def _outputs(self, matrix: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(matrix), self.network.last.out_features))
        with one_thread():
            for start in range(0, len(matrix), PLAIN_ROWS_A_BATCH):
                batch = matrix[start : start + PLAIN_ROWS_A_BATCH]
                summary = torch.from_numpy(self._summaries[row_numbers(batch)]) if self.sequences else None
                outputs[start : start + len(batch)] = self.network(
                    torch.from_numpy(self.scaler.transform(batch)), summary
                )
        return outputs


def network_graph(network: Network, scaler: Scaler, width: int) -> onnx.ModelProto:
    """Returns a graph from `width` inputs and any summary, to the risk and any drivers' chances.

    The browser needs no LSTM, since a patient's page holds the summary of the readings.
    """
    summary_width, outputs = network.first.in_features - len(scaler.transforms), network.last.out_features
    constants = {
        "is_input": np.arange(network.first.in_features) < len(scaler.transforms),
        "means": np.pad(scaler.means, (0, summary_width)).astype(np.float32),
    }
    for name in ("first", "second", "last"):
        layer = getattr(network, name)
        constants |= {f"{name}_weight": layer.weight.T.float().numpy(), f"{name}_bias": layer.bias.float().numpy()}
    if outputs > 1:
        constants["heads"] = np.array([1, outputs - 1])
    head = parse_graph(HEAD % (RISK_AND_DRIVERS if outputs > 1 else RISK), constants)
    summary = [ColumnTransform(width + index, 0.0, slope=1.0) for index in range(summary_width)]
    return with_transforms([*scaler.transforms, *summary], width + summary_width, head, "inputs")


def sequence_explainer(
    network: Network, scaler: Scaler, sequences: Sequences, typical: np.ndarray, orders: int = ORDERS
) -> Explainer:
    """Returns SHAP values for each input, for each variable's readings, and for the times of the readings.

    An input or a variable is switched off by making it average at every step. The steps themselves cannot be switched
    off, so the part for their times is what they do to the risk of a patient who is average in all else.
    """
    network, width, random = deepcopy(network), typical.shape[1] - 1, np.random.default_rng(0)
    assert network.encoder is not None
    encoder, scales = network.encoder, network.encoder.scales
    # Single precision is several times quicker, and a sum of contributions needs no more.
    network.float()
    encoder.scales = scales
    plans = [antithetic_permutation(random.permutation(width + len(sequences.variables))) for _ in range(orders)]
    kept, weights = map(np.concatenate, zip(*plans, strict=True))
    embedding = encoder.embed.weight.T.unflatten(0, (-1, CHANNELS))

    def log_odds(matrix: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Returns the log-odds by row, and by the set of parts that is switched on."""
        sets, which_set = np.unique(kept[:, width:], axis=0, return_inverse=True)
        on = torch.tensor(kept[:, [transform.source for transform in scaler.transforms]])
        found, size = [], max(SEQUENCES_A_BATCH // len(sets), 1)
        with one_thread():
            for batch in np.split(matrix, range(size, len(matrix), size)):
                steps = encoder.steps(*sequences.padded(row_numbers(batch)))
                each = torch.einsum("ntvc,vcu->nvtu", steps.channels, embedding)
                embedded = (torch.tensor(sets).float() @ each.flatten(2)).unflatten(2, each.shape[2:])
                times, real = (part.repeat_interleave(len(sets), dim=0) for part in (steps.times, steps.real))
                summary = encoder.attend(embedded.flatten(0, 1) + encoder.embed.bias, times, real)[0]
                inputs = torch.tensor(scaler.transform(batch)).float()[:, None] * on
                found.append(network(inputs, summary.unflatten(0, (len(batch), -1))[:, which_set])[..., 0])
        return torch.cat(found).double().numpy()

    baseline = float(log_odds(typical, kept[:1]).mean())

    def explain(matrix: np.ndarray) -> tuple[float, np.ndarray]:
        # The first set of a plan has nothing switched on.
        found = log_odds(matrix, kept)
        return baseline, np.column_stack([found @ weights / orders, found[:, 0] - baseline])

    cost = np.diff(sequences.first_step).max() / STEPS_A_PREDICTION * (encoder.lstm.hidden_size / 32) ** 2
    return Explainer(Unit.LOG_ODDS, "permutation SHAP", explain, MOST_PREDICTIONS / (len(kept) * cost))
