"""Fitted objects given through the Python API. The answer is always the user's own `predict_proba`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, PolynomialFeatures, RobustScaler
from xgboost import XGBClassifier

import generator
from generator.models.explain import black_box
from generator.models.load.introspection import steps_of
from tests.cohorts import FEATURES, patients, study
from tests.models.kinds import (
    CATEGORIES,
    NUMBERS,
    assert_adds_up,
    audited,
    converter,
    fitted,
    gappy_patients,
    preparation,
)

TREES, LINEAR = "exact tree SHAP", "exact linear SHAP"
ORDINAL = make_column_transformer((OrdinalEncoder(), CATEGORIES), remainder=RobustScaler())
LOGGED = make_column_transformer((FunctionTransformer(np.log1p), ["age", "visits"]))
SQUARED = make_column_transformer((PolynomialFeatures(), ["visits"]), (OneHotEncoder(), ["sex"]))
PIPELINES = {
    "logistic": ([preparation(), LogisticRegression()], "log-odds", LINEAR, True),
    "forest": ([preparation(), RandomForestClassifier(5, max_depth=4, random_state=0)], "probability", TREES, True),
    "forest with gaps": ([ORDINAL, RandomForestClassifier(5, max_depth=5, random_state=0)], "probability", TREES, True),
    "boosting": ([preparation(), GradientBoostingClassifier(n_estimators=5)], "log-odds", TREES, True),
    "histograms": ([ORDINAL, HistGradientBoostingClassifier(max_iter=5)], "log-odds", TREES, True),
    "xgboost": ([ORDINAL, XGBClassifier(n_estimators=8, n_jobs=1)], "log-odds", TREES, True),
    "sparse": ([preparation(sparse_threshold=1), XGBClassifier(n_estimators=8, n_jobs=1)], "log-odds", TREES, True),
    "bayes": ([preparation(), GaussianNB(var_smoothing=0.1)], "probability", "exact SHAP", True),
    "mixing": ([preparation(), PCA(4), LogisticRegression()], "probability", "exact SHAP", True),
    "curved": ([SQUARED, LogisticRegression(max_iter=1000)], "log-odds", LINEAR, True),
    "own function": ([LOGGED, LogisticRegression()], "log-odds", LINEAR, False),
}


def assert_same_risks(case, expected):
    np.testing.assert_allclose(case.primary.scores, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("kind", PIPELINES)
def test_a_pipeline_is_scored_explained_and_exported_but_never_changed(kind, monkeypatch):
    monkeypatch.setattr(black_box, "BACKGROUND_ROWS", 4)
    steps, unit, method, has_form = PIPELINES[kind]
    if kind in ("bayes", "mixing", "curved"):
        converter()
    table = gappy_patients()
    model = fitted(table, *steps)
    expected, before = model.predict_proba(table[FEATURES])[:, 1], pickle.dumps(model)
    case = audited(table.iloc[::-1, ::-1], model)
    assert_same_risks(case, expected)
    assert_adds_up(case, unit, method)
    assert ("onnx_checks" in case) == has_form
    assert ("What-if form" in set(case["limitations"].feature)) != ("onnx_checks" in case)
    assert pickle.dumps(model) == before


def test_an_object_receives_the_types_and_order_of_the_users_frame():
    table = patients(100).assign(
        visits=lambda t: t.visits.astype("int32"),
        frail=lambda t: t.age > 70,
        ward=lambda t: pd.Categorical(t.ward, ["Surgical", "Medical", "Cardiac", "Closed"], ordered=True),
        floor=lambda t: (t.age % 3).astype(int).astype("str"),
        falls=lambda t: (t.age % 2).astype("Int64").where(t.age > 30),
        lab=lambda t: t.lab.astype("float32"),
    )
    columns, received = ["ward", "frail", "visits", "floor", "falls", "lab", "sex"], []

    class Own:
        def predict_proba(self, frame):
            received.append(frame)
            return np.full((len(frame), 2), 0.5)

    audited(table, Own(), features=columns)
    pd.testing.assert_frame_equal(received[-1], table[columns])


def test_text_is_spelt_as_the_model_knows_it_even_from_a_file(tmp_path):
    table = gappy_patients().assign(frail=lambda t: t.age > 70, unit=lambda t: (t.age % 3).astype(int).astype("str"))
    table["ward"] = table.ward.fillna("?")
    features = ["race", "ward", "frail", "unit"]
    calibrated = CalibratedClassifierCV(
        make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()), cv=2
    )
    model = calibrated.fit(table[features], table.event)
    table.assign(race=table.race.str.upper()).to_csv(tmp_path / "export.csv", index=False)
    settings = study({}, data={"path": tmp_path / "export.csv", "missing": ["?"]})
    assert_same_risks(generator.audit(settings, models={"m": model}).tables, model.predict_proba(table[features])[:, 1])


def test_values_that_the_model_tells_apart_stay_apart(tmp_path):
    table = gappy_patients().assign(lab=lambda t: t.lab.fillna(-99))
    table.loc[::5, "race"] = table.race.str.lower()
    table.loc[::13, "ward"] = "?"
    model = fitted(table, preparation(), LogisticRegression())
    case = audited(table.iloc[::-1], model, sections={"data": {"missing": ["?", -99]}})
    assert_same_risks(case, model.predict_proba(table[FEATURES])[:, 1])
    table.to_csv(tmp_path / "export.csv", index=False)
    settings = study({}, data={"path": tmp_path / "export.csv", "missing": ["?", -99]})
    assert_same_risks(generator.audit(settings, models={"m": model}).tables, case.primary.scores)


@pytest.mark.parametrize(
    ("wrapped", "unit", "method"),
    [
        (lambda model: GridSearchCV(model, {"logisticregression__tol": [1e-4]}, cv=2), "log-odds", LINEAR),
        (lambda model: FixedThresholdClassifier(model, threshold=0.2), "log-odds", LINEAR),
        (lambda model: CalibratedClassifierCV(model, cv=2), "probability", "exact SHAP"),
    ],
)
def test_a_pipeline_fitted_on_the_whole_export_has_only_the_inputs_that_it_uses(wrapped, unit, method, monkeypatch):
    monkeypatch.setattr(black_box, "BACKGROUND_ROWS", 2)
    table = gappy_patients(100)
    model = wrapped(make_pipeline(preparation(), LogisticRegression())).fit(table, table.event)
    case = audited(table, model)
    assert sorted(case.study.models["m"].features) == sorted(FEATURES)
    assert_same_risks(case, model.predict_proba(table)[:, 1])
    assert_adds_up(case, unit, method)


def test_a_resampler_is_no_part_of_the_fitted_pipeline():
    class Resampler:
        def fit_resample(self, inputs, outcome):
            return inputs, outcome

    model = fitted(gappy_patients(100), preparation(), LogisticRegression())
    assert steps_of(Pipeline([model.steps[0], ("more", Resampler()), model.steps[1]])) == list(model)


def test_editing_a_table_does_not_change_the_report():
    tables = audited(patients(100), scores="score")
    edited, before = tables["metrics"], tables["metrics"].copy()
    edited["estimate"] *= 100
    edited.loc[0, "n"] = 1
    pd.testing.assert_frame_equal(tables["metrics"], before)


def test_a_function_is_a_model():
    table = patients(100)
    case = audited(table, lambda rows: rows.age / 200 + 0.2 * (rows.ward == "Cardiac"), features=["ward", "age"])
    assert_same_risks(case, table.age / 200 + 0.2 * (table.ward == "Cardiac"))
    assert_adds_up(case, "probability", "exact SHAP")


def test_rows_that_a_function_drops_are_unscored():
    table = gappy_patients(100)
    assert_same_risks(audited(table, lambda rows: rows.dropna().lab / 20, features=["lab"]), table.lab / 20)


def test_classes_that_are_numbered_unlike_the_outcome_are_refused():
    table = patients(100).assign(event=lambda t: t.age % 3 + 1)
    model = XGBClassifier(n_estimators=2, n_jobs=1).fit(table[NUMBERS], table.event - 1)
    with pytest.raises(generator.InputError, match=r"classes are `0`, `1`.* holds `1`, `2`.*own codes"):
        audited(table, model, sections={"outcomes": {"event": {"positive": [1]}}})


@pytest.mark.parametrize(("key", "value"), [("models", LogisticRegression()), ("jobs", -1)])
def test_a_wrong_argument_is_named(key, value):
    with pytest.raises(generator.InputError, match=f"`{key}` should be"):
        generator.audit(study(), data=patients(50), **{key: value})


@pytest.mark.parametrize(
    ("labels", "positive", "columns"),
    [(["well", "died"], ["died"], [0]), (["no", "yes"], None, [1]), (["NO", "<30", ">30"], ["<30", ">30"], [0, 1])],
)
def test_the_positive_class_comes_from_the_classes(labels, positive, columns):
    table = patients(200)
    table["event"] = np.array(labels)[(table.event * (1 + table.age % (len(labels) - 1))).astype(int)]
    model = LogisticRegression(max_iter=1000).fit(table[NUMBERS].to_numpy(), table.event)
    outcomes = {"outcomes": {"event": {"positive": positive} if positive else {}}}
    case = audited(table, model, features=NUMBERS, sections=outcomes)
    assert_same_risks(case, model.predict_proba(table[NUMBERS].to_numpy())[:, columns].sum(axis=1))
    assert_adds_up(case, *(("log-odds", LINEAR) if len(labels) == 2 else ("probability", "exact SHAP")))
    assert "onnx_checks" in case


def test_a_column_in_another_letter_case_is_still_the_audited_attribute():
    table = patients(100).rename(columns={"race": "Race", "id": "ID"})
    model = fitted(table, OneHotEncoder(), LogisticRegression(), features=["Race"])
    for settings in ({}, {"features": ["race"]}):
        case = audited(table, model, **settings)
        assert_same_risks(case, model.predict_proba(table[["Race"]])[:, 1])
        assert "race" in set(case["swaps"].attribute)


def test_rows_that_the_model_rejects_are_unscored():
    table = gappy_patients()
    table.loc[::17, "race"] = np.nan
    table.loc[1, "visits"] = -5
    accepted = table.lab.notna() & table.race.notna() & (table.race != "Asian") & (table.visits >= 0)
    steps = (OneHotEncoder(), ["race"]), (make_pipeline(SimpleImputer(), FunctionTransformer(np.log1p)), ["visits"])
    model = fitted(table[accepted], make_column_transformer(*steps, ("passthrough", ["lab"])), LogisticRegression())
    case = audited(table, model)
    expected = pd.Series(model.predict_proba(table[accepted])[:, 1], table.index[accepted]).reindex(table.index)
    assert_same_risks(case, expected)
    assert case["row_counts"].set_index("step").n["no_score"] == (~accepted).sum()
    assert case["contributions"].baseline.notna().tolist() == accepted.tolist()
    assert set(case["swaps"].group) == {"White", "Black", "Hispanic", "reference"}


def test_what_is_not_a_risk_model_of_these_columns_is_refused():
    table = patients(100)
    named, bare = (LogisticRegression().fit(inputs, table.event) for inputs in (table[NUMBERS], table[NUMBERS].values))
    three = LogisticRegression().fit(table[["lab"]], table.age % 3)
    for model, settings, message in [
        (LinearRegression(), {}, "no `predict_proba`"),
        (LogisticRegression(), {}, "not fitted"),
        (bare, {}, "does not name its inputs"),
        (bare, {"features": ["age"]}, "takes 3 columns, not 1"),
        (bare, {"features": ["age", "lab", "sex"]}, "cannot score any"),
        (named, {"features": ["age", "lab", "sex"]}, "needs `visits` and does not take `sex`"),
        (three, {}, "outcomes.event.positive"),
    ]:
        with pytest.raises(generator.InputError, match=message):
            audited(table, model, **settings)


def test_a_step_that_rejects_made_up_rows_with_its_own_error_is_explained_as_a_black_box():
    class NotAPatient(Exception):
        pass

    def check(rows):
        if (rows.age != rows.age_again).any():
            raise NotAPatient
        return rows

    table = gappy_patients().assign(age_again=lambda own: own.age)
    model = fitted(table, FunctionTransformer(check), LogisticRegression(), features=["age", "age_again"])
    predictor = audited(table, model).primary.predictor
    typical = table[["age", "age_again"]].to_numpy(float)
    assert [explainer.method for explainer in predictor.explainers(typical)] == ["exact SHAP"]
