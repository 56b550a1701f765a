"""`init` proposes a study that builds, keeps patients out of it and overwrites nothing."""

import json
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from typer.testing import CliRunner

import generator
from generator.cli import app
from generator.cohort.assembly import assemble_cohort
from generator.errors import InputError
from generator.pages.authored import card_sections
from generator.proposal.outcomes import Candidate, outcome_wording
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
    return tomllib.loads(Path("audit.toml").read_text("utf-8")), " ".join(result.output.split())


def proposal(table, file="export.csv"):
    table.to_csv(file, index=False)
    return init(file)


def refusal():
    result = CliRunner().invoke(app, ["build"])
    assert result.exit_code == 2
    return result.output


def edit(old, new):
    study = Path("audit.toml")
    assert old in study.read_text("utf-8")
    study.write_text(study.read_text("utf-8").replace(old, new), "utf-8")
    return assemble_cohort(load_study(study))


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
    assert outcome_wording(Candidate(name, {}, True, ROW)).get("label") == label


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
    assert "Which column is the outcome?" in init("stays.parquet")[1]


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


LARGE = patients(3000)
BASE = LARGE[["id", "race", "sex", "age", "visits", "lab"]]
COIN = np.random.default_rng(1).random((3, 3000))
DIABETES, SMOKER = (COIN[0] < 0.004 * LARGE.age) * 1, (COIN[1] < 0.2) * 1
EVENT = LARGE.event.astype(int)


def words(flags, no, yes):
    return np.where(flags, yes, no)


@pytest.mark.parametrize(
    ("name", "values", "scale"),
    [
        ("RULE_SCORE", (LARGE.score * 12).round(), "rank"),
        ("EDI", (20 + 70 * LARGE.score).round(1), "rank"),
        ("DEATH_SCORE", (LARGE.score * 900).round(), "rank"),
        ("x9", LARGE.score, "probability"),
        ("Riesgo", (100 * LARGE.score).round(), "percent"),
        ("risk", (100 * LARGE.score).round(1).astype(str) + "%", "percent"),
        ("risk_percentile", LARGE.score.rank(pct=True), "rank"),
    ],
)
def test_a_score_is_audited_and_the_terminal_says_so(name, values, scale):
    proposed, output = proposal(BASE.assign(**{name: values}, died=EVENT))
    assert [(model["scores"], model["scale"]) for model in proposed["models"].values()] == [(name, scale)]
    assert (
        f"id: id - patient: none, so each row is a person - outcome: died is 1 or yes, in {EVENT.mean():.0%}" in output
    )
    assert f"score: {name} ({scale})" in output
    assert "To settle" not in output


def test_an_unnamed_column_that_sums_up_the_others_is_audited_unless_it_runs_backwards():
    proposed, output = proposal(BASE.assign(QZX=(300 + 500 * LARGE.score).round(), died=EVENT))
    assert (proposed["models"]["QZX"]["scale"], "To confirm - score `QZX`" in output) == ("rank", True)
    Path("audit.toml").unlink()
    proposal(BASE.assign(QZX=(800 - 500 * LARGE.score).round(), died=EVENT))
    assert "Which column holds the model's scores? The candidates are `QZX`." in refusal()
    assert "QZX" in edit('{ choose = ["QZX"] }', '"QZX"').table


def test_unnamed_scores_are_audited_before_a_well_known_one():
    news, second = (9 * LARGE.score + 3 * COIN[2]).round(), LARGE.score * (0.7 + 0.6 * COIN[2])
    proposed, _ = proposal(BASE.assign(NEWS2=news, ZR=second.clip(0, 1), ZQ=LARGE.score, died=EVENT))
    assert list(proposed["models"]) == ["ZQ", "ZR", "NEWS2"]


DISPOSITION = np.where(EVENT, "Expired", np.resize(["Home", "SNF", "Rehab", "AMA", "LTAC", "Home Health"], 3000))


