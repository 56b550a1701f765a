"""Four ways to give out the same places. None uses the outcome of a patient whom it decides about."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generator.audits.common.context import AuditContext, CannotRun
from generator.audits.common.person_draws import first_half
from generator.audits.common.subgroups import partitions
from generator.audits.domains import domains_of, model_with_domains
from generator.audits.explanations import contributions_of
from generator.cohort.cohort import Attribute
from generator.models.model import Model, training_rows
from generator.stats.allocation import credible_ratios, fill_quotas, first_that_fit, modifiable_share
from generator.stats.sorting import order_by, stable_order
from generator.values import names_match

RISK, MODIFIABLE, POPULATION, NEED = "risk", "modifiable", "population", "need"
MODIFIABLE_DOMAINS = ("social", "access")
LEAST_RISK = 1e-6


@dataclass(frozen=True)
class Programme:
    """Arrays align with the rows that the model is evaluated on."""

    context: AuditContext

    @cached_property
    def model(self) -> Model:
        named = self.context.study.places.model
        return self.context.models[named] if named else model_with_domains(self.context) or self.context.primary

    @property
    def rows(self) -> np.ndarray:
        return self.model.evaluated

    @cached_property
    def event(self) -> np.ndarray:
        return self.model.outcome.event[self.rows]

    @cached_property
    def weights(self) -> np.ndarray:
        return self.context.cohort.weights[self.rows]

    @cached_property
    def draws(self) -> np.ndarray:
        return self.context.cohort.tie_breaks[self.rows]

    @cached_property
    def queue(self) -> np.ndarray:
        return order_by(self.model.scores[self.rows], self.draws)[::-1]

    @cached_property
    def by_risk(self) -> np.ndarray:
        stated = self.context.study.places.capacity
        if stated is None:
            return self.model.flagged[self.rows]
        share = stated if stated < 1 else stated / len(self.weights)
        return first_that_fit(self.queue, self.weights, share * self.weights.sum())

    @cached_property
    def capacity(self) -> float:
        return float(self.weights[self.by_risk].sum())

    @cached_property
    def modifiable(self) -> np.ndarray:
        """Which of the model's inputs the programme is taken to act on."""
        named = self.context.study.places.modifiable
        if named is None:
            return np.isin(domains_of(self.model, self.context), MODIFIABLE_DOMAINS)
        return np.array([any(names_match(part, name) for name in named) for part in self.model.parts], dtype=bool)

    @cached_property
    def shares(self) -> np.ndarray | CannotRun:
        """Each row's modifiable share, or why there is none."""
        if self.model.predictor is None:
            return CannotRun("It needs the model itself, and only its scores were supplied.", 'file = "model.onnx"')
        if self.modifiable.all() or not self.modifiable.any():
            which = "Every" if self.modifiable.any() else "No"
            return CannotRun(
                f"{which} input of this model counts as one that support could change.", "places.modifiable"
            )
        values = contributions_of(self.model, self.context)[1].take(self.rows)
        if np.isnan(values[:, 0]).any():
            return CannotRun("It needs every score explained, and this model is too slow for that.")
        return values.in_batches(lambda part: modifiable_share(part, self.modifiable))

    @cached_property
    def choices(self) -> dict[tuple[str, str], np.ndarray]:
        """Who is chosen under each rule, and for a quota the attribute that it goes by."""
        choices = {(RISK, ""): self.by_risk}
        if isinstance(self.shares, np.ndarray):
            # Equal products, as where nothing is modifiable, keep their order of risk.
            products = (self.model.scores[self.rows] * self.shares)[self.queue]
            order = self.queue[stable_order(-products)]
            choices[MODIFIABLE, ""] = first_that_fit(order, self.weights, self.capacity)
        for name, attribute in self.context.cohort.attributes.items():
            everyone = np.ones(len(self.weights), dtype=bool)
            choices[POPULATION, name] = self._by_quota(attribute, everyone, 1.0)
            parts = [self._by_quota(attribute, own, self._need(attribute, other)) for own, other in self._lessons]
            choices[NEED, name] = np.any(parts, axis=0)
        return choices

    @cached_property
    def training(self) -> np.ndarray:
        return training_rows(self.context.cohort, self.model.settings) & ~np.isnan(self.model.scores)

    @cached_property
    def _lessons(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Parts of the judged rows, each with the cohort's rows from which its need is learned."""
        if self.training.any():
            return [(np.ones(len(self.weights), dtype=bool), self.training)]
        half = first_half(self.context)
        return [(own[self.rows], self.rows & ~own) for own in (half, ~half)]

    def _need(self, attribute: Attribute, others: np.ndarray) -> np.ndarray:
        """Each row's risk, corrected for how the model fared in its group among `others`. Ranks predict no level."""
        model, cohort = self.model, self.context.cohort
        risk = np.maximum(model.scores, LEAST_RISK) if model.probabilities else np.ones(len(cohort))
        _, by_group = partitions(cohort, others, only=attribute.name)
        return (risk * credible_ratios(by_group.cells, model.outcome.values[others], risk[others])[attribute.codes])[
            self.rows
        ]

    def _by_quota(self, attribute: Attribute, among: np.ndarray, claim: np.ndarray | float) -> np.ndarray:
        codes = attribute.codes[self.rows]
        claims = np.bincount(codes, self.weights * among * claim, len(attribute.groups))
        capacity = self.weights[self.by_risk & among].sum()
        return fill_quotas(self.queue[among[self.queue]], codes, self.weights, self.draws, claims, capacity)
