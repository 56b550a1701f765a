"""The public edition of area tables, kinds of help and scarce places."""

import re
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import generator
from generator.disclosure import edition
from generator.study.schema import PageName
from tests.circumstances import DOMAINS, tagged_study, with_circumstances
from tests.disclosure.test_editions import every_byte
from tests.pages.reading import broken_links, read_pages, slips

COUNTS = r"^(n|patients|untagged_larger|chosen|gained|lost|cases\w*|matched|no_code|unmatched)$"
KEYS = {
    "help_drivers": ["driver"],
    "help_models": ["inputs"],
    "places": ["rule", "quota_by"],
    "area_matches": ["area"],
}
CODES = ["QZ01", "QZ02", "QZ03", "QZ04"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The area code is a group, the site and an input, and one area does far worse than its scores say."""
    folder, table = tmp_path_factory.mktemp("areas"), with_circumstances(2400)
    table["zip"] = np.resize(CODES, len(table))
    table.loc[:5, "zip"], table.loc[10:18, "race"], table.loc[20:79, "race"] = "QZ99", "Zanzibari", "Few"
    table.loc[(table.zip == "QZ02") & (table.visits < 3), "event"] = 1.0
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(table)) // 4, "D")
    table.loc[(table.zip == "QZ04") & (table.index < 1800), "zip"] = "QZ03"
    pd.DataFrame({"zip": CODES, "poverty": [5, 10, 20, 40]}).to_csv(folder / "census-jw.csv", index=False)
    settings = tagged_study(
        {"train": "logistic", "features": [*DOMAINS, "age", "poverty"]},
        data={"sensitivity": "confidential", "site": "zip", "time": "day"},
        areas={"home": {"path": folder / "census-jw.csv", "code": "zip", "columns": ["poverty"]}},
        groups={"race": {}, "zip": {}},
        trust={"uncertainty": "percentile"},
        site={"patients": 40, "pages": sorted(set(get_args(PageName)) - {"training-data", "population"})},
    )
    settings["models"]["vendor"] = {"outcome": "event", "scores": "score", "features": ["zip", "visits"]}
    report = generator.audit(settings, data=table)
    report.write(folder / "site")
    return folder, edition(report.tables, "public").tables, report.tables


def test_no_area_code_rare_group_or_id_is_in_the_public_edition(built):
    public, restricted = every_byte(built[0] / "site"), every_byte(built[0] / "site-restricted")
    for secret in (b"qz01", b"qz02", b"qz03", b"qz04", b"qz99", b"zanzibari", b"p0000"):
        assert secret in restricted
        assert secret not in public, secret
    assert b"census-jw" not in public


@pytest.mark.parametrize("folder", ["site", "site-restricted"])
def test_both_editions_read_cleanly(built, folder):
    pages = read_pages(built[0] / folder)
    assert (slips(pages), broken_links(built[0] / folder, pages)) == ([], [])
    assert "poverty (of the area)" in pages["help.html"].text
    assert "not proof that the support works" in pages["help.html"].text
    assert "may be unlawful" in pages["places.html"].text
    assert ("Of 2,400 records, 6 could not be matched" in pages["methods.html"].text) == (folder != "site")


def test_a_patients_page_names_their_own_support_briefly(built):
    folder, _, exact = built
    with_pages = exact["predictions"].query("model == 'm' and page != ''").merge(exact["help_parts"], on="id")
    assert with_pages.driver.nunique() == 4
    named = []
    for row in with_pages.itertuples():
        sentence = re.search(
            r"<p><b><a[^>]*>Risk domains.*?</p>", (folder / "site-restricted" / row.page).read_text("utf-8")
        )[0]
        named.append("no kind is named" not in sentence)
        assert not named[-1] or (row.support and row.support in sentence)
        # A part of 0.3 in the log-odds raises the odds by over a third, which is never too small to name.
        assert named[-1] or max(row.clinical, row.social, row.access) < 0.3
        assert len(sentence.encode()) <= 350
    assert any(named) and not all(named)


@pytest.mark.parametrize("name", KEYS)
def test_small_counts_are_hidden_and_the_others_rounded(built, name):
    _, public, exact = built
    keys = ["attribute", "group", *KEYS[name]]
    shown = public[name].set_index(keys).filter(regex=COUNTS)
    truth = exact[name].set_index(keys).loc[shown.index, shown.columns]
    assert (truth < 13).any(axis=None)
    assert shown[truth < 13].isna().all(axis=None)
    assert (shown.fillna(0) % 5 == 0).all(axis=None)
    assert (shown - truth).abs().max(axis=None) <= 4


def test_nothing_that_rests_on_a_hidden_count_is_shown(built):
    _, public, _ = built
    for name, count, figures in [
        ("help_drivers", "patients", "^(share|low|high|untagged_larger)$"),
        ("places", "chosen", "^rate(?!_direction)"),
        ("places", "cases_reached", "^reach(?!_direction)"),
        ("help_models", "cases", "^(auroc|reach)(?!_direction)"),
    ]:
        hidden = public[name][public[name][count].isna()]
        assert len(hidden)
        assert hidden.filter(regex=figures).isna().all(axis=None)


def test_people_are_counted_not_their_visits():
    table = with_circumstances(4000).assign(person=lambda rows: rows.id)
    far = table.index[table.distance > 0.3]
    table.loc[far, "person"] = [f"regular {number % 8}" for number in range(len(far))]
    settings = tagged_study(data={"sensitivity": "confidential", "patient": "person"}, site={"pages": ["remedies"]})
    exact = generator.audit(settings | {"trust": {"uncertainty": "percentile"}}, data=table).tables
    access = "attribute == 'all' and driver == 'access'"
    assert exact["help_drivers"].query(access).patients.item() >= 13
    assert np.isnan(edition(exact, "public").tables["help_drivers"].query(access).patients.item())


def test_a_hidden_group_is_not_named_by_its_area_code(tmp_path):
    table = with_circumstances(4000).assign(zip=np.resize(CODES, 4000))
    table.loc[(table.zip == "QZ02") & (table.index % 3 > 0), "event"] = 1.0
    pd.DataFrame({"zip": CODES, "poverty": [5, 10, 20, 40]}).to_csv(tmp_path / "areas.csv", index=False)
    settings = tagged_study(
        {"scores": "score", "features": ["zip", "visits"]},
        areas={"home": {"path": tmp_path / "areas.csv", "code": "zip", "columns": ["poverty"]}},
        site={"pages": ["hidden-groups"]},
    )
    exact = generator.audit(settings, data=table).tables
    assert "QZ02" in exact["slices"].to_csv()
    assert [name for name, public in edition(exact, "public").tables.items() if "QZ0" in public.to_csv()] == []
