"""Saved models. The answer is always what the model gave before it was saved."""

import pickle

import joblib
import numpy as np
import onnx
import onnx.parser
import pandas as pd
import pytest
import skops.io
import xgboost
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import generator
from generator.models.explain import black_box
from generator.models.onnx.runtime import runtime_errors, session_of
from tests.cohorts import FEATURES, patients, study
from tests.models.kinds import (
    NUMBERS,
    RETIRED_BY_XGBOOST,
    XGBOOST,
    assert_adds_up,
    audited,
    fitted,
    gappy_patients,
    preparation,
    to_onnx,
    unsaved,
    why_no_form,
)

pytestmark = RETIRED_BY_XGBOOST
OWN_ORDER = {
    "race": pd.CategoricalDtype(["White", "Other", "Hispanic", "Black", "Asian"]),
    "sex": pd.CategoricalDtype(["Male", "Female"]),
    "ward": pd.CategoricalDtype(["Surgical", "Cardiac", "Medical"]),
    "visits": "int64",
}


@pytest.mark.parametrize(
    ("suffix", "params"),
    [
        (".json", {"early_stopping_rounds": 3, "learning_rate": 0.5, "n_estimators": 40}),
        (".ubj", {"base_score": 0.1}),
        (".json", {"booster": "dart", "rate_drop": 0.4}),
        (".json", {"gamma": 1e9}),
        (".json", {"num_parallel_tree": 2, "max_cat_to_onehot": 9}),
    ],
)
def test_xgboost_with_native_categories_agrees_with_itself_everywhere(tmp_path, suffix, params):
    table = gappy_patients()
    inputs = table[FEATURES].astype(OWN_ORDER)
    model = xgboost.XGBClassifier(**{"n_estimators": 8, "enable_categorical": True, "n_jobs": 1, **params})
    model.fit(inputs[:200], table.event[:200], eval_set=[(inputs[200:], table.event[200:])], verbose=False)
    model.save_model(tmp_path / f"model{suffix}")
    case = audited(
        table.assign(ward=table.ward.str.lower()), file=tmp_path / f"model{suffix}", categories=unsaved(inputs)
    )
    assert case.primary.scores.tolist() == model.predict_proba(inputs)[:, 1].tolist()
    assert case.primary.inputs[1].categories == tuple(OWN_ORDER["race"].categories)
    assert_adds_up(case, "log-odds", "exact tree SHAP")
    assert case["onnx_checks"].largest_difference.item() < 1e-5


@pytest.mark.skipif(XGBOOST < (3, 1), reason="it saves no categories")
def test_xgboost_categories_may_have_accents(tmp_path):
    table, path = patients(200), tmp_path / "model.json"

    def saved(**names):
        renamed = table.assign(race=table.race.replace(names))
        inputs = renamed[["race", "lab"]].astype({"race": "category"})
        model = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True, n_jobs=1).fit(inputs, table.event)
        model.save_model(path)
        return renamed, model.predict_proba(inputs)[:, 1].tolist()

    renamed, expected = saved(Asian="Māori", Black="Métis")
    case = audited(renamed, file=path)
    assert case.primary.scores.tolist() == expected
    assert_adds_up(case, "log-odds", "exact tree SHAP")
    renamed, expected = saved(Asian="一一", Black="二二", Hispanic="四四")
    assert audited(renamed.astype({"race": "category"}), file=path).primary.scores.tolist() == expected
    if XGBOOST >= (3, 4):
        assert audited(renamed, file=path).primary.scores.tolist() == expected
        return
    with pytest.raises(generator.InputError, match="only part of the names"):
        audited(renamed, file=path)
    listed = {"race": sorted(set(renamed.race))}
    assert audited(renamed, file=path, categories=listed).primary.scores.tolist() == expected


