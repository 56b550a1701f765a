import shutil
from importlib.util import find_spec

import pytest

from tests.cohorts import patients
from tests.test_cli import STUDY, clinaudit
from tests.verification.hospital import write_study


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_commands_print_whatever_the_terminals_encoding(tmp_path, encoding):
    def printed(*arguments, status=0, cwd=tmp_path):
        run = clinaudit(*arguments, cwd=cwd, encoding=encoding, PYTHONIOENCODING=encoding, CI="")
        assert (run.returncode, "Traceback" in run.stderr) == (status, False), run.stderr
        return run.stdout + run.stderr

    table = patients(1500, black_scores_lowered_by=2).replace({"Black": "Māori"})
    write_study(tmp_path, table)
    assert r"M\u0101ori" in printed("build", "--out", "Ōtaki", "--jobs", "1")
    assert r"\u014ctaki" in printed("verify", "Ōtaki")
    assert r"\u014c" in printed("verify", "Ō", status=2)
    if encoding == "ascii":
        assert r"M\u0101ori" in printed("check", "--jobs", "1", status=3)
        assert r"\xf7" in printed("diff", "Ōtaki", "Ōtaki")
        (tmp_path / "new").mkdir()
        table.to_csv(tmp_path / "new/Ōtaki.csv", index=False)
        assert "audit.toml" in printed("init", "Ōtaki.csv", cwd=tmp_path / "new")
        assert "Usage" in printed("--help")


def test_an_xgboost_that_cannot_load_its_library_gets_the_step_that_mends_it(tmp_path):
    """As on a Mac without libomp, the library is there and the loader rejects it."""
    installed = find_spec("xgboost").submodule_search_locations[0]
    broken = shutil.copytree(installed, tmp_path / "xgboost", ignore=shutil.ignore_patterns("libxgboost.*"))
    for name in ("libxgboost.so", "libxgboost.dylib", "xgboost.dll"):
        (broken / "lib" / name).write_bytes(b"")
    (tmp_path / "audit.toml").write_text(STUDY)
    run = clinaudit("build", cwd=tmp_path)
    assert (run.returncode, "Traceback" in run.stderr) == (2, False)
    assert "run `brew install libomp`" in run.stderr
