"""The drift page follows every model."""

import re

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


@pytest.mark.parametrize("kind", ["public", "restricted"])
def test_each_conclusion_is_told_in_its_own_words_with_its_alert_s_figures(two_decay, kind):
    changes = drift.History(site_of(edition(two_decay, kind))).changes
    assert {(change.lead.model, change.alerts[0].model, change.alerts[0].measure) for change in changes} == {
        ("a", "a", "observed_to_expected"),
        ("b", "b", "auroc"),
    }
    text = Page(page_of(two_decay, kind)[0]).text
    assert "Problem Local model The model has underestimated risk since 2025 Q1 Observed ÷ expected" in text
    assert "Problem Ward model The model has ranked patients less well since 2025 Q3 Its AUROC" in text


def test_a_fall_in_immature_outcomes_is_not_blamed_on_the_model():
    table = sound_models()
    table["event"] &= np.random.default_rng(2).uniform(0, 240, len(table)) < (table.day.max() - table.day).dt.days
    tables = generator.audit(STUDY, data=table).tables
    assert tables["drift_alerts"].harms.any()
    html, lead = page_of(tables, "restricted")
    assert lead.startswith("The most recent outcomes are incomplete.")
    assert "not the model’s fault" in lead
    assert "drift.outcome_days" in lead
    assert not re.search(r"works less well|Problem|[Rr]ecalibrate the", Page(html).text)


def test_an_input_that_several_models_share_is_one_change():
    table = sound_models()
    table["lab"] = np.random.default_rng(2).normal(size=len(table)) + (table.day >= "2025-01-01")
    models = {name: model | {"features": ["lab"] * (name != "c")} for name, model in STUDY["models"].items()}
    html, lead = page_of(generator.audit(STUDY | {"models": models}, data=table).tables, "restricted")
    assert "no loss of accuracy is shown. Lab has shifted since 2025 Q1 (local and ward models)." in lead
    assert html.count("<h3>") == 1
