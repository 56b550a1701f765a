"""SHAP values for a sequence model: one for each input, one for each variable's readings, and one for their times.

An input or a variable is switched off by making it average at every step. The steps themselves cannot be switched
off, so the part for their times is what they do to the risk of a patient who is average in all else.
"""

from copy import deepcopy

import numpy as np
import torch

from generator.models.explain.black_box import MOST_PREDICTIONS, antithetic_permutation
from generator.models.neural.inputs import Scaler, Sequences, row_numbers
from generator.models.neural.layers import CHANNELS, Network, one_thread
from generator.models.protocols import Explainer, Unit

ORDERS = 2
SEQUENCES_A_BATCH = 320
# Steps of an LSTM with 32 units that take as long as a small model's prediction.
STEPS_A_PREDICTION = 6


def sequence_explainer(
    network: Network, scaler: Scaler, sequences: Sequences, typical: np.ndarray, orders: int = ORDERS
) -> Explainer:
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
