"""A supplied model gets each value as it knows it. The answer is its own `predict_proba`, on its author's reading."""

from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder

import generator
from generator.cohort import originals
from tests.cohorts import patients, study
from tests.models.kinds import fitted, unsaved

ENCODER = OneHotEncoder(handle_unknown="ignore")
FILLED = FunctionTransformer(lambda rows: rows.fillna("not known"))
RECODED = FunctionTransformer(lambda rows: rows.map({"A": "a", "B": "other"}.get), feature_names_out="one-to-one")
AS_TEXT = {"dtype": {"code": "str"}, "keep_default_na": False, "na_values": [""]}
# What the export holds, how its author read it, and the steps before the encoder.
EXPORTS = {
    "a word that pandas blanks": (["None", ">7", ">8", None], {}, []),
    "the same, imputed": (["NA", "A", "A", "B"], {}, [SimpleImputer(strategy="most_frequent")]),
    "the same, in a function": (["N/A", "A", "B"], {}, [FILLED]),
    "that word as a value": (["None", "Mild", None], AS_TEXT, []),
    "that value, in a function": (["None", "Mild", None], AS_TEXT, [FILLED]),
    "a marker beside gaps": (["?", "A", "B", None], {}, []),
    "a marker beside imputed gaps": (["?", "A", "B", None], {}, [SimpleImputer(strategy="constant")]),
    "an imputed marker": (["?", "A", "A", "B"], {}, [SimpleImputer(strategy="most_frequent", missing_values="?")]),
    "a blanked marker": (["?", "A", "B"], {"na_values": "?"}, []),
    "codes as numbers": (["01", "02", "10", None], {}, []),
    "codes as text": (["01", "1", "10"], AS_TEXT, []),
    "codes with decimals": (["250.1", "250.10", "401", "?"], AS_TEXT, []),
    "a numeric marker": (["1", "2", "-9", None], {}, []),
    "percentages": (["10%", "20%", "40%"], {}, []),
    "near spellings": (["Med", "Med.", "med", "Surg"], {}, []),
    "padding": (["A  ", "B  ", None], {}, [FILLED]),
    "recoding": (["A", "B", "C"], {}, [RECODED]),
}


def export_of(folder, values, **reading):
    table = patients(120)
    table["code"] = np.resize(np.array(values, dtype=object), len(table))
    table[::-1].to_csv(folder / "export.csv", index=False)
    return pd.read_csv(folder / "export.csv", **reading)[::-1]


def audited_both_ways(folder, table, model, **own):
    settings = study(own, data={"path": folder / "export.csv", "missing": ["?", -9]})
    return [generator.audit(settings, data=data, models={"m": model}).tables.primary for data in (None, table)]


@pytest.mark.parametrize("kind", EXPORTS)
def test_a_pipeline_gives_its_own_risks_from_a_file_as_from_a_frame(tmp_path, kind):
    values, reading, steps = EXPORTS[kind]
    table = export_of(tmp_path, values, **reading)
    model = fitted(table, *steps, ENCODER, LogisticRegression(), features=["code"])
    for audited in audited_both_ways(tmp_path, table, model):
        assert audited.scores == pytest.approx(model.predict_proba(table[["code"]])[:, 1])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_true_and_false_reach_a_function_as_truths(tmp_path, suffix):
    table = patients(120).assign(smoker=lambda rows: rows.lab > 5)
    getattr(table, f"to_{suffix[1:]}")(path := tmp_path / f"export{suffix}", index=False)
    settings = study({"features": ["smoker"]}, data={"path": path})
    audited = generator.audit(settings, models={"m": lambda rows: np.where(~rows.smoker, 0.1, 0.6)}).tables.primary
    assert audited.scores.tolist() == np.where(table.smoker, 0.6, 0.1).tolist()


