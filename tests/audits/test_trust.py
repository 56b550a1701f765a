import numpy as np
import pytest
from scipy.special import expit

import generator
from generator.audits.trust import GRADES
from generator.resources import DEMO_STUDY
from generator.sources.access_gap import AccessGap
from generator.sources.synthetic import simulate_cohort
from generator.stats import trust
from tests.cohorts import FEATURES, patients, study


def test_clinicalmirrors_example_is_red():
    """Risk 0.357, and 0.15 if White. Each signal is red by itself."""
    risk, if_white = np.array([0.357]), np.array([0.15])
    uncertainty = trust.clinicalmirror_uncertainty(risk)
    assert uncertainty == pytest.approx(0.714)
    assert GRADES[trust.clinicalmirror_level(uncertainty)[0]] == "red"
    assert GRADES[trust.reliance_level(if_white - risk, np.array([False]))[0]] == "red"


def test_the_clinicalmirror_rule_grades_a_studys_patients():
    table = patients(200)
    table.loc[:3, "score"] = [0.357, 0.2, 0.15, 0.9]
    report = generator.audit(study(trust={"uncertainty": "clinicalmirror"}), data=table)
    assert report.tables["predictions"].trust[:4].tolist() == ["red", "yellow", "green", "green"]


def test_a_small_gap_that_reverses_the_flag_is_yellow():
    gaps, reverses = np.array([0.08, 0.01, -0.081, 0.15, -0.151, np.nan]), np.arange(6) == 1
    assert trust.reliance_level(gaps, reverses).tolist() == [0, 1, 1, 1, 2, 0]


def test_scores_alone_are_graded_by_their_distance_from_the_cut():
    table = patients(1000)
    grades = generator.audit(study(), data=table).tables["predictions"].trust
    distance = (100 * table.score.rank(pct=True) - 80).abs()
    assert set(grades[distance < 4.8]) == {"red"}
    assert set(grades[distance.between(5.2, 9.8)]) == {"yellow"}
    assert set(grades[distance > 10.2]) == {"green"}


@pytest.fixture(scope="module")
def trained():
    table = patients(3000)
    held_out = generator.audit(study({"train": "xgboost", "features": ["lab"]}), data=table).tables["predictions"]
    odd = held_out.index[held_out.split == "test"][:3]
    table.loc[odd[0], "age"], table.loc[odd[1], "ward"], table.loc[odd[2], "lab"] = 120, "Burns", np.nan
    return table, odd, generator.audit(study({"train": "xgboost", "features": FEATURES}), data=table).tables


def test_an_input_that_training_never_saw_is_named(trained):
    _, odd, tables = trained
    assert tables["trust_signals"].unfamiliar_input[odd].tolist() == ["age", "ward", "lab"]
    assert "green" not in set(tables["predictions"].trust[odd])


def test_red_patients_are_far_more_often_on_the_wrong_side_by_their_true_risk(trained):
    table, _, tables = trained
    predictions = tables["predictions"].assign(true_risk=table.true_risk).query("split == 'test'")
    wrong = predictions.flagged != (predictions.true_risk >= predictions.true_risk.quantile(0.8))
    rates = wrong.groupby(predictions.trust).mean()
    assert rates["red"] > rates["yellow"] > rates["green"]
    assert rates["red"] > 10 * rates["green"]


def test_reliance_recovers_the_planted_effect_of_race(small_demo):
    race = small_demo.report.tables["reliance"].query("attribute == 'race'").set_index("group")
    assert race.effect["Black"] == pytest.approx(0.14, abs=0.06)
    assert race.notable["Black"]
    assert set(small_demo.report.tables["reliance"].model) == {"readmission"}


def test_a_miscalibrated_group_lowers_the_grade_and_is_red_where_the_flag_would_reverse():
    table = patients(8000, black_scores_lowered_by=0.9)
    tables = generator.audit(study({"scores": "score", "flag": {"threshold": 0.4}}), data=table).tables
    signal, black = tables["trust_signals"].calibration, table.race == "Black"
    assert "green" not in set(tables["predictions"].trust[black])
    assert set(signal[table.race == "White"]) <= {"green", "yellow"}
    missed = black & (table.score < 0.4) & (table.true_risk > 0.45)
    assert set(signal[missed]) == {"red"}
    assert set(signal[black & (table.true_risk < 0.33)]) == {"yellow"}


