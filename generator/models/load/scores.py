"""A column of scores as a model. It and its thresholds come to one scale: risks from 0 to 1, or ranks that rise."""

import numpy as np
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.cohort.outcomes import top_cut
from generator.cohort.scores import HIGHEST
from generator.errors import InputError
from generator.models.inputs import Input
from generator.models.model import Model
from generator.problems import quote
from generator.stats.sorting import bands_of
from generator.study import model_settings
from generator.study.schema import Study

MOST_TIERS = 5
MOST_DECIMALS = 4
SINGLE_PRECISION = 2e-7


def check_threshold(name: str, settings: model_settings.Model) -> None:
    most = 100 if settings.scale == "percent" else 1
    for key, threshold in [("flag.threshold", settings.flag.threshold), *(("tiers", edge) for edge in settings.tiers)]:
        if threshold is not None and settings.scale != "rank" and not 0 <= threshold <= most:
            fix = f" For {threshold:g}%, write {threshold / 100:g}." if 1 < threshold <= 100 else ""
            raise InputError(f"models.{name}.{key}: {threshold:g} is not a risk from 0 to {most}.{fix}")
    if len(set(settings.tiers)) < len(settings.tiers):
        raise InputError(f"models.{name}.tiers: a score is listed twice. List each tier's threshold once.")


def with_ranks(study: Study, cohort: Cohort) -> Study:
    """Returns the study with only the order judged of scores that are no risks, whatever their stated scale.

    The worst of many risks grows with their number, and a column of only 0 and 1 holds decisions.
    """
    ranked = {
        name: model.model_copy(update={"scale": "rank"})
        for name, model in study.models.items()
        if (name in cohort.timelines and cohort.timelines[name].is_repeated)
        or (model.scores and _holds_decisions(cohort.table[study.score_column(name)], model))
    }
    for name in ranked:
        if study.models[name].scale == "percent":
            _check_percent_threshold(name, study.models[name], cohort.table[study.score_column(name)].to_numpy())
    return study.model_copy(update={"models": study.models | ranked}) if ranked else study


def _holds_decisions(scores: pd.Series, settings: model_settings.Model) -> bool:
    highest = HIGHEST.get(settings.scale)
    return bool(highest and scores.max() == highest and scores.dropna().isin([0, highest]).all())


def model_from_scores(name: str, study: Study, cohort: Cohort) -> Model:
    settings = study.models[name]
    timeline = cohort.timelines.get(name)
    column = cohort.table[settings.scores].to_numpy(float) if timeline is None else settings.sign * timeline.worst()
    scores = written = _restore_rounding(column)
    if settings.tiers:
        settings = _with_tiers(name, settings, scores, cohort)
    if settings.scale == "percent":
        _check_percent_threshold(name, settings, scores)
    settings, scores = _divided(settings, scores, 100 if settings.scale == "percent" else settings.sign)
    inputs = [Input.of(cohort.table[feature], study.column(feature).kind) for feature in settings.features]
    return Model(name, flag_whole_tiers(name, settings, scores, written, cohort), cohort, scores, inputs)


def flag_whole_tiers(
    name: str, settings: model_settings.Model, scores: np.ndarray, written: np.ndarray, cohort: Cohort
) -> model_settings.Model:
    """Flags whole tiers of a score with few values. The default share would divide one by lot, inventing decisions."""
    rows, has_flag = ~np.isnan(scores), "flag" in settings.model_fields_set
    if not has_flag and settings.flag.top and 1 < len(np.unique(scores[rows])) <= MOST_TIERS:
        cut = top_cut(scores[rows], cohort.weights[rows], settings.flag.top)
        cohort.notes.append(_flag_note(name, settings, written[scores == cut][0]))
        settings = settings.model_copy(update={"flag": model_settings.Flag(threshold=cut)})
    return settings


def _with_tiers(name: str, settings: model_settings.Model, scores: np.ndarray, cohort: Cohort) -> model_settings.Model:
    """Flags the worst tier, unless the study has a rule of its own."""
    sign, known = settings.sign, scores[~np.isnan(scores)]
    if len(np.unique(bands_of(sign * known, np.sort(sign * np.array(settings.tiers))))) == 1:
        raise InputError(
            f"models.{name}.tiers: {quote(settings.scores)} runs from {known.min():g} to {known.max():g}, so everyone "
            "is in one tier. Write the tiers' thresholds on the score's own scale."
        )
    if "flag" in settings.model_fields_set:
        return settings
    worst = max(settings.tiers, key=lambda edge: sign * edge)
    cohort.notes.append(_flag_note(name, settings, worst))
    return settings.model_copy(update={"flag": model_settings.Flag(threshold=worst)})


def _flag_note(name: str, settings: model_settings.Model, threshold: float) -> str:
    side = "more" if settings.sign > 0 else "less"
    return f"models.{name}: scores of {threshold:g} or {side} are flagged. To change that, set `flag`."


def _divided(
    settings: model_settings.Model, scores: np.ndarray, divisor: int
) -> tuple[model_settings.Model, np.ndarray]:
    update: dict[str, object] = {"tiers": sorted(edge / divisor for edge in settings.tiers)}
    if settings.flag.threshold is not None:
        update["flag"] = model_settings.Flag(threshold=settings.flag.threshold / divisor)
    return settings.model_copy(update=update), scores / divisor


def _restore_rounding(scores: np.ndarray) -> np.ndarray:
    """Restores rounded scores that passed through single precision, since 0.28999999 would fall short of 0.29."""
    rounded = scores.round(MOST_DECIMALS)
    return rounded if np.allclose(scores, rounded, rtol=SINGLE_PRECISION, atol=0, equal_nan=True) else scores


def _check_percent_threshold(name: str, settings: model_settings.Model, scores: np.ndarray) -> None:
    threshold = settings.flag.threshold or 0
    known = scores[~np.isnan(scores)]
    # Under 1% is believable only for a rare outcome, where a hundred times as much would flag nobody.
    if 0 < threshold < 1 and len(known) and (known.max() >= 100 * threshold or np.median(known) >= threshold):
        raise InputError(
            f"models.{name}.flag.threshold: the scores are percentages, so {threshold:g} means {threshold:g}%. "
            f"For {100 * threshold:g}%, write {100 * threshold:g}. If you do mean {threshold:g}%, divide the column "
            "and the threshold by 100 and remove `scale`."
        )
