"""Authors' text as blocks of styled spans, from which the PDF and the exports are written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from html.parser import HTMLParser
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal
from xml.etree.ElementTree import Element, TreeBuilder

Kind = Literal["paragraph", "heading", "code", "quote", "list", "table", "row", "cell", "group"]
Node = Element | str
KINDS: dict[str, Kind] = {
    "p": "paragraph",
    "h3": "heading",
    "blockquote": "quote",
    "ul": "list",
    "ol": "list",
    "th": "cell",
    "td": "cell",
    "tr": "row",
}
STYLES = {"b": "bold", "strong": "bold", "i": "italic", "em": "italic", "s": "struck", "del": "struck"}
STYLES |= {tag: tag for tag in ("code", "sub", "sup")}
INLINE = {*STYLES, "a", "br"}
# Typst limits how deeply it lays things out.
DEEPEST = 12
# XML and YAML refuse these, and they mean nothing in print.
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Span:
    """A span is text in one style. `link` is an address outside the site."""

    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    sub: bool = False
    sup: bool = False
    link: str = ""


@dataclass(frozen=True)
class Block:
    """A block holds either spans or further blocks. A list with a `start` is numbered."""

    kind: Kind
    spans: list[Span] = field(default_factory=list)
    blocks: list["Block"] = field(default_factory=list)
    start: int | None = None


@lru_cache(maxsize=512)
def blocks_of(html: str) -> list[Block]:
    """Reads what `safe_html` made of authors' Markdown, which may itself hold tags."""
    reader = _Reader()
    reader.feed(f"<div>{html}</div>")
    root = reader.tree.close()
    for deep in root.findall("/".join("*" * DEEPEST)):
        deep.text, deep[:] = " ".join(deep.itertext()), []
    return _blocks(_contents(root))


def sentences_of(blocks: Iterable[Block]) -> Iterator[str]:
    """Yields the words of each paragraph or item. It stops at a table or code, which is no run of text."""
    for block in blocks:
        if block.kind in ("table", "code"):
            return
        yield from "".join(span.text for span in block.spans).splitlines()
        yield from sentences_of(block.blocks)


def printable(text: str) -> str:
    return UNPRINTABLE.sub(" ", text)


class _Reader(HTMLParser):
    """The sanitiser has closed every tag but `br`."""

    def __init__(self) -> None:
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        self.tree.start(tag, {name: printable(value or "") for name, value in attributes})
        if tag == "br":
            self.tree.data("\u2028")
            self.tree.end(tag)

    def handle_endtag(self, tag: str) -> None:
        self.tree.end(tag)

    def handle_data(self, data: str) -> None:
        self.tree.data(printable(data))


def _contents(element: Element) -> list[Node]:
    return [element.text or "", *(node for child in element for node in (child, child.tail or ""))]


def _blocks(nodes: list[Node]) -> list[Block]:
    blocks = []
    for is_inline, run in groupby(nodes, lambda node: isinstance(node, str) or node.tag in INLINE):
        if not is_inline:
            blocks += [_block(node) for node in run if isinstance(node, Element)]
        elif spans := _spans(run):
            blocks.append(Block("paragraph", spans))
    return blocks


def _block(element: Element) -> Block:
    kind, start = KINDS.get(element.tag, "group"), element.get("start", "")
    if element.tag == "pre":
        return Block("code", [Span("".join(element.itertext()).replace("\u2028", "\n").rstrip())])
    if element.tag == "table":
        return Block("table", blocks=[_block(row) for row in element.findall("*/tr")])
    if kind in ("paragraph", "heading", "cell"):
        return Block(kind, _spans(_contents(element)))
    first = int(start) if re.fullmatch("[0-9]{1,6}", start) else 1
    return Block(kind, blocks=_blocks(_contents(element)), start=first if element.tag == "ol" else None)


def _runs(nodes: Iterable[Node], style: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Yields each piece of text, after the fields that its span sets."""
    for node in filter(lambda node: node != "", nodes):
        if isinstance(node, str):
            yield style, node
            continue
        changes: dict[str, Any] = {STYLES[node.tag]: True} if node.tag in STYLES else {}
        if re.match("(?i)(https?|mailto|tel):", address := node.get("href", "")):
            changes["link"] = address
        yield from _runs(_contents(node), style | changes)
        if node.tag not in INLINE:
            yield style, " "


def _spans(nodes: Iterable[Node]) -> list[Span]:
    """White space collapses as it does in a browser, and a line break becomes a newline."""
    spans: list[Span] = []
    for style, runs in groupby(_runs(nodes, {}), itemgetter(0)):
        text = re.sub(" ?\u2028 ?", "\n", re.sub("[ \t\r\n]+", " ", "".join(text for _, text in runs)))
        if text := text if spans and spans[-1].text[-1] not in " \n" else text.lstrip():
            spans.append(Span(text, **style))
    while spans and spans[-1].text.isspace():
        spans.pop()
    if spans:
        spans[-1] = replace(spans[-1], text=spans[-1].text.rstrip())
    return spans
