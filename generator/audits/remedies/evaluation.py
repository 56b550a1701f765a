"""What a remedy changes in each group, against the model as it is on the same rows, and which remedy works best."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.selection import PARTS, movements
from generator.audits.common.subgroups import Block, Partition, partitions
from generator.audits.remedies.experiment import Experiment, Remedy, Target
from generator.audits.remedies.fitting import other_label
from generator.audits.remedies.tables import RULES_BY_GROUP, RemedyName, Standard
from generator.cohort.outcomes import top_cut
from generator.core.conclusions import Direction, Kind
from generator.core.decisions import ALPHA
from generator.core.outcomes import Outcome
from generator.core.tables import EVERYONE
from generator.stats.calibration import calibrated_risk, calibration_slope, log_odds, observed_to_expected
from generator.stats.contrasts import paired_difference
from generator.stats.intervals import Z95, Estimate, difference, divide
from generator.stats.significance import holm, two_sided
from generator.study.audit_settings import Materiality

NO_CHANGE = RemedyName.NO_CHANGE.value
# The name that `remedy_moves` gives to each count in PARTS, where it is another.
COLUMNS = {"chosen": "flagged", "cases_chosen": "found"}


def standards(experiment: Experiment) -> dict[Standard, Outcome]:
    """Returns each outcome by which remedies are judged. A model's own label cannot show that another is better."""
    study, cohort, model = experiment.context.study, experiment.context.cohort, experiment.model
    outcomes = {Standard.OWN: model.outcome}
    if study.label_choice and model.name in study.label_choice.models:
        need = cohort.table[study.label_choice.need].to_numpy(float)
        if (known := model.scored & ~np.isnan(need)).any():
            sickest = need >= top_cut(need[known], cohort.weights[known], study.label_choice.top)
            outcomes[Standard.NEED] = Outcome(np.where(known, sickest, np.nan), cohort.weights)
    label, partner = other_label(model, study)
    if label and not partner:
        outcomes[Standard.OTHER] = cohort.outcomes[label]
    return {name: outcome for name, outcome in outcomes.items() if (model.scored & outcome.known).any()}


class Evaluation:
    """An evaluation judges remedies against one reference standard.

    It divides patients by the experiment's attribute or, `elsewhere`, by the study's other attributes and by site.
    `curves` keeps each remedy's calibration curve, which both ways share.
    """

    def __init__(
        self,
        experiment: Experiment,
        standard: Standard,
        outcome: Outcome,
        curves: dict[str, np.ndarray],
        elsewhere: bool = False,
    ) -> None:
        context, model, by = experiment.context, experiment.model, experiment.attribute.name
        self.experiment, self.standard, self.rows = experiment, standard, model.scored & outcome.known
        self.event, self.weights = outcome.event[self.rows], outcome.weights[self.rows]
        self.before, self.curves = model.flagged[self.rows], curves
        self.labels = {"by": by, "yardstick": standard.value}
        cohort = context.cohort
        if elsewhere:
            sites = context.once(sites_of)
            attributes = cohort.attributes | ({sites.name: sites} if sites else {})
            cohort = replace(cohort, attributes={name: own for name, own in attributes.items() if name != by})
        divided, kept = partial(partitions, cohort, only="" if elsewhere else by), slice(1 if elsewhere else 0, None)
        self.partitions = list(divided(self.rows, outcome=outcome))[kept]
        # A flag rate needs no outcome, so censored rows count in it.
        self.scored = model.scored & (outcome.known | outcome.censored)
        scored = divided(self.scored) if outcome.censored.any() else self.partitions
        self.scored_cells = {part.name: part.cells for part in scored}
        self.among = {"sensitivity": self.event, "false_positive_rate": ~self.event}
        self.cells = {
            (part.name, rate): part.cells.of(rows) for part in self.partitions for rate, rows in self.among.items()
        }

    def moves(self, name: str, remedy: Remedy) -> list[Block]:
        """Returns the remedy's rows of `remedy_moves`."""
        masks, blocks = movements(remedy.flagged[self.rows], self.before, self.event), []
        for partition in self.partitions:
            cells, counts, people = partition.cells, {}, {}
            for count, parts in PARTS.items():
                column = COLUMNS.get(count, count)
                counts[column] = cells.rows(masks[count])
                people[f"{column}_people"] = np.min([cells.persons(masks[part]) for part in parts], axis=0)
            pooled = remedy.pooled if remedy.pooled is not None and partition.name == self.labels["by"] else False
            blocks.append(self._block(partition, name, **counts, pooled=pooled, **people))
        return blocks

    def measures(self, name: str, remedy: Remedy) -> list[Block]:
        """Returns the remedy's rows of `remedy_measures`."""
        after, outcome, blocks = remedy.flagged[self.rows], self.event.astype(float), []
        risk = None
        if remedy.risk is not None and remedy.own_outcome and self.standard == Standard.OWN:
            risk = remedy.risk[self.rows]
            if name not in self.curves:
                self.curves[name] = calibrated_risk(risk, outcome, self.weights, probabilities=True)
        for partition in self.partitions:
            cells, flags = self.scored_cells[partition.name], remedy.flagged[self.scored]
            change = paired_difference(cells, flags, self.experiment.model.flagged[self.scored])[0]
            figures = {"flag_rate": (cells.rate(flags), change)}
            for metric, among in self.among.items():
                rate = partition.cells.rate(after, among)
                pairs = self.cells[partition.name, metric], after.compress(among), self.before.compress(among)
                figures[metric] = rate, paired_difference(*pairs)[0] if among.any() else rate
            if risk is not None:
                ratio = observed_to_expected(partition.cells, outcome, risk, self.curves[name])
                no_change = ratio.where(np.zeros(partition.cells.count, dtype=bool))
                figures["observed_to_expected"] = ratio, no_change
                if any(target.metric == "calibration_slope" for target in self.experiment.targets):
                    slope = calibration_slope(partition.cells, outcome, log_odds(risk))
                    figures["calibration_slope"] = slope, no_change
            blocks += [self._measure(partition, name, metric, *own) for metric, own in figures.items()]
        return blocks

    def _measure(self, partition: Partition, name: str, metric: str, estimate: Estimate, change: Estimate) -> Block:
        references = np.full(partition.cells.count, partition.reference)
        others = np.arange(partition.cells.count) != references
        gap, gap_change = (difference(part, part[references]).where(others) for part in (estimate, change))
        before, direction = gap.value - gap_change.value, (change.low > 0) * 1 - (change.high < 0)
        closes = (np.abs(gap.value) < np.abs(before)) & ((gap_change.low > 0) | (gap_change.high < 0))
        # The side that moves most decides whether a gap closes by a gain or by a loss. A false alarm is a loss.
        moved = change.value + change.value[references]
        by_loss = moved > 0 if metric == "false_positive_rate" else moved < 0
        return self._block(
            partition,
            name,
            metric=metric,
            **estimate.columns(),
            **change.columns("change", "change_"),
            direction=direction,
            may_fall=(direction == 0) & (change.value <= -self.experiment.context.study.materiality.points),
            **gap.columns("gap", "gap_"),
            **gap_change.columns("gap_change", "gap_change_"),
            narrows=closes & ~by_loss,
            levels_down=closes & by_loss,
        )

    def _block(self, partition: Partition, remedy: str, **columns: object) -> Block:
        return partition.block(self.experiment.model.name, **self.labels, remedy=str(remedy), **columns)


