"""A source is declared once, and a study is loaded without opening any."""

import subprocess
import sys

import pytest

from generator.resources import CONTENT, DEMO_STUDY, TEMPLATES
from generator.sources.catalogue import FILE_SOURCES, SOURCES


@pytest.mark.parametrize("name", SOURCES)
def test_each_source_has_its_functions_and_its_wording(name):
    reader = SOURCES[name].reader
    assert callable(reader.read)
    assert (TEMPLATES / f"sources/{name}.html").is_file()
    if name in FILE_SOURCES:
        assert callable(reader.propose)
        assert (TEMPLATES / f"init/{name}.toml").is_file()
        assert (CONTENT / f"sources/{name}.md").is_file()


def test_loading_a_study_and_taking_its_fingerprint_import_no_pandas():
    script = """
import sys
from generator.sources.catalogue import SOURCES
from generator.study.loading import load_study
data = load_study(sys.argv[1]).data
SOURCES[data.source].fingerprint(data.path)
print("pandas" in sys.modules)
"""
    command = [sys.executable, "-c", script, DEMO_STUDY.with_name("physionet2012.toml")]
    assert subprocess.check_output(command, text=True).strip() == "False"
