"""Files that store each column with its type: Parquet, and those of Stata, SAS and SPSS."""

import re
import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from generator.errors import InputError
from generator.io.limits import check_size, most_rows
from generator.problems import quote_some

if TYPE_CHECKING:
    import pandas as pd

PARQUET = b"PAR1"
# pyreadstat's reader for each format, and how such a file begins.
STATISTICAL_FORMATS = {
    "read_dta": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "read_sav": rb"\$FL[23]",
    "read_por": rb"(?s).{40}ASCII SPSS PORT FILE",
    "read_sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "read_xport": rb"HEADER RECORD\*{7}LIB",
}
TRANSPORT_TABLE, TRANSPORT_RECORD = b"HEADER RECORD*******MEMB", 80
# The display formats that make a number a day or a moment. pyreadstat knows only some of their widths and variants.
DAY_FORMAT = re.compile(
    r"%-?t?d.*|(DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(E|B|IS)8601DA|NLDATE|W(ORD|EEK)DAT[EX]|MONYY)[\d.]*"
)
MOMENT_FORMAT = re.compile(r"%-?t[cC].*|(DATETIME|DATEAMPM|DTDATE|MDYAMPM|(E|B|IS)8601D[TNZ]|NLDATM)[\d.]*")


@dataclass(frozen=True)
class TypedFile:
    """A table that is stored by column. `read` gives the named columns: all their rows, or only the first `rows`."""

    header: list[str]
    read: Callable[..., "pd.DataFrame"]
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    variable_labels: dict[str, str] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)  # those that `read` gives as categories, if they are `coded`

    def values(self, position: int) -> list[Any]:
        """A column's recorded cells, and its value labels."""
        name = self.header[position]
        return [*self.read([name])[name].dropna().tolist(), *self.value_labels.get(name, {}).values()]


def open_parquet(path: Path | zipfile.Path, records: bool) -> TypedFile:
    import pandas as pd
    import pyarrow as pa
    from pyarrow import dataset

    if isinstance(path, Path):
        source = _parquet_folder(path) if path.is_dir() else dataset.dataset(path)
        header = source.schema.names
    else:
        source = dataset.ParquetFileFormat().make_fragment(pa.py_buffer(path.read_bytes()))
        header = source.physical_schema.names
    check_size(rows=source.count_rows(), records=records)

    texts, coding = [], source
    if isinstance(path, Path) and path.is_file():
        texts = [own.name for own in source.schema if own.type in (pa.string(), pa.large_string())]
        coding = dataset.dataset(path, format=dataset.ParquetFileFormat(dictionary_columns=texts))

    def column(name: str, rows: int | None, is_coded: bool) -> pd.Series:
        """Reads one column at a time, so that a wide table is never held twice."""
        scanner = (coding if is_coded else source).scanner(columns={name: dataset.field(name)}, use_threads=False)
        table = scanner.head(rows) if rows else scanner.to_table()
        if pa.types.is_dictionary(kind := table[name].type):
            # Polars numbers its categories without a sign, which older versions of Arrow cannot give to pandas.
            table = table.cast(pa.schema([(name, pa.dictionary(pa.int32(), kind.value_type))]))
        return table.to_pandas(ignore_metadata=True, types_mapper={pa.int64(): pd.Int64Dtype()}.get)[name]

    def read(names: list[str], rows: int | None = None, coded: Collection[str] = ()) -> pd.DataFrame:
        return pd.DataFrame({own: column(own, rows, own in coded) for own in names}, copy=False)

    return TypedFile(header, read, texts=texts)


def parquet_parts(folder: Path) -> list[Path]:
    """The Parquet files in a folder and beneath it. Writers keep their own files under names that start `_` or `.`."""
    visible = (
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(re.match(r"[._][^=]*$", name) for name in path.relative_to(folder).parts)
    )
    return [path for path in visible if path.suffix.lower() == ".parquet" or first_bytes(path).startswith(PARQUET)]


