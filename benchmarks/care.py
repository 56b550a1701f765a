"""Cohorts in which care follows the flag, and the column that records it is given to the audit."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import planted_scoring as judged
from benchmarks.error_rates_cohorts import FLAGGED
from benchmarks.error_rates_scoring import Measure, Tables
from benchmarks.planted_cohorts import GROUP, MODEL, Planted, Random, Shift


@dataclass(frozen=True)
class Programme:
    """A call halves the risk. It reaches these shares of the flagged White patients, other flagged ones and the rest.

    With `since`, it begins on that day. The column `uncalled` keeps each outcome as it would have been.
    """

    planted: Planted
    white: float
    others: float
    unflagged: float = 0.03
    since: str = ""

    def draw(self, patients: int, random: Random) -> pd.DataFrame:
        table = self.planted.draw(patients, random)
        flagged = table["score"] > table["score"].quantile(1 - FLAGGED)
        chance = np.where(flagged, np.where(table["race"] == "White", self.white, self.others), self.unflagged)
        called = (random.random(len(table)) < chance) & (table["day"] >= self.since if self.since else True)
        prevented = called & (random.random(len(table)) < 0.5)
        return table.assign(called=called * 1, uncalled=table["event"], event=table["event"] * ~prevented)

    def study(self, table: pd.DataFrame) -> dict[str, Any]:
        study = self.planted.study(table)
        return study | {"data": study["data"] | {"treated": "called"}, "site": {"pages": ["drift", "care"]}}

    def truth(self, table: pd.DataFrame) -> dict[str, float]:
        """Each figure is that of the cohort's own true risks, which no care has changed."""
        risk, flagged = table["risk"], table["score"] > table["score"].quantile(1 - FLAGGED)
        by_score = risk.to_numpy()[np.argsort(table["score"].to_numpy())]
        others_below = np.cumsum(1 - by_score) - (1 - by_score) / 2
        return self.planted.truth(table) | {
            "prevalence": risk.mean(),
            "sensitivity": risk[flagged].sum() / risk.sum(),
            "ppv": risk[flagged].mean(),
            "auroc": by_score @ others_below / (risk.sum() * (1 - risk).sum()),
            "observed_to_expected": risk.sum() / table["score"].sum(),
            "treated": self.others,
        }


def _covered(tables: Tables, truth: dict[str, float]) -> pd.Series:
    overall = tables["metrics"].query("attribute == 'all' and metric in @truth").set_index("metric")
    limits = pd.concat([overall, tables["care"].query("group == @GROUP").set_axis(["treated"])])
    values = pd.Series(truth)[limits.index]
    return (limits["low"] <= values) & (values <= limits["high"])


def _told(tables: Tables, query: str) -> pd.DataFrame:
    return tables["conclusions"].query(f"model == '{MODEL}' and {query}")


def _measure(name: str, happened: Any, limit: float, *, at_most: bool = True) -> Measure:
    return Measure(name, lambda tables, _: pd.Series([bool(happened(tables))], ["cohort"]), limit, at_most=at_most)


COVERED = Measure("Under care, the interval holds the figure without it", _covered, 0.93, at_most=False)
CARE_FOUND = _measure(
    "Unequal care is found",
    lambda tables: GROUP in set(_told(tables, "kind == 'unequal_care'")["group"]),
    0.9,
    at_most=False,
)
MODEL_BLAMED = _measure(
    "A sound model is blamed for what care did", lambda tables: len(_told(tables, "cause == 'model'")), 0.05
)
DRIFT = _measure(
    "A programme that works is called drift", lambda tables: len(_told(tables, "kind == 'worsened'")), 0.05
)
CLEARED_BLIND = _measure(
    "Somebody is cleared, though nearly all flagged patients were treated",
    lambda tables: (tables["answers"]["answer"] == "clear").any(),
    0.05,
)
SOUND, EVERYWHERE = (judged.ANY_PROBLEM, judged.ANY_CONCLUSION), Planted(sites=True, days=731)
USUAL = Programme(Planted(), 0.6, 0.6)
# Each has a name, a population, its patients and its measures.
SCENARIOS: tuple[tuple[Any, ...], ...] = (
    ("Treated: 60% of the flagged; sites and dates", replace(USUAL, planted=EVERYWHERE), 5000, (*SOUND, COVERED)),
    ("Treated: 80% of the flagged", Programme(Planted(), 0.8, 0.8), 5000, (*SOUND, COVERED)),
    (
        "Treated: 80% of flagged White patients, and 40% of others",
        Programme(Planted(), 0.8, 0.4),
        5000,
        (CARE_FOUND, MODEL_BLAMED, COVERED),
    ),
    (
        "Treated: 70% of the flagged, from half-way",
        Programme(EVERYWHERE, 0.7, 0.7, since="2025-02-10"),
        5000,
        (*SOUND, DRIFT),
    ),
    ("Treated: 97% of the flagged", Programme(Planted(), 0.97, 0.97), 5000, (MODEL_BLAMED, CLEARED_BLIND)),
    (
        "Treated: 60% of the flagged; a shift at the margin",
        replace(USUAL, planted=Planted(plant=Shift(np.log(1.5)))),
        5000,
        (judged.CLEARED, judged.BOUND_HOLDS),
        # Its rate lies near the target, so it has more cohorts.
        1200,
    ),
    (
        "Treated: 60% of the flagged; a shift of 0.5",
        replace(USUAL, planted=Planted(plant=Shift(0.5))),
        4000,
        (judged.FOUND, judged.BOUND_HOLDS),
    ),
)


def write(path: Path) -> None:
    """Writes the patients of data/care.toml."""
    table = Programme(EVERYWHERE, 0.75, 0.4, since="2024-07-01").draw(12_000, np.random.default_rng(0))
    path.parent.mkdir(parents=True, exist_ok=True)
    table.drop(columns=["risk", "true_score", "uncalled"]).rename(columns={"event": "readmitted"}).to_csv(
        path, index=False
    )


if __name__ == "__main__":
    write(Path(sys.argv[1]))
