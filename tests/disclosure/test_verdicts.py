"""A verdict must tell no more about a hidden count than the figures do."""

import re

import numpy as np
import pandas as pd
import pytest

import generator
from generator.core.tables import TABLES
from tests.cohorts import FEATURES, patients, study
from tests.dated import dated_patients
from tests.disclosure.public import PublicTables
from tests.disclosure.solving import Reader, public_tables
from tests.pages.reading import broken_links, read_pages, slips

MODEL = {"scores": "score", "flag": {"threshold": 0.35}}
LIMITS = {
    "no_disparity": "race",
    "rule_out_gaps": {"attribute": "race", "groups": ["Rare"], "measures": "ppv"},
}


def with_rare_group(size, cases, score=0.4):
    """Everyone in it is flagged, unless `score` says otherwise."""
    table = patients(1500)
    table.loc[: size - 1, ["race", "score"]] = ["Rare", score]
    table.loc[: size - 1, "event"] = (np.arange(size) < cases) * 1.0
    return table


def gate_for(table, model=MODEL, data=None, **sections):
    settings = study(model, data={"sensitivity": "confidential", **(data or {})}, **sections)
    return PublicTables(generator.audit(settings, data=table).tables)


def verdicts_on_rare(tables):
    own = [tables[name].query("group == 'Rare'") for name in ("findings", "calibration_checks")]
    parts = [part.filter(["verdict", "direction", "explained", "leads"]) for part in own]
    return repr([part.to_numpy().tolist() for part in (*parts, tables["policy"][["status", "disparities"]])])


@pytest.mark.parametrize(("size", "worlds"), [(14, (0, 3, 7, 10, 14)), (24, (0, 4, 10, 12))])
def test_a_solver_that_also_reads_the_verdicts_cannot_narrow_a_hidden_count(size, worlds):
    """The reader runs the audit for each number of cases, and keeps those that give the published verdicts."""
    exact, public = {}, {}
    for cases in worlds:
        gate = gate_for(with_rare_group(size, cases), policy=LIMITS)
        tables = {name: gate.public(name) for name in ("findings", "calibration_checks", "policy")}
        exact[cases], public[cases] = verdicts_on_rare(gate.context), verdicts_on_rare(tables)
    assert len(set(exact.values())) > 1
    assert len(set(public.values())) == 1

    table = with_rare_group(size, 10)
    counts = public_tables(table, "confusion", "metrics", "thresholds", model=MODEL)
    reader = Reader(counts, table.race.unique(), table.sex.unique(), len(table), 0.35)
    low, high = reader.bounds((reader.atoms.race == "Rare") & (reader.atoms.event == 1))
    assert low <= 10 <= high
    assert high - low >= 3


def test_a_large_group_that_is_never_flagged_keeps_its_finding_and_fails_the_limit():
    gate = gate_for(with_rare_group(150, 60, score=0.05), policy=LIMITS)
    assert gate.public("confusion").query("group == 'Rare'").true_positives.isna().all()
    row = gate.public("findings").query("group == 'Rare' and metric == 'sensitivity'").iloc[0]
    assert (row.verdict, row.direction) == ("disparity", -1)
    assert gate.public("policy").status[0] == "not_met"
    assert "Rare" in set(gate.public("remedy_advice").group)


def test_the_verdicts_that_a_large_group_keeps_leave_its_hidden_count_open():
    told = []
    for found in (0, 3, 9, 12):
        table = with_rare_group(200, 80, score=0.1)
        table.loc[: found - 1, "score"] = 0.4
        gate = gate_for(table, policy=LIMITS)
        assert gate.public("confusion").query("group == 'Rare'").true_positives.isna().all()
        told.append(gate.public("findings").query("group == 'Rare' and metric == 'sensitivity'").verdict.item())
    assert told == ["disparity"] * 4


def test_a_small_groups_verdict_cannot_be_read_backwards_from_a_large_ones():
    table = with_rare_group(14, 14).assign(race=lambda rows: rows.race.where(rows.race == "Rare", "White"))
    gate = gate_for(table, groups={"race": {"reference": "Rare"}})
    assert "disparity" in set(gate.context["findings"].verdict)
    assert set(gate.public("findings").verdict) == {"withheld"}
    asked = pd.DataFrame({"model": "m", "attribute": ["all", "race"], "group": ["all", "White"]})
    assert gate.may_judge(asked).tolist() == [True, False]
    assert gate.may_judge(asked, against_rest=False).all()


def test_a_site_is_judged_on_the_same_terms_as_a_group():
    table = patients(1500).assign(clinic=np.repeat(["North", "South", "Annexe", "60614"], [700, 550, 50, 200]))
    asked = pd.DataFrame({"model": "m", "attribute": "clinic", "group": ["North", "Annexe", "60614", "Nowhere"]})
    assert gate_for(table, data={"site": "clinic"}).may_judge(asked).tolist() == [True, False, False, False]


def test_a_small_site_has_no_direction_without_its_figures():
    table = patients(1500).assign(clinic=np.repeat(["Annexe", "North", "South"], [90, 710, 700]))
    table.loc[:84, "event"] = 1
    gate = gate_for(table, data={"site": "clinic"})
    for tables, direction in ((gate.context.__getitem__, 1), (gate.public, 0)):
        assert tables("site_outcomes").query("site == 'Annexe'").direction.tolist() == [direction]


