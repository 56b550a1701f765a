"""Where a source's records lie on disk: what is read, kept out of git, and watched for changes."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from generator.study.data_file import TableFile, reading

RECORD_ENDINGS = (".csv", ".tsv", ".psv", ".txt", ".gz", ".tgz", ".tar", ".zip", ".parquet", ".xlsx")
# Hidden files, what macOS and Excel leave beside a table, and the papers that come with a download.
NOT_RECORDS = re.compile(r"\.|__MACOSX|~\$|readme|licen[cs]e|changelog|sha\d+sums", re.IGNORECASE)
# Deep enough for a download that keeps its web address as folders.
DEEPEST_FOLDER = 5
PHYSIONET_SET = re.compile(r"set-([abc])(\.tar\.gz|\.tgz|\.tar|\.zip)?")


def records_within(place: TableFile, depth: int = DEEPEST_FOLDER) -> Iterator[TableFile]:
    """The tables and archives in a folder or a zip, and in the folders within it."""
    with reading(place):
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
    """The files that hold them, with no archive opened."""
    return [file for file in (records_within(path) if path.is_dir() else [path]) if isinstance(file, Path)]


def records_beside(source: str, path: Path) -> list[Path]:
    """Where `path` is one PhysioNet set, its outcomes lie beside it, and so may the other sets."""
    path = path.resolve()
    if source != "physionet-2012" or not PHYSIONET_SET.fullmatch(path.name) or not path.exists():
        return []
    others = (entry for entry in sorted(path.parent.iterdir()) if entry != path)
    return [own for own in others if PHYSIONET_SET.fullmatch(own.name) or own.name.lower().startswith("outcomes-")]


def private_places(source: str, path: Path) -> list[Path]:
    """What git must not hold. In a folder that holds the study too, that is only the parts with records."""
    if path.is_dir() and Path.cwd().resolve().is_relative_to(path.resolve()):
        places = list(dict.fromkeys(path / file.relative_to(path).parts[0] for file in stored_records(path)))
    else:
        places = [path]
    return [*places, *records_beside(source, path)]


def _is_site(entry: TableFile) -> bool:
    """A report that was built beside the records has tables too."""
    return entry.is_dir() and all((entry / name).exists() for name in ("index.html", "manifest.json"))
