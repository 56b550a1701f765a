"""Was the model trained to predict the right thing? Models with different labels, given the same budget.

The first model that the study lists is the baseline, and every comparison is paired, on shared rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import Block, Partition, partitions, tabulate
from generator.cohort.outcomes import top_cut
from generator.core.decisions import ALPHA
from generator.core.tables import EVERYONE, stack
from generator.models.flagging import top_cuts
from generator.stats.contrasts import paired_difference
from generator.stats.intervals import divide, ratio_limits, wilson
from generator.stats.quantiles import own_percentiles, quantile_bins
from generator.stats.significance import holm, two_sided
from generator.study.schema import LabelChoice

BUDGETS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
CURVE_BINS = 5
MATCHING_BINS = 50
# Costs are skewed, so a ratio of means in a smaller group would claim more than it knows.
FEWEST_PEOPLE = 30


@dataclass(frozen=True)
class Contest:
    """The held-out rows that every compared model scores and whose need is known."""

    context: AuditContext
    settings: LabelChoice

    @cached_property
    def rows(self) -> np.ndarray:
        scored = [~np.isnan(self.context.models[name].scores) for name in self.settings.models]
        known = self.context.cohort.table[self.settings.need].notna().to_numpy()
        return np.all([self.context.cohort.held_out, ~self.context.cohort.immature, known, *scored], axis=0)

    @cached_property
    def partitions(self) -> list[Partition]:
        return list(partitions(self.context.cohort, self.rows))

    @cached_property
    def weights(self) -> np.ndarray:
        return self.context.cohort.weights[self.rows]

    @cached_property
    def enrolled(self) -> dict[tuple[str, float], np.ndarray]:
        """Who each model enrols at each budget."""
        budgets, tie_breaks = sorted({*BUDGETS, self.settings.top}), self.context.cohort.tie_breaks[self.rows]
        return {
            (name, budget): cut.flags(self.scores(name), tie_breaks)
            for name in self.settings.models
            for budget, cut in zip(budgets, top_cuts(budgets, self.scores(name), tie_breaks, self.weights), strict=True)
        }

    def scores(self, model: str) -> np.ndarray:
        return self.context.models[model].scores[self.rows]

    def column(self, name: str) -> np.ndarray:
        return self.context.cohort.table[name].to_numpy(float)[self.rows]


def run(context: AuditContext) -> list[pd.DataFrame]:
    settings = context.study.label_choice
    if settings is None:
        raise CannotRun("It needs two models with different labels, and a measure of illness.", "[label_choice]")
    contest = Contest(context, settings)
    if not contest.rows.any():
        raise CannotRun("No held-out patient has a score from every model and a measure of illness.", "[label_choice]")
    by_budget = tabulate([_enrolment(contest, *key, part) for key in contest.enrolled for part in contest.partitions])
    enrolment = by_budget[by_budget["budget"] == settings.top].drop(columns="budget").reset_index(drop=True)
    enrolment["p_adjusted"] = holm(enrolment.pop("p").where(enrolment["attribute"] != EVERYONE).to_numpy())
    enrolment["significant"] = enrolment["p_adjusted"] < ALPHA
    return [
        enrolment,
        by_budget.drop(columns="p"),
        concentration(contest),
        tabulate([_displacement(contest, name, part) for name in settings.models[1:] for part in contest.partitions]),
        *matched(contest),
    ]


def matched(contest: Contest) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Illness at equal score and each measure at equal illness: as curves, and as ratios to the reference."""
    settings, need = contest.settings, contest.column(contest.settings.need)
    found = [_at_equal(contest, name, settings.need, contest.scores(name)) for name in settings.models]
    found += [_at_equal(contest, "", measure, need) for measure in settings.measures]
    return stack([curve for curve, _ in found]), _with_adjusted_p(stack([ratios for _, ratios in found]))


