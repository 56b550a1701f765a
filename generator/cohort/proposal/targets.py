"""Which column holds the outcome, and which of its values count."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.outcomes import BLANK, NO, UNKNOWN, YES, is_yes_or_no, label_outcome
from generator.cohort.proposal import names
from generator.cohort.proposal.evidence import explained, ordering, reads_as_risk
from generator.cohort.proposal.survey import Survey
from generator.errors import InputError
from generator.study.open_choices import CHOOSE
from generator.study.problems import quote, quote_some
from generator.study.schema import Outcome
from generator.study.values import cell_text, is_among, match_key

MOST_LEVELS = 5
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


def find_outcome(found: Survey, table: pd.DataFrame, scores: pd.DataFrame, people: np.ndarray) -> Outcomes:
    """Names settle it where they can. Where none does, the table's layout and contents must agree on one column."""
    read = (_target(found, table[name], people) for name in reversed(table.columns))
    targets = {target.column: target for target in read if target}
    naming = {name: _naming(found, table[name], scores) for name in targets}
    named = [name for name in targets if naming[name] >= ENOUGH]
    rivals = named or [name for name in targets if naming[name] >= 0]
    points = {name: naming[name] for name in rivals}
    for name in _followed_by_scores([targets[name] for name in rivals], scores):
        points[name] += HINT
    hints = _hints(found, table, [targets[name] for name in rivals])
    ranked = sorted(rivals, key=lambda name: -points[name] - hints[name])
    # A column's place cannot tell which of two events a model predicts.
    totals = sorted(((points[name] + (0 if named else hints[name]), name) for name in rivals), reverse=True)
    (top, best), (second, _) = [*totals, (0, ""), (0, "")][:2]
    if top < ENOUGH or top - second < LEAD:
        return Outcomes(None, [targets[name] for name in ranked[:MOST_CANDIDATES]], named)
    others = [name for name in ranked if name != best][:4]
    if named and others:
        doubt = f"{quote_some(others)} could be the outcome instead"
    else:
        doubt = "" if found.says(names.PLAIN_OUTCOME, best) else "its name does not settle that it is the outcome"
    chosen = _as_scored(targets[best], table[best], scores, people)
    return Outcomes(chosen, [targets[name] for name in others], others if named else [], doubt)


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
    if found.says(names.PREDICTION, name):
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


def _followed_by_scores(targets: list[Target], scores: pd.DataFrame) -> list[str]:
    """The target that the first score orders clearly best, and each whose rate the score gives as a risk would."""
    if scores.columns.empty:
        return []
    score = scores.iloc[:, 0]
    orders = {target.column: ordering(score, target.labels) for target in targets}
    followed = [name for name, order in orders.items() if order.runs_forwards or order.runs_backwards]
    followed.sort(key=lambda name: -orders[name].strength)
    risks = score / 100 if score.max() > 1 else score
    fitting = [each.column for each in targets if each.column in followed and reads_as_risk(risks, each.labels)]
    is_clear = len(followed) < 2 or orders[followed[0]].strength - orders[followed[1]].strength > 0.05
    return [*(followed[:1] if is_clear else []), *fitting]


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
    name, distinct = str(column.name), column.nunique()
    points = _name_points(found, name)
    if distinct > MOST_LEVELS:
        is_amount = column.dtype.kind == "f" and points in (NAME_POINTS[names.AMOUNT], NAME_POINTS[names.LABEL])
        doubt = "it is an amount, so the highest fifth were taken to have the outcome"
        return _labelled(column, {"top": 0.2}, doubt=doubt) if is_amount else None
    recorded = [cell_text(value) for value in column.dropna().unique() if match_key(value) not in (*BLANK, *UNKNOWN)]
    values = [value for value in common_values(column, people) if value in recorded]
    if is_yes_or_no(column):
        return _yes_or_no(found, column)
    positive, doubt = _adverse(found, name, recorded)
    is_at_end = column.dtype.kind != "f" and name in (found.table.columns[0], found.table.columns[-1])
    is_candidate = len(recorded) == 2 or points > HINT or is_at_end or is_named_in(name, found.file)
    if not (is_candidate or any(names.says(names.DEATH, value) for value in values)) or not recorded:
        return None
    if positive and set(positive) <= set(values):
        return _labelled(column, {"positive": positive}, is_plain=len(recorded) == 2 and not doubt, doubt=doubt)
    rarest = _labelled(column, {"positive": (values or recorded)[:1]})
    return rarest and replace(rarest, rule=rarest.rule | {"positive": {CHOOSE: sorted(values)}})


def _yes_or_no(found: Survey, column: pd.Series) -> Target | None:
    name = str(column.name)
    target = _labelled(column, {}, is_plain=True)
    yes, no = (sorted(map(cell_text, column[is_among(column, side)].unique())) for side in (YES, NO))
    if target is None or not no:
        return target
    # An event ends follow-up, so those who were followed for longer are likelier to be the survivors.
    times = (found.table[own] for own in found.table.select_dtypes("number") if found.says(names.FOLLOW_UP, own))
    outlasts = found.says(names.RESULT, name) and any(ordering(time, target.labels).runs_forwards for time in times)
    if outlasts or found.says(names.CENSORING, name):
        return replace(target, rule=target.rule | {"positive": {CHOOSE: [*no, *yes]}})
    if _is_good_news(found, name):
        doubt = f"{quote(name)} names the good result, so {quote_some(no)} was taken for the outcome"
        return _labelled(column, {"positive": no}, doubt=doubt)
    if found.says(names.EVENT, name):
        return target
    ages = (found.table[own] for own in found.table.select_dtypes("number") if found.says(names.PLAIN_AGE, own))
    if np.nanmean(target.labels) > 0.5 or any(ordering(age, target.labels).runs_backwards for age in ages):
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
    return is_negation != names.says(names.GOOD_RESULT, value)


def _negates(value: str, other: str) -> bool:
    """As `nondiabetic` does `diabetic`."""
    return match_key(value) in (prefix + match_key(other) for prefix in ("no", "not", "non"))


def _as_scored(target: Target, column: pd.Series, scores: pd.DataFrame, people: np.ndarray) -> Target:
    """A model may give the chance of either value. One whose risks fit only the other value is judged on that."""
    values = common_values(column, people)
    if scores.columns.empty or column.nunique() != 2 or not (target.is_open or target.doubt):
        return target
    score = scores.iloc[:, 0]
    for value in values:
        side = _labelled(column, {"positive": [value]}, doubt=f"{quote(score.name)} gives the chance of {quote(value)}")
        if side and ordering(score, side.labels).runs_forwards and reads_as_risk(score, side.labels):
            is_same = not target.is_open and np.array_equal(side.labels, target.labels, equal_nan=True)
            return target if is_same else side
    return target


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