def test_lengths_of_time_reach_a_function_as_they_are():
    table = patients(120).assign(stay=lambda rows: pd.to_timedelta(rows.visits, "D"))
    audited = generator.audit(
        study({"features": ["stay"]}), data=table, models={"m": lambda rows: rows.stay.dt.days / 50}
    )
    assert audited.tables.primary.scores.tolist() == (table.visits / 50).tolist()


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1, min_data_per_group=5, min_child_samples=5),
        xgboost.XGBClassifier(n_estimators=4, n_jobs=1, enable_categorical=True),
        CalibratedClassifierCV(xgboost.XGBClassifier(n_estimators=4, n_jobs=1, enable_categorical=True), cv=2),
        HistGradientBoostingClassifier(max_iter=4),
    ],
    ids=lambda model: type(model).__name__,
)
def test_boosting_gets_its_own_categories_from_a_file(tmp_path, model):
    table = export_of(tmp_path, ["None", ">8", ">7"])
    table = table.astype({"code": pd.CategoricalDtype([">8", ">7"]), "visits": int}).astype({"visits": "category"})
    inputs = table[["code", "lab", "visits"]]
    model.fit(inputs, table.event)
    categories = unsaved(inputs) if "XGB" in repr(model) else {}
    for audited in audited_both_ways(tmp_path, table, model, categories=categories):
        assert audited.scores == pytest.approx(model.predict_proba(inputs)[:, 1])


def test_an_encoders_codes_are_not_offered_as_categories(tmp_path):
    table = export_of(tmp_path, ["A", "B"])
    encoded = make_column_transformer((OrdinalEncoder(), ["code"]))
    model = fitted(
        table, encoded, HistGradientBoostingClassifier(max_iter=2, categorical_features=[0]), features=["code"]
    )
    assert [own.inputs[0].categories for own in audited_both_ways(tmp_path, table, model)] == [("A", "B")] * 2


def test_decimals_from_a_database_are_numbers(tmp_path):
    table = export_of(tmp_path, ["1.5", "2.25", "7"], converters={"code": Decimal})
    model = fitted(table, LogisticRegression(), features=["code"])
    for audited in audited_both_ways(tmp_path, table, model):
        assert audited.inputs[0].categories is None
        assert audited.scores == pytest.approx(model.predict_proba(table[["code"]])[:, 1])


@pytest.mark.parametrize("most_codes", [10, 5_000])
@pytest.mark.parametrize(("missing", "file"), [([-999, "?"], "t.csv"), (["-999"], "t.parquet"), ([-999], "t.xlsx")])
def test_a_saved_model_gets_the_exports_code_for_not_recorded(tmp_path, monkeypatch, missing, file, most_codes):
    monkeypatch.setattr(originals, "MOST_CODES", most_codes)
    table = patients(200)
    table.loc[(table.event == 1) & (table.index % 2 == 0), "lab"] = -999
    table.loc[::9, "lab"] = np.nan
    model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(table[["lab", "visits"]], table.event)
    model.save_model(tmp_path / "model.json")
    write = {"t.csv": pd.DataFrame.to_csv, "t.parquet": pd.DataFrame.to_parquet, "t.xlsx": pd.DataFrame.to_excel}[file]
    write(table[::-1], tmp_path / file, index=False)
    saved = {"file": tmp_path / "model.json", "missing": "none"}
    settings = study(saved, data={"path": tmp_path / file, "missing": missing})
    own = model.predict_proba(table[["lab", "visits"]])[:, 1]
    for data in (None, table):
        assert generator.audit(settings, data=data)._context.primary.scores == pytest.approx(own)


def test_a_function_is_given_percentages_as_text_or_as_numbers_only_once_the_study_says_which(tmp_path):
    table = patients(300).assign(burnt=["10%", "20%", "40%"] * 100)
    table.to_csv(tmp_path / "rows.csv", index=False)

    def scores(risks, **column):
        models = {"m": {"outcome": "event", "features": ["burnt"]}}
        settings = study(models=models, data={"path": tmp_path / "rows.csv"}, columns={"burnt": column})
        model = {"m": lambda rows: rows.burnt.map(risks).astype(float).fillna(0.4).to_numpy()}
        return generator.audit(settings, models=model, jobs=1).tables.models["m"].scores[:3].tolist()

    assert scores({"10%": 0.1, "20%": 0.2}, kind="category") == [0.1, 0.2, 0.4]
    assert scores({10: 0.1, 20: 0.2}, kind="number") == [0.1, 0.2, 0.4]
    with pytest.raises(generator.InputError, match=r"columns\.burnt\.kind"):
        scores({"10%": 0.1, "20%": 0.2})
