from dataclasses import replace

import numpy as np
import pytest
import shap
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import generator
from generator.models.onnx import runtime
from generator.models.train.learners import learner_named
from generator.models.train.xgboost_training import BoostedTrees
from tests.cohorts import FEATURES, patients
from tests.models.kinds import NUMBERS, assert_adds_up, audited, gappy_patients

SMALL = {"xgboost": {"n_estimators": 10}, "forest": {"n_estimators": 8}, "logistic": {}}
METHODS = {
    "xgboost": ("log-odds", "exact tree SHAP"),
    "forest": ("probability", "exact tree SHAP"),
    "logistic": ("log-odds", "exact linear SHAP"),
}


@pytest.mark.parametrize("kind", SMALL)
def test_awkward_columns_are_trained_explained_and_exported(kind):
    names = {"age": "age [years]", "lab": "lab < 5.0", "ward": "the ward"}
    table = gappy_patients(1200).rename(columns=names)
    table = table.assign(code=[f"c{n % 150}" for n in range(1200)], empty=np.nan, constant=1.0)
    table.loc[:9, "code"] = [f"rare{n}" for n in range(10)]
    features = [*(names.get(name, name) for name in FEATURES), "code", "empty", "constant"]
    case = audited(table, train=kind, features=features, params=SMALL[kind])
    assert_adds_up(case, *METHODS[kind])
    assert case["onnx_checks"].largest_difference.item() < 1e-5
    assert (case["contributions"]["constant"] == 0).all()


@pytest.mark.parametrize("kind", [*SMALL, "naive_bayes"])
def test_each_learner_comes_near_the_true_risk_and_honours_weights(kind):
    table = gappy_patients(2000)
    model = audited(table, scores="score", features=FEATURES).primary
    learner = learner_named(kind, model.inputs, {"n_estimators": 30} if SMALL.get(kind) else {})
    rows, outcome = model.matrix[:1200], model.outcome.values[:1200]
    risk = learner.fit(rows, outcome, np.ones(1200), 0).predict(model.matrix[1200:])
    assert roc_auc_score(table.event[1200:], risk) > roc_auc_score(table.event[1200:], table.true_risk[1200:]) - 0.06
    assert learner.fit(rows, outcome, 1 + 3 * outcome, 0).predict(rows).mean() > risk.mean() + 0.15


@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")
def test_logistic_regression_and_its_contributions_equal_the_libraries():
    table = patients(600)
    case = audited(table, train="logistic", features=NUMBERS, params={"C": 0.05, "tol": 1e-9})
    model, inputs = case.primary, table[NUMBERS].to_numpy()
    mean, spread = inputs[model.trained].mean(axis=0), inputs[model.trained].std(axis=0)
    scaled = (inputs - mean) / spread
    expected = LogisticRegression(C=0.05, tol=1e-9).fit(scaled[model.trained], table.event[model.trained])
    np.testing.assert_allclose(model.scores, expected.predict_proba(scaled)[:, 1], atol=1e-7)
    background = shap.maskers.Independent((model.typical - mean) / spread, max_samples=10_000)
    values = shap.LinearExplainer(expected, background).shap_values(scaled)
    np.testing.assert_allclose(case["contributions"][NUMBERS], values, atol=1e-6)


def test_a_drifted_export_fails_the_build(monkeypatch):
    export = BoostedTrees.to_onnx
    monkeypatch.setattr(
        BoostedTrees, "to_onnx", lambda self, rows: export(replace(self, booster=self.booster[:9]), rows)
    )
    case = audited(patients(300), train="xgboost", features=FEATURES, params=SMALL["xgboost"])
    with pytest.raises(generator.InputError, match="does not give the same risks"):
        case["onnx_checks"]


def test_a_bug_in_checking_an_export_is_not_taken_for_a_copy_that_fails_to_run(monkeypatch):
    def broken(*arguments):
        raise ValueError("a bug")

    monkeypatch.setattr(runtime, "_decoded", broken)
    with pytest.raises(ValueError, match="a bug"):
        audited(patients(300), train="logistic", features=NUMBERS)["onnx_checks"]


@pytest.mark.parametrize("kind", [*SMALL, "naive_bayes"])
def test_a_learner_ignores_the_row_numbers_that_end_a_networks_matrix(kind):
    model = audited(patients(300), scores="score", features=FEATURES).primary
    learner, outcome = learner_named(kind, model.inputs, SMALL.get(kind)), model.outcome
    plain = model.matrix[:]
    telling = np.column_stack([plain, outcome.values])
    first, second = (learner.fit(rows, outcome.values, outcome.weights, 0).predict(rows) for rows in (plain, telling))
    assert (first == second).all()


def test_constraints_may_name_their_inputs():
    params = {"n_estimators": 10, "monotone_constraints": {"lab": -1}}
    model = audited(patients(300), train="xgboost", features=NUMBERS, params=params).primary
    assert (model.predictor.predict(model.matrix[:] + np.array([0, 0, 2])) <= model.scores).all()


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        ("xgboost", {"max_dept": 3}, "params.max_dept.*did you mean `max_depth`"),
        ("xgboost", {"eta": 0.1}, "did you mean `learning_rate`"),
        ("xgboost", {"objective": "reg:squarederror"}, "params.objective"),
        ("xgboost", {"n_estimators": 0}, "params.n_estimators"),
        ("xgboost", {"subsample": 7}, "params.*subsample"),
        ("xgboost", {"max_depth": "deep"}, "params.*max_depth"),
        ("logistic", {"c": 1}, "did you mean `C`"),
        ("forest", {"max_depth": -1}, "params.*max_depth"),
    ],
)
def test_wrong_params_are_refused(kind, params, message):
    with pytest.raises(generator.InputError, match=message):
        audited(patients(100), train=kind, features=FEATURES, params=params)


def test_what_cannot_be_learnt_or_judged_is_refused():
    table = patients(200).assign(note=lambda t: "seen by " + t.id, part=["train", "test"] * 100)
    by_part = {"split": {"column": "part"}}
    with pytest.raises(generator.InputError, match="`note` has 100 different values"):
        audited(table, train="logistic", features=["age", "note"])
    with pytest.raises(generator.InputError, match="none of the 100 training rows"):
        audited(
            table.assign(event=table.event * (table.part == "test")), sections=by_part, train="forest", features=["age"]
        )
    with pytest.raises(generator.InputError, match="nothing to evaluate"):
        audited(
            table.assign(event=table.event.where(table.part == "train")),
            sections=by_part,
            train="logistic",
            features=["age"],
        )
