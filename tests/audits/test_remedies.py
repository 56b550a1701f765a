"""Remedies on cohorts with a planted fault, and on sound ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import generator
from generator.audits.remedies.evaluation import best_remedy
from generator.audits.remedies.experiment import FOLDS, CrossFitted, Remedy, Target
from generator.audits.remedies.fitting import try_remedies
from generator.audits.remedies.patients import Grading, Patients
from generator.audits.trust import GRADES
from generator.study.audit_settings import Materiality
from tests.cohorts import FEATURES, patients, study

BY_RULE = ["recalibrate_by_group", "equal_sensitivity", "equalized_odds"]


def tables_of(table, model=None, **sections):
    return generator.audit(study(model, **{"groups": {"race": {"reference": "White"}}, **sections}), data=table).tables


def measure(tables, remedy, metric, group, yardstick="own"):
    rows = tables["remedy_measures"].set_index(["model", "yardstick", "remedy", "metric", "group"]).sort_index()
    return rows.loc[tables["remedies"].model[0], yardstick, remedy, metric, group]


def decisions(tables):
    return tables["remedy_predictions"].pivot(index="id", columns="remedy", values="flagged")


@pytest.fixture(scope="module")
def biased():
    table = patients(8000, black_scores_lowered_by=1)
    table.loc[:39, "race"] = "Rare"
    return table, tables_of(table)


def test_each_remedy_for_scores_closes_a_planted_gap_and_the_advice_is_to_recalibrate(biased):
    _, tables = biased
    assert measure(tables, "none", "sensitivity", "Black").gap < -0.2
    for remedy in BY_RULE:
        after = measure(tables, remedy, "sensitivity", "Black")
        assert abs(after.gap) < 0.06 and after.narrows and after.direction == 1
        assert measure(tables, remedy, "sensitivity", "White").direction == -1
    assert abs(measure(tables, "equalized_odds", "false_positive_rate", "Black").gap) < 0.02
    assert measure(tables, "recalibrate_by_group", "observed_to_expected", "Black").estimate == pytest.approx(
        1, abs=0.02
    )
    assert tables["remedy_advice"].set_index("group").remedy["Black"] == "recalibrate_by_group"
    listed = tables["remedies"].set_index("remedy")
    assert set(listed.index[listed.needs_attribute]) == set(BY_RULE) == set(listed.index[listed.tried]) - {"none"}


def test_counts_of_patients_gained_and_lost_are_those_of_their_own_rows(biased):
    table, tables = biased
    before, moves = tables["predictions"].flagged.to_numpy(), tables["remedy_moves"].set_index(["remedy", "group"])
    for remedy in BY_RULE:
        after = decisions(tables)[remedy].to_numpy()
        ways = pd.DataFrame({"gained": after & ~before, "lost": before & ~after})
        ways = ways.join(ways.mul(table.event, axis=0).add_prefix("cases_")).groupby(table.race).sum()
        assert (moves.loc[remedy].loc[ways.index, ways.columns] == ways).all(axis=None)
        assert after.sum() == pytest.approx(1600, abs=60 if remedy == "equalized_odds" else 0)


def test_a_thin_group_falls_back_to_the_pooled_rule(biased):
    table, tables = biased
    assert set(tables["remedy_moves"].query("pooled").group) == {"Rare"}
    rare = (table.race == "Rare").to_numpy()
    assert (decisions(tables).equalized_odds[rare] == tables["predictions"].flagged[rare].to_numpy()).all()


def test_no_patients_outcome_shapes_their_own_remedy(biased):
    table, tables = biased
    own_lot = tables.once(try_remedies)[0][0].folds == 2
    flipped = tables_of(table.assign(event=table.event.mask(own_lot, 1 - table.event)))
    risks = [
        t["remedy_predictions"].query("remedy == 'recalibrate_by_group'").risk.to_numpy() for t in (tables, flipped)
    ]
    assert (risks[0] == risks[1])[own_lot].all() and (risks[0] != risks[1])[~own_lot].all()
    assert decisions(tables).equalized_odds[own_lot].equals(decisions(flipped).equalized_odds[own_lot])


def test_a_lottery_is_the_same_for_a_patients_every_row_in_any_order_and_is_never_a_risk():
    once = patients(1500, black_scores_lowered_by=1).assign(person=lambda rows: rows.id)
    table = pd.concat([once, once.assign(id=once.id + "b")])
    tables, shuffled = (tables_of(t, data={"patient": "person"}) for t in (table, table.sample(frac=1, random_state=0)))
    drawn = tables["remedy_predictions"].query("remedy == 'equalized_odds'")
    assert drawn.by_lottery.any() and drawn.risk.isna().all()
    assert (drawn.groupby(drawn.id.str.rstrip("b")).flagged.nunique() == 1).all()
    for name in ("remedy_predictions", "remedy_measures", "threshold_choice"):
        pd.testing.assert_frame_equal(tables[name], shuffled[name], check_exact=True)


def test_repeating_every_row_does_not_narrow_the_intervals():
    once = patients(2000, black_scores_lowered_by=1).assign(person=lambda rows: rows.id)
    twice = pd.concat([once, once.assign(id=once.id + "b")])
    rows = [measure(tables_of(t, data={"patient": "person"}), BY_RULE[0], "sensitivity", "all") for t in (once, twice)]
    assert rows[1].change_high - rows[1].change_low == pytest.approx(rows[0].change_high - rows[0].change_low, rel=0.1)


def test_a_sound_model_gets_no_advice():
    assert tables_of(patients(4000))["remedy_advice"].empty


def test_a_model_that_is_wrong_for_everyone_is_recalibrated_without_the_attribute():
    tables = tables_of(patients(4000).assign(score=lambda rows: expit(logit(rows.score) - 1)))
    assert tables["remedy_advice"][["group", "remedy"]].to_numpy().tolist() == [["all", "recalibrate"]]


def test_recalibrating_by_setting_mends_a_fault_that_lies_with_a_hospital():
    table = patients(8000)
    table["hospital"] = np.where((table.race == "Black") == (table.index % 10 > 0), "North", "South")
    table.loc[:19, "hospital"] = "Annex"
    table["score"] = expit(logit(table.true_risk) - (table.hospital == "North"))
    tables = tables_of(table, data={"site": "hospital"})
    assert tables["remedy_advice"][["group", "remedy"]].to_numpy().tolist() == [["North", "recalibrate_by_site"]]
    listed = tables["remedies"].set_index("remedy").loc["recalibrate_by_site"]
    assert (listed.needs_attribute, listed.pooled_sites) == (False, 1)


def test_a_remedy_that_needs_no_attribute_is_preferred_where_it_works():
    """The model learnt from records that lack most of Black patients' events, and is judged on whole ones."""
    table = patients(12_000).assign(part=lambda rows: np.where(rows.index % 2, "train", "test"))
    table["event"] = table.event.mask((table.part == "train") & (table.race == "Black") & (table.index % 5 < 3), 0)
    tables = tables_of(table, {"train": "logistic", "features": FEATURES}, split={"column": "part"})
    ratio = measure(tables, "recalibrate_by_group", "observed_to_expected", "Black").estimate
    assert ratio == pytest.approx(1, abs=0.03)
    advice = tables["remedy_advice"].query("kind == 'miscalibrated' and group == 'Black'")
    assert advice.remedy.item() == "without_inputs"


