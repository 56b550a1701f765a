"""The errors of the TOML parser and of pydantic in plain words, each with its place, its value and the likely fix."""

import re
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from generator.core.metrics import METRICS
from generator.io.queries import SECRET_NAME
from generator.problems import likely_fix, printable, quote
from generator.study.schema import Study
from generator.study.settings import Section, declared_settings, section_in

# The start of the parser's message, and the hint that follows it.
SYNTAX_HINTS = {
    "Invalid value": "Text needs quotation marks, a list square brackets, and true and false small letters.",
    "Expected '='": "A setting is written `key = value`; a key with spaces or dots needs quotation marks.",
    "Expected ']'": 'A name with spaces or dots needs quotation marks, as in [groups."age band"].',
    "Cannot overwrite": "That setting is given twice.",
    "Cannot declare": "That section is given twice.",
    "Expected newline": "Write numbers like 0.25, and put text in quotation marks.",
    "Illegal character": "Close the quotation marks.",
}
CURLY_QUOTES = set("“”„‘’")
MAY_HOLD_PASSWORD = re.compile(rf"database\W*=|://|{SECRET_NAME.pattern}", re.IGNORECASE)
EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text in quotation marks",
    "path": "a path in quotation marks",
    "list": "a list in square brackets",
    "dict": "a section, or a table in braces",
    "model": "a section, or a table in braces",
    "date": "a date, such as 2024-06-30",
}
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
EXAMPLES = {
    "groups": "[groups.race]",
    "outcomes": "[outcomes.readmitted]",
    "models": "[models.house]",
    "code": 'code = "zip"',
    "flag": "flag = { top = 0.2 }",
    "exclude": "exclude = { ward = [11, 13] }",
    "labels": 'labels = { 1 = "Male", 2 = "Female" }',
    "pairs": 'pairs = [{ attribute = "race", group = "Black" }]',
    "rule_out_gaps": 'rule_out_gaps = [{ attribute = "race", groups = ["Black"], measures = ["sensitivity"] }]',
    "observed_to_expected": "observed_to_expected = [0.8, 1.25]",
    "calibration_slope": "calibration_slope = [0.8, 1.25]",
    "approved": 'approved = { path = "audits/2025" }',
    "outcome": 'outcome = "readmitted"',
}
SHARES = ("top", "holdout", "points", *(f"{side}_{name}" for name in METRICS for side in ("min", "max")))


def syntax_problem(path: Path, text: str, error: str) -> str:
    """Words the parser's `error` about `text`, quoting the line at fault."""
    place = re.search(r" \(at line (\d+), column (\d+)\)", error)
    if not place:
        return f"{path} is not valid TOML: {error}. Look for a bracket or quotation mark that is not closed."
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2])
    culprit, error = line[column - 1 : column], error.replace(place[0], "")
    if MAY_HOLD_PASSWORD.search(line):
        line = "…"
    if culprit in CURLY_QUOTES:
        hint = 'Type a straight quotation mark (") in place of each curly one around a value or a name.'
    elif culprit == "\xa0":
        hint = f"Type an ordinary space in place of each no-break space. The first is character {column} of the line."
    elif "\\" in line and error.startswith(("Unescaped", "Invalid hex", "Illegal character")):
        hint = "In a path, type / in place of each backslash: " + printable(line.strip().replace("\\", "/"))
    else:
        hint = next((hint for start, hint in SYNTAX_HINTS.items() if error.startswith(start)), "")
    return f"{path}, line {place[1]}, is not valid TOML: {quote(line.strip())}. {error}. {hint}".rstrip()


def schema_problems(error: ValidationError, root: type[Section] = Study) -> list[str]:
    """Words one problem for each setting, though a value that may be of several types fails once for each."""
    by_key: dict[str, list[tuple[Any, str]]] = {}
    for item in error.errors():
        key, section = _place(item["loc"], root)
        by_key.setdefault(key, []).append((item, _explained(key, section, item, root)))
    return [f"{key}: {_alternatives(found)}" for key, found in by_key.items()]


def _place(location: tuple[int | str, ...], holder: type[Section]) -> tuple[str, type[Section]]:
    """The key, without pydantic's names for the branches of a type, and the section that holds it."""
    parts, rest = [], list(map(str, location))
    while rest:
        parts.append(rest.pop(0))
        field = holder.model_fields.get(parts[-1])
        if field and rest and get_origin(field.annotation) is dict:
            parts.append(rest.pop(0))
        inner = field and section_in(field.annotation)
        if field and inner and get_origin(field.annotation) is list:
            rest = rest[1:]  # the position in a list of tables
        if not inner or not rest:
            break
        holder = inner
    return ".".join(parts), holder


def _alternatives(found: list[tuple[Any, str]]) -> str:
    kinds = {item["type"].split("_")[0] for item, _ in found}
    if {"bool", "string"} <= kinds:
        return f"{quote(found[0][0]['input'])} should be a single value: text, a number, true or false."
    if "literal" in kinds and len(kinds) > 1:
        return f"{found[0][1]} It may also be a whole number, from 1 up."
    return " ".join(dict.fromkeys(text for _, text in found[:3]))


def _explained(key: str, section: type[Section], item: Any, root: type[Section]) -> str:
    kind, value, context, name = item["type"], item["input"], item.get("ctx", {}), key.rpartition(".")[2]
    example = next((f", as in `{EXAMPLES[part]}`" for part in (name, key.split(".")[0]) if part in EXAMPLES), "")
    if kind == "extra_forbidden":
        homes = [full.replace("*", "NAME") for full, _ in declared_settings(root) if full.split(".")[-1] == name]
        known = [field.alias or own for own, field in section.model_fields.items()]
        fix = f"did you mean {' or '.join(map(quote, homes))}?" if homes else likely_fix(name, known)
        return f"no such setting; {fix}"
    if kind == "value_error":
        return f"{quote(value)} {context['error']}"
    if kind == "missing":
        return f"this is required{example}."
    if kind == "too_short":
        return f"{quote(value)} needs at least {context['min_length']}{example}."
    if kind == "literal_error":
        choices = re.findall("'(.*?)'", context["expected"])
        return f"{quote(value)} is not a choice; {likely_fix(value, choices)}"
    if name in SHARES and (percent := re.fullmatch(r"(\d\d?(\.\d+)?) ?%?", str(value))) and float(percent[1]) > 0:
        return (
            f"{quote(value)} should be a share between 0 and 1; for {percent[1]}%, write {float(percent[1]) / 100:g}."
        )
    if bound := next((bound for bound in BOUNDS if bound in context), None):
        return f"{quote(value)} should be {BOUNDS[bound]} {context[bound]:,.15g}."
    if expected := EXPECTED.get(kind.split("_")[0]):
        return f"{quote(value)} should be {expected}{example if 'section' in expected else ''}."
    return f"{quote(value)}: {item['msg']}."
