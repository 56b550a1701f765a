"""The categories that an XGBoost model remembers.

XGBoost 3.1 to 3.3 count a name's length in letters but store bytes. After "Māori", the names therefore run into each
other, and the end of the list is lost. What remains is put right here, and the rest is found in the data.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from generator.models.load.boosters import categories_error, recorded_mapping
from generator.models.load.category_mapping import InputColumn, ValueMapping
from generator.problems import quote

LOST = "\ufffd"
FIRST_TO_COUNT_BYTES = (3, 4)


def stored_categories(saved: dict[str, Any]) -> dict[int, list[Any]]:
    """Reads each input's categories from a model's JSON, by position. A lost letter is `LOST`."""
    booster = saved["learner"]["gradient_booster"]
    columns = booster.get("gbtree", booster)["model"].get("cats", {}).get("enc", [])
    in_letters = tuple(saved["version"]) < FIRST_TO_COUNT_BYTES
    return dict(
        enumerate(_names(column, in_letters) if "offsets" in column else column["values"] for column in columns)
    )


def stored_mapping(name: str, column: InputColumn, stored: list[Any]) -> ValueMapping:
    """The mapping is closed, since XGBoost 3.2 would score a category that it never saw as the next in the alphabet."""
    if (repaired := repair_names(stored, column.listed or column.values)) is not None:
        return recorded_mapping(name, column, repaired, closed=True)
    if len(order := column.listed or column.pandas_order or []) == len(stored):
        return column.categorical(order, closed=True)
    fault = (
        f"XGBoost saved only part of the names of the categories of {quote(column.name)}, as it did before 3.4 if they "
        "had non-English letters"
    )
    raise categories_error(name, column.name, fault)


def repair_names(order: list[Any], held: Iterable[Any]) -> list[Any] | None:
    """Replaces each damaged name with the held value that it must be. Returns None if that is in doubt."""
    damaged = [index for index, name in enumerate(order) if isinstance(name, str) and LOST in name]
    if not damaged:
        return order
    intact, repaired, used = {name.casefold() for name in order}, list(order), set[str]()
    others = [value for value in held if isinstance(value, str) and value.casefold() not in intact]
    for index in damaged:
        pattern = re.compile(re.escape(order[index]).replace(LOST, "."), re.IGNORECASE)
        fits = list(filter(pattern.fullmatch, others))
        if len(fits) > 1 or not used.isdisjoint(fits):
            return None
        if fits:
            repaired[index] = fits[0]
            used.add(fits[0])
    return repaired


def _names(column: dict[str, Any], in_letters: bool) -> list[str]:
    ends, stored = column["offsets"], bytes(byte % 256 for byte in column.get("utf8_bytes") or column.get("values", ()))
    if not in_letters:
        return [stored[start:end].decode(errors="replace") for start, end in pairwise(ends)]
    text = stored.decode(errors="ignore").ljust(max(ends, default=0), LOST)
    return [text[start:end] for start, end in pairwise(ends)]
