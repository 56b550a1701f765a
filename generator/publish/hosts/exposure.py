"""Whether git holds anything that a confidential study must keep to itself."""

import re
from collections.abc import Iterator
from pathlib import Path

from generator import manifest
from generator.errors import InputError
from generator.publish.folder import restricted_folder
from generator.publish.hosts.git import Repository, repository_of
from generator.sources.locations import private_places, stored_records
from generator.study.schema import Study

EDITION = re.compile(rf'"generator":\s*"{manifest.GENERATOR}".*?"edition":\s*"(\w+)"', re.DOTALL)
DATA = "the study's data"


def check_unexposed(study: Study, site: Path) -> None:
    """Refuses while the index or any commit holds the data, a model file or an edition with patient pages."""
    if study.data.sensitivity == "open":
        return
    secrets = {model.file: "a model file" for model in study.models.values() if model.file}
    data = private_places(study.data.source, study.data.path) if study.data.path else []
    secrets |= dict.fromkeys(filter(None, [*data, study.glucose.patients]), DATA)
    secrets[restricted_folder(site)] = "the restricted edition"
    places = [Path.cwd(), *secrets, *(path.parent for path in secrets)]
    for repository in dict.fromkeys(filter(None, map(repository_of, places))):
        if found := list(dict.fromkeys(_exposed(repository, secrets, site.resolve()))):
            raise InputError(
                f"This study is confidential, but the git repository {repository.root} holds {' and '.join(found)}, "
                "in its index or its history. Untrack each (`git rm -r --cached`) and add it to .gitignore. If it was "
                "ever committed, also remove it from the history (`git filter-repo`), or start a new repository. "
                "If it was pushed, tell your privacy officer."
            )


def _exposed(repository: Repository, secrets: dict[Path, str], site: Path) -> Iterator[str]:
    listing = repository.run("rev-list", "--objects", "--all", "--indexed-objects").split("\n")
    names = {object_id: name for object_id, _, name in (line.partition(" ") for line in listing)}
    for path, kind in secrets.items():
        if _ever_tracked(repository, path):
            yield f"{kind} (`{path.name}`)"
        else:
            hashes = _hashes(repository, stored_records(path) if kind == DATA else [path])
            yield from [f"{kind} (as `{names[copy]}`)" for copy in hashes if copy in names][:1]
    # A manifest gives away an edition that was renamed, or built while the study still said "open".
    for object_id, name in names.items():
        if Path(name).name == manifest.NAME and (found := EDITION.search(repository.run("cat-file", "-p", object_id))):
            folder = Path(name).parent
            if found[1] == "restricted" or (found[1] == "open" and repository.root / folder == site):
                yield f"the {found[1]} edition (`{folder.as_posix()}`)"


def _hashes(repository: Repository, paths: list[Path]) -> list[str]:
    """An empty file is a copy of every other."""
    files = [str(path.resolve()) for path in paths if path.is_file() and path.stat().st_size]
    # One call does for thousands of files, but takes a line for each.
    hashes = repository.run("hash-object", "--stdin-paths", stdin="".join(f"{f}\n" for f in files if "\n" not in f))
    return [*hashes.split(), *(repository.run("hash-object", "--", file) for file in files if "\n" in file)]


def _ever_tracked(repository: Repository, path: Path) -> bool:
    pathspecs = repository.pathspecs(path)
    commands = (("ls-files",), ("rev-list", "--all", "--full-history", "--max-count=1"))
    return bool(pathspecs) and any(repository.run(*command, "--", *pathspecs) for command in commands)
