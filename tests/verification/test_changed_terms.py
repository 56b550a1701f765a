"""Changes to what was approved: a card's text, the flag rule and the cohort."""

import json

import numpy as np
import pandas as pd
import pypdfium2
import pytest

import generator
from generator.audits.changes.cards import _changed_sections
from generator.pages.cards.markdown import prose
from generator.pages.downloads import to_csv
from generator.prose.card_text import _sections
from generator.prose.markdown import safe_html
from generator.resources import CONTENT
from tests.cohorts import patients, study
from tests.disclosure.public import PublicTables
from tests.pages.reading import Page, slips
from tests.verification.hospital import run

CARD = "## Purpose\nTo {}. It is only advice.\n\n## Patients\n{}.\n\n## Users\nNurses.\n"
EDITIONS = ["site", "site-restricted"]


def dated(table, first):
    return table.assign(day=pd.Timestamp(first) + pd.to_timedelta(np.arange(len(table)) % 360, "D"))


def build(folder, table, card, flag, outcome, data, **sections):
    (folder / "content").mkdir()
    (folder / "content/card.md").write_text(card)
    settings = study(
        {"scores": "score", "flag": flag},
        outcomes={"event": {"column": "fate", "positive": outcome}},
        data={"sensitivity": "confidential", "time": "day", **data},
        site={"pages": ["model-cards"], "content": folder / "content"},
        **sections,
    )
    table = table.assign(fate=np.where(table.event, np.where(table.index % 3, "Returned", "Zygomycosis"), "Well"))
    generator.audit(settings, data=table, jobs=1).write(folder / "site")


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    old, new = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    card = CARD.format("offer a phone call", "Adults") + "## Cautions\nNot for children.\n"
    build(old, dated(patients(1500), "2024-01-02"), card, {"top": 0.2}, ["Returned"], {})
    table = dated(patients(1200, seed=1), "2025-01-03")
    table.loc[:299, "race"], table.loc[1100:, "ward"] = "Black", "Quarantine"
    build(
        new,
        table,
        CARD.format("deny a bed", "Anyone"),
        {"threshold": 0.305},
        ["Returned", "Zygomycosis"],
        {"exclude": {"ward": ["Quarantine"]}},
        approved={"path": old / "site"},
    )
    return old, new


def signed_page(folder):
    with pypdfium2.PdfDocument(str(folder / "models/committee-pack.pdf")) as pdf:
        pages = [" ".join(page.get_textpage().get_text_range().split()) for page in pdf]
    return next(text for text in pages if "Signature" in text)


def views(sites, edition):
    old, new = (folder / edition for folder in sites)
    card = Page((new / "models/m.html").read_text("utf-8"))
    assert slips({"card": card}) == []
    assert (new / "data/changes.csv").read_bytes() == to_csv(generator.diff(old, new).table)
    return [run("diff", old, new)[1], card.text, signed_page(new)]


@pytest.mark.parametrize("edition", EDITIONS)
def test_diff_the_card_and_the_signed_page_each_tell_the_text_the_flag_rule_and_the_cohort(sites, edition):
    for text in views(sites, edition):
        assert "The card’s text changed under Cautions, Patients and Purpose." in text
        assert "Purpose. It now says: “To deny a bed.” It said: “To offer a phone call.”" in text
        assert "Patients. It now says: “Anyone.” It said: “Adults.”" in text
        assert "Cautions. This section was removed. It said: “Not for children.”" in text
        assert "Card: Users" not in text
        assert "now flags a risk of 30.5% or more; before, the top 20% of scores." in text
        assert "Rows in the cohort: 1,100; before, 1,500." in text
        assert "Rows left out: 100; before, 0." in text
        assert "Black patients make up 4" in text and "of the cohort; before, 2" in text


def test_the_restricted_edition_gives_the_days_and_the_rules(sites):
    for text in views(sites, "site-restricted"):
        assert "covers 2025-01-03 to 2025-12-28; before, 2024-01-02 to 2024-12-26." in text
        assert "Values of “ward” that leave a row out: Quarantine; before, none." in text
        assert "Values that count as “event”: Returned, Zygomycosis; before, Returned." in text


def test_the_public_edition_gives_quarters_quotes_no_value_and_says_what_it_cannot_compare(sites):
    for text in views(sites, "site"):
        assert "covers 2025 Q1 to 2025 Q4; before, 2024 Q1 to 2024 Q4." in text
        assert "does not record who is excluded or which values count as the outcome" in text
        assert not any(secret in text for secret in ("Quarantine", "Zygomycosis", "2025-01-03"))
    published = b"".join(path.read_bytes() for path in (sites[1] / "site").rglob("*") if path.is_file())
    assert not any(secret in published for secret in (b"Quarantine", b"Zygomycosis", b"2025-01-03"))


def test_two_editions_of_one_audit_differ_in_nothing(sites):
    table = generator.diff(sites[1] / "site", sites[1] / "site-restricted").table
    assert table.query("kind in ('card', 'flag', 'cohort')").change.tolist() == ["same", "same"]


def test_a_public_edition_does_not_date_a_few_early_patients():
    table = dated(patients(600), "2024-01-02")
    table.loc[:4, "day"] = pd.Timestamp("2023-11-30")
    case = generator.audit(study(data={"sensitivity": "confidential", "time": "day"}), data=table)._context
    assert case["dates"]["first"].item() == "2023-11-30"
    assert PublicTables(case).public("dates").to_numpy().tolist() == [["2024Q1", "2024Q4"]]


AWKWARD = """Costs $5 * 2 <name of ward> & `a|b` [our site](https://example.org/a_(b)?q=é%20x) https://example.org/x
**Bold**, ~~struck~~ and x<sup>2</sup>.\\
Next line

### A heading

3. one
4. two
   - nested

| Ward | Use |
|---|---|
| A | *Yes* |

> Quoted.

```
code  block
```
"""


def test_text_that_went_through_a_cards_json_is_not_taken_for_a_change():
    written = {"awkward": AWKWARD}
    for path in CONTENT.rglob("card.md"):
        written |= {f"{path} {key}": text for key, text in _sections(path).items()}
    stored = json.loads(json.dumps({key: prose(safe_html(text)) for key, text in written.items()}))
    assert len(written) > 10
    assert list(_changed_sections(stored, written)) == []


@pytest.mark.parametrize(
    ("after", "told"),
    [
        ("For *adults*\nonly. See [this](https://a.org).", []),
        ("For adults only. See [this](https://b.org).", [("See this (https://a.org).", "See this (https://b.org).")]),
        ("For adults ~~only~~. See [this](https://a.org).", [("For adults only.", "For adults .")]),
        ("For adults only. Or not. See [this](https://a.org).", [("", "Or not.")]),
    ],
)
def test_a_change_of_words_or_links_is_told_and_one_of_layout_is_not(after, told):
    rows = _changed_sections({"purpose": "For adults only. See [this](https://a.org)."}, {"purpose": after})
    assert [(row["before"], row["after"]) for row in rows] == told
