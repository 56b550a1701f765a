"""The rates at each point and in each tier, with every threshold beside them, give away no small cell."""

import numpy as np

from tests.disclosure.solving import Reader, public_tables
from tests.points import assessed

TIERS = [6, 12]
MODEL = {"scores": "points", "scale": "rank", "tiers": TIERS}


def scored():
    table = assessed(2500).eval("points = 23 - braden")
    return table.assign(race=table.race.where(table.race.isin(["White", "Black"]), "White"))


def test_a_solver_cannot_narrow_a_small_cell_at_any_point_to_fewer_than_four_values():
    table = scored()
    public = public_tables(table, "confusion", "metrics", "thresholds", "points", "tiers", model=MODEL)
    reader = Reader(public, ["White", "Black"], ["Female", "Male"], len(table), TIERS[-1], range(1, 18))
    atoms = reader.atoms.assign(tier=1 + np.searchsorted(TIERS, reader.atoms.floor, side="right"))
    bands = [(row, atoms.floor == row.score) for row in public["points"].itertuples()]
    for row, band in bands + [(row, atoms.tier == row.tier) for row in public["tiers"].itertuples()]:
        reader.learn(reader.cell(row) & band, row.n)
        reader.learn(reader.cell(row) & band & (atoms.event == 1), row.events)
        reader.learn_rate(reader.cell(row) & band, atoms.event == 1, row.rate, row.n)
    widths = []
    for (point, event), truth in table[table.race == "Black"].groupby(["points", "event"]).size().items():
        if truth <= 10:
            low, high = reader.bounds((atoms.race == "Black") & (atoms.floor == point) & (atoms.event == event))
            assert low <= truth <= high
            widths.append(high - low)
    assert len(widths) > 10
    assert min(widths) >= 3


def test_a_point_is_listed_only_if_enough_people_had_each_outcome():
    table = scored().assign(person=lambda rows: rows.id.mask((rows.points == 8) & (rows.event == 1), "frequent"))
    public = public_tables(table, "points", model=MODEL, data={"patient": "person"})["points"].query("group == 'all'")
    fewest = table.groupby(["points", "event"]).person.nunique().unstack(fill_value=0).min(axis=1)
    assert {7, 9} <= set(fewest.index[fewest > 13]) <= set(public.score) <= set(fewest.index[fewest >= 13]) - {8}


def test_a_tier_is_hidden_if_it_would_give_away_the_few_cases_outside_it():
    table = scored()
    table.loc[table.query("race == 'Black' and points < 6 and event == 1").index[4:], "event"] = 0
    public = public_tables(table, "tiers", model=MODEL | {"tiers": [6]})["tiers"]
    assert public.groupby("group").events.count()[["White", "Black"]].tolist() == [2, 0]
