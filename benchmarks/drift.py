"""How often drift alerts are raised on stable data, and how often a planted shift is found.

`python -m benchmarks.drift` rewrites benchmarks/drift.json, which has every scenario, and the table in the docs.
Each cohort has eight quarters, three sites and two attributes.
"""

import zlib
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import generator
from benchmarks import error_rates

SEED = 1
FIGURES, DOCS = error_rates.ROOT / "benchmarks/drift.json", error_rates.ROOT / "docs/methods/audits.md"
COHORTS = 400
QUARTERS = pd.period_range("2024Q1", periods=8, freq="Q")
NUMBERS = ("pulse", "lab", "visits", "cost")
FALSE_ALERT, FOUND = "Stable cohorts with a drift alert", "Planted shifts found, in the right period and column"
FALSE_HARM, NAMED = "Stable cohorts with an alert of lost accuracy", "That model, and no other, is named as worse"
STUDY = {
    "data": {"sensitivity": "open", "time": "day", "site": "hospital", "patient": "person", "weight": "weight"},
    "groups": {"race": {}, "sex": {}},
    "outcomes": {"event": {}},
    "models": {"m": {"outcome": "event", "scores": "score", "features": [*NUMBERS, "ward", "code"]}},
}


@dataclass(frozen=True)
class Scenario:
    name: str
    a_period: int = 750
    shift: float = 0.0  # in standard deviations
    stays: int = 1
    weight_spread: float = 0.0
    log_odds: float = -1.2

    @property
    def title(self) -> str:
        return f"{self.name}; {self.a_period:,} records a quarter"


SCENARIOS = (
    Scenario("Stable"),
    Scenario("Stable, a 4% outcome", a_period=150, log_odds=-3.5),
    Scenario("Stable, 3 stays a patient and uneven weights", stays=3, weight_spread=0.8),
    Scenario("One input shifts by half a standard deviation", shift=0.5),
)


def draw(scenario: Scenario, random: np.random.Generator) -> tuple[pd.DataFrame, str, str]:
    """A cohort, with the column that shifts and the first period in which it does."""
    size = scenario.a_period * len(QUARTERS)
    person = np.arange(size) // scenario.stays
    quarter = person % len(QUARTERS)  # all of a patient's stays are in one quarter, which is the hardest case

    def of_person(values: np.ndarray) -> np.ndarray:
        return values[person]

    table = pd.DataFrame(
        {
            "person": person,
            "day": QUARTERS.start_time[quarter] + pd.to_timedelta(random.integers(90, size=size), "D"),
            "hospital": of_person(random.choice(["North", "East", "West"], size, p=[0.5, 0.35, 0.15])),
            "race": of_person(random.choice(["White", "Black", "Hispanic", "Asian"], size, p=[0.6, 0.2, 0.14, 0.06])),
            "sex": of_person(random.choice(["Female", "Male"], size)),
            "weight": of_person(random.lognormal(0, scenario.weight_spread, size)),
            "pulse": of_person(random.normal(60, 15, size)).round(),
            "lab": 5 + 0.7 * of_person(random.normal(size=size)) + 0.7 * random.normal(size=size),
            "visits": random.poisson(of_person(random.gamma(0.5, 1, size))).astype(float),
            "cost": random.lognormal(8, 1.2, size),
            "ward": random.choice(["Medical", "Surgical", "Cardiac", "Burns"], size, p=[0.6, 0.25, 0.14, 0.01]),
            "code": np.char.add("C", (random.zipf(1.3, size) % 500).astype(str)),
        }
    )
    column, first = str(random.choice(NUMBERS)), random.integers(2, len(QUARTERS))
    table[column] += random.choice([-1, 1]) * scenario.shift * table[column].std() * (quarter >= first)
    risk = expit(scenario.log_odds + 0.02 * (table["pulse"] - 60) + 0.7 * (table["lab"] - 5) + 0.3 * table["visits"])
    lab = table["lab"].mask(random.random(size) < 0.05)
    return table.assign(score=risk, event=random.random(size) < risk, lab=lab), column, str(QUARTERS[first])


