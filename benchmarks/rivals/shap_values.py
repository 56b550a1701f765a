"""FOLDER COUNTS: each tool explains so many rows of the model there. Imports and a first small call are not timed."""

import json
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import timed

MOST_INPUTS_FOR_EXACT = 6


def explainer(tool: str, model: Any, folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    import shap
    import xgboost

    if tool == "woodelf":
        from woodelf import WoodelfExplainer

        names = [f"f{place}" for place in range(np.load(folder / "rows.npy", mmap_mode="r").shape[1])]
        # Of a forest it explains the first class, whose values are the second's with the sign changed.
        sign = 1 if isinstance(model, xgboost.Booster) else -1
        return lambda rows: sign * WoodelfExplainer(model).shap_values(pd.DataFrame(rows, columns=names), verbose=False)
    if isinstance(model, xgboost.Booster):
        kinds = {"feature_types": model.feature_types, "enable_categorical": True, "nthread": 1}
        return lambda rows: shap.TreeExplainer(model).shap_values(
            xgboost.DMatrix(rows, **kinds), check_additivity=False
        )
    if hasattr(model, "estimators_"):
        return lambda rows: shap.TreeExplainer(model).shap_values(rows, check_additivity=False)[:, :, 1]
    background = np.load(folder / "background.npy")
    if hasattr(model, "coef_"):
        return lambda rows: shap.LinearExplainer(model, background).shap_values(rows)
    width = background.shape[1]
    if width <= MOST_INPUTS_FOR_EXACT:
        exact = shap.ExactExplainer(lambda rows: model.predict_proba(rows)[:, 1], background)
        return lambda rows: exact(rows, silent=True).values
    # One order, forwards and back, makes as many predictions as clinaudit does.
    sampled = shap.PermutationExplainer(lambda rows: model.predict_proba(rows)[:, 1], background, seed=0)
    return lambda rows: sampled(rows, max_evals=2 * width + 1, silent=True).values


if __name__ == "__main__":
    folder, answers = Path(sys.argv[1]), {}
    model, rows = pickle.loads((folder / "model.pickle").read_bytes()), np.load(folder / "rows.npy")
    for tool, count in json.loads(sys.argv[2]).items():
        explain = explainer(tool, model, folder)
        try:
            explain(rows[:2])
            cost, values = timed(lambda: explain(rows[:count]))  # noqa: B023
        except Exception as error:  # A tool may not support this model.
            answers[tool] = f"{type(error).__name__}: {error}"[:80]
        else:
            np.save(folder / f"{tool}.npy", np.asarray(values))
            answers[tool] = cost.cpu
    print(json.dumps(answers))
