"""The drift page follows every model."""

import numpy as np
import pytest

import generator
from benchmarks import drift as benchmark
from generator.disclosure import edition
from generator.pages import drift
from generator.pages.catalogue import site_of
from tests.pages.reading import Page, slips

STUDY = benchmark.THREE_MODELS | {
    "data": benchmark.THREE_MODELS["data"] | {"sensitivity": "confidential"},
    "models": {
        name: {"outcome": "event", "scores": name, "label": label}
        for name, label in zip("cab", ("Vendor", "Local", "Ward"), strict=True)
    },
    "site": {"pages": ["drift"]},
}


def sound_models():
    return benchmark.draw_models(benchmark.Decay(), np.random.default_rng(1))[0]


@pytest.fixture(scope="module")
def two_decay():
    table = sound_models()
    table["a"] *= np.where(table.day >= "2025-01-01", 0.5, 1)
    table["b"] = np.where(table.day >= "2025-07-01", np.random.default_rng(2).permutation(table.b), table.b)
    return generator.audit(STUDY, data=table).tables


def page_of(tables, kind):
    site = site_of(edition(tables, kind))
    html = next(drift.files(site)).content.decode()
    assert slips({"drift.html": Page(html)}) == []
    return html, Page(html.split('<p class="lead">')[1].split("</p>")[0]).text


@pytest.mark.parametrize("kind", ["public", "restricted"])
def test_each_model_that_decays_is_named_and_no_other(two_decay, kind):
    lead = page_of(two_decay, kind)[1]
    assert "The local model works less well" in lead
    assert "The ward model works less well" in lead
    assert "vendor" not in lead.lower()


def test_every_model_is_charted_and_its_figures_are_not_folded_away(two_decay):
    history = drift.History(site_of(edition(two_decay, "restricted")))
    charted = {(model, period): figure for model, _, period, figure in history.by_model("auroc").table.rows}
    assert {model for model, _ in charted} == {"Vendor", "Local", "Ward"}
    assert float(charted["Ward", "2025 Q4"][:4]) < 0.6 < 0.7 < float(charted["Vendor", "2025 Q4"][:4])
    before = page_of(two_decay, "restricted")[0].split("Changed since 2025 Q3")[0]
    assert before.count("<details") == before.count("</details>")


def test_a_pooled_alert_is_published_as_the_average_of_its_published_periods():
    table = sound_models()
    fading = np.random.default_rng(2).random(len(table)) < 0.45 * (table.day >= "2024-10-01")
    table["b"] = np.where(fading, np.random.default_rng(3).permutation(table.b), table.b)
    tables = generator.audit(STUDY, data=table).tables
    public = edition(tables, "public").tables
    (alert,) = public["drift_alerts"].query("measure == 'auroc'").itertuples()
    shown = public["drift"].query("model == 'b' and measure == 'auroc' and group == 'all' and site == ''")
    shown = shown[shown.period >= alert.period]
    assert (alert.model, alert.pooled, alert.harms) == ("b", True, True)
    assert alert.estimate == pytest.approx(np.average(shown.estimate, weights=shown.n), abs=0.005)
    assert "Its AUROC averaged" in Page(page_of(tables, "public")[0]).text
