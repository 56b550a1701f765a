"""The tables of remedies, and the choice of a threshold."""

from dataclasses import asdict, fields, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import Block, tabulate
from generator.audits.remedies import judging
from generator.audits.remedies.advice import best_remedy
from generator.audits.remedies.fitting import NO_CHANGE, other_label, protected_inputs, try_remedies
from generator.audits.remedies.trial import Remedy, Trial
from generator.core.tables import stack
from generator.dtypes import TEXT
from generator.stats.grouped_rows import GroupedRows
from generator.stats.sorting import distinct
from generator.stats.threshold_choice import Choice, choose_threshold

NEW_THRESHOLD = "threshold"
ADVICE_COLUMNS = ["model", "attribute", "group", "kind", "direction", "metric", "by", "yardstick", "remedy"]
CHOICE_COLUMNS = ["model", "by", *(field.name for field in fields(Choice)), "tried_gap", "gap_held", "fewest_people"]


def run(context: AuditContext) -> list[pd.DataFrame]:
    listed, moves, measures, advice, choices = [], [], [], [], []
    for trial, made in context.once(try_remedies):
        listed += [_listing(trial, name, remedy) for name, remedy in made.items()]
        judged = {name: remedy for name, remedy in made.items() if isinstance(remedy, Remedy)}
        if choice := _threshold_choice(trial):
            choices.append(choice[0])
            judged[NEW_THRESHOLD] = choice[1]
        for yardstick in judging.yardsticks(trial):
            own_moves, own_measures, own_advice = _judged(yardstick, judged)
            moves += own_moves
            measures.append(own_measures)
            advice += own_advice
    return [
        pd.DataFrame(listed),
        tabulate(moves),
        stack(measures),
        pd.DataFrame(advice, columns=ADVICE_COLUMNS, dtype=TEXT),
        pd.DataFrame(choices, columns=CHOICE_COLUMNS),
    ]


def _judged(
    yardstick: judging.Yardstick, judged: dict[str, Remedy]
) -> tuple[list[Block], pd.DataFrame, list[dict[str, str]]]:
    """The moves, measures and advice of one yardstick.

    A remedy that may be advised is also judged in every other attribute and at every site, to find all who lose by it.
    """
    trial, elsewhere = yardstick.trial, replace(yardstick, elsewhere=True)
    concerns = [concern for concern in trial.concerns if judging.yardstick_for(concern) == yardstick.name]
    remedies = {name: remedy for name, remedy in judged.items() if name != NEW_THRESHOLD}

    @cache
    def measures_elsewhere(name: str) -> list[Block]:
        return judging.measures(elsewhere, name, judged[name]) if name in judged else []

    blocks = [block for one in judged.items() for block in judging.measures(yardstick, *one)]
    advice = []
    for concern in concerns:
        measured = tabulate([*blocks, *measures_elsewhere(NO_CHANGE), *measures_elsewhere(concern.only)])
        best = best_remedy(concern, measured, remedies, trial.context.study.materiality)
        advice.append(asdict(concern) | yardstick.keys(best))
    advised = [name for name in remedies if any(row["remedy"] == name for row in advice)]
    widely = [NO_CHANGE, *advised] if advised else []
    moves = [judging.moves(yardstick, *one, part) for one in judged.items() for part in yardstick.partitions]
    moves += [judging.moves(elsewhere, name, judged[name], part) for name in widely for part in elsewhere.partitions]
    return moves, tabulate([*blocks, *(block for name in widely for block in measures_elsewhere(name))]), advice


def _listing(trial: Trial, name: str, made: Remedy | CannotRun) -> dict[str, Any]:
    study, remedy = trial.context.study, made if isinstance(made, Remedy) else None
    kind, other = other_label(trial.model, study) if name == "other_label" else ("", "")
    dropped = protected_inputs(trial.model, study) if name == "without_inputs" else []
    return {
        "model": trial.model.name,
        "by": trial.attribute.name,
        "remedy": name,
        "tried": remedy is not None,
        "needs_attribute": bool(remedy and remedy.needs_attribute),
        "by_lottery": bool(remedy and remedy.by_lottery),
        "pooled_sites": remedy.pooled_sites if remedy else 0,
        "without": "; ".join(map(study.column_label, dropped)),
        "label": study.models[other].outcome if kind == "model" else other,
        "reason": made.reason if isinstance(made, CannotRun) else "",
        "setting": made.setting if isinstance(made, CannotRun) else "",
    }


def _threshold_choice(trial: Trial) -> tuple[dict[str, Any], Remedy] | None:
    """The choice on all the held-out rows, which is the one to adopt, and the same search cross-fitted, to judge it."""
    model, settings, compared = trial.model, trial.context.study.remedies, trial.thick_groups
    if compared.sum() < 2:
        return None
    aims = (compared, settings.sensitivity, settings.false_positive_gap)
    samples = trial.samples(model.scores, trial.attribute.codes, by=model.scores)
    choice, *by_fold = (choose_threshold(sample, codes, *aims) for sample, codes in samples)
    if np.isnan(choice.threshold):
        return None
    sides = [(model.scores >= choice.threshold) == flag for flag in (True, False)]
    corners = [model.evaluated & side & (model.outcome.values == event) for side in sides for event in (0, 1)]
    people = min(len(distinct(model.cohort.people[corner])) for corner in corners)
    row = {"model": model.name, "by": trial.attribute.name, **asdict(choice), "fewest_people": people}
    flagged = model.scores >= np.array([found.threshold for found in by_fold])[trial.folds]
    others = model.evaluated & model.outcome.no_event
    cells = GroupedRows(trial.attribute.codes[others], len(compared), model.cohort.weights[others])
    gap = np.ptp(cells.average(flagged[others])[compared])
    return row | {"tried_gap": gap, "gap_held": gap <= settings.false_positive_gap}, Remedy(flagged, pooled=~compared)


AUDIT = Audit(
    "Trying remedies",
    ("remedies", "remedy_moves", "remedy_measures", "remedy_advice", "threshold_choice"),
    run,
    needs=("conclusions",),
    page="remedies",
)
