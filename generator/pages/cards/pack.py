"""The committee pack: a page that stands alone, a page to sign, what is concluded of each model, and the record.

Text reaches Typst only as JSON, never as source. No font of the machine is used, so every build gives the same bytes.

The first page names every problem, and leaves the things to watch to the cards if it is short of room. The second has a
line on which to write the site's digest, which the PDF cannot hold because the digest covers the PDF.
"""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

import typst
from markupsafe import escape

from generator.audits.changes.tables import ChangeKind
from generator.audits.policy import Status
from generator.errors import InputError
from generator.pages.answers import Standing
from generator.pages.cards import conclusions
from generator.pages.cards.card import ModelCard
from generator.pages.cards.parts import Chart, Fact, Part, Section, Statement, Table
from generator.pages.changes import by_models, change_lines, changes_summary
from generator.pages.conclusions import across_models
from generator.pages.drawing import chart_data, svg_path
from generator.pages.logo import logo_bytes
from generator.pages.look import palette
from generator.pages.plain_text import plain_text
from generator.pages.policy import policy_summary
from generator.pages.site import Site
from generator.prose.blocks import Span, blocks_of, printable
from generator.resources import TEMPLATES
from generator.study.card_sections import SECTIONS

PACK_PATH = "models/committee-pack.pdf"
SOURCES = TEMPLATES / "cards" / "pack"
TYPEFACE = "Libertinus Serif"
LONGEST_QUOTATION = 170
# The page that is signed tells so many changes of each kind, and none of those that only repeat another.
MOST_CHANGES = {
    ChangeKind.CONCLUSIONS: 1,
    ChangeKind.CONCLUSION: 6,
    ChangeKind.MODEL: 3,
    ChangeKind.FLAG: 4,
    ChangeKind.CARD: 4,
    ChangeKind.COHORT: 8,
    ChangeKind.LIMIT: 3,
    ChangeKind.SETTING: 4,
    ChangeKind.AUDIT: 1,
}
OF_RECORD = ("developer", "version", "sign-off")
UNTOLD = ("same", "same_file", "same_results", "flagged", "cases", "found", "remains", "withheld")
# Latin letters and common punctuation, all of which Typst's own fonts have.
BEYOND_LATIN = re.compile("[^\x00-\u017f–—‘’“”†…−€]")


class Encoder(json.JSONEncoder):
    """This encoder writes a card's parts, and notes the charts that it meets."""

    def __init__(self) -> None:
        super().__init__(ensure_ascii=False)
        self.charts: dict[str, dict[str, Any]] = {}

    def default(self, part: Any) -> dict[str, Any]:
        fields = {name: printable(value) if isinstance(value, str) else value for name, value in vars(part).items()}
        fields["kind"] = getattr(part, "kind", "")
        match part:
            case Span():
                return {name: value for name, value in fields.items() if value}
            case Statement():
                return fields | {"html": None, "blocks": blocks_of(part.html)}
            case Chart(anchor="importance"):
                return fields | {"kind": "ranking", "figure": part.figure.table.rows}
            case Chart():
                data = chart_data(part.figure)
                self.charts[svg_path(data)] = data
                return fields | {"figure": svg_path(data), "table": part.table}
            case Table():
                return fields | {"bands": list(part.bands.items())}
        return fields


def committee_pack(site: Site, cards: list[ModelCard]) -> bytes:
    colours, encoder = palette(site.study), Encoder()
    shared = _shared_sections(cards)
    told_once = [part for section in shared for part in section.parts]
    pack = _summary(site, cards) | {"cards": [_card(card, told_once) for card in cards], "shared": shared}
    text = encoder.encode(pack | {"colours": colours})
    fonts = typst.Fonts(include_system_fonts=False, font_paths=[*site.study.site.content.glob("fonts")])
    lacking = _lacking_glyphs(text, fonts)
    drawings = {path: _for_typst(svg, colours) for path, svg in site.drawn(encoder.charts).items()}
    # Numbers in place of letters would not fit a chart, so its table is printed instead.
    charts = {path: svg.encode() for path, svg in drawings.items() if not lacking.intersection(svg)}
    files = {path.name: path.read_bytes() for path in SOURCES.glob("*.typ")} | charts
    files["pack.json"] = text.translate({ord(letter): f"[{ord(letter):04X}]" for letter in lacking}).encode()
    files["extras.json"] = json.dumps({"charts": list(charts), "lacking": bool(lacking)}).encode()
    files["logo.json"] = _logo(site.study.site.logo, fonts)
    timestamp = datetime.combine(site.edition.provenance.built_on, time(), UTC)
    return typst.compile(files, font_paths=fonts, timestamp=timestamp)  # type: ignore[call-overload]


