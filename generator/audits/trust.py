"""Can this score be relied on? Each patient's grade is the worst of six signals."""

import json
from enum import StrEnum
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.patient_rows import labelled, stack_patients
from generator.audits.counterfactuals import moves, risk_at_reference, trust_attributes, trust_swaps
from generator.audits.performance import MetricRow
from generator.audits.records import has_page
from generator.audits.slices import Slice, SliceCondition, confirmed_slices
from generator.core.conclusions import Cause, Conclusion, Direction, GroupAnswer, Kind
from generator.core.tables import EVERYONE, Row
from generator.dtypes import TEXT
from generator.io.file_names import file_stems
from generator.models.model import Model
from generator.models.train.refitting import Refits, bootstrap_refits
from generator.stats import trust
from generator.stats.sorting import places_among

SIGNALS = ("reliance", "uncertainty", "familiarity", "calibration", "skill", "timeliness")
PAGES_A_FOLDER = 1_000
NO_ATTRIBUTES = "[]"  # as `relies_on` has it


class Grade(StrEnum):
    """The grades stand for the levels 0, 1 and 2 of `stats/trust.py`."""

    GREEN = "green"
    YELLOW = "yellow"
    RED = "red"


class Method(StrEnum):
    """These are the ways of grading doubt about a flag, as `trust.uncertainty` names them."""

    REFITS = "refits"
    PERCENTILE = "percentile"
    CLINICALMIRROR = "clinicalmirror"


GRADES = [grade.value for grade in Grade]


class Prediction(Row, table="predictions"):
    """Each patient’s risk, flag, trust grade and page."""

    id: str
    model: str
    split: str
    risk: float
    flagged: bool
    counterfactual_gap: float
    trust: Grade
    page: str
    percentile: float
    outcome: float


class TrustSignals(Row, table="trust_signals"):
    """The signals behind each trust grade.

    `relies_on`, `swap_group`, `swap_risk` and `reverses_flag` describe the swap that weighs most. `relies_on` is a JSON
    list of its attributes that move the risk, and `swap_group` is empty if it puts all of them at their reference.
    """

    id: str
    model: str
    reliance: Grade
    relies_on: str
    swap_group: str
    swap_risk: float
    reverses_flag: bool
    uncertainty: Grade
    method: Method
    doubt: float  # the figure that the method of uncertainty grades
    by_lot: bool  # others with the same score got the opposite flag
    share_below: float  # of the evaluated patients, those whose score means less risk
    share_equal: float
    refit_low: float
    refit_high: float
    familiarity: Grade
    unfamiliar_input: str
    calibration: Grade
    error: int  # the patient's worst known error, or 0
    skill: Grade
    timeliness: Grade


class KnownError(Row, table="known_errors"):
    """The miscalibrated groups that lower their members’ trust grade.

    For a group or a slice, `predicted` is the rate among others with the same scores. For everyone, it is their risk.
    """

    model: str
    error: int
    attribute: str
    group: str
    slice: int
    observed: float
    predicted: float


def run(context: AuditContext) -> list[pd.DataFrame]:
    pages = _page_paths(context)
    split = pd.array(["train", "test"], dtype=TEXT).take(context.cohort.held_out.astype(np.intp))
    predictions, signals, errors = [], [], []
    for model in context.models.values():
        keys = {"id": context.cohort.ids, "model": model.name}
        below, no_higher = _shares_up_to(model)
        known = known_errors(context, model)
        figures = _reliance(context, model) | _uncertainty(context, model, below, no_higher) | _familiarity(model)
        figures |= _calibration(model, known) | _skill(context, model) | _timeliness(context, model)
        figures |= {"share_below": below, "share_equal": no_higher - below}
        levels = {name: np.where(np.isnan(model.scores), -1, figures[name]).astype(np.int8) for name in SIGNALS}
        worst = np.max(list(levels.values()), axis=0)
        signals.append(keys | figures | {name: labelled(level, GRADES) for name, level in levels.items()})
        columns = {
            "model": pd.Series(model.name, pages.index, TEXT),
            "split": split,
            "risk": model.on_own_scale(model.scores),
            "flagged": model.flagged,
            "counterfactual_gap": risk_at_reference(context, model) - model.scores,
            "trust": pd.array(GRADES, dtype=TEXT).take(worst, allow_fill=True),
            "page": pages,
            "percentile": 100 * (below + no_higher) / 2,
            "outcome": model.outcome.values,
        }
        predictions.append(keys | columns)
        errors += [error for error, _ in known]
        del figures, columns
        context.spare_memory()
    return [stack_patients(context, predictions), stack_patients(context, signals), KnownError.frame(errors)]


