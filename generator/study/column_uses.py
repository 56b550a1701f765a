"""The columns of the data that a study names, and what it needs of each.

This works on the settings as they were typed, so that columns can be checked even where the schema is broken.
"""

from collections.abc import Callable, Mapping
from typing import Any

from generator.io.columns import Need, Use, locate
from generator.study.schema import annotated_settings
from generator.study.settings import Settings, joined_names, names_at, names_in, sections
from generator.study.timeline import has_timeline
from generator.values import header_key

# A setting's value, each item of a list, or each key of a table names a column. [columns] is keyed by them.
COLUMN_NEEDS = annotated_settings(Need) | {"columns": Need.NOTHING}


def column_uses(settings: Settings) -> list[Use]:
    """Every use that the study makes of a column of the patients' data."""
    uses = [Use(*found, need) for pattern, need in COLUMN_NEEDS.items() for found in names_at(settings, pattern)]
    if has_timeline(settings):
        uses = [use for use in uses if not (use.key.startswith("models.") and use.key.endswith(".scores"))]
    for name, group in sections(settings, "groups"):
        need = Need.NUMBER if group.get("bins") else Need.CATEGORY
        uses.append(Use(f"groups.{name}", name, need, joined=bool(group.get("boxes"))))
    for name, outcome in sections(settings, "outcomes"):
        if outcome.get("event"):
            continue
        need = Need.CATEGORY if outcome.get("above") is None and outcome.get("top") is None else Need.NUMBER
        uses += [Use(f"outcomes.{name}", column, need) for column in names_in(outcome.get("column") or name)]
    for name, area in sections(settings, "areas"):
        uses += [Use(f"areas.{name}", column, Need.NOTHING, joined=True) for column in joined_names(area)]
    return uses


def area_uses(name: str, area: Settings) -> list[Use]:
    """The columns that the area table itself must hold, starting with its codes."""
    prefix = f"areas.{name}."
    codes = names_in(area.get("key") or area.get("code"))
    index_parts = names_at(area, "indices.*.higher", "indices.*.lower", prefix=prefix)
    return [
        *(Use(f"{prefix}key", column, Need.IDENTIFIER) for column in codes),
        *(Use(f"{prefix}columns", column, Need.ANYTHING) for column in names_in(area.get("columns"))),
        *(Use(key, column, Need.NUMBER) for key, column in index_parts),
    ]


def with_one_spelling(settings: Settings, header: Callable[[], list[str]]) -> Settings:
    """Valid settings, with each column spelt one way throughout.

    A name matches its column whatever its case and spacing. But with `[groups.race]` beside `features = ["Race"]`, the
    audit would hold the column twice, and report that the model does not use race. `header` is asked for only if
    spellings differ, since the data may have both `t` and `T`.
    """
    # Other settings refer to groups and outcomes by name, so theirs is the spelling that stays.
    uses = sorted(column_uses(settings), key=lambda use: not use.key.startswith(("groups.", "outcomes.")))
    names = [use.column for use in uses]
    first = {header_key(name): name for name in reversed(names)}
    others = {name: kept for name in names if (kept := first[header_key(name)]) != name}
    if others:
        places = locate(names, header())
        others = {name: kept for name, kept in others.items() if places[name] == places[kept]}
        for pattern in (*COLUMN_NEEDS, "remedies.protected"):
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
