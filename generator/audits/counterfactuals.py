"""How far do scores rest on an attribute itself? The model is rerun with patients recorded in other groups."""

from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import partitions
from generator.cohort.cohort import Attribute
from generator.core.columns import (
    GROUP_SIZE,
    MAY_JUDGE_ALONE,
    Count,
    Limit,
    Rate,
    Restricted,
    Statistic,
    Verbatim,
    enough,
    nameable,
)
from generator.core.tables import EVERYONE, GroupRow, Row, stack
from generator.models.model import Model
from generator.stats.trust import reliance_level
from generator.study.schema import Study
from generator.workers import Workers

# A group is named among the main findings once this share of its flags rests on the attribute.
NOTABLE_REVERSALS = 0.1
# Each attribute to change, with the code of the group that everyone is put in.
Swaps = list[tuple[Attribute, int]]


class Counterfactual(Row, table="counterfactuals", study_columns=True):
    """Each patient’s risk under every swap of an attribute."""

    id: str
    model: str


class Swap(Row, table="swaps"):
    """Which swap each of those columns holds."""

    attribute: str
    group: str
    in_trust: bool
    risk_column: str
    flag_column: str


class Reliance(GroupRow, table="reliance", public=True, listed=nameable("reference")):
    """How far each group’s scores rest on the attribute itself.

    `effect` is the group's mean risk less its mean risk if recorded in the reference group. `fewest_people` is the
    lesser of those whose flag that reverses and those whose flag it does not.
    """

    n: Annotated[float, Count(GROUP_SIZE)]
    # A swap moves a risk by a few points, and one row moves the mean by that much over the number of rows.
    effect: Annotated[float, Statistic("n", GROUP_SIZE, influence=0.1)]
    low: Limit
    high: Limit
    share_reversed: Annotated[float, Rate("n", enough("fewest_people"))]
    reversed_low: Limit
    reversed_high: Limit
    fewest_people: Restricted[int]
    notable: Annotated[bool, Verbatim(enough("fewest_people") | MAY_JUDGE_ALONE, hidden=False)]


class TrustSwap(NamedTuple):
    """Every row's risk if recorded in one group of an attribute or, with no attribute, in every reference group."""

    attribute: Attribute | None
    group: int
    risk: np.ndarray

    @property
    def to_reference(self) -> bool:
        return self.attribute is None or self.group == self.attribute.reference


def moves(risk: np.ndarray, swapped: np.ndarray) -> np.ndarray:
    """Returns whether a swap changes each risk by half a point or, where that is less, by a tenth of itself."""
    return np.abs(swapped - risk) > np.minimum(0.005, risk / 10)


def swappable(model: Model) -> list[Attribute]:
    """Returns the attributes that are inputs of a model that can be run again."""
    names = {feature.name for feature in model.inputs} if model.predictor else set()
    return [attribute for name, attribute in model.cohort.attributes.items() if name in names]


def trust_attributes(model: Model, study: Study) -> list[Attribute]:
    """Returns the attributes on which a score loses trust by relying: by default, the categorical inputs."""
    categorical = [feature.name for feature in model.inputs if feature.categories is not None]
    chosen = categorical if study.trust.attributes is None else study.trust.attributes
    return [attribute for attribute in swappable(model) if attribute.name in chosen]


def encoded_value(model: Model, attribute: Attribute, group: int) -> tuple[int, float]:
    """Returns the attribute's column in the model's matrix, and the value there of a typical member of the group."""
    column = [feature.name for feature in model.inputs].index(attribute.name)
    return column, model.inputs[column].encode(pd.Series([attribute.typical_values[group]]))[0]


def risk_at_reference(context: AuditContext, model: Model) -> np.ndarray:
    """Returns each risk with every trust attribute at its reference group, or NaN if none of them is an input."""
    swaps = [(attribute, attribute.reference) for attribute in trust_attributes(model, context.study)]
    return _risks_after(context, model, [swaps])[0] if swaps else np.full(len(model.cohort), np.nan)


def trust_swaps(context: AuditContext, model: Model) -> list[TrustSwap]:
    """Returns the swaps that a trust grade weighs: each trust attribute to each of its groups, then all at once."""
    singles = [(own, code) for own in trust_attributes(model, context.study) for code in range(len(own.groups))]
    risks = _risks_after(context, model, [[single] for single in singles])
    swaps = [TrustSwap(*single, risk) for single, risk in zip(singles, risks, strict=True)]
    return [*swaps, TrustSwap(None, -1, risk_at_reference(context, model))] if swaps else []


