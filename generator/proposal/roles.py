"""Giving each column its likely part in a study."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from generator.cohort.repeats import FIRST_ROWS, Repeat, could_identify, find_repeats, personal_columns
from generator.cohort.splitting import TEST, TRAIN
from generator.dtypes import TEXT
from generator.io import names
from generator.problems import quote, quote_some
from generator.proposal.attributes import find_attributes, holds_codes, race_boxes, stand_ins
from generator.proposal.evidence import concordance, marks_cases
from generator.proposal.scores import Score, find_scores, is_made_from, named_scores, presumed_scores
from generator.proposal.survey import MIXED, Survey, survey
from generator.proposal.targets import Outcomes, Target, find_outcome, find_targets, is_named_in
from generator.proposal.wording import column_label, outcome_wording, value_labels
from generator.stats.leaks import find_leaks
from generator.values import Cell, is_among

MOST_ATTRIBUTES = 4
MOST_MODELS = 4
OLDEST_MONTHS = 1500
# An input whose concordance with the outcome is this strong may have been recorded after it; for days, less will do.
SUSPECT, DAYS = 0.8, -0.6


@dataclass(frozen=True)
class Proposal:
    """It holds names of columns, and no value that could point to a patient.

    The patient, the outcome or the scores are left open where none is chosen and there are candidates.
    """

    rows: int
    data: dict[str, str | None]
    possible_patients: list[str]
    missing: list[Cell]
    split: str | None
    groups: dict[str, list[float]]  # each with its bins
    boxes: dict[str, dict[str, str]]
    value_labels: dict[str, dict[str, str]]
    other_groups: list[str]
    outcome: Target | None
    outcome_wording: dict[str, str]
    other_outcomes: list[Target]
    scores: list[Score]
    possible_scores: list[Score]
    features: list[str]
    columns: dict[str, dict[str, str]]
    left_out: dict[str, str]
    doubts: list[str]  # what to confirm, and why


def propose(path: Path) -> Proposal:
    found = survey(path)
    data = _data_roles(found)
    repeats = _repeats(found, [name for name in data.values() if name])
    patient = repeats[0] if repeats and repeats[0].is_sure else None
    data["patient"] = patient.column if patient else None
    people = pd.factorize(repeats[0].codes)[0] if repeats else np.arange(len(found.table))
    split = _first(name for name in found.table.select_dtypes(TEXT) if is_among(found.table[name], TRAIN + TEST).all())
    left_out = found.unusable | {each.column: "an identifier" for each in repeats if each.is_key or each is repeats[0]}
    table = found.table[[name for name in found.table if name not in (data["weight"], split, *left_out)]]

    scored = named_scores(found, table)
    race, boxes = race_boxes(found)
    attributes: dict[str, list[float]] = {race: []} if boxes else {}
    attributes |= find_attributes(found, table.drop(columns=[*scored, *boxes], errors="ignore"), people)
    # A column of 0 and 1 that is called a risk may be the label, and not a flag.
    models = [name for name in scored if table[name].nunique() > 2 or not _may_be_label(found, name)]
    worded = [name for name in table.select_dtypes(TEXT) if found.says(names.PREDICTION, name)]
    settled = [*attributes, *boxes, *models, *(name for name in worded if not _may_be_label(found, name)), data["site"]]
    unsettled = table[[name for name in table if name not in settled]]
    targets = find_targets(found, unsettled, people)
    presumed = [] if models else presumed_scores(found, table, targets)
    scored, models = scored + presumed, models + presumed
    outcomes = find_outcome(found, unsettled.drop(columns=models, errors="ignore"), targets, table[models], people)
    outcome = outcomes.chosen
    table = table.drop(columns=[outcome.column] if outcome else [])
    left_out |= _known_later(found, table.drop(columns=[*scored, *attributes], errors="ignore"), outcomes, people)

    scores = find_scores(found, table[[name for name in table if name not in left_out]], outcomes)
    left_out |= scores.left_out | {score.column: "may be a further score" for score in scores.chosen[MOST_MODELS:]}
    audited = [score.column for score in scores.chosen]
    if audited:
        searched = table[[name for name in table if name not in (*left_out, *audited, *attributes)]]
        left_out |= _unfit_to_search(searched, table[audited[0]], outcome)
    features = [name for name in table if name not in (*left_out, *audited)]
    groups = attributes or stand_ins(table[features], people)
    chosen = list(groups)[:MOST_ATTRIBUTES]
    worded = [name for name in worded if name in features and not scores.chosen]
    doubts = {
        "id": data["id"] and not found.says(names.KEY, data["id"]) and "it was chosen for differing in every row",
        "patient": patient and _patient_doubt(patient),
        "outcome": outcome and "; ".join(filter(None, (outcomes.doubt, outcome.doubt))),
        **{f"score {quote(score.column)}": score.doubt for score in scores.chosen[:MOST_MODELS] or scores.possible[:1]},
        "score": worded and f"{quote_some(worded)} may be a score in words; to audit it, export it as numbers",
        "groups": _group_doubt(found, attributes, boxes),
        "inputs": outcome and _input_doubt(table[features], outcome),
    }
    return Proposal(
        rows=len(table),
        data=data,
        possible_patients=[] if patient else [each.column for each in repeats],
        missing=found.missing,
        split=split,
        groups={name: groups[name] for name in chosen},
        boxes={race: boxes} if boxes else {},
        value_labels={name: value_labels(table[name], name, people) if name in table else {} for name in chosen},
        other_groups=[name for name in groups if name not in chosen],
        outcome=outcome,
        outcome_wording=outcome_wording(outcome) if outcome else {},
        other_outcomes=outcomes.others,
        scores=scores.chosen[:MOST_MODELS],
        possible_scores=scores.possible,
        features=features,
        columns=_columns(found, chosen, features),
        left_out={name: reason for name, reason in left_out.items() if name not in data.values()},
        doubts=[f"{part}: {doubt}." for part, doubt in doubts.items() if doubt],
    )


def _data_roles(found: Survey) -> dict[str, str | None]:
    keys, table = found.keys, found.table
    # Ids name the restricted pages, so a number for the visit is better than one for the person.
    by_aptness = sorted(keys, key=lambda name: (found.says(names.PERSON, name), not found.says(names.KEY, name)))
    by_aptness.sort(key=lambda name: found.says(names.ROW_NUMBER, name))
    times = [name for name in found.dates.dropna(axis=1) if not found.says(names.NOT_THE_TIME, name)]
    return {
        "id": _first(name for name in by_aptness if keys[name].nunique() == len(keys)),
        "patient": None,
        "time": _first(sorted(times, key=lambda name: not found.says(names.THE_TIME, name))),
        "site": _first(name for name in table if found.says(names.SITE, name)),
        "weight": _first(
            name for name in table.select_dtypes("number") if found.says(names.WEIGHT, name) and table[name].ge(0).all()
        ),
    }


def _repeats(found: Survey, settled: list[str]) -> list[Repeat]:
    """The columns that mark one person's rows. The first is sure only if it accounts for all the others."""
    # A label such as "Sex" says more than a name such as V2.
    labels = {name: label for name, label in found.raw.variable_labels.items() if name in found.raw.cells}
    personal = (names.PLAIN_SEX, names.PLAIN_AGE, names.PLAIN_RACE)
    described = {label: name for name, label in labels.items() if any(names.says(each, label) for each in personal)}
    cells = found.raw.cells.assign(**{label: found.raw.cells[name] for label, name in described.items()})
    tried = [name for name in found.raw.cells if name not in (*settled, *described.values())]
    suspects = could_identify(cells.head(FIRST_ROWS), tried)
    repeats = find_repeats(cells, suspects, np.arange(len(cells)), found.table)
    for repeat in repeats:
        others = [each for each in repeats if each is not repeat]
        if repeat.is_sure and not find_repeats(cells, [each.column for each in others], repeat.codes, found.table):
            return [repeat, *others]
    return [replace(each, is_sure=False) for each in repeats]


