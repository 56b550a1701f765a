"""The manifest: the record of what a site was made from, with the hash of each of its files."""

import hashlib
import io
import json
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from generator.errors import InputError

MANIFEST = "manifest.json"
GENERATOR = "clinaudit"
FORMAT = 1
# What the restricted edition adds to the name of the public one's folder.
RESTRICTED_SUFFIX = "-restricted"
# A register's manifest lists the digests of its audits under this setting.
REGISTERED = "register.audits"
# The settings that a public edition records. Any other could quote the data, so the list is closed.
PUBLIC_SETTINGS = (
    *("timeline.snooze_hours", "outcomes.*.within_hours"),
    *("title", "seed", "groups", "outcomes", "models", "data.source", "split.holdout", "materiality.*"),
    *(f"models.*.{name}" for name in ("outcome", "label", "train", "scale", "features", "flag.top", "flag.threshold")),
    *("models.*.direction", "models.*.tiers", "data.treated", "organisation", "data.from", "data.until"),
    *(f"models.*.params.{name}" for name in ("n_estimators", "max_depth", "learning_rate", "C")),
    *("outcomes.*.top", "drift.period", "drift.outcome_days", "trust.uncertainty", "trust.refits", "site.pages"),
    *("outcomes.*.follow_up.horizon", "outcomes.*.follow_up.unit", "outcomes.*.above", "outcomes.*.label"),
    *("policy.models", "policy.min_*", "policy.max_*", "policy.no_*", "policy.card_sections"),
    *("policy.observed_to_expected", "policy.calibration_slope", "columns.*.label", "groups.*.phrase"),
)
# These are the settings of version 0.1.0 that its public editions did not record.
UNRECORDED_IN_FIRST_RELEASE = ("outcomes.*.above", "outcomes.*.label")

EditionKind = Literal["open", "restricted", "public"]


@dataclass(frozen=True)
class ModelRecord:
    """Where a model came from, and the hashes that tell it from another."""

    origin: Literal["trained", "file", "object", "scores"]
    file_sha256: str  # empty unless the origin is a file
    scores_sha256: str

    @property
    def sha256(self) -> str:
        return self.file_sha256 or self.scores_sha256


@dataclass(frozen=True)
class Provenance:
    """What ties a site to its data, its settings, its models and the software that made it.

    `rows_sha256` and `columns` hash the ids and each column that the study reads, in order of id, and `cohort_sha256`
    hashes those. `settings` has each setting that is not at its default, without paths.

    In a public edition the hashes of the cohort and the scores cover their published figures only, and there are no
    hashes of rows or `columns`, against which a guess at a patient could be tested.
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
    """The contents of manifest.json. `files` holds the SHA-256 of every other file, by its path in the site."""

    edition: EditionKind
    provenance: Provenance
    files: dict[str, str]

    @property
    def is_register(self) -> bool:
        return REGISTERED in self.provenance.settings

    def to_bytes(self) -> bytes:
        """The file as a build writes it. No other file can hold its hash, so it ends with its own."""
        fields = {"generator": GENERATOR, "format": FORMAT, "edition": self.edition}
        fields |= TypeAdapter(Provenance).dump_python(self.provenance, mode="json")
        fields["files"] = {path: self.files[path] for path in sorted(self.files)}
        # For a million files, `dumps` would hold several million small strings at once.
        json.dump(fields, text := io.StringIO(), indent=1)
        body = text.getvalue().removesuffix("\n}").encode() + b",\n"
        return body + f' "checksum": "{sha256(body)}"\n}}\n'.encode()


def manifest_fields(content: bytes) -> dict[str, Any] | None:
    """The fields of a manifest of any format, or None if clinaudit did not write it."""
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        return None
    ours = isinstance(fields, dict) and fields.get("generator") == GENERATOR and isinstance(fields.get("files"), dict)
    return fields if ours else None


def lists_audits(fields: dict[str, Any]) -> bool:
    """Whether these fields of a manifest are a register's."""
    return isinstance(settings := fields.get("settings"), dict) and REGISTERED in settings


def parse_manifest(content: bytes, site: Path) -> Manifest | None:
    """The manifest, or None if it is beyond reading. It is unchanged only if `to_bytes` gives back `content`."""
    fields = manifest_fields(content) or {}
    if type(fields.get("format")) is int and fields["format"] > FORMAT:
        raise InputError(
            f"{site} has a manifest of format {fields['format']}, and this clinaudit reads format {FORMAT}. "
            "Upgrade clinaudit."
        )
    try:
        return TypeAdapter(Manifest).validate_python(fields | {"provenance": fields})
    except ValidationError:
        return None


def public_settings(settings: dict[str, str]) -> dict[str, str]:
    return {key: text for key, text in settings.items() if any(fnmatchcase(key, public) for public in PUBLIC_SETTINGS)}


def comparable_settings(*records: Provenance) -> list[dict[str, str]]:
    """Returns each record's settings, without those that one of the records could not have held."""
    # Only a public edition has no hash of its rows.
    is_early = any(not own.rows_sha256 and own.versions.get("clinaudit") == "0.1.0" for own in records)
    unrecorded = UNRECORDED_IN_FIRST_RELEASE if is_early else ()
    return [
        {key: text for key, text in own.settings.items() if not any(fnmatchcase(key, name) for name in unrecorded)}
        for own in records
    ]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def json_sha256(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
