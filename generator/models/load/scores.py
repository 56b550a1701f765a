"""A column of scores as a model. It and its threshold come to one scale: risks from 0 to 1, or ranks as they are."""

import numpy as np

from generator.cohort.cohort import Cohort
from generator.cohort.outcomes import top_cut
from generator.errors import InputError
from generator.models.inputs import Input
from generator.models.model import Model
from generator.problems import quote
from generator.study import schema

MOST_TIERS = 5
MOST_DECIMALS = 4
SINGLE_PRECISION = 2e-7


def check_threshold(name: str, settings: schema.Model) -> None:
    threshold, most = settings.flag.threshold, 100 if settings.scale == "percent" else 1
    if threshold is None or settings.scale == "rank" or 0 <= threshold <= most:
        return
    fix = f" For {threshold:g}%, write {threshold / 100:g}." if 1 < threshold <= 100 else ""
    raise InputError(f"models.{name}.flag.threshold: {threshold:g} is not a risk from 0 to {most}.{fix}")


def model_from_scores(name: str, study: schema.Study, cohort: Cohort) -> Model:
    settings = study.models[name]
    scores = written = _restore_rounding(cohort.table[settings.scores].to_numpy(float))
    if np.unique(scores[~np.isnan(scores)]).tolist() == [0, 1] and settings.scale == "probability":
        cohort.notes.append(
            f"{quote(settings.scores)} holds only 0 and 1, which are read as risks of 0% and 100%. If they are "
            'decisions, set `scale = "rank"`, and calibration is not judged.'
        )
    if settings.scale == "percent":
        settings, scores = _from_percent(name, settings, scores)
    inputs = [Input.of(cohort.table[feature], study.column(feature).kind) for feature in settings.features]
    return Model(name, flag_whole_tiers(name, settings, scores, written, cohort), cohort, scores, inputs)


def flag_whole_tiers(
    name: str, settings: schema.Model, scores: np.ndarray, written: np.ndarray, cohort: Cohort
) -> schema.Model:
    """Flags whole tiers of a score with few values. The default share would divide one by lot, inventing decisions."""
    rows, has_flag = ~np.isnan(scores), "flag" in settings.model_fields_set
    if not has_flag and settings.flag.top and 1 < len(np.unique(scores[rows])) <= MOST_TIERS:
        cut = top_cut(scores[rows], cohort.weights[rows], settings.flag.top)
        least = written[scores == cut][0]
        cohort.notes.append(f"models.{name}: scores of {least:g} or more are flagged. To change that, set `flag`.")
        settings = settings.model_copy(update={"flag": schema.Flag(threshold=cut)})
    return settings


def _restore_rounding(scores: np.ndarray) -> np.ndarray:
    """Restores rounded scores that passed through single precision, since 0.28999999 would fall short of 0.29."""
    rounded = scores.round(MOST_DECIMALS)
    return rounded if np.allclose(scores, rounded, rtol=SINGLE_PRECISION, atol=0, equal_nan=True) else scores


def _from_percent(name: str, settings: schema.Model, scores: np.ndarray) -> tuple[schema.Model, np.ndarray]:
    threshold = settings.flag.threshold
    if threshold is None:
        return settings, scores / 100
    known = scores[~np.isnan(scores)]
    # Under 1% is believable only for a rare outcome, where a hundred times as much would flag nobody.
    if 0 < threshold < 1 and len(known) and (known.max() >= 100 * threshold or np.median(known) >= threshold):
        raise InputError(
            f"models.{name}.flag.threshold: the scores are percentages, so {threshold:g} means {threshold:g}%. "
            f"For {100 * threshold:g}%, write {100 * threshold:g}. If you do mean {threshold:g}%, divide the column "
            "and the threshold by 100 and remove `scale`."
        )
    return settings.model_copy(update={"flag": schema.Flag(threshold=threshold / 100)}), scores / 100
