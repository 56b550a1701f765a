"""The one gate between the audits' tables and the pages. docs/privacy.md gives the rules and their reasons.

Open data has one edition. Confidential data has a restricted one, with everything, and a public one.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from generator.audits.common.context import AuditContext, CannotRun
from generator.audits.provenance import provenance
from generator.cohort.cohort import Origin
from generator.core.tables import TABLES
from generator.manifest import EditionKind, Provenance
from generator.problems import counted, quote
from generator.study.schema import Data, Study

if TYPE_CHECKING:
    from generator.disclosure.gate import Gate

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


def gate_of(context: AuditContext) -> "Gate":
    # The rules import SciPy and most audits, which pages written from cached tables should not wait for.
    from generator.disclosure.catalogue import RULES
    from generator.disclosure.gate import Gate

    return Gate(context, RULES)


def editions(context: AuditContext) -> list[Edition]:
    return [edition(context, kind) for kind in edition_kinds(context.study)]


def edition(context: AuditContext, kind: EditionKind) -> Edition:
    from generator.audits.what_if import what_if_model
    from generator.disclosure.catalogue import RULES
    from generator.disclosure.hashes import public_provenance

    tables, cohort = context.for_site(), context.cohort
    record = context.once(provenance)
    whole = Edition(kind, context.study, cohort.origin, record, tables, context.skipped, None, cohort.notes)
    if kind == "open":
        return replace(whole, what_if=what_if_model(context))
    gate = context.once(gate_of)
    published = public_provenance(gate)
    if kind == "restricted":
        paired = replace(record, published_sha256=published.published_sha256)
        return replace(whole, provenance=paired, what_if=what_if_model(context), notes=[*cohort.notes, *_unnamed(gate)])
    # The gate is closed by default: a table with no rule stays behind it.
    public = {
        name: gate.public(name)
        for name in tables
        if name in RULES or (name in TABLES and TABLES[name].declaration.public)
    }
    withheld = {name: WITHHELD for name in tables if name not in public}
    study = _without_values(context.study, {group for _, group in gate.nameable})
    return replace(
        whole, study=study, provenance=published, tables=public, skipped=context.skipped | withheld, notes=[]
    )


def _unnamed(gate: "Gate") -> list[str]:
    """The owner should know when whole groups or sites, and so their findings, are missing from the public edition."""
    identifying = gate.identifying | (gate.of_sites.identifying if gate.of_sites else {})
    return [
        f"The public edition leaves out {counted(len(groups), 'group')} of {quote(name)}, named like a code, a place "
        f"or an age over 89. To show them, give them other names or wider bands under [groups.{name}]."
        for name, groups in identifying.items()
        if groups
    ]


def _without_values(study: Study, nameable: set[str]) -> Study:
    """A study's settings can quote the data: excluded ids, rare labels, a file's name."""
    data = Data(**{name: getattr(study.data, name) for name in ("source", "patient", "weight", "time", "site")})
    groups = {
        name: group.model_copy(
            update={
                "reference": None,
                "labels": {},
                "phrases": {label: phrase for label, phrase in group.phrases.items() if label in nameable},
            }
        )
        for name, group in study.groups.items()
    }
    private: dict[str, Any] = {"path": Path(), "sheet": None, "missing": []}
    areas = {name: area.model_copy(update=private) for name, area in study.areas.items()}
    training = study.training_data.model_copy(update={"pairs": []})
    policy = study.policy.model_copy(update={"rule_out_gaps": []})
    vitals = study.vitals.model_copy(update={"readings": "", "stays": "", "ignore": [], "variables": {}})
    kept = {"data": data, "groups": groups, "areas": areas, "training_data": training, "policy": policy}
    glucose = study.glucose.model_copy(update={"patients": None})
    return study.model_copy(update=kept | {"approved": None, "vitals": vitals, "glucose": glucose})
