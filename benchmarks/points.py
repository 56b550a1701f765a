"""Cohorts with a points score on which lower is worse, and the true outcome rate at each point and in each tier."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.error_rates_scoring import Measure, Tables
from benchmarks.planted_cohorts import MODEL, Planted

MIRROR, TIERS = 35, [16, 21]


@dataclass(frozen=True)
class LowerIsWorse(Planted):
    scale: str = "points"

    def draw(self, patients: int, random: np.random.Generator) -> pd.DataFrame:
        table = super().draw(patients, random)
        return table.assign(points=MIRROR - table["score"])

    def study(self, table: pd.DataFrame) -> dict[str, Any]:
        study = super().study(table)
        study["models"][MODEL] |= {"scores": "points", "direction": "lower", "tiers": TIERS}
        return study

    def truth(self, table: pd.DataFrame) -> dict[str, Any]:
        return super().truth(table) | self._rates

    @cached_property
    def _rates(self) -> dict[str, pd.Series]:
        """The mean true risk of very many patients. It holds for every group where nothing is planted."""
        table = self.draw(300_000, np.random.default_rng(0))
        tier = 1 + sum(table["points"] <= edge for edge in TIERS)
        return {"points": table["risk"].groupby(table["points"]).mean(), "tiers": table["risk"].groupby(tier).mean()}


def _rates_covered(tables: Tables, truth: dict[str, Any]) -> pd.Series:
    covered = []
    for name, key in (("points", "score"), ("tiers", "tier")):
        rows = tables[name].dropna(subset="rate")
        holds = rows[key].map(truth[name]).between(rows["low"], rows["high"])
        covered.append(holds.set_axis([name] * len(rows)))
    return pd.concat(covered)


RATES_COVERED = Measure(
    "Intervals that hold the true outcome rate at a point or in a tier", _rates_covered, 0.93, at_most=False
)
