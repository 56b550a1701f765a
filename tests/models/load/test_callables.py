"""Functions and methods as models. Each gives its own risks, or is refused."""

from functools import partial

import lightgbm
import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import generator
from tests.cohorts import patients
from tests.models.kinds import NUMBERS, assert_gives, audited, fitted

TABLE = patients(200)
BOOSTER = lightgbm.train(
    {"objective": "binary", "verbose": -1, "n_jobs": 1}, lightgbm.Dataset(TABLE[NUMBERS], TABLE.event), 6
)
LOGIT = sm.Logit(TABLE.event, TABLE[NUMBERS]).fit(disp=0)


class Wrapper:
    def __init__(self):
        self.inner = BOOSTER

    def __call__(self, rows):
        return self.inner.predict(rows)


def test_a_method_takes_its_models_order():
    case = audited(TABLE, partial(BOOSTER.predict, num_iteration=2), features=NUMBERS[::-1])
    assert_gives(case, BOOSTER.predict(TABLE[NUMBERS], num_iteration=2))
    with pytest.raises(generator.InputError, match="needs `visits`"):
        audited(TABLE, BOOSTER.predict, features=["age", "lab", "score"])


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: BOOSTER.predict(rows),
        partial(lambda booster, rows: booster.predict(rows.to_numpy()), BOOSTER),
        Wrapper(),
        LOGIT.predict,
        lambda rows: LOGIT.predict(rows),
    ],
    ids=["lambda", "partial", "object", "statsmodels", "statsmodels in a lambda"],
)
def test_a_function_that_passes_columns_on_by_position_must_have_them_in_its_models_order(function):
    assert_gives(audited(TABLE, function, features=NUMBERS), function(TABLE[NUMBERS]))
    with pytest.raises(generator.InputError, match=r"another order: `age`, `visits`.* `lab`"):
        audited(TABLE, function, features=NUMBERS[::-1])


def test_one_that_selects_by_name_may_have_them_in_any():
    case = audited(TABLE, lambda rows: BOOSTER.predict(rows[NUMBERS]), features=NUMBERS[::-1])
    assert_gives(case, BOOSTER.predict(TABLE[NUMBERS]))


def test_a_method_takes_its_models_classes():
    table = TABLE.assign(event=np.where(TABLE.event, "died", "well"))
    model = fitted(table, StandardScaler(), LogisticRegression(), features=NUMBERS)
    sections = {"outcomes": {"event": {"positive": ["died"]}}}
    for method in (model.predict_proba, partial(model.predict_proba), model[:].predict_proba):
        assert_gives(audited(table, method, sections=sections), model.predict_proba(table[NUMBERS])[:, 0])
    with pytest.raises(generator.InputError, match="gives classes"):
        audited(table, model.predict, sections=sections)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: rows.lab.rank(pct=True), "rows that are scored beside it"),
        (lambda rows: (rows.ward.astype("category").cat.codes + 1) / 4, "rows that are scored beside it"),
        (lambda rows: np.random.default_rng(0).random(len(rows)), "from run to run"),
        (lambda rows: np.column_stack([rows.lab / 20, rows.lab / 30]), "do not add up to 1"),
    ],
)
def test_what_has_no_one_risk_for_a_row_is_refused(function, message):
    with pytest.raises(generator.InputError, match=message):
        audited(TABLE, function, features=["lab", "ward"])


def test_a_rule_that_gives_only_decisions_is_flagged_as_it_stands():
    case = audited(TABLE, lambda rows: (rows["lab"] > 5) * 1.0, features=["lab"])
    assert case["predictions"]["flagged"].tolist() == (TABLE["lab"] > 5).tolist()
