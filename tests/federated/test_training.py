import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import generator
from generator.errors import InputError
from generator.federated import boosting
from generator.federated.saving import pipeline_of
from tests.federated.hospitals import (
    FEATURES,
    NUMBERS,
    Network,
    hospital,
    joined,
    joined_logistic,
    joined_xgboost,
    tables,
    training,
    write_study,
)


@pytest.fixture(scope="module")
def owns():
    """One hospital has a category of its own, another writes in capitals, and one has many blanks."""
    owns = [own.fillna({"comorbidity_score": 1}) for own in tables()]
    owns[0].loc[:199, "diagnosis"] = "Sickle cell"
    owns[1].loc[:299, "length_of_stay"] = np.nan
    owns[1].loc[100:299, "insurance"] = np.nan
    return owns


def in_capitals(owns):
    return [*owns[:2], owns[2].assign(diagnosis=owns[2].diagnosis.str.upper())]


def audited(folder):
    with (folder / "audit.toml").open("a") as study:
        study.write('[models.shared]\noutcome = "readmitted"\nfile = "shared.skops"\n')
    return generator.audit(folder / "audit.toml").tables


def test_logistic_regression_is_the_fit_on_the_joined_rows_and_each_hospital_can_audit_it(owns, tmp_path):
    network = Network.of(tmp_path, in_capitals(owns), more="params = { C = 0.5 }")
    network.train()
    assert [one.notes for one in network.hospitals.values()] == [[], [], []]

    table = pd.concat(owns, ignore_index=True)
    risks = pd.Series(joined_logistic(joined(owns, "train"), FEATURES, table, C=0.5), table.patient_id.astype(str))
    for at in (1, 2):
        report = audited(tmp_path / f"h{at}")
        scored = report["predictions"].query("model == 'shared'").set_index("id").risk
        assert scored.to_numpy() == pytest.approx(risks[scored.index].to_numpy(), abs=1e-4)
    gains = report["model_differences"].query("model == 'shared' and baseline == 'readmission' and attribute == 'sex'")
    assert set(gains.group) == {"Female", "Male"}


def test_six_small_hospitals_fit_a_category_in_which_none_has_thirteen_cases(tmp_path):
    table = pd.concat(tables(7800), ignore_index=True).fillna({"comorbidity_score": 1})
    owns = [table[at * 1300 : (at + 1) * 1300].copy() for at in range(6)]
    for own in owns:
        own.loc[training(own, 30), ["diagnosis", "readmitted"]] = [["Asthma", int(at < 7)] for at in range(30)]
    network = Network.of(tmp_path, owns)
    model = network.train()
    assert not any(one.notes for one in network.hospitals.values())
    risks = joined_logistic(joined(owns, "train"), FEATURES, table)
    assert logit(pipeline_of(model).predict_proba(table)[:, 1]) == pytest.approx(logit(risks), abs=1e-4)

    study = write_study(tmp_path / "joined", pd.concat(owns), more="params = { tol = 1e-10 }")
    scored = generator.audit(study).tables["predictions"].set_index("id").risk
    table = pd.concat(owns).set_index("patient_id").rename(index=str).loc[scored.index]
    held_out = (table.part == "test").to_numpy()
    assert pipeline_of(model).predict_proba(table)[held_out, 1] == pytest.approx(scored[held_out].to_numpy(), abs=1e-4)


def test_a_category_with_few_cases_in_all_is_fitted_as_the_commonest_and_everyone_is_told(tmp_path):
    owns = tables(4000)
    for own in owns:
        own.loc[training(own, 40), ["sex", "readmitted"]] = [["Planted", int(at < 4)] for at in range(40)]
    network = Network.of(tmp_path, owns, features=["sex"])
    model = network.train()
    [note], commonest = model.notes, model.inputs[0].commonest
    assert f"scores `Planted` as `{commonest}`" in note
    assert all(note in one.notes for one in network.hospitals.values())

    table = joined(owns, "train")
    merged = table.replace("Planted", commonest)
    risks = joined_logistic(merged, ["sex"], merged)
    assert pipeline_of(model).predict_proba(table)[:, 1] == pytest.approx(risks, abs=1e-4)


def test_categories_that_have_enough_cases_only_together_are_fitted_as_one(tmp_path):
    owns = tables(4000)
    for own in owns:
        own.loc[training(own, 60), ["sex", "readmitted"]] = [["ABCD"[at % 4], int(at < 16)] for at in range(60)]
    network = Network.of(tmp_path, owns, features=["sex"])
    model = network.train()
    assert "and blanks alike" in model.notes[0]
    table = joined(owns, "train")
    merged = table.replace({"sex": dict.fromkeys("ABCD", "Other")})
    risks = joined_logistic(merged, ["sex"], merged)
    assert pipeline_of(model).predict_proba(table)[:, 1] == pytest.approx(risks, abs=1e-4)


def test_xgboost_ranks_as_well_as_on_the_joined_rows(owns, tmp_path):
    network = Network.of(tmp_path, owns, train="xgboost")
    model = network.train()
    train, test = joined(owns, "train"), pd.concat(tables(12_000, seed=2))
    pooled = roc_auc_score(test.readmitted, joined_xgboost(train, FEATURES, test))
    assert roc_auc_score(test.readmitted, pipeline_of(model).predict_proba(test)[:, 1]) == pytest.approx(
        pooled, abs=0.01
    )
    assert pipeline_of(model).predict_proba(train)[:, 1].mean() == pytest.approx(train.readmitted.mean(), rel=0.01)

    rows = network.hospitals["h1"].rows
    design = rows.encode(model.inputs).astype(np.float32)
    margins = model.intercept + sum(boosting.predict(tree, design) for tree in model.trees)
    scored = audited(tmp_path / "h1")["predictions"].query("model == 'shared'").set_index("id").risk
    ids = joined(owns[1:2], "train").patient_id.astype(str).sort_values()
    assert scored[ids].to_numpy() == pytest.approx(1 / (1 + np.exp(-margins)), abs=1e-4)


def test_inputs_that_repeat_each_other_still_settle(tmp_path):
    owns = [own.assign(insured=own.insurance.where(own.insurance == "Private", "Public")) for own in tables(4000)]
    network = Network.of(tmp_path, owns, features=[*FEATURES, "insured"])
    assert any(note.startswith("insured: ") for note in network.train().notes)
    assert len(network.sent["h0"]) < 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": NUMBERS}, "`features` is .* at `h0`, but .* at `h1`"),
        ({"train": "xgboost"}, "`train` is logistic at `h0`, but xgboost at `h1`"),
        ({"more": '[columns]\nprior_admissions = { kind = "category" }'}, "a category at `h1`, but a number at `h0`"),
    ],
)
def test_hospitals_that_disagree_are_named(owns, tmp_path, settings, message):
    network = Network([hospital(tmp_path / "a", owns[0]), hospital(tmp_path / "b", owns[1], **settings)])
    with pytest.raises(InputError, match=message):
        network.train()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": "forest"}, 'needs "logistic" or "xgboost"'),
        ({"data": 'weight = "age"'}, "cannot yet use `data.weight`"),
        ({"more": 'params = { solver = "saga" }'}, "takes only C"),
        ({"more": "params = { C = 0 }"}, "should be a number above 0"),
    ],
)
def test_what_cannot_be_shared_is_refused_before_joining(owns, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        hospital(tmp_path / "a", owns[0], **settings)
