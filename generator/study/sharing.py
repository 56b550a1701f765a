"""`extend`: a study that takes its settings from shared files, and changes some of them."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from generator.errors import InputError
from generator.io.queries import sqlite_file
from generator.problems import Problems, missing_file, quote
from generator.study.checks import ALTERNATIVES
from generator.study.databases import DATABASE, misplaced_urls
from generator.study.schema import Study
from generator.study.settings import Settings, declared_settings

EXTEND = "extend"
LONGEST_CHAIN = 100
PATHS = [pattern for pattern, marks in declared_settings(Study) if Path in marks and pattern != EXTEND]
# A section, and sets of its settings. To give one of a set puts aside what a shared file gives of the other sets.
RIVALS = {pattern: [(name,) for name in names] for pattern, names in ALTERNATIVES.items()} | {
    "data": [("path", "sheet", "encoding", "decimal"), ("database", "query")]
}


def with_shared(
    settings: Settings, folder: Path, read: Callable[[Path], Settings], within: tuple[Path, ...] = ()
) -> Settings:
    """Returns the settings laid over those that they extend, with `extend` listing every shared file, nearest first.

    `within` holds the files that led to these settings.
    """
    Problems(misplaced_urls(settings)).report()
    name = settings.get(EXTEND)
    if name is None:
        return settings
    if not isinstance(name, str | Path):
        raise InputError(f'{EXTEND}: {quote(name)} should name one file, as in `extend = "shared.toml"`.')
    file = anchored_path(Path(name), folder)
    if not file.is_file():
        raise InputError(f"{EXTEND}: {missing_file(file)}")
    if file.resolve() in [path.resolve() for path in within]:
        circle = " extends ".join(quote(path.name) for path in (*within, file))
        raise InputError(f"{EXTEND}: {circle}, which goes round in a circle. Remove `extend` from one of them.")
    if len(within) > LONGEST_CHAIN:
        raise InputError(f"{EXTEND}: more than {LONGEST_CHAIN} files extend one another. Extend the first directly.")
    shared = with_shared(read(file), file.parent, read, (*within, file))
    for pattern in PATHS:
        shared = _changed(shared, pattern.split("."), lambda text: str(anchored_path(Path(text), file.parent)))
    shared = _changed(shared, DATABASE.split("."), lambda url: anchored_url(url, file.parent))
    return _merged(shared, settings) | {EXTEND: [file, *shared.get(EXTEND, [])]}


def anchored_path(written: Path, folder: Path) -> Path:
    path = Path(str(written).strip().replace("\\", "/"))
    return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)


def anchored_url(url: str, folder: Path) -> str:
    return f"sqlite:///{anchored_path(file, folder)}" if (file := sqlite_file(url)) else url


def _changed(value: Any, keys: list[str], change: Callable[[str], str]) -> Any:
    """Returns the settings with this change made to each text at these keys."""
    if isinstance(value, Mapping) and keys:
        return {key: _changed(own, keys[1:], change) if keys[0] in ("*", key) else own for key, own in value.items()}
    return change(value) if isinstance(value, str) and not keys else value


def _merged(shared: Settings, own: Settings, section: str = "") -> dict[str, Any]:
    """Sections are merged setting by setting. Any other value, a list too, replaces the shared one."""
    merged = dict(shared)
    for pattern, rivals in RIVALS.items():
        if fnmatchcase(section, pattern) and section.count(".") == pattern.count("."):
            chosen = [names for names in rivals if own.keys() & names]
            for name in (name for names in rivals if chosen and names not in chosen for name in names):
                merged.pop(name, None)
    for name, value in own.items():
        if isinstance(value, Mapping) and isinstance(merged.get(name), Mapping):
            part = str(name).replace(".", " ")
            merged[name] = _merged(merged[name], value, f"{section}.{part}" if section else part)
        else:
            merged[name] = value
    return merged
