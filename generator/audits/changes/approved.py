"""The last approved audit, in the editions that can be found."""

from pathlib import Path

from generator.audits.changes.snapshot import Snapshot, read_snapshot
from generator.audits.common.context import AuditContext
from generator.errors import InputError
from generator.manifest import RESTRICTED_SUFFIX, EditionKind
from generator.manifest.built_site import matches_digest
from generator.study.schema import Study

# What each new edition may be set against, the best first. A confidential study's past may have been built as open.
MAY_SHOW: dict[EditionKind, tuple[EditionKind, ...]] = {
    "restricted": ("restricted", "open", "public"),
    "open": ("open", "public"),
    "public": ("public",),
}


def approved_for(context: AuditContext, kind: EditionKind) -> Snapshot | None:
    editions = context.once(_editions_of)
    return next((editions[earlier] for earlier in MAY_SHOW[kind] if earlier in editions), None)


def _editions_of(context: AuditContext) -> dict[EditionKind, Snapshot]:
    return approved_editions(context.study)


def approved_editions(study: Study) -> dict[EditionKind, Snapshot]:
    """Returns the site that the study names and, if it lies beside it, the other edition of the same audit."""
    if study.approved is None:
        return {}
    named = _read(study.approved.path)
    if study.approved.digest is not None and not matches_digest(named.digest, study.approved.digest, "approved.digest"):
        raise InputError(
            f"approved.digest: {study.approved.path} has the digest {named.digest}, so it is not the audit that was "
            "approved. Restore that audit or, if this one has since been approved, give its digest."
        )
    beside = _beside(study.approved.path, named.kind)
    if named.kind == "open" or not beside.exists() or beside == study.approved.path:
        return {named.kind: named}
    other = _read(beside)
    same_audit = other.provenance.published_sha256 == named.provenance.published_sha256
    return ({other.kind: other} if same_audit else {}) | {named.kind: named}


def approved_digests(study: Study) -> list[str]:
    return [edition.digest for edition in approved_editions(study).values()]


def _read(path: Path) -> Snapshot:
    try:
        return read_snapshot(path)
    except InputError as error:
        raise InputError(f"approved.path: {error}") from None


def _beside(path: Path, kind: EditionKind) -> Path:
    stem, suffix = (path.stem, path.suffix) if path.is_file() else (path.name, "")
    return path.parent / (
        (stem.removesuffix(RESTRICTED_SUFFIX) if kind == "restricted" else stem + RESTRICTED_SUFFIX) + suffix
    )
