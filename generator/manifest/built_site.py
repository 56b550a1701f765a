"""A built site, with every way in which it differs from its manifest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from generator.errors import InputError
from generator.manifest import NAME, Damaged, Manifest, digest_of_written, parsed, sha256
from generator.manifest.files import Files, opened
from generator.problems import counted, quote

SHORTEST_DIGEST = 12
# It travels with a site that is pushed to GitHub, and is never served.
WORKFLOW = ".github/workflows/pages.yml"
# Hosts and uploads drop dotfiles. These instruct git and GitHub, and hold nothing of the audit.
DOTFILES = (".gitattributes", ".gitignore", ".nojekyll")
Change = Literal["was changed", "has other line ends", "is missing", "was added"]


class Difference(NamedTuple):
    name: str
    change: Change


@dataclass(frozen=True)
class BuiltSite:
    """`digest` is the SHA-256 of manifest.json. `contents` holds the files that were asked for and are intact.

    `dropped` are the DOTFILES that are missing, which is no fault in a copy.
    """

    path: Path
    manifest: Manifest | None  # None if it is missing or beyond reading
    digest: str
    differences: list[Difference]
    contents: dict[str, bytes]
    dropped: list[Difference]


def table_path(name: str) -> str:
    return f"data/{name}.csv"


def read_site(path: Path, wanted: Callable[[str], bool] = lambda name: False) -> BuiltSite:
    with opened(path) as files:
        is_site = table_path("metrics") in files.names
        content = files.read(NAME) if NAME in files.names and NAME not in files.odd else b""
        try:
            manifest = parsed(content, str(path))
        except Damaged:
            if not is_site:
                raise InputError(_no_site(path, files)) from None
            lost = Difference(NAME, "was changed" if NAME in files.names else "is missing")
            return BuiltSite(path, None, sha256(content), [lost], {}, [])
        differences = list(_differences(files, manifest.files | {NAME: digest_of_written(manifest)}))
        intact = manifest.files.keys() - {name for name, _ in differences}
        kept = {name: files.read(name) for name in sorted(filter(wanted, intact))}
    dropped = [found for found in differences if found.name in DOTFILES and found.change == "is missing"]
    differences = [found for found in differences if found not in dropped]
    return BuiltSite(path, manifest, sha256(content), differences, kept, dropped)


def _no_site(path: Path, files: Files) -> str:
    """Unpacking a zip often puts its folder inside another."""
    inside = [name.removesuffix(table_path("metrics")) for name in files.names if name.endswith(table_path("metrics"))]
    fix = f" Did you mean {path / inside[0]}?" if inside and path.is_dir() else ""
    return f"{path} is not a site that clinaudit built: it has no {NAME} of ours.{fix}"


def _differences(files: Files, hashes: dict[str, str]) -> Iterator[Difference]:
    present = set(files.names) - {WORKFLOW}
    for name in sorted(present | hashes.keys()):
        if name not in hashes:
            yield Difference(name, "was added")
        elif name not in present:
            yield Difference(name, "is missing")
        elif name in files.odd:
            yield Difference(name, "was changed")
        elif files.sha256(name) != hashes[name]:
            converted = sha256(files.read(name).replace(b"\r\n", b"\n")) == hashes[name]
            yield Difference(name, "has other line ends" if converted else "was changed")


def sound_manifest(site: BuiltSite) -> Manifest:
    """For a use that needs a site which verifies."""
    if site.differences or site.manifest is None:
        name, change = site.differences[0]
        rest = f", and {counted(len(site.differences) - 1, 'more file')} too" * (len(site.differences) > 1)
        raise Unverified(f"{site.path} differs from its manifest: {quote(name)} {change}{rest}.")
    return site.manifest


class Unverified(InputError):
    """A site that had to verify does not."""


def is_digest_of(whole: str, digest: str, setting: str) -> bool:
    """A digest copied from the minutes may be cut short, spaced or in capitals."""
    typed = "".join(digest.lower().split())
    if not SHORTEST_DIGEST <= len(typed) <= len(whole) or typed.strip("0123456789abcdef"):
        raise InputError(
            f"{setting}: {quote(digest)} is not a digest. Give the 64 characters that `clinaudit verify` prints, "
            f"or at least the first {SHORTEST_DIGEST}."
        )
    return whole.startswith(typed)