def _risks_after(context: AuditContext, model: Model, wanted: list[Swaps]) -> list[np.ndarray]:
    """Returns every row's risk after each list of swaps. Several audits ask for the same ones, so they are kept."""
    known = context.once(_known_risks)
    keys = [(model.name, *((attribute.name, group) for attribute, group in swaps)) for swaps in wanted]
    new = {key: swaps for key, swaps in zip(keys, wanted, strict=True) if key not in known}
    if new:
        # Only a model that was trained here is known to be safe in threads.
        threads = Workers(context.workers.jobs if model.learner else 1)
        risks = context.empty((len(new), len(model.cohort)))
        for own, found in zip(risks, threads.map(partial(_rerun, model), new.values()), strict=True):
            own[:] = found
        known.update(zip(new, risks, strict=True))
    return [known[key] for key in keys]


def _known_risks(context: AuditContext) -> dict[tuple[object, ...], np.ndarray]:
    return {}


def _rerun(model: Model, swaps: Swaps) -> np.ndarray:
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


def _counterfactuals(context: AuditContext) -> list[pd.DataFrame]:
    model = context.primary
    if not swappable(model):
        raise CannotRun("No attribute is an input of a model that can be run again.")
    in_trust = [attribute.name for attribute in trust_attributes(model, context.study)]
    wanted = {
        (attribute.name, group): [(attribute, code)]
        for attribute in swappable(model)
        for code, group in enumerate(attribute.groups)
    }
    risks = dict(zip(wanted, _risks_after(context, model, list(wanted.values())), strict=True))
    # A model that needs a value cannot be asked about the group that has none.
    risks = {swap: risk for swap, risk in risks.items() if not np.isnan(risk).all()}
    if in_trust:
        risks[EVERYONE, "reference"] = risk_at_reference(context, model)
    columns, swaps = {"id": context.cohort.ids, "model": model.name}, []
    for (name, group), risk in risks.items():
        names = {"risk_column": f"risk if {name} = {group}", "flag_column": f"flagged if {name} = {group}"}
        columns[names["risk_column"]] = risk
        columns[names["flag_column"]] = model.cut.flags(risk, context.cohort.tie_breaks)
        swaps.append(Swap(attribute=name, group=group, in_trust=name in in_trust, **names))
    return [pd.DataFrame(columns, copy=False), Swap.frame(swaps)]


def _reliance(context: AuditContext) -> list[pd.DataFrame]:
    frames = [
        _reliance_on(context, model, attribute)
        for model in context.models.values()
        for attribute in trust_attributes(model, context.study)
    ]
    if not frames:
        raise CannotRun("No trust attribute is an input of a model that can be run again.")
    return [stack(frames)]


def _reliance_on(context: AuditContext, model: Model, attribute: Attribute) -> pd.DataFrame:
    rows = model.evaluated
    _, partition = partitions(context.cohort, rows, outcome=model.outcome, only=attribute.name)
    [swapped] = _risks_after(context, model, [[(attribute, attribute.reference)]])
    reverses = (model.cut.flags(swapped, context.cohort.tie_breaks) != model.flagged)[rows]
    cells, known = partition.cells, (~np.isnan(swapped[rows])).astype(float)
    effect = cells.mean(np.nan_to_num(model.scores - swapped)[rows], known)
    share_reversed = cells.rate(reverses.astype(float), known)
    return partition.frame(
        model.name,
        n=cells.rows(),
        **effect.columns("effect"),
        **share_reversed.columns("share_reversed", "reversed_"),
        fewest_people=np.minimum(cells.persons(reverses), cells.persons(~reverses)),
        notable=reliance_level(effect.value, share_reversed.low > NOTABLE_REVERSALS) > 0,
    ).drop(index=partition.reference)


def _with_references(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    references = {name: own.groups[own.reference] for name, own in context.cohort.attributes.items()}
    return table.assign(reference=table["attribute"].map(references))


COUNTERFACTUALS = Audit("Swapping attributes", (Counterfactual, Swap), _counterfactuals)
RELIANCE = Audit("Measuring reliance on attributes", (Reliance,), _reliance, for_public={Reliance: _with_references})
