"""Pages that a study adds: one for each Markdown file in its `content/about/`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from generator.dtypes import TEXT
from generator.io.file_names import file_stems
from generator.pages.navigation import Section
from generator.pages.site import File, PageKind, Site
from generator.prose.markdown import read_markdown, safe_html
from generator.study.schema import Study, humanise

TITLE = re.compile(r"\s*(?:#(?!#)[ \t]*(\S.*?)[ \t#]*|(\S.*)\n=+[ \t]*)(?:\n|$)")


def own_pages(study: Study) -> tuple[PageKind, ...]:
    sources = sorted(study.site.content.glob("about/[!.]*.[Mm][Dd]"))
    stems = file_stems(pd.Series([source.stem for source in sources], dtype=TEXT))
    kinds = []
    for source, stem in zip(sources, stems, strict=True):
        title, path = _title_and_text(source)[0], f"about/{stem}.html"
        kinds.append(
            PageKind(path, title, Section.ABOUT, path, partial(_files, source=source, path=path), optional=False)
        )
    return tuple(kinds)


def _title_and_text(source: Path) -> tuple[str, str]:
    text = read_markdown(source)
    if heading := TITLE.match(text):
        return (heading[1] or heading[2]).replace("**", ""), text[heading.end() :]
    return humanise(source.stem.replace("-", " ")), text


def _files(site: Site, source: Path, path: str) -> Iterator[File]:
    title, text = _title_and_text(source)
    yield site.page("own-page.html", path, section=path, title=title, body=safe_html(text, top_heading=2))