def _may_be_label(found: Survey, name: str) -> bool:
    return not (found.says(names.PREDICTED, name) or found.says(names.MODEL, name))


def _known_later(found: Survey, table: pd.DataFrame, outcomes: Outcomes, people: np.ndarray) -> dict[str, str]:
    """The columns that no model could have had at the time, each with the reason."""
    outcome, later = outcomes.chosen, dict.fromkeys(outcomes.named, "may be an outcome itself")
    patterns = [names.FUTURE, names.FOLLOW_UP, names.CENSORING, names.COMPLICATION]
    if outcome and found.says(names.DEATH, outcome.column):
        patterns.append(names.END_OF_STAY)
    for name in table:
        if found.says(names.MAYBE_PREDICTION, name) and not found.says(names.MEASUREMENT, name):
            continue  # `death_score` is known before any death
        is_later = any(found.says(pattern, name) for pattern in patterns)
        is_part = outcome and is_named_in(outcome.column, name)
        if (is_later or is_part) and not found.says(names.PAST, name):
            later.setdefault(name, "may be known only later")
    if outcome is None:
        return later
    leaks = [*find_leaks(table, outcome.labels, people), *(n for n in table if marks_cases(table[n], outcome.labels))]
    return later | dict.fromkeys(leaks, "gives the outcome away (a leak)")


