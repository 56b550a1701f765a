"""Figures that other people published, reproduced through the public interface."""

import numpy as np
import pandas as pd

import generator
from tests.cohorts import reference_data


def tables_of(data, groups, outcome, models, **sections):
    study = {
        "data": {"sensitivity": "open"},
        "groups": {name: {} for name in groups},
        "outcomes": {"y": outcome},
        "models": {name: {"outcome": "y", "scores": name, **settings} for name, settings in models.items()},
        **sections,
    }
    return generator.audit(study, data=data).tables


def test_obermeyers_table_2():
    predictors = ["log_cost_t_hat", "log_cost_avoidable_t_hat", "gagne_sum_t_hat"]
    measures = {
        "cost_t": "Total costs",
        "cost_avoidable_t": "Avoidable costs",
        "gagne_sum_t": "Active chronic conditions",
    }
    data = pd.read_csv(reference_data("obermeyer/model_lasso_predictors.csv"))
    published = pd.read_csv(reference_data("obermeyer/table2_concentration_metric.csv"))[:3].set_axis(predictors)
    tables = tables_of(
        data.assign(race=np.where(data.dem_race_black == 1, "Black", "White")),
        ["race"],
        {"column": "gagne_sum_t", "top": 0.2},
        {name: {"scale": "rank"} for name in predictors},
        label_choice={"models": predictors, "need": "gagne_sum_t", "measures": list(measures)[:2], "top": 0.03},
    )
    black = tables["enrolment"].query("group == 'Black'")
    assert black.enrolled.tolist() == [93, 125, 137]
    np.testing.assert_allclose(black.share_of_enrolled, published["Race black"], rtol=1e-9)
    shares = tables["concentration"].pivot(index="model", columns="measure", values="share")
    np.testing.assert_allclose(shares.loc[predictors, list(measures)], published[list(measures.values())], rtol=1e-9)


def test_aequitas_counts_for_compas():
    published = pd.read_csv(reference_data("compas/aequitas_published_counts.csv"))
    tables = tables_of(
        pd.read_csv(reference_data("compas/compas_for_aequitas.csv")),
        ["race", "sex", "age_cat"],
        {"column": "label_value"},
        {"score": {"scale": "rank", "flag": {"threshold": 1}}},
    )
    ours = published.merge(tables["confusion"], left_on=["attribute", "value"], right_on=["attribute", "group"])
    assert len(ours) == 11
    counts = ["true_positives", "false_positives", "false_negatives", "true_negatives"]
    np.testing.assert_array_equal(ours[counts], ours[["tp", "fp", "fn", "tn"]])
    rates = tables["metrics"].query("metric == 'false_positive_rate'").set_index("group").estimate
    assert rates[["African-American", "Caucasian"]].round(4).tolist() == [0.4485, 0.2345]


def test_procs_areas_and_delong_variances():
    data = pd.read_csv(reference_data("asah/asah.csv.gz"))
    models = {"wfns": {"scale": "rank"}, "s100b": {"scale": "rank"}}
    metrics = tables_of(data, ["gender"], {"column": "outcome", "positive": ["Poor"]}, models)["metrics"]
    areas = metrics.query("attribute == 'all' and metric == 'auroc'")
    np.testing.assert_allclose(areas.estimate, [0.8236789, 0.7313686], atol=5e-8)
    np.testing.assert_allclose(areas.standard_error**2, [0.00146991, 0.00266868], atol=5e-9)


def test_dcurves_net_benefit():
    data = pd.read_csv(reference_data("dcurves/df_binary.csv"))
    published = pd.read_csv(reference_data("dcurves/r_case1_results.csv"))
    table = tables_of(data, ["risk_group"], {"column": "cancer"}, {"famhistory": {}})["thresholds"]
    ours = table.query("attribute == 'all' and 0 < threshold < 1").set_index("threshold")
    np.testing.assert_allclose(ours.net_benefit[[0.05, 0.1, 0.2]], [0.0256140, 0.0185185, 0.0016667], atol=5e-8)
    flag_all = published.query("variable == 'all'").round({"threshold": 4}).set_index("threshold").net_benefit
    np.testing.assert_allclose(ours.net_benefit_flag_all, flag_all[ours.index], atol=1e-9)
