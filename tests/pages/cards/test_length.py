"""A card and a pack say each thing once, and stay short enough to be read."""

import re

import pytest

from tests.cohorts import patients
from tests.pages.cards.views import Views, build, squeezed
from tests.pages.reading import Page

MODELS = ("readmission", "burden", "cost", "whole_person")


@pytest.mark.parametrize("model", MODELS)
def test_a_card_shows_its_conclusions_in_2000_words_before_anything_is_unfolded(small_site, model):
    views = Views(small_site, model)
    main = views.path("html").read_text("utf-8").partition("<main")[2]
    shown = Page(re.sub("(?s)<details.*?</details>", "", main.partition('<details class="record">')[0])).text
    assert len(shown.split()) <= 2000
    concluded = [row["title"] for row in views.json["findings"]] + [row["result"] for row in views.json["policy"]]
    concluded += [row["group"] for row in views.json["answers"][1:]]
    assert [words for words in concluded if words not in shown] == []


def test_the_pack_of_four_models_has_20_pages_at_most_and_every_statement_once(small_site):
    pack = Views(small_site, MODELS[0])
    assert len(pack.pages) <= 20
    text = squeezed(" ".join(pack.pages))
    assert text.count(squeezed("No funding was sought for this demonstration")) == 1
    assert text.count(squeezed("It predicts spending, not need")) == 1
    assert text.count(squeezed("A gap from the reference that is beyond chance")) == 1


def test_the_first_page_names_every_problem_before_anything_to_watch(small_site):
    first = squeezed(Views(small_site, MODELS[0]).pages[0])
    findings = [row for model in MODELS for row in Views(small_site, model).json["findings"]]
    problems = [squeezed(row["title"]) for row in findings if row["severity"] == "problem"]
    assert problems
    assert max(map(first.index, problems)) < first.index("Watch", first.index("Whatdidtheauditfind?"))


def test_the_first_page_says_how_many_cases_a_problem_costs(tmp_path):
    views = build(tmp_path, patients(8000, black_scores_lowered_by=0.8))[2]["open"]
    assert re.search(r"missesanextra\d+to\d+ofevery100casesamongBlack", squeezed(views.pages[0]))