def _unfit_to_search(table: pd.DataFrame, score: pd.Series, outcome: Target | None) -> dict[str, str]:
    """The columns in which any score would seem to fail, each with the reason."""
    unfit = {name: "made from the score" for name in table if is_made_from(score, table[name])}
    for name in (name for name in table if table[name].nunique() == 2):
        side = table[name].rank(method="dense")
        if outcome and abs(concordance(side, outcome.labels)) > max(0.5, concordance(score, outcome.labels)):
            unfit.setdefault(name, "tells the outcome better than the score does, so it may come after it")
    return unfit


def _patient_doubt(patient: Repeat) -> str:
    if patient.is_contradicted:
        return "rows that share it differ in sex, age or race"
    return "" if patient.is_named else "it was chosen because rows that share it agree in sex, age or race"


def _group_doubt(found: Survey, attributes: dict[str, list[float]], boxes: dict[str, str]) -> str:
    unread = [name for name in personal_columns(found.raw.cells).values() if found.unusable.get(name) == MIXED]
    if unread:
        return f"{quote_some(unread)} could not be read as a group; the study file says why"
    if any(label.split()[-1].isdigit() for label in boxes.values()):
        return "the tick boxes for race are numbered, so give each its name"
    if coded := [name for name in found.table.select_dtypes("number") if attributes.get(name) == []]:
        return f"the report will call the groups of {quote_some(coded)} by their numbers, unless you add `labels`"
    return "" if attributes else "no column looked like race, sex or age, so others stand in"


def _input_doubt(inputs: pd.DataFrame, outcome: Target) -> str:
    links = {name: concordance(inputs[name], outcome.labels) for name in inputs.select_dtypes("number")}
    # Days of follow-up run high, and are much fewer for those who had the outcome.
    strong = [n for n, link in links.items() if abs(link) >= SUSPECT or (link <= DAYS and inputs[n].max() > 300)]
    return f"{quote_some(strong)} follows the outcome so closely that it may be recorded after it" if strong else ""


def _columns(found: Survey, groups: list[str], features: list[str]) -> dict[str, dict[str, str]]:
    unlabelled = [name for name in groups if name not in found.raw.variable_labels]
    columns = {name: {"label": label} for name in unlabelled if (label := column_label(name))}
    for name in (name for name in groups if found.says(names.PLAIN_AGE, name)):
        if found.table[name].dtype.kind == "f" and found.table[name].median() > OLDEST_MONTHS:
            columns.setdefault(name, {})["unit"] = "days"
    for name in features:
        if holds_codes(found.table[name], name):
            columns.setdefault(name, {})["kind"] = "category"
    return columns


def _first(candidates: Iterable[str]) -> str | None:
    return next(iter(candidates), None)
