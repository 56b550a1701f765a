"""One model's rows of `answers`, with the conclusions beside them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from generator.core.conclusions import Answer, Cause, Kind
from generator.core.tables import EVERYONE, NOT_SHOWN
from generator.pages.site import Site

# These say nothing of whether the scores can be relied on for a group.
ASIDES = (Kind.RELIANCE, Kind.INPUT_SHIFT)


@dataclass(frozen=True)
class Answers:
    """With an `attribute`, only that attribute's groups."""

    site: Site
    model: str
    attribute: str | None = None

    @cached_property
    def overall(self) -> Any:
        return self.site.row("answers", model=self.model, attribute=EVERYONE)

    @cached_property
    def rows(self) -> list[Any]:
        rows = self.site.rows("answers", model=self.model)
        return [row for row in rows if row.attribute != EVERYONE and self.attribute in (None, row.attribute)]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(row.answer for row in self.rows)

    def having(self, *answers: str) -> list[Any]:
        return [row for row in self.rows if row.answer in answers]

    @property
    def unnamed(self) -> list[str]:
        """The attributes that have groups which a public edition may not name."""
        rows = self.site.rows("groups", model=self.model, group=NOT_SHOWN)
        return [row.attribute for row in rows if self.attribute in (None, row.attribute)]

    @property
    def is_partial(self) -> bool:
        return bool(self.counts[Answer.WITHHELD] or self.unnamed or not self.overall or not self.rows)

    def about(self, row: Any) -> list[Any]:
        """The conclusions that name this group and bear on its scores."""
        rows = self.site.rows("conclusions", model=self.model, attribute=row.attribute, group=row.group)
        return [own for own in rows if own.cause != Cause.RISK and own.kind not in ASIDES]

    @property
    def verdict(self) -> str:
        """The model's worst severity. Failing any, it is `clear` only if everyone and every group is."""
        rows = self.site.rows("conclusions", model=self.model)
        severities = [row.severity for row in rows if row.cause != Cause.RISK]
        if severities:
            return severities[0]
        if self.site.edition.kind == "public" and self.is_partial:
            return Answer.WITHHELD
        return Answer.CLEAR if all(row.answer == Answer.CLEAR for row in (self.overall, *self.rows)) else "none"
