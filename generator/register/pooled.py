"""A model's pooled answers in a register, and their page."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from generator.audits.cohort_summary import ModelFacts
from generator.audits.common.outcome_marks import are_complete
from generator.audits.performance import MetricRow
from generator.core import formats
from generator.core.conclusions import Answer, GroupAnswer
from generator.core.metrics import METRICS
from generator.errors import InputError
from generator.pages.site import File
from generator.pooling import Pool, pool
from generator.pooling.answers import SHOWN_BY
from generator.pooling.hospitals import ALL, Hospital
from generator.pooling.tables import Absence, HospitalShift, PooledAnswer, PooledMetric
from generator.problems import quote, quote_some
from generator.register.audits import UNNAMED, OpenedAudit
from generator.register.entries import Entry
from generator.register.histories import History
from generator.register.rendering import RegisterPages
from generator.study.data_settings import Column, Group
from generator.study.schema import Study
from generator.words.vocabulary import Vocabulary

# The odds ratio at either end of a forest plot. An interval that runs past it ends in an arrow.
REACH = 4.0
TICKS = {0.25: "¼", 0.5: "½", 1.0: "1", 2.0: "2", 4.0: "4"}
MEASURES = ("prevalence", "auroc", "sensitivity", "ppv", "observed_to_expected")
# Outcome rates that surely differ by this ratio, or audits so many days apart, may not be of one thing.
UNLIKE_RATES = 1.5
FAR_APART = 366


def place(shift: float) -> float:
    """A shift's place across a forest plot, in percent."""
    return round(50 + 50 * max(min(shift / math.log(REACH), 1), -1), 1)


@dataclass(frozen=True)
class ForestLine:
    """A shift with its 90% limits. Its square's area follows its `weight`."""

    shift: float
    low: float
    high: float
    weight: float = 1.0

    @property
    def places(self) -> tuple[float, float, float]:
        return place(self.shift), place(self.low), place(self.high)

    @property
    def side(self) -> int:
        return 2 * round(2 + 6 * math.sqrt(self.weight))


@dataclass(frozen=True)
class GroupView:
    """One group's pooled answer. `patients` names it within a sentence."""

    anchor: str
    label: str
    patients: str
    pooled: PooledAnswer
    metrics: dict[str, PooledMetric]

    @property
    def is_everyone(self) -> bool:
        return self.pooled.evidence.key == ALL

    @property
    def line(self) -> ForestLine | None:
        shift = self.pooled.evidence.shift
        return None if math.isnan(shift.value) else ForestLine(shift.value, *shift.limits())

    @property
    def hospitals(self) -> list[tuple[HospitalShift, ForestLine | None]]:
        rows = self.pooled.evidence.hospitals
        return [(row, None if row.absence else ForestLine(*row.interval, row.weight)) for row in rows]

    @property
    def missing(self) -> list[str]:
        """The hospitals that give no shift, or no AUROC where everyone's scores are ranks."""
        if self.is_everyone and not self.line and "auroc" in self.metrics:
            return self.metrics["auroc"].missing
        return [row.organisation for row in self.pooled.evidence.missing]

    @property
    def is_shift(self) -> bool:
        """Whether its plot shows what the answer is about, as it does unless the fault is one of spread or ranking."""
        return self.pooled.direction not in SHOWN_BY

    @property
    def may_be_biased(self) -> bool:
        return bool(self.line) and any(row.absence == Absence.FEW_CASES for row in self.pooled.evidence.missing)

    @property
    def has_sign(self) -> bool:
        """Whether a hospital has a finding about it, or the hospitals differ."""
        return bool(self.pooled.evidence.own_findings) or self.pooled.hospitals_differ

    @property
    def rates(self) -> tuple[float, float, int] | None:
        """Its outcome rate and that of others with the same scores, among so many patients."""
        rates = self.pooled.evidence.observed, self.pooled.evidence.rate_at_same_score
        if math.isnan(sum(rates)):
            return None
        per = formats.per(*rates)
        return per * rates[0], per * rates[1], per


