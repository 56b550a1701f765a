"""What is this model, and is it fit for this use? One card for each model, with its exports and the committee pack."""

import json
from collections.abc import Iterator

from generator.pages.cards.card import ModelCard
from generator.pages.cards.exports import chai_xml, hub_markdown
from generator.pages.cards.pack import PACK_PATH, committee_pack
from generator.pages.cards.record import SCHEMA_FILE, card_record, json_schema
from generator.pages.evidence import evidence_path
from generator.pages.navigation import Section
from generator.pages.site import File, PageKind, Site

SCHEMA_PATH = f"models/{SCHEMA_FILE}"


def files(site: Site) -> Iterator[File]:
    cards = [ModelCard(site, model) for model in site.study.models]
    yield site.page("model-cards.html", KIND.path, cards=cards, pack_path=PACK_PATH, schema_path=SCHEMA_PATH)
    yield File(SCHEMA_PATH, json.dumps(json_schema(), indent=1).encode() + b"\n")
    for card in cards:
        record, paths = card_record(card), {"pack_path": PACK_PATH, "evidence_path": evidence_path(site, card.model)}
        yield site.page("model-card.html", card.path(), card=card, model=card.model, **paths)
        yield File(card.path("json"), record.model_dump_json(indent=1, by_alias=True).encode() + b"\n")
        yield File(card.path("md"), hub_markdown(card, record).encode())
        yield File(card.path("chai.xml"), chai_xml(card, record))
    yield File(PACK_PATH, committee_pack(site, cards))


KIND = PageKind(
    "model-cards",
    "Model cards",
    Section.RECORD,
    "models/index.html",
    files,
    model_path=Site.card_path,
    label_for_model="Model card",
)
