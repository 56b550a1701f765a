"""The two-headed network, against the simulated cohort's planted truth."""

import tomllib

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import generator
from generator.errors import InputError
from generator.models.neural import training
from generator.models.neural.training import TrainingSet, validation_split
from generator.models.onnx.runtime import runner
from generator.resources import DEMO_STUDY
from generator.sources import synthetic
from generator.sources.access_gap import read_access_gap
from generator.study.model_settings import DRIVERS
from tests.cohorts import FEATURES, patients, study

NETWORK = {"train": "network", "features": FEATURES}


@pytest.fixture(scope="module")
def example():
    settings = tomllib.loads((DEMO_STUDY.parent / "readmission-network.toml").read_text("utf-8"))
    del settings["models"]["boosted"]
    truth = synthetic.simulate_cohort(settings["data"]["size"], settings["seed"], read_access_gap(None))
    return generator.audit(settings, jobs=1).tables, truth


def with_drivers(size=600):
    table = patients(size)
    return table.assign(driver=pd.Series(np.where(table.visits > 1, "Social", "clinical")).where(table.event == 1))


def scores_of(table, **model):
    return generator.audit(study(NETWORK | model), data=table, jobs=1).tables.primary.scores


def test_the_risks_come_near_the_true_ones(example):
    model, truth = example[0].primary, example[1].true_risk[example[0].primary.evaluated]
    outcome, scores = model.outcome.values[model.evaluated], model.scores[model.evaluated]
    assert roc_auc_score(outcome, scores) > roc_auc_score(outcome, truth) - 0.05
    assert scores.mean() == pytest.approx(truth.mean(), abs=0.015)


def test_the_second_head_finds_the_planted_chances_of_each_driver(example):
    case, truth = example
    rows = case.primary.evaluated & (truth.readmitted == 1)
    below = [
        norm.cdf(limit, synthetic.social_share(truth)[rows], synthetic.REVIEW_ERROR)
        for limit in synthetic.DRIVER_LIMITS
    ]
    planted = pd.DataFrame(
        dict(zip(synthetic.DRIVERS, np.diff([0 * below[0], *below, 0 * below[0] + 1], axis=0), strict=True))
    )
    found = case["likely_drivers"][rows].reset_index()
    # Some of the truth rests on illness that no record shows, so the yardstick is another learner.
    inputs, taught = (
        case.primary.predictor.scaler.transform(np.asarray(case.primary.matrix)),
        case.primary.trained & truth.driver.notna(),
    )
    rival = LogisticRegression(max_iter=500).fit(inputs[taught], truth.driver[taught])
    guesses = (found, pd.DataFrame(rival.predict_proba(inputs[rows]), columns=rival.classes_), planted.mean())
    ours, rivals, constant = ((own[list(DRIVERS)] - planted).abs().mean(axis=None) for own in guesses)
    assert ours < 1.05 * rivals and ours < constant / 3
    whole = case["driver_accuracy"].iloc[0]
    assert whole.low < np.mean([planted.at[row, driver] for row, driver in found.driver.items()]) < whole.high


def test_the_tables_agree_with_a_count_by_hand(example):
    case, truth = example
    table = truth.assign(likely=case["likely_drivers"].driver).dropna(subset="driver")
    taught, judged = (table[case.cohort.held_out[table.index] == side] for side in (False, True))
    shares = (
        case["driver_shares"]
        .query("attribute == 'hospital_type'")
        .pivot(index="group", columns="driver", values="share")
    )
    np.testing.assert_allclose(shares, pd.crosstab(judged.hospital_type, judged.driver, normalize="index"))
    assert shares.social.idxmax() == "Safety-net"
    for row in case["driver_accuracy"].query("attribute == 'hospital_type'").itertuples():
        own = judged[judged.hospital_type == row.group]
        assert row.guess in taught.driver[taught.hospital_type == row.group].mode().tolist()
        expected = (len(own), (own.likely == own.driver).mean(), (own.driver == row.guess).mean(), 1)
        assert (row.n, row.accuracy, row.guess_accuracy, row.direction) == pytest.approx(expected)


def test_onnx_gives_both_heads(example):
    case = example[0]
    found = runner(case.primary.export.export)(np.asarray(case.primary.matrix))
    np.testing.assert_allclose(
        found, np.column_stack([case.primary.scores, case["likely_drivers"][list(DRIVERS)]]), atol=1e-5
    )


def test_drivers_that_are_noise_are_not_said_to_be_learned():
    table = with_drivers(3000)
    table["driver"] = np.random.default_rng(7).choice(DRIVERS, len(table), p=[0.5, 0.3, 0.2])
    case = generator.audit(study(NETWORK | {"driver": {"column": "driver"}}), data=table).tables
    assert (case["driver_accuracy"].direction <= 0).all()


def test_only_the_labels_of_training_patients_with_the_outcome_are_learned_from():
    table, driver = with_drivers(), {"column": "driver"}
    case = generator.audit(study(NETWORK | {"driver": driver}), data=table).tables
    others = (table.event == 0) | case.cohort.held_out
    assert (
        scores_of(table.assign(driver=table.driver.mask(others, "both")), driver=driver) == case.primary.scores
    ).all()
    assert (scores_of(table, driver=driver | {"weight": 2}) != case.primary.scores).any()


