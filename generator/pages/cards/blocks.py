"""A card's HTML as plain blocks of text. The exports and the PDF are set from these, so they say what the page says."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from html.parser import HTMLParser
from itertools import groupby
from operator import itemgetter
from typing import Any

import nh3

STYLES = {"b": "bold", "strong": "bold", "i": "italic", "em": "italic", "s": "struck", "del": "struck"}
STYLES |= {tag: tag for tag in ("code", "small", "sub", "sup")}
INLINE = {*STYLES, "a", "span", "br"}
KINDS = {
    **dict.fromkeys(("h1", "h2", "h3", "h4"), "heading"),
    **dict.fromkeys(("p", "summary", "figcaption"), "paragraph"),
    "ul": "list",
    "ol": "list",
    "li": "item",
    "dl": "facts",
    "dt": "term",
    "dd": "item",
    "table": "table",
    "caption": "caption",
    "tr": "row",
    "th": "cell",
    "td": "cell",
    "blockquote": "quote",
    "pre": "code",
    "figure": "figure",
    "img": "image",
    "section": "section",
}
# Typst limits how deeply it lays things out.
DEEPEST = 14
# A chart's image waits in <noscript>, and a download means nothing away from the site.
OFFERS = re.compile(r"</?noscript>|Download(?:(?:,| and)? <a [^>]* download>[^<]*</a>)+\.?")
WHITE_SPACE, LINE_BREAK = re.compile("[ \t\r\n]+"), re.compile(" ?\u2028 ?")
# XML and YAML refuse these, and they mean nothing in print.
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Span:
    """Text in one style. `mark` is the colour of a verdict, and `link` an address outside the site."""

    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    small: bool = False
    sub: bool = False
    sup: bool = False
    mark: str = ""
    link: str = ""


@dataclass(frozen=True)
class Block:
    """`number` is a heading's level, the columns that a cell covers, or a numbered list's start."""

    kind: str
    spans: list[Span] = field(default_factory=list)
    blocks: list["Block"] = field(default_factory=list)
    style: list[str] = field(default_factory=list)
    number: int = 0
    source: str = ""

    def find(self, kind: str) -> Iterator["Block"]:
        if self.kind == kind:
            yield self
        for block in self.blocks:
            yield from block.find(kind)


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    children: list["Element | str"] = field(default_factory=list)

    @property
    def classes(self) -> list[str]:
        return self.attributes.get("class", "").split()


class Tree(HTMLParser):
    """Reads HTML in which every tag is closed."""

    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        element = Element(tag, {name: value or "" for name, value in attributes})
        if len(self.open) > DEEPEST:
            element = self.open[-1]
            element.children.append(" ")
        else:
            self.open[-1].children.append(element)
        if tag not in ("br", "img"):
            self.open.append(element)

    def handle_endtag(self, tag: str) -> None:
        self.open.pop()

    def handle_data(self, data: str) -> None:
        self.open[-1].children.append(printable(data))


def blocks_of(html: str) -> list[Block]:
    tree = Tree()
    # The sanitiser also writes the end tags that templates leave out.
    tree.feed(
        nh3.clean(
            OFFERS.sub("", html),
            tags={*INLINE, *KINDS, "details", "div"},
            attributes={"*": {"class", "href", "src", "alt", "colspan", "start", "scope"}},
        )
    )
    tree.close()
    return _blocks(tree.open[0].children)


def printable(text: str) -> str:
    return UNPRINTABLE.sub(" ", text)


def lines_of(blocks: Iterable[Block]) -> Iterator[str]:
    """The words alone, a line for each paragraph, item or cell."""
    for block in blocks:
        if block.spans:
            yield from "".join(span.text for span in block.spans).splitlines()
        yield from lines_of(block.blocks)


def _is_inline(node: Element | str) -> bool:
    return isinstance(node, str) or node.tag in INLINE


def _blocks(nodes: list[Element | str]) -> list[Block]:
    blocks = []
    for inline, run in groupby(nodes, _is_inline):
        if not inline:
            blocks += [block for node in run if isinstance(node, Element) for block in _block(node)]
        elif spans := _spans(run):
            blocks.append(Block("paragraph", spans))
    return blocks


def _block(element: Element) -> list[Block]:
    tag, attributes, kind = element.tag, element.attributes, KINDS.get(element.tag)
    if _only_for_the_screen(element):
        return []
    if kind is None:
        return _blocks(element.children)
    block = Block(kind, style=element.classes)
    if kind == "image":
        return [replace(block, spans=[Span(printable(attributes.get("alt", "")))], source=attributes.get("src", ""))]
    if kind == "code":
        return [replace(block, spans=[Span("".join(text for _, text in _runs(element.children, {})).rstrip())])]
    if kind == "cell":
        role = ["column"] if attributes.get("scope") == "col" else ["head"] * (tag == "th")
        block = replace(block, style=block.style + role, number=_number(attributes.get("colspan", "")))
    elif kind == "heading":
        block = replace(block, number=int(tag[1]))
    elif tag == "ol":
        block = replace(block, style=[*block.style, "numbered"], number=_number(attributes.get("start", "")))
    elif tag in ("summary", "figcaption"):
        block = replace(block, style=[tag])
    if kind in ("heading", "paragraph", "term", "caption", "cell"):
        # A next step ends with a link to another page, which would read as an order on paper.
        ends_with_link = "step" in block.style and element.children[-1:] == ["."]
        spans = _spans(element.children[:-2] if ends_with_link else element.children)
        return [replace(block, spans=spans)] if spans or kind in ("cell", "term") else []
    return [replace(block, blocks=_blocks(element.children))]


def _only_for_the_screen(element: Element) -> bool:
    """Such as a line that is nothing but a link to another page."""
    if {"screen-only", "needs-script", "unseen"} & set(element.classes):
        return True
    parts = [node for node in element.children if isinstance(node, Element) or node.strip()]
    links = [node for node in parts if isinstance(node, Element) and node.tag == "a"]
    return "source" in element.classes and links == parts


def _number(text: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,6}", text) else 1


def _runs(nodes: Iterable[Element | str], style: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each piece of text, after the fields that its `Span` sets."""
    for node in nodes:
        if isinstance(node, str):
            yield style, node
        elif node.tag == "br":
            yield style, "\u2028"
        elif "screen-only" not in node.classes:
            changes: dict[str, Any] = {STYLES[node.tag]: True} if node.tag in STYLES else {}
            if node.classes[:1] == ["mark"]:
                changes["mark"] = node.classes[-1]
            if re.match("(?i)(https?|mailto|tel):", address := node.attributes.get("href", "")):
                changes["link"] = printable(address)
            yield from _runs(node.children, style | changes)
            if node.tag not in INLINE:
                yield style, " "


def _spans(nodes: Iterable[Element | str]) -> list[Span]:
    """White space collapses as it does in a browser, and a line break becomes a newline."""
    spans: list[Span] = []
    for style, runs in groupby(_runs(nodes, {}), itemgetter(0)):
        text = LINE_BREAK.sub("\n", WHITE_SPACE.sub(" ", "".join(text for _, text in runs)))
        if text := text if spans and spans[-1].text[-1] not in " \n" else text.lstrip():
            spans.append(Span(text, **style))
    while spans and spans[-1].text.isspace():
        spans.pop()
    if spans and spans[-1].text[-1].isspace():
        spans[-1] = replace(spans[-1], text=spans[-1].text.rstrip())
    return spans
