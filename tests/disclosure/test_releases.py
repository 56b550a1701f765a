"""Subtracting one public edition from the next, which differs from it by a few patients."""

import numpy as np
import pandas as pd
import pytest

from generator.audits.common.headcounts import Headcounts
from generator.stats.rounding import Rounder
from tests.cohorts import patients
from tests.dated import dated_patients
from tests.disclosure.solving import Reader, cells_behind_the_moves, fewest_who_left, public_tables

MODEL = {"scores": "score", "features": ["lab"], "flag": {"threshold": 0.35}}
COUNTED = ("confusion", "metrics", "thresholds")


def readers(table, gone):
    return [
        Reader(public_tables(rows, *COUNTED, model=MODEL), table.race.unique(), table.sex.unique(), len(rows), 0.35)
        for rows in (table, table.drop(index=gone))
    ]


def test_the_counts_that_move_fit_no_one_patient_as_they_would_under_a_lasting_secret(monkeypatch):
    table = patients(1200)
    her = table.query("race == 'Black' and event == 1 and score > 0.5").iloc[0]
    assert cells_behind_the_moves(*readers(table, her.name)) == set()
    monkeypatch.setattr(Headcounts, "rounder", Rounder("a" * 16))
    assert {(race, event) for race, _, event in cells_behind_the_moves(*readers(table, her.name))} == {("Black", 1)}


def test_a_threshold_that_moves_one_patient_moves_other_groups_counts_too():
    table = patients(1200)
    her = table.query("score > 0.35").nsmallest(1, "score").iloc[0]
    before, after = (
        public_tables(table, "confusion", model=MODEL | {"flag": {"threshold": threshold}})["confusion"]
        .query(f"attribute == 'race' and group != '{her.race}'")
        .filter(like="tives")
        for threshold in (0.35, her.score + 1e-9)
    )
    assert (before - after).abs().gt(0).to_numpy().mean() > 0.15


@pytest.mark.parametrize("leaving", [1, 3])
def test_a_solver_cannot_place_the_patients_who_left(leaving):
    table = patients(1200)
    gone = table.query("race != 'White'").groupby("race").head(1).head(leaving)
    before, after = readers(table, gone.index)
    for patient in gone.itertuples():
        for column in ("race", "sex", "event")[: 3 if leaving == 1 else 1]:
            assert fewest_who_left(before, after, before.atoms[column] == getattr(patient, column)) == 0


def release(table):
    return public_tables(table, "metrics", "drift", model=MODEL, data={"time": "day"})


@pytest.fixture(scope="module")
def first_releases():
    """One release's figures share a few secret draws, so it takes several to see how often figures move."""
    return [(table, release(table)) for table in map(dated_patients, (4000, 3900, 3800, 3700))]


CHANGES = {
    "dropped": lambda table, her: table.drop(index=her),
    "added": lambda table, her: pd.concat([table, table.loc[[her]].assign(id="new", lab=5.555)], ignore_index=True),
    "outcome": lambda table, her: table.assign(event=table.event.mask(table.index == her, 1 - table.event)),
    "score": lambda table, her: table.assign(score=table.score.mask(table.index == her, 0.99)),
    "input": lambda table, her: table.assign(lab=table.lab.mask(table.index == her, 7.5)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_groups_figures_move_as_often_as_those_of_the_patient_who_differs(first_releases, change):
    pairs = [
        (before, release(CHANGES[change](table, table.index[table.race == "Black"][0])))
        for table, before in first_releases
    ]
    for name, keys in {"metrics": ["metric"], "drift": ["subject", "measure", "period"]}.items():
        both = (
            pd.concat(before[name].merge(after[name], on=["attribute", "group", *keys]) for before, after in pairs)
            .query("attribute == 'race'")
            .dropna(subset=["estimate_x", "estimate_y"])
            .reset_index()
        )
        moved = (both.estimate_x != both.estimate_y).groupby(both.group == "Black").mean()
        assert moved[False] > max(0.25, moved[True] / 2), name


def test_the_same_patients_in_another_order_give_the_same_figures(first_releases):
    table, before = first_releases[0]
    after = release(table.sample(frac=1, random_state=0))
    assert [own.to_csv() for own in after.values()] == [own.to_csv() for own in before.values()]


def test_a_statistic_and_its_limits_move_between_releases_without_bias():
    rounders = [Rounder(f"{secret:016}") for secret in range(400)]
    value, low, high = np.array([own.interval([0.763], [0.712], [0.818], shown=True, step=0.01) for own in rounders]).T[
        0
    ]
    assert (set(value), set(low), set(high)) == ({0.76, 0.77}, {0.70, 0.71}, {0.82, 0.83})
    assert value.mean() == pytest.approx(0.763, abs=0.001)


def test_a_count_of_13_comes_and_goes_though_none_of_its_patients_did():
    table = patients(600)
    table.loc[:12, "race"], table.loc[13:26, "race"], table.loc[27:38, "race"] = "Thirteen", "Fourteen", "Twelve"
    named = [set(public_tables(table[:size], "groups")["groups"].group) for size in range(592, 600)]
    assert {"Thirteen" in groups for groups in named} == {True, False}
    assert all("Fourteen" in groups and "Twelve" not in groups for groups in named)
