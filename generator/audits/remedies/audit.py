"""The audit of remedies lists them, judges them, advises on each target, and chooses a threshold.

What may be advised depends on the conclusion:

- Wrong risks for everyone or at a site: recalibration, overall or by site, if it halves the error and leaves it within
  `materiality.ratio`.
- Wrong risks for a group, if that is a problem: any remedy that does so and leaves the attribute's groups no worse.
- Ranks that run too low, or a label that costs a group places: any remedy that finds more of its cases. For a site,
  only recalibration by site. Ranks that run too high: one that finds more cases in all.
- Reliance on an attribute: none. Its next step says who would lose by dropping the input.

A group is worse off if the interval of its change in sensitivity lies below zero, and may be if the estimate falls by
`materiality.points`. The advice names both kinds, and any other group of which it is shown to flag fewer.
"""

from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import confusion_cells, headcounts
from generator.audits.common.selection import references
from generator.audits.common.subgroups import Block, tabulate
from generator.audits.remedies.evaluation import NO_CHANGE, Evaluation, best_remedy, standards
from generator.audits.remedies.experiment import Experiment, Remedy, standing_experiments
from generator.audits.remedies.fitting import other_label, protected_inputs, try_remedies
from generator.audits.remedies.tables import (
    RemedyAdvice,
    RemedyMeasure,
    RemedyMove,
    RemedyName,
    RemedyRow,
    Standard,
    ThresholdChoice,
)
from generator.core.conclusions import Conclusion
from generator.core.metrics import METRICS
from generator.core.outcomes import Outcome
from generator.core.tables import GROUP_KEYS, left_join
from generator.stats.grouped_rows import GroupedRows
from generator.stats.postprocessing import choose_threshold
from generator.stats.sorting import distinct


def run(context: AuditContext) -> list[pd.DataFrame]:
    listed, moves, measures, advice, choices = [], [], [], [], []
    for experiment, results in context.once(try_remedies):
        listed += [_listing(experiment, name, result) for name, result in results.items()]
        remedies = {name: result for name, result in results.items() if isinstance(result, Remedy)}
        if choice := _threshold_choice(experiment):
            choices.append(choice[0])
            remedies[RemedyName.NEW_THRESHOLD] = choice[1]
        for standard, outcome in standards(experiment).items():
            own_moves, own_measures, own_advice = _evaluate(experiment, remedies, standard, outcome)
            moves += own_moves
            measures += own_measures
            advice += own_advice
    tables = [pd.DataFrame(listed), tabulate(moves), tabulate(measures)]
    return [*tables, RemedyAdvice.frame(advice), ThresholdChoice.frame(choices)]


def _evaluate(
    experiment: Experiment, remedies: dict[str, Remedy], standard: Standard, outcome: Outcome
) -> tuple[list[Block], list[Block], list[dict[str, str]]]:
    """Returns the moves, measures and advice by one reference standard.

    A remedy that may be advised is also judged in every other attribute and at every site, to find all who lose by it.
    """
    evaluation = Evaluation(experiment, standard, outcome, curves={})
    moves = [block for item in remedies.items() for block in evaluation.moves(*item)]
    measures = [block for item in remedies.items() for block in evaluation.measures(*item)]
    targets = [target for target in experiment.targets if target.standard == standard]
    if not targets:
        return moves, measures, []
    elsewhere, advice = Evaluation(experiment, standard, outcome, evaluation.curves, elsewhere=True), []
    candidates = {name: remedy for name, remedy in remedies.items() if name != RemedyName.NEW_THRESHOLD}

    @cache
    def measures_elsewhere(name: str) -> list[Block]:
        return elsewhere.measures(name, remedies[name]) if name in remedies else []

    for target in targets:
        measured = tabulate([*measures, *measures_elsewhere(NO_CHANGE), *measures_elsewhere(target.only)])
        best = best_remedy(target, measured, candidates, experiment.context.study.materiality)
        advice.append(asdict(target) | evaluation.labels | {"remedy": str(best)})
    if advised := [name for name in candidates if any(row["remedy"] == name for row in advice)]:
        for name in (NO_CHANGE, *advised):
            moves += elsewhere.moves(name, remedies[name])
            measures += measures_elsewhere(name)
    return moves, measures, advice


