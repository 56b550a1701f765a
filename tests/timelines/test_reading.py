"""Three tables become one row for each encounter, or a message that names what is wrong with them."""

import numpy as np
import pandas as pd
import pytest

import generator
from generator.errors import InputError

START = pd.Timestamp("2024-03-01 08:00")


def at(hours):
    return START + pd.to_timedelta(hours, "h")


def tables():
    """Forty stays of a day, with hourly scores of 1. Stays 1 to 4 have the event at hour 10, and antibiotics at 6."""
    stays = pd.DataFrame({"stay": range(1, 41), "sex": ["F", "M"] * 20, "in": at(0), "out": at(24)})
    scores = pd.DataFrame([(stay, at(hour), 1.0) for stay in range(1, 41) for hour in range(24)])
    scores.columns = ["stay", "time", "score"]
    high = {1: [2, 3, 4, 6, 9], 2: [6], 3: [10, 11], 5: [0, 1, 23]}
    for stay, hours in high.items():
        scores.loc[(scores.stay == stay) & scores.time.isin(at(hours)), "score"] = 5.0
    events = [(stay, name, at(hour)) for stay in range(1, 5) for name, hour in (("Sepsis", 10), ("Antibiotics", 6))]
    events = pd.DataFrame([*events, (1, "Sepsis", at(20))], columns=["stay", "event", "time"])
    return {"stays": stays, "scores": scores, "events": events}


def audited(folder, files, timeline=(), outcome=(), **sections):
    for name, table in files.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    paths = {name: {"path": folder / f"{name}.csv"} for name in ("scores", "events")}
    settings = {
        "data": {"path": folder / "stays.csv", "id": "stay", "sensitivity": "open"},
        "timeline": {**paths, "start": "in", "end": "out", "snooze_hours": 4, **dict(timeline)},
        "groups": {"sex": {}},
        "outcomes": {"sepsis": {"event": "Sepsis", "action": "Antibiotics", **dict(outcome)}},
        "models": {"m": {"outcome": "sepsis", "scores": "score", "scale": "rank", "flag": {"threshold": 5}}},
    }
    return generator.audit(settings | sections, jobs=1).tables


def overall(report, model="m"):
    return report["alerts"].query("attribute == 'all' and model == @model").set_index("metric").estimate.to_dict()


def test_alerts_are_those_counted_by_hand(tmp_path):
    # Stay 1 fires at hours 2 and 6, stay 2 at 6, and stay 5 at 0 and 23. Stay 3 is high only from its event on.
    assert overall(audited(tmp_path, tables())) == pytest.approx(
        {
            "alerts": 5,
            "alerts_per_100_days": 100 * 5 / (36 + 4 * 10 / 24),
            "median_lead_hours": 6,
            "alerts_per_case_caught": 2.5,
            "encounters_alerted": 3,
            "cases_caught": 2,
            "share_caught": 0.5,
            "cases_caught_before_action": 1,
            "share_caught_before_action": 0.25,
            "cases_without_score": 0,
        }
    )


def test_an_encounter_that_is_going_on_is_no_false_alarm(tmp_path):
    files = tables()
    files["stays"]["out"] = files["stays"]["out"].mask(files["stays"].stay.isin([1, 5, 6]))
    report = audited(tmp_path, files)
    assert report["row_counts"].set_index("step").n[["no_outcome", "evaluated"]].tolist() == [2, 38]
    assert (overall(report)["encounters_alerted"], overall(report)["cases_caught"]) == (2, 2)


def test_only_an_alert_within_the_window_catches_a_case(tmp_path):
    inside, outside = (audited(tmp_path, tables(), outcome={"within_hours": hours}) for hours in (4, 3))
    assert (overall(inside)["cases_caught"], overall(inside)["median_lead_hours"]) == (2, 4)
    # Stay 1 is high an hour before its event, but snoozed.
    assert (overall(outside)["cases_caught"], overall(outside)["alerts"]) == (0, 5)
    assert outside.models["m"].scores[:4].tolist() == [5, 1, 1, 1]


