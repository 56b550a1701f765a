"""A long table of readings, on cases small enough to work out by hand."""

import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import generator
from benchmarks import wards
from generator.cli import app
from generator.cohort.records import open_source
from generator.errors import InputError
from generator.sources.vitals import propose
from generator.study.loading import load_study

STAYS = "patient,at,died\nA,2024-03-10 12:00,0\nB,2024-03-10 12:00,1"


def read(
    folder, readings, stays=STAYS, *, header="patient,time,variable,value", features=("*_latest",), data=(), **vitals
):
    """In `readings`, a time that starts with T is on the day of the predictions."""
    if readings is not None:
        (folder / "readings.csv").write_text(
            re.sub(r",T(?=\d)", ",2024-03-10 ", "\n".join([header, *readings])), "utf-8"
        )
    (folder / "stays.csv").write_text(stays, "utf-8")
    study = {
        "data": {"source": "vitals", "path": folder, **dict(data)},
        "vitals": {"prediction_time": "at", "window": 6} | vitals,
        "groups": {"observations": {}},
        "outcomes": {"died": {}},
        "models": {"m": {"outcome": "died", "train": "logistic", "features": list(features)}},
    }
    return open_source(load_study(study))[1]


def test_a_window_is_summarised_and_what_was_not_measured_stays_unknown(tmp_path):
    chart = ["A,T11:30,HR,90", "A,T05:59,HR,200", "A,T06:00,HR,70", "A,T08:00,Pulse,110", "A,T12:01,HR,30"]
    records = read(tmp_path, [*chart, "B,T12:00,Temp,38.5", "A,T11:25,RR,20"])
    first, second = records.table.iloc[0], records.table.iloc[1]
    expected = {"latest": 90, "mean": 90, "lowest": 70, "highest": 110, "change": 20, "count": 3, "hours_since": 0.5}
    assert {name: first[f"heart_rate_{name}"] for name in expected} == expected
    # 11:25 and 11:30 are one observation: three in six hours, and the longest gap is from 08:00 to 11:30.
    assert (first.observations, first.longest_gap) == (12, 3.5)
    assert (second.heart_rate_count, second.temperature_hours_since) == (0, 0)
    assert second[["heart_rate_latest", "heart_rate_hours_since", "temperature_change"]].isna().all()
    assert records.readings.query("variable == 'heart_rate'").hours.tolist() == [6, 4, 0.5]
    column = records.columns["temperature_lowest"]
    assert (column.label, column.unit) == ("Lowest temperature", "°C")


@pytest.mark.parametrize(
    ("variable", "written", "expected"),
    [
        ("BP", "120/80", {"systolic": 120, "diastolic": 80}),
        ("Blood pressure", "120 / 80 (93)", {"systolic": 120, "diastolic": 80}),
        ("SBP", "120/80 mmHg", {"systolic": 120, "diastolic": 80}),
        ("crp", "<5", {"crp": 5}),
        ("crp", ">= 300 mg/L", {"crp": 300}),
        ("crp", '"1,200.5"', {"crp": 1200.5}),
        ("crp", "-1", {}),
        ("crp", "1/2", {}),
        ("crp", "5-10", {}),
        ("crp", "1e999", {}),
        ("crp", "haemolysed", {}),
        ("crp", "", {}),
        ("SpO2", "97%", {"spo2": 97}),
        ("SpO2", "970", {}),
        ("HR", "-1", {}),
        ("HR", "0", {}),
        ("Resp rate", "18/min", {"breathing_rate": 18}),
        ("temp", "100.4 F", {"temperature": 38}),
        ("temp", '"37,5"', {"temperature": 37.5}),
        ("AVPU", "V", {"alertness": 2}),
        ("base excess", "-1", {"base_excess": -1}),
    ],
)
def test_a_value_is_read_as_a_nurse_meant_it(tmp_path, variable, written, expected):
    variables = {"crp": {}, "base_excess": {"range": [-30, 30]}}
    readings = read(tmp_path, [f"A,T10:00,{variable},{written}", "B,T10:00,GCS,15"], variables=variables).readings
    assert dict(readings.query("row == 0")[["variable", "value"]].to_numpy()) == expected


