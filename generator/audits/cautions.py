"""Signs that a study is set up wrongly, which a reader should know before any finding."""

import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.core.tables import EVERYONE
from generator.stats.leaks import find_leaks

# With the whole interval above this, the outcome has reached the score by some route.
TOO_GOOD_AUROC = 0.99
FEWEST_EVENTS = 30


def run(context: AuditContext) -> list[pd.DataFrame]:
    metrics = context["metrics"]
    overall = metrics[metrics["attribute"] == EVERYONE].set_index(["model", "metric"])
    cautions = []
    for name, model in context.models.items():
        inputs = context.cohort.table[[feature.name for feature in model.inputs]]
        leaks = find_leaks(inputs, model.outcome.values, context.cohort.people)
        cautions += [(name, f"leak_by_{route}", feature) for feature, route in leaks.items()]
        flag_rate, auroc = overall.loc[(name, "flag_rate")], overall.loc[(name, "auroc")]
        found = {
            "too_good": not leaks and auroc["low"] > TOO_GOOD_AUROC and auroc["events"] >= FEWEST_EVENTS,
            "runs_backwards": auroc["high"] < 0.5,
            "no_better_than_chance": auroc["low"] <= 0.5 <= auroc["high"],
            "flags_nobody": flag_rate["estimate"] == 0,
            "flags_everybody": flag_rate["estimate"] == 1,
        }
        cautions += [(name, kind, "") for kind, holds in found.items() if holds]
    return [pd.DataFrame(cautions, columns=["model", "kind", "feature"])]


AUDIT = Audit("Checking the set-up", ("cautions",), run, needs=("metrics",))
