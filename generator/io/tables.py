"""From a file or a DataFrame to the columns that a study uses, with their cells still as they were written."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from generator.dtypes import infer_text, matches
from generator.errors import InputError
from generator.io.cells import as_text
from generator.io.columns import Need, Use, column_problems, index_columns, locate
from generator.io.files import DelimitedFile, ReadSettings, TableFile, open_data, read_errors, split_rows
from generator.io.header import SAMPLE_ROWS, RowFile, check_has_header, filled
from generator.io.limits import check_size
from generator.io.numbers import decimal_mark
from generator.io.sheets import Sheet
from generator.io.typed_files import TypedFile
from generator.problems import Problems, counted, quote, quote_some
from generator.values import Cell, is_among

TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
RULE = re.compile(r"[-=+]+")
# How a database's client signs off: "(400 rows affected)" in any language, or "400 rows selected."
ROW_COUNT = re.compile(r"\(\d+ \D+\)|\d+ rows? \w+\.")


@dataclass(frozen=True)
class RawTable:
    """A table's cells before they are parsed. Their index is each row's number in its source, for messages."""

    cells: pd.DataFrame
    decimal: str | None  # the decimal mark, where the source shows one
    notes: list[str]
    # For the columns of a Stata, SAS or SPSS file in which value labels have replaced them.
    codes: dict[str, pd.Series] = field(default_factory=dict)
    variable_labels: dict[str, str] = field(default_factory=dict)


def read_frame(frame: pd.DataFrame, uses: Sequence[Use], *, every_column: bool = False) -> RawTable:
    """Takes the used columns of a frame, each under the name that its use gives it."""
    check_size(rows=len(frame), columns=frame.shape[1])
    if levels := index_columns(frame):
        frame = frame.reset_index(levels)
    positions = _positions([str(name) for name in frame.columns], uses, every_column)
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    cells = pd.DataFrame({name: frame.iloc[:, at] for name, at in positions.items()}, frame.index, copy=False)
    return RawTable(cells, None, [])


def read_file(settings: ReadSettings, uses: Sequence[Use], *, every_column: bool = False) -> RawTable:
    """Reads the used columns of a file, with value labels in place of their codes."""
    assert settings.path is not None
    source = open_data(settings, [use.column for use in uses])
    raw = read_opened(source, settings.path, uses, every_column=every_column)
    if not isinstance(source, TypedFile):
        return raw
    with read_errors(settings.path):
        check_names(first_rows(source, SAMPLE_ROWS), f"data.path: {settings.path.name}")
    stored = {name: source.header[at] for name, at in _positions(source.header, uses, every_column).items()}
    keys, codes = {use.column for use in uses if use.need in (Need.IDENTIFIER, Need.DATE)}, {}
    for name, own in stored.items():
        if name not in keys and own in source.value_labels:
            codes[name] = raw.cells[name]
            raw.cells[name] = labelled(codes[name], source.value_labels[own], settings.missing)
    variable_labels = {
        name: source.variable_labels[own] for name, own in stored.items() if own in source.variable_labels
    }
    return replace(raw, codes=codes, variable_labels=variable_labels)


def first_rows(source: RowFile | TypedFile, count: int) -> pd.DataFrame:
    if isinstance(source, TypedFile):
        return source.read(source.header, count)
    rows, width = islice(source.body(), count), len(source.header)
    even = [row if len(row) == width else [*row, *[""] * width][:width] for row in rows if row]
    return pd.DataFrame(even, columns=source.header, dtype=object)


def check_names(table: pd.DataFrame, subject: str) -> None:
    """Refuses a table that was made from a file with no header, and so has its first patient as the names."""
    check_has_header([str(name) for name in table], table.head(SAMPLE_ROWS).to_numpy(object), subject)


def read_opened(
    source: RowFile | TypedFile,
    path: TableFile,
    uses: Sequence[Use],
    *,
    every_column: bool = False,
    records: bool = False,
) -> RawTable:
    positions = _positions(source.header, uses, every_column)
    with read_errors(path):
        if isinstance(source, TypedFile):
            frame = source.read(list({source.header[at]: None for at in positions.values()}))
            frame = pd.DataFrame({name: frame[source.header[at]] for name, at in positions.items()}, copy=False)
            return RawTable(infer_text(frame).set_axis(pd.RangeIndex(1, len(frame) + 1)), None, [])
        notes: list[str] = []
        cells = _regular_rows(source, positions) if isinstance(source, DelimitedFile) else None
        if cells is None:
            cells = _row_by_row(source, positions, notes)
        check_size(rows=len(cells), records=records)
        sample = [cell for row in source.body(SAMPLE_ROWS) for cell in row]
    if isinstance(source, Sheet) and source.others:
        notes.append(f"Read the sheet {quote(source.name)}, and not {quote_some(source.others)}; see `data.sheet`.")
    return RawTable(cells, decimal_mark(sample, source.delimiter if isinstance(source, DelimitedFile) else ""), notes)


def _positions(header: list[str], uses: Sequence[Use], every_column: bool) -> dict[str, int]:
    Problems(column_problems(uses, header)).report()
    names = [*(filter(None, header) if every_column else ()), *(use.column for use in uses)]
    return {name: found[0] for name, found in locate(names, header).items() if len(found) == 1}


def _regular_rows(source: DelimitedFile, positions: dict[str, int]) -> pd.DataFrame | None:
    """Reads quickly a file in which every line below the header is one whole row, and gives None for any other."""
    content, first = source.content, source.header_row + 1
    end = len(content) - len(content[-1024:]) + len(content[-1024:].rstrip(b"\r\n"))
    last_line = next(split_rows(content[content.rfind(b"\n", 0, end) + 1 : end], source.delimiter), [])
    if source.delimiter == " " or _is_footer(last_line) or f'{source.delimiter} "'.encode() in content[: 2**22]:
        return None
    names = [str(at) for at in range(len(source.header))]
    kept = sorted({names[at] for at in positions.values()})
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content)[:end],
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=first, block_size=2**23),
            pyarrow.csv.ParseOptions(delimiter=source.delimiter),
            pyarrow.csv.ConvertOptions(
                include_columns=kept,
                column_types=dict.fromkeys(kept, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != content.count(b"\n", 0, end) + 1 - first:
        return None
    cells = pd.DataFrame({name: table[names[at]].to_pandas() for name, at in positions.items()}, copy=False)
    doubtful = cells
    for name, at in positions.items():
        if doubtful.empty:
            break
        text = doubtful[name].fillna("").str.strip()
        doubtful = doubtful[text.isin(["", source.header[at]]) | matches(text, RULE.pattern)]
    return cells.set_axis(pd.RangeIndex(first + 1, first + 1 + len(cells))) if doubtful.empty else None


def _row_by_row(source: RowFile, positions: dict[str, int], notes: list[str]) -> pd.DataFrame:
    """Passes over empty rows, repeats of the header and a footer. Any other odd row is an error."""
    header, places = source.header, list(positions.values())
    width = max(at for at, name in enumerate(header) if name) + 1
    kept: dict[int, list[Any]] = {}
    ragged: dict[int, int] = {}
    footer: dict[int, str] = {}
    ordinary: set[str] = set()
    counts: list[str] = []
    repeats, signed_off = 0, False
    # A row longer than the others may have had its cells shifted, even if the last is empty.
    lengths = Counter(len(row) for row in source.body(SAMPLE_ROWS) if row)
    usual = {len(header), *(length for length, _ in lengths.most_common(1) if length >= width)}
    for number, row in enumerate(source.body(), source.header_row + 2):
        lead = next((text for cell in row if (text := str(cell).strip().lstrip("\ufeff"))), "")
        if not lead or (RULE.fullmatch(lead) and not "".join(filled(row)).strip("-=+")):
            continue
        if lead in header[:2] and filled(row)[1:] == filled(header)[1:]:
            repeats += 1
            continue
        if (lead[0] == "(" or len(row) < width) and ROW_COUNT.fullmatch(line := " ".join(filled(row))):
            counts.append(line)
            signed_off = True
            continue
        signed_off = signed_off and len(row) not in usual
        if isinstance(source, DelimitedFile):
            _check_quotes(row, number, source.delimiter, width)
            row = row + [""] * (len(header) - len(row)) if source.has_short_rows else row
        if signed_off or (lead not in ordinary and lead not in footer.values() and _is_footer(row)):
            footer[number] = lead
        elif footer:
            ordinary.update(footer.values())
            footer.clear()
        if len(row) not in usual or filled(row[len(header) :]):
            ragged[number] = len(row)
        else:
            kept[number] = [row[at] for at in places]
    for number in footer:
        kept.pop(number, None)
        ragged.pop(number, None)
    if ragged:
        number, size = next(iter(ragged.items()))
        raise InputError(
            f"data.path: row {number} has {counted(size, 'cell')}, and the header has {width} "
            f"({counted(len(ragged))} like this). Look there for a lost cell, or a delimiter in an unquoted value."
        )
    if remarks := [*counts, *footer.values()]:
        notes.append(f"Passed over {counted(len(remarks))} below the table: {quote_some(remarks, 3)}.")
    if repeats:
        notes.append(f"Passed over {counted(repeats)} repeating the header.")
    return pd.DataFrame(list(kept.values()), index=list(kept), columns=list(positions), dtype=object)


def _is_footer(row: Sequence[Any]) -> bool:
    """Whether a row is a total with gaps, or a lone remark such as "Source: ward census". A lone id is data."""
    cells = (text for cell in row if (text := str(cell).strip()))
    lead = next(cells, "")
    if TOTAL.fullmatch(lead):
        return len(filled(row)) < len(row)
    return " " in lead and next(cells, None) is None


def _check_quotes(row: list[str], number: int, delimiter: str, width: int) -> None:
    inner_lines = (line for cell in row for line in cell.splitlines()[1:])
    if "\n" in "".join(row) and any(line.count(delimiter) >= width - 1 > 0 for line in inner_lines):
        raise InputError(
            f"data.path: a quotation mark in row {number} is not closed, so it would swallow the rows after it. "
            "Close it or remove it."
        )


def labelled(codes: pd.Series, labels: Mapping[Any, str], missing: Collection[Cell]) -> pd.Series:
    """Each code's label. A code that has none stays, and so does one of `missing`, to be blanked like any other."""
    names = codes.map({code: label for code, label in labels.items() if label.strip()}).mask(is_among(codes, missing))
    return codes if names.isna().all() else as_text(names).fillna(as_text(codes))
