import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from generator.manifest.built_site import DOTFILES
from generator.publish.hosts.git import Repository
from generator.publish.hosts.github import BRANCH, WORKFLOW, git_origin, workflow_for
from generator.publish.hosts.release import Release
from generator.resources import DEMO_STUDY
from generator.study.loading import load_study
from tests.publish.hosts.project import host, refusal, write_site, write_study

ROOT = Path(__file__).resolve().parents[3]
SOURCE = "git+https://example.org/team/clinaudit.git@v1"


@pytest.fixture
def open_study():
    write_study("open")
    shutil.rmtree("site")


@pytest.fixture(autouse=True)
def installed_from(monkeypatch):
    """What pip recorded, in place of this installation's own record."""
    record = {}
    monkeypatch.setattr("generator.publish.hosts.github.git_origin", lambda _: git_origin(json.dumps(record)))
    return record


def test_a_confidential_study_is_never_built_on_a_runner():
    assert "the data is confidential" in host("github")
    workflow = Path(WORKFLOW).read_text()
    assert f"branches: [{BRANCH}]" in workflow
    assert [word for word in ("run:", "restricted", "stays.csv") if word in workflow] == []
    assert "confidential data cannot go" in refusal("github", "--install-from", SOURCE)


def test_an_open_study_is_built_from_the_commit_that_was_installed(open_study, installed_from):
    installed_from.update(url="https://me:token@example.org/c.git", vcs_info={"vcs": "git", "commit_id": "abc123"})
    host("github", "--out", "my site")
    workflow = Path(WORKFLOW).read_text()
    assert "pip install git+https://example.org/c.git@abc123\n" in workflow
    assert "clinaudit build audit.toml --out 'my site'\n" in workflow


def test_paths_are_given_from_the_repository_s_root(open_study, project, monkeypatch):
    Path("audits").mkdir()
    monkeypatch.chdir("audits")
    host("github", "../audit.toml", "--install-from", SOURCE)
    assert "clinaudit build audit.toml --out audits/site\n" in (project / WORKFLOW).read_text()


@pytest.mark.parametrize(
    "record",
    [
        {},
        {"url": "file:///home/me/clinaudit", "dir_info": {"editable": True}},
        {"url": "file:///home/me/clinaudit", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
        {"url": "ssh://git@example.org/c.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
        {"url": "https://example.org/c.git?token=secret", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
    ],
)
def test_without_a_source_that_a_runner_can_reach_the_site_is_built_locally(open_study, installed_from, record):
    installed_from.update(record)
    assert "where to get clinaudit" in host("github")
    assert "pip" not in Path(WORKFLOW).read_text()


def test_a_site_built_through_the_python_api_is_published_as_built(open_study):
    lines = Path("audit.toml").read_text().splitlines(keepends=True)
    Path("audit.toml").write_text("".join(line for line in lines if not line.startswith(("path", "file"))))
    assert "from its file alone" in host("github", "--install-from", SOURCE)
    write_site("site", "open")
    assert "Pushed" in host("github", "--push")


def test_data_that_git_ignores_is_built_locally(open_study):
    Path(".gitignore").write_text("*.csv\n")
    assert "`stays.csv` is outside the repository or ignored" in host("github", "--install-from", SOURCE)


def test_an_area_table_that_git_ignores_is_built_locally(open_study):
    Path("zips.csv").write_text("zip,poverty\n02139,12\n")
    with Path("audit.toml").open("a") as file:
        file.write('[areas.home]\npath = "zips.csv"\ncode = "zip"\ncolumns = ["poverty"]\n')
    Path(".gitignore").write_text("zips.csv\n")
    assert "`zips.csv` is outside the repository or ignored" in host("github", "--install-from", SOURCE)


@pytest.mark.parametrize("source", ["clinaudit", "git+https://me:secret@example.org/c.git", "https://example.org/a b"])
def test_a_bare_name_or_a_credential_is_not_a_source(open_study, source):
    assert "secret" not in refusal("github", "--install-from", source)


@pytest.mark.parametrize("out", ["${{ github.token }}", "a: b", "../elsewhere"])
def test_a_folder_that_a_workflow_cannot_name_is_refused(open_study, out):
    assert Path(out).name in refusal("github", "--install-from", SOURCE, "--out", out)


def test_an_existing_workflow_is_kept():
    host("github")
    host("github")
    Path(WORKFLOW).write_bytes(b"name: Caf\xe9\n")
    assert "left as it is" in refusal("github")


def test_this_repository_deploys_its_demo_with_the_generated_workflow():
    release = Release(DEMO_STUDY, load_study(DEMO_STUDY), ROOT / "site", [])
    workflow = workflow_for(release, Repository(ROOT))
    assert workflow.why_local is None
    assert (ROOT / WORKFLOW).read_text() == workflow.text


def test_a_site_needs_no_hidden_file_since_the_upload_drops_them(small_site):
    assert {path.name for path in small_site.rglob(".*")} <= set(DOTFILES)


def test_every_workflow_passes_actionlint():
    actionlint = shutil.which("actionlint") or shutil.which("actionlint", path=Path(sys.prefix, "actionlint", "bin"))
    if not actionlint:
        pytest.skip("actionlint is not installed; scripts/install-actionlint.sh installs it")
    host("github")
    Path(WORKFLOW).rename("branch.yml")
    write_study("open")
    host("github", "--install-from", f"{SOURCE}#subdirectory=tool", "--out", "my site")
    files = ["branch.yml", WORKFLOW, *(ROOT / WORKFLOW).parent.iterdir()]
    done = subprocess.run([actionlint, *files], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
