"""How each remedy is fitted. Each gives a Remedy or a model to train, or raises CannotRun with the reason.

- `without_inputs` retrains without the protected inputs, `reweigh` with weights that give every group the same outcome
  rate, and `other_label` on another outcome, unless a partner in [label_choice] already predicts it.
- `recalibrate` is tried if the model is wrong for everyone. `recalibrate_by_site` and `recalibrate_by_group` fit one
  within each site or group.
- `equal_sensitivity` gives each group a threshold, at the same number of places. `equalized_odds` makes false-positive
  rates equal too, at about that number.

A remedy that gives a new risk keeps the model's flag rule, so under a fixed threshold the number of flags can change.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from generator.ages import is_age
from generator.audits.common.context import AuditContext, CannotRun
from generator.audits.remedies.experiment import MIN_EVENTS, CrossFitted, Experiment, Remedy, Subjects, plan_experiments
from generator.audits.remedies.tables import RULES_BY_GROUP, RemedyName
from generator.core.outcomes import Outcome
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
SAME_FOR_ANY_ATTRIBUTE = (RemedyName.WITHOUT_INPUTS, RemedyName.OTHER_LABEL, RemedyName.RECALIBRATE_BY_SITE)


@dataclass(frozen=True, eq=False)
class Untrained:
    """This remedy waits for its model, so that all such models can be trained at once."""

    experiment: Experiment
    retraining: Retraining
    pooled: np.ndarray | None = None

    def remedy(self, risk: np.ndarray) -> Remedy:
        model = self.experiment.model
        same = self.retraining.outcome is model.outcome.values
        flagged = self.experiment.cut(risk, same_meaning=same).flags(risk, model.cohort.tie_breaks)
        return Remedy(flagged, risk, own_outcome=same, pooled=self.pooled)


Attempts = dict[str, Remedy | Untrained | CannotRun]


def try_remedies(context: AuditContext) -> list[tuple[Experiment, dict[str, Remedy | CannotRun]]]:
    """Returns each experiment with its remedies by name, or with the reason why one could not be tried."""
    begun, tried = begin_remedies(context), []
    trained = train_remedies(begun, context.workers)
    for experiment, attempts in begun:
        results: dict[str, Remedy | CannotRun] = {}
        for name, attempt in attempts.items():
            results[name] = result = trained[attempt] if isinstance(attempt, Untrained) else attempt
            if isinstance(result, Remedy):
                results[name] = replace(result, needs_attribute=_needs_attribute(experiment, name))
        tried.append((experiment, results))
    return tried


def begin_remedies(context: AuditContext) -> list[tuple[Experiment, Attempts]]:
    begun: list[tuple[Experiment, Attempts]] = []
    for experiment in plan_experiments(context):
        earlier = next((attempts for other, attempts in begun if other.model is experiment.model), {})
        attempts: Attempts = {}
        for name, make in REMEDIES.items():
            if name == RemedyName.RECALIBRATE and all(target.attribute != EVERYONE for target in experiment.targets):
                continue
            try:
                attempts[name.value] = earlier[name] if earlier and name in SAME_FOR_ANY_ATTRIBUTE else make(experiment)
            except CannotRun as refusal:
                attempts[name.value] = refusal.with_traceback(None)
        begun.append((experiment, attempts))
    return begun


def train_remedies(begun: list[tuple[Experiment, Attempts]], workers: Workers) -> dict[Untrained, Remedy]:
    waiting = dict.fromkeys(one for _, attempts in begun for one in attempts.values() if isinstance(one, Untrained))
    risks = retrained([one.retraining for one in waiting], workers)
    return {one: one.remedy(risk) for one, risk in zip(waiting, risks, strict=True)}


def protected_inputs(model: Model, study: Study) -> list[str]:
    named = study.remedies.protected
    named = [name for name in study.groups if not is_age(name, study)] if named is None else named
    boxes = [box for name in named if name in study.groups for box in study.groups[name].boxes]
    return [name for name in dict.fromkeys([*named, *boxes]) if name in model.settings.features]


def other_label(model: Model, study: Study) -> tuple[str, str]:
    """Returns the model's other outcome, and the partner in [label_choice] that predicts it. Either may be empty.

    An outcome that `remedies.label` names comes first, and has no partner.
    """
    if study.remedies.label and model.name == (study.remedies.model or study.primary_model):
        return study.remedies.label, ""
    compared = study.label_choice.models if study.label_choice else []
    others = [name for name in compared if study.models[name].outcome != model.settings.outcome]
    return (study.models[others[0]].outcome, others[0]) if model.name in compared and others else ("", "")


def _needs_attribute(experiment: Experiment, remedy: str) -> bool:
    """Returns whether a decision under this remedy reads the attribute, in its rule or as an input of its model."""
    model, study, name = experiment.model, experiment.context.study, experiment.attribute.name
    if remedy == RemedyName.OTHER_LABEL and (partner := other_label(model, study)[1]):
        return name in study.models[partner].features
    if remedy == RemedyName.WITHOUT_INPUTS and name in protected_inputs(model, study):
        return False
    return remedy in RULES_BY_GROUP or name in model.settings.features


def _unchanged(experiment: Experiment) -> Remedy:
    model = experiment.model
    return Remedy(model.flagged, model.scores if model.probabilities else None)


def _retrainable(experiment: Experiment) -> Model:
    if experiment.model.learner is None:
        raise CannotRun("The model was not trained here, so it cannot be retrained.", 'train = "xgboost"')
    return experiment.model


def _to_train(experiment: Experiment, matrix: EncodedMatrix, outcome: Outcome) -> Untrained:
    learner, seed = experiment.model.learner, experiment.context.study.seed
    assert learner is not None
    rows = ~experiment.context.cohort.held_out & outcome.known
    if len(np.unique(outcome.values[rows])) < 2:
        raise CannotRun("The training rows all have the same outcome, so there is nothing to learn.")
    return Untrained(experiment, Retraining(learner, matrix, outcome.values, outcome.weights, rows, None, seed))


def _without_inputs(experiment: Experiment) -> Untrained:
    model = _retrainable(experiment)
    dropped = np.isin([feature.name for feature in model.inputs], protected_inputs(model, experiment.context.study))
    if dropped.all() or not dropped.any():
        raise CannotRun(f"{'All' if dropped.any() else 'None'} of its inputs are protected.", "remedies.protected")
    return _to_train(experiment, model.without(dropped), model.outcome)


def _reweigh(experiment: Experiment) -> Untrained:
    model, attribute = _retrainable(experiment), experiment.attribute
    rows, weights = model.trained, model.outcome.weights.copy()
    has_min_events = _two_or_more(experiment.has_min_events(attribute.codes, len(attribute.groups), rows))
    cells = GroupedRows(attribute.codes[rows], len(attribute.groups), weights[rows])
    weights[rows] *= postprocessing.reweighing(cells, model.outcome.values[rows], has_min_events)
    return replace(_to_train(experiment, model.matrix, replace(model.outcome, weights=weights)), pooled=~has_min_events)


def _other_label(experiment: Experiment) -> Remedy | Untrained:
    context = experiment.context
    outcome, partner_name = other_label(experiment.model, context.study)
    if not outcome:
        raise CannotRun("The study gives this model no other label.", "remedies.label")
    if not partner_name:
        return _to_train(experiment, _retrainable(experiment).matrix, context.cohort.outcomes[outcome])
    partner = context.models[partner_name]
    flagged = experiment.cut(partner.scores, same_meaning=False).flags(partner.scores, context.cohort.tie_breaks)
    return Remedy(flagged, partner.scores if partner.probabilities else None, own_outcome=False)


def _two_or_more(has_min_events: np.ndarray, kind: str = "groups") -> np.ndarray:
    if has_min_events.sum() < 2:
        reason = f"It needs two {kind} that each have {MIN_EVENTS} patients with the outcome and as many without."
        raise CannotRun(reason)
    return has_min_events


def _cross_fitted(
    experiment: Experiment, fit: Fit, codes: np.ndarray, has_min_events: np.ndarray
) -> tuple[CrossFitted, np.ndarray]:
    """Returns the rules for each fold, and the values that they give to the model's scores."""
    folds = islice(experiment.samples(experiment.scores, codes, by_code=True), 1, None)
    rules = CrossFitted(codes, [fit(*fold, has_min_events) for fold in folds])
    return rules, rules.on(Subjects(experiment, np.arange(len(codes))))(experiment.scores)


