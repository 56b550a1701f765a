"""Who gets scarce places? Three rules are each set against risk alone, on the same held-out patients.

No rule uses the outcome of a patient whom it decides about.
"""

from enum import StrEnum
from functools import cached_property
from itertools import compress
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.person_draws import first_half
from generator.audits.common.selection import (
    ReachRow,
    cases_reached,
    enough_for,
    movements,
    with_directions,
    with_headcounts,
)
from generator.audits.common.subgroups import Block, Partition, evaluation_partitions, partitions, tabulate
from generator.audits.explanations import Contribution, contributions_of
from generator.audits.risk_domains import domains_of, model_with_domains
from generator.cohort.cohort import Attribute
from generator.core.columns import (
    MAY_JUDGE_ALONE,
    Count,
    Label,
    Limit,
    PairedGap,
    PValue,
    Rate,
    Verbatim,
    enough,
    shown,
)
from generator.core.tables import ModelRow
from generator.models.model import training_rows
from generator.stats import allocation
from generator.stats.contrasts import paired_difference
from generator.stats.sorting import order_by, stable_order
from generator.values import names_match

BASELINE = {"rule": "risk", "quota_by": ""}
DECISIONS = ("not reached", "chosen")
MODIFIABLE_DOMAINS = ("social", "access")
LEAST_RISK = 1e-6


class Rule(StrEnum):
    """Places go by risk, by risk × modifiable share, or by quotas in proportion to each group's population or need."""

    RISK = "risk"
    MODIFIABLE = "modifiable"
    POPULATION = "population"
    NEED = "need"


class Allocation(ReachRow, table="places", public=True):
    """Who is chosen and how many cases are reached under each rule for scarce places."""

    rule: Label[Rule]
    quota_by: Label[str]
    chosen: Annotated[float, Count(enough_for("chosen"))]
    gained: Annotated[float, Count(enough_for("gained"))]
    lost: Annotated[float, Count(enough_for("lost"))]
    cases_gained: Annotated[float, Count(enough_for("cases_gained"))]
    cases_lost: Annotated[float, Count(enough_for("cases_lost"))]
    rate: Annotated[float, Rate("n", enough_for("chosen"))]
    rate_low: Limit
    rate_high: Limit
    rate_gap: Annotated[float, PairedGap("rate", BASELINE, "n", enough("moved_people"))]
    rate_gap_low: Limit
    rate_gap_high: Limit
    rate_p_adjusted: Annotated[float, PValue(shown("rate_gap"))]
    rate_direction: Annotated[int, Verbatim(shown("rate_gap") | MAY_JUDGE_ALONE, 0)]
    reach_gap: Annotated[float, PairedGap("reach", BASELINE, "cases", enough("cases_moved_people"))]
    reach_gap_low: Limit
    reach_gap_high: Limit


class AllocationTerm(ModelRow, table="place_terms", public=True):
    """What the rules for scarce places rest on.

    `term` is "modifiable" for each such input, "not_tried" for why there are none, or "need_learned_on".
    """

    term: Label[str]
    value: Label[str]
    setting: Label[str]


class AllocationDecision(ModelRow, table="place_decisions", study_columns=True):
    """Whether each patient is chosen or not reached under each rule."""

    id: str
    modifiable_share: float