def primary_refits(context: AuditContext) -> Refits:
    return bootstrap_refits(context.primary, context.study.trust.refits, context.study.seed, context.workers)


def _refit_early(context: AuditContext) -> None:
    """A very large study's refits go first, while no other audit's results take up memory."""
    if context.is_very_large and _is_refitted(context, context.primary):
        context.progress("Refitting the model")
        context.spare_memory()
        context.once(primary_refits)


def _is_refitted(context: AuditContext, model: Model) -> bool:
    """Only the primary model is refitted, and a sequence model only on request."""
    method = context.study.trust.uncertainty or (Method.PERCENTILE if model.series else Method.REFITS)
    return method == Method.REFITS and model is context.primary and model.learner is not None


def known_errors(context: AuditContext, model: Model) -> list[tuple[KnownError, np.ndarray]]:
    """Returns each group and slice that the model is found to misjudge, with its rows, the largest error last."""
    faults, errors = _faults(context, model, Kind.MISCALIBRATED, Kind.HIDDEN_GROUP), []
    answers = {(row.model, row.attribute, row.group): row for row in GroupAnswer.read(context[GroupAnswer])}
    error = partial(KnownError, model=model.name, error=0, attribute="", group="", slice=0)
    for row in faults:
        is_of_group = not row.source and row.direction in (Direction.TOO_LOW, Direction.TOO_HIGH)
        if is_of_group and (members := _members(context, model, row.attribute, row.group)) is not None:
            answer, rows = answers[model.name, row.attribute, row.group], model.evaluated
            mean_risk = np.average(model.scores[rows], weights=model.outcome.weights[rows])
            predicted = mean_risk if row.attribute == EVERYONE else answer.rate_at_same_score
            rates: dict[str, Any] = {"observed": answer.observed, "predicted": predicted}
            errors.append((error(attribute=row.attribute, group=row.group, **rates), members))
    for own, _, members in confirmed_slices(context, model):
        if any(row.source == own.slice for row in faults):
            rates = {"observed": own.observed / own.n, "predicted": own.expected_alike / own.n}
            errors.append((error(slice=own.slice, **rates), members))
    errors.sort(key=lambda pair: abs(pair[0].observed - pair[0].predicted))
    return [(row.replace(error=number), members) for number, (row, members) in enumerate(errors, start=1)]


def _faults(context: AuditContext, model: Model, *kinds: Kind) -> list[Conclusion]:
    table = context[Conclusion]
    own = table[(table["model"] == model.name) & table["kind"].isin(kinds) & (table["cause"] == Cause.MODEL)]
    return Conclusion.read(own)


def _members(context: AuditContext, model: Model, name: str, group: str) -> np.ndarray | None:
    """Returns the rows of a group, of a site or of everyone, and None for anything else, such as a pair of groups."""
    if name == EVERYONE:
        return ~np.isnan(model.scores)
    attribute = sites_of(context) if name == context.study.data.site else model.cohort.attributes.get(name)
    return attribute.codes == attribute.groups.index(group) if attribute else None


def _page_paths(context: AuditContext) -> pd.Series:
    """Returns where each row's page goes, or empty text if it has none."""
    ids, paged = context.cohort.ids, has_page(context)
    if not paged.any():
        return pd.Series("", index=ids.index, dtype=TEXT)
    numbers = (np.cumsum(paged) - 1) // PAGES_A_FOLDER
    folders = pd.array([f"patients/{number}/" for number in range(numbers[-1] + 1)], dtype=TEXT)
    return (pd.Series(folders.take(numbers)) + file_stems(ids) + ".html").where(paged, "")


