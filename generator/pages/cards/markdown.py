"""A card's parts as Markdown, in which nobody's text can act as markup."""

import re
from collections.abc import Iterable, Sequence
from itertools import count, repeat
from textwrap import indent
from urllib.parse import quote

from generator.pages.cards.parts import Cell, Chart, Fact, Finding, Part, Section, Statement
from generator.prose.blocks import Block, Span, blocks_of, printable

# `$` opens a formula on the Hugging Face Hub.
MARKUP = re.compile(r"[\\`*_\[\]<>|~#]|&(?=#?\w+;)|\$|!$")
LINE_START = re.compile(r"(?m)^(\d+(?=[.)](?: |$))|(?=[-+=:]))")
TAGS = {"struck": "s", "sub": "sub", "sup": "sup"}


def prose(html: str) -> str:
    """Returns authors' sanitised text as Markdown."""
    return joined(map(_block, blocks_of(html)))


def text(words: str, *, bold: bool = False) -> str:
    return _paragraph([Span(" ".join(printable(words).split()), bold=bold)])


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(_item("- ", line) for line in lines)


def joined(pieces: Iterable[str]) -> str:
    return "\n\n".join(filter(None, pieces))


def section(section: Section) -> str:
    return joined([text(section.opening), *map(_part, section.parts)])


def _part(part: Part) -> str:
    match part:
        case Statement():
            return joined([text(f"{part.term} †", bold=True), prose(part.html)])
        case Fact():
            term, lines = text(f"{part.term}:", bold=True), [*map(text, part.lines)]
            return f"{term} {lines[0]}" if len(lines) == 1 else joined([term, bullets(lines)])
        case Finding():
            title = text(f"{part.mark.word}: {part.title}.", bold=True)
            return joined([f"{title} {text(part.text)}", part.step and f"**Next step.** {text(part.step)}"])
        case Chart():
            return _part(part.table)
    rows = [[*map(text, part.header)]]
    for heading, band in part.bands.items():
        rows += [[text(heading, bold=True)]] if heading else []
        rows += [[*map(_cell, row)] for row in band]
    key = bullets(f"{text(f'{mark.word}:', bold=True)} {text(mark.meaning)}" for mark in part.key)
    return joined([text(part.title, bold=True), _table(rows), text(part.note), key])


def _cell(cell: Cell) -> str:
    word = cell.mark.word if cell.mark else ""
    lines = (f"{cell.text} {cell.aside}", cell.note, word) if cell.text else (word, cell.aside)
    return "<br>".join(filter(None, map(text, lines)))


def _block(block: Block) -> str:
    match block.kind:
        case "heading":
            return f"### {_inline(block.spans, ' ').strip()}"
        case "paragraph" | "cell":
            return _paragraph(block.spans)
        case "code":
            fence = "```" + max(re.findall("`+", block.spans[0].text), key=len, default="")
            return f"{fence}\n{block.spans[0].text}\n{fence}"
        case "quote":
            return indent(joined(map(_block, block.blocks)), "> ", lambda line: True)
        case "list":
            markers = repeat("- ") if block.start is None else (f"{number}. " for number in count(block.start))
            return "\n".join(_item(marker, _block(item)) for marker, item in zip(markers, block.blocks, strict=False))
        case "table":
            return _table([[_inline(cell.spans, "<br>") for cell in row.blocks] for row in block.blocks])
    return joined(map(_block, block.blocks))


def _paragraph(spans: list[Span]) -> str:
    return LINE_START.sub(r"\1\\", _inline(spans, "\\\n"))


def _item(marker: str, text: str) -> str:
    return marker + indent(text, " " * len(marker))[len(marker) :]


def _table(rows: Sequence[list[str]]) -> str:
    width = max(map(len, rows), default=0)
    ruled = [*rows[:1], ["---"] * width, *rows[1:]]
    return "\n".join("| " + " | ".join(row + [""] * (width - len(row))) + " |" for row in ruled if width)


def _inline(spans: list[Span], line_break: str) -> str:
    parts = []
    for at, span in enumerate(spans):
        text = span.text.strip()
        before, _, after = span.text.partition(text) if text else (span.text, "", "")
        previous = before or (spans[at - 1].text if at else " ")
        following = after or (spans[at + 1].text if at + 1 < len(spans) else " ")
        stands_apart = previous[-1].isspace() and bool(re.match(r"\s|[.,;:](\s|$)", following))
        parts += [before, _styled(span, text, stands_apart) if text else "", after]
    return "".join(parts).replace("\n", line_break)


def _styled(span: Span, text: str, stands_apart: bool) -> str:
    """Asterisks and backticks depend on what is beside them, so a tag takes their place where that is unclear."""
    if span.code and stands_apart and not re.search("[`|\n]", text):
        text = f"`{text}`"
    else:
        text = MARKUP.sub(r"\\\g<0>", text)
        text = f"<code>{text}</code>" if span.code else text
    if span.link:
        text = f"[{text}]({quote(span.link, safe=':/?#@&=+,;%~')})"
    for style, tag in TAGS.items():
        text = f"<{tag}>{text}</{tag}>" if getattr(span, style) else text
    if span.italic:
        text = f"*{text}*" if stands_apart else f"<i>{text}</i>"
    if span.bold:
        text = f"**{text}**" if stands_apart else f"<b>{text}</b>"
    return text
