"""Which column holds the outcome, and which of its values count."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.outcomes import BLANK, NO, UNKNOWN, YES, is_yes_or_no, label_outcome
from generator.errors import InputError
from generator.io import names
from generator.problems import quote, quote_some
from generator.proposal.evidence import DERIVED, MOST_LEVELS, concordance, explained, risk_scale
from generator.proposal.survey import Survey
from generator.study.checks import CHOOSE
from generator.study.schema import Outcome
from generator.values import cell_text, is_among, match_key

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


@dataclass(frozen=True)
class Target:
    column: str
    rule: dict[str, Any]
    is_yes_or_no: bool  # whether the column says only that the event in its name did or did not happen
    labels: np.ndarray = field(repr=False)
    doubt: str = ""  # about the rule

    @property
    def is_open(self) -> bool:
        """`labels` then mark the rarest value, which is enough to tell what goes with the column."""
        return isinstance(self.rule.get("positive"), dict)


@dataclass(frozen=True)
class Outcomes:
    chosen: Target | None
    others: list[Target]  # the likeliest first
    named: list[str]  # the others that are outcomes too, by their names
    doubt: str = ""


def find_targets(found: Survey, table: pd.DataFrame, people: np.ndarray) -> list[Target]:
    """The columns that could be the outcome: the likeliest by name first, and then from the table's end."""
    read = (_target(found, table[name], people) for name in reversed(table.columns))
    return sorted(filter(None, read), key=lambda each: -_name_points(found, each.column))


def find_outcome(
    found: Survey, table: pd.DataFrame, targets: list[Target], scores: pd.DataFrame, people: np.ndarray
) -> Outcomes:
    """Names and scores settle it where they can. Otherwise the table's layout and contents must agree on a column."""
    naming = {each.column: _naming(found, found.table[each.column], scores) for each in targets}
    named = [name for name in naming if naming[name] >= ENOUGH]
    rivals = {each.column: each for each in targets if naming[each.column] >= (ENOUGH if named else 0)}
    followed = _followed_by_score(list(rivals.values()), scores.iloc[:, 0]) if scores.size else {}
    points = {name: naming[name] + followed.get(name, 0) for name in rivals}
    hints = _hints(found, table, list(rivals.values()))
    ranked = sorted(rivals, key=lambda name: -points[name] - hints[name])
    # A column's place cannot tell which of two events a model predicts.
    totals = sorted(((points[name] + (0 if named else hints[name]), name) for name in rivals), reverse=True)
    (top, best), (second, _) = [*totals, (0, ""), (0, "")][:2]
    if top < ENOUGH or top - second < LEAD:
        return Outcomes(None, [rivals[name] for name in ranked[:MOST_CANDIDATES]], named)
    others = [name for name in ranked if name != best][:4]
    if named and others:
        doubt = f"{quote_some(others)} could be the outcome instead"
    else:
        doubt = "" if found.says(names.PLAIN_OUTCOME, best) else "its name does not settle that it is the outcome"
    chosen = _with_side(found, rivals[best], scores, people)
    return Outcomes(chosen, [rivals[name] for name in others], others if named else [], doubt)


def common_values(column: pd.Series, people: np.ndarray) -> list[str]:
    """Those that may be written into the study file, the rarest first."""
    carriers = pd.Series(people, column.index).groupby(column, observed=True).nunique()
    return [cell_text(value) for value in carriers[carriers >= FEWEST_PEOPLE].sort_values(kind="stable").index]


def is_named_in(name: str, text: str) -> bool:
    """`sepsis` is named in `sepsis_risk`, and `HeartDisease` in `heart-disease-2020`."""
    words = [word for word in names.words_of(name).split() if len(word) > 2 and word.isalpha()]
    within = names.words_of(text).split()
    return bool(words) and all(any(other[:5] == word[:5] for other in within) for word in words)


def _name_points(found: Survey, name: str) -> int:
    if found.says(names.PREDICTION, name) and not found.says(names.NOT_A_SCORE, name):
        return NAME_POINTS[names.RESULT]  # `risk`, of 0 and 1, may be a label or a model's flag
    points = max((worth for pattern, worth in NAME_POINTS.items() if found.says(pattern, name)), default=0)
    if not found.says(names.PLAIN_OUTCOME, name):
        points = min(points, ENOUGH)
    is_known_before = found.says(names.PAST, name) or (found.says(names.MEDICINE, name) and points < ENOUGH)
    return -ENOUGH if is_known_before else points


def _naming(found: Survey, column: pd.Series, scores: pd.DataFrame) -> int:
    """The points for a column's name, for values that speak of death, and for a file or a score named after it."""
    name = str(column.name)
    points = _name_points(found, name)
    if points >= 0 and column.dtype.kind != "f" and column.nunique() <= 3:
        points = max(points, ENOUGH * any(names.says(names.DEATH, value) for value in column.dropna().unique()))
    return points + NAMED_ELSEWHERE * any(is_named_in(name, other) for other in (found.file, *scores))


