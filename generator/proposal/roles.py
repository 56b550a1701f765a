"""Giving each column its likely part in a study."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from generator.cohort.repeats import FIRST_ROWS, Repeat, could_identify, find_repeats, personal_columns
from generator.cohort.splitting import TEST, TRAIN
from generator.dtypes import TEXT
from generator.io import names
from generator.problems import counted, quote, quote_some
from generator.proposal.associations import implies_outcome, somers_d
from generator.proposal.care import CARE_DOUBT, care_column
from generator.proposal.follow_up import with_follow_up
from generator.proposal.groups import (
    column_label,
    fallback_attributes,
    find_attributes,
    holds_codes,
    race_boxes,
    value_labels,
)
from generator.proposal.outcomes import (
    Candidate,
    OutcomeChoice,
    choose_outcome,
    find_candidates,
    is_named_in,
    outcome_wording,
)
from generator.proposal.profile import MIXED, TableProfile
from generator.proposal.scores import Score, choose_scores, is_derived_from, named_scores, presumed_scores
from generator.stats.leaks import find_leaks
from generator.values import Cell, is_among

OPEN = "left open"
ASSUMED_FLAG = "the 20% at highest risk, unless you set `flag` to the rule in real use"
MOST_ATTRIBUTES = 4
MOST_MODELS = 4
OLDEST_MONTHS = 1500
# An input whose Somers’ D with the outcome is this strong may have been recorded after it; for days, less will do.
SUSPECT_D, SUSPECT_D_OF_DAYS = 0.8, -0.6


@dataclass(frozen=True)
class Proposal:
    """A first study for a table. It holds names of columns, and no value that could point to a patient.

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
    outcome: Candidate | None
    outcome_wording: dict[str, str]
    other_outcomes: list[Candidate]
    scores: list[Score]
    possible_scores: list[Score]
    features: list[str]
    columns: dict[str, dict[str, str]]
    left_out: dict[str, str]
    doubts: list[str]  # what to confirm, and why
    caution: str = ""  # why an audit of rows may be the wrong one

    def summary(self) -> list[str]:
        """One line for each role, for the terminal."""
        scores = list(map(_score_summary, self.scores))
        no_scores = OPEN if self.possible_scores else "none found, so a new model is trained and audited"
        parts = {
            **self.data,
            "id": self.data["id"] or "none, so rows are numbered",
            "patient": self.data["patient"] or (OPEN if self.possible_patients else "none, so each row is a person"),
            "outcome": _outcome_summary(self.outcome) if self.outcome else OPEN,
            "score": ", ".join(scores) or no_scores,
            "flagged": "" if any(score.has_tiers for score in self.scores) else ASSUMED_FLAG,
            "groups": ", ".join(self.groups),
            "to search for hidden groups" if self.scores else "inputs": counted(len(self.features), "column"),
            "left out": ", ".join(self.left_out),
        }
        return [f"{part}: {text}" for part, text in parts.items() if text]


def _score_summary(score: Score) -> str:
    scale = score.scale if isinstance(score.scale, str) else OPEN
    return f"{score.column} ({scale}{', lower is worse' if score.direction == 'lower' else ''})"


def _outcome_summary(outcome: Candidate) -> str:
    if outcome.is_open:
        return f"{outcome.column}, with its values {OPEN}"
    unlisted = "in its highest fifth" if "top" in outcome.rule else "above 0" if "above" in outcome.rule else "1 or yes"
    values = " or ".join(outcome.rule.get("positive", [unlisted]))
    return f"{outcome.column} is {values}, in {np.nanmean(outcome.labels):.0%} of rows"


