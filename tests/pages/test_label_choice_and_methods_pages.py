"""What the pages on label choice and on the methods tell their reader."""

import re

import pytest
from scipy.special import expit, logit

import generator
from generator.audits.label_choice import Enrolment
from generator.disclosure import edition
from generator.pages import label_choice, methods
from generator.pages.catalogue import site_of
from tests.cohorts import patients, study
from tests.pages.reading import Page, slips


@pytest.fixture(scope="module")
def tables():
    """At the same illness, Black patients get lower scores from the model of cost, and men do not."""
    table = patients(5000)
    table["spending"] = expit(logit(table.true_risk) - 1.2 * (table.race == "Black"))
    settings = study(
        {"scores": "spending", "label": "Epic Cost"},
        data={"sensitivity": "confidential"},
        label_choice={"models": ["illness", "m"], "need": "true_risk"},
        site={"pages": ["label-choice"]},
    )
    settings["models"]["illness"] = {"outcome": "event", "scores": "true_risk"}
    return generator.audit(settings, data=table).tables


@pytest.mark.parametrize("kind", ["public", "restricted"])
def test_a_drop_is_told_as_two_figures_and_a_reason_and_no_drop_is_not_a_pass(tables, kind):
    site = site_of(edition(tables, kind))
    pages = {file.path: Page(file.content.decode()) for file in label_choice.files(site)}
    rates = site.table(Enrolment, group="Black").set_index("model").rate.mul(100).round().astype(int)
    told = f"Epic Cost model enrols {rates['m']} of every 100 Black patients, and the Illness model {rates['illness']}."
    finding = next(line for line in site.findings("m") if line.kind == "label_choice")
    assert rates["m"] < rates["illness"] and told in finding.text and "points" not in finding.text
    assert finding.picture.counts == (rates["m"], rates["illness"])
    assert finding.picture.note.startswith("At the same score they are sicker than White patients")
    assert told in pages["label-choice.html"].text and "could be chance" not in pages["label-choice.html"].text
    assert "under another label. That does not rule out a loss." in pages["label-choice/sex.html"].text
    assert slips(pages) == []


def test_the_methods_contents_lead_somewhere_and_its_glossary_is_in_one_order(tables):
    html = next(methods.files(site_of(edition(tables, "public")))).content.decode()
    page, terms = Page(html), re.findall(r"<h3 id=[^>]*>(.*?)</h3>", html.split('id="glossary"')[1])
    anchors = {link[1:] for link in page.links if link.startswith("#")}
    assert {"scorecard", "thresholds", "privacy", "glossary"} <= anchors <= page.ids
    assert {"AUROC", "Lost to low scores", "Sensitivity"} <= set(terms) and terms == sorted(terms, key=str.casefold)