def simulate(scenario: Scenario, cohorts: int, seed: int) -> dict[str, Any]:
    random, count = np.random.default_rng([seed, zlib.crc32(scenario.title.encode())]), 0
    for _ in range(cohorts):
        table, column, period = draw(scenario, random)
        alerts = generator.audit(STUDY, data=table, jobs=1).tables["drift_alerts"]
        # The shift must lead the findings, and be told as one of everyone's.
        told = alerts.head(1)[["subject", "period", "attribute", "site"]].to_numpy().tolist()
        count += told == [[column, period, "all", ""]] if scenario.shift else bool(told)
    share = count / cohorts
    if scenario.shift:
        return _result(scenario.title, FOUND, "at least 90%", share, cohorts, met=share >= 0.9)
    return _result(scenario.title, FALSE_ALERT, "at most 5%", share, cohorts, met=share <= 0.05)


@dataclass(frozen=True)
class Decay:
    """Three sound models of 5,000 patients, one of which may go wrong in the second year, or slowly from the start."""

    fault: str = ""
    gradual: bool = False
    weak: bool = False

    @property
    def title(self) -> str:
        what = f"one {self.fault} {'gradually' if self.gradual else 'suddenly'}" if self.fault else "all stable"
        return f"Three {'weak ' if self.weak else ''}models, {what}; 625 records a quarter"


HALVES, STOPS_RANKING = "halves its risks", "stops ranking"
DECAYS = tuple(
    Decay(fault, gradual, weak)
    for weak in (False, True)
    for fault, gradual in [("", False), *product((HALVES, STOPS_RANKING), (False, True))]
)
THREE_MODELS = {
    "data": {"sensitivity": "open", "time": "day", "site": "hospital"},
    "groups": {"race": {}, "sex": {}},
    "outcomes": {"event": {}},
    "models": {name: {"outcome": "event", "scores": name} for name in "abc"},
}


def draw_models(decay: Decay, random: np.random.Generator) -> tuple[pd.DataFrame, str]:
    """A cohort, and the model that decays. AUROC is 0.77 with a 20% outcome or, if weak, 0.65 with 15%."""
    table = draw(Scenario("", a_period=625), random)[0][["day", "hospital", "race", "sex"]]
    size, quarter = len(table), np.arange(len(table)) % len(QUARTERS)
    centre, spread = (-1.85, 0.6) if decay.weak else (-1.75, 1.25)
    illness, broken = random.normal(size=size), str(random.choice(list("abc")))
    table = table.assign(event=random.random(size) < expit(centre + spread * illness))
    # A gradual fault starts after the two quarters of the reference, and is complete in the last.
    extent = np.clip((quarter - 1) / 6, 0, 1) if decay.gradual else quarter >= random.integers(4, 7)
    for name in "abc":
        # Each model sees nine tenths of the variance in illness, and is calibrated for what it sees.
        seen = 0.9 * illness + 0.3 * random.normal(size=size)
        risk = expit((centre + spread * seen) / np.sqrt(1 + np.pi / 8 * 0.1 * spread**2))
        if name == broken and decay.fault == HALVES:
            risk = risk * (1 - extent / 2)
        elif name == broken and decay.fault:
            risk = np.where(random.random(size) < extent, random.permutation(risk), risk)
        table[name] = risk
    return table, broken


def simulate_decay(decay: Decay, cohorts: int, seed: int) -> dict[str, Any]:
    random, count = np.random.default_rng([seed, zlib.crc32(decay.title.encode())]), 0
    for _ in range(cohorts):
        table, broken = draw_models(decay, random)
        harms = generator.audit(THREE_MODELS, data=table, jobs=1).tables["drift_alerts"].query("harms")
        named = set(harms["model"]) == {broken} and bool(harms["ongoing"].any())
        count += named if decay.fault else not harms.empty
    share = count / cohorts
    if decay.fault:
        return _result(decay.title, NAMED, "at least 90%", share, cohorts, met=share >= 0.9)
    return _result(decay.title, FALSE_HARM, "under 1%", share, cohorts, met=share < 0.01)


def _result(scenario: str, measure: str, target: str, share: float, cohorts: int, *, met: bool) -> dict[str, Any]:
    figures = {"clinaudit": share, "cohorts": cohorts, "met": met}
    return {"scenario": scenario, "measure": measure, "target": target, **figures}


def main() -> int:
    rows = [simulate(scenario, COHORTS, SEED) for scenario in SCENARIOS]
    rows += [simulate_decay(decay, COHORTS, SEED) for decay in DECAYS]
    error_rates.publish(rows, FIGURES, DOCS)
    print(error_rates.as_markdown(rows))
    return 0 if all(row["met"] for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
