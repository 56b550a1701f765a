"""The same text and copies on every supported pandas, with none of the caller's pandas options changed.

pandas' options would reach a user's own model too. So use `TEXT` and `matches` for "str" and `fullmatch`, pass
`observed=True` and `na=False`, and never write into a slice.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# What pandas 3 calls "str". Under that name, pandas 2 turns a missing value into the word "nan".
TEXT = pd.StringDtype("pyarrow_numpy") if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)
COPIES_ON_WRITE = not pd.__version__.startswith("2.")


def infer_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its columns of Python strings as `TEXT`, which pandas 3 does unasked and pandas 2 does not."""
    objects = [name for name, dtype in table.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
    texts = [name for name in objects if pd.api.types.infer_dtype(table[name]) == "string"]
    return table.astype(dict.fromkeys(texts, TEXT)) if texts else table


def matches(text: pd.Series, pattern: str) -> pd.Series:
    """Whether each whole value fits the pattern. pandas 2's own `fullmatch` lets "ab" fit "a|b"."""
    if text.dtype == TEXT:
        # pandas 3 first parses the pattern in Python, which takes longer than matching a short column.
        fits = pc.match_substring_regex(pa.array(text.array), f"^(?:{pattern})$").fill_null(False)
        return pd.Series(np.array(fits), text.index, name=text.name)
    return text.str.fullmatch(f"(?:{pattern})", na=False)
