"""What is this model, and is it fit for this use? One card for each model, with its exports and the committee pack."""

import json
from collections.abc import Iterator

from generator.pages.cards.exports import export_files
from generator.pages.cards.pack import PACK_PATH, committee_pack
from generator.pages.cards.record import ModelCard
from generator.pages.cards.schema import SCHEMA_FILE, json_schema
from generator.pages.navigation import Section
from generator.pages.site import File, PageKind, Site

SCHEMA_PATH = f"models/{SCHEMA_FILE}"


def files(site: Site) -> Iterator[File]:
    cards = [ModelCard(site, model) for model in site.study.models]
    tabs = {card.path(): site.study.model_label(card.model) for card in cards}
    yield site.page("model-cards.html", KIND.path, cards=cards, pack_path=PACK_PATH, schema_path=SCHEMA_PATH)
    yield File(SCHEMA_PATH, json.dumps(json_schema(), indent=1).encode() + b"\n")
    for card in cards:
        yield File(card.path(), card.render("model-card.html", model_tabs=tabs, pack_path=PACK_PATH).encode())
        yield from export_files(card)
    yield File(PACK_PATH, committee_pack(site, cards))


KIND = PageKind("model-cards", "Model cards", Section.RECORD, "models/index.html", files)
