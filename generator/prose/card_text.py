"""What the study's authors wrote for the model cards, in Markdown, under `## Headings`."""

import re
from difflib import get_close_matches
from functools import lru_cache
from html import unescape
from pathlib import Path
from typing import Any, NamedTuple

from markdown_it import MarkdownIt

from generator.problems import likely_fix, quote
from generator.prose.frameworks import frameworks
from generator.prose.markdown import read_markdown, safe_html
from generator.study.audit_settings import ALL
from generator.study.card_sections import SECTION_KEYS, SECTIONS, heading_key, section_key
from generator.study.schema import Study, bound_models

# What a stub holds. "None" and "Not applicable" are answers, though they are no evidence.
PLACEHOLDER = re.compile(
    r"[\W_]*+((to-?do|tb[acd]|fixme)(\s*[:(–—-].*)?|(?-i:TODO)\b.*|to (do|come|follow)|to be \w+ed|to be written"
    r"|pending|in (progress|preparation)|coming soon|undecided|not (provided|yet( \w+)?))?[\W_]*"
    r"|\[[^]]*]\.?|<[^>]*>\.?|([a-z ]{0,25}+:? *_{3,}+)+\W*",  # "[More Information Needed]", "<name>", "Signed: ____"
    re.IGNORECASE,
)
NOTHING = re.compile(r"(?i)\W*(none( yet)?|no|nil|nothing|nobody|n/?a|not (applicable|known|done)|unknown)\W*")
DISCLOSURES = ("funding", "regulatory status", "references", "publications")
HEADINGS_AND_TAGS = re.compile(r"<(h3|thead)>.*?</\1>|<[^>]*>", re.DOTALL)


class Part(NamedTuple):
    heading: str
    text: str
    subheadings: list[str]


def card_text(study: Study, model: str) -> dict[str, str]:
    """The Markdown of each section that was written, by its key. Any other section is under its heading as typed.

    `card.md` speaks for every model, and `models/NAME.md` replaces its sections for one.
    """
    sections: dict[str, str] = {}
    for path in _files(study):
        if _speaks_for(study, path) in ("", model):
            sections |= {_known_as(key, sections): text for key, text in _sections(path).items()}
    return sections


def card_notes(study: Study) -> list[str]:
    """What a build tells the authors: text that is not where they meant it to be, and what nobody wrote."""
    if not study.shows("model-cards"):
        return []
    written = {model: card_text(study, model) for model in study.models}
    items = [item for framework in frameworks(study) for part in framework.parts for item in part.items]
    asked_for = {heading_key(name) for item in items for name in item.stated}
    notes = [note for path in _files(study) for note in _misplaced(study, path, written, asked_for)]
    models_lacking: dict[str, list[str]] = {}
    for model, sections in written.items():
        if absent := ", ".join(key for key in SECTIONS if key not in sections):
            models_lacking.setdefault(absent, []).append(model)
    for absent, models in models_lacking.items():
        listed = ", ".join(map(quote, models))
        cards = f"The card for {listed} says" if len(models) == 1 else f"The cards for {listed} say"
        notes.append(f'{cards} "Not provided" for: {absent}. Write them in {study.site.content / "card.md"}.')
    return notes


def _known_as(heading: str, sections: dict[str, str]) -> str:
    return section_key(heading) or next((key for key in sections if heading_key(key) == heading_key(heading)), heading)


def _files(study: Study) -> list[Path]:
    shared = study.site.content.glob("[Cc][Aa][Rr][Dd].[Mm][Dd]")
    return [*sorted(shared), *sorted(study.site.content.glob("models/[!.]*.[Mm][Dd]"))]


def _speaks_for(study: Study, path: Path) -> str | None:
    """The model that a file is named for, "" for all of them, and None for none."""
    if path.parent == study.site.content:
        return ""
    alike = (name for name in study.models if name.casefold() == path.stem.casefold())
    return path.stem if path.stem in study.models else next(alike, None)


def _sections(path: Path) -> dict[str, str]:
    sections: dict[str, str] = {}
    for heading, text, _ in _parts(read_markdown(path)):
        if _is_written(text):
            key = _known_as(heading, sections)
            sections[key] = f"{sections[key]}\n\n{text}" if key in sections else text
    return sections


@lru_cache(maxsize=512)
def _is_written(text: str) -> bool:
    """Whether a reader would see more than a stub, so that a limit on the card's sections agrees with the card."""
    words = unescape(HEADINGS_AND_TAGS.sub("", safe_html(text)))
    return not all(PLACEHOLDER.fullmatch(line.strip()) for line in words.splitlines())


