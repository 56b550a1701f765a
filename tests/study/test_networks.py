"""The settings of the networks. None of this needs PyTorch."""

import subprocess
import sys

import pytest
from sklearn.linear_model import LogisticRegression

import generator
from generator.errors import InputError
from generator.sources import synthetic
from generator.sources.access_gap import read_access_gap
from generator.study.loading import load_study
from tests.cohorts import patients, study

NETWORK = {"train": "network", "features": ["age"], "driver": {"column": "cause"}}
GIVEAWAY = "`cause` is the driver, which is recorded only after the outcome"


@pytest.mark.parametrize(
    ("model", "sections", "message"),
    [
        ({"features": ["age", "cause"]}, {}, f"models.m.features: {GIVEAWAY}"),
        ({"features": ["age", "Cause "]}, {}, "is the driver"),
        ({}, {"groups": {"cause": {}}}, f"groups: {GIVEAWAY}"),
        ({}, {"hidden_groups": {"columns": "cause"}}, f"hidden_groups.columns: {GIVEAWAY}"),
        ({"train": "xgboost"}, {}, 'models.m.driver: only `train = "network"`'),
        ({"driver": {"column": "cause", "by": "rase"}}, {}, "models.m.driver.by: .* did you mean `race`"),
        ({"params": {"unit": 8}}, {}, "params.unit: network has no such setting; did you mean `units`"),
        ({"params": {"dropout": 1.5}}, {}, "params.dropout: `1.5` should be less than 1"),
    ],
)
def test_mistakes_are_named(model, sections, message):
    with pytest.raises(InputError, match=message):
        load_study(study(NETWORK | model, **sections), has_data=True)


def test_a_fitted_model_that_names_its_own_inputs_cannot_take_the_driver():
    table = patients(200).assign(cause=lambda own: own.event)
    settings = study(NETWORK)
    settings["models"]["own"] = {"outcome": "event"}
    with pytest.raises(InputError, match=f"models.own.features: {GIVEAWAY}"):
        generator.audit(settings, data=table, models={"own": LogisticRegression().fit(table[["cause"]], table.event)})


def test_without_pytorch_the_install_command_is_given_before_any_data_is_read(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"models\.m\.train: `network` needs PyTorch.*pip install torch"):
        generator.audit(study(NETWORK, data={"path": "not there.csv"}))


def test_only_the_networks_own_modules_import_pytorch():
    program = """
import importlib, pkgutil, sys, generator
need_an_extra = ("generator.models.neural.", "generator.cluster", "generator.federated.")
for module in pkgutil.walk_packages(generator.__path__, "generator."):
    if not module.name.startswith((*need_an_extra, "generator.__main__")):
        importlib.import_module(module.name)
import generator.models.neural.assembly
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_simulated_drivers_change_no_other_column_and_belong_to_readmitted_patients(monkeypatch):
    table = synthetic.simulate_cohort(3000, 0, read_access_gap(None))
    monkeypatch.setattr(synthetic, "_with_drivers", lambda table, random: table)
    assert table.drop(columns=["driver", "hospital_type"]).equals(
        synthetic.simulate_cohort(3000, 0, read_access_gap(None))
    )
    labelled = table.driver.notna().groupby(table.readmitted).mean()
    assert labelled.tolist() == pytest.approx([0, synthetic.REVIEWED], abs=0.03)
