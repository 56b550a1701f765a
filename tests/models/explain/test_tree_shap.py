import numpy as np
import pytest
import shap
import xgboost
from scipy.special import expit
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

from generator.models.estimators import Estimator
from generator.models.explain import tree_shap
from generator.models.train.xgboost_training import BoostedTrees
from tests.models.kinds import RETIRED_BY_XGBOOST

pytestmark = RETIRED_BY_XGBOOST


@pytest.fixture(params=[0, 10**9], ids=["shared", "row by row"], autouse=True)
def each_way(request, monkeypatch):
    monkeypatch.setattr(tree_shap, "FEWEST_ROWS", request.param)
    monkeypatch.setattr(tree_shap, "ROWS_AT_ONCE", 250)


def examples(missing=0.15):
    random = np.random.default_rng(0)
    matrix = np.column_stack([random.normal(size=600), random.integers(9, size=600), random.integers(3, size=600)])
    matrix = np.column_stack([matrix, random.normal(size=(600, 6)).round(1)])
    outcome = random.random(600) < expit(matrix[:, 0] + matrix[:, 1] % 3 - matrix[:, 2])
    matrix[random.random(matrix.shape) < missing] = np.nan
    return matrix, outcome


BOOSTERS = {
    "usual": {"max_depth": 4},
    "stumps": {"max_depth": 1},
    "deep": {"max_depth": 9, "min_child_weight": 0},
    "single leaves": {"gamma": 1e9},
    "some single leaves": {"gamma": 15, "learning_rate": 0.8},
    "parallel trees": {"num_parallel_tree": 2},
    "dart": {"booster": "dart", "rate_drop": 0.5},
}


@pytest.mark.parametrize("params", BOOSTERS.values(), ids=BOOSTERS)
def test_xgboosts_contributions_equal_its_own_and_add_up_to_the_risk(params):
    matrix, outcome = examples()
    kinds = {"feature_types": ["q", "c", "c", *"qqqqqq"], "enable_categorical": True, "nthread": 1}
    settings = {"objective": "binary:logistic", "max_depth": 3, "nthread": 1, **params}
    booster = xgboost.train(settings, xgboost.DMatrix(matrix, outcome, **kinds), 12)
    matrix[:5, 1] = 40  # a category that training never saw
    rows = xgboost.DMatrix(matrix, **kinds)

    baseline, values = BoostedTrees(booster).explainers(matrix)[0].explain(matrix)

    np.testing.assert_allclose(values, booster.predict(rows, pred_contribs=True)[:, :-1], atol=1e-5)
    np.testing.assert_allclose(expit(baseline + values.sum(axis=1)), booster.predict(rows), atol=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(5, max_depth=10, class_weight="balanced"),
        ensemble.ExtraTreesClassifier(3),
        ensemble.GradientBoostingClassifier(n_estimators=8, subsample=0.7),
        ensemble.HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_contributions_equal_shaps_and_add_up_to_the_risk(estimator):
    matrix, outcome = examples(missing=0 if isinstance(estimator, ensemble.GradientBoostingClassifier) else 0.15)
    estimator.set_params(random_state=0).fit(matrix, outcome)
    explainer = Estimator(estimator).explainer(matrix)

    baseline, values = explainer.explain(matrix)

    expected, totals = shap.TreeExplainer(estimator).shap_values(matrix), baseline + values.sum(axis=1)
    np.testing.assert_allclose(values, expected[..., 1] if expected.ndim == 3 else expected, atol=1e-5)
    risks = expit(totals) if explainer.unit == "log-odds" else totals
    np.testing.assert_allclose(risks, estimator.predict_proba(matrix)[:, 1], atol=5e-6)


def test_a_value_exactly_on_a_cut_goes_the_way_that_the_model_sends_it():
    tree = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
    rows = np.array([[0.5], [0.5 + 1e-9], [0.5 + 1e-7]])
    baseline, values = Estimator(tree).explainer(rows).explain(rows)
    np.testing.assert_allclose(baseline + values[:, 0], tree.predict_proba(rows)[:, 1], atol=1e-6)
