"""Finding the header among a file's first rows, and telling it from a patient's row, which must not be published."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, zip_longest
from typing import Any

from generator.errors import InputError
from generator.values import cell_text, header_key, match_key

SAMPLE_ROWS = 200
# A number, a date or a time, perhaps with a sign, a currency or a cap such as 90+.
FIGURE = re.compile(r"[-+<>=$€£(. ]*\d[-\d.,/:%+) ]*(e[-+]?\d+)?([ t]\d\d?:[-\d:.+ apmz]*)?")
# What may stand in any column for a value that is not there, and what pandas calls a column with no name.
GAP = re.compile(r"\W*|n/?a[nt]?|null|none|unk(nown)?|missing|not \w+|\\n|#.*|unnamed: \d+")
# So many rising numbers are no accident: they are years, doses or wavelengths.
LONG_RISE = 7


@dataclass(frozen=True)
class RowFile(ABC):
    """A table that is stored row by row. Its `header_row` counts from 0, and may lie below a title."""

    header: list[str]
    header_row: int

    @abstractmethod
    def rows(self) -> Iterator[list[Any]]:
        """Yields every row of the file, from its very first."""

    def body(self, end: int | None = None) -> Iterator[list[Any]]:
        """Yields the rows below the header, as far as the file's row `end`."""
        return islice(self.rows(), self.header_row + 1, end)

    def values(self, position: int) -> list[Any]:
        return [row[position] for row in self.body() if position < len(row)]


def filled(row: Sequence[Any]) -> list[str]:
    """The text of each cell that is not empty."""
    return [text for cell in row if (text := cell_text(cell).strip())]


def find_header(rows: list[list[Any]], wanted: set[str]) -> tuple[list[str], int]:
    """The header and its row: the first with most of the wanted names, or else the first too full to be a title."""
    if not rows:
        return [], 0
    sizes, matches = [len(filled(row)) for row in rows], wanted_counts(rows, wanted)
    full = 0.7 * max(sizes)
    at = max(range(len(rows)), key=lambda row: (matches[row], sizes[row] >= full))
    return [cell_text(cell).strip() for cell in rows[at]], at


def wanted_counts(rows: list[list[Any]], wanted: set[str]) -> list[int]:
    """How many of the wanted names each row holds."""
    texts = [set(filled(row)) for row in rows]
    keys = {text: key for text in set().union(*texts) if (key := header_key(text)) in wanted}
    return [len({keys[text] for text in row & keys.keys()}) for row in texts]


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
    """Whether a name looks like the cells below it, or None where they cannot tell, as free text cannot."""
    if not cells:
        return None
    if name in cells:
        return True
    if sum(bool(FIGURE.fullmatch(cell)) for cell in cells) >= 0.9 * len(cells):
        if not FIGURE.fullmatch(name):
            return False
        # A gene's number is far longer than the measurements beneath it.
        longest = max(len(cell.partition(".")[0]) for cell in cells)
        return True if len(name.partition(".")[0]) <= longest + 1 else None
    if re.search(r"\d\d", name) and _shape(name) in map(_shape, cells):
        return True
    lone = sum(count == 1 for count in Counter(cells).values())
    return False if lone <= len(cells) / 20 else None


def _shape(text: str) -> str:
    """The pattern of letters and digits, which A1042 and B77 share, and so do hashes of one length."""
    if re.fullmatch(r"[\da-f-]{8,}", text):
        return "x" * len(text)
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]", "a", text))


def _numbered_series(names: list[str]) -> list[str]:
    """The names that are numbers, if they count up as 0, 1, 2 or as years do."""
    numbers = [name for name in names if re.fullmatch(r"\d+(\.\d+)?", name)]
    steps = [float(later) - float(earlier) for earlier, later in pairwise(numbers)]
    is_regular = len(steps) >= LONG_RISE - 1 or (len(steps) > 1 and len(set(steps)) == 1)
    return numbers if is_regular and min(steps) > 0 else []