@pytest.mark.parametrize(("hours", "cases"), [([23], [1, 2]), (range(24), [1, 2, 3])])
def test_an_event_beyond_every_scores_window_makes_a_control(tmp_path, hours, cases):
    files = tables()
    files["scores"] = files["scores"][files["scores"].time.isin(at(list(hours)))]
    files["events"] = pd.DataFrame({"stay": [1, 2, 3, 4], "event": "Sepsis", "time": at([30, 35, 35.5, 40])})
    report = audited(tmp_path, files, outcome={"within_hours": 12, "action": []})
    assert (np.flatnonzero(report.models["m"].outcome.event) + 1).tolist() == cases
    # Stay 3 could have been scored at its end, so where scores repeat it is a case that had none.
    assert report.models["m"].evaluated.sum() == 42 - len(cases)


def test_each_model_has_its_own_column_direction_and_event(tmp_path):
    files, ranks = tables(), {"outcome": "sepsis", "scale": "rank"}
    files["scores"]["mirror"] = 10 - files["scores"].score
    models = {
        "m": {**ranks, "scores": "score", "flag": {"threshold": 5}},
        "lower": {**ranks, "scores": "mirror", "direction": "lower", "flag": {"threshold": 5}},
        "earlier": {**ranks, "outcome": "treated", "scores": "score", "flag": {"threshold": 5}},
    }
    outcomes = {"sepsis": {"event": "Sepsis"}, "treated": {"event": "Antibiotics"}}
    report = audited(tmp_path, files, models=models, outcomes=outcomes)
    assert overall(report, "lower") == overall(report, "m")
    assert report.models["lower"].on_own_scale(report.models["lower"].scores[:4]).tolist() == [5, 5, 9, 9]
    assert report.models["earlier"].scores[:4].tolist() == [5, 1, 1, 1]
    assert report["alert_choices"].query("model == 'lower'").threshold.dropna().unique().tolist() == [9]


def test_order_copies_zones_and_excluded_stays_change_nothing(tmp_path):
    files, clean = tables(), overall(audited(tmp_path, tables()))
    files["stays"] = pd.concat([files["stays"].head(1).assign(stay=0, sex="X"), files["stays"]]).iloc[::-1]
    extra = files["scores"].head(24)
    files["scores"] = pd.concat([files["scores"], extra, extra.assign(stay=0)]).sample(frac=1, random_state=0)
    files["scores"]["time"] = files["scores"].time.dt.tz_localize("America/Chicago").dt.tz_convert("Asia/Tokyo")
    files["events"]["stay"] = files["events"].stay.astype(float)
    data = {"path": tmp_path / "stays.csv", "id": "stay", "sensitivity": "open", "exclude": {"sex": ["X"]}}
    assert overall(audited(tmp_path, files, {"time_zone": "America/Chicago"}, data=data)) == clean


def test_an_events_name_is_read_in_any_case_and_one_that_is_only_alike_is_told(tmp_path):
    files = tables()
    files["events"].loc[[0, 2, 4], "event"] = ["SEPSIS", "Sepsis.", "Suspected sepsis"]
    report = audited(tmp_path, files)
    assert report.cohort.outcomes["sepsis"].values[:5].tolist() == [1, 1, 0, 1, 0]
    assert overall(report)["median_lead_hours"] == 6
    assert any("events called `Suspected sepsis` do not count" in note for note in report.cohort.notes)


def test_the_scores_may_imply_the_encounters(tmp_path):
    files = tables()
    files["scores"] = files["scores"].merge(files["stays"]).iloc[::-1]
    files["scores"].loc[files["scores"].time > at(0), "sex"] = "Later"
    report = audited(tmp_path, files, data={"path": tmp_path / "scores.csv", "id": "stay"})
    assert overall(report) == overall(audited(tmp_path, tables()))
    assert set(report.cohort.attributes["sex"].groups) == {"F", "M"}


