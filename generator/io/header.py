"""Telling a row of column names from a patient's row, whose cells would otherwise be published as names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import Any

from generator.errors import InputError
from generator.values import match_key

# A number, a date or a time, perhaps with a sign, a currency or a cap such as 90+.
FIGURE = re.compile(r"[-+<>=$€£(. ]*\d[-\d.,/:%+) ]*(e[-+]?\d+)?([ t]\d\d?:[-\d:.+ apmz]*)?")
# What may stand in any column for a value that is not there, and what pandas calls a column with no name.
GAP = re.compile(r"\W*|n/?a[nt]?|null|none|unk(nown)?|missing|not \w+|\\n|#.*|unnamed: \d+")
# So many rising numbers are no accident: they are years, doses or wavelengths.
LONG_RISE = 7


def check_has_header(header: Sequence[str], rows: Iterable[Sequence[Any]], subject: str) -> None:
    """Refuses a header in which as many cells look like the values beneath them as look like names."""
    names = [match_key(name) for name in header]
    below = [cells for row in rows if (cells := [match_key(cell) for cell in row]) != names]
    # pandas tells repeated names apart as `no`, `no.1` and `no.2`.
    names = [stem if (stem := re.sub(r"\.\d+$", "", name)) in names else name for name in names]
    series = _numbered_series(names)
    votes = Counter(
        _is_value(name, [cell for cell in column if not GAP.fullmatch(cell)])
        for name, column in zip(names, zip_longest(*below, fillvalue=""), strict=False)
        if not GAP.fullmatch(name) and name not in series
    )
    if votes[True] and votes[True] >= votes[False]:
        raise InputError(
            f"{subject} seems to have no header: its first row looks like the rows below it. Add a first row that "
            "names the columns. If there is one, give them names that differ from their values."
        )


def _is_value(name: str, cells: list[str]) -> bool | None:
    """None where the column cannot tell, as one of free text cannot."""
    if not cells:
        return None
    if name in cells:
        return True
    if sum(bool(FIGURE.fullmatch(cell)) for cell in cells) >= 0.9 * len(cells):
        return _could_be_among(name, cells) if FIGURE.fullmatch(name) else False
    if re.search(r"\d\d", name) and _shape(name) in map(_shape, cells):
        return True
    lone = sum(count == 1 for count in Counter(cells).values())
    return False if lone <= len(cells) / 20 else None


def _could_be_among(name: str, cells: list[str]) -> bool | None:
    """A gene's number is far longer than the measurements beneath it."""
    return len(_whole_part(name)) <= max(len(_whole_part(cell)) for cell in cells) + 1 or None


def _whole_part(figure: str) -> str:
    return figure.partition(".")[0]


def _shape(text: str) -> str:
    """Codes such as A1042 and B77 have one shape, and so do hashes of one length."""
    if re.fullmatch(r"[\da-f-]{8,}", text):
        return "x" * len(text)
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]", "a", text))


def _numbered_series(names: list[str]) -> list[str]:
    """The names that are numbers, if they count up as 0, 1, 2 or as years do."""
    numbers = [name for name in names if re.fullmatch(r"\d+(\.\d+)?", name)]
    steps = [float(later) - float(earlier) for earlier, later in pairwise(numbers)]
    is_regular = len(steps) >= LONG_RISE - 1 or (len(steps) > 1 and len(set(steps)) == 1)
    return numbers if is_regular and min(steps) > 0 else []
