"""Each learner builds a whole site from a file. scripts/check_build.py runs this in environments of other versions."""

import typing

import numpy as np
import pandas as pd
import pytest

import generator
from generator.study.model_settings import NETWORKS, Model
from tests.cohorts import FEATURES, patients, study
from tests.neural.charts import charts, lstm_study

LEARNERS = typing.get_args(typing.get_args(Model.model_fields["train"].annotation)[0])


def export_study(folder, learner):
    table = patients(1200)
    table["discharged"] = pd.date_range("2023-01-01", periods=len(table), freq="12h").strftime("%d/%m/%Y %H:%M")
    table.loc[::9, ["race", "ward", "lab"]] = np.nan
    table.replace({"Asian": "Māori"}).to_csv(folder / "stays.csv", index=False)
    data = {"path": folder / "stays.csv", "time": "discharged", "sensitivity": "confidential"}
    return study({"train": learner, "features": FEATURES}, data=data)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learner_builds_a_site_with_a_working_copy_of_its_model(tmp_path, learner):
    if learner in NETWORKS:
        pytest.importorskip("torch")
    settings = lstm_study(tmp_path / "charts", *charts()) if learner == "lstm" else export_study(tmp_path, learner)
    report = generator.audit(settings, jobs=2)
    written = report.write(tmp_path / "site")

    assert report.tables["metrics"].query("metric == 'auroc'")["estimate"].iloc[0] > 0.65
    for folder in written.folders.values():
        assert generator.verify(folder).passed
        assert next(folder.rglob("*.pdf")).read_bytes().startswith(b"%PDF")
    if learner != "lstm":
        assert set(report.tables["groups"].query("attribute == 'race'")["group"]) >= {"Māori", "Missing"}
        assert (tmp_path / "site-restricted/assets/onnxruntime-wasm.js").exists()
