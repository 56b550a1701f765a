"""What has changed since an earlier audit?

Each kind of row tells one thing:

- `conclusion`: each that is new, worse, still there or gone. `answer`: a group that was clear and is now unknown, or
  the reverse.
- `data`: whether ids or values changed, and in which columns. Public editions can compare only their counts.
- `model`: one that was added, removed, retrained, or has another file or other scores for the same patients. A column
  of scores for new patients cannot show whether the model is the same.
- `cohort`: its size, cases, dates, mix of groups and rules. A public edition records neither the values that exclude a
  row nor those that count as the outcome, so it gives the counts that they change and cannot compare the rules.
- `flag`: the old and the new rule, or that the same top share begins at another score.
- `card`: each section that was added, removed or rewritten. Links count, and layout does not. Both sites need cards.
- `setting` and `software`: each old and new value.
- `limit`: a new status, or a limit that was added, dropped, loosened or tightened. `card_sections` is loosened if any
  section is no longer required.
- `verdict` and `measure`: comparisons whose verdict changed, and measures that moved beyond chance.
- `audit`: the earlier audit's date and digest. The remaining kinds are tallies.

A conclusion is `new` if the earlier audit did not draw it, perhaps for want of patients; so is a verdict that now runs
the other way. It is `worse` if it went from watch to problem or its shift grew beyond chance, and a verdict is if it
widened beyond chance, or was explained and the group now has a problem. A gap that risk now explains is `explained`, or
for a verdict `eased`. A verdict is `less_certain` if a gap was ruled out and no longer is.

An answer says nothing of reliance, labels, hidden groups or the data, so those are never `resolved`. A hidden group
whose edge moved is `new`, beside an `unsettled` one.
"""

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
