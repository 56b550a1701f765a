"""A model's pooled answers in a register, and their page."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from generator.audits.cohort_summary import GroupSize, ModelFacts
from generator.audits.common.outcome_marks import are_complete
from generator.audits.performance import MetricRow
from generator.core import formats
from generator.core.conclusions import Answer, Conclusion, GroupAnswer, Reason, Severity
from generator.core.metrics import METRICS
from generator.errors import InputError
from generator.pages.site import File
from generator.pooling import Pool, pool
from generator.pooling.answers import SHOWN_BY
from generator.pooling.extent import LEVEL_TO_DIFFER
from generator.pooling.hospitals import ALL, Hospital
from generator.pooling.tables import Key, PooledAnswer, PooledMetric
from generator.problems import quote_some
from generator.register.audits import UNNAMED, OpenedAudit
from generator.register.entries import Entry
from generator.register.forests import Axis, Forest, ForestLine, Plotted, metric_rows, shift_rows
from generator.register.histories import History
from generator.register.rendering import RegisterPages, vocabulary_of

MEASURES = ("prevalence", "auroc", "sensitivity", "ppv", "observed_to_expected")
# Outcome rates that surely differ by this ratio, or audits so many days apart, may not be of one thing.
UNLIKE_RATES = 1.5
FAR_APART = 366


@dataclass(frozen=True, eq=False)
class GroupView:
    """One group's pooled answer. `patients` names it within a sentence.

    `told` has each hospital's own conclusions about it.
    """

    anchor: str
    label: str
    patients: str
    pooled: PooledAnswer
    metrics: dict[str, PooledMetric]
    margin: float
    told: list[tuple[str, Conclusion]]

    @property
    def is_everyone(self) -> bool:
        return self.pooled.evidence.key == ALL

    @property
    def line(self) -> ForestLine | None:
        own = self.pooled.evidence
        return None if math.isnan(own.shift.value) else ForestLine(own.shift.value, *own.limits)

    @property
    def at_issue(self) -> Plotted:
        """What its answer is about, which is its shift unless its fault is one of spread or ranking."""
        shown_by = SHOWN_BY.get(self.pooled.direction)
        return Plotted(shown_by[0]) if shown_by else Plotted.SHIFT

    @cached_property
    def forests(self) -> list[Forest]:
        """Its plots, with that of its answer first."""
        # With ranks, everyone has no shift.
        shift = [Plotted.SHIFT] if self.line or not self.is_everyone else []
        wanted = shift + [own for own in Plotted if own in self.metrics]
        return [self._forest(own) for own in sorted(wanted, key=lambda own: own != self.at_issue)]

    @property
    def main_forests(self) -> list[Forest]:
        """The plots that are shown without being asked for. Everyone has all three."""
        doubted = {SHOWN_BY[row.direction][0] for _, row in self.told if row.direction in SHOWN_BY}
        wanted = set(Plotted) if self.is_everyone else {self.at_issue, *doubted}
        return [own for own in self.forests if own.axis.plotted in wanted]

    @property
    def counted(self) -> int:
        """How many hospitals its answer rests on."""
        metric = self.at_issue if self.line or self.pooled.is_finding or not self.is_everyone else Plotted.AUROC
        return len(self.metrics[metric].figures if metric in self.metrics else self.pooled.evidence.estimates)

    @property
    def has_sign(self) -> bool:
        """Whether a hospital has a finding about it, or the hospitals differ."""
        return bool(self.pooled.evidence.own_findings) or self.pooled.hospitals_differ

    @property
    def rates(self) -> tuple[float, float, int] | None:
        """Its outcome rate and that of others with the same scores, among so many patients, where the fault is."""
        own = (self.pooled.is_confined and self.pooled.there) or self.pooled.evidence
        if self.at_issue != Plotted.SHIFT or math.isnan(own.observed + own.rate_at_same_score):
            return None
        per = formats.per(own.observed, own.rate_at_same_score)
        return per * own.observed, per * own.rate_at_same_score, per

    @property
    def own_titles(self) -> dict[str, list[str]]:
        return _by_title(self.told)

    def covers(self, organisation: str, row: Conclusion) -> bool:
        """Whether its pooled answer tells all that a hospital's own conclusion does."""
        own = self.pooled
        is_there = not own.is_confined or organisation in own.found_at
        return own.answer == Answer.PROBLEM and row.direction == own.direction and not row.period and is_there

    def found_by(self, answer: Answer) -> list[str]:
        """The hospitals that give this answer in their own audits."""
        return [own.organisation for own in self.pooled.evidence.hospitals if own.answer == answer]

    def _forest(self, plotted: Plotted) -> Forest:
        own, axis = self.pooled.evidence, Axis.of(plotted, self.margin)
        if plotted == Plotted.SHIFT:
            rows, line, n, spread = shift_rows(own.hospitals), self.line, own.n, own.heterogeneity
        else:
            metric = self.metrics[plotted]
            rows, line = metric_rows(own.hospitals, metric), ForestLine(metric.estimate, metric.low, metric.high)
            n, spread = metric.n, metric.heterogeneity
        differ = self.pooled.hospitals_differ if plotted == self.at_issue else spread.p < LEVEL_TO_DIFFER
        return Forest(axis, rows, line, n, spread.i_squared, differ)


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
        words = vocabulary_of(self.audits)
        return [
            GroupView(
                anchor=f"group-{number}",
                label=words.group_with_attribute(*key),
                patients=words.patients(*key),
                pooled=own,
                metrics=self.pool.metrics[key],
                margin=self.pool.margin,
                told=self._told(key),
            )
            for number, (key, own) in enumerate(self.pool.answers.items())
        ]

    def _told(self, key: Key) -> list[tuple[str, Conclusion]]:
        own = ((entry.audit.organisation, row) for entry in self.entries for row in entry.findings)
        return [(name, row) for name, row in own if (row.attribute, row.group) == key]

    @property
    def named(self) -> list[GroupView]:
        return [group for group in self.groups if not group.is_everyone]

    @property
    def findings(self) -> list[GroupView]:
        return sorted((own for own in self.groups if own.pooled.is_finding), key=lambda own: own.pooled.urgency)

    @property
    def differing(self) -> list[GroupView]:
        """The groups with no pooled fault, on which the hospitals differ in a way that no finding tells."""
        named = {name for group in self.findings for name in group.pooled.found_at}
        differing = (own for own in self.groups if own.pooled.hospitals_differ and not own.pooled.is_finding)
        return [
            own for own in differing if own.pooled.reason != Reason.TOLD_ELSEWHERE and own.pooled.apart not in named
        ]

    @property
    def plotted(self) -> list[GroupView]:
        """The groups whose plots are shown without being asked for, with the findings first."""
        return self.findings + [
            own for own in self.groups if (own.has_sign or own.is_everyone) and not own.pooled.is_finding
        ]

    @property
    def own_problems(self) -> dict[str, list[str]]:
        """The title of each problem that a hospital's own audit found, unless a pooled problem tells it."""
        covered = {id(row) for group in self.findings for name, row in group.told if group.covers(name, row)}
        return _by_title(
            (entry.audit.organisation, row)
            for entry in self.entries
            for row in entry.findings
            if row.severity == Severity.PROBLEM and id(row) not in covered
        )

    @property
    def with_problem(self) -> list[str]:
        return [entry.audit.organisation for entry in self.entries if entry.problems]

    @property
    def answer(self) -> Answer:
        """The worst pooled answer that is not confined to some hospitals."""
        answers = [Answer.UNKNOWN if group.pooled.is_confined else group.pooled.answer for group in self.groups]
        return min(answers, key=list(Answer).index, default=Answer.UNKNOWN)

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
    def urgency(self) -> tuple[int, bool]:
        """A hospital's own problem comes after the pooled ones."""
        pooled = [group.pooled.urgency for group in self.findings]
        return min([*pooled, (0, True) if self.with_problem else (list(Answer).index(self.answer), False)])

    @property
    def gravest(self) -> Answer:
        """The worst answer anywhere: pooled, or a hospital's own problem."""
        return list(Answer)[self.urgency[0]]

    def page(self, pages: RegisterPages) -> File:
        return pages.page(
            pages.pooled_path(self.model),
            "register/pooled.html",
            title=f"{pages.labels[self.model]}, pooled",
            pooled=self,
            shifts=Axis.of(Plotted.SHIFT, self.pool.margin) if self.pool else None,
            measures=[METRICS[name] for name in MEASURES if any(name in own.metrics for own in self.groups)],
        )


