"""The public edition's provenance, and its changes since the approved audit. Both come from public tables alone.

Whoever knows the rest of the data can test a guess about one patient against its hash, and a hash of a setting gives
away any value that can be guessed. So these hashes cover only figures and settings that are public themselves.
"""

from dataclasses import replace

import pandas as pd

from generator.audits.changes import compare
from generator.audits.changes.approved import approved_for
from generator.audits.changes.snapshot import snapshot_of
from generator.audits.changes.tables import ChangeKind
from generator.audits.cohort_summary import GroupSize
from generator.audits.common.context import AuditContext
from generator.audits.performance import MetricRow
from generator.audits.provenance import provenance
from generator.core.metrics import METRICS, Rate, Reciprocal
from generator.core.tables import NOT_SHOWN, PAIR
from generator.disclosure.suppression import Draft, Suppressor
from generator.manifest import Provenance, json_sha256, public_settings, sha256

# No flag rule moves these. Observed ÷ expected is left out, since it follows from the mean risk and the outcomes.
OF_SCORES = [
    name
    for name, metric in METRICS.items()
    if not isinstance(metric, Rate | Reciprocal) and name != "observed_to_expected"
]
KINDS_WITH_GROUPS = [ChangeKind.CONCLUSION, ChangeKind.VERDICT, ChangeKind.LIMIT, ChangeKind.COHORT]


def public_provenance(context: AuditContext, suppressor: Suppressor) -> Provenance:
    exact, metrics = context.once(provenance), suppressor.public(MetricRow)
    primary, settings = context.study.primary_model, public_settings(exact.settings)
    groups, outcomes = suppressor.public(GroupSize), metrics[metrics["metric"] == "prevalence"]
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


def public_changes(context: AuditContext, draft: Draft) -> None:
    """The two public editions are compared afresh, as any reader could compare them."""
    suppressor = draft.suppressor
    now = snapshot_of(context, "public", public_provenance(context, suppressor), suppressor.public)
    public = compare(approved_for(context, "public"), now)
    # A group that could be named then may have too few people now.
    paired = public["second_subject"] != ""
    attributes, groups = (
        public[name] + (PAIR + public[f"second_{name}"]).where(paired, "") for name in ("subject", "level")
    )
    unnamed = public["kind"].isin(KINDS_WITH_GROUPS) & (groups != "") & ~suppressor.may_name(attributes, groups)
    public.loc[unnamed, ["level", "second_subject", "second_level"]] = NOT_SHOWN, "", ""
    # An earlier title may name that group beside others.
    public.loc[public["title"].isin(public["title"][unnamed]), "title"] = ""
    draft.replace(public)