@pytest.mark.parametrize(
    ("columns", "scale"),
    [
        ({"KI_Wert": (100 * LARGE.score).round(1), "Delir": words(EVENT, "nein", "ja")}, "percent"),
        ({"x9": LARGE.score, "died": EVENT, "readmitted": SMOKER}, "probability"),
        ({"EXPECTED_MORT": LARGE.score, "DISPOSITION": DISPOSITION}, "probability"),
        ({"Chance": (100 * LARGE.score).round(), "Appt": words(EVENT, "Completed", "No Show")}, "percent"),
        ({"v2": LARGE.score, "x3_6h": EVENT, "treated": EVENT ^ (COIN[2] < 0.1)}, "probability"),
    ],
)
def test_a_score_and_its_outcome_point_to_each_other(columns, scale):
    score, outcome, *_ = columns
    proposed, output = proposal(BASE.assign(**columns, fired=LARGE.score > 0.3, diabetes=DIABETES))
    assert [(model["scores"], model["scale"]) for model in proposed["models"].values()] == [(score, scale)]
    assert np.array_equal(assemble_cohort(load_study("audit.toml")).outcomes[outcome].values, EVENT)
    assert proposed["hidden_groups"]["columns"] == ["race", "sex", "age", "visits", "lab", "diabetes"]
    assert "To confirm - outcome" in output


@pytest.mark.parametrize("name", ["fio2", "x9", "pain_score", "prednisone_dose", "totChol", "pred_fev1"])
def test_a_measurement_from_0_to_1_is_no_score(name):
    proposed, output = proposal(BASE.assign(lab=(LARGE.lab - 1) / 9, died=EVENT).rename(columns={"lab": name}))
    assert name in proposed["models"]["baseline"]["features"]
    assert "score: none found, so a new model is trained" in output


@pytest.mark.parametrize(
    ("columns", "setting"),
    [
        ({"predicted_risk": 1 - LARGE.score}, "models.main.scores"),
        ({"risk": LARGE.score.mask(SMOKER == 1, -1)}, "models.risk.scale"),
        ({"risk": LARGE.score.astype(str).mask(SMOKER == 1, "not scored")}, "models.main.scores"),
        ({"x9": LARGE.score, "readmitted": EVENT * (COIN[2] < 0.98)}, "models.main.scores"),
        ({"risk_pct": LARGE.score / 10}, "models.risk_pct.scale"),
    ],
)
def test_a_score_of_doubtful_direction_or_scale_is_left_open(columns, setting):
    proposal(BASE.assign(**columns, died=EVENT))
    assert f"{setting}: this is still open" in refusal()


@pytest.mark.parametrize(
    ("name", "slope", "direction", "reason"),
    [
        ("Braden", -15, "lower", "since lower scores had the outcome more often."),
        ("lace", 15, "higher", "since higher scores had the outcome more often."),
        ("lace", -15, "lower", "since lower scores had the outcome more often; if that is not how this score runs"),
        ("braden_total", 0, "lower", "though the outcomes do not show it."),
    ],
)
def test_the_direction_of_a_points_score_is_proposed_and_marked_to_confirm(name, slope, direction, reason):
    points = (20 + slope * LARGE.score).round() + np.arange(len(LARGE)) % 3
    proposed, output = proposal(BASE.assign(**{name: points}, died=EVENT))
    assert (proposed["models"][name]["scale"], proposed["models"][name]["direction"]) == ("rank", direction)
    assert f"direction of `{name}`: {direction} was taken to be worse, {reason}" in output.partition("To confirm")[2]


def test_of_several_scores_only_those_for_the_outcome_are_audited():
    scores = {"prob_0": 1 - LARGE.score, "NEWS2": (9 * LARGE.score).round(), "prob_1": LARGE.score}
    proposed, _ = proposal(BASE.assign(**scores, high_risk_flag=(LARGE.score > 0.4) * 1, died=EVENT))
    assert list(proposed["models"]) == ["prob_1", "NEWS2", "high_risk_flag"]
    assert "flag" not in proposed["models"]["high_risk_flag"]
    assert "prob_0" not in proposed["hidden_groups"]["columns"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("alive_30d", 1 - EVENT),
        ("Survived", words(EVENT, "Yes", "No")),
        ("not_readmitted", EVENT == 0),
        ("event_free", 1 - EVENT),
        ("No-show", words(EVENT, "No", "Yes")),
        ("Óbito", words(EVENT, "Não", "Sim")),
        ("verstorben", words(EVENT, "nein", "ja")),
        ("vivo", words(EVENT, "S", "N")),
        ("x4", words(EVENT, "Alive", "Dead")),
        ("class", words(EVENT, "notckd", "ckd")),
    ],
)
@pytest.mark.parametrize("scores", [{}, {"risk": LARGE.score}])
def test_the_outcome_is_the_unwanted_result_though_another_yes_or_no_comes_last(name, values, scores):
    proposal(BASE.assign(**scores, **{name: values}, smoker=SMOKER, diabetes=DIABETES))
    assert np.array_equal(assemble_cohort(load_study("audit.toml")).outcomes[name].values, EVENT)


