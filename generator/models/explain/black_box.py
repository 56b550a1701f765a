"""SHAP values for a model that can only be run: `shap`'s exact and permutation methods, for many rows at once.

An input is switched off by taking its value from a background row. The library asks the model once for each
patient and draws from the global random state; here a few large batches do, and the draws are the study's own.
"""

from collections.abc import Callable
from math import comb

import numpy as np

from generator.models.explain.limits import most_black_box_rows
from generator.models.protocols import Explainer

BACKGROUND_ROWS = 32
MOST_INPUTS_FOR_EXACT = 6
CELLS_A_BATCH = 2_000_000


def background_of(typical: np.ndarray) -> np.ndarray:
    step = max(len(typical) // BACKGROUND_ROWS, 1)
    return typical[step // 2 :: step]


def black_box(
    predict: Callable[[np.ndarray], np.ndarray], typical: np.ndarray, seed: int = 0, slowness: float = 1
) -> Explainer:
    background, width = background_of(typical), typical.shape[1]
    exact = width <= MOST_INPUTS_FOR_EXACT
    random = np.random.default_rng(seed)
    plans = [_every_subset(width) if exact else there_and_back(random.permutation(width)) for _ in background]
    kept, weights = (np.concatenate(parts) for parts in zip(*plans, strict=True))
    others = np.repeat(background, len(kept) // len(background), axis=0)

    def explain(matrix: np.ndarray) -> tuple[float, np.ndarray]:
        values, step = np.empty(matrix.shape), max(CELLS_A_BATCH // kept.size, 1)
        for start in range(0, len(matrix), step):
            mixed = np.where(kept, matrix[start : start + step, None], others)
            values[start : start + step] = predict(mixed.reshape(-1, width)).reshape(len(mixed), -1) @ weights
        return float(predict(background).mean()), values / len(background)

    method = "exact SHAP" if exact else "permutation SHAP"
    return Explainer("probability", method, explain, most_black_box_rows(len(kept), slowness * max(width / 8, 1)))


def _every_subset(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Which inputs each prediction keeps, and its weight in each input's value."""
    kept = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
    shares = np.array([1 / (width * comb(width - 1, size)) for size in range(width)])
    return kept, np.where(kept, 1, -1) * shares[kept.sum(axis=1, keepdims=True) - kept]


def there_and_back(order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Switches the inputs on one by one, and then off in the same order, which is exact for pairwise effects."""
    on = np.arange(len(order))[:, None] > order
    kept = np.concatenate([on, ~on])
    change = kept.astype(float) - np.roll(kept, 1, axis=0)
    return kept, (change - np.roll(change, -1, axis=0)) / 2
