"""Giving each column its likely part in a study."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from generator.cohort.cells import MOST_CODES
from generator.cohort.groups import suggested_bins
from generator.cohort.proposal import names
from generator.cohort.proposal.survey import MOST_CATEGORIES, Survey, survey
from generator.cohort.proposal.targets import FEWEST_PEOPLE, Score, Target, find_outcomes, find_scores, runners_up
from generator.cohort.proposal.wording import column_label, outcome_wording, value_labels
from generator.cohort.splitting import TEST, TRAIN
from generator.dtypes import TEXT
from generator.stats.leaks import find_leaks
from generator.study.section import Cell
from generator.study.values import is_among

MOST_ATTRIBUTES = 4
MOST_GROUPS = 15
AGE_BINS = [18, 45, 65, 80]


@dataclass(frozen=True)
class Proposal:
    """It holds names of columns, and no value that could point to a patient."""

    rows: int
    data: dict[str, str | None]
    missing: list[Cell]
    split: str | None
    groups: dict[str, list[float]]  # each with its bins
    value_labels: dict[str, dict[str, str]]
    other_groups: list[str]
    outcome: Target | None
    outcome_wording: dict[str, str]
    other_outcomes: list[str]
    scores: list[Score]
    features: list[str]
    columns: dict[str, dict[str, str]]
    left_out: dict[str, str]


def propose(path: Path) -> Proposal:
    found = survey(path)
    table = found.table
    data = _data_roles(found)
    people = pd.factorize(found.keys[data["patient"]].fillna(""))[0] if data["patient"] else np.arange(len(table))
    split = _first(name for name in table.select_dtypes(TEXT) if is_among(table[name], (*TRAIN, *TEST)).all())
    scores = find_scores(table)
    scored = [score.column for score in scores]
    table = table.drop(columns=[name for name in {data["weight"], split, *scored} if name])

    attributes = _attributes(table, people)
    targets = find_outcomes(table.drop(columns=list(attributes)), found.table[scored], people)
    outcome = targets[0] if targets else None
    left_out = {name: reason for name, reason in found.unusable.items() if name not in data.values()}
    other_outcomes = runners_up(targets)
    if outcome:
        table = table.drop(columns=outcome.column)
        left_out |= dict.fromkeys(other_outcomes, "may be an outcome itself")
        left_out |= {name: "may be known only later" for name in table if _comes_later(name)}
        left_out |= dict.fromkeys(find_leaks(table, outcome.labels, people), "gives the outcome away (a leak)")
    features = [name for name in table if name not in left_out]
    attributes = attributes or {name: [] for name in features if table[name].nunique() <= MOST_GROUPS}
    chosen = list(attributes)[:MOST_ATTRIBUTES]
    columns = {name: {"label": label} for name in chosen if (label := column_label(name))}
    for name in features:
        if _holds_codes(table[name], name):
            columns.setdefault(name, {})["kind"] = "category"
    return Proposal(
        rows=len(table),
        data=data,
        missing=found.missing,
        split=split,
        groups={name: attributes[name] for name in chosen},
        value_labels={name: value_labels(table[name], name, people) for name in chosen},
        other_groups=[name for name in attributes if name not in chosen],
        outcome=outcome,
        outcome_wording=outcome_wording(outcome) if outcome else {},
        other_outcomes=other_outcomes[:4],
        scores=scores,
        features=features,
        columns=columns,
        left_out=left_out,
    )


def _data_roles(found: Survey) -> dict[str, str | None]:
    keys, table = found.keys, found.table
    # Ids name the restricted pages, so a number for the visit is better than one for the person.
    by_aptness = sorted(keys, key=lambda name: (names.says(names.PERSON, name), not names.says(names.KEY, name)))
    times = [name for name in found.dates.dropna(axis=1) if not names.says(names.NOT_THE_TIME, name)]
    return {
        "id": _first(name for name in by_aptness if keys[name].nunique() == len(keys)),
        "patient": _first(name for name in keys if names.says(names.PERSON, name) and not keys[name].is_unique),
        "time": _first(sorted(times, key=lambda name: not names.says(names.THE_TIME, name))),
        "site": _first(name for name in table if names.says(names.SITE, name)),
        "weight": _first(
            name for name in table.select_dtypes("number") if names.says(names.WEIGHT, name) and table[name].ge(0).all()
        ),
    }


def _attributes(table: pd.DataFrame, people: np.ndarray) -> dict[str, list[float]]:
    """One column for each usual attribute: that with the shortest name, as `age` is a better bet than `age_at_dx`."""
    attributes: dict[str, list[float]] = {}
    for pattern in names.ATTRIBUTES:
        for name in sorted((name for name in table if names.says(pattern, name)), key=len):
            column = table[name]
            if column.dtype.kind == "f" and column.nunique() > MOST_CODES and not _holds_codes(column, name):
                bins = _bins(column, people, is_age=pattern is names.AGE)
            elif pattern is names.AGE and column.dtype.kind == "f" and sum(names.says(pattern, n) for n in table) > 3:
                bins = None  # one of a set of indicators, such as age_18_to_24
            else:
                bins = [] if column.nunique() <= MOST_GROUPS else None
            if bins is not None:
                attributes[name] = bins
                break
    return attributes


def _bins(column: pd.Series, people: np.ndarray, *, is_age: bool) -> list[float] | None:
    """Only edges with enough people on either side, so that none tells of an extreme value."""
    enough = max(FEWEST_PEOPLE, 0.05 * (people.max() + 1))
    for edges in [AGE_BINS] * is_age + [suggested_bins(column)]:
        kept = [e for e in edges if min(len(np.unique(people[side])) for side in (column < e, column >= e)) >= enough]
        if kept:
            return [int(edge) if edge % 1 == 0 else edge for edge in kept]
    return None


def _comes_later(name: str) -> bool:
    return names.says(names.FUTURE, name) and not names.says(names.PAST, name)


def _holds_codes(column: pd.Series, name: str) -> bool:
    coded = names.says(names.CODE, name) or names.says(names.SITE, name)
    return coded and column.dtype.kind == "f" and 2 < column.nunique() <= MOST_CATEGORIES


def _first(candidates: Iterable[str]) -> str | None:
    return next(iter(candidates), None)
