"""An outcome may have weights of its own, as one that is censored does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import generator
from generator.audits.common import preparing
from tests.circumstances import tagged_study
from tests.everything import every_setting, patients_for_everything

# These are about patients whether or not their outcome is known, and so take the cohort's weights.
OF_THE_COHORT = {
    *("groups", "proxies", "proxy_inputs", "drift", "drift_alerts"),
    *("enrolment", "enrolment_by_budget", "concentration", "displacement", "matched_means", "matched_ratios"),
}


def weigh_only_the_outcomes(monkeypatch):
    assemble = preparing.assemble_cohort

    def unweighted(*arguments):
        cohort = assemble(*arguments)
        return replace(cohort, weights=np.ones(len(cohort)))

    monkeypatch.setattr(preparing, "assemble_cohort", unweighted)


def weighted_patients(size):
    table = patients_for_everything(size)
    return table.assign(weight=np.random.default_rng(5).uniform(0.5, 1.5, size) * (1 + table.event + (table.lab > 5)))


def test_training_and_metrics_take_the_outcomes_weights(monkeypatch):
    weigh_only_the_outcomes(monkeypatch)
    table = weighted_patients(3000)
    settings = tagged_study({"train": "logistic", "features": ["lab", "hardship"]}, data={"weight": "weight"})
    tables = generator.audit(settings, data=table).tables
    assert (tables.cohort.weights == 1).all()
    inputs, held_out = table[["lab", "hardship"]], tables.cohort.held_out
    fitted = LogisticRegression().fit(inputs[~held_out], table.event[~held_out], table.weight[~held_out])
    assert tables.primary.scores == pytest.approx(fitted.predict_proba(inputs)[:, 1], abs=0.01)
    event, scores, weights = table.event[held_out], tables.primary.scores[held_out], table.weight[held_out]
    overall = tables["metrics"].query("attribute == 'all'").set_index("metric").estimate
    assert overall.prevalence == pytest.approx(np.average(event, weights=weights))
    assert overall.auroc == pytest.approx(roc_auc_score(event, scores, sample_weight=weights))


def test_no_figure_about_known_outcomes_depends_on_the_cohorts_weights(monkeypatch, tmp_path):
    table, settings = weighted_patients(2400), every_setting(tmp_path, data={"weight": "weight"})
    del settings["label_choice"], settings["approved"]
    both = generator.audit(settings, data=table, jobs=1).tables
    weigh_only_the_outcomes(monkeypatch)
    own = generator.audit(settings, data=table, jobs=1).tables
    assert {"metrics", "calibration", "thresholds", "conclusions", "places", "remedies", "training_value"} <= set(both)
    assert not both["groups"].equals(own["groups"])
    assert [name for name in both if name not in OF_THE_COHORT and not both[name].equals(own[name])] == []
    of_outcomes = "measure in ('prevalence', 'auroc', 'observed_to_expected', 'sensitivity')"
    assert len(own["drift"].query(of_outcomes)) > 10
    figures = (tables["drift"].query(of_outcomes)[["estimate", "low", "high"]] for tables in (both, own))
    pd.testing.assert_frame_equal(*figures)
