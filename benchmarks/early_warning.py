"""Simulated wards with scores over time, their true figures, and what counts as an error about them."""

import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.error_rates_scoring import Measure, Tables
from benchmarks.planted_cohorts import MODEL
from benchmarks.planted_scoring import ANY_CONCLUSION, ANY_PROBLEM
from generator.sources.early_warning import LATE_GROUP, Wards

THRESHOLD, SNOOZE_HOURS, HORIZON_HOURS = 5.5, 8, 8
HOUR = pd.Timedelta(hours=1)
# The planted group then gets less warning with odds of 1.5, which is the default margin.
AT_THE_MARGIN = 0.8


def write_wards(folder: Path, size: int, wards: Wards = Wards(), random: Any = 0) -> pd.DataFrame:  # noqa: B008
    """Writes the scores and the events, and returns the stays."""
    records = wards.simulate(size, np.random.default_rng(random))
    for name, table in records.timed.items():
        table.to_parquet(folder / f"{name}.parquet", index=False, compression=None)
    return records.table


def ward_study(folder: Path, **data: Any) -> dict[str, Any]:
    tables = {name: {"path": folder / f"{name}.parquet"} for name in ("scores", "events")}
    return {
        "data": {"id": "stay", "patient": "patient", "sensitivity": "open", **data},
        "timeline": {**tables, "start": "admitted", "end": "left", "snooze_hours": SNOOZE_HOURS},
        "groups": {"language": {"reference": "English"}, "sex": {}, "ward": {}},
        "outcomes": {"event": {"event": "Deterioration", "action": "Senior review"}},
        "models": {MODEL: {"outcome": "event", "scores": "score", "scale": "rank", "flag": {"threshold": THRESHOLD}}},
        "policy": {"no_disparity": ["language"]},
    }


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class WardStays:
    wards: Wards
    weight_spread: float = 0

    def draw(self, patients: int, random: np.random.Generator) -> pd.DataFrame:
        stays = write_wards(Path(_folder().name), patients, self.wards, random)
        return stays.assign(weight=random.lognormal(0, self.weight_spread, patients))

    def study(self, table: pd.DataFrame) -> dict[str, Any]:
        weight = {"weight": "weight"} if self.weight_spread else {}
        return ward_study(Path(_folder().name), **weight) | {"site": {"pages": ["population"]}}

    def truth(self, table: pd.DataFrame) -> "WardStays":
        return self

    @cached_property
    def true_figures(self) -> dict[str, float]:
        return figures_by_hand(self.wards.simulate(150_000, np.random.default_rng(1)))


def figures_by_hand(records: Any) -> dict[str, float]:
    """Works out everyone's figures with none of the engine's code."""
    stays = records.table.set_index("stay")
    firsts = records.timed["events"].pivot_table("time", "stay", "event", "min").reindex(stays.index)
    onset, review = firsts["Deterioration"], firsts["Senior review"]
    scores = records.timed["scores"]
    scores = scores[~(scores["time"] >= scores["stay"].map(onset))]
    scores = scores.assign(hours=(scores["time"] - scores["stay"].map(stays["admitted"])) / HOUR)
    high, alerts, last = scores[scores["score"] >= THRESHOLD], 0, {}
    for stay, minute in zip(high["stay"].tolist(), (60 * high["hours"]).round().tolist(), strict=True):
        if minute >= last.get(stay, -np.inf) + 60 * SNOOZE_HOURS:
            alerts, last[stay] = alerts + 1, minute
    warned = high.groupby("stay")["time"].min().reindex(stays.index)[onset.notna()]
    lengths = (onset.fillna(stays["left"]) - stays["admitted"]) / HOUR

    def worst_by(stay: np.ndarray, hours: np.ndarray) -> pd.Series:
        asked = pd.DataFrame({"stay": stay, "until": hours}).reset_index().merge(scores)
        return asked[asked["hours"] <= asked["until"]].groupby("index")["score"].max()

    def area(cases: pd.Series, controls: pd.Series) -> float:
        return float(roc_auc_score(np.repeat([1, 0], [len(cases), len(controls)]), pd.concat([cases, controls])))

    until, others = lengths[onset.notna()] - HORIZON_HOURS, lengths[onset.isna()].sort_values()
    gone = np.minimum(others.searchsorted(until), len(others) - 1)
    partners = others.index[np.random.default_rng(0).integers(gone, len(others))]
    ahead = worst_by(until.index, until.to_numpy())
    return {
        "alerts_a_stay": alerts / len(stays),
        "alerts_per_100_days": 2400 * alerts / lengths.sum(),
        "median_lead_hours": ((onset - warned) / HOUR).median(),
        "alerts_per_case_caught": alerts / warned.count(),
        "share_caught": warned.notna().mean(),
        "share_caught_before_action": (warned.notna() & ~(warned >= review[warned.index])).mean(),
        "whole_stay": area(ahead, scores.groupby("stay")["score"].max()[others.index]),
        "same_hour": area(ahead, worst_by(partners, until.to_numpy())),
    }


