import json

import numpy as np
import pytest

from tests.browser.checks import accessibility_violations, scrolls_sideways, wait_for_charts

PATIENT = "patients/0/p0007.html"
CHARTED = [
    "summary/readmission.html",
    "population.html",
    "label-choice.html",
    "hidden-groups.html",
    "remedies.html",
    "training-data.html",
    "help.html",
    "places.html",
    "comparison.html",
    "drift.html",
    "models/readmission.html",
]
PAGES = [
    *CHARTED,
    "index.html",
    "threshold/readmission.html",
    PATIENT,
    "patients/index.html",
    "models/index.html",
    "evidence.html",
    "methods.html",
    "404.html",
]


@pytest.mark.parametrize("path", PAGES)
def test_every_chart_draws_with_a_clean_console(visit, address, path):
    marks = wait_for_charts(visit(address + path))
    assert bool(marks) == (path in CHARTED)
    assert all(count > 5 for count in marks)


@pytest.mark.parametrize("path", PAGES)
@pytest.mark.parametrize(("width", "scheme"), [(1240, "light"), (360, "dark")])
def test_pages_are_accessible_and_fit_the_screen(visit, hosted, path, width, scheme):
    page = visit(hosted + path, width, color_scheme=scheme)
    wait_for_charts(page)
    assert accessibility_violations(page) == []
    assert not scrolls_sideways(page)


def test_without_javascript_charts_are_images_and_tables_remain(visit, hosted):
    page = visit(hosted + "population.html", java_script_enabled=False)
    page.get_by_text("ROC curves and decision curves").click()
    assert page.locator("figure img:visible").count() == page.locator("figure").count() > 8
    assert page.locator("table.group-lines").is_visible()
    page.goto(hosted + PATIENT)
    assert page.locator("#waterfall").is_visible()
    assert not page.locator("#what-if").is_visible()


def test_a_dot_has_a_tooltip(visit, hosted):
    page = visit(hosted + "summary/readmission.html")
    wait_for_charts(page)
    page.locator(".chart .mark-symbol path").first.hover()
    assert page.inner_text(".tooltip").startswith("Prior admissions: ")


def test_search_filters_sorts_and_opens_a_patient(visit, address, small_demo):
    tables = small_demo.report.tables
    patients = tables["predictions"].query("model == 'readmission'").merge(tables["records"], on="id")
    wanted = patients[(patients.trust == "red") & (patients.race == "Black")]
    page = visit(address + "patients/index.html")
    page.select_option("[name=trust]", label="Red")
    page.select_option("[name=group0]", label="Black")
    assert page.inner_text("#found") == f"Showing 25 of {len(wanted)}."
    assert page.inner_text("#results tbody td") == f"{wanted.risk.max():.1%}"
    page.fill("[name=query]", f" {wanted.id.iloc[3].lower()}")
    page.press("[name=query]", "Enter")
    page.wait_for_url(address + wanted.page.iloc[3])


def risk_shown(page, expected):
    page.wait_for_function(
        "risk => Math.abs(document.querySelector('#what-if output').dataset.risk - risk) < 1e-5", arg=expected
    )
    return page.inner_text("#what-if output")


def test_the_form_reproduces_pythons_risk_before_and_after_edits(visit, address, small_demo):
    model = small_demo.report.tables.primary
    names = [feature.name for feature in model.inputs]
    predictions = small_demo.report.tables["predictions"]
    row = np.flatnonzero(np.isnan(model.matrix[:, names.index("comorbidity_score")]))[0]
    values = model.matrix[[row]].copy()
    page = visit(address + predictions.page[row])
    controls = page.locator("#what-if input, #what-if select")

    controls.first.focus()
    assert "As recorded" in risk_shown(page, predictions.risk[row])
    assert float(page.get_attribute("output", "data-gap")) == pytest.approx(
        predictions.counterfactual_gap[row], abs=1e-5
    )
    for name, typed, value in [("prior_admissions", "4", 4), ("age", "", np.nan), ("comorbidity_score", "40", 40)]:
        controls.nth(names.index(name)).fill(typed)
        values[0, names.index(name)] = value
        risk_shown(page, model.predictor.predict(values)[0])
    for label in ("Not recorded", "Black"):
        race = names.index("race")
        controls.nth(race).select_option(label=label)
        values[0, race] = np.nan if label != "Black" else model.inputs[race].categories.index(label)
        risk = model.predictor.predict(values)[0]
        assert ("Flagged" if risk >= model.cut.score else "Not flagged") in risk_shown(page, risk)
    assert "Not seen in training" in page.locator("#what-if label").nth(names.index("comorbidity_score")).inner_text()

    page.click("text=Reset to the record")
    assert "As recorded" in risk_shown(page, predictions.risk[row])
    assert json.loads(page.get_attribute("#what-if", "data-values"))[names.index("comorbidity_score")] is None


def test_a_wrong_address_at_any_depth_leads_back_to_the_overview(visit, hosted):
    page = visit(hosted + "some/wrong/place.html")
    page.click("text=Go to the overview")
    page.wait_for_url(hosted + "index.html")
    visit.problems[:] = [problem for problem in visit.problems if "404" not in problem and "manifest" not in problem]
