"""LightGBM. The answers are its own `predict` and its own SHAP values."""

import json
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import StandardScaler

import generator
from tests.models.kinds import (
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

SMALL = {"verbose": -1, "n_jobs": 1, "min_child_samples": 5, "min_data_per_group": 5, "num_leaves": 7, "cat_smooth": 1}
NAMES = {"lab": "lab < 5.0 é", "ward": "the ward"}
INPUTS = ["age", "the ward", "lab < 5.0 é", "visits", "race", "floor"]


def examples():
    table = gappy_patients(400).rename(columns=NAMES).assign(floor=lambda t: (t.age % 4 * 3 + 1).astype(int))
    kinds = {
        "the ward": pd.CategoricalDtype(["Surgical", "Cardiac", "Medical"]),
        "race": "category",
        "floor": "category",
    }
    return table, table[INPUTS].astype(kinds)


def classifier(**params):
    return lightgbm.LGBMClassifier(**{"n_estimators": 12, **SMALL, **params})


def assert_exact(case, booster, inputs, scale=1):
    assert_gives(case, booster.predict(inputs), within=1e-12)
    assert_adds_up(case, "log-odds", "exact tree SHAP")
    ours = case["contributions"][[*case.primary.parts, "baseline"]]
    np.testing.assert_allclose(ours, scale * booster.predict(inputs, pred_contrib=True), atol=1e-9)
    assert case.primary.export is not None


@pytest.mark.parametrize("form", ["classifier", "predict_proba", "booster", "predict", "file", "file from Windows"])
def test_every_form_is_explained_exactly_after_early_stopping(tmp_path, form):
    table, inputs = examples()
    rows = lightgbm.Dataset(inputs[:300], table.event[:300], params=SMALL)
    stop, params = lightgbm.early_stopping(3, verbose=False), {"objective": "binary", "learning_rate": 0.4, **SMALL}
    check = rows.create_valid(inputs[300:], table.event[300:])
    booster = lightgbm.train(params, rows, 60, [check], callbacks=[stop], keep_training_booster=True)
    assert 1 < booster.best_iteration < booster.num_trees()
    wrapper, path = classifier().fit(inputs, table.event), tmp_path / "model.lgb"
    path.write_text(booster.model_to_string(), "utf-8", newline="\r\n" if "Windows" in form else "\n")
    objects = {"classifier": wrapper, "predict_proba": wrapper.predict_proba, "booster": booster}
    model, settings = (None, {"file": path}) if "file" in form else (objects.get(form, booster.predict), {})
    own = wrapper.booster_ if form in ("classifier", "predict_proba") else booster
    assert_exact(from_file(table, tmp_path, model, **settings), own, inputs)
    assert_exact(audited(table.assign(**inputs), model, features=INPUTS[::-1], **settings), own, inputs)


@pytest.mark.parametrize(
    ("params", "scale"),
    [
        ({"zero_as_missing": True}, 1),
        ({"use_missing": False}, 1),
        ({"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}, 1),
        ({"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}, 1 / 12),
        ({"sigmoid": 0.5}, 0.5),
        ({"objective": "cross_entropy"}, 1),
        ({"min_split_gain": 1e9}, 1),
    ],
    ids=str,
)
def test_its_ways_of_training_are_honoured(params, scale):
    table, inputs = examples()
    booster = classifier(**params).fit(inputs[inputs.race != "Asian"], table.event[inputs.race != "Asian"]).booster_
    table.loc[::9, "age"] = inputs.loc[::9, "age"] = np.nan
    assert_exact(audited(table, booster), booster, inputs, scale)


def test_ordered_categories_and_plain_codes_find_their_columns(tmp_path):
    table, inputs = examples()
    inputs = inputs.assign(race=inputs.race.cat.as_ordered(), floor=table.floor)
    model = classifier().fit(inputs, table.event, categorical_feature=["the ward", "floor"])
    assert_exact(from_file(table, tmp_path, model), model.booster_, inputs)
    inputs = inputs.assign(floor=pd.Categorical(table.floor, [10, 7, 4, 1], ordered=True))
    booster = classifier().fit(inputs, table.event).booster_
    with pytest.raises(generator.InputError, match=r"models\.m\.categories: .*3 lists"):
        from_file(table, tmp_path, booster)
    assert_exact(from_file(table, tmp_path, booster, categories={"floor": [10, 7, 4, 1]}), booster, inputs)


def test_inside_a_pipeline(tmp_path):
    table, inputs = examples()
    scaled = make_column_transformer((StandardScaler(), ["visits"]), remainder="passthrough")
    native = fitted(
        inputs.assign(event=table.event), scaled.set_output(transform="pandas"), classifier(), features=INPUTS
    )
    plain = gappy_patients()
    encoded = fitted(plain, preparation().set_params(onehotencoder__sparse_output=False), classifier())
    encoded = encoded.set_output(transform="pandas").fit(plain[encoded.feature_names_in_], plain.event)
    for model, export, own in [(native, table, inputs), (encoded, plain, plain[encoded.feature_names_in_])]:
        case = from_file(export, tmp_path, model)
        assert_gives(case, model.predict_proba(own)[:, 1], within=1e-12)
        assert_adds_up(case, "log-odds", "exact tree SHAP")
        assert case.primary.export is not None


def test_one_that_was_fitted_on_an_array_needs_its_features():
    table = gappy_patients()
    booster = classifier().fit(table[NUMBERS].to_numpy(), table.event).booster_
    assert_exact(audited(table, booster, features=NUMBERS), booster, table[NUMBERS].to_numpy())
    with pytest.raises(generator.InputError, match="does not name its inputs"):
        audited(table, booster)


def test_one_that_was_fitted_on_numbers_gets_numbers():
    table, order = gappy_patients(), ["Male", "Female"]
    inputs = table[["visits", "lab"]].assign(visits=table.visits + 2, sex=table.sex.map(order.index))
    booster = classifier().fit(inputs, table.event).booster_
    table = table.assign(visits=inputs.visits.astype("category"))
    assert_exact(audited(table, booster, categories={"sex": order}), booster, inputs)
    with pytest.raises(generator.InputError, match=r"models\.m\.categories: `sex` holds text"):
        audited(table, booster)


def test_linear_trees_keep_their_own_risks_and_say_why_they_have_no_form():
    table = gappy_patients()
    booster = classifier(linear_tree=True).fit(table[NUMBERS], table.event).booster_
    case = audited(table, booster)
    assert_gives(case, booster.predict(table[NUMBERS]))
    assert_adds_up(case, "probability", "exact SHAP")
    assert "could not be copied" in why_no_form(case)


@pytest.mark.parametrize("objective", ["regression", "poisson", "cross_entropy_lambda"])
def test_an_objective_that_gives_no_risk_is_refused(objective):
    table = gappy_patients()
    model = lightgbm.LGBMRegressor(n_estimators=2, objective=objective, **SMALL).fit(table[NUMBERS], table.event)
    for form in (model.predict, model.booster_):
        with pytest.raises(generator.InputError, match=f"objective `{objective}`"):
            audited(table, form)


def test_a_file_that_has_lost_the_names_of_its_classes_is_not_read_backwards():
    table = gappy_patients().assign(event=lambda t: np.where(t.event, "died", "well"))
    model, outcomes = classifier().fit(table[NUMBERS], table.event), {"outcomes": {"event": {"positive": ["died"]}}}
    assert_gives(audited(table, model, sections=outcomes), model.predict_proba(table[NUMBERS])[:, 0])
    with pytest.raises(generator.InputError, match="class 1 seems to be `well`"):
        audited(table, model.booster_, sections=outcomes)


def test_a_file_that_cannot_be_opened_says_why(tmp_path, monkeypatch):
    table, path = gappy_patients(), tmp_path / "model.txt"
    booster = classifier().fit(table[NUMBERS], table.event).booster_
    text = booster.model_to_string()
    for content, message in [
        (text[: len(text) // 3], "cut short"),
        (text.replace("leaf_value=", "leaf="), "cannot be read by LightGBM"),
        (json.dumps(booster.dump_model()), "`dump_model`"),
    ]:
        path.write_text(content)
        with pytest.raises(generator.InputError, match=message):
            audited(table, file=path)
    path.write_text(text)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    monkeypatch.delitem(sys.modules, "generator.models.load.lightgbm_model")
    with pytest.raises(generator.InputError, match="`pip install lightgbm`"):
        audited(table, file=path)
