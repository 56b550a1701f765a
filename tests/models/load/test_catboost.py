"""CatBoost. The answers are its own `predict_proba` and its own SHAP values."""

import sys

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer

import generator
from generator.models.onnx import catboost_graph
from tests.cohorts import FEATURES
from tests.models.kinds import (
    CATEGORIES,
    NUMBERS,
    assert_adds_up,
    assert_gives,
    audited,
    fitted,
    from_file,
    gappy_patients,
    preparation,
    why_no_form,
)

SMALL = {"iterations": 25, "depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
INPUTS = ["age", "the ward", "lab [<5]", "sex", "race", "floor", "zip"]
NATIVE = ["the ward", "sex", "race", "floor", "zip"]


def examples():
    table = gappy_patients(400).rename(columns={"lab": "lab [<5]", "ward": "the ward"}).fillna({"the ward": "None"})
    return table.assign(floor=(table.visits * 3 + 1).astype(int), zip=np.where(table.true_risk > 0.3, "02139", "10001"))


def classifier(**params):
    return catboost.CatBoostClassifier(**SMALL | params)


def assert_exact(case, model, inputs, column=1):
    assert_gives(case, model.predict_proba(inputs)[:, column], within=1e-12)
    assert_adds_up(case, "log-odds", "exact tree SHAP")
    rows = catboost.Pool(inputs, cat_features=model.get_cat_feature_indices())
    own = model.get_feature_importance(rows, type="ShapValues", thread_count=1) * (1 if column else -1)
    np.testing.assert_allclose(case["contributions"][[*case.primary.parts, "baseline"]], own, atol=1e-9)


@pytest.mark.parametrize("form", ["classifier", "predict_proba", "native", "predict", "cbm", "json"])
def test_every_form_is_explained_exactly_and_copied(tmp_path, form):
    table = examples().assign(event=lambda t: np.where(t.event, "died", "well"))
    inputs, outcomes = table[INPUTS], {"outcomes": {"event": {"positive": ["died"]}}}
    model = classifier(cat_features=NATIVE, iterations=80, learning_rate=0.2, early_stopping_rounds=5)
    model.fit(inputs[:300], table.event[:300], eval_set=(inputs[300:], table.event[300:]))
    assert model.tree_count_ < 80
    path = tmp_path / f"model.{'json' if form == 'json' else 'cbm'}"
    model.save_model(str(path), format=path.suffix[1:])
    native = catboost.CatBoost().load_model(str(path), format=path.suffix[1:])
    objects = {"classifier": model, "predict_proba": model.predict_proba, "native": native, "predict": native.predict}
    settings = {"sections": outcomes} | ({} if form in objects else {"file": path})
    for case in (
        from_file(table, tmp_path, objects.get(form), **settings),
        audited(table, objects.get(form), features=INPUTS[::-1], **settings),
    ):
        assert_exact(case, model, inputs, column=0)
        assert case.primary.export is not None


@pytest.mark.parametrize(
    "params",
    [{"nan_mode": "Max"}, {"one_hot_max_size": 20}, {"loss_function": "CrossEntropy"}, {"depth": 7, "iterations": 60}],
    ids=str,
)
def test_its_ways_of_training_are_honoured(params):
    table = examples()
    seen = table[table.race != "Asian"]
    model = classifier(cat_features=NATIVE, **params).fit(seen[INPUTS], seen.event)
    table.loc[::9, "age"] = np.nan
    case = audited(table, model)
    assert_exact(case, model, table[INPUTS])
    assert case.primary.export is not None


def test_one_that_was_rescaled_adds_up_to_its_own_risks():
    table = examples()
    model = classifier(cat_features=NATIVE).fit(table[INPUTS], table.event)
    model.set_scale_and_bias(0.8, -0.3)
    case = audited(table, model)
    assert_gives(case, model.predict_proba(table[INPUTS])[:, 1])
    assert_adds_up(case, "log-odds", "exact tree SHAP")
    assert case.primary.export is not None and model.get_scale_and_bias() == (0.8, -0.3)


def test_a_file_gives_it_categories_as_its_author_read_them(tmp_path):
    examples().to_csv(tmp_path / "export.csv", index=False)
    table = pd.read_csv(tmp_path / "export.csv")
    gaps, table = table["the ward"].isna(), table.fillna({"the ward": "not known"})
    model = classifier(cat_features=NATIVE).fit(table[INPUTS], table.event)
    own = np.where(gaps, np.nan, model.predict_proba(table[INPUTS])[:, 1])
    assert table.zip.min() == 2139 and gaps.any()
    assert_gives(from_file(examples(), tmp_path, model), own)


def test_inside_a_pipeline_or_fitted_on_an_array(tmp_path):
    table = gappy_patients()
    filled = (SimpleImputer(strategy="constant", fill_value="none"), CATEGORIES), ("passthrough", NUMBERS)
    native = fitted(table, make_column_transformer(*filled), classifier(cat_features=[0, 1, 2]))
    bare = classifier().fit(table[NUMBERS].to_numpy(), table.event)
    for model, features in [
        (native, FEATURES),
        (fitted(table, preparation(), classifier()), FEATURES),
        (bare, NUMBERS),
    ]:
        case = from_file(table, tmp_path, model, features=features)
        assert_gives(case, model.predict_proba(table[features].to_numpy() if model is bare else table[features])[:, 1])
        assert_adds_up(case, "log-odds", "exact tree SHAP")
        assert case.primary.export is not None


@pytest.mark.parametrize("policy", ["Depthwise", "Lossguide"])
@pytest.mark.parametrize("params", [{"nan_mode": "Max"}, {"one_hot_max_size": 3}], ids=str)
def test_trees_that_are_not_symmetric_add_up_although_its_own_values_do_not(policy, params):
    table = examples()
    model = classifier(cat_features=NATIVE, grow_policy=policy, **params).fit(table[INPUTS], table.event)
    table.loc[::9, "age"], table.loc[7, "race"] = np.nan, "Other"
    case = audited(table, model)
    assert_gives(case, model.predict_proba(table[INPUTS])[:, 1])
    assert_adds_up(case, "log-odds", "exact tree SHAP")
    assert case.primary.export is not None


def test_such_trees_of_one_split_give_each_input_its_own_effect():
    table = examples()
    model = classifier(cat_features=NATIVE, grow_policy="Depthwise", depth=1).fit(table[INPUTS], table.event)
    own = audited(table, model)["contributions"]
    for name in ("lab [<5]", "zip"):
        alone = table[INPUTS].iloc[[0] * len(table)].assign(**{name: table[name].to_numpy()})
        effect = model.predict(alone, prediction_type="RawFormulaVal")
        assert np.ptp(effect) > 0
        np.testing.assert_allclose(own[name] - own[name][0], effect - effect[0], atol=1e-9)


def test_one_that_is_too_large_to_copy_is_still_explained_and_says_why(monkeypatch):
    monkeypatch.setattr(catboost_graph, "MOST_ANSWERS", 10)
    table = examples()
    model = classifier(cat_features=NATIVE).fit(table[INPUTS], table.event)
    case = audited(table, model)
    assert_exact(case, model, table[INPUTS])
    assert "too large" in why_no_form(case)


def test_what_gives_no_risk_or_cannot_be_opened_says_why(tmp_path, monkeypatch):
    table, path = gappy_patients(), tmp_path / "model.cbm"
    regressor = catboost.CatBoostRegressor(**SMALL).fit(table[NUMBERS], table.event)
    for model, message in [
        (regressor, "objective `RMSE`"),
        (classifier(), "not fitted"),
        (classifier().fit(table[NUMBERS], table.event).predict, "gives classes"),
    ]:
        with pytest.raises(generator.InputError, match=message):
            audited(table, model)
    regressor.save_model(str(path))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(generator.InputError, match="cannot be read by CatBoost"):
        audited(table, file=path)
    monkeypatch.setitem(sys.modules, "catboost", None)
    monkeypatch.delitem(sys.modules, "generator.models.load.catboost_model")
    with pytest.raises(generator.InputError, match="`pip install catboost`"):
        audited(table, file=path)
