import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportions_ztest

import generator
from generator.audits.changes import compare
from generator.audits.changes.measures import _rate_test
from generator.audits.changes.snapshot import COLUMNS, Snapshot, _parsed
from generator.audits.cohort_summary import GroupSize
from generator.audits.performance import MetricRow
from generator.audits.provenance import provenance
from generator.core.conclusions import Conclusion, Finding, GroupAnswer
from generator.disclosure import suppressor_of
from generator.disclosure.audit_trail import public_provenance
from generator.dtypes import infer_text
from generator.pages.changes import summary, worded
from generator.pages.downloads import to_csv
from generator.pages.plain_text import sentences
from generator.study.loading import load_study
from tests.cohorts import patients, study
from tests.disclosure.public import PublicTables
from tests.pages.reading import Page, slips
from tests.verification.hospital import regressed_patients, run, sound_patients, write_study


def snapshot(table, kind="open", **sections):
    case = generator.audit(study(**sections), data=table)._context
    shown, record = case.__getitem__, provenance(case)
    if kind == "public":
        suppressor = suppressor_of(case)
        shown, record = suppressor.public, public_provenance(case, suppressor)
    return Snapshot(kind, record, {table: shown(table) for table in COLUMNS if table in case}, "0" * 64)


def changes(old, new, kind):
    table = compare(old, new)
    rows = list(table.itertuples(index=False))
    lines = worded(sentences("changes", load_study(study(), has_data=True), "open"), rows)
    assert slips({line.text: Page(line.text) for line in lines}) == []
    return table[table.kind == kind]


@pytest.mark.parametrize(
    ("old", "new", "about_the_model"),
    [
        ("site-restricted", "site-restricted", "it gives the same patients different scores"),
        ("site", "site", "their results differ, on the same published counts"),
        ("site", "site-restricted", "cannot show whether it is the same one"),
    ],
)
def test_a_planted_regression_appears_between_any_editions(audits, old, new, about_the_model):
    status, printed = run("diff", audits.old / old, audits.new / new)
    assert status == 0
    assert about_the_model in printed
    assert "One finding is new or worse." in printed
    assert printed.index("New problem. The model underestimates risk for Black") < printed.index("The evidence:")
    assert "New. Sensitivity for Black patients: was inconclusive, now an unexplained disparity." in printed
    assert "Worse. Observed ÷ expected for Black patients rose" in printed
    assert "No unexplained disparity by race: it was met and is now not met." in printed


def test_an_audit_against_itself_shows_no_change_and_counts_what_is_inconclusive(audits):
    compared = generator.diff(audits.old / "site-restricted", audits.old / "site-restricted")
    assert set(compared.table.change) == {"compared", "same", "steady", ""}
    assert "of 20 comparisons were inconclusive" in compared.summary


def test_a_site_that_does_not_verify_is_neither_compared_nor_approved(audits, tmp_path):
    site = shutil.copytree(audits.old / "site", tmp_path / "approved")
    digest = generator.verify(site).site.digest
    for more, message in ((f"digest = '{digest[::-1]}'", "not the audit that was approved"), ("", "was changed")):
        if not more:
            (site / "data/metrics.csv").write_text("")
        path = write_study(tmp_path, patients(200), f"[approved]\npath = 'approved'\n{more}")
        with pytest.raises(generator.InputError, match=f"approved.*{message}"):
            generator.audit(path).tables["changes"]
    assert run("diff", site, audits.new / "site")[0] == 3


def test_a_disparity_is_resolved_only_when_it_is_ruled_out():
    biased = snapshot(patients(6000, black_scores_lowered_by=1.2))

    def change(new):
        found = changes(biased, snapshot(new), "verdict")
        return found.query("level == 'Black' and second_level == '' and metric == 'observed_to_expected'").change.item()

    assert change(patients(12_000, seed=1)) == "resolved"
    assert change(patients(150, seed=1, black_scores_lowered_by=1.2)) == "unsettled"
    assert change(patients(3000, seed=1).query("race != 'Black'")) == "unsettled"
    assert change(patients(6000, seed=1, black_scores_lowered_by=2.5)) == "worse"
    assert change(patients(6000, seed=1, black_scores_lowered_by=-1.2)) == "new"


def told(old, new):
    table = compare(old, new)
    rows, say = list(table.itertuples(index=False)), sentences("changes", load_study(study(), has_data=True), "open")
    return table, " ".join([summary(say, rows), *map(str, worded(say, rows))])


