"""How often the search for hidden groups finds a planted slice, and how often it reports one that is not there.

Usage: python -m benchmarks.hidden_groups [COHORTS] [FIRST_SEED] [SCENARIO ...]

The manual's figures are from `405 1000 planted clean`. A planted slice's columns, categories and unrounded limits are
drawn at random, and it is found if a reported rule has a Jaccard overlap of 0.5 with it. More than one rule was
reported in 1.2% of those cohorts. Of 45 for each shape, the numbers found were:

    Categorical conditions   No numeric   One   Two   Three
    None                                   41    35      30
    One                              45    43    40
    Two                              45    45
    Three                            45

`24 1000 planted-at-stated-reach` tries the error that the page calls "usually found".
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import generator

SIZE, SHARE, SHIFT = 20_000, 0.04, 0.8
CATEGORIES = {
    "race": {"White": 0.6, "Black": 0.18, "Hispanic": 0.13, "Asian": 0.06, "Other": 0.03},
    "sex": {"Female": 0.52, "Male": 0.48},
    "insurance": {"Private": 0.4, "Medicare": 0.33, "Medicaid": 0.19, "Uninsured": 0.08},
    "ward": {"A": 0.3, "B": 0.22, "C": 0.16, "D": 0.12, "E": 0.08, "F": 0.045, "G": 0.04, "H": 0.035},
    "arrival": {"Emergency": 0.45, "Planned": 0.35, "Transfer": 0.2},
    "smoker": {"No": 0.75, "Yes": 0.25},
}
NUMBERS = ["age", "creatinine", "pressure", "bmi", "cost", "visits"]
# Each shape is a number of categorical conditions and a number of numeric ones.
SHAPES = [(1, 0), (2, 0), (3, 0), (0, 1), (0, 2), (0, 3), (1, 1), (2, 1), (1, 2)]


def cohort(size: int, random: np.random.Generator, mean: float = -1.1) -> pd.DataFrame:
    """True log-odds are about normal with SD 1.1, and partly explained by the columns."""
    normal = random.normal(size=(6, size))
    table = pd.DataFrame({name: random.choice(list(p), size, p=list(p.values())) for name, p in CATEGORIES.items()})
    return table.assign(
        id=np.arange(size),
        age=np.clip(60 + 16 * normal[0], 18, 100).round(),
        creatinine=np.where(random.random(size) < 0.12, np.nan, np.exp(0.4 * normal[1]).round(2)),
        pressure=(130 + 6 * normal[0] + 16 * normal[2]).round(),
        bmi=(28 + 5 * normal[3]).round(1),
        cost=np.exp(8 + normal[4]).round(),
        visits=random.poisson(3, size).astype(float),
        log_odds=mean + 1.1 * (0.4 * normal[0] + 0.3 * normal[1] + 0.3 * normal[4] + 0.812 * normal[5]),
    )


def random_slice(table: pd.DataFrame, shape: tuple[int, int], share: float, random: np.random.Generator) -> np.ndarray:
    """Draws columns, categories and limits until the rule holds for about `share` of the rows. No limit is rounded."""
    while True:
        inside = np.ones(len(table), dtype=bool)
        for name in random.choice(list(CATEGORIES), shape[0], replace=False):
            inside &= (table[name] == random.choice(list(CATEGORIES[name]))).to_numpy()
        for done, name in enumerate(random.choice(NUMBERS, shape[1], replace=False)):
            width = min((share / max(inside.mean(), share)) ** (1 / (shape[1] - done)), 0.9)
            start = random.choice([0, 1 - width, random.uniform(0, 1 - width)])
            chosen = table[name].between(*table[name].quantile([start, min(start + width, 1)]))
            inside &= (table[name].isna() if table[name].hasnans and random.random() < 0.3 else chosen).to_numpy()
        if abs(inside.mean() / share - 1) < 0.08:
            return inside


def audit(table: pd.DataFrame, seed: int, model: dict[str, Any] | None = None, **data: str) -> Any:
    study = {
        "seed": seed,
        "data": {"id": "id", "sensitivity": "open", **data},
        "groups": {"race": {}, "sex": {}, "insurance": {}},
        "outcomes": {"event": {}},
        "models": {"m": {"outcome": "event", "features": [*CATEGORIES, *NUMBERS], **(model or {"scores": "score"})}},
    }
    return generator.audit(study, data=table, jobs=1).tables


def members(table: pd.DataFrame, conditions: pd.DataFrame) -> np.ndarray:
    """The rows that meet one slice's rows of `slice_conditions`."""
    inside = np.ones(len(table), dtype=bool)
    for (name, test), rows in conditions.groupby(["column", "test"]):
        cells, (low, high) = table[name], rows[["low", "high"]].iloc[0]
        if test == "range":
            inside &= cells.notna() & ~(cells < low) & ~(cells >= high)
        elif test in ("missing", "recorded"):
            inside &= cells.isna() == (test == "missing")
        else:
            inside &= cells.notna() & (cells.isin(rows["value"]) == (test == "is"))
    return np.asarray(inside)