def test_a_remedy_that_mends_one_group_by_spoiling_another_is_not_advised():
    ratios = {"none": (1.4, 1.0), "reweigh": (1.0, 1.6), "recalibrate_by_group": (1.0, 1.0)}
    rows = [
        (remedy, attribute, group, metric, value, value / 1.1, value * 1.1)
        for remedy, (black, white) in ratios.items()
        for attribute, group, value in (("all", "all", 1.0), ("race", "Black", black), ("race", "White", white))
        for metric in ("observed_to_expected", "sensitivity")
    ]
    measured = pd.DataFrame(rows, columns=["remedy", "attribute", "group", "metric", "estimate", "low", "high"])
    target = Target("m", "race", "Black", "miscalibrated", "too_low", "observed_to_expected", "")
    remedies = {name: Remedy(np.ones(1), needs_attribute=name == "recalibrate_by_group") for name in ratios}
    assert best_remedy(target, measured, remedies, Materiality()) == "recalibrate_by_group"
    harmless = measured.replace({"estimate": {1.6: 1.0}})
    assert best_remedy(target, harmless, remedies, Materiality()) == "reweigh"


def test_a_gap_that_closes_by_a_loss_is_levelled_down_and_is_not_said_to_narrow():
    table = patients(10_000)
    table["race"] = np.where((table.true_risk > 0.3) & (table.index % 3 == 0), "Black", "White")
    tables = tables_of(table)
    after = measure(tables, "equal_sensitivity", "sensitivity", "Black")
    assert measure(tables, "none", "sensitivity", "Black").gap > 0.1 > 2 * abs(after.gap)
    assert (after.direction, after.levels_down, after.narrows) == (-1, True, False)
    assert tables["remedy_advice"].empty


