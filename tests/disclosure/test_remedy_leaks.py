"""Differences between before and after are counts of people too."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import generator
from generator.disclosure import edition
from tests.cohorts import patients, study

COUNTS = ("n", "cases", "flagged", "found", "gained", "lost", "cases_gained", "cases_lost")
NAMES = ("remedies", "remedy_moves", "remedy_measures", "remedy_advice", "threshold_choice")


def editions(table, **data):
    settings = study(groups={"race": {"reference": "White"}}, data={"sensitivity": "confidential", **data})
    exact = generator.audit(settings | {"site": {"pages": ["remedies", "patients"]}}, data=table).tables
    return edition(exact, "public").tables, exact


@pytest.fixture(scope="module")
def both():
    table = patients(4000, black_scores_lowered_by=0.6)
    table.loc[:7, "race"], table.loc[8:11, "ward"] = "Zanzibari", "Leprosarium"
    return editions(table, site="ward")


def test_counts_are_rounded_and_nothing_rare_or_single_is_named(both):
    public, exact = both
    counts = public["remedy_moves"][list(COUNTS)].stack().dropna()
    assert len(counts) > 100 and ((counts % 5 == 0) & (counts >= 15)).all()
    text = "".join(public[name].to_csv() for name in NAMES)
    assert "Zanzibari" not in text and "Leprosarium" not in text and "_people" not in text
    assert "remedy_predictions" not in public
    assert public["threshold_choice"].threshold.item() == float(f"{exact['threshold_choice'].threshold.item():.2g}")


def test_a_change_comes_from_rounded_rates_and_has_no_interval_where_few_moved(both):
    public, exact = both
    keys = ["remedy", "group"]
    rows = public["remedy_measures"].query("metric == 'sensitivity'").set_index(keys)
    moved = exact["remedy_moves"].set_index(keys).loc[rows.index, ["cases_gained", "cases_lost"]].min(axis=1)
    assert (moved < 13).any() and rows.change_low[moved < 13].isna().all() and rows.change_low.notna().any()
    before = rows.estimate["none"].reindex(rows.index, level="group")
    assert (rows.change - (rows.estimate - before)).abs().max() < 2e-4
    most = exact["remedy_moves"].set_index(keys).loc[rows.index, ["cases_gained", "cases_lost"]].max(axis=1)
    assert rows.change[most < 13].drop("none", level="remedy").isna().all()
    found = public["remedy_moves"].set_index(keys).found.dropna()
    wholes = found / rows.estimate[found.index]
    assert (wholes / 5).to_numpy() == pytest.approx((wholes / 5).round().to_numpy(), abs=0.1)


@pytest.mark.parametrize("remedy", ["recalibrate_by_group", "equal_sensitivity", "equalized_odds"])
def test_a_solver_cannot_pin_down_a_small_number_who_gain_or_lose(both, remedy):
    """The reader also knows the exact total, and that a remedy keeps the number of places."""
    public, exact = both
    races = exact.cohort.attributes["race"].groups
    atoms = pd.DataFrame(product(races, *[(False, True)] * 3), columns=["race", "case", "before", "after"])
    gained, lost, rules = atoms.after & ~atoms.before, atoms.before & ~atoms.after, []
    for name, flag in {"none": atoms.before, remedy: atoms.after}.items():
        masks = {"n": flag | True, "cases": atoms.case, "flagged": flag, "found": flag & atoms.case}
        if name == remedy:
            masks |= {
                "gained": gained,
                "lost": lost,
                "cases_gained": gained & atoms.case,
                "cases_lost": lost & atoms.case,
            }
        for row in public["remedy_moves"].query("remedy == @name and attribute != 'ward'").itertuples():
            own = (atoms.race == row.group) | (row.group == "all")
            shown = {column: getattr(row, column) for column in masks if pd.notna(getattr(row, column))}
            rules += [(own & masks[column], count - 4, count + 4) for column, count in shown.items()]
    rules += [(atoms.case | True, 4000, 4000), (atoms.before, 800, 800)]
    rules += [(atoms.after, 800, 800)] * (remedy != "equalized_odds")
    rows, low, high = (np.array(part, dtype=float) for part in zip(*rules, strict=True))
    known = {"constraints": LinearConstraint(rows, low, high), "bounds": Bounds(0, np.inf), "integrality": 1}
    tried = 0
    for row in exact["remedy_moves"].query("remedy == @remedy and attribute == 'race'").itertuples():
        for column in ("gained", "lost", "cases_gained", "cases_lost"):
            if 1 <= (truth := getattr(row, column)) <= 10:
                wanted = ((atoms.race == row.group) & masks[column]).to_numpy(float)
                least, most = (round(sign * milp(sign * wanted, **known).fun) for sign in (1, -1))
                assert least <= truth <= most and most - least >= 3
                tried += 1
    assert tried


def test_people_who_move_are_counted_not_their_visits():
    once = patients(1200, black_scores_lowered_by=0.6).assign(person=lambda rows: rows.id)
    public, exact = editions(pd.concat([once.assign(id=once.id + visit) for visit in "abcde"]), patient="person")
    keys = ["remedy", "group"]
    rows = exact["remedy_moves"].query("remedy != 'none'").set_index(keys).query("13 <= lost <= 50")
    assert len(rows) and public["remedy_moves"].set_index(keys).lost[rows.index].isna().all()


def test_the_rows_that_advice_brings_are_withheld_with_it():
    table = patients(4000)
    table["race"] = np.where((table.true_risk > 0.45) & (table.index % 9 == 0), "Few", "White")
    table.loc[:1500, "race"] = table.race.replace("White", "Black")
    table["score"] = table.score.mask(table.race == "Few", table.score / 5)
    public, exact = editions(table, site="ward")
    assert (table.race == "Few").sum() < 95
    assert exact["remedy_advice"].query("remedy != ''").group.tolist() == ["Few"]
    assert "ward" in set(exact["remedy_moves"].attribute)
    assert public["remedy_advice"].empty
    assert set(public["remedy_moves"].attribute) == set(public["remedy_measures"].attribute) == {"all", "race"}
