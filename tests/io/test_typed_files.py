"""Stata, SAS, SPSS, Parquet folders and Polars give the cohort that the same table gives as text."""

import numpy as np
import pandas as pd
import polars
import pyreadstat
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import generator
from generator.cohort.assembly import assemble_cohort
from generator.publish.cache import tables_key
from generator.study.loading import load_study
from tests.cohorts import FEATURES, patients, study

TABLE = patients(300).drop(columns="true_risk").round(2)
TABLE["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(TABLE.index, "D")
MODEL = {"scores": "score", "features": FEATURES}
RACES = {1: "White", 2: "Black", 3: "Hispanic", 7: "Asian"}
CODED = TABLE.assign(race=TABLE.race.map({label: code for code, label in RACES.items()}), day=TABLE.day.dt.date)
LABELLED = pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav], ids=["stata", "spss"])


def cohort_at(path, model=MODEL, data=None, **sections):
    return assemble_cohort(load_study(study(model, data={"path": path, "time": "day", **(data or {})}, **sections)))


def assert_is_the_table(cohort):
    expected = assemble_cohort(load_study(study(MODEL, data={"time": "day"}), has_data=True), TABLE)
    pd.testing.assert_frame_equal(cohort.table, expected.table, check_exact=True, check_like=True)


def saved(folder, write, table=CODED, **labels):
    write(table, folder / "export", variable_value_labels={"race": RACES, **labels})
    return folder / "export"


@LABELLED
def test_value_labels_name_the_groups_and_dates_are_dates(tmp_path, write):
    assert_is_the_table(cohort_at(saved(tmp_path, write)))


@pytest.mark.parametrize("version", [114, 118])
def test_stata_as_another_program_writes_it_in_single_precision(tmp_path, version):
    table = TABLE.astype({"race": "category", "score": "float32", "lab": "float32"})
    table.to_stata(tmp_path / "a.dta", write_index=False, version=version, convert_dates={"day": "tc"})
    assert_is_the_table(cohort_at(tmp_path / "a.dta"))


@pytest.mark.parametrize(
    ("write", "form"), [(pyreadstat.write_xport, "MMDDYYD10."), (pyreadstat.write_dta, "%tdDD/NN/CCYY")]
)
def test_days_are_dates_under_any_date_format_and_are_refused_under_none(tmp_path, write, form):
    table = TABLE.assign(day=(TABLE.day - pd.Timestamp("1960-01-01")).dt.days.astype(float))
    write(table, tmp_path / "export", variable_format={"day": form})
    assert_is_the_table(cohort_at(tmp_path / "export"))
    write(table, tmp_path / "export")
    with pytest.raises(generator.InputError, match=r"data\.dates"):
        cohort_at(tmp_path / "export")
    assert_is_the_table(cohort_at(tmp_path / "export", data={"dates": "sas"}))


def test_declared_missing_values_are_missing(tmp_path):
    table = CODED.assign(lab=CODED.lab.mask(CODED.index < 5, -9), race=CODED.race.mask(CODED.index < 7, 9))
    labels, missing = {"race": RACES | {9: "Refused"}}, {"lab": [{"lo": -9, "hi": -1}], "race": [9]}
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges=missing)
    assert cohort_at(tmp_path / "a.sav").table[["lab", "race"]].isna().sum().tolist() == [5, 7]


@LABELLED
def test_a_study_may_name_a_value_by_its_code_or_its_label(tmp_path, write):
    groups = {"race": {"reference": 2, "labels": {"3": "Other"}}}
    cohort = cohort_at(saved(tmp_path, write), groups=groups, data={"exclude": {"race": [7]}})
    race = cohort.attributes["race"]
    assert (set(race.groups), race.groups[race.reference]) == ({"White", "Black", "Other"}, "Black")
    assert len(cohort_at(tmp_path / "export", data={"exclude": {"race": ["Asian"]}})) == len(cohort) < 300


@pytest.mark.parametrize(
    ("codes", "labels", "rule"),
    [
        ((0, 1), ("Alive", "Died"), {}),
        ((2, 1), ("No", "Yes"), {}),
        ((1, 0), ("No", "Yes"), {}),
        ((1, 2), ("Alive", "Died"), {"positive": 2}),
        ((1, 2), ("Alive", "Died"), {"positive": "Died"}),
    ],
)
def test_a_labelled_outcome_means_what_its_labels_say(tmp_path, codes, labels, rule):
    table = CODED.assign(event=np.take(codes, CODED.event.astype(int)))
    path = saved(tmp_path, pyreadstat.write_dta, table, event=dict(zip(codes, labels, strict=True)))
    assert cohort_at(path, outcomes={"event": rule}).outcomes["event"].values.tolist() == TABLE.event.tolist()