@pytest.mark.parametrize("kind", ["open", "public"])
def test_a_conclusion_is_resolved_only_when_the_answer_is_clear(kind):
    biased, sound = snapshot(patients(6000, black_scores_lowered_by=1), kind), snapshot(patients(12_000, seed=1), kind)

    def change(old, new, words):
        found = changes(old, new, "conclusion").query("level == 'Black'")
        assert words in told(old, new)[1]
        return found.change.tolist()

    title = "The model underestimates risk for Black patients"
    assert change(sound, biased, f"New problem. {title}") == ["new"]
    assert change(biased, sound, f"Resolved. The earlier audit found: “{title}") == ["resolved"]
    assert change(biased, biased, "No finding is new or worse; one remains.") == ["remains"]
    few, without = patients(600, seed=1), patients(3000, seed=1).query("race != 'Black'")
    for table in (few, without):
        assert change(biased, snapshot(table, kind), "one is no longer found, but not ruled out") == ["unsettled"]
    graver = snapshot(patients(6000, seed=1, black_scores_lowered_by=2.2), kind)
    assert change(biased, graver, f"Worse. {title}") == ["worse"]
    assert change(graver, biased, f"Still a problem. {title}") == ["remains"]
    assert "less_certain" in set(changes(sound, snapshot(few, kind), "answer").change)


def test_groups_that_shared_a_finding_are_told_apart_when_they_fare_differently():
    new = snapshot(patients(12_000, black_scores_lowered_by=1))
    black = new.tables[Conclusion].query("group == 'Black' and kind == 'miscalibrated'")
    new = replace(new, tables=new.tables | {Conclusion: black})
    shared = pd.concat([black, black.assign(group="Hispanic")]).assign(title="Too low for both")
    old = replace(new, tables=new.tables | {Conclusion: shared})
    fates = changes(old, new, "conclusion").set_index("level").change
    assert (fates["Black"], fates["Hispanic"]) == ("remains", "unsettled")
    text = told(old, new)[1]
    assert (
        "one remains; one is no longer found" in text
        and "Not resolved, for Hispanic patients. The earlier audit found" in text
    )


def test_a_gap_is_not_worse_because_an_audit_without_conclusions_called_it_explained():
    new = snapshot(patients(4000, black_scores_lowered_by=1))
    tables = {name: table for name, table in new.tables.items() if name not in (Conclusion, GroupAnswer)}
    lenient = tables[Finding].assign(explained=tables[Finding].verdict == "disparity")
    table, text = told(replace(new, tables=tables | {Finding: lenient}), new)
    assert set(table.query("kind == 'verdict'").change) == {"reassessed"}
    assert set(table.query("kind == 'conclusion'").change) == {"found"}
    assert "drew no conclusions" in text and "No gap between groups is new or worse" in text and "Worse" not in text


def test_the_summary_says_when_a_wider_margin_may_be_all_that_resolved_a_gap():
    table = regressed_patients()
    old, lenient = snapshot(table), snapshot(table, materiality={"points": 0.5, "ratio": 5})
    say = sentences("changes", load_study(study(), has_data=True), "open")
    for new in (old, lenient):
        is_told = "The size of gap that matters was changed" in summary(say, list(compare(old, new).itertuples()))
        assert is_told == (new is lenient)


def test_requiring_fewer_card_sections_loosens_that_limit():
    table = patients(300)
    every, two, respelt = (
        snapshot(table, "public", policy={"card_sections": named})
        for named in ("all", ["purpose", "oversight"], ["Human oversight", "Purpose"])
    )
    assert changes(every, two, "limit").change.tolist() == ["loosened"]
    assert changes(two, every, "limit").change.tolist() == ["tightened"]
    assert changes(two, respelt, "limit").empty


def test_data_models_settings_and_loosened_limits_are_told():
    table = patients(600)
    old = snapshot(table, policy={"min_auroc": 0.9, "min_ppv": 0.2})
    models = {"m": {"outcome": "event", "scores": "score", "flag": {"top": 0.1}}}
    models["b"] = {"outcome": "event", "scores": "true_risk"}
    new = snapshot(table, policy={"min_auroc": 0.6}, models=models)
    assert changes(old, new, "data").change.item() == "same"
    assert changes(old, new, "model").change.tolist() == ["same", "added"]
    assert changes(new, old, "model").change.tolist() == ["same", "removed"]
    assert changes(old, new, "limit").change.tolist() == ["loosened", "dropped"]
    settings = changes(old, new, "setting").set_index("subject")
    assert settings.loc["models.m.flag.top", ["model", "after"]].tolist() == ["m", "0.1"]
    corrected = snapshot(table.assign(event=table.event.mask(table.index == 0, 1 - table.event)))
    assert changes(old, corrected, "data")[["change", "subject"]].iloc[0].tolist() == ["values", "event"]
    assert changes(old, snapshot(table[1:]), "data").change.item() == "rows"


def test_rounding_afresh_is_not_taken_for_a_change_of_cohort_or_model():
    table = patients(1503)
    corrected = table.assign(event=table.event.mask(table.index == 0, 1 - table.event))
    found = compare(snapshot(table, "public"), snapshot(corrected, "public"))
    assert found.query("kind in ('data', 'model', 'cohort')").change.tolist() == ["same_counts", "unknown"]


def test_public_editions_tell_other_outcomes_from_a_model_that_scores_other_patients():
    table = patients(1500)
    unscored, corrected = table.assign(score=table.score.mask(table.index < 300)), table.assign(event=1 - table.event)
    old, *news = (snapshot(rows, "public") for rows in (table, unscored, corrected))
    assert [compare(old, new).query("kind == 'data'").change.item() for new in news] == ["same_counts", "counts"]


