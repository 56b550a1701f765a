"""Cohorts, simulated or real, with a fault planted in their scores or in their outcomes."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from benchmarks.error_rates_cohorts import FLAGGED, LIKENESS, SHARES

GROUP, SITE, MODEL = "Black", "East", "second"
SITES = {"North": 0.35, "South": 0.25, "East": 0.22, "West": 0.18}
# Patients of the planted group are this many times as likely to be at the planted site.
SEGREGATION = 2.5
FIRST_DAY = pd.Timestamp("2024-01-01")
Random = np.random.Generator
Plant = Callable[[pd.DataFrame, Random], pd.DataFrame]


@dataclass(frozen=True)
class Simulated:
    """True log-odds are normal. `riskier` raises those of some groups."""

    mean: float = -1.1
    spread: float = 1.1
    riskier: dict[str, float] = field(default_factory=dict)
    stays: float = 1
    weight_spread: float = 0

    def __call__(self, patients: int, random: Random) -> pd.DataFrame:
        patient = np.repeat(np.arange(patients), random.geometric(1 / self.stays, patients))
        groups = {name: random.choice(list(own), patients, p=list(own.values())) for name, own in SHARES.items()}
        table = pd.DataFrame({name: own[patient] for name, own in groups.items()})
        shared, own = random.normal(size=(2, patients))[:, patient], random.normal(size=(2, len(patient)))
        frailty, luck = np.sqrt(LIKENESS) * shared + np.sqrt(1 - LIKENESS) * own
        raised = sum(by * table.eq(group).any(axis=1).to_numpy() for group, by in self.riskier.items())
        risk = expit(self.mean + self.spread * frailty + raised)
        table = table.assign(risk=risk, event=(ndtr(luck) < risk) * 1.0)
        if self.weight_spread:
            table["weight"] = random.lognormal(0, self.weight_spread, len(patient))
        return table.assign(patient=patient) if self.stays > 1 else table


@dataclass(frozen=True)
class Real:
    """Real patients and outcomes, scored by a regression that never saw them. `shuffled` groups cannot differ."""

    name: str
    shuffled: bool = False

    def __call__(self, patients: int, random: Random) -> pd.DataFrame:
        table = _real_table(self.name)
        people = random.choice(table["patient"].max() + 1, patients, replace=False)
        table = table[table["patient"].isin(people)].reset_index(drop=True)
        if self.shuffled:
            places, firsts = pd.factorize(table["patient"])[0], table.drop_duplicates("patient")
            donors = firsts.iloc[random.permutation(len(firsts))[places]]
            table = table.assign(**{name: donors[name].to_numpy() for name in ("race", "sex", "age")})
        return table


@cache
def _real_table(name: str) -> pd.DataFrame:
    folder = Path(os.environ["CLINAUDIT_REFERENCE_DATA"])
    if name == "Diabetes 130":
        raw = pd.read_csv(folder / "diabetes130/diabetic_data.csv.gz", keep_default_na=False, low_memory=False)
        raw = raw[~raw["discharge_disposition_id"].isin([11, 13, 14, 19, 20, 21]) & (raw["race"] != "?")]
        race = raw["race"].replace({"Caucasian": "White", "AfricanAmerican": GROUP})
        years = raw["age"].str.extract(r"(\d+)")[0].astype(int)
        table = pd.DataFrame({"race": race, "sex": raw["gender"].where(raw["gender"] == "Male", "Female")})
        table = table.assign(event=(raw["readmitted"] == "<30") * 1.0, patient=pd.factorize(raw["patient_nbr"])[0])
        numbers = np.log1p(raw[["number_inpatient", "number_emergency", "time_in_hospital", "number_diagnoses"]])
        others = raw[["discharge_disposition_id", "diabetesMed"]]
    else:
        raw = pd.read_csv(folder / "nhanes/diabetes_risk.csv.gz").dropna(subset=["race", "bmxbmi", "diabetes"])
        table = pd.DataFrame({"race": raw["race"], "sex": raw["gender"], "event": raw["diabetes"].astype(float)})
        table, years = table.assign(patient=np.arange(len(raw)), weight=raw["wtmec8yr"]), raw["ridageyr"]
        numbers, others = raw[["bmxbmi"]], raw[[]]
    table["age"] = pd.cut(years, [0, 49, 64, 200], labels=["Young", "Middle", "Old"], include_lowest=True).astype(str)
    inputs = pd.concat([numbers, years.rename("years"), others, table[["race", "sex"]]], axis=1)
    encoder = make_column_transformer(
        (SplineTransformer(4, 2), [*numbers, "years"]),
        (OneHotEncoder(handle_unknown="ignore"), [*others, "race", "sex"]),
    )
    learner = make_pipeline(encoder, LogisticRegression(max_iter=1000))
    fitted = cross_val_predict(
        learner, inputs, table["event"], groups=table["patient"], cv=GroupKFold(5), method="predict_proba"
    )
    return table.assign(risk=fitted[:, 1]).reset_index(drop=True)


@dataclass(frozen=True)
class Planted:
    """`scale` is "risk", "rank" or "points". With `days`, rows have dates. Of several `models`, only one is changed."""

    patients: Callable[[int, Random], pd.DataFrame] = Simulated()
    plant: Plant | None = None
    scale: str = "risk"
    sites: bool = False
    days: int = 0
    models: int = 1

    def draw(self, patients: int, random: Random) -> pd.DataFrame:
        table = self.patients(patients, random)
        if self.sites:
            odds = np.array(list(SITES.values())) * np.where(table["race"] == GROUP, SEGREGATION, 1)[:, None] ** (
                np.array(list(SITES)) == SITE
            )
            draws = random.random((len(table), 1)) * odds.sum(axis=1, keepdims=True)
            table["hospital"] = np.array(list(SITES))[(draws > odds.cumsum(axis=1)).sum(axis=1)]
        if self.days:
            table["day"] = FIRST_DAY + pd.to_timedelta(random.integers(self.days, size=len(table)), "D")
        table["score"] = table["risk"]
        table = self.plant(table, random) if self.plant else table
        return table.assign(score=self._scaled(table["score"]), true_score=self._scaled(table["risk"]))

    def _scaled(self, risk: pd.Series) -> pd.Series:
        return {"risk": risk, "rank": 100 * np.sqrt(risk), "points": np.floor(3 * logit(risk) + 20)}[self.scale]

    def study(self, table: pd.DataFrame) -> dict[str, Any]:
        columns = {"patient": "patient", "weight": "weight", "site": "hospital", "time": "day"}
        model = {"outcome": "event", "flag": {"top": FLAGGED}} | ({} if self.scale == "risk" else {"scale": "rank"})
        names = ["first", MODEL, "third"] if self.models > 1 else [MODEL]
        attributes = [name for name in (*SHARES, "age") if name in table]
        return {
            "data": {key: name for key, name in columns.items() if name in table},
            "groups": {name: {"reference": "White"} if name == "race" else {} for name in attributes},
            "outcomes": {"event": {}},
            "models": {name: model | {"scores": "score" if name == MODEL else "true_score"} for name in names},
            "policy": {"models": [MODEL], "no_disparity": ["race"]},
        }

    def truth(self, table: pd.DataFrame) -> dict[str, float]:
        """The cases in 100 that the planted group loses: its own risks say who is a case, and the cut stays put."""
        weights = table.get("weight", pd.Series(1.0, table.index))
        cut = np.quantile(table["score"], 1 - FLAGGED, weights=weights, method="inverted_cdf")
        at_cut = (FLAGGED - weights[table["score"] > cut].sum() / weights.sum()) / (
            weights[table["score"] == cut].sum() / weights.sum()
        )
        own = table[table["race"] == GROUP]
        true, given = ((own[name] > cut) + at_cut * (own[name] == cut) for name in ("true_score", "score"))
        return {"missed": 100 * np.average(true - given, weights=own["risk"] * weights[own.index])}


@dataclass(frozen=True)
class Shift:
    """Lowers the log-odds of the planted group's scores."""

    by: float

    def __call__(self, table: pd.DataFrame, random: Random) -> pd.DataFrame:
        return table.assign(score=expit(logit(table["risk"]) - self.by * (table["race"] == GROUP)))


