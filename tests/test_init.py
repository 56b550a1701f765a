"""`init` proposes a study that builds, keeps patients out of it and overwrites nothing."""

import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import generator
from generator.cli import app
from generator.cohort.proposal.targets import Target
from generator.cohort.proposal.wording import outcome_wording
from generator.pages.authored import card_sections
from generator.study.loading import load_study
from generator.words.vocabulary import Vocabulary
from tests.cohorts import patients, reference_data

TABLE = patients(600)
ROW = np.arange(600)
EXPORT = pd.DataFrame(
    {
        "PAT_ENC_CSN_ID": 880_000_000 + 37 * ROW,
        "MRN": [f"00{7700 + number // 2}" for number in ROW],
        "PatientName": [f"Planted{number}" for number in ROW],
        "ZIP": 21000 + ROW % 7,
        "BirthDate": "1950-01-" + pd.Series(10 + ROW % 9).astype(str),
        "Discharge date": (pd.Timestamp("2024-01-01") + pd.to_timedelta(ROW, "D")).strftime("%d/%m/%Y"),
        "Hospital": np.where(ROW % 3, "North", "South"),
        "Race": TABLE.race.mask(ROW < 2, "Plantedrace").mask(ROW > 590, "?"),
        "Sex": TABLE.sex,
        "Age (years)": TABLE.age,
        "weight": 60 + ROW % 40,
        'lab "x"\n[1]': TABLE.lab,
        "prior_readmissions": TABLE.visits,
        "second_stay_days": np.where(TABLE.event, 1 + ROW % 20, np.nan),
        "Readmitted30": np.where(TABLE.event, "Readmitted", "Not readmitted"),
    }
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(path):
    result = CliRunner().invoke(app, ["init", str(path)])
    assert result.exit_code == 0, result.output or result.exception
    return tomllib.loads(Path("audit.toml").read_text("utf-8")), result.output


def test_a_hospital_export_gets_a_study_that_runs_unedited():
    EXPORT.to_csv("stays [1].csv", sep=";", decimal=",", index=False)
    proposed, _ = init("stays [1].csv")
    assert proposed["data"] == {
        "path": "stays [1].csv",
        "sensitivity": "confidential",
        "id": "PAT_ENC_CSN_ID",
        "patient": "MRN",
        "time": "Discharge date",
        "site": "Hospital",
        "missing": ["?"],
    }
    assert proposed["groups"] == {"Race": {}, "Sex": {}, "Age (years)": {"bins": [45, 65, 80]}}
    assert proposed["outcomes"] == {
        "Readmitted30": {
            "positive": ["Readmitted"],
            "label": "Readmission within 30 days",
            "phrase": "were readmitted within 30 days",
            "opposite": "were not readmitted within 30 days",
        }
    }
    assert proposed["models"]["baseline"]["features"] == list(EXPORT.columns[6:13])
    text = Path("audit.toml").read_text("utf-8")
    assert '"second_stay_days": gives the outcome away' in text
    assert not any(value in text for value in ("Planted", "8800", "7700", "1950"))
    assert generator.audit("audit.toml", jobs=1).tables["cautions"].empty
    assert card_sections(load_study("audit.toml"), "baseline") == {}


def test_a_vendors_scores_are_audited_and_nothing_is_trained():
    EXPORT.assign(vendor_risk_pct=TABLE.score * 100, pain_score=ROW % 11).to_excel("stays.xlsx", index=False)
    proposed, _ = init("stays.xlsx")
    ((name, model),) = proposed["models"].items()
    assert (name, model["scores"], model["scale"]) == ("vendor_risk_pct", "vendor_risk_pct", "percent")
    assert "pain_score" in proposed["hidden_groups"]["columns"]


def test_a_vendors_model_is_not_said_to_use_the_columns_beside_its_scores():
    EXPORT.assign(vendor_risk=TABLE.score).to_csv("stays.csv", index=False)
    assert "features" not in init("stays.csv")[0]["models"]["vendor_risk"]
    assert generator.audit("audit.toml").tables["protected_inputs"].empty


def test_a_clarity_export_gets_its_score_its_age_and_one_outcome():
    columns = {
        "ADMITAGE": TABLE.age.astype(int).astype(str).mask(TABLE.age > 89, "90+"),
        "SEX": TABLE.sex.str[0],
        "PATIENT_RACE": TABLE.race,
        "LACE_SCORE": (TABLE.score * 19).round(),
        "DECEASED_YN": np.where(ROW % 9, "N", "Y"),
        "SEPSIS_YN": np.where(ROW % 7, "N", "Y"),
        "SMOKER_YN": np.where(ROW % 4, "N", "Y"),
        "UNPLANNED_RA_30": np.where(TABLE.event, "Y", ""),
    }
    pd.DataFrame(columns).to_csv("clarity.csv", index=False)
    proposed, output = init("clarity.csv")
    model, outcome = proposed["models"]["LACE_SCORE"], proposed["outcomes"]["UNPLANNED_RA_30"]
    assert model["scale"] == "rank"
    assert proposed["hidden_groups"]["columns"] == ["ADMITAGE", "SEX", "PATIENT_RACE", "SMOKER_YN"]
    assert (outcome["label"], outcome["blank"]) == ("Unplanned readmission within 30 days", "no")
    assert "To settle" not in output
    say = Vocabulary(load_study("audit.toml")).patients
    assert proposed["groups"]["SEX"] == {"labels": {"F": "Female", "M": "Male"}}
    assert proposed["groups"]["ADMITAGE"] == {"bins": [45, 65, 80]}
    assert say("ADMITAGE", "45–64") == "patients aged 45–64"
    assert say("PATIENT_RACE", "Missing") == "patients with no recorded race"


def test_bands_get_labels_unless_rare_and_an_outcome_of_three_values_gets_no_phrase():
    age = np.where(ROW < 3, "[0-10)", np.where(ROW % 2, "[70-80)", "[90-100)"))
    table = TABLE[["lab"]].assign(age=age, readmitted=np.resize(["<30", ">30", ">30", "NO", "NO"], 600))
    table.to_csv("stays.csv", index=False)
    proposed, _ = init("stays.csv")
    assert proposed["groups"]["age"] == {"labels": {"[70-80)": "70–79", "[90-100)": "90 and over"}}
    assert proposed["outcomes"]["readmitted"] == {"positive": ["<30"], "label": "Readmission"}


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("DECEASED_YN", "Death"),
        ("hospital_expire_flag", "Death in hospital"),
        ("mortality_1yr", "Death within 1 year"),
        ("Readmit 30d", "Readmission within 30 days"),
        ("not_readmitted", None),
        ("death_2", None),
    ],
)
def test_an_outcome_is_named_by_a_noun_only_where_its_name_is_understood(name, label):
    assert outcome_wording(Target(name, {}, True, ROW)).get("label") == label


