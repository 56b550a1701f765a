"""Which column holds the outcome, which of its values count, and how the report should word it."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.outcomes import BLANK, UNKNOWN, is_yes_or_no, label_outcome
from generator.errors import InputError
from generator.io import names
from generator.problems import quote, quote_some
from generator.proposal.associations import DERIVED_D, MOST_LEVELS, adjusted_r2, risk_scale, somers_d
from generator.proposal.profile import TableProfile
from generator.study.checks import CHOOSE
from generator.study.data_settings import Outcome
from generator.study.schema import humanise
from generator.values import NO, YES, cell_text, is_among, match_key

MOST_GRADES = 5
MOST_CANDIDATES = 12
# A value that fewer people carry is never written into the study file.
FEWEST_PEOPLE = 11
# Points for each sign of being the outcome. A column is chosen with ENOUGH of them, and a LEAD over the next.
ENOUGH, LEAD = 4, 2
NAME_POINTS = {names.LABEL: 6, names.EVENT: 4, names.RESULT: 3, names.AMOUNT: 2, names.CONDITION: 1}
NAMED_ELSEWHERE, HINT = 3, 2
# Pairs of values that say it only together, the outcome first.
OPPOSITES = (("m", "b"), ("d", "a"), ("s", "n"), ("j", "n"), ("o", "n"), ("pos", "neg"), ("+", "-"), ("1", "-1"))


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


@dataclass(frozen=True)
class Candidate:
    """A column that could be the outcome, with the settings (`rule`) that turn it into `labels` of 1 and 0."""

    column: str
    rule: dict[str, Any]
    is_yes_or_no: bool  # whether the column says only that the event in its name did or did not happen
    labels: np.ndarray = field(repr=False)
    doubt: str = ""  # about the rule

    @property
    def is_open(self) -> bool:
        """Whether the user must say which values count. `labels` then mark the rarest, to show what goes with it."""
        return isinstance(self.rule.get("positive"), dict)


@dataclass(frozen=True)
class OutcomeChoice:
    """The outcome that is proposed, or None if the choice is left open among the `others`."""

    chosen: Candidate | None
    others: list[Candidate]  # the likeliest first
    named: list[str]  # the others that are outcomes too, by their names
    doubt: str = ""


def find_candidates(profile: TableProfile, table: pd.DataFrame, people: np.ndarray) -> list[Candidate]:
    """The columns that could be the outcome: the likeliest by name first, and then from the table's end."""
    read = (_as_candidate(profile, table[name], people) for name in reversed(table.columns))
    return sorted(filter(None, read), key=lambda each: -_name_points(profile, each.column))


def choose_outcome(
    profile: TableProfile, table: pd.DataFrame, candidates: list[Candidate], scores: pd.DataFrame, people: np.ndarray
) -> OutcomeChoice:
    """Chooses by names and scores where they settle it. Otherwise the table's layout and contents must agree."""
    naming = {each.column: _points_from_names(profile, profile.table[each.column], scores) for each in candidates}
    named = [name for name in naming if naming[name] >= ENOUGH]
    rivals = {each.column: each for each in candidates if naming[each.column] >= (ENOUGH if named else 0)}
    followed = _points_from_score(list(rivals.values()), scores.iloc[:, 0]) if scores.size else {}
    points = {name: naming[name] + followed.get(name, 0) for name in rivals}
    hints = _points_from_layout(profile, table, list(rivals.values()))
    ranked = sorted(rivals, key=lambda name: -points[name] - hints[name])
    # A column's place cannot tell which of two events a model predicts.
    totals = sorted(((points[name] + (0 if named else hints[name]), name) for name in rivals), reverse=True)
    (top, best), (second, _) = [*totals, (0, ""), (0, "")][:2]
    if top < ENOUGH or top - second < LEAD:
        return OutcomeChoice(None, [rivals[name] for name in ranked[:MOST_CANDIDATES]], named)
    others = [name for name in ranked if name != best][:4]
    if named and others:
        doubt = f"{quote_some(others)} could be the outcome instead"
    else:
        doubt = "" if profile.says(names.PLAIN_OUTCOME, best) else "its name does not settle that it is the outcome"
    chosen = _with_adverse_value(profile, rivals[best], scores, people)
    return OutcomeChoice(chosen, [rivals[name] for name in others], others if named else [], doubt)


