"""Which patients belong to a group or a slice where the model is known to be miscalibrated."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import AuditContext
from generator.audits.slices import confirmed_slices
from generator.core.conclusions import Cause, Direction, Kind
from generator.core.tables import EVERYONE
from generator.models.model import Model
from generator.stats.trust import calibration_level, corrected_risk

COLUMNS = ["model", "error", "attribute", "group", "slice", "observed", "predicted"]


def known_errors(context: AuditContext, model: Model) -> tuple[dict[str, Any], pd.DataFrame]:
    """Columns for `trust_signals`, and the errors that they point to. A patient in several gets the worst."""
    errors, count = [], len(model.cohort)
    numbers, levels = np.zeros(count, dtype=int), np.zeros(count, dtype=np.int8)
    found = sorted(errors_and_members(context, model), key=lambda item: abs(item[0]["observed"] - item[0]["predicted"]))
    for number, (error, members) in enumerate(found, start=1):
        errors.append({"model": model.name, "error": number, **error})
        corrected = corrected_risk(model.scores, error["observed"], error["predicted"])
        # Under a top share, an error that everyone shares moves the cut with the scores.
        can_cross = model.probabilities and not (error["attribute"] == EVERYONE and model.settings.flag.top)
        crosses = np.where(model.flagged, corrected < model.cut.score, corrected > model.cut.score) & can_cross
        level = calibration_level(members, crosses)
        worst = members & (level >= levels)
        numbers[worst], levels[worst] = number, level[worst]
    return {"calibration": levels, "error": numbers}, pd.DataFrame(errors, columns=COLUMNS)


def errors_and_members(context: AuditContext, model: Model) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """A group's error is set against others with the same scores, and everyone's against the model's own risks."""
    told = _faults(context, model, Kind.MISCALIBRATED, Kind.HIDDEN_GROUP)
    answers = context["answers"].set_index(["model", "attribute", "group"])
    for row in told[
        (told["source"] == 0) & told["direction"].isin([Direction.TOO_LOW, Direction.TOO_HIGH])
    ].itertuples():
        members = _members(context, model, row)
        if members is not None:
            answer, judged = answers.loc[model.name, row.attribute, row.group], model.evaluated
            stated = np.average(model.scores[judged], weights=model.cohort.weights[judged])
            rates = {
                "observed": answer.observed,
                "predicted": stated if row.attribute == EVERYONE else answer.rate_at_same_score,
            }
            yield {"attribute": row.attribute, "group": row.group, "slice": 0, **rates}, members
    for found in confirmed_slices(context, model):
        if found.row.slice in told["source"].tolist():
            rates = {"observed": found.row.observed / found.row.n, "predicted": found.row.expected_alike / found.row.n}
            yield {"attribute": "", "group": "", "slice": found.row.slice, **rates}, found.members


def unranked(context: AuditContext, model: Model) -> np.ndarray:
    """The rows of the groups and sites that the model is found to rank no better than chance."""
    told = _faults(context, model, Kind.POOR_RANKING)
    masks = [_members(context, model, row) for row in told.itertuples() if row.direction != Direction.WORSE]
    return np.any([np.zeros(len(model.cohort), dtype=bool), *(mask for mask in masks if mask is not None)], axis=0)


def _faults(context: AuditContext, model: Model, *kinds: Kind) -> pd.DataFrame:
    table = context["conclusions"]
    return table[(table["model"] == model.name) & table["kind"].isin(kinds) & (table["cause"] == Cause.MODEL)]


def _members(context: AuditContext, model: Model, row: Any) -> np.ndarray | None:
    """None for a pair of groups."""
    if row.attribute == EVERYONE:
        return ~np.isnan(model.scores)
    attribute = (
        sites_of(context) if row.attribute == context.study.data.site else model.cohort.attributes.get(row.attribute)
    )
    return attribute.codes == attribute.groups.index(row.group) if attribute else None
