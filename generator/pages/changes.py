"""What changed between two audits, in words: for the cards, the exports and `diff`."""

from dataclasses import dataclass
from typing import Any

from generator.pages.plain_text import plain_text
from generator.pages.site import Site


@dataclass(frozen=True)
class Line:
    """One row of the table `changes`, as plain text. `model` is empty for what concerns them all."""

    model: str
    kind: str
    change: str
    text: str

    @property
    def is_evidence(self) -> bool:
        """Whether it is about the comparisons and measures that lie behind the conclusions."""
        return self.kind in ("verdict", "inconclusive", "standing", "measure", "tests")

    def __str__(self) -> str:
        return self.text


def change_lines(site: Site, model: str | None = None) -> list[Line]:
    """In the order of the table's rows. There are none if the study names no approved audit."""
    rows = _rows(site, model)
    return worded(site.sentences("changes"), rows) if rows else []


def worded(say: Any, rows: list[Any]) -> list[Line]:
    return [Line(row.model, row.kind, row.change, plain_text(say.line(row))) for row in rows]


def by_models(lines: list[Line]) -> dict[tuple[str, ...], list[Line]]:
    """Each sentence once, under the models that it is true of. Only a card or a cohort is shared among several."""
    alike: dict[tuple[str, str], list[Line]] = {}
    for line in lines:
        alike.setdefault((line.text, "" if line.kind in ("card", "cohort") else line.model), []).append(line)
    found: dict[tuple[str, ...], list[Line]] = {}
    for same in alike.values():
        found.setdefault(tuple(dict.fromkeys(line.model for line in same if line.model)), []).append(same[0])
    return dict(sorted(found.items(), key=lambda item: (bool(item[0]), -len(item[0]))))


def changes_summary(site: Site, model: str | None = None) -> str:
    rows = _rows(site, model)
    return plain_text(site.sentences("changes").summary(rows)) if rows else ""


def _rows(site: Site, model: str | None) -> list[Any]:
    return [row for row in site.rows("changes") if model is None or row.model in ("", model)]