def test_a_category_that_xgboost_never_saw_is_unscored(tmp_path):
    table = patients(200).assign(visits=lambda t: t.visits.astype(int))
    seen = table[table.race != "Asian"]
    inputs = seen[["race", "visits"]].astype("category")
    model = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True, n_jobs=1).fit(inputs, seen.event)
    model.save_model(tmp_path / "model.json")
    expected = pd.Series(model.predict_proba(inputs)[:, 1], seen.index).reindex(table.index)
    case = audited(table, file=tmp_path / "model.json", categories=unsaved(inputs))
    np.testing.assert_array_equal(case.primary.scores, expected)


@pytest.mark.parametrize(
    ("params", "method"),
    [
        ({"objective": "binary:logistic"}, "exact tree SHAP"),
        ({"objective": "reg:logistic"}, "exact tree SHAP"),
        ({"objective": "binary:logistic", "booster": "gblinear"}, "exact linear SHAP"),
    ],
)
def test_a_booster_without_names_takes_the_listed_features(tmp_path, params, method):
    table = gappy_patients()
    kinds = None if "booster" in params else ["q", "c", "q"]
    rows = xgboost.DMatrix(table[NUMBERS].to_numpy(), table.event, feature_types=kinds, enable_categorical=True)
    booster = xgboost.train({"nthread": 1, **params}, rows, 5)
    booster.save_model(tmp_path / "model.json")
    case = audited(table, file=tmp_path / "model.json", features=NUMBERS)
    np.testing.assert_allclose(case.primary.scores, booster.predict(rows), atol=1e-7)
    assert_adds_up(case, "log-odds", method)
    assert "onnx_checks" in case
    if kinds:
        with pytest.raises(generator.InputError, match=r"`ward` holds text.*only by number"):
            audited(table, file=tmp_path / "model.json", features=["age", "ward", "lab"])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"objective": "reg:squarederror"}, "does not give a risk"),
        ({"objective": "multi:softprob", "num_class": 3}, "classes"),
    ],
)
def test_xgboost_that_gives_no_single_risk_is_refused(tmp_path, params, message):
    table = patients(100)
    xgboost.train({"nthread": 1, **params}, xgboost.DMatrix(table[NUMBERS], table.age % 3), 2).save_model(
        tmp_path / "m.json"
    )
    with pytest.raises(generator.InputError, match=message):
        audited(table, file=tmp_path / "m.json")


@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_with_one_matrix(tmp_path, zipmap):
    table = gappy_patients(100)
    complete = table.dropna(subset="lab")
    inputs = complete[NUMBERS].to_numpy(np.float32)
    model = LogisticRegression(max_iter=1000).fit(inputs, np.where(complete.event, "died", "well"))
    onnx.save(to_onnx(model, inputs[:1], options={"zipmap": zipmap}), tmp_path / "model.onnx")
    table["event"] = np.where(table.event, "died", "well")
    options = {"file": tmp_path / "model.onnx", "sections": {"outcomes": {"event": {"positive": ["died"]}}}}
    case = audited(table, features=NUMBERS, **options)
    expected = pd.Series(model.predict_proba(inputs)[:, 0], complete.index).reindex(table.index)
    np.testing.assert_allclose(case.primary.scores, expected, atol=1e-6)
    assert_adds_up(case, "probability", "exact SHAP")
    with pytest.raises(generator.InputError, match="`sex` holds text"):
        audited(table, features=["age", "sex", "lab"], **options)


def test_onnx_with_an_input_for_each_column(tmp_path, monkeypatch):
    monkeypatch.setattr(black_box, "BACKGROUND_ROWS", 4)
    table = gappy_patients().astype({"visits": int, "age": "float32"}).rename(columns={"ward": "the ward"})
    features = ["the ward", "age", "visits", "race"]
    steps = (OneHotEncoder(handle_unknown="ignore"), ["race", "the ward"]), (OneHotEncoder(), ["visits"])
    prepare = make_column_transformer(*steps, (StandardScaler(), ["age"]))
    model = fitted(table, prepare, LogisticRegression(), features=features)
    onnx.save(to_onnx(model, table[features][:1].astype({"race": object, "the ward": object})), tmp_path / "model.onnx")
    table.assign(race=table.race.str.upper()).to_csv(tmp_path / "export.csv", index=False)
    settings = study(
        {"file": tmp_path / "model.onnx", "features": features[::-1]}, data={"path": tmp_path / "export.csv"}
    )
    case = generator.audit(settings).tables
    np.testing.assert_allclose(case.primary.scores, model.predict_proba(table[features])[:, 1], atol=1e-6)
    assert_adds_up(case, "probability", "exact SHAP")


