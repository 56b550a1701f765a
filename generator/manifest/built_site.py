"""Reading a site that was built earlier, from a folder or a zip, and finding how it differs from its manifest.

Such a site is untrusted input. Only the files that are there are opened, never a path that its manifest names.
"""

import fnmatch
import hashlib
import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from generator.errors import InputError, Unverified
from generator.manifest import MANIFEST, Manifest, parse_manifest, sha256
from generator.problems import counted, quote

# A host's own, which a build leaves in place.
HOST_FILES = ("CNAME", ".git")
# File managers leave these in any folder that they open, or beside each file that they copy to another kind of disk.
LITTER = (".DS_Store", "._*", "Thumbs.db", "desktop.ini", "*:Zone.Identifier")
is_litter = re.compile("|".join(map(fnmatch.translate, LITTER))).match
# It travels with a site that is pushed to GitHub, and is never served.
WORKFLOW = ".github/workflows/pages.yml"
# Hosts and uploads drop dotfiles. These instruct git and GitHub, and hold nothing of the audit.
DOTFILES = (".gitattributes", ".gitignore", ".nojekyll")
LARGEST_FILE = 2**31
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)
SHORTEST_DIGEST = 12


class FileChange(StrEnum):
    CHANGED = "was changed"
    LINE_ENDS = "has other line ends"
    MISSING = "is missing"
    ADDED = "was added"


class Difference(NamedTuple):
    name: str
    change: FileChange


@dataclass(frozen=True)
class BuiltSite:
    """A site set against its manifest, whose SHA-256 is the `digest`."""

    path: Path
    manifest: Manifest | None  # None if it is missing or beyond reading
    digest: str
    differences: list[Difference]
    contents: dict[str, bytes]  # of the files that were asked for and are intact
    dropped: list[Difference]  # the DOTFILES that are missing, which is no fault in a copy

    @property
    def has_other_line_ends(self) -> bool:
        return any(change == FileChange.LINE_ENDS for _, change in self.differences)

    def verified_manifest(self) -> Manifest:
        """The manifest of a site that verifies. Any other site is refused."""
        if self.manifest and not self.differences:
            return self.manifest
        (name, change), *others = self.differences
        rest = f", and {counted(len(others), 'more file')} too" if others else ""
        raise Unverified(f"{self.path} differs from its manifest: {quote(name)} {change}{rest}.")


@dataclass(frozen=True)
class SiteFiles:
    """The files in a folder or a zip."""

    names: set[str]
    irregular: set[str]  # those that no build writes: a link, a pipe, or a name that a zip holds twice
    open: Callable[[str], Any]

    def has_regular(self, name: str) -> bool:
        return name in self.names and name not in self.irregular

    def sha256(self, name: str) -> str:
        with self.open(name) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()


def table_path(name: str) -> str:
    return f"data/{name}.csv"


def read_site(path: Path, wanted: Callable[[str], bool] = lambda name: False) -> BuiltSite:
    """Checks every file against the manifest, and keeps the contents of those that are `wanted`."""
    with open_site(path) as files:
        content = files.read(MANIFEST) if files.has_regular(MANIFEST) else b""
        manifest = parse_manifest(content, path)
        if manifest is None:
            _refuse_unless_site(path, files)
            lost = Difference(MANIFEST, FileChange.CHANGED if MANIFEST in files.names else FileChange.MISSING)
            return BuiltSite(path, None, sha256(content), [lost], {}, [])
        differences = list(_differences(files, manifest.files | {MANIFEST: sha256(manifest.to_bytes())}))
        intact = manifest.files.keys() - {name for name, _ in differences}
        contents = {name: files.read(name) for name in sorted(filter(wanted, intact))}
    dropped = [found for found in differences if found.name in DOTFILES and found.change == FileChange.MISSING]
    differences = [found for found in differences if found not in dropped]
    return BuiltSite(path, manifest, sha256(content), differences, contents, dropped)


