import json
import re
from dataclasses import replace

import pytest

import generator
from generator.disclosure import edition
from generator.errors import InputError
from generator.pages.catalogue import site_of
from generator.pages.evidence import evidence_maps
from generator.prose.frameworks import evidence_sources, frameworks
from generator.resources import TEMPLATES
from generator.study.loading import load_study
from tests.cohorts import FEATURES, patients, study
from tests.pages.reading import Page


def mapped(content, model=None, kind="open", size=800, **sections):
    site = {"content": str(content), "pages": ["model-cards"]}
    settings = study(model, site=site, trust={"uncertainty": "percentile"}, **sections)
    report = generator.audit(settings, data=patients(size))
    return {found.title: found for found in evidence_maps(site_of(edition(report._context, kind)), "m")}


def statuses(framework):
    return {item.ref: item.status for item in framework.items}


def test_the_frameworks_hold_the_articles_and_attributes_that_they_name():
    known = {framework.title: framework for framework in frameworks(load_study(study(), has_data=True))}
    articles = [part.title.partition(":")[0] for part in known["EU AI Act"].parts]
    assert articles == [*(f"Article {number}" for number in (9, 10, 13, 14, 15, 72)), "Annex IV"]
    attributes = [item.ref for part in known["ONC source attributes"].parts for item in part.items]
    assert attributes == [str(number) for number in range(1, 32)]
    items = [item for framework in known.values() for part in framework.parts for item in part.items]
    assert all(item.measured or item.stated for item in items)
    assert {name for item in items for name in item.measured} == set(evidence_sources())


def test_with_no_prose_and_scores_alone_nothing_is_stated_and_only_what_was_measured_counts(tmp_path):
    maps = mapped(tmp_path)
    assert sum(framework.counts["stated"] for framework in maps.values()) == 0
    # Nothing is known of the training data or the inputs, and open data are nobody's local data.
    onc = statuses(maps["ONC source attributes"])
    assert [ref for ref, status in onc.items() if status == "measured"] == ["3", "4"]
    act = statuses(maps["EU AI Act"])
    assert (act["13(3)(b)(v)"], act["9(8)"], act["72(2)"]) == ("measured", "missing", "missing")
    assert statuses(maps["Section 1557 (45 CFR 92.210)"])["(b)"] == "missing"


def test_training_here_prose_and_own_data_each_supply_their_items(tmp_path):
    (tmp_path / "card.md").write_text("## Funding\nA *grant*.\n\n## Intended use\nTODO\n\n## Fit to Setting\nClose.\n")
    model = {"train": "logistic", "features": FEATURES}
    onc = mapped(tmp_path, model, "restricted", data={"sensitivity": "confidential"})["ONC source attributes"]
    assert [item.ref for item in onc.items if item.status == "stated"] == ["2", "14"]
    measured = [item.ref for item in onc.items if item.status == "measured"]
    assert measured == ["3", "4", "12", "13", "21", "22", "27", "29"]
    assert onc.items[1].links == [("Funding", "models/m.html#funding", "A grant.")]


def test_figures_that_a_public_edition_hides_are_not_called_measured(tmp_path):
    confidential = {"size": 50, "data": {"sensitivity": "confidential"}}
    editions = {kind: mapped(tmp_path, kind=kind, **confidential)["EU AI Act"] for kind in ("restricted", "public")}
    assert [statuses(act)["13(3)(b)(v)"] for act in editions.values()] == ["measured", "missing"]


def test_untested_gaps_and_a_limit_on_prose_alone_are_not_called_measured(tmp_path):
    act = statuses(mapped(tmp_path, size=20, policy={"card_sections": "purpose"})["EU AI Act"])
    assert (act["9(8)"], act["10(2)(f)"]) == ("missing", "missing")


def test_synthetic_patients_are_nobodys_own(tmp_path):
    settings = study(site={"content": str(tmp_path), "pages": []}, data={"sensitivity": "confidential"})
    real = edition(generator.audit(settings, data=patients(300))._context, "restricted")
    for synthetic, status in ((False, "measured"), (True, "missing")):
        site = site_of(replace(real, origin=replace(real.origin, synthetic=synthetic)))
        assert statuses(evidence_maps(site, "m")[-1])["27"] == status


