"""What the primary model would say if one recorded attribute, or all of them, were different."""

from functools import partial

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.cohort.cohort import Attribute
from generator.core.tables import EVERYONE
from generator.models.model import Model
from generator.study.schema import Study
from generator.workers import Workers

REFERENCE = "reference"
Swaps = list[tuple[Attribute, int]]


def swappable(model: Model) -> list[Attribute]:
    """The attributes that are inputs of a model that can be run again."""
    names = {feature.name for feature in model.inputs} if model.predictor else set()
    return [attribute for name, attribute in model.cohort.attributes.items() if name in names]


def trust_attributes(model: Model, study: Study) -> list[Attribute]:
    categorical = [feature.name for feature in model.inputs if feature.categories is not None]
    chosen = categorical if study.trust.attributes is None else study.trust.attributes
    return [attribute for attribute in swappable(model) if attribute.name in chosen]


def encoded_value(model: Model, attribute: Attribute, group: int) -> tuple[int, float]:
    """The attribute's column in the model's matrix, and the value there of a typical member of the group."""
    column = [feature.name for feature in model.inputs].index(attribute.name)
    return column, model.inputs[column].encode(pd.Series([attribute.typical_values[group]]))[0]


def risks_with(model: Model, wanted: list[Swaps], context: AuditContext) -> list[np.ndarray]:
    """Every row's risk after each list of swaps. Several audits ask for the same ones, which are worked out once."""
    known = context.once(_known_risks)
    keys = [(model.name, *((attribute.name, group) for attribute, group in swaps)) for swaps in wanted]
    new = {key: swaps for key, swaps in zip(keys, wanted, strict=True) if key not in known}
    # Only a model that was trained here is known to be safe in threads.
    threads = Workers(context.workers.jobs if model.learner else 1)
    known.update(zip(new, list(threads.map(partial(_risk_with, model), new.values())), strict=True))
    return [known[key] for key in keys]


def _known_risks(context: AuditContext) -> dict[tuple[object, ...], np.ndarray]:
    return {}


def _risk_with(model: Model, swaps: Swaps) -> np.ndarray:
    """Patients who are already in a group keep their own value, so that their gap is exactly 0."""
    assert model.predictor is not None
    columns, changed = {}, np.zeros(len(model.cohort), dtype=bool)
    for attribute, group in swaps:
        column, value = encoded_value(model, attribute, group)
        others = attribute.codes != group
        columns[column] = np.where(others, value, model.matrix[:, column])
        changed |= others
    risk = model.scores.copy()
    changed &= ~np.isnan(risk)
    risk[changed] = model.matrix.changed(columns).take(changed).in_batches(model.predictor.predict)
    return risk


def risk_at_reference(model: Model, context: AuditContext) -> np.ndarray:
    """NaN throughout if no trust attribute is an input: the test can then show nothing."""
    attributes = trust_attributes(model, context.study)
    if not attributes:
        return np.full(len(model.cohort), np.nan)
    return risks_with(model, [[(attribute, attribute.reference) for attribute in attributes]], context)[0]


def run(context: AuditContext) -> list[pd.DataFrame]:
    model = context.primary
    if not swappable(model):
        raise CannotRun("No attribute is an input of a model that can be run again.")
    in_trust = [attribute.name for attribute in trust_attributes(model, context.study)]
    wanted = {
        (attribute.name, group): [(attribute, code)]
        for attribute in swappable(model)
        for code, group in enumerate(attribute.groups)
    }
    risks = dict(zip(wanted, risks_with(model, list(wanted.values()), context), strict=True))
    # A model that needs a value cannot be asked about the group that has none.
    risks = {swap: risk for swap, risk in risks.items() if not np.isnan(risk[~np.isnan(model.scores)]).all()}
    if in_trust:
        risks[EVERYONE, REFERENCE] = risk_at_reference(model, context)
    columns, swaps = {"id": context.cohort.ids, "model": model.name}, []
    for (attribute, group), risk in risks.items():
        names = {
            "risk_column": f"risk if {attribute} = {group}",
            "flag_column": f"flagged if {attribute} = {group}",
        }
        columns[names["risk_column"]] = risk
        columns[names["flag_column"]] = model.cut.flags(risk, context.cohort.tie_breaks)
        swaps.append({"attribute": attribute, "group": group, "in_trust": attribute in in_trust, **names})
    return [pd.DataFrame(columns, copy=False), pd.DataFrame(swaps)]


AUDIT = Audit("Swapping attributes", ("counterfactuals", "swaps"), run)