def propose(profile: TableProfile) -> Proposal:
    """Gives a table's columns their roles: identifiers, groups, the outcome, scores and then inputs."""
    data = _data_roles(profile)
    repeats = _repeats(profile, [name for name in data.values() if name])
    patient = repeats[0] if repeats and repeats[0].is_sure else None
    data["patient"] = patient.column if patient else None
    people = pd.factorize(repeats[0].codes)[0] if repeats else np.arange(len(profile.table))
    texts = profile.table.select_dtypes(TEXT)
    split = _first(name for name in texts if is_among(texts[name], TRAIN + TEST).all())
    identifiers = [each.column for each in repeats if each.is_key or each is repeats[0]]
    left_out = profile.unusable | dict.fromkeys(identifiers, "an identifier")
    table = profile.table[[name for name in profile.table if name not in (data["weight"], split, *left_out)]]

    scored = named_scores(profile, table)
    data["treated"] = care_column(profile, table, scored)
    table = table[[name for name in table if name != data["treated"]]]
    scored = [name for name in scored if name in table]
    race, boxes = race_boxes(profile)
    attributes: dict[str, list[float]] = {race: []} if boxes else {}
    attributes |= find_attributes(profile, table.drop(columns=[*scored, *boxes], errors="ignore"), people)
    outcomes, presumed = _find_outcome(profile, table, scored, [*attributes, *boxes, data["site"]], people)
    scored += presumed
    outcome = outcomes.chosen
    table = table.drop(columns=[outcome.column] if outcome else [])
    left_out |= _known_later(profile, table.drop(columns=[*scored, *attributes], errors="ignore"), outcomes, people)

    scores = choose_scores(profile, table[[name for name in table if name not in left_out]], outcomes)
    left_out |= scores.left_out | {score.column: "may be a further score" for score in scores.chosen[MOST_MODELS:]}
    audited = [score.column for score in scores.chosen]
    if audited:
        searched = table[[name for name in table if name not in (*left_out, *audited, *attributes)]]
        left_out |= _unfit_to_search(searched, table[audited[0]], outcome)
    features = [name for name in table if name not in (*left_out, *audited)]
    groups = attributes or fallback_attributes(table[features], people)
    chosen = list(groups)[:MOST_ATTRIBUTES]
    outcome, follow_up = with_follow_up(profile, outcome, data["time"], people) if outcome else (None, "")
    features = [name for name in features if not outcome or name != outcome.rule.get("follow_up", {}).get("column")]
    if data["treated"] and outcome and "follow_up" in outcome.rule:
        left_out[data["treated"]], data["treated"] = "may be care that follows the flag", None
    worded = [] if scores.chosen else _worded_scores(profile, table[features])
    doubts = {
        "id": data["id"] and not profile.says(names.KEY, data["id"]) and "it was chosen for differing in every row",
        "patient": patient and _patient_doubt(patient),
        "treated": data["treated"] and CARE_DOUBT,
        "outcome": outcome and "; ".join(filter(None, (outcomes.doubt, outcome.doubt))),
        "follow-up": follow_up,
        **{f"score {quote(score.column)}": score.doubt for score in scores.chosen[:MOST_MODELS] or scores.possible[:1]},
        **{f"direction of {quote(score.column)}": score.direction_doubt for score in scores.chosen[:MOST_MODELS]},
        "score": worded and f"{quote_some(worded)} may be a score in words; to audit it, export it as numbers",
        "groups": _group_doubt(profile, attributes, boxes),
        "inputs": outcome and _input_doubt(table[features], outcome),
    }
    return Proposal(
        rows=len(table),
        data=data,
        possible_patients=[] if patient else [each.column for each in repeats],
        missing=profile.missing,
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
        columns=_columns(profile, chosen, features),
        left_out={name: reason for name, reason in left_out.items() if name not in data.values()},
        doubts=[f"{part}: {doubt}." for part, doubt in doubts.items() if doubt],
    )


def _data_roles(profile: TableProfile) -> dict[str, str | None]:
    keys, table = profile.keys, profile.table
    # Ids name the restricted pages, so a number for the visit is better than one for the person.
    by_aptness = sorted(keys, key=lambda name: (profile.says(names.PERSON, name), not profile.says(names.KEY, name)))
    by_aptness.sort(key=lambda name: profile.says(names.ROW_NUMBER, name))
    times = [name for name in profile.dates.dropna(axis=1) if not profile.says(names.NOT_THE_TIME, name)]
    return {
        "id": _first(name for name in by_aptness if keys[name].nunique() == len(keys)),
        "patient": None,
        "time": _first(sorted(times, key=lambda name: not profile.says(names.THE_TIME, name))),
        "site": _first(name for name in table if profile.says(names.SITE, name)),
        "weight": _first(str(column.name) for column in profile.numbers_called(names.WEIGHT) if column.ge(0).all()),
    }


def _repeats(profile: TableProfile, settled: list[str]) -> list[Repeat]:
    """The columns that mark one person's rows. The first is sure only if it accounts for all the others."""
    # A label such as "Sex" says more than a name such as V2.
    labels = {name: label for name, label in profile.raw.variable_labels.items() if name in profile.raw.cells}
    personal = (names.PLAIN_SEX, names.PLAIN_AGE, names.PLAIN_RACE)
    described = {label: name for name, label in labels.items() if any(names.says(each, label) for each in personal)}
    cells = profile.raw.cells.assign(**{label: profile.raw.cells[name] for label, name in described.items()})
    tried = [name for name in profile.raw.cells if name not in (*settled, *described.values())]
    suspects = could_identify(cells.head(FIRST_ROWS), tried)
    repeats = find_repeats(cells, suspects, np.arange(len(cells)), profile.table)
    for repeat in repeats:
        others = [each for each in repeats if each is not repeat]
        if repeat.is_sure and not find_repeats(cells, [each.column for each in others], repeat.codes, profile.table):
            return [repeat, *others]
    return [replace(each, is_sure=False) for each in repeats]