def test_a_case_with_no_score_before_its_event_is_counted_and_told(tmp_path):
    files = tables()
    files["scores"] = files["scores"][(files["scores"].stay != 4) | (files["scores"].time >= at(10))]
    report = audited(tmp_path, files)
    assert (overall(report)["cases_without_score"], overall(report)["share_caught"]) == (1, pytest.approx(2 / 3))
    assert any("1 encounter had the event with no score before it, such as `4`" in own for own in report.cohort.notes)


def test_the_worst_of_many_risks_is_not_judged_as_a_risk(tmp_path):
    model = {"outcome": "sepsis", "scores": "score", "scale": "percent", "flag": {"threshold": 5}}
    files = tables()
    assert not audited(tmp_path, files, models={"m": model}).models["m"].probabilities
    files["scores"] = files["scores"][files["scores"].time == at(6)]
    once = audited(tmp_path, files, models={"m": model})
    assert once.models["m"].probabilities
    assert (overall(once)["alerts"], len(once["late_warnings"])) == (2, 0)


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        ("events", "time", at(-1), "`Sepsis` comes before the encounter's start, `in`, in 1 row, first in row 2"),
        ("events", "time", pd.NaT, "`Sepsis` has no time in 1 row"),
        ("events", "stay", 99, r"timeline.events: the encounter is not in `stay` .*\(encounter `99`\)"),
        ("scores", "stay", 99, r"timeline.scores: the encounter is not in `stay` .*\(encounter `99`\)"),
        ("scores", "stay", np.nan, "timeline.scores.key: the column `stay` is empty in 1 row"),
        ("scores", "time", "2024-03-01 08:00:00+01:00", "timeline.time_zone: `time` has times with a time zone"),
        ("scores", "time", at(2), "`models.m` has different scores at the same time in 1 encounter, such as `1`"),
        ("scores", "time", pd.NaT, "timeline.scores.time: there is none in 1 row"),
        ("scores", "time", "soon", "timeline.scores.time: the column `time` should hold dates"),
        ("scores", "score", "high", "models.m.scores: the column `score` should hold numbers"),
        ("stays", "out", at(-1), "timeline.end: `out` is before `in` in 1 encounter, such as `1`"),
        ("stays", "in", pd.NaT, "timeline.start: `in` is empty in 1 encounter"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, table, column, value, message):
    files = tables()
    files[table][column] = pd.Series([value, *files[table][column][1:]], dtype=object)
    with pytest.raises(InputError, match=message):
        audited(tmp_path, files)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcome": {"event": "Sepsys"}}, "no event is called `Sepsys`; did you mean `Sepsis`?"),
        ({"outcome": {"action": "Fluids"}}, "outcomes.sepsis.action: no event is called `Fluids`"),
        ({"outcome": {"positive": [1]}}, "`event` and `positive` cannot go together"),
        ({"outcomes": {"sepsis": {"column": "sex"}}}, "outcomes.sepsis.event: with .timeline., this is required"),
        ({"timeline": {"start": "out"}}, "comes before the encounter's start"),
        ({"timeline": {"key": "visit"}}, "timeline.scores.key: no column `visit`"),
        ({"timeline": {"scores": {"path": "absent.csv"}}}, "timeline.scores.path: there is no file"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        audited(tmp_path, tables(), **settings)


def test_a_score_with_only_a_day_does_not_count_on_the_day_of_the_event(tmp_path):
    files = tables()
    files["scores"] = pd.DataFrame({"stay": [*range(1, 41)] * 2, "time": np.repeat(["2024-03-01", "2024-03-02"], 40)})
    files["scores"]["score"] = np.repeat([1, 5], 40)
    files["events"]["time"] += pd.Timedelta(hours=20)
    assert audited(tmp_path, files).models["m"].scores[3:5].tolist() == [1, 5]
