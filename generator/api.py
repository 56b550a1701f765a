"""`generator.audit`, and the report that it returns. docs/guides/python.md describes them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from generator import pipeline
from generator.audits.common.context import AuditContext
from generator.core.tables import TABLES, Row
from generator.disclosure import excerpt
from generator.errors import InputError
from generator.garbage import seldom_collected
from generator.pages.catalogue import site_of
from generator.pages.scorecard import SCORECARD_TABLES, notebook_html
from generator.progress import Progress, silent
from generator.publish.writing import BuildResult
from generator.study.loading import StudySource, load_study
from generator.workers import available_workers


class Tables(AuditContext, Mapping[str, pd.DataFrame]):
    """This is a context that users read as a mapping, by the tables' names."""

    def __getitem__(self, table: str | type[Row]) -> pd.DataFrame:
        if isinstance(table, str) and table not in TABLES:
            raise KeyError(f"there is no table `{table}` among {self!r}")
        return super().__getitem__(TABLES[table] if isinstance(table, str) else table)

    def __contains__(self, table: Any) -> bool:
        return super().__contains__(TABLES.get(table, table))

    def __iter__(self) -> Iterator[str]:
        return (table.declaration.name for table in self.declared if table in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<tables of {self.study.title!r}: {', '.join(table.declaration.name for table in self.declared)}>"


@dataclass(frozen=True)
class Report:
    """An audit in hand: its tables, and the site that shows them."""

    _context: Tables

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Every table by name, computed on first use and never suppressed."""
        return self._context

    @seldom_collected()
    def write(self, out: str | PathLike[str] = "site") -> BuildResult:
        """Builds the site. The previous one stays whole until the new one is. It keeps no cache of tables."""
        return pipeline.write(self._context, Path(out))

    def __repr__(self) -> str:
        return f"<audit of {self._context.study.title!r}: see `.tables` and `.write()`>"

    def _repr_html_(self) -> str:
        """A notebook shows the scorecard. It keeps its output, so for confidential data that is the public one."""
        return notebook_html(site_of(excerpt(self._context, SCORECARD_TABLES)))


@seldom_collected()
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
    context = pipeline.prepare(settings, data, models, available_workers(jobs, scheduler), progress)
    return Report(Tables(**vars(context)))
