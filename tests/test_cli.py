import gc
import hashlib
import json
import os
import re
import subprocess
import sys
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest

import generator
from generator import __version__
from generator.cli import terminal

STUDY = """
[data]
source = "synthetic"
size = 600
sensitivity = "open"
[groups.sex]
[outcomes.readmitted]
[models.house]
outcome = "readmitted"
train = "xgboost"
features = ["age", "sex", "race", "prior_admissions"]
[trust]
refits = 20
"""


def clinaudit(*arguments, cwd, encoding="utf-8", **environment):
    command = [sys.executable, "-m", "generator", *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), **environment}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding=encoding)


def hashes(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def test_builds_are_identical_to_the_byte_whatever_the_jobs_or_the_place(tmp_path):
    for jobs in "12":
        (tmp_path / jobs).mkdir()
        (tmp_path / jobs / "audit.toml").write_text(STUDY)
        run = clinaudit("build", "--jobs", jobs, cwd=tmp_path / jobs, SOURCE_DATE_EPOCH="86400", PYTHONHASHSEED=jobs)
        assert run.returncode == 0, run.stderr
    written = hashes(tmp_path / "2" / "site")
    assert written == hashes(tmp_path / "1" / "site")
    manifest = json.loads((tmp_path / "2" / "site" / "manifest.json").read_text())
    assert manifest["built_on"] == "1970-01-02"
    assert manifest["files"] == {path: digest for path, digest in written.items() if path != "manifest.json"}
    assert re.search(r"Model +Answer +Problems +To watch +AUROC +Groups clear", run.stdout)
    assert run.stdout.strip().endswith((tmp_path / "2" / "site" / "index.html").as_uri())


def test_a_wrong_study_exits_2_with_one_message_and_writes_nothing(tmp_path):
    (tmp_path / "audit.toml").write_text(STUDY.replace("train =", "trian ="))
    run = clinaudit("build", cwd=tmp_path)
    assert (run.returncode, "Traceback" in run.stderr, "trian" in run.stderr) == (2, False, True)
    assert [path.name for path in tmp_path.iterdir()] == ["audit.toml"]


def test_progress_keeps_a_line_for_each_step_that_took_a_while(monkeypatch, capsys):
    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(terminal, "time", clock)
    with terminal.shown_progress() as progress:
        for activity, seconds in (("Counting patients", 0.1), ("Grading each score", 3)):
            progress(activity)
            clock.now += seconds
    assert capsys.readouterr().err.split() == ["3.0", "s", "Grading", "each", "score"]


def test_help_imports_nothing_heavy(tmp_path):
    imports = clinaudit("--help", cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "typer" in imports
    assert not any(name in imports for name in ("pandas", "numpy", "xgboost"))


def test_help_describes_the_arguments_and_gives_defaults(tmp_path):
    shown = clinaudit("build", "--help", cwd=tmp_path).stdout
    assert "The study file." in shown
    assert " [default: site]" in shown


def test_a_path_that_the_system_refuses_gets_a_message(tmp_path):
    run = clinaudit("build", "a" * 300, cwd=tmp_path)
    assert (run.returncode, run.stderr.startswith("Error: Cannot")) == (2, True)


def test_it_tells_its_version(tmp_path):
    assert clinaudit("--version", cwd=tmp_path).stdout == f"clinaudit {__version__}\n"


def test_serve_answers_only_to_this_machines_names(small_site):
    command = [sys.executable, "-m", "generator", "serve", small_site, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split(" at ")[1].split()[0]
            with urllib.request.urlopen(address) as response:
                assert b"What did the audit find?" in response.read()
            with pytest.raises(urllib.error.HTTPError, match="403") as refusal:
                urllib.request.urlopen(urllib.request.Request(address, headers={"Host": "other.example"}))
            refusal.value.close()
        finally:
            server.terminate()


def test_the_caller_s_garbage_collector_is_left_as_it_was():
    before = gc.get_threshold()
    with pytest.raises(generator.InputError):
        generator.audit({})
    assert gc.get_threshold() == before
