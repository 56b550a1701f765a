"""Was the model trained to predict the right thing? Models with different labels, given the same budget.

The first model that the study lists is the baseline, and every comparison is paired, on shared rows.
"""

from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import headcounts
from generator.audits.common.selection import enough_for, movements, references, with_headcounts
from generator.audits.common.subgroups import Block, Partition, partitions, tabulate
from generator.cohort.outcomes import top_cut
from generator.core import columns as kinds
from generator.core.columns import ALWAYS, Count, Derived, Label, Limit, PValue, Rate, Statistic, Verbatim, enough
from generator.core.decisions import ALPHA, interval_side, is_significant
from generator.core.tables import EVERYONE, GroupRow, ModelRow, left_join, stack
from generator.models.flagging import top_cuts
from generator.stats import rounding
from generator.stats.contrasts import paired_difference
from generator.stats.intervals import divide, ratio_limits, wilson
from generator.stats.quantiles import own_percentiles, quantile_bins
from generator.stats.significance import holm, two_sided

BUDGETS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
CURVE_BINS = 5
MATCHING_BINS = 50
# Costs are skewed, so a ratio of means in a smaller group would claim more than it knows.
FEWEST_PEOPLE = 30

BASELINE = {"model": lambda table: table["baseline"]}
SWAPPED = enough("lost_people", "gained_people")
DIRECTION = kinds.shown("gap_low") | kinds.MAY_JUDGE_ALONE
# A bin that held nearly all of a group would tell each member's score.
MEANS = enough("above_people", "below_people", "elsewhere_people")
RATIOS = enough("above_people", "below_people", "reference_people")


class EnrolmentRow(GroupRow):
    """The row tells how much of a group a model enrols, and how far that is from the baseline model."""

    n: Annotated[float, Count(enough_for("n"))]
    enrolled: Annotated[float, Count(enough_for("chosen"))]
    rate: Annotated[float, Rate("n", enough_for("chosen"))]
    low: Limit
    high: Limit
    share_of_enrolled: Annotated[float, Rate("places", enough_for("chosen") & kinds.holds("leaves_enough_places"))]
    share_low: Limit
    share_high: Limit
    gap: Annotated[float, kinds.PairedGap("rate", BASELINE, "n", ALWAYS, SWAPPED, within=("budget",))]
    gap_low: Limit
    gap_high: Limit


class Enrolment(EnrolmentRow, table="enrolment", public=True):
    """Who is enrolled under each label.

    Only a public edition has `direction`, since its gap may be hidden or rounded away.
    """

    p_adjusted: Annotated[float, PValue(kinds.shown("gap_low"))]
    significant: Annotated[bool, Verbatim(DIRECTION, False)]
    direction: Annotated[float | None, Verbatim(DIRECTION, 0)] = None


class BudgetEnrolment(EnrolmentRow, table="enrolment_by_budget", public=True):
    """Who is enrolled at other budgets."""

    budget: Label[float]


class Concentration(ModelRow, table="concentration", public=True):
    """The share of illness and cost that the enrolled hold."""

    measure: Label[str]
    share: Annotated[float, Statistic("nonzero_rows", enough("fewest_people"))]
    low: Limit
    high: Limit


class Displacement(GroupRow, table="displacement", public=True):
    """Who loses and gains a place when the label changes."""

    lost: Annotated[float, Count(enough("lost_people", "not_lost_people"))]
    gained: Annotated[float, Count(enough("gained_people", "not_gained_people"))]
    sickest_from: Annotated[float, kinds.CutPoint(enough("all_sickest_people"))]
    sickest: Annotated[float, Count(enough_for("cases"))]
    sickest_lost: Annotated[float, Count(enough("cases_lost_people", "others_lost_people"))]
    sickest_gained: Annotated[float, Count(enough("cases_gained_people", "others_gained_people"))]


