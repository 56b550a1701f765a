import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from platformdirs import user_cache_path

import generator
from generator.cli.redaction import CI_VARIABLES
from tests.cohorts import demo_study


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one worker, so that it is built once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("demo" if "small_demo" in item.fixturenames else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    """Builds keep a secret and compiled templates in the user's cache folder, beside Playwright's browsers."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            browsers = os.environ.get("PLAYWRIGHT_BROWSERS_PATH", str(user_cache_path("ms-playwright")))
            patch.setenv("PLAYWRIGHT_BROWSERS_PATH", browsers)
            patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def outside_ci():
    """In CI the commands print less. The tests of that say so themselves."""
    with pytest.MonkeyPatch.context() as patch:
        for name in CI_VARIABLES:
            patch.delenv(name, raising=False)
        yield


@dataclass(frozen=True)
class Built:
    report: generator.Report
    folder: Path


@pytest.fixture(scope="session")
def small_demo(tmp_path_factory):
    """The demo with fewer patients, groups and refits, so that it builds in seconds."""
    study = demo_study(2000, trust={"refits": 20})
    study["groups"] = {name: study["groups"][name] for name in ("race", "age")}
    study["policy"]["no_disparity"] = ["race"]
    report, folder = generator.audit(study), tmp_path_factory.mktemp("demo") / "site"
    report.write(folder)
    return Built(report, folder)


@pytest.fixture(scope="session")
def small_site(small_demo):
    return small_demo.folder
