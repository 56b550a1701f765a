"""The public edition's provenance.

Whoever knows the rest of the data can test a guess about one patient against its hash, and a hash of a setting gives
away any value that can be guessed. So these hashes cover only figures and settings that are public themselves.
"""

from dataclasses import replace

import pandas as pd

from generator.audits.provenance import provenance
from generator.disclosure.gate import Gate
from generator.manifest import Provenance, json_sha256, public_settings, sha256

# No flag rule moves these.
OF_SCORES = ("mean_risk", "auroc", "auprc", "brier", "calibration_intercept", "calibration_slope")


def public_provenance(gate: Gate) -> Provenance:
    exact, metrics = gate.context.once(provenance), gate.public("metrics")
    primary, settings = gate.context.study.primary_model, public_settings(exact.settings)
    groups, outcomes = gate.public("groups"), metrics[metrics["metric"] == "prevalence"]
    sizes = groups.loc[groups["model"] == primary, ["attribute", "group", "n", "people"]]
    events = outcomes.loc[outcomes["model"] == primary, ["attribute", "group", "n", "events"]]
    of_scores = metrics[metrics["metric"].isin(OF_SCORES)].set_index("model")
    public = replace(
        exact,
        cohort_sha256=_hashed(sizes, events),
        rows_sha256="",
        columns={},
        settings_sha256=json_sha256(settings),
        settings=settings,
        models={
            name: replace(model, scores_sha256=_hashed(of_scores[of_scores.index == name]))
            for name, model in exact.models.items()
        },
    )
    return replace(public, published_sha256=sha256(repr(public).encode()))


def _hashed(*tables: pd.DataFrame) -> str:
    return sha256("".join(table.to_csv(index=False, lineterminator="\n") for table in tables).encode())
