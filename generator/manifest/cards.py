"""What the authors wrote on a built site's model cards, from their JSON."""

import re

from pydantic import AliasPath, BaseModel, Field


class _Statement(BaseModel):
    provided: bool
    markdown: str


class _Card(BaseModel):
    name: str = Field(validation_alias=AliasPath("model", "name"))
    statements: dict[str, _Statement]


def is_card(path: str) -> bool:
    return re.fullmatch(r"models/[^./]+\.json", path) is not None


def statements_of(content: bytes) -> dict[str, dict[str, str]]:
    """The Markdown of each written section, under the name of the card's model."""
    card = _Card.model_validate_json(content)
    return {card.name: {key: one.markdown for key, one in card.statements.items() if one.provided}}
