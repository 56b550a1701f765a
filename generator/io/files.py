"""Opening a data file as far as its header. This imports no pandas, so a study's columns are checked at once."""

import csv
import gzip
import io
import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol
from xml.etree.ElementTree import ParseError

from generator.errors import InputError
from generator.io.header import SAMPLE_ROWS, RowFile, check_has_header, find_header, wanted_counts
from generator.io.limits import LONGEST_ROW, check_size, check_unpacked
from generator.io.sheets import Sheet, open_sheet
from generator.io.text import encoding_of
from generator.io.typed_files import (
    PARQUET,
    TypedFile,
    first_bytes,
    open_parquet,
    open_statistical,
    parquet_parts,
    statistical_reader,
)
from generator.problems import missing_file
from generator.values import Cell, header_key

DELIMITERS = ("\t", ";", "|", ",")
GZIP, WORKBOOK = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
UNREADABLE = (OSError, EOFError, ValueError, LookupError, zlib.error, csv.Error, zipfile.BadZipFile, ParseError)
FORMATS = "delimited text (also gzipped), xlsx, Parquet, or a Stata, SAS or SPSS file"
# Formats that are not read: how each begins, and what to do with it.
REFUSED = {
    rb"RD[ABX][23]\n|[XB]\n\x00\x00\x00[\x02\x03]|A\n[23]\n": "an R data file. In R, save the table with `write.csv`",
    rb"SQLite format 3": "an SQLite database. Read it with `data.database` and `data.query`",
    rb"(?s).{8}DUCK": "a DuckDB database. Export the table as Parquet",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "JSON or NDJSON. Save the table as CSV or Parquet",
    rb"(\xef\xbb\xbf)?\s*<(\?xml|(?i:!doctype|html|table))": "XML or HTML. Save the table as CSV or xlsx",
    rb"ARROW1|FEA1": "an Arrow or Feather file. Save the table as Parquet",
    rb"\x89HDF": "an HDF5 file. Save the table as Parquet",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code. Save the table as Parquet",
    rb"\*\*COMPRESSED\*\*": "a SAS CPORT file. Restore it with PROC CIMPORT, and name the sas7bdat file",
    rb"\x00{12}\xc2\xea\x81\x63": "a SAS catalogue of formats. Name the sas7bdat file beside it",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed with bzip2, xz, Zstandard or 7-Zip. Unpack it",
}

TableFile = Path | zipfile.Path

csv.field_size_limit(2**31 - 1)


class ReadSettings(Protocol):
    """How to read a table. A study's [data] section is one."""

    path: Path | None
    sheet: str | None
    encoding: str | None
    missing: list[Cell]

    @property
    def decimal(self) -> str | None: ...

    @property
    def dates(self) -> str | None: ...


@dataclass(frozen=True)
class DelimitedFile(RowFile):
    """A file of delimited text, whose `content` has been turned into UTF-8."""

    content: bytes
    delimiter: str
    # Whether the file's maker is known to leave out the empty cells at the end of a row.
    has_short_rows: bool = False

    def rows(self) -> Iterator[list[str]]:
        return split_rows(self.content, self.delimiter)


def open_data(settings: ReadSettings, wanted: Collection[str] = ()) -> DelimitedFile | Sheet | TypedFile:
    """Opens the table at `settings.path`, and refuses one that has no header."""
    path = settings.path
    assert path is not None
    if not (path.is_file() or parquet_parts(path)):
        raise InputError(f"data.path: {missing_file(path)}")
    opened = open_file(path, settings, wanted)
    if not isinstance(opened, TypedFile):
        with read_errors(path):
            check_has_header(opened.header, opened.body(SAMPLE_ROWS), f"data.path: {path.name}")
    return opened


def open_file(
    path: TableFile, settings: ReadSettings, wanted: Collection[str], *, records: bool = False
) -> DelimitedFile | Sheet | TypedFile:
    """Opens a file in the format that its first bytes show. `wanted` column names tell the header from a title."""
    keys = set(map(header_key, wanted))
    with read_errors(path):
        start = PARQUET if path.is_dir() else first_bytes(path)
        if start.startswith(PARQUET):
            opened: DelimitedFile | Sheet | TypedFile = open_parquet(path, records)
        elif isinstance(path, Path) and (reader := statistical_reader(start)):
            opened = open_statistical(path, reader, settings.encoding, records)
        elif start.startswith(WORKBOOK):
            opened = open_sheet(path, settings.sheet, keys)
        else:
            opened = _delimited(_utf8(path, settings.encoding, records, zipped=start.startswith(GZIP)), keys)
    if not any(opened.header):
        raise InputError(f"data.path: {path.name} is empty.")
    check_size(columns=len(opened.header))
    return opened


