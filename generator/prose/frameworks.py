"""The frameworks of the evidence maps, and the kinds of evidence that their items name. Both are data files."""
# ruff: noqa: RUF012

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from generator.errors import InputError
from generator.problems import likely_fix, quote
from generator.resources import CONTENT
from generator.study.loading import read_toml
from generator.study.messages import schema_problems
from generator.study.schema import Study
from generator.study.settings import Names, Section
from generator.values import Cell

Condition = Literal["trained here", "own patients", "inputs listed"]


class EvidenceSource(Section):
    label: str
    table: str
    page: str
    where: dict[str, Cell] = {}
    unless: dict[str, Cell] = {}
    known: str | None = None
    only_if: Condition | None = None
    how: str = ""


class Item(Section):
    asks: str
    ref: str = ""
    measured: Names = []
    stated: Names = []


class Part(Section):
    title: str
    items: list[Item] = Field(min_length=1)


class Framework(Section):
    title: str
    standing: str = ""
    source: str = ""
    parts: list[Part] = Field(min_length=1)


@cache
def evidence_sources() -> dict[str, EvidenceSource]:
    return {name: EvidenceSource(**fields) for name, fields in read_toml(CONTENT / "evidence-sources.toml").items()}


def frameworks(study: Study) -> list[Framework]:
    """The frameworks that come with clinaudit, then the study's own. A file replaces an earlier one of its name."""
    return list((_bundled_frameworks() | _frameworks_in(study.site.content)).values())


@cache
def _bundled_frameworks() -> dict[str, Framework]:
    return _frameworks_in(CONTENT)


def _frameworks_in(content: Path) -> dict[str, Framework]:
    return {path.name: _framework(path) for path in sorted(content.glob("evidence/[!.]*.toml"))}


def _framework(path: Path) -> Framework:
    try:
        framework = Framework.model_validate(read_toml(path))
    except ValidationError as error:
        raise InputError(*(f"{path}: {problem}" for problem in schema_problems(error, Framework))) from None
    named = dict.fromkeys(name for part in framework.parts for item in part.items for name in item.measured)
    if unknown := [name for name in named if name not in evidence_sources()]:
        fixes = {name: likely_fix(name, evidence_sources()) for name in unknown}
        raise InputError(*(f"{path}: nothing measured is called {quote(name)}; {fix}" for name, fix in fixes.items()))
    return framework
