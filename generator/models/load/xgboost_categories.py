"""The categories that an XGBoost model remembers.

XGBoost 3.1 to 3.3 count a name's length in letters but store bytes. After "Māori", the names therefore run into each
other, and the end of the list is lost. What remains is put right here, and the rest is found in the data.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

LOST = "\ufffd"
FIRST_TO_COUNT_BYTES = (3, 4)


def stored_categories(saved: dict[str, Any]) -> dict[int, list[Any]]:
    """From a model's JSON: by place, each input's categories in the model's own order. A lost letter is `LOST`."""
    booster = saved["learner"]["gradient_booster"]
    columns = booster.get("gbtree", booster)["model"].get("cats", {}).get("enc", [])
    in_letters = tuple(saved["version"]) < FIRST_TO_COUNT_BYTES
    return {at: _names(own, in_letters) if "offsets" in own else own["values"] for at, own in enumerate(columns)}


def completed(order: list[Any], held: Iterable[Any]) -> list[Any] | None:
    """The order with each damaged name replaced by the held value that it must be, or None if that is in doubt."""
    if not any(isinstance(name, str) and LOST in name for name in order):
        return order
    patterns = [re.compile(re.escape(name).replace(LOST, "."), re.IGNORECASE) for name in order]
    intact = {name.casefold() for name in order}
    others = [value for value in held if isinstance(value, str) and value.casefold() not in intact]
    fits = [
        [value for value in others if pattern.fullmatch(value)] if LOST in name else []
        for name, pattern in zip(order, patterns, strict=True)
    ]
    found = [value for values in fits for value in values]
    if any(len(values) > 1 for values in fits) or len(set(found)) < len(found):
        return None
    return [values[0] if values else name for name, values in zip(order, fits, strict=True)]


def _names(column: dict[str, Any], in_letters: bool) -> list[str]:
    ends, stored = column["offsets"], bytes(byte % 256 for byte in column.get("utf8_bytes") or column.get("values", ()))
    if not in_letters:
        return [stored[start:end].decode(errors="replace") for start, end in pairwise(ends)]
    text = stored.decode(errors="ignore").ljust(max(ends, default=0), LOST)
    return [text[start:end] for start, end in pairwise(ends)]