def _parquet_folder(folder: Path) -> Any:
    import pyarrow as pa
    from pyarrow import dataset, parquet

    if any(folder.glob("_delta_log")) or any(folder.glob(".hoodie")) or any(folder.glob("metadata/*.metadata.json")):
        raise InputError(
            f"data.path: {folder.name} is a Delta, Hudi or Iceberg table, whose files also hold deleted rows. "
            "Export its current rows as Parquet."
        )
    parts = parquet_parts(folder)
    schemas = [parquet.read_schema(part).remove_metadata() for part in parts]
    # pandas stores a part's row numbers only where they have gaps.
    names = [set(schema.names) - {"__index_level_0__"} for schema in schemas]
    for part, own in zip(parts, names, strict=True):
        if odd := own ^ names[0]:
            raise InputError(
                f"data.path: {parts[0].relative_to(folder)} and {part.relative_to(folder)} are not parts of one table: "
                f"only one has {quote_some(sorted(odd))}. Name one file, or a folder that holds one table."
            )
    # A folder such as `site=007` gives a column, which is text so that the zeros stay.
    keys = {name.split("=")[0] for part in parts for name in part.relative_to(folder).parent.parts if "=" in name}
    partitions = pa.schema([(key, pa.string()) for key in sorted(keys - names[0])])
    return dataset.dataset(
        parts,
        pa.unify_schemas([*schemas, partitions], promote_options="permissive"),
        partitioning=dataset.partitioning(partitions, flavor="hive"),
        partition_base_dir=folder.as_posix(),
    )


def first_bytes(path: Path | zipfile.Path) -> bytes:
    with path.open("rb") as file:
        return file.read(80)


def statistical_reader(start: bytes) -> str | None:
    """The name of pyreadstat's reader for a file that starts with these bytes, if it has one."""
    return next((reader for reader, pattern in STATISTICAL_FORMATS.items() if re.match(pattern, start)), None)


def sas_catalogues(path: Path) -> list[Path]:
    """Where SAS keeps a table's value labels, the likelier first. They need not exist."""
    beside = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] if path.name else []
    return beside if path.suffix.lower() == ".sas7bdat" else []


def open_statistical(path: Path, reader: str, encoding: str | None, records: bool) -> TypedFile:
    if reader == "read_xport":
        _check_transport(path)
    call = partial(_pyreadstat, reader, path, encoding)
    about = call(metadataonly=True)[1]
    check_size(rows=about.number_rows or 0, records=records)
    formats = {name: own or "" for name, own in about.original_variable_types.items()}
    value_labels = about.variable_value_labels
    if catalogue := next(filter(Path.is_file, sas_catalogues(path)), None):
        listed = _pyreadstat("read_sas7bcat", catalogue, encoding)[1].value_labels
        by_format = {key.rstrip("."): labels for key, labels in listed.items()}
        keys = {name: own.rstrip("0123456789.") for name, own in formats.items()}
        value_labels = {name: by_format[key] for name, key in keys.items() if key in by_format}

    def read(names: list[str], rows: int | None = None) -> "pd.DataFrame":
        frame = call(
            usecols=names,
            row_limit=rows or most_rows(records) + 1,
            dates_as_pandas_datetime=True,
            extra_date_formats=list(filter(DAY_FORMAT.fullmatch, formats.values())),
            extra_datetime_formats=list(filter(MOMENT_FORMAT.fullmatch, formats.values())),
        )[0]
        check_size(rows=len(frame), records=records)
        single = [name for name in frame.select_dtypes("float") if about.readstat_variable_types[name] == "float"]
        return frame.astype(dict.fromkeys(single, "float32"))

    variable_labels = {name: text.strip() for name, text in about.column_names_to_labels.items() if text}
    return TypedFile(about.column_names, read, value_labels, variable_labels)


def _check_transport(path: Path) -> None:
    """A transport file states no number of rows, so a lost end or a second table would be read without complaint."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        is_one_table = content.find(TRANSPORT_TABLE) == content.rfind(TRANSPORT_TABLE)
        if len(content) % TRANSPORT_RECORD or not is_one_table:
            fault = "is cut short" if is_one_table else "holds several tables"
            raise InputError(f"data.path: {path.name} {fault}. Export it again, with one whole table.")


def _pyreadstat(reader: str, path: Path, encoding: str | None, **options: Any) -> Any:
    import pyreadstat

    if encoding and reader != "read_por":
        options["encoding"] = encoding
    try:
        return getattr(pyreadstat, reader)(path, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError, OverflowError) as error:
        raise InputError(
            f"data.path: cannot read {path.name} ({error}). Export it again or, if its text is at fault, set "
            "`data.encoding`."
        ) from None
