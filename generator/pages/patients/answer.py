"""The top of a patient's page: the score, where it lies among others, and the checks behind its trust grade."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from generator.audits.cohort_summary import ModelFacts
from generator.audits.slices import SliceCondition
from generator.audits.trust import GRADES, NO_ATTRIBUTES, Grade, KnownError, Method, Prediction, TrustSignals
from generator.core import formats
from generator.core.tables import EVERYONE, MISSING
from generator.pages.patients.inputs import value_text
from generator.pages.patients.tables import Patients, changes, isolated, percents, places, score_texts
from generator.pages.site import Site
from generator.words.slices import slice_patients

BARS, MOST_BARS = 40, 60
# A smaller share of equal scores is an accident, and not a step of the scale.
NOTABLE_TIE = 0.005


class Check(StrEnum):
    """What a check can find. Of those with the same grade, the first gives the page its headline."""

    NO_SKILL = auto()
    BY_LOT = auto()
    KNOWN_ERROR = auto()
    WARNED_LATER = auto()
    ONE_SWAP = auto()
    ALL_SWAPS = auto()
    SLIGHT_SWAP = auto()
    NO_SWAP = auto()
    REFITS = auto()
    YES_OR_NO = auto()
    NEAREST = auto()
    NEARER = auto()
    NEAR_HALF = auto()
    UNFAMILIAR = auto()


class Side(StrEnum):
    """Where a score lies against the threshold. It is `just` to one side if the two are printed alike."""

    ABOVE = "above"
    JUST_ABOVE = "just above"
    AT = "at"
    JUST_BELOW = "just below"
    BELOW = "below"


class Answer(NamedTuple):
    """All that the top of one page says, with its figures as text. The worst check is first."""

    grade: Grade
    checks: list[tuple[Grade, Check]]
    flagged: bool
    side: str
    seen_in_training: bool
    score: str
    place: str
    share_below: str
    share_equal: str  # empty unless many share the score
    known_error: Markup
    relies_on: str
    swap_group: str  # empty for the group with no recorded value
    swap_risk: str
    swap_change: str
    swap_reverses: bool
    doubt: str
    refits_range: tuple[str, str, str, str]  # its two risks, then their places
    unfamiliar: tuple[str, str]  # the input, and its value if it has one


@dataclass(frozen=True)
class Scale:
    """The histogram of held-out patients' scores, on which every page marks its own."""

    start: float
    end: float
    counts: list[int]
    labels: tuple[str, str]
    threshold: str
    threshold_place: float

    @classmethod
    def of(cls, site: Site) -> "Scale":
        model = site.one(ModelFacts, model=site.study.primary_model)
        everyone = site.table(Prediction, model=model.model)
        scores = everyone.loc[everyone["split"] == "test", "risk"].dropna().to_numpy()
        threshold = model.threshold
        least, most = min(everyone["risk"].min(), threshold), max(everyone["risk"].max(), threshold)
        if model.probabilities:
            start, end, bars = 0.0, max(math.ceil(most * 10), 1) / 10, BARS
            labels = "0%", formats.short_percent(end)
        elif (scores % 1 == 0).all() and most - least < MOST_BARS:
            least, most = math.floor(least), math.ceil(most)
            start, end, bars = least - 0.5, most + 0.5, most - least + 1
            labels = formats.number(least), formats.number(most)
            # The line passes between two bars, unless the tie-break divides one.
            if everyone.loc[everyone["risk"] == threshold, "flagged"].all():
                threshold = math.floor(threshold) + 0.5 if model.direction == "lower" else math.ceil(threshold) - 0.5
        else:
            start, end, bars = least, most if most > least else least + 1, BARS
            labels = formats.number(start), formats.number(end)
        counts = np.histogram(scores, bars, (start, end))[0].tolist()
        text = score_texts(model, [model.threshold])[0]
        return cls(start, end, counts, labels, text, (threshold - start) / (end - start))

    def places(self, scores: pd.Series) -> list[str]:
        return places((scores - self.start) / (self.end - self.start)).tolist()

    @property
    def threshold_anchor(self) -> str:
        """Near an end, the threshold's label turns inwards, and takes the place of that end's own label."""
        return "start" if self.threshold_place < 0.3 else "end" if self.threshold_place > 0.7 else "middle"


