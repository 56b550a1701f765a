import numpy as np
import pytest

import generator
from generator.models.inputs import EncodedMatrix
from tests.cohorts import FEATURES, patients, study


@pytest.fixture(scope="module")
def case():
    table = patients(600)
    table.loc[::9, "race"] = None
    table.loc[table.race == "Black", "event"] = 1.0
    groups = {"race": {"reference": "White"}, "sex": {"reference": "Male"}, "age": {"bins": [45, 65]}}
    model = {"train": "xgboost", "features": FEATURES, "params": {"n_estimators": 15}}
    return generator.audit(study(model, groups=groups, trust={"uncertainty": "percentile"}), data=table).tables


def predicted_with(case, **values):
    return case.primary.predictor.predict(EncodedMatrix.of(case.cohort.table.assign(**values), case.primary.inputs)[:])


@pytest.mark.parametrize(("group", "value"), [("Black", "Black"), ("White", "White"), ("Missing", None)])
def test_a_swap_equals_a_direct_prediction(case, group, value):
    assert case["counterfactuals"][f"risk if race = {group}"].tolist() == predicted_with(case, race=value).tolist()


def test_a_binned_attribute_goes_to_the_median_and_members_keep_their_value(case):
    age = case.cohort.table.age
    swapped = age.where(age >= 65, age[age >= 65].quantile(0.5, interpolation="lower"))
    assert case["counterfactuals"]["risk if age = 65 and over"].tolist() == predicted_with(case, age=swapped).tolist()


def test_the_gap_is_the_risk_at_every_reference_minus_the_actual_risk(case):
    found = case["predictions"]
    np.testing.assert_allclose(found.counterfactual_gap, predicted_with(case, race="White", sex="Male") - found.risk)
    assert found.counterfactual_gap[case.cohort.table.race == "Black"].max() < -0.05