def test_fresh_patients_alone_seldom_move_a_measure():
    fresh = [snapshot(patients(1500, seed)) for seed in range(12)]
    moved = [(compare(*pair).p_adjusted < 0.05).any() for pair in zip(fresh[::2], fresh[1::2], strict=True)]
    assert sum(moved) <= 1


def test_the_test_of_a_rate_agrees_with_statsmodels():
    tables = [patients(20_000, seed) for seed in (0, 1)]
    before, after = (snapshot(t).tables[MetricRow].query("group == 'all' and metric == 'prevalence'") for t in tables)
    expected = proportions_ztest([table.event.sum() for table in tables], [20_000] * 2)[1]
    assert _rate_test(before, after, rounded=False)[0] == pytest.approx(expected, abs=0.01)


def test_awkward_labels_come_back_from_a_site_as_they_were():
    table = pd.DataFrame({"group": ["NA", "007", "=1+1", "-", "a,\n'b", ""], "n": [1, np.nan, 3, 4, 5, 6]})
    pd.testing.assert_frame_equal(
        _parsed(to_csv(table.assign(attribute="a")), GroupSize)[list(table)], infer_text(table)
    )


def test_each_card_shows_the_changes_since_the_approved_audit_of_its_own_edition(audits):
    for folder in ("site", "site-restricted"):
        card = Page((audits.new / folder / "models/m.html").read_text("utf-8"))
        compared = generator.diff(audits.old / folder, audits.new / folder)
        assert slips({folder: card}) == []
        assert compared.summary in card.text
        assert generator.verify(audits.old / folder).site.digest in card.text
        # So the public table holds nothing that a reader of the two public editions could not work out.
        assert (audits.new / folder / "data/changes.csv").read_bytes() == to_csv(compared.table)


@pytest.mark.parametrize("sensitivity", ["confidential", "open"])
def test_nothing_of_an_approved_restricted_edition_is_published(audits, tmp_path, sensitivity):
    shutil.copytree(audits.old / "site-restricted", tmp_path / "approved-restricted")
    # The public edition of another audit lies beside it, and must not stand in for its own.
    shutil.copytree(audits.new / "site", tmp_path / "approved")
    settings = study(data={"sensitivity": sensitivity}, approved={"path": tmp_path / "approved-restricted"})
    case = generator.audit(settings, data=regressed_patients())._context
    published = case["changes"] if sensitivity == "open" else PublicTables(case).public("changes")
    assert published.replace("", np.nan).dropna(axis=1).to_numpy().tolist() == [["audit", "withheld", False]]


def test_a_group_that_has_become_rare_is_no_longer_named(audits):
    table = sound_patients()
    table = table.drop(table.index[table.race == "Black"][5:])
    settings = study(data={"sensitivity": "confidential"}, approved={"path": audits.new / "site"})
    public = PublicTables(generator.audit(settings, data=table)._context).public("changes")
    assert "unsettled" in set(public.change)
    assert "Black" not in public.to_csv()


@pytest.mark.parametrize("named", ["site", "site-restricted"])
def test_a_build_never_replaces_the_approved_audit(audits, tmp_path, named):
    approved = shutil.copytree(audits.old / named, tmp_path / named)
    path = write_study(tmp_path, regressed_patients(), f"[approved]\npath = '{named}'\n")
    status, output = run("build", path, "--out", tmp_path / "site")
    assert (status, "would replace the approved audit" in " ".join(output.split())) == (2, True)
    assert generator.verify(approved).site.digest == generator.verify(audits.old / named).site.digest


def test_hostile_labels_stay_text_when_the_groups_and_the_model_change(tmp_path):
    hostile = "=<script>{{ 7*7 }}"
    table = patients(2500, black_scores_lowered_by=2).replace({"Black": hostile})
    gap = {"attribute": "race", "groups": hostile, "measures": "ppv"}
    old = study(policy={"no_disparity": "race", "rule_out_gaps": gap}, site={"pages": []})
    generator.audit(old, data=table).write(tmp_path / "old")
    new = study({"scores": "score", "scale": "rank"}, groups={"sex": {}}, site={"pages": ["model-cards"]})
    generator.audit(new | {"approved": {"path": tmp_path / "old"}}, data=table[:40]).write(tmp_path / "new")
    html = (tmp_path / "new/models/m.html").read_text("utf-8")
    assert "<script>{{" not in html
    assert f"Not resolved. Sensitivity for patients whose race is “{hostile}”" in Page(html).text
    assert slips({"card": Page(html)}) == []
    assert "had too few patients to test" in generator.diff(tmp_path / "old", tmp_path / "new").summary


def test_changes_go_unchecked_once_another_audit_is_the_approved_one(audits, tmp_path):
    shutil.copytree(audits.new / "site", tmp_path / "approved")
    path = write_study(tmp_path, regressed_patients(), "[approved]\npath = 'approved'\n")
    verified = generator.verify(audits.new / "site", study=path)
    assert (verified.passed, verified.recomputed.unchecked) == (True, ["changes"])
