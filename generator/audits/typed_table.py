"""Tables that may have no rows, and must still have their columns."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from generator.dtypes import TEXT


def typed_table(
    rows: Sequence[dict[str, Any]], *, text: str, counts: str = "", numbers: str = "", truths: str = ""
) -> pd.DataFrame:
    """Each keyword names the columns of one type, parted by spaces."""
    types = ((TEXT, text), (int, counts), (float, numbers), (bool, truths))
    columns = {name: kind for kind, names in types for name in names.split()}
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)