def test_git_ignores_the_data_and_the_sites_and_nothing_is_overwritten():
    TABLE.to_csv("#stays [1].csv", index=False)
    Path(".gitignore").write_text("mine")
    Path("content").mkdir()
    Path("content/card.md").write_text("Mine")
    init("#stays [1].csv")
    subprocess.run(["git", "init", "-q"], check=True)
    for path in ("mine", "#stays [1].csv", "site/index.html", "site-restricted/index.html"):
        assert subprocess.run(["git", "check-ignore", "-q", path]).returncode == 0
    Path("audit.toml").write_text("Edited")
    assert CliRunner().invoke(app, ["init", "#stays [1].csv"]).exit_code == 2
    assert (Path("audit.toml").read_text(), Path("content/card.md").read_text()) == ("Edited", "Mine")


def test_what_cannot_be_guessed_is_asked_for():
    TABLE[["race", "lab"]].to_parquet("stays.parquet")
    assert "outcomes.YOUR_OUTCOME" in init("stays.parquet")[1]


def test_a_file_without_a_header_is_refused_and_leaves_nothing():
    EXPORT.to_csv("stays.csv", index=False, header=False)
    result = CliRunner().invoke(app, ["init", "stays.csv"])
    assert (result.exit_code, "no header" in result.output) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["stays.csv"]


@pytest.mark.parametrize(
    ("name", "outcome", "model", "group"),
    [
        ("nhanes/diabetes_risk.csv.gz", "diabetes", "race_aware_model_pred", "race"),
        ("obermeyer/model_lasso_predictors.csv", "cost_t", "risk_score_t", "dem_race_black"),
        ("compas/compas_for_aequitas.csv", "label_value", "score", "race"),
        ("asah/asah.csv.gz", "outcome", "baseline", "gender"),
        ("dcurves/df_binary.csv", "cancer", "cancerpredmarker", "age"),
    ],
)
def test_public_data_gets_a_sensible_study(name, outcome, model, group):
    proposed, output = init(reference_data(name))
    assert [next(iter(proposed[table])) for table in ("outcomes", "models", "groups")] == [outcome, model, group]
    assert "To settle" not in output