def test_readings_at_one_moment_are_averaged_or_added_and_a_repeat_counts_once(tmp_path):
    chart = [f"A,T10:00,{entry}" for entry in ("HR,80", "HR,80", "HR,100", "urine,50", "urine,50", "urine,20")]
    row = read(tmp_path, [*chart, "A,T11:00,urine,5"], variables={"urine": {"kind": "amount"}}).table.iloc[0]
    assert row[["heart_rate_latest", "heart_rate_count", "urine_total", "urine_count"]].tolist() == [90, 1, 75, 2]


@pytest.mark.parametrize(
    ("written", "zone", "hours"),
    [
        ("2024-03-10T14:00:00Z", "America/New_York", 2),
        ("2024-03-10 15:30+05:30", "America/New_York", 6),
        ("10 Mar 2024 9:00 AM -0500", "America/New_York", 2),
        # The clocks went forward at 02:00 that night.
        ("2024-03-10 01:00", "America/New_York", 10),
        ("2024-03-10 01:00 EST", "America/New_York", 10),
        ("2024-03-10 01:00", None, 11),
    ],
)
def test_times_are_put_on_one_clock(tmp_path, written, zone, hours):
    assert read(tmp_path, [f"A,{written},HR,80"], window=24, time_zone=zone).readings.hours.tolist() == [hours]


def test_parquet_keeps_its_zone(tmp_path):
    time = pd.to_datetime(["2024-03-10 20:00"]).tz_localize("Asia/Tokyo")
    pd.DataFrame({"patient": ["A"], "time": time, "variable": "HR", "value": 80.0}).to_parquet(
        tmp_path / "readings.parquet"
    )
    assert read(tmp_path, None, STAYS.replace("12:00", "12:00Z")).readings.hours.tolist() == [1]


def test_a_reading_that_may_have_come_later_is_not_used(tmp_path):
    chart = ["A,T10:00,HR,80,T10:05", "A,T11:00,HR,150,T12:30", "A,2024-03-10,HR,160,", "A,T09:00,HR,70,"]
    records = read(tmp_path, chart, header="patient,time,variable,value,filed", entered="filed", window=24)
    assert records.readings.value.tolist() == [70, 80]


def test_an_event_counts_within_the_horizon_and_ends_the_predictions(tmp_path):
    rows = [f"A,{hour},30,50,60" for hour in (36, 0.5, 6, 30)] + ["B,6,,20,20", "B,24,,20,20", "C,6,,,10", "C,12,,,10"]
    settings = {"events": {"died": ["icu", "death"]}, "horizon": 24, "end": "out", "time_unit": "hours"}
    stays, chart = "\n".join(["patient,at,icu,death,out", *rows]), ["A,0,HR,80", "A,5,HR,90", "A,31,HR,190"]
    records = read(tmp_path, chart, stays, data={"patient": "patient"}, **settings)
    assert records.table[["prediction", "died", "heart_rate_count"]].to_numpy().tolist() == [
        ["A-1", 0, 1],
        ["A-2", 1, 2],
        ["B-1", 1, 0],
        ["C-1", 0, 0],
    ]
    assert list(records.left_out.values()) == [0, 3, 1]
    with pytest.raises(InputError, match="`icu` is not known when the prediction is made"):
        read(tmp_path, chart, stays, data={"patient": "patient"}, features=["icu"], **settings)
    with pytest.raises(InputError, match='Set `patient = "patient"`'):
        read(tmp_path, chart, stays, **settings)


def test_a_short_stay_is_not_taken_for_a_sparse_chart(tmp_path):
    stays = "patient,at,came,died\nA,2024-03-10 12:00,2024-03-10 09:00,0\nB,2024-03-10 12:00,2024-03-01 09:00,0"
    chart = [f"{patient},T{hour}:00,HR,80" for patient in "AB" for hour in (10, 11)]
    assert read(tmp_path, chart, stays, start="came", window=24).table.observations.tolist() == [16, 2]


