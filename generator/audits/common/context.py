"""What an audit is given, and the tables that the audits fill on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from generator.audits.decisions import with_decisions
from generator.cohort.cohort import Cohort
from generator.core.tables import TABLES, Row
from generator.dtypes import COPIES_ON_WRITE, TEXT, infer_text
from generator.models.model import Model
from generator.progress import Progress
from generator.study.schema import Study
from generator.workers import Workers

Result = TypeVar("Result")


class CannotRun(Exception):
    """The study does not support this audit. The message says why, and `setting` what would turn it on."""

    def __init__(self, reason: str, setting: str = "") -> None:
        super().__init__(reason)
        self.reason, self.setting = reason, setting


TableKey = type[Row] | str


def name_of(table: TableKey) -> str:
    return table if isinstance(table, str) else table.declaration.name


@dataclass(frozen=True)
class Audit:
    """An audit's `run` returns one frame for each of its `tables`, and may read no other table than it `needs`.

    For a public edition, `for_public` may give a table the head-counts that its declaration names, or put a coarser
    table in its place. An audit that serves one `page` alone is not run for a site that leaves that page out.
    """

    activity: str
    tables: tuple[TableKey, ...]
    run: Callable[["AuditContext"], Sequence[pd.DataFrame]]
    needs: tuple[TableKey, ...] = ()
    page: str | None = None
    for_public: Mapping[type[Row], Callable[["AuditContext", pd.DataFrame], pd.DataFrame]] = field(default_factory=dict)
    unfinished: tuple[str, ...] = ()

    @property
    def finished(self) -> list[str]:
        names = [name for name in map(name_of, self.tables) if name not in self.unfinished]
        return [name for name in names if name not in TABLES or not TABLES[name].declaration.internal]


@dataclass
class AuditContext(Mapping[Any, pd.DataFrame]):
    """A study with its cohort and models. As a mapping it holds the audits' tables, computed on first use."""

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
        """Slow work that several audits need, done for the first that asks."""
        if work not in self._shared:
            self._shared[work] = work(self)
        return self._shared[work]

    def close(self) -> None:
        """Drops the work kept by `once`. It refers back to the case, and would hold it in memory during the pages."""
        self._shared.clear()

    @property
    def jobs(self) -> int:
        return self.workers.jobs

    @property
    def primary(self) -> Model:
        return self.models[self.study.primary_model]

    def for_site(self) -> dict[str, pd.DataFrame]:
        tables = {name: self[name] for audit in self.audits for name in audit.finished if self.wants(name)}
        return dict(sorted(tables.items()))

    def wants(self, table: TableKey) -> bool:
        """Whether the site is to have this table, and the study can give it."""
        pages = [audit.page for audit in self.audits if name_of(table) in map(name_of, audit.tables)]
        return any(page is None or self.study.shows(page) for page in pages) and table in self

    def for_public(self, table: type[Row], frame: pd.DataFrame) -> pd.DataFrame:
        """Returns what the suppression engine starts from, given those rows of a table that may be named."""
        audit = self._audit_of(table.declaration.name)
        with self._within(audit):
            return audit.for_public[table](self, frame) if table in audit.for_public else frame

    def __getitem__(self, table: TableKey) -> pd.DataFrame:
        name = name_of(table)
        for reader in self._running[-1:]:
            if not isinstance(reader.tables[0], str) and name not in map(name_of, (*reader.needs, *reader.tables)):
                raise RuntimeError(f"The audit “{reader.activity}” reads `{name}`, which is not among its needs.")
        if name not in self._tables and name not in self.skipped:
            self._run(self._audit_of(name))
        if name in self.skipped:
            raise KeyError(f"this study has no table `{name}`: {self.skipped[name].reason}")
        # A caller may edit its table, which must not change the site.
        return self._tables[name].copy(deep=not COPIES_ON_WRITE)

    def __iter__(self) -> Iterator[str]:
        return (name for audit in self.audits for name in audit.finished if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<tables of {self.study.title!r}: {', '.join(n for a in self.audits for n in a.finished)}>"

    def _audit_of(self, name: str) -> Audit:
        for audit in self.audits:
            if name in map(name_of, audit.tables):
                return audit
        raise KeyError(f"there is no table `{name}` among {self!r}")

    def _run(self, audit: Audit) -> None:
        self.progress(audit.activity)
        try:
            with self._within(audit):
                frames = audit.run(self)
            for table, frame in zip(audit.tables, frames, strict=True):
                if isinstance(table, str):
                    self._tables[table] = infer_text(with_decisions(table, frame))
                else:
                    self._tables[table.declaration.name] = table.declaration.completed(frame)
        except CannotRun as refusal:
            # A traceback would keep the audit's working arrays, and this context, in memory.
            self.skipped.update(dict.fromkeys(map(name_of, audit.tables), refusal.with_traceback(None)))
        if self._running:
            self.progress(self._running[-1].activity)

    @contextmanager
    def _within(self, audit: Audit) -> Iterator[None]:
        self._running.append(audit)
        try:
            yield
        finally:
            self._running.pop()


def as_categories(table: pd.DataFrame, *, but: Sequence[str]) -> pd.DataFrame:
    """As text, a label that is repeated for a million patients takes fifteen times the memory."""
    return table.astype({name: "category" for name in infer_text(table).select_dtypes(TEXT) if name not in but})
