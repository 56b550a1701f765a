"""Whatever people write, and however much, stays text in every view of a card."""

import nh3
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markupsafe import escape

from generator import InputError
from generator.pages.cards.markdown import prose
from generator.prose.markdown import safe_html
from generator.study.card_sections import SECTIONS
from tests.cohorts import patients
from tests.pages.cards.views import LONG_CARD, Views, build, rendered, squeezed
from tests.pages.reading import Page

LABELS = ['#panic("x") $a$ ]', "<b>&amp; `c` *d* | e", "Цыгане Ρομά", "患者", "bell\x07 [f](g) \\"]
UNSAFE = "Nurses <script>alert(1)</script>![x](https://other.example/x.png)[y](javascript:z) <name of ward> {{ 7*7 }}"
CARD = LONG_CARD + (
    "## Inputs\nPast stays.\n\n| Input | Unit |\n|---|---|\n| Admissions | count |\n\n"
    "## Design\nA points score.\n## Training data\nTwelve hospitals.\n"
    f"## Security\n{UNSAFE}\n## Licence\nCC BY 4.0\n## Consent\n<script>only this</script>\n"
    f"## Contact\n[Write](mailto:a@example.org) {'x' * 300}\n"
    "## Metrics\n| a | b |\n|---|---|\n| *1* | `#2` |\n\n```\n#read('/x')\n```\n\n3. three\n\n"
    f"<ul>itemless</ul>\n\n#### Deep\n{'> - ' * 9}bottom\n"
    f"\n{'<blockquote>' * 2000}<table></table><ul></ul><pre></pre><td>floor"
)
LOGO = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 90 20"><text y="15">Our trust</text></svg>'


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    (folder / "logo.svg").write_text(LOGO)
    table = patients(600).assign(race=np.resize(LABELS, 600))
    site = {"logo": str(folder / "logo.svg"), "colour": "#7a1f5c"}
    model = {"scores": "score", "label": "yes: no\n---\n#1"}
    return build(folder, table, model, CARD, site, title='--- #set "x" ]]> \x01', groups={"race": {}})


@pytest.fixture
def views(built):
    return built[2]["open"]


@pytest.mark.parametrize("label", LABELS)
def test_a_groups_label_stays_text(views, label):
    assert label in {row["group"] for row in views.json["groups"]}
    for view in ("markdown", "pdf", "chai"):
        expected = "[60A3][8005]" if (view, label) == ("pdf", "患者") else label.replace("\x07", " ")
        assert squeezed(expected) in squeezed(views.texts[view]), view
    assert "printed as their Unicode numbers" in views.pages[0]


def test_the_label_stops_at_a_table_and_says_where_it_is(views):
    label = Page(views.path("html").read_text("utf-8").partition('<div class="card">')[0]).text
    assert "Inputs † Past stays … In full under 1. Model details" in label
    assert "Admissions" not in label


def test_the_title_and_the_models_name_stay_text(views):
    entry = views.metadata["model-index"][0]
    assert (entry["name"], entry["results"][0]["dataset"]["name"]) == ("yes: no --- #1", '--- #set "x" ]]>')
    assert '--- #set "x" ]]>' in views.pages[0]


def test_authors_markdown_is_sanitised_in_every_view(views):
    texts = views.texts | {"json": rendered(views.json["statements"]["security"]["markdown"]).text}
    assert [view for view, text in texts.items() if "Nurses y <name of ward> {{ 7*7 }}" not in text] == []
    for path in (views.folder / "models").iterdir():
        assert not any(word in path.read_bytes() for word in (b"alert(1)", b"other.example", b"javascript")), path
    assert not views.json["statements"]["consent"]["provided"]


def test_long_prose_leaves_the_label_on_one_page_and_loses_nothing(views):
    assert "In full under “2. Intended use”" in views.pages[2]
    assert "Sign-off" in views.pages[2]
    for words in [
        *(f"End of {key}." for key in SECTIONS),
        "x" * 300,
        "#read('/x')",
        "itemless",
        "Deep",
        "bottom",
        "floor",
    ]:
        for view in ("html", "markdown", "pdf"):
            assert squeezed(words) in squeezed(views.texts[view]), (words, view)


def test_a_further_section_takes_no_anchor_of_the_cards_and_fills_chais_field(views):
    assert views.path("html").read_text("utf-8").count('id="metrics"') == 1
    assert "[Write](mailto:a@example.org)" in views.chai[0][2].text
    assert views.metadata["license"] == "cc-by-4.0"


def test_what_the_authors_say_of_a_vendors_model_stands_where_the_audit_has_nothing(views):
    assert squeezed("Design † A points score. Inputs † Past stays …") in squeezed(views.pages[2])
    assert "whom it represents. Training data † Twelve hospitals." in views.html.text
    for view, text in views.texts.items():
        assert all(words in text for words in ("A points score.", "Past stays.", "Twelve hospitals.")), view


def test_the_pack_carries_the_logo_and_is_the_same_each_time(built, views, tmp_path):
    assert "Our trust" in views.pages[0]
    again = Views(built[0].write(tmp_path / "site").folders["open"])
    for name in ("committee-pack.pdf", "m.json", "m.md", "m.chai.xml"):
        assert (again.folder / "models" / name).read_bytes() == (views.folder / "models" / name).read_bytes()


def test_a_logo_that_cannot_be_printed_is_named(tmp_path):
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\nbroken")
    with pytest.raises(InputError, match=r"site\.logo"):
        build(tmp_path, patients(100), site={"logo": str(tmp_path / "logo.png")})


WORDS = st.lists(st.sampled_from([*'\\`*_[]()<>|~#&$!-+=:.1a é"', "&amp;", "1. ", "<b>", "---"]), max_size=8).map(
    "".join
)
WRAPS = st.sampled_from(
    ["{}", "<b>{}</b>", "<i>{}</i>", "<code>{}</code>", "<br>{}", '<a href="https://a.example/(">{}</a>']
)
PLACES = st.sampled_from(["<p>{}</p>", "<h3>{}</h3>", "<ul><li>{}</ul>", "<table><tr><td>{}</table>", "<pre>{}</pre>"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(WORDS, WRAPS), max_size=4), PLACES)
def test_any_text_comes_back_from_markdown_as_it_went_in(parts, place):
    html = place.format("".join(wrap.format(escape(words)) for words, wrap in parts))
    assert squeezed(rendered(prose(nh3.clean(html))).text) == squeezed("".join(words for words, _ in parts))


def test_authors_formatting_survives_into_markdown():
    text = "Some **bold**, *slanted* and `coded` [words](https://a.example/b).\n\n- One\n\n  2. Two\n\n> Said"
    assert prose(safe_html(text)) == text
