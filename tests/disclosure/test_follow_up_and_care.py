"""The public tables of follow-up and of care give away no small count, and no patient's time."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.cohorts import patients
from tests.disclosure.solving import CORNERS, Solver, public_tables

RACES, SEXES, THRESHOLD, HORIZON = ["White", "Black"], ["Female", "Male"], 0.3, 10
MODEL = {"scores": "score", "flag": {"threshold": THRESHOLD}}
FOLLOWED = {"column": "status", "positive": ["event"], "competing": ["died"]}
OUTCOMES = {"event": FOLLOWED | {"follow_up": {"column": "years", "horizon": HORIZON, "unit": "years"}}}


def cohort(size, seed):
    table = patients(size, seed)
    return table.assign(race=table.race.where(table.race == "Black", "White"), flagged=table.score >= THRESHOLD)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_solver_cannot_narrow_a_step_of_a_curve_to_fewer_than_four_values(seed):
    """Nobody is censored, so that each point of a curve is a plain count, which is the reader's best case."""
    table, random = cohort(700, seed), np.random.default_rng(seed)
    status = np.select([table.event == 1, random.random(len(table)) < 0.25], ["event", "died"], "alive")
    table = table.assign(status=status, years=np.where(status == "alive", HORIZON, random.integers(1, 11, len(table))))
    public = public_tables(table, "follow_up", "cumulative_incidence", model=MODEL, outcomes=OUTCOMES)
    years = range(1, HORIZON + 1)
    solver = Solver(len(table), race=RACES, sex=SEXES, flagged=[False, True], status=sorted(set(status)), years=years)
    atoms = solver.atoms
    for row in public["follow_up"].itertuples():
        solver.learn(solver.cell(row), row.n)
        for ending, count in {"event": row.cases, "died": row.competing, "alive": row.followed}.items():
            solver.learn(solver.cell(row) & (atoms.status == ending), count)
    for row in public["cumulative_incidence"].itertuples():
        among = solver.cell(row) & ((row.among == "all") | (atoms.flagged == (row.among == "flagged")))
        solver.learn(among, row.n)
        for ending, rate in {"event": row.incidence, "died": row.competing}.items():
            solver.learn_rate(among, (atoms.status == ending) & (atoms.years <= row.time), rate, row.n)
    steps = product(["event", "died"], years)
    widths = solver.widths(table, [f"race == 'Black' and status == '{end}' and years == {year}" for end, year in steps])
    assert len(widths) >= 10
    assert min(widths) >= 3
    points = public["cumulative_incidence"].query("group == 'Black'").time
    assert len(points) > 1
    assert np.histogram(table.query("race == 'Black' and event == 1").years, np.r_[0, points] + 0.5)[0].min() >= 13


def test_the_median_follow_up_is_hidden_where_it_is_the_time_of_one_of_the_last_few():
    """Nearly all Black patients who reach the horizon die afterwards, so their curve falls only at its very end."""
    table = cohort(900, 0)
    ending = np.select([table.event == 1, table.index % 5 == 0, table.race == "Black"], [0, 1, 2], 3)
    table = table.assign(
        status=np.array(["event", "alive", "died", "alive"])[ending], years=np.array([3, 5, 12, 14])[ending]
    )
    table.loc[table.query("race == 'Black'").index[0], ["status", "years"]] = "alive", 37
    public = public_tables(table, "follow_up", model=MODEL, outcomes=OUTCOMES)["follow_up"].set_index("group")
    assert public.censored.notna().all()
    assert public.median_follow_up["White"] == 14
    assert pd.isna(public.median_follow_up["Black"])


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_solver_cannot_narrow_the_few_who_got_care_or_went_without_to_fewer_than_four_values(seed):
    table, random = cohort(500, seed), np.random.default_rng(seed)
    chance = np.where(table.flagged, np.where(table.race == "Black", 0.12, 0.6), 0.04)
    table = table.assign(called=random.random(len(table)) < chance)
    public = public_tables(table, "care", "confusion", "metrics", "row_counts", model=MODEL, data={"treated": "called"})
    solver = Solver(len(table), race=RACES, sex=SEXES, flagged=[False, True], called=[False, True], event=[0, 1])
    atoms = solver.atoms
    solver.learn(atoms.called, public["row_counts"].set_index("step").n["treated"])
    for row in public["care"].itertuples():
        sides = (atoms.flagged, row.flagged, row.treated), (~atoms.flagged, row.unflagged, row.unflagged_treated)
        for side, count, rate in sides:
            solver.learn(solver.cell(row) & side, count, hidden_is_small=True)
            solver.learn_rate(solver.cell(row) & side, atoms.called, rate, count)
    for row in public["metrics"].query("metric == 'prevalence'").itertuples():
        solver.learn(solver.cell(row) & ~atoms.called, row.n)
        solver.learn(solver.cell(row) & ~atoms.called & (atoms.event == 1), row.events)
    for row, (name, (event, flagged)) in product(public["confusion"].itertuples(), CORNERS.items()):
        corner = ~atoms.called & (atoms.event == event) & (atoms.flagged == flagged)
        solver.learn(solver.cell(row) & corner, getattr(row, name))
    groups = ["race == 'Black'", *(f"race == '{race}' and sex == '{sex}'" for race, sex in product(RACES, SEXES))]
    cells = ["called", "not called and event == 1"]
    widths = solver.widths(table, map(" and ".join, product(groups, ["flagged", "not flagged"], cells)))
    assert len(widths) >= 4
    assert min(widths) >= 3
