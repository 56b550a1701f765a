"""One built audit, verified and opened. It is untrusted input."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from generator.audits.changes.snapshot import COLUMNS, OPTIONAL, Snapshot
from generator.audits.cohort_summary import GroupSize, ModelFacts
from generator.audits.dates import DateRange
from generator.audits.drift.tables import DriftPeriod
from generator.audits.performance import MetricRow
from generator.audits.policy import PolicyRow, Status
from generator.core.conclusions import Answer, Severity
from generator.core.formats import date_span, period_name
from generator.core.metrics import METRICS
from generator.core.tables import TABLES, Row
from generator.core.timelines import ALERT_LIMITS
from generator.errors import InputError
from generator.io.file_names import file_stems
from generator.manifest import MANIFEST, EditionKind, Manifest, Provenance, sha256
from generator.manifest.built_site import DOTFILES, SHORTEST_DIGEST, BuiltSite, open_site, read_site, table_path
from generator.pages.site import File
from generator.problems import quote
from generator.study.audit_settings import Policy
from generator.study.schema import POOLED, Study, humanise

R = TypeVar("R", bound=Row)
UNNAMED = "Unnamed organisation"
REPORTS = "reports"
PERIOD = re.compile(r"[12]\d{3}(Q[1-4]|(-\d\d){0,2})")
# A name that could lead out of a folder, on any system.
UNSAFE_NAME = re.compile(r"(^|/)[. ]*(/|$)|[\\:\x00-\x1f]")


@dataclass(frozen=True, eq=False)
class OpenedAudit:
    """An audit's manifest and public tables. A table is parsed when it is first asked for."""

    site: BuiltSite
    manifest: Manifest
    organisation: str
    _rows: dict[type[Row], list[Any]] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.site.path

    @property
    def digest(self) -> str:
        return self.site.digest

    @property
    def kind(self) -> EditionKind:
        return self.manifest.edition

    @property
    def provenance(self) -> Provenance:
        return self.manifest.provenance

    @property
    def title(self) -> str:
        return self.provenance.settings.get("title", Study.model_fields["title"].default)

    @property
    def models(self) -> list[str]:
        return list(self.provenance.models)

    def label(self, model: str) -> str:
        return self.provenance.settings.get(f"models.{model}.label") or humanise(model)

    @cached_property
    def outcome_labels(self) -> dict[str, str]:
        """The label of each model's outcome, if it has one."""
        settings = self.provenance.settings
        outcomes = {model: settings.get(f"models.{model}.outcome", "") for model in self.models}
        labels = {model: settings.get(f"outcomes.{name}.label", "") for model, name in outcomes.items()}
        return {model: " ".join(label.split()) for model, label in labels.items()}

    def outcome_marks(self, model: str) -> str:
        return self.rows(ModelFacts, model=model)[0].outcome_marks

    @property
    def folder(self) -> str:
        """Where a register keeps its copy of the report."""
        return f"{REPORTS}/{self.digest[:SHORTEST_DIGEST]}"

    @property
    def address(self) -> str:
        """The report's first page in a register, or its manifest if it has no overview."""
        return f"{self.folder}/{'index.html' if 'index.html' in self.manifest.files else MANIFEST}"

    @cached_property
    def _set_dates(self) -> list[date | None]:
        texts = [self.provenance.settings.get(key) for key in ("data.from", "data.until")]
        with self._reading(MANIFEST):
            return [date.fromisoformat(text) if text else None for text in texts]

    @cached_property
    def _held_dates(self) -> list[pd.Period]:
        """The first and last day or quarter in the data. A site of 0.1.0 has them only in its periods of drift."""
        labels = [label for row in self.rows(DateRange)[:1] for label in (row.first, row.last)]
        if not self.has(DateRange):
            labels = [row.period for row in self.rows(DriftPeriod) if row.period]
        with self._reading(table_path("dates")):
            if not all(map(PERIOD.fullmatch, labels)):
                raise ValueError("That is no date.")
            return [pd.Period(label) for label in labels[:1] + labels[-1:]]

    @cached_property
    def last_patient(self) -> date | None:
        """The last day that the audit's patients may date from, if it tells."""
        days = [self._set_dates[1], *(period.end_time.date() for period in self._held_dates[-1:])]
        return min([*filter(None, days), self.provenance.built_on]) if any(days) else None

    @property
    def ends(self) -> date:
        """The day that places the audit in a history: that of its last patient, or else of its making."""
        return self.last_patient or self.provenance.built_on

    @cached_property
    def period(self) -> str:
        """The time that its patients are from, in words, or nothing if it does not tell."""
        if all(self._set_dates) or not self._held_dates:
            return date_span(*self._set_dates)
        return " to ".join(dict.fromkeys(period_name(str(period)) for period in self._held_dates))

    def has(self, table: type[Row]) -> bool:
        return table_path(table.declaration.name) in self.site.contents

    def rows(self, table: type[R], **where: str) -> list[R]:
        """Returns the rows with these values. A column that the site lacks is blank, and a table has no rows."""
        if table not in self._rows:
            name = table_path(table.declaration.name)
            with self._reading(name):
                self._rows[table] = _parsed(self.site.contents[name], table) if self.has(table) else []
        return [row for row in self._rows[table] if where.items() <= vars(row).items()]

    def frame(self, table: type[Row]) -> pd.DataFrame:
        """Returns the declared columns that the site has."""
        content = self.site.contents.get(table_path(table.declaration.name), b"")
        rows, header = self.rows(table), next(_lines(content.partition(b"\n")[0]), [])
        return pd.DataFrame(map(vars, rows), columns=[name for name in header if name in table.declaration.columns])

    @cached_property
    def snapshot(self) -> Snapshot:
        """As much as it takes to compare its measures with another audit's."""
        tables: list[type[Row]] = [MetricRow, GroupSize, ModelFacts]
        return Snapshot(self.kind, self.provenance, {table: self.frame(table) for table in tables}, self.digest)

    @cached_property
    def summaries(self) -> dict[str, str]:
        """Where in the report each model's summary would be."""
        names = list(dict.fromkeys([*self.models, *(row.attribute for row in self.rows(GroupSize))]))
        return {name: f"summary/{stem}.html" for name, stem in zip(names, file_stems(pd.Series(names)), strict=True)}

    def files(self) -> Iterator[File]:
        """Yields a copy of the report for a register. Each file is checked again, since time has passed."""
        yield File(f"{self.folder}/{MANIFEST}", self.manifest.to_bytes())
        with open_site(self.path) as files:
            for name, expected in self.manifest.files.items():
                # Hosts drop these, and the register would then no longer verify.
                if name in DOTFILES:
                    continue
                if not files.has_regular(name) or sha256(content := files.read(name)) != expected:
                    raise InputError(f"{self.path} changed while it was being read. Run this again.")
                yield File(f"{self.folder}/{name}", content)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, csv.Error):
            raise InputError(f"{self.path} has no {name} that this clinaudit can read.") from None


