"""How often the training-data audit gives each advice, on cohorts where the right advice is known.

docs/methods/audits.md has the counts. In the 130 cohorts with no difference, the 95% interval of the training value
held zero every time for AUROC, average precision and Brier score, whose intervals err on the wide side, and 123 times
for mean risk and observed ÷ expected. In the demo, Black patients have extra risk that only their own data can teach,
and the advice was to recruit them on 20 of 20 seeds.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import generator
from benchmarks.demo_cohort import demo

CASES = ("no difference", "own mechanism", "noisier inputs", "noisier outcome", "no difference, repeats")
FEATURES = ["a", "b", "c", "d"]
# Learner, draws a mix and cohorts. Fewer draws than the default make the intervals a little wider.
RUNS = (("logistic", 20, 50), ("xgboost", 10, 15))
FIRST_SEED = 1000  # the rules for advice were settled on lower seeds
DEMO_SEEDS, DEMO_DRAWS = 20, 10


def planted(case: str, seed: int, size: int = 10_000) -> pd.DataFrame:
    """A fifth of the patients are in the group "Few". The case says how their outcome arises."""
    random = np.random.default_rng([seed, CASES.index(case)])
    inputs, few = random.normal(size=(size, len(FEATURES))), random.random(size) < 0.2
    effects = [0, 0.6, 0, 1.2] if case == "own mechanism" else [1.2, 0.6, 0, 0]
    log_odds = np.where(few, inputs @ effects, inputs @ [1.2, 0.6, 0, 0]) - 1.1
    if case == "noisier inputs":
        inputs[few] += random.normal(0, 1.5, (few.sum(), len(FEATURES)))
    event = random.random(size) < expit(log_odds)
    if case == "noisier outcome":
        event ^= few & (random.random(size) < 0.2)
    table = pd.DataFrame(inputs, columns=FEATURES)
    table = table.assign(group=np.where(few, "Few", "Many"), event=event)
    if case.endswith("repeats"):
        # The worst case for intervals that count rows: four copies of each record, with uneven weights.
        table = table[: size // 4].assign(person=range(size // 4), weight=random.lognormal(0, 0.5, size // 4))
        return pd.concat([table] * 4, ignore_index=True)
    return table


def planted_study(learner: str, seed: int, **settings: Any) -> dict[str, Any]:
    return {
        "seed": seed,
        "data": {"sensitivity": "open"},
        "groups": {"group": {}},
        "outcomes": {"event": {}},
        "models": {"m": {"outcome": "event", "train": learner, "features": FEATURES}},
        "training_data": settings,
    }


def summary(report: generator.Report) -> dict[str, Any]:
    advice, value = report.tables["training_advice"].iloc[0], report.tables["training_value"]
    own = value[(value["data_from"] == value["group"]) & (value["patients"] == value["group"])]
    covered = {f"{row.metric} covers 0": row.low <= 0 <= row.high for row in own.itertuples()}
    return {"advice": f"{advice['advice']} {advice['recruit'] or advice['behind']}".strip(), **covered}


def trial(learner: str, draws: int, case: str, seed: int) -> dict[str, Any]:
    study, table = planted_study(learner, seed, draws=draws), planted(case, seed)
    if "person" in table:
        study["data"] |= {"patient": "person", "weight": "weight"}
    return summary(generator.audit(study, data=table, jobs=1))


def show(title: str, results: list[dict[str, Any]], *, coverage: bool = False) -> None:
    table = pd.DataFrame(results)
    print(f"{title}: {table['advice'].value_counts().to_dict()}", flush=True)
    if coverage:
        print(f"  {table.drop(columns='advice').sum().to_dict()}", flush=True)


def main() -> None:
    studies = [demo(seed, ["readmission"]) | {"training_data": {"draws": DEMO_DRAWS}} for seed in range(DEMO_SEEDS)]
    show(f"The demo, {DEMO_SEEDS} seeds", [summary(generator.audit(study, jobs=1)) for study in studies])
    for learner, draws, cohorts in RUNS:
        for case in CASES:
            results = [trial(learner, draws, case, seed) for seed in range(FIRST_SEED, FIRST_SEED + cohorts)]
            show(f"{learner}, {case}, {cohorts} cohorts", results, coverage="no difference" in case)


if __name__ == "__main__":
    main()
