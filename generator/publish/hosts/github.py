"""The GitHub Pages workflow: it builds an open study on a runner, or deploys a site that was built locally."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from generator.errors import InputError
from generator.manifest.built_site import WORKFLOW
from generator.publish.cache.keys import input_paths
from generator.publish.hosts.files import existing_text, kept, name_within, write_text
from generator.publish.hosts.git import Repository
from generator.publish.hosts.installation import optional_packages, pip_arguments
from generator.publish.hosts.release import Release
from generator.resources import TEMPLATES
from generator.study.loading import load_study

BRANCH = "clinaudit-pages"


@dataclass(frozen=True)
class Workflow:
    """`why_local` is the reason why a runner cannot build the site, if it cannot."""

    text: str
    why_local: str | None = None


def workflow_for(release: Release, repository: Repository, install_from: str | None = None) -> Workflow:
    if release.study.data.sensitivity != "open":
        if install_from is not None:
            raise InputError("--install-from builds on a CI runner, where confidential data cannot go. Leave it out.")
        return branch_workflow("the data is confidential")
    packages = pip_arguments(repository.root, install_from)
    if packages is None:
        return branch_workflow("a runner would not know where to get clinaudit (see --install-from)")
    try:
        load_study(release.study_file)
    except InputError:
        return branch_workflow("`clinaudit build` cannot build the study from its file alone")
    if absent := _first_absent_input(release, repository):
        return branch_workflow(f"`{absent.name}` is outside the repository or ignored by git")
    # An installed clinaudit brings its own demo, which `build` takes when no study is named.
    bundled = release.is_demo and not release.study_file.resolve().is_relative_to(repository.root)
    study = [] if bundled else [name_within(release.study_file, repository.root)]
    site = name_within(release.folder, repository.root)
    install = shlex.join([*packages, *optional_packages(release.study)])
    return Workflow(_render(install=install, study=shlex.join([*study, "--out", site]), site=site))


def branch_workflow(why_local: str) -> Workflow:
    return Workflow(_render(branch=BRANCH), why_local)


def write_workflow(workflow: Workflow, root: Path) -> Path:
    path = root / WORKFLOW
    existing = existing_text(path)
    if existing is None:
        write_text(path, workflow.text)
    elif existing != workflow.text:
        raise kept(path)
    return path


def workflow_to_push(root: Path) -> str:
    """The user's copy, with any edits, if it deploys the branch."""
    own = existing_text(root / WORKFLOW) or ""
    return own if f"branches: [{BRANCH}]" in own else _render(branch=BRANCH)


def _first_absent_input(release: Release, repository: Repository) -> Path | None:
    if release.is_demo:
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
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES / "hosts"),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("pages.yml").render(context)
