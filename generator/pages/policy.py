"""The limits that were set beforehand, in words: for the cards, the overview, the exports and `check`."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from generator.audits.policy import PolicyRow, Status
from generator.core.conclusions import Answer, Cause, GroupAnswer, Reason
from generator.core.metrics import NoEstimate
from generator.pages.plain_text import plain_text
from generator.pages.site import Site

VERDICTS = {
    Status.NOT_MET: "Not met",
    Status.UNDETERMINED: "Undetermined",
    Status.WITHHELD: "Not shown",
    Status.MET: "Met",
}


@dataclass(frozen=True)
class Line:
    """A line is one row of the table `policy`, as plain text."""

    model: str
    status: Status
    limit: str
    result: str

    @property
    def verdict(self) -> str:
        return VERDICTS[self.status]

    def __str__(self) -> str:
        return f"{self.verdict}: {self.limit}. {self.result}"


def policy_lines(site: Site, model: str | None = None) -> list[Line]:
    """Returns the lines in the order of the table's rows. There are none if the study sets no limits."""
    return worded(site.sentences("policy"), _rows(site, model), site.rows(GroupAnswer))


def policy_summary(site: Site, model: str | None = None) -> str:
    return summary(site.sentences("policy"), _rows(site, model))


def worded(say: Any, rows: list[PolicyRow], answers: list[GroupAnswer]) -> list[Line]:
    """`say` holds the macros of templates/sentences/policy.html."""
    lines = []
    for row in rows:
        result = say.result(row, _groups(row, answers), is_hidden=row.reason == NoEstimate.SUPPRESSED)
        lines.append(Line(row.model, row.status, plain_text(say.limit(row)), plain_text(result)))
    return lines


def summary(say: Any, rows: list[PolicyRow]) -> str:
    """Says how many limits have each status, and nothing if there are none."""
    counts = Counter(row.status for row in rows)
    worst_first = {status: counts[status] for status in Status if counts[status]}
    return plain_text(say.standing(worst_first, len(rows))) if rows else ""


def _rows(site: Site, model: str | None) -> list[PolicyRow]:
    return [row for row in site.rows(PolicyRow) if model in (None, row.model)]


def _groups(row: PolicyRow, answers: list[GroupAnswer]) -> dict[str, list[GroupAnswer]]:
    """Sorts the groups of a limit's attribute by their answers, and again by why they are not cleared."""
    groups: dict[str, list[GroupAnswer]] = defaultdict(list)
    for own in answers:
        if (own.model, own.attribute) != (row.model, row.subject):
            continue
        groups[own.answer].append(own)
        if own.answer in (Answer.WATCH, Answer.UNKNOWN) and own.cause == Cause.DATA:
            groups["doubted"].append(own)
        elif own.answer == Answer.WATCH:
            groups["unexplained"].append(own)
        elif own.answer == Answer.UNKNOWN:
            groups["affected" if own.reason == Reason.TOLD_ELSEWHERE else "unjudged"].append(own)
    return groups
