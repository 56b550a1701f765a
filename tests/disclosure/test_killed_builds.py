"""A build that is killed between putting the two editions in place."""

import signal
import subprocess
import sys

import pytest

import generator
from generator.publish.folder import hidden_sibling
from tests.cohorts import patients, study

SCRIPT = """
import os, pathlib, sys
import generator
from tests.cohorts import patients, study

rename = pathlib.Path.rename

def rename_and_die(self, target):
    rename(self, target)
    if self.name == "new":
        os.kill(os.getpid(), 9)

settings = study(data={"sensitivity": "confidential"}, site={"pages": ["patients"], "patients": 5})
generator.audit(settings, data=patients(200), jobs=1).write(sys.argv[1])
pathlib.Path.rename = rename_and_die
generator.audit(settings, data=patients(210), jobs=1).write(sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal or modes")
def test_its_patient_pages_stay_private_until_the_next_build_of_any_study_removes_them(tmp_path):
    site, restricted = tmp_path / "site", tmp_path / "site-restricted"
    assert subprocess.run([sys.executable, "-c", SCRIPT, site]).returncode == -signal.SIGKILL
    staging = hidden_sibling(restricted, "staging")
    assert list(staging.glob("previous/patients/*/*.html"))
    assert staging.stat().st_mode == restricted.stat().st_mode == 0o40700
    assert (staging / ".gitignore").read_text() == "*\n"
    assert generator.verify(site)
    assert generator.verify(restricted)

    generator.audit(study(site={"pages": []}), data=patients(200), jobs=1).write(site)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["site", "site-restricted"]
