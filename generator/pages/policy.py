"""The limits that were set beforehand, in words: for the cards, the overview, the exports and `check`."""

from dataclasses import dataclass
from typing import Any

from generator.pages.plain_text import plain_text
from generator.pages.site import Site

STATUSES = {"not_met": "Not met", "undetermined": "Undetermined", "withheld": "Not shown", "met": "Met"}


@dataclass(frozen=True)
class Line:
    """One row of the table `policy`, as plain text. `status` is a key of STATUSES."""

    model: str
    status: str
    limit: str
    result: str

    @property
    def verdict(self) -> str:
        return STATUSES[self.status]

    def __str__(self) -> str:
        return f"{self.verdict}: {self.limit}. {self.result}"


def policy_lines(site: Site, model: str | None = None) -> list[Line]:
    """In the order of the table's rows. There are none if the study sets no limits."""
    return worded(site.sentences("policy"), _rows(site, model), site.rows("answers"))


def worded(say: Any, rows: list[Any], answers: list[Any]) -> list[Line]:
    return [
        Line(row.model, row.status, plain_text(say.limit(row)), plain_text(say.result(row, answers))) for row in rows
    ]


def policy_summary(site: Site, model: str | None = None) -> str:
    """How many limits are met. Empty if there are no limits."""
    rows = _rows(site, model)
    return plain_text(site.sentences("policy").standing(rows)) if rows else ""


def _rows(site: Site, model: str | None) -> list[Any]:
    return [row for row in site.rows("policy") if model in (None, row.model)]
