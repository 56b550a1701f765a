"""Every performance metric, declared once. Tables, suppression, pages, cards and the glossary follow from this list.

A `Rate` or a `Reciprocal` needs nothing else. Any other metric is computed by the attribute of its name in
`stats/measures.py`.
"""

import math
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import partial

from generator.core import formats
from generator.core.columns import HIDDEN


class Patients(StrEnum):
    """These are the sets of evaluated patients that a rate can count. Each value names a standard head-count."""

    ALL = "n"
    WITH_OUTCOME = "events"
    WITHOUT_OUTCOME = "others"
    FLAGGED = "flagged"
    UNFLAGGED = "unflagged"

    @property
    def is_by_flag(self) -> bool:
        return self in (Patients.FLAGGED, Patients.UNFLAGGED)


class NoEstimate(StrEnum):
    """These are the reasons why a metric, or a gap in one, has no figure."""

    RANKS = "the scores are ranks, not risks"
    WORST_OF_MANY = "the worst of many scores is not a risk"
    NOBODY_EVALUATED = "no patient was evaluated"
    NO_EVENTS = "nobody had the outcome"
    ALL_EVENTS = "everybody had the outcome"
    NOBODY_FLAGGED = "nobody was flagged"
    EVERYBODY_FLAGGED = "everybody was flagged"
    FEW_EVENTS = "it needs 10 patients with the outcome and as many without"
    SEPARATION = "the scores separate the outcomes completely"
    NO_FIT = "the scores vary too little, or are too extreme, to fit it"
    ZERO_RISKS = "every predicted risk is 0"
    ZERO_RATE = "it is 1 divided by a rate of 0"
    ALL_TREATED = "nearly all flagged patients were treated"
    FEW_UNTREATED = "too few flagged patients went untreated"
    NO_GAP = "it cannot be estimated for the group or its reference"
    UNTESTED = "too few cases to test"
    SUPPRESSED = HIDDEN


NOT_RISKS = (NoEstimate.RANKS, NoEstimate.WORST_OF_MANY)


def why_absent(reason: str) -> str:
    """Returns a table's reason as a reader is told it. A large group's figure can be hidden by one small count."""
    return "a count behind it is small enough to identify patients" if reason == HIDDEN else reason


@dataclass(frozen=True)
class Comparison:
    """A metric that has a comparison is tested in each group against the reference, and a gap in it is judged.

    Where several gaps have one cause, that of the lowest `directness` names it. `higher` and `lower` are the titles
    of a gap either way, which go on with "among" and the group. A gap in the group's favour needs no title: it is told
    from the side of those who fare worse.
    """

    directness: int
    higher: str = ""
    lower: str = ""


@dataclass(frozen=True)
class Metric:
    """A metric's `plain` meaning stands beside its `label` on a page, and its `definition` in the glossary.

    `ideal` is the best value, if there is one. A public edition rounds the metric by how far one patient can move it:
    `influence` divided by the rarer side of the outcome or, if it is a mean `over_all_rows`, by all of them.
    """

    name: str
    label: str
    plain: str
    definition: str
    _: KW_ONLY
    ideal: float | None = None
    bounds: tuple[float, float] = (0, 1)
    is_rate: bool = False  # whether it reads as a percentage
    needs_probabilities: bool = False
    needs_both_outcomes: bool = False
    over_all_rows: bool = False
    influence: float = 1.0
    comparison: Comparison | None = None

    @property
    def form(self) -> formats.Format:
        return formats.percent if self.is_rate else formats.fixed

    @property
    def gap_form(self) -> formats.Format:
        return formats.points if self.is_rate else partial(formats.fixed, signed=True)

    def gap_text(self, gap: float) -> str:
        text = self.gap_form(gap)
        return f"{text} points" if self.is_rate and text != formats.ABSENT else text


@dataclass(frozen=True, kw_only=True)
class Rate(Metric):
    """A rate is the share who are `hit`, `among` some patients. It has Wilson's interval."""

    hit: Patients
    among: Patients = Patients.ALL
    is_rate: bool = True


@dataclass(frozen=True, kw_only=True)
class Reciprocal(Metric):
    """A reciprocal is 1 divided by the rate that it is `of`, and its limits are likewise those of the rate."""

    of: str
    bounds: tuple[float, float] = (1, math.inf)


