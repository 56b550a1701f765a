"""Finding a source's tables in a folder or a zip, and reading their columns with the study's own reader."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from generator.cohort.clock import iso_times
from generator.cohort.rows import first_repeat
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.cells import Tidier, as_text
from generator.io.columns import Need, Use, locate
from generator.io.files import DelimitedFile, TableFile, open_file
from generator.io.record_files import records_within, stored_records
from generator.io.sheets import Sheet
from generator.io.tables import read_opened
from generator.io.typed_files import TypedFile
from generator.problems import Problems, counted, missing_file, quote, quote_some
from generator.study.data_settings import Data

TABLE_ENDING = re.compile(r"\.((csv|tsv|txt|psv)(\.gz)?|parquet|xlsx)$", re.IGNORECASE)


@dataclass(frozen=True)
class Tables:
    """These are the tables at `settings.path`, with notes on what was done to them in reading."""

    settings: Data
    notes: list[str] = field(default_factory=list)

    @property
    def root(self) -> Path:
        assert self.settings.path is not None
        if not self.settings.path.exists():
            raise InputError(f"data.path: {missing_file(self.settings.path, 'folder or file')}")
        return self.settings.path

    def files(self) -> list[TableFile]:
        """Returns every table in the folder or zip, and in folders and zips within it; or the one file named."""
        root = self.root
        if not (root.is_dir() or _is_zip(root)):
            return [root]
        files: list[TableFile] = []
        for file in stored_records(root):
            files += records_within(file) if _is_zip(file) else [file]
        return [file for file in files if TABLE_ENDING.search(file.name)]

    def find(self, name: str) -> TableFile:
        """Returns the file called `name`, whatever its ending. Of copies side by side, it takes one not gzipped."""
        files = self.files()
        found = [file for file in files if table_name(file).lower() == name.lower()]
        if not found:
            others = f"it holds {quote_some(file.name for file in files)}" if files else "it holds no table"
            raise InputError(
                f"data.path: {self.settings.path} has no table {quote(name)} (.csv, .csv.gz or .parquet); {others}. "
                "Name the folder of the whole export."
            )
        if len(folders := dict.fromkeys(str(file.parent) for file in found)) > 1:
            raise InputError(f"data.path: {quote(name)} is in {' and in '.join(folders)}. Name one export's folder.")
        if len(found) > 1:
            self.notes.append(f"Read {quote(found[0].name)}, and not {quote_some(file.name for file in found[1:])}.")
        return found[0]

    def open(self, file: TableFile, wanted: Collection[str] = ()) -> "Table":
        """Opens one table. The `wanted` column names help to tell its header from a title."""
        with _naming(file):
            return Table(file, open_file(file, self.settings, wanted, records=True), self)

    def read(
        self,
        name: str,
        columns: Mapping[str, Need],
        optional: Collection[str] = (),
        *,
        key: str | None = None,
        filled: Collection[str] = (),
    ) -> pd.DataFrame:
        return self.open(self.find(name), columns).read(columns, optional, key=key, filled=filled)


@dataclass(frozen=True)
class Table:
    """A table is one file of records whose header has been found."""

    file: TableFile
    opened: DelimitedFile | Sheet | TypedFile
    tables: Tables

    @property
    def header(self) -> list[str]:
        return self.opened.header

    def as_written(self, uses: list[Use], *, every_column: bool) -> pd.DataFrame:
        """Returns untidied cells, for a source to which their own text matters, as a time's zone does."""
        with _naming(self.file):
            raw = read_opened(self.opened, self.file, uses, every_column=every_column, records=True)
        self.tables.notes.extend(f"{self.file.name}: {note}" for note in raw.notes)
        return raw.cells

    def read(
        self,
        columns: Mapping[str, Need],
        optional: Collection[str] = (),
        *,
        key: str | None = None,
        filled: Collection[str] = (),
        words: Mapping[str, float] | None = None,
    ) -> pd.DataFrame:
        """Returns text as written for IDENTIFIER, floats for NUMBER and dates for DATE, by the row in the file.

        Names match whatever their case. An `optional` column that the file lacks is left out. `filled` columns have a
        value in every row, and the `key` a different one. `words`, in lower case, stand for numbers.
        """
        present = locate(columns, self.header)
        uses = [Use("data.path", name, need) for name, need in columns.items() if present[name] or name not in optional]
        problems, tidied = Problems(), {}
        with _naming(self.file):
            raw = read_opened(self.opened, self.file, uses, records=True)
            tidier = Tidier(self.tables.settings, raw.decimal, list(raw.notes))
            for use in uses:
                with problems.gathered():
                    tidied[use.column] = _tidy(raw.cells[use.column], use, tidier, words or {})
            problems.report()
            _check_values(tidied, key, filled)
        self.tables.notes.extend(f"{self.file.name}: {note}" for note in tidier.notes)
        return pd.DataFrame(tidied)


def table_name(file: TableFile) -> str:
    return TABLE_ENDING.sub("", file.name)


def _check_values(columns: Mapping[str, pd.Series], key: str | None, filled: Collection[str]) -> None:
    for name in filter(None, (key, *filled)):
        if len(empty := columns[name].index[columns[name].isna()]):
            raise InputError(
                f"data.path: the column {quote(name)} is empty in {counted(len(empty))} (first in row {empty[0]}). "
                "Fill them in, or remove them."
            )
    if key and not columns[key].is_unique:
        repeat = first_repeat(columns[key], columns[key].rename(key))
        raise InputError(f"data.path: {repeat}, and each should have one row. Remove the repeats.")


def _tidy(column: pd.Series, use: Use, tidier: Tidier, words: Mapping[str, float]) -> pd.Series:
    if words and use.need == Need.NUMBER and not is_numeric_dtype(column):
        text = as_text(column)
        spelt = text[text.str.lower().isin(words)].str.lower()
        numbers = tidier.tidy(text.mask(text.index.isin(spelt.index)), use)
        return numbers.fillna(spelt.map(words).astype(float))
    is_plain_date = use.need == Need.DATE and column.dtype == TEXT and not tidier.settings.missing
    if is_plain_date and (times := iso_times(column.str.removesuffix("Z"), "s")) is not None:
        return times
    return tidier.tidy(column, use)


def _is_zip(file: TableFile) -> bool:
    return file.name.lower().endswith(".zip")


@contextmanager
def _naming(file: TableFile) -> Iterator[None]:
    """Adds the file's name to problems in this block, which the reader words for a study of one table."""
    try:
        yield
    except InputError as error:
        named = (text if file.name in text else text.replace(": ", f": in {file.name}, ", 1) for text in error.problems)
        raise InputError(*named) from None
