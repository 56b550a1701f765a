"""Whether the outcome is a status at the end of follow-up. No table says how far ahead its model looks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from generator.io import names
from generator.problems import quote
from generator.proposal.associations import somers_d
from generator.proposal.outcomes import Candidate, common_values
from generator.proposal.profile import TableProfile
from generator.study.checks import CHOOSE
from generator.values import match_key

LENGTH = r"\b(follow ?up|surv\w* (time|days|months|years))\b"
LAST_SEEN = r"\b(last (seen|contact|known)|follow ?up|fu|censor\w*|exit)\b"
# The usual horizons in each unit, and the longest follow-up that suggests that unit.
HORIZONS = {
    "years": (25, [1, 2, 3, 5, 10]),
    "months": (300, [6, 12, 24, 36, 60, 120]),
    "days": (np.inf, [30, 90, 180, 365, 730, 1826, 3652]),
}
FEWEST_LENGTHS = 10


def with_follow_up(
    profile: TableProfile, outcome: Candidate, start: str | None, people: np.ndarray
) -> tuple[Candidate, str]:
    """Returns the outcome with `follow_up` in its rule, if a column gives that, and what to confirm about it."""
    if profile.says(names.HORIZON, outcome.column) or "top" in outcome.rule:
        return outcome, ""
    for setting, lengths in _lengths(profile, start):
        # An event ends follow-up. Which value is the event may still be open.
        link = somers_d(lengths, outcome.labels)
        if lengths.nunique() < FEWEST_LENGTHS or lengths.min() < 0 or not (link < 0 or (outcome.is_open and link)):
            continue
        unit = setting.get("unit") or next(name for name, (longest, _) in HORIZONS.items() if lengths.max() <= longest)
        horizons = [own for own in HORIZONS[unit][1] if own <= lengths.quantile(0.9)]
        rule = outcome.rule | _competing(profile.table[outcome.column], outcome, people)
        rule["follow_up"] = setting | {"horizon": {CHOOSE: horizons}}
        doubt = (
            f"{quote(lengths.name)} was taken for the end of follow-up, so choose the horizon at which the model "
            "predicts; if everyone was followed for equally long, remove `follow_up`"
        )
        return replace(outcome, rule=rule), doubt
    return outcome, ""


def _lengths(profile: TableProfile, start: str | None) -> list[tuple[dict[str, str], pd.Series]]:
    """The settings that could give each row's length of follow-up, each with those lengths."""
    found = []
    for column in (*profile.numbers_called(names.FOLLOW_UP), *profile.numbers_called(LENGTH)):
        units = [unit for unit in HORIZONS if unit in names.words_of(str(column.name)).split()]
        if not profile.says(names.PAST, str(column.name)):
            found.append(({"column": str(column.name)} | ({"unit": units[0]} if units else {}), column))
    for end in (name for name in profile.dates if start and name != start and profile.says(LAST_SEEN, name)):
        days = (profile.dates[end] - profile.dates[start]).dt.days.astype(float).rename(end)
        found.append(({"start": str(start), "end": end, "unit": "days"}, days))
    return found


def _competing(status: pd.Series, outcome: Candidate, people: np.ndarray) -> dict[str, object]:
    """With three values or more, only the user knows whether one rules the event out or merely ends follow-up."""
    if status.nunique() < 3 or "positive" not in outcome.rule:
        return {}
    taken = [] if outcome.is_open else list(map(match_key, outcome.rule["positive"]))
    others = [value for value in common_values(status, people) if match_key(value) not in taken]
    return {"competing": {CHOOSE: sorted(others)}} if len(others) > 1 else {}
