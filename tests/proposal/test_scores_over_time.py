"""`init` proposes a study by encounter: from related tables, from one long table, and from seismometer's files."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import generator
from generator.cli import app
from generator.errors import InputError
from tests.cohorts import reference_data

STAYS, HOURS, ONSET = 300, 8, 5
random = np.random.default_rng(0)
STAY = np.arange(STAYS)
ADMITTED = pd.Timestamp("2024-01-01 07:30") + pd.to_timedelta(29 * STAY, "h")
ENCOUNTERS = pd.DataFrame(
    {
        "visit": 5000 + STAY,
        "patient_id": [f"P{number // 2}" for number in STAY],
        "sex": np.where(STAY // 2 % 2, "F", "M"),
        "age": 20 + STAY // 2 % 70,
        "unit": np.array(["ICU", "Ward", "Theatre"])[STAY % 3],
        "came": ADMITTED,
        "went": ADMITTED + pd.Timedelta(hours=HOURS),
        "septic": (random.random(STAYS) < 0.3).astype(int),
    }
)
LONG = ENCOUNTERS.loc[STAY.repeat(HOURS)].assign(hour=np.tile(np.arange(HOURS), STAYS)).reset_index(drop=True)
LONG["at"] = LONG.came + pd.to_timedelta(LONG.hour, "h")
LONG["onset"] = (LONG.came + pd.Timedelta(hours=ONSET)).where(LONG.septic == 1)
# Scores soar once sepsis has begun, so any that leak in show in the AUROC.
LONG["risk"] = (random.uniform(1, 40, len(LONG)) + LONG.septic * np.where(LONG.hour < ONSET, 4, 55)).round(2)
AUROC = roc_auc_score(ENCOUNTERS.septic, LONG[~(LONG["at"] >= LONG.onset)].groupby("visit").risk.max())
CASES = LONG.dropna(subset="onset").drop_duplicates("visit")[["patient_id", "visit", "onset"]]
EVENTS = pd.concat([CASES.assign(Type=kind, Value=1.0) for kind in ("Sepsis", "Antibiotics", "Transfer")])
EVENTS = EVENTS.rename(columns={"onset": "EventTime"})
SCORES = LONG[["patient_id", "visit", "at", "risk", "sex", "age", "unit"]]
SEPSIS = {"source": "Sepsis", "usage": "target"}
USAGE = {
    "entity_id": "patient_id",
    "context_id": "visit",
    "predict_time": "at",
    "primary_output": "risk",
    "primary_target": "Sepsis",
    "cohorts": [{"source": "sex"}, {"source": "age", "display_name": "Age band", "splits": [65, 40]}],
    "events": [SEPSIS],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("export").mkdir()


def init(path="export", code=0):
    result = CliRunner().invoke(app, ["init", str(path)])
    assert result.exit_code == code, result.output or result.exception
    study = {} if code else tomllib.loads(Path("audit.toml").read_text("utf-8"))
    return study, " ".join(result.output.split())


def overall(metric="auroc", **changes):
    study = tomllib.loads(Path("audit.toml").read_text("utf-8")) | changes
    return generator.audit(study).tables["metrics"].query("attribute == 'all' and metric == @metric").estimate.iloc[0]


def choose(candidates, choice):
    study, left_open = Path("audit.toml"), f"{{ choose = {json.dumps(candidates)} }}"
    with pytest.raises(InputError, match="still open"):
        generator.audit(study)
    assert left_open in study.read_text("utf-8")
    study.write_text(study.read_text("utf-8").replace(left_open, json.dumps(choice)), "utf-8")


def seismometer(scores=SCORES, happened=EVENTS, thresholds=(0.35,), **usage):
    Path("export/data").mkdir()
    scores.to_parquet("export/data/scores.parquet")
    happened.to_parquet("export/data/events.parquet")
    Path("export/data/metadata.json").write_text(json.dumps({"modelname": "Sepsis model", "thresholds": thresholds}))
    Path("export/config.yml").write_text("other_info:\n  usage_config: usage.yml\n  data_dir: data\n")
    Path("export/usage.yml").write_text(yaml.safe_dump({"data_usage": USAGE | usage}))


def test_seismometers_settings_are_carried_over():
    events = [
        {"source": "Transfer", "usage": "target"},
        {"source": ["Sepsis"], "display_name": "Onset", "usage": "target", "window_hr": 6},
        {"source": "Antibiotics", "usage": "intervention"},
    ]
    filters = [{"source": "unit", "values": ["ICU", "Ward"]}]
    seismometer(thresholds=[0.35, 0.07], primary_target="Onset", events=events, load_time_filters=filters)
    study, said = init("export/config.yml")
    assert study["title"] == "Audit of Sepsis model"
    assert [study["data"][key] for key in ("id", "patient", "exclude")] == [
        "visit",
        "patient_id",
        {"unit": ["Theatre"]},
    ]
    assert study["groups"] == {"sex": {}, "age": {"bins": [40, 65]}}
    assert study["columns"] == {"age": {"label": "Age band"}}
    assert study["outcomes"]["Onset"] == {"event": ["Sepsis"], "within_hours": 6, "action": ["Antibiotics"]}
    model = {"outcome": "Onset", "scores": "risk", "scale": "percent", "flag": {"threshold": 35}, "tiers": [7, 35]}
    assert study["models"] == {"risk": model, "risk for Transfer": model | {"outcome": "Transfer"}}
    assert "the highest was taken" in said
    assert "Not carried" not in said
    assert "To settle" not in said
    assert {"scores.parquet", "events.parquet"} <= set(Path(".gitignore").read_text().split())
    assert overall(data=study["data"] | {"exclude": {}}) == pytest.approx(AUROC)


def test_what_has_no_counterpart_is_named_in_the_terminal_and_in_the_study():
    target = SEPSIS | {"window_hr": 3, "offset_hr": 1, "aggregation_method": "last", "merge_strategy": "nearest"}
    seismometer(
        events=[target, {"source": "Transfer", "usage": "outcome"}, {"source": "Fluids", "usage": "intervention"}],
        cohorts=[{"source": "unit", "splits": ["ICU"]}, {"source": "race"}],
        load_time_filters=[{"source": "age", "range": {"min": 30}}],
        outputs=["other"],
        censor_min_count=50,
        metrics=[{"source": "survey", "display_name": "Survey"}],
    )
    study, said = init()
    assert study["outcomes"] == {"Sepsis": {"event": ["Sepsis"], "within_hours": 4}}
    assert "To settle" not in said
    lost = ["`offset_hr`", "`aggregation_method: last`", "`merge_strategy: nearest`", "`Transfer`", "`Fluids`"]
    lost += ["`splits`", "`race`", "filter on `age`", "`other`", "`censor_min_count`", "`metrics`"]
    for text in (said, Path("audit.toml").read_text("utf-8")):
        listed = text.partition("Not carried over")[2].partition("To confirm")[0]
        assert [name for name in lost if name not in listed] == []


def test_an_event_whose_value_is_0_did_not_happen_and_events_may_call_their_time_time():
    spared = LONG[LONG.septic == 0].drop_duplicates("visit")[["patient_id", "visit"]].assign(Type="Sepsis", Value=0.0)
    seismometer(happened=pd.concat([EVENTS, spared]).rename(columns={"EventTime": "Time"}))
    init()
    assert overall() == pytest.approx(AUROC)


def test_a_target_that_is_a_column_of_single_predictions_needs_no_timeline():
    seismometer(LONG.drop_duplicates("visit"), primary_target="septic")
    study, said = init()
    assert "timeline" not in study
    assert "To settle" not in said
    assert overall("prevalence") == pytest.approx(ENCOUNTERS.septic.mean())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scores": SCORES.assign(visit=SCORES.visit % 2)}, "patients share values of `visit`"),
        ({"happened": EVENTS.drop(columns="visit")}, "events.parquet has no column `visit`"),
        ({"happened": EVENTS[EVENTS.Type != "Sepsis"]}, "no row of events.parquet has the type `Sepsis`"),
        ({"primary_output": "Score"}, "scores.parquet has no column `Score`"),
        ({"primary_target": "Death"}, "`Death` is neither"),
        ({"scores": LONG, "primary_target": "septic"}, "nothing tells which of an encounter's scores came before it"),
        ({"cohorts": [{"name": "sex"}]}, "usage.yml: data_usage.cohorts.0.source"),
    ],
)
def test_a_configuration_that_cannot_be_followed_is_refused_with_its_cause(changes, message):
    seismometer(**changes)
    assert message in init(code=2)[1]
    assert not Path("audit.toml").exists()


@pytest.mark.parametrize(("text", "message"), [("a: [", "could not be read"), ("- a", "has no `other_info`")])
def test_other_yaml_is_refused(text, message):
    Path("config.yml").write_text(text)
    assert message in init("config.yml", code=2)[1]


def test_a_later_export_in_which_patients_share_an_encounter_is_refused():
    seismometer()
    init()
    SCORES.assign(visit=SCORES.visit.replace(5002, 5000)).to_parquet("export/data/scores.parquet")
    with pytest.raises(InputError, match="one encounter has scores of several patients, in 8 rows"):
        overall()


def test_seismometers_own_auroc_on_the_sepsis_data():
    """Seismometer 0.5.0 gave these, in its ROC plot by encounter. It counts a score made at the moment of the event."""
    scores = pd.read_csv(reference_data("sepsis/scores.csv.gz"), parse_dates=["scored_at"])
    scores = scores.merge(pd.read_csv(reference_data("sepsis/stays.csv.gz"))[["stay", "age", "sex"]])
    events = pd.read_csv(reference_data("sepsis/events.csv"), parse_dates=["at"]).assign(Type="Sepsis", Value=1.0)
    names = {"entity_id": "stay", "context_id": None, "predict_time": "scored_at", "primary_output": "score"}
    seismometer(scores, events.rename(columns={"at": "EventTime"}), [0.03], **names)
    init()
    # Its figure when each event is put a second earlier; the same with `window_hr: 12`; and as the events are.
    assert overall() == pytest.approx(0.8149117, abs=1e-6)
    outcome = {"event": "Sepsis", "within_hours": 12}
    assert overall(outcomes={"Sepsis": outcome}) == pytest.approx(0.7899350, abs=1e-6)
    events.assign(EventTime=events["at"] + pd.Timedelta(seconds=1)).to_parquet("export/data/events.parquet")
    assert overall() == pytest.approx(0.8273071, abs=1e-6)


def three_tables(events=EVENTS, scores=LONG[["visit", "at", "risk"]]):
    ENCOUNTERS.drop(columns="septic").to_csv("export/a.csv", index=False)
    events[["visit", "Type", "EventTime"]].rename(columns={"visit": "csn"}).to_csv("export/b.csv", index=False)
    scores.to_csv("export/c.csv.gz", index=False)


def test_three_tables_are_told_apart_by_their_contents():
    three_tables(scores=LONG[["visit", "at", "risk"]].astype({"visit": float}))
    study, said = init()
    assert [study["data"][key] for key in ("path", "id", "patient")] == ["export/a.csv", "visit", "patient_id"]
    assert study["timeline"] == {
        "scores": {"path": "export/c.csv.gz", "time": "at"},
        "events": {"path": "export/b.csv", "time": "EventTime", "type": "Type", "key": "csn"},
        "start": "came",
        "end": "went",
        "snooze_hours": 0,
    }
    assert "`Sepsis` was chosen by its name" in said
    assert "nothing says at what score an alert fires" in said
    assert overall() == pytest.approx(AUROC)


def test_an_event_or_a_score_that_no_name_points_to_is_left_open():
    scores = LONG[["visit", "at"]].assign(first=LONG.risk, second=LONG.risk[::-1].to_numpy())
    three_tables(EVENTS[EVENTS.Type != "Sepsis"], scores)
    assert "outcome: left open" in init()[1]
    choose(["first", "second"], "first")
    choose(["Transfer", "Antibiotics"], "Transfer")
    assert overall() == pytest.approx(AUROC)


def test_a_common_action_is_not_taken_for_an_outcome_that_is_too_rare_to_name():
    three_tables(pd.concat([EVENTS[EVENTS.Type == "Antibiotics"], EVENTS.head(3)]))
    assert init()[0]["outcomes"] == {"outcome": {"event": {"choose": ["Antibiotics"]}}}


def test_two_tables_imply_their_encounters():
    SCORES.to_parquet("export/scores.parquet")
    EVENTS.to_parquet("export/events.parquet")
    study, _ = init()
    assert (study["data"]["id"], study["data"]["patient"]) == ("visit", "patient_id")
    assert overall() == pytest.approx(AUROC)


def test_unrelated_tables_are_refused():
    three_tables(scores=LONG[["at", "risk"]])
    assert "these are not scores over time" in init(code=2)[1]


def test_a_chart_and_its_stays_are_not_taken_for_scores_and_events():
    SCORES.to_csv("export/chart.csv", index=False)
    ENCOUNTERS.to_csv("export/stays.csv", index=False)
    assert "`--source vitals`" in init(code=2)[1]


def test_the_sepsis_tables_give_a_study_that_builds():
    study, _ = init(reference_data("sepsis"))
    assert (study["timeline"]["start"], study["timeline"]["end"]) == ("admitted", "left")
    assert overall() == pytest.approx(0.8149, abs=5e-5)


def test_one_long_table_is_not_audited_row_by_row():
    LONG.drop(columns=["hour", "went"]).rename(columns={"septic": "sepsis"}).to_csv("long.csv", index=False)
    _, said = init("long.csv")
    assert "so it is wrong for an early-warning score" in said
    choose(["came", "onset"], "onset")
    assert overall() == pytest.approx(AUROC)


def test_a_label_that_turns_on_may_date_the_event_in_a_table_of_hours():
    table = LONG[["visit", "hour", "sex", "risk"]].assign(sepsis=LONG.septic * (LONG.hour >= ONSET))
    table.to_csv("long.csv", index=False)
    assert init("long.csv")[0]["timeline"]["time_unit"] == "hours"
    choose(["hour"], "hour")
    assert overall() == pytest.approx(AUROC)


@pytest.mark.parametrize("column", ["at", "risk"])
def test_a_long_table_with_no_score_or_no_time_gets_a_caution(column):
    LONG[["visit", column, "sex", "age"]].assign(died=LONG.septic).to_csv("long.csv", index=False)
    assert "each `visit` has many" in init("long.csv")[1]
    assert "each `visit` has many" in Path("audit.toml").read_text("utf-8")


def test_a_patients_separate_visits_are_still_rows():
    visits = LONG[["patient_id", "sex", "risk"]].assign(died=LONG.septic, days=random.integers(1, 9, len(LONG)))
    visits.assign(seen=LONG.came + pd.to_timedelta(30 * LONG.hour, "D")).to_csv("visits.csv", index=False)
    study, said = init("visits.csv")
    assert "timeline" not in study
    assert "has many" not in said
