import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import generator
from benchmarks.training_data import planted, planted_study
from generator.audits.training_data import AUDIT
from generator.audits.training_data.design import SHARES, Design
from generator.models.train.learners import PipelineLearner
from tests.cohorts import FEATURES, demo_study, patients, study

QUICK = {"train": "xgboost", "features": FEATURES, "params": {"n_estimators": 5}}


def audit(table, model=QUICK, *, data=None, jobs=1, **settings):
    settings = study(model, data=data or {}, training_data={"draws": 5, "test_sets": 5, **settings})
    return generator.audit(settings, data=table, jobs=jobs)


def design_of(report):
    case = report._context
    return Design(case.primary, case.study.training_data, 0, case.cohort.attributes["race"], ("Black", "White"))


def with_extra_risk(size):
    """Black patients have 20 points of risk that no input but race shows."""
    table = patients(size)
    return table.assign(event=np.random.default_rng(1).random(size) < table.true_risk + 0.2 * (table.race == "Black"))


@pytest.mark.parametrize(
    ("case", "advice"),
    [
        ("own mechanism", ["recruit", "Few", ""]),
        ("noisier inputs", ["improve_inputs", "", "Few"]),
        ("noisier outcome", ["improve_inputs", "", "Few"]),
        ("no difference", ["mix_matters_little", "", ""]),
    ],
)
def test_each_planted_case_gets_its_advice(case, advice):
    settings = planted_study("logistic", 0, draws=8, test_sets=20)
    tables = generator.audit(settings, data=planted(case, 0, 20_000), jobs=1).tables
    assert tables["training_advice"][["advice", "recruit", "behind"]].to_numpy().tolist() == [advice]
    value = tables["training_value"].query("data_from == 'Few' and metric == 'auroc'").set_index("patients")
    assert (value.low["Few"] > 0.05) == (value.high["Many"] < -0.05) == (case == "own mechanism")


def test_the_demo_shows_the_extra_risk_that_only_black_patients_data_teaches():
    settings = demo_study(training_data={"draws": 6})
    settings["models"] = {"readmission": settings["models"]["readmission"] | {"params": {"n_estimators": 60}}}
    del settings["help"], settings["label_choice"], settings["policy"]
    tables = generator.audit(settings, jobs=1).tables
    assert tables["training_advice"].recruit.tolist() == ["Black"]
    row = tables["training_value"].query("data_from == patients == 'Black' and metric == 'mean_risk'").iloc[0]
    assert 0 < row.low < 0.14 < row.high