def _find_outcome(
    profile: TableProfile, table: pd.DataFrame, scored: list[str], taken: list[str | None], people: np.ndarray
) -> tuple[OutcomeChoice, list[str]]:
    """The outcome among the columns that are not `taken`, and any unnamed score that helped to find it."""
    # A column of 0 and 1 that is called a risk may be the label, and not a flag.
    models = [name for name in scored if table[name].nunique() > 2 or not _may_be_label(profile, name)]
    worded = [name for name in _worded_scores(profile, table) if not _may_be_label(profile, name)]
    free = table[[name for name in table if name not in (*taken, *models, *worded)]]
    candidates = find_candidates(profile, free, people)
    presumed = [] if models else presumed_scores(profile, table, candidates)
    free = free.drop(columns=presumed, errors="ignore")
    return choose_outcome(profile, free, candidates, table[models + presumed], people), presumed


def _worded_scores(profile: TableProfile, table: pd.DataFrame) -> list[str]:
    return [name for name in table.select_dtypes(TEXT) if profile.says(names.PREDICTION, name)]


def _may_be_label(profile: TableProfile, name: str) -> bool:
    return not (profile.says(names.PREDICTED, name) or profile.says(names.MODEL, name))


def _known_later(
    profile: TableProfile, table: pd.DataFrame, outcomes: OutcomeChoice, people: np.ndarray
) -> dict[str, str]:
    """The columns that no model could have had at the time, each with the reason."""
    outcome, later = outcomes.chosen, dict.fromkeys(outcomes.named, "may be an outcome itself")
    patterns = [names.FUTURE, names.FOLLOW_UP, names.CENSORING, names.COMPLICATION]
    if outcome and profile.says(names.DEATH, outcome.column):
        patterns.append(names.END_OF_STAY)
    for name in table:
        if profile.says(names.MAYBE_PREDICTION, name) and not profile.says(names.MEASUREMENT, name):
            continue  # `death_score` is known before any death
        is_later = any(profile.says(pattern, name) for pattern in patterns)
        is_part = outcome and is_named_in(outcome.column, name)
        if (is_later or is_part) and not profile.says(names.PAST, name):
            later.setdefault(name, "may be known only later")
    if outcome is None:
        return later
    leaks = [*find_leaks(table, outcome.labels, people)]
    leaks += [name for name in table if implies_outcome(table[name], outcome.labels)]
    return later | dict.fromkeys(leaks, "gives the outcome away (a leak)")


def _unfit_to_search(table: pd.DataFrame, score: pd.Series, outcome: Candidate | None) -> dict[str, str]:
    """The columns in which any score would seem to fail, each with the reason."""
    unfit = {name: "made from the score" for name in table if is_derived_from(score, table[name])}
    for name in (name for name in table if table[name].nunique() == 2):
        side = table[name].rank(method="dense")
        if outcome and abs(somers_d(side, outcome.labels)) > max(0.5, somers_d(score, outcome.labels)):
            unfit.setdefault(name, "tells the outcome better than the score does, so it may come after it")
    return unfit


def _patient_doubt(patient: Repeat) -> str:
    if patient.is_contradicted:
        return "rows that share it differ in sex, age or race"
    return "" if patient.is_named else "it was chosen because rows that share it agree in sex, age or race"


def _group_doubt(profile: TableProfile, attributes: dict[str, list[float]], boxes: dict[str, str]) -> str:
    unread = [name for name in personal_columns(profile.raw.cells).values() if profile.unusable.get(name) == MIXED]
    if unread:
        return f"{quote_some(unread)} could not be read as a group; the study file says why"
    if any(label.split()[-1].isdigit() for label in boxes.values()):
        return "the tick boxes for race are numbered, so give each its name"
    if coded := [name for name in profile.table.select_dtypes("number") if attributes.get(name) == []]:
        return f"the report will call the groups of {quote_some(coded)} by their numbers, unless you add `labels`"
    return "" if attributes else "no column looked like race, sex or age, so others stand in"


def _input_doubt(inputs: pd.DataFrame, outcome: Candidate) -> str:
    strong = []
    for name in inputs.select_dtypes("number"):
        link = somers_d(inputs[name], outcome.labels)
        # Days of follow-up run high, and are much fewer for those who had the outcome.
        if abs(link) >= SUSPECT_D or (link <= SUSPECT_D_OF_DAYS and inputs[name].max() > 300):
            strong.append(name)
    return f"{quote_some(strong)} follows the outcome so closely that it may be recorded after it" if strong else ""


def _columns(profile: TableProfile, groups: list[str], features: list[str]) -> dict[str, dict[str, str]]:
    unlabelled = [name for name in groups if name not in profile.raw.variable_labels]
    columns = {name: {"label": label} for name in unlabelled if (label := column_label(name))}
    for name in (name for name in groups if profile.says(names.PLAIN_AGE, name)):
        if profile.table[name].dtype.kind == "f" and profile.table[name].median() > OLDEST_MONTHS:
            columns.setdefault(name, {})["unit"] = "days"
    for name in features:
        if holds_codes(profile.table[name], name):
            columns.setdefault(name, {})["kind"] = "category"
    return columns


def _first(candidates: Iterable[str]) -> str | None:
    return next(iter(candidates), None)
