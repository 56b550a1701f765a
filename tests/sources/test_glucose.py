"""Glucose traces become patient-weeks, in which only recorded time counts."""

import numpy as np
import pandas as pd
import pytest

import generator
from generator.errors import InputError
from tests.records import example, inputs_of, records_of, source_study, write

START = pd.Timestamp("2024-03-04 09:00")
WEEK = 7 * 24 * 60


def trace(*spells, step=5, weeks=2, gaps=(), level=120):
    """A spell is (first minute, minutes, level), and a gap (first minute, minutes)."""
    glucose = pd.Series(level, np.arange(0, weeks * WEEK, step), dtype=object)
    for first, minutes, value in spells:
        glucose.loc[first : first + minutes - 1] = value
    for first, minutes in gaps:
        glucose = glucose.drop(glucose.loc[first : first + minutes - 1].index)
    return pd.DataFrame({"timestamp": START + pd.to_timedelta(glucose.index, "min"), "glucose": glucose.to_numpy()})


def study(path, outcome="next_week_events", features=("events",), **settings):
    return source_study("glucose", path, outcome, features, {"patient": "patient_id"}, glucose=settings)


def weeks(path, **settings):
    return records_of(study(path, **settings)).table.set_index("week_id")


def test_an_event_is_more_than_180_recorded_minutes_above_250(tmp_path):
    cases = {
        "just_over": (trace((600, 185, 251)), 1),
        "just_180_minutes": (trace((600, 180, 300)), 0),
        "just_250": (trace((600, 400, 250)), 0),
        "one_long_event": (trace((600, 900, 300)), 1),
        "dips": (trace((600, 300, 300), (750, 5, 240)), 0),
        "long_gap": (trace((600, 400, 300), gaps=[(700, 200)]), 0),
        "short_gap_is_no_time": (trace((600, 190, 300), gaps=[(700, 10)]), 0),
        "short_gap_is_no_end": (trace((600, 195, 300), gaps=[(700, 10)]), 1),
        "quarter_hourly": (trace((600, 195, 300), (3000, 180, 300), step=15), 1),
        "every_minute": (trace((600, 181, 300), (3000, 180, 300), step=1), 1),
        "words": (trace((600, 100, "High"), (700, 85, 399), (3000, 200, "LOW")), 1),
        "repeated": (pd.concat([trace((600, 100, 300))] * 2), 0),
        "millimoles": (trace((600, 185, 14.0), (3000, 400, 13.9), level=6.7), 1),
    }
    found = weeks(write(tmp_path, **{name: rows for name, (rows, _) in cases.items()})).set_index("patient_id")
    assert found.events.to_dict() == {name: events for name, (_, events) in cases.items()}
    assert found.wear_time[["quarter_hourly", "every_minute", "repeated", "long_gap"]].tolist() == [100, 100, 100, 98]
    assert found.time_below_range["words"] == 2
    assert weeks(tmp_path, above=13.0, minutes=390).events.sum() == 3  # the 900 minutes, and 400 at 250 or 13.9


def test_a_weeks_measures_are_shares_of_its_recorded_time(tmp_path):
    day = 24 * 60
    rows = trace((0, day, 60), (day, day, 300), (2 * day, day, 180), gaps=[(4 * day, 3 * day)], level=100)
    week = weeks(write(tmp_path, ann=rows)).iloc[0]
    assert week.filter(like="time_").tolist() == [50, 25, 25, 25]
    variability = round(100 * np.std([60, 300, 180, 100]) / 160, 1)
    assert week[["mean_glucose", "variability", "wear_time", "longest_high"]].tolist() == [160, variability, 57.1, day]


