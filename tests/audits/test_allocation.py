"""Rules for scarce places, against choices made by hand and a planted bias."""

import numpy as np
import pandas as pd
import pytest

import generator
from tests.circumstances import tagged_study, with_circumstances
from tests.cohorts import patients, study


def chosen(tables):
    return tables["place_decisions"].set_index("id").drop(columns=["model", "modifiable_share"]) == "chosen"


@pytest.fixture(scope="module")
def planted():
    table = with_circumstances()
    return table.set_index("id"), generator.audit(tagged_study(), data=table).tables


@pytest.mark.parametrize(("capacity", "places"), [(None, 100), (0.29, 145), (7, 7), (1, 1), (499, 499)])
def test_every_rule_fills_the_capacity_exactly_even_when_all_scores_tie(capacity, places):
    table = patients(500).assign(score=0.3)
    table.loc[:1, "race"], table.loc[2:20, "race"] = "Two", None
    tables = generator.audit(study(places={"capacity": capacity}), data=table).tables
    assert chosen(tables).sum().tolist() == [places] * 5
    assert set(tables["place_decisions"].risk) == {"chosen", "not reached"}


def test_risk_alone_is_the_models_own_flag(planted):
    _, tables = planted
    assert chosen(tables).risk.tolist() == tables.primary.flagged[tables.primary.evaluated].tolist()


def test_the_modifiable_rule_takes_the_highest_products(planted):
    _, tables = planted
    rows = tables.primary.evaluated
    raising = tables["contributions"].set_index("id")[rows][["lab", "hardship", "distance", "age"]].clip(lower=0)
    product = tables.primary.scores[rows] * (raising.hardship + raising.distance) / raising.sum(axis=1)
    assert set(chosen(tables).query("modifiable").index) == set(product.nlargest(600).index)


def test_quotas_follow_the_population_and_the_true_need(planted):
    table, tables = planted
    test = table[tables.cohort.held_out]
    places, sizes = chosen(tables).groupby(test.race).sum(), test.groupby("race").size()
    need = test.groupby("race").true_risk.sum()
    np.testing.assert_allclose(places["population by race"], 600 * sizes / sizes.sum(), atol=1)
    np.testing.assert_allclose(places["need by race"], 600 * need / need.sum(), rtol=0.06)


def test_gains_and_losses_are_those_of_the_decisions(planted):
    table, tables = planted
    both = chosen(tables).join(table).query("race == 'Black'")
    row = tables["places"].query("rule == 'modifiable' and group == 'Black'").iloc[0]
    gained, lost = both.query("modifiable and not risk"), both.query("risk and not modifiable")
    assert (row.gained, row.lost) == (len(gained), len(lost))
    assert (row.cases_gained, row.cases_lost) == (gained.event.sum(), lost.event.sum())
    assert row.reach_gap == pytest.approx((gained.event.sum() - lost.event.sum()) / both.event.sum())
    assert row.reach_gap_low < row.reach_gap < row.reach_gap_high


@pytest.mark.parametrize("scale", ["probability", "rank"])
def test_a_quota_by_need_undoes_a_vendors_planted_bias(scale):
    table = patients(20_000, black_scores_lowered_by=2)
    places = generator.audit(study({"scores": "score", "scale": scale}), data=table).tables["places"]
    found = places.query("rule == 'need' and quota_by == 'race'").set_index("group")
    assert found.reach_direction[["all", "Black", "White"]].tolist() == [1, 1, -1]
    assert found.rate["Black"] == pytest.approx(0.2, abs=0.03)
    assert not places.query("quota_by == 'sex' and attribute == 'all'").reach_direction.any()


def test_a_quota_between_equal_groups_is_seldom_called_a_shift():
    tables = [generator.audit(study(), data=patients(6000, seed)).tables["places"] for seed in range(12)]
    quotas = pd.concat(tables, keys=range(12)).query("quota_by != '' and attribute != 'all'")
    assert (quotas.gained + quotas.lost > 15).groupby(level=0).any().sum() > 6
    assert (quotas.rate_direction != 0).groupby(level=0).any().sum() <= 1
    for name in ("rate", "reach"):
        assert ((quotas[f"{name}_gap_low"] <= 0) & (quotas[f"{name}_gap_high"] >= 0)).mean() > 0.9


def test_no_held_out_outcome_changes_a_decision_when_there_are_training_rows(planted):
    table, tables = planted
    flipped = table.assign(event=table.event.mask(tables.cohort.held_out, 1 - table.event))
    assert chosen(generator.audit(tagged_study(), data=flipped).tables).equals(chosen(tables))


def test_nobodys_own_outcome_decides_their_place_on_scores_alone():
    table = patients(600).assign(person=lambda rows: rows.id.mask(rows.index % 4 == 0, "regular"))
    regular, settings = (table.person == "regular").to_numpy(), study(data={"patient": "person"})
    table.loc[regular, "race"] = "Asian"
    well, ill = (
        chosen(generator.audit(settings, data=table.assign(event=table.event.mask(regular, value))).tables)
        for value in (0, 1)
    )
    assert well[regular].equals(ill[regular])
    assert not well.equals(ill)


def test_weighted_quotas_follow_the_weighted_population():
    table = patients(3000).assign(weight=lambda rows: np.where(rows.race == "Asian", 5.0, 1.0))
    places = generator.audit(study(data={"weight": "weight"}), data=table).tables["places"]
    np.testing.assert_allclose(places.query("rule == 'population'").rate, 0.2, atol=0.006)
    np.testing.assert_allclose(places.query("attribute == 'all'").rate, 0.2, atol=0.004)


def test_row_order_and_jobs_change_nothing():
    table = with_circumstances(600).round(0)
    one, other = (
        generator.audit(tagged_study(), data=rows, jobs=jobs).tables for rows, jobs in ((table, 1), (table[::-1], 2))
    )
    for name in ("places", "place_decisions", "help_models", "help_drivers"):
        pd.testing.assert_frame_equal(one[name], other[name], check_exact=True)


def test_a_study_may_say_what_is_modifiable():
    tables = generator.audit(tagged_study(places={"modifiable": "Lab"}), data=with_circumstances(300)).tables
    assert tables["place_terms"].query("term == 'modifiable'").value.tolist() == ["lab"]


def test_mistakes_are_reported_together():
    settings = tagged_study(places={"model": "n", "capacity": 2.5, "modifiable": ["hardshp"]}, help={"model": "x"})
    with pytest.raises(generator.InputError) as caught:
        generator.audit(settings, data=with_circumstances(100))
    keys = {problem.partition(":")[0] for problem in caught.value.problems}
    assert keys == {"help.model", "places.model", "places.capacity", "places.modifiable"}
