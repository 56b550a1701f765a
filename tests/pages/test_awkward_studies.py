"""Studies that break other audit tools. Each must give a whole site that reads cleanly."""

import re

import numpy as np
import pandas as pd
import pytest

import generator
from tests.cohorts import patients, study
from tests.pages.reading import broken_links, read_pages, slips

HOSTILE = ["<script>alert(1)</script>", "{{ 7*7 }}", "=1+1", "'\"><img src=x>", "[x](javascript:y)"]
IDS = ["007", "7", "a/b", "../x", "CON", "Ab", "aB", "x" * 300, "index", "患者", "list-1", *HOSTILE]


def build(folder, settings, table):
    report = generator.audit(settings, data=table)
    written = report.write(folder / "site")
    editions = {kind: read_pages(path) for kind, path in written.folders.items()}
    for kind, pages in editions.items():
        assert broken_links(written.folders[kind], pages) == []
        assert slips(pages) == []
    return report, editions


def test_users_text_stays_text_and_every_id_gets_its_own_page(tmp_path):
    column = "lab [mg.dL] <b>"
    table = patients(400).rename(columns={"lab": column, "visits": "unit", "sex": HOSTILE[0]})
    table.loc[: len(IDS) - 1, "id"] = IDS
    table["race"] = np.resize(HOSTILE, len(table))
    settings = study(title=HOSTILE[0] + HOSTILE[1], groups={"race": {}, HOSTILE[0]: {}})
    features = [column, "unit", "race", HOSTILE[0]]
    settings["models"] = {
        "../<i>": {"outcome": "event", "train": "xgboost", "features": features, "params": {"n_estimators": 10}}
    }
    settings["outcomes"]["event"] = {"label": HOSTILE[3], "phrase": HOSTILE[0]}
    report, editions = build(tmp_path, settings, table)

    pages, paths = editions["open"], report.tables["predictions"].set_index("id").page
    assert paths.str.lower().is_unique
    for patient in IDS:
        assert f"Patient {patient} Can I rely" in pages[paths[patient]].text
        assert re.fullmatch(r"patients/\d+/[a-z0-9~_-]{1,45}\.html", paths[patient])
    for path, page in pages.items():
        assert "<script>alert" not in (tmp_path / "site" / path).read_text("utf-8")
        assert "x" not in page.links and "i" not in page.tags
        assert HOSTILE[0] + HOSTILE[1] in page.text
    for path in (tmp_path / "site" / "data").iterdir():
        cells = pd.read_csv(path, dtype=str, header=None).stack()
        assert not cells.str.match(r"[=+@]").any(), path.name


def thin_groups(table):
    table.loc[:1, "race"], table.loc[2:40, "race"] = "Two", None
    table.loc[table.race == "Asian", "event"] = 0.0
    table.loc[table.race == "Hispanic", "event"] = 1.0
    return table


CASES = {
    "thin groups": ({}, thin_groups, "Too few cases to tell"),
    "flags nobody": ({"flag": {"threshold": 0.9999}}, lambda table: table, "The model flags nobody"),
    "flags everybody": ({"flag": {"threshold": 0.0}}, lambda table: table, "The model flags everybody"),
    "backwards": ({}, lambda table: table.assign(score=1 - table.score), "The score runs backwards"),
    "one score": ({}, lambda table: table.assign(score=0.3), "little or no better than chance"),
    "ranks": ({"scale": "rank"}, lambda table: table.assign(score=table.score * 1e4 - 900), "a score of"),
    "unscored": (
        {},
        lambda table: table.assign(score=table.score.mask(table.race == "Asian")),
        "Few or no Asian patients have a score",
    ),
    "tiny": ({}, lambda table: table.head(12), "too few patients"),
    "one group": ({}, lambda table: table.assign(race="White"), "no two groups"),
}


@pytest.mark.parametrize("name", CASES)
def test_both_editions_build_and_say_what_happened(tmp_path, name):
    model, change, expected = CASES[name]
    settings = study(
        {"scores": "score", **model},
        data={"sensitivity": "confidential"},
        groups={"race": {"reference": "White"}},
        label_choice={"models": ["m", "other"], "need": "visits", "measures": ["lab"]},
    )
    settings["models"]["other"] = {"outcome": "event", "scores": "true_risk"}
    _, editions = build(tmp_path, settings, change(patients(500)))
    # What is true of one group or one setting is told on the model's own page.
    page = "summary/m.html" if name in ("thin groups", "ranks") else "index.html"
    assert expected in editions["restricted"][page].text
    assert "Not provided" in editions["public"]["models/m.html"].text


@pytest.mark.parametrize(("setting", "count"), [("held-out", 150), (40, 40)])
def test_patient_pages_can_be_limited_to_held_out_patients(tmp_path, setting, count):
    settings = study(
        {"train": "logistic", "features": ["age", "lab"]}, site={"pages": ["patients"], "patients": setting}
    )
    report, editions = build(tmp_path, settings, patients(300))
    with_pages = report.tables["predictions"].query("page != ''")
    assert (len(with_pages), set(with_pages.split)) == (count, {"test"})
    assert sum(path.startswith("patients/0/") for path in editions["open"]) == count
    assert "site.pages" in editions["open"]["index.html"].text


def test_authors_markdown_is_sanitised(tmp_path):
    text = "## Users\nNurses <script>alert(1)</script> ![x](https://other.example/x.png) [y](javascript:z) {{ 7*7 }}"
    (tmp_path / "card.md").write_text(text)
    _, editions = build(tmp_path, study(site={"pages": ["model-cards"], "content": str(tmp_path)}), patients(200))
    card = editions["open"]["models/m.html"]
    assert "Nurses y {{ 7*7 }}" in card.text
    assert not any("other.example" in link or "javascript" in link for link in card.links)


def test_summary_pages_do_not_grow_with_the_cohort(tmp_path):
    sizes = []
    for rows in (10_000, 300_000):
        settings = study(groups={"race": {}}, site={"pages": ["population"]})
        generator.audit(settings, data=patients(rows)).write(tmp_path / str(rows))
        sizes.append((tmp_path / str(rows) / "population.html").stat().st_size)
    assert sizes[1] < 1.25 * sizes[0]


@pytest.mark.parametrize("sensitivity", ["open", "confidential"])
def test_a_hidden_group_that_is_just_a_named_group_is_told_once(tmp_path, sensitivity):
    settings = study({"scores": "score", "features": ["age", "lab"]}, data={"sensitivity": sensitivity})
    settings["site"] = {"pages": ["hidden-groups"]}
    report, editions = build(tmp_path, settings, patients(20_000, black_scores_lowered_by=0.7))
    assert report.tables["slices"].rule.str.contains("Black").any()
    for pages in editions.values():
        assert "The audit found one problem." in pages["index.html"].text
        assert "Black" in pages["hidden-groups.html"].text
