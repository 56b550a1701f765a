"""How often the conclusions and the intervals are wrong, on cohorts whose truth is known.

`python -m benchmarks.error_rates` rewrites content/error-rates.json and the table in docs/methods/statistics.md.
Its real patients come from the folder that CLINAUDIT_REFERENCE_DATA names.
With words after it, it runs only the scenarios whose titles hold them, on other seeds, and writes nothing.
"""

import json
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import generator
from benchmarks import care, early_warning, follow_up
from benchmarks import error_rates_scoring as scoring
from benchmarks import planted_cohorts as plants
from benchmarks import planted_scoring as judged
from benchmarks.error_rates_cohorts import Population
from benchmarks.planted_cohorts import Planted, Real, Shift, Simulated, Spoilt
from benchmarks.points import RATES_COVERED, LowerIsWorse

ROOT = Path(__file__).parent.parent
FIGURES, DOCS = ROOT / "content/error-rates.json", ROOT / "docs/methods/statistics.md"
GENERATED = re.compile(r"(?<=<!-- measured -->\n).*(?=<!-- /measured -->)", re.DOTALL)
# The engine was never tuned on this seed. After tuning on it, publish from another.
SEED, TRIAL_SEED = 2, 0
Row = dict[str, Any]


@dataclass(frozen=True)
class Scenario:
    name: str
    population: Population | Planted | follow_up.Censored | early_warning.WardStays
    patients: int
    measures: tuple[scoring.Measure, ...]
    cohorts: int = 400

    @property
    def title(self) -> str:
        return f"{self.name}; {self.patients:,} patients"


RISKIER = {"Black": 0.5, "Hispanic": 0.25, "Asian": -0.3, "Medicare": 0.4}
# AUROC 0.65 with an outcome in 11%; 0.62 and 0.70 with one in 20%; and an outcome in 3%.
WEAK, WEAKEST, MIDDLING = Simulated(-2.2, 0.55), Simulated(-1.45, 0.44), Simulated(-1.55, 0.8)
RARE, STAYS, WEIGHTS = Simulated(-4.04), Simulated(stays=2.5), Simulated(weight_spread=0.8)
DIABETES, NHANES = Real("Diabetes 130"), Real("NHANES")
MARGIN, TWO_YEARS = Shift(np.log(1.5)), 731
SOUND, SHIFTED = (judged.ANY_PROBLEM, judged.ANY_CONCLUSION), (judged.CLEARED, judged.BOUND_HOLDS)
LARGE_SHIFT = (judged.FOUND, *SHIFTED, judged.RANGE_HOLDS)


def everywhere(patients: Any = Simulated(), plant: Any = None, **settings: Any) -> Planted:  # noqa: B008
    return Planted(patients, plant, sites=True, days=TWO_YEARS, **settings)


def data_fault(name: str, population: Planted, direction: str) -> Scenario:
    return Scenario(name, population, 5000, (judged.MODEL_BLAMED, judged.names_data_problem(direction)))