def common_values(column: pd.Series, people: np.ndarray) -> list[str]:
    """The values that enough people carry to be written into the study file, the rarest first."""
    carriers = pd.Series(people, column.index).groupby(column, observed=True).nunique()
    return [cell_text(value) for value in carriers[carriers >= FEWEST_PEOPLE].sort_values(kind="stable").index]


def is_named_in(name: str, text: str) -> bool:
    """Whether the text holds the words of a name, as `heart-disease-2020` holds those of `HeartDisease`."""
    words = [word for word in names.words_of(name).split() if len(word) > 2 and word.isalpha()]
    within = names.words_of(text).split()
    return bool(words) and all(any(other[:5] == word[:5] for other in within) for word in words)


def _name_points(profile: TableProfile, name: str) -> int:
    if profile.says(names.PREDICTION, name) and not profile.says(names.NOT_A_SCORE, name):
        return NAME_POINTS[names.RESULT]  # `risk`, of 0 and 1, may be a label or a model's flag
    points = max((worth for pattern, worth in NAME_POINTS.items() if profile.says(pattern, name)), default=0)
    if not profile.says(names.PLAIN_OUTCOME, name):
        points = min(points, ENOUGH)
    is_known_before = profile.says(names.PAST, name) or (profile.says(names.MEDICINE, name) and points < ENOUGH)
    return -ENOUGH if is_known_before else points


def _points_from_names(profile: TableProfile, column: pd.Series, scores: pd.DataFrame) -> int:
    """The points for a column's name, for values that speak of death, and for a file or a score named after it."""
    name = str(column.name)
    points = _name_points(profile, name)
    if points >= 0 and column.dtype.kind != "f" and column.nunique() <= 3:
        speaks_of_death = any(names.says(names.DEATH, value) for value in column.dropna().unique())
        points = max(points, ENOUGH) if speaks_of_death else points
    is_named_elsewhere = any(is_named_in(name, other) for other in (profile.file, *scores))
    return points + NAMED_ELSEWHERE if is_named_elsewhere else points


def _points_from_score(candidates: list[Candidate], score: pd.Series) -> dict[str, int]:
    """The points for being ordered clearly best by a score, and for having the rates that it gives as risks."""
    strengths = {each.column: abs(somers_d(score, each.labels)) for each in candidates}
    followed = [each for each in candidates if 0 < strengths[each.column] < DERIVED_D]
    followed.sort(key=lambda each: -strengths[each.column])
    is_clear = len(followed) < 2 or strengths[followed[0].column] - strengths[followed[1].column] > 0.1
    points = {each.column: HINT if risk_scale(score, each.labels) else 0 for each in followed}
    # Points can match a rate by luck, so a match counts double only where the order is the best too.
    return points | {each.column: HINT + 2 * points[each.column] for each in followed[:1] if is_clear}


def _points_from_layout(profile: TableProfile, table: pd.DataFrame, candidates: list[Candidate]) -> dict[str, int]:
    """The points for lying at an end, being alone, having a period or a follow-up, and depending on the rest."""
    is_followed_up = any(profile.says(names.FOLLOW_UP, name) for name in table)
    ends = (*table.columns[-1:], *profile.table.columns[:1])
    hints = {}
    for candidate in candidates:
        name, is_alone = candidate.column, len(candidates) == 1 and not candidate.is_open
        is_status = is_followed_up and profile.says(names.RESULT, name)
        hints[name] = HINT * sum((name in ends, is_alone, profile.says(names.HORIZON, name), is_status))
    if len(candidates) > 1:
        likeliest = sorted(candidates, key=lambda each: -hints[each.column] - _name_points(profile, each.column))
        fits = {
            each.column: adjusted_r2(table.drop(columns=each.column), each.labels, without_closest=True)
            for each in likeliest[: 2 * MOST_CANDIDATES]
        }
        best, second, *_ = sorted(fits, key=lambda name: -fits[name])
        hints[best] += HINT if fits[best] > 1.25 * max(fits[second], 0.02) else 1
    return hints


