"""Where is the evidence that each framework asks for? One page for each model."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import shorten
from typing import Literal, NamedTuple, get_args

from generator.audits.cohort_summary import ModelFacts
from generator.core.formats import upper_first
from generator.core.tables import TABLES
from generator.pages.authored import anchor, card_sections
from generator.pages.hidden_groups import HiddenGroups
from generator.pages.navigation import Section
from generator.pages.site import File, PageKind, Site
from generator.pages.summary import trust_record
from generator.prose.card_text import is_denial
from generator.prose.frameworks import EvidenceSource, Item, evidence_sources, frameworks
from generator.study.card_sections import section_key

Status = Literal["measured", "stated", "missing"]
EXCERPT_LENGTH = 110


class Link(NamedTuple):
    label: str
    path: str
    excerpt: str = ""


@dataclass(frozen=True)
class MappedItem:
    part: str
    ref: str
    asks: str
    status: Status
    links: list[Link]
    # What would supply a missing item: a section of the card, or something in the study.
    section: str = ""
    how: str = ""


@dataclass(frozen=True)
class EvidenceMap:
    title: str
    standing: str
    source: str
    items: list[MappedItem]

    @property
    def counts(self) -> dict[Status, int]:
        return {status: sum(item.status == status for item in self.items) for status in get_args(Status)}


def evidence_path(site: Site, model: str) -> str:
    return site.tab_path(KIND.path, model, site.study.models)


def evidence_maps(site: Site, model: str) -> list[EvidenceMap]:
    conditions = {
        None: True,
        "trained here": site.one(ModelFacts, model=model).trained_here,
        "own patients": site.edition.kind != "open" and not site.edition.origin.synthetic,
        "inputs listed": bool(HiddenGroups(site, model).inputs),
    }
    measured = {
        name: Link(source.label, _path(site, model, source))
        for name, source in evidence_sources().items()
        if conditions[source.only_if] and _holds(site, model, source)
    }
    stated = {
        key.casefold(): Link(upper_first(key), f"{site.card_path(model)}#{anchor(key)}", _excerpt(html.striptags()))
        for key, html in card_sections(site.study, model).items()
    }
    return [
        EvidenceMap(
            framework.title,
            framework.standing,
            framework.source,
            [_mapped(part.title, item, measured, stated) for part in framework.parts for item in part.items],
        )
        for framework in frameworks(site.study)
    ]


def _excerpt(text: str) -> str:
    return re.sub("[.,;:]+…$", "…", shorten(text, EXCERPT_LENGTH, placeholder="…"))


def _mapped(part: str, item: Item, measured: dict[str, Link], stated: dict[str, Link]) -> MappedItem:
    keys = [section_key(name) or name.casefold() for name in item.stated]
    if links := [measured[name] for name in item.measured if name in measured]:
        return MappedItem(part, item.ref, item.asks, "measured", links)
    written = [key for key in keys if key in stated]
    if links := [stated[key] for key in written if not is_denial(key, stated[key].excerpt)]:
        return MappedItem(part, item.ref, item.asks, "stated", links)
    how = next(filter(None, (evidence_sources()[name].how for name in item.measured)), "")
    denials = [stated[key] for key in written]
    return MappedItem(part, item.ref, item.asks, "missing", denials, upper_first(next(iter(keys), "")), how)


def _holds(site: Site, model: str, source: EvidenceSource) -> bool:
    if source.table not in site.edition.tables:
        return False
    lookup = site.lookup(TABLES[source.table])
    chosen = lookup.chosen({"model": model, **source.where})
    for column, value in source.unless.items():
        chosen &= ~lookup.chosen({column: value})
    if source.known:
        chosen &= lookup.whole[source.known].notna().to_numpy() & ~lookup.chosen({source.known: ""})
    return bool(chosen.any())


def _path(site: Site, model: str, source: EvidenceSource) -> str:
    """Returns the model's own page, or the table itself where the site leaves out that page or that part of it."""
    page, mark, place = source.page.partition("#")
    lacks = {"trust": not trust_record(site, model), "proxies": not HiddenGroups(site, model).best_revealed}
    if not site.has(page) or lacks.get(place):
        return f"data/{source.table}.csv"
    kind = next(kind for kind in site.kinds if kind.name == page)
    return (site.summary_path(model) if page == "summary" else kind.model_path(site, model) or kind.path) + mark + place


def files(site: Site) -> Iterator[File]:
    for model in site.study.models:
        maps = evidence_maps(site, model)
        items = [item for framework in maps for item in framework.items]
        yield site.page(
            "evidence.html",
            evidence_path(site, model),
            model=model,
            maps=maps,
            totals=Counter(item.status for item in items),
            unwritten=Counter(item.section for item in items if item.section).most_common(),
            unmeasured=Counter(item.how for item in items if item.how and not item.section).most_common(),
        )


KIND = PageKind(
    "evidence",
    "Evidence maps",
    Section.MODELS,
    "evidence.html",
    files,
    setting="model-cards",
    announced=False,
    model_path=evidence_path,
    label_for_model="Evidence map",
)