def test_a_confirmed_slice_lowers_its_members_grades():
    table = patients(12_000)
    planted = (table.ward == "Cardiac") & (table.age >= 75)
    table["score"] = table.score.mask(planted, table.score / 2.5)
    tables = generator.audit(study({"scores": "score", "features": ["ward", "age"]}), data=table).tables
    lowered = tables["trust_signals"].calibration != "green"
    assert lowered[planted].mean() > 0.85
    assert lowered[~planted].mean() < 0.05


def test_the_track_record_is_each_grades_outcome_rate(trained):
    _, _, tables = trained
    expected = tables["predictions"].query("split == 'test'").groupby(["trust", "flagged"]).outcome.mean()
    record = tables["trust_record"].dropna().set_index(["grade", "flagged"]).outcome_rate
    assert record.to_dict() == pytest.approx(expected.to_dict())


def test_on_the_demo_red_is_wrong_ten_times_as_often_as_green_and_many_are_green():
    report = generator.audit(DEMO_STUDY)
    study_ = report.tables.study
    truth = simulate_cohort(study_.data.size, study_.seed, AccessGap()).true_risk
    predictions = report.tables["predictions"].query("model == 'readmission'").assign(true_risk=truth)
    held_out = predictions.query("split == 'test'")
    wrong = held_out.flagged != (held_out.true_risk >= report.tables["models"].threshold[0])
    rates = wrong.groupby(held_out.trust).mean()
    assert rates["red"] >= 10 * rates["green"]
    assert (held_out.trust == "green").mean() >= 0.4


def test_a_model_of_noise_is_called_out_and_no_score_is_green():
    tables = generator.audit(study(), data=patients().assign(score=np.random.default_rng(1).random(2000))).tables
    assert tables["cautions"].kind.tolist() == ["no_better_than_chance"]
    assert set(tables["predictions"].trust) == {"red"}


def test_a_small_group_that_the_model_fails_completely_is_found():
    table = patients()
    table.loc[:13, ["race", "score", "event"]] = ["Pacific", 0.05, 1.0]
    tables = generator.audit(study(), data=table).tables
    assert tables["calibration_checks"].query("group == 'Pacific'").verdict.item() == "risk_too_low"
    assert set(tables["predictions"].trust[:14]) == {"red"}


@pytest.fixture(scope="module")
def opposed():
    """Race raises the risk by as much as sex lowers it, and the ward does nothing."""
    table = patients(3000).replace({"race": {"Hispanic": "White", "Asian": "White"}})
    risk = expit(0.8 * (table.lab - 5) - 1 + 1.2 * (table.race == "Black") - 1.2 * (table.sex == "Male"))
    table["event"] = np.random.default_rng(1).random(3000) < risk
    settings = study(
        {"train": "logistic", "features": ["lab", "race", "sex", "ward"]},
        groups={"race": {"reference": "White"}, "sex": {"reference": "Female"}, "ward": {"reference": "Medical"}},
        trust={"uncertainty": "percentile"},
    )
    tables = generator.audit(settings, data=table).tables
    return table.merge(tables["trust_signals"]).merge(tables["predictions"]), tables["counterfactuals"]


def test_opposite_effects_do_not_cancel(opposed):
    table, swaps = opposed
    cancelled = (table.counterfactual_gap.abs() < 0.08) & (swaps["risk if sex = Female"] - table.risk > 0.15)
    assert cancelled.sum() > 100
    assert set(table.reliance[cancelled]) == {"red"}
    assert set(table.relies_on[cancelled]) <= {'["race"]', '["sex"]'}


def test_a_patient_in_every_reference_group_is_yellow_exactly_where_another_group_reverses_the_flag(opposed):
    table, swaps = opposed
    own = table.query("race == 'White' and sex == 'Female' and ward == 'Medical'")
    reverses = swaps.filter(like="flagged if").loc[own.index].ne(own.flagged, axis=0).any(axis=1)
    assert 0.2 < reverses.mean() < 0.8
    assert own.reliance.tolist() == np.where(reverses, "yellow", "green").tolist()


def test_a_model_that_takes_no_attribute_is_never_marked_down_for_reliance():
    settings = study({"train": "logistic", "features": ["age", "lab", "visits"]})
    tables = generator.audit(settings, data=patients()).tables
    assert set(tables["trust_signals"].reliance) == {"green"}
    assert (tables["predictions"].trust == "green").mean() > 0.8