def matches_digest(whole: str, typed: str, setting: str) -> bool:
    """Whether a digest copied from the minutes, perhaps cut short, spaced or in capitals, is this one."""
    digest = "".join(typed.lower().split())
    if not SHORTEST_DIGEST <= len(digest) <= len(whole) or digest.strip("0123456789abcdef"):
        raise InputError(
            f"{setting}: {quote(typed)} is not a digest. Give the 64 characters that `clinaudit verify` prints, "
            f"or at least the first {SHORTEST_DIGEST}."
        )
    return whole.startswith(digest)


def _refuse_unless_site(path: Path, files: SiteFiles) -> None:
    """A site that has lost its manifest is known by its table of metrics."""
    metrics = table_path("metrics")
    if metrics not in files.names:
        # Unpacking a zip often puts its folder inside another.
        inside = [name.removesuffix(metrics) for name in files.names if name.endswith(metrics)]
        fix = f" Did you mean {path / min(inside)}?" if inside and path.is_dir() else ""
        raise InputError(f"{path} is not a site that clinaudit built: it has no {MANIFEST} of ours.{fix}")


def _differences(files: SiteFiles, hashes: dict[str, str]) -> Iterator[Difference]:
    present = files.names - {WORKFLOW}
    for name in sorted(present | hashes.keys()):
        if name not in hashes:
            yield Difference(name, FileChange.ADDED)
        elif name not in present:
            yield Difference(name, FileChange.MISSING)
        elif name in files.irregular:
            yield Difference(name, FileChange.CHANGED)
        elif files.sha256(name) != hashes[name]:
            converted = sha256(files.read(name).replace(b"\r\n", b"\n")) == hashes[name]
            yield Difference(name, FileChange.LINE_ENDS if converted else FileChange.CHANGED)


@contextmanager
def open_site(path: Path) -> Iterator[SiteFiles]:
    try:
        if path.is_dir():
            entries = dict(walk_site(path))
            irregular = {name for name, entry in entries.items() if not entry.is_file(follow_symlinks=False)}
            yield SiteFiles(set(entries), irregular, lambda name: io.FileIO(entries[name].path))
        elif path.is_file() and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield _zipped_files(archive, path)
        else:
            problem = "is neither a folder nor a whole zip file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Name the folder that `clinaudit build` wrote, or a zip of it.")
    except (OSError, *ZIP_FAULTS) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def walk_site(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file with its path in the site, apart from HOST_FILES and LITTER. No link is followed."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not prefix and entry.name in HOST_FILES:
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from walk_site(Path(entry.path), f"{prefix}{entry.name}/")
        elif not is_litter(entry.name):
            yield prefix + entry.name, entry


def _zipped_files(archive: zipfile.ZipFile, path: Path) -> SiteFiles:
    """The site may be the zip's root, or a folder in it. Anything beside that folder counts as added."""
    # Some Windows tools write backslashes, and macOS adds a folder of its own.
    named = [(member.filename.replace("\\", "/").removeprefix("./"), member) for member in archive.infolist()]
    named = [(name, member) for name, member in named if name[-1:] not in "/" and not name.startswith("__MACOSX/")]
    roots = {name.removesuffix(MANIFEST) for name, _ in named if name.rpartition("/")[2] == MANIFEST}
    root = min(roots, key=len, default="")
    if not all(other.startswith(root) for other in roots):
        raise InputError(f"{path} holds {len(roots)} sites. Unpack it, and name the folder of one.")
    if any(member.file_size > LARGEST_FILE for _, member in named):
        raise InputError(f"{path} holds a file of more than {LARGEST_FILE >> 30} GB. Unpack it, and name the folder.")
    members, repeated = {}, set()
    for in_zip, member in named:
        name = in_zip.removeprefix(root) if in_zip.startswith(root) else f"../{in_zip}"
        if name in members:
            repeated.add(name)
        if name.split("/")[0] not in HOST_FILES and not is_litter(name.split("/")[-1]):
            members[name] = member
    return SiteFiles(set(members), repeated, lambda name: archive.open(members[name]))
