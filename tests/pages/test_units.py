"""A count names what it counts, and one that is worked out from weighted rates is called an estimate."""

import re

import pytest
from scipy.special import expit, logit

import generator
from generator.audits.slices import Slice
from generator.disclosure import edition
from generator.pages.catalogue import site_of
from tests.cohorts import FEATURES, study
from tests.dated import dated_patients
from tests.pages.reading import Page

# A number or a share of patients, unless it is one of their records.
COUNT_OF_PATIENTS = re.compile(
    r"(?:(?<![\d–.,])\d[\d,]*|% of(?: all| the)?|Share of) (?:(?!records)[\w-]+ ){0,2}patients"
)
KINDS = (
    "overview",
    "population",
    "hidden-groups",
    "label-choice",
    "remedies",
    "training-data",
    "help",
    "places",
    "comparison",
    "drift",
)


@pytest.fixture(scope="module")
def site():
    table = dated_patients(5000)
    table = table.assign(
        who=table.index // 2,
        w=1 + 2 * (table.event == 0),
        score=expit(logit(table.score) - 1 - 2 * (table.ward == "Cardiac") - (table.race == "Black")),
    )
    settings = study(
        {"scores": "score", "features": FEATURES},
        data={"patient": "who", "weight": "w", "time": "day", "site": "hospital"},
        label_choice={"models": ["other", "m"], "need": "visits", "top": 0.2},
        site={"patients": 1},
    )
    settings["models"]["other"] = {"outcome": "event", "scores": "true_risk"}
    return site_of(edition(generator.audit(settings, data=table).tables, "open"))


def text_of(site, name):
    kind = next(kind for kind in site.kinds if name in (kind.name, kind.setting))
    return " ".join(Page(file.content.decode()).text for file in kind.files(site) if file.path.endswith(".html"))


def test_no_count_of_records_is_called_a_count_of_patients(site):
    texts = {name: text_of(site, name) for name in KINDS if site.has(name)}
    assert len(texts) >= 6
    assert {name: found for name, text in texts.items() if (found := COUNT_OF_PATIENTS.findall(text))} == {}
    assert re.search(r"of every 1,?000? records of Black patients", texts["label-choice"])


def test_a_weighted_count_is_an_estimate_and_the_label_says_why_its_counts_differ(site):
    group = site.row(Slice, model="m")
    text = text_of(site, "hidden-groups")
    assert "Cases (estimated)" in text and f"{group.n:,} {group.flagged:,.0f} {group.observed:,.0f}" in text
    assert "plain counts; the rates are estimates that use the study’s weights" in text_of(site, "model-cards")
