"""A card with too much to say still prints its label on one page, and fits a phone."""

import pypdfium2
import pytest

from tests.browser.checks import accessibility_violations, scrolls_sideways, wait_for_charts
from tests.cohorts import FEATURES, patients
from tests.pages.cards.views import LONG_CARD, build


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    table, model = patients(3000, black_scores_lowered_by=1.5), {"scores": "score", "features": FEATURES}
    settings = {"data": {"sensitivity": "confidential"}, "policy": {"min_auroc": 0.9, "no_disparity": ["race"]}}
    editions = build(tmp_path_factory.mktemp("card"), table, model, LONG_CARD, **settings)[2]
    return editions["public"].path("html").as_uri()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_label_is_the_first_printed_page_and_nothing_stays_folded(visit, card, paper):
    with pypdfium2.PdfDocument(visit(card).pdf(format=paper)) as pdf:
        first, *rest = (" ".join(page.get_textpage().get_text_bounded().split()) for page in pdf)
    assert all(words in first for words in ("Public edition", "Model facts", "not met", "Sign-off"))
    assert "What did the audit find?" in rest[0]
    assert all(words in " ".join(rest) for words in ("Not met", "Calibration slope", "End of sign-off."))


def test_the_card_is_accessible_on_a_phone(visit, card):
    page = visit(card, width=360)
    page.evaluate("document.querySelectorAll('details').forEach(fold => { fold.open = true })")
    wait_for_charts(page)
    assert accessibility_violations(page) == []
    assert not scrolls_sideways(page)