class MatchedMean(GroupRow, table="matched_means", public=True, listed=MEANS):
    """Illness at equal score, and cost at equal illness."""

    measure: Label[str]
    bin: Label[int]
    level: Annotated[float, kinds.CutPoint(MEANS)]
    n: Annotated[float, Count(MEANS)]
    mean: Annotated[float, Statistic("n", MEANS, influence="unit")]
    low: Limit
    high: Limit


class MatchedRatio(GroupRow, table="matched_ratios", public=True):
    """Each group’s ratio of illness at equal score, and of cost at equal illness."""

    measure: Label[str]
    n: Annotated[float, Count(enough("n_people"))]
    ratio: Annotated[float, Statistic("fewer_rows", RATIOS)]
    low: Limit
    high: Limit
    p_adjusted: Annotated[float, PValue(RATIOS)]
    direction: Annotated[int, Derived(interval_side(1))]
    significant: Annotated[bool, Derived(is_significant)]


class SharedRows:
    """These are the held-out rows that every compared model scores and whose need is known."""

    def __init__(self, context: AuditContext) -> None:
        settings, cohort = context.study.label_choice, context.cohort
        if settings is None:
            raise CannotRun("It needs two models with different labels, and a measure of illness.", "[label_choice]")
        self.context, self.settings = context, settings
        self.measures = list(dict.fromkeys([settings.need, *settings.measures]))
        self.rows = cohort.held_out & ~cohort.immature & cohort.table[settings.need].notna().to_numpy()
        for name in settings.models:
            self.rows &= ~np.isnan(context.models[name].scores)
        if not self.rows.any():
            reason = "No held-out patient has a score from every model and a measure of illness."
            raise CannotRun(reason, "[label_choice]")
        self.weights, self.partitions = cohort.weights[self.rows], list(partitions(cohort, self.rows))
        self.everyone = self.partitions[0].cells

    @cached_property
    def enrolled(self) -> dict[tuple[str, float], np.ndarray]:
        """Who each model enrols at each budget."""
        budgets, tie_breaks = sorted({*BUDGETS, self.settings.top}), self.context.cohort.tie_breaks[self.rows]
        return {
            (name, budget): cut.flags(self.scores(name), tie_breaks)
            for name in self.settings.models
            for budget, cut in zip(budgets, top_cuts(budgets, self.scores(name), tie_breaks, self.weights), strict=True)
        }

    def against_baseline(self, model: str, budget: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns who is enrolled by this model, and who by the baseline."""
        return self.enrolled[model, budget], self.enrolled[self.settings.models[0], budget]

    def scores(self, model: str) -> np.ndarray:
        return self.context.models[model].scores[self.rows]

    def column(self, name: str) -> np.ndarray:
        return self.context.cohort.table[name].to_numpy(float)[self.rows]

    def matchings(self) -> list[tuple[str, str, np.ndarray]]:
        """Returns (model, measure, what is held equal): need at each model's score, then each measure at equal need."""
        at_score = [(name, self.settings.need, self.scores(name)) for name in self.settings.models]
        return at_score + [("", measure, self.column(self.settings.need)) for measure in self.settings.measures]


class CappedRows(SharedRows):
    """A public mean would show one patient's extreme cost, so values stop at those of the 13th person from each end."""

    def column(self, name: str) -> np.ndarray:
        return rounding.capped(super().column(name), self.context.cohort.people[self.rows])

    def off_the_limits(self, measure: str) -> dict[str, np.ndarray]:
        """Returns masks of the rows above the measure's lowest value, and below its highest."""
        values = self.column(measure)
        return {"above": values > np.fmin.reduce(values), "below": values < np.fmax.reduce(values)}

    def unit(self, measure: str) -> float:
        """Returns the measure's smallest step. The mean of a yes-or-no measure is a count in disguise."""
        values = self.column(measure)
        levels = np.unique(values[~np.isnan(values)])
        return float(np.diff(levels).min()) if len(levels) > 1 else 1.0


def run(context: AuditContext) -> list[pd.DataFrame]:
    shared = SharedRows(context)
    by_budget = tabulate([_enrolment(shared, *key, part) for key in shared.enrolled for part in shared.partitions])
    enrolment = by_budget[by_budget["budget"] == shared.settings.top].drop(columns="budget").reset_index(drop=True)
    enrolment["p_adjusted"] = holm(enrolment.pop("p").where(enrolment["attribute"] != EVERYONE).to_numpy())
    enrolment["significant"] = enrolment["p_adjusted"] < ALPHA
    return [enrolment, by_budget.drop(columns="p"), _concentration(shared), _displacement(shared), *_matched(shared)]


def _enrolment(shared: SharedRows, model: str, budget: float, partition: Partition) -> Block:
    cells, (enrolled, baseline) = partition.cells, shared.against_baseline(model, budget)
    gap, p = paired_difference(cells, enrolled, baseline)
    compared = np.full(cells.count, model != shared.settings.models[0])
    share = divide(cells.total(enrolled), cells.total(enrolled).sum())
    size = shared.everyone.effective_size(np.ones(len(enrolled)), enrolled)
    return partition.block(
        model,
        budget=budget,
        n=cells.rows(),
        enrolled=cells.rows(enrolled),
        **cells.rate(enrolled).columns("rate"),
        **wilson(share, size).columns("share_of_enrolled", "share_"),
        **gap.where(compared).columns("gap", "gap_"),
        p=np.where(compared, p, np.nan),
    )


def _concentration(shared: SharedRows) -> pd.DataFrame:
    rows = []
    for model in shared.settings.models:
        for measure in shared.measures:
            values = np.nan_to_num(shared.column(measure))
            share = shared.everyone.ratio(values * shared.enrolled[model, shared.settings.top], values)
            rows.append((model, measure, share.value[0], *np.clip([share.low[0], share.high[0]], 0, 1)))
    return pd.DataFrame(rows, columns=["model", "measure", "share", "low", "high"])


def _displacement(shared: SharedRows) -> pd.DataFrame:
    """Gains and losses among the sickest are both counted, since any two rankings move some sick patients out."""
    settings, need, blocks = shared.settings, shared.column(shared.settings.need), []
    sickest_from = top_cut(need, shared.weights, settings.top)
    for model in settings.models[1:]:
        masks = movements(*shared.against_baseline(model, settings.top), event=need >= sickest_from)
        for partition in shared.partitions:
            moved = {way: partition.cells.rows(masks[way]) for way in ("lost", "gained")}
            sickest = {f"sickest{way}": partition.cells.rows(masks[f"cases{way}"]) for way in ("", "_lost", "_gained")}
            blocks.append(partition.block(model, **moved, sickest_from=sickest_from, **sickest))
    return tabulate(blocks)


def _matched(shared: SharedRows) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns illness at equal score and each measure at equal illness: as curves, and as ratios to the reference."""
    curves, ratios = map(stack, zip(*(_at_equal(shared, *matching) for matching in shared.matchings()), strict=True))
    ratios["p_adjusted"] = holm(ratios.pop("p").to_numpy())
    return curves, ratios


def _at_equal(shared: SharedRows, model: str, measure: str, level: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compares a measure between groups at equal `level`, which is a model's score or, with no model, the need."""
    values = shared.column(measure)
    known = (~np.isnan(values)).astype(float)
    values = np.nan_to_num(values)
    fine = shared.everyone.split(quantile_bins(level, shared.weights, MATCHING_BINS), MATCHING_BINS)
    typical = fine.spread(fine.average(values, known)) * known
    coarse = quantile_bins(level, shared.weights, CURVE_BINS)
    axis = own_percentiles(level, shared.weights) * 100 if model else level
    curves, ratios = [], []
    for partition in shared.partitions[1:]:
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


def _public_budgets(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    shared = context.once(CappedRows)
    variants = (
        ({"model": model, "budget": budget}, movements(*shared.against_baseline(model, budget)))
        for model, budget in shared.enrolled
    )
    is_everyone = table["attribute"] == EVERYONE
    places = left_join(table, table[is_everyone], ["model", "budget"])["enrolled"]
    return with_headcounts(context, table, shared.rows, variants).assign(
        baseline=shared.settings.models[0],
        places=places,
        # A share of nearly all the places would give away the few that are left.
        leaves_enough_places=rounding.passes_suppression(places - table["enrolled"]) | is_everyone,
    )


def _public_enrolment(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    direction = np.sign(table["gap"]).where(table["significant"], 0)
    return _public_budgets(context, table.assign(budget=context.once(CappedRows).settings.top, direction=direction))


def _public_concentration(context: AuditContext, _: pd.DataFrame) -> pd.DataFrame:
    shared, rows, people = context.once(CappedRows), [], []
    table = _concentration(shared)
    for row in Concentration.read(table):
        nonzero = np.nan_to_num(shared.column(row.measure)) != 0
        enrolled = shared.enrolled[row.model, shared.settings.top]
        rows.append(nonzero.sum())
        people.append(min(shared.everyone.persons(nonzero & side)[0] for side in (enrolled, ~enrolled)))
    return table.assign(nonzero_rows=rows, fewest_people=people)


def _public_displacement(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    shared, variants = context.once(CappedRows), []
    sickest = shared.column(shared.settings.need) >= table["sickest_from"].iloc[0]
    for model in shared.settings.models[1:]:
        masks = movements(*shared.against_baseline(model, shared.settings.top), event=sickest)
        variants.append(({"model": model}, masks | {"not_lost": ~masks["lost"], "not_gained": ~masks["gained"]}))
    table = with_headcounts(context, table, shared.rows, variants)
    return table.assign(all_sickest_people=shared.everyone.persons(sickest)[0])


def _public_means(context: AuditContext, _: pd.DataFrame) -> pd.DataFrame:
    shared, variants = context.once(CappedRows), []
    for model, measure, level in shared.matchings():
        bins, limits = quantile_bins(level, shared.weights, CURVE_BINS), shared.off_the_limits(measure)
        for code in range(CURVE_BINS):
            masks = {name: mask & (bins == code) for name, mask in limits.items()} | {"elsewhere": bins != code}
            variants.append(({"model": model, "measure": measure, "bin": code}, masks))
    table = with_headcounts(context, _matched(shared)[0], shared.rows, variants)
    # A level is a mean too, so it is rounded as one before it is cut to two figures.
    level, unit = table["level"], shared.unit(shared.settings.need)
    level = headcounts(context).rounder.coarse(level, level, level, rows=table["n"], shown=True, influence=unit)[0]
    return table.assign(level=level, unit=table["measure"].map({name: shared.unit(name) for name in shared.measures}))


def _public_ratios(context: AuditContext, _: pd.DataFrame) -> pd.DataFrame:
    shared = context.once(CappedRows)
    table = _matched(shared)[1]
    variants = [({"measure": name}, shared.off_the_limits(name)) for name in shared.measures]
    own = with_headcounts(context, table, shared.rows, variants)
    reference = with_headcounts(context, table.assign(group=references(context, table)), shared.rows, variants)
    return own.assign(
        reference_people=np.minimum(reference["above_people"], reference["below_people"]),
        fewer_rows=np.minimum(own["above_rows"], reference["above_rows"]),
    )


AUDIT = Audit(
    "Comparing labels",
    (Enrolment, BudgetEnrolment, Concentration, Displacement, MatchedMean, MatchedRatio),
    run,
    for_public={
        Enrolment: _public_enrolment,
        BudgetEnrolment: _public_budgets,
        Concentration: _public_concentration,
        Displacement: _public_displacement,
        MatchedMean: _public_means,
        MatchedRatio: _public_ratios,
    },
)
