"""Finding the files that hold a source's records, which are read and are kept out of git."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from generator.io.files import TableFile, read_errors
from generator.sources.catalogue import SOURCES

RECORD_ENDINGS = (".csv", ".tsv", ".psv", ".txt", ".gz", ".tgz", ".tar", ".zip", ".parquet", ".xlsx")
# Hidden files, what macOS and Excel leave beside a table, and the papers that come with a download.
NOT_RECORDS = re.compile(r"\.|__MACOSX|~\$|readme|licen[cs]e|changelog|sha\d+sums", re.IGNORECASE)
# Deep enough for a download that keeps its web address as folders.
DEEPEST_FOLDER = 5


def records_within(place: TableFile, depth: int = DEEPEST_FOLDER) -> Iterator[TableFile]:
    """Yields the tables and archives in a folder or a zip, and in the folders within it."""
    with read_errors(place):
        folder = zipfile.Path(place) if isinstance(place, Path) and place.is_file() else place
        entries: list[TableFile] = sorted(folder.iterdir(), key=lambda entry: entry.name)
    for entry in entries:
        if NOT_RECORDS.match(entry.name) or _is_site(entry):
            continue
        if entry.is_dir():
            yield from records_within(entry, depth - 1) if depth else ()
        elif entry.name.lower().endswith(RECORD_ENDINGS):
            yield entry


def stored_records(path: Path) -> list[Path]:
    """Returns the files at this path that hold records, without opening any archive."""
    return [file for file in (records_within(path) if path.is_dir() else [path]) if isinstance(file, Path)]


def private_places(source: str, path: Path) -> list[Path]:
    """Returns what git must not hold. Of a folder that holds the study too, that is only the parts with records."""
    if path.is_dir() and Path.cwd().resolve().is_relative_to(path.resolve()):
        places = list(dict.fromkeys(path / file.relative_to(path).parts[0] for file in stored_records(path)))
    else:
        places = [path]
    return [*places, *SOURCES[source].rest_of_download(path)] if source in SOURCES else places


def _is_site(entry: TableFile) -> bool:
    """Returns whether this is a report that was built beside the records, since it has tables too."""
    return entry.is_dir() and all((entry / name).exists() for name in ("index.html", "manifest.json"))
