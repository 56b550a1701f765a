"""`generator.audit`, and the report that it returns. docs/api.md describes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from generator import pipeline
from generator.audits.common.context import AuditContext
from generator.errors import InputError
from generator.progress import Progress, silent
from generator.publish.writing import BuildResult
from generator.study.loading import StudySource, load_study
from generator.workers import available_workers


@dataclass(frozen=True)
class Report:
    """An audit in hand: its tables, and the site that shows them."""

    _context: AuditContext

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Every table by name, computed on first use and never suppressed."""
        return self._context

    def write(self, out: str | PathLike[str] = "site") -> BuildResult:
        """Builds the site. The previous one stays whole until the new one is. It uses no cache, and leaves none."""
        return pipeline.write(self._context, Path(out))


def audit(
    study: StudySource,
    *,
    data: pd.DataFrame | None = None,
    models: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Report:
    """Reads the study, a path or a dict, and prepares its cohort and models.

    `data` takes the place of `data.path`, and `models` holds fitted objects for the study's models of those names.
    `scheduler` is the address of a Dask cluster for the refits and page batches. Its machines see patient data.
    """
    models = {} if models is None else models
    if not isinstance(models, Mapping):
        raise InputError(f'`models` should be a dict, such as {{"NAME": model}}, not {type(models).__name__}.')
    if jobs is not None and jobs < 1:
        raise InputError(f"`jobs` should be 1 or more, not {jobs}. Leave it out to use every core.")
    settings = load_study(study, table=data, fitted=models)
    return Report(pipeline.prepare(settings, data, models, available_workers(jobs, scheduler), progress))
