"""Putting a site on GitHub Pages or Firebase Hosting. These helpers write a host's settings, and keep the user's."""

import re
from pathlib import Path

from generator.errors import InputError

# These mean nothing to YAML, to a workflow expression or, inside double quotes, to any shell.
PLAIN_PATH = re.compile(r"[\w.][\w ./+,@-]*")


def name_within(path: Path, root: Path) -> str:
    """The path as a host file spells it."""
    path = path.resolve()
    if root not in path.parents:
        raise InputError(f"{path} is not inside {root}, where the host's settings go. Move it there.")
    name = path.relative_to(root).as_posix()
    if not PLAIN_PATH.fullmatch(name):
        raise InputError(f"`{name}` cannot go in a host's settings. Rename it, with letters, digits, spaces and `._-`.")
    return name


def existing_text(path: Path) -> str | None:
    return path.read_text("utf-8-sig", errors="surrogateescape") if path.exists() else None


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(text, "utf-8", errors="surrogateescape", newline="\n")
    draft.replace(path.resolve())


def would_overwrite(path: Path) -> InputError:
    return InputError(
        f"{path} already holds other settings, and was left as it is. "
        "To replace them, move the file away, run this again, and copy back what you need."
    )
