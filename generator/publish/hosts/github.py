"""GitHub Pages: a workflow that builds an open study on a runner, or a branch that holds a site built here."""

import json
import re
import shlex
import tempfile
import tomllib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from jinja2 import StrictUndefined, Template

from generator.errors import InputError
from generator.manifest.built_site import WORKFLOW
from generator.publish.cache import input_paths
from generator.publish.hosts import existing_text, name_within, would_overwrite, write_text
from generator.publish.hosts.git import Repository
from generator.publish.hosts.release import Release
from generator.resources import TEMPLATES
from generator.sources.catalogue import SOURCES
from generator.study.loading import load_study
from generator.study.model_settings import NETWORKS
from generator.study.schema import Study

BRANCH = "clinaudit-pages"
REF = f"refs/heads/{BRANCH}"
ADDRESS = re.compile(r"(git\+)?https://[\w.-]+(:\d+)?/[\w./@%+~-]+(#[\w./=-]+)?", re.ASCII)


@dataclass(frozen=True)
class Workflow:
    """`why_local` is the reason why a runner cannot build the site, if it cannot."""

    text: str
    why_local: str | None = None


def workflow_for(release: Release, repository: Repository, install_from: str | None = None) -> Workflow:
    if release.study is None or release.study_file is None:
        if install_from is not None:
            raise InputError("--install-from builds a study on a CI runner, and a register has none. Leave it out.")
        return _branch_workflow("it is a register")
    if release.study.data.sensitivity != "open":
        if install_from is not None:
            raise InputError("--install-from builds on a CI runner, where confidential data cannot go. Leave it out.")
        return _branch_workflow("the data is confidential")
    if release.study.data.database:
        return _branch_workflow("the data is in a database")
    packages = _pip_arguments(repository.root, install_from)
    if packages is None:
        return _branch_workflow("a runner would not know where to get clinaudit (see --install-from)")
    try:
        load_study(release.study_file)
    except InputError:
        return _branch_workflow("`clinaudit build` cannot build the study from its file alone")
    if absent := _first_absent_input(release, repository):
        return _branch_workflow(f"`{absent.name}` is outside the repository or ignored by git")
    # An installed clinaudit brings its own demo, which `build` takes when no study is named.
    bundled = release.is_demo and not release.study_file.resolve().is_relative_to(repository.root)
    study = [] if bundled else [name_within(release.study_file, repository.root)]
    site = name_within(release.folder, repository.root)
    install = shlex.join([*packages, *optional_packages(release.study)])
    return Workflow(_render(install=install, study=shlex.join([*study, "--out", site]), site=site))


def _branch_workflow(why_local: str) -> Workflow:
    return Workflow(_render(branch=BRANCH), why_local)


def write_workflow(workflow: Workflow, root: Path) -> Path:
    path = root / WORKFLOW
    existing = existing_text(path)
    if existing is None:
        write_text(path, workflow.text)
    elif existing != workflow.text:
        raise would_overwrite(path)
    return path


def _first_absent_input(release: Release, repository: Repository) -> Path | None:
    if release.is_demo or release.study is None or release.study_file is None:
        return None
    study = release.study
    approved = [study.approved.path] if study.approved else []
    for path in filter(Path.exists, [release.study_file, *input_paths(study), study.site.content, *approved]):
        if not path.resolve().is_relative_to(repository.root):
            return path
        listing = ("ls-files", "--cached", "--others", "--exclude-standard", "--", *repository.pathspecs(path))
        if (repository.root / ".git").exists() and not repository.run(*listing):
            return path
    return None


