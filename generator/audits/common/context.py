"""What an audit is given, and the tables that the audits fill on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.core.tables import Row
from generator.dtypes import COPIES_ON_WRITE
from generator.memory import array_in_file, release_memory
from generator.models.model import Model
from generator.progress import Progress
from generator.study.schema import Study
from generator.workers import Workers

Result = TypeVar("Result")
# In a smaller study, taking memory back from the system would cost more than holding on to it.
MANY_CELLS = 50_000_000


class CannotRun(Exception):
    """The study does not support this audit. The message says why, and `setting` what would turn it on."""

    def __init__(self, reason: str, setting: str = "") -> None:
        super().__init__(reason)
        self.reason, self.setting = reason, setting


@dataclass(frozen=True)
class Audit:
    """An audit's `run` returns one frame for each of its `tables`, and may read no other table than it `needs`.

    For a public edition, `for_public` may give a table the head-counts that its declaration names, or put a coarser
    table in its place. An audit that serves one `page` alone is not run for a site that leaves that page out.
    `warm_up` is called before any audit of a site, for work that is best begun early. One that rests on
    `flagged_outcomes` cannot run where care has left only those of the unflagged.
    """

    activity: str
    tables: tuple[type[Row], ...]
    run: Callable[["AuditContext"], Sequence[pd.DataFrame]]
    needs: tuple[type[Row], ...] = ()
    page: str | None = None
    for_public: Mapping[type[Row], Callable[["AuditContext", pd.DataFrame], pd.DataFrame]] = field(default_factory=dict)
    warm_up: Callable[["AuditContext"], None] | None = None
    flagged_outcomes: bool = False


@dataclass(eq=False, repr=False)
class AuditContext:
    """A context holds a study with its cohort and models. `context[Table]` runs that table's audit on first use.

    `skipped` holds, by name, the tables that the study could not give.
    """

    study: Study
    cohort: Cohort
    models: dict[str, Model]
    audits: Sequence[Audit]
    workers: Workers
    progress: Progress
    skipped: dict[str, CannotRun] = field(default_factory=dict)
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    _shared: dict[Callable[["AuditContext"], Any], Any] = field(default_factory=dict)
    _running: list[Audit] = field(default_factory=list)

    def once(self, work: Callable[["AuditContext"], Result]) -> Result:
        """Returns the result of slow work that several audits need, which is done for the first that asks."""
        if work not in self._shared:
            self._shared[work] = work(self)
        return self._shared[work]

    def close(self) -> None:
        """Drops the work kept by `once`. It refers back to the context, and would hold it in memory."""
        self._shared.clear()
        self.spare_memory()

    def spare_memory(self) -> None:
        """Gives freed memory back to the system, if the study is very large."""
        if self.is_very_large:
            release_memory()

    def empty(self, shape: tuple[int, int]) -> np.ndarray:
        """Returns room for lasting figures about each patient, which in a very large study wait in a file."""
        return array_in_file(shape, float) if self.is_very_large and all(shape) else np.empty(shape)

    @property
    def is_very_large(self) -> bool:
        return self.cohort.table.size > MANY_CELLS

    @property
    def primary(self) -> Model:
        return self.models[self.study.primary_model]

    @property
    def declared(self) -> list[type[Row]]:
        """Every table that the audits can give, apart from those that are only for other audits."""
        return [table for audit in self.audits for table in audit.tables if not table.declaration.internal]

    def for_site(self) -> dict[str, pd.DataFrame]:
        """Returns the exact tables of a site, by name."""
        for audit in self.audits:
            if audit.warm_up:
                audit.warm_up(self)
        return dict(sorted((table.declaration.name, self[table]) for table in self.declared if self.wants(table)))

    def wants(self, table: type[Row]) -> bool:
        """Whether the site is to have this table, and the study can give it."""
        pages = [audit.page for audit in self.audits if table in audit.tables]
        return any(page is None or self.study.shows(page) for page in pages) and table in self

    def refusal(self, table: type[Row]) -> CannotRun | None:
        """Returns why the study cannot give this table, or None if it can."""
        name = table.declaration.name
        if self._running and table not in (*(reader := self._running[-1]).needs, *reader.tables):
            raise RuntimeError(f"The audit “{reader.activity}” reads `{name}`, which is not among its needs.")
        if name not in self._tables and name not in self.skipped:
            self._run(self._audit_of(table))
        return self.skipped.get(name)

    def for_public(self, table: type[Row], frame: pd.DataFrame) -> pd.DataFrame:
        """Returns what the suppression engine starts from, given those rows of a table that may be named."""
        audit = self._audit_of(table)
        self.spare_memory()
        with self._within(audit):
            return audit.for_public[table](self, frame) if table in audit.for_public else frame

    def __contains__(self, table: type[Row]) -> bool:
        return any(table in audit.tables for audit in self.audits) and self.refusal(table) is None

    def __getitem__(self, table: type[Row]) -> pd.DataFrame:
        if refusal := self.refusal(table):
            raise KeyError(f"this study has no table `{table.declaration.name}`: {refusal.reason}")
        # A caller may edit its table, which must not change the site.
        return self._tables[table.declaration.name].copy(deep=not COPIES_ON_WRITE)

    def _audit_of(self, table: type[Row]) -> Audit:
        for audit in self.audits:
            if table in audit.tables:
                return audit
        raise KeyError(f"no audit gives the table `{table.declaration.name}`")

    def _run(self, audit: Audit) -> None:
        self.progress(audit.activity)
        self.spare_memory()
        declarations = [table.declaration for table in audit.tables]
        try:
            if audit.flagged_outcomes and self.cohort.only_unflagged:
                raise CannotRun("Nearly all flagged patients were treated, so their outcomes without care are unknown.")
            with self._within(audit):
                frames = audit.run(self)
            for declaration, frame in zip(declarations, frames, strict=True):
                self._tables[declaration.name] = declaration.completed(frame)
        except CannotRun as refusal:
            # A traceback would keep the audit's working arrays, and this context, in memory.
            self.skipped |= {declaration.name: refusal.with_traceback(None) for declaration in declarations}
        self.spare_memory()
        if self._running:
            self.progress(self._running[-1].activity)

    @contextmanager
    def _within(self, audit: Audit) -> Iterator[None]:
        self._running.append(audit)
        try:
            yield
        finally:
            self._running.pop()
