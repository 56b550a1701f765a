"""SHAP values for a model that can only be run: `shap`'s exact and permutation methods, for many rows at once.

An input is switched off by taking its value from a background row. The library asks the model once for each
patient and draws from the global random state; here a few large batches do, and the draws are the study's own.
"""

from math import comb

import numpy as np

from generator.models.inputs import MatrixFunction
from generator.models.protocols import Explainer, Unit

BACKGROUND_ROWS = 32
MOST_INPUTS_FOR_EXACT = 6
CELLS_A_BATCH = 2_000_000
# A small model makes this many predictions in a minute or two.
MOST_PREDICTIONS = 2.5e7


def background_of(typical: np.ndarray) -> np.ndarray:
    step = max(len(typical) // BACKGROUND_ROWS, 1)
    return typical[step // 2 :: step]


def black_box(predict: MatrixFunction, typical: np.ndarray, seed: int = 0, cost: float = 1) -> Explainer:
    """Returns an explainer of any model. `cost` is 1 for one that predicts a row in a few microseconds."""
    background, width = background_of(typical), typical.shape[1]
    exact = width <= MOST_INPUTS_FOR_EXACT
    random = np.random.default_rng(seed)
    plans = [_every_subset(width) if exact else antithetic_permutation(random.permutation(width)) for _ in background]
    kept, weights = map(np.concatenate, zip(*plans, strict=True))
    others = np.repeat(background, len(kept) // len(background), axis=0)

    def explain(matrix: np.ndarray) -> tuple[float, np.ndarray]:
        values, step = np.empty(matrix.shape), max(CELLS_A_BATCH // kept.size, 1)
        for start in range(0, len(matrix), step):
            mixed = np.where(kept, matrix[start : start + step, None], others)
            values[start : start + step] = predict(mixed.reshape(-1, width)).reshape(len(mixed), -1) @ weights
        return float(predict(background).mean()), values / len(background)

    most_rows = MOST_PREDICTIONS / (len(kept) * cost * max(width / 8, 1))
    return Explainer(Unit.PROBABILITY, "exact SHAP" if exact else "permutation SHAP", explain, most_rows)


def _every_subset(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns which inputs each prediction keeps, and that prediction's weight in each input's value."""
    kept = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
    shares = np.array([1 / (width * comb(width - 1, size)) for size in range(width)])
    return kept, np.where(kept, 1, -1) * shares[kept.sum(axis=1, keepdims=True) - kept]


def antithetic_permutation(order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Switches the inputs on one by one, and then off in the same order, which is exact for pairwise effects."""
    on = np.arange(len(order))[:, None] > order
    kept = np.concatenate([on, ~on])
    change = kept.astype(float) - np.roll(kept, 1, axis=0)
    return kept, (change - np.roll(change, -1, axis=0)) / 2
