"""The files of a site, in a folder or a zip. Only what is there is opened, never a path that a manifest names."""

import fnmatch
import hashlib
import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generator.errors import InputError
from generator.manifest import NAME

# A host's own, which a build leaves in place.
KEPT = ("CNAME", ".git")
# File managers leave these in any folder that they open, or beside each file that they copy to another kind of disk.
LITTER = (".DS_Store", "._*", "Thumbs.db", "desktop.ini", "*:Zone.Identifier")
is_litter = re.compile("|".join(map(fnmatch.translate, LITTER))).match
LARGEST_FILE = 2**31
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)


@dataclass(frozen=True)
class Files:
    """`odd` are those of `names` that no build writes: a link, a pipe, or a name that a zip holds twice."""

    names: list[str]
    odd: set[str]
    open: Callable[[str], Any]

    def sha256(self, name: str) -> str:
        with self.open(name) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()


def files_in(folder: Path) -> Iterator[str]:
    return (name for name, _ in _entries(folder))


def _entries(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not prefix and entry.name in KEPT:
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _entries(Path(entry.path), f"{prefix}{entry.name}/")
        elif not is_litter(entry.name):
            yield prefix + entry.name, entry


@contextmanager
def opened(path: Path) -> Iterator[Files]:
    try:
        if path.is_dir():
            yield _folder(path)
        elif path.is_file() and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield _zip(archive, path)
        else:
            problem = "is neither a folder nor a whole zip file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Name the folder that `clinaudit build` wrote, or a zip of it.")
    except (OSError, *ZIP_FAULTS) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def _folder(folder: Path) -> Files:
    entries = dict(_entries(folder))
    odd = {name for name, entry in entries.items() if not entry.is_file(follow_symlinks=False)}
    return Files(list(entries), odd, lambda name: io.FileIO(entries[name].path))


def _zip(archive: zipfile.ZipFile, path: Path) -> Files:
    """The site may be the zip's root, or a folder in it. Anything beside that folder was added."""
    # Some Windows tools write backslashes, and macOS adds a folder of its own.
    named = [(member.filename.replace("\\", "/").removeprefix("./"), member) for member in archive.infolist()]
    named = [(name, member) for name, member in named if name[-1:] not in "/" and not name.startswith("__MACOSX/")]
    homes = sorted({name.removesuffix(NAME) for name, _ in named if name.rpartition("/")[2] == NAME}, key=len) or [""]
    if not all(home.startswith(homes[0]) for home in homes):
        raise InputError(f"{path} holds {len(homes)} sites. Unpack it, and name the folder of one.")
    if any(member.file_size > LARGEST_FILE for _, member in named):
        raise InputError(
            f"{path} holds a file of more than {LARGEST_FILE // 2**30} GB. Unpack it, and name the folder."
        )
    placed = [(name.removeprefix(homes[0]) if name.startswith(homes[0]) else f"../{name}", m) for name, m in named]
    placed = [(name, m) for name, m in placed if name.split("/")[0] not in KEPT and not is_litter(name.split("/")[-1])]
    members = dict(placed)
    odd = {name for name, count in Counter(name for name, _ in placed).items() if count > 1}
    return Files(sorted(members), odd, lambda name: archive.open(members[name]))
