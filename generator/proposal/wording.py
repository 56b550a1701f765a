"""A label and phrases for the outcome that read well in the report’s sentences."""

import re

from generator.io import names
from generator.proposal.outcomes import Candidate
from generator.study.schema import humanise

FILLER = re.compile(r"\b(patient|pat|pt|is|was|has|had|c|cd|code|name|desc|yn|flag|flg|ind|indicator|label|outcome)\b")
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


def outcome_wording(candidate: Candidate) -> dict[str, str]:
    """The outcome's `label`, `phrase` and `opposite`, or nothing unless every word of its name is understood."""
    words = meaningful_words(re.sub(r"(?<=[a-z])(?=\d)", " ", names.words_of(candidate.column)))
    within = ""
    if period := PERIOD.search(words):
        unit = next(filter(None, period.groups()[1:]), "d" if period[1] in USUAL_DAYS else None)
        if unit is None:
            return {}
        within = f" within {period[1]} {UNITS[unit]}{'' if period[1] == '1' else 's'}"
        words = " ".join(PERIOD.sub(" ", words).split())
    for pattern, texts in EVENTS.items():
        if re.fullmatch(pattern, words):
            # With `<30` among `>30` and `NO`, it would be untrue that the others were not readmitted.
            keys = ("label", "phrase", "opposite") if candidate.is_yes_or_no else ("label",)
            return {key: text + within for key, text in zip(keys, texts, strict=False)}
    return {"label": humanise(words) + within} if re.fullmatch("cancer|diabetes|stroke|complications?", words) else {}


def meaningful_words(words: str) -> str:
    """The words without those that a database adds to a name, such as `flag` and `cd`."""
    return " ".join(FILLER.sub(" ", words).split())