CONCLUSIONS = (
    Scenario("Nothing; sites and dates", everywhere(), 5000, (*SOUND, judged.ANSWERED, judged.LIMIT_MET)),
    Scenario("Nothing; sites and dates", everywhere(), 600, SOUND),
    Scenario("Nothing; sites, dates and AUROC 0.65", everywhere(WEAK), 5000, SOUND),
    Scenario("Nothing; sites, dates and a 3% outcome", everywhere(RARE), 5000, SOUND),
    Scenario("Nothing; sites, dates and whole-number scores", everywhere(MIDDLING, scale="points"), 3000, SOUND),
    Scenario("Nothing; sites, dates and 2.5 stays a patient", everywhere(STAYS), 2000, SOUND),
    Scenario("Nothing; sites, dates, weights and ranks", everywhere(WEIGHTS, scale="rank"), 3000, SOUND),
    Scenario("Nothing; Diabetes 130 with its groups shuffled", everywhere(Real(DIABETES.name, True)), 5000, SOUND),
    Scenario("True risks that differ by group", everywhere(Simulated(riskier=RISKIER)), 5000, (judged.ANY_PROBLEM,)),
    Scenario("A shift at the margin", Planted(plant=MARGIN), 5000, SHIFTED),
    Scenario("A shift at the margin", Planted(plant=MARGIN), 30_000, SHIFTED),
    Scenario("A shift at the margin; AUROC 0.62, ranks", Planted(WEAKEST, MARGIN, "rank"), 5000, SHIFTED),
    Scenario("A shift at the margin; whole-number scores", Planted(MIDDLING, MARGIN, "points"), 5000, SHIFTED),
    Scenario("A shift at the margin; a 3% outcome", Planted(RARE, MARGIN), 20_000, SHIFTED),
    Scenario(
        "A shift at the margin; weights and 2.5 stays a patient",
        Planted(Simulated(stays=2.5, weight_spread=0.8), MARGIN),
        3000,
        SHIFTED,
        # Its rate lies near the target, and 400 cohorts measure that only to within 2 points.
        cohorts=2000,
    ),
    Scenario("A shift at the margin; NHANES", Planted(NHANES, MARGIN), 8000, SHIFTED),
    Scenario("A shift of 0.5", Planted(plant=Shift(0.5)), 2000, LARGE_SHIFT),
    Scenario("A shift of 0.55; AUROC 0.65", Planted(WEAK, Shift(0.55)), 2000, LARGE_SHIFT),
    Scenario("A shift of 0.5; Diabetes 130, ranks", Planted(DIABETES, Shift(0.5), "rank"), 2000, LARGE_SHIFT),
    Scenario("A shift of 0.6; Diabetes 130", Planted(DIABETES, Shift(0.6)), 8000, LARGE_SHIFT),
    *(
        Scenario(f"Every risk {name}", Planted(plant=error), 5000, (judged.GROUP_BLAMED,))
        for name, error in {
            "too high, with observed ÷ expected 0.81": plants.SharedError(0.81),
            "too low, with observed ÷ expected 1.25": plants.SharedError(1.25),
            "too extreme, with slope 0.6": plants.SharedError(spread=1 / 0.6),
        }.items()
    ),
    *(
        Scenario(
            f"Scores {how} at one site{name}",
            Planted(patients, Spoilt(how, "site"), sites=True),
            size,
            (judged.SITE_NAMED,),
        )
        for how, name, patients, size in (
            ("shuffled", "", Simulated(), 5000),
            ("halved", "", Simulated(), 5000),
            ("shuffled", "; Diabetes 130 with its groups shuffled", Real(DIABETES.name, True), 12_000),
        )
    ),
    *(
        Scenario(
            f"One model of three is {how} in the last three quarters",
            Planted(MIDDLING, Spoilt(how, "time"), days=TWO_YEARS, models=3),
            5000,
            (judged.MODEL_NAMED,),
        )
        for how in ("shuffled", "halved")
    ),
    data_fault("Unequal loss to follow-up", Planted(plant=plants.lost_to_follow_up), "unknown_outcomes"),
    data_fault("Immature outcomes, as “no”", Planted(plant=plants.Immature(), days=91), "immature_outcomes"),
    data_fault("Immature outcomes, as blanks", Planted(plant=plants.Immature(True), days=366), "immature_outcomes"),
    data_fault("Care for most flagged patients", Planted(plant=plants.Care(0.8, 0.8)), "flag_changes_outcomes"),
    data_fault(
        "Care mostly for flagged White patients", Planted(plant=plants.Care(0.95, 0.15)), "flag_changes_outcomes"
    ),
)
INTERVALS = (
    *(Scenario("No bias", Population(), patients, scoring.COVERAGE) for patients in (300, 10_000)),
    Scenario("No bias, a 3% outcome", Population(mean=-4.04), 5000, scoring.COVERAGE),
    Scenario("No bias, 2.5 stays a patient", Population(stays=2.5), 2000, scoring.COVERAGE),
    Scenario("No bias, uneven weights", Population(weight_spread=0.8), 2000, scoring.COVERAGE),
    Scenario("No bias, only five different scores", Population(tied=True), 2000, scoring.COVERAGE),
    Scenario(
        "A gap in sensitivity that only just matters",
        Population(lowered={"Male": 0.13}),
        10_000,
        (scoring.GAP_CLEARED,),
    ),
)
POINTS = (
    Scenario("Lower is worse; nothing", LowerIsWorse(MIDDLING), 3000, (*SOUND, RATES_COVERED)),
    Scenario(
        "Lower is worse; nothing; weights and 2.5 stays a patient",
        LowerIsWorse(Simulated(stays=2.5, weight_spread=0.8)),
        1000,
        (*SOUND, RATES_COVERED),
    ),
    Scenario("Lower is worse; a shift at the margin", LowerIsWorse(MIDDLING, MARGIN), 5000, SHIFTED),
    Scenario("Lower is worse; a shift of 0.5", LowerIsWorse(plant=Shift(0.5)), 2000, LARGE_SHIFT),
)
CARE = tuple(Scenario(*settings) for settings in care.SCENARIOS)
OVER_TIME = tuple(Scenario(*own) for own in early_warning.SCENARIOS)
SCENARIOS = (*CONCLUSIONS, *INTERVALS, *POINTS, *CARE, *OVER_TIME, *(Scenario(*own) for own in follow_up.SCENARIOS))


