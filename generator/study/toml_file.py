"""Reading a study file as editors and word processors save it."""

import re
import tomllib
from pathlib import Path
from typing import Any

from generator.errors import InputError
from generator.io.limits import MAX_STUDY_BYTES
from generator.io.text import decoded
from generator.problems import missing_file, quote

# Straight-quoted text is matched first, so that the curly marks inside it stay.
CURLY = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*)|[“”„]([^“”"\n]*)[“”"]|[‘’]([^‘’'\n]*)[‘’']|\u00a0""")
PATH_SETTING = re.compile(r'\b(path|file|content|logo|patients|access_gap)(\s*=\s*)"([^"\n]*)"')
HINTS = {
    "Invalid value": "Text needs quotation marks, a list square brackets, and true and false small letters.",
    "Expected '='": "A setting is written `key = value`; a key with spaces or dots needs quotation marks.",
    "Expected ']'": 'A name with spaces or dots needs quotation marks, as in [groups."age band"].',
    "Cannot overwrite": "That setting is given twice.",
    "Cannot declare": "That section is given twice.",
    "Expected newline": "Write numbers like 0.25, and put text in quotation marks.",
    "Illegal character": "Close the quotation marks.",
}


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"Cannot read the study file: {missing_file(path)}")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_STUDY_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    if len(content) > MAX_STUDY_BYTES or path.suffix.lower() in (".csv", ".tsv", ".gz", ".xlsx", ".parquet"):
        raise InputError(
            f"{path} is not a study file, which is TOML of at most 1 MB. If it is data, run `clinaudit init` on it."
        )
    text = decoded(content, path)
    text = PATH_SETTING.sub(_windows_path, CURLY.sub(_straightened, re.sub("\r\n?", "\n", text)))
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(_syntax_problem(path, text, str(error))) from None


def _straightened(found: re.Match[str]) -> str:
    if found[1]:
        return found[1]
    inside = found[2] if found[2] is not None else found[3]
    return " " if inside is None else f'"{inside}"'


def _windows_path(found: re.Match[str]) -> str:
    """TOML would read the \\n of "data\\new.csv" as a line break."""
    if "\\" not in re.sub(r"\\\\|\\u[0-9a-fA-F]{4}", "", found[3]):
        return found[0]
    return found[0].replace("\\", "/")


def _syntax_problem(path: Path, text: str, error: str) -> str:
    place = re.search(r" \(at line (\d+), column \d+\)", error)
    hint = next((f" {hint}" for start, hint in HINTS.items() if error.startswith(start)), "")
    if not place:
        return f"{path} is not valid TOML: {error}. Look for a bracket or quotation mark that is not closed."
    line = text.split("\n")[int(place[1]) - 1].strip()
    return f"{path}, line {place[1]}, is not valid TOML: {quote(line)}. {error.replace(place[0], '')}.{hint}"
