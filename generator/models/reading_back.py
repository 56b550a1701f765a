"""A file's column as a supplied model's author read it: as pandas does, except where the model shows otherwise."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

# What `pandas.read_csv` takes for a missing value, even in a column of text.
BLANK_TO_PANDAS = {
    *("NA", "N/A", "n/a", "<NA>", "None", "NULL", "null", "NaN", "-NaN", "nan", "-nan"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}


def read_back(cells: pd.Series, column: pd.Series, words: Collection[str], *, is_text: bool) -> pd.Series:
    """`cells` are the text behind the tidied `column`. The model knows `words`, and with `is_text` takes text here."""
    cells = cells.cat.remove_categories(list(BLANK_TO_PANDAS.difference(words).intersection(cells.cat.categories)))
    spellings = cells.cat.categories
    if (
        is_numeric_dtype(column)
        and not is_text
        and cells.notna().all()
        and spellings.str.lower().isin(["true", "false"]).all()
    ):
        return column.astype(bool)
    parsed = np.append(pd.to_numeric(spellings, errors="coerce"), np.nan)
    numbers = pd.Series(parsed[cells.cat.codes], column.index)
    if is_numeric_dtype(column) and is_text:
        return cells.astype(object).fillna(column)
    if is_numeric_dtype(column):
        # Tidying blanks a code for "not recorded", such as -999.
        return column.fillna(numbers)
    # Codes such as 02139 are text to the cohort.
    are_codes = not (is_text or spellings.isin(words).any() or (numbers.isna() & cells.notna() & column.notna()).any())
    return numbers if are_codes else cells