def levels_of(grades: pd.Series) -> np.ndarray:
    """Returns each grade's place in GRADES, or -1 where there is none."""
    codes, found = pd.factorize(grades)
    return np.append(pd.Index(GRADES).get_indexer(found), -1)[codes]


def _shares_up_to(model: Model) -> list[np.ndarray]:
    """Returns, for each row, the share of evaluated patients who score lower, and the share who score no higher."""
    scores, weights = model.scores[model.scored], model.scored_weights[model.scored]
    order = np.argsort(scores)
    through = np.concatenate([[0], np.cumsum(weights[order])])
    places = places_among(scores[order], model.scores)
    return [np.where(np.isnan(model.scores), np.nan, through[own] / through[-1]) for own in places]


def _reliance(context: AuditContext, model: Model) -> dict[str, Any]:
    """Each swap is graded by itself, so that opposite effects cannot cancel, and the worst is kept.

    Among equals, a swap that moves the risk goes first, then one of a single attribute, then the largest.
    """
    size, attributes = len(model.cohort), trust_attributes(model, context.study)
    bits = {attribute.name: 1 << place for place, attribute in enumerate(attributes)}
    levels, reversals, groups = np.zeros(size, np.int8), np.zeros(size, bool), np.full(size, "", object)
    best, risks = np.full(size, -1.0), np.full(size, np.nan)
    named, moving, differing = np.zeros((3, size), int)
    for swap in trust_swaps(context, model):
        gap, moved = swap.risk - model.scores, moves(model.scores, swap.risk)
        reverses = ~np.isnan(gap) & (model.cut.flags(swap.risk, model.cohort.tie_breaks) != model.flagged)
        level = trust.reliance_level(gap, reverses, to_reference=swap.to_reference)
        if swap.attribute:
            group, involved = swap.attribute.groups[swap.group], moved * bits[swap.attribute.name]
            if swap.to_reference:
                moving |= involved
                differing |= (swap.attribute.codes != swap.group) * bits[swap.attribute.name]
        else:
            # Attributes can move a risk together though none does alone.
            group, involved = "", moved * np.where(moving, moving, differing)
        merit = 8 * level + 4 * moved + 2 * bool(swap.attribute) + np.abs(gap)
        wins = merit > best
        for kept, new in (best, merit), (levels, level), (reversals, reverses), (risks, swap.risk), (named, involved):
            kept[wins] = new[wins]
        groups[wins] = group
    codes, sets = pd.factorize(named)
    lists = [json.dumps(list(compress(bits, (own & bit for bit in bits.values()))), ensure_ascii=False) for own in sets]
    relies_on = np.array(lists, dtype=object)[codes]
    return {
        "reliance": levels,
        "relies_on": relies_on,
        "swap_group": groups,
        "swap_risk": risks,
        "reverses_flag": reversals,
    }


def _uncertainty(context: AuditContext, model: Model, below: np.ndarray, no_higher: np.ndarray) -> dict[str, Any]:
    """A flag decided by lot is red."""
    low = high = np.full(len(below), np.nan)
    by_lot = trust.decided_by_lot(model.scores, model.flagged, model.cut.score)
    if _is_refitted(context, model):
        method, refits = Method.REFITS, context.once(primary_refits)
        reversals = (cut.flags(scores, context.cohort.tie_breaks) != model.flagged for cut, scores in refits)
        doubt = sum(reversals, np.zeros(len(below))) / len(refits.cuts)
        low, high = refits.quantiles([0.025, 0.975])
        level = trust.refits_level(doubt)
    elif context.study.trust.uncertainty == Method.CLINICALMIRROR and model.probabilities:
        method, doubt = Method.CLINICALMIRROR, trust.clinicalmirror_uncertainty(model.scores)
        level = trust.clinicalmirror_level(doubt)
    else:
        method = Method.PERCENTILE
        doubt, level = _nearness(model, below, no_higher, by_lot)
    return {
        "uncertainty": np.where(by_lot, GRADES.index(Grade.RED), level),
        "method": method.value,
        "doubt": doubt,
        "by_lot": by_lot,
        "refit_low": low,
        "refit_high": high,
    }


