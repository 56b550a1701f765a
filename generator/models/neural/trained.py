"""A trained network as the audits use it. It predicts in double precision, so batch mates change no printed digit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, softmax

from generator.models.explain.black_box import black_box
from generator.models.neural.graphs import network_graph
from generator.models.neural.inputs import Scaler, Sequences, row_numbers
from generator.models.neural.layers import Network, one_thread
from generator.models.neural.shapley import sequence_explainer
from generator.models.onnx.graphs import export_of
from generator.models.protocols import Explainer, OnnxExport, Unit

ROWS_A_BATCH, PLAIN_ROWS_A_BATCH = 128, 4_096
# A summary is rounded as the page prints it, so that the check of the export covers that too.
DECIMALS = 7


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
