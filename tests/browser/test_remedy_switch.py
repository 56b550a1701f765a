from tests.browser.checks import wait_for_charts
from tests.browser.test_site import PATIENT


def test_the_switch_redraws_before_and_after(visit, address, small_demo):
    page = visit(address + "remedies.html")
    wait_for_charts(page)
    rows = small_demo.report.tables["remedy_measures"].query(
        "model == 'readmission' and by == 'race' and group == 'Black'"
    )
    rates = rows.query("metric == 'sensitivity'").set_index("remedy").estimate
    chart = page.locator(".switched .chart svg").first
    for label, remedy in {
        "Equal sensitivity": "equal_sensitivity",
        "Recalibrate by group": "recalibrate_by_group",
    }.items():
        page.get_by_label(label).check()
        chart.get_by_text(f"{rates[remedy]:.0%}").first.wait_for()
        assert page.locator(".switched [data-position]:visible").count() == 1
    assert page.locator(".switched h3:visible").inner_text().startswith("If you recalibrate the risks by race")
    page.emulate_media(media="print")
    assert page.locator(".switched h3:visible").count() == page.locator(".switch input").count()


def test_a_patients_switch_tells_their_risk_flag_and_grade(visit, address, small_demo):
    page = visit(address + PATIENT)
    own = small_demo.report.tables["remedy_predictions"].query("id.str.lower() == 'p0007'").set_index("remedy")
    page.get_by_label("Recalibrate by group").check()
    text, row = page.inner_text("#remedies output"), own.loc["recalibrate_by_group"]
    assert text.startswith("Flagged" if row.flagged else "Not flagged")
    assert f"would be {row.risk:.1%}" in text and row.trust in text.lower()


def test_without_javascript_every_remedy_can_be_read(visit, hosted):
    page = visit(hosted + "remedies.html", java_script_enabled=False)
    assert page.locator(".switched h3:visible").count() == page.locator(".switch input").count() > 4
    assert not page.locator(".switch").is_visible()
    page.goto(hosted + PATIENT)
    assert page.locator("#remedies tbody tr:visible").count() > 4
