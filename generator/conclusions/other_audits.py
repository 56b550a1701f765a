"""What the other audits' tables show to be wrong: with the set-up, the inputs or the charts."""

from collections.abc import Iterator

from generator.audits.cautions import Caution, CautionKind
from generator.audits.common.context import AuditContext
from generator.audits.counterfactuals import Reliance
from generator.audits.drift.tables import DriftAlert
from generator.audits.measurement_frequency import SparseCharts, SparsestSetting, ThinnedCharts, Verdict
from generator.audits.proxies import Proxy, Revealed
from generator.conclusions.judgement import Judgement
from generator.conclusions.scopes import alert_scope, audit_rows
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity
from generator.core.tables import MISSING
from generator.timeseries.summaries import OBSERVATIONS

# The two cautions on ranking are judged with the model's other errors.
SET_UP_CAUTIONS = (
    CautionKind.LEAK_BY_VALUES,
    CautionKind.LEAK_BY_MISSINGNESS,
    CautionKind.TOO_GOOD,
    CautionKind.FLAGS_NOBODY,
    CautionKind.FLAGS_EVERYBODY,
)


def from_other_audits(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    for find in (_set_up, _sparse_charts, _reliance, _proxies, _shifts):
        yield from find(context, judged)


def _set_up(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    for row in audit_rows(context, Caution, judged.evidence.model):
        if row.kind in SET_UP_CAUTIONS:
            key = "features" if row.feature else "flag" if row.kind.startswith("flags") else ""
            about = {"subject": row.feature, "setting": key and f"models.{row.model}.{key}"}
            yield judged.everyone.conclusion(Kind.DATA_PROBLEM, row.kind, Cause.DATA, Severity.PROBLEM, **about)


def _sparse_charts(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    """A setting differs in many ways, so its results are put down to charting only if the model leans on that."""
    model = judged.evidence.model
    # Each table's first row is about everyone.
    outcomes, thinned = audit_rows(context, SparseCharts, model)[:1], audit_rows(context, ThinnedCharts, model)[:1]
    for sparse, thinning in zip(outcomes, thinned, strict=True):
        harmed = any(row.verdict == Verdict.SHOWN for row in (sparse, *audit_rows(context, SparsestSetting, model)))
        if thinning.verdict in (Verdict.SHOWN, Verdict.LARGE):
            answer = "yes" if harmed else "leans" if thinning.verdict == Verdict.LARGE else ""
        else:
            answer = "understates" if sparse.verdict == Verdict.SHOWN else ""
        if answer:
            severity = Severity.WATCH if answer == "leans" else Severity.PROBLEM
            about = judged.everyone if answer == "leans" else judged.named[OBSERVATIONS, sparse.sparse_band]
            yield about.conclusion(Kind.SPARSE_CHARTS, answer, Cause.MODEL, severity)


def _reliance(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    """Yields, for each attribute that the model relies on, the group whose scores it moves most in total."""
    notable = sorted(
        (row for row in audit_rows(context, Reliance, judged.evidence.model) if row.notable), key=_total_effect
    )
    for row in {row.attribute: row for row in notable}.values():
        direction = Direction.HIGHER if row.effect > 0 else Direction.LOWER
        yield judged.named[row.attribute, row.group].conclusion(Kind.RELIANCE, direction, Cause.MODEL, Severity.WATCH)


def _total_effect(row: Reliance) -> float:
    return abs(row.effect) * row.n


def _proxies(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    """Yields the protected trait that the model is not given, but can read best from its inputs."""
    inputs = {feature.name for feature in judged.evidence.model.inputs}
    rows = [
        row
        for row in audit_rows(context, Proxy, judged.evidence.model)
        if row.revealed == Revealed.STRONGLY and row.protected
    ]
    rows = [row for row in rows if row.attribute not in inputs and row.group != MISSING]
    if row := max(rows, key=lambda row: row.low, default=None):
        scope = judged.named[row.attribute, row.group]
        yield scope.conclusion(Kind.RELIANCE, Direction.PROXY, Cause.MODEL, Severity.WATCH)


def _shifts(context: AuditContext, judged: Judgement) -> Iterator[Conclusion]:
    """Yields the lasting changes that are not losses of accuracy. An input's counts for every model that takes it."""
    model = judged.evidence.model
    inputs = {feature.name for feature in model.inputs}
    for alert in audit_rows(context, DriftAlert):
        is_own = alert.subject in inputs if alert.is_input else alert.model == model.name
        if is_own and alert.ongoing and not alert.follows and not alert.harms:
            direction = Direction.HIGHER if alert.direction > 0 else Direction.LOWER
            scope = alert_scope(context, model, alert)
            yield scope.conclusion(Kind.INPUT_SHIFT, direction, Cause.UNKNOWN, Severity.WATCH)