def _followed_by_score(targets: list[Target], score: pd.Series) -> dict[str, int]:
    """The points for being ordered clearly best by a score, and for having the rates that it gives as risks."""
    strengths = {each.column: abs(concordance(score, each.labels)) for each in targets}
    followed = [each for each in targets if 0 < strengths[each.column] < DERIVED]
    followed.sort(key=lambda each: -strengths[each.column])
    is_clear = len(followed) < 2 or strengths[followed[0].column] - strengths[followed[1].column] > 0.1
    points = {each.column: HINT if risk_scale(score, each.labels) else 0 for each in followed}
    # Points can match a rate by luck, so a match counts double only where the order is the best too.
    return points | {each.column: HINT + 2 * points[each.column] for each in followed[:1] if is_clear}


def _hints(found: Survey, table: pd.DataFrame, targets: list[Target]) -> dict[str, int]:
    """The points for lying at an end, being alone, having a period or a follow-up, and depending on the rest."""
    is_followed_up = any(found.says(names.FOLLOW_UP, name) for name in table)
    ends = (*table.columns[-1:], *found.table.columns[:1])
    hints = {}
    for name, is_open in ((target.column, target.is_open) for target in targets):
        is_status, is_alone = is_followed_up and found.says(names.RESULT, name), len(targets) == 1 and not is_open
        hints[name] = HINT * sum((name in ends, is_alone, found.says(names.HORIZON, name), is_status))
    if len(targets) > 1:
        likeliest = sorted(targets, key=lambda each: -hints[each.column] - _name_points(found, each.column))
        fits = {
            each.column: explained(table.drop(columns=each.column), each.labels, without_closest=True)
            for each in likeliest[: 2 * MOST_CANDIDATES]
        }
        best, second, *_ = sorted(fits, key=lambda name: -fits[name])
        hints[best] += HINT if fits[best] > 1.25 * max(fits[second], 0.02) else 1
    return hints


def _target(found: Survey, column: pd.Series, people: np.ndarray) -> Target | None:
    name, is_text = str(column.name), column.dtype.kind != "f"
    points = _name_points(found, name)
    if column.nunique() > (MOST_LEVELS if is_text else MOST_GRADES):
        is_amount = not is_text and points in (NAME_POINTS[names.AMOUNT], NAME_POINTS[names.LABEL])
        doubt = "it is an amount, so the highest fifth were taken to have the outcome"
        return _labelled(column, {"top": 0.2}, doubt=doubt) if is_amount else None
    if is_yes_or_no(column):
        return _yes_or_no(found, column)
    recorded = [cell_text(value) for value in column.dropna().unique() if match_key(value) not in (*BLANK, *UNKNOWN)]
    values = [value for value in common_values(column, people) if value in recorded]
    is_at_end = is_text and len(recorded) <= MOST_GRADES and name in (found.table.columns[0], found.table.columns[-1])
    is_candidate = len(recorded) == 2 or points > HINT or is_at_end or is_named_in(name, found.file)
    if not (is_candidate or any(names.says(names.EVENT, value) for value in values)) or not recorded:
        return None
    positive, doubt = _adverse(found, name, recorded)
    if positive and set(positive) <= set(values):
        return _labelled(column, {"positive": positive}, is_plain=len(recorded) == 2 and not doubt, doubt=doubt)
    # Beside a time of follow-up, 1 and 2 are more often rival events than grades.
    is_graded = not is_text and len(values) > 2 and values[-1] == "0" and column.min() == 0
    if is_graded and not (_follow_ups(found) or _is_good_news(found, name)):
        return _labelled(column, {"above": 0}, doubt="its values were taken for grades, with 0 for none")
    rarest = _labelled(column, {"positive": (values or recorded)[:1]})
    return rarest and replace(rarest, rule=rarest.rule | {"positive": {CHOOSE: sorted(values)}})


def _follow_ups(found: Survey) -> list[pd.Series]:
    """An event ends follow-up, so those who were followed for longer are likelier to be the survivors."""
    return [found.table[name] for name in found.table.select_dtypes("number") if found.says(names.FOLLOW_UP, name)]


def _goes_with_youth(found: Survey, labels: np.ndarray) -> bool:
    ages = (name for name in found.table.select_dtypes("number") if found.says(names.PLAIN_AGE, name))
    return any(concordance(found.table[name], labels) < 0 for name in ages)


