import subprocess
import sys

import pandas as pd
import pytest

import generator
from tests.cohorts import FEATURES, patients, study
from tests.pages.reading import Page
from tests.verification.hospital import STUDY, run, sound_patients, write_study


def test_a_sound_model_passes_and_is_told_what_was_ruled_out(tmp_path):
    status, printed = run("check", write_study(tmp_path, sound_patients()))
    assert status == 0
    assert "A shift large enough to matter is ruled out for every group large enough to show." in printed
    assert "Passed. Both limits set beforehand are met." in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["audit.toml", "patients.csv"]


def test_a_planted_regression_fails_in_the_words_of_the_public_card(audits):
    status, printed = run("check", audits.new / "audit.toml")
    assert status == 3
    assert "NOT MET No unexplained disparity by race" in printed
    assert "for Black patients" in printed
    card = Page((audits.new / "site/models/m.html").read_text("utf-8")).text
    for line in generator.check(audits.new / "audit.toml").lines:
        assert f"{line.limit} {line.verdict} {line.result}" in card


def test_too_few_patients_fail_and_a_confidential_study_prints_nothing_of_them(tmp_path):
    gap = 'min_ppv = 0.01\nrule_out_gaps = { attribute = "race", groups = "Zanzibari", measures = "ppv" }'
    path = write_study(tmp_path, sound_patients()[:60], gap)
    status, printed = run("check", path)
    assert status == 3
    assert "NOT SHOWN No unexplained disparity" in printed
    assert "NOT SHOWN Positive predictive value" in printed
    assert "Zanzibari" not in printed + repr(generator.check(path))


def test_in_ci_an_error_does_not_quote_confidential_data(tmp_path):
    table = sound_patients()[:200]
    table.loc[:1, "id"] = "MRN-4471"
    path = write_study(tmp_path, table)
    assert "MRN-4471" in run("check", path)[1]
    status, printed = run("check", path, ci="true")
    assert status == 2
    assert "data.id" in printed
    assert "MRN" not in printed
    write_study(tmp_path, table.rename(columns={"score": "risk"}))
    assert "`score`" in run("check", path, ci="true")[1]


@pytest.mark.parametrize("mistake", ["min_auc = 0.6", 'models = "n"', "[groups.sex]\nreference = 'Mail'\nbinz = 1"])
def test_in_ci_a_mistake_in_the_study_does_not_quote_the_data_either(tmp_path, mistake):
    table = sound_patients()[:200].assign(id=[f"MRN-{number}" for number in range(200)])
    path = write_study(tmp_path, table, mistake)
    table.rename(columns={"id": "MRN-0"}).to_csv(tmp_path / "patients.csv", index=False)
    assert "MRN-0" in run("check", path)[1]
    status, printed = run("check", path, ci="true")
    assert status == 2
    assert "did you mean `" in printed or "choose from `m`" in printed
    assert "MRN" not in printed
    assert "Zanzibari" not in printed


def test_a_study_without_limits_does_not_pass(tmp_path):
    write_study(tmp_path, patients(100)).write_text(STUDY.partition("[policy]")[0])
    status, printed = run("check", tmp_path / "audit.toml")
    assert status == 2
    assert "sets no limits" in printed


@pytest.mark.parametrize("limits", [{"min_auroc": 0.6}, {"min_auroc": 0.6, "no_disparity": "sex"}])
def test_it_trains_only_the_bound_models_and_agrees_with_the_whole_audit(limits):
    settings = study(policy={"models": "m", **limits})
    settings["models"]["other"] = {"outcome": "event", "train": "logistic", "features": FEATURES}
    table, steps = patients(1500), []
    whole = generator.audit(settings, data=table).tables["policy"]
    # It could not be trained on this.
    settings["models"]["other"]["params"] = {"C": -1}
    checked = generator.check(settings, data=table, progress=steps.append)
    pd.testing.assert_frame_equal(checked.table, whole)
    assert ("Comparing groups" in steps) == ("no_disparity" in limits)


def test_it_imports_nothing_that_it_does_not_need(audits):
    heavy = "{'generator.pipeline', 'sklearn', 'xgboost', 'onnx', 'altair', 'joblib', 'scipy.stats'}"
    script = f"import sys, generator; generator.check(sys.argv[1]); print({heavy} & set(sys.modules))"
    command = [sys.executable, "-c", script, audits.old / "audit.toml"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"
