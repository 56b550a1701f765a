import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from generator.publish.hosts import github
from generator.publish.hosts.github import BRANCH, WORKFLOW
from tests.publish.hosts.project import commit, git, host, refusal, snapshot, write_site, write_study


def remote(*arguments):
    return git("--git-dir=../remote.git", *arguments)


def published():
    archive = subprocess.run(["git", "--git-dir=../remote.git", "archive", BRANCH], capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def test_nothing_is_pushed_unasked():
    host("github")
    assert remote("for-each-ref") == ""


def test_the_branch_holds_the_public_edition_and_its_workflow_alone():
    files = write_site("site", "public")
    Path("site/.DS_Store").write_text("litter")
    Path(".gitignore").write_text("site\n*.csv\n")
    Path(".gitattributes").write_text("* text=auto\n")
    git("tag", "--annotate", "v1", "--message", "A tag")
    git("config", "push.followTags", "true")
    host("github", "--push")
    found = published()
    assert f"branches: [{BRANCH}]" in found.pop(WORKFLOW).decode()
    assert found == files
    assert remote("for-each-ref", "--format=%(refname)") == f"refs/heads/{BRANCH}"
    everything = remote("cat-file", "--batch-all-objects", "--batch")
    assert "restricted" not in everything
    assert "stays.csv" not in everything


def test_the_user_s_files_index_and_branches_are_untouched():
    git("config", "core.splitIndex", "true")
    git("branch", BRANCH)
    Path("notes.txt").write_text("staged")
    git("add", "notes.txt")
    Path("notes.txt").write_text("and edited since")
    before = snapshot(".")
    host("github", "--push")
    assert {path: content for path, content in snapshot(".").items() if "remotes" not in path.parts} == before


def test_a_new_edition_replaces_the_last_with_no_history_even_from_another_clone():
    write_study("open")
    write_site("site", "open")
    host("github", "--push")
    write_study("confidential")
    write_site("site", "public", "Second")
    host("github", "--push")
    shutil.rmtree(".git")
    git("init")
    git("remote", "add", "hospital", "../remote.git")
    files = write_site("site", "public", "Third")
    host("github", "--push", "--remote", "hospital")
    assert remote("rev-list", "--count", "--all") == "1"
    assert published()["index.html"] == files["index.html"]


def test_a_branch_of_someone_else_s_is_kept():
    git("push", "origin", f"main:{BRANCH}")
    assert "clinaudit did not push" in refusal("github", "--push")


@pytest.mark.parametrize("how", [["--message", "More"], ["--amend", "--no-edit"]])
def test_work_added_to_our_branch_is_kept(how):
    host("github", "--push")
    git("clone", "--branch", BRANCH, "../remote.git", "../other")
    Path("../other/extra.html").write_text("By hand")
    for command in (["add", "extra.html"], ["commit", *how], ["push", "--force"]):
        git("-C", "../other", *command)
    assert "clinaudit did not push" in refusal("github", "--push")


def test_a_branch_that_appears_during_the_push_is_kept(monkeypatch):
    git("push", "origin", f"main:{BRANCH}")
    monkeypatch.setattr(github, "_own_commit", lambda repository, remote: "")
    assert "`git push` failed" in refusal("github", "--push")


def test_the_user_s_edits_to_the_workflow_travel_with_the_site():
    host("github")
    Path(WORKFLOW).write_text(Path(WORKFLOW).read_text().replace("ubuntu-latest", "self-hosted"))
    host("github", "--push")
    assert published()[WORKFLOW] == Path(WORKFLOW).read_bytes()


def test_a_workflow_that_would_not_deploy_the_branch_stays_behind():
    Path(WORKFLOW).parent.mkdir(parents=True)
    Path(WORKFLOW).write_text("name: Another site\n")
    commit(WORKFLOW)
    host("github", "--push")
    assert f"branches: [{BRANCH}]" in published()[WORKFLOW].decode()


def test_a_push_needs_a_remote_and_a_repository():
    assert "no remote `upstream`" in refusal("github", "--push", "--remote", "upstream")
    shutil.rmtree(".git")
    assert "not in a git repository" in refusal("github", "--push")
