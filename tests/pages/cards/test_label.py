import pytest

import generator
from generator.disclosure import edition
from generator.pages.cards.card import ModelCard
from generator.pages.cards.parts import Fact
from generator.pages.catalogue import site_of
from tests.cohorts import patients, study


@pytest.mark.parametrize(
    ("listed", "shown"), [({}, "Not known"), ({"features": ["race", "sex"]}, "Race, Sex (as the study lists them)")]
)
def test_the_label_of_bare_scores_names_the_inputs_that_the_study_lists(tmp_path, listed, shown):
    settings = study({"scores": "score", **listed}, site={"content": str(tmp_path), "pages": ["model-cards"]})
    site = site_of(edition(generator.audit(settings, data=patients(200))._context, "open"))
    assert Fact("Inputs", [shown]) in ModelCard(site, "m").label
