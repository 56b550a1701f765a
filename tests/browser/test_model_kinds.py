"""The what-if form gives Python's risk for every kind of model."""

import numpy as np
import onnx
import onnx.parser
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import generator
from tests.cohorts import FEATURES, study
from tests.models.kinds import CATEGORIES, NUMBERS, fitted, gappy_patients, preparation, to_onnx

GIVES = "risk => Math.abs(document.querySelector('#what-if output').dataset.risk - risk) < 1e-5"


def onnx_with_strings(table, folder):
    inputs = table.astype({"visits": int, "lab": "float32", "ward": object})[["ward", "lab", "visits"]]
    steps = (
        (OneHotEncoder(handle_unknown="ignore"), ["ward"]),
        (SimpleImputer(), ["lab"]),
        (OneHotEncoder(), ["visits"]),
    )
    model = fitted(table.assign(**inputs), make_column_transformer(*steps), LogisticRegression(), features=list(inputs))
    onnx.save(to_onnx(model, inputs[:1]), folder / "model.onnx")
    return {"file": folder / "model.onnx"}, None


def onnx_of_the_newest_versions(table, folder):
    graph = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]> risk (float[N, 1] lab) => (float[N, 1] p) <float[1] w = {0.1}> {
            gap = IsNaN(lab)
            filled = Where(gap, w, lab)
            margin = Mul(filled, w)
            p = Sigmoid(margin)
        }""")
    graph.ir_version, graph.opset_import[0].version = onnx.IR_VERSION, onnx.defs.onnx_opset_version()
    onnx.save(graph, folder / "model.onnx")
    return {"file": folder / "model.onnx", "features": ["lab"]}, None


def lightgbm_file(table, folder):
    inputs = table[FEATURES].astype(dict.fromkeys(CATEGORIES, "category"))
    model = LGBMClassifier(n_estimators=9, min_child_samples=5, min_data_per_group=5, n_jobs=1, verbose=-1)
    model.fit(inputs, table.event).booster_.save_model(folder / "model.txt")
    return {"file": folder / "model.txt"}, None


def catboost_pipeline(table, folder):
    filled = (SimpleImputer(strategy="constant", fill_value="none"), CATEGORIES), ("passthrough", NUMBERS)
    model = CatBoostClassifier(30, cat_features=[0, 1, 2], verbose=0, thread_count=1, allow_writing_files=False)
    return {}, {"m": fitted(table, make_column_transformer(*filled), model)}


KINDS = {
    "lightgbm": lightgbm_file,
    "catboost": catboost_pipeline,
    "newest onnx": onnx_of_the_newest_versions,
    "logistic": lambda table, folder: ({"train": "logistic", "features": FEATURES}, None),
    "forest": lambda table, folder: (
        {"train": "forest", "features": FEATURES, "params": {"n_estimators": 5, "min_samples_leaf": 2}},
        None,
    ),
    "pipeline": lambda table, folder: (
        {},
        {"m": fitted(table, preparation(), XGBClassifier(n_estimators=9, n_jobs=1))},
    ),
    "onnx": onnx_with_strings,
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_form_reproduces_pythons_risk(visit, tmp_path, kind):
    table = gappy_patients(200)
    settings, models = KINDS[kind](table, tmp_path)
    sections = {"site": {"pages": ["patients"], "patients": 1}, "trust": {"uncertainty": "percentile"}}
    report = generator.audit(study(settings, **sections), data=table, models=models, jobs=1)
    report.write(tmp_path / "site")
    model, pages = report.tables.primary, report.tables["predictions"].page
    [row] = np.flatnonzero(pages != "")
    names, values = [feature.name for feature in model.inputs], model.matrix[[row]].copy()
    page = visit((tmp_path / "site" / pages[row]).as_uri())
    controls = page.locator("#what-if input, #what-if select")

    controls.first.focus()
    page.wait_for_function(GIVES, arg=model.scores[row])
    for name, value in [("lab", 7.25), ("ward", 0), ("lab", np.nan), ("ward", np.nan)]:
        if name not in names:
            continue
        control, typed = controls.nth(names.index(name)), "" if np.isnan(value) else str(value)
        control.select_option(value=typed) if name == "ward" else control.fill(typed)
        values[0, names.index(name)] = value
        page.wait_for_function(GIVES, arg=model.predictor.predict(values)[0])
    if kind == "onnx":
        controls.nth(names.index("visits")).evaluate("e => { e.value = ''; e.form.dispatchEvent(new Event('input')) }")
        page.wait_for_selector("text=gives no score for these inputs")
