"""How often pooled answers are right, from six hospitals' public editions. It prints the figures of docs/pooling.md.

python -m benchmarks.pooling [SEED [AUDITS [SYSTEMS]]]
"""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import generator
from benchmarks.planted_cohorts import GROUP, MODEL, Planted, Simulated
from generator.audits.cohort_summary import ModelFacts
from generator.audits.performance import MetricRow
from generator.core.conclusions import Answer, GroupAnswer
from generator.disclosure import excerpt
from generator.manifest import Manifest
from generator.pooling import Pool, pool
from generator.pooling.hospitals import ALL, Hospital

HOSPITALS, PATIENTS = 6, 1300
PUBLISHED_SEED = 2027


@dataclass(frozen=True)
class Scenario:
    """`mean` is that of the true log-odds. Each hospital's differs from it, with a standard deviation of 0.2."""

    name: str
    shift: float = 0.0
    mean: float = -1.1
    group: str = GROUP

    def draw(self, random: np.random.Generator) -> pd.DataFrame:
        patients = Simulated(mean=self.mean + random.normal(0, 0.2))
        table = patients(PATIENTS, random)
        return table.assign(score=expit(logit(table["risk"]) - self.shift * (table["race"] == self.group)))


SCENARIOS = (
    Scenario("No fault"),
    Scenario("A shift of 0.45", 0.45),
    Scenario("A shift of 0.6 in a group of 6%", 0.6, group="Asian"),
    Scenario("No fault; a 6% outcome, so figures are hidden", mean=-3.25),
)


def study_of(table: pd.DataFrame) -> dict[str, Any]:
    study = Planted().study(table)
    return {name: study[name] for name in ("groups", "outcomes", "models")} | {"site": {"pages": []}}


def published(organisation: str, table: pd.DataFrame, **settings: Any) -> Hospital:
    """Audits the rows, and keeps only what their public edition holds."""
    context = generator.audit(study_of(table) | settings, data=table, jobs=1).tables
    edition = excerpt(context, (GroupAnswer, MetricRow, ModelFacts))
    tables = (edition.tables[name] for name in ("answers", "metrics", "models"))
    return Hospital(organisation, MODEL, Manifest(edition.kind, edition.provenance, {}), *tables)


def measured(pooled: Pool, joined: pd.DataFrame, scenario: Scenario) -> dict[str, Any]:
    target, shift = ("race", scenario.group), scenario.shift
    found = {key for key, own in pooled.answers.items() if own.is_finding}
    planted = pooled.answers[target]
    low, high = planted.evidence.shift.limits()
    error = abs(pooled.metrics[ALL]["auroc"].estimate - roc_auc_score(joined["event"], joined["score"]))
    return {
        "found": target in found,
        "a problem": planted.answer == Answer.PROBLEM,
        "found by one hospital": len(planted.evidence.own_findings) / HOSPITALS,
        "clear": planted.answer == Answer.CLEAR,
        "false alarm": bool(found - {target} if shift else found),
        "90% interval holds the shift": low <= shift <= high,
        "mean shift": planted.evidence.shift.value,
        "hospitals said to differ": planted.hospitals_differ,
        "AUROC within 0.01": error <= 0.01,
        "mean error of AUROC": error,
    }


def audited(scenario: Scenario, count: int, random: np.random.Generator) -> dict[Hospital, pd.DataFrame]:
    tables = [scenario.draw(random) for _ in range(count)]
    return {published(f"Hospital {number}", table): table for number, table in enumerate(tables)}


def rates(
    scenario: Scenario, audits: dict[Hospital, pd.DataFrame], systems: int, random: np.random.Generator
) -> pd.Series:
    """An audit costs far more than pooling does, so each system is a random six of the same audits."""
    hospitals, rows = list(audits), []
    for _ in range(systems):
        chosen = [hospitals[place] for place in random.choice(len(hospitals), HOSPITALS, replace=False)]
        rows.append(measured(pool(chosen), pd.concat([audits[own] for own in chosen]), scenario))
    return pd.DataFrame(rows).mean()


def main(seed: int = PUBLISHED_SEED, audits: int = 240, systems: int = 400) -> None:
    for number, scenario in enumerate(SCENARIOS):
        random = np.random.default_rng([seed, number])
        figures = rates(scenario, audited(scenario, audits, random), systems, random)
        print(f"{scenario.name}\n{figures.round(4).to_string()}\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