def test_a_model_of_survival_is_judged_on_survival():
    proposed, output = proposal(BASE.assign(pred=1 - LARGE.score, alive=1 - EVENT))
    assert (proposed["outcomes"]["alive"]["positive"], proposed["models"]["pred"]["scale"]) == (["1"], "probability")
    assert "To confirm - outcome: `pred` gives the chance of `1`" in output


@pytest.mark.parametrize(
    "columns",
    [
        {"PCOS (Y/N)": EVENT, "Pregnant(Y/N)": DIABETES, "Reg.Exercise(Y/N)": SMOKER},
        {"died": EVENT, "readmitted_30d": SMOKER},
        {"dc_snf": EVENT, "diabetes": DIABETES},
    ],
)
def test_an_outcome_that_nothing_singles_out_is_left_open_until_it_is_chosen(columns):
    proposed, output = proposal(BASE.assign(**columns))
    candidates, first = proposed["outcomes"]["outcome"]["column"]["choose"], next(iter(columns))
    assert (set(candidates), "outcome: left open" in output) == (set(columns), True)
    assert all(f"`{name}`" in refusal() for name in columns)
    text = Path("audit.toml").read_text("utf-8").replace(f"{{ choose = {json.dumps(candidates)} }}", f'"{first}"')
    Path("audit.toml").write_text(text.replace(f' "{first}",', ""), "utf-8")
    assert np.array_equal(assemble_cohort(load_study("audit.toml")).outcomes["outcome"].values, EVENT)


def test_choosing_a_column_of_good_news_does_not_make_it_the_outcome_unasked():
    proposal(BASE.assign(alive=1 - EVENT, readmitted=SMOKER))
    with pytest.raises(InputError, match="Which values count as the outcome"):
        edit('{ choose = ["readmitted", "alive"] }', '"alive"')
    assert np.array_equal(edit("{ choose = [] }", "[0]").outcomes["outcome"].values, EVENT)


@pytest.mark.parametrize(("file", "scores"), [("PCOS_data.csv", {}), ("export.csv", {"risk": LARGE.score})])
def test_the_files_name_or_a_score_singles_out_an_outcome_to_confirm(file, scores):
    proposed, output = proposal(BASE.assign(**scores, **{"PCOS (Y/N)": EVENT, "Reg.Exercise(Y/N)": SMOKER}), file)
    assert (list(proposed["outcomes"]), "To confirm - outcome" in output) == (["PCOS (Y/N)"], True)


@pytest.mark.parametrize(
    ("name", "values"), [("outcome", EVENT * (1 + SMOKER)), ("censored", 1 - EVENT), ("status", 1 - EVENT)]
)
def test_codes_that_do_not_say_which_is_the_event_are_left_open(name, values):
    proposal(BASE.assign(time=400 * COIN[2] / (1 + EVENT), **{name: values}))
    assert f"outcomes.{name}.positive: this is still open" in refusal()


@pytest.mark.parametrize(
    "columns",
    [
        {"time": 400 * COIN[2] / (1 + EVENT), "outcome": EVENT + 1},
        {"x1": np.exp(3 * COIN[2] + EVENT), "outcome": 2 - EVENT},
        {"outcome": EVENT * (1 + SMOKER + DIABETES)},
    ],
)
def test_codes_are_read_by_who_looks_ill_and_grades_from_0(columns):
    _, output = proposal(BASE.assign(**columns))
    cohort = edit("follow_up =", "# follow_up =") if "time" in columns else assemble_cohort(load_study("audit.toml"))
    assert np.array_equal(cohort.outcomes["outcome"].values, EVENT)
    assert "To confirm - outcome" in output


