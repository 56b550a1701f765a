"""`verify`: a site against its manifest and, given its study, against a fresh audit."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from generator.errors import InputError
from generator.manifest.built_site import BuiltSite, matches_digest, read_site
from generator.progress import Progress, silent

if TYPE_CHECKING:
    import pandas as pd

    from generator.study.loading import StudySource
    from generator.verification.recompute import Recomputed


@dataclass(frozen=True)
class Verified:
    """`digest_agrees` and `recomputed` are None where they were not asked for, or the site gave them no footing."""

    site: BuiltSite
    digest_agrees: bool | None
    recomputed: "Recomputed | None"

    @property
    def passed(self) -> bool:
        confirmed = self.recomputed is None or self.recomputed.confirmed
        return not self.site.differences and self.digest_agrees is not False and confirmed

    def __bool__(self) -> bool:
        return self.passed


def verify(
    site: str | PathLike[str],
    *,
    digest: str | None = None,
    study: "StudySource | None" = None,
    data: "pd.DataFrame | None" = None,
    models: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Verified:
    """Checks a site, which is a folder or a zip. `study` and the arguments after it are those of `audit`."""
    built = read_site(Path(site))
    agrees = None if digest is None else matches_digest(built.digest, digest, "digest")
    if study is None or built.manifest is None:
        return Verified(built, agrees, None)
    if built.manifest.is_register:
        raise InputError(f"{site} is a register, which has no study. Verify one of the audits in its `reports` folder.")
    # Checking files alone needs none of the audit's libraries.
    from generator.study.loading import load_study
    from generator.verification.recompute import recompute

    settings = load_study(study, table=data, fitted=models or {})
    return Verified(built, agrees, recompute(built.path, built.manifest, settings, data, models or {}, jobs, progress))