def audits(scenario: Scenario, cohorts: int, seed: int) -> Iterator[tuple[scoring.Tables, Any]]:
    """Each cohort's tables, and its truth."""
    population, random = scenario.population, np.random.default_rng([seed, zlib.crc32(scenario.title.encode())])
    for _ in range(cohorts):
        table = population.draw(scenario.patients, random)
        yield generator.audit(population.study(table), data=table, jobs=1).tables, population.truth(table)


def simulate(scenario: Scenario, cohorts: int, seed: int) -> Iterator[Row]:
    """A row for each of the scenario's measures."""
    scores, failures = [], []
    for tables, truth in audits(scenario, cohorts, seed):
        scores.append([measure.score(tables, truth) for measure in scenario.measures])
        if any(measure.four_fifths_rule for measure in scenario.measures):
            failures.append(scoring.four_fifths_failures(tables))
    for measure, per_cohort in zip(scenario.measures, zip(*scores, strict=True), strict=True):
        parts, rule = pd.concat(per_cohort).groupby(level=0).mean().round(4), measure.four_fifths_rule
        worst = float(parts.max() if measure.at_most else parts.min())
        yield {
            "scenario": scenario.title,
            "measure": measure.name,
            "target": measure.target,
            "clinaudit": worst,
            "four_fifths_rule": sum(map(rule, failures)) / cohorts if rule else None,
            "cohorts": cohorts,
            "met": worst <= measure.limit if measure.at_most else worst >= measure.limit,
        } | ({"by_metric": parts.to_dict()} if measure.lists_parts else {})


def as_markdown(rows: list[Row]) -> str:
    """A line for each measure, with its range over the scenarios. Any scenario that misses the target is named."""
    lines = ["| Measure | Target | Measured |", "|---|---|---|"]
    for measure, own in pd.DataFrame(rows).groupby("measure", sort=False):
        values = own["clinaudit"]
        result = "–".join(dict.fromkeys(f"{value:.1%}" for value in (values.min(), values.max())))
        for row in own[~own["met"]].itertuples():
            result += f". **Missed** ({row.clinaudit:.1%}): {row.scenario}"
        target = own["target"].iloc[0].replace("at most ", "≤").replace("at least ", "≥")
        lines.append(f"| {measure} | {target} | {result} |")
    return "\n".join(lines) + "\n"


def publish(rows: list[Row], figures: Path = FIGURES, docs: Path = DOCS) -> None:
    figures.write_text(json.dumps(rows, indent=1) + "\n", "utf-8")
    docs.write_text(GENERATED.sub(lambda _: as_markdown(rows), docs.read_text("utf-8")), "utf-8")


def measured(scenario: Scenario, seed: int) -> list[Row]:
    rows = list(simulate(scenario, scenario.cohorts, seed))
    for row in rows:
        print(f"{row['scenario']}: {row['measure']}: {row['clinaudit']:.1%} ({row['target']})", flush=True)
    return rows


def main() -> int:
    words = sys.argv[1:]
    chosen = [scenario for scenario in SCENARIOS if all(word in scenario.title for word in words)]
    runs = Parallel(n_jobs=-1, batch_size=1)(delayed(measured)(own, TRIAL_SEED if words else SEED) for own in chosen)
    rows = [row for run in runs for row in run]
    if not words:
        publish(rows)
    return 0 if all(row["met"] for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
