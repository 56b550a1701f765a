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
from generator.audits.trust import GRADES, Grade, KnownError, Method, Prediction, TrustSignals
from generator.core import formats
from generator.core.tables import EVERYONE, MISSING
from generator.pages.patients.inputs import value_text
from generator.pages.patients.tables import Patients, changes, isolated, percents, places, score_texts
from generator.pages.site import Site
from generator.words.slices import slice_patients

BARS, MOST_BARS, BAR_HEIGHT = 40, 60, 50
# A smaller share of equal scores is an accident, and not a step of the scale.
NOTABLE_TIE = 0.005


class Check(StrEnum):
    """What a check can find. Of those with the same grade, the first gives the page its headline."""

    NO_SKILL = auto()
    BY_LOT = auto()
    KNOWN_ERROR = auto()
    ONE_SWAP = auto()
    ALL_SWAPS = auto()
    SLIGHT_SWAP = auto()
    NO_SWAP = auto()
    REFITS = auto()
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
    share_below: str  # empty for the lowest score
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
    heights: list[int]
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
                threshold = math.ceil(threshold) - 0.5
        else:
            start, end, bars = least, most if most > least else least + 1, BARS
            labels = formats.number(start), formats.number(end)
        counts = np.histogram(scores, bars, (start, end))[0]
        heights = np.ceil(BAR_HEIGHT * counts / max(counts.max(), 1)).astype(int).tolist()
        return cls(start, end, heights, labels, score_texts(model, [model.threshold])[0], (threshold - start) / (end - start))

    def places(self, scores: pd.Series) -> list[str]:
        return places((scores - self.start) / (self.end - self.start)).tolist()

    @property
    def box(self) -> str:
        return f"-.5 -{BAR_HEIGHT} {len(self.heights)} {BAR_HEIGHT}"

    @property
    def bars(self) -> str:
        return "".join(f"M{place} 0v-{height}" for place, height in enumerate(self.heights) if height)

    @property
    def threshold_anchor(self) -> str:
        """Near an end, the threshold's label turns inwards, and takes the place of that end's own label."""
        return "start" if self.threshold_place < 0.3 else "end" if self.threshold_place > 0.7 else "middle"


def answers(patients: Patients, scale: Scale) -> Iterator[Answer | None]:
    """Yields the answer for each patient, or None for one who has no score."""
    model, table = patients.model, patients.table(TrustSignals, model=patients.model.model)
    risks, swapped, low, high = patients.predictions["risk"], table["swap_risk"], table["refit_low"], table["refit_high"]
    errors = {row.error: _known_error(patients.site, row) for row in patients.site.rows(KnownError, model=model.model)}
    scores = score_texts(model, risks)
    ranges = zip(percents(low), percents(high), scale.places(low), scale.places(high), strict=True)
    shares = table["share_below"].where(table["share_below"] > 0), table["share_equal"].where(table["share_equal"] >= NOTABLE_TIE)

    @cache
    def relied_on(names: str) -> str:
        return formats.listing([patients.in_sentence(name) for name in json.loads(names)])

    for row, (own, signals, score, place, side, below, equal, swap_risk, swap_change, refits_range) in enumerate(
        zip(
            Prediction.read(patients.predictions),
            TrustSignals.read(table),
            scores,
            scale.places(risks),
            _sides(risks.to_numpy(), model.threshold, scores == scale.threshold),
            *map(percents, shares),
            percents(swapped),
            changes(risks, swapped),
            ranges,
            strict=True,
        )
    ):
        if not score:
            yield None
            continue
        relies_on = relied_on(signals.relies_on)
        yield Answer(
            grade=own.trust,
            checks=sorted(_checks(signals, bool(relies_on)), key=WORST_FIRST.__getitem__),
            flagged=own.flagged,
            side=side,
            seen_in_training=own.split == "train",
            score=score,
            place=place,
            share_below=below,
            share_equal=equal,
            known_error=errors.get(signals.error, NO_ERROR),
            relies_on=relies_on,
            swap_group="" if signals.swap_group == MISSING else isolated(signals.swap_group),
            swap_risk=swap_risk,
            swap_change=swap_change,
            swap_reverses=signals.reverses_flag,
            doubt=_doubt(signals, patients.site.study.trust.refits),
            refits_range=refits_range,
            unfamiliar=_unfamiliar(patients, signals.unfamiliar_input, row),
        )


NO_ERROR = Markup()
WORST_FIRST = {
    (grade, check): (-level, place) for level, grade in enumerate(GRADES) for place, check in enumerate(Check)
}


def _sides(scores: np.ndarray, threshold: float, printed_alike: np.ndarray) -> list[str]:
    above = scores > threshold
    cases = [scores == threshold, printed_alike & above, printed_alike, above]
    return np.select(cases, [Side.AT, Side.JUST_ABOVE, Side.JUST_BELOW, Side.ABOVE], Side.BELOW).tolist()


def _checks(signals: TrustSignals, moves: bool) -> Iterator[tuple[Grade, Check]]:
    if signals.skill != Grade.GREEN:
        yield signals.skill, Check.NO_SKILL
    if signals.error:
        yield signals.calibration, Check.KNOWN_ERROR
    if moves:
        yield signals.reliance, Check.ONE_SWAP if signals.swap_group else Check.ALL_SWAPS
    elif not math.isnan(signals.swap_risk):
        yield signals.reliance, Check.SLIGHT_SWAP if signals.reverses_flag else Check.NO_SWAP
    if signals.by_lot:
        yield signals.uncertainty, Check.BY_LOT
    elif signals.method == Method.PERCENTILE:
        yield signals.uncertainty, Check.NEARER if signals.doubt else Check.NEAREST
    else:
        yield signals.uncertainty, Check.REFITS if signals.method == Method.REFITS else Check.NEAR_HALF
    if signals.unfamiliar_input:
        yield signals.familiarity, Check.UNFAMILIAR


def _doubt(signals: TrustSignals, refits: int) -> str:
    """Returns the refits that reverse the flag, the share of patients nearer the threshold, or the uncertainty."""
    if signals.method == Method.REFITS:
        return str(round(signals.doubt * refits) or "none")
    if signals.method == Method.PERCENTILE:
        return "<0.1%" if signals.doubt < 0.05 else f"{signals.doubt:.1f}%"
    return formats.fixed(signals.doubt)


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