_DECLARED = (
    Rate(
        "prevalence",
        "Outcome rate",
        "Share who had the outcome",
        "The share of patients who had the outcome.",
        hit=Patients.WITH_OUTCOME,
    ),
    Metric(
        "mean_risk",
        "Mean predicted risk",
        "Average of the model’s risks",
        "The average of the model’s risks. It should be close to the outcome rate.",
        is_rate=True,
        needs_probabilities=True,
    ),
    Rate(
        "flag_rate",
        "Flag rate",
        "Share whom the model flagged",
        "The share of patients whose score reached the threshold.",
        hit=Patients.FLAGGED,
    ),
    Rate(
        "sensitivity",
        "Sensitivity",
        "Share flagged, of those with the outcome",
        "Of the patients who had the outcome, the share whom the model flagged. The rest were missed.",
        hit=Patients.FLAGGED,
        among=Patients.WITH_OUTCOME,
        ideal=1,
        comparison=Comparison(2, lower="The model misses more cases"),
    ),
    Rate(
        "specificity",
        "Specificity",
        "Share not flagged, of those without the outcome",
        "Of the patients who did not have the outcome, the share whom the model did not flag.",
        hit=Patients.UNFLAGGED,
        among=Patients.WITHOUT_OUTCOME,
        ideal=1,
    ),
    Rate(
        "false_positive_rate",
        "False-positive rate",
        "Share flagged, of those without the outcome",
        "Of the patients who did not have the outcome, the share whom the model flagged.",
        hit=Patients.FLAGGED,
        among=Patients.WITHOUT_OUTCOME,
        ideal=0,
        comparison=Comparison(3, higher="False alarms are more common"),
    ),
    Rate(
        "ppv",
        "Positive predictive value",
        "Share with the outcome, of those flagged",
        "Of the patients who were flagged, the share who had the outcome.",
        hit=Patients.WITH_OUTCOME,
        among=Patients.FLAGGED,
        ideal=1,
        comparison=Comparison(4, lower="A flag is right less often"),
    ),
    Reciprocal(
        "number_needed_to_evaluate",
        "Number needed to evaluate",
        "Patients flagged for each case found",
        "The number of flagged patients whom staff must see to find one case: 1 ÷ positive predictive value.",
        of="ppv",
        ideal=1,
    ),
    Rate(
        "npv",
        "Negative predictive value",
        "Share without the outcome, of those not flagged",
        "Of the patients who were not flagged, the share who did not have the outcome.",
        hit=Patients.WITHOUT_OUTCOME,
        among=Patients.UNFLAGGED,
        ideal=1,
    ),
    Metric(
        "auroc",
        "AUROC",
        "How well scores rank: 0.5 is chance, 1 is perfect",
        "The chance that a patient with the outcome gets a worse score than one without it. 0.5 is a coin toss and 1 "
        "is perfect. It is the area under the ROC curve, which plots sensitivity against the false-positive rate.",
        ideal=1,
        needs_both_outcomes=True,
        influence=0.5,
        comparison=Comparison(5, lower="The model ranks less well"),
    ),
    Metric(
        "auprc",
        "Average precision",
        "Area under the precision-recall curve",
        "Positive predictive value, averaged over all thresholds. A useless model scores the outcome rate.",
        ideal=1,
        needs_both_outcomes=True,
    ),
    Metric(
        "brier",
        "Brier score",
        "Mean squared error of the risks: lower is better",
        "The average squared difference between risk and outcome. Lower is better.",
        ideal=0,
        needs_probabilities=True,
        over_all_rows=True,
    ),
    Metric(
        "observed_to_expected",
        "Observed ÷ expected",
        "Cases seen for each one predicted",
        "The cases that occurred, divided by the number that the model predicted. Above 1, it underestimates risk.",
        ideal=1,
        bounds=(0, math.inf),
        needs_probabilities=True,
        comparison=Comparison(
            1, "There are more cases for each one predicted", "There are fewer cases for each one predicted"
        ),
    ),
    Metric(
        "calibration_intercept",
        "Calibration intercept",
        "0 is ideal; above it, risks run low",
        "How far all risks would have to shift, in log-odds, to match the outcomes. 0 is ideal.",
        ideal=0,
        bounds=(-math.inf, math.inf),
        needs_probabilities=True,
        needs_both_outcomes=True,
    ),
    Metric(
        "calibration_slope",
        "Calibration slope",
        "1 is ideal; below it, risks are too extreme",
        "Whether risks are spread correctly. Below 1, high risks are too high and low risks too low.",
        ideal=1,
        bounds=(-math.inf, math.inf),
        needs_probabilities=True,
        needs_both_outcomes=True,
    ),
)
METRICS = {metric.name: metric for metric in _DECLARED}
COMPARED = {metric.name: metric.comparison for metric in _DECLARED if metric.comparison}
MOST_DIRECT_FIRST = sorted(COMPARED, key=lambda name: COMPARED[name].directness)
