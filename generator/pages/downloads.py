"""Tables as CSV files."""

import codecs
import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
import pyarrow.csv

from generator.dtypes import TEXT
from generator.memory import release_files

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = pyarrow.array(list("=+-@\t\r"), "large_binary")
CELLS_A_PIECE = 1_000_000
# Arrow prepares each column again for every batch, so its default of 1,024 rows takes half as long again.
ROWS_A_BATCH = 2**14


def to_csv(table: pd.DataFrame) -> bytes:
    return b"".join(csv_pieces(table))


def csv_pieces(table: pd.DataFrame) -> Iterator[bytes]:
    # Without the mark, Excel reads the file in the computer's own code page, and garbles every letter beyond ASCII.
    yield codecs.BOM_UTF8
    names = _inert(pyarrow.array(table.columns.tolist(), "large_string")).to_pylist()
    columns, step = [column.array for _, column in table.items()], max(1, CELLS_A_PIECE // max(1, len(names)))
    for start in range(0, max(1, len(table)), step):
        # Rounding copies a column, so a long table is converted a piece at a time.
        pieces = columns if len(table) <= step else [column[start : start + step] for column in columns]
        cells = pyarrow.table([_cells(piece) for piece in pieces], names=names)
        output, options = io.BytesIO(), pyarrow.csv.WriteOptions(include_header=start == 0, batch_size=ROWS_A_BATCH)
        pyarrow.csv.write_csv(cells, output, options)
        yield output.getvalue()
        release_files()


def _cells(column: pd.api.extensions.ExtensionArray) -> pyarrow.Array:
    if isinstance(column, pd.Categorical):
        labels = _cells(column.categories.astype(TEXT).array)
        return pyarrow.DictionaryArray.from_arrays(column.codes, labels, mask=column.codes < 0)
    if column.dtype.kind == "f":
        return pyarrow.array(column.to_numpy(na_value=np.nan).round(12), from_pandas=True)
    if column.dtype.kind in "biu":
        return pyarrow.array(column, from_pandas=True)
    text = column if column.dtype == TEXT else pd.Series(column).astype(TEXT).array
    return _inert(pyarrow.chunked_array(pyarrow.array(text)).combine_chunks())


def _inert(text: pyarrow.Array) -> pyarrow.Array:
    # Bytes are twice as quick to cut as letters.
    starts = pyarrow.compute.binary_slice(text.view("large_binary"), 0, 1)
    formulas = pyarrow.compute.is_in(starts, FORMULA_STARTS)
    if not formulas.true_count:
        return text
    return pyarrow.compute.if_else(formulas, pyarrow.compute.utf8_replace_slice(text, 0, 0, "'"), text)
