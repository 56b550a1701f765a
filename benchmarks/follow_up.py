"""Cohorts in which follow-up ends early and other events compete, and what an audit of them must get right."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import error_rates_scoring as scoring
from benchmarks import planted_scoring as judged
from benchmarks.error_rates_cohorts import Population
from benchmarks.planted_cohorts import GROUP, SITE, Planted, Random, Shift

HORIZON = 5
PAGES = ["overview", "drift"]


@dataclass(frozen=True)
class Censored:
    """The patients of another population, whose `event` is now whether it comes within the horizon.

    Patients are lost at a yearly rate of `loss`, or of `group_loss` in the planted group, and `by_risk` times as fast
    for each doubling of their score. A `short_site` follows nobody for longer than that. With `extract`, dated
    patients are followed until so many years after the last was seen. Times are in whole months, so many are tied.
    """

    population: Population | Planted
    loss: float = 0.06
    group_loss: float = 0.22
    by_risk: float = 1
    competing: float = 0.2
    short_site: float | None = None
    extract: float | None = None

    def draw(self, patients: int, random: Random) -> pd.DataFrame:
        table = self.population.draw(patients, random)
        size, is_case = len(table), table["event"].to_numpy() == 1
        competes = ~is_case & (random.random(size) < self.competing)
        ends = np.where(is_case | competes, random.uniform(0, HORIZON, size), HORIZON + random.exponential(15, size))
        rate = np.where(table["race"] == GROUP, self.group_loss, self.loss)
        leaves = random.exponential(1 / (rate * self.by_risk ** np.log2(table["score"] / table["score"].median())))
        if self.short_site:
            leaves = np.where(table["hospital"] == SITE, np.minimum(leaves, self.short_site), leaves)
        if self.extract:
            leaves = np.minimum(leaves, self.extract + (table["day"].max() - table["day"]).dt.days / 365.25)
        ends, leaves = np.ceil(12 * ends), np.ceil(12 * leaves)
        status = np.select([leaves < ends, competes], ["censored", "died"], "event")
        return table.assign(status=status, months=np.minimum(ends, leaves))

    def study(self, table: pd.DataFrame) -> dict[str, Any]:
        follow_up = {"column": "months", "horizon": 12 * HORIZON, "unit": "months"}
        outcome = {"column": "status", "positive": ["event"], "competing": ["died"] if self.competing else []}
        settings = {"outcomes": {"event": outcome | {"follow_up": follow_up}}, "site": {"pages": PAGES}}
        return self.population.study(table) | settings

    def truth(self, table: pd.DataFrame) -> Any:
        return self.population.truth(table)


SOUND = (judged.ANY_PROBLEM, judged.ANY_CONCLUSION)
SHIFTED = (judged.CLEARED, judged.BOUND_HOLDS)
# Each is the arguments of a `Scenario`: its name, population, patients and measures.
SCENARIOS = (
    (
        "Follow-up: nothing; unequal loss, sites, and an extract that cuts later patients short",
        Censored(Planted(sites=True, days=1096), extract=3.5),
        4000,
        SOUND,
    ),
    ("Follow-up: nothing; sicker patients are lost sooner", Censored(Planted(), by_risk=1.6), 4000, SOUND),
    ("Follow-up: a shift at the margin", Censored(Planted(plant=Shift(np.log(1.5)))), 5000, SHIFTED),
    ("Follow-up: a shift of 0.5", Censored(Planted(plant=Shift(0.5))), 6000, (judged.FOUND, *SHIFTED)),
    (
        "Follow-up: one site follows nobody to the horizon",
        Censored(Planted(sites=True), short_site=3),
        4000,
        (judged.MODEL_BLAMED, judged.names_data_problem("thin_follow_up")),
    ),
    ("Follow-up: no bias, unequal loss and competing events", Censored(Population()), 2000, scoring.COVERAGE),
)
