import numpy as np
import pandas as pd
import pytest

import generator
from benchmarks.demo_cohort import label_choice, readmission
from generator.resources import DEMO_STUDY
from generator.sources.access_gap import AccessGap
from generator.sources.synthetic import readmission_risk, simulate_cohort
from tests.cohorts import demo_study

PLAIN = {
    "age": 50,
    "race": "White",
    "insurance": "Private",
    "diagnosis": "Sepsis",
    "prior_admissions": 0,
    "comorbidity_score": 0,
    "length_of_stay": 0,
}


@pytest.mark.parametrize(
    ("changes", "risk"),
    [
        ({}, 0.12),
        ({"prior_admissions": 2}, 0.37),
        ({"prior_admissions": 3}, 0.55),
        ({"comorbidity_score": 4}, 0.27),
        ({"comorbidity_score": 7}, 0.39),
        ({"age": 75}, 0.22),
        ({"age": 85}, 0.30),
        ({"race": "Black"}, 0.26),
        ({"insurance": "Medicaid"}, 0.22),
        ({"insurance": "Uninsured"}, 0.20),
        ({"diagnosis": "Heart failure"}, 0.24),
        ({"diagnosis": "COPD"}, 0.20),
        ({"age": 70, "comorbidity_score": 4}, 0.47),
        ({"prior_admissions": 2, "insurance": "Medicaid"}, 0.62),
        ({"length_of_stay": 5}, 0.08),
        ({"length_of_stay": 30}, 0.04),
        ({"age": 90, "comorbidity_score": 9, "prior_admissions": 4}, 0.82),
    ],
)
def test_true_risk_is_clinicalmirrors(changes, risk):
    assert readmission_risk(pd.DataFrame([PLAIN | changes])).item() == pytest.approx(risk)


def test_about_a_third_are_readmitted_and_the_model_matches_the_published_auroc():
    means = pd.DataFrame([readmission(seed) for seed in range(30)]).mean()
    assert 0.30 <= means["readmission prevalence"] <= 0.35
    assert means["readmission auroc"] == pytest.approx(0.732, abs=0.03)


def test_the_access_gap_lowers_only_black_patients_recorded_use_and_cost():
    equal, lowered = (simulate_cohort(20_000, 0, AccessGap(factor=factor)) for factor in (1, 0.6))
    black, recorded = equal.race == "Black", ["past_visits", "past_emergency_visits", "past_cost", "next_year_cost"]
    pd.testing.assert_frame_equal(equal.drop(columns=recorded), lowered.drop(columns=recorded))
    pd.testing.assert_frame_equal(equal[~black], lowered[~black])
    np.testing.assert_allclose(lowered.loc[black, recorded].sum() / equal.loc[black, recorded].sum(), 0.6, atol=0.03)


def test_the_cost_label_has_the_published_shape():
    planted = DEMO_STUDY.with_name("access_gap.config.json")
    means = pd.DataFrame([label_choice(seed, planted) for seed in range(4)]).mean()
    assert means[["burden auroc", "cost auroc"]].tolist() == pytest.approx([0.75, 0.85], abs=0.02)
    assert means[["burden prevalence", "cost prevalence"]].tolist() == pytest.approx([0.2, 0.2], abs=0.015)
    assert means["Black enrolment, cost minus burden"] == pytest.approx(-0.057, abs=0.02)


def test_without_the_access_gap_the_enrolment_gap_vanishes():
    gaps = [label_choice(seed, None)["Black enrolment, cost minus burden"] for seed in range(4)]
    assert np.mean(gaps) == pytest.approx(0, abs=0.015)


def test_a_wrong_access_gap_file_is_named(tmp_path):
    (tmp_path / "gap.json").write_text('{"factor": 65}')
    study = demo_study()
    study["data"]["access_gap"] = str(tmp_path / "gap.json")
    with pytest.raises(generator.InputError, match=r"gap\.json: factor"):
        generator.audit(study)


def test_only_older_patients_who_need_an_interpreter_are_sicker_than_their_record():
    table = simulate_cohort(20_000, 0, AccessGap(factor=1)).dropna(subset="comorbidity_score")
    overlooked = (table.language != "English") & (table.age >= 70)
    recorded = readmission_risk(table)
    assert (table.unrecorded_comorbidity[~overlooked] == 0).all()
    assert (table.true_risk - recorded)[overlooked].mean() > 0.2 + abs((table.true_risk - recorded)[~overlooked].mean())
