"""How do I check this? Methods, glossary, provenance and every table as CSV."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup

from generator.audits.areas import AreaMatch
from generator.audits.what_if import OnnxCheck
from generator.core import formats
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE
from generator.pages.downloads import csv_pieces
from generator.pages.figures import Table
from generator.pages.navigation import Section
from generator.pages.site import File, LongFile, PageKind, Site
from generator.resources import CONTENT


@dataclass(frozen=True)
class AreaTable:
    """The facts that one area table gives, and who was matched to it. It is told `by_group` if some were not."""

    facts: list[str]
    everyone: AreaMatch
    by_group: Table | None


def files(site: Site) -> Iterator[File | LongFile]:
    yield site.page(
        "methods.html",
        KIND.path,
        error_rates=_error_rates(),
        areas={name: _area_table(site, name) for name in site.study.areas},
        glossary=_glossary(site),
        onnx_checks=site.rows(OnnxCheck),
    )
    for name, table in site.edition.tables.items():
        yield LongFile(f"data/{name}.csv", csv_pieces(table))


def _error_rates() -> dict[str, list[dict[str, object]]]:
    """Returns the simulations' results for each measure of error."""
    rates = json.loads((CONTENT / "error-rates.json").read_bytes())
    return {rate["measure"]: [own for own in rates if own["measure"] == rate["measure"]] for rate in rates}


def _area_table(site: Site, name: str) -> AreaTable:
    area, rows, words = site.study.areas[name], site.rows(AreaMatch, area=name), site.words
    facts = [formats.lower_first(words.attribute(area.prefix + column)) for column in (*area.columns, *area.indices)]
    cells = [
        [
            words.group(row.group) if row.attribute == EVERYONE else formats.upper_first(words.patients_of(row)),
            *map(formats.count, (row.n, row.matched, row.no_code, row.unmatched)),
        ]
        for row in rows
    ]
    table = Table(["Group", "Records", "Matched", "No code", "Code not in the table"], cells)
    return AreaTable(facts, rows[0], table if rows[0].matched < rows[0].n else None)


def _glossary(site: Site) -> list[Markup]:
    """Returns the metrics and the other terms, each under its heading, in one alphabetical order."""
    entry = Markup('<h3 id="{}">{}</h3><p>{}</p>')
    metrics = [entry.format(metric.name, metric.label, metric.definition) for metric in METRICS.values()]
    terms = map(Markup, re.split("(?=<h3)", site.render("glossary.md", KIND.path)))
    return sorted([*metrics, *terms], key=lambda own: own.split("</h3>")[0].striptags().casefold())


KIND = PageKind("methods", "Methods", Section.RECORD, "methods.html", files, optional=False)
