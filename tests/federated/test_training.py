import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import generator
from generator.errors import InputError
from generator.federated import boosting
from generator.federated.saving import pipeline_of
from generator.models.train.learners import DEFAULTS
from tests.federated.hospitals import CATEGORIES, FEATURES, NUMBERS, Network, hospital, joined, tables


@pytest.fixture(scope="module")
def owns():
    """One hospital has a category of its own, another writes in capitals, and one has many blanks."""
    owns = [own.fillna({"comorbidity_score": 1}) for own in tables()]
    owns[0].loc[:59, "diagnosis"] = "Sickle cell"
    owns[1].loc[:199, "length_of_stay"] = np.nan
    owns[1].loc[100:299, "insurance"] = np.nan
    return owns


def in_capitals(owns):
    return [*owns[:2], owns[2].assign(diagnosis=owns[2].diagnosis.str.upper())]


def audited(folder):
    with (folder / "audit.toml").open("a") as study:
        study.write('[models.shared]\noutcome = "readmitted"\nfile = "shared.skops"\n')
    return generator.audit(folder / "audit.toml").tables


def test_logistic_regression_is_the_fit_on_the_joined_rows_and_each_hospital_can_audit_it(owns, tmp_path):
    network = Network.of(tmp_path, in_capitals(owns), more="params = { C = 0.5 }")
    model = network.train()
    assert [one.rows.notes for one in network.hospitals.values()] == [[], [], []]
    assert any("null" in text for text in network.sent["h0"])

    table = pd.concat(owns, ignore_index=True)
    is_train, columns = table.part == "train", []
    for name in sorted(FEATURES):
        if name in NUMBERS:
            filled = table[name].fillna(table[name][is_train].mean())
            columns.append((filled - filled[is_train].mean()) / filled[is_train].std(ddof=0))
        else:
            columns.append(pd.get_dummies(table[name].str.lower()))
        if table[name].isna().any():
            columns.append(table[name].isna())
    design = pd.concat(columns, axis=1).to_numpy(float)
    fit = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(
        design[is_train], table.readmitted[is_train]
    )
    assert [model.intercept, *sorted(model.coefficients)] == pytest.approx(
        [*fit.intercept_, *sorted(fit.coef_[0])], abs=1e-4
    )
    risks = pd.Series(fit.predict_proba(design)[:, 1], table.patient_id.astype(str))
    for at in (1, 2):
        report = audited(tmp_path / f"h{at}")
        scored = report["predictions"].query("model == 'shared'").set_index("id").risk
        assert scored.to_numpy() == pytest.approx(risks[scored.index].to_numpy(), abs=1e-4)
    gains = report["model_differences"].query("model == 'shared' and baseline == 'readmission' and attribute == 'sex'")
    assert set(gains.group) == {"Female", "Male"}


def test_a_category_with_two_cases_is_fitted_as_a_blank(tmp_path):
    owns = tables(4000)
    planted = owns[0].index[owns[0].part == "train"][:80]
    owns[0].loc[planted, "readmitted"] = [1, 1] + [0] * 38 + [0, 1] * 20
    owns[0].loc[planted, "sex"] = ["Planted"] * 40 + [None] * 40
    network = Network.of(tmp_path, owns, features=["sex"])
    model = network.train()
    assert "Planted" not in "".join(network.sent["h0"])

    table = joined(owns, "train")
    design = np.column_stack([table.sex == "Female", table.sex == "Male", ~table.sex.isin(["Female", "Male"])])
    fit = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(design.astype(float), table.readmitted)
    assert [model.intercept, *model.coefficients] == pytest.approx([*fit.intercept_, *fit.coef_[0]], abs=1e-4)


def test_xgboost_ranks_as_well_as_on_the_joined_rows(owns, tmp_path):
    network = Network.of(tmp_path, owns, train="xgboost")
    model = network.train()
    train, test = joined(owns, "train"), pd.concat(tables(12_000, seed=2))
    kinds = {name: pd.CategoricalDtype(train[name].dropna().unique()) for name in CATEGORIES}
    fit = xgboost.XGBClassifier(**DEFAULTS["xgboost"], enable_categorical=True, n_jobs=1)
    fit.fit(train[FEATURES].astype(kinds), train.readmitted)
    risks = pipeline_of(model).predict_proba(test)[:, 1]
    pooled = roc_auc_score(test.readmitted, fit.predict_proba(test[FEATURES].astype(kinds))[:, 1])
    assert roc_auc_score(test.readmitted, risks) == pytest.approx(pooled, abs=0.01)
    assert risks.mean() == pytest.approx(test.readmitted.mean(), rel=0.1)

    rows = network.hospitals["h1"].rows
    design = rows.encode(model.inputs).astype(np.float32)
    margins = model.intercept + sum(boosting.predict(tree, design) for tree in model.trees)
    scored = audited(tmp_path / "h1")["predictions"].query("model == 'shared'").set_index("id").risk
    ids = joined(owns[1:2], "train").patient_id.astype(str).sort_values()
    assert scored[ids].to_numpy() == pytest.approx(1 / (1 + np.exp(-margins)), abs=1e-4)


def test_inputs_that_repeat_each_other_still_settle(tmp_path):
    owns = [own.assign(insured=own.insurance.where(own.insurance == "Private", "Public")) for own in tables(4000)]
    network = Network.of(tmp_path, owns, features=[*FEATURES, "insured"])
    network.train()
    assert len(network.sent["h0"]) < 40


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": NUMBERS}, "`features` is .* at `h0`, but .* at `h1`"),
        ({"train": "xgboost"}, "`train` is logistic at `h0`, but xgboost at `h1`"),
        ({"more": '[columns]\nprior_admissions = { kind = "category" }'}, "a category at `h1`, but a number at `h0`"),
    ],
)
def test_hospitals_that_disagree_are_named(owns, tmp_path, settings, message):
    network = Network([hospital(tmp_path / "a", owns[0]), hospital(tmp_path / "b", owns[1], **settings)])
    with pytest.raises(InputError, match=message):
        network.train()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": "forest"}, 'needs "logistic" or "xgboost"'),
        ({"data": 'weight = "age"'}, "cannot yet use `data.weight`"),
        ({"more": 'params = { solver = "saga" }'}, "takes only C"),
        ({"more": "params = { C = 0 }"}, "should be a number above 0"),
    ],
)
def test_what_cannot_be_shared_is_refused_before_joining(owns, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        hospital(tmp_path / "a", owns[0], **settings)
