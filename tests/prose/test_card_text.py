"""Authors' headings are read as people type them, and nothing that they wrote is lost without a word."""

import pytest

from generator import InputError
from generator.prose.card_text import card_notes, card_text
from generator.prose.markdown import safe_html
from generator.study.card_sections import SECTIONS
from generator.study.loading import load_study
from tests.cohorts import patients, study


@pytest.fixture
def write(tmp_path):
    def written(card, encoding="utf-8", **models):
        (tmp_path / "models").mkdir(exist_ok=True)
        (tmp_path / "card.md").write_bytes(card.encode(encoding))
        for name, text in models.items():
            (tmp_path / "models" / f"{name}.md").write_text(text)
        return load_study(study(site={"content": str(tmp_path)}), table=patients(50))

    return written


@pytest.mark.parametrize(
    ("heading", "key"),
    [
        ("## Intended use", "purpose"),
        ("# PURPOSE:", "purpose"),
        ("## 3. Sign off ##", "sign-off"),
        ("##Signoff", "sign-off"),
        ("##\xa0Users", "users"),
        ("---\nlicense: mit\n---\n## Users", "users"),
        ("## **License**", "licence"),
        ("Data origin\n---", "data origin"),
        ("### Limitations", "limits"),
        ("# My model", "summary"),
        ("## Local NICE guidance", "Local NICE guidance"),
    ],
)
def test_headings_are_read_as_typed(write, heading, key):
    assert card_text(write(f"{heading}\nWords."), "m") == {key: "Words."}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows_are_read(write, encoding):
    assert card_text(write("## Users\r\nThe café’s nurses.\r\n", encoding), "m") == {"users": "The café’s nurses."}


def test_a_code_fence_holds_no_heading(write):
    assert card_text(write("## Users\n```\n## Funding\n```"), "m") == {"users": "```\n## Funding\n```"}


@pytest.mark.parametrize(
    "stub",
    [
        "",
        "<!-- Who? -->",
        "TODO",
        "- todo: ask",
        "TODO ask Sam",
        "*TBC*",
        "...",
        "### Staff",
        "![A signature](signed.png)",
        "&nbsp;",
        "<p>TODO</p>",
        "1. TODO",
        "Pending",
        "To be decided.",
        "*In progress*",
        "Not yet written",
        "<iframe src='https://example.org'></iframe>",
        "[a]: https://example.org",
        "[More Information Needed]",
        "<who uses it>",
        "Name: ________ Date: ________",
        "| Name | Role |\n|---|---|\n| | |",
    ],
)
def test_a_stub_is_not_written(write, stub):
    assert card_text(write(f"## Users\n{stub}\n## Funding\nNone."), "m") == {"funding": "None."}


@pytest.mark.parametrize(
    "text", ["[Staff](https://example.org)", "<https://example.org>", "Agreed. Signed: ____", "N/A"]
)
def test_a_short_answer_is_written(write, text):
    assert card_text(write(f"## Users\n{text}"), "m") == {"users": text}


def test_text_pasted_from_word_keeps_its_lists_and_paragraphs(write):
    pasted = "## Cautions\n\tNever for:\n•\tchildren\no\tinfants\n\uf0b7\tplanned care"
    html = "".join(safe_html(card_text(write(pasted), "m")["cautions"]).split("\n"))
    assert html == "<p>Never for:</p><ul><li>children<ul><li>infants</li></ul></li><li>planned care</li></ul>"


@pytest.mark.parametrize("heading", ["**Purpose**", "Purpose:", "1. Purpose", "**Purpose:**"])
def test_a_heading_pasted_as_a_plain_line_is_told(write, heading):
    assert "`Purpose` is shown as part of `summary`. Head it with `##`" in card_notes(write(f"{heading}\nCalls."))[0]


def test_a_models_own_sections_replace_the_shared_ones(write):
    settings = write("## Users\nAll.\n## Funding\nNone.", M="## Users\nNurses.\n## Funding\nTODO")
    assert card_text(settings, "m") == {"users": "Nurses.", "funding": "None."}


def test_a_link_keeps_an_address_defined_in_another_section(write):
    sections = card_text(write("## Users\nSee [it][a].\n## References\n[a]: https://example.org/a"), "m")
    assert "https://example.org/a" in sections["users"]


def test_misplaced_and_missing_text_is_told(write):
    settings = write("## Oversigth\nA board.\n## Purpose\nCalls.\n### Users\nNurses.", mm="## Funding\nNone.")
    near_miss, nested, stray, missing = card_notes(settings)
    assert "Did you mean `## Oversight`?" in near_miss
    assert card_text(settings, "m")["Oversigth"] == "A board."
    assert "`Users` is shown as part of `Purpose`" in nested
    assert "no model is named `mm`: did you mean `m`?" in stray
    assert [key for key in SECTIONS if key not in missing] == ["purpose"]


def test_a_heading_that_a_framework_asks_for_is_no_near_miss(write):
    headings = ("Training data", "Internal validation", "Release date", "Bias mitigation", "Publications")
    assert len(card_notes(write("".join(f"## {heading}\nWords.\n" for heading in headings)))) == 1


def test_a_complete_card_needs_no_note(write):
    assert card_notes(write("".join(f"## {key}\nWords.\n" for key in SECTIONS))) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [("<!-- Who?\n## Users\nAll.", "never ends"), ("x" * 200_001, "limit")],
    ids=["comment", "size"],
)
def test_unreadable_text_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        card_text(write(text), "m")