def test_a_studys_own_framework_is_mapped_and_a_page_that_is_left_out_links_to_its_table(tmp_path):
    (tmp_path / "evidence").mkdir()
    (tmp_path / "evidence" / "ours.toml").write_text(
        'title = "Ours"\n[[parts]]\ntitle = "Before use"\n'
        'items = [{ asks = "Thresholds", measured = "thresholds" }, { asks = "Drills", stated = "drills" }]'
    )
    thresholds, drills = mapped(tmp_path)["Ours"].items
    assert [link.path for link in thresholds.links] == ["data/thresholds.csv"]
    assert (drills.status, drills.section) == ("missing", "Drills")


@pytest.mark.parametrize(
    ("item", "message"),
    [('measured = "group_performanse"', "did you mean `group_performance`"), ('statd = "x"', "did you mean `stated`")],
)
def test_a_mistake_in_a_framework_names_its_file_and_the_fix(tmp_path, item, message):
    (tmp_path / "evidence").mkdir()
    text = f'title = "Ours"\n[[parts]]\ntitle = "A"\nitems = [{{ asks = "B", {item} }}]'
    (tmp_path / "evidence" / "ours.toml").write_text(text)
    with pytest.raises(InputError, match=rf"ours\.toml.*{message}"):
        frameworks(load_study(study(site={"content": str(tmp_path)}), has_data=True))


def test_every_kind_of_evidence_names_a_table_and_columns_that_exist(small_demo):
    tables = small_demo.report.tables
    for name, source in evidence_sources().items():
        if name != "changes":
            assert {"model", *source.where, *source.unless, source.known or "model"} <= set(tables[source.table]), name


def test_chais_map_asks_for_each_heading_that_its_export_needs():
    chai = next(found for found in frameworks(load_study(study(), has_data=True)) if "CHAI" in found.title)
    asked = {name for part in chai.parts for item in part.items for name in item.stated}
    exported = set(re.findall(r'>{{ stated\("(.*?)"\)', (TEMPLATES / "cards/chai.xml").read_text("utf-8")))
    assert exported - asked == {"regulatory status", "security"}  # which its schema does not require


def test_the_page_counts_its_own_rows_and_claims_no_compliance(small_site):
    html = (small_site / "evidence.html").read_text("utf-8")
    rows = html.partition('id="framework-1"')[2]
    measured, stated, missing = (rows.count(f'class="mark {name}"') for name in ("measured", "stated", "missing"))
    text = Page(html).text
    assert (
        f"{missing} are missing. This audit measures {measured}, and the card’s authors have written on {stated}"
        in text
    )
    assert "not a claim of compliance" in text
    assert "compliant" not in text


def test_listed_inputs_count_beside_scores_and_an_excerpt_ends_cleanly(tmp_path):
    (tmp_path / "card.md").write_text("## Funding\n" + "Grants. " * 30)
    onc = mapped(tmp_path, {"scores": "score", "features": FEATURES})["ONC source attributes"]
    assert statuses(onc)["12"] == "measured"
    assert onc.items[1].links[0].excerpt.endswith("Grants. Grants…")


def test_a_bare_none_is_quoted_but_is_evidence_only_of_a_disclosure(tmp_path):
    (tmp_path / "card.md").write_text("## Funding\nNone.\n## Oversight\nNone\n## Security\nNone but staff.")
    maps = mapped(tmp_path)
    act = {item.ref: item for item in maps["EU AI Act"].items}
    assert (act["13(3)(d)"].status, act["13(3)(d)"].links[0].excerpt) == ("missing", "None")
    assert (act["15(5)"].status, statuses(maps["ONC source attributes"])["2"]) == ("stated", "stated")


@pytest.mark.parametrize(
    ("asks", "lands_on"),
    [
        ("Which groups the training data represent", "Patients in each group Group All Training Evaluated"),
        ("Which groups the test data represent", "Patients in each group Group All Training Evaluated"),
        ("How an output can be explained", "The model leans most on"),
        ("How much data there is", "Every row Read: 2,000"),
        ("The accuracy to expect, and how it is measured", "Everyone together"),
        ("Performance for particular groups", "Each group, and its gap"),
        ("Aids to reading an output correctly", "Do the trust grades mean anything?"),
    ],
)
def test_a_link_lands_on_its_evidence(small_site, asks, lands_on):
    card = json.loads((small_site / "models/readmission.json").read_bytes())
    item = next(item for item in card["evidence"][0]["items"] if item["asks"] == asks)
    path, _, place = item["links"][0]["path"].partition("#")
    onward = (small_site / path).read_text("utf-8").partition(f'id="{place}">')[2]
    assert Page(onward).text.startswith(lands_on)
