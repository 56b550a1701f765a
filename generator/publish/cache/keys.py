"""All that a build's tables and pages depend on, each summed up in one hash."""

import hashlib
import os
import platform
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from generator.io.typed_files import sas_catalogues
from generator.prose.card_text import unwritten_sections
from generator.resources import CONTENT, TEMPLATES
from generator.sources.catalogue import SOURCES
from generator.study.schema import Study

# Hashing more would slow a first build by more than it is worth.
LARGEST_INPUTS = 4 * 10**9
PACKAGE = Path(__file__).parents[2]
NEVER_READ = (".git", "__pycache__")


class Uncacheable(OSError):
    """The inputs are too large to hash, or one is a pipe, which can be read only once."""


@dataclass(frozen=True)
class Key:
    """`holds` says whether every file is still as it was: one edited during a build may have been read either way."""

    digest: str
    holds: Callable[[], bool]


def software_key() -> Key:
    """Our code, and all that it runs on."""
    facts = [sys.version, platform.machine(), sorted(map(_release, metadata.distributions()))]
    return _key(facts, lambda: _files([PACKAGE], skipped=[PACKAGE / "bundled"]))


def tables_key(study: Study, software: Key) -> Key:
    # Apart from `changes`, a table takes nothing from prose but which of the policy's sections are unwritten.
    cards = _key([], lambda: _files([study.site.content] * bool(study.policy.card_sections)), hashed=lambda path: False)
    approved = _approved(study)
    facts = [
        (study.model_dump(), study.model_dump(exclude_unset=True), unwritten_sections(study), approved),
        (datetime.now(UTC).date(), os.environ.get("SOURCE_DATE_EPOCH"), time.tzname),
        software.digest,
    ]
    inputs = _key(facts, lambda: _files(input_paths(study)))
    return Key(
        inputs.digest, lambda: all(key.holds() for key in (software, inputs, cards)) and _approved(study) == approved
    )


def pages_key(study: Study, facts: list[Any], outputs: Collection[Path]) -> Key:
    """Markdown counts here by name alone. Each part of a site notes which of it that part reads."""
    folders = (TEMPLATES, CONTENT, study.site.content)
    return _key(facts, lambda: _files(folders, skipped=outputs), hashed=lambda path: not is_markdown(path))


def input_paths(study: Study) -> list[Path]:
    """Every file or folder that the study names, in whatever section, apart from its prose and approved audit."""
    paths = list(_paths(study.model_dump(exclude={"site": {"content"}, "approved": True})))
    if study.data.source in SOURCES and study.data.path:
        paths += SOURCES[study.data.source].fingerprint(study.data.path)
    return paths + [catalogue for path in paths for catalogue in sas_catalogues(path)]


def is_markdown(path: str) -> bool:
    return path[-3:].lower() == ".md"


def file_sha256(path: str) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each page is slow)
        # Most files are pages, for which the buffer of `file_digest` costs more than the hashing.
        digest = hashlib.sha256()
        while piece := file.read(2**16):
            digest.update(piece)
    return digest.hexdigest()


def _key(facts: list[Any], listed: Callable[[], dict[str, Any]], hashed: Callable[[str], bool] = bool) -> Key:
    files = listed()
    if sum(size for path, (size, *_) in files.items() if hashed(path)) > LARGEST_INPUTS:
        raise Uncacheable
    contents = [(path, hashed(path) and file_sha256(path)) for path in files]
    return Key(hashlib.sha256(ascii([facts, contents]).encode()).hexdigest(), lambda: listed() == files)


def _files(paths: Iterable[Path], skipped: Collection[Path] = ()) -> dict[str, tuple[int, ...]]:
    """Each file at or under these paths, with its size and the marks that any edit changes."""
    found: dict[str, tuple[int, ...]] = {}

    def visit(path: Path, above: frozenset[Path]) -> None:
        if not path.exists():
            return
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            found[str(path)] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        elif not stat.S_ISDIR(status.st_mode):
            raise Uncacheable
        elif (real := path.resolve()) not in above:
            for child in sorted(path.iterdir()):
                if child.name not in NEVER_READ:
                    visit(child, above | {real})

    for path in paths:
        visit(path, frozenset(map(Path.resolve, skipped)))
    return found


def _approved(study: Study) -> list[Any]:
    """All that the table `changes` takes from outside the study."""
    if study.approved is None:
        return []
    from generator.audits.changes.approved import approved_digests
    from generator.audits.changes.snapshot import written_cards

    return [approved_digests(study), written_cards(study)]


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _release(package: metadata.Distribution) -> str:
    """Its list of files, with their hashes, tells apart two builds of one version, and is quick to read."""
    text = package.read_text("RECORD") or package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
    return hashlib.sha256(text.encode()).hexdigest()