class Allocator:
    """An allocator gives out the same places under each rule. Its arrays align with the model's evaluated rows."""

    def __init__(self, context: AuditContext) -> None:
        settings, cohort = context.study.places, context.cohort
        model = context.models[settings.model] if settings.model else model_with_domains(context) or context.primary
        self.context, self.model, self.rows = context, model, model.evaluated
        self.event, self.weights = model.outcome.event[self.rows], model.outcome.weights[self.rows]
        self.tie_breaks = cohort.tie_breaks[self.rows]
        self.queue = order_by(model.scores[self.rows], self.tie_breaks)[::-1]
        self.training = training_rows(cohort, model.settings) & ~np.isnan(model.scores)
        self.by_risk = model.flagged[self.rows]
        if settings.capacity is not None:
            share = settings.capacity if settings.capacity < 1 else settings.capacity / model.scored.sum()
            self.by_risk = allocation.first_that_fit(self.queue, self.weights, share * self.weights.sum())

    @cached_property
    def modifiable(self) -> np.ndarray:
        """Whether support is taken to act on each of the model's inputs."""
        named = self.context.study.places.modifiable
        if named is None:
            return np.isin(domains_of(self.model, self.context), MODIFIABLE_DOMAINS)
        return np.array([any(names_match(part, name) for name in named) for part in self.model.parts], dtype=bool)

    @cached_property
    def shares(self) -> np.ndarray | CannotRun:
        """Each row's modifiable share, or the reason why there is none."""
        if self.model.predictor is None:
            return CannotRun("It needs the model itself, and only its scores were supplied.", 'file = "model.onnx"')
        if self.modifiable.all() or not self.modifiable.any():
            which = "Every" if self.modifiable.any() else "No"
            reason = f"{which} input of this model counts as one that support could change."
            return CannotRun(reason, "places.modifiable")
        values = contributions_of(self.model, self.context)[1].take(self.rows)
        if np.isnan(values[:, 0]).any():
            return CannotRun("It needs every score explained, and this model is too slow for that.")
        return values.in_batches(lambda part: allocation.modifiable_share(part, self.modifiable))

    @cached_property
    def choices(self) -> dict[tuple[str, str], np.ndarray]:
        """Who is chosen, keyed by the rule and the attribute that its quotas go by, if any."""
        choices = {(Rule.RISK.value, ""): self.by_risk}
        if isinstance(self.shares, np.ndarray):
            # Equal products, as where nothing is modifiable, keep their order of risk.
            products = (self.model.scores[self.rows] * self.shares)[self.queue]
            order, capacity = self.queue[stable_order(-products)], self.weights[self.by_risk].sum()
            choices[Rule.MODIFIABLE.value, ""] = allocation.first_that_fit(order, self.weights, capacity)
        everyone = np.ones(len(self.weights), dtype=bool)
        # Need is learned from the training rows. Without any, each half of the cohort sets the quotas of the other.
        splits = [(everyone, self.training)]
        if not self.training.any():
            half = first_half(self.context)
            splits = [(own[self.rows], self.rows & ~own) for own in (half, ~half)]
        for name, attribute in self.context.cohort.attributes.items():
            choices[Rule.POPULATION.value, name] = self._by_quota(attribute, everyone, 1.0)
            parts = [self._by_quota(attribute, own, self._need(attribute, others)) for own, others in splits]
            choices[Rule.NEED.value, name] = np.any(parts, axis=0)
        return choices

    def _need(self, attribute: Attribute, others: np.ndarray) -> np.ndarray:
        """Returns each row's risk, corrected for how the model fared in its group among `others`."""
        model, cohort = self.model, self.context.cohort
        # Ranks predict no level of risk.
        risk = np.maximum(model.scores, LEAST_RISK) if model.probabilities else np.ones(len(cohort))
        _, by_group = partitions(cohort, others, outcome=model.outcome, only=attribute.name)
        ratios = allocation.shrunken_ratios(
            by_group.cells, model.outcome.values.compress(others), risk.compress(others)
        )
        return (risk * ratios.take(attribute.codes)).compress(self.rows)

    def _by_quota(self, attribute: Attribute, among: np.ndarray, claim: np.ndarray | float) -> np.ndarray:
        codes = attribute.codes.astype(np.min_scalar_type(len(attribute.groups))).compress(self.rows)
        claims = np.bincount(codes, self.weights * among * claim, len(attribute.groups))
        capacity = self.weights.compress(self.by_risk & among).sum()
        waiting, chosen = np.flatnonzero(among.take(self.queue)), np.zeros(len(codes), dtype=bool)
        filled = allocation.fill_quotas(waiting, codes.take(self.queue), *self._queued, claims, capacity)
        chosen[self.queue.compress(filled)] = True
        return chosen

    @cached_property
    def _queued(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and tie-breaks in the queue's order, in which each quota reads them several times as fast."""
        return self.weights.take(self.queue), self.tie_breaks.take(self.queue)


def run(context: AuditContext) -> list[pd.DataFrame]:
    allocator = context.once(Allocator)
    if (timeline := context.cohort.timelines.get(allocator.model.name)) and timeline.is_repeated:
        raise CannotRun("An encounter’s worst score is known only once it is over, too late to give out places by.")
    if allocator.by_risk.all() or not allocator.by_risk.any():
        who = "everybody" if allocator.by_risk.any() else "nobody"
        raise CannotRun(f"There are places for {who}, so every rule would choose alike.", "places.capacity")
    if not allocator.event.any():
        raise CannotRun("No held-out patient had the outcome, so there is no need to reach.")
    blocks = [
        _against_risk(allocator, rule, quota_by, partition)
        for partition in evaluation_partitions(allocator.model)
        for rule, quota_by in allocator.choices
        if not quota_by or partition.attributes in ((), (quota_by,))
    ]
    table = tabulate(blocks)
    table = with_directions(table, table["rule"] == Rule.RISK, "rate", "reach")
    return [table, _terms(allocator), _decisions(allocator)]


def _against_risk(allocator: Allocator, rule: str, quota_by: str, partition: Partition) -> Block:
    cells, event = partition.cells, allocator.event
    after, before = allocator.choices[rule, quota_by], allocator.by_risk
    masks = movements(after, before, event)
    rate_variance, reach_variance = allocation.quota_variances(cells, event, after, before) if quota_by else (0.0, 0.0)
    gap, p = allocation.with_extra_variance(*paired_difference(cells, after, before), rate_variance)
    return partition.block(
        allocator.model.name,
        rule=rule,
        quota_by=quota_by,
        **{name: cells.rows(masks[name]) for name in ("n", "chosen", "gained", "lost")},
        **cells.rate(after).columns("rate", "rate_"),
        **gap.columns("rate_gap", "rate_gap_"),
        # Overall, every rule gives the same number of places, so there is nothing to test.
        rate_p=p if partition.attributes else np.nan,
        **cases_reached(cells, after, before, event, reach_variance),
        **{name: cells.rows(masks[name]) for name in ("cases_gained", "cases_lost")},
    )


def _terms(allocator: Allocator) -> pd.DataFrame:
    model, shares = allocator.model, allocator.shares
    if isinstance(shares, CannotRun):
        rows = [("not_tried", shares.reason, shares.setting)]
    else:
        rows = [("modifiable", name, "") for name in compress(model.parts, allocator.modifiable)]
    rows.append(("need_learned_on", "training" if allocator.training.any() else "other half", ""))
    return pd.DataFrame([(model.name, *row) for row in rows], columns=["model", "term", "value", "setting"])


def _decisions(allocator: Allocator) -> pd.DataFrame:
    columns = {
        "id": allocator.context.cohort.ids[allocator.rows].reset_index(drop=True),
        "model": allocator.model.name,
        "modifiable_share": allocator.shares if isinstance(allocator.shares, np.ndarray) else np.nan,
    }
    for (rule, quota_by), chosen in allocator.choices.items():
        name = f"{rule} by {quota_by}" if quota_by else rule
        columns[name] = pd.Categorical.from_codes(chosen.astype(np.int8), DECISIONS)
    return pd.DataFrame(columns)


def _with_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    allocator = context.once(Allocator)
    variants = (
        ({"rule": rule, "quota_by": quota_by}, movements(after, allocator.by_risk, allocator.event))
        for (rule, quota_by), after in allocator.choices.items()
    )
    return with_headcounts(context, table, allocator.rows, variants)


AUDIT = Audit(
    "Sharing out scarce places",
    (Allocation, AllocationTerm, AllocationDecision),
    run,
    needs=(Contribution,),
    page="remedies",
    for_public={Allocation: _with_headcounts},
    flagged_outcomes=True,
)
