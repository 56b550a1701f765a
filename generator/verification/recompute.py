"""Running a study again, to confirm the tables of a site that claims to come from it."""

import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.changes.approved import approved_digests
from generator.audits.changes.provenance_diff import changed_columns, differing_keys
from generator.audits.changes.tables import Change
from generator.disclosure import edition, edition_kinds
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.manifest import Manifest, Provenance, comparable_settings, sha256
from generator.manifest.built_site import open_site, table_path
from generator.pages.downloads import to_csv
from generator.pipeline import prepare
from generator.progress import Progress
from generator.study.schema import Study
from generator.workers import available_workers

# Another processor may add in another order.
TOLERANCE = 1e-6
CHANGES = Change.declaration.name


@dataclass(frozen=True)
class Recomputed:
    """How a site compares with a fresh audit of its study."""

    # The tables' names, by how well they agree.
    identical: list[str]
    close: list[str]
    different: list[str]
    unchecked: list[str]
    # What the two were made from, where that differs.
    data: bool
    columns: list[str]
    settings: list[str]
    models: list[str]
    versions: dict[str, tuple[str, str]]

    @property
    def confirmed(self) -> bool:
        """Whether the tables and their inputs agree. Other versions that give the same tables are no fault."""
        return not (self.different or self.data or self.settings or self.models)


def recompute(
    path: Path,
    manifest: Manifest,
    study: Study,
    data: pd.DataFrame | None,
    models: Mapping[str, Any],
    jobs: int | None,
    progress: Progress,
) -> Recomputed:
    if manifest.edition not in edition_kinds(study):
        raise InputError(
            f'{path} is the {manifest.edition} edition, which a study with `sensitivity = "{study.data.sensitivity}"` '
            "does not give. Name the study that built it."
        )
    held = {Path(file).stem for file in manifest.files if file == table_path(Path(file).stem)}
    unchecked = [CHANGES] if CHANGES in held and not _approved_is_at_hand(study, path) else []
    if unchecked or CHANGES not in held:
        study = study.model_copy(update={"approved": None})
    fresh = edition(prepare(study, data, models, available_workers(jobs), progress), manifest.edition)

    progress("Comparing the tables")
    identical, close, different = [], [], []
    with open_site(path) as files:
        for name in sorted((held | fresh.tables.keys()) - {*unchecked}):
            if name not in fresh.tables or not files.has_regular(table_path(name)):
                different.append(name)
            elif sha256(content := to_csv(fresh.tables[name])) == files.sha256(table_path(name)):
                identical.append(name)
            elif _close(content, files.read(table_path(name)), fresh.tables[name]):
                close.append(name)
            else:
                different.append(name)
    inputs = _differing_inputs(manifest.provenance, fresh.provenance, tables_agree=not different)
    return Recomputed(identical, close, different, unchecked, **inputs)


def _approved_is_at_hand(study: Study, site: Path) -> bool:
    """Whether the audit that the site was set against is still there, and was neither moved nor replaced."""
    with suppress(InputError), open_site(site) as files:
        if files.has_regular(table_path(CHANGES)):
            changes, digests = files.read(table_path(CHANGES)), approved_digests(study)
            return any(digest.encode() in changes for digest in digests) or bool(digests and b"compared" not in changes)
    return False


def _close(fresh: bytes, held: bytes, table: pd.DataFrame) -> bool:
    """Whether two CSV files are equal but for the last digits of fractions."""
    fractions = np.array([kind.kind == "f" for kind in table.dtypes])
    try:
        ours, theirs = (pd.read_csv(io.BytesIO(text), dtype=TEXT, keep_default_na=False) for text in (fresh, held))
        if not (ours.columns.equals(theirs.columns) and ours.loc[:, ~fractions].equals(theirs.loc[:, ~fractions])):
            return False
        first, second = (side.loc[:, fractions].replace("", "nan").to_numpy(float) for side in (ours, theirs))
    except ValueError:
        return False
    return np.allclose(first, second, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)


def _differing_inputs(then: Provenance, now: Provenance, *, tables_agree: bool) -> dict[str, Any]:
    same_rows, columns = then.rows_sha256 == now.rows_sha256, changed_columns(then, now)
    # A public edition has only hashes of its published figures, which another clinaudit may round in another way.
    comparable = bool(now.columns) or then.versions.get("clinaudit") == now.versions["clinaudit"]
    data = (not same_rows or bool(columns)) if now.columns else comparable and then.cohort_sha256 != now.cohort_sha256

    def is_other(name: str) -> bool:
        before, after = then.models.get(name), now.models.get(name)
        if before is None or after is None or before.file_sha256 != after.file_sha256:
            return True
        # Other data gives any model other scores, and another processor may change their last digits.
        return comparable and not (data or after.file_sha256) and (after.origin == "scores" or not tables_agree)

    versions = differing_keys(then.versions, now.versions)
    return {
        "data": data,
        "columns": columns if same_rows else [],
        "settings": differing_keys(*comparable_settings(then, now)),
        "models": list(filter(is_other, differing_keys(then.models, now.models))),
        "versions": {name: (then.versions.get(name, "absent"), now.versions.get(name, "absent")) for name in versions},
    }