def best_remedy(target: Target, measured: pd.DataFrame, remedies: dict[str, Remedy], margins: Materiality) -> str:
    """Returns the remedy that works best in `measured`, one experiment's measures by one standard, or "" if none works.

    Of the remedies that work, one that does not need the attribute is preferred, then one with no rule for each
    group, then one with no lottery, then the one that finds the most cases.
    """
    if target.kind == Kind.RELIANCE:
        blind = remedies.get(RemedyName.WITHOUT_INPUTS)
        return RemedyName.WITHOUT_INPUTS if blind and not blind.needs_attribute else ""
    names = [name for name in remedies if name == NO_CHANGE or target.only in ("", name)]
    measured = measured[measured["remedy"].isin(names) & (measured["metric"].isin([target.metric, "sensitivity"]))]

    def rows(attribute: str, group: str, metric: str) -> pd.DataFrame:
        chosen = (measured["attribute"] == attribute) & (measured["group"] == group) & (measured["metric"] == metric)
        return measured[chosen].set_index("remedy")

    own, found = rows(target.attribute, target.group, target.metric), rows(EVERYONE, EVERYONE, "sensitivity")
    if NO_CHANGE not in own.index:
        return ""
    if target.metric == "sensitivity":
        # Where a group's ranks run too high, it is the others who stand to gain.
        working = _finding_more(found if target.direction == Direction.TOO_HIGH else own, found)
    else:
        whole = 1 if target.attribute == EVERYONE else rows(EVERYONE, EVERYONE, target.metric)["estimate"]
        siblings = measured[(measured["attribute"] == target.attribute) & (measured["metric"] == target.metric)]
        working = _putting_right(own["estimate"] / whole, margins).intersection(_no_worse(siblings))

    def drawbacks(name: str) -> tuple[bool, bool, bool, float]:
        remedy = remedies[name]
        return remedy.needs_attribute, name in RULES_BY_GROUP, remedy.by_lottery, -found["estimate"][name]

    return min(working, key=drawbacks, default="")


def _finding_more(own: pd.DataFrame, everyone: pd.DataFrame) -> pd.Index:
    """Returns the remedies shown to find more of these cases, by half as much as any does, and not fewer in all.

    A gap that closes because others lose counts for nothing. The test is adjusted over the remedies tried.
    """
    gain = own["change"].drop(NO_CHANGE)
    p = two_sided(divide(Z95 * gain.to_numpy(), (gain - own["change_low"][gain.index]).to_numpy()))
    gain = gain[(holm(p) < ALPHA) & (gain > 0) & (everyone["direction"][gain.index] >= 0)]
    return gain.index[gain >= gain.max() / 2]


def _putting_right(ratios: pd.Series, margins: Materiality) -> pd.Index:
    """Returns the remedies that at least halve the error in the risks, and leave it too small to matter."""
    left = np.log(ratios.where(ratios > 0)).abs() / np.log(margins.ratio)
    return left.index[(left < 1) & (left <= left[NO_CHANGE] / 2) & (left.index != NO_CHANGE)]


def _no_worse(ratios: pd.DataFrame) -> pd.Index:
    """Returns the remedies that do not mend one group's risks by spoiling others'. Errors count by their precision."""
    logs = np.log(ratios[["estimate", "low", "high"]].where(lambda figures: figures > 0))
    errors = ((logs["estimate"] / (logs["high"] - logs["low"])) ** 2).groupby(ratios["remedy"], observed=True).sum()
    return errors.index[errors <= errors[NO_CHANGE]]
