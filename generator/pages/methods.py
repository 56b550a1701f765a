"""How do I check this? Methods, glossary, provenance and every table as CSV."""

import json
from collections.abc import Iterator

from generator.pages.downloads import csv_pieces
from generator.pages.navigation import Section
from generator.pages.site import File, LongFile, PageKind, Site
from generator.resources import CONTENT


def files(site: Site) -> Iterator[File | LongFile]:
    yield site.page("methods.html", KIND.path, error_rates=json.loads((CONTENT / "error-rates.json").read_bytes()))
    for name, table in site.edition.tables.items():
        yield LongFile(f"data/{name}.csv", csv_pieces(table))


KIND = PageKind("methods", "Methods", Section.RECORD, "methods.html", files, optional=False)