def test_onnx_that_is_no_risk_or_has_external_data_is_refused(tmp_path):
    table = patients(100)
    inputs = table[NUMBERS].to_numpy()
    graph = to_onnx(LinearRegression().fit(inputs, table.age), inputs[:1])
    onnx.save(graph, tmp_path / "model.onnx")
    with pytest.raises(generator.InputError, match="not a probability"):
        audited(table, file=tmp_path / "model.onnx", features=NUMBERS)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(9), "weights"))
    onnx.save(graph, tmp_path / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    with pytest.raises(generator.InputError, match="other files"):
        audited(table, file=tmp_path / "model.onnx", features=NUMBERS)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(2),
        GradientBoostingClassifier(n_estimators=2),
        HistGradientBoostingClassifier(max_iter=2),
        xgboost.XGBClassifier(n_estimators=2, n_jobs=1),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_skops_pipeline_loads(tmp_path, estimator):
    table = gappy_patients(100)
    model = fitted(table, preparation(), estimator)
    skops.io.dump(model, tmp_path / "model.skops")
    case = audited(table, file=tmp_path / "model.skops")
    np.testing.assert_allclose(case.primary.scores, model.predict_proba(table[FEATURES])[:, 1], rtol=0, atol=1e-12)


def doubled(values):
    return 2 * values


def test_skops_with_unknown_code_or_a_damaged_tree_is_refused(tmp_path):
    table, path = patients(100), tmp_path / "model.skops"
    skops.io.dump(fitted(table, FunctionTransformer(doubled), LogisticRegression(), features=["lab"]), path)
    with pytest.raises(generator.InputError, match=r"untrusted types.*doubled.*generator\.audit"):
        audited(table, file=path)
    forest = fitted(table, RandomForestClassifier(2), features=["lab"])
    forest[-1].estimators_[1].tree_.feature[0] = 1
    skops.io.dump(forest, path)
    with pytest.raises(generator.InputError, match="damaged"):
        audited(table, file=path)


@pytest.mark.parametrize("name", ["model.pkl", "model.joblib", "model.skops", "model.onnx", "model.json", "model"])
@pytest.mark.parametrize("compress", [None, 3, "gzip", "xz"])
def test_a_pickle_is_refused_whatever_it_is_called(tmp_path, name, compress):
    with (tmp_path / name).open("wb") as file:
        pickle.dump({}, file) if compress is None else joblib.dump({}, file, compress=compress)
    with pytest.raises(generator.InputError, match=r"pickle.*skops\.io\.dump"):
        audited(patients(50), file=tmp_path / name)


@pytest.mark.parametrize("name", ["model.json", "model.ubj", "model.onnx", "model.skops", "model.h5"])
@pytest.mark.parametrize("content", [b"", b"not a model", b'{"a": 1}'])
def test_a_file_that_is_no_model_gets_one_plain_message(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(generator.InputError, match=r"^models\.m\.file: [^\n]*$"):
        audited(patients(50), file=tmp_path / name)


def test_onnx_that_only_pythons_runtime_can_run_is_audited_without_a_form(tmp_path):
    # `Cast` changed in this opset, which the browser's runtime does not have yet.
    graph = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 28]> risk (double[N, 1] lab) => (float[N, 1] p) {
            single = Cast <to = 1> (lab)
            p = Sigmoid(single)
        }""")
    try:
        session_of(graph.SerializeToString())
    except runtime_errors():
        pytest.skip("nor has this onnxruntime")
    onnx.save(graph, tmp_path / "model.onnx")
    table = patients(100)
    case = audited(table, file=tmp_path / "model.onnx", features=["lab"])
    np.testing.assert_allclose(case.primary.scores, expit(table.lab), atol=1e-6)
    assert case.primary.export is None and "runtime for browsers lacks" in why_no_form(case)