def _listing(experiment: Experiment, name: str, result: Remedy | CannotRun) -> dict[str, Any]:
    study, model, remedy = experiment.context.study, experiment.model, result if isinstance(result, Remedy) else None
    dropped = protected_inputs(model, study) if name == RemedyName.WITHOUT_INPUTS else []
    return {
        "model": model.name,
        "by": experiment.attribute.name,
        "remedy": name,
        "tried": remedy is not None,
        "needs_attribute": bool(remedy and remedy.needs_attribute),
        "by_lottery": bool(remedy and remedy.by_lottery),
        "pooled_sites": remedy.pooled_sites if remedy else 0,
        "without": "; ".join(map(study.column_label, dropped)),
        "label": other_label(model, study)[0] if name == RemedyName.OTHER_LABEL else "",
        "reason": result.reason if isinstance(result, CannotRun) else "",
        "setting": result.setting if isinstance(result, CannotRun) else "",
    }


def _threshold_choice(experiment: Experiment) -> tuple[dict[str, Any], Remedy] | None:
    """Returns the choice on all held-out rows, which is the one to adopt, and the search cross-fitted, to judge it."""
    model, aims, compared = experiment.model, experiment.context.study.remedies, experiment.groups_with_min_events
    if compared.sum() < 2:
        return None
    samples = experiment.samples(model.scores, experiment.attribute.codes, by_code=False)
    choice, *by_fold = (choose_threshold(*own, compared, aims.sensitivity, aims.false_positive_gap) for own in samples)
    if np.isnan(choice.threshold):
        return None
    confusion = confusion_cells(model.outcome.event, model.scores >= choice.threshold).values()
    flagged = model.scores >= np.array([found.threshold for found in by_fold])[experiment.folds]
    others = model.evaluated & model.outcome.no_event
    cells = GroupedRows(experiment.attribute.codes[others], len(compared), model.outcome.weights[others])
    gap = np.ptp(cells.average(flagged[others])[compared])
    row = asdict(choice) | {
        "model": model.name,
        "by": experiment.attribute.name,
        "threshold": model.on_own_scale(choice.threshold),
        "tried_gap": gap,
        "gap_held": gap <= aims.false_positive_gap,
        "fewest_people": min(len(distinct(model.cohort.people[model.evaluated & cell])) for cell in confusion),
    }
    return row, Remedy(flagged, pooled=~compared)


def _with_standing(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """Marks the experiments that run whatever is found, which therefore give away no finding."""
    standing = [(table["model"] == model) & (table["by"] == by) for model, by in standing_experiments(context.study)]
    return table.assign(is_standing=np.any(standing, axis=0))


def _public_listing(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    return _with_standing(context, table).assign(no_pooled_sites=table["pooled_sites"] == 0)


def _public_measures(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    moves = headcounts(context).rounder.borderline(context[RemedyMove])
    counts = left_join(table, moves, [*GROUP_KEYS, "by", "yardstick", "remedy"])
    metric, cases, others = table["metric"], counts["cases"], counts["n"] - counts["cases"]
    of_all, is_rate = metric == "flag_rate", metric.isin([name for name in METRICS if METRICS[name].is_rate])
    rows = np.select([of_all, metric == "sensitivity", is_rate], [counts["n"], cases, others], np.fmin(cases, others))
    moved = [np.where(of_all, counts[f"{way}_people"], counts[f"cases_{way}_people"]) for way in ("gained", "lost")]
    return _with_standing(context, table).assign(
        rows=rows,
        n_people=counts["n_people"],
        fewest_people=np.where(of_all, counts["flagged_people"], counts["found_people"]),
        most_moved_people=np.maximum(*moved),
        fewest_moved_people=np.minimum(*moved),
        is_rate=is_rate,
        is_baseline=table["remedy"] == NO_CHANGE,
        reference=references(context, table),
    )


AUDIT = Audit(
    "Trying remedies",
    (RemedyRow, RemedyMove, RemedyMeasure, RemedyAdvice, ThresholdChoice),
    run,
    needs=(Conclusion,),
    page="remedies",
    for_public={
        RemedyRow: _public_listing,
        RemedyMove: _with_standing,
        RemedyMeasure: _public_measures,
        ThresholdChoice: _with_standing,
    },
    flagged_outcomes=True,
)
