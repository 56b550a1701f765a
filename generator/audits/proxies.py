"""How well do a model's other inputs reveal each group, and which of them do it?

A small boosted model learns each group from half of the cohort's people, and is judged on the other half.
"""

from enum import StrEnum
from typing import Annotated, Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.person_draws import person_draws
from generator.audits.common.subgroups import repeated_people
from generator.audits.traits import traits_of
from generator.cohort.cohort import Attribute, Cohort
from generator.core.columns import ALWAYS, Count, Label, Limit, Restricted, Statistic, Stepped, enough
from generator.core.tables import GroupRow
from generator.models.inputs import EncodedMatrix, Input
from generator.models.train.learners import BoostedLearner
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate
from generator.stats.ranking import Ranking, auroc
from generator.stats.sorting import distinct, stable_order

DETECTOR = {"n_estimators": 30, "max_depth": 3, "learning_rate": 0.25, "max_bin": 64, "min_child_weight": 3}
# In each half, of a group and of everyone else. AUROC does not depend on how many of each there are.
FEWEST_PEOPLE, MOST_ROWS, ROWS_EXPLAINED = 20, 5_000, 1_000
SMALLEST_SHARE = 0.05
Rows = list[dict[str, Any]]


class Revealed(StrEnum):
    """How well the other inputs tell a group from everyone else."""

    STRONGLY = "strongly"
    PARTLY = "partly"
    SLIGHTLY = "slightly"
    BARELY = "barely"
    INCONCLUSIVE = "inconclusive"
    UNTESTED = "untested"


# A group is revealed to a degree once the whole interval of its AUROC is above that degree's limit.
DEGREES = {Revealed.STRONGLY: 0.8, Revealed.PARTLY: 0.6, Revealed.SLIGHTLY: 0.53}


class Proxy(GroupRow, table="proxies", public=True):
    """How well the other inputs reveal each group."""

    revealed: Label[Revealed]
    n: Annotated[float, Count(enough("people"))]
    people: Restricted[int]  # the lesser of those tested in the group and outside it
    auroc: Annotated[float, Statistic("people", enough("people"), bounds=(0, 1))]
    low: Limit
    high: Limit
    protected: Label[bool]


class ProxyInput(GroupRow, table="proxy_inputs", public=True):
    """Which inputs reveal each group.

    `share` is the input's part of the distance, in SHAP values, that the detector puts between the group and the rest.
    Only a group that was tested has rows, and `FEWEST_PEOPLE` is more than suppression asks for.
    """

    feature: Label[str]
    share: Annotated[float, Stepped(0.05, ALWAYS)]


def run(context: AuditContext) -> list[pd.DataFrame]:
    if not any(model.inputs for model in context.models.values()):
        return [Proxy.frame(), ProxyInput.frame()]
    draws = context.once(person_draws)
    order = stable_order(draws)
    halves = order[draws[order] < 0.5], order[draws[order] >= 0.5]
    done: dict[tuple[str, ...], tuple[Rows, Rows]] = {}
    proxies, proxy_inputs = [], []
    for model in context.models.values():
        for attribute in context.cohort.attributes.values():
            inputs = [feature for feature in model.inputs if feature.name != attribute.name]
            if inputs and len(attribute.groups) > 1:
                # Models that share their inputs share the answer.
                key = (attribute.name, *(feature.name for feature in inputs))
                groups, shares = done[key] = done.get(key) or _detect(context, attribute, inputs, halves)
                keys = {"model": model.name, "attribute": attribute.name}
                proxies += [keys | row for row in groups]
                proxy_inputs += [keys | row for row in shares]
    return [Proxy.frame(proxies), ProxyInput.frame(proxy_inputs)]


def _detect(
    context: AuditContext, attribute: Attribute, inputs: list[Input], halves: tuple[np.ndarray, ...]
) -> tuple[Rows, Rows]:
    cohort, groups, shares = context.cohort, [], []
    encoded, protected = EncodedMatrix.of(cohort.table, inputs), bool(traits_of(attribute.name, context.study))
    for code, group in enumerate(attribute.groups):
        member = attribute.codes == code
        training, testing = ([half[member[half] == side][:MOST_ROWS] for side in (True, False)] for half in halves)
        people = [len(distinct(cohort.people[rows])) for rows in (*testing, *training)]
        row = {"group": group, "n": len(testing[0]), "people": min(people[:2]), "protected": protected}
        if min(people) < FEWEST_PEOPLE:
            groups.append(row | {"revealed": Revealed.UNTESTED})
            continue
        fitted, tested = np.concatenate(training), np.concatenate(testing)
        learner, matrix = BoostedLearner(inputs, DETECTOR), encoded[tested]
        detector = learner.fit(encoded[fitted], member[fitted], cohort.weights[fitted], context.study.seed)
        area = _auroc(cohort, tested, detector.predict(matrix), member[tested].astype(float))
        revealed = _degree(area)
        groups.append(row | {"auroc": area.value[0], "low": area.low[0], "high": area.high[0], "revealed": revealed})
        if revealed in DEGREES:
            explain = detector.explainers(matrix)[0].explain
            inside, outside = (
                np.average(explain(encoded[rows])[1], axis=0, weights=cohort.weights[rows])
                for rows in (side[:ROWS_EXPLAINED] for side in testing)
            )
            shares += [{"group": group} | share for share in _shares(inputs, inside - outside)]
    return groups, shares


def _auroc(cohort: Cohort, rows: np.ndarray, scores: np.ndarray, member: np.ndarray) -> Estimate:
    cells = GroupedRows(np.zeros(len(rows), np.intp), 1, cohort.weights[rows], repeated_people(cohort, rows))
    centred = scores - scores.mean()
    sizes = [cells.effective_size(centred - cells.spread(cells.average(centred, s)), s) for s in (member, 1 - member)]
    return auroc(Ranking.of(cells, np.unique(scores, return_inverse=True)[1]), member, *sizes)


def _degree(area: Estimate) -> Revealed:
    otherwise = Revealed.BARELY if area.high[0] < DEGREES[Revealed.PARTLY] else Revealed.INCONCLUSIVE
    return next((degree for degree, limit in DEGREES.items() if area.low[0] > limit), otherwise)


def _shares(inputs: list[Input], separation: np.ndarray) -> Rows:
    shares = np.maximum(separation, 0) / max(np.maximum(separation, 0).sum(), 1e-12)
    order = np.argsort(-shares, kind="stable")
    return [{"feature": inputs[at].name, "share": shares[at]} for at in order if shares[at] >= SMALLEST_SHARE]


AUDIT = Audit("Looking for proxies", (Proxy, ProxyInput), run)