def with_outcome(table: pd.DataFrame, random: np.random.Generator, error: Any = 0.0) -> pd.DataFrame:
    events = random.random(len(table)) < expit(table["log_odds"])
    return table.assign(event=events.astype(float), score=expit(table["log_odds"] + error))


def planted(
    seed: int, *, size: int = SIZE, share: float = SHARE, shift: float = SHIFT, everyone: float = 0, scale: str = ""
) -> dict[str, Any]:
    random, shape = np.random.default_rng([seed, 1]), SHAPES[seed % len(SHAPES)]
    table = cohort(size, random)
    truth = random_slice(table, shape, share, random)
    table = with_outcome(table, random, everyone - shift * truth)
    tables = audit(table, seed, {"scores": "score", "scale": scale or "probability"})
    found = [members(table, rows) for _, rows in tables["slice_conditions"].groupby("slice")]
    overlap = max(((truth & inside).sum() / (truth | inside).sum() for inside in found), default=0)
    return {"shape": f"{shape[0]} categorical, {shape[1]} numeric", "found": overlap >= 0.5, "several": len(found) > 1}


def at_stated_reach(seed: int) -> dict[str, Any]:
    """A slice of 5% of 5,000 patients, whose outcome rate is the one that `slice_reach` says is usually found."""
    random = np.random.default_rng([seed, 2])
    table = with_outcome(cohort(5000, random), random)
    # No single category holds 5% of the patients, so the first shape is left out.
    truth = random_slice(table, SHAPES[1 + seed % (len(SHAPES) - 1)], 0.05, random)
    reach = audit(table, seed)["slice_reach"].query("share == 0.05").iloc[0]
    shifts, own = np.linspace(0, 4, 200), table["log_odds"].to_numpy()
    shift = np.interp(reach["findable_rate"], expit(own + shifts[:, None]).mean(axis=1), shifts)
    table = with_outcome(table.assign(log_odds=own + shift * truth), random, -shift * truth)
    found = [members(table, rows) for _, rows in audit(table, seed)["slice_conditions"].groupby("slice")]
    return {"found": any((truth & inside).sum() >= 0.5 * (truth | inside).sum() for inside in found)}


def clean(seed: int, *, size: int = SIZE, mean: float = -1.1, twist: str = "") -> dict[str, Any]:
    random = np.random.default_rng([seed, 0])
    table, model, data = with_outcome(cohort(size, random, mean), random), None, {}
    if twist == "miscalibrated":
        table["score"] = expit(0.7 + 1.5 * table["log_odds"])
    elif twist == "weights":
        table["weight"], data = random.lognormal(0, 0.8, size), {"weight": "weight"}
    elif twist == "repeats":
        # Every row of a person is a copy, outcome included: the hardest case.
        people = np.repeat(np.arange(size), random.geometric(0.4, size))[:size]
        table, data = table.iloc[people].assign(person=people, id=np.arange(size)), {"patient": "person"}
    elif twist == "trained":
        model = {"train": "xgboost"}
    count = len(audit(table.reset_index(drop=True), seed, model, **data)["slices"])
    return {"reported": count > 0, "several": count > 1}


SCENARIOS: dict[str, Callable[[int], dict[str, Any]]] = {
    "planted": planted,
    "clean": clean,
    "planted-too-high": lambda seed: planted(seed, shift=-SHIFT),
    "planted-ranks": lambda seed: planted(seed, scale="rank"),
    "planted-miscalibrated": lambda seed: planted(seed, everyone=0.7),
    "planted-at-stated-reach": at_stated_reach,
    "clean-1000": lambda seed: clean(seed, size=1000),
    "clean-rare": lambda seed: clean(seed, size=5000, mean=-4),
    "clean-miscalibrated": lambda seed: clean(seed, twist="miscalibrated"),
    "clean-weights": lambda seed: clean(seed, size=5000, twist="weights"),
    "clean-repeats": lambda seed: clean(seed, size=5000, twist="repeats"),
    "clean-trained": lambda seed: clean(seed, size=10_000, twist="trained"),
}


def main(cohorts: str = "405", first_seed: str = "1000", *names: str) -> None:
    for name in names or SCENARIOS:
        start = time.process_time()
        results = pd.DataFrame([SCENARIOS[name](int(first_seed) + step) for step in range(int(cohorts))])
        shares = ", ".join(f"{key} {value:.1%}" for key, value in results.mean(numeric_only=True).items())
        print(f"{name}: {shares} ({(time.process_time() - start) / len(results):.2f} CPU s a cohort)", flush=True)
        if name == "planted":
            print(results.groupby("shape")["found"].agg(["sum", "size"]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
