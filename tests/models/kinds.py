"""Patients with gaps in their records, and models of them as users make them."""

import numpy as np
import pytest
import xgboost
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import generator
from tests.cohorts import FEATURES, patients, study

NUMBERS, CATEGORIES = ["age", "visits", "lab"], ["race", "sex", "ward"]
XGBOOST = tuple(map(int, xgboost.__version__.split(".")[:2]))
# Saved models outlive the ways of training that XGBoost retires.
RETIRED_BY_XGBOOST = pytest.mark.filterwarnings("ignore:(?s).*WARNING.* deprecated:UserWarning")


def gappy_patients(size=300):
    table = patients(size)
    table.loc[3::7, "lab"] = np.nan
    table.loc[5::11, "ward"] = np.nan
    return table


def preparation(**options):
    return make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
        **options,
    )


def fitted(table, *steps, features=FEATURES):
    return make_pipeline(*steps).fit(table[features], table.event)


def audited(table, model=None, *, sections=None, **settings):
    """The tables of an audit of a fitted `model`, or of the one that `settings` describe."""
    settings = study(settings, **{"trust": {"uncertainty": "percentile"}, **(sections or {})})
    return generator.audit(settings, data=table, models=None if model is None else {"m": model}, jobs=1).tables


def assert_adds_up(case, unit, method):
    table = case["contributions"]
    totals = table.drop(columns=["id", "model", "unit"]).sum(axis=1, skipna=False)
    assert (set(table.unit), set(case["importance"].method)) == ({unit}, {method})
    np.testing.assert_allclose(expit(totals) if unit == "log-odds" else totals, case.primary.scores, atol=1e-5)


def converter():
    """skl2onnx, which cannot be imported beside a scikit-learn that is newer than itself."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


def to_onnx(*arguments, **options):
    return converter().to_onnx(*arguments, **options)


def from_file(table, folder, model=None, **settings):
    """As `audited`, but through a CSV file, which has none of the table's types."""
    table.to_csv(folder / "export.csv", index=False)
    sections = {"data": {"path": folder / "export.csv"}} | settings.pop("sections", {})
    return audited(None, model, sections=sections, **settings)


def assert_gives(case, risks, within=1e-7):
    np.testing.assert_allclose(case.primary.scores, risks, rtol=0, atol=within)


def why_no_form(case):
    return case["limitations"].set_index("feature").reason["What-if form"]


def unsaved(inputs):
    """The setting `categories` for these inputs, which a model needs if the installed XGBoost saves none."""
    columns = inputs.select_dtypes("category") if XGBOOST < (3, 1) else {}
    return {name: column.cat.categories.tolist() for name, column in columns.items()}