def test_every_training_set_has_one_size_and_outcome_rate_and_no_tested_person():
    table = with_extra_risk(6000).assign(person=np.arange(6000) // 3, weight=lambda t: 1.0 + 4 * (t.race == "White"))
    design = design_of(audit(table, data={"patient": "person", "weight": "weight"}))
    people, outcome = design.model.cohort.people, design.model.outcome.values
    for share, pool in zip(SHARES, design.pools, strict=True):
        taken, weights = pool.draw(np.random.default_rng(0))
        rows = pool.rows[taken]
        assert len(set(rows)) == design.size == pytest.approx(len(pool.rows) / 2, abs=1)
        assert np.average(design.side[rows] == 0, weights=weights) == pytest.approx(share, abs=1 / design.size)
        assert np.average(outcome[rows], weights=weights) == pytest.approx(design.rate, abs=1 / design.size)
        assert not set(people[rows]) & set(people[design.tested])


def test_test_sets_are_balanced_keep_each_outcome_rate_and_match_exposure():
    table = with_extra_risk(12_000)
    random = np.random.default_rng(2)
    table["days"] = (random.normal(30, 8, len(table)) - 8 * (table.race == "Black") + 4 * table.event).round()
    table.loc[::50, "days"] = np.nan
    report = audit(table, exposure="days")
    design, held_out = design_of(report), table[report._context.cohort.held_out]
    sizes = np.concatenate([(test.sets > 0).sum(axis=0) for test in design.tests])
    assert len(sizes) == 10 and np.ptp(sizes) == 0
    for test, group in zip(design.tests, design.groups, strict=True):
        natural = held_out.event[held_out.race == group].mean()
        assert test.sets[test.event].sum(axis=0) / sizes[0] == pytest.approx(natural, abs=1 / sizes[0])
    assert np.ptp(report.tables["training_design"].mean_exposure) < 0.6


def test_matching_on_exposure_does_not_make_sound_risks_look_wrong():
    random = np.random.default_rng(0)
    table = patients(20_000)
    table["lab"] = random.normal(5, 1, len(table)) + (table.race == "Black")
    table["event"] = random.random(len(table)) < expit(table.lab - 6.5)
    report = audit(table, {"train": "logistic", "features": ["lab"]}, exposure="lab")
    ratios = report.tables["training_performance"].query("metric == 'observed_to_expected'")
    assert ratios.estimate.between(0.9, 1.1).all()
    assert report.tables["training_advice"].recruit.tolist() == [""]


def test_outliers_are_judged_within_their_group_and_stay_in_the_tests():
    table = patients(3000)
    table.loc[table.race == "Black", "lab"] += 50
    table.loc[::40, "lab"] = 999
    design = design_of(audit(table.assign(visits=1.0 * (table.visits > 3)), outliers=True))
    assert (design.screened == (design.available & (table.lab == 999))).all()
    assert not (table.lab[design.training] == 999).any()
    assert (table.lab[design.tested] == 999).any()


def test_results_do_not_depend_on_jobs_or_row_order():
    table = patients(2500)
    one, other = audit(table).tables, audit(table.sample(frac=1, random_state=0), jobs=3).tables
    for name in AUDIT.tables:
        pd.testing.assert_frame_equal(one[name], other[name], check_exact=True)


def test_the_summary_of_stability_follows_from_each_patients_votes():
    tables = audit(patients(2500), draws=8, test_sets=100).tables
    each = tables["self_consistency"].assign(arbitrary=lambda t: t.votes.between(2, 6))
    means = each.groupby(["share", "patients"])[["self_consistency", "arbitrary"]].mean()
    assert means.to_numpy() == pytest.approx(tables["training_stability"][means.columns].to_numpy(), abs=0.01)
    assert each.id.str.startswith("p").all() and each.arbitrary.any()


def test_a_study_that_trains_nothing_runs_the_learners_that_it_names():
    scores = {"scores": "score", "features": FEATURES, "scale": "rank", "flag": {"threshold": 0.4}}
    case = audit(patients(2500), scores).tables
    assert "training_advice" not in case
    assert case.skipped["training_advice"].setting == "training_data.learners"
    tables = audit(patients(2500), scores, learners="logistic").tables
    assert tables["training_advice"].learner.tolist() == ["logistic"]
    assert tables["training_performance"].query("metric == 'auroc'").estimate.mean() > 0.6
    assert 0.1 < tables["self_consistency"].votes.mean() / 5 < 0.4


def test_a_small_group_gets_a_reason_beside_the_pairs_that_run():
    pairs = [{"attribute": "race", "group": "asian"}, {"attribute": "sex", "group": "Male", "against": "Female"}]
    tables = audit(patients(1500), pairs=pairs, max_size=120).tables
    design = tables["training_design"].set_index("patients")
    assert "at least 40 patients" in design.reason["Asian"]
    assert (design.training_size["Male"], design.capped["Male"]) == (120, True)
    assert set(tables["training_performance"].group) == {"Male"}


def test_the_default_pair_passes_over_missing_and_groups_with_too_few_events():
    table = patients(6000)
    table.loc[table.race == "Black", "event"] = 0
    table.loc[:1500, "race"] = None
    assert audit(table).tables["training_advice"][["group", "against"]].to_numpy().tolist() == [["Hispanic", "White"]]
    with pytest.raises(KeyError, match="too few patients"):
        audit(patients(400)).tables["training_advice"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pairs": [{"attribute": "rase"}]}, "pairs.attribute: `rase`.*did you mean `race`"),
        ({"pairs": [{"attribute": "race", "group": "Blak"}]}, "pairs.group:.*did you mean `Black`"),
        ({"pairs": [{"attribute": "race", "group": "White"}]}, "against itself"),
        ({"pairs": [{"attribute": "race", "grup": "Black"}]}, "grup.*did you mean `group`"),
        ({"exposure": "visit"}, "exposure: no column `visit`"),
        ({"learners": ["svm"]}, "learners"),
        ({"draws": 1}, "draws"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(generator.InputError, match=rf"training_data\.\S*.*{message}"):
        audit(patients(400), **settings).tables["training_advice"]


def test_a_site_without_the_page_trains_nothing_for_it(monkeypatch):
    settings = study({"scores": "score", "features": FEATURES}, site={"pages": []})
    report = generator.audit(settings | {"training_data": {"learners": "logistic"}}, data=patients(2500))
    monkeypatch.delattr(PipelineLearner, "fit")
    assert not {table.declaration.name for table in AUDIT.tables} & set(report._context.for_site())


@pytest.mark.parametrize("learner", ["logistic", "naive_bayes"])
def test_sparse_inputs_with_no_gaps_can_be_learnt(learner):
    table = patients(2500).assign(code=[f"c{number % 30}" for number in range(2500)])
    tables = audit(table, {"scores": "score", "features": ["lab", "code"]}, learners=learner).tables
    assert tables["training_performance"].query("metric == 'auroc'").estimate.mean() > 0.5
