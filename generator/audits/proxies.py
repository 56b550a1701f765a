"""How well do a model's other inputs reveal each group, and which of them do it?

A small boosted model learns each group from half of the cohort's people, and is judged on the other half.
"""

from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.person_draws import person_draws
from generator.audits.common.subgroups import repeated_people
from generator.audits.traits import traits_of
from generator.audits.typed_table import typed_table
from generator.cohort.cohort import Attribute
from generator.models.inputs import EncodedMatrix, Input
from generator.models.train.learners import BoostedLearner
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate
from generator.stats.ranking import Ranking, auroc
from generator.stats.sorting import distinct, stable_order

DETECTOR = {"n_estimators": 30, "max_depth": 3, "learning_rate": 0.25, "max_bin": 64, "min_child_weight": 3}
# In each half, of a group and of everyone else. AUROC does not depend on how many of each there are.
FEWEST_PEOPLE, MOST_ROWS, ROWS_EXPLAINED = 20, 5_000, 1_000
# A group is revealed to a degree once the whole interval of its AUROC is above that degree's limit.
DEGREES = {"strongly": 0.8, "partly": 0.6, "slightly": 0.53}
SMALLEST_SHARE = 0.05

COLUMNS = {
    "proxies": {
        "text": "model attribute group revealed",
        "counts": "n people",
        "numbers": "auroc low high",
        "truths": "protected",
    },
    "proxy_inputs": {"text": "model attribute group feature", "numbers": "share"},
}
Rows = list[dict[str, Any]]


def run(context: AuditContext) -> list[pd.DataFrame]:
    draws = context.once(person_draws)
    order = stable_order(draws)
    halves = order[draws[order] < 0.5], order[draws[order] >= 0.5]
    done: dict[tuple[object, ...], tuple[Rows, Rows]] = {}
    tables: tuple[Rows, Rows] = [], []
    for model in context.models.values():
        for attribute in context.cohort.attributes.values():
            inputs = [feature for feature in model.inputs if feature.name != attribute.name]
            if inputs and len(attribute.groups) > 1:
                # Models that share their inputs share the answer.
                key = (attribute.name, *(feature.name for feature in inputs))
                done[key] = done.get(key) or _reveal(context, attribute, inputs, halves)
                for table, rows in zip(tables, done[key], strict=True):
                    table += [{"model": model.name, "attribute": attribute.name} | row for row in rows]
    return [typed_table(rows, **kinds) for rows, kinds in zip(tables, COLUMNS.values(), strict=True)]


def _reveal(
    context: AuditContext, attribute: Attribute, inputs: list[Input], halves: tuple[np.ndarray, ...]
) -> tuple[Rows, Rows]:
    cohort, groups, carriers = context.cohort, [], []
    encoded = EncodedMatrix.of(cohort.table, inputs)
    for code, group in enumerate(attribute.groups):
        member = attribute.codes == code
        sides = [[half[member[half] == side][:MOST_ROWS] for side in (True, False)] for half in halves]
        people = [[len(distinct(cohort.people[rows])) for rows in half] for half in sides]
        row = {"group": group, "n": len(sides[1][0]), "people": min(people[1]), "revealed": "untested"}
        row["protected"] = bool(traits_of(attribute.name, context.study))
        if np.min(people) >= FEWEST_PEOPLE:
            fitted, judged = (np.concatenate(half) for half in sides)
            learning, matrix = encoded[fitted], encoded[judged]
            learner = BoostedLearner(inputs, DETECTOR)
            detector = learner.fit(learning, member[fitted], cohort.weights[fitted], context.study.seed)
            area = _auroc(context, judged, detector.predict(matrix), member[judged].astype(float))
            degree = next((name for name, limit in DEGREES.items() if area.low[0] > limit), "")
            unshown = "barely" if area.high[0] < DEGREES["partly"] else "inconclusive"
            row |= {"auroc": area.value[0], "low": area.low[0], "high": area.high[0], "revealed": degree or unshown}
            if degree:
                explain = detector.explainers(matrix)[0].explain
                means = [
                    np.average(explain(matrix[chosen])[1], axis=0, weights=cohort.weights[judged[chosen]])
                    for chosen in (np.flatnonzero(member[judged] == side)[:ROWS_EXPLAINED] for side in (True, False))
                ]
                carriers += [{"group": group} | carrier for carrier in _carriers(inputs, means[0] - means[1])]
        groups.append(row)
    return groups, carriers


def _auroc(context: AuditContext, rows: np.ndarray, scores: np.ndarray, member: np.ndarray) -> Estimate:
    cells = GroupedRows(
        np.zeros(len(rows), np.intp), 1, context.cohort.weights[rows], repeated_people(context.cohort, rows)
    )
    centred = scores - scores.mean()
    sizes = [cells.effective_size(centred - cells.spread(cells.average(centred, s)), s) for s in (member, 1 - member)]
    return auroc(Ranking.of(cells, np.unique(scores, return_inverse=True)[1]), member, *sizes)


def _carriers(inputs: list[Input], separation: np.ndarray) -> Rows:
    """Each input's share of the distance, in SHAP values, that the detector puts between the group and the rest."""
    shares = np.maximum(separation, 0) / max(np.maximum(separation, 0).sum(), 1e-12)
    order = np.argsort(-shares, kind="stable")
    return [{"feature": inputs[at].name, "share": shares[at]} for at in order if shares[at] >= SMALLEST_SHARE]


AUDIT = Audit("Looking for proxies", tuple(COLUMNS), run)
