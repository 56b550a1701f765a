"""Can this score be relied on? Each patient's grade is the worst of its signals."""

from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, as_categories
from generator.audits.common.subgroups import evaluation_partitions, partitions
from generator.audits.counterfactuals import risk_at_reference
from generator.audits.known_errors import known_errors, unranked
from generator.audits.page_paths import patient_page_paths
from generator.core.tables import stack
from generator.dtypes import TEXT
from generator.models.model import Model
from generator.models.train.refitting import Refits, bootstrap_refits
from generator.stats import trust
from generator.stats.quantiles import percentiles

SIGNALS = ("reliance", "uncertainty", "familiarity", "calibration", "skill")


def run(context: AuditContext) -> list[pd.DataFrame]:
    pages = patient_page_paths(context)
    predictions, signals, by_group, records, errors = [], [], [], [], []
    for model in context.models.values():
        keys = {"id": context.cohort.ids, "model": model.name}
        at_reference = risk_at_reference(model, context)
        percentile = _percentile(model, model.scores)
        figures = _reliance(model, at_reference) | _uncertainty(model, percentile, context) | _familiarity(model)
        calibration, known = known_errors(context, model)
        auroc = context["metrics"].query("model == @model.name and metric == 'auroc'").iloc[0]
        figures |= calibration | {
            "skill": np.where(unranked(context, model), 2, trust.skill_level(auroc["low"], auroc["high"]))
        }
        errors.append(known)
        levels = {name: np.where(np.isnan(model.scores), -1, figures[name]) for name in SIGNALS}
        worst = np.max(list(levels.values()), axis=0)
        signals.append(pd.DataFrame(keys | figures | {name: _grades(level) for name, level in levels.items()}))
        columns = {
            "split": np.where(context.cohort.held_out, "test", "train"),
            "risk": model.scores,
            "flagged": model.flagged,
            "counterfactual_gap": at_reference - model.scores,
            "trust": _grades(worst),
            "page": pages,
            "percentile": percentile,
            "outcome": model.outcome.values,
        }
        predictions.append(pd.DataFrame(keys | columns))
        by_group += _grades_by_group(model, worst)
        records.append(_track_record(model, worst))
    return [stack(predictions), as_categories(stack(signals), but=["id"]), *map(stack, (by_group, records, errors))]


def primary_refits(context: AuditContext) -> Refits:
    return bootstrap_refits(context.primary, context.study.trust.refits, context.study.seed, context.workers)


def _grades(levels: np.ndarray) -> pd.Series:
    return pd.Series(pd.array(trust.GRADES, dtype=TEXT).take(levels, allow_fill=True))


def _percentile(model: Model, scores: np.ndarray) -> np.ndarray:
    rows = model.evaluated
    places = 100 * percentiles(scores, model.scores[rows], model.cohort.weights[rows])
    return np.where(np.isnan(scores), np.nan, places)


def _reliance(model: Model, at_reference: np.ndarray) -> dict[str, Any]:
    flagged = model.cut.flags(at_reference, model.cohort.tie_breaks)
    reverses = ~np.isnan(at_reference) & (flagged != model.flagged)
    return {
        "reliance": trust.reliance_level(at_reference - model.scores, reverses),
        "reverses_flag": reverses,
    }


def _uncertainty(model: Model, percentile: np.ndarray, context: AuditContext) -> dict[str, Any]:
    """`doubt` is the figure that the method grades. Only the primary model is refitted; an LSTM, on request."""
    can_refit = model is context.primary and model.learner is not None
    method = context.study.trust.uncertainty or ("percentile" if model.series else "refits")
    if (method == "refits" and not can_refit) or (method == "clinicalmirror" and not model.probabilities):
        method = "percentile"
    low = high = np.full(len(percentile), np.nan)
    if method == "refits":
        refits = context.once(primary_refits)
        reversals = (cut.flags(scores, context.cohort.tie_breaks) != model.flagged for cut, scores in refits)
        doubt = sum(reversals, np.zeros(len(percentile))) / len(refits.cuts)
        low, high = refits.quantiles([0.025, 0.975])
        level = trust.refits_level(doubt)
    elif method == "percentile":
        doubt = np.abs(percentile - _percentile(model, np.array([model.cut.score])))
        level = trust.percentile_level(doubt)
    else:
        doubt = trust.clinicalmirror_uncertainty(model.scores)
        level = trust.clinicalmirror_level(doubt)
    return {"uncertainty": level, "method": method, "doubt": doubt, "refit_low": low, "refit_high": high}


def _familiarity(model: Model) -> dict[str, Any]:
    """Only a model trained here has a known training range."""
    first_unfamiliar = np.full(len(model.cohort), "", dtype=object)
    for feature in reversed(model.inputs if model.learner else []):
        first_unfamiliar[feature.is_unfamiliar(model.table[feature.name])] = feature.name
    return {"familiarity": (first_unfamiliar != "").astype(np.int8), "unfamiliar_input": first_unfamiliar}


def _grades_by_group(model: Model, levels: np.ndarray) -> list[pd.DataFrame]:
    levels = levels[model.evaluated]
    return [
        partition.frame(
            model.name,
            grade=grade,
            n=partition.cells.rows(),
            graded=partition.cells.rows(levels == level),
            **partition.cells.rate((levels == level).astype(float)).columns("share"),
        )
        for partition in evaluation_partitions(model)
        for level, grade in enumerate(trust.GRADES)
    ]


def _track_record(model: Model, levels: np.ndarray) -> pd.DataFrame:
    """How often the outcome happened, with and without a flag, in each grade. A sound flag separates the two."""
    rows, count = model.evaluated, len(trust.GRADES)
    cells = next(partitions(model.cohort, rows)).cells.split(levels[rows] * 2 + ~model.flagged[rows], count * 2)
    event = model.outcome.event[rows]
    return pd.DataFrame(
        {
            "model": model.name,
            "grade": np.repeat(trust.GRADES, 2),
            "flagged": np.tile([True, False], count),
            "n": cells.rows(),
            **cells.rate(model.outcome.values[rows]).columns("outcome_rate"),
            "fewest_people": np.minimum(cells.persons(event), cells.persons(~event)),
        }
    )


AUDIT = Audit(
    "Grading each score",
    ("predictions", "trust_signals", "trust_grades", "trust_record", "known_errors"),
    run,
    needs=("calibration_checks", "slices"),
)
