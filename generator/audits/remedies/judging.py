"""What a remedy changes, group by group, against the unremedied model on the same rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.subgroups import Block, Partition, partitions
from generator.audits.remedies.concerns import Concern
from generator.audits.remedies.fitting import other_label
from generator.audits.remedies.trial import Remedy, Trial
from generator.cohort.outcomes import top_cut
from generator.core.conclusions import Kind
from generator.stats.calibration import calibrated_risk, calibration_slope, log_odds, observed_to_expected
from generator.stats.contrasts import paired_difference
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate, difference


@dataclass(frozen=True)
class Yardstick:
    """Who should have been found: by the model's "own" outcome, its "other" label, or the "need" of [label_choice]."""

    trial: Trial
    name: str
    outcome: np.ndarray
    # Whether it divides patients by the study's other attributes and by site, and not by the trial's attribute.
    elsewhere: bool = False

    @cached_property
    def rows(self) -> np.ndarray:
        return self.trial.model.evaluated & ~np.isnan(self.outcome)

    @cached_property
    def event(self) -> np.ndarray:
        return self.outcome[self.rows] == 1

    @cached_property
    def partitions(self) -> list[Partition]:
        context, own = self.trial.context, self.trial.attribute.name
        if not self.elsewhere:
            return list(partitions(context.cohort, self.rows, only=own))
        sites = context.once(sites_of)
        attributes = context.cohort.attributes | ({sites.name: sites} if sites else {})
        others = {name: attribute for name, attribute in attributes.items() if name != own}
        return list(partitions(replace(context.cohort, attributes=others), self.rows))[1:]

    @cached_property
    def denominators(self) -> dict[str, np.ndarray]:
        return {"flag_rate": self.event | True, "sensitivity": self.event, "false_positive_rate": ~self.event}

    @cached_property
    def denominator_cells(self) -> dict[tuple[str, str], GroupedRows]:
        """By partition and rate, the cells of its denominator's rows alone."""
        return {
            (part.name, metric): part.cells.of(among)
            for part in self.partitions
            for metric, among in self.denominators.items()
        }

    def keys(self, remedy: str) -> dict[str, str]:
        return {"by": self.trial.attribute.name, "yardstick": self.name, "remedy": remedy}


def yardsticks(trial: Trial) -> list[Yardstick]:
    """A model's own label cannot show that another label is better, so one that has another is judged twice."""
    study, cohort, model = trial.context.study, trial.context.cohort, trial.model
    found, (kind, name) = [Yardstick(trial, "own", model.outcome.values)], other_label(model, study)
    if study.label_choice and model.name in study.label_choice.models:
        need = cohort.table[study.label_choice.need].to_numpy(float)
        if (known := model.evaluated & ~np.isnan(need)).any():
            sickest = need >= top_cut(need[known], cohort.weights[known], study.label_choice.top)
            found.append(Yardstick(trial, "need", np.where(known, sickest, np.nan)))
    if kind == "outcome":
        found.append(Yardstick(trial, "other", cohort.outcomes[name].values))
    return [yardstick for yardstick in found if yardstick.rows.any()]


def yardstick_for(concern: Concern) -> str:
    """A model's own outcome cannot judge a remedy for its label."""
    return "need" if concern.kind == Kind.LABEL_CHOICE else "own"


def moves(yardstick: Yardstick, name: str, remedy: Remedy, partition: Partition) -> Block:
    """Counts of rows. Each NAME_people is the smallest count of people that NAME would let a reader work towards."""
    cells, event = partition.cells, yardstick.event
    before, after = yardstick.trial.model.flagged[yardstick.rows], remedy.flagged[yardstick.rows]
    ways = {"gained": (after & ~before, ~after & ~before), "lost": (before & ~after, before & after)}

    def fewest(*masks: np.ndarray) -> np.ndarray:
        return np.min([cells.persons(mask) for mask in masks], axis=0)

    columns = {"n": cells.rows(), "cases": cells.rows(event), "flagged": cells.rows(after)}
    people = {"n": cells.persons(), "cases": fewest(event, ~event), "flagged": fewest(after, ~after)}
    columns["found"] = cells.rows(event & after)
    people["found"] = fewest(*(side & flag for side in (event, ~event) for flag in (after, ~after)))
    for way, (moved, stayed) in ways.items():
        columns |= {way: cells.rows(moved), f"cases_{way}": cells.rows(moved & event)}
        people[way] = fewest(moved, stayed)
        people[f"cases_{way}"] = fewest(*(side & part for side in (event, ~event) for part in (moved, stayed)))
    is_own = partition.name == yardstick.trial.attribute.name
    pooled = remedy.pooled if remedy.pooled is not None and is_own else np.zeros(cells.count, dtype=bool)
    return partition.block(
        yardstick.trial.model.name,
        **yardstick.keys(name),
        **columns,
        pooled=pooled,
        **{f"{column}_people": count for column, count in people.items()},
    )


def measures(yardstick: Yardstick, name: str, remedy: Remedy) -> list[Block]:
    rows, event = yardstick.rows, yardstick.event
    before, after = yardstick.trial.model.flagged[rows], remedy.flagged[rows]
    risk = remedy.risk[rows] if remedy.risk is not None and remedy.own_outcome and yardstick.name == "own" else None
    if risk is not None:
        curve = calibrated_risk(risk, event * 1.0, yardstick.trial.context.cohort.weights[rows], probabilities=True)
    has_slopes = any(concern.metric == "calibration_slope" for concern in yardstick.trial.concerns)
    blocks = []
    for partition in yardstick.partitions:
        cells = partition.cells
        for metric, among in yardstick.denominators.items():
            own = yardstick.denominator_cells[partition.name, metric]
            rate = cells.rate(after * 1.0, among * 1.0)
            change = paired_difference(own, after.compress(among), before.compress(among))[0] if among.any() else rate
            blocks.append(_block(yardstick, name, partition, metric, rate, change))
        if risk is not None:
            ratios = {"observed_to_expected": observed_to_expected(cells, event * 1.0, risk, curve)}
            if has_slopes:
                ratios["calibration_slope"] = calibration_slope(cells, event * 1.0, log_odds(risk))
            for metric, ratio in ratios.items():
                no_change = ratio.where(np.zeros(cells.count, dtype=bool))
                blocks.append(_block(yardstick, name, partition, metric, ratio, no_change))
    return blocks


def _block(
    yardstick: Yardstick, name: str, partition: Partition, metric: str, estimate: Estimate, change: Estimate
) -> Block:
    references = np.full(partition.cells.count, partition.reference)
    others = np.arange(partition.cells.count) != references
    gap, gap_change = (difference(part, part[references]).where(others) for part in (estimate, change))
    before, direction = gap.value - gap_change.value, (change.low > 0) * 1 - (change.high < 0)
    closes = (np.abs(gap.value) < np.abs(before)) & ((gap_change.low > 0) | (gap_change.high < 0))
    # The side that moves most decides whether a gap closes by a gain or by a loss. A false alarm is a loss.
    moved = change.value + change.value[references]
    by_loss = moved > 0 if metric == "false_positive_rate" else moved < 0
    return partition.block(
        yardstick.trial.model.name,
        **yardstick.keys(name),
        metric=metric,
        **estimate.columns(),
        **change.columns("change", "change_"),
        direction=direction,
        may_fall=(direction == 0) & (change.value <= -yardstick.trial.context.study.materiality.points),
        **gap.columns("gap", "gap_"),
        **gap_change.columns("gap_change", "gap_change_"),
        narrows=closes & ~by_loss,
        levels_down=closes & by_loss,
    )
