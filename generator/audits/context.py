"""What an audit is given, and the tables that the audits fill on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from generator.audits.decisions import with_decisions
from generator.cohort.cohort import Cohort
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


@dataclass(frozen=True)
class Audit:
    """`run` returns one frame for each name in `tables`. `needs` are tables of other audits that it reads.

    An audit that serves one `page` alone is not run for a site that leaves that page out. Its `unfinished` tables are
    for a later stage to complete, and are neither listed nor published.
    """

    activity: str
    tables: tuple[str, ...]
    run: Callable[["AuditContext"], Sequence[pd.DataFrame]]
    needs: tuple[str, ...] = ()
    page: str | None = None
    unfinished: tuple[str, ...] = ()

    @property
    def finished(self) -> list[str]:
        return [name for name in self.tables if name not in self.unfinished]


@dataclass
class AuditContext(Mapping[str, pd.DataFrame]):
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
    _running: list[str] = field(default_factory=list)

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
        return {name: self[name] for audit in self.audits for name in audit.finished if self.wants(name)}

    def wants(self, name: str) -> bool:
        """Whether the site is to have this table, and the study can give it."""
        pages = [audit.page for audit in self.audits if name in audit.tables]
        return any(page is None or self.study.shows(page) for page in pages) and name in self

    def __getitem__(self, name: str) -> pd.DataFrame:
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
            if name in audit.tables:
                return audit
        raise KeyError(f"there is no table `{name}` among {self!r}")

    def _run(self, audit: Audit) -> None:
        for name in audit.needs:
            self.get(name)
        self._running.append(audit.activity)
        self.progress(audit.activity)
        try:
            for name, table in zip(audit.tables, audit.run(self), strict=True):
                self._tables[name] = infer_text(with_decisions(name, table))
        except CannotRun as refusal:
            # A traceback would keep the audit's working arrays, and this case, in memory.
            self.skipped.update(dict.fromkeys(audit.tables, refusal.with_traceback(None)))
        finally:
            self._running.pop()
        if self._running:
            self.progress(self._running[-1])


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    # An empty frame's columns have no true types, and would change those of the rest.
    whole = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    return whole.reindex(columns=list(dict.fromkeys(name for frame in frames for name in frame)))


def as_categories(table: pd.DataFrame, *, but: Sequence[str]) -> pd.DataFrame:
    """As text, a label that is repeated for a million patients takes fifteen times the memory."""
    return table.astype({name: "category" for name in infer_text(table).select_dtypes(TEXT) if name not in but})
