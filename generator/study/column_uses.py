"""Which settings name columns of the data, and what each needs of its column.

This works on the settings as they were typed, so that columns can be checked even where the schema is broken.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from typing import Any

from generator.study.problems import likely_fix, quote
from generator.study.values import match_key


class Need(IntEnum):
    """Where settings share a column, the highest need decides how it is read."""

    NOTHING = 0  # the column is only described, or only filters rows
    ANYTHING = 1
    IDENTIFIER = 2
    CATEGORY = 3
    INPUT = 4  # numbers or categories, but no doubtful mixture
    DATE = 5
    NUMBER = 6


# A setting's value, each item of a list, or each key of a table names a column. `*` stands for any name.
COLUMN_SETTINGS = {
    "data.id": Need.IDENTIFIER,
    "data.patient": Need.IDENTIFIER,
    "data.not_patient": Need.NOTHING,
    "data.time": Need.DATE,
    "data.site": Need.CATEGORY,
    "data.weight": Need.NUMBER,
    "data.exclude": Need.NOTHING,
    "areas.*.code": Need.IDENTIFIER,
    "groups.*.boxes": Need.CATEGORY,
    "split.column": Need.CATEGORY,
    "models.*.scores": Need.NUMBER,
    "models.*.driver.column": Need.CATEGORY,
    "models.*.features": Need.INPUT,
    "label_choice.need": Need.NUMBER,
    "label_choice.measures": Need.NUMBER,
    "hidden_groups.columns": Need.INPUT,
    "training_data.exposure": Need.NUMBER,
    "columns": Need.NOTHING,
}
AREA_COLUMN_SETTINGS = {"columns": Need.ANYTHING, "indices.*.higher": Need.NUMBER, "indices.*.lower": Need.NUMBER}


@dataclass(frozen=True)
class Use:
    key: str
    column: str
    need: Need
    joined: bool = False  # an area table or tick boxes supply the column, so the data must not


def column_uses(settings: Mapping[str, Any]) -> list[Use]:
    uses = [Use(*found, need) for pattern, need in COLUMN_SETTINGS.items() for found in names_at(settings, pattern)]
    for name, group in sections(settings, "groups"):
        need = Need.NUMBER if group.get("bins") else Need.CATEGORY
        uses.append(Use(f"groups.{name}", name, need, joined=bool(group.get("boxes"))))
    for name, outcome in sections(settings, "outcomes"):
        need = Need.CATEGORY if outcome.get("above") is None and outcome.get("top") is None else Need.NUMBER
        uses += [Use(f"outcomes.{name}", column, need) for column in names_in(outcome.get("column") or name)]
    for name, area in sections(settings, "areas"):
        uses += [Use(f"areas.{name}", column, Need.NOTHING, joined=True) for column in joined_names(area)]
    return uses


def area_uses(name: str, area: Mapping[str, Any]) -> list[Use]:
    """The columns that the area table itself must hold, starting with its codes."""
    key = "key" if area.get("key") else "code"
    uses = [Use(f"areas.{name}.key", column, Need.IDENTIFIER) for column in names_in(area.get(key))]
    for pattern, need in AREA_COLUMN_SETTINGS.items():
        uses += [Use(*found, need) for found in names_at(area, pattern, prefix=f"areas.{name}.")]
    return uses


def joined_names(area: Mapping[str, Any]) -> list[str]:
    """What the rest of the study calls an area table's columns and indices."""
    names = [*names_in(area.get("columns")), *names_in(area.get("indices"))]
    return ["".join(names_in(area.get("prefix"))) + name for name in names]


def settings_at(settings: Any, *patterns: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The full key and the value of each setting that fits a pattern. The tables of a list share their keys."""
    tables = [table for table in (settings if isinstance(settings, list) else [settings]) if isinstance(table, Mapping)]
    for pattern, table in product(patterns, tables):
        first, _, rest = pattern.partition(".")
        for name, value in table.items():
            if first in ("*", name) and value is not None:
                yield from settings_at(value, rest, prefix=f"{prefix}{name}.") if rest else [(f"{prefix}{name}", value)]


def names_at(settings: Any, *patterns: str, prefix: str = "") -> list[tuple[str, str]]:
    """Each name that those settings hold, with its setting's key."""
    return [(key, name) for key, value in settings_at(settings, *patterns, prefix=prefix) for name in names_in(value)]


def sections(settings: Mapping[str, Any], table: str) -> list[tuple[str, Mapping[str, Any]]]:
    found = settings_at(settings, f"{table}.*")
    return [(key.removeprefix(f"{table}."), value) for key, value in found if isinstance(value, Mapping)]


def names_in(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple | Mapping) else [value]
    return [item for item in items if isinstance(item, str)]


def header_key(name: str) -> str:
    return match_key(name.replace("_", " "))


def names_match(one: str, other: str) -> bool:
    return header_key(one) == header_key(other)


def locate(names: Iterable[str], header: Sequence[str]) -> dict[str, list[int]]:
    """The positions that each name could mean: those spelt the same, or failing that the same but for case."""
    alike: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        alike.setdefault(header_key(name), []).append(position)
    near = {name: alike.get(header_key(name), []) for name in names}
    return {name: [at for at in found if header[at].strip() == name.strip()] or found for name, found in near.items()}


def column_problems(uses: Sequence[Use], header: Sequence[str]) -> list[str]:
    positions = locate((use.column for use in uses), header)
    joined = {header_key(use.column): use.column for use in uses if use.joined}
    problems = []
    for use in uses:
        found = positions[use.column]
        if header_key(use.column) in joined:
            if found and use.joined:
                fix = 'Tell the area\'s from it with a setting such as `prefix = "area_"`.'
                fix = "Give the attribute another name." if use.key.startswith("groups.") else fix
                problems.append(f"{use.key}: the data already has a column {quote(use.column)}. {fix}")
        elif not found:
            choices = [*filter(None, header), *joined.values()]
            problems.append(f"{use.key}: no column {quote(use.column)}; {likely_fix(use.column, choices)}")
        elif len(found) > 1:
            places = " and ".join(str(position + 1) for position in found)
            problems.append(f"{use.key}: columns {places} are each called {quote(use.column)}. Rename all but one.")
    return problems
