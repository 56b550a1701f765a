"""Refusing a sheet with a stray cell far from its table. The reader would set memory aside for every cell between."""

import re
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from generator.errors import InputError
from generator.io.limits import MAX_SPAN_PER_CELL, SMALL_SHEET_CELLS, check_unpacked
from generator.problems import counted, quote

BOOK, LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
STATED_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
# A cell that is only formatted closes its own tag.
FILLED_CELL = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def check_extent(file: IO[bytes], file_name: str, only: str | None) -> None:
    if not is_zipfile(file):
        return
    with ZipFile(file) as book:
        parts = book.infolist()
        check_unpacked(file_name, sum(own.file_size for own in parts), sum(own.compress_size for own in parts))
        for name, part in _sheet_parts(book):
            if only in (None, name):
                _check_sheet(book, part, name)


def _sheet_parts(book: ZipFile) -> Iterator[tuple[str, str]]:
    parts = set(book.namelist())
    if {BOOK, LINKS} <= parts:
        targets = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(book.read(LINKS))}
        for sheet in ElementTree.fromstring(book.read(BOOK)).iterfind(".//{*}sheet"):
            target = next((targets[link] for key, link in sheet.items() if key.endswith("}id")), "")
            if (part := target[1:] if target.startswith("/") else f"xl/{target}") in parts:
                yield sheet.get("name", ""), part


def _check_sheet(book: ZipFile, part: str, name: str) -> None:
    with book.open(part) as file:
        text = file.read(2**12)
        stated = STATED_CORNER.search(text)
        # The stated corner spares most sheets the search. It counts formatted cells too, so it refuses none.
        if stated and _number(stated[1]) * int(stated[2]) <= max(SMALL_SHEET_CELLS, book.getinfo(part).file_size / 8):
            return
        letters, height, filled = {b"A"}, 0, 0
        while text := text + file.read(2**22):
            whole, _, text = text.rpartition(b"<")
            if cells := FILLED_CELL.findall(whole):
                letters.update(column for column, _ in cells)
                height, filled = max(height, *(int(row) for _, row in cells)), filled + len(cells)
            text = b"<" + text if whole else b""
    last = max(letters, key=_number)
    if _number(last) * height > max(SMALL_SHEET_CELLS, MAX_SPAN_PER_CELL * filled):
        raise InputError(
            f"data.path: the sheet {quote(name)} reaches column {last.decode()} and row {height:,}, but has only "
            f"{counted(filled, 'filled cell')}. Delete the stray cells far from the table, or name another sheet in "
            "`data.sheet`."
        )


def _number(letters: bytes) -> int:
    """Column A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
