"""Each test plants a truth, and reads what the audit concludes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import generator
from benchmarks import planted_cohorts as plants
from benchmarks.planted_cohorts import Planted, Real, SharedError, Shift, Simulated, Spoilt
from tests.cohorts import reference_data
from tests.conclusions.planting import answers, audit, page, told

FLAGS = {"outcome": "event", "scores": "score"}


def lowered(by, **where):
    def change(table):
        rows = np.all([table[name].isin(np.atleast_1d(values)) for name, values in where.items()], axis=0)
        return table.assign(score=expit(logit(table.score) - by * rows))

    return change


def limit(report):
    return report.tables["policy"].status.item()


def test_a_sound_model_is_cleared_and_every_answer_states_its_bound():
    report = audit(Planted(sites=True, days=731), 20_000)
    own = answers(report)
    assert told(report) == []
    assert set(own.attribute) == {"all", "race", "sex", "insurance", "hospital"}
    assert set(own.answer[own.share > 0.1]) == {"clear"}
    assert own.missed_at_most.between(0, 25).all()
    assert limit(report) == "met"


@pytest.mark.parametrize(("patients", "seed"), [("Diabetes 130", 77), ("weak", 3), ("weak", 4)])
def test_the_cases_that_a_weak_score_loses_are_near_the_truth_and_come_with_their_range(patients, seed, tmp_path):
    if patients != "weak":
        reference_data("diabetes130")
    population = Planted(Simulated(-2.2, 0.55) if patients == "weak" else Real(patients), Shift(0.6))
    truth = population.truth(population.draw(8000, np.random.default_rng(seed)))["missed"]
    report = audit(population, 8000, seed, site={"pages": []})
    row = answers(report).loc["Black"]
    assert row.missed == pytest.approx(truth, abs=10)
    assert row.missed_at_least < truth < row.missed_at_most
    report.write(tmp_path / "site")
    assert f"an extra {row.missed_at_least:.0f} to {row.missed_at_most:.0f} of every 100" in page(tmp_path / "site")


def test_a_small_cohort_is_not_cleared_and_does_not_meet_the_limit():
    report = audit(patients=300)
    assert told(report) == []
    assert answers(report).loc["Black", ["answer", "reason"]].tolist() == ["unknown", "wide_interval"]
    assert answers(report).loc["Other", ["answer", "reason"]].tolist() == ["unknown", "few_cases"]
    assert answers(report).missed_at_most.notna().all()
    assert limit(report) == "undetermined"


@pytest.mark.parametrize("scale", ["risk", "rank", "points"])
@pytest.mark.parametrize(("by", "direction"), [(0.8, "too_low"), (-0.8, "too_high")])
def test_one_groups_shift_is_one_finding_and_not_its_mirror_image_too(scale, by, direction):
    report = audit(Planted(plant=Shift(by), scale=scale), 10_000)
    assert told(report) == [("miscalibrated", "Black", direction, "model", "problem")]
    own = answers(report)
    assert own.low["Black"] - 0.05 < by < own.high["Black"] + 0.05
    assert own.answer["White"] not in ("problem", "watch")
    assert not report.tables["findings"].query("group == 'Black'").explained.any()
    assert limit(report) == "not_met"


@pytest.mark.parametrize("group", ["Female", "Male"])
@pytest.mark.parametrize(("by", "direction"), [(0.7, "too_low"), (-0.7, "too_high")])
def test_of_two_groups_the_one_whose_risks_are_wrong_is_named(group, by, direction):
    assert told(audit(change=lowered(by, sex=group))) == [("miscalibrated", group, direction, "model", "problem")]


def test_two_minorities_that_are_scored_too_low_are_named_and_not_the_majority():
    report = audit(patients=10_000, change=lowered(0.6, race=["Black", "Hispanic"]))
    assert sorted(told(report, "group", "direction", "finding")) == [
        ("Black", "too_low", 1),
        ("Hispanic", "too_low", 1),
    ]


def test_a_greater_fault_in_one_group_does_not_reverse_that_of_another():
    report = audit(patients=12_000, change=lambda table: lowered(1, race="Black")(lowered(2, race="Asian")(table)))
    assert sorted(told(report, "group", "direction")) == [("Asian", "too_low"), ("Black", "too_low")]


def test_a_hidden_group_is_told_in_place_of_the_named_group_that_it_touches():
    def speak(table):
        interpreted = (table.race == "Hispanic") & (table.index % 5 < 3) | (table.index % 40 == 0)
        return lowered(1.0, language="Other")(table.assign(language=np.where(interpreted, "Other", "English")))

    report = audit(patients=20_000, change=speak, hidden_groups={"columns": ["language"]})
    assert told(report, "kind", "direction") == [("hidden_group", "too_low")]
    assert answers(report).loc["Hispanic", ["answer", "reason"]].tolist() == ["unknown", "told_elsewhere"]
    assert limit(report) == "undetermined"


def test_faults_in_two_attributes_are_both_told():
    report = audit(patients=10_000, change=lambda t: lowered(0.6, race="Black")(lowered(-0.6, insurance="Medicaid")(t)))
    assert sorted(told(report, "group", "direction")) == [("Black", "too_low"), ("Medicaid", "too_high")]


def test_a_fault_in_a_pair_alone_is_not_blamed_on_either_group():
    report = audit(patients=20_000, change=lowered(1.0, race="Black", sex="Male"))
    [(title,)] = told(report, "title")
    assert "Black" in title
    assert "male" in title.lower().replace("female", "")
    assert limit(report) != "met"


@pytest.mark.parametrize("divisor", [8, 30])
def test_a_group_whose_risks_lie_below_everyone_elses_is_still_a_problem(divisor):
    report = audit(patients=1500, change=lambda t: t.assign(score=t.score.mask(t.race == "Asian", t.score / divisor)))
    assert told(report) == [("miscalibrated", "Asian", "too_low", "model", "problem")]


def test_a_group_whose_true_risks_lie_below_everyone_elses_is_no_problem():
    report = audit(Planted(Simulated(riskier={"Black": -3})), 20_000)
    assert "problem" not in set(report.tables["conclusions"].severity)


def test_a_weak_scores_bias_is_never_explained():
    for seed in range(6):
        report = audit(Planted(Simulated(-2.2, 0.55), Shift(0.55)), 2000, seed)
        assert answers(report).answer["Black"] in ("problem", "watch")
        assert not report.tables["findings"].query("group == 'Black'").explained.any()
        assert limit(report) == "not_met"


def test_true_risks_that_differ_are_explained_and_leave_the_group_clear():
    report = audit(Planted(Simulated(riskier={"Black": 0.7})), 20_000)
    assert told(report) == []
    assert report.tables["conclusions"][["group", "cause"]].to_numpy().tolist() == [["Black", "risk"]]
    assert (answers(report).answer["Black"], limit(report)) == ("clear", "met")


def test_a_shift_under_the_margin_that_costs_many_flags_is_not_put_down_to_risk():
    report = audit(Planted(plant=Shift(0.25)), 100_000)
    assert told(report) == [("miscalibrated", "Black", "too_low", "model", "watch")]


@pytest.mark.parametrize(
    ("error", "direction"),
    [
        (SharedError(0.7), "too_high"),
        (SharedError(1.4), "too_low"),
        (SharedError(spread=2), "too_spread"),
        (SharedError(spread=0.5), "too_narrow"),
    ],
)
def test_an_error_that_everyone_shares_is_one_finding_about_everyone(error, direction):
    report = audit(Planted(plant=error, sites=True))
    assert told(report) == [("miscalibrated", "all", direction, "model", "problem")]
    assert answers(report).answer["all"] == "problem"


@pytest.mark.parametrize(
    ("how", "kind", "direction"), [("shuffled", "poor_ranking", "near_chance"), ("halved", "miscalibrated", "too_low")]
)
def test_a_failing_site_is_named_and_the_group_that_it_serves_is_not(tmp_path, how, kind, direction):
    report = audit(Planted(plant=Spoilt(how, "site"), sites=True), 10_000)
    assert told(report) == [(kind, "East", direction, "model", "problem")]
    assert answers(report).loc["East", ["attribute", "answer"]].tolist() == ["hospital", "problem"]
    report.write(tmp_path / "site")
    title = report.tables["conclusions"].title[0]
    assert "patients at East" in title
    assert title in page(tmp_path / "site")
    assert title in page(tmp_path / "site", "comparison.html")
    assert "than illness" not in page(tmp_path / "site", "comparison.html")


def test_a_site_that_gives_everyone_one_score_is_a_problem():
    report = audit(Planted(sites=True), change=lambda t: t.assign(score=t.score.mask(t.hospital == "East", 0.29)))
    assert ("poor_ranking", "East", "problem") in told(report, "kind", "group", "severity")


def test_patients_at_a_site_where_the_score_is_a_coin_toss_are_graded_red():
    report = audit(Planted(plant=Spoilt("shuffled", "site"), sites=True))
    skill = report.tables["trust_signals"].skill.astype(str)
    assert (skill == "red").sum() == answers(report).n["East"]


def test_two_models_that_decay_in_turn_get_one_finding_each():
    def decay(table):
        late = table.day >= "2025-07-01"
        shuffled = table.true_score.mask(late, pd.Series(table.true_score.to_numpy()[::-1], table.index))
        return table.assign(other=shuffled)

    third = {"outcome": "event", "scores": "other"}
    report = audit(
        Planted(plant=Spoilt("halved", "time"), days=731, models=3), 10_000, 1, decay, models={"third": third}
    )
    assert told(report, "model", "kind", "period", "direction") == [
        ("second", "worsened", "2025Q2", "too_low"),
        ("third", "worsened", "2025Q3", "worse"),
    ]


@pytest.mark.parametrize(
    ("population", "direction", "setting"),
    [
        (Planted(plant=plants.lost_to_follow_up), "unknown_outcomes", "outcomes.event.blank"),
        (Planted(plant=plants.Immature(), days=91), "immature_outcomes", "drift.outcome_days"),
        (Planted(plant=plants.Immature(blank=True), days=183), "immature_outcomes", "drift.outcome_days"),
        (Planted(plant=plants.Care(0.95, 0.15)), "flag_changes_outcomes", "data.treated"),
    ],
)
def test_a_fault_in_the_data_is_named_and_the_model_is_neither_blamed_nor_recalibrated(
    tmp_path, population, direction, setting
):
    report = audit(population, 10_000, site={"pages": ["remedies", "drift"]})
    first, *rest = told(report, "kind", "direction", "setting", "cause", "severity")
    assert first[:3] == ("data_problem", direction, setting)
    assert {own[3:] for own in rest} <= {("data", "watch")}
    report.write(tmp_path / "site")
    assert setting in page(tmp_path / "site")
    assert "ecalibrat" not in page(tmp_path / "site")


def test_waiting_for_outcomes_settles_the_problem_that_names_the_setting():
    assert told(audit(Planted(plant=plants.Immature(), days=91), 10_000, drift={"outcome_days": 30})) == []


def test_a_fault_in_the_data_does_not_excuse_one_that_it_could_not_cause():
    def blank_a_few(table):
        return table.assign(event=table.event.mask((table.race == "Black") & (table.index % 12 == 0)))

    assert ("Black", "model", "problem") in told(
        audit(Planted(plant=Shift(0.9)), 10_000, change=blank_a_few), "group", "cause", "severity"
    )
    report = audit(Planted(plant=plants.Care(0.9, 0.9)), 20_000, change=lowered(0.9, insurance="Uninsured"))
    assert ("Uninsured", "model", "problem") in told(report, "group", "cause", "severity")


def test_true_risks_of_a_rare_outcome_rounded_to_two_decimals_are_not_miscalibrated():
    report = audit(Planted(Simulated(-6.1)), 100_000, change=lambda table: table.assign(score=table.score.round(2)))
    assert "all" not in {group for (group,) in told(report, "group")}


@pytest.mark.parametrize(("column", "group"), [("race", "Black"), ("hospital", "East")])
def test_a_fault_since_some_date_answers_for_its_group_whichever_pages_are_written(column, group):
    def spoil(table):
        return table.assign(
            score=table.score.mask((table[column] == group) & (table.day >= "2025-10-01"), table.score / 5)
        )

    report = audit(Planted(sites=True, days=731), 12_000, change=spoil, site={"pages": ["population"]})
    assert told(report, "kind", "group", "period") == [("worsened", group, "2025Q4")]
    assert answers(report).answer[group] == "problem"
    assert (limit(report) == "not_met") == (column == "race")


def as_flags(table):
    return table.assign(score=(table.score > 0.3) * 1.0)


def test_a_biased_flag_is_never_cleared_and_its_bound_covers_the_gap():
    for seed in range(8):
        report = audit(Planted(plant=Shift(0.5)), seed=seed, change=as_flags, models={"second": FLAGS})
        found = report.tables["metrics"].query("metric == 'sensitivity'").set_index("group").estimate
        assert answers(report).answer["Black"] in ("problem", "watch")
        assert answers(report).missed_at_most["Black"] >= 100 * (found["White"] - found["Black"])


def test_a_sound_flag_is_not_blamed_for_a_riskier_group():
    report = audit(Planted(Simulated(riskier={"Black": 1.0})), 20_000, change=as_flags, models={"second": FLAGS})
    assert set(told(report, "cause", "severity")) == {("unknown", "watch")}


def test_opposite_errors_within_a_group_are_not_told_as_the_groups():
    def split(table):
        return lowered(0.8, race="Black", sex="Female")(lowered(-0.8, race="Black", sex="Male")(table))

    found = sorted(told(audit(patients=20_000, change=split), "group", "direction"))
    assert found == [("Black × Female", "too_low"), ("Black × Male", "too_high")]


def test_the_groups_whose_risks_are_wrong_are_named_though_they_are_most_patients():
    report = audit(patients=10_000, change=lowered(0.8, race=["White", "Hispanic"]))
    assert sorted(told(report, "group", "direction")) == [("Hispanic", "too_low"), ("White", "too_low")]


def test_a_gap_that_risk_explains_is_a_note_and_not_a_thing_to_watch():
    def by_risk(table):
        return table.assign(sex=np.where(table.score.rank(pct=True) + table.index % 10 / 5 > 1.4, "Female", "Male"))

    found = audit(patients=20_000, change=by_risk).tables["conclusions"]
    assert set(zip(found.cause, found.severity, strict=True)) == {("risk", "note")}


def test_a_yes_or_no_flag_is_told_by_its_false_alarms_and_not_by_what_its_coarseness_mimics():
    table = pd.read_csv(reference_data("compas/compas_for_aequitas.csv"))
    settings = {
        "data": {"id": "entity_id"},
        "groups": {"race": {"reference": "Caucasian"}},
        "outcomes": {"event": {"column": "label_value"}},
        "models": {"m": FLAGS},
    }
    found = generator.audit(settings, data=table, jobs=1).tables["conclusions"].query("group == 'African-American'")
    assert found[["kind", "direction", "cause"]].to_numpy().tolist() == [["unequal_errors", "higher", "unknown"]]


@pytest.mark.parametrize("riskier", [0.5, 1.5])
def test_the_gap_that_a_riskier_group_has_under_a_yes_or_no_flag_is_told(riskier):
    population = Planted(Simulated(riskier={"Black": riskier}))
    report = audit(population, 10_000, change=lambda t: t.assign(score=(t.score > t.score.quantile(0.8)) * 1))
    assert ("unequal_errors", "Black", "higher", "unknown", "watch") in told(report)
    assert {own[-1] for own in told(report)} == {"watch"}
    assert answers(report).answer["White"] != "clear"


def test_no_group_is_clear_while_it_may_be_losing_half_of_its_cases():
    own = answers(audit(Planted(Simulated(-1.5, 0.25)), 6000))
    assert (own.missed_at_most > 50).any()
    assert "clear" not in set(own.answer[own.missed_at_most > 50])


def test_scores_that_are_missing_for_one_group_are_a_problem_in_the_data():
    report = audit(change=lambda t: t.assign(score=t.score.mask((t.race == "Black") & (t.index % 10 < 7))))
    assert told(report) == [("data_problem", "Black", "missing_scores", "data", "problem")]
    assert limit(report) == "undetermined"


@pytest.mark.parametrize("column", ["score", "event"])
def test_a_group_that_is_wholly_blank_is_not_excused_as_small(column, tmp_path):
    report = audit(change=lambda t: t.assign(**{column: t[column].mask(t.race == "Black")}), site={"pages": []})
    assert limit(report) == "undetermined"
    report.write(tmp_path / "site")
    assert pd.read_csv(tmp_path / "site/data/policy.csv").status.item() != "met"


def test_a_group_whose_only_site_has_no_scores_is_not_excused_as_small():
    def unscored(table):
        table = table.assign(hospital=table.hospital.mask(table.race == "Black", "North"))
        return table.assign(score=table.score.mask(table.hospital == "North"))

    report = audit(Planted(sites=True), 20_000, change=unscored)
    assert told(report, "group") == [("North",)]
    assert (answers(report).reason["Black"], limit(report)) == ("doubtful_data", "undetermined")


@pytest.mark.parametrize(
    ("blank", "title"), [("index % 2 == 0", "patients"), ("index % 3 == 0 and event == 1", "cases")]
)
def test_many_missing_scores_are_told_though_every_group_lacks_as_many(blank, title):
    report = audit(change=lambda t: t.assign(score=t.score.mask(t.eval(blank))))
    found = report.tables["conclusions"].query("direction == 'missing_scores'").iloc[0]
    assert (found.title, found.severity) == (f"Many {title} have no score", "watch")
    assert found.estimate == pytest.approx(1 / 2 if title == "patients" else 1 / 3, abs=0.03)


def test_a_finding_leads_with_its_widest_gap_and_the_card_names_no_setting(tmp_path):
    def blank(table):
        return table.assign(event=table.event.mask(table.index % 10 < table.race.map({"Black": 4, "Asian": 7})))

    audit(change=blank, site={"pages": ["model-cards"]}).write(tmp_path)
    card, summary = (page(tmp_path, f"{folder}/{plants.MODEL}.html") for folder in ("models", "summary"))
    assert summary.index("of 100 Asian patients, against") < summary.index("of 100 Black patients, against")
    assert ["outcomes.event.blank" in text for text in (card, summary)] == [False, True]


def test_a_site_that_reports_no_outcomes_is_a_problem_in_the_data():
    report = audit(Planted(sites=True), change=lambda t: t.assign(event=t.event * (t.hospital != "North")))
    assert told(report)[0] == ("data_problem", "North", "no_cases", "data", "problem")
    assert {cause for (cause,) in told(report, "cause")} == {"data"}


def test_check_and_the_build_agree_on_the_limit():
    population = Planted(plant=Spoilt("halved", "site"), sites=True, days=731)
    table = population.draw(8000, np.random.default_rng(1))
    study = population.study(table)
    pd.testing.assert_frame_equal(
        generator.check(study, data=table).table, generator.audit(study, data=table).tables["policy"]
    )


def test_real_stays_with_black_patients_scores_cut_by_two_fifths_fail_the_limit():
    reference_data("diabetes130")
    cut = lambda table: table.assign(score=table.risk * np.where(table.race == "Black", 0.6, 1))  # noqa: E731
    report = audit(Planted(Real("Diabetes 130"), scale="rank"), 1450, change=cut)
    assert answers(report).answer["Black"] in ("problem", "watch")
    assert limit(report) == "not_met"
