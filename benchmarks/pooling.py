"""How often pooled answers are right, from six hospitals' public editions, for docs/methods/pooling.md.

python -m benchmarks.pooling [SEED [AUDITS [SYSTEMS]]]
"""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import generator
from benchmarks.planted_cohorts import GROUP, MODEL, Planted, Simulated
from generator.audits.cohort_summary import GroupSize, ModelFacts
from generator.audits.performance import MetricRow
from generator.core.conclusions import Answer, GroupAnswer
from generator.disclosure import excerpt
from generator.manifest import Manifest
from generator.pooling import Pool, pool
from generator.pooling.hospitals import ALL, Hospital

HOSPITALS, PATIENTS = 6, 1300
PUBLISHED_SEED = 2027
Audits = dict[Hospital, pd.DataFrame]


@dataclass(frozen=True)
class Scenario:
    """`mean` is that of the true log-odds. Each hospital's differs from it, with a standard deviation of 0.2.

    The group's scores are lowered by `shift`, or else `shuffled`. With `at_one`, the other five hospitals are sound.
    """

    name: str
    shift: float = 0.0
    mean: float = -1.1
    group: str = GROUP
    shuffled: bool = False
    at_one: bool = False

    def draw(self, random: np.random.Generator) -> pd.DataFrame:
        table = Simulated(mean=self.mean + random.normal(0, 0.2))(PATIENTS, random)
        inside = table["race"] == self.group
        score = expit(logit(table["risk"].to_numpy()) - self.shift * inside.to_numpy())
        if self.shuffled:
            score[inside] = random.permutation(score[inside])
        return table.assign(score=score, true_score=table["risk"])


SCENARIOS = (
    Scenario("No fault"),
    Scenario("A shift of 0.45", 0.45),
    Scenario("A shift of 0.6 in a group of 6%", 0.6, group="Asian"),
    Scenario("No fault; a 6% outcome, so figures are hidden", mean=-3.25),
    Scenario("A shift of 0.9 at one hospital", 0.9, at_one=True),
    Scenario("Shuffled scores in a group of 6%", group="Asian", shuffled=True),
)


def study_of(table: pd.DataFrame) -> dict[str, Any]:
    study = Planted().study(table)
    return {name: study[name] for name in ("groups", "outcomes", "models")} | {"site": {"pages": []}}


def published(organisation: str, table: pd.DataFrame, **settings: Any) -> Hospital:
    """Audits the rows, and keeps only what their public edition holds."""
    context = generator.audit(study_of(table) | settings, data=table, jobs=1).tables
    edition = excerpt(context, (GroupAnswer, MetricRow, ModelFacts, GroupSize))
    tables = (edition.tables[name] for name in ("answers", "metrics", "models", "groups"))
    return Hospital(organisation, MODEL, Manifest(edition.kind, edition.provenance, {}), *tables)


def measured(pooled: Pool, tables: list[pd.DataFrame], scenario: Scenario) -> dict[str, Any]:
    target, shift, joined = ("race", scenario.group), scenario.shift, pd.concat(tables)
    found = {key for key, own in pooled.answers.items() if own.is_finding}
    planted = pooled.answers[target]
    low, high = planted.evidence.limits
    error = abs(pooled.metrics[ALL]["auroc"].estimate - roc_auc_score(joined["event"], joined["score"]))
    missed = np.mean([Planted().truth(table)["missed"] for table in tables])
    named = {*planted.found_at, planted.apart, *(own.organisation for own in planted.evidence.own_findings)}
    return {
        "found": target in found,
        "found, and told as shared": target in found and not planted.is_confined,
        "found by one hospital": len(planted.evidence.own_findings) / HOSPITALS,
        "first hospital named": pooled.organisations[0] in named,
        "clear": planted.answer == Answer.CLEAR,
        "false alarm": bool(found - {target} if shift or scenario.shuffled else found),
        "has a shift": not np.isnan(low),
        "90% interval holds the shift": np.nan if np.isnan(low) else float(low <= shift <= high),
        "mean shift": planted.evidence.shift.value,
        "mean of the published shifts": pd.Series([own.interval[0] for own in planted.evidence.hospitals]).mean(),
        "more cases missed than the bound": scenario.group == GROUP and missed > planted.evidence.missed_at_most,
        "hospitals said to differ": planted.hospitals_differ,
        "AUROC within 0.01": error <= 0.01,
        "mean error of AUROC": error,
    }


def audited(scenario: Scenario, count: int, random: np.random.Generator) -> Audits:
    tables = [scenario.draw(random) for _ in range(count)]
    return {published(f"{scenario.name} {number}", table): table for number, table in enumerate(tables)}


def rates(scenario: Scenario, own: Audits, sound: Audits, systems: int, random: np.random.Generator) -> pd.Series:
    """An audit costs far more than pooling does, so each system is a random six of the same audits."""

    def some(audits: Audits, count: int) -> list[Hospital]:
        return [list(audits)[place] for place in random.choice(len(audits), count, replace=False)]

    rows, tables = [], own | sound
    for _ in range(systems):
        chosen = some(own, 1) + some(sound, HOSPITALS - 1) if scenario.at_one else some(own, HOSPITALS)
        rows.append(measured(pool(chosen), [tables[hospital] for hospital in chosen], scenario))
    joined = pd.concat(own.values())
    terms = np.column_stack([joined["race"] == scenario.group, logit(joined["score"]), np.ones(len(joined))])
    exact = sm.Logit(joined["event"].to_numpy(), terms.astype(float)).fit(disp=0).params[0]
    return pd.DataFrame(rows).assign(**{"shift in all the scenario's rows": exact}).mean()


def main(seed: int = PUBLISHED_SEED, audits: int = 180, systems: int = 200) -> None:
    sound: Audits = {}
    for number, scenario in enumerate(SCENARIOS):
        random = np.random.default_rng([seed, number])
        own = audited(scenario, audits // 3 if scenario.at_one or scenario.shuffled else audits, random)
        sound = sound or own
        print(f"{scenario.name}\n{rates(scenario, own, sound, systems, random).round(4).to_string()}\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
