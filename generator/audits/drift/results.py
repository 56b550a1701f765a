"""Tracks of what comes out of the models, on held-out rows only. The flag's cut is the same in every period."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from generator.audits.common.breakdowns import breakdowns, corners
from generator.audits.common.context import AuditContext
from generator.audits.common.subgroups import Block, sample_of
from generator.audits.drift.inputs import Track, number_track
from generator.audits.drift.periods import Calendar
from generator.audits.drift.tracks import Basis, Name, Watch, Yardstick
from generator.cohort.cohort import Attribute
from generator.models.model import Model
from generator.stats.gaps import AUROC_MARGIN
from generator.stats.intervals import Estimate, difference, divide
from generator.stats.measures import Measures, Sample
from generator.stats.ranking import auroc_influence
from generator.stats.shifts import Timeline, auroc_shift, gap_shift, mean_shift
from generator.study.schema import Materiality


def result_tracks(context: AuditContext, calendar: Calendar, sites: Attribute | None) -> Iterator[Block]:
    cohort, materiality, outcomes = context.cohort, context.study.materiality, set()

    def watches(rows: np.ndarray) -> list[Watch]:
        return [Watch(part, calendar, rows, calendar.result_reference) for part in breakdowns(context, rows, sites)]

    for model in context.models.values():
        held_out = cohort.held_out & (calendar.codes >= 0)
        if not (held_out & ~np.isnan(model.scores)).any():
            continue
        tracks = list(_score_tracks(model, held_out, calendar, materiality))
        yield from (track.block(watch) for watch in watches(held_out) for track in tracks)
        rows = model.evaluated & calendar.settled(model)
        if rows.any():
            sample = sample_of(model, rows)
            for watch in watches(rows):
                yield from _outcome_blocks(
                    model.name, sample, watch, materiality, model.settings.outcome not in outcomes
                )
            outcomes.add(model.settings.outcome)


def _score_tracks(model: Model, rows: np.ndarray, calendar: Calendar, materiality: Materiality) -> Iterator[Track]:
    scored, weights = ~np.isnan(model.scores[rows]), model.cohort.weights[rows]
    scores, in_reference = np.nan_to_num(model.scores[rows]), calendar.result_reference[calendar.codes[rows]]
    measure = "mean_risk" if model.probabilities else "score_percentile"
    track = number_track(_name(model.name, measure), scores, scored, in_reference, weights)
    if not model.probabilities:
        assert track.ranks is not None
        track = number_track(track.name, track.ranks, scored, in_reference, weights)
    yield track
    yield Track(_name(model.name, "flag_rate"), model.flagged[rows] * 1.0, scored, _for_rates(materiality))
    if not scored.all():
        everyone = np.ones(len(scored), dtype=bool)
        yield Track(_name(model.name, "unscored"), ~scored * 1.0, everyone, Yardstick("share", materiality.points))


def _outcome_blocks(
    model: str, sample: Sample, watch: Watch, materiality: Materiality, with_outcome_rate: bool
) -> Iterator[Block]:
    now, then = watch.both(lambda cells: Measures(sample, cells))
    timeline, event, everyone = watch.timeline, sample.outcome == 1, np.ones(len(sample.outcome), dtype=bool)
    table, yardsticks = corners(event, sample.flagged == 1), accuracy_yardsticks(materiality)

    def block(metric: str, z: np.ndarray, basis: Basis, yardstick: Yardstick) -> Block:
        return watch.block(_name(model, metric), (now[metric], then[metric]), z, basis, yardstick)

    by_outcome = watch.basis(everyone, event, ~event)
    if with_outcome_rate:
        yield block("prevalence", mean_shift(timeline, sample.outcome, 1.0), by_outcome, _for_rates(materiality))
    by_score = watch.basis(everyone, *table) if sample.has_few_scores else by_outcome
    by_score = replace(by_score, rests_on=watch.both(lambda cells: np.minimum(cells.rows(event), cells.rows(~event))))
    if sample.probabilities:
        # Against one curve for all periods, so that a model that was always off does not seem to drift.
        excess = sample.outcome - sample.curve
        cells, means = now.cells, now.cells.average(excess)
        pooled = watch.pooled(
            means,
            divide(now["prevalence"].size, excess.var()),
            (excess - cells.spread(means)) * cells.spread(divide(1.0, cells.total())),
            lambda stages: mean_shift(stages, excess, 1.0),
        )
        z = mean_shift(timeline, excess, 1.0)
        yield block("observed_to_expected", z, by_score, yardsticks["observed_to_expected"]) | pooled
    cases, others = now["sensitivity"].size, now["false_positive_rate"].size
    # The Mann-Whitney variance of a useless score, which a thin period cannot understate by chance.
    pooled = watch.pooled(
        now.auroc.value,
        divide(12 * cases * others, cases + others),
        auroc_influence(now.ranking, sample.outcome)[1],
        lambda stages: _auroc_shift(stages, Measures(sample, stages.periods), Measures(sample, stages.reference)),
    )
    yield block("auroc", _auroc_shift(timeline, now, then), by_score, yardsticks["auroc"]) | pooled
    for metric, among in {"sensitivity": event, "false_positive_rate": ~event}.items():
        basis = watch.basis(among, *table)
        yield block(metric, mean_shift(timeline, sample.flagged, among * 1.0), basis, _for_rates(materiality))
        if watch.part.reference is not None:
            yield _gaps(_name(model, f"{metric}_gap"), watch, (now[metric], then[metric]), basis, materiality)


def accuracy_yardsticks(materiality: Materiality) -> dict[str, Yardstick]:
    return {
        "observed_to_expected": Yardstick("ratio", ratio=materiality.ratio),
        "auroc": Yardstick("AUROC", AUROC_MARGIN),
    }


def _auroc_shift(timeline: Timeline, now: Measures, then: Measures) -> np.ndarray:
    events = [np.minimum(side["sensitivity"].size, side["false_positive_rate"].size) for side in (now, then)]
    return auroc_shift(timeline, now.auroc, then.auroc, *events)


def _gaps(name: Name, watch: Watch, rates: tuple[Estimate, Estimate], basis: Basis, materiality: Materiality) -> Block:
    """Each group's rate minus its reference group's."""
    reference, scopes = watch.part.reference, watch.timeline.scopes
    assert reference is not None
    partners = [np.tile(np.arange(len(rate.value)).reshape(scopes, -1)[reference], scopes) for rate in rates]
    now, then = (difference(rate, rate[partner]) for rate, partner in zip(rates, partners, strict=True))

    def smaller(counts: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return np.minimum(counts[0], counts[0][partners[0]]), np.minimum(counts[1], counts[1][partners[1]])

    z = gap_shift(watch.timeline, *rates, reference)
    basis = Basis(basis.n, smaller(basis.rests_on), smaller(basis.fewest_people))
    block = watch.block(name, (now, then), z, basis, Yardstick("share", materiality.points))
    others = partners[0] != np.arange(len(partners[0]))
    return {column: values[others] for column, values in block.items()}


def _name(model: str, metric: str) -> Name:
    return Name(model, metric, metric)


def _for_rates(materiality: Materiality) -> Yardstick:
    return Yardstick("share", materiality.points, materiality.ratio)