def test_a_labelled_number_among_measurements_is_refused_until_the_study_says_what_it_is(tmp_path):
    path = saved(
        tmp_path, pyreadstat.write_sav, CODED.assign(lab=CODED.lab.mask(CODED.index < 5, 99)), lab={99: "Lost"}
    )
    with pytest.raises(generator.InputError, match=r'`Lost`.*data\.missing.*kind = "number"'):
        cohort_at(path)
    for missing in ("Lost", 99):
        assert cohort_at(path, data={"missing": missing}).table["lab"].isna().sum() == 5
    assert cohort_at(path, columns={"lab": {"kind": "number"}}).table["lab"].max() == 99


@pytest.mark.parametrize(
    ("table", "step"), [(CODED, "passthrough"), (CODED, OneHotEncoder()), (TABLE, OneHotEncoder())]
)
def test_a_supplied_model_gets_the_codes_or_the_labels_that_it_was_fitted_on(tmp_path, table, step):
    steps = make_column_transformer((step, ["race"]), ("passthrough", ["lab"]))
    model = make_pipeline(steps, LogisticRegression()).fit(table[["race", "lab"]], table.event)
    settings = study({}, data={"path": saved(tmp_path, pyreadstat.write_dta, event={0: "No", 1: "Yes"})})
    risks = generator.audit(settings, models={"m": model}, jobs=1).tables["predictions"].risk
    assert risks.tolist() == pytest.approx(model.predict_proba(table[["race", "lab"]])[:, 1], abs=1e-9)


def test_variable_labels_name_the_columns_unless_the_study_does(tmp_path):
    labels = {"lab": "Serum lactate", "age": "Age at entry"}
    pyreadstat.write_sav(TABLE, tmp_path / "a.sav", column_labels=labels)
    settings = study(MODEL, data={"path": tmp_path / "a.sav"}, columns={"age": {"label": "Age"}})
    described = generator.audit(settings, jobs=1)._context.study
    assert [described.column_label(name) for name in ("lab", "age", "ward")] == ["Serum lactate", "Age", "Ward"]


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav, pyreadstat.write_xport])
def test_a_file_that_is_cut_short_is_refused(tmp_path, write):
    write(TABLE, tmp_path / "export")
    (tmp_path / "export").write_bytes((tmp_path / "export").read_bytes()[:9_003])
    with pytest.raises(generator.InputError, match="Export it again"):
        cohort_at(tmp_path / "export")


def test_a_transport_file_of_two_tables_is_refused(tmp_path):
    pyreadstat.write_xport(TABLE, tmp_path / "a.xpt")
    content = (tmp_path / "a.xpt").read_bytes()
    (tmp_path / "a.xpt").write_bytes(content + content[240:])
    with pytest.raises(generator.InputError, match="several tables"):
        cohort_at(tmp_path / "a.xpt")


@pytest.mark.parametrize("partitions", [["ward"], ["race", "visits"]])
def test_a_partitioned_folder_is_one_table(tmp_path, partitions):
    TABLE.to_parquet(tmp_path, partition_cols=partitions)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.txt").write_text("Stays")
    assert_is_the_table(cohort_at(tmp_path))


def test_a_folder_is_refused_unless_its_files_are_parts_of_one_current_table(tmp_path):
    TABLE[:100].astype({"visits": int}).to_parquet(tmp_path / "000000_0")
    TABLE[100:].to_parquet(tmp_path / "b.parquet")
    assert_is_the_table(cohort_at(tmp_path))
    TABLE[["id", "lab"]].to_parquet(tmp_path / "labs.parquet")
    with pytest.raises(generator.InputError, match=r"labs\.parquet are not parts of one table"):
        cohort_at(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(generator.InputError, match="deleted rows"):
        cohort_at(tmp_path)


@pytest.mark.parametrize(("path", "added"), [("stays", "stays/part.parquet"), ("a.sas7bdat", "formats.sas7bcat")])
def test_the_cache_sees_a_new_part_or_catalogue(tmp_path, path, added):
    (tmp_path / "stays").mkdir()
    settings = load_study(study(data={"path": tmp_path / path}))
    before = tables_key(settings, "")
    (tmp_path / added).write_text("new")
    assert tables_key(settings, "") != before


@pytest.mark.parametrize("form", [lambda frame: frame, polars.DataFrame.lazy])
def test_a_polars_frame_is_the_same_table(tmp_path, form):
    frame = polars.from_pandas(TABLE).cast({"race": polars.Categorical, "day": polars.Date, "score": polars.Float32})
    assert_is_the_table(generator.audit(study(MODEL, data={"time": "day"}), data=form(frame), jobs=1)._context.cohort)
    frame.write_parquet(tmp_path / "a.parquet")
    assert_is_the_table(cohort_at(tmp_path / "a.parquet"))
    with pytest.raises(generator.InputError, match=r"Polars DataFrame, not polars\.Series"):
        generator.audit(study(), data=frame["race"])