def _recalibrated(experiment: Experiment, codes: np.ndarray, has_min_events: np.ndarray) -> Remedy:
    rules, risk = _cross_fitted(experiment, postprocessing.recalibration, codes, has_min_events)
    cut = experiment.cut(risk, same_meaning=True)
    return Remedy(cut.flags(risk, experiment.context.cohort.tie_breaks), risk, rules=rules, cut=cut)


def _recalibrate(experiment: Experiment) -> Remedy:
    codes = np.zeros(len(experiment.scores), dtype=int)
    if not experiment.has_min_events(codes, 1, experiment.model.evaluated).all():
        raise CannotRun(f"It needs {MIN_EVENTS} patients with the outcome and as many without.")
    return _recalibrated(experiment, codes, np.ones(1, dtype=bool))


def _recalibrate_by_group(experiment: Experiment) -> Remedy:
    groups = _two_or_more(experiment.groups_with_min_events)
    return replace(_recalibrated(experiment, experiment.attribute.codes, groups), pooled=~groups)


def _recalibrate_by_site(experiment: Experiment) -> Remedy:
    column = experiment.context.study.data.site
    if not column:
        raise CannotRun("The study names no hospital or care setting.", "data.site")
    codes, names = pd.factorize(experiment.context.cohort.table[column], sort=True, use_na_sentinel=False)
    sites = _two_or_more(experiment.has_min_events(codes, len(names), experiment.model.evaluated), "care settings")
    return replace(_recalibrated(experiment, codes, sites), pooled_sites=int((~sites).sum()))


