"""The remedies. Each gives a Remedy, or raises CannotRun with the reason."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from generator.ages import is_age
from generator.audits.common.context import AuditContext, CannotRun
from generator.audits.remedies.concerns import subjects
from generator.audits.remedies.trial import FEWEST_CASES, CrossFitted, Remedy, Trial
from generator.core.tables import EVERYONE
from generator.models.inputs import EncodedMatrix
from generator.models.model import Model
from generator.models.train.refitting import Retraining, retrained
from generator.stats import postprocessing
from generator.stats.grouped_rows import GroupedRows
from generator.stats.measures import Sample
from generator.study.schema import Study
from generator.workers import Workers

Fit = Callable[[Sample, np.ndarray, np.ndarray], list[postprocessing.Rule]]
Tried = list[tuple[Trial, dict[str, Remedy | CannotRun]]]
NO_CHANGE = "none"
TOO_FEW = f"It needs two {{}} that each have {FEWEST_CASES} patients with the outcome and as many without."


@dataclass(frozen=True, eq=False)
class Planned:
    """A remedy that waits for its model, so that all can be trained at once."""

    trial: Trial
    retraining: Retraining
    pooled: np.ndarray | None = None

    def remedy(self, risk: np.ndarray) -> Remedy:
        trial, same = self.trial, self.retraining.outcome is self.trial.model.outcome.values
        flagged = trial.cut(risk, same_meaning=same).flags(risk, trial.context.cohort.tie_breaks)
        return Remedy(flagged, risk, own_outcome=same, pooled=self.pooled)


Begun = list[tuple[Trial, dict[str, Remedy | Planned | CannotRun]]]


def try_remedies(context: AuditContext) -> Tried:
    begun = begin_remedies(context)
    trained = train_planned(begun, context.workers)

    def finished(trial: Trial, name: str, made: Remedy | Planned | CannotRun) -> Remedy | CannotRun:
        made = trained[made] if isinstance(made, Planned) else made
        if isinstance(made, Remedy) and name in USE_THE_MODELS_INPUTS:
            return replace(made, needs_attribute=_reads_attribute(trial, name))
        return made

    return [(trial, {name: finished(trial, name, one) for name, one in made.items()}) for trial, made in begun]


def train_planned(begun: Begun, workers: Workers) -> dict[Planned, Remedy]:
    plans = list(dict.fromkeys(one for _, made in begun for one in made.values() if isinstance(one, Planned)))
    risks = retrained([plan.retraining for plan in plans], workers)
    return {plan: plan.remedy(risk) for plan, risk in zip(plans, risks, strict=True)}


def begin_remedies(context: AuditContext) -> Begun:
    begun: Begun = []
    for (model, attribute), concerns in subjects(context).items():
        trial = Trial(context, context.models[model], context.cohort.attributes[attribute], concerns)
        earlier = next((made for other, made in begun if other.model is trial.model), {})
        made: dict[str, Remedy | Planned | CannotRun] = {}
        for name, make in REMEDIES.items():
            if name == "recalibrate" and not any(concern.attribute == EVERYONE for concern in concerns):
                continue
            try:
                made[name] = earlier[name] if name in earlier and name in SAME_FOR_ANY_ATTRIBUTE else make(trial)
            except CannotRun as refusal:
                made[name] = refusal.with_traceback(None)
        begun.append((trial, made))
    return begun


def protected_inputs(model: Model, study: Study) -> list[str]:
    named = study.remedies.protected
    named = [name for name in study.groups if not is_age(name, study)] if named is None else named
    boxes = [box for name in named if name in study.groups for box in study.groups[name].boxes]
    return [name for name in dict.fromkeys([*named, *boxes]) if name in model.settings.features]


def other_label(model: Model, study: Study) -> tuple[str, str]:
    """("outcome", its name) if the study names one, else ("model", the partner in [label_choice]), else blanks."""
    settings = study.remedies
    if settings.label and model.name == (settings.model or study.primary_model):
        return "outcome", settings.label
    compared = study.label_choice.models if study.label_choice else []
    others = [name for name in compared if study.models[name].outcome != model.settings.outcome]
    return ("model", others[0]) if model.name in compared and others else ("", "")


def _reads_attribute(trial: Trial, remedy: str) -> bool:
    study, features = trial.context.study, trial.model.settings.features
    kind, name = other_label(trial.model, study)
    if remedy == "other_label" and kind == "model":
        features = study.models[name].features
    dropped = protected_inputs(trial.model, study) if remedy == "without_inputs" else []
    return trial.attribute.name in features and trial.attribute.name not in dropped


def _unchanged(trial: Trial) -> Remedy:
    return Remedy(trial.model.flagged, trial.model.scores if trial.model.probabilities else None)


def _require_learner(trial: Trial) -> None:
    if trial.model.learner is None:
        raise CannotRun("The model was not trained here, so it cannot be retrained.", 'train = "xgboost"')


def _retrained(trial: Trial, matrix: EncodedMatrix, outcome: np.ndarray, weights: np.ndarray) -> Planned:
    model, cohort = trial.model, trial.context.cohort
    assert model.learner is not None
    rows = ~cohort.held_out & ~np.isnan(outcome)
    if len(np.unique(outcome[rows])) < 2:
        raise CannotRun("The training rows all have the same outcome, so there is nothing to learn.")
    return Planned(trial, Retraining(model.learner, matrix, outcome, weights, rows, None, trial.context.study.seed))


def _without_inputs(trial: Trial) -> Planned:
    _require_learner(trial)
    model = trial.model
    dropped = np.isin([feature.name for feature in model.inputs], protected_inputs(model, trial.context.study))
    if dropped.all() or not dropped.any():
        raise CannotRun(f"{'All' if dropped.any() else 'None'} of its inputs are protected.", "remedies.protected")
    return _retrained(trial, model.without(dropped), model.outcome.values, model.outcome.weights)


def _reweigh(trial: Trial) -> Planned:
    _require_learner(trial)
    model, attribute, rows = trial.model, trial.attribute, trial.model.trained
    thick = _two_or_more(trial.thick(attribute.codes, len(attribute.groups), rows), "groups")
    weights = model.cohort.weights.copy()
    cells = GroupedRows(attribute.codes[rows], len(thick), weights[rows])
    weights[rows] *= postprocessing.reweighing(cells, model.outcome.values[rows], thick)
    return replace(_retrained(trial, model.matrix, model.outcome.values, weights), pooled=~thick)


def _other_label(trial: Trial) -> Remedy | Planned:
    model, cohort = trial.model, trial.context.cohort
    kind, name = other_label(model, trial.context.study)
    if not kind:
        raise CannotRun("The study gives this model no other label.", "remedies.label")
    if kind == "outcome":
        _require_learner(trial)
        return _retrained(trial, model.matrix, cohort.outcomes[name].values, cohort.weights)
    partner = trial.context.models[name]
    flagged = trial.cut(partner.scores, same_meaning=False).flags(partner.scores, cohort.tie_breaks)
    return Remedy(flagged, partner.scores if partner.probabilities else None, own_outcome=False)


def _two_or_more(thick: np.ndarray, kind: str) -> np.ndarray:
    if thick.sum() < 2:
        raise CannotRun(TOO_FEW.format(kind))
    return thick


def _cross_fitted(trial: Trial, fit: Fit, codes: np.ndarray, thick: np.ndarray) -> tuple[CrossFitted, np.ndarray]:
    fitted = [fit(*fold, thick) for fold in islice(trial.samples(trial.scores, codes, by=codes), 1, None)]
    rules = CrossFitted(trial, codes, fitted)
    return rules, rules.on(np.arange(len(codes)))(trial.scores)


def _recalibrated(trial: Trial, codes: np.ndarray, thick: np.ndarray) -> Remedy:
    rules, risk = _cross_fitted(trial, postprocessing.recalibration, codes, thick)
    cut = trial.cut(risk, same_meaning=True)
    return Remedy(cut.flags(risk, trial.context.cohort.tie_breaks), risk, rules=rules, cut=cut)


def _recalibrate(trial: Trial) -> Remedy:
    codes = np.zeros(len(trial.scores), dtype=int)
    if not trial.thick(codes, 1, trial.model.evaluated).all():
        raise CannotRun(f"It needs {FEWEST_CASES} patients with the outcome and as many without.")
    return _recalibrated(trial, codes, np.ones(1, dtype=bool))


def _recalibrate_by_group(trial: Trial) -> Remedy:
    thick = _two_or_more(trial.thick_groups, "groups")
    return replace(_recalibrated(trial, trial.attribute.codes, thick), needs_attribute=True, pooled=~thick)


def _recalibrate_by_site(trial: Trial) -> Remedy:
    column = trial.context.study.data.site
    if not column:
        raise CannotRun("The study names no hospital or care setting.", "data.site")
    codes, names = pd.factorize(trial.context.cohort.table[column], sort=True, use_na_sentinel=False)
    thick = _two_or_more(trial.thick(codes, len(names), trial.model.evaluated), "care settings")
    return replace(_recalibrated(trial, codes, thick), pooled_sites=int((~thick).sum()))


def _equal_sensitivity(trial: Trial) -> Remedy:
    thick = _two_or_more(trial.thick_groups, "groups")
    rules, places = _cross_fitted(trial, postprocessing.equal_sensitivity, trial.attribute.codes, thick)
    cut = trial.cut(places, same_meaning=False)
    flagged = cut.flags(places, trial.context.cohort.tie_breaks)
    return Remedy(flagged, needs_attribute=True, pooled=~thick, rules=rules, cut=cut)


def _equalized_odds(trial: Trial) -> Remedy:
    thick = _two_or_more(trial.thick_groups, "groups")
    rules, chances = _cross_fitted(trial, postprocessing.equalized_odds, trial.attribute.codes, thick)
    flagged = np.where(np.isnan(chances), trial.model.flagged, trial.draws < chances)
    return Remedy(flagged, needs_attribute=True, by_lottery=True, pooled=~thick, rules=rules)


REMEDIES: dict[str, Callable[[Trial], Remedy | Planned]] = {
    NO_CHANGE: _unchanged,
    "without_inputs": _without_inputs,
    "reweigh": _reweigh,
    "other_label": _other_label,
    "recalibrate": _recalibrate,
    "recalibrate_by_group": _recalibrate_by_group,
    "recalibrate_by_site": _recalibrate_by_site,
    "equal_sensitivity": _equal_sensitivity,
    "equalized_odds": _equalized_odds,
}
SAME_FOR_ANY_ATTRIBUTE = ("without_inputs", "other_label", "recalibrate_by_site")
# These need the attribute at decision time only if it is an input.
USE_THE_MODELS_INPUTS = (NO_CHANGE, "reweigh", "recalibrate", *SAME_FOR_ANY_ATTRIBUTE)
