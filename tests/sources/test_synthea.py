"""A Synthea export becomes one row per patient, with the index date between inputs and labels."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

import generator
from generator.cohort.records import open_source
from generator.errors import InputError
from generator.study.loading import load_study
from tests.records import example, inputs_of, records_of, source_study, write

PATIENTS = [
    ("ann", "1970-01-02", None, "black", "nonhispanic", "F"),
    ("bob", "2002-01-01", "2020-06-01", "white", "hispanic", "M"),
    ("child", "2002-01-02", None, "white", "nonhispanic", "M"),
    ("gone", "1940-01-01", "2019-12-31", "white", "nonhispanic", "F"),
]
PAST_ENCOUNTERS = [
    ("ann", "2018-12-31T23:00:00Z", "2019-01-01T01:00:00Z", "wellness", 1),
    ("ann", "2019-01-01T00:00:00Z", "2019-01-01T01:00:00Z", "ambulatory", 10),
    ("ann", "2019-06-01T00:00:00Z", "2019-06-01T01:00:00Z", "emergency", 100),
    ("bob", "2019-06-01T00:00:00Z", "2019-06-01T01:00:00Z", "outpatient", 40),
]
LATER_ENCOUNTERS = [
    ("ann", "2019-12-30T00:00:00Z", "2020-01-04T00:00:00Z", "inpatient", 5000),
    ("ann", "2020-01-01T00:00:00Z", "2020-01-01T01:00:00Z", "wellness", 200),
    ("ann", "2020-12-30T23:00:00Z", "2020-12-31T01:00:00Z", "wellness", 400),
    ("ann", "2020-12-31T00:00:00Z", "2020-12-31T01:00:00Z", "wellness", 800),
]
CONDITIONS = [
    ("ann", "2010-01-01", None, 1, "Essential hypertension (disorder)"),
    ("ann", "2012-01-01", None, 2, "Prediabetes (finding)"),
    ("ann", "2019-03-01", "2019-03-09", 3, "Viral sinusitis (disorder)"),
    ("ann", "2019-12-01", "2020-02-01", 4, "Anemia"),
    ("ann", "2015-01-01", None, 5, "Full-time employment (finding)"),
    ("ann", "2015-01-01", None, 6, "Social isolation (finding)"),
    ("ann", "2019-05-01", None, 7, "Gingivitis (disorder)"),
    ("ann", "2020-01-01", "2020-01-09", 3, "Viral sinusitis (disorder)"),
    ("ann", "2020-05-01", "2020-05-09", 3, "Viral sinusitis (disorder)"),
    ("ann", "2020-06-01", None, 4, "Anemia"),
    ("ann", "2020-07-01", None, 8, "Medication review due (situation)"),
    ("ann", "2020-12-31", None, 9, "Heart failure (disorder)"),
]


def export(folder, patients=PATIENTS, encounters=PAST_ENCOUNTERS + LATER_ENCOUNTERS, conditions=CONDITIONS):
    return write(
        folder,
        patients=pd.DataFrame(patients, columns=["Id", "BIRTHDATE", "DEATHDATE", "RACE", "ETHNICITY", "GENDER"]),
        encounters=pd.DataFrame(encounters, columns=["PATIENT", "START", "STOP", "ENCOUNTERCLASS", "TOTAL_CLAIM_COST"]),
        conditions=pd.DataFrame(conditions, columns=["PATIENT", "START", "STOP", "CODE", "DESCRIPTION"]),
    )


def read(folder, index_date=date(2020, 1, 1), **changes):
    return records_of(source_study("synthea", folder, "died", synthea={"index_date": index_date}, **changes))


def test_the_windows_lie_on_either_side_of_the_index_date(tmp_path):
    records = read(export(tmp_path))
    ann, bob = records.table.to_dict("records")
    assert ann == {
        "patient_id": "ann",
        "age": 49,
        "sex": "Female",
        "race": "Black",
        "ethnicity": "Not Hispanic",
        "past_visits": 1,
        "past_emergency_visits": 1,
        "past_admissions": 1,
        "past_cost": 110,
        "next_cost": 600,
        "conditions": 3,
        "past_conditions": 2,
        "social_needs": 1,
        "new_conditions": 1,
        "next_conditions": 4,
        "died": 0,
    }
    assert [bob[name] for name in ("age", "conditions", "next_cost", "died")] == [18, 0, 0, 1]
    assert list(records.left_out.values()) == [1, 1]


def test_changing_later_records_changes_no_input(tmp_path):
    encounters = [
        *PAST_ENCOUNTERS,
        ("ann", "2019-12-30T00:00:00Z", "2020-03-01T00:00:00Z", "inpatient", 90_000),
        ("bob", "2021-05-01T00:00:00Z", "2021-05-01T01:00:00Z", "emergency", 7),
    ]
    conditions = [(*row[:2], row[2] or "2020-01-02", *row[3:]) for row in CONDITIONS[:7]]
    conditions += [("bob", "2020-01-01", None, 9, "Heart failure (disorder)")]
    patients = [(*row[:2], row[2] or "2020-01-01", *row[3:]) for row in PATIENTS]
    before, after = read(export(tmp_path / "a")), read(export(tmp_path / "b", patients[::-1], encounters, conditions))
    pd.testing.assert_frame_equal(inputs_of(after), inputs_of(before))
    assert not after.table.equals(before.table)


def test_the_access_gap_lowers_one_groups_recorded_care_and_no_illness(tmp_path):
    (tmp_path / "gap.json").write_text(json.dumps({"factor": 0.5}))
    plain = read(export(tmp_path)).table
    planted = read(tmp_path, data={"access_gap": tmp_path / "gap.json"})
    assert planted.table[["past_cost", "next_cost"]].to_numpy().tolist() == [[55, 300], [40, 0]]
    assert planted.table.filter(like="conditions").equals(plain.filter(like="conditions"))
    assert (planted.synthetic, planted.planted["factor"]) == (True, 0.5)


def test_the_forward_window_must_lie_within_the_export(tmp_path):
    assert read(export(tmp_path), None).facts["index_date"] == date(2020, 1, 2)
    with pytest.raises(InputError, match=r"synthea\.index_date: 2020-01-03 .* no later than 2020-01-02"):
        read(tmp_path, date(2020, 1, 3))


def test_one_encounter_dated_after_the_export_does_not_move_the_index_date(tmp_path):
    stray = ("ann", "2024-01-01T00:00:00Z", None, "hospice", 1)
    folder = export(tmp_path, encounters=[*(PAST_ENCOUNTERS + LATER_ENCOUNTERS) * 200, stray])
    assert read(folder, None).facts["index_date"] == date(2020, 1, 2)
    with pytest.raises(InputError, match="no later than 2020-01-02"):
        read(folder, date(2022, 1, 1))


def test_the_example_runs_label_choice_and_discloses_its_gap_on_every_page(tmp_path):
    study = example("synthea", "synthea") | {"site": {"pages": ["label-choice"]}}
    report = generator.audit(study, jobs=1)
    assert report.tables["row_counts"].set_index("step").n["read"].tolist() == [112, 112]
    report.write(tmp_path / "site")
    pages = {page.name: page.read_text("utf-8") for page in (tmp_path / "site").rglob("*.html")}
    assert "label-choice.html" in pages
    for text in pages.values():
        assert "Synthetic data: no real patients." in text
        assert "less recorded care and cost for Black patients" in text


def test_label_choice_finds_the_planted_gap_in_an_export_where_race_plays_no_other_part(tmp_path):
    random, size = np.random.default_rng(0), 8000
    ids, frailty = np.arange(size), random.gamma(2, 1, size)
    people = [(own, "1960-01-01", None, "black" if own % 3 == 0 else "white", "nonhispanic", "F") for own in ids]

    def days(per_patient):
        owners = np.repeat(ids, random.poisson(per_patient * frailty))
        return zip(owners, np.datetime64("2019-01-01") + random.integers(730, size=len(owners)), strict=True)

    visits = [(own, day, day, "ambulatory", 100) for own, day in days(3 * random.gamma(2, 1, size))]
    illnesses = [(own, day, None, code, "Ill (disorder)") for code, (own, day) in enumerate(days(2))]
    study = example("synthea") | {"groups": {"race": {}}}
    study["data"]["path"] = export(tmp_path, people, visits, illnesses)

    for gap, factor in ((study["data"]["access_gap"], 0.74), (None, 1)):
        tables = generator.audit(study | {"data": study["data"] | {"access_gap": gap}}, jobs=1).tables
        cost = tables["matched_ratios"].query("measure == 'next_cost'").iloc[0]
        enrolment = tables["enrolment"].query("model == 'cost' and group == 'Black'").iloc[0]
        assert cost.low < factor < cost.high
        assert (enrolment.significant and enrolment.gap < 0) == bool(gap)


def test_births_whose_century_was_lost_are_refused_and_not_left_out(tmp_path):
    cut = [("ann", "1/25/50", None, "black", "nonhispanic", "F"), *PATIENTS[1:]]
    with pytest.raises(InputError, match=r"1 row would be born after the records end, as on 2050-01-25"):
        read(export(tmp_path, cut))


def test_a_wildcard_keeps_the_studys_spelling_of_a_column(tmp_path):
    settings = source_study("synthea", export(tmp_path), "died", ["s*"], groups={"Sex": {}})
    completed, _ = open_source(load_study(settings | {"synthea": {"index_date": date(2020, 1, 1)}}))
    assert completed.models["m"].features == ["Sex", "social_needs"]
