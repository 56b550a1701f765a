"""The two pages where there is little or nothing to say."""

import pytest

import generator
from generator.disclosure import edition
from generator.pages import allocation, risk_domains
from generator.pages.catalogue import site_of
from tests.circumstances import DOMAINS, tagged_study, with_circumstances
from tests.pages.reading import Page, slips

HOSTILE = "<i>{{ 7*7 }}"
FOREST = {"train": "forest", "params": {"n_estimators": 5, "max_depth": 3}}
CASES = {
    "flags nobody": ({"flag": {"threshold": 0.9999}}, 400, ["flags nobody"]),
    "flags everybody": ({"flag": {"threshold": 0.0}}, 400, ["the main driver of risk is"]),
    "tiny": ({}, 40, ["too few cases to tell", "No other rule is shown to reach more cases"]),
    "nothing clinical": (FOREST | {"features": ["hardship", "distance"]}, 400, ["Every input of this model counts"]),
}


@pytest.mark.parametrize("name", CASES)
def test_both_editions_read_cleanly_and_say_what_happened(name):
    model, size, expected = CASES[name]
    table = with_circumstances(size).assign(weight=lambda rows: 1 + rows.visits, person=lambda rows: rows.index // 2)
    table.loc[table.race == "Black", "race"], table.loc[table.race == "Asian", "event"] = HOSTILE, 0.0
    settings = tagged_study(
        {"train": "logistic", "features": list(DOMAINS), **model},
        data={"sensitivity": "confidential", "weight": "weight", "patient": "person"},
        groups={"race": {}},
        trust={"uncertainty": "percentile"},
        site={"pages": ["remedies"]},
    )
    settings["columns"]["hardship"]["label"] = HOSTILE
    tables = generator.audit(settings, data=table).tables
    for kind in ("public", "restricted"):
        site = site_of(edition(tables, kind))
        files = [file for own in (risk_domains.KIND, allocation.KIND) if site.has(own.name) for file in own.files(site)]
        pages = {file.path: Page(file.content.decode()) for file in files}
        assert ("places.html" in pages) != name.startswith("flags")
        assert slips(pages) == []
        assert HOSTILE in pages["help.html"].text
        assert not any("i" in page.tags for page in pages.values())
    text = " ".join(page.text for page in pages.values())
    assert [phrase for phrase in expected if phrase not in text] == []
