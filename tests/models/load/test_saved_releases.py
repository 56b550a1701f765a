"""Files that real releases saved. The answer is what each gave in its own release."""

from functools import cache
from itertools import product

import pandas as pd
import pytest
import sklearn
from scipy.special import expit

import generator
from tests.cohorts import reference_data
from tests.models.kinds import assert_adds_up, assert_gives

RELEASES = ["1.7.6", "2.1.4", "3.4.1"]


@cache
def own_risks():
    return pd.read_csv(reference_data("saved_models/own_risks.csv.gz"), index_col="id")


def audit_of(file, not_recorded=(), **settings):
    folder = reference_data("saved_models")
    study = {
        "data": {"path": folder / "patients.csv", "id": "id", "sensitivity": "open", "missing": list(not_recorded)},
        "groups": {"sex": {}},
        "outcomes": {"y": {}},
        "models": {"m": {"outcome": "y", "file": folder / file, **settings}},
    }
    return generator.audit(study, jobs=1).tables


def assert_own_risks(file, *not_recorded, **settings):
    case = audit_of(file, not_recorded, **settings)
    assert_gives(case, own_risks()[file][case["predictions"].id.astype(int)], within=1e-6)
    assert_adds_up(case, "log-odds", "exact linear SHAP" if "linear" in file else "exact tree SHAP")
    assert case.primary.export is not None


@pytest.mark.parametrize(("release", "kind"), list(product(RELEASES, ["plain", "early", "dart", "linear"])))
def test_xgboost_gives_its_own_risks(release, kind):
    assert_own_risks(f"xgboost-{release}-{kind}.json")


@pytest.mark.parametrize("release", RELEASES)
def test_whole_number_categories_are_never_taken_for_codes(release):
    file = f"xgboost-{release}-intcat.json"
    assert_own_risks(file, categories={"adm": [1, 2, 3, 5, 6]})
    if release == "3.4.1":
        assert_own_risks(file)
    else:
        with pytest.raises(generator.InputError, match=r"models\.m\.categories: .*`adm` only by number"):
            audit_of(file)


@pytest.mark.parametrize(("release", "not_recorded"), list(product(RELEASES, [[], [-999]])))
def test_a_code_for_missing_is_used_where_it_was_saved_and_otherwise_asked_for(release, not_recorded):
    file = f"xgboost-{release}-missing.json"
    assert_own_risks(file, *not_recorded, missing=-999)
    if release == "1.7.6":
        assert_own_risks(file, *not_recorded)
    else:
        with pytest.raises(generator.InputError, match=r"`lab9` holds -999.*`missing = -999`"):
            audit_of(file, not_recorded)


@pytest.mark.parametrize(("release", "kind"), [("1.5.2", "gb"), ("1.5.2", "hgb"), ("1.5.2", "lr"), ("1.7.0", "lr")])
def test_skops_from_another_release_is_refused_with_both_versions(release, kind):
    file = f"sklearn-{release}-{kind}.skops"
    if sklearn.__version__.startswith(release[:-1]):
        case = audit_of(file)
        assert_gives(case, own_risks()[file][case["predictions"].id.astype(int)], within=1e-6)
    else:
        with pytest.raises(generator.InputError, match=f"scikit-learn {release}.* {sklearn.__version__}"):
            audit_of(file)


def test_onnx_of_a_new_ir_version_gets_a_form():
    case = audit_of("ir14.onnx", features=["age", "adm"])
    table = case.cohort.table
    assert_gives(case, expit(0.01 * table.age - 0.2 * table.adm), within=1e-6)
    assert case.primary.export is not None
