"""A card's views hold the same figures, are valid in their own formats, and pass the same disclosure gate."""

import json
import re
from collections import Counter

import jsonschema
import pandas as pd
import pytest
import xmlschema
from sklearn.metrics import roc_auc_score

from generator.core.formats import spelled
from generator.core.metrics import METRICS
from generator.study.card_sections import OPTIONAL_SECTIONS, SECTIONS
from tests.cohorts import patients, reference_data
from tests.pages.cards.views import CHAI, build, squeezed
from tests.pages.reading import Page, broken_links, read_pages, slips

TABLE = patients(3003, black_scores_lowered_by=1.0)
TABLE.loc[:6, "race"] = "Zanzibari"
POLICY = {"min_auroc": 0.6, "no_disparity": ["race", "sex"]}
COMPARED = ("sensitivity", "false_positive_rate", "ppv", "auroc", "observed_to_expected")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Confidential, and with no prose at all."""
    return build(tmp_path_factory.mktemp("cards"), TABLE, data={"sensitivity": "confidential"}, policy=POLICY)


@pytest.fixture(params=["public", "restricted"])
def views(request, built):
    return built[2][request.param]


def table_of(views, name):
    return pd.read_csv(views.folder / "data" / f"{name}.csv").query("model == 'm'")


def shown(metric, value):
    if not METRICS[metric].is_rate:
        return f"{value:z.2f}".replace("-", "−")
    return f"{value:.1%}" if 0 < value < 0.095 or 0.995 <= value < 1 else f"{value:.0%}"


def test_the_figures_are_the_models_own(built):
    auroc = built[2]["restricted"].chai_results["AUROC"]["estimate"]
    assert auroc == pytest.approx(roc_auc_score(TABLE.event, TABLE.score), abs=1e-9)


def test_every_estimate_agrees_across_the_views(views):
    metrics = table_of(views, "metrics")
    pd.testing.assert_frame_equal(
        pd.DataFrame(views.json["metrics"]).drop(columns="reason"),
        metrics[["attribute", "group", "metric", "estimate", "low", "high", "n", "events"]],
        check_dtype=False,
        rtol=1e-9,
    )
    hub = {row["name"]: row["value"] for row in views.metadata["model-index"][0]["results"][0]["metrics"]}
    known = metrics.dropna(subset="low")
    rows = known[(known.attribute == "all") | (known.attribute.isin(["race", "sex"]) & known.metric.isin(COMPARED))]
    assert len(rows) >= 40
    for row in rows.itertuples():
        label = METRICS[row.metric].label
        estimate, low, high = (shown(row.metric, value) for value in (row.estimate, row.low, row.high))
        printed = f"{estimate} ({low} to {high})"
        if row.attribute == "all":
            assert hub[label] == pytest.approx(row.estimate)
        else:
            label += f", {row.attribute.capitalize()}: {row.group}"
        result = views.chai_results[label]
        assert [result["estimate"], result["lower"], result["upper"]] == pytest.approx(
            [row.estimate, row.low, row.high]
        )
        assert [view for view in ("html", "markdown", "pdf") if printed not in views.texts[view]] == [], printed


def test_every_gap_agrees_across_the_views(views):
    findings = table_of(views, "findings")
    exported = pd.DataFrame(views.json["comparisons"]).drop(columns="reason")
    pd.testing.assert_frame_equal(exported, findings[exported.columns], check_dtype=False, rtol=1e-9, atol=1e-11)
    rows = findings[findings.second_attribute.isna() & (findings.metric == "sensitivity")].dropna(subset="low")
    assert len(rows) >= 3
    for row in rows.itertuples():
        printed = f"{100 * row.gap:+.1f} ({100 * row.low:+.1f} to {100 * row.high:+.1f})"
        printed = re.sub(r"[-+]0\.0", "0.0", printed).replace("-", "−")
        assert [view for view in ("html", "markdown", "pdf") if printed not in views.texts[view]] == [], printed


def test_no_number_in_the_record_on_the_page_is_missing_from_an_export(views):
    def numbers(text):
        return set(re.findall(r"[−+]?\d+(?:[.,]\d+)*%?", text))

    record = views.path("html").read_text("utf-8").partition('<details class="record">')[2].partition("</main>")[0]
    assert len(numbers(Page(record).text)) > 200
    assert numbers(Page(record).text) - numbers(views.texts["markdown"]) == set()
    # In the PDF, a chart stands for the table that is folded beneath it.
    assert numbers(Page(re.sub("(?s)<details>.*?</details>", "", record)).text) - numbers(views.texts["pdf"]) == set()


def test_every_view_counts_the_inconclusive_comparisons(views):
    singles = table_of(views, "findings").query("second_attribute.isna()")
    count = int((singles.verdict == "inconclusive").sum())
    assert count > 1
    assert views.json["single_attributes"]["inconclusive"] == count
    assert views.chai_results["Inconclusive comparisons"]["value"] == count
    for text in views.texts.values():
        assert f"and {count} were inconclusive" in text


def test_every_view_counts_the_groups_that_were_not_cleared(views):
    answers = table_of(views, "answers").query("attribute != 'all'")
    count = spelled((answers.answer == "unknown").sum())
    assert count != "no"
    assert [row["answer"] for row in views.json["answers"][1:]] == answers.answer.tolist()
    for text in [*views.texts.values(), views.pages[0], views.pages[2]]:
        assert f"{count} could not be cleared" in text


def test_every_view_shows_each_limit(views):
    assert [row["status"] for row in views.json["policy"]] == table_of(views, "policy").status.tolist()
    assert {row["limit"]: row["status"] for row in views.json["policy"]}[
        "No unexplained disparity by race"
    ] == "not_met"
    for row in views.json["policy"]:
        for text in views.texts.values():
            assert squeezed(row["limit"]) in squeezed(text)
            assert squeezed(row["result"]) in squeezed(text)


def test_every_view_shows_the_changes_since_the_approved_audit(built, tmp_path):
    worse = TABLE.assign(score=TABLE.score.where(TABLE.sex == "Male", TABLE.score / 3))
    _, _, editions = build(
        tmp_path, worse, approved={"path": str(built[2]["restricted"].folder)}, data={"sensitivity": "confidential"}
    )
    views = editions["restricted"]
    new = [row["text"] for row in views.json["changes"] if (row["kind"], row["change"]) == ("verdict", "new")]
    assert any("ale patients" in text for text in new), views.json["changes"]
    assert [view for view, text in views.texts.items() if squeezed(new[0]) not in squeezed(text)] == []
    assert "new or worse" in views.pages[0]
    assert "new or worse" in next(page for page in views.pages if "Signature" in page)


def test_the_evidence_maps_agree_across_the_views(views):
    assert len(views.json["evidence"]) >= 6
    for framework in views.json["evidence"]:
        counts = Counter(item["status"] for item in framework["items"])
        row = f"{framework['title']}: " + ", ".join(f"{counts[key]} {key}" for key in ("measured", "stated", "missing"))
        assert [view for view in ("html", "markdown", "pdf") if squeezed(row) not in squeezed(views.texts[view])] == []


def test_the_json_follows_the_schema_published_beside_it(views):
    schema = json.loads((views.folder / "models" / views.json["$schema"]).read_bytes())
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(views.json, schema)
    for wrong in ({"edition": "secret"}, {"metrics": [{"metric": "auroc"}]}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(views.json | wrong, schema)


def test_the_xml_follows_chais_schema(views):
    name = "xmldsig-core-schema.xsd"
    signatures = {f"http://www.w3.org/TR/xmldsig-core/{name}": f"{xmlschema.__path__[0]}/schemas/DSIG/{name}"}
    schema = xmlschema.XMLSchema(str(reference_data("chai/schema.xsd")), allow="local", uri_mapper=signatures)
    schema.validate(str(views.path("chai.xml")))
    assert not schema.is_valid(
        re.sub("<FundingSource>.*</FundingSource>", "", views.path("chai.xml").read_text("utf-8"))
    )


def test_what_nobody_wrote_is_not_provided_and_nothing_is_invented(built, views):
    assert views.json["not_provided"] == list(SECTIONS)
    for key in SECTIONS + OPTIONAL_SECTIONS:
        assert views.json["statements"][key] == {"provided": False, "markdown": "Not provided."}
    for view in ("html", "markdown", "pdf"):
        lines = " ".join(re.findall(r"Not provided:? ([^.]*)\.", views.texts[view])).lower()
        assert [key for key in SECTIONS + OPTIONAL_SECTIONS if key not in lines] == [], view
    for field in (
        "ModelDeveloper",
        "DeveloperContact",
        "ReleaseDate",
        "ReleaseVersion",
        "ClinicalRiskLevel",
        "FundingSource",
    ):
        assert views.chai.find(f".//{field}", CHAI).text == "Not provided."
    assert "license" not in views.metadata
    assert "Ask the authors for what the card lacks: summary, developer" in views.pages[0]
    assert any("summary, developer, version" in note for note in built[1].notes)


def test_the_pages_read_cleanly(views):
    pages = read_pages(views.folder)
    assert broken_links(views.folder, pages) == []
    assert slips(pages | {"markdown": views.markdown}) == []


def test_the_public_views_hold_no_rare_label_or_exact_count(built):
    public, restricted = (built[2][kind] for kind in ("public", "restricted"))
    for secret in ("Zanzibari", "3,003"):
        assert [view for view, text in public.texts.items() if secret in text] == []
        assert all(secret in restricted.texts[view] for view in ("html", "markdown", "pdf"))
    assert not re.search(r"Zanzibari|\b3003\b", public.path("json").read_text("utf-8"))
    assert all(row["n"] % 5 == 0 for row in public.json["metrics"] if row["n"])


def test_a_restricted_card_says_so_in_every_view_and_on_every_page(built):
    public, restricted = (built[2][kind] for kind in ("public", "restricted"))
    assert all("Restricted." in text for text in restricted.texts.values())
    assert all("RESTRICTED" in page for page in restricted.pages)
    assert "restricted" in restricted.metadata["tags"]
    assert all("Public edition." in text for text in public.texts.values())


def test_the_packs_first_page_stands_alone_and_its_second_is_signed(views):
    manifest = json.loads((views.folder / "manifest.json").read_bytes())
    found = views.chai_results["Sensitivity"]["estimate"]
    told = [
        "The audit found one problem",
        f"{100 * found:.0f} of every 100",
        "Problem The model underestimates risk for Black patients",
        "Not met The limit “No unexplained disparity by race”",
        "Before approving it, agree who will act on each problem",
    ]
    places = [views.pages[0].index(words) for words in told]
    assert places == sorted(places)
    assert views.pages[1].count("Signature") == 3
    assert manifest["cohort_sha256"] in views.pages[1]
    assert "Model facts" in views.pages[2]
    for number, page in enumerate(views.pages, 1):
        assert f"Page {number} of {len(views.pages)}" in page
    assert b"/Subtype/Image" not in (views.folder / "models" / "committee-pack.pdf").read_bytes().replace(b" ", b"")
    assert "Observed rate" in views.texts["pdf"], "a chart's labels are text"