def test_risks_that_are_too_spread_out_are_judged_by_their_slope():
    tables = tables_of(patients(6000).assign(score=lambda rows: expit(2 * logit(rows.score) + 0.9)))
    advice = tables["remedy_advice"][["group", "metric", "remedy"]]
    assert advice.to_numpy().tolist() == [["all", "calibration_slope", "recalibrate"]]
    assert measure(tables, "recalibrate", "calibration_slope", "all").estimate == pytest.approx(1, abs=0.05)


def test_ranks_can_be_remedied_too():
    table = patients(5000, black_scores_lowered_by=1).assign(score=lambda rows: 100 * logit(rows.score))
    tables = tables_of(table, {"scores": "score", "scale": "rank", "flag": {"threshold": -50}})
    assert measure(tables, "none", "sensitivity", "Black").gap < -0.2
    assert all(abs(measure(tables, remedy, "sensitivity", "Black").gap) < 0.07 for remedy in BY_RULE)
    assert decisions(tables).recalibrate_by_group.sum() == tables["predictions"].flagged.sum()
    assert tables["remedy_advice"][["group", "remedy"]].to_numpy().tolist() == [["Black", "recalibrate_by_group"]]


def test_a_label_that_records_unequal_care_is_best_mended_by_its_partner():
    """Black patients cost less at equal need, and the cost model predicts cost faithfully."""
    table = patients(6000, black_scores_lowered_by=1.2).assign(weight=lambda rows: 1 + rows.index % 3)
    table["costly"] = (np.random.default_rng(1).random(len(table)) < table.score).astype(float)
    table.loc[:49, "true_risk"] = np.nan
    models = {"need": {"outcome": "event", "scores": "true_risk"}, "cost": {"outcome": "costly", "scores": "score"}}
    tables = tables_of(
        table,
        data={"weight": "weight"},
        outcomes={"event": {}, "costly": {}},
        models=models,
        label_choice={"models": ["need", "cost"], "need": "event"},
    )
    advice = tables["remedy_advice"].query("kind == 'label_choice'")
    assert advice[["model", "group", "yardstick", "remedy"]].to_numpy().tolist() == [
        ["cost", "Black", "need", "other_label"]
    ]
    black = tables["remedy_measures"].query("model == 'cost' and yardstick == 'need' and metric == 'sensitivity'")
    gaps = black.query("group == 'Black'").set_index("remedy").gap
    assert gaps["recalibrate_by_group"] < -0.2 and abs(gaps["other_label"]) < 0.07


