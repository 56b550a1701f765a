"""Safe file names for users' text, such as patient ids and model names."""

import pandas as pd

from generator.dtypes import matches

PLAIN = r"[a-z0-9][a-z0-9_-]{0,39}"
# Windows refuses these, and a web server gives `index` a meaning of its own.
RESERVED = r"con|prn|aux|nul|com\d|lpt\d|index"


def file_stems(names: pd.Series) -> pd.Series:
    """Distinct names get distinct stems, even on a file system that ignores letter case."""
    stems = names.str.lower()
    plain = matches(stems, PLAIN) & ~matches(stems, RESERVED)
    if not stems.equals(names):
        plain &= ~stems.duplicated(keep=False)
    if not plain.all():
        hashes = pd.util.hash_array(names[~plain].to_numpy(dtype=object), categorize=False)
        readable = stems[~plain].str.replace(r"[^a-z0-9]+", "-", regex=True).str.strip("-").str[:24]
        coded = [f"{text or 'id'}~{code:016x}" for text, code in zip(readable, hashes, strict=True)]
        # pandas 2.2 cannot put a list in the place of every value of a column of text.
        values = stems.to_numpy(object, copy=True)
        values[~plain] = coded
        return pd.Series(values, stems.index, stems.dtype)
    return stems
