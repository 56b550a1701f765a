"""The figures that are followed through time: the models' inputs, their scores and their results.

Scores and results come from held-out rows only, with the same cut for a flag in every period. Inputs come from
training rows too, since an input is not flattered by being learnt from.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import breakdowns
from generator.audits.common.context import AuditContext
from generator.audits.common.headcounts import confusion_cells
from generator.audits.common.person_draws import at_most
from generator.audits.common.subgroups import Block, sample_of
from generator.audits.drift.periods import Calendar
from generator.audits.drift.series import MeanSeries, Monitor, SeriesKey, Tolerance
from generator.audits.drift.tables import InputMeasure, Unit
from generator.cohort.cohort import Attribute
from generator.models.inputs import Input
from generator.models.model import Model
from generator.stats.gaps import AUROC_MARGIN
from generator.stats.intervals import difference, divide
from generator.stats.measures import Measures, Sample
from generator.stats.ranking import auroc_influence
from generator.stats.shifts import auroc_shift, gap_shift, mean_shift
from generator.stats.sorting import distinct
from generator.study.audit_settings import Materiality
from generator.values import cell_text

# With this many rows, chance is far smaller than any change in an input that matters.
MOST_ROWS = 100_000
MOST_LEVELS = 10
NEW_SHARE = 0.01
TAIL, FEWEST_IN_TAIL = 0.005, 13


def input_blocks(context: AuditContext, calendar: Calendar, sites: Attribute | None) -> Iterator[Block]:
    """Yields the series of every input. One that several models share is listed under the first of them."""
    rows = at_most(MOST_ROWS, calendar.codes >= 0, context.cohort)
    monitors = [Monitor(part, calendar, rows, calendar.input_reference) for part in breakdowns(context, rows, sites)]
    in_reference, seen = calendar.input_reference[calendar.codes[rows]], {context.study.data.time}
    for model in context.models.values():
        for feature in model.inputs:
            if feature.name not in seen:
                seen.add(feature.name)
                for series in _input_series(model, feature, rows, in_reference, context.study.materiality):
                    yield from map(series.block, monitors)


def _input_series(
    model: Model, feature: Input, rows: np.ndarray, in_reference: np.ndarray, materiality: Materiality
) -> Iterator[MeanSeries]:
    def key(measure: InputMeasure, level: str = "") -> SeriesKey:
        return SeriesKey(model.name, feature.name, measure.value, level)

    column, people = model.cohort.table[feature.name][rows], model.cohort.people[rows]
    known, points = column.notna().to_numpy(), Tolerance(Unit.SHARE, materiality.points)
    codes, levels = pd.factorize(column, sort=True)
    if feature.categories is None and len(levels) > 2:
        values, weights = _winsorised(column.to_numpy(float), known, people), model.cohort.weights[rows]
        distances = np.abs(values - np.median(values[known]))
        yield MeanSeries.of_number(key(InputMeasure.MEAN), values, known, in_reference, weights)
        yield MeanSeries.of_number(key(InputMeasure.SPREAD), distances, known, in_reference, weights)
    elif len(levels):
        commonest = np.argsort(-np.bincount(codes[known]), kind="stable")[:MOST_LEVELS]
        # Of two shares, either one says it all.
        for code in commonest[1:] if len(levels) == 2 else commonest:
            level = cell_text(levels.tolist()[code])
            yield MeanSeries(key(InputMeasure.SHARE, level), (codes == code) * 1.0, known, points)
        # A column of many codes always has unseen ones. So within the reference, new means that nobody else has it.
        earlier = known & in_reference
        holders = distinct(people[earlier].astype(np.int64) * len(levels) + codes[earlier])
        is_new = known & (np.bincount(holders % len(levels), minlength=len(levels))[codes] <= in_reference)
        if (is_new & ~in_reference).any():
            yield MeanSeries(key(InputMeasure.NEW), is_new * 1.0, known, Tolerance(Unit.SHARE, NEW_SHARE))
    if not known.all():
        yield MeanSeries(key(InputMeasure.MISSING), ~known * 1.0, np.ones_like(known), points)


def _winsorised(values: np.ndarray, known: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Pulls in the most extreme people's values, so that a typing error is neither a shift nor on show."""
    by_person = pd.Series(values[known]).groupby(people[known], observed=True)
    place = min(max(int(TAIL * by_person.ngroups), FEWEST_IN_TAIL - 1), (by_person.ngroups - 1) // 2)
    low, high = np.sort(by_person.min())[place], np.sort(by_person.max())[-1 - place]
    return np.where(known, np.clip(values, low, high), 0)


def result_blocks(context: AuditContext, calendar: Calendar, sites: Attribute | None) -> Iterator[Block]:
    """Yields the series of every model's scores and results. An outcome's rate is listed under its first model."""
    materiality, outcomes = context.study.materiality, set()
    held_out = context.cohort.held_out & (calendar.codes >= 0)
    for model in map(calendar.by_period, context.models.values()):
        if np.isnan(model.scores[held_out]).all():
            continue
        of_scores = list(_score_series(model, held_out, calendar, materiality))
        for part in breakdowns(context, held_out, sites):
            monitor = Monitor(part, calendar, held_out, calendar.result_reference)
            yield from (series.block(monitor) for series in of_scores)
        rows = model.evaluated & calendar.settled(model)
        if rows.any() and not context.cohort.only_unflagged:
            sample, is_first = sample_of(model, rows), model.settings.outcome not in outcomes
            outcomes.add(model.settings.outcome)
            for part in breakdowns(context, rows, sites, model.outcome):
                monitor = Monitor(part, calendar, rows, calendar.result_reference)
                yield from _outcome_blocks(model.name, sample, monitor, materiality, with_outcome_rate=is_first)


def _score_series(model: Model, rows: np.ndarray, calendar: Calendar, materiality: Materiality) -> Iterator[MeanSeries]:
    scored, weights = ~np.isnan(model.scores[rows]), model.cohort.weights[rows]
    scores, in_reference = np.nan_to_num(model.scores[rows]), calendar.result_reference[calendar.codes[rows]]
    series = MeanSeries.of_number(_key(model.name, "mean_risk"), scores, scored, in_reference, weights)
    if not model.probabilities:
        assert series.ranks is not None
        series = MeanSeries.of_number(_key(model.name, "score_percentile"), series.ranks, scored, in_reference, weights)
    yield series
    yield MeanSeries(_key(model.name, "flag_rate"), model.flagged[rows] * 1.0, scored, tolerance(materiality))
    if not scored.all():
        points = Tolerance(Unit.SHARE, materiality.points)
        yield MeanSeries(_key(model.name, "unscored"), ~scored * 1.0, np.ones_like(scored), points)


def _outcome_blocks(
    model: str, sample: Sample, monitor: Monitor, materiality: Materiality, *, with_outcome_rate: bool
) -> Iterator[Block]:
    now, then, timeline = Measures(sample, monitor.now), Measures(sample, monitor.then), monitor.timeline
    event, everyone = sample.outcome == 1, np.ones(len(sample.outcome), dtype=bool)
    by_outcome, by_flag = (event, ~event), confusion_cells(event, sample.flagged == 1).values()

    def block(metric: str, z: np.ndarray) -> Block:
        reference = monitor.each_period(then[metric].value)
        return monitor.block(_key(model, metric), now[metric], reference, z, tolerance(materiality, metric))

    if with_outcome_rate:
        yield block("prevalence", mean_shift(timeline, sample.outcome, 1.0)) | monitor.counts(everyone, *by_outcome)
    counts = monitor.counts(everyone, *(by_flag if sample.has_few_scores else by_outcome), rests_on=by_outcome)
    if sample.probabilities:
        # One curve serves all periods, so that a model that was always off does not seem to drift.
        excess = sample.outcome - sample.curve
        cells, means = now.cells, now.cells.average(excess)
        pooled = monitor.pooled_test(
            means,
            divide(now["prevalence"].size, excess.var()),
            (excess - cells.spread(means)) * cells.spread(divide(1.0, cells.total())),
            lambda stages: mean_shift(stages, excess, 1.0),
        )
        yield block("observed_to_expected", mean_shift(timeline, excess, 1.0)) | counts | pooled
    cases, others = now["sensitivity"].size, now["false_positive_rate"].size
    pooled = monitor.pooled_test(
        now["auroc"].value,
        # This is the Mann-Whitney variance of a useless score, which a thin period cannot understate by chance.
        divide(12 * cases * others, cases + others),
        auroc_influence(now.ranking, sample.outcome)[1],
        lambda stages: auroc_shift(stages, Measures(sample, stages.periods), Measures(sample, stages.reference)),
    )
    yield block("auroc", auroc_shift(timeline, now, then)) | counts | pooled
    for metric, among in {"sensitivity": event, "false_positive_rate": ~event}.items():
        counts = monitor.counts(among, *by_flag)
        rates = block(metric, mean_shift(timeline, sample.flagged, among * 1.0))
        yield rates | counts
        if (reference := monitor.part.reference) is not None:
            # Each entry's partner is that of the reference group in the same period.
            partner = np.tile(reference * len(monitor.places) + monitor.places, timeline.scopes)
            gap, before = difference(now[metric], now[metric][partner]), rates["reference"]
            z, points = (
                gap_shift(timeline, now[metric], then[metric], reference),
                Tolerance(Unit.SHARE, materiality.points),
            )
            gaps = monitor.block(_key(model, f"{metric}_gap"), gap, before - before[partner], z, points)
            gaps |= {name: np.minimum(own, own[partner]) for name, own in counts.items()} | {"n": counts["n"]}
            yield {name: values[partner != np.arange(len(partner))] for name, values in gaps.items()}


def tolerance(materiality: Materiality, metric: str = "") -> Tolerance:
    """Returns the change that matters in a metric, which is that of a rate unless it has one of its own."""
    if metric == "auroc":
        return Tolerance(Unit.AUROC, AUROC_MARGIN)
    if metric == "observed_to_expected":
        return Tolerance(Unit.RATIO, ratio=materiality.ratio)
    return Tolerance(Unit.SHARE, materiality.points, materiality.ratio)


def _key(model: str, metric: str) -> SeriesKey:
    return SeriesKey(model, metric, metric)