def _equal_sensitivity(experiment: Experiment) -> Remedy:
    groups = _two_or_more(experiment.groups_with_min_events)
    rules, places = _cross_fitted(experiment, postprocessing.equal_sensitivity, experiment.attribute.codes, groups)
    cut = experiment.cut(places, same_meaning=False)
    return Remedy(cut.flags(places, experiment.context.cohort.tie_breaks), pooled=~groups, rules=rules, cut=cut)


def _equalized_odds(experiment: Experiment) -> Remedy:
    groups = _two_or_more(experiment.groups_with_min_events)
    rules, chances = _cross_fitted(experiment, postprocessing.equalized_odds, experiment.attribute.codes, groups)
    flagged = np.where(np.isnan(chances), experiment.model.flagged, experiment.draws < chances)
    return Remedy(flagged, by_lottery=True, pooled=~groups, rules=rules)


REMEDIES: dict[RemedyName, Callable[[Experiment], Remedy | Untrained]] = {
    RemedyName.NO_CHANGE: _unchanged,
    RemedyName.WITHOUT_INPUTS: _without_inputs,
    RemedyName.REWEIGH: _reweigh,
    RemedyName.OTHER_LABEL: _other_label,
    RemedyName.RECALIBRATE: _recalibrate,
    RemedyName.RECALIBRATE_BY_GROUP: _recalibrate_by_group,
    RemedyName.RECALIBRATE_BY_SITE: _recalibrate_by_site,
    RemedyName.EQUAL_SENSITIVITY: _equal_sensitivity,
    RemedyName.EQUALIZED_ODDS: _equalized_odds,
}
