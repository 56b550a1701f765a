"""The page of alerts and an encounter's timeline, in a browser."""

import pytest

import generator
from benchmarks.early_warning import ward_study, write_wards
from generator.core.formats import roughly
from tests.browser.checks import accessibility_violations, scrolls_sideways


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wards")
    study = ward_study(folder) | {"site": {"pages": ["alerts", "patients"], "patients": 1}, "groups": {"language": {}}}
    report = generator.audit(study, data=write_wards(folder, 1000), jobs=1)
    report.write(folder / "site")
    return report.tables, next((folder / "site/alerts").iterdir()), next((folder / "site/patients/0").iterdir())


def test_both_controls_move_every_figure_and_stay_in_the_address(visit, built):
    tables, alerts, _ = built
    page = visit(alerts.as_uri())
    in_use = page.inner_text(".readout:visible")
    page.locator("#threshold").fill("0")
    page.locator("#snooze").fill("0")
    loads = tables["alert_choices"].query("metric == 'alerts_per_100_days'").groupby("group").estimate.max()
    for _ in ("moved", "reloaded"):
        assert f"It fires {roughly(loads['all'])} alerts" in page.inner_text(".readout:visible")
        assert roughly(loads["English"]) in page.inner_text(".by-alerts tr:visible:has-text('English')")
        assert page.locator("circle.chosen:visible").count() == 1
        page.reload()
    page.get_by_role("button", name="Reset").click()
    assert (page.inner_text(".readout:visible"), "#" in page.url) == (in_use, False)


def test_the_pages_are_accessible_and_fit_a_phone(visit, built):
    for path in built[1:]:
        page = visit(path.as_uri(), width=360)
        assert (accessibility_violations(page), scrolls_sideways(page)) == ([], False)
    assert page.locator(".course polyline").bounding_box()["width"] > 200
