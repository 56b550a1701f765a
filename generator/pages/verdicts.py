"""A model's verdicts, arranged as the overview, the population pages and the cards show them."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from generator.pages.site import Site


def tone(row: Any) -> str:
    return "explained" if row.explained else row.verdict


@dataclass(frozen=True)
class Verdicts:
    """Rows of `findings`."""

    rows: list[Any]

    @classmethod
    def of(cls, site: Site, model: str, attribute: str | None = None) -> "Verdicts":
        rows = site.rows("findings", model=model)
        return cls([row for row in rows if attribute in (None, row.first_attribute, row.second_attribute)])

    @property
    def singles(self) -> "Verdicts":
        return Verdicts([row for row in self.rows if not row.second_attribute])

    @property
    def pairs(self) -> "Verdicts":
        return Verdicts([row for row in self.rows if row.second_attribute])

    @property
    def counts(self) -> Counter[str]:
        return Counter(map(tone, self.rows))

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(row.metric for row in self.rows))

    @property
    def by_group(self) -> list[list[Any]]:
        return [list(rows) for _, rows in groupby(self.rows, lambda row: (row.attribute, row.group))]

    def with_tone(self, *tones: str) -> "Verdicts":
        return Verdicts([row for row in self.rows if tone(row) in tones])

    @property
    def with_any_disparity(self) -> "Verdicts":
        """Every row of each group that has one."""
        return Verdicts([row for rows in self.by_group if any(r.verdict == "disparity" for r in rows) for row in rows])

    @property
    def nearest_to_settled(self) -> Any:
        open_questions = [row for row in self.rows if row.more_patients > 0]
        return min(open_questions, key=lambda row: row.more_patients, default=None)