def _as_candidate(profile: TableProfile, column: pd.Series, people: np.ndarray) -> Candidate | None:
    """The column with the rule that would make it an outcome, or None if it could not be one."""
    name, is_text = str(column.name), column.dtype.kind != "f"
    points = _name_points(profile, name)
    if column.nunique() > (MOST_LEVELS if is_text else MOST_GRADES):
        is_amount = not is_text and points in (NAME_POINTS[names.AMOUNT], NAME_POINTS[names.LABEL])
        doubt = "it is an amount, so the highest fifth were taken to have the outcome"
        return _under_rule(column, {"top": 0.2}, doubt=doubt) if is_amount else None
    if is_yes_or_no(column):
        return _yes_or_no(profile, column)
    recorded = [cell_text(value) for value in column.dropna().unique() if match_key(value) not in (*BLANK, *UNKNOWN)]
    values = [value for value in common_values(column, people) if value in recorded]
    is_at_end = is_text and len(recorded) <= MOST_GRADES and name in profile.table.columns[[0, -1]]
    is_candidate = len(recorded) == 2 or points > HINT or is_at_end or is_named_in(name, profile.file)
    if not (is_candidate or any(names.says(names.EVENT, value) for value in values)) or not recorded:
        return None
    positive, doubt = _adverse_values(profile, name, recorded)
    if positive and set(positive) <= set(values):
        return _under_rule(column, {"positive": positive}, is_plain=len(recorded) == 2 and not doubt, doubt=doubt)
    # Beside a time of follow-up, 1 and 2 are more often rival events than grades.
    is_graded = not is_text and len(values) > 2 and values[-1] == "0" and column.min() == 0
    if is_graded and not (profile.numbers_called(names.FOLLOW_UP) or _is_good_news(profile, name)):
        return _under_rule(column, {"above": 0}, doubt="its values were taken for grades, with 0 for none")
    rarest = _under_rule(column, {"positive": (values or recorded)[:1]})
    return rarest and replace(rarest, rule=rarest.rule | {"positive": {CHOOSE: sorted(values)}})


def _goes_with_youth(profile: TableProfile, labels: np.ndarray) -> bool:
    return any(somers_d(ages, labels) < 0 for ages in profile.numbers_called(names.PLAIN_AGE))


def _yes_or_no(profile: TableProfile, column: pd.Series) -> Candidate | None:
    name = str(column.name)
    candidate = _under_rule(column, {}, is_plain=True)
    yes, no = (sorted(map(cell_text, column[is_among(column, side)].unique())) for side in (YES, NO))
    if candidate is None or not no:
        return candidate
    # An event ends follow-up, so those who were followed for longer are likelier to be the survivors.
    outlasts = any(somers_d(time, candidate.labels) > 0 for time in profile.numbers_called(names.FOLLOW_UP))
    if (outlasts and profile.says(names.RESULT, name)) or profile.says(names.CENSORING, name):
        return replace(candidate, rule=candidate.rule | {"positive": {CHOOSE: [*no, *yes]}})
    if _is_good_news(profile, name):
        doubt = f"{quote(name)} names the good result, so {quote_some(no)} was taken for the outcome"
        return _under_rule(column, {"positive": no}, doubt=doubt)
    is_odd = np.nanmean(candidate.labels) > 0.5 or _goes_with_youth(profile, candidate.labels)
    if is_odd and not profile.says(names.EVENT, name):
        doubt = f"{quote_some(yes)} is the commoner value or goes with youth, so it may stand for the good result"
        return replace(candidate, doubt=doubt)
    return candidate


def _is_good_news(profile: TableProfile, name: str) -> bool:
    """Whether a column is named for the good result, as `alive` and `not_readmitted` are and `no_show` is not."""
    title = profile.raw.variable_labels.get(name, name)
    words = re.sub(r"\b(no ?show|y(es)? no?|no? y(es)?|[01] no|no [01])\b", " ", names.words_of(title))
    is_good = names.says(names.GOOD_NEWS, words) and not names.says(names.BAD_RESULT, words)
    return (is_good or names.says(names.FREE, words)) != names.says(names.NEGATION, words)