def test_a_rare_variable_gets_no_column_unless_it_is_named(tmp_path):
    chart = ["A,T10:00,HR,80", "A,T10:00,HIV load,400", "A,T10:00,RR,20"]
    assert read(tmp_path, chart, ignore="rr").readings.variable.cat.categories.tolist() == ["heart_rate"]
    named = {"viral": {"names": "hiv_load", "label": "Viral load", "unit": "copies"}}
    assert read(tmp_path, chart, variables=named).columns["viral_mean"].label == "Average viral load"


@pytest.mark.parametrize(
    ("chart", "settings", "message"),
    [
        (["A,2024-03-10T10:00Z,HR,80"], {}, "vitals.time_zone: `time` has times with a time zone"),
        (["A,T10:00 CST,HR,80"], {}, "`CST` in the column `time` can stand for several"),
        (["A,T10:00,HR,80"], {"time_zone": "Europe/Londn"}, "did you mean `Europe/London`"),
        (["A,7.5,HR,80"], {}, "vitals.time_unit: the column `time` holds numbers"),
        (["A,soon,HR,80"], {}, "vitals.time: .* has `soon`"),
        (["A,2024-03-10,HR,80"] * 3, {}, "days but no times of day"),
        (["A,2023-03-10 10:00,HR,80"], {}, "no reading falls in the 6 hours"),
        (["a1,T10:00,HR,80"], {}, "no `patient` of the readings, such as `a1`"),
        (["A,T10:00,SpO2,0.97"] * 10, {}, "vitals.variables.spo2: 10 of its 10 readings are outside 20 to 100"),
        (["A,T10:00,be,-4"], {"variables": {"be": {}}}, "readings below 0 of `be`"),
        (["A,T10:00,HR,80"], {"value": "valu"}, "vitals.value: in readings.csv, no column `valu`; did you mean"),
        (["A,T10:00,HR,80"], {"predict_after": 4}, "give either this"),
        (["A,T10:00,HR,80"], {"horizon": 4}, "this needs an event"),
        (["A,T10:00,HR,80"], {"stays": f"{STAYS}\nA,2024-03-10 12:00,0"}, "with the same prediction time"),
        ([], {}, "no reading falls"),
        (["A,T10:00,HR,80"], {"stays": "patient,at,died"}, "give no row to audit"),
    ],
)
def test_a_mistake_is_named(tmp_path, chart, settings, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, chart, **settings)


def test_changing_later_records_or_the_order_of_rows_changes_no_input(tmp_path):
    study = load_study(wards.write(tmp_path, 150))
    before = open_source(study)[1]
    stays, chart = wards.simulate(150, 0, "short-staffed")
    later = chart.time > chart.patient.map(stays.set_index("patient").admission_time) + pd.Timedelta(hours=24)
    assert later.mean() > 0.3
    added = chart[later].assign(variable="Lactate", value="-7")
    chart.loc[later, "value"] = np.resize(["999", "", "refused", "40/20"], later.sum())
    pd.concat([chart, added]).sample(frac=1, random_state=0).to_csv(tmp_path / "readings.csv", index=False)
    stays.assign(death_time=stays.admission_time + pd.Timedelta(hours=30))[::-1].to_csv(
        tmp_path / "stays.csv", index=False
    )
    after = open_source(study)[1]
    assert not after.table.deterioration.equals(before.table.deterioration)
    pd.testing.assert_frame_equal(*(found.table.drop(columns=list(found.later)) for found in (before, after)))
    pd.testing.assert_frame_equal(before.readings, after.readings)


def as_exported(stays, chart):
    """Other names, a variable that goes below 0, two predictions a stay, and the length of stay."""
    twice = pd.concat([stays.assign(ScoreTime=stays.admission_time + pd.Timedelta(hours=hours)) for hours in (12, 24)])
    excess = chart[chart.variable == "HR"].assign(variable="Base excess", value="-3")
    names = {"patient": "EncounterID", "time": "RecordedTime", "variable": "MeasureName", "value": "MeasureValue"}
    return twice.assign(los=3 + twice.age % 5).rename(columns=names), pd.concat([chart, excess]).rename(columns=names)


