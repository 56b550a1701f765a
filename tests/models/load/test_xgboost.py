"""What an XGBoost file leaves unsaid. The answer is what the model gave before it was saved."""

import json

import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from scipy import sparse
from sklearn.compose import make_column_transformer

import generator
from generator.models.load import xgboost_model
from tests.cohorts import patients
from tests.models.kinds import (
    NUMBERS,
    RETIRED_BY_XGBOOST,
    assert_adds_up,
    assert_gives,
    audited,
    fitted,
    from_file,
    gappy_patients,
)

pytestmark = RETIRED_BY_XGBOOST


def trained(inputs, outcome, rounds=15, missing=np.nan, **params):
    rows = xgboost.DMatrix(inputs, outcome, missing=missing, enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1, **params}, rows, rounds)
    return booster, booster.predict(rows)


def saved(model, folder, name="model.json"):
    model.save_model(folder / name)
    return folder / name


@pytest.mark.parametrize("params", [{}, {"tree_method": "exact"}, {"booster": "gblinear"}], ids=str)
@pytest.mark.parametrize("code", [-999, -1, 99, 0])
def test_a_code_for_missing_is_asked_for_and_then_used(tmp_path, code, params):
    table = patients(400)
    table.loc[(table.event == 1) & (table.index % 3 == 0), "lab"] = code
    booster, own = trained(table[["lab", "age"]], table.event, missing=code, **params)
    path = saved(booster, tmp_path)
    # To a linear model, 0 is the same as no value.
    if (code, params) != (0, {"booster": "gblinear"}):
        with pytest.raises(generator.InputError, match=rf"models\.m\.missing: `lab` holds {code}"):
            audited(table, file=path)
    for case in (audited(table, file=path, missing=code), audited(table, booster, missing=code)):
        assert_gives(case, own)
        assert_adds_up(case, "log-odds", "exact linear SHAP" if "booster" in params else "exact tree SHAP")
        assert case.primary.export is not None


def test_a_code_close_to_the_real_values_is_noticed_from_the_trees(tmp_path):
    table = patients(400).assign(grade=lambda t: (t.lab - 2).round().clip(1, 5).where(t.index % 5 > 0, 9))
    booster, own = trained(table[["grade", "age"]], table.event, missing=9)
    with pytest.raises(generator.InputError, match="`grade` holds 9"):
        audited(table, booster)
    assert_gives(audited(table, booster, missing=9), own)


@pytest.mark.parametrize("method", ["hist", "exact", "approx"])
def test_zero_is_in_doubt_after_a_sparse_matrix_but_not_after_a_table(tmp_path, method):
    table = gappy_patients(400).assign(heart=lambda t: 1.0 * (t.ward == "Cardiac"), old=lambda t: 1.0 * (t.age > 60))
    for columns in (["heart", "old"], ["heart", "lab", "visits"]):
        booster, own = trained(table[columns], table.event, tree_method=method)
        assert_gives(audited(table, booster), own)
        booster, own = trained(sparse.csr_matrix(table[columns].fillna(0)), table.event, tree_method=method)
        with pytest.raises(generator.InputError, match="sparse matrix"):
            audited(table, booster, features=columns)
        assert_gives(audited(table, booster, features=columns, missing=0), own)


def test_a_native_booster_that_stopped_early_must_say_which_trees_count(tmp_path):
    table = patients(300)
    rows, first, rest = (xgboost.DMatrix(t[NUMBERS], t.event) for t in (table, table[:200], table[200:]))
    params = {"objective": "binary:logistic", "nthread": 1}
    booster = xgboost.train(params, first, 50, evals=[(rest, "rest")], early_stopping_rounds=4, verbose_eval=False)
    path, best = saved(booster, tmp_path), booster.best_iteration + 1
    with pytest.raises(generator.InputError, match=f"`rounds = {best}`.*`rounds = {best + 4}`"):
        audited(table, file=path)
    assert_gives(audited(table, file=path, rounds=best), booster.predict(rows, iteration_range=(0, best)))
    assert_gives(audited(table, file=path, rounds=best + 4), booster.predict(rows))
    assert_gives(audited(table, booster.predict, features=NUMBERS[::-1]), booster.predict(rows))


