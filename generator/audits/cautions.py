"""Signs that a study is set up wrongly, which a reader should know before any finding."""

from enum import StrEnum

import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.performance import MetricRow
from generator.core.columns import Label
from generator.core.tables import EVERYONE, ModelRow
from generator.stats.leaks import find_leaks

# With the whole interval above this, the outcome has reached the score by some route.
TOO_GOOD_AUROC = 0.99
FEWEST_EVENTS = 30


class CautionKind(StrEnum):
    LEAK_BY_VALUES = "leak_by_values"
    LEAK_BY_MISSINGNESS = "leak_by_missingness"
    TOO_GOOD = "too_good"
    RUNS_BACKWARDS = "runs_backwards"
    NO_BETTER_THAN_CHANCE = "no_better_than_chance"
    FLAGS_NOBODY = "flags_nobody"
    FLAGS_EVERYBODY = "flags_everybody"


class Caution(ModelRow, table="cautions", public=True):
    """Signs that the study is set up wrongly."""

    kind: Label[CautionKind]
    feature: Label[str]  # the input that gives the outcome away, if any


def run(context: AuditContext) -> list[pd.DataFrame]:
    metrics = context[MetricRow]
    overall = metrics[metrics["attribute"] == EVERYONE].set_index(["model", "metric"])
    cautions = []
    for name, model in context.models.items():
        inputs = context.cohort.table[[feature.name for feature in model.inputs]]
        leaks = find_leaks(inputs, model.outcome.values, context.cohort.people)
        for feature, route in leaks.items():
            cautions.append(Caution(model=name, kind=CautionKind(f"leak_by_{route}"), feature=feature))
        flag_rate, auroc = overall.loc[(name, "flag_rate")], overall.loc[(name, "auroc")]
        found = {
            CautionKind.TOO_GOOD: not leaks and auroc["low"] > TOO_GOOD_AUROC and auroc["events"] >= FEWEST_EVENTS,
            CautionKind.RUNS_BACKWARDS: auroc["high"] < 0.5,
            CautionKind.NO_BETTER_THAN_CHANCE: auroc["low"] <= 0.5 <= auroc["high"],
            CautionKind.FLAGS_NOBODY: flag_rate["estimate"] == 0,
            CautionKind.FLAGS_EVERYBODY: flag_rate["estimate"] == 1,
        }
        cautions += [Caution(model=name, kind=kind, feature="") for kind, holds in found.items() if holds]
    return [Caution.frame(cautions)]


AUDIT = Audit("Checking the set-up", (Caution,), run, needs=(MetricRow,))
