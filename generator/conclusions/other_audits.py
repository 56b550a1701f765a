"""What the other audits' tables show to be wrong: with the set-up, the inputs or the charts."""

from collections.abc import Iterator
from typing import Any

from generator.audits.common.context import AuditContext
from generator.audits.drift.tables import INPUT_MEASURES
from generator.audits.measurement_frequency import Verdict
from generator.conclusions.judgement import Judgement
from generator.conclusions.scopes import alert_scope, audit_rows
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity
from generator.core.tables import MISSING
from generator.timeseries.summaries import OBSERVATIONS

# The two cautions on ranking are judged with the model's other errors.
SET_UP_CAUTIONS = ("leak_by_values", "leak_by_missingness", "too_good", "flags_nobody", "flags_everybody")


def from_other_audits(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    for find in (_set_up, _sparse_charts, _reliance, _proxies, _shifts):
        yield from find(context, judged)


def _own_rows(context: AuditContext, name: str, judged: Judgement) -> list[Any]:
    return audit_rows(context, name, judged.evidence.model)


def _set_up(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    for row in _own_rows(context, "cautions", judged):
        if row.kind in SET_UP_CAUTIONS:
            key = "features" if row.feature else "flag" if row.kind.startswith("flags") else ""
            about = {"subject": row.feature, "setting": key and f"models.{row.model}.{key}"}
            yield judged.everyone.conclusion(Kind.DATA_PROBLEM, row.kind, Cause.DATA, Severity.PROBLEM, **about)


def _sparse_charts(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    """A setting differs in many ways, so its results are put down to charting only if the model leans on that."""
    outcomes, thinned = (_own_rows(context, name, judged)[:1] for name in ("sparse_charts", "thinned_charts"))
    for sparse, thinning in zip(outcomes, thinned, strict=True):
        harmed = [
            row for row in (sparse, *_own_rows(context, "sparsest_setting", judged)) if row.verdict == Verdict.SHOWN
        ]
        if thinning.verdict in (Verdict.SHOWN, Verdict.LARGE):
            answer = "yes" if harmed else "leans" if thinning.verdict == Verdict.LARGE else ""
        else:
            answer = "understates" if sparse.verdict == Verdict.SHOWN else ""
        if answer:
            severity = Severity.WATCH if answer == "leans" else Severity.PROBLEM
            about = judged.everyone if answer == "leans" else judged.named[OBSERVATIONS, sparse.sparse_band]
            yield about.conclusion(Kind.SPARSE_CHARTS, answer, Cause.MODEL, severity)


def _reliance(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    """For each attribute, the group whose scores it moves most in all."""
    notable = sorted((row for row in _own_rows(context, "reliance", judged) if row.notable), key=_total_effect)
    for row in {row.attribute: row for row in notable}.values():
        direction = Direction.HIGHER if row.effect > 0 else Direction.LOWER
        yield judged.named[row.attribute, row.group].conclusion(Kind.RELIANCE, direction, Cause.MODEL, Severity.WATCH)


def _total_effect(row: Any) -> float:
    return abs(row.effect) * row.n


def _proxies(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    """The protected trait that the model is not given, but can read best from its inputs."""
    inputs = {feature.name for feature in judged.evidence.model.inputs}
    rows = [row for row in _own_rows(context, "proxies", judged) if row.revealed == "strongly" and row.protected]
    rows = [row for row in rows if row.attribute not in inputs and row.group != MISSING]
    if row := max(rows, key=lambda row: row.low, default=None):
        scope = judged.named[row.attribute, row.group]
        yield scope.conclusion(Kind.RELIANCE, Direction.PROXY, Cause.MODEL, Severity.WATCH)


def _shifts(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    """The lasting changes that are not losses of accuracy. An input's is told for every model that takes it."""
    model = judged.evidence.model
    inputs = {feature.name for feature in model.inputs}
    for alert in audit_rows(context, "drift_alerts"):
        is_own = alert.subject in inputs if alert.measure in INPUT_MEASURES else alert.model == model.name
        if is_own and alert.ongoing and not alert.follows and not alert.harms:
            direction = Direction.HIGHER if alert.direction > 0 else Direction.LOWER
            scope = alert_scope(context, model, alert)
            yield scope.conclusion(Kind.INPUT_SHIFT, direction, Cause.UNKNOWN, Severity.WATCH)
