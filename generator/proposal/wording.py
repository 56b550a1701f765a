"""Names for groups and outcomes that read well in the report’s sentences."""

import re

import numpy as np
import pandas as pd

from generator.io import names
from generator.proposal.targets import Target, common_values
from generator.study.schema import humanise

SEXES = {"f": "Female", "m": "Male", "u": "Unknown", "o": "Other"}
ANSWERS = {"y": "Yes", "n": "No", "u": "Unknown"}
BAND = re.compile(r"([\[(])(\d+)(?:\.0)? ?[-–,] ?(\d+)(?:\.0)?([\])])")
FILLER = re.compile(r"\b(patient|pat|pt|is|was|has|had|c|cd|code|name|desc|yn|flag|flg|ind|indicator|label|outcome)\b")
ACRONYMS = re.compile(r"\b(imd|adi|svi|icu)\b")
PERIOD = re.compile(
    r"\b(?:within |in )?(\d+) ?(?:(d)(?:ays?)?|(h)(?:ours?|rs?)?|(m)(?:onths?|o)?|(y)(?:ears?|rs?)?)?\b"
)
UNITS = {"d": "day", "h": "hour", "m": "month", "y": "year"}
USUAL_DAYS = ("7", "14", "28", "30", "60", "90", "180", "365")
DEATH = r"(died|dead|death|deceased|expired?|mortality)"
IN_HOSPITAL = r"(in ?)?hosp(ital)?|inpatient"
READMISSION = r"(readm\w*|ra)"
# The whole of a name but its period; then its noun, what those with the outcome did, and what the others did.
EVENTS = {
    READMISSION: ("Readmission", "were readmitted", "were not readmitted"),
    f"unplanned {READMISSION}": (
        "Unplanned readmission",
        "had an unplanned readmission",
        "had no unplanned readmission",
    ),
    DEATH: ("Death", "died", "did not die"),
    f"({IN_HOSPITAL}) {DEATH}|{DEATH} ({IN_HOSPITAL})": (
        "Death in hospital",
        "died in hospital",
        "did not die in hospital",
    ),
    "sepsis|septic": ("Sepsis", "had sepsis", "did not have sepsis"),
    "aki": ("Acute kidney injury", "had acute kidney injury", "did not have acute kidney injury"),
    r"deteriorat\w+": ("Deterioration", "deteriorated", "did not deteriorate"),
    "no ?show": ("A missed appointment", "missed their appointment", "kept their appointment"),
}


def value_labels(column: pd.Series, name: str, people: np.ndarray) -> dict[str, str]:
    if column.dtype.kind == "f":
        return {}
    letters = SEXES if names.says(names.SEX, name) and column.str.lower().isin(["f", "m"]).any() else ANSWERS
    if letters is ANSWERS and not column.dropna().str.lower().isin(ANSWERS).all():
        letters = {}
    is_age = names.says(names.AGE, name)
    labels = {value: letters.get(value.lower()) or _band(value, is_age) for value in common_values(column, people)}
    return {value: label for value, label in sorted(labels.items()) if label}


def _band(value: str, is_age: bool) -> str | None:
    if not (found := BAND.fullmatch(value)):
        return None
    open_below, low, high, open_above = found[1] == "(", int(found[2]), int(found[3]), found[4] == ")"
    if not is_age:
        return f"{'Over ' * open_below}{low} to {'under ' * open_above}{high}"
    return "90 and over" if low + open_below == 90 and high >= 99 else f"{low + open_below}–{high - open_above}"


def column_label(name: str) -> str | None:
    """For a group’s column with a database’s name, such as `PATIENT_RACE` or `ADMITAGE`."""
    if names.says(names.PLAIN_AGE, name):
        label = "Age"
    elif name.isupper():
        label = humanise(ACRONYMS.sub(lambda word: word[0].upper(), _without(FILLER, names.words_of(name))))
    else:
        return None
    return label if label not in ("", humanise(name)) else None


def outcome_wording(target: Target) -> dict[str, str]:
    """Nothing, unless every word of the name is understood."""
    words = _without(FILLER, re.sub(r"(?<=[a-z])(?=\d)", " ", names.words_of(target.column)))
    within = ""
    if period := PERIOD.search(words):
        unit = next(filter(None, period.groups()[1:]), "d" if period[1] in USUAL_DAYS else None)
        if unit is None:
            return {}
        within = f" within {period[1]} {UNITS[unit]}{'s' * (period[1] != '1')}"
        words = _without(PERIOD, words)
    for pattern, texts in EVENTS.items():
        if re.fullmatch(pattern, words):
            # With `<30` among `>30` and `NO`, it would be untrue that the others were not readmitted.
            keys = ("label", "phrase", "opposite") if target.is_yes_or_no else ("label",)
            return {key: text + within for key, text in zip(keys, texts, strict=False)}
    return {"label": humanise(words) + within} if re.fullmatch("cancer|diabetes|stroke|complications?", words) else {}


def _without(pattern: re.Pattern[str], words: str) -> str:
    return " ".join(pattern.sub(" ", words).split())
