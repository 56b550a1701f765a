"""CPU time for SHAP values: ours beside `shap` and woodelf-explainer, on the same model and rows.

Each time includes reading the model's trees. `shap` works row by row, so it is timed on fewer rows and scaled.
"""

import json
import pickle
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

from benchmarks.peers import run_peer
from benchmarks.studies import GROUPS, NOT_INPUTS, Shape, table
from benchmarks.timing import timed
from generator.models.estimators import Estimator
from generator.models.explain.black_box import background_of, black_box
from generator.models.explain.explanation import CELLS_A_BATCH
from generator.models.inputs import batches
from generator.models.train.learners import DEFAULTS
from generator.models.train.xgboost_training import BoostedTrees

TRAINING_ROWS = 20_000
COMPLETE_INPUTS = ("age", "conditions", "admissions", "stay", "deprivation")


@dataclass(frozen=True)
class Trial:
    name: str
    train: Callable[[np.ndarray, np.ndarray, list[str]], Any]
    rows_for_shap: int
    rows: int = 100_000
    wide: bool = False
    inputs: tuple[str, ...] = ()


def boosted(trees: int, depth: int, *, categories: bool = False) -> Callable[..., xgboost.Booster]:
    def train(matrix: np.ndarray, outcome: np.ndarray, kinds: list[str]) -> xgboost.Booster:
        settings = DEFAULTS["xgboost"] | {"n_estimators": trees, "max_depth": depth, "n_jobs": 1}
        own = {"feature_types": kinds, "enable_categorical": True} if categories else {}
        return xgboost.XGBClassifier(**settings, **own).fit(matrix, outcome).get_booster()

    return train


def forest(matrix: np.ndarray, outcome: np.ndarray, kinds: list[str]) -> RandomForestClassifier:
    settings = DEFAULTS["forest"] | {"n_estimators": 20, "max_samples": 10_000, "random_state": 0}
    return RandomForestClassifier(**settings).fit(matrix, outcome)


TRIALS = (
    Trial("200 trees of depth 4, 11 inputs with gaps", boosted(200, 4), 10_000),
    Trial("The same, with native categories", boosted(200, 4, categories=True), 4_000),
    Trial("The same, 197 inputs", boosted(200, 4), 2_000, wide=True),
    Trial("20 trees of depth 8", boosted(20, 8), 2_000),
    Trial("A forest of 20 trees of depth 8", forest, 2_000),
    Trial(
        "A black box with 5 inputs, 2,000 rows",
        lambda matrix, outcome, kinds: GaussianNB().fit(matrix, outcome),
        rows_for_shap=500,
        rows=2_000,
        inputs=COMPLETE_INPUTS,
    ),
    # Each tool samples its own orders, so their values agree only as far as the model's effects are pairwise.
    Trial(
        "A black box with 8 inputs, by permutation, 2,000 rows",
        lambda matrix, outcome, kinds: GaussianNB().fit(matrix, outcome),
        rows_for_shap=500,
        rows=2_000,
        inputs=(*COMPLETE_INPUTS, *GROUPS)[:8],
    ),
    Trial(
        "Logistic regression with 5 inputs",
        lambda matrix, outcome, kinds: LogisticRegression().fit(matrix, outcome),
        rows_for_shap=100_000,
        inputs=COMPLETE_INPUTS,
    ),
)


def ours(model: Any, matrix: np.ndarray) -> np.ndarray:
    if isinstance(model, xgboost.Booster):
        explainer = BoostedTrees(model).explainers(matrix[:1])[0]
    else:
        exact = Estimator(model).explainer(background_of(matrix))
        explainer = exact or black_box(lambda rows: model.predict_proba(rows)[:, 1], matrix)
    return np.concatenate([explainer.explain(matrix[rows])[1] for rows in batches(*matrix.shape, CELLS_A_BATCH)])


def compare(trial: Trial, folder: Path) -> None:
    rows = table(Shape(trial.rows, wide=trial.wide))
    inputs = rows[list(trial.inputs) or [name for name in rows if name not in NOT_INPUTS]]
    kinds = ["c" if isinstance(dtype, pd.CategoricalDtype) else "q" for dtype in inputs.dtypes]
    columns = (
        inputs[name].cat.codes if kind == "c" else inputs[name] for name, kind in zip(inputs, kinds, strict=True)
    )
    # Single precision, so that no tool can round a value to the other side of a cut.
    matrix = np.column_stack(list(columns)).astype(np.float32).astype(float)
    model = trial.train(matrix[:TRAINING_ROWS], rows["readmitted"].to_numpy()[:TRAINING_ROWS], kinds)
    cost, values = timed(lambda: ours(model, matrix))
    print(f"{trial.name}\n  clinaudit {cost.cpu:7.3f} s")

    (folder / "model.pickle").write_bytes(pickle.dumps(model))
    np.save(folder / "rows.npy", matrix)
    np.save(folder / "background.npy", background_of(matrix))
    counts = {"shap": trial.rows_for_shap} | ({} if trial.inputs else {"woodelf": trial.rows})
    for tool, answer in run_peer("shap_values", folder, json.dumps(counts))[1].items():
        if isinstance(answer, str):
            print(f"  {tool:9} cannot: {answer}")
            continue
        count = counts[tool]
        seconds, difference = (
            answer * trial.rows / count,
            np.abs(np.load(folder / f"{tool}.npy") - values[:count]).max(),
        )
        scaled = f" (scaled from {count:,} rows)" if count < trial.rows else ""
        print(f"  {tool:9} {seconds:7.3f} s{scaled}: {seconds / cost.cpu:.1f} times as long; within {difference:.0e}")


def main() -> None:
    """Arguments choose trials by their number, from 0."""
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        for trial in [TRIALS[int(number)] for number in sys.argv[1:]] or TRIALS:
            compare(trial, Path(folder))


if __name__ == "__main__":
    main()