def answers(patients: Patients, scale: Scale) -> Iterator[Answer | None]:
    """Returns the answer for each patient, or None for one who has no score."""
    site, model, predictions = patients.site, patients.model, patients.predictions
    table, risks = patients.table(TrustSignals, model=model.model), predictions["risk"]
    signals, scores = TrustSignals.read(table), score_texts(model, risks)
    errors = {row.error: _known_error(site, row) for row in site.rows(KnownError, model=model.model)} | {0: Markup()}
    low, high, below, equal = (table[name] for name in ("refit_low", "refit_high", "share_below", "share_equal"))
    relied_on = cache(lambda names: formats.listing([patients.in_sentence(name) for name in json.loads(names)]))
    group_text = cache(lambda group: "" if group == MISSING else isolated(group))
    # These are the fields of `Answer`, in its order.
    columns = (
        predictions["trust"].tolist(),
        [sorted(_checks(own), key=_worst_first) if own.skill in GRADES else [] for own in signals],
        predictions["flagged"].tolist(),
        _sides(risks.to_numpy(), model.threshold, scores == scale.threshold),
        (predictions["split"] == "train").tolist(),
        scores,
        scale.places(risks),
        np.where(below == 0, "none", np.where(below == 1, "all", percents(below))),
        percents(equal.where(equal >= NOTABLE_TIE)),
        [errors[own.error] for own in signals],
        [relied_on(own.relies_on) for own in signals],
        [group_text(own.swap_group) for own in signals],
        percents(table["swap_risk"]),
        changes(risks, table["swap_risk"]),
        table["reverses_flag"].tolist(),
        _doubts(table, site.study.trust.refits),
        zip(percents(low), percents(high), scale.places(low), scale.places(high), strict=True),
        [_unfamiliar(patients, own.unfamiliar_input, row) for row, own in enumerate(signals)],
    )
    return (answer if answer.score else None for answer in map(Answer._make, zip(*columns, strict=True)))


def _sides(scores: np.ndarray, threshold: float, printed_alike: np.ndarray) -> list[str]:
    above = scores > threshold
    cases = [scores == threshold, printed_alike & above, printed_alike, above]
    return np.select(cases, [Side.AT, Side.JUST_ABOVE, Side.JUST_BELOW, Side.ABOVE], Side.BELOW).tolist()


@cache
def _worst_first(found: tuple[Grade, Check]) -> tuple[int, int]:
    return -GRADES.index(found[0]), list(Check).index(found[1])


def _checks(signals: TrustSignals) -> Iterator[tuple[Grade, Check]]:
    if signals.skill != Grade.GREEN:
        yield signals.skill, Check.NO_SKILL
    if signals.error:
        yield signals.calibration, Check.KNOWN_ERROR
    if signals.timeliness != Grade.GREEN:
        yield signals.timeliness, Check.WARNED_LATER
    if signals.relies_on != NO_ATTRIBUTES:
        yield signals.reliance, Check.ONE_SWAP if signals.swap_group else Check.ALL_SWAPS
    elif not math.isnan(signals.swap_risk):
        yield signals.reliance, Check.SLIGHT_SWAP if signals.reverses_flag else Check.NO_SWAP
    if signals.by_lot:
        yield signals.uncertainty, Check.BY_LOT
    elif signals.method == Method.PERCENTILE and math.isnan(signals.doubt):
        yield signals.uncertainty, Check.YES_OR_NO
    elif signals.method == Method.PERCENTILE:
        yield signals.uncertainty, Check.NEARER if signals.doubt else Check.NEAREST
    else:
        yield signals.uncertainty, Check.REFITS if signals.method == Method.REFITS else Check.NEAR_HALF
    if signals.unfamiliar_input:
        yield signals.familiarity, Check.UNFAMILIAR


def _doubts(table: pd.DataFrame, refits: int) -> list[str]:
    """Returns the refits that reverse each flag, the share of patients nearer the threshold, or the uncertainty."""
    doubts = table["doubt"].fillna(0)
    if (table["method"] == Method.REFITS).any():
        return [str(round(doubt * refits) or "none") for doubt in doubts.tolist()]
    if (table["method"] == Method.PERCENTILE).any():
        return percents(doubts / 100).tolist()
    return list(map(formats.fixed, doubts.tolist()))


def _unfamiliar(patients: Patients, name: str, row: int) -> tuple[str, str]:
    if not name:
        return "", ""
    column = next(column for column in patients.inputs if column.name == name)
    value = patients.records[column.column].iloc[row]
    return patients.in_sentence(name), "" if pd.isna(value) else value_text(patients.site, column, value)


def _known_error(site: Site, error: KnownError) -> Markup:
    if error.slice:
        who = slice_patients(site.study, site.rows(SliceCondition, model=error.model, slice=error.slice))
    else:
        who = "" if error.attribute == EVERYONE else site.words.patients(error.attribute, error.group)
    per = formats.per(error.observed, error.predicted)
    say = site.sentences("patient")
    return say.known_error(who, error.observed > error.predicted, per * error.observed, per * error.predicted, per)