@pytest.fixture(scope="module")
def trained():
    """Black patients' events are recorded under half the time, and `truth` has them all."""
    table = patients(8000).rename(columns={"event": "truth"})
    table["event"] = table.truth.mask((table.race == "Black") & (table.index % 5 < 3), 0)
    model, outcomes = {"train": "logistic", "features": FEATURES}, {"event": {}, "truth": {}}
    groups = {"race": {"reference": "White"}, "age": {"bins": [65]}}
    return table, tables_of(
        table, model, groups=groups, outcomes=outcomes, remedies={"label": "truth"}, trust={"uncertainty": "percentile"}
    )


def test_each_way_of_retraining_undoes_a_bias_that_was_planted_in_the_label(trained):
    _, tables = trained
    assert measure(tables, "none", "sensitivity", "Black", "other").gap < -0.25
    for remedy in ("without_inputs", "reweigh", "other_label"):
        assert abs(measure(tables, remedy, "sensitivity", "Black", "other").gap) < 0.12
        assert measure(tables, remedy, "sensitivity", "all", "other").change > 0
    listed = tables["remedies"].set_index("remedy")
    assert listed.without["without_inputs"] == "Race"
    assert listed.needs_attribute[["none", "without_inputs", "reweigh"]].tolist() == [True, False, True]


def test_dropping_an_input_is_the_same_as_never_having_had_it(trained):
    table, tables = trained
    blind = tables_of(table, {"train": "logistic", "features": [name for name in FEATURES if name != "race"]})
    risks = tables["remedy_predictions"].query("remedy == 'without_inputs'").risk.to_numpy()
    assert risks == pytest.approx(blind.primary.scores, abs=2e-3)


def test_only_remedies_that_need_no_retraining_have_a_trust_grade(trained):
    rows = trained[1]["remedy_predictions"]
    assert set(rows.remedy[rows.trust != ""]) == set(BY_RULE)


@pytest.mark.parametrize("method", ["refits", "percentile", "clinicalmirror"])
def test_a_rule_that_changes_nothing_leaves_the_grades_as_they_were(method):
    model = {"train": "xgboost", "features": FEATURES, "params": {"n_estimators": 10, "learning_rate": 0.3}}
    tables = tables_of(patients(1500), model, trust={"refits": 20, "uncertainty": method})
    experiment, primary = tables.once(try_remedies)[0][0], tables.primary
    rules = CrossFitted(np.zeros(1500, dtype=int), [[lambda scores, draws: scores]] * FOLDS)
    unchanged = Remedy(primary.flagged, primary.scores, rules=rules, cut=primary.cut)
    grades = np.array(GRADES)[Grading(Patients(experiment, np.arange(1500)), unchanged).levels()]
    before = tables["predictions"].trust
    assert before.nunique() == 3
    # Scores move in steps, so a patient who sits on a limit in percentiles may fall either way.
    on_a_limit = np.abs(tables["trust_signals"].doubt.to_numpy()[:, None] - [5, 10]).min(axis=1) < 0.3
    assert (grades == before)[~on_a_limit].all()


def test_recalibration_lifts_the_doubt_about_a_miscalibrated_group_but_adds_reliance_on_it(biased):
    table, tables = biased
    after = tables["remedy_predictions"].query("remedy == 'recalibrate_by_group'").trust.to_numpy()
    low, high = (table.race == "Black") & (table.true_risk < 0.08), (table.race == "Black") & (table.true_risk > 0.5)
    assert "green" not in set(tables["predictions"].trust[low])
    assert set(after[low]) == {"green"}
    assert (after[high] == "red").mean() > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "n"}, "remedies.model: `n` is not among the study's models"),
        ({"attribute": "rase"}, "remedies.attribute: `rase` is not among the study's groups"),
        ({"protected": ["labs"]}, "remedies.protected: `labs` is not an input of any model"),
        ({"label": "event"}, "remedies.label: `event` is what the model predicts already"),
        ({"sensitivity": 80}, "remedies.sensitivity"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(generator.InputError, match=message):
        tables_of(patients(100), {"train": "logistic", "features": FEATURES}, remedies=settings)
