import numpy as np
import pytest
import shap
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from generator.models.explain import black_box, explanation
from tests.cohorts import FEATURES, patients
from tests.models.kinds import NUMBERS, audited, fitted, gappy_patients, preparation


def test_a_pipelines_contributions_are_shaps_summed_back_to_its_inputs():
    table = gappy_patients()
    model = fitted(table, preparation(), RandomForestClassifier(5, max_depth=5, random_state=0))
    values = shap.TreeExplainer(model[-1]).shap_values(model[0].transform(table))[:, :, 1]
    found = audited(table, model)["contributions"]
    for feature in FEATURES:
        own = [feature in name.split("_") for name in model[0].get_feature_names_out()]
        np.testing.assert_allclose(found[feature], values[:, own].sum(axis=1), atol=1e-9)


def pairwise(rows):
    return rows[:, 0] * rows[:, 1] + np.sin(rows[:, 2] - rows[:, 5]) + rows.sum(axis=1)


def tangled(rows):
    return expit(rows[:, 0] * rows[:, 1] * rows[:, 2] / 2 + rows.sum(axis=1) / 3)


@pytest.mark.parametrize(
    ("predict", "width", "method", "error"),
    [(tangled, 4, "exact SHAP", 1e-9), (pairwise, 8, "permutation SHAP", 1e-9), (tangled, 8, "permutation SHAP", 0.03)],
)
def test_black_box_values_equal_shaps_to_within_sampling_error(predict, width, method, error):
    rows = np.random.default_rng(0).normal(size=(38, width))
    background, rows = rows[:32], rows[32:]
    explainer = black_box.black_box(predict, background)
    baseline, values = explainer.explain(rows)
    # With this many samples, the kernel method tries every subset and is exact.
    expected = shap.KernelExplainer(predict, background).shap_values(rows, nsamples=2**width, l1_reg=False, silent=True)
    assert explainer.method == method
    np.testing.assert_allclose(values, expected, atol=error)
    np.testing.assert_allclose(baseline + values.sum(axis=1), predict(rows), atol=1e-12)


def test_a_slow_method_starts_with_the_patients_who_have_a_page_whatever_the_row_order(monkeypatch):
    monkeypatch.setattr(black_box, "MOST_PREDICTIONS", 1)
    table = patients(500)
    model = fitted(table, GaussianNB(), features=NUMBERS)
    case, shuffled = (audited(t, model, sections={"site": {"patients": 50}}) for t in (table, table[::-1]))
    explained = case["contributions"].baseline.notna()
    assert explained.sum() == explanation.FEWEST_ROWS
    assert explained[case["predictions"].page != ""].all()
    assert case["contributions"].equals(shuffled["contributions"])
    assert case["importance"].importance.gt(0).all()
    assert "Explanations for everyone" in set(case["limitations"].feature)


def test_a_method_that_does_not_add_up_to_the_risk_gives_way_to_one_that_does():
    class Capped(LogisticRegression):
        def predict_proba(self, inputs):
            return super().predict_proba(inputs).clip(0.2, 0.8)

    table = patients(200)
    case = audited(table, fitted(table, Capped(), features=NUMBERS))
    found = case["contributions"]
    assert set(found.unit) == {"probability"}
    np.testing.assert_allclose(found[["baseline", *NUMBERS]].sum(axis=1), case.primary.scores)