def _by_title(told: Iterable[tuple[str, Conclusion]]) -> dict[str, list[str]]:
    """Each conclusion's title, with the hospitals that drew it."""
    found: dict[str, list[str]] = {}
    for organisation, title in dict.fromkeys((name, row.title) for name, row in told):
        found.setdefault(title, []).append(organisation)
    return found


def pooled_models(histories: Sequence[History], same_outcome: Collection[str]) -> list[PooledModel]:
    latest: dict[str, list[Entry]] = {}
    for history in histories:
        latest.setdefault(history.model, []).append(history.latest)
    pooled = (_pooled_model(model, entries, model in same_outcome) for model, entries in latest.items())
    return sorted(filter(None, pooled), key=lambda own: own.urgency)


def pooling_notes(pooled: Sequence[PooledModel]) -> Iterator[str]:
    yield from (own.refusal for own in pooled if own.refusal)
    unmatched = [(own.model, row.group or row.attribute) for own in pooled if own.pool for row in own.pool.mismatches]
    if unmatched:
        models, names = (quote_some(list(dict.fromkeys(column))) for column in zip(*unmatched, strict=True))
        yield f"Only some hospitals name {names}. To see which, open the pooled page of {models}."


def _hospital(audit: OpenedAudit, model: str) -> Hospital:
    answers, metrics, facts, sizes = map(audit.frame, (GroupAnswer, MetricRow, ModelFacts, GroupSize))
    return Hospital(
        audit.organisation, model, audit.manifest, answers, metrics, facts, sizes, audit.outcome_labels[model]
    )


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
