"""Explaining a model with the best method that truly adds up to its risks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from generator.models.inputs import batches
from generator.models.model import Model
from generator.models.protocols import Explainer, Unit
from generator.stats.sorting import stable_order

TOLERANCE = 1e-4
# Trees share more work in a large batch.
CELLS_A_BATCH = 20_000_000
# More values than this are kept to seven digits, in half the memory.
MOST_DOUBLES = 50_000_000


@dataclass(frozen=True)
class Explanation:
    """SHAP values. For each row, `baseline` plus the row of `values` is its risk, in `unit`; or both are NaN."""

    unit: Unit
    baseline: np.ndarray
    values: np.ndarray
    method: str


def explain(model: Model, priority: np.ndarray) -> Explanation:
    """Where the method is too slow for every row, those of the highest `priority` are explained."""
    assert model.predictor is not None
    scored = np.flatnonzero(~np.isnan(model.scores))
    scored = scored[stable_order(-priority[scored])]
    explainers = model.predictor.explainers(model.typical)
    # Very deep trees make the exact method so slow that running the model as a black box explains far more patients.
    reach = min(explainers[-1].most_rows, len(scored))
    width = 1 + len(model.parts)
    everyone = np.empty((width, len(model.cohort)), np.float32 if width * len(model.cohort) > MOST_DOUBLES else float)
    for explainer in (explainer for explainer in explainers if explainer.most_rows >= reach / 4):
        everyone.fill(np.nan)
        rows = np.sort(scored[: int(min(explainer.most_rows, len(scored)))])
        add_up = [_fill(everyone, explainer, model, rows[part]) for part in batches(len(rows), width, CELLS_A_BATCH)]
        if all(add_up):
            break
    return Explanation(explainer.unit, everyone[0].astype(float), everyone[1:].T, explainer.method)


def _fill(everyone: np.ndarray, explainer: Explainer, model: Model, rows: np.ndarray) -> bool:
    """Writes the baseline and values of those rows that add up, and says whether all do."""
    baselines, values = explainer.explain(np.asarray(model.matrix.take(rows)))
    totals = baselines + values.sum(axis=1, dtype=float)
    adds_up = np.abs((expit(totals) if explainer.unit == "log-odds" else totals) - model.scores[rows]) <= TOLERANCE
    everyone[0, rows], everyone[1:, rows] = baselines, values.T
    everyone[:, rows[~adds_up]] = np.nan
    return bool(adds_up.all())
