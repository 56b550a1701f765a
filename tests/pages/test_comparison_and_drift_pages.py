"""Both pages must read correctly, in both editions, whatever the answer is."""

import re

import numpy as np
import pytest
from scipy.special import expit, logit

import generator
from generator.disclosure import edition
from generator.pages import comparison, drift
from generator.pages.catalogue import site_of
from generator.pages.navigation import model_links
from tests.cohorts import study
from tests.dated import dated_patients
from tests.pages.reading import Page, slips

HOSTILE = "<script>x</script>{{ 7*7 }}"


def decayed(table):
    late = table.day >= "2025-04-01"
    return table.assign(
        score=expit(logit(table.score) - late - 1.5 * (table.race == "Black")),
        ward=table.ward.mask(late & (table.index % 4 == 0), HOSTILE),
        hospital=table.hospital.replace({"South": HOSTILE}),
    )


def one_month(table):
    return table.assign(day=table.day.min() + (table.day - table.day.min()) / 25)


CASES = {
    "stable": (2000, {}, lambda table: table, "No change is shown.", "flag exactly the same patients"),
    "decayed": (5000, {}, decayed, "It works less well than it did.", "reaches more Black patients"),
    "tiny": (14, {}, lambda table: table, "too few patients in each period", "too few patients to tell"),
    "ranks": (
        600,
        {"scale": "rank"},
        lambda t: t.assign(score=t.score * 1e4),
        "No change is shown in",
        "Neither model",
    ),
    "weeks": (600, {}, one_month, "Each week is set against", "No site is shown"),
    "no outcome yet": (
        1000,
        {},
        lambda table: table.assign(event=table.event.mask(table.day > "2024-07-01", np.nan), score=0.3),
        "Too few recent outcomes",
        "Which model is better",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_pages_say_what_happened(name):
    size, model, change, on_drift, on_comparison = CASES[name]
    settings = study(
        {"scores": "score", "features": ["lab", "ward"], **model},
        data={"sensitivity": "confidential", "time": "day", "site": "hospital"},
        groups={"race": {}},
        site={"pages": ["comparison", "drift"]},
    )
    settings["models"]["other"] = {"outcome": "event", "scores": "true_risk"}
    tables, pages = generator.audit(settings, data=change(dated_patients(size))).tables, {}
    for kind in ("public", "restricted"):
        site = site_of(edition(tables, kind))
        for file in (*comparison.files(site), *drift.files(site)):
            assert b"<script>x" not in file.content
            pages[kind, file.path] = Page(file.content.decode())
        for line in (*comparison.notes(site), *site.headlines):
            pages[kind, line.title] = Page(f"<p>{line.title}. {line.text}")
    assert slips(pages) == []
    assert on_drift in pages["restricted", "drift.html"].text
    assert any(on_comparison in pages["restricted", path].text for path in ("comparison.html", "comparison/sites.html"))
    assert ("This edition cannot say" in pages["public", "drift.html"].text) == (name in ("weeks", "tiny"))


def test_sites_alone_make_a_comparison_page():
    settings = study(data={"site": "hospital"}, site={"pages": ["comparison"]})
    site = site_of(edition(generator.audit(settings, data=dated_patients(600)).tables, "open"))
    page = Page(next(comparison.files(site)).content.decode())
    assert "How do the sites compare? No site is shown" in page.text
    assert "It needs two models of one outcome" in page.text


def test_the_sites_are_listed_beneath_the_first_model_and_labels_keep_their_capitals():
    settings = study({"scores": "score", "label": "Epic"}, data={"site": "hospital"}, site={"pages": ["comparison"]})
    settings["models"]["other"] = {"outcome": "event", "scores": "noise", "label": "Acme"}
    table = dated_patients(1500).assign(noise=np.random.default_rng(7).random(1500))
    site = site_of(edition(generator.audit(settings, data=table).tables, "open"))
    pages = {file.path: Page(file.content.decode()) for file in comparison.files(site)}
    assert ("Sites", "comparison/sites.html") in [(link.label, link.path) for link in model_links(site, "m")]
    assert "comparison/sites.html" in pages["comparison.html"].links
    text, cases = pages["comparison.html"].text, table[table.event == 1]
    assert "The Epic model ranks patients better than the Acme model." in text
    move = comparison.comparisons(site)[0].move
    cases = cases[cases.hospital == move.site] if move.site else cases[cases[move.attribute] == move.group]
    found = round(100 * (cases.score >= table.score.quantile(0.8)).mean())
    assert re.search(rf"{found} in 100 [\w ]+ who had the outcome are flagged by the Epic model", text)
    assert "epic" not in text and "acme" not in text
