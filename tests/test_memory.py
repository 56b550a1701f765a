import gc

import numpy as np
import pandas as pd
import pytest

import generator
from generator import memory
from generator.audits.common import context
from tests.cohorts import FEATURES, demo_study, patients, study


def test_an_array_in_a_file_keeps_its_values_when_memory_is_released_and_goes_with_its_last_view():
    before, values = len(memory._FILES), np.random.default_rng(0).random((3, 5000), np.float32)
    array = memory.array_in_file(values.shape, np.float32)
    assert not array.any()
    array[:] = values
    row = array[1]
    del array

    memory.release_memory()

    assert np.array_equal(row, values[1])
    del row
    gc.collect()
    assert len(memory._FILES) <= before


def test_a_study_that_counts_as_very_large_gives_the_same_tables(monkeypatch):
    settings = demo_study(600, trust={"uncertainty": "percentile"})
    names = ("counterfactuals", "predictions", "trust_signals", "remedy_predictions")
    usual = generator.audit(settings, jobs=1).tables
    expected, before = {name: usual[name] for name in names}, set(memory._FILES)
    monkeypatch.setattr(context, "MANY_CELLS", 0)

    tables = generator.audit(settings, jobs=1).tables

    for name in names:
        pd.testing.assert_frame_equal(tables[name], expected[name], check_exact=True)
    assert set(memory._FILES) - before


@pytest.mark.parametrize("uncertainty", ["refits", "percentile"])
def test_a_very_large_study_refits_before_any_audit_and_gets_the_same_grades(monkeypatch, uncertainty):
    model = {"train": "logistic", "features": FEATURES}
    settings = study(model, trust={"uncertainty": uncertainty, "refits": 20}, site={"pages": ["population"]})
    expected, steps = generator.audit(settings, data=patients(600), jobs=1).tables["trust_signals"], []
    monkeypatch.setattr(context, "MANY_CELLS", 0)
    tables = generator.audit(settings, data=patients(600), jobs=1, progress=steps.append).tables
    steps.clear()

    grades = tables.for_site()["trust_signals"]

    assert (steps[0] == "Refitting the model") == (uncertainty == "refits")
    pd.testing.assert_frame_equal(grades, expected, check_exact=True)