def _summary(site: Site, cards: list[ModelCard]) -> dict[str, Any]:
    say, findings = site.sentences("cards"), across_models(site.findings())
    unmet: dict[str, list[str]] = {}
    for line in (line for card in cards for line in card.limits if line.status == Status.NOT_MET):
        unmet.setdefault(f"The limit “{line.limit}”", []).append(line.model)
    standings = Counter(card.answers.standing for card in cards)
    unwritten = [key for key in SECTIONS if any(key in card.not_provided for card in cards)]
    asked = (
        say.decide(cards),
        say.weigh(cards, any(card.score.problems for card in cards), uncleared=standings[Standing.CLEAR] < len(cards)),
        say.unwritten_cards(unwritten, alike=all(card.not_provided == unwritten for card in cards)),
    )
    sentences = ("title", "date", "marking", "audit", "lacking_glyphs", "hashes_note", "scorecard_note")
    return {name: plain_text(getattr(say, name)()) for name in sentences} | {
        "restricted": site.edition.kind == "restricted",
        "notices": cards[0].notices,
        "opening": plain_text(site.sentences("conclusions").opening([card.score for card in cards], standings)),
        "scope": plain_text(say.scope(cards)),
        "findings": [
            (
                conclusions.finding(site, line),
                plain_text(say.of_models([line.model, *line.other_models])),
                bool(line.other_models),
            )
            for line in findings
        ],
        "limits": policy_summary(site) or plain_text(say.no_limits()),
        "unmet": [(limit, plain_text(say.of_models(models))) for limit, models in unmet.items()],
        "asked": [*filter(None, map(plain_text, asked))],
        "changes": changes_summary(site),
        "change_lines": _changes(site),
        "hashes": [site.edition.provenance.cohort_sha256, site.edition.provenance.settings_sha256],
    }


def _changes(site: Site) -> list[tuple[str, str]]:
    """Returns each change that bears on a signature, once, with the models that it is true of."""
    say, told = site.sentences("cards"), []
    lines = [line for line in change_lines(site, longest=LONGEST_QUOTATION) if line.change not in UNTOLD]
    for kind, most in MOST_CHANGES.items():
        own = by_models([line for line in lines if line.kind == kind])
        found = [(line.text, plain_text(say.of_models(models))) for models, alike in own.items() for line in alike]
        told += found[:most] + ([(plain_text(say.more_changes(len(found) - most)), "")] if found[most:] else [])
    return told


def _shared_sections(cards: list[ModelCard]) -> list[Section]:
    """Returns the parts that every one of several cards has alike, and that are not on a label."""
    everywhere = [[part for section in card.sections for part in section.parts] for card in cards]
    alike = [part for part in everywhere[0] if all(part in others for others in everywhere)] if cards[1:] else []
    return _only(cards[0].sections, [part for part in alike if not _is_among(part, _label(cards[0], alike))])


def _card(card: ModelCard, told_once: list[Part]) -> dict[str, Any]:
    parts = [part for section in card.sections for part in section.parts]
    label = _label(card, told_once)
    own = [part for part in parts if part not in told_once and not _is_among(part, label)]
    return {
        "name": plain_text(escape(card.name)),
        "label": plain_text(escape(card.site.study.model_label(card.model))),
        "predicts": plain_text(card.say.predicts(card)),
        "standing": card.standing,
        "answer": card.answer,
        "groups": [conclusions.mark(card.site, line.row.answer) for line in card.answers.worst_first],
        "groups_clear": plain_text(card.say.groups_clear(card.answers)),
        "limits": [line.status for line in card.limits],
        "hash": card.site.edition.provenance.models[card.model].sha256[:12],
        "facts": label,
        "note": plain_text(card.say.label_note(card)),
        "hundreds": card.hundreds,
        "found": plain_text(card.say.cases_found(card.hundreds[0].filled, card.answers.measures["flag_rate"].estimate)),
        "key_figures": card.key_figures,
        "conclusions": card.conclusions,
        "sections": _only(card.sections, own),
    }


def _label(card: ModelCard, shared: list[Part]) -> list[Fact | Statement]:
    """Returns a card's label, without those facts of record that are the same on every card."""
    return [part for part in card.label if not (part.anchor in OF_RECORD and part in shared)]


def _is_among(part: Part, label: list[Fact | Statement]) -> bool:
    return isinstance(part, Fact | Statement) and any(replace(own, anchor=part.anchor) == part for own in label)


def _only(sections: list[Section], parts: list[Part]) -> list[Section]:
    kept = [replace(section, parts=[part for part in section.parts if part in parts]) for section in sections]
    return [section for section in kept if section.parts]


def _logo(path: Path | None, fonts: typst.Fonts) -> bytes:
    """Returns the logo as a list of byte values, since Typst takes only text from memory."""
    if not path:
        return b"null"
    values = json.dumps(list(logo_bytes(path))).encode()
    trial = {"main.typ": b'#image(bytes(json("logo.json")))', "logo.json": values}
    try:
        typst.compile(trial, font_paths=fonts)  # type: ignore[call-overload]
    except typst.TypstError as error:
        raise InputError(f"site.logo: {path} cannot go in the PDF: {error.message}. Save it as a PNG.") from None
    return values


def _for_typst(svg: str, colours: dict[str, str]) -> str:
    """Returns a drawing with its colours and typeface written out."""

    def written_out(tag: re.Match[str]) -> str:
        coloured = re.sub(r"var\(--([\w-]+)\)", lambda name: colours[name[1]], tag[0])
        return re.sub('font-family="[^"]*"', f'font-family="{TYPEFACE}"', coloured)

    return re.sub("<[^>]*>", written_out, printable(svg))


def _lacking_glyphs(text: str, fonts: typst.Fonts) -> set[str]:
    """Typst would print each as an empty box, which would make two groups' names look the same."""
    if not (letters := sorted(set(BEYOND_LATIN.findall(text)))):
        return set()
    probe, inputs = (SOURCES / "glyphs.typ").read_bytes(), {"letters": json.dumps(letters)}
    return set(json.loads(typst.query(probe, "metadata", "value", True, font_paths=fonts, sys_inputs=inputs)))