def test_a_small_hidden_group_whose_cases_are_hidden_is_not_described():
    table = patients(3000)
    table.loc[:69, ["ward", "event", "score"]] = ["Hospice", 1, 0.1]
    gate = gate_for(table, {"scores": "score", "features": ["ward"]})
    assert gate.context["slices"].rule[0] == "ward is Hospice"
    assert gate.public("slices")[["rule", "direction"]].iloc[0].tolist() == ["", "underestimated"]


def test_a_drift_alert_on_a_few_patients_is_not_published_without_its_figures():
    table = dated_patients(4000).sort_values("day", ignore_index=True).assign(clinic="North")
    table.loc[table.index % 15 == 0, "clinic"] = "Annexe"
    table.loc[(table.clinic == "Annexe") & (table.index > 3000), "score"] = 0.95
    gate = gate_for(table, data={"time": "day", "site": "clinic"}, drift={"period": "quarter"})
    assert "Annexe" in set(gate.context["drift_alerts"].site)
    assert gate.public("drift_alerts").query("site == 'Annexe'").estimate.notna().all()
    assert (
        len(gate.public("drift_alerts").query("site == 'Annexe'"))
        < (gate.context["drift_alerts"].site == "Annexe").sum()
    )


def test_remedies_are_not_shown_to_have_been_tried_for_a_withheld_finding():
    table = patients(1500).assign(language=np.repeat(["Rare", "English", "Spanish"], [36, 1000, 464]))
    table.loc[:31, "event"] = 1
    gate = gate_for(table, groups={"race": {}, "language": {}})
    assert "Rare" in set(gate.context["remedy_advice"].group)
    for name in ("remedies", "remedy_moves", "remedy_measures", "remedy_advice", "threshold_choice"):
        assert set(gate.public(name).by) <= {"race"}, name


def test_nothing_is_said_of_a_group_of_which_few_were_evaluated(tmp_path):
    table = patients(1500)
    table.loc[:23, ["race", "event"]] = ["Rare", 1]
    settings = study(
        {"train": "xgboost", "features": FEATURES},
        data={"sensitivity": "confidential"},
        site={"pages": ["remedies", "population"], "patients": 1},
    )
    report = generator.audit(settings, data=table)
    gate = PublicTables(report.tables)
    assert report.tables["metrics"].query("group == 'Rare'").n.max() < 13
    assert "Rare" in set(report.tables["remedy_advice"].group)
    assert report.tables["remedy_measures"].query("group == 'Rare'").direction.any()
    assert "Rare" not in set(gate.public("remedy_advice").group)
    assert not gate.public("remedy_measures").query("group == 'Rare'")[["direction", "narrows"]].any(axis=None)
    assert not gate.public("reliance").query("group == 'Rare'").notable.any()

    report.write(tmp_path / "site")
    pages = read_pages(tmp_path / "site")
    assert slips(pages) == broken_links(tmp_path / "site", pages) == []
    told = re.compile(r"cases (found )?among [^.]*Rare patients(?! for a rule| to count)|Rare patients: ")
    assert not told.search(pages["remedies.html"].text)
    assert told.search(read_pages(tmp_path / "site-restricted")["remedies.html"].text)
    assert all("verdicts on groups of fewer than 100" in pages[name].text for name in ("index.html", "remedies.html"))


def test_no_table_tells_what_became_of_a_small_group_or_site():
    """Whether all or none of them had the outcome, and whichever model flags them, their public rows are the same."""
    told, size = [], 24
    for cases, score, other in ((size, 0.4, 0.01), (0, 0.01, 0.9), (size // 2, 0.9, 0.9)):
        table = with_rare_group(size, cases, score).assign(day=dated_patients(1500).day, cost=lambda rows: rows.lab)
        table["clinic"] = np.where(table.race == "Rare", "Rare", np.resize(["North", "South"], len(table)))
        table.loc[table.race == "Rare", "true_risk"] = other
        models = {"m": MODEL, "b": MODEL | {"scores": "true_risk"}}
        gate = gate_for(
            table,
            data={"site": "clinic", "time": "day"},
            models={name: own | {"outcome": "event"} for name, own in models.items()},
            label_choice={"models": ["m", "b"], "need": "visits", "measures": ["cost"]},
            policy=LIMITS,
        )
        rows = {}
        for name in (name for name in gate.context if TABLES[name].declaration.public):
            public = gate.public(name)
            about = public.astype(object).isin(["Rare"]).any(axis=1)
            # The sizes are public anyway. Which rows appear follows from the large groups.
            own = public[about].drop(columns=["model", "n", "people", "evaluated", "threshold"], errors="ignore")
            own = own.drop(columns="share") if name in ("groups", "answers") else own
            own = own.drop(columns=["attribute", "by", "yardstick", "remedy", "metric"], errors="ignore")
            rows[name] = frozenset(own.to_csv(index=False).splitlines())
        told.append(rows)
    assert any("Rare" in row and "withheld" in row for row in told[0]["findings"])
    assert {name: seen for name in told[0] if len(seen := {rows[name] for rows in told}) > 1} == {}
