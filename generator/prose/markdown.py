"""Markdown as HTML: authors' text, which is sanitised, and the site's own, which is a template."""

import re
from functools import lru_cache
from pathlib import Path

import nh3
from markdown_it import MarkdownIt
from markupsafe import Markup

from generator.errors import InputError
from generator.io.text import read_text
from generator.problems import quote
from generator.study.card_sections import section_key

# What is mended as a file is read: the Hub's metadata, and the bullets and spaces that come from a word processor.
FRONT_MATTER = re.compile(r"\A---\n[a-z_-]+:.*?\n---$", re.DOTALL | re.MULTILINE)
PASTED = {r"^(#{1,6})\xa0": r"\1 ", r"^( *)\t?[•·▪◦\uf0a7\uf0b7][ \t\xa0]+": r"\1- ", r"(?<=\n)o\t": "  - "}
LARGEST_FILE = 200_000

# What every view can show. An image would make the page call another host.
ALLOWED_TAGS = {
    *("p", "br", "h2", "h3", "ul", "ol", "li", "blockquote", "pre", "table", "thead", "tbody", "tr", "th", "td"),
    *("a", "b", "strong", "i", "em", "code", "s", "del", "sub", "sup"),
}
HTML_TAGS = nh3.ALLOWED_TAGS | {"script", "style", "iframe", "object", "embed", "svg", "form", "input", "font"}
JINJA_TAG = re.compile(r"\{\{.*?}}|\{%.*?%}", re.DOTALL)
HEADING_WITH_ID = re.compile(r"<(h\d)>(.*) \{#(\S+)}</")


class Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """The sanitiser judges addresses, and keeps the words of a link that it refuses."""
        return True


@lru_cache(maxsize=256)
def safe_html(text: str, top_heading: int = 3) -> Markup:
    """Authors' Markdown as HTML that is safe to show. Its headings run from `top_heading` to the third level."""
    # An indented paragraph comes from a word processor, and is not code.
    html = Parser("js-default", {"html": True}).disable("code").render(text)
    html = re.sub(r"(?i)<(/?)h([1-6])\b", lambda tag: f"<{tag[1]}h{top_heading if tag[2] < '3' else 3}", html)
    # "<name of ward>" is no tag, and the sanitiser would drop it.
    html = re.sub(
        r"<(/?([a-zA-Z][\w-]*))", lambda tag: tag[0] if tag[2].lower() in HTML_TAGS else f"&lt;{tag[1]}", html
    )
    attributes = {"a": {"href"}, "ol": {"start"}, "*": set()}
    return Markup(
        nh3.clean(html, tags=ALLOWED_TAGS, attributes=attributes, url_schemes={"http", "https", "mailto", "tel"})
    )


@lru_cache(maxsize=128)
def template_html(source: str) -> str:
    """A Markdown template as an HTML one, with its Jinja tags unchanged. `# Heading {#name}` gives a heading an id."""
    # A tag's spaces would break a link, and its quotation marks would be escaped, so a word stands in for it.
    tags = JINJA_TAG.findall(source)
    for number, tag in enumerate(tags):
        source = source.replace(tag, f"JINJA{number}TAG", 1)
    html = HEADING_WITH_ID.sub(r'<\1 id="\3">\2</', Parser("js-default", {"html": True}).render(source))
    return re.sub(r"JINJA(\d+)TAG", lambda word: tags[int(word[1])], html).rstrip()


def read_markdown(path: Path) -> str:
    """A file's text without its comments or metadata."""
    text = re.sub(r"<!--.*?-->", "", FRONT_MATTER.sub("", read_text(path, LARGEST_FILE)), flags=re.DOTALL)
    for pasted, meant in PASTED.items():
        text = re.sub(pasted, meant, text, flags=re.MULTILINE)
    if unclosed := re.search(r"(?m)^ *<!--.*", text):
        raise InputError(f"{path}: the comment {quote(unclosed[0])} never ends. Close it with `-->`.")
    # Markdown wants a space after the hashes, and people leave it out.
    return re.sub(
        r"(?m)^(#{1,3})([^\W\d].*)", lambda line: " ".join(line.groups()) if section_key(line[2]) else line[0], text
    )
