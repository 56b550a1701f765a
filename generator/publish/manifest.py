"""The manifest: proof that a build made a folder, with the hash of every file in it."""

from pathlib import Path
from typing import Any

from generator.disclosure import Edition
from generator.manifest import NAME, Manifest, fields_of, sha256, written


def write_manifest(folder: Path, edition: Edition, hashes: dict[str, str]) -> None:
    with (folder / NAME).open("wb") as file:
        file.writelines(written(Manifest(edition.kind, edition.provenance, hashes)))


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None unless a build wrote this folder's manifest."""
    try:
        return fields_of((folder / NAME).read_bytes())
    except OSError:
        return None


def digest_of(folder: Path) -> str:
    """The one figure that stands for a whole site."""
    return sha256((folder / NAME).read_bytes())