def _enrolment(contest: Contest, model: str, budget: float, partition: Partition) -> Block:
    cells, enrolled = partition.cells, contest.enrolled[model, budget]
    baseline = contest.enrolled[contest.settings.models[0], budget]
    gap, p = paired_difference(cells, enrolled, baseline)
    compared = np.full(cells.count, model != contest.settings.models[0])
    share = divide(cells.total(enrolled), cells.total(enrolled).sum())
    size = contest.partitions[0].cells.effective_size(np.ones(len(enrolled)), enrolled)
    return partition.block(
        model,
        budget=budget,
        n=cells.rows(),
        enrolled=cells.rows(enrolled),
        **cells.rate(enrolled.astype(float)).columns("rate"),
        **wilson(share, size).columns("share_of_enrolled", "share_"),
        **gap.where(compared).columns("gap", "gap_"),
        p=np.where(compared, p, np.nan),
    )


def concentration(contest: Contest) -> pd.DataFrame:
    everyone, rows = contest.partitions[0].cells, []
    for model in contest.settings.models:
        for measure in dict.fromkeys([contest.settings.need, *contest.settings.measures]):
            values = np.nan_to_num(contest.column(measure))
            share = everyone.ratio(values * contest.enrolled[model, contest.settings.top], values)
            rows.append((model, measure, share.value[0], *np.clip([share.low[0], share.high[0]], 0, 1)))
    return pd.DataFrame(rows, columns=["model", "measure", "share", "low", "high"])


def _displacement(contest: Contest, model: str, partition: Partition) -> Block:
    """Both directions are counted by one yardstick: any two rankings move some sick patients out."""
    settings, cells = contest.settings, partition.cells
    before, after = contest.enrolled[settings.models[0], settings.top], contest.enrolled[model, settings.top]
    need = contest.column(settings.need)
    sickest_from = top_cut(need, contest.weights, settings.top)
    sickest = need >= sickest_from
    return partition.block(
        model,
        lost=cells.rows(before & ~after),
        gained=cells.rows(after & ~before),
        sickest_from=sickest_from,
        sickest=cells.rows(sickest),
        sickest_lost=cells.rows(sickest & before & ~after),
        sickest_gained=cells.rows(sickest & after & ~before),
    )


def _at_equal(contest: Contest, model: str, measure: str, level: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A measure by group at equal `level`, which is a model's score or, with no model, the need."""
    values = contest.column(measure)
    known = (~np.isnan(values)).astype(float)
    values, everyone = np.nan_to_num(values), contest.partitions[0].cells
    fine = everyone.split(quantile_bins(level, contest.weights, MATCHING_BINS), MATCHING_BINS)
    typical = fine.spread(fine.average(values, known)) * known
    coarse = quantile_bins(level, contest.weights, CURVE_BINS)
    axis = own_percentiles(level, contest.weights) * 100 if model else level
    curves, ratios = [], []
    for partition in contest.partitions[1:]:
        binned = partition.cells.split(coarse, CURVE_BINS)
        curve = partition.frame(
            model,
            measure=measure,
            bin=np.tile(np.arange(CURVE_BINS), partition.cells.count),
            # Each group's own level: one that is sicker within a bin would otherwise seem to cost more.
            level=binned.average(axis, known),
            n=binned.rows(known > 0),
            **binned.mean(values, known).columns("mean"),
        )
        curves.append(curve[curve["n"] > 0])
        ratio = _ratio_to_reference(partition, values, typical, known > 0)
        ratios.append(partition.frame(model, measure=measure, **ratio).drop(index=partition.reference))
    return stack(curves), stack(ratios)


def _ratio_to_reference(partition: Partition, values: np.ndarray, typical: np.ndarray, known: np.ndarray) -> Block:
    cells = partition.cells
    own = cells.ratio(values, typical).where(cells.persons(known) >= FEWEST_PEOPLE)
    other = own[np.full(cells.count, partition.reference)]
    ratio, (low, high) = divide(own.value, other.value), ratio_limits(own, other)
    spread = np.sqrt(divide(own.variance, own.value**2) + divide(other.variance, other.value**2))
    p = two_sided(divide(np.log(np.where(ratio > 0, ratio, np.nan)), spread))
    return {"n": cells.rows(), "ratio": ratio, "low": low, "high": high, "p": p}


def _with_adjusted_p(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns="p").assign(p_adjusted=holm(table["p"].to_numpy()))


AUDIT = Audit(
    "Comparing labels",
    ("enrolment", "enrolment_by_budget", "concentration", "displacement", "matched_means", "matched_ratios"),
    run,
)
