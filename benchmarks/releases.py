"""What two public editions tell about the one patient by whom they differ: `python -m benchmarks.releases`.

The reader guesses that patient's race and outcome. Every threshold gives another rounded look at each race's cases and
non-cases, so the reader averages them all, and picks the count that fell the most.
"""

from itertools import product

import numpy as np
import pandas as pd

from tests.cohorts import patients
from tests.disclosure.solving import public_tables

COHORTS, SIZE = 20, 2000
MODEL = {"scores": "score", "flag": {"threshold": 0.35}}


def looks(table: pd.DataFrame) -> pd.DataFrame:
    rows = public_tables(table, "thresholds", model=MODEL)["thresholds"].query("attribute == 'race'")
    rows = rows.set_index(["group", "threshold"])
    return pd.DataFrame({1: rows.true_positives / rows.sensitivity, 0: rows.false_positives / rows.false_positive_rate})


def main() -> None:
    right = []
    for seed in range(COHORTS):
        table, random = patients(SIZE, seed), np.random.default_rng(seed)
        before = looks(table)
        for race, event in product(table.race.unique(), (0, 1)):
            gone = random.choice(table.index[(table.race == race) & (table.event == event)])
            # The log of the odds that a count fell by one, rather than stayed, up to a constant factor.
            evidence = (before - looks(table.drop(index=gone)) - 0.5).groupby("group").sum(min_count=1)
            right.append(evidence.stack(future_stack=True).idxmax() == (race, event))
    print(f"{np.mean(right):.0%} of {len(right)} guesses were right; chance gives 12.5%.")


if __name__ == "__main__":
    main()
