"""Which settings name columns of the data, and what each needs of its column.

This works on the settings as they were typed, so that columns can be checked even where the schema is broken.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

from generator.io.columns import Need, Use, locate
from generator.values import header_key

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


# Other settings refer to these by name, so theirs is the spelling that stays.
LEADING = ("groups.", "outcomes.")


def spelt_alike(settings: Mapping[str, Any], header: Callable[[], list[str]]) -> Mapping[str, Any]:
    """`header` is asked for only if spellings differ, since the data may have both `t` and `T`."""
    names = [use.column for use in sorted(column_uses(settings), key=lambda use: not use.key.startswith(LEADING))]
    first = {header_key(name): name for name in reversed(names)}
    others = {name: kept for name in names if (kept := first[header_key(name)]) != name}
    if others:
        places = locate(names, header())
        others = {name: kept for name, kept in others.items() if places[name] == places[kept]}
        for pattern in (*COLUMN_SETTINGS, "remedies.protected"):
            settings = _respelt(settings, pattern.split("."), others)
    return settings


def _respelt(value: Any, path: list[str], names: dict[str, str]) -> Any:
    if isinstance(value, Mapping) and path:
        return {key: _respelt(own, path[1:], names) if path[0] in ("*", key) else own for key, own in value.items()}
    if isinstance(value, Mapping):
        return {key if names.get(key, key) in value else names[key]: own for key, own in value.items()}
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(names.get(name, name) for name in value))
    return names.get(value, value) if isinstance(value, str) else value
