"""Opening a sheet of a workbook."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from generator.errors import InputError
from generator.io.header import SAMPLE_ROWS, RowFile, find_header, wanted_counts
from generator.io.limits import MAX_SPAN_PER_CELL, SMALL_SHEET_CELLS, check_size, check_unpacked
from generator.problems import counted, likely_fix, quote, quote_some

BOOK, LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
STATED_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
# A cell that is only formatted closes its own tag.
FILLED_CELL = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


@dataclass(frozen=True)
class Sheet(RowFile):
    """A sheet that has been read whole. `others` names the workbook's other sheets that are not empty."""

    cells: list[list[Any]]
    name: str
    others: list[str]

    def rows(self) -> Iterator[list[Any]]:
        return iter(self.cells)


def open_sheet(path: Path | zipfile.Path, name: str | None, wanted: set[str]) -> Sheet:
    """Opens the named sheet, or else the one that has the wanted columns, or else the largest."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if name is not None and name not in book.sheet_names:
            raise InputError(f"data.sheet: no sheet {quote(name)}; {likely_fix(name, book.sheet_names)}")
        _check_extent(file, path.name, name)
        sheets = [
            book.get_sheet_by_name(each, load_merged_cells=True) for each in ([name] if name else book.sheet_names)
        ]
    starts = {sheet.name: sheet.to_python(nrows=SAMPLE_ROWS) for sheet in sheets}
    matches = {each: max(wanted_counts(rows, wanted), default=0) for each, rows in starts.items()}
    best = [sheet for sheet in sheets if matches[sheet.name] == max(matches.values())]
    if len(best) > 1 and any(matches.values()):
        names = quote_some(sheet.name for sheet in best)
        raise InputError(f"data.sheet: the sheets {names} each have the study's columns. Name the one to read.")
    sheet = max(best, key=lambda each: each.height * each.width)
    check_size(rows=sheet.height, columns=sheet.width)
    cells = sheet.to_python(skip_empty_area=False)
    # A cell that is merged down several rows speaks for each of them.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in cells[top + 1 : bottom + 1]:
            row[column] = cells[top][column]
    others = [each for each, rows in starts.items() if rows and each != sheet.name]
    return Sheet(*find_header(cells[:SAMPLE_ROWS], wanted), cells, sheet.name, others)


def _check_extent(file: IO[bytes], file_name: str, only: str | None) -> None:
    """Refuses a sheet with a stray cell far from its table, since every cell between would take memory."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as book:
        parts = book.infolist()
        check_unpacked(file_name, sum(own.file_size for own in parts), sum(own.compress_size for own in parts))
        for name, part in _sheet_parts(book):
            if only in (None, name):
                _check_sheet(book, part, name)


def _sheet_parts(book: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Yields the name of each sheet, with the file in the archive that holds it."""
    parts = set(book.namelist())
    if {BOOK, LINKS} <= parts:
        targets = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(book.read(LINKS))}
        for sheet in ElementTree.fromstring(book.read(BOOK)).iterfind(".//{*}sheet"):
            target = next((targets[link] for key, link in sheet.items() if key.endswith("}id")), "")
            if (part := target[1:] if target.startswith("/") else f"xl/{target}") in parts:
                yield sheet.get("name", ""), part


def _check_sheet(book: zipfile.ZipFile, part: str, name: str) -> None:
    with book.open(part) as file:
        text = file.read(2**12)
        stated = STATED_CORNER.search(text)
        # The stated corner spares most sheets the search. It counts formatted cells too, so it refuses none.
        if stated and _column_number(stated[1]) * int(stated[2]) <= max(
            SMALL_SHEET_CELLS, book.getinfo(part).file_size / 8
        ):
            return
        letters, height, filled = {b"A"}, 0, 0
        while text := text + file.read(2**22):
            whole, _, text = text.rpartition(b"<")
            if cells := FILLED_CELL.findall(whole):
                letters.update(column for column, _ in cells)
                height, filled = max(height, *(int(row) for _, row in cells)), filled + len(cells)
            text = b"<" + text if whole else b""
    last = max(letters, key=_column_number)
    if _column_number(last) * height > max(SMALL_SHEET_CELLS, MAX_SPAN_PER_CELL * filled):
        raise InputError(
            f"data.path: the sheet {quote(name)} reaches column {last.decode()} and row {height:,}, but has only "
            f"{counted(filled, 'filled cell')}. Delete the stray cells far from the table, or name another sheet in "
            "`data.sheet`."
        )


def _column_number(letters: bytes) -> int:
    """Column A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
