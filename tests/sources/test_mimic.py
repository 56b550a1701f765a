"""MIMIC-IV's admissions become rows whose inputs were known at the prediction time."""

import sys

import numpy as np
import pandas as pd
import pytest

import generator
from generator.errors import InputError
from generator.publish.hosts.github import optional_packages
from generator.study.loading import load_study
from tests.cohorts import reference_data
from tests.records import example, inputs_of, records_of, source_study, write
from tests.verification.hospital import run

START = pd.Timestamp("2150-01-01 08:00")


def stay(patient, hadm_id, admitted, discharged, **others):
    """Times are in days from START."""
    admitted, discharged = ((START + pd.Timedelta(days=day)).round("s") for day in (admitted, discharged))
    return {
        "subject_id": patient,
        "hadm_id": hadm_id,
        "admittime": admitted,
        "dischtime": discharged,
        "deathtime": discharged if others.get("hospital_expire_flag") else None,
        "hospital_expire_flag": 0,
        "admission_type": "URGENT",
        "admission_location": "EMERGENCY ROOM",
        "discharge_location": "HOME",
        "insurance": "Medicare",
        "language": "ENGLISH",
        "marital_status": "SINGLE",
        "race": "WHITE",
        **others,
    }


def export(folder, stays, codes=(), ages=None, deaths=None):
    patients = [
        {"subject_id": name, "gender": "F", "anchor_age": (ages or {}).get(name, 60), "anchor_year": 2148}
        | {"anchor_year_group": "2011 - 2013", "dod": (deaths or {}).get(name)}
        for name in dict.fromkeys(each["subject_id"] for each in stays)
    ]
    diagnoses = pd.DataFrame(list(codes), columns=["hadm_id", "icd_code", "icd_version"])
    write(folder / "hosp", admissions=stays, patients=patients, diagnoses_icd=diagnoses)
    return folder


def study(folder, predict="readmission", data=None, **changes):
    outcome = "readmitted" if predict == "readmission" else "died"
    data = {"patient": "subject_id", **(data or {})}
    return source_study("mimic-iv", folder, outcome, data=data, mimic={"predict": predict}, **changes)


def table(folder, predict="readmission"):
    return records_of(study(folder, predict)).table.set_index("hadm_id")


def test_a_readmission_starts_within_30_days_of_discharge(tmp_path):
    stays = [
        *(stay(1, "on_day_30", 0, 5), stay(1, "just_late", 35, 36), stay(1, "last", 66.01, 67)),
        *(stay(2, "planned", 0, 1), stay(2, "moved", 9, 10, admission_type="ELECTIVE")),
        stay(2, "psych", 10, 12, admission_location="INTERNAL TRANSFER TO OR FROM PSYCH"),
        *(stay(3, "overlapped", 0, 9), stay(3, "no_length", 3, 3)),
    ]
    found = table(export(tmp_path, stays, deaths={1: "2150-03-20"}))
    assert set(found.index[found.readmitted == 1]) == {"on_day_30", "planned"}
    assert set(found.index[found.readmitted_unplanned == 1]) == {"on_day_30"}
    assert set(found.index[found.readmitted_or_died == 1]) == {"on_day_30", "planned", "last"}
    assert found.prior_admissions[["overlapped", "no_length"]].tolist() == [0, 0]


@pytest.mark.parametrize(
    "kind", ["EU OBSERVATION", "OBSERVATION ADMIT", "DIRECT OBSERVATION", "AMBULATORY OBSERVATION"]
)
def test_a_return_for_observation_is_no_unplanned_readmission(tmp_path, kind):
    stays = [stay(1, "a", 0, 2), stay(1, "watched", 5, 6, admission_type=kind), stay(1, "c", 35, 36)]
    found = table(export(tmp_path, stays))
    assert (found.readmitted.tolist(), found.readmitted_unplanned.tolist()) == ([1, 1, 0], [0, 1, 0])


def test_a_death_is_no_row_of_readmission_but_can_be_one(tmp_path):
    stays = [stay(1, "a", 0, 2), stay(1, "b", 5, 8, hospital_expire_flag=1), stay(1, "donor", 8.5, 9)]
    records = records_of(study(export(tmp_path, stays)))
    assert records.table[["hadm_id", "readmitted"]].to_numpy().tolist() == [["a", 1]]
    assert list(records.left_out.values()) == [0, 1, 0, 1]
    assert table(tmp_path, "mortality").died.to_dict() == {"a": 0, "b": 1}


def test_history_and_the_charlson_index_follow_both_versions_of_icd(tmp_path):
    stays = [stay(1, "a", 0, 2.5), stay(1, "b", 300, 301), stay(1, "c", 400, 401), stay(1, "uncoded", 500, 499)]
    codes = [
        # Heart failure 1, plain diabetes 1, HIV 6. In ICD-10, V434 is a car accident and not a vascular graft.
        *(("a", "4280", 9), ("a", "25000", 9), ("a", "042", 9), ("b", "V434", 10), ("b", "I10", 10)),
        # Diabetes with complications 2 and metastases 6 each displace their milder form.
        *(("c", "E1122", 10), ("c", "E119", 10), ("c", "C787", 10), ("c", "C189", 10), ("c", "C189", 10)),
    ]
    found = table(export(tmp_path, stays, codes))
    expected = {
        "charlson": [8, 0, 8, np.nan],
        "prior_charlson": [0, 8, 8, 1 + 6 + 2 + 6],
        "diagnoses": [3, 2, 4, 0],
        "prior_admissions": [0, 1, 2, 3],
        "admissions_last_year": [0, 1, 1, 2],
        "days_since_discharge": [np.nan, 297.5, 99, 99],
        "length_of_stay": [2.5, 1, 1, np.nan],
        "age": [62, 62, 63, 63],
    }
    np.testing.assert_array_equal(found[list(expected)].T, list(expected.values()))


