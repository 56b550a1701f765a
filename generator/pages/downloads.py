"""Tables as CSV files."""

import codecs
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
import pyarrow.csv

from generator.dtypes import TEXT

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = list("=+-@\t\r")
CELLS_A_PIECE = 1_000_000


def to_csv(table: pd.DataFrame) -> bytes:
    return b"".join(csv_pieces(table))


def csv_pieces(table: pd.DataFrame) -> Iterator[bytes]:
    # Without the mark, Excel reads the file in the computer's own code page, and garbles every letter beyond ASCII.
    yield codecs.BOM_UTF8
    names = _inert(pd.Series(table.columns)).tolist()
    step = max(1, CELLS_A_PIECE // max(1, len(names)))
    for start in range(0, max(1, len(table)), step):
        rows = table.iloc[start : start + step]
        columns = [pyarrow.array(_inert(rows[name]), from_pandas=True) for name in rows]
        output, options = io.BytesIO(), pyarrow.csv.WriteOptions(include_header=start == 0)
        pyarrow.csv.write_csv(pyarrow.table(columns, names=names), output, options)
        yield output.getvalue()


def _inert(column: pd.Series) -> Any:
    if pd.api.types.is_float_dtype(column):
        return column.round(12)
    if pd.api.types.is_numeric_dtype(column):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = pyarrow.array(_inert(pd.Series(column.cat.categories).astype(TEXT)), pyarrow.string())
        return labels.take(pyarrow.array(codes := column.cat.codes.to_numpy(), mask=codes < 0))
    text = column.astype(TEXT)
    # Bytes are twice as quick to cut as letters.
    starts = pyarrow.compute.binary_slice(pyarrow.array(text).cast("large_binary"), 0, 1)
    formulas = np.asarray(pyarrow.compute.is_in(starts, pyarrow.array(FORMULA_STARTS, "large_binary")))
    return text.mask(formulas, "'" + text) if formulas.any() else text
