"""Reading text in the encoding in which a person saved it."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from generator.errors import InputError

# With more candidates, Windows-1252 is taken for its neighbours.
NARROW = ["utf_8", "cp1252"]
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def encoding_of(content: bytes, name: str) -> str:
    """The encoding of the text, among those in which people's programs save it. `name` starts any message."""
    # A stray null among the cells, as SQL Server's bcp writes for an empty text, is no sign of a wide encoding.
    wide = bool(re.match(rb"[^\n]{0,100}\n?\0", content))
    if not wide and content.isascii():
        return "utf_8"
    # Odd-looking text must not count against UTF-8, which nothing else decodes as by chance.
    fits = from_bytes(content, cp_isolation=WIDE if wide else NARROW, threshold=float("inf"))
    best = next((fit for fit in fits if fit.encoding == "utf_8"), fits.best())
    if best is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return best.encoding


def decoded(content: bytes, path: Path) -> str:
    """The text of a file's bytes, with no byte-order mark."""
    return content.decode(encoding_of(content, str(path))).removeprefix("\ufeff")


def read_text(path: Path, largest: int | None = None) -> str:
    """Reads a file of at most `largest` bytes as text, with plain line ends."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if largest and len(content) > largest:
        raise InputError(f"{path} has {len(content):,} bytes, and the limit is {largest:,}. Link to long texts.")
    return "\n".join(decoded(content, path).splitlines())
