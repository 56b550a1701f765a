"""The sections that a card's authors wrote, and their places on its page."""

import re

from markupsafe import Markup

from generator.prose.card_text import card_text
from generator.prose.markdown import safe_html
from generator.study.card_sections import section_key
from generator.study.schema import Study


def card_sections(study: Study, model: str) -> dict[str, Markup]:
    return {key: safe_html(text) for key, text in card_text(study, model).items()}


def anchor(key: str) -> str:
    """A section's id on the card. A further one has a prefix, so that it cannot take an id of the card's own."""
    standard = section_key(key)
    return "-".join(re.findall(r"[^\W_]+", standard or f"further {key.casefold().replace('&', ' and ')}"))