@lru_cache
def _parts(markdown: str) -> list[Part]:
    """Splits a file at the headings of its sections. What comes before the first is the summary."""
    lines = markdown.split("\n")
    found: dict[str, Any] = {}
    # A line of HTML would otherwise swallow the headings that follow it.
    tokens = MarkdownIt("commonmark", {"html": False}).parse(markdown, found)
    headings = [
        (int(token.tag[1]), token.map[0], token.map[1], " ".join(tokens[at + 1].content.split()).strip("*_: "))
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    # Sections are at the highest level that names one, so a file written all in `###` is read too.
    depth = max(2, min((level for level, _, _, name in headings if section_key(name)), default=2))
    starts = [(0, 0, "summary")]
    for at, (level, start, end, name) in enumerate(headings):
        is_title = at == 0 and level == 1 and not section_key(name)
        if level <= depth and name:
            starts.append((start, end, "summary" if is_title else name))
    # A link's address may be defined in another section than the one that uses it.
    addresses = {label: f"\n\n[{label}]: <{link['href']}>" for label, link in found.get("references", {}).items()}
    parts = []
    for (_, first, name), last in zip(starts, [*(start[0] for start in starts[1:]), len(lines)], strict=True):
        text = "\n".join(lines[first:last]).strip("\n").rstrip()
        text += "".join(
            line for label, line in addresses.items() if re.search(rf"(?i)\[{re.escape(label)}](?!:)", text)
        )
        inner = [inner for _, start, _, inner in headings if first <= start < last]
        # A word processor's headings arrive as plain or bold lines.
        plain = re.findall(r"(?m)^(?:\d+\. )?[*_]{0,2}([A-Z][\w -]{2,40}):?[*_]{0,2}:? *$", text)
        parts.append(Part(name, text, inner + plain))
    return parts


def _misplaced(study: Study, path: Path, written: dict[str, dict[str, str]], asked_for: set[str]) -> list[str]:
    """Notes on text that is not shown as its author meant. A heading that a framework has `asked_for` is no slip."""
    model = _speaks_for(study, path)
    if model is None:
        return [f"{path} is on no card, as no model is named {quote(path.stem)}: {likely_fix(path.stem, study.models)}"]
    cards = [written[model]] if model else written.values()
    absent = {key for key in SECTION_KEYS.values() if any(key not in card for card in cards)}
    notes = []
    for heading, text, subheadings in _parts(read_markdown(path)):
        folded = heading_key(heading)
        if not section_key(heading) and folded not in asked_for:
            near = get_close_matches(folded, SECTION_KEYS, cutoff=0.75) + [
                name for name in SECTION_KEYS if name in folded
            ]
            if meant := next((SECTION_KEYS[name] for name in near if SECTION_KEYS[name] in absent), None):
                fix = f"Did you mean `## {meant.capitalize()}`?"
                notes.append(f"{path}: {quote(heading)} is shown as a further section. {fix}")
            elif not text:
                notes.append(f"{path}: {quote(heading)} is read as a heading with nothing under it, and is not shown.")
        if re.search(r"!\[.*]|<img\b", text):
            notes.append(f"{path}: the image under {quote(heading)} is left out. Link to it instead.")
        notes += [
            f"{path}: {quote(inner)} is shown as part of {quote(heading)}. Head it with `##` to make it a section."
            for inner in subheadings
            if section_key(inner) in absent & set(SECTIONS)
        ]
    return notes


def is_denial(section: str, text: str) -> bool:
    """Whether the text says only that what the section asks for is lacking. A disclosure may well be "None"."""
    return section not in DISCLOSURES and bool(NOTHING.fullmatch(text))


def required_sections(named: list[str]) -> list[str]:
    """The keys of the sections that `policy.card_sections` names."""
    return list(dict.fromkeys(key for name in named for key in (SECTIONS if name == ALL else [str(section_key(name))])))


def unwritten_sections(study: Study) -> dict[str, list[str]]:
    """For each bound model, the required sections that are unwritten or denied. No table takes more from prose."""
    if not study.policy.card_sections:
        return {}
    required = required_sections(study.policy.card_sections)
    written = {model: card_text(study, model) for model in bound_models(study)}
    return {
        model: [key for key in required if key not in own or is_denial(key, own[key])] for model, own in written.items()
    }