def _nearness(model: Model, below: np.ndarray, no_higher: np.ndarray, by_lot: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns the percentage of patients with the same flag whose score is nearer the threshold, and its level.

    A yes or no does not show how near it came, so it is neither green nor red.
    """
    if model.is_decision:
        return np.full(len(below), np.nan), np.full(len(below), GRADES.index(Grade.YELLOW))
    rows, cut = model.scored, model.cut.score
    share = partial(np.average, weights=model.scored_weights[rows])
    under, up_to = share(model.scores[rows] < cut), share(model.scores[rows] <= cut)
    nearer = np.where(model.flagged, below - (up_to if by_lot.any() else under), under - no_higher)
    percent = np.maximum(100 * nearer, 0).round(9)
    # The first step above the threshold is never green, however many patients are on the threshold itself.
    first_step = model.flagged & (below < up_to + 1e-9)
    return percent, np.maximum(trust.percentile_level(percent), first_step)


def _familiarity(model: Model) -> dict[str, Any]:
    """Only a model trained here has a known training range."""
    first_unfamiliar = np.full(len(model.cohort), "", dtype=object)
    for feature in reversed(model.inputs if model.learner else []):
        first_unfamiliar[feature.is_unfamiliar(model.table[feature.name])] = feature.name
    return {"familiarity": (first_unfamiliar != "").astype(np.int8), "unfamiliar_input": first_unfamiliar}


def _calibration(model: Model, errors: list[tuple[KnownError, np.ndarray]]) -> dict[str, Any]:
    """A patient whom several known errors concern gets the worst."""
    numbers, levels = np.zeros(len(model.cohort), dtype=int), np.zeros(len(model.cohort), dtype=np.int8)
    for error, members in errors:
        corrected = trust.corrected_risk(model.scores, error.observed, error.predicted)
        # Under a top share, an error that everyone shares moves the cut with the scores.
        can_cross = model.probabilities and not (error.attribute == EVERYONE and model.settings.flag.top)
        crosses = np.where(model.flagged, corrected < model.cut.score, corrected > model.cut.score) & can_cross
        level = trust.calibration_level(members, crosses)
        worst = members & (level >= levels)
        numbers[worst], levels[worst] = error.error, level[worst]
    return {"calibration": levels, "error": numbers}


def _skill(context: AuditContext, model: Model) -> dict[str, Any]:
    """The signal is red in any group or site that the model is found to rank no better than chance."""
    metrics = context[MetricRow]
    auroc = metrics.iloc[((metrics["model"] == model.name) & (metrics["metric"] == "auroc")).argmax()]
    levels = np.full(len(model.cohort), trust.skill_level(auroc["low"], auroc["high"]))
    for row in _faults(context, model, Kind.POOR_RANKING):
        members = _members(context, model, row.attribute, row.group)
        if row.direction != Direction.WORSE and members is not None:
            levels[members] = GRADES.index(Grade.RED)
    return {"skill": levels}


def _timeliness(context: AuditContext, model: Model) -> dict[str, Any]:
    """The signal is yellow in any group or site that the model is found to warn later."""
    levels = np.zeros(len(model.cohort), dtype=np.int8)
    for row in _faults(context, model, Kind.LATE_WARNING):
        if (members := _members(context, model, row.attribute, row.group)) is not None:
            levels[members] = GRADES.index(Grade.YELLOW)
    return {"timeliness": levels}


AUDIT = Audit(
    "Grading each score",
    (Prediction, TrustSignals, KnownError),
    run,
    needs=(MetricRow, GroupAnswer, Conclusion, Slice, SliceCondition),
    warm_up=_refit_early,
)
