"""Which patients belong to a group or a slice where the model is known to be miscalibrated."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.case import Case
from generator.audits.slices import confirmed_slices
from generator.cohort.cohort import EVERYONE
from generator.models.model import Model
from generator.stats.trust import calibration_level, corrected_risk

COLUMNS = ["model", "error", "attribute", "group", "slice", "observed", "predicted"]


def known_errors(case: Case, model: Model) -> tuple[dict[str, Any], pd.DataFrame]:
    """Columns for `trust_signals`, and the errors that they point to. A patient in several gets the worst."""
    errors, count = [], len(model.cohort)
    numbers, levels = np.zeros(count, dtype=int), np.zeros(count, dtype=np.int8)
    overall = case["calibration_checks"].set_index(["model", "attribute", "group"]).loc[model.name, EVERYONE, EVERYONE]
    # Under a top share, an error that everyone shares moves the cut with the scores.
    cut = model.cut.score
    if model.settings.flag.top and model.probabilities:
        cut = corrected_risk(np.array([cut]), overall["observed"], overall["predicted"])[0]
    found = sorted(errors_and_members(case, model), key=lambda item: abs(item[0]["observed"] - item[0]["predicted"]))
    for number, (error, members) in enumerate(found, start=1):
        errors.append({"model": model.name, "error": number, **error})
        corrected = corrected_risk(model.scores, error["observed"], error["predicted"])
        crosses = np.where(model.flagged, corrected < cut, corrected > cut) & model.probabilities
        level = calibration_level(members, crosses)
        worst = members & (level >= levels)
        numbers[worst], levels[worst] = number, level[worst]
    return {"calibration": levels, "error": numbers}, pd.DataFrame(errors, columns=COLUMNS)


def errors_and_members(case: Case, model: Model) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    checks = case["calibration_checks"]
    for row in checks[
        (checks["model"] == model.name) & checks["verdict"].str.startswith("risk_too", na=False)
    ].itertuples():
        attribute = model.cohort.attributes.get(row.attribute)
        members = attribute.codes == attribute.groups.index(row.group) if attribute else ~np.isnan(model.scores)
        rates = {"observed": row.observed, "predicted": row.predicted}
        yield {"attribute": row.attribute, "group": row.group, "slice": 0, **rates}, members
    for found in confirmed_slices(case, model):
        rates = {"observed": found.row.observed / found.row.n, "predicted": found.row.expected / found.row.n}
        yield {"attribute": "", "group": "", "slice": found.row.slice, **rates}, found.members
