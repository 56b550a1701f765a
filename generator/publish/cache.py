"""The build cache, which spares a rebuild the audits if only prose or templates have changed.

It holds the last build's tables, under a hash of all that they depend on. See docs/guides/large-studies.md.
"""

import marshal
import os
import platform
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from generator.audits.changes.approved import approved_digests
from generator.audits.changes.snapshot import written_cards
from generator.disclosure import Edition
from generator.io.typed_files import sas_catalogues
from generator.manifest import file_sha256, sha256
from generator.pages.templating import COMPILED
from generator.prose.card_text import unwritten_sections
from generator.publish.folder import hidden_sibling
from generator.publish.signed_store import SignedStore, delete_values, open_store, profile_folder
from generator.sources.catalogue import SOURCES
from generator.study.schema import Study

# Hashing more would slow a first build by more than it is worth.
LARGEST_INPUTS = 4 * 10**9
LARGEST_TABLES = 500 * 10**6
# A shorter table takes longer to weigh than to keep.
FEW_ROWS = 10_000
MOST_TEMPLATES = 400
PACKAGE = Path(__file__).parents[1]
NEVER_READ = (".git", "__pycache__")


class Cache:
    """The editions of a study's last build."""

    def __init__(self, study: Study, store: SignedStore) -> None:
        self._study, self._store = study, store
        self._edit_marks = _edit_marks(study)
        self.software = software_key()
        self._key = tables_key(study, self.software)

    def load_editions(self) -> list[Edition] | None:
        """None if they must be computed again. Outdated ones are then deleted, even if the build goes on to fail."""
        editions = self._store.load("tables", self._key)
        if editions is None:
            delete_values(self._store.folder)
        return editions

    def save_editions(self, editions: list[Edition]) -> None:
        long = [table for edition in editions for table in edition.tables.values() if len(table) > FEW_ROWS]
        size = sum(table.memory_usage().sum() for table in long)
        with suppress(OSError):
            # A file that was edited during the build may have been read either way.
            if size <= LARGEST_TABLES and _edit_marks(self._study) == self._edit_marks:
                self._store.save("tables", self._key, editions)


@contextmanager
def kept_templates(software: str) -> Iterator[None]:
    """Takes compiled templates from the user's profile, and keeps any new ones there. They serve every study."""
    profile = open_store(profile_folder())
    kept = (profile and profile.load("templates", software)) or {}
    COMPILED.codes = kept | COMPILED.codes
    yield
    if profile and kept != COMPILED.codes:
        profile.save("templates", software, dict(list(COMPILED.codes.items())[-MOST_TEMPLATES:]))


def open_cache(study: Study, out: Path, *, wanted: bool) -> Cache | None:
    """A cache that is not wanted, or cannot serve this study, is removed, since it holds patient data."""
    folder = hidden_sibling(out, "cache")
    with suppress(OSError):
        # Nothing short of reading a database's rows tells whether they have changed.
        if wanted and not study.data.database and (store := open_store(folder)):
            return Cache(study, store)
    delete_values(folder)
    return None


def software_key() -> str:
    """A hash of clinaudit's code, and of all that it runs on."""
    # A package's list of files, with their hashes, tells apart two builds of one version, and is quick to read.
    packages = sorted(
        package.read_text("RECORD") or package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
        for package in metadata.distributions()
    )
    code = [(str(path), path.read_bytes()) for path in _source_code()]
    return sha256(marshal.dumps([sys.version, platform.machine(), packages, code], 2))


def tables_key(study: Study, software: str) -> str:
    """A hash of all that the tables depend on."""
    settings = study.model_dump(), study.model_dump(exclude_unset=True)
    today = datetime.now(UTC).date(), os.environ.get("SOURCE_DATE_EPOCH"), time.tzname
    # Apart from `changes`, a table takes nothing from prose but which of the policy's sections are unwritten.
    return _key([software, settings, today, unwritten_sections(study), _approved(study)], input_paths(study))


def input_paths(study: Study) -> list[Path]:
    """Every file or folder that the study names, in whatever section, apart from its prose and approved audit."""
    paths = list(_paths_in(study.model_dump(exclude={"site": {"content"}, "approved": True})))
    if study.data.source in SOURCES and study.data.path:
        paths += SOURCES[study.data.source].fingerprint(study.data.path)
    return paths + [catalogue for path in paths for catalogue in sas_catalogues(path)]


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item)


def _source_code() -> list[Path]:
    return sorted(PACKAGE.rglob("*.py"), key=str)


def _approved(study: Study) -> list[Any]:
    """All that the table `changes` takes from outside the study."""
    return [approved_digests(study), written_cards(study)] if study.approved else []


def _key(facts: list[Any], paths: list[Path]) -> str:
    files = dict(_walk(paths))
    if sum(status.st_size for status in files.values()) > LARGEST_INPUTS:
        raise OSError("The inputs are too large to hash.")
    return sha256(ascii([facts, [(path, file_sha256(path)) for path in files]]).encode())


def _edit_marks(study: Study) -> list[Any]:
    """What any edit to an input of the tables changes, even one that is then undone."""
    prose = [study.site.content] if study.policy.card_sections else []
    files = _walk([*_source_code(), *input_paths(study), *prose])
    marks = [(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino) for path, status in files]
    return [marks, _approved(study)]


def _walk(paths: list[Path], above: frozenset[Path] = frozenset()) -> Iterator[tuple[Path, os.stat_result]]:
    """Each file at or under these paths. Links are followed, but never back to a folder `above`."""
    for path in filter(Path.exists, paths):
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            yield path, status
        elif not stat.S_ISDIR(status.st_mode):
            raise OSError("A pipe can be read only once.")
        elif (real := path.resolve()) not in above:
            children = [child for child in sorted(path.iterdir()) if child.name not in NEVER_READ]
            yield from _walk(children, above | {real})