def test_categories_whose_names_were_not_saved_are_listed_in_the_models_order(tmp_path):
    table, order = patients(300).assign(floor=lambda t: t.visits.clip(0, 2).astype(int)), [2, 0, 1]
    inputs = table[["floor", "lab"]].astype({"floor": pd.CategoricalDtype(order)})
    booster, own = trained(inputs, table.event)
    content, path = json.loads(booster.save_raw("json")), tmp_path / "model.json"
    content["learner"]["gradient_booster"]["model"].pop("cats", None)
    path.write_text(json.dumps(content))
    assert_gives(from_file(table, tmp_path, file=path, categories={"floor": order}), own)
    assert_gives(audited(table.assign(**inputs), file=path), own)
    for categories, message in [
        ({}, "only by number"),
        ({"floor": [2]}, "more than 1"),
        ({"floor": order, "x": [1]}, "`x`"),
    ]:
        with pytest.raises(generator.InputError, match=message):
            from_file(table, tmp_path, file=path, categories=categories)


def test_whole_number_categories_keep_their_codes_through_a_pipeline(tmp_path):
    table = patients(300).assign(floor=lambda t: pd.Categorical(t.visits.clip(0, 2).astype(int) * 2 + 1))
    select = make_column_transformer(("passthrough", ["floor", "lab"])).set_output(transform="pandas")
    model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1, enable_categorical=True)
    model = fitted(table, select, model, features=["lab", "floor"])
    own = model[-1].predict_proba(model[0].transform(table))[:, 1]
    assert_gives(from_file(table, tmp_path, model, categories={"floor": [1, 3, 5]}), own)


@pytest.mark.parametrize("objective", ["binary:logitraw", "binary:hinge", "rank:pairwise", "count:poisson"])
def test_an_objective_that_gives_no_risk_is_refused_in_any_form(tmp_path, objective):
    table = patients(100)
    model = xgboost.XGBClassifier(n_estimators=2, n_jobs=1, objective=objective).fit(table[NUMBERS], table.event)
    for own, settings in [
        (model, {}),
        (model.get_booster(), {}),
        (None, {"file": saved(model.get_booster(), tmp_path)}),
    ]:
        with pytest.raises(generator.InputError, match=f"objective `{objective}`"):
            audited(table, own, **settings)


def test_several_outcomes_are_refused_and_several_classes_are_added():
    table = patients(200)
    with pytest.raises(generator.InputError, match="several outcomes"):
        audited(table, trained(table[NUMBERS], np.column_stack([table.event, table.age > 50]))[0])
    table["event"] = table.event * (1 + table.age % 2)
    booster, own = trained(table[NUMBERS], table.event, 3, objective="multi:softprob", num_class=3)
    case = audited(table, booster, sections={"outcomes": {"event": {"positive": [1, 2]}}})
    assert_gives(case, own[:, 1:].sum(axis=1))


def test_a_file_from_a_release_that_is_not_known_is_refused_with_both_versions(tmp_path, monkeypatch):
    table = patients(100)
    model = xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(table[NUMBERS], table.event)
    skops.io.dump(model, tmp_path / "model.skops")
    monkeypatch.setattr(xgboost_model, "INSTALLED", (2, 0))
    monkeypatch.setattr(xgboost_model, "NEWEST_KNOWN", (2, 0))
    for path in (*(saved(model.get_booster(), tmp_path, n) for n in ("m.json", "m.ubj")), tmp_path / "model.skops"):
        with pytest.raises(generator.InputError, match=rf"XGBoost {xgboost.__version__[:3]}.*installed 2\.0"):
            audited(table, file=path)


@pytest.mark.parametrize("setting", [{"missing": 0}, {"rounds": 2}, {"categories": {"lab": [1]}}], ids=str)
def test_these_settings_are_never_ignored(setting):
    for model, source in [(None, {"scores": "score"}), (lambda rows: rows.lab / 20, {"features": ["lab"]})]:
        with pytest.raises(generator.InputError, match=rf"models\.m\.{next(iter(setting))}: "):
            audited(patients(100), model, **source, **setting)