def test_the_label_counts_the_next_weeks_events_if_enough_of_it_was_recorded(tmp_path):
    events = [(week * WEEK + 600 * at, 200, 300) for week, count in [(1, 4), (2, 3)] for at in range(1, count + 1)]
    rows = trace(*events, weeks=6, gaps=[(3 * WEEK, WEEK // 2), (4 * WEEK, WEEK)])
    found = weeks(write(tmp_path, ann=rows))
    assert found.index.tolist() == ["ann-w001", "ann-w002", "ann-w003", "ann-w004"]
    np.testing.assert_array_equal(found.severe_next_week, [1, 0, np.nan, np.nan])
    np.testing.assert_array_equal(found.earlier_events, [np.nan, 0, 2, 2.33])


def test_changing_later_records_changes_no_input(tmp_path):
    before = trace((600, 200, 300), (WEEK - 100, 100, 300))
    later = trace((WEEK, 300, 300), step=1, weeks=3, level=70)
    after = pd.concat([later[WEEK:], before[: WEEK // 5]])
    one, other = (records_of(study(write(tmp_path / name, ann=rows))) for name, rows in [("a", before), ("b", after)])
    pd.testing.assert_frame_equal(inputs_of(other)[:1], inputs_of(one))
    pd.testing.assert_frame_equal(other.readings.query("row == 0"), one.readings)
    assert (one.table.next_week_events[0], other.table.next_week_events[0]) == (0, 1)
    assert one.readings.hours.tolist() == list(np.arange(167.5, 0, -1))


def test_a_long_table_and_a_monitors_own_export_give_the_same_weeks(tmp_path):
    rows = trace((600, 200, 300), step=15)
    plain = weeks(write(tmp_path / "plain", ann=rows, metadata={"person_id": ["ann"], "Age": [40]}))
    long = pd.concat([rows.assign(PtID="ann", age=40), trace(step=15).assign(PtID="bob", age=9)])[::-1]
    long = weeks(write(tmp_path / "long", all=long) / "all.csv")
    pd.testing.assert_frame_equal(long[:1], plain)
    assert long.age.tolist() == [40, 9]
    dexcom = pd.concat([rows.assign(kind="EGV"), rows[45:46].assign(kind="Calibration", glucose=90)])
    dexcom.columns = ["Timestamp (YYYY-MM-DDThh:mm:ss)", "Glucose Value (mg/dL)", "Event Type"]
    assert weeks(write(tmp_path / "dexcom", ann=dexcom)).equals(plain.drop(columns="age"))
    libre = rows.assign(glucose=(rows.glucose / 18).astype(float).round(1))
    text = libre.to_csv(index=False, header=["Device Timestamp", "Historic Glucose mmol/L"], sep=";", decimal=",")
    (tmp_path / "ann.csv").write_text("Glucose Data;Generated on\n" + text)
    assert weeks(tmp_path / "ann.csv")[["events", "time_in_range"]].equals(plain[["events", "time_in_range"]])


def test_files_of_one_name_are_never_taken_for_one_patient_unless_they_are_copies(tmp_path):
    for name, level in [("ann", 100), ("bob", 200)]:
        write(tmp_path / "folders" / name, cgm=trace(step=30, level=level))
        write(tmp_path / "copies" / name, ann=trace(step=30), bob=trace(step=30))
        write(tmp_path / "unclear" / name, march=trace(step=30, level=level), april=trace(step=30))
    assert weeks(tmp_path / "folders").mean_glucose.to_dict() == {"ann-w001": 100, "bob-w001": 200}
    assert weeks(tmp_path / "copies").index.tolist() == ["ann-w001", "bob-w001"]
    with pytest.raises(InputError, match="several different files are called `march`"):
        weeks(tmp_path / "unclear")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unit": "mmol/L"}, "glucose.unit: in ann.csv, a patient's usual level is `120`"),
        ({"value": "glucos"}, "glucose.value: ann.csv has no column `glucos`; did you mean `glucose`"),
        ({"features": ["average_glucose"]}, "`average_glucose` is not known when .* sums up the whole trace"),
        ({"outcome": "severe_next_week"}, "too few weeks have the label"),
    ],
)
def test_mistakes_are_named(tmp_path, changes, message):
    write(tmp_path, ann=trace(step=30), metadata={"id": ["ann"], "average glucose": [120]})
    with pytest.raises(InputError, match=message):
        records_of(study(tmp_path, **changes))


def test_azt1d_has_its_known_counts_and_too_few_weeks_for_the_default_label():
    settings = example("azt1d", "azt1d")
    cohort = generator.audit(settings)._context.cohort
    events = cohort.table.events
    assert (len(events), (events > 3).sum(), (events > 0).sum()) == (137, 2, 28)
    assert not set(cohort.people[cohort.held_out]) & set(cohort.people[~cohort.held_out])
    del settings["glucose"]["more_than"]
    with pytest.raises(InputError, match=r"too few weeks have the label\. .* fits 1 of the 117 weeks .*more_than = 0"):
        generator.audit(settings)


def test_simulated_traces_run_the_training_data_audit_at_equal_wear_time():
    settings = example("simulated-glucose")
    settings["training_data"] |= {"pairs": [{"attribute": "insurance"}], "draws": 5, "test_sets": 5}
    report = generator.audit(settings, jobs=1)
    wear = report._context.cohort.table.groupby("insurance").wear_time.mean()
    assert wear["Private"] - wear["Public"] > 8
    assert report._context.cohort.origin.synthetic
    assert set(report.tables["training_performance"].patients) == {"Private", "Public"}


def test_error_codes_are_no_lows_and_a_change_of_unit_is_refused(tmp_path):
    codes = weeks(write(tmp_path, ann=trace((600, 200, 5)))).iloc[0]
    assert (codes.time_below_range, codes.mean_glucose, codes.wear_time) == (0, 120, 98)
    with pytest.raises(InputError, match=r"partly in mmol/L: row 2018 has `?6\.7"):
        weeks(write(tmp_path, ann=trace((WEEK, 3000, 6.7))))


@pytest.mark.parametrize("step", [5, 15])
@pytest.mark.parametrize(
    ("zone", "change"),
    [
        *(("America/Chicago", moment) for moment in ("2024-03-10 08:00", "2024-11-03 07:00")),
        *(("Europe/London", moment) for moment in ("2024-03-31 01:00", "2024-10-27 01:00")),
        ("Australia/Sydney", "2024-04-06 16:00"),
    ],
)
def test_a_clock_change_neither_splits_nor_invents_an_event(tmp_path, zone, change, step):
    at = 3000
    spells = {
        "across": [(at - 90, 195, 300)],
        "too_short": [(at - 90, 180, 300)],
        "ends_within": [(at - 225, 195, 300)],
        "would_end_within": [(at - 150, 165, 400)],
        "starts_within": [(at + 30, 195, 300)],
    }
    traces = {name: trace(*own, step=step) for name, own in spells.items()}
    for name, rows in traces.items():
        real = rows.timestamp - START + pd.Timestamp(change, tz="UTC") - pd.Timedelta(minutes=at)
        traces[name] = rows.assign(timestamp=real.dt.tz_convert(zone).dt.tz_localize(None)).sample(
            frac=1, random_state=0
        )
    spells["exported_twice"], traces["exported_twice"] = spells["across"], pd.concat([traces["across"]] * 2)
    # This monitor was never set to the new time.
    traces["unchanged"] = trace(*spells["too_short"], step=step).assign(timestamp=real.dt.tz_localize(None))
    found = weeks(write(tmp_path, **traces)).set_index("patient_id")
    minutes = {name: own[0][1] for name, own in spells.items()} | {"unchanged": 180}
    assert found.longest_high.to_dict() == minutes
    assert found.events.to_dict() == {name: int(length > 180) for name, length in minutes.items()}
    assert (found.wear_time == 100).all()


def test_a_lost_hour_on_another_day_is_a_gap(tmp_path):
    two_at_night = 17 * 60
    rows = trace((two_at_night - 120, 300, 300), gaps=[(two_at_night, 60)])
    assert weeks(write(tmp_path, ann=rows)).events.tolist() == [0]


def wandering(seed, first_day=0):
    rows = trace(step=15)
    levels = np.random.default_rng(seed).integers(80, 200, len(rows))
    return rows.assign(timestamp=rows.timestamp + pd.Timedelta(days=first_day), glucose=levels)


def clarity(folder, name, rows, patient):
    """As Dexcom Clarity writes it: only the sensor's readings reach the last column."""
    header = "Index,Timestamp (YYYY-MM-DDThh:mm:ss),Event Type,Patient Info,Glucose Value (mg/dL),Rate,Transmitter ID"
    about = [f"1,,FirstName,{patient},,", "2,,LastName,Doe,,", "3,,Alert,,250,"]
    readings = [f"9,{time:%Y-%m-%dT%H:%M:%S},EGV,,{level},,8{name}" for time, level in rows.to_numpy()]
    (folder / f"{name}.csv").write_text("\n".join([header, *about, *readings, "9,2024-03-05T10:01:00,Carbs,,,"]))


def test_dexcoms_short_rows_are_read_and_its_names_tell_two_downloads_of_one_patient(tmp_path):
    plain = weeks(write(tmp_path / "plain", a=wandering(0), b=wandering(1)))
    folder = write(tmp_path / "dexcom")
    clarity(folder, "a", wandering(0), "Ann")
    clarity(folder, "b", wandering(1), "Bob")
    pd.testing.assert_frame_equal(weeks(folder), plain)
    clarity(folder, "c", wandering(2, 60), "Ann")
    with pytest.raises(InputError, match=r"patient_from: a\.csv and c\.csv name one person"):
        weeks(folder)


@pytest.mark.parametrize(
    ("files", "sign"),
    [
        ({"a": wandering(0), "b": wandering(1), "c": wandering(0)[1200:]}, "share hours of readings"),
        ({"cgm_ann_jan": wandering(0), "cgm_ann_feb": wandering(1, 14), "cgm_bob_jan": wandering(2)}, "follow each"),
    ],
)
def test_two_downloads_are_never_taken_for_two_patients(tmp_path, files, sign):
    with pytest.raises(InputError, match=f"patient_from: .* {sign}"):
        weeks(write(tmp_path, **files))
    assert set(weeks(tmp_path, patient_from="file").patient_id) <= set(files)


def test_a_folder_joins_a_patients_downloads_but_a_sites_folder_does_not(tmp_path):
    for seed, name in enumerate(["ann", "bob"]):
        write(tmp_path / "patients" / name, **{f"x{seed}": wandering(seed), f"y{seed}": wandering(seed + 2, 14)})
        write(tmp_path / "sites" / name, **{f"x{seed}": wandering(seed), f"y{seed}": wandering(seed + 2)})
    with pytest.raises(InputError, match="patient_from"):
        weeks(tmp_path / "patients")
    assert weeks(tmp_path / "patients", patient_from="folder").patient_id.tolist() == ["ann"] * 3 + ["bob"] * 3
    assert weeks(tmp_path / "sites").patient_id.nunique() == 4
