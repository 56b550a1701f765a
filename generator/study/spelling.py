"""One spelling for each column, in settings that are valid.

A name matches its column whatever its case and spacing. But with `[groups.race]` beside `features = ["Race"]`, the
audit would hold the column twice, and report that the model does not use race.
"""

from collections.abc import Callable, Mapping
from typing import Any

from generator.study.column_uses import COLUMN_SETTINGS, column_uses, header_key, locate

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
