"""A model that was made elsewhere knows its inputs as the export has them, and not as they are tidied."""

from dataclasses import dataclass

import pandas as pd
from pandas.api.types import is_numeric_dtype

from generator.cohort.cells import as_text

# With more distinct numbers than this, a column is no list of codes, and its text is not worth the memory.
MOST_CODES = 5_000


@dataclass(frozen=True)
class Original:
    """A `typed` column is the user's own: from a DataFrame, or truths or lengths of time from a file that has types.

    Otherwise `cells` is the text of a file, as categories. It is empty wherever the tidied number says as much.
    """

    cells: pd.Series
    typed: bool

    def at(self, rows: pd.Index) -> "Original":
        return Original(self.cells.loc[rows].reset_index(drop=True), self.typed)


def original_of(cells: pd.Series, tidied: pd.Series, *, typed: bool) -> Original:
    if typed or cells.dtype.kind in "bm":
        return Original(cells, True)
    if is_numeric_dtype(tidied) and (is_numeric_dtype(cells) or tidied.nunique() > MOST_CODES):
        cells = cells[tidied.isna()]
    if cells.dtype != "str":
        # A sheet's text keeps its spaces, as a CSV file's does.
        is_text = [isinstance(cell, str) for cell in cells]
        cells = cells.astype(object).where(is_text, as_text(cells)).astype("str")
    return Original(cells.mask(cells == "").astype("category").reindex(tidied.index), typed)
