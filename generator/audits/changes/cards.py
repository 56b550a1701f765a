"""What the authors have changed in each model's card."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from urllib.parse import unquote

from markupsafe import Markup

from generator.audits.changes.snapshot import Snapshot, shared_models
from generator.audits.changes.tables import (
    CardChange,
    ChangeKind,
    Fields,
)
from generator.prose.markdown import safe_html

BLOCK_END = re.compile(r"</(?:p|li|tr|h[23]|pre)>")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^a-z])")
STRUCK_OUT = re.compile(r"<(s|del)>.*?</\1>", re.DOTALL)
# A card's JSON keeps only the links that leave the site.
LINK = re.compile(r'<a href="((?:https?|mailto|tel):[^"]*)"[^>]*>(.*?)</a>', re.DOTALL)


def changed_cards(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    """Yields each changed section of a card. `before` and `after` hold only the sentences that differ."""
    for model in shared_models(old, new):
        about = {"model": model, "kind": ChangeKind.CARD}
        if model in old.cards and model in new.cards:
            rows = list(_changed_sections(old.cards[model], new.cards[model]))
            yield from (about | row for row in rows or [{"change": CardChange.SAME}])
        elif model in old.cards or model in new.cards:
            yield about | {"change": CardChange.UNKNOWN}


def _changed_sections(old: dict[str, str], new: dict[str, str]) -> Iterator[Fields]:
    for section in sorted(old | new):
        before, after = (_sentences(card.get(section, "")) for card in (old, new))
        edits = [edit for edit in SequenceMatcher(None, before, after).get_opcodes() if edit[0] != "equal"]
        # Text that was only laid out afresh, as a list perhaps, says what it said.
        if "".join(before).replace(" ", "") != "".join(after).replace(" ", ""):
            yield {
                "change": CardChange.ADDED if not before else CardChange.REMOVED if not after else CardChange.REWRITTEN,
                "subject": section,
                "before": " … ".join(_passage(before[start:end]) for _, start, end, _, _ in edits if start < end),
                "after": " … ".join(_passage(after[start:end]) for _, _, _, start, end in edits if start < end),
            }


def _sentences(markdown: str) -> list[str]:
    """Returns the sentences that a reader sees, with their links, however they were typed."""
    html = STRUCK_OUT.sub("", safe_html(markdown)).replace("<br>", " ")
    html = LINK.sub(lambda link: link[2] if link[1] in link[2] else f"{link[2]} ({unquote(link[1])})", html)
    blocks = (Markup(block).striptags() for block in BLOCK_END.split(html))
    return [sentence for block in blocks if block for sentence in SENTENCE_END.split(block)]


def _passage(sentences: list[str]) -> str:
    """Joins sentences, with a semicolon after each item of a list."""
    return " ".join([*(f"{text};" if text[-1].isalnum() else text for text in sentences[:-1]), sentences[-1]])
