"""A page says so when its audit worked on part of the cohort, with the limit that the audit really has."""

from dataclasses import replace

import pytest

import generator
from generator.audits import proxies
from generator.audits.comparison import site_outcomes
from generator.audits.comparison.cross_site_validation import MOST_TRAINING_ROWS
from generator.audits.drift import figures
from generator.disclosure import edition
from generator.pages import comparison, drift, hidden_groups
from generator.pages.catalogue import site_of
from generator.stats.slice_search import MOST_CELLS
from tests.cohorts import study
from tests.dated import dated_patients
from tests.pages.reading import Page

# Each sentence, and the number of rows beyond which it is true. The study has four columns to search, in two halves.
SENTENCES = {
    f"watched in at most {figures.MOST_ROWS:,} records": figures.MOST_ROWS,
    f"learned from at most {site_outcomes.MOST_FITTING_ROWS:,} records": site_outcomes.MOST_FITTING_ROWS,
    f"trained on at most {MOST_TRAINING_ROWS:,} records": MOST_TRAINING_ROWS,
    f"at most {2 * proxies.MOST_ROWS:,} of a group’s records": 2 * proxies.MOST_ROWS,
    "only those that showed most were combined": 2 * MOST_CELLS // 4,
}


@pytest.fixture(scope="module")
def whole():
    settings = study(
        {"train": "logistic", "features": ["lab", "ward"]},
        data={"time": "day", "site": "hospital"},
        trust={"uncertainty": "percentile"},
        site={"pages": ["comparison", "drift", "hidden-groups"]},
    )
    return edition(generator.audit(settings, data=dated_patients(3000), jobs=1).tables, "open")


@pytest.mark.parametrize("rows", [10_000, 50_001, 10_000_001])
def test_sampling_is_stated_once_it_happens(whole, rows):
    larger = {name: whole.tables[name].assign(n=rows) for name in ("row_counts", "slice_search")}
    site = site_of(replace(whole, tables=whole.tables | larger))
    files = [file for page in (comparison, drift, hidden_groups) for file in page.files(site)]
    text = " ".join(Page(file.content.decode()).text for file in files)
    assert {sentence: sentence in text for sentence in SENTENCES} == {s: rows > most for s, most in SENTENCES.items()}
