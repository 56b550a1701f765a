"""Reading each view of a card with a reader other than the one that wrote it."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import pypdfium2
import yaml
from markdown_it import MarkdownIt

import generator
from generator.study.card_sections import SECTIONS
from tests.cohorts import study
from tests.pages.reading import Page

LONG = "A sentence that goes on for some time, as those of committees do. " * 12
LONG_CARD = "".join(f"## {key}\n{LONG}\n\n- {LONG} End of {key}.\n\n" for key in SECTIONS)
CHAI = {"": "https://mc.chai.org/v0.2/schema.xsd"}


def rendered(markdown):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(markdown))


def squeezed(text):
    """Without the spaces, which each view puts in its own places."""
    return "".join(text.replace("\u200b", "").split())


def build(folder, table, model=None, card="", site=None, **sections):
    (folder / "content").mkdir(exist_ok=True)
    (folder / "content" / "card.md").write_text(card, "utf-8")
    settings = study(
        model, site={"pages": ["model-cards"], "content": str(folder / "content"), **(site or {})}, **sections
    )
    report = generator.audit(settings, data=table, jobs=1)
    written = report.write(folder / "site")
    return report, written, {kind: Views(path) for kind, path in written.folders.items()}


@dataclass
class Views:
    folder: Path
    stem: str = "m"

    def path(self, suffix):
        return self.folder / "models" / f"{self.stem}.{suffix}"

    @cached_property
    def html(self):
        return Page(self.path("html").read_text("utf-8"))

    @cached_property
    def json(self):
        return json.loads(self.path("json").read_bytes())

    @cached_property
    def metadata(self):
        return yaml.safe_load(self.path("md").read_text("utf-8").split("---\n")[1])

    @cached_property
    def markdown(self):
        return rendered(self.path("md").read_text("utf-8").split("\n---\n", 1)[1])

    @cached_property
    def chai(self):
        return ElementTree.parse(self.path("chai.xml")).getroot()

    @cached_property
    def chai_results(self):
        results = self.chai.iterfind(".//MetricResult", CHAI)
        return {rendered(label.text).text: json.loads(value.text) for label, value in results}

    @cached_property
    def pages(self):
        with pypdfium2.PdfDocument(os.fspath(self.folder / "models" / "committee-pack.pdf")) as pdf:
            return [" ".join(page.get_textpage().get_text_bounded().split()) for page in pdf]

    @cached_property
    def texts(self):
        """The words of every view that people read."""
        chai = " ".join(rendered(text).text for text in self.chai.itertext() if text.strip())
        return {"html": self.html.text, "markdown": self.markdown.text, "pdf": " ".join(self.pages), "chai": chai}