def _render(**context: str) -> str:
    # Workflows use double braces themselves.
    template = Template(
        (TEMPLATES / "hosts" / "pages.yml").read_text("utf-8"),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(context)


def _pip_arguments(root: Path, address: str | None) -> list[str] | None:
    """What follows `pip install` on a runner that has checked out `root`, or None if no source is known."""
    # Never a bare name: a package of that name could be anyone's.
    if address is not None:
        if not ADDRESS.fullmatch(address):
            # The value is not repeated, because it may hold a token.
            raise InputError(
                "--install-from must be a `git+https://` address, or the `https://` address of a wheel, "
                "with no password, token or query in it."
            )
        return [address]
    if _is_clinaudit(root):
        return ["--constraint", "constraints.txt", "."]
    origin = git_origin(metadata.distribution("clinaudit").read_text("direct_url.json"))
    return [origin] if origin else None


def optional_packages(study: Study) -> list[str]:
    """What this study needs beyond the default install."""
    packages = list(SOURCES[study.data.source].packages) if study.data.source in SOURCES else []
    if any(model.train in NETWORKS for model in study.models.values()):
        packages.append("torch")
    return packages


def git_origin(direct_url: str | None) -> str | None:
    """The commit that pip recorded in direct_url.json, without credentials, if a runner could fetch it."""
    record = json.loads(direct_url or "{}")
    if record.get("vcs_info", {}).get("vcs") != "git":
        return None
    address = f"git+{re.sub(r'//[^/]*@', '//', record['url'], count=1)}@{record['vcs_info']['commit_id']}"
    if "subdirectory" in record:
        address += f"#subdirectory={record['subdirectory']}"
    return address if ADDRESS.fullmatch(address) else None


def _is_clinaudit(root: Path) -> bool:
    try:
        return tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["name"] == "clinaudit"
    except (OSError, ValueError, KeyError):
        return False


def push_site(release: Release, repository: Repository, remote: str) -> None:
    """Pushes the site as one commit with no history. The user's files, index and branches are not touched."""
    if remote not in repository.run("remote").splitlines():
        raise InputError(
            f"This repository has no remote `{remote}`. Add it with `git remote add`, or name another with --remote."
        )
    previous = _own_commit(repository, remote)
    tree = _site_tree(release, repository)
    commit = repository.run("commit-tree", tree, stdin=_message(tree))
    # The lease fails if the branch has moved since it was examined.
    options = (f"--force-with-lease={REF}:{previous}", "--no-follow-tags", "--recurse-submodules=no")
    repository.run("push", *options, "--", remote, f"{commit}:{REF}")


def _message(tree: str) -> str:
    """Naming the tree shows later whether anyone has amended the commit."""
    return f"Publish the audit\n\nClinaudit-Tree: {tree}\n"


def _own_commit(repository: Repository, remote: str) -> str:
    """What the remote branch points at, which must be a commit of ours; empty if there is no such branch."""
    listed = [line.split("\t") for line in repository.run("ls-remote", "--", remote, REF).splitlines()]
    commit = next((commit for commit, ref in listed if ref == REF), "")
    if commit:
        quietly = ("--no-tags", "--no-write-fetch-head", "--refmap=", "--recurse-submodules=no")
        repository.run("fetch", *quietly, "--", remote, REF)
        header, _, message = repository.run("cat-file", "commit", commit).partition("\n\n")
        if "\nparent " in header or f"{message}\n" != _message(header.split()[1]):
            raise InputError(
                f"The branch `{BRANCH}` on `{remote}` holds work that clinaudit did not push, and publishing would "
                "erase it. Rename or delete that branch first."
            )
    return commit


def _site_tree(release: Release, repository: Repository) -> str:
    # Without filters, so that neither line-ending rules nor Git LFS change a byte.
    store = ("hash-object", "-w", "--no-filters")
    folder = release.folder.resolve()
    paths = "".join(f"{folder / name}\n" for name in release.files)
    blobs = dict(zip(release.files, repository.run(*store, "--stdin-paths", stdin=paths).split(), strict=True))
    # GitHub runs the workflows that are in the pushed commit, so this one travels with the site.
    # The user's copy serves, with any edits, if it deploys the branch.
    own = existing_text(repository.root / WORKFLOW) or ""
    workflow = own if f"branches: [{BRANCH}]" in own else _render(branch=BRANCH)
    blobs[WORKFLOW] = repository.run(*store, "--stdin", stdin=workflow)
    entries = "".join(f"100644 {blob}\t{name}\0" for name, blob in blobs.items())
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        repository.run("update-index", "-z", "--index-info", stdin=entries, index=index)
        return repository.run("write-tree", index=index)
