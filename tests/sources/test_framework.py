"""What every source shares: finding and reading tables, completing the study, and `init --source`."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import generator
from generator.cli import app
from generator.cohort.records import Records
from generator.errors import InputError
from generator.io.columns import Need
from generator.publish.hosts.git import check_unexposed
from generator.sources.tables import Tables
from generator.study.data_settings import Column, Data
from generator.study.loading import load_study
from tests.cohorts import patients, reference_data, study
from tests.records import write

ROWS = pd.DataFrame(
    {"ID": ["007", "8"], "At": pd.to_datetime(["2150-01-31 10:00", None]).as_unit("us"), "Cost": [1.5, 2]}
)
NEEDS = {"id": Need.IDENTIFIER, "at": Need.DATE, "cost": Need.NUMBER}
SAVERS = {
    "visits.csv.gz": lambda path: ROWS.to_csv(path, index=False),
    "VISITS.parquet": ROWS.to_parquet,
    "visits.csv": lambda path: ROWS.to_csv(path, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M", encoding="utf-16"),
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("zipped", [False, True])
def test_a_table_is_found_and_read_however_it_was_saved(tmp_path, name, zipped):
    (folder := tmp_path / "export/inner").mkdir(parents=True)
    SAVERS[name](folder / name)
    path = Path(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "export")) if zipped else tmp_path / "export"
    found = Tables(Data(path=path)).read("visits", NEEDS)
    assert found.to_dict("list") == ROWS.rename(columns=str.lower).to_dict("list")


def test_a_report_and_a_licence_beside_the_records_are_no_tables(tmp_path):
    for folder in (tmp_path, tmp_path / "site/data"):
        write(folder, visits=ROWS)
    for name in ("site/index.html", "site/manifest.json", "LICENSE.txt", "._visits.csv"):
        (tmp_path / name).touch()
    assert Tables(Data(path=tmp_path)).files() == [tmp_path / "visits.csv"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"other": ROWS}, "has no table `visits` .* it holds `other.csv`"),
        ({"visits": ROWS.drop(columns="At")}, "in visits.csv, no column `at`"),
        ({"visits": ROWS.assign(At="soon")}, "in visits.csv, the column `at` should hold dates"),
        ({"visits": ROWS.assign(ID="7", At="2020-01-01")}, "in visits.csv, `7` is in rows 2 and 3 of `id`"),
        ({"visits": ROWS}, r"in visits.csv, the column `at` is empty in 1 row \(first in row 3\)"),
    ],
)
def test_a_problem_names_the_file_and_the_column(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        Tables(Data(path=write(tmp_path, **tables))).read("visits", NEEDS, key="id", filled=["at"])


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"data": {"source": "synthea", "path": "."}, "mimic": {}}, 'mimic: this applies only with `source = "mimic'),
        ({"data": {"source": "glucose"}}, "data.path: this is required"),
        ({"data": {"source": "glucose", "path": "."}, "glucose": {"simulate": 50}}, "reads no file"),
        ({"data": {"source": "mimic-iv", "path": ".", "access_gap": "gap.json"}}, "data.access_gap: this applies only"),
    ],
)
def test_settings_of_another_source_are_refused(sections, message):
    with pytest.raises(InputError, match=message) as caught:
        load_study(study(**sections))
    assert len(caught.value.problems) == 1


def test_readings_labels_and_row_counts_reach_the_audit(monkeypatch):
    table = patients(200)[::-1].reset_index(drop=True).assign(lab_later=1.0)
    readings = pd.DataFrame({"row": table.index, "hours": 1.0, "variable": "lab", "value": table.lab})
    columns = {"lab": Column(label="Lactate", unit="mmol/L")}
    records = Records(table, later={"lab_later": "it is late"}, readings=readings, columns=columns)
    records = records.without({"the young": table.age < 30})
    monkeypatch.setattr("generator.sources.synthea.read", lambda _: records)
    data = {"source": "synthea", "path": ".", "exclude": {"ward": "Cardiac"}}
    model = {"train": "logistic", "features": ["age", "la*"]}
    report = generator.audit(study(model, data=data, columns={"lab": {"unit": "mM"}}))
    cohort, settings = report._context.cohort, report._context.study
    assert cohort.readings.row.tolist() == list(range(len(cohort)))
    assert cohort.readings.value.tolist() == cohort.table.lab.tolist()
    assert settings.models["m"].features == ["age", "lab"]
    assert (settings.column("lab").label, settings.column("lab").unit) == ("Lactate", "mM")
    excluded = ((table.age < 30) | (table.ward == "Cardiac")).sum()
    assert report.tables["row_counts"].set_index("step").n[["read", "excluded"]].tolist() == [200, excluded]


@pytest.mark.parametrize(
    ("source", "name", "folder"),
    [("mimic-iv", "mimic4_demo", "records"), ("synthea", "synthea", "."), ("glucose", "azt1d", "in/records")],
)
def test_init_writes_a_confidential_study_that_runs_and_keeps_the_records_out_of_git(
    tmp_path, monkeypatch, source, name, folder
):
    shutil.copytree(reference_data(name), tmp_path / folder, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["init", "--source", source, folder])
    assert (result.exit_code, "To settle" in result.output) == (0, False)
    assert tomllib.loads(Path("audit.toml").read_text("utf-8"))["data"]["sensitivity"] == "confidential"
    subprocess.run(["git", "init", "-q"], check=True)
    listing = subprocess.run(
        ["git", "ls-files", "-o", "--exclude-standard"], check=True, capture_output=True, text=True
    )
    assert listing.stdout.split() == [".gitignore", "audit.toml", "content/card.md"]
    assert generator.audit("audit.toml").tables["predictions"].risk.between(0, 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "--source"), (["--source", "mimic"], "`mimic-iv`?"), (["--source", "synthea"], "`patients`")],
)
def test_init_writes_nothing_for_the_wrong_folder_or_source(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["init", *options, "."])
    assert (result.exit_code, message in result.output, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize("folder", [".", "records"])
def test_hosting_is_refused_once_git_holds_the_records_and_not_before(tmp_path, monkeypatch, folder):
    write(tmp_path / folder, visits=ROWS)
    (tmp_path / "audit.toml").touch()
    monkeypatch.chdir(tmp_path)
    settings = load_study(study(data={"source": "synthea", "path": folder, "sensitivity": "confidential"}))
    for command in (["init", "-q"], ["add", "audit.toml"]):
        subprocess.run(["git", *command], check=True)
    check_unexposed(settings, Path("site"))
    subprocess.run(["git", "add", "."], check=True)
    with pytest.raises(InputError, match="holds the study's data"):
        check_unexposed(settings, Path("site"))


def test_init_writes_a_study_in_which_to_name_columns_that_it_does_not_know(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, ann={"Zeit": ["2024-03-04 09:00"], "Glukose": [5.5]}))
    result = CliRunner().invoke(app, ["init", "--source", "glucose", "."])
    assert "glucose.time: ann.csv has no column" in result.output
    assert load_study("audit.toml").glucose.more_than == 3


def test_a_fitted_models_own_inputs_are_labelled_and_may_not_come_from_later(monkeypatch):
    table = patients(200).assign(stay=lambda rows: rows.age / 10).dropna(subset="lab")
    records = Records(table, later={"stay": "it ends at discharge"}, columns={"lab": Column(label="Lactate")})
    monkeypatch.setattr("generator.sources.synthea.read", lambda _: records)
    settings = study(data={"source": "synthea", "path": "."}) | {"models": {"m": {"outcome": "event"}}}

    def audit(*inputs):
        return generator.audit(settings, models={"m": LogisticRegression().fit(table[list(inputs)], table.event)})

    assert audit("lab").tables.study.column("lab").label == "Lactate"
    with pytest.raises(InputError, match="`stay` is not known when the prediction is made"):
        audit("lab", "stay")


@pytest.mark.parametrize(
    ("source", "path", "files", "committed"),
    [
        ("glucose", ".", ["downloads/traces.zip"], "downloads/traces.zip"),
        ("physionet-2012", ".", ["set-a.tgz"], "set-a.tgz"),
        ("physionet-2012", "set-a", ["set-a/1.txt", "Outcomes-a.txt"], "Outcomes-a.txt"),
        ("mimic-iv", "records", ["records/hosp/admissions.csv", "old/copy.dat"], "old/copy.dat"),
    ],
)
def test_hosting_is_refused_wherever_the_records_lie_in_git(tmp_path, monkeypatch, source, path, files, committed):
    monkeypatch.chdir(tmp_path)
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("Outcomes" if file.name.startswith("Outcomes") else "records")
    settings = load_study(study(data={"source": source, "path": path, "sensitivity": "confidential"}))
    subprocess.run(["git", "init", "-q"], check=True)
    check_unexposed(settings, Path("site"))
    subprocess.run(["git", "add", committed], check=True)
    with pytest.raises(InputError, match="holds the study's data"):
        check_unexposed(settings, Path("site"))


@pytest.mark.parametrize(
    ("source", "path", "files"),
    [
        ("physionet-2012", "set-a", ["set-a/1.txt", "set-b.tgz", "Outcomes-a.txt"]),
        ("physionet-2012", ".", ["set-a.tar", "in/set-b.tgz"]),
        ("glucose", ".", ["Ann Lee.CSV", "more/bob.Xlsx"]),
    ],
)
def test_init_ignores_every_file_of_records(tmp_path, monkeypatch, source, path, files):
    monkeypatch.chdir(tmp_path)
    for file in map(Path, files):
        file.parent.mkdir(exist_ok=True)
        file.write_text("records")
    CliRunner().invoke(app, ["init", "--source", source, path])
    subprocess.run(["git", "init", "-q"], check=True)
    listing = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], text=True)
    assert listing.split() == [".gitignore", "audit.toml", "content/card.md"]
    assert "Ann" not in Path(".gitignore").read_text("utf-8")