def test_a_status_with_a_time_is_follow_up_whose_horizon_is_left_open():
    months = (100 * COIN[2] / (1 + EVENT)).round(1)
    study, _ = proposal(BASE.assign(followup_months=months, death=EVENT))
    expected = {"column": "followup_months", "unit": "months", "horizon": {"choose": [6, 12, 24, 36, 60]}}
    assert study["outcomes"]["death"]["follow_up"] == expected
    assert "followup_months" not in study["models"]["baseline"]["features"]
    assert "outcomes.death.follow_up.horizon: this is still open" in refusal()
    outcome = edit("{ choose = [6, 12, 24, 36, 60] }", "24").outcomes["death"]
    assert np.array_equal(outcome.censored, (months < 24) & (EVENT == 0))


def test_follow_up_is_proposed_from_dates_and_a_third_status_may_compete():
    start = pd.Timestamp("2015-01-01") + pd.to_timedelta(np.arange(len(EVENT)) % 300, "D")
    end = start + pd.to_timedelta((2000 * COIN[2] / (1 + EVENT)).round(), "D")
    status = np.select([EVENT == 1, SMOKER == 1], ["Relapsed", "Transplant"], "Censored")
    study, _ = proposal(BASE.assign(index_date=start, last_contact=end, status=status))
    outcome = study["outcomes"]["status"]
    assert (outcome["follow_up"]["start"], outcome["follow_up"]["end"]) == ("index_date", "last_contact")
    assert "Transplant" in outcome["competing"]["choose"]


def test_an_outcome_that_names_its_period_needs_no_follow_up():
    study, _ = proposal(BASE.assign(time=400 * COIN[2] / (1 + EVENT), death_30d=EVENT))
    assert "follow_up" not in study["outcomes"]["death_30d"]


def test_codes_whose_signs_disagree_are_left_open():
    proposal(BASE.assign(time=400 * COIN[1] * (1 + EVENT), x1=np.exp(3 * COIN[2] + EVENT), outcome=EVENT + 1))
    assert "outcomes.outcome.positive: this is still open" in refusal()


def test_a_measurement_stands_in_for_a_group_and_eight_digits_can_be_a_date():
    days = (pd.Timestamp("2024-01-01") + pd.to_timedelta(ROW, "D")).strftime("%Y%m%d")
    proposed, output = proposal(TABLE[["lab"]].assign(CLM_FROM_DT=days, died=TABLE.event))
    assert (list(proposed["groups"]), proposed["data"]["time"]) == (["lab"], "CLM_FROM_DT")
    assert ("others stand in" in output, "To settle" in output) == (True, False)


def test_identifiers_and_what_follows_the_outcome_are_no_inputs():
    numbers = {"x1": np.random.default_rng(0).permutation(3000) * 211 + 100_000, "x2": 1_500_000_000 + LARGE.age % 30}
    later = {"time": 400 * COIN[2] / (1 + EVENT), "los": LARGE.visits + 2, "x3": EVENT * (1 + COIN[2])}
    later["x5"] = EVENT * SMOKER
    proposed, _ = proposal(BASE.assign(**numbers, **later, died=EVENT))
    assert proposed["models"]["baseline"]["features"] == ["race", "sex", "age", "visits", "lab"]


def test_an_input_that_behaves_like_days_of_follow_up_is_to_be_confirmed():
    _, output = proposal(BASE.assign(x1=(900 * COIN[2] / (1 + 3 * EVENT)).round(), died=EVENT, risk=LARGE.score))
    assert "inputs: `x1` follows the outcome so closely" in output


PERSON = np.arange(3000) // 3
CLAIMS = BASE.assign(**BASE[["race", "sex", "age"]].iloc[PERSON].reset_index(drop=True), died=EVENT)


@pytest.mark.parametrize(
    ("name", "values"),
    [("BENE_ID", PERSON), ("x7", 5000 + PERSON), ("who", [f"Planted{number * 7919:x}" for number in PERSON])],
)
def test_a_repeating_identifier_becomes_the_patient_and_a_stays_number_does_not(name, values):
    proposed, output = proposal(CLAIMS.assign(stay=2 * PERSON + np.arange(3000) % 2, **{name: values}))
    assert (proposed["data"]["patient"], "To settle" in output) == (name, False)
    assert proposed["models"]["baseline"]["features"] == ["race", "sex", "age", "visits", "lab"]
    assert ("To confirm - patient" in output) == (name != "BENE_ID")


def test_an_id_whose_rows_are_unlike_one_person_is_left_open():
    proposal(BASE.assign(id=PERSON, died=EVENT))
    assert "data.patient: this is still open. Which column names the patient?" in refusal()
    assert edit('patient = { choose = ["id"] }', 'not_patient = "id"').people.max() == 2999