def _adverse_values(profile: TableProfile, name: str, values: list[str]) -> tuple[list[str], str]:
    """The values that stand for the unwanted result, if their words tell, and any doubt about that."""
    good = [value for value in values if _is_good_value(value, values)]
    bad = [value for value in values if value not in good and names.says(names.BAD_RESULT, value)]
    if len(values) > 2:
        soonest = [value for value in values if value.startswith("<")] if good else []
        denied = [value for value in values if any(_negates(other, value) for other in values)]
        positive = bad or soonest or denied
        return positive, f"of its {len(values)} values, only {quote_some(positive)} was taken for the outcome"
    keys = {match_key(value): value for value in values}
    paired = [keys[first] for first, second in OPPOSITES if {first, second} == set(keys)]
    answers = paired or [value for value in values if names.says(names.AFFIRMATION, value)]
    if len(answers) == 1 and _is_good_news(profile, name):
        return [value for value in values if value not in answers], f"{quote(name)} names the good result"
    if len(good) == 1 or len(bad) == 1:
        return [value for value in values if value not in good] if len(good) == 1 else bad, ""
    if not paired and name in profile.raw.codes and set(profile.raw.codes[name].dropna()) == {0, 1}:
        paired = [profile.raw.cells[name][profile.raw.codes[name] == 1].iloc[0]]
    return paired, f"{quote_some(paired)} was taken to mean that it happened"


def _is_good_value(value: str, values: list[str]) -> bool:
    is_negation = names.says(names.NEGATION, value) or any(_negates(value, other) for other in values)
    return not names.says(names.NO_SHOW, value) and is_negation != names.says(names.GOOD_RESULT, value)


def _negates(value: str, other: str) -> bool:
    """Whether one value denies the other, as `nondiabetic` does `diabetic`."""
    return match_key(value) in (prefix + match_key(other) for prefix in ("no", "not", "non"))


def _with_adverse_value(
    profile: TableProfile, candidate: Candidate, scores: pd.DataFrame, people: np.ndarray
) -> Candidate:
    """Settles which of two doubtful values counts: the one whose chance a model gives, or that the ill have."""
    column = profile.table[candidate.column]
    if column.nunique() != 2 or not (candidate.is_open or candidate.doubt):
        return candidate
    for side in filter(None, (_under_rule(column, {"positive": [value]}) for value in common_values(column, people))):
        value = quote_some(side.rule["positive"])
        for name in scores.columns[:1]:
            if somers_d(scores[name], side.labels) > 0 and risk_scale(scores[name], side.labels):
                is_same = not candidate.is_open and np.array_equal(side.labels, candidate.labels, equal_nan=True)
                return candidate if is_same else replace(side, doubt=f"{quote(name)} gives the chance of {value}")
        if candidate.is_open and not is_yes_or_no(column) and _looks_ill(profile, side.labels):
            candidate = replace(side, doubt=f"{value} was taken for the outcome because its patients look more ill")
    return candidate


def _looks_ill(profile: TableProfile, labels: np.ndarray) -> bool:
    """Whether the cases have the shorter follow-up or the higher laboratory values, and no sign says otherwise."""
    times = profile.numbers_called(names.FOLLOW_UP)
    numbers = profile.table.select_dtypes("number").drop(columns=[time.name for time in times])
    # Laboratory values are known by their long upper tails, where the ill lie.
    labs = numbers.loc[:, (numbers.nunique() > MOST_LEVELS) & (numbers.skew() > 1)].rank(pct=True).mean(axis=1)
    signs = [somers_d(labs, labels), *(-somers_d(time, labels) for time in times)]
    return max(signs) >= 0.2 and min(signs) >= 0 and not _goes_with_youth(profile, labels)


def _under_rule(
    column: pd.Series, rule: dict[str, Any], *, is_plain: bool = False, doubt: str = ""
) -> Candidate | None:
    """The column labelled by a rule, with the first meaning of a blank that works, or None if none does."""
    name = str(column.name)
    for blank in (None, "unknown", "no"):
        tried = rule | {"blank": blank} if blank else rule
        try:
            labels = label_outcome(column, name, Outcome(**tried), np.ones(len(column)), [])
        except InputError:
            continue
        if blank and not doubt:
            doubt = f"a blank was taken to mean “{blank}”"
        return Candidate(name, tried, is_plain, labels, doubt)
    return None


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
