"""Care that follows the flag: each test plants a programme, and reads what the audit makes of it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

import generator
from benchmarks.care import EVERYWHERE, USUAL, Programme
from benchmarks.planted_cohorts import MODEL, Planted, Shift
from generator.errors import InputError
from generator.proposal.profile import profile_table
from generator.proposal.roles import propose
from tests.cohorts import patients, study
from tests.conclusions.planting import answers, audit, page, told

UNEQUAL = Programme(Planted(), 0.8, 0.35)
PAGES = {"pages": ["care", "population", "model-cards", "drift"]}


def overall(report):
    return report.tables["metrics"].query("attribute == 'all'").set_index("metric")


def drawn(programme, size=5000):
    return programme.draw(size, np.random.default_rng(1))


def test_the_figures_are_those_without_care_and_flags_are_of_everyone():
    table, report = drawn(UNEQUAL, 30_000), audit(UNEQUAL, 30_000, site={"pages": []})
    truth, figures = UNEQUAL.truth(table), overall(report).estimate
    for metric in ("prevalence", "sensitivity", "ppv", "auroc", "observed_to_expected"):
        assert figures[metric] == pytest.approx(truth[metric], abs=0.02)
    assert table.event.mean() < truth["prevalence"] - 0.03
    assert figures["flag_rate"] == pytest.approx(0.2)
    counts = report.tables["row_counts"].set_index("step").n
    assert (counts["treated"], counts["no_outcome"]) == (table.called.sum(), 0)
    flagged = table.nlargest(6000, "score")
    care = report.tables["care"].set_index("group")
    assert care.treated["Black"] == pytest.approx(flagged.called[flagged.race == "Black"].mean())


def test_unequal_care_is_told_as_care_and_is_resolved_only_when_it_is_ruled_out(tmp_path):
    report = audit(UNEQUAL, 8000, site=PAGES, data={"sensitivity": "confidential"})
    assert set(told(report, "kind", "cause", "severity", "against")) == {("unequal_care", "care", "problem", "White")}
    assert answers(report).answer["Black"] == "clear"
    assert report.tables["policy"][["status", "reason"]].to_numpy().tolist() == [
        ["not_met", "care after a flag is unequal"]
    ]
    report.write(tmp_path / "old")
    assert "In the model itself, the audit found no problem" in page(tmp_path / "old")
    assert "assumes that nothing decides who is treated" in page(tmp_path / "old")
    assert "Less care after a flag" in page(tmp_path / "old", f"summary/{MODEL}.html")
    widest = report.tables["care"].query("flagged >= 100").sort_values("treated").group.iloc[0]
    assert f"{widest} patients got care once flagged" in page(tmp_path / "old", "care.html")
    assert "finding about care, not about the model" in page(tmp_path / "old", f"models/{MODEL}.html")

    approved = {"path": tmp_path / "old-restricted"}
    changes = audit(Programme(Planted(), 0.7, 0.7), 40_000, site={"pages": []}, approved=approved).tables["changes"]
    fates = changes.query("metric == 'unequal_care'").set_index("level").change
    assert (fates["Black"], fates["Asian"]) == ("resolved", "unsettled")


def test_a_reference_group_that_gets_less_care_is_the_one_named():
    assert told(audit(Programme(Planted(), 0.3, 0.7)), "kind", "group") == [("unequal_care", "White")]


def test_a_gap_between_sites_is_not_told_again_for_the_groups_that_use_them():
    def fewer_calls(table):
        missed = (table.hospital == "East") & (np.arange(len(table)) % 10 > 0)
        return table.assign(called=table.called * ~missed, event=table.event.mask(missed, table.uncalled))

    report = audit(Programme(Planted(sites=True), 0.8, 0.8), 30_000, change=fewer_calls, site={"pages": []})
    assert told(report, "kind", "group") == [("unequal_care", "East")]
    assert report.tables["care"].set_index("group").explained_by["Black"] == "hospital"


@pytest.mark.parametrize(("white", "gaps"), [(0.8, []), (0.4, [("White",)])])
def test_care_that_follows_a_stricter_rule_than_the_flag_is_unequal_only_at_equal_scores(white, gaps):
    """Staff call only the top 8%, where a riskier group has more of its flagged patients."""
    table, random = patients(12_000), np.random.default_rng(1)
    score = expit(logit(table.score) + 0.9 * (table.race == "Black"))
    called = (score > score.quantile(0.92)) & (random.random(len(table)) < np.where(table.race == "White", white, 0.8))
    table = table.assign(score=score, called=called, event=random.random(len(table)) < score * (1 - called / 2))
    report = generator.audit(study(data={"treated": "called"}, site={"pages": []}), data=table, jobs=1)
    assert told(report, "group") == gaps
    assert report.tables["care"].set_index("group").verdict["Black"] == "disparity"


def test_a_fault_of_the_model_is_still_found():
    report = audit(replace(USUAL, planted=Planted(plant=Shift(0.7))), 10_000)
    assert told(report, "kind", "group", "cause") == [("miscalibrated", "Black", "model")]


def test_a_programme_that_begins_part_way_is_not_drift():
    programme, limits = Programme(EVERYWHERE, 0.8, 0.8, since="2025-02-10"), {"no_drift": True}
    report = audit(programme, 20_000, site=PAGES, policy=limits)
    assert told(report) == []
    assert set(report.tables["policy"].status) == {"met"}
    assert report.tables["care"].treated[0] == pytest.approx(0.8, abs=0.03)
    ignored = audit(programme, 20_000, site=PAGES, data={"treated": None})
    assert ("flag_changes_outcomes", "data.treated") in told(ignored, "direction", "setting")


def test_a_time_when_everyone_flagged_is_treated_is_set_aside():
    programme = Programme(EVERYWHERE, 1, 1, since="2025-02-10")
    report = audit(programme, 8000, site=PAGES, policy={"no_drift": True})
    assert told(report, "direction", "subject") == [("too_few_untreated", "2025Q1")]
    assert overall(report).estimate["auroc"] == pytest.approx(programme.truth(drawn(programme))["auroc"], abs=0.025)
    assert set(report.tables["policy"].status) == {"undetermined"}


@pytest.mark.parametrize(
    ("share", "direction", "evaluated"), [(0.94, "few_untreated", True), (1, "too_few_untreated", False)]
)
def test_a_group_that_is_nearly_all_treated_is_not_cleared(share, direction, evaluated):
    report = audit(Programme(Planted(), share, 0.15), 8000)
    assert ("White", direction) in told(report, "group", "direction")
    assert {cause for (cause,) in told(report, "cause")} == {"care", "data"}
    own = answers(report)
    assert (own.reason["White"], own.reason["Female"], own.n["White"] > 0) == ("few_untreated",) * 2 + (evaluated,)
    assert own.answer["Black"] == "clear"


def test_a_small_group_gets_no_figure_from_a_handful_of_untreated_patients():
    report = audit(Programme(Planted(), 0.8, 0.8))
    found = report.tables["metrics"].query("metric == 'sensitivity'").set_index("group")
    assert (found.reason["Other"], found.reason["Black"]) == ("too few flagged patients went untreated", "")
    assert report.tables["findings"].query("group == 'Other'").gap.isna().all()
    assert answers(report).answer["Other"] == "unknown"


def test_where_nearly_all_are_treated_no_figure_rests_on_the_rest(tmp_path):
    report = audit(
        Programme(EVERYWHERE, 0.99, 0.99), site={"pages": None, "patients": 2}, data={"sensitivity": "confidential"}
    )
    assert told(report, "group", "direction") == [("all", "too_few_untreated")]
    figures = overall(report).estimate
    assert figures[["sensitivity", "specificity", "ppv", "auroc"]].isna().all()
    assert figures[["flag_rate", "observed_to_expected"]].tolist() == pytest.approx([0.2, 1], rel=0.07)
    assert set(answers(report).answer) == {"unknown"}
    assert "thresholds" not in report.tables
    report.write(tmp_path / "site")
    summary = page(tmp_path / "site", f"summary/{MODEL}.html")
    assert "cannot be known" in summary
    assert "identify patients" not in summary


@pytest.mark.parametrize("beside_a_score", [True, False])
def test_a_model_trained_here_learns_the_risk_without_care(beside_a_score):
    programme = Programme(Planted(), 0.7, 0.7)
    table = drawn(programme, 20_000).eval("level = log(risk / (1 - risk))").rename_axis("id").reset_index()
    study = programme.study(table) | {"policy": {}, "trust": {"uncertainty": "percentile"}}
    study["data"] |= {"id": "id", "sensitivity": "open"}
    trained = {"new": {"outcome": "event", "train": "logistic", "features": ["level"]}}
    study["models"] = trained | (study["models"] if beside_a_score else {})
    risks = generator.audit(study, data=table, jobs=1).tables["predictions"].query("model == 'new'").risk
    assert np.abs(risks.to_numpy() - table.risk.to_numpy()).max() < 0.04


@pytest.mark.parametrize(
    ("change", "sections", "message"),
    [
        (lambda table: table.assign(called=table.called * 2), {}, "holds .2.. It must say whether"),
        (lambda table: table.assign(called=1), {}, "is yes in every row"),
        (lambda table: table.assign(called=table.called.mask(table.score > 0.7)), {}, "is empty for flagged patients"),
        (None, {"data": {"treated": "event"}}, "is the outcome"),
        (None, {"data": {"treated": "caled"}}, "called"),
        (None, {"hidden_groups": {"columns": ["called"]}}, "comes after the flag"),
    ],
)
def test_a_column_that_cannot_be_the_care_is_refused(change, sections, message):
    with pytest.raises(InputError, match=message):
        audit(USUAL, 1000, change=change, **sections)


def test_words_and_blanks_for_no_give_the_same_audit():
    def worded(table):
        return table.assign(called=np.where(table.called == 1, "Yes", None))

    assert overall(audit(USUAL, 1000, change=worded)).equals(overall(audit(USUAL, 1000)))


@pytest.mark.parametrize(
    ("name", "is_care"), [("called", True), ("Was treated", True), ("treated_hypertension", False)]
)
def test_init_proposes_a_plain_column_for_confirmation_and_never_as_an_input(name, is_care, tmp_path):
    table = drawn(USUAL, 1000)[["race", "sex", "score", "event", "called"]]
    table.set_axis(["race", "sex", "risk_score", "readmitted", name], axis=1).to_csv(tmp_path / "a.csv", index=False)
    found = propose(profile_table(tmp_path / "a.csv"))
    assert found.outcome.column == "readmitted"
    assert (found.data["treated"] == name, any(own.startswith("treated:") for own in found.doubts)) == (is_care,) * 2
    assert not is_care or name not in found.features
