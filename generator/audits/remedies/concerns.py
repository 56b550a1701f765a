"""The conclusions that a remedy might address, and so which models and attributes to try remedies on."""

from dataclasses import dataclass
from typing import Any

from generator.audits.common.context import AuditContext
from generator.core.conclusions import Cause, Direction, Kind, Severity
from generator.core.tables import EVERYONE
from generator.study.schema import Study

MOST_TRIALS = 6


@dataclass(frozen=True)
class Concern:
    """A row of `conclusions`, with the measure by which a remedy for it is judged."""

    model: str
    attribute: str
    group: str
    kind: str
    direction: str
    metric: str
    only: str  # the one remedy that may be advised, or "" for any


def concerns(context: AuditContext) -> list[Concern]:
    """Only a fault of the model's is one: a remedy would hide a fault of the data, and may be wrong for any other."""
    # An error that everyone shares, or a site's, is no reason for a rule that differs by group.
    only = dict.fromkeys(context.study.groups, "") | {
        context.study.data.site: "recalibrate_by_site",
        EVERYONE: "recalibrate",
    }
    found = []
    for row in context["conclusions"].itertuples():
        if row.cause == Cause.MODEL and row.attribute in only and (metric := _metric(context, row)):
            remedy = only[row.attribute] if row.kind == Kind.MISCALIBRATED else ""
            found.append(Concern(row.model, row.attribute, row.group, row.kind, row.direction, metric, remedy))
    return found


def _metric(context: AuditContext, conclusion: Any) -> str:
    """It is empty for a conclusion that no remedy here bears on."""
    if conclusion.kind in (Kind.LABEL_CHOICE, Kind.RELIANCE):
        return "" if conclusion.direction == Direction.PROXY else "sensitivity"
    if conclusion.kind != Kind.MISCALIBRATED:
        return ""
    # A slight error is no reason to treat groups differently.
    if conclusion.severity == Severity.WATCH and conclusion.attribute not in (EVERYONE, context.study.data.site):
        return ""
    is_shift = conclusion.direction in (Direction.TOO_LOW, Direction.TOO_HIGH)
    if context.models[conclusion.model].probabilities:
        return "observed_to_expected" if is_shift else "calibration_slope"
    return "sensitivity" if is_shift else ""


def standing_subjects(study: Study) -> list[tuple[str, str]]:
    """The models and the attribute that are tried whatever the audit finds."""
    attribute = study.remedies.attribute or next(iter(study.groups))
    # Patient pages are about the primary model, so it is always among them.
    return [(model, attribute) for model in (study.remedies.model or study.primary_model, study.primary_model)]


def subjects(context: AuditContext) -> dict[tuple[str, str], list[Concern]]:
    """Each model and attribute to try, with its concerns: the study's choice, then those with a finding."""
    standing = standing_subjects(context.study)
    attribute = standing[0][1]
    chosen: dict[tuple[str, str], list[Concern]] = {subject: [] for subject in standing}
    for concern in concerns(context):
        by = concern.attribute if concern.attribute in context.study.groups else attribute
        chosen.setdefault((concern.model, by), []).append(concern)
    return dict(list(chosen.items())[:MOST_TRIALS])
