import re

import pandas as pd
import pytest

from tests.pages.reading import broken_links, read_pages, slips


@pytest.fixture(scope="module")
def pages(small_site):
    return read_pages(small_site)


def test_every_link_is_relative_and_leads_somewhere(small_site, pages):
    assert broken_links(small_site, pages) == []


def test_no_page_shows_a_slip(pages):
    assert slips(pages) == []


def test_every_page_says_that_the_data_is_synthetic(pages):
    assert all("Synthetic data" in page.text for page in pages.values())
    assert "race truly raises readmission" in pages["methods.html"].text
    assert "AUROCs for different labels do not rank" in pages["label-choice.html"].text


def test_no_page_calls_a_model_fair(pages):
    assert not any(re.search(r"\b(fair|unbiased|compliant)\b", page.text, re.IGNORECASE) for page in pages.values())


def test_every_patient_has_a_small_page_whose_steps_end_at_the_risk(small_demo, pages):
    predictions = small_demo.report.tables["predictions"].query("model == 'readmission'")
    assert len(predictions) == 2000
    for row in predictions.itertuples():
        text = pages[row.page].text
        assert (small_demo.folder / row.page).stat().st_size <= 10_000
        shown, last_step = re.search(r"days is ([\d.]+)%.* ([\d.]+)% This patient", text).groups()
        assert float(shown) == pytest.approx(100 * row.risk, abs=0.0501)
        assert last_step == shown
        assert f"Trust grade {row.trust}" in text
        assert ("is not flagged" in text) != row.flagged
        assert ("saw this patient in training" in text) == (row.split == "train")


def test_every_table_is_written_as_csv(small_demo):
    for name, table in small_demo.report.tables.items():
        written = pd.read_csv(small_demo.folder / "data" / f"{name}.csv")
        assert list(written.columns) == list(table.columns)
        numbers = table.select_dtypes("float").reset_index(drop=True)
        pd.testing.assert_frame_equal(written[numbers.columns], numbers, check_dtype=False, check_index_type=False)


def test_a_card_joins_shared_and_own_prose(pages):
    text = pages["models/cost.html"].text
    assert "It predicts spending, not need" in text
    assert "A seeded simulation" in text
    assert "Not provided" not in text


def test_still_charts_are_laid_out_for_a_phone(small_site):
    widths = [int(re.search(r' width="(\d+)"', path.read_text("utf-8"))[1]) for path in small_site.glob("charts/*")]
    assert len(widths) > 20
    assert max(widths) <= 400
