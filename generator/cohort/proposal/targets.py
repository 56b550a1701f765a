"""Which columns hold models' scores, and which the outcome."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.outcomes import BLANK, UNKNOWN, is_yes_or_no, label_outcome
from generator.cohort.proposal import names
from generator.errors import InputError
from generator.study.schema import Outcome
from generator.study.values import cell_text, match_key

MOST_LEVELS = 5
# A value that fewer people carry is never written into the study file.
FEWEST_PEOPLE = 11


@dataclass(frozen=True)
class Score:
    column: str
    scale: str
    is_flag: bool = False


@dataclass(frozen=True)
class Target:
    column: str
    rule: dict[str, Any]
    is_yes_or_no: bool  # whether the column says only that the event in its name did or did not happen
    labels: np.ndarray = field(repr=False)


def find_scores(table: pd.DataFrame) -> list[Score]:
    found = [score for name in table.select_dtypes("number") if (score := _score(table[name], name))]
    return sorted(
        found, key=lambda score: (score.scale == "rank", score.is_flag, names.says(names.POINTS_SCORE, score.column))
    )


def _score(column: pd.Series, name: str) -> Score | None:
    low, high, distinct = column.min(), column.max(), column.nunique()
    if low >= 0 and high <= 1 and distinct > 2 and names.says(names.MAYBE_PREDICTION, name):
        return Score(name, "probability")
    is_points = distinct > 2 and names.says(names.POINTS_SCORE, name)
    if not (is_points or names.says(names.PREDICTION, name)) or "factor" in name.lower():
        return None
    if low >= 0 and high <= 100 and names.says(names.PERCENT, name):
        return Score(name, "percent")
    return Score(name, "rank", is_flag=(low, high, distinct) == (0, 1, 2))


def find_outcomes(table: pd.DataFrame, scores: pd.DataFrame, people: np.ndarray) -> list[Target]:
    """The likeliest first: by name, then by how closely a score follows it, then the last in the table."""
    targets = []
    for name in reversed(table.columns):
        if (rule := _rule(table[name], name, people)) is not None and (target := _target(table[name], name, rule)):
            targets.append(target)
    ranks = scores.iloc[:, :1].rank().sum(axis=1, min_count=1)
    return sorted(targets, key=lambda target: (-_promise(target.column), -_agreement(ranks, target.labels)))


def runners_up(targets: list[Target]) -> list[str]:
    """The others that sound like outcomes. Where none does, the next two are as likely as the first."""
    others = [target.column for target in targets[1:] if _promise(target.column) >= 0]
    if targets and _promise(targets[0].column) <= 0:
        return others[:2]
    return [name for name in others if _promise(name) > 0]


def common_values(column: pd.Series, people: np.ndarray) -> list[str]:
    """Those that may be written into the study file, the rarest first."""
    carriers = pd.Series(people, column.index).groupby(column, observed=True).nunique()
    return [cell_text(value) for value in carriers[carriers >= FEWEST_PEOPLE].sort_values(kind="stable").index]


def _target(column: pd.Series, name: str, rule: dict[str, Any]) -> Target | None:
    for tried in (rule, rule | {"blank": "unknown"}, rule | {"blank": "no"}):
        try:
            labels = label_outcome(column, name, Outcome(**tried), np.ones(len(column)), [])
        except InputError:
            continue
        is_named = all(names.says(names.BAD_RESULT, value) for value in rule.get("positive", ()))
        return Target(name, tried, not rule or (is_named and column.nunique() == 2), labels)
    return None


def _promise(name: str) -> int:
    """How much a name sounds like an outcome."""
    if names.says(names.PAST, name) or (names.says(names.MEDICINE, name) and not names.says(names.OUTCOME, name)):
        return -1
    tiers = (names.AMOUNT, names.CONDITION, names.OUTCOME)
    return max((tier for tier, pattern in enumerate(tiers, 1) if names.says(pattern, name)), default=0)


def _rule(column: pd.Series, name: str, people: np.ndarray) -> dict[str, Any] | None:
    distinct = column.nunique()
    if distinct <= MOST_LEVELS and is_yes_or_no(column):
        return {}
    if distinct > MOST_LEVELS:
        return {"top": 0.2} if column.dtype.kind == "f" and _promise(name) == 1 else None
    values = [value for value in common_values(column, people) if match_key(value) not in (*BLANK, *UNKNOWN)]
    bad = [value for value in values if names.says(names.BAD_RESULT, value) and not names.says(names.NEGATION, value)]
    if values and (bad or _promise(name) > 1):
        return {"positive": bad or values[:1]}
    return None


def _agreement(ranks: pd.Series, labels: np.ndarray) -> float:
    gap = ranks[labels == 1].mean() - ranks[labels == 0].mean()
    return 0.0 if pd.isna(gap) else float(gap)
