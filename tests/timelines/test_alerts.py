"""The figures on alerts, against published ones, independent code and planted truths."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import generator
from benchmarks.early_warning import figures_by_hand, ward_study, write_wards
from generator.core.timelines import Scores
from generator.disclosure import edition
from generator.sources.early_warning import LATE_GROUP, Wards
from generator.stats.alerts import chance_lower, median, snoozed
from generator.stats.grouped_rows import GroupedRows
from generator.study.loading import read_toml

SIZE = 4000


def audit(folder, stays, **data):
    return generator.audit(ward_study(folder, **data), data=stays, jobs=1).tables


def overall(table):
    return table.query("attribute == 'all'").set_index("metric")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("wards")


@pytest.fixture(scope="module")
def stays(folder):
    return write_wards(folder, SIZE)


@pytest.fixture(scope="module")
def tables(folder, stays):
    return audit(folder, stays, sensitivity="confidential")


def test_the_published_figures_for_sepsis():
    if not (root := os.environ.get("CLINAUDIT_REFERENCE_DATA")):
        pytest.skip("CLINAUDIT_REFERENCE_DATA is not set")
    settings, folder = read_toml(Path(__file__).parents[2] / "data/sepsis.toml"), Path(root, "sepsis")
    for table in (settings["data"], settings["timeline"]["scores"], settings["timeline"]["events"]):
        table["path"] = folder / Path(table["path"]).name
    tables = generator.audit(settings, jobs=1).tables
    auroc, alerts = overall(tables["metrics"]).loc["auroc"], overall(tables["alerts"]).estimate
    assert (auroc.n, auroc.events, round(auroc.estimate, 4)) == (3090, 152, 0.8149)
    assert alerts[["encounters_alerted", "cases_caught", "median_lead_hours", "alerts"]].tolist() == [
        724,
        100,
        30,
        2006,
    ]
    unsnoozed = tables["alert_choices"].query("threshold.isna() and snooze_hours == 0")
    assert overall(unsnoozed).estimate["alerts"] == 10_734


def test_the_figures_are_those_of_plain_pandas(tables):
    true = figures_by_hand(Wards().simulate(SIZE, np.random.default_rng(0)))
    found = overall(tables["alerts"]).estimate.to_dict()
    found |= tables["horizons"].query("attribute == 'all' and hours == 8").set_index("controls").auroc.to_dict()
    # Each draws its own controls.
    assert found["same_hour"] == pytest.approx(true.pop("same_hour"), abs=0.03)
    assert found["alerts"] == round(SIZE * true.pop("alerts_a_stay"))
    assert {name: found[name] for name in true} == pytest.approx(true)


def test_nothing_at_or_after_the_event_changes_any_table(tmp_path, folder, stays, tables):
    scores, events = (pd.read_parquet(folder / f"{name}.parquet") for name in ("scores", "events"))
    onsets = events.query("event == 'Deterioration'")
    scores.loc[scores.time >= scores.stay.map(onsets.set_index("stay").time), "score"] = 20
    pd.concat([scores, onsets[["stay", "time"]].assign(score=20)]).to_parquet(tmp_path / "scores.parquet")
    later = [onsets.assign(event=name, time=onsets.time + pd.Timedelta("1h")) for name in events.event.unique()]
    pd.concat([events, *later]).to_parquet(tmp_path / "events.parquet")
    poisoned = audit(tmp_path, stays, sensitivity="confidential")
    assert {"alerts", "alert_choices", "horizons", "encounter_scores", "metrics"} < set(tables)
    for name in tables:
        pd.testing.assert_frame_equal(poisoned[name], tables[name], obj=name)


def test_the_late_warning_is_the_one_problem_and_fails_the_policy(tables):
    told = tables["conclusions"][["kind", "group", "cause", "severity"]].to_numpy().tolist()
    assert told == [["late_warning", LATE_GROUP, "model", "problem"]]
    assert tables["answers"].query("answer in ['problem', 'watch']").group.tolist() == [LATE_GROUP]
    assert tables["policy"].status.tolist() == ["not_met"]


def test_a_group_that_only_overlaps_the_late_one_is_not_blamed(folder, stays):
    overlap = (stays.language == LATE_GROUP) & (stays.patient % 5 > 0) | (stays.patient % 10 == 0)
    verdicts = audit(folder, stays.assign(ward=np.where(overlap, "East", "West")))["late_warnings"]
    assert verdicts.set_index("group").verdict[[LATE_GROUP, "East"]].tolist() == ["later", "told_elsewhere"]


def test_events_that_come_sooner_are_not_blamed_on_the_model(tmp_path):
    late = audit(tmp_path, write_wards(tmp_path, SIZE, Wards(late=1, sooner=0.12)))["late_warnings"]
    own = late.set_index("group").loc[LATE_GROUP]
    assert own.later > 0.6
    assert own.verdict == "maybe_later"


@pytest.mark.parametrize("watched_longer", ["cases", "controls"])
def test_a_score_of_pure_noise_is_told_as_chance_whoever_is_watched_for_longer(tmp_path, watched_longer):
    stays, random = write_wards(tmp_path, SIZE), np.random.default_rng(1)
    scores, events = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("scores", "events"))
    scores.assign(score=random.normal(4, 1, len(scores))).to_parquet(tmp_path / "scores.parquet")
    if watched_longer == "controls":
        admitted = events.stay.map(stays.set_index("stay").admitted)
        events.assign(time=admitted + (events.time - admitted) / 4).to_parquet(tmp_path / "events.parquet")
    else:
        stays.loc[~stays.stay.isin(events.stay), "left"] = stays.admitted + (stays.left - stays.admitted) / 2
    settings = ward_study(tmp_path) | {"site": {"pages": ["alerts"]}, "policy": {"min_auroc": 0.52}}
    report = generator.audit(settings, data=stays, jobs=1)
    areas = report.tables["horizons"].query("attribute == 'all' and hours == 0").set_index("controls").auroc
    assert areas["whole_stay"] < 0.3 if watched_longer == "controls" else areas["whole_stay"] > 0.58
    assert areas["same_hour"] == pytest.approx(0.5, abs=0.04)
    assert report.tables["conclusions"].title[0] == "The model ranks patients little or no better than chance"
    assert "clear" not in set(report.tables["answers"].answer)
    told = " ".join(report.write(tmp_path / "site").findings)
    assert f"at the same hour of their stay, its AUROC is {areas['same_hour']:.2f}" in told
    checked = generator.check(settings, data=stays)
    assert not checked.passed
    assert ("not shown to beat chance" in checked.lines[0].result) == (watched_longer == "cases")


def test_limits_on_load_and_lead_time(folder, stays, tables):
    load, lead = overall(tables["alerts"]).estimate[["alerts_per_100_days", "median_lead_hours"]]
    for slack, status in ((2, "met"), (1.01, "undetermined"), (0.9, "not_met")):
        policy = {"max_alerts_per_100_days": load * slack, "min_median_lead_hours": lead / slack}
        report = generator.audit(ward_study(folder) | {"policy": policy}, data=stays, jobs=1)
        assert report.tables["policy"].status.tolist() == [status] * 2


def test_check_applies_them_all_to_the_one_model_that_is_bound(folder, stays, tables):
    """The other model reads the same column up to another event."""
    study = ward_study(folder)
    (name, model), policy = *study["models"].items(), {"max_alerts_per_100_days": 100, "min_auroc": 0.5}
    study["outcomes"]["review"] = {"event": "Senior review"}
    study["models"] = {"first": model | {"outcome": "review"}, name: model}
    study["policy"] |= policy | {"models": [name]}
    limits = generator.check(study, data=stays, jobs=1).table.set_index("limit")
    assert limits.status.to_dict() == dict.fromkeys(policy, "met") | {"no_disparity": "not_met"}
    assert limits.estimate["min_auroc"] == overall(tables["metrics"]).estimate["auroc"]


def test_the_public_edition_hides_few_people_and_rounds_the_rest(folder, stays):
    few = stays.assign(ward=stays.ward.mask(stays.patient < 60, "Small"))
    tables = audit(folder, few, sensitivity="confidential")
    public = edition(tables, "public").tables
    assert not {"encounter_scores", "encounter_times"} & set(public)
    for name in ("alerts", "alert_choices"):
        exact, shown = tables[name], public[name].estimate
        assert public[name].loc[exact.fewest_people < 13, ["estimate", "low", "high"]].isna().all(axis=None)
        assert shown[(exact.group == "Small") & exact.metric.str.contains("caught|lead")].isna().all()
        assert (shown[exact.metric.isin(["alerts", "cases_caught", "encounters_alerted"])].dropna() % 5 == 0).all()
    large = (tables["alerts"].group == "all") & (tables["alerts"].estimate > 0)
    np.testing.assert_allclose(public["alerts"].estimate[large], tables["alerts"].estimate[large], rtol=0.15)


@pytest.mark.parametrize("snooze", [0, 1, 3, 50])
def test_snoozing_matches_a_loop(snooze):
    moments = np.unique(np.random.default_rng(snooze).integers(30, size=(400, 2)), axis=0)
    fired = []
    for row, time in moments.tolist():
        if not fired or row != fired[-1][0] or time >= fired[-1][1] + snooze:
            fired.append([row, time])
    found = snoozed(Scores(moments[:, 0], moments[:, 1] * 1.0, np.ones(len(moments))), snooze)
    assert np.column_stack([found.rows, found.times]).tolist() == fired


def test_the_median_and_the_rank_test_match_numpy_and_scipy():
    random = np.random.default_rng(0)
    values, weights, inside = random.integers(20, size=200) * 1.0, random.integers(1, 4, 200), np.arange(200) < 60
    weighted = median(GroupedRows(inside * 1, 2, weights * 1.0), values).value
    assert weighted.tolist() == [np.median(values[own].repeat(weights[own])) for own in (~inside, inside)]
    chance, error = chance_lower(GroupedRows(np.zeros(200, int), 1, np.ones(200)), values, inside)
    assert chance == pytest.approx(mannwhitneyu(values[~inside], values[inside]).statistic / (60 * 140))
    assert error == pytest.approx(np.sqrt(201 / (12 * 60 * 140)), rel=0.1)
    # A patient's second stay that only repeats the first adds nothing.
    twice = GroupedRows(np.zeros(400, int), 1, np.ones(400), np.tile(np.arange(200), 2))
    assert chance_lower(twice, np.tile(values, 2), np.tile(inside, 2)) == pytest.approx((chance, error), rel=0.1)
