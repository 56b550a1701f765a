"""The most that a study may hold. Each is far above real use, and is checked before any slow work."""

from generator.errors import InputError

MAX_BYTES = 4 * 1024**3
# Tables shrink some 5 to 30 times when they are compressed. Small files may shrink any amount.
MAX_SHRINKAGE = 100
SMALL_FILE_BYTES = 128 * 1024**2
LONGEST_ROW = 16 * 1024**2
MAX_ROWS = 5_000_000
# A table that a source reads holds many records for each row of the cohort.
MAX_RECORDS = 100_000_000
MAX_COLUMNS = 5_000
MAX_GROUPS = 200
MAX_ATTRIBUTES = 20
# A sheet that spans more cells than this must have one in every so many filled.
SMALL_SHEET_CELLS = 5_000_000
MAX_SPAN_PER_CELL = 20
MAX_STUDY_BYTES = 1024**2


def most_rows(records: bool) -> int:
    return MAX_RECORDS if records else MAX_ROWS


def check_size(*, rows: int = 0, columns: int = 0, records: bool = False) -> None:
    if rows > (most := most_rows(records)):
        raise InputError(f"data: the table has more than {most:,} rows, which is the limit. Audit a sample.")
    if columns > MAX_COLUMNS:
        raise InputError(
            f"data: the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Export only those needed."
        )


def check_unpacked(name: str, size: int, packed_size: int) -> None:
    """Refuses a file that is too large once it is unpacked, or that grows more than a table does."""
    if size > MAX_BYTES:
        raise InputError(f"data.path: {name} holds over {MAX_BYTES >> 30} GB of text, the limit. Use Parquet.")
    if size > max(SMALL_FILE_BYTES, MAX_SHRINKAGE * packed_size):
        raise InputError(
            f"data.path: {name} unpacks to over {MAX_SHRINKAGE} times its size, the limit. If it is a real table, "
            "unpack it, or save it as plain CSV."
        )