@dataclass(frozen=True)
class SharedError:
    """Gives every patient's risk the same observed ÷ expected, and multiplies the spread of their log-odds."""

    ratio: float = 1
    spread: float = 1

    def __call__(self, table: pd.DataFrame, random: Random) -> pd.DataFrame:
        level = logit(table["risk"])
        risk = expit(level.mean() + self.spread * (level - level.mean()))
        return table.assign(score=np.minimum(risk / self.ratio, 0.999))


@dataclass(frozen=True)
class Spoilt:
    """Halves the scores, or shuffles them, at the planted site or over the last three eighths of the dates."""

    how: str
    where: str

    def __call__(self, table: pd.DataFrame, random: Random) -> pd.DataFrame:
        rows = table["hospital"] == SITE if self.where == "site" else table["day"] >= pd.Timestamp("2025-04-01")
        scores = table["score"].to_numpy(copy=True)
        scores[rows] = scores[rows] / 2 if self.how == "halved" else random.permutation(scores[rows])
        return table.assign(score=scores)


def lost_to_follow_up(table: pd.DataFrame, random: Random) -> pd.DataFrame:
    """Most of the planted group leave early, and some of the others. Only an outcome before that is known."""
    leaves = random.random(len(table)) < np.where(table["race"] == GROUP, 0.8, 0.35)
    seen_first = (table["event"] == 1) & (random.random(len(table)) < 0.5)
    return table.assign(event=table["event"].mask(leaves & ~seen_first))


@dataclass(frozen=True)
class Immature:
    """An outcome comes at any time within 30 days. One that is still to come is exported as "no", or as a blank."""

    blank: bool = False

    def __call__(self, table: pd.DataFrame, random: Random) -> pd.DataFrame:
        followed = (table["day"].max() - table["day"]).dt.days
        event = table["event"] * (random.uniform(0, 30, len(table)) <= followed)
        return table.assign(event=event.mask((event == 0) & (followed < 30) & self.blank))


@dataclass(frozen=True)
class Care:
    """A call halves the risk. It reaches these shares of the flagged White patients, and of the others."""

    white: float
    others: float

    def __call__(self, table: pd.DataFrame, random: Random) -> pd.DataFrame:
        flagged = table["score"] > table["score"].quantile(1 - FLAGGED)
        called = flagged & (random.random(len(table)) < np.where(table["race"] == "White", self.white, self.others))
        return table.assign(event=table["event"] * ~(called & (random.random(len(table)) < 0.5)))
