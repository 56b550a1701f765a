"""The LSTM: what it learns, what it must not see, and what it says about itself."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import generator
from generator.errors import InputError
from generator.models.neural.inputs import Sequences
from generator.models.neural.layers import CHANNEL_SIZES, SequenceEncoder
from generator.models.neural.trained import sequence_explainer
from generator.models.onnx.runtime import runner
from tests.cohorts import patients, study
from tests.neural.charts import FEATURES, audited, charts

BRIEFLY = {"epochs": 2}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return audited(tmp_path_factory.mktemp("charts"), *charts()).tables


def long_table(*readings):
    return pd.DataFrame(readings, columns=["row", "hours", "variable", "value"]).astype({"variable": "category"})


def test_readings_become_steps_from_the_oldest_on_with_padding_at_the_end():
    readings = long_table(
        (0, 0.2, "a", 1.0), (0, 0.7, "a", 3.0), (0, 4.0, "b", 5.0), (0, 3.5, "a", 7.0),
        (2, 1.5, "b", 9.0), (2, 4.5, "b", 99.0), (2, 2.5, "unknown", 99.0),
    )  # fmt: skip
    values, hours = Sequences.of(readings, 3, ["a", "b"], 4.0, 4).padded(np.array([2, 1, 0]))
    gap = np.nan
    np.testing.assert_array_equal(hours, [[1.5, gap], [gap, gap], [3.5, 0.2]])
    np.testing.assert_array_equal(values, [[[gap, 9], [gap, gap]], [[gap, gap], [gap, gap]], [[7, 5], [2, gap]]])


def test_a_step_holds_the_last_value_its_mask_and_the_time_since():
    # Centre 10, slope ½; a window of 48 hours, so that a tick is an hour.
    encoder = SequenceEncoder(np.array([[10.0], [0.5], [1.0]]), 48.0, 2)
    steps = encoder.steps(np.array([[[np.nan], [14.0], [np.nan]]]), np.array([[24.0, 9.0, 2.0]]))
    expected = [[0, 0, 0, 0], [np.arcsinh(2), 1, 1, 0], [np.arcsinh(2), 0, 1, np.log(1 + 7) / 2]]
    np.testing.assert_allclose(steps.channels[0, :, 0] / CHANNEL_SIZES, expected, atol=1e-6)
    np.testing.assert_allclose(steps.times[0, :, 1].expm1(), [0, 15, 7], atol=1e-5)


def test_it_learns_a_planted_trend_that_no_mean_shows(case):
    model, truth = case.primary, charts()[0].true_risk.to_numpy()
    rows, outcome = model.evaluated, case.primary.outcome.values[case.primary.evaluated]
    assert roc_auc_score(outcome, model.scores[rows]) > roc_auc_score(outcome, truth[rows]) - 0.05
    # Three standard errors of the outcome's rate in training.
    assert model.scores[rows].mean() == pytest.approx(truth[rows].mean(), abs=3 * np.sqrt(0.24 / model.trained.sum()))
    assert len(np.unique(model.scores)) == len(model.scores)
    importance = case["importance"].set_index("feature").importance
    assert importance.index[:2].tolist() == ["Heart rate readings", "age"]
    assert importance["Noise readings"] < importance["Heart rate readings"] / 2


def test_padding_and_batch_mates_change_nothing(case):
    network = case.primary.predictor
    encoder, rows = network.network.encoder, np.arange(40)
    values, hours = network.sequences.padded(rows)
    together, attention = encoder(encoder.steps(values, hours))
    assert len(set(np.isnan(hours).sum(axis=1))) > 3
    alone = torch.cat([encoder(encoder.steps(*network.sequences.padded(np.array([row]))))[0] for row in rows])
    longer = (np.concatenate([own, np.full_like(own, np.nan)], axis=1) for own in (values, hours))
    # Whatever lies in a padded step must not count.
    littered = np.where(np.isnan(hours)[..., None], 500.0, values)
    for other in (alone, encoder(encoder.steps(*longer))[0], encoder(encoder.steps(littered, hours))[0]):
        np.testing.assert_allclose(other, together, rtol=0, atol=1e-12)
    assert (attention.numpy()[np.isnan(hours)] == 0).all()


def test_held_out_patients_change_nothing_that_is_learned(case, tmp_path):
    stays, readings = charts()
    before = audited(tmp_path / "before", stays, readings, BRIEFLY).tables.primary
    held_out = case.cohort.held_out
    theirs = readings.patient.isin(stays.patient[held_out])
    readings.loc[theirs, "value"] *= 1.5
    readings = pd.concat([readings, readings[theirs].assign(variable="new test")])
    stays.loc[held_out, ["age", "ward"]], stays.loc[held_out, "event"] = (99, "Other"), 1 - stays.event[held_out]
    after = audited(tmp_path / "after", stays, readings, BRIEFLY).tables.primary
    assert (after.scores[~held_out] == before.scores[~held_out]).all()
    assert (after.scores[held_out] != before.scores[held_out]).all()


def test_row_order_and_jobs_change_no_digit(tmp_path):
    stays, readings = charts(200)
    settings = {"params": {"epochs": 1}, "trust": {"uncertainty": "refits", "refits": 20}}
    first = audited(tmp_path / "a", stays, readings, **settings).tables
    second = audited(tmp_path / "b", stays[::-1], readings.sample(frac=1, random_state=0), jobs=2, **settings).tables
    assert set(first["trust_signals"].method) == {"refits"}
    for name in ("predictions", "trust_signals", "contributions", "attention"):
        pd.testing.assert_frame_equal(first[name], second[name], check_exact=True)


def test_attention_adds_up_over_the_times_at_which_something_was_read(case):
    attention, readings = case["attention"], charts()[1]
    assert attention.groupby("id").weight.sum().tolist() == pytest.approx([1] * (len(case.cohort) - 1))
    read = set(zip(readings.patient, (12 - readings.time).round(2), strict=True))
    assert set(zip(attention.id, attention.hours.round(2), strict=True)) <= read


def test_a_patient_with_no_readings_is_scored_and_explained(case):
    assert 0 < case.primary.scores[0] < 1
    assert case["contributions"].loc[0, ["Heart rate readings", "Noise readings"]].tolist() == pytest.approx(
        [0, 0], abs=1e-6
    )
    assert case["records"].loc[0, "Heart rate readings"] == "none"


def test_the_record_says_how_many_readings_there_were_and_the_last(case):
    pulses = charts()[1].query("patient == 'p0001' and variable == 'pulse'").sort_values("time")
    assert (
        case["records"].loc[1, "Heart rate readings"]
        == f"{len(pulses)} taken, the last {pulses.value.iloc[-1]:g} per minute"
    )


def test_contributions_add_up_and_are_near_the_exact_shapley_values(case):
    model, table, rows = case.primary, case["contributions"], np.arange(1, 30)
    assert model.parts == [*FEATURES, "Heart rate readings", "Noise readings", "Times of the readings"]
    np.testing.assert_allclose(expit(table.baseline + table[model.parts].sum(axis=1)), model.scores, atol=1e-5)
    trained = model.predictor
    encoder, columns = trained.network.encoder, torch.tensor(trained.scaler.transform(model.matrix[rows]))
    steps = encoder.steps(*trained.sequences.padded(rows))

    def margin(on):
        summary = encoder(steps._replace(channels=steps.channels * torch.tensor([[3 in on], [4 in on]])))[0]
        inputs = columns * torch.tensor([term.source in on for term in trained.scaler.transforms])
        return trained.network(inputs, summary)[:, 0].numpy()

    exact = np.zeros((len(rows), 5))
    for part in range(5):
        for others in (c for size in range(5) for c in combinations(set(range(5)) - {part}, size)):
            exact[:, part] += (margin({*others, part}) - margin(others)) / (5 * comb(4, len(others)))
    np.testing.assert_allclose(margin(range(5)), logit(model.scores[rows]), atol=1e-9)
    assert np.abs(table.loc[rows, model.parts[:5]].to_numpy() - exact).mean() < 0.02
    thorough = sequence_explainer(trained.network, trained.scaler, trained.sequences, model.typical[:9], orders=150)
    np.testing.assert_allclose(thorough.explain(model.matrix[rows])[1][:, :5], exact, atol=0.02)


def test_onnx_gives_the_same_risks_from_the_summaries_that_pages_hold(case):
    assert 0 < case["onnx_checks"].largest_difference.item() < 1e-5
    found = runner(case.primary.export.export)(np.asarray(case.primary.matrix))
    np.testing.assert_allclose(found[:, 0], case.primary.scores, atol=1e-5)


def test_other_readings_can_be_scored_for_the_same_rows(case):
    model, readings = case.primary, case.cohort.readings
    matrix = np.asarray(model.matrix)
    assert (model.predictor.with_readings(readings[::-1]).predict(matrix) == model.scores).all()
    without = model.predictor.with_readings(readings[:0]).predict(matrix)
    # The first patient has no readings, so everyone should now score as they would with that patient's chart.
    np.testing.assert_allclose(without, model.predictor.predict(matrix * [1, 1, 1, 0]), atol=1e-12)


def test_costly_refits_are_left_out_and_the_report_says_so(case):
    assert set(case["trust_signals"].method) == {"percentile"}
    assert case["limitations"].set_index("feature").setting["Refits"] == 'uncertainty = "refits"'
    assert "training_advice" not in case
    assert case.skipped["training_advice"].setting == 'training_data.learners = ["lstm"]'


def test_a_variable_that_few_patients_have_is_neither_read_nor_named(tmp_path):
    stays, readings = charts(200)
    readings.loc[readings.patient.isin(stays.patient[:15]), "variable"] = "viral load"
    assert "Viral load readings" not in audited(tmp_path, stays, readings, {"epochs": 1}).tables.primary.parts


def test_a_table_without_readings_is_refused():
    with pytest.raises(InputError, match=r"models\.m\.train: `lstm` learns from readings over time"):
        generator.audit(study({"train": "lstm", "features": ["age"]}), data=patients(400))


def test_a_small_study_is_not_stopped_before_it_learns_a_spike_wherever_it_falls(tmp_path):
    stays, random = charts(500)[0], np.random.default_rng(1)
    times, spikes = np.arange(12) + 0.5, random.integers(9, size=len(stays))
    pulse = random.normal(80, 4, (len(stays), 12))
    pulse[np.arange(len(stays)), spikes] += 50 * stays.event
    readings = pd.DataFrame(
        {
            "patient": stays.patient.repeat(12),
            "time": np.tile(times, len(stays)),
            "variable": "pulse",
            "value": pulse.ravel(),
        }
    )
    model = audited(tmp_path, stays, readings).tables.primary
    assert roc_auc_score(model.outcome.values[model.evaluated], model.scores[model.evaluated]) > 0.95