def _covered(tables: Tables, truth: WardStays) -> pd.Series:
    """Every group has everyone's true figures, where nothing is planted."""
    horizons = tables["horizons"].query(f"hours == {HORIZON_HOURS}").rename(columns={"controls": "metric"})
    rows = pd.concat([tables["alerts"], horizons, tables["late_warnings"].assign(metric="later")]).dropna(subset="low")
    true = rows["metric"].map(truth.true_figures | {"later": 0.5})
    true = true.mask(rows["metric"] == "alerts", rows["n"] * truth.true_figures["alerts_a_stay"])
    return ((rows["low"] <= true) & (true <= rows["high"])).set_axis(rows["metric"])


def _answer(tables: Tables) -> str:
    return str(tables["answers"].set_index("group")["answer"][LATE_GROUP])


def _once(happened: Any) -> pd.Series:
    return pd.Series([bool(happened)], ["cohort"])


def _named_alone(tables: Tables, _: Any) -> pd.Series:
    return _once(tables["conclusions"].query("kind == 'late_warning'")["group"].tolist() == [LATE_GROUP])


def _cleared(tables: Tables, _: Any) -> pd.Series:
    return _once(_answer(tables) == "clear" or tables["policy"]["status"].item() == "met")


def _blamed(tables: Tables, _: Any) -> pd.Series:
    return _once(len(tables["conclusions"].query("kind == 'late_warning' and cause == 'model'")))


COVERAGE = Measure("Intervals on alerts that hold the true value, for the worst metric", _covered, 0.93, at_most=False)
FOUND = Measure("The group that is warned later is named, and no other", _named_alone, 0.85, at_most=False)
CLEARED = Measure("A late warning that matters is cleared or passed", _cleared, 0.05)
BLAMED = Measure("The model is blamed for warning late, where a group’s events come sooner", _blamed, 0.05)

SOUND, EVEN = (ANY_PROBLEM, ANY_CONCLUSION, COVERAGE), Wards(late=1)
# The fields of each `Scenario`.
SCENARIOS = (
    ("Scores over time; nothing", WardStays(EVEN), 1500, SOUND),
    (
        "Scores over time; nothing, weights and 2.5 stays a patient",
        WardStays(Wards(late=1, stays_a_patient=2.5), weight_spread=0.8),
        4000,
        SOUND,
    ),
    (
        "Scores over time; a climb half as long",
        WardStays(Wards(late=0.5)),
        3000,
        (FOUND, CLEARED),
    ),
    ("Scores over time; a late warning at the margin", WardStays(Wards(late=AT_THE_MARGIN)), 6000, (CLEARED,)),
    (
        "Scores over time; events five times as soon",
        WardStays(Wards(late=1, sooner=0.2)),
        4000,
        (BLAMED,),
    ),
)
