"""The editions, which are all that pages see of the audits. docs/methods/privacy.md gives the rules and their reasons.

Open data has one edition. Confidential data has a restricted one, with everything, and a public one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from generator.audits.changes.tables import Change
from generator.audits.common.context import AuditContext, CannotRun
from generator.audits.common.headcounts import headcounts
from generator.audits.provenance import provenance
from generator.audits.what_if import what_if_model
from generator.cohort.cohort import Origin
from generator.core.tables import TABLES, Row
from generator.disclosure.audit_trail import public_changes, public_provenance
from generator.disclosure.exceptions import EXCEPTIONS
from generator.disclosure.suppression import Suppressor
from generator.manifest import EditionKind, Provenance
from generator.problems import counted, quote
from generator.study.data_settings import Data
from generator.study.schema import Study
from generator.study.settings import Section

WITHHELD = CannotRun("Pages about single patients are in the restricted edition only.")


@dataclass(frozen=True)
class Edition:
    """All that the pages of one site may know."""

    kind: EditionKind
    study: Study
    origin: Origin
    provenance: Provenance
    tables: dict[str, pd.DataFrame]
    skipped: dict[str, CannotRun]
    what_if: dict[str, Any] | None
    notes: list[str]


def edition_kinds(study: Study) -> list[EditionKind]:
    return ["open"] if study.data.sensitivity == "open" else ["public", "restricted"]


def suppressor_of(context: AuditContext) -> Suppressor:
    counts, exceptions = headcounts(context), EXCEPTIONS | {Change: partial(public_changes, context)}
    return Suppressor(context, counts.rounder, counts.standard, counts.nameable, context.study, exceptions)


def editions(context: AuditContext) -> list[Edition]:
    return [edition(context, kind) for kind in edition_kinds(context.study)]


def edition(context: AuditContext, kind: EditionKind) -> Edition:
    tables, cohort = context.for_site(), context.cohort
    record = context.once(provenance)
    whole = Edition(kind, context.study, cohort.origin, record, tables, context.skipped, None, cohort.notes)
    if kind == "open":
        return replace(whole, what_if=what_if_model(context))
    suppressor = context.once(suppressor_of)
    published = public_provenance(context, suppressor)
    if kind == "restricted":
        paired, notes = replace(record, published_sha256=published.published_sha256), cohort.notes + _unnamed(context)
        return replace(whole, provenance=paired, what_if=what_if_model(context), notes=notes)
    public = {name: suppressor.public(TABLES[name]) for name in tables if TABLES[name].declaration.public}
    withheld = {name: WITHHELD for name in tables if name not in public}
    study = _without_values(context.study, suppressor.names)
    return replace(
        whole, study=study, provenance=published, tables=public, skipped=context.skipped | withheld, notes=[]
    )


def excerpt(context: AuditContext, wanted: Iterable[type[Row]]) -> Edition:
    """Returns the edition that may be shared, with only these tables, so that no other audit need run."""
    kind, held = edition_kinds(context.study)[0], [table for table in wanted if context.wants(table)]
    study, record, table_of = context.study, context.once(provenance), context.__getitem__
    if kind == "public":
        suppressor = context.once(suppressor_of)
        study, record = _without_values(study, suppressor.names), public_provenance(context, suppressor)
        table_of = suppressor.public
    tables = {table.declaration.name: table_of(table) for table in held}
    return Edition(kind, study, context.cohort.origin, record, tables, {}, None, [])


def _unnamed(context: AuditContext) -> list[str]:
    """Returns notes for the owner on the groups and sites, and so the findings, that the public edition lacks."""
    return [
        f"The public edition leaves out {counted(len(groups), 'group')} of {quote(name)}, named like a code, a place "
        f"or an age over 89. To show them, give them other names or wider bands under [groups.{name}]."
        for name, groups in headcounts(context).identifying.items()
        if groups
    ]


def _without_values(study: Study, nameable: set[tuple[str, str]]) -> Study:
    """Returns the study without the settings that can quote the data: excluded ids, rare labels, a file's name."""
    kept = ("source", "patient", "weight", "treated", "time", "from_", "until", "site")
    data = Data().model_copy(update={name: getattr(study.data, name) for name in kept})
    groups = {
        name: group.model_copy(
            update={
                "reference": None,
                "labels": {},
                "phrases": {label: phrase for label, phrase in group.phrases.items() if (name, label) in nameable},
            }
        )
        for name, group in study.groups.items()
    }
    private: dict[str, Any] = {"path": Path(), "sheet": None, "missing": []}
    areas = {name: area.model_copy(update=private) for name, area in study.areas.items()}
    sections = {name: own.without_private_settings() for name, own in study if isinstance(own, Section)}
    public = study.model_copy(update=sections | {"data": data, "groups": groups, "areas": areas})
    return public.without_private_settings()
