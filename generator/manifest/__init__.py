"""The manifest's format. docs/checks.md describes it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from generator.errors import InputError

NAME = "manifest.json"
# What the restricted edition adds to the name of the public one's folder.
RESTRICTED = "-restricted"
GENERATOR = "clinaudit"
FORMAT = 1
FILES_A_PIECE = 10_000

EditionKind = Literal["open", "restricted", "public"]


@dataclass(frozen=True)
class ModelRecord:
    origin: Literal["trained", "file", "object", "scores"]
    file_sha256: str  # empty unless the origin is a file
    scores_sha256: str

    @property
    def sha256(self) -> str:
        return self.file_sha256 or self.scores_sha256


@dataclass(frozen=True)
class Provenance:
    """What ties a site to its data, its settings, its models and the software that made it.

    In a public edition the hashes of the cohort and the scores cover their published figures only, and there are no
    `columns`.
    """

    built_on: date
    seed: int
    cohort_sha256: str
    rows_sha256: str
    columns: dict[str, str]
    settings_sha256: str
    settings: dict[str, str]
    models: dict[str, ModelRecord]
    versions: dict[str, str]
    # The same in both editions of a confidential audit, so that they can be paired.
    published_sha256: str = ""


@dataclass(frozen=True)
class Manifest:
    edition: EditionKind
    provenance: Provenance
    files: dict[str, str]


class Damaged(Exception):
    """The manifest is not as a build wrote it."""


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sha256_of(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())


def written(manifest: Manifest) -> Iterator[bytes]:
    """In pieces, as it may list a million files. No other file can hold its hash, so it ends with its own."""
    checksum = hashlib.sha256()
    for text in _pieces(manifest):
        checksum.update(piece := text.encode())
        yield piece
    yield f' "checksum": "{checksum.hexdigest()}"\n}}\n'.encode()


def _pieces(manifest: Manifest) -> Iterator[str]:
    head = {"generator": GENERATOR, "format": FORMAT, "edition": manifest.edition}
    head |= TypeAdapter(Provenance).dump_python(manifest.provenance, mode="json")
    yield json.dumps(head, indent=1).removesuffix("\n}") + ',\n "files": {'
    names = sorted(manifest.files)
    for start in range(0, len(names), FILES_A_PIECE):
        files = {name: manifest.files[name] for name in names[start : start + FILES_A_PIECE]}
        yield "," * (start > 0) + "\n  " + json.dumps(files, separators=(",\n  ", ": "))[1:-1]
    yield "\n },\n"


def digest_of_written(manifest: Manifest) -> str:
    digest = hashlib.sha256()
    for piece in written(manifest):
        digest.update(piece)
    return digest.hexdigest()


def fields_of(content: bytes) -> dict[str, Any] | None:
    """None unless it is a manifest of ours, of any format."""
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        return None
    ours = isinstance(fields, dict) and fields.get("generator") == GENERATOR and isinstance(fields.get("files"), dict)
    return fields if ours else None


def parsed(content: bytes, where: str) -> Manifest:
    """It may since have been changed: it is whole only if `written` gives back the same bytes."""
    fields = fields_of(content) or {}
    if type(fields.get("format")) is int and fields["format"] > FORMAT:
        raise InputError(
            f"{where} has a manifest of format {fields['format']}, and this clinaudit reads format {FORMAT}. "
            "Upgrade clinaudit."
        )
    try:
        return TypeAdapter(Manifest).validate_python(fields | {"provenance": fields})
    except ValidationError:
        raise Damaged from None