def open_audit(path: Path, organisation: str | None = None) -> OpenedAudit:
    """Opens a folder or a zip, and refuses one that does not verify. `organisation` serves if it names none."""
    public = {table_path(name) for name, table in TABLES.items() if table.declaration.public}
    site = read_site(path, wanted=public.__contains__)
    manifest = site.verified_manifest()
    if manifest.is_register:
        raise InputError(f"{path} is a register, not an audit. The audits that it holds are in {path / REPORTS}.")
    if unsafe := next(filter(UNSAFE_NAME.search, manifest.files), None):
        raise InputError(f"{path} holds a file with a name that no build writes: {quote(unsafe)}.")
    for name in (table_path(table.declaration.name) for table in COLUMNS if table not in OPTIONAL):
        if name not in site.contents:
            raise InputError(f"{path} has no {name} that this clinaudit can read.")
    name = " ".join((manifest.provenance.settings.get("organisation") or organisation or "").split()) or UNNAMED
    if name.casefold() == POOLED:
        raise InputError(f"{path}: no organisation can be called `{POOLED}`, which marks a register's pooled rows.")
    audit = OpenedAudit(site, manifest, name)
    if not audit.models or sorted(row.model for row in audit.rows(ModelFacts)) != sorted(audit.models):
        raise InputError(f"{path} has no {table_path('models')} that this clinaudit can read.")
    if not all(_is_familiar(row) for row in audit.rows(PolicyRow)):
        raise InputError(f"{path} has a kind of limit that this clinaudit does not know. Upgrade clinaudit.")
    return audit


def _is_familiar(row: PolicyRow) -> bool:
    is_on_measure = row.limit not in ("no_disparity", "no_drift", "card_sections")
    return row.limit in Policy.model_fields and (not is_on_measure or row.metric in (*METRICS, *ALERT_LIMITS))


def _lines(content: bytes) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))


def _parsed(content: bytes, table: type[R]) -> list[R]:
    header, *lines = _lines(content)
    if not set(COLUMNS.get(table, "").split()) <= set(header):
        raise ValueError("A column is missing.")
    types = {name: column.type for name, column in table.declaration.columns.items()}
    cells = (dict(zip(header, line, strict=True)) for line in lines)
    return [table(**{name: _value(row.get(name, ""), kind) for name, kind in types.items()}) for row in cells]


def _value(text: str, kind: type) -> Any:
    if kind is float or kind is int:
        return float(text) if text else math.nan
    if kind is bool:
        return text == "true"
    if kind in (Answer, Severity, Status):
        return str(kind(text))
    # Text that a spreadsheet would run as a formula was written after an apostrophe.
    return text[1:] if text.startswith("'") and text[1:2] in tuple("=+-@\t\r") else text
