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


def page_of(tables, kind, model):
    site = site_of(edition(tables, kind))
    html = {file.path: file.content.decode() for file in drift.files(site)}[drift.History(site, model).path]
    assert slips({model: Page(html)}) == []
    return html, Page(html.split('<p class="lead">')[1].split("</p>")[0]).text


@pytest.mark.parametrize("kind", ["public", "restricted"])
def test_each_model_that_decays_is_named_and_no_other(two_decay, kind):
    vendor, local, ward = (page_of(two_decay, kind, model)[1] for model in "cab")
    assert local == "It works less well than it did. The model has underestimated risk since 2025 Q1."
    assert ward == "It works less well than it did. The model has ranked patients less well since 2025 Q3."
    assert vendor.startswith("No change is shown. That does not rule one out")


def test_every_model_is_charted_and_its_figures_are_not_folded_away(two_decay):
    site, latest = site_of(edition(two_decay, "restricted")), {}
    assert [file.path for file in drift.files(site)] == ["drift.html", "drift/a.html", "drift/b.html"]
    for model in "cb":
        history = drift.History(site, model)
        latest[model] = float(history.chart_by_site(history.accuracy["auroc"].last).table.rows[-1][-1][:4])
    assert latest["b"] < 0.6 < 0.7 < latest["c"]
    html = page_of(two_decay, "restricted", "b")[0]
    before = html.split("Changed since 2025 Q3")[0]
    assert before != html and before.count("<details") == before.count("</details>")
    assert "Outcome rate" in before, "the rate is listed under the first model, and is every model's"


def test_a_loss_of_accuracy_is_drawn_as_patients(two_decay):
    site = site_of(edition(two_decay, "restricted"))
    (halved,), (shuffled,) = ([line for line in site.findings(model) if line.kind == "worsened"] for model in "ab")
    first = sound_models().query("'2025-01-01' <= day < '2025-04-01'")
    assert halved.picture.counts == (round(100 * first.event.mean()), round(50 * first.a.mean()))
    assert shuffled.picture.counts[0] < 60 < 70 < shuffled.picture.counts[1]
    assert (halved.path, shuffled.path) == ("drift/a.html", "drift/b.html")


def test_a_loss_that_grows_is_also_told_by_its_latest_period():
    table = sound_models()
    table["a"] *= np.select([table.day >= "2025-07-01", table.day >= "2025-01-01"], [0.25, 0.5], 1)
    site = site_of(edition(generator.audit(STUDY, data=table).tables, "restricted"))
    (line,) = (line for line in site.findings("a") if line.kind == "worsened")
    first, latest = map(int, re.findall(r"were (\d+) cases for every 100 predicted", line.text))
    assert (first, latest) == pytest.approx((200, 400), rel=0.2)
    assert line.picture.note.startswith(f"In 2025 Q4, the latest period that could be judged, there were {latest}")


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
    assert "Its AUROC averaged" in Page(page_of(tables, "public", "b")[0]).text


@pytest.mark.parametrize("kind", ["public", "restricted"])
def test_each_conclusion_is_told_in_its_own_words_with_its_alert_s_figures(two_decay, kind):
    local, ward = (Page(page_of(two_decay, kind, model)[0]).text for model in "ab")
    assert re.search(r"since 2025 Q1\. There were [12]\d\d cases for every 100 predicted (in|since) 2025 Q1", local)
    assert re.search(r"since 2025 Q3\. Its AUROC (was|averaged) 0\.[45]\d", ward)


def test_a_fall_in_immature_outcomes_is_not_blamed_on_the_model():
    table = sound_models()
    table["event"] &= np.random.default_rng(2).uniform(0, 240, len(table)) < (table.day.max() - table.day).dt.days
    tables = generator.audit(STUDY, data=table).tables
    assert tables["drift_alerts"].harms.any()
    html, lead = page_of(tables, "restricted", "c")
    assert lead.startswith("The most recent outcomes are incomplete.")
    assert "not the model’s fault" in lead
    assert "drift.outcome_days" in lead
    assert not re.search(r"works less well|Problem|[Rr]ecalibrate the", Page(html).text)


def test_a_shared_input_is_one_change_on_the_page_of_each_model_that_takes_it():
    table = sound_models()
    table["lab"] = np.random.default_rng(2).normal(size=len(table)) + (table.day >= "2025-01-01")
    models = {name: model | {"features": ["lab"] * (name != "c")} for name, model in STUDY["models"].items()}
    tables = generator.audit(STUDY | {"models": models}, data=table).tables
    for model in "ab":
        html, lead = page_of(tables, "restricted", model)
        assert lead.endswith("no loss of accuracy is shown. Lab has shifted since 2025 Q1.")
        assert "The average was" in html and "What else changed?" not in html
    assert "Lab" not in Page(page_of(tables, "restricted", "c")[0]).text
