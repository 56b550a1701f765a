"""Which columns hold models' scores, and on what scale."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.proposal import names
from generator.cohort.proposal.evidence import explained, ordering, reads_as_risk
from generator.cohort.proposal.survey import MIXED, Survey
from generator.cohort.proposal.targets import MOST_LEVELS, Outcomes, Target, is_named_in
from generator.study.open_choices import CHOOSE

FEWEST_SCORE_VALUES = 10
USEFUL_AUROC = 0.7
SCALES = ["probability", "percent", "rank"]
GUESSED = "it is called a score and goes with the outcome, but it may be a measurement"
UNNAMED = "its name does not say that it is a score, but its values read as the outcome's risks"
# A model's score says about as much of the outcome as all the columns together, and a measurement says less. These are
# the shares of that which an unnamed column must reach: if it reads as a risk, and if it does not.
AS_A_RISK, AS_A_SUMMARY = 0.6, 0.9


@dataclass(frozen=True)
class Score:
    column: str
    scale: Any  # its name, or an open choice
    has_tiers: bool  # whether it has so few values that the build should choose where to cut
    doubt: str = ""


@dataclass(frozen=True)
class Scores:
    """If none is chosen, the choice is open among the `possible`. If none is possible either, a model is trained."""

    chosen: list[Score]
    possible: list[Score]
    left_out: dict[str, str]


def named_scores(found: Survey, table: pd.DataFrame) -> list[str]:
    """The columns that are called scores, risks first, then points, then flags."""
    called = [name for name in table.select_dtypes("number") if _is_called_score(found, table[name])]
    return sorted(called, key=lambda name: (_order(found, table[name]), found.says(names.POINTS_SCORE, name)))


def find_scores(found: Survey, table: pd.DataFrame, outcomes: Outcomes) -> Scores:
    """`table` has the named scores and the would-be inputs."""
    called, outcome = named_scores(found, table), outcomes.chosen
    numbers = [name for name in table.select_dtypes("number") if name not in called and table[name].nunique() > 2]
    unmeasured = [name for name in numbers if not _is_measurement(found, name)]
    maybe = [name for name in unmeasured if found.says(names.MAYBE_PREDICTION, name)]
    linked = [name for name in maybe if outcome and ordering(table[name], outcome.labels).runs_forwards]
    guessed = [replace(_score(found, table[name], outcome), doubt=GUESSED) for name in linked]
    if called and outcome:
        judged = _judged(found, table[called], outcome, outcomes.named)
        return replace(judged, chosen=judged.chosen + guessed) if judged.chosen else judged
    if called:
        return Scores([_score(found, table[name], None) for name in called], [], {})
    if unread := _unread(found):
        return Scores([], unread, {})
    # Many columns that end in `score` are a questionnaire's answers.
    if outcome and not outcome.is_open and 0 < len(linked) == len(maybe) < 3:
        return Scores(guessed, [], {})
    if likeliest := outcome or next(iter(outcomes.others), None):
        risk, others = _by_contents(table, unmeasured, likeliest.labels)
        if risk and outcome:
            return Scores([Score(risk, "probability", has_tiers=False, doubt=UNNAMED)], [], {})
        maybe = list(dict.fromkeys([*others, *maybe]))
    return Scores([], [_score(found, table[name], outcome) for name in maybe], {})


def _by_contents(table: pd.DataFrame, columns: list[str], labels: np.ndarray) -> tuple[str | None, list[str]]:
    """The column that holds the outcome's risks, if one plainly does; and all that may be scores."""
    orders = {name: ordering(table[name], labels) for name in columns if table[name].nunique() >= FEWEST_SCORE_VALUES}
    related = [name for name, order in orders.items() if order.runs_forwards or order.runs_backwards]
    if not related:
        return None, []
    best, numbers = max(related, key=lambda name: orders[name].strength), table.select_dtypes("number")
    scaled = [name for name in numbers if numbers[name].nunique() > 2 and numbers[name].dropna().between(0, 1).all()]
    share = _share_explained(table, best, labels)
    if share >= AS_A_RISK and orders[best].runs_forwards and reads_as_risk(table[best], labels):
        return best, [best]
    possible = [best] if share >= (AS_A_RISK if best in scaled else AS_A_SUMMARY) else []
    # Where many columns lie from 0 to 1 they have been rescaled. Where few do, one that orders well may be a risk.
    if len(scaled) <= numbers.shape[1] / 3:
        possible += [name for name in related if name in scaled and orders[name].strength >= USEFUL_AUROC]
    return None, possible


def _unread(found: Survey) -> list[Score]:
    """Columns that are called scores but have words among their numbers, as in `<1%` or `not scored`."""
    patterns = (names.PREDICTION, names.POINTS_SCORE, names.MAYBE_PREDICTION)
    mixed = [name for name, reason in found.unusable.items() if reason == MIXED and not _is_measurement(found, name)]
    called = [name for name in mixed if any(found.says(pattern, name) for pattern in patterns)]
    return [Score(name, {CHOOSE: SCALES}, has_tiers=False, doubt=f"it holds {MIXED}") for name in called]


