from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import generator
from generator.disclosure import edition
from generator.errors import InputError
from generator.pages import model_cards
from generator.pages.catalogue import site_of
from generator.pages.logo import logo_bytes
from generator.pages.look import own_style, palette
from generator.study.loading import load_study
from tests.cohorts import patients, study
from tests.pages.reading import broken_links, read_pages

LOGO = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 1"><rect width="4" height="1"/></svg>'


def with_content(folder, files, **site):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return generator.audit(study(site={"content": str(folder), "pages": [], **site}), data=patients(200))


def test_a_logo_a_colour_a_page_and_a_template_reach_the_site(tmp_path):
    files = {
        "Our Logo.SVG": LOGO,
        "style.css": "\ufefffooter { color: teal; }",
        "about/Who we are.md": "# **R&D** <b>team\n\n## Contact\n{{ 7 * 7 }} <script>alert(1)</script>![x](http://a.example/x)",
        "about/index.md": "No title here.",
        "templates/base.html": '{% extends "clinaudit/base.html" %}'
        '{% block footer %}{% include "_who.html" %}{% endblock %}',
        "templates/_who.html": "Ask about {{ study.title }}.",
    }
    content = tmp_path / "content"
    with_content(content, files, logo=str(content / "Our Logo.SVG"), colour="005EB8").write(tmp_path / "site")
    pages = read_pages(tmp_path / "site")
    assert broken_links(tmp_path / "site", {path: page for path, page in pages.items() if path != "404.html"}) == []
    ours, untitled = (page for path, page in sorted(pages.items(), reverse=True) if path.startswith("about/"))
    assert "R&D <b>team Contact {{ 7 * 7 }}" in ours.text
    assert ([ours.tags.count(tag) for tag in ("h2", "script", "img")]) == [1, 0, 1]
    assert "Index No title here." in untitled.text
    assert "R&D <b>team" in pages["index.html"].text
    assert pages["methods.html"].text.endswith("Ask about Risk model audit.")
    assert (tmp_path / "site/assets/logo.svg").read_text().count("<rect") == 1
    style = (tmp_path / "site/assets/site.css").read_text("utf-8")
    assert "--accent: #005eb8" in style
    assert style.endswith("}\nfooter { color: teal; }")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notices.html", "\n{{ nobody.knows }}", r"notices\.html, line 2: 'nobody' is undefined"),
        ("notices.html", "\n\n{% if %}", r"notices\.html, line 3: Expected an expression"),
        ("notices.html", '{% include "_gone.html" %}', r"notices\.html, line 1: .*_gone\.html"),
        ("assets/base.css", "", r"base\.css replaces no template.*styles go in `style\.css`"),
        ("notice.html", "", r"notice\.html replaces no template; did you mean `notices\.html`"),
    ],
)
def test_a_mistake_in_a_template_names_its_file_and_line(tmp_path, name, text, message):
    site = site_of(edition(with_content(tmp_path, {f"templates/{name}": text})._context, "open"))
    with pytest.raises(InputError, match=message):
        list(site.kinds[0].files(site))


@pytest.mark.parametrize(
    ("site", "message"),
    [
        ({"colour": "red; } body { display: none"}, "site.colour: .* hexadecimal"),
        ({"logo": "logo.gif"}, "site.logo: .* PNG, JPEG or SVG"),
        ({"logo": "gone.png"}, "site.logo: .*gone.png"),
    ],
)
def test_a_wrong_colour_or_logo_is_refused_at_once(site, message):
    with pytest.raises(InputError, match=message):
        load_study(study(site=site), has_data=True)


@pytest.mark.parametrize("name", ["cards/chai.xml", "cards/pack.html"])
def test_a_template_that_breaks_an_export_is_named(tmp_path, name):
    report = with_content(tmp_path, {f"templates/{name}": "<p>Ours"}, pages=["model-cards"])
    with pytest.raises(InputError, match=name):
        list(model_cards.files(site_of(edition(report._context, "open"))))


def test_a_style_sheet_and_a_template_saved_by_notepad(tmp_path):
    report = with_content(tmp_path, {"templates/notices.html": ""})
    (tmp_path / "style.css").write_text("h1::after { content: 'é'; }", "utf-16")
    (tmp_path / "templates/notices.html").write_text("Hôpital", "cp1252")
    site = site_of(edition(report._context, "open"))
    assert own_style(site.study).decode() == "h1::after { content: 'é'; }"
    with pytest.raises(InputError, match=r"notices\.html is not text in UTF-8"):
        list(site.kinds[0].files(site))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_logo_keeps_its_drawing_and_loses_its_authors_paths_and_any_script(tmp_path, encoding):
    (tmp_path / "logo.svg").write_text(
        '<!-- /home/sam --><svg xmlns="http://www.w3.org/2000/svg" xmlns:i="urn:editor" i:export="/home/sam/a.png" '
        'xmlns:xlink="http://www.w3.org/1999/xlink" onload="alert(1)" viewBox="0 0 4 1"><i:view file="/home/sam"/>'
        "<metadata>/home/sam</metadata><g><script>alert(1)</script></g>"
        '<a href="javascript:alert(1)"><text id="t">Hôpital</text></a><use xlink:href="#t"/></svg>',
        encoding,
    )
    cleaned = logo_bytes(tmp_path / "logo.svg")
    assert b"sam" not in cleaned
    assert b"alert" not in cleaned
    drawing = ElementTree.fromstring(cleaned)
    assert (drawing.get("viewBox"), drawing.findtext(".//{http://www.w3.org/2000/svg}text")) == ("0 0 4 1", "Hôpital")
    assert drawing[-1].attrib == {"{http://www.w3.org/1999/xlink}href": "#t"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("logo.png", ""),
        ("logo.png", LOGO),
        ("logo.svg", LOGO[:-3]),
        ("logo.svg", "<svg/>"),
        ("logo.svg", LOGO.replace("<rect", '<image href="C:/Users/sam/crest.png"')),
    ],
)
def test_a_logo_that_no_page_could_show_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=r"site\.logo"):
        logo_bytes(tmp_path / name)


def luminance(colour):
    channels = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.sampled_from(["fff", "000", "ff0"]) | st.binary(min_size=3, max_size=3).map(bytes.hex))
def test_any_colour_becomes_a_legible_accent_in_both_themes(colour):
    for theme in ("light", "dark"):
        colours = palette(load_study(study(site={"colour": colour}), has_data=True), theme)
        for ground in ("paper", "wash", "accent-wash"):
            darker, lighter = sorted(luminance(colours[name]) for name in ("accent", ground))
            assert lighter / darker >= 4.5


def test_a_compiled_template_keeps_no_label_from_an_earlier_study(tmp_path):
    files = {"templates/notices.html": '{{ "race" | attribute_label }} {{ ["m"] | map("model_label") | join }}'}
    files["templates/notices.html"] += ' {{ "m" | model_label }}'
    first = edition(with_content(tmp_path, files)._context, "open")
    for label in ("Ancestry", "Heritage"):
        settings = study({"scores": "score", "label": label}, columns={"race": {"label": label}})
        relabelled = load_study(settings | {"site": {"content": str(tmp_path)}}, has_data=True)
        assert site_of(replace(first, study=relabelled)).render("notices.html", "").split() == [label] * 3