def in_minutes(stays, chart):
    minutes = (chart.time - chart.patient.map(stays.set_index("patient").admission_time)).dt.total_seconds() / 60
    died = stays.death_time.notna() | stays.icu_transfer_time.notna()
    return stays[["patient", "age", "ward"]].assign(died=died), chart.drop(columns="time").assign(minutes=minutes)


@pytest.mark.parametrize(("origin", "unit", "word"), [("1899-12-30", "1D", "days"), ("1970-01-01", "1s", "seconds")])
def test_init_does_not_take_a_spreadsheets_dates_or_unix_times_for_hours(tmp_path, origin, unit, word):
    for name, table in zip(("stays", "readings"), wards.simulate(30, 0, "worry"), strict=True):
        times = (table.select_dtypes("datetime") - pd.Timestamp(origin)) / pd.Timedelta(unit)
        table.assign(**times).to_csv(tmp_path / f"{name}.csv", index=False)
    assert propose(tmp_path).vitals["time_unit"] == word


@pytest.mark.parametrize(("layout", "rows"), [(lambda *tables: tables, 300), (as_exported, 600), (in_minutes, 300)])
def test_init_writes_a_study_that_runs_with_no_edits(tmp_path, monkeypatch, layout, rows):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "export").mkdir()
    for name, table in zip(("cohort", "flowsheet"), layout(*wards.simulate(300, 0, "worry")), strict=True):
        table.to_csv(f"export/{name}.csv", index=False)
    done = CliRunner().invoke(app, ["init", "--source", "vitals", "export"])
    assert (done.exit_code, "To settle" in done.output) == (0, False), done.output
    tables = generator.audit("audit.toml", jobs=1).tables
    inputs = [feature.name for feature in tables.primary.inputs]
    assert (len(tables.cohort), tables.study.data.site) == (rows, "ward")
    assert {"age", "ward", "diastolic_lowest", "heart_rate_hours_since"} <= set(inputs)
    assert "los" not in inputs
    assert tables["sparse_charts"].sparse_n[0] > 20
    text = (tmp_path / "audit.toml").read_text("utf-8")
    assert "W000" not in text and text.endswith("\n")


def test_a_stay_that_has_not_ended_has_no_known_outcome_beyond_its_records(tmp_path):
    stays = ["patient,at,icu,out", "home,6,,10", "seen,6,,", "cut,6,,", "moved,6,8,", "moved_late,6,40,"]
    chart = ["home,5,HR,80", "seen,30,HR,80", "cut,29,HR,80"]
    settings = {"events": {"died": "icu"}, "end": "out", "time_unit": "hours"}

    def labels(**more):
        table = read(tmp_path, chart, "\n".join(stays), **settings | more).table
        return table.set_index("patient").died.fillna(-1).to_dict()

    assert labels(horizon=24) == {"home": 0, "seen": 0, "cut": -1, "moved": 1, "moved_late": 0}
    assert labels() == {"home": 0, "seen": -1, "cut": -1, "moved": 1, "moved_late": 1}
    assert -1 not in labels(end=None).values()


def test_one_patients_many_stays_do_not_make_a_variable_common(tmp_path):
    stays = "\n".join(["patient,Person,at,died", *(f"S{n},ann,2024-03-10 12:00,0" for n in range(25))])
    chart = [f"S{n},T10:00,{entry}" for n in range(25) for entry in ("HR,80", "HIV load,400")]
    assert "HIV_load_latest" in read(tmp_path, chart, stays).table
    assert "HIV_load_latest" not in read(tmp_path, chart, stays, data={"patient": "person"}).table


def test_a_wildcard_for_summaries_takes_no_column_of_the_stays(tmp_path):
    settings = wards.write(tmp_path, 50)
    stays = pd.read_csv(tmp_path / "stays.csv").assign(complication_count=1, sofa_highest=9, has_copd=0, has_ckd=1)
    stays.to_csv(tmp_path / "stays.csv", index=False)
    settings["models"]["warning"]["features"] += ["has_*"]
    features = open_source(load_study(settings))[0].models["warning"].features
    assert set(features) & set(stays) == {"age", "sex", "ward", "has_copd", "has_ckd"}
