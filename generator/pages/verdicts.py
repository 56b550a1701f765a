"""A model's verdicts, arranged as the overview, the population pages and the cards show them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd

from generator.pages.site import Site
from generator.words.vocabulary import rising


def tone(row: Any) -> str:
    return "explained" if row.explained else row.verdict


@dataclass(frozen=True)
class Fault:
    """Groups with the same unexplained disparity: a row for each in `leads`, and all the `rows` of the worst."""

    rows: list[Any]
    leads: list[Any]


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
    def faults(self) -> list[Fault]:
        """In the study's order of attributes, pairs last. Groups that fail in the same way are told together."""
        told = [row for row in self.rows if row.leads or (tone(row) == "disparity" and not row.folded_under)]
        alike = defaultdict(list)
        for rows in Verdicts(told).by_group:
            rows.sort(key=lambda row: not row.leads)
            alike[rows[0].attribute, rows[0].metric, rising(rows[0])].append(rows)
        faults = []
        for groups in alike.values():
            # A gap that is hidden for privacy has no size to tell, so a visible one leads.
            groups.sort(key=lambda rows: -abs(rows[0].gap) if pd.notna(rows[0].gap) else 0)
            faults.append(Fault(groups[0], [rows[0] for rows in groups]))
        return faults

    @property
    def explained_examples(self) -> list[Any]:
        """For each attribute, its clearest explained disparity; a gap in who is missed is preferred."""
        rows = sorted(
            self.singles.with_tone("explained").rows,
            key=lambda r: (pd.isna(r.gap), r.metric != "sensitivity", -abs(r.gap)),
        )
        attributes = dict.fromkeys(row.attribute for row in self.rows)
        return [
            next(r for r in rows if r.attribute == name)
            for name in attributes
            if any(r.attribute == name for r in rows)
        ]

    @property
    def nearest_to_settled(self) -> Any:
        open_questions = [row for row in self.rows if row.more_patients > 0]
        return min(open_questions, key=lambda row: row.more_patients, default=None)