def test_the_loss_is_the_outcomes_plus_half_the_drivers_both_weighted():
    model = generator.audit(study(NETWORK | {"driver": {"column": "driver"}}), data=with_drivers()).tables.primary
    random, rows = np.random.default_rng(0), np.arange(len(model.cohort))
    weights, outputs, drivers = (
        random.uniform(1, 5, len(rows)),
        random.normal(size=(len(rows), 4)),
        model.learner.drivers,
    )
    data = TrainingSet(model.learner, np.zeros((len(rows), 1)), rows, model.outcome.values, weights)
    known, chances = drivers >= 0, torch.tensor(outputs[:, 1:]).softmax(dim=1).numpy()
    expected = log_loss(model.outcome.values, expit(outputs[:, 0]), sample_weight=weights) + 0.5 * log_loss(
        drivers[known], chances[known], sample_weight=weights[known], labels=[0, 1, 2]
    )
    assert float(data.loss(torch.tensor(outputs).float(), rows)) == pytest.approx(expected, rel=1e-5)


def test_weights_move_the_risks_to_the_weighted_rate():
    table = patients(2000).assign(weight=lambda own: 1 + 3 * own.event)
    scores = generator.audit(study(NETWORK, data={"weight": "weight"}), data=table).tables.primary.scores
    weighted_rate = np.average(table.event, weights=table.weight)
    assert weighted_rate > table.event.mean() + 0.25
    assert np.average(scores, weights=table.weight) == pytest.approx(weighted_rate, abs=0.04)


def test_the_validation_part_keeps_people_whole_and_has_its_share_of_cases():
    random = np.random.default_rng(0)
    people = random.integers(500, size=3000)
    outcome = (people < 50) * 1.0
    learning, checking = validation_split(people, outcome, 0.2, random)
    assert sorted([*learning, *checking]) == list(range(3000))
    assert not set(people[learning]) & set(people[checking])
    assert len(set(people[checking])) == pytest.approx(100, abs=1)
    assert len(set(people[checking][outcome[checking] == 1])) == 10


def test_repeated_patients_cannot_be_learned_by_heart():
    """Were a person's copies on both sides, learning them would look like progress, and training would run on."""
    table = patients(400).assign(event=np.random.default_rng(1).integers(2, size=400))
    table = table.loc[table.index.repeat(6)].assign(person=lambda own: own.id, id=np.arange(2400))
    model = generator.audit(study(NETWORK, data={"patient": "person"}), data=table).tables.primary
    assert len(model.predictor.losses) < 15
    assert model.scores.std() < 0.1


def test_an_overconfident_network_is_recalibrated(monkeypatch):
    def too_sure(*arguments, train=training._train):
        network, losses = train(*arguments)
        network.last.weight.data *= 3
        network.last.bias.data += 1
        return network, losses

    monkeypatch.setattr(training, "_train", too_sure)
    metrics = generator.audit(study(NETWORK), data=patients(8000)).tables["metrics"].query("attribute == 'all'")
    found = metrics.set_index("metric").estimate
    assert found["calibration_slope"] == pytest.approx(1, abs=0.2)
    assert found["observed_to_expected"] == pytest.approx(1, abs=0.07)


def test_jobs_row_order_and_torchs_own_state_change_no_digit():
    table, settings = with_drivers(400), study(NETWORK | {"driver": {"column": "driver"}, "params": {"epochs": 3}})
    first = generator.audit(settings, data=table, jobs=1).tables
    torch.manual_seed(5)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    second = generator.audit(settings, data=table[::-1], jobs=2).tables
    for name in ("trust_signals", "likely_drivers"):
        pd.testing.assert_frame_equal(first[name], second[name], check_exact=True)
    assert set(first["trust_signals"].method) == {"refits"}
    assert (torch.get_rng_state() == state).all() and torch.get_num_threads() == threads


def test_gaps_constant_columns_wild_values_and_unseen_categories_are_scored_and_exported():
    table = patients(500).assign(part=np.resize(["train", "test"], 500), same=1.0)
    table.loc[::7, "lab"], table.loc[::11, "ward"] = np.nan, None
    table.loc[1, ["ward", "lab", "same", "visits"]] = "New", 1e12, 5.0, np.nan
    settings = study(NETWORK | {"features": [*FEATURES, "same"]}, split={"column": "part"})
    model = generator.audit(settings, data=table).tables.primary
    assert np.isfinite(model.scores).all() and model.export.largest_difference < 1e-5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda table: table.replace({"driver": {"Social": "housing"}}),
            "should hold `clinical`, .* but has `housing`",
        ),
        (lambda table: table.assign(driver=table.driver[:30]), r"gives a driver for \d of the training patients"),
        (lambda table: table.assign(driver=None), "gives a driver for 0 of the training patients"),
        (lambda table: table.assign(driver="social"), "always the same one"),
        (lambda table: table[:60], "a network needs 20 training patients with the outcome"),
    ],
)
def test_labels_that_cannot_be_learned_from_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        scores_of(change(with_drivers()), driver={"column": "driver"})
