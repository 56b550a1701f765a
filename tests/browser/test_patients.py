"""The list of patients and the what-if form, on awkward studies."""

import pytest

from tests.pages.patients import studies

FIRST_CELLS = "#results tbody th"


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    folder = tmp_path_factory.mktemp("points") / "site"
    return studies.points(folder, {"threshold": 10}), (folder / "patients" / "index.html").as_uri()


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels") / "site"
    table = studies.labels(folder)
    return folder / table.page[table.race == "Black"].iloc[0]


def test_back_and_reload_keep_the_search_the_filters_and_the_place(visit, points):
    page = visit(points[1])
    page.fill("[name=query]", "p000")
    page.select_option("[name=group0]", label="White")
    page.select_option("[name=order]", "low")
    page.click("#more")
    assert page.evaluate("document.activeElement.closest('tr').sectionRowIndex") == 25
    shown = page.locator(FIRST_CELLS).all_inner_texts()
    page.click(f"text={shown[40]}")
    page.wait_for_selector(".panel")
    page.go_back()
    page.wait_for_function("id => document.activeElement.textContent === id", arg=shown[40])
    assert page.locator(FIRST_CELLS).all_inner_texts() == shown
    assert page.evaluate("scrollY") > 900
    page.reload()
    assert page.locator(FIRST_CELLS).all_inner_texts() == shown
    assert page.input_value("[name=query]") == "p000"


def test_the_list_shows_scores_and_puts_patients_without_one_last(visit, points):
    table, address = points
    for order, first in {"": table.points.max(), "low": table.points.min()}.items():
        scores = visit(f"{address}#order={order}&shown=600").locator("#results td:nth-child(2)").all_inner_texts()
        assert float(scores[0].replace("−", "-")) == first
        assert scores.index("No score") == 590
    assert (
        visit(f"{address}#lowest=9&highest=10").inner_text("#found").endswith(f" {table.points.between(9, 10).sum()}.")
    )


def test_enter_opens_only_a_whole_id_even_one_that_the_filters_hide(visit, points):
    table, address = points
    page = visit(f"{address}#flagged={'No' if table.flagged[table.id == '1234'].item() else 'Yes'}")
    for typed in ("", "123", "1234"):
        page.fill("[name=query]", typed)
        assert page.inner_text("h1") == "Which patient?"
        if typed == "1234":
            assert page.inner_text("#found") == "No patient matches. The filters hide 1234."
        page.press("[name=query]", "Enter")
    page.wait_for_url("**/1234.html")


@pytest.mark.parametrize(("typed", "found"), [("\uff11\uff12\uff13\uff14", "1234"), ("zoe\u0301", "Zoé-1")])
def test_a_search_ignores_the_width_of_digits_and_how_accents_are_encoded(visit, points, typed, found):
    page = visit(points[1])
    page.fill("[name=query]", typed)
    assert page.locator(FIRST_CELLS).all_inner_texts() == [found]


def test_the_form_tells_merged_values_apart_and_keeps_its_warning_with_the_result(visit, patient):
    page = visit(patient.as_uri(), width=360)
    options = page.get_by_label("Band").locator("option").all_inner_texts()
    assert options == ["Under 60: [0-30)", "Under 60: [30-60)", "60 and over", "Not recorded"]
    assert "In training: 2019 to 2021" in page.inner_text("#what-if")
    assert f"\u2068{studies.HEBREW}\u2069" in page.get_by_label("Race").locator("option").all_inner_texts()
    page.get_by_label("Visits").fill("40")
    page.wait_for_selector("#what-if output[data-risk]")
    pinned = page.inner_text("#what-if .result")
    assert "not the patient’s record" in pinned and "may mean little: Visits." in pinned and ">99.9%" in pinned
    page.get_by_label("Visits").fill("1e300")
    page.wait_for_selector("text=gives no score for these inputs")


def test_a_failed_download_is_tried_again(visit, patient):
    page, runtime = visit(patient.as_uri()), patient.parents[2] / "assets" / "onnxruntime-wasm.js"
    away = runtime.rename(runtime.with_suffix(".away"))
    page.get_by_label("Visits").focus()
    page.wait_for_selector("text=could not be loaded")
    away.rename(runtime)
    page.click("text=Try again")
    page.wait_for_selector("#what-if output[data-risk]")
    assert "As recorded" in page.inner_text("#what-if output")
    visit.problems[:] = [text for text in visit.problems if runtime.name not in text and "NOT_FOUND" not in text]