def _yes_or_no(found: Survey, column: pd.Series) -> Target | None:
    name = str(column.name)
    target = _labelled(column, {}, is_plain=True)
    yes, no = (sorted(map(cell_text, column[is_among(column, side)].unique())) for side in (YES, NO))
    if target is None or not no:
        return target
    outlasts = any(concordance(time, target.labels) > 0 for time in _follow_ups(found))
    if (outlasts and found.says(names.RESULT, name)) or found.says(names.CENSORING, name):
        return replace(target, rule=target.rule | {"positive": {CHOOSE: [*no, *yes]}})
    if _is_good_news(found, name):
        doubt = f"{quote(name)} names the good result, so {quote_some(no)} was taken for the outcome"
        return _labelled(column, {"positive": no}, doubt=doubt)
    is_odd = np.nanmean(target.labels) > 0.5 or _goes_with_youth(found, target.labels)
    if is_odd and not found.says(names.EVENT, name):
        doubt = f"{quote_some(yes)} is the commoner value or goes with youth, so it may stand for the good result"
        return replace(target, doubt=doubt)
    return target


def _is_good_news(found: Survey, name: str) -> bool:
    """`alive` is, and so is `not_readmitted`. `no_show` and `not_cured` are not."""
    title = found.raw.variable_labels.get(name, name)
    words = re.sub(r"\b(no ?show|y(es)? no?|no? y(es)?|[01] no|no [01])\b", " ", names.words_of(title))
    is_good = names.says(names.GOOD_NEWS, words) and not names.says(names.BAD_RESULT, words)
    return (is_good or names.says(names.FREE, words)) != names.says(names.NEGATION, words)


def _adverse(found: Survey, name: str, values: list[str]) -> tuple[list[str], str]:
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
    if len(answers) == 1 and _is_good_news(found, name):
        return [value for value in values if value not in answers], f"{quote(name)} names the good result"
    if len(good) == 1 or len(bad) == 1:
        return [value for value in values if value not in good] if len(good) == 1 else bad, ""
    if not paired and name in found.raw.codes and set(found.raw.codes[name].dropna()) == {0, 1}:
        paired = [found.raw.cells[name][found.raw.codes[name] == 1].iloc[0]]
    return paired, f"{quote_some(paired)} was taken to mean that it happened"


def _is_good_value(value: str, values: list[str]) -> bool:
    is_negation = names.says(names.NEGATION, value) or any(_negates(value, other) for other in values)
    return not names.says(names.NO_SHOW, value) and is_negation != names.says(names.GOOD_RESULT, value)


def _negates(value: str, other: str) -> bool:
    """As `nondiabetic` does `diabetic`."""
    return match_key(value) in (prefix + match_key(other) for prefix in ("no", "not", "non"))


def _with_side(found: Survey, target: Target, scores: pd.DataFrame, people: np.ndarray) -> Target:
    """Of two doubtful values, the one whose chance a model gives; or of two bare codes, the one that the ill have."""
    column = found.table[target.column]
    if column.nunique() != 2 or not (target.is_open or target.doubt):
        return target
    for side in filter(None, (_labelled(column, {"positive": [value]}) for value in common_values(column, people))):
        value = quote_some(side.rule["positive"])
        for name in scores.columns[:1]:
            if concordance(scores[name], side.labels) > 0 and risk_scale(scores[name], side.labels):
                is_same = not target.is_open and np.array_equal(side.labels, target.labels, equal_nan=True)
                return target if is_same else replace(side, doubt=f"{quote(name)} gives the chance of {value}")
        if target.is_open and not is_yes_or_no(column) and _looks_ill(found, side.labels):
            target = replace(side, doubt=f"{value} was taken for the outcome because its patients look more ill")
    return target


def _looks_ill(found: Survey, labels: np.ndarray) -> bool:
    """Whether they have the shorter follow-up or the higher laboratory values, and no sign says otherwise."""
    times = _follow_ups(found)
    numbers = found.table.select_dtypes("number").drop(columns=[time.name for time in times])
    # Laboratory values are known by their long upper tails, where the ill lie.
    labs = numbers.loc[:, (numbers.nunique() > MOST_LEVELS) & (numbers.skew() > 1)].rank(pct=True).mean(axis=1)
    signs = [concordance(labs, labels), *(-concordance(time, labels) for time in times)]
    return max(signs) >= 0.2 and min(signs) >= 0 and not _goes_with_youth(found, labels)


def _labelled(column: pd.Series, rule: dict[str, Any], *, is_plain: bool = False, doubt: str = "") -> Target | None:
    name = str(column.name)
    for blank in (None, "unknown", "no"):
        tried = rule | {"blank": blank} if blank else rule
        try:
            labels = label_outcome(column, name, Outcome(**tried), np.ones(len(column)), [])
        except InputError:
            continue
        return Target(name, tried, is_plain, labels, doubt or (f"a blank was taken to mean “{blank}”" if blank else ""))
    return None
