"""Keeping inputs as the export has them, since a model that was made elsewhere knows them so, and not as tidied."""

from dataclasses import dataclass

import pandas as pd
from pandas.api.types import is_numeric_dtype

from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.cells import as_text
from generator.io.numbers import is_single_precision
from generator.problems import quote

# With more distinct numbers than this, a column is no list of codes, and its text is not worth the memory.
MOST_CODES = 5_000


@dataclass(frozen=True)
class Original:
    """An input as it was before it was tidied.

    A `typed` column keeps its own type: it is from a DataFrame, or holds a file's truths, durations or single-precision
    numbers. Otherwise `cells` is a file's text, as categories, and is empty wherever the tidied number says as much.
    """

    cells: pd.Series
    typed: bool

    def at(self, rows: pd.Index) -> "Original":
        return Original(self.cells.loc[rows].reset_index(drop=True), self.typed)


def original_of(cells: pd.Series, tidied: pd.Series, codes: pd.Series | None, *, typed: bool) -> Original:
    """The original of a tidied column. Where `cells` are value labels, that is their `codes`."""
    if codes is not None:
        cells = codes.loc[cells.index]
        if is_numeric_dtype(tidied) and (as_text(tidied) != as_text(cells))[tidied.notna()].any():
            raise InputError(
                f"columns.{cells.name}.kind: the value labels of {quote(cells.name)} read as other numbers than its "
                'codes, and the model could expect either. For the codes, set `kind = "number"` there; for the labels, '
                "store them in the column."
            )
    if typed or cells.dtype.kind in "bm" or (is_single_precision(cells) and is_numeric_dtype(tidied)):
        return Original(cells, True)
    if is_numeric_dtype(tidied) and (is_numeric_dtype(cells) or tidied.nunique() > MOST_CODES):
        cells = cells[tidied.isna()]
    if cells.dtype != TEXT:
        # A sheet's text keeps its spaces, as a CSV file's does.
        is_text = [isinstance(cell, str) for cell in cells]
        cells = cells.astype(object).where(is_text, as_text(cells)).astype(TEXT)
    return Original(cells.mask(cells == "").astype("category").reindex(tidied.index), typed)
