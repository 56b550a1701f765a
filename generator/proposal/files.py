"""The files that `init` writes in the working directory. None is overwritten."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from generator.io.queries import sqlite_file, url_of
from generator.io.record_files import RECORD_ENDINGS, private_places, stored_records
from generator.resources import TEMPLATES

CARD = Path("content/card.md")
IGNORE_FILE = Path(".gitignore")
TIMELINE = "timeline"
OUTPUTS = ("/site/", "/site-restricted/")


def write_files(study: Path, data: Path | str, source: str, found: Any, query: str = "") -> list[str]:
    """Writes what was `found` in the data as a study, and returns the names of the files written, that one first.

    With a `query`, `data` is an SQLite file, or else the text of `data.database`.
    """
    path, patterns = str(data), []
    if isinstance(data, Path):
        path = f"sqlite:///{_path_text(data)}" if query else _path_text(data)
        places = found.files if source == TIMELINE else [data]
        patterns = [pattern for place in places for pattern in _data_patterns(source, _location(place))]
    elif file := sqlite_file(url_of(data)):
        patterns = _data_patterns(source, _location(file))
    written = _ignore(patterns)
    written += _create(CARD, (TEMPLATES / "init/card.md").read_text("utf-8"))
    written += _create(study, _study_text(source, found, path, query))
    return written[::-1]


def is_in_working_folder(data: Path) -> bool:
    return _location(data).is_relative_to(Path.cwd().resolve())


def _path_text(data: Path) -> str:
    return (_location(data).relative_to(Path.cwd().resolve()) if is_in_working_folder(data) else data).as_posix()


def _location(data: Path) -> Path:
    """The absolute path of the data. A link counts where it lies, and not where it leads."""
    return data.resolve() if data.name in ("", "..") else data.absolute().parent.resolve() / data.name


def _study_text(source: str, found: Any, path: str, query: str) -> str:
    environment = Environment(loader=FileSystemLoader(TEMPLATES), undefined=StrictUndefined, trim_blocks=True)
    environment.filters["toml"] = _toml
    environment.filters["key"] = _key
    template = environment.get_template(f"init/{'audit' if source == 'table' else source}.toml")
    return template.render(source=source, found=found, path=path, query=query).rstrip() + "\n"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: object) -> str:
    """A value as TOML, which writes text, numbers and lists as JSON does."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(name)} = {_toml(item)}" for name, item in value.items()) + " }"
    value = _path_text(value) if isinstance(value, Path) else value
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _create(path: Path, text: str) -> list[str]:
    if os.path.lexists(path):
        return []
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8")
    return [path.as_posix()]


def _data_patterns(source: str, place: Path) -> list[str]:
    if not Path.cwd().resolve().is_relative_to(place):
        return [_literal(own.name) for own in private_places(source, place)]
    # The study's own folder cannot be ignored whole. Its files go by their endings, since a name may be a patient's.
    endings = (*RECORD_ENDINGS, *(file.suffix for file in stored_records(place)))
    return [f"*{ending}" for ending in dict.fromkeys(endings)]


def _literal(name: str) -> str:
    """A pattern that ignores this name in every subfolder, so that a copy is covered too."""
    return re.sub(r"([\\*?\[]|^[#!]| $)", r"\\\1", name)


def _ignore(data_patterns: Sequence[str]) -> list[str]:
    present = IGNORE_FILE.read_bytes().splitlines() if IGNORE_FILE.exists() else []
    patterns = map(os.fsencode, (*data_patterns, *OUTPUTS))
    added = [pattern for pattern in patterns if pattern not in present]
    if added:
        with IGNORE_FILE.open("ab") as file:
            gap = [b""] if present else []
            file.write(b"\n".join([*gap, b"# Patient data, and what is built from it", *added, b""]))
    return [IGNORE_FILE.name] if added else []