def test_race_is_merged_and_filled_only_from_earlier_stays_and_old_ages_are_pooled(tmp_path):
    races = ["UNKNOWN", "BLACK/CAPE VERDEAN", "UNABLE TO OBTAIN", "HISPANIC/LATINO - CUBAN"]
    stays = [stay(1, f"a{at}", 50 * at, 50 * at + 1, race=race) for at, race in enumerate(races)]
    stays += [stay(2, "b", 0, 1, race="PORTUGUESE", language="?"), stay(3, "c", 0, 1, race="MULTIPLE RACE/ETHNICITY")]
    found = table(export(tmp_path, stays, ages={1: 87, 2: 88, 3: 91}))
    assert found.race.fillna("").tolist() == ["", "Black", "Black", "Hispanic", "White", "Other"]
    assert found.age[["a0", "b", "c"]].tolist() == [89, 91, 91]
    assert found.language[["a0", "b"]].tolist() == ["English", "Other"]


@pytest.mark.parametrize("predict", ["readmission", "mortality"])
def test_changing_later_records_changes_no_input(tmp_path, predict):
    past, codes = [stay(1, "a", 0, 2), stay(1, "b", 10, 12, race="UNKNOWN")], [("a", "4280", 9), ("b", "I252", 10)]
    before = inputs_of(records_of(study(export(tmp_path / "before", past, codes), predict)))
    if predict == "mortality":
        past[1] = stay(1, "b", 10, 19, race="UNKNOWN", discharge_location="HOSPICE")
        codes[1] = ("b", "C787", 10)
    later = [stay(1, "c", 20, 22, race="ASIAN", insurance="Medicaid", hospital_expire_flag=1)]
    changed = export(tmp_path / "after", later + past, [("c", "B20", 10), *codes], deaths={1: "2150-01-23"})
    pd.testing.assert_frame_equal(inputs_of(records_of(study(changed, predict)))[:2], before)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"predict": "mortality", "features": ["Charlson"]}, "features: `Charlson` is not known when"),
        ({"features": ["readmitted_or_died"]}, "features: `readmitted_or_died` is not known when"),
        ({"data": {"time": "admittime"}}, "data.time: MIMIC-IV shifts each patient's dates"),
        ({"data": {"patient": None}}, 'Set `patient = "subject_id"`'),
        ({"outcomes": {"y": {"column": "died"}}}, 'needs `predict = "mortality"`'),
    ],
)
def test_a_study_that_would_leak_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        generator.audit(study(export(tmp_path, [stay(1, "a", 0, 2), stay(1, "b", 5, 8)]), **changes))


def test_the_demo_gives_what_a_plain_count_of_its_admissions_does():
    stays = pd.read_csv(reference_data("mimic4_demo/hosp/admissions.csv.gz"), parse_dates=["admittime", "dischtime"])
    pairs = stays[stays.hospital_expire_flag == 0].merge(stays, on="subject_id", suffixes=("", "_next"))
    pairs = pairs[~pairs.admission_location_next.str.startswith("INTERNAL")]
    returned = pairs[((pairs.admittime_next - pairs.dischtime) / pd.Timedelta(days=1)).between(0, 30)].hadm_id
    report = generator.audit(example("mimic-iv", "mimic4_demo"))
    assert report.tables["row_counts"].set_index("step").n[["read", "excluded"]].tolist() == [275, 15]
    cohort = report._context.cohort
    assert set(cohort.ids[cohort.outcomes["readmitted"].event]) == set(returned.astype(str))
    assert (
        generator.audit(example("mimic-iv-mortality", "mimic4_demo"))._context.cohort.outcomes["died"].values.sum()
        == 15
    )


def test_without_its_extra_it_says_what_to_install_and_a_runner_installs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycomorb", None)
    with pytest.raises(InputError, match="pip install pycomorb"):
        records_of(study(tmp_path))
    assert optional_packages(load_study(study(tmp_path))) == ["pycomorb"]


def test_a_study_of_records_gets_as_far_as_its_records_in_ci_and_when_hosted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export(tmp_path / "records", [stay(1, 1, 0, 1), stay(1, 2, 5, 6)])
    (tmp_path / "audit.toml").write_text(
        '[data]\nsource = "mimic-iv"\npath = "records"\n[groups.sex]\n[outcomes.readmitted]\n'
        '[models.m]\noutcome = "readmitted"\nscores = "age"\n[policy]\nmin_auroc = 0.6\n'
    )
    assert "data.patient" in run("check", ci="true")[1]
    assert "holds no site" in run("host", "check")[1]
