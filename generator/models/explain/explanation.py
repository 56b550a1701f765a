"""Explaining a model with the best method that truly adds up to its risks.

Values are summed back from one-hot and indicator columns to the inputs. Boosted trees and linear models are explained
in log-odds, and forests, single trees and black boxes in probability. The black boxes are calibrated models, those of
three or more classes, pipelines that mix inputs, histogram boosting with categories of its own, LightGBM's linear
trees, and CatBoost with text features. CatBoost works out its own values for symmetric trees; for its others, those of
CatBoost 1.2 do not add up, so ours are used.

How many rows a slow method explains comes from the model's size and not from a clock, so every build agrees: about
12,000 for a quick black box of 6 inputs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from generator.memory import array_in_file, release_files
from generator.models.inputs import batches
from generator.models.model import Model
from generator.models.protocols import Explainer, Unit
from generator.stats.sorting import stable_order

TOLERANCE = 1e-4
# Even the slowest method explains this many rows.
FEWEST_ROWS = 200
# Trees share more work in a large batch.
CELLS_A_BATCH = 20_000_000
# More values than this are kept to seven digits, and in a file.
MOST_DOUBLES = 50_000_000


@dataclass(frozen=True)
class Explanation:
    """For each row, `baseline` plus its SHAP `values` is its risk, in `unit`. Both are NaN if it is unexplained."""

    unit: Unit
    baseline: np.ndarray
    values: np.ndarray
    method: str


def explain(model: Model, priority: np.ndarray) -> Explanation:
    """Explains every scored row or, where the method is too slow for that, those of the highest `priority`."""
    assert model.predictor is not None
    scored = np.flatnonzero(~np.isnan(model.scores))
    scored = scored[stable_order(-priority[scored])]
    explainers = model.predictor.explainers(model.typical)
    counts = [int(min(max(round(explainer.most_rows, -2), FEWEST_ROWS), len(scored))) for explainer in explainers]
    width = 1 + len(model.parts)
    shape = width, len(model.cohort)
    result = array_in_file(shape, np.float32) if width * len(model.cohort) > MOST_DOUBLES else np.empty(shape)
    for explainer, count in zip(explainers, counts, strict=True):
        # Very deep trees make the exact method so slow that the black-box one explains far more patients.
        if count < counts[-1] / 4:
            continue
        result.fill(np.nan)
        rows = np.sort(scored[:count])
        add_up = [_fill(result, explainer, model, rows[part]) for part in batches(count, width, CELLS_A_BATCH)]
        if all(add_up):
            break
    return Explanation(explainer.unit, result[0].astype(float), result[1:].T, explainer.method)


def _fill(result: np.ndarray, explainer: Explainer, model: Model, rows: np.ndarray) -> bool:
    """Writes the baseline and values of those rows that add up, and returns whether all do."""
    release_files()
    baselines, values = explainer.explain(np.asarray(model.matrix.take(rows)))
    totals = baselines + values.sum(axis=1, dtype=float)
    adds_up = np.abs((expit(totals) if explainer.unit == Unit.LOG_ODDS else totals) - model.scores[rows]) <= TOLERANCE
    result[0, rows], result[1:, rows] = baselines, values.T
    result[:, rows[~adds_up]] = np.nan
    return bool(adds_up.all())
