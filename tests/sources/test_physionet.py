"""The layout of the PhysioNet Challenge 2012."""

import shutil
import tomllib

import pandas as pd
import pytest
from typer.testing import CliRunner

import generator
from benchmarks.vitals import EXAMPLE
from generator.cli import app
from generator.cohort.records import open_source
from generator.errors import InputError
from generator.study.loading import load_study
from tests.cohorts import reference_data

OUTCOMES = "RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death\n"
FIRST = "Age,54 Gender,0 Height,-1 ICUType,4 Weight,-1", "00:07,HR,73 23:00,HR,0 24:00,HR,91 47:30,HR,100 30:00,pH,735"
SECOND = "Age,90 Gender,-1 Height,170.2 ICUType,2 Weight,80", "01:00,MechVent,1 02:00,,1.9 48:00,Urine,40"


def write_set(folder, name, stays, outcomes):
    (folder / f"set-{name}").mkdir(exist_ok=True)
    for number, (facts, chart) in stays.items():
        lines = ["Time,Parameter,Value", *(f"00:00,{fact}" for fact in (f"RecordID,{number}", *facts.split()))]
        (folder / f"set-{name}" / f"{number}.txt").write_text("\n".join([*lines, *chart.split()]))
    if outcomes:
        (folder / f"Outcomes-{name}.txt").write_text(OUTCOMES + outcomes)


@pytest.fixture
def folder(tmp_path):
    write_set(tmp_path, "a", {11: FIRST, 9: SECOND}, "11,6,-1,5,-1,0\n9,-1,8,8,7,1\n")
    return tmp_path


def read(path, features=("*_latest",), **vitals):
    study = {
        "data": {"source": "physionet-2012", "path": path},
        "vitals": vitals,
        "groups": {"unit": {}},
        "outcomes": {"death": {}},
        "models": {"m": {"outcome": "death", "train": "logistic", "features": list(features)}},
    }
    return open_source(load_study(study))[1]


def test_a_stay_is_read_with_minus_one_as_missing(folder):
    table = read(folder).table.set_index("stay")
    known = ["age", "sex", "unit", "saps", "death", "heart_rate_count", "heart_rate_latest", "heart_rate_hours_since"]
    assert table.loc["11", known].tolist() == [54, "Female", "Surgical ICU", 6, 0, 3, 100, 0.5]
    assert table.loc["11", ["height", "sofa", "weight_latest"]].isna().all()
    assert table.loc["9", ["height", "weight_hours_since", "ventilation_count", "urine_total"]].tolist() == [
        170.2,
        48,
        1,
        40,
    ]
    assert table.loc["9", ["sex", "saps"]].isna().all()
    assert "ph_latest" not in table


def test_archives_folders_and_several_sets_give_the_same_rows(folder):
    write_set(folder, "b", {20: FIRST}, "20,1,1,3,-1,0")
    write_set(folder, "c", {30: SECOND}, "")
    unpacked = read(folder)
    assert unpacked.table[["stay", "set"]].sum(axis=1).tolist() == ["9a", "11a", "20b", "30c"]
    assert unpacked.table.death.isna().tolist() == [False, False, False, True]
    for name, kind in (("set-a", "gztar"), ("set-b", "zip")):
        shutil.make_archive(folder / name, kind, folder, name)
        shutil.rmtree(folder / name)
    pd.testing.assert_frame_equal(read(folder).table, unpacked.table)
    assert read(folder / "set-a.tar.gz").table.stay.tolist() == ["9", "11"]


def test_changing_later_records_changes_no_input(folder):
    before = read(folder, predict_after=24, window=12)
    assert before.table.loc[1, ["heart_rate_latest", "heart_rate_count"]].tolist() == [91, 1]
    changed = FIRST[0], FIRST[1].replace("47:30,HR,100", "24:01,HR,180 30:00,Lactate,9 31:00,Age,3")
    write_set(folder, "a", {11: changed}, "11,6,-1,2,2,1\n9,-1,8,30,-1,0\n")
    after = read(folder, predict_after=24, window=12)
    pd.testing.assert_frame_equal(*(found.table.drop(columns=list(found.later)) for found in (before, after)))
    pd.testing.assert_frame_equal(before.readings, after.readings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ["Survival"]}, "`Survival` is not known when"),
        ({"features": ["Length_of_stay"]}, "`Length_of_stay` is not known when"),
        ({"features": ["sofa"], "predict_after": 12}, "worked out from the first 24 hours"),
        ({"predict_after": 72}, "`72` is too late"),
        ({"horizon": 24}, 'vitals.horizon: this applies only with `source = "vitals"`'),
    ],
)
def test_what_leaks_or_does_not_apply_is_refused(folder, settings, message):
    with pytest.raises(InputError, match=message):
        read(folder, **settings)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("set-a/12.txt", "hello", "12.txt should have one header"),
        ("set-a/12.txt", "Time,Parameter,Value\nnoon,HR,80", "in 12.txt, `noon` should be a time"),
        ("set-a/12.txt", "Time,Parameter,Value\n01:00,HR", "is damaged"),
        ("set-a.tar.gz", "<html>", "cannot read set-a.tar.gz"),
        ("Outcomes-a.txt", None, "has no `Outcomes-a.txt`"),
        ("Outcomes-a.txt", OUTCOMES + "9,1,1,1,1,1\n9,1,1,1,1,0", "two different outcomes"),
    ],
)
def test_a_broken_download_is_named(folder, file, content, message):
    (folder / file).write_text(content) if content else (folder / file).unlink()
    with pytest.raises(InputError, match=message):
        read(folder)


def test_init_writes_the_example_which_beats_the_bedside_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, ["init", "--source", "physionet-2012", str(reference_data("physionet2012"))])
    assert (done.exit_code, "To settle" in done.output) == (0, False), done.output
    written, example = (tomllib.loads(path.read_text("utf-8")) for path in (tmp_path / "audit.toml", EXAMPLE))
    assert all(written[part] == example[part] for part in ("vitals", "split", "groups", "models"))
    tables = generator.audit("audit.toml", jobs=1).tables
    assert (len(tables.cohort), tables.cohort.outcomes["death"].values.sum()) == (4000, 554)
    auroc = tables["metrics"].query("attribute == 'all' and metric == 'auroc'").set_index("model").estimate
    assert auroc.chart >= 0.84
    assert auroc[["saps", "sofa"]].between(0.6, 0.7).all()
