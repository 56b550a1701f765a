"""The LSTM against XGBoost on PhysioNet 2012, paired on the same stays.

`python -m benchmarks.lstm FOLDER` takes the folder with set-a.tar.gz and Outcomes-a.txt, and about three CPU minutes.
The LSTM's defaults were chosen within the example study's training half, so only stays of the other half are judged.

XGBoost ranks better at every seed: an AUROC of 0.85 against 0.82 to 0.84 from 2,000 stays, and 0.86 to 0.87 against
0.84 from 3,500. The LSTM's observed ÷ expected is nearer 1, partly because these trees are deeper than those of
data/physionet2012.toml. An LSTM takes 4 to 10 CPU seconds to fit, and XGBoost under half a second.
"""

import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

import generator
from generator.models.model import Model
from generator.stats.calibration import calibration_slope, log_odds
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Z95
from generator.stats.ranking import Ranking, auroc_influence

STUDY = Path(__file__).parents[1] / "data" / "physionet2012-lstm.toml"
REPEATS, FOLDS = 3, 4


def main(folder: str) -> None:
    study = tomllib.loads(STUDY.read_text("utf-8"))
    study["data"]["path"] = folder
    models = generator.audit(study, jobs=1)._context.models
    lstm, boosted, results = models["lstm"], models["chart"], []
    judged = np.flatnonzero(lstm.evaluated)
    for folds in (1, FOLDS):
        for seed in range(REPEATS):
            parts = np.array_split(np.random.default_rng(seed).permutation(judged), folds)
            outcome = lstm.outcome.values[np.concatenate(parts)]
            ours, theirs = (_measured(outcome, *_out_of_fold(model, parts, seed)) for model in (lstm, boosted))
            gap = ours["auroc"] - theirs["auroc"]
            # DeLong's paired interval.
            reach = Z95 * np.linalg.norm(ours.pop("influence") - theirs.pop("influence"))
            results.append(
                {"trained_on": len(lstm.outcome.values) - len(parts[0]), "seed": seed}
                | {f"{name}_{side}": own[name] for name in ours for side, own in (("lstm", ours), ("xgb", theirs))}
                | {"gap": gap, "low": gap - reach, "high": gap + reach}
            )
    print(f"{len(judged):,} stays judged, with {lstm.outcome.values[judged].sum():,.0f} deaths")
    print(pd.DataFrame(results).round(3).to_string(index=False))


def _out_of_fold(model: Model, parts: list[np.ndarray], seed: int) -> tuple[np.ndarray, float]:
    """Each part's risks from a model trained on every other stay, and the CPU seconds of one fit."""
    assert model.learner is not None
    risks, seconds = [], 0.0
    for part in parts:
        rows, start = np.setdiff1d(np.flatnonzero(model.outcome.known), part), time.process_time()
        predictor = model.learner.fit(model.matrix[rows], model.outcome.values[rows], model.cohort.weights[rows], seed)
        seconds += time.process_time() - start
        risks.append(predictor.predict(model.matrix[part]))
    return np.concatenate(risks), seconds / len(parts)


def _measured(outcome: np.ndarray, risk: np.ndarray, seconds: float) -> dict:
    cells = GroupedRows(np.zeros(len(risk), dtype=np.intp), 1, np.ones(len(risk)))
    area, influence = auroc_influence(Ranking.of(cells, np.unique(risk, return_inverse=True)[1]), outcome)
    return {
        "auroc": area[0],
        "influence": influence,
        "brier": np.mean((risk - outcome) ** 2),
        "slope": calibration_slope(cells, outcome, log_odds(risk)).value[0],
        "observed_to_expected": outcome.sum() / risk.sum(),
        "fit_seconds": seconds,
    }


if __name__ == "__main__":
    main(*sys.argv[1:])
