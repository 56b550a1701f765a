"""What a reader is told of scores over time, in both editions."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import generator
from benchmarks.early_warning import ward_study, write_wards
from generator.cli import app
from generator.sources.early_warning import LATE_GROUP
from tests.pages.reading import broken_links, read_pages, slips

TITLE = "The model warns later for patients whose language is “Interpreter needed” than for others"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Lower is worse on this score, one group is tiny, the action's name is markup, and some cases have no score."""
    folder = tmp_path_factory.mktemp("wards")
    stays = write_wards(folder, 2500)
    scores, events = (pd.read_parquet(folder / f"{name}.parquet") for name in ("scores", "events"))
    unscored = events.query("event == 'Deterioration'").stay[:20]
    scores[~scores.stay.isin(unscored)].eval("score = 20 - score").to_parquet(folder / "scores.parquet")
    events.replace("Senior review", "<i>Review</i>").to_parquet(folder / "events.parquet")
    stays.loc[:5, "ward"] = "Quokka"
    study = ward_study(folder, sensitivity="confidential")
    study["outcomes"]["event"]["action"] = "<i>Review</i>"
    (model,) = study["models"].values()
    model |= {"direction": "lower", "flag": {"threshold": 14.5}}
    study["models"] = {"m": model}
    study["policy"] |= {"max_alerts_per_100_days": 30, "min_median_lead_hours": 24}
    study["site"] = {"pages": ["alerts", "patients", "model-cards", "remedies"], "patients": 150}
    report = generator.audit(study, data=stays, jobs=1)
    report.write(folder / "site")
    folders = folder / "site", folder / "site-restricted"
    return report.tables, folders, [read_pages(own) for own in folders]


def test_both_editions_are_whole_and_tell_the_late_warning(built):
    _, folders, editions = built
    for folder, pages in zip(folders, editions, strict=True):
        assert (broken_links(folder, pages), slips(pages)) == ([], [])
        assert not [path for path, page in pages.items() if "i" in page.tags]
        for path in ("index.html", "summary/m.html", "alerts/m.html", "models/m.html"):
            assert TITLE in pages[path].text
            assert "alerts for every 100 patient-days" in pages[path].text
            assert "more cases had no score before the event" in pages[path].text
        assert "It alerts on a score of 14.5 or less" in pages["alerts/m.html"].text
        assert "Median hours of warning: at least 24" in pages["models/m.html"].text


def test_the_public_edition_has_no_encounter_no_tiny_group_and_no_path(built):
    _, (public, restricted), _ = built
    texts = [path.read_text("utf-8") for path in public.rglob("*") if path.suffix in (".html", ".csv", ".json", ".md")]
    assert not [text for text in texts if "Quokka" in text or ".parquet" in text]
    assert [(own / "data/encounter_scores.csv").exists() for own in (public, restricted)] == [False, True]


def test_an_encounters_page_says_what_its_timeline_shows(built):
    tables, _, (_, pages) = built
    times = tables["encounter_times"].merge(tables["predictions"]).merge(tables["records"])
    for row, language in zip(times.itertuples(), times["group: language"], strict=True):
        text = pages[row.page].text
        assert ("The event was caught" in text) == (row.warned >= 0)
        assert ("No event is recorded" in text) == pd.isna(row.event)
        assert ("known to warn later" in text) == (language == LATE_GROUP)
    assert 0 < times.warned.count() < times.event.count()


def test_no_encounter_of_the_late_group_is_green_even_under_a_remedy(built):
    tables, _, (_, pages) = built
    rows = tables["predictions"].merge(tables["records"])
    is_late = rows["group: language"] == LATE_GROUP
    assert set(rows.trust[is_late].dropna()) == {"yellow", "red"}
    assert "green" in set(rows.trust[~is_late])
    assert "green" not in set(tables["remedy_predictions"].query("id in @rows.id[@is_late]").trust)
    told = rows[(rows.page != "") & rows.trust.notna()]
    assert ["had less warning than others" in pages[path].text for path in told.page] == is_late[told.index].tolist()


def test_no_remedy_is_advised_for_a_late_warning(built):
    tables, _, editions = built
    assert "late_warning" not in set(tables["remedy_advice"].kind)
    for pages in editions:
        assert "No remedy on this page is advised" in pages["remedies.html"].text
        assert "No remedy here is shown to warn anyone earlier" in pages["remedies.html"].text


def test_diff_does_not_deny_a_late_warning_that_remains(built):
    text = CliRunner().invoke(app, ["diff", *[str(built[1][1])] * 2]).output
    assert "Still a problem" in text
    assert "No comparison with a reference group" in text


def test_calibration_is_missing_because_the_worst_of_many_scores_is_no_risk(built):
    for pages in built[2]:
        assert "No figure: the worst of many scores is not a risk" in pages["index.html"].text
