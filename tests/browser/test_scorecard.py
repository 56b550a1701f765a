"""The overview's first screen, the menu and the threshold's control."""


def test_the_first_screen_holds_every_models_answer_and_picture(visit, hosted, small_demo):
    rows = visit(hosted + "index.html", 1280).locator(".scorecard tbody").all()
    assert len(rows) == len(small_demo.report.tables["models"])
    for row in rows:
        box = row.bounding_box()
        assert box["y"] + box["height"] <= 900
        assert row.locator("th .mark").is_visible() and row.locator("svg").first.is_visible()


def test_print_holds_every_finding(visit, hosted, small_demo):
    page = visit(hosted + "index.html")
    page.emulate_media(media="print")
    text = page.inner_text("main")
    assert all(title in text for title in small_demo.report.tables["conclusions"].title)


def test_a_phone_opens_the_menu_without_javascript(visit, hosted):
    page = visit(hosted + "summary/cost.html", 360, java_script_enabled=False)
    assert not page.locator("#menu").is_visible()
    page.get_by_role("button", name="Menu").click()
    page.locator("#menu").get_by_text("Threshold").click()
    assert page.url.endswith("threshold/cost.html")
    assert page.locator(".outcomes:visible").count() == 1


def test_the_threshold_moves_every_count_and_stays_in_the_address(visit, address, small_demo):
    page = visit(address + "threshold/readmission.html")
    in_use = page.inner_text(".readout:visible")
    page.locator("#choice").fill("0")
    lowest = small_demo.report.tables["thresholds"].query("model == 'readmission'").groupby("group").first()
    for _ in ("moved", "reloaded"):
        assert f"it flags {1000 * lowest.flag_rate['all']:,.0f} " in page.inner_text(".readout:visible")
        cells = page.locator(".by-threshold tr:visible", has_text="White").locator("td").all_inner_texts()
        assert cells[-1] == f"{1000 * lowest.flag_rate['White']:,.0f}"
        page.reload()
    page.get_by_role("button", name="Reset").click()
    assert page.inner_text(".readout:visible") == in_use and "#" not in page.url
