"""The committee pack: two pages of summary, then the cards, set by Typst.

Text reaches Typst only as JSON, never as source. No font of the machine is used, so every build gives the same bytes.
"""

import json
import re
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

from generator.errors import InputError
from generator.pages.cards.blocks import Block, Span, blocks_of, lines_of, printable
from generator.pages.cards.figures import group_figure
from generator.pages.cards.record import ModelCard
from generator.pages.conclusions import across_models
from generator.pages.drawing import PRINT_WIDTH
from generator.pages.logo import logo_bytes
from generator.pages.look import palette
from generator.pages.policy import STATUSES, policy_lines
from generator.pages.site import Site
from generator.resources import TEMPLATES

PACK_PATH = "models/committee-pack.pdf"
SOURCES = ("main.typ", "blocks.typ", "tables.typ", "text.typ")
RUNNING = ("title", "marking", "audit", "lacking")
TYPEFACE = "Libertinus Serif"
# Latin letters and common punctuation, all of which Typst's own fonts have.
BEYOND_LATIN = re.compile("[^\x00-\u017f–—‘’“”†…−€]")


def committee_pack(site: Site, cards: list[ModelCard]) -> bytes:
    import typst

    sensitivity = group_figure(site, site.study.primary_model, "sensitivity")
    context = {"cards": cards, "findings": across_models(site.findings()), "sensitivity": sensitivity}
    context["limits"] = sorted(policy_lines(site), key=lambda line: list(STATUSES).index(line.status))
    *sheets, running = blocks_of(site.render("cards/pack.html", cards[0].path(), **context)) or [Block("")]
    if "running" not in running.style or len(running.blocks) != len(RUNNING):
        raise InputError('The template cards/pack.html must end with the section "running" of ours, as it is.')
    colours = palette(site.study)
    pack = {
        "sheets": sheets,
        "cards": [{"name": printable(site.words.model_name(card.model)), "blocks": card.blocks} for card in cards],
        **dict(zip(RUNNING, (_words(line) for line in running.blocks), strict=True)),
        "restricted": site.edition.kind == "restricted",
        "colours": colours,
    }
    text = json.dumps(pack, default=_set_fields, ensure_ascii=False)
    fonts = typst.Fonts(include_system_fonts=False, font_paths=[*site.study.site.content.glob("fonts")])
    files = {name: (TEMPLATES / "cards" / "pack" / name).read_bytes() for name in SOURCES}
    lacking = _lacking_glyphs(text, fonts)
    files["pack.json"] = text.translate({ord(letter): f"[{ord(letter):04X}]" for letter in lacking}).encode()
    charts = _charts(site, [*sheets, *(block for card in cards for block in card.blocks)], colours)
    # Numbers in place of letters would not fit a chart, so its table is printed instead.
    charts = {path: svg for path, svg in charts.items() if not lacking.intersection(svg)}
    files["extras.json"] = json.dumps({"charts": list(charts), "lacking": bool(lacking)}).encode()
    files |= {path: svg.encode() for path, svg in charts.items()}
    files["logo.json"] = _logo(site.study.site.logo, fonts)
    return _compile(files, fonts, timestamp=datetime.combine(site.edition.provenance.built_on, time(), UTC))


def _compile(files: dict[str, bytes], fonts: Any, **options: Any) -> bytes:
    import typst

    return typst.compile(files, font_paths=fonts, **options)  # type: ignore[call-overload]


def _logo(path: Path | None, fonts: Any) -> bytes:
    """As a list of byte values, since Typst takes only text from memory."""
    import typst

    values = json.dumps(list(logo_bytes(path)) if path else None).encode()
    try:
        if path:
            _compile({"main.typ": b'#image(bytes(json("logo.json")))', "logo.json": values}, fonts)
    except typst.TypstError as error:
        raise InputError(f"site.logo: {path} cannot go in the PDF: {error.message}. Save it as a PNG.") from None
    return values


def _words(block: Block) -> str:
    return " ".join(lines_of([block]))


def _set_fields(part: Block | Span) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if value}


def _charts(site: Site, blocks: list[Block], colours: dict[str, str]) -> dict[str, str]:
    """The site's own drawings, with their colours and typeface written out."""
    paths = list(dict.fromkeys(image.source.removeprefix("../") for block in blocks for image in block.find("image")))

    def for_print(tag: re.Match[str]) -> str:
        coloured = re.sub(r"var\(--([\w-]+)\)", lambda name: colours[name[1]], tag[0])
        return re.sub('font-family="[^"]*"', f'font-family="{TYPEFACE}"', coloured)

    drawings = {path: site.drawing(path, PRINT_WIDTH) for path in paths if path in site.charts}
    return {path: re.sub("<[^>]*>", for_print, printable(svg)) for path, svg in drawings.items()}


def _lacking_glyphs(text: str, fonts: Any) -> set[str]:
    """Typst would print each as an empty box, which would make two groups' names look the same."""
    import typst

    if not (letters := sorted(set(BEYOND_LATIN.findall(text)))):
        return set()
    probe = (TEMPLATES / "cards" / "pack" / "glyphs.typ").read_bytes()
    answer = typst.query(
        probe, "metadata", "value", True, font_paths=fonts, sys_inputs={"letters": json.dumps(letters)}
    )
    return set(json.loads(answer))
