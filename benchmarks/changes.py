"""How often does `diff` say that a measure moved beyond chance, when nothing did and when something was planted?

python -m benchmarks.changes [ROUNDS]

The percentage of pairs of audits in which any measure was reported as moved, by the editions compared:

    Scenario                             Rows  Rounds  AUROC fell  Exact  Public  Mixed  AUROC itself
    No change                             500      80      -0.001    0.0     0.0    0.0           0.0
    No change                           5,000      80       0.001    3.8     0.0    0.0           0.0
    No change                          30,000      40       0.000    2.5     2.5    2.5           2.5
    No change; half shared              5,000      80       0.000    0.0     0.0    0.0           0.0
    No change; three stays a patient    5,000      80       0.000    1.2     0.0    0.0           0.0
    Noisier scores                      5,000      40       0.043  100.0   100.0  100.0          92.5
    Noisier; the same patients          5,000      40       0.044  100.0   100.0  100.0         100.0
    Slightly noisier                    5,000      40       0.021   75.0    55.0   60.0           5.0
    Slightly noisier; same patients     5,000      40       0.021   92.5    75.0   92.5           0.0
    One group's log-odds 0.3 lower      5,000      40       0.002  100.0    67.5   97.5           0.0
"""

import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import generator
from generator.audits.changes.measures import moved_measures
from generator.audits.changes.snapshot import Snapshot
from generator.audits.cohort_summary import GroupSize
from generator.audits.performance import MetricRow
from generator.disclosure import suppressor_of
from tests.cohorts import patients, study

STUDY = study(data={"patient": "person"})
EDITIONS = {"Exact": ("open", "open"), "Public": ("public", "public"), "Mixed": ("public", "open")}


@dataclass(frozen=True)
class Scenario:
    """`shared` is the share of the patients who are in both audits. The rest describe the later model."""

    name: str
    size: int
    shared: float = 0.0
    stays: int = 1
    noise: float = 0.0
    black_lowered_by: float = 0.0


SCENARIOS = (
    Scenario("No change", 500),
    Scenario("No change", 5_000),
    Scenario("No change", 30_000),
    Scenario("No change; half of the patients shared", 5_000, shared=0.5),
    Scenario("No change; three stays a patient", 5_000, stays=3),
    Scenario("Noisier scores", 5_000, noise=0.7),
    Scenario("Noisier scores; the same patients", 5_000, shared=1, noise=0.7),
    Scenario("Slightly noisier scores", 5_000, noise=0.45),
    Scenario("Slightly noisier scores; the same patients", 5_000, shared=1, noise=0.45),
    Scenario("Black patients' log-odds lowered by 0.3", 5_000, black_lowered_by=0.3),
)


def snapshots(table: pd.DataFrame) -> dict[str, Snapshot]:
    """Both editions of what the test reads."""
    case = generator.audit(STUDY, data=table, jobs=1)._context
    shown = {"open": case.__getitem__, "public": suppressor_of(case).public}
    return {kind: Snapshot(kind, None, {own: shown[kind](own) for own in (GroupSize, MetricRow)}) for kind in shown}


@cache
def earlier(size: int, stays: int, seed: int) -> dict[str, Snapshot]:
    return snapshots(two_cohorts(Scenario("", size, stays=stays), seed)[0])


def two_cohorts(scenario: Scenario, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    people = scenario.size // scenario.stays
    pool = patients(2 * people, seed).rename(columns={"id": "person"})
    start = round(people * (1 - scenario.shared))
    old, new = pool[:people], pool[start : start + people]
    shift = np.random.default_rng([seed, 2]).normal(0, scenario.noise, people)
    new = new.assign(score=expit(logit(new.score) + shift - scenario.black_lowered_by * (new.race == "Black")))
    # A patient's stays are copies, which is the most that they could depend on each other.
    first, second = (
        pd.concat([side] * scenario.stays, ignore_index=True).reset_index(names="id") for side in (old, new)
    )
    return first, second


def main(rounds: int) -> None:
    print(f"| Scenario | Rows | Rounds | Fall in AUROC | {' | '.join(EDITIONS)} | AUROC itself, exact |")
    for scenario in SCENARIOS:
        planted = scenario.noise or scenario.black_lowered_by
        count, results = rounds // 2 if planted or scenario.size > 10_000 else rounds, []
        for seed in range(count):
            old, new = earlier(scenario.size, scenario.stays, seed), snapshots(two_cohorts(scenario, seed)[1])
            found = [pd.DataFrame(moved_measures(old[then], new[now])) for then, now in EDITIONS.values()]
            auroc = found[0].query("metric == 'auroc' and level == 'all'").iloc[0]
            alarms = [(rows["p_adjusted"] < 0.05).any() for rows in found]
            results.append([auroc["old"] - auroc["new"], *alarms, auroc["p_adjusted"] < 0.05])
        fall, *shares = np.mean(results, axis=0)
        figures = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {scenario.name} | {scenario.size:,} | {count} | {fall:z.3f} | {figures} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 80)
