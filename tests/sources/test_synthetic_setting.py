import pandas as pd
import pytest

from generator.resources import DEMO_STUDY
from generator.sources.access_gap import AccessGap
from generator.sources.synthetic import SAFETY_NET, SHORTER_STAYS_FROM, area_table, simulate_cohort


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(30_000, 0, AccessGap())


def test_the_committed_area_table_is_the_seeded_one_and_covers_every_patient(cohort):
    committed = pd.read_csv(DEMO_STUDY.with_name("demo-areas.csv"), dtype={"area_code": "str"})
    pd.testing.assert_frame_equal(committed, area_table().sort_values("area_code", ignore_index=True))
    assert set(cohort.area_code) == set(committed.area_code)
    assert committed.area_code.str.startswith("00").all()


def test_social_and_access_inputs_carry_information_about_readmission(cohort):
    hardships = [
        cohort.housing_insecurity == "Yes",
        cohort.lives_alone == "Yes",
        cohort.travel_time > 30,
        cohort.missed_appointments > 1,
        cohort.area_code.map(area_table().set_index("area_code").poverty) > 15,
    ]
    for has in hardships:
        assert cohort.readmitted[has].mean() > cohort.readmitted[~has].mean() + 0.05


def test_the_safety_net_hospital_has_more_social_risk_and_the_same_care(cohort):
    insecure = (cohort.housing_insecurity == "Yes").groupby(cohort.hospital).mean()
    assert insecure[SAFETY_NET] > 3 * insecure.drop(SAFETY_NET).max()
    totals = cohort.groupby("hospital")[["readmitted", "true_risk"]].sum()
    assert (totals.readmitted / totals.true_risk).tolist() == pytest.approx([1] * 4, abs=0.05)


def test_stays_are_about_two_days_shorter_after_the_planted_date(cohort):
    change = cohort.groupby(cohort.discharged >= SHORTER_STAYS_FROM)[["length_of_stay", "true_risk"]].mean().diff()
    assert change.length_of_stay[True] == pytest.approx(-2, abs=0.3)
    assert abs(change.true_risk[True]) < 0.015