@contextmanager
def read_errors(path: TableFile) -> Iterator[None]:
    """Turns the failures of the libraries that read a file into an InputError that names it."""
    from pyarrow import ArrowException
    from python_calamine import CalamineError

    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"data.path: {path.name} does not fit in memory. Export fewer rows, or use Parquet.") from None
    except (*UNREADABLE, ArrowException, CalamineError) as error:
        raise InputError(f"data.path: cannot read {path.name} ({error}). It should be {FORMATS}.") from None


def split_rows(content: bytes, delimiter: str) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    return csv.reader(map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True)


def _utf8(path: TableFile, encoding: str | None, records: bool, *, zipped: bool) -> bytes:
    """The file's text. It is measured before any of it is kept, so that refusing a vast one takes no memory."""
    content = io.BytesIO()
    with path.open("rb") as stored, gzip.open(stored) if zipped else stored as file:
        _check_is_text(path, file.read(80))
        if isinstance(path, Path):
            check_unpacked(path.name, path.stat().st_size, path.stat().st_size)
        else:
            member = path.root.getinfo(path.at)
            check_unpacked(path.name, member.file_size, member.compress_size)
        file.seek(0)
        rows = 0
        while piece := file.read(LONGEST_ROW):
            ends = piece.count(b"\n") or piece.count(b"\r")
            if not ends and len(piece) == LONGEST_ROW:
                raise InputError(f"data.path: {path.name} has a row of over {LONGEST_ROW >> 20} MB, the limit.")
            rows += ends
            check_size(rows=rows - SAMPLE_ROWS, records=records)
            check_unpacked(path.name, file.tell(), stored.tell())
        file.seek(0)
        shutil.copyfileobj(file, content)
    raw = content.getvalue()
    encoding = encoding or encoding_of(raw, f"data.path: {path.name}")
    text = raw if encoding == "utf_8" else raw.decode(encoding).encode()
    if (null := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, null) + 1
        raise InputError(
            f"data.path: {path.name} is not a table that can be read, since line {line:,} holds a null byte. It should "
            f"be {FORMATS}."
        )
    return text if b"\n" in text else text.replace(b"\r", b"\n")


def _check_is_text(path: TableFile, start: bytes) -> None:
    if statistical_reader(start) or start.startswith((PARQUET, GZIP, *WORKBOOK)):
        raise InputError(f"data.path: {path.name} is compressed, and holds no plain text. Unpack it.")
    for pattern, advice in REFUSED.items():
        if re.match(pattern, start):
            raise InputError(f"data.path: {path.name} is {advice}.")


def _delimited(content: bytes, wanted: set[str]) -> DelimitedFile:
    """Chooses the delimiter that shows most of the wanted names, or else gives most rows of one width."""
    samples = {mark: list(islice(split_rows(content, mark), SAMPLE_ROWS)) for mark in (*DELIMITERS, " ")}

    def fit(delimiter: str) -> tuple[int, float]:
        rows = samples[delimiter]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        # Spaces also occur inside values, so they need a far better fit.
        regular = max(widths.values(), default=0) / (3 if delimiter == " " else 1)
        return max(wanted_counts(rows, wanted), default=0), regular

    delimiter = max(samples, key=fit)
    header, at = find_header(samples[delimiter], wanted)
    named_rows = _has_row_names(len(header), [row for row in samples[delimiter][at + 1 :] if row], content)
    return DelimitedFile(["", *header] if named_rows else header, at, content, delimiter)


def _has_row_names(width: int, rows: list[list[str]], content: bytes) -> bool:
    """Whether each row starts with a name or number that has no heading, as R's `write.table` writes it."""
    if any(len(row) != width + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    names = {row[0] for row in rows}
    return len(names) == len(rows) and (content.startswith(b'"') or all(map(str.isdigit, names)))
