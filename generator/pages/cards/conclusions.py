"""What the audit concludes of a model, as the opening sections of its card."""

from generator.audits.changes.tables import ChangeKind
from generator.core import formats
from generator.core.conclusions import Answer
from generator.pages.answers import Answers, GroupLine
from generator.pages.cards.parts import Cell, Fact, Finding, Mark, Part, Table
from generator.pages.changes import Line as Change
from generator.pages.plain_text import plain_text
from generator.pages.policy import Line as Limit
from generator.pages.site import EXPLAINED, Headline, Site

# Each heading has these kinds of change, and at most so many of them.
CHANGES = {
    "Findings": ((ChangeKind.CONCLUSIONS, ChangeKind.CONCLUSION, ChangeKind.ANSWER, ChangeKind.UNANSWERED), 40),
    "Model, flag rule and card": ((ChangeKind.MODEL, ChangeKind.FLAG, ChangeKind.CARD), 40),
    "Cohort": ((ChangeKind.DATA, ChangeKind.COHORT), 20),
    "Settings and software": ((ChangeKind.SETTING, ChangeKind.SOFTWARE), 8),
    "Limits": ((ChangeKind.LIMIT,), 8),
    "Gaps between groups": ((ChangeKind.VERDICT, ChangeKind.INCONCLUSIVE, ChangeKind.STANDING), 10),
    "Measures": ((ChangeKind.MEASURE, ChangeKind.TESTS), 9),
    "Compared with": ((ChangeKind.AUDIT,), 1),
}


def mark(site: Site, tone: str) -> Mark:
    say = site.sentences("cards")
    shape, word = say.TONES[tone]
    return Mark(tone, shape, word, say.MEANINGS[tone])


def standing(site: Site, answers: Answers) -> Mark:
    return Mark(answers.standing, *site.sentences("conclusions").STANDINGS[answers.standing])


def finding(site: Site, line: Headline) -> Finding:
    step = plain_text(line.step.text) if line.step and line.tone != EXPLAINED else ""
    return Finding(mark(site, line.tone), plain_text(line.title), plain_text(line.text), step, line.picture)


def groups(site: Site, answers: Answers) -> list[Part]:
    """Returns a line for each group and site: its answer, the cases found, and the most that it could be hiding."""
    say, bands = site.sentences("cards"), {}

    def row(line: GroupLine) -> list[Cell]:
        own, found = line.row, line.sensitivity[0]
        interval = "" if formats.is_absent(own.low) else f"({formats.span(own.low, own.high, formats.odds)})"
        return [
            Cell(line.name),
            Cell(formats.count(own.n)),
            Cell("", plain_text(say.why(line)), mark=mark(site, own.answer)),
            Cell(formats.count(100 * found), gauge=line.found),
            Cell(plain_text(site.sentences("conclusions").lost(line))),
            Cell(formats.odds(own.shift), interval),
        ]

    for attribute, lines in answers.by_attribute.items():
        bands[site.words.attribute(attribute)] = [*map(row, lines)]
    if not bands:
        return []
    overall = {"": [row(answers.overall_line)]} if answers.overall_line else {}
    header = [
        "Group",
        formats.upper_first(site.words.rows),
        "Answer",
        "Cases found, of 100",
        f"Lost to {site.words.on_scale(answers.model, 'low')} scores",
        "Odds at an equal score",
    ]
    key = [mark(site, answer) for answer in Answer if answers.counts[answer]]
    note = plain_text(say.lines_note(answers, any(not line.found for line in answers.lines)))
    return [Table("", header, overall | bands, "answer-lines", note, "answers", key)]


def limits(site: Site, lines: list[Limit]) -> list[Part]:
    marks = site.sentences("policy").MARKS
    rows = [
        [Cell(line.limit), Cell("", mark=Mark(line.status, *marks[line.status])), Cell(line.result)] for line in lines
    ]
    header, note = ["Limit", "Status", "What the audit found"], plain_text(site.sentences("cards").limits_note())
    return [Table("", header, {"": rows}, "limit-lines", note, "policy")] if rows else []


def changes(site: Site, lines: list[Change]) -> list[Part]:
    facts: list[Part] = []
    for heading, (kinds, most) in CHANGES.items():
        texts = list(dict.fromkeys(line.text for line in lines if line.kind in kinds))
        rest = [plain_text(site.sentences("cards").more_changes(len(texts) - most))] if texts[most:] else []
        facts += [Fact(heading, texts[:most] + rest)] if texts else []
    if any(line.kind == ChangeKind.MEASURE for line in lines):
        facts.append(Fact("Caution", [plain_text(site.sentences("changes").caveat())]))
    return facts
