"""SHAP values for a sequence model: one for each input, one for each variable's readings, and one for their times.

An input or a variable is switched off by making it average at every step. The steps themselves cannot be switched
off, so the part for their times is what they do to the risk of a patient who is average in all else.
"""

from copy import deepcopy

import numpy as np
import torch

from generator.models.explain.black_box import there_and_back
from generator.models.explain.limits import most_black_box_rows
from generator.models.neural.columns import Columns
from generator.models.neural.layers import CHANNELS, Network, one_thread
from generator.models.neural.sequences import Sequences, row_numbers
from generator.models.protocols import Explainer

ORDERS = 2
SEQUENCES_A_BATCH = 320
# Steps of an LSTM with 32 units that take as long as a small model's prediction.
STEPS_A_PREDICTION = 6


def sequence_explainer(
    network: Network, columns: Columns, sequences: Sequences, typical: np.ndarray, orders: int = ORDERS
) -> Explainer:
    network, width, random = deepcopy(network), typical.shape[1] - 1, np.random.default_rng(0)
    assert network.reader is not None
    reader, scales = network.reader, network.reader.scales
    # Single precision is several times quicker, and a sum of contributions needs no more.
    network.float()
    reader.scales = scales
    plans = [there_and_back(random.permutation(width + len(sequences.variables))) for _ in range(orders)]
    kept, weights = (np.concatenate(parts) for parts in zip(*plans, strict=True))
    embedding = reader.embed.weight.T.unflatten(0, (-1, CHANNELS))

    def margins(matrix: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """By row, and by the set of parts that is switched on."""
        sets, places = np.unique(kept[:, width:], axis=0, return_inverse=True)
        on = torch.tensor(kept[:, [term.source for term in columns.terms]])
        found, size = [], max(SEQUENCES_A_BATCH // len(sets), 1)
        with one_thread():
            for batch in np.split(matrix, range(size, len(matrix), size)):
                steps = reader.steps(*sequences.padded(row_numbers(batch)))
                each = torch.einsum("ntvc,vcu->nvtu", steps.channels, embedding)
                embedded = (torch.tensor(sets).float() @ each.flatten(2)).unflatten(2, each.shape[2:])
                times, real = (own.repeat_interleave(len(sets), dim=0) for own in (steps.times, steps.real))
                summary = reader.attend(embedded.flatten(0, 1) + reader.embed.bias, times, real)[0]
                inputs = torch.tensor(columns.of(batch)).float()[:, None] * on
                found.append(network(inputs, summary.unflatten(0, (len(batch), -1))[:, places])[..., 0])
        return torch.cat(found).double().numpy()

    baseline = float(margins(typical, kept[:1]).mean())

    def explain(matrix: np.ndarray) -> tuple[float, np.ndarray]:
        # The first set of a plan has nothing switched on.
        found = margins(matrix, kept)
        return baseline, np.column_stack([found @ weights / orders, found[:, 0] - baseline])

    slowness = np.diff(sequences.first_step).max() / STEPS_A_PREDICTION * (reader.lstm.hidden_size / 32) ** 2
    return Explainer("log-odds", "permutation SHAP", explain, most_black_box_rows(len(kept), slowness))