def _judged(found: Survey, called: pd.DataFrame, outcome: Target, rivals: list[str]) -> Scores:
    """Sets aside the scores that run backwards or are named after another outcome, and doubts those that say little."""
    chosen, aside, left_out = [], [], {}
    for name in called:
        score, order = _score(found, called[name], outcome), ordering(called[name], outcome.labels)
        if order.runs_backwards and not outcome.is_open:
            left_out[name] = "a score that falls as the risk rises; to audit it, add a column that holds its negative"
        elif any(is_named_in(rival, name) for rival in rivals) and not is_named_in(outcome.column, name):
            left_out[name] = "a score for another outcome"
        elif _names_another_event(found, name, outcome.column):
            score = replace(score, doubt="its name speaks of another event than the outcome")
        elif not (order.runs_forwards or outcome.is_open):
            score = replace(score, doubt="it shows no clear link to the outcome")
        if name in left_out:
            aside.append(replace(score, doubt=f"it is {left_out[name]}"))
        else:
            chosen.append(score)
    return Scores(chosen, [] if chosen else aside, left_out)


def _share_explained(table: pd.DataFrame, name: str, labels: np.ndarray) -> float:
    alone = pd.DataFrame({"value": table[name], "rank": table[name].rank()})
    together = explained(pd.concat([alone, table.drop(columns=name).add_prefix("other ")], axis=1), labels)
    return explained(alone, labels) / together if together > 0 else 0


def _is_called_score(found: Survey, column: pd.Series) -> bool:
    name, distinct = str(column.name), column.nunique()
    if distinct > 2 and found.says(names.POINTS_SCORE, name):
        return True
    is_share = distinct > 2 and column.between(0, 1).sum() == column.count()
    may_be = found.says(names.MAYBE_PREDICTION, name) or found.says(names.P_OF, name)
    is_called = found.says(names.PREDICTION, name) or (is_share and may_be)
    return is_called and not found.says(names.NOT_A_SCORE, name)


def _is_measurement(found: Survey, name: str) -> bool:
    patterns = (names.MEASUREMENT, names.NOT_A_SCORE, names.PAST, names.AMOUNT, names.FOLLOW_UP, *names.ATTRIBUTES)
    return any(found.says(pattern, name) for pattern in patterns)


def _order(found: Survey, column: pd.Series) -> int:
    return 2 if column.nunique() == 2 else int(_score(found, column, None).scale == "rank")


def _names_another_event(found: Survey, score: str, outcome: str) -> bool:
    both_events = found.says(names.EVENT, score) and found.says(names.EVENT, outcome)
    return both_events and found.says(names.DEATH, score) != found.says(names.DEATH, outcome)


def _score(found: Survey, column: pd.Series, outcome: Target | None) -> Score:
    name, low, high, distinct = str(column.name), column.min(), column.max(), column.nunique()
    score = Score(name, "rank", has_tiers=distinct <= MOST_LEVELS)
    labels = None if outcome is None or outcome.is_open else outcome.labels
    if distinct == 2:
        return replace(score, doubt="it has two values, so it was taken for a model's flag")
    if found.says(names.RANK, name):
        return score
    if low < 0 and column[column < 0].nunique() == 1 and low % 1 == 0 and (high <= 1 or low < -high / 10):
        doubt = "its one value below 0 may mean “no score”, and then belongs in `data.missing`"
        return replace(score, scale={CHOOSE: SCALES}, doubt=doubt)
    is_percent = found.says(names.PERCENT, name) or _has_percent_signs(found.raw.cells[name])
    if low >= 0 and high <= 1:
        fits = labels is not None and reads_as_risk(column, labels)
        if is_percent and not fits:
            return replace(score, scale={CHOOSE: ["probability", "percent"]})
        is_plain = fits or (labels is None and found.says(names.PREDICTED, name))
        doubt = "it was read as a probability because it lies from 0 to 1; if it only orders patients, it is a `rank`"
        return replace(score, scale="probability", doubt="" if is_plain else doubt)
    if low < 0 or high > 100:
        return score
    if is_percent:
        return replace(score, scale="percent")
    if found.says(names.POINTS_SCORE, name):
        return replace(score, doubt="it is a well-known score, but may be only an input of the model that you mean")
    if labels is not None and reads_as_risk(column / 100, labels) and distinct >= FEWEST_SCORE_VALUES:
        doubt = "its values read as percentages; if they are points, it is a `rank`"
        return replace(score, scale="percent", doubt=doubt)
    if high <= 30 and not (column % 1).any():
        return replace(score, doubt="it was taken for points, and may be only an input of the model that you mean")
    return replace(score, doubt="it was read as a `rank`; if it is a risk out of 100, its scale is `percent`")


def _has_percent_signs(cells: pd.Series) -> bool:
    return any(str(cell).endswith("%") for cell in cells.head(100))
