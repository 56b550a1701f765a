"""The groups that lose places because of what a model was trained to predict."""

from generator.conclusions.evidence import Evidence
from generator.conclusions.scopes import Scope, audit_rows
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity


def label_conclusions(evidence: Evidence, named: dict[tuple[str, str], Scope]) -> dict[Scope, Conclusion]:
    """A group's loss of places is a problem if it is also sicker than its reference at equal scores.

    Only the first attribute's losses are told, since the others often echo them.
    """
    context, model, found = evidence.context, evidence.model, {}
    losses = [row for row in audit_rows(context, "enrolment", model) if row.significant and row.gap < 0]
    sicker = {(row.attribute, row.group) for row in audit_rows(context, "matched_ratios", model) if row.low > 1}
    for row in (row for row in losses if row.attribute == losses[0].attribute):
        scope = named[row.attribute, row.group]
        verdict = (Cause.MODEL, Severity.PROBLEM) if scope.key in sicker else (Cause.UNKNOWN, Severity.WATCH)
        if scope.is_judged:
            found[scope] = scope.conclusion(Kind.LABEL_CHOICE, Direction.LOWER, *verdict)
    return found
