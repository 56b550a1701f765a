"""What has changed since an earlier audit? docs/checks.md explains each kind of row."""

import pandas as pd

from generator.audits.changes.approved import approved_for
from generator.audits.changes.cards import changed_cards
from generator.audits.changes.cohorts import changed_cohort
from generator.audits.changes.conclusions import changed_conclusions
from generator.audits.changes.measures import moved_measures
from generator.audits.changes.provenance_diff import changed_flags, provenance_diff
from generator.audits.changes.snapshot import COMPARED_TABLES, Snapshot, snapshot_of
from generator.audits.changes.tables import AuditChange, Change, ChangeKind
from generator.audits.changes.verdicts import changed_limits, changed_verdicts
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.provenance import provenance
from generator.manifest import EditionKind

BLANK = {name: own.type() for name, own in Change.declaration.columns.items() if own.type in (str, bool)}


def run(context: AuditContext) -> list[pd.DataFrame]:
    if context.study.approved is None:
        raise CannotRun("The study names no earlier audit.", "approved.path")
    kind: EditionKind = "open" if context.study.data.sensitivity == "open" else "restricted"
    earlier = approved_for(context, kind)
    return [compare(earlier, snapshot_of(context, kind, context.once(provenance), context.__getitem__))]


def compare(old: Snapshot | None, new: Snapshot) -> pd.DataFrame:
    """Returns the table `changes`. `old` is None if no edition of it may be shown beside `new`."""
    if old is None:
        return Change.frame([BLANK | {"kind": ChangeKind.AUDIT, "change": AuditChange.WITHHELD}])
    audit = {"kind": ChangeKind.AUDIT, "change": AuditChange.COMPARED, "before": old.kind, "after": new.kind}
    earlier = {"subject": old.digest, "level": old.provenance.built_on.isoformat()}
    parts = (changed_conclusions, provenance_diff, changed_cohort, changed_flags, changed_cards)
    evidence = (changed_limits, changed_verdicts, moved_measures)
    rows = [row for part in (*parts, *evidence) for row in part(old, new)]
    return Change.frame(BLANK | row for row in [audit | earlier, *rows])


AUDIT = Audit("Comparing with the approved audit", (Change,), run, needs=COMPARED_TABLES)
