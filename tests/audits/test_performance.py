"""Every measure, by group, against other libraries and against resampling."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from scipy.special import logit
from sklearn.metrics import average_precision_score, brier_score_loss, precision_score, recall_score, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

import generator
from tests.cohorts import patients, study

CUT = 0.35
MODEL = {"scores": "score", "flag": {"threshold": CUT}}


def metrics_of(data, model=MODEL, **settings):
    table = generator.audit(study(model, data=settings), data=data).tables["metrics"]
    return table.set_index(["metric", "group"]).sort_index()


@cache
def audited(weighted):
    data = patients(3000, black_scores_lowered_by=0.4)
    data["score"] = data.score.round(2).clip(0.01, 0.99)
    data["w"] = np.random.default_rng(1).lognormal(0, 0.6, len(data)) if weighted else 1.0
    return data, metrics_of(data, weight="w")


def groups_of(data):
    yield "all", data
    yield from data.groupby("race")
    yield from data.groupby(data.race + " × " + data.sex)


def regression(rows, *, slope, **fit):
    ones, predicted = np.ones((len(rows), 1)), logit(rows.score.to_numpy())
    design, offset = (np.column_stack([ones, predicted]), None) if slope else (ones, predicted)
    family = sm.families.Binomial()
    return sm.GLM(rows.event.to_numpy(), design, family, offset=offset, var_weights=rows.w.to_numpy()).fit(**fit)


INDEPENDENT = {
    "prevalence": lambda rows: np.average(rows.event, weights=rows.w),
    "mean_risk": lambda rows: np.average(rows.score, weights=rows.w),
    "ppv": lambda rows: precision_score(rows.event, rows.score >= CUT, sample_weight=rows.w),
    "specificity": lambda rows: recall_score(rows.event == 0, rows.score < CUT, sample_weight=rows.w),
    "number_needed_to_evaluate": lambda rows: 1 / precision_score(rows.event, rows.score >= CUT, sample_weight=rows.w),
    "npv": lambda rows: precision_score(rows.event == 0, rows.score < CUT, sample_weight=rows.w),
    "auroc": lambda rows: roc_auc_score(rows.event, rows.score, sample_weight=rows.w),
    "auprc": lambda rows: average_precision_score(rows.event, rows.score, sample_weight=rows.w),
    "brier": lambda rows: brier_score_loss(rows.event, rows.score, sample_weight=rows.w),
    "observed_to_expected": lambda rows: rows.event @ rows.w / (rows.score @ rows.w),
    "calibration_intercept": lambda rows: regression(rows, slope=False).params[0],
    "calibration_slope": lambda rows: regression(rows, slope=True).params[1],
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", INDEPENDENT)
def test_estimates_match_scikit_learn_and_statsmodels(metric, weighted):
    data, metrics = audited(weighted)
    for group, rows in groups_of(data):
        ours = metrics.loc[(metric, group)]
        assert ours.estimate == pytest.approx(INDEPENDENT[metric](rows), abs=1e-6)
        assert (ours.n, ours.events) == (len(rows), rows.event.sum())


@pytest.mark.parametrize("weighted", [False, True])
def test_rates_match_fairlearn(weighted):
    data, metrics = audited(weighted)
    rates = {"flag_rate": selection_rate, "sensitivity": true_positive_rate, "false_positive_rate": false_positive_rate}
    theirs = MetricFrame(
        metrics=rates,
        y_true=data.event.astype(int),
        y_pred=(data.score >= CUT).astype(int),
        sensitive_features=data.race,
        sample_params={name: {"sample_weight": data.w} for name in rates},
    ).by_group
    np.testing.assert_allclose(metrics.estimate.unstack("metric").loc[theirs.index, theirs.columns], theirs)


def test_rates_have_wilsons_interval():
    data, metrics = audited(weighted=False)
    for group, rows in groups_of(data):
        caught = rows.score[rows.event == 1] >= CUT
        expected = proportion_confint(caught.sum(), len(caught), method="wilson")
        assert metrics.loc[("sensitivity", group), ["low", "high"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["calibration_intercept", "calibration_slope"])
def test_calibration_errors_are_the_larger_of_the_modelled_and_the_robust(metric):
    data, metrics = audited(weighted=False)
    for group, rows in data.groupby("race"):
        fits = [regression(rows, slope=metric.endswith("slope"), cov_type=kind) for kind in ("nonrobust", "HC0")]
        assert metrics.standard_error[metric, group] == pytest.approx(max(fit.bse[-1] for fit in fits), rel=1e-3)


def test_standard_errors_match_resampling_whole_patients():
    random = np.random.default_rng(2)
    people = patients(1500).assign(person=lambda table: table.id, w=random.lognormal(0, 0.4, 1500))
    data = people.loc[people.index.repeat(random.geometric(0.4, len(people)))].reset_index(drop=True)
    redrawn = random.random(len(data)) < 0.4
    data = data.assign(
        id=data.index.astype(str), event=data.event.mask(redrawn, (random.random(len(data)) < data.score) * 1.0)
    )
    ours = metrics_of(data, patient="person", weight="w").standard_error.xs("White", level="group")

    white = data[data.race == "White"].sort_values("score")
    person, names = pd.factorize(white.person)
    weights = random.multinomial(len(names), np.full(len(names), 1 / len(names)), 1500)[:, person] * white.w.to_numpy()
    event, score = white.event.to_numpy(), white.score.to_numpy()
    flagged, other = score >= CUT, 1 - event
    beats = (score[event == 1, None] > score[event == 0]) + 0.5 * (score[event == 1, None] == score[event == 0])
    ratios = {
        "prevalence": (event, event + other),
        "mean_risk": (score, event + other),
        "sensitivity": (flagged * event, event),
        "false_positive_rate": (flagged * other, other),
        "ppv": (flagged * event, flagged),
        "npv": (~flagged * other, ~flagged),
        "brier": ((event - score) ** 2, event + other),
        "observed_to_expected": (event, score),
    }
    rounds = {name: weights @ top / (weights @ bottom) for name, (top, bottom) in ratios.items()}
    won = (weights[:, event == 1] @ beats * weights[:, event == 0]).sum(axis=1)
    rounds["auroc"] = won / (weights @ event) / (weights @ other)
    for metric, values in rounds.items():
        assert 0.93 < ours[metric] / values.std() < 1.15, metric


def test_a_weight_of_two_gives_a_repeated_rows_estimate_but_not_its_interval():
    data = patients(1200).assign(w=np.tile([1.0, 2.0], 600))
    repeated = pd.concat([data, data[data.w == 2].assign(id=lambda table: table.id + "b")])
    weighted, doubled = metrics_of(data, weight="w"), metrics_of(repeated)
    both = weighted.estimate.notna()
    np.testing.assert_allclose(weighted.estimate[both], doubled.estimate[both], atol=1e-6)
    assert (weighted.standard_error > doubled.standard_error).xs("all", level="group").all()


def test_copies_of_a_patient_add_no_certainty():
    data = patients(1200).assign(person=lambda table: table.id)
    copies = pd.concat([data.assign(id=data.id + letter) for letter in "abcde"])
    once, five_times = metrics_of(data), metrics_of(copies, patient="person")
    pd.testing.assert_frame_equal(five_times[["estimate", "low", "high"]], once[["estimate", "low", "high"]], atol=5e-3)


def awkward():
    data = patients(600)
    data.loc[:39, ["race", "event"]] = ["Never", 0.0]
    data.loc[40:79, ["race", "event"]] = ["Always", 1.0]
    data.loc[80:81, ["race", "event"]] = [["Two", 0.0], ["Two", 1.0]]
    data.loc[82, "race"] = "One"
    data.loc[83:119, "race"] = None
    data.loc[120:139, ["race", "score"]] = ["Unscored", np.nan]
    data.loc[140:179, ["race", "score"]] = ["Zero", 0.0]
    data.loc[180:219, "race"] = "Parted"
    data.loc[180:219, "event"] = (data.score[180:220] > data.score[180:220].median()) * 1.0
    return data.assign(w=np.resize([0.5, 1, 4], 600), person=(data.index // 2).astype(str))


HARD = {
    "as it is": ({}, MODEL, {}),
    "weights and repeats": ({}, MODEL, {"weight": "w", "patient": "person"}),
    "nobody flagged": ({}, {"scores": "score", "flag": {"threshold": 0.9999}}, {}),
    "everybody flagged": ({}, {"scores": "score", "flag": {"threshold": 0.0}}, {}),
    "ranks": ({}, {"scores": "score", "scale": "rank"}, {}),
    "one score": ({"score": 0.3}, {"scores": "score"}, {}),
    "scores of 0 and 1": ({"score": lambda table: table.score.round()}, MODEL, {}),
    "perfect scores": ({"score": lambda table: table.event}, MODEL, {}),
    "two patients": ({"person": lambda table: table.sex}, MODEL, {"patient": "person"}),
}


@pytest.mark.parametrize(("changes", "model", "settings"), HARD.values(), ids=HARD)
def test_every_figure_has_an_interval_or_a_reason(changes, model, settings):
    tables = generator.audit(study(model, data=settings), data=awkward().assign(**changes)).tables
    for table, figure in ((tables["metrics"], "estimate"), (tables["findings"], "gap")):
        known = table[table[figure].notna()]
        assert (table.reason[table[figure].isna()] != "").all()
        assert known[~((known.low <= known[figure] + 1e-12) & (known[figure] <= known.high + 1e-12))].empty
    assert (tables["findings"].query("gap != gap").verdict == "inconclusive").all()
    for name in ("metrics", "findings", "calibration_checks", "calibration", "thresholds"):
        assert not np.isinf(tables[name].select_dtypes("number")).any(axis=None)


def test_what_cannot_be_estimated_says_why():
    metrics = metrics_of(awkward())
    assert metrics.reason["sensitivity", "Never"] == metrics.reason["auroc", "Never"] == "nobody had the outcome"
    assert metrics.reason["false_positive_rate", "Always"] == "everybody had the outcome"
    assert metrics.reason["ppv", "Zero"] == "nobody was flagged"
    assert metrics.reason["observed_to_expected", "Zero"] == "every predicted risk is 0"
    assert metrics.reason["prevalence", "Unscored"] == "no patient was evaluated"
    assert metrics.reason["calibration_slope", "Parted"] == "the scores separate the outcomes completely"
    assert metrics.estimate[metrics.reason != ""].isna().all()


def test_empty_values_form_a_group_and_groups_add_up():
    sizes = metrics_of(awkward()).loc["prevalence"]
    assert sizes.n["Missing"] == 37
    assert set(sizes.groupby("attribute").n.sum()) == {580}