def test_an_age_in_days_is_given_its_unit():
    proposed, output = proposal(BASE.assign(age=365 * LARGE.age, died=EVENT))
    assert (proposed["columns"]["age"]["unit"], "To settle" in output) == ("days", False)


def test_names_in_another_language_and_sex_by_its_values():
    table = BASE.assign(sex=words(LARGE.sex == "Male", "Mujer", "Hombre"), id=PERSON, race=CLAIMS.race, age=CLAIMS.age)
    table = table.assign(sex=table.sex.to_numpy()[PERSON], Reingreso=words(EVENT, "No", "Sí"))
    proposed, output = proposal(table.rename(columns={"id": "id_paciente", "race": "Raza", "sex": "v3", "age": "Edad"}))
    assert (proposed["data"]["patient"], list(proposed["groups"])) == ("id_paciente", ["Raza", "v3", "Edad"])
    assert (proposed["outcomes"]["Reingreso"]["positive"], "To settle" in output) == (["Sí"], False)


def test_a_stata_file_is_judged_by_its_labels():
    columns = [PERSON, CLAIMS.sex.eq("Male") + 1, CLAIMS.age, LARGE.score, 2 - EVENT, SMOKER]
    table = pd.DataFrame({f"v{at}": column for at, column in enumerate(columns)}).astype(float)
    titles = ["Study number", "Sex", "Age in years", "Predicted risk", "Vital status", "Smokes"]
    values = {"v1": {1: "Female", 2: "Male"}, "v4": {1: "Dead", 2: "Alive"}}
    pyreadstat.write_dta(table, "trial.dta", column_labels=titles, variable_value_labels=values)
    proposed, _ = init("trial.dta")
    assert (proposed["data"]["patient"], list(proposed["groups"]), list(proposed["models"])) == (
        "v0",
        ["v1", "v2"],
        ["v3"],
    )
    assert np.array_equal(assemble_cohort(load_study("audit.toml")).outcomes["v4"].values, EVENT)


@pytest.mark.parametrize(
    ("box", "marks", "labels"),
    [
        ("race___{at}", (0, 1), ["Race 1", "Race 2"]),
        ("Race (choice={race})", ("Unchecked", "Checked"), ["White", "Black"]),
        ("race_{race}", (False, True), ["White", "Black"]),
    ],
)
def test_tick_boxes_in_a_parquet_folder_become_one_attribute(box, marks, labels):
    boxes = {
        box.format(at=at, race=race): words(LARGE.race == race, *marks) for at, race in enumerate(["White", "Black"], 1)
    }
    BASE.drop(columns="race").assign(**boxes, died=EVENT).to_parquet("stays", partition_cols="sex")
    proposed, output = init("stays")
    assert proposed["groups"]["race"] == {"boxes": dict(zip(boxes, labels, strict=True))}
    assert (list(proposed["groups"]), "To settle" in output) == (["race", "sex", "age"], False)


@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), ("Y", "N")])
def test_a_flag_in_words_is_audited_as_it_stands(yes, no):
    flagged = TABLE.score > 0.4
    settings, printed = proposal(TABLE[["race", "sex", "event"]].assign(high_risk_flag=np.where(flagged, yes, no)))
    assert settings["models"]["high_risk_flag"]["scores"] == "high_risk_flag"
    assert "the 20% at highest risk" not in printed
    metrics = generator.audit("audit.toml").tables["metrics"].query("attribute == 'all'").set_index("metric")
    assert metrics.estimate["sensitivity"] == pytest.approx(flagged[TABLE.event == 1].mean())


def test_a_flag_that_is_yes_or_blank_is_refused():
    proposal(TABLE[["race", "sex", "event"]].assign(high_risk_flag=np.where(TABLE.score > 0.4, "Y", "N")))
    pd.read_csv("export.csv").replace({"high_risk_flag": {"N": ""}}).to_csv("export.csv", index=False)
    assert "high_risk_flag" in refusal()


def test_the_assumed_flag_rule_is_printed():
    _, printed = proposal(TABLE[["race", "sex", "event"]].assign(risk_score=TABLE.score))
    assert "flagged: the 20% at highest risk, unless you set `flag`" in printed
