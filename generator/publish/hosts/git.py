"""Running git, and finding whether a repository holds anything that a confidential study must keep to itself."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from generator.errors import InputError
from generator.io.queries import sqlite_file, url_of
from generator.io.record_files import private_places, stored_records
from generator.manifest import GENERATOR, MANIFEST
from generator.publish.folder import edition_folder
from generator.study.schema import Study
from generator.study.settings import Section

EDITION = re.compile(rf'"generator":\s*"{GENERATOR}".*?"edition":\s*"(\w+)"', re.DOTALL)
DATA = "the study's data"


@dataclass(frozen=True)
class Repository:
    root: Path

    def run(self, *arguments: str, stdin: str = "", index: Path | None = None) -> str:
        """What the command printed. `index` takes the place of the user's own."""
        environment = {**os.environ, **({"GIT_INDEX_FILE": str(index)} if index else {})}
        # A split index would leave its shared half among the user's.
        command = ["git", *(["-c", "core.splitIndex=false"] if index else []), *arguments]
        try:
            done = subprocess.run(
                command, cwd=self.root, env=environment, input=os.fsencode(stdin), capture_output=True
            )
        except FileNotFoundError:
            raise InputError(f"{self.root} is a git repository, but git is not on the PATH. Install it.") from None
        if done.returncode:
            raise InputError(f"`git {arguments[0]}` failed in {self.root}:\n{os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def pathspecs(self, path: Path) -> list[str]:
        """Git's names for a path: a link's own and its target's, where they are in this repository."""
        spellings = {path.parent.resolve() / path.name, path.resolve()}
        inside = sorted(spelling for spelling in spellings if spelling.is_relative_to(self.root))
        return [f":(literal,icase){spelling.relative_to(self.root).as_posix()}" for spelling in inside]


def repository_of(path: Path) -> Repository | None:
    """The repository that a path lies in, if any."""
    # Asking git would not tell "no repository" from one that it refuses to read.
    path = path.resolve()
    return next((Repository(folder) for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def check_unexposed(study: Study, site: Path) -> None:
    """Refuses while the index or any commit holds the data, a model file or an edition with patient pages."""
    if study.data.sensitivity == "open":
        return
    secrets = {model.file: "a model file" for model in study.models.values() if model.file}
    data = private_places(study.data.source, study.data.path) if study.data.path else []
    if study.data.database and (file := sqlite_file(url_of(study.data.database.get_secret_value()))):
        data.append(file.absolute())
    if study.timeline:
        data += [table.path for table in (study.timeline.scores, study.timeline.events) if table.path]
    private = [value for _, own in study if isinstance(own, Section) for value in own.private_settings().values()]
    secrets |= dict.fromkeys([*data, *(value for value in private if isinstance(value, Path))], DATA)
    secrets[edition_folder(site, "restricted")] = "the restricted edition"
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
        if Path(name).name == MANIFEST and (found := EDITION.search(repository.run("cat-file", "-p", object_id))):
            folder = Path(name).parent
            if found[1] == "restricted" or (found[1] == "open" and repository.root / folder == site):
                yield f"the {found[1]} edition (`{folder.as_posix()}`)"


def _hashes(repository: Repository, paths: list[Path]) -> list[str]:
    """Git's hash of each file. An empty one is left out, since it is a copy of every other."""
    files = [str(path.resolve()) for path in paths if path.is_file() and path.stat().st_size]
    # One call does for thousands of files, but takes a line for each.
    hashes = repository.run("hash-object", "--stdin-paths", stdin="".join(f"{f}\n" for f in files if "\n" not in f))
    return [*hashes.split(), *(repository.run("hash-object", "--", file) for file in files if "\n" in file)]


def _ever_tracked(repository: Repository, path: Path) -> bool:
    pathspecs = repository.pathspecs(path)
    commands = (("ls-files",), ("rev-list", "--all", "--full-history", "--max-count=1"))
    return bool(pathspecs) and any(repository.run(*command, "--", *pathspecs) for command in commands)
