"""What changed between two audits, in words: for the cards, the pack, the exports and `diff`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from generator.audits.changes.tables import (
    AuditChange,
    Change,
    ChangeKind,
    ConclusionChange,
    DataChange,
    FlagChange,
    LimitChange,
    MeasureChange,
    ModelChange,
    VerdictChange,
)
from generator.audits.policy import Status
from generator.pages.plain_text import plain_text
from generator.pages.site import Site

# These are about the comparisons and measures that lie behind the conclusions.
EVIDENCE = (ChangeKind.VERDICT, ChangeKind.INCONCLUSIVE, ChangeKind.STANDING, ChangeKind.MEASURE, ChangeKind.TESTS)
REMADE = (ModelChange.FILE, ModelChange.SCORES, ModelChange.RESULTS, ModelChange.ORIGIN, ModelChange.RETRAINED)
MARGINS = ("materiality.points", "materiality.ratio")


@dataclass(frozen=True)
class Line:
    """A line is one row of the table `changes`, as plain text. `model` is empty for what concerns them all."""

    model: str
    kind: ChangeKind
    change: str
    text: str

    @property
    def is_evidence(self) -> bool:
        return self.kind in EVIDENCE

    def __str__(self) -> str:
        return self.text


class Tally:
    """A tally counts the changes that their summary speaks of. A pair of numbers is a part and its whole."""

    def __init__(self, rows: list[Change]) -> None:
        self._rows = rows
        self.withheld = next(iter(self._of(ChangeKind.AUDIT, AuditChange.WITHHELD)), None)
        self.uncompared = next(iter(self._of(ChangeKind.CONCLUSIONS)), None)
        self.models_compared = len(self._of(ChangeKind.INCONCLUSIVE))
        self.models_added = len(self._of(ChangeKind.MODEL, ModelChange.ADDED))
        self.models_remade = len(self._of(ChangeKind.MODEL, *REMADE))
        self.flag_rules = len(self._of(ChangeKind.FLAG, FlagChange.RULE))
        self.has_new_data = bool(self._of(ChangeKind.DATA, DataChange.ROWS, DataChange.VALUES))
        self.has_new_margin = any(row.subject in MARGINS for row in self._of(ChangeKind.SETTING))
        self.cohort = {row.change for row in self._of(ChangeKind.COHORT)}
        self.sections = list(dict.fromkeys(row.subject for row in self._of(ChangeKind.CARD) if row.subject))

        limits, unmet = self._of(ChangeKind.LIMIT), (Status.NOT_MET, Status.UNDETERMINED)
        self.limits_lost = sum(row.before == Status.MET and row.after in unmet for row in limits)
        undecided = [row for row in limits if row.before not in (Status.MET, Status.NOT_MET)]
        self.limits_failing = sum(row.after == Status.NOT_MET for row in undecided)
        self.limits_eased = len(self._of(ChangeKind.LIMIT, LimitChange.LOOSENED, LimitChange.DROPPED))

        # Groups that share a title are one finding.
        findings = {(row.change, row.model, row.title) for row in self._of(ChangeKind.CONCLUSION)}
        self.findings = Counter(change for change, _, _ in findings)
        self.worse_findings = self.findings[ConclusionChange.NEW] + self.findings[ConclusionChange.WORSE]
        self.gaps = Counter(row.change for row in self._of(ChangeKind.VERDICT))
        self.worse_gaps = self.gaps[VerdictChange.NEW] + self.gaps[VerdictChange.WORSE]
        self.rejudged_gaps = self.gaps[VerdictChange.REASSESSED] + self.gaps[VerdictChange.UNEXPLAINED]
        self.standing_gaps = sum(int(row.new) for row in self._of(ChangeKind.STANDING))
        self.is_quiet = not (self.worse_gaps if self.uncompared else self.worse_findings)

        self.moved = len(self._of(ChangeKind.MEASURE, MeasureChange.WORSE, MeasureChange.BETTER, MeasureChange.MOVED))
        self.fell = len(self._of(ChangeKind.MEASURE, MeasureChange.WORSE))
        self.unanswered = self._share(ChangeKind.UNANSWERED)
        self.inconclusive = self._share(ChangeKind.INCONCLUSIVE)
        self.tested, self.testable = self._share(ChangeKind.TESTS)

    def _of(self, kind: ChangeKind, *changes: str) -> list[Change]:
        return [row for row in self._rows if row.kind == kind and (not changes or row.change in changes)]

    def _share(self, kind: ChangeKind) -> tuple[float, float]:
        return sum(row.new for row in self._of(kind)), sum(row.old for row in self._of(kind))


def change_lines(site: Site, model: str | None = None, longest: int | None = None) -> list[Line]:
    """Returns the lines in the order of the table's rows. There are none if the study names no approved audit."""
    rows = _rows(site, model)
    return worded(site.sentences("changes"), rows, longest) if rows else []


def changes_summary(site: Site, model: str | None = None) -> str:
    rows = _rows(site, model)
    return summary(site.sentences("changes"), rows) if rows else ""


def worded(say: Any, rows: list[Change], longest: int | None = None) -> list[Line]:
    """`say` holds the macros of templates/sentences/changes.html. A quotation is cut at `longest` characters."""
    return [Line(row.model, row.kind, row.change, plain_text(say.line(row, longest))) for row in rows]


def summary(say: Any, rows: list[Change]) -> str:
    return plain_text(say.summary(Tally(rows)))


def by_models(lines: list[Line]) -> dict[tuple[str, ...], list[Line]]:
    """Files each sentence once, under the models that it is true of. Only a card or a cohort is shared."""
    alike: dict[tuple[str, str], list[Line]] = {}
    for line in lines:
        is_shared = line.kind in (ChangeKind.CARD, ChangeKind.COHORT)
        alike.setdefault((line.text, "" if is_shared else line.model), []).append(line)
    found: dict[tuple[str, ...], list[Line]] = {}
    for same in alike.values():
        found.setdefault(tuple(dict.fromkeys(line.model for line in same if line.model)), []).append(same[0])
    return dict(sorted(found.items(), key=lambda item: (bool(item[0]), -len(item[0]))))


def _rows(site: Site, model: str | None) -> list[Change]:
    return [row for row in site.rows(Change) if model is None or row.model in ("", model)]