@dataclass(frozen=True)
class PooledModel:
    """A model's latest audits at several organisations, with their `pool` or else the `refusal` to make one."""

    model: str
    entries: list[Entry]
    pool: Pool | None
    refusal: str = ""
    has_unnamed: bool = False
    is_vouched_for: bool = False

    @property
    def audits(self) -> list[OpenedAudit]:
        return [entry.audit for entry in self.entries]

    @cached_property
    def groups(self) -> list[GroupView]:
        if not self.pool:
            return []
        words = self._vocabulary({attribute for attribute, _ in self.pool.answers})
        return [
            GroupView(f"group-{number}", words.group_with_attribute(*key), words.patients(*key), own, metrics)
            for number, ((key, own), metrics) in enumerate(
                zip(self.pool.answers.items(), self.pool.metrics.values(), strict=True)
            )
        ]

    def answered(self, answer: Answer) -> list[GroupView]:
        return [group for group in self.groups if group.pooled.answer == answer]

    @property
    def findings(self) -> list[GroupView]:
        return [*self.answered(Answer.PROBLEM), *self.answered(Answer.WATCH)]

    @property
    def plotted(self) -> list[GroupView]:
        """The groups whose plots are shown without being asked for, with the findings first."""
        return self.findings + [own for own in self.groups if own.has_sign and not own.pooled.is_finding]

    @property
    def own_problems(self) -> dict[str, list[str]]:
        """The title of each problem that a hospital's own audit found, with the hospitals that have it."""
        found: dict[str, list[str]] = {}
        for entry in self.entries:
            for title in entry.problems:
                found.setdefault(title, []).append(entry.audit.organisation)
        return found

    @property
    def with_problem(self) -> list[str]:
        return [entry.audit.organisation for entry in self.entries if entry.problems]

    @property
    def answer(self) -> Answer:
        """The worst pooled answer."""
        return min((group.pooled.answer for group in self.groups), key=list(Answer).index, default=Answer.UNKNOWN)

    @property
    def unlike_rates(self) -> list[tuple[str, float]]:
        """The hospitals with the lowest and the highest outcome rate, if they are far enough apart to raise a doubt."""
        rates = {own.audit.organisation: row for own in self.entries if (row := own.measures.get("prevalence"))}
        shown = sorted(
            ((name, row) for name, row in rates.items() if row.estimate > 0), key=lambda own: own[1].estimate
        )
        if not (shown and shown[-1][1].low > UNLIKE_RATES * shown[0][1].high):
            return []
        return [(name, row.estimate) for name, row in (shown[0], shown[-1])]

    @property
    def unchecked(self) -> list[str]:
        """The hospitals whose reports do not tell every value that counts as the outcome."""
        return [audit.organisation for audit in self.audits if not are_complete(audit.outcome_marks(self.model))]

    @property
    def dated(self) -> list[str]:
        """The hospitals whose patients are over a year older than the newest."""
        newest = max(audit.ends for audit in self.audits)
        return [audit.organisation for audit in self.audits if (newest - audit.ends).days > FAR_APART]

    @property
    def unmatched(self) -> str:
        """A note of the names that only some hospitals have, if there are any."""
        names = [own.group or own.attribute for own in self.pool.mismatches] if self.pool else []
        if not names:
            return ""
        return f"Only some hospitals name {quote_some(names)}. The pooled page of {quote(self.model)} says which."

    def page(self, pages: RegisterPages) -> File:
        return pages.page(
            pages.pooled_path(self.model),
            "register/pooled.html",
            title=f"{pages.labels[self.model]}, pooled",
            pooled=self,
            band=[place(side * self.pool.margin) for side in (-1, 1)] if self.pool else [],
            ticks={place(math.log(ratio)): label for ratio, label in TICKS.items()},
            measures=[METRICS[name] for name in MEASURES if any(name in own.metrics for own in self.groups)],
        )

    def _vocabulary(self, attributes: set[str]) -> Vocabulary:
        settings = {key: text for audit in self.audits for key, text in audit.provenance.settings.items()}
        columns = {name: Column(label=settings.get(f"columns.{name}.label")) for name in attributes}
        groups = {name: Group.model_construct(phrase=settings.get(f"groups.{name}.phrase")) for name in attributes}
        return Vocabulary(Study.model_construct(columns=columns, groups=groups, outcomes={}, models={}))


def pooled_models(histories: Sequence[History], same_outcome: Collection[str]) -> list[PooledModel]:
    latest: dict[str, list[Entry]] = {}
    for history in histories:
        latest.setdefault(history.model, []).append(history.latest)
    pooled = (_pooled_model(model, entries, model in same_outcome) for model, entries in latest.items())
    return list(filter(None, pooled))


def _hospital(audit: OpenedAudit, model: str) -> Hospital:
    answers, metrics, facts = map(audit.frame, (GroupAnswer, MetricRow, ModelFacts))
    return Hospital(audit.organisation, model, audit.manifest, answers, metrics, facts, audit.outcome_labels[model])


def _pooled_model(model: str, latest: Sequence[Entry], same_outcome: bool) -> PooledModel | None:
    """Pools each organisation's latest audit, if several are named. An unnamed one could be any of the others."""
    named = [entry for entry in latest if entry.audit.organisation != UNNAMED]
    named.sort(key=lambda entry: entry.audit.organisation.casefold())
    if len(named) < 2:
        return None
    hospitals = [_hospital(entry.audit, model) for entry in named]
    try:
        pooled = pool(hospitals, same_outcome=same_outcome)
    except InputError as refusal:
        return PooledModel(model, named, None, str(refusal))
    return PooledModel(model, named, pooled, has_unnamed=len(named) < len(latest), is_vouched_for=same_outcome)
