import subprocess
import sys
from importlib.util import find_spec

import pandas as pd
import pytest
import skops.io

from generator.federated.hospital import Hospital
from generator.federated.rows import load_rows
from generator.federated.saving import pipeline_of
from generator.study.loading import load_study
from tests.federated.hospitals import Network


@pytest.mark.skipif(not find_spec("flwr"), reason="needs Flower")
def test_one_command_trains_audits_and_combines(tmp_path):
    out = tmp_path / "demo"
    command = [sys.executable, "-m", "generator", "federate", "demo", "--out", out, "--size", "5000"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    folders = sorted(out.glob("example-*"))
    rows = [load_rows(load_study(folder / "audit.toml"), "readmission") for folder in folders]
    direct = Network([Hospital("readmission", own, tmp_path / "model.skops", tmp_path / "sent.md") for own in rows])
    patients = pd.read_csv(folders[0] / "patients.csv")
    risks = pipeline_of(direct.train()).predict_proba(patients)
    for folder in (out, *folders):
        saved = skops.io.load(folder / "shared.skops", trusted=["numpy.dtype"])
        assert saved.predict_proba(patients) == pytest.approx(risks, abs=1e-9)
    for folder in folders:
        gains = pd.read_csv(folder / "site/data/model_differences.csv")
        assert "White" in set(gains.query("model == 'shared' and baseline == 'readmission'").group)
        assert (folder / "site/comparison.html").exists()
    answers = pd.read_csv(out / "register/data/answers.csv").query("model == 'shared'")
    assert {"Example Central", "Example East", "Example North", "Example West", "pooled"} == set(answers.organisation)
