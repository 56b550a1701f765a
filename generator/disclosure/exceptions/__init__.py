"""The tables that their declarations cannot wholly make safe, each with the function that does the rest."""

from collections.abc import Callable

from generator.audits.cohort_summary import GroupSize
from generator.audits.curves import AtThreshold
from generator.audits.explanations import ScoreGap
from generator.audits.limitations import Limitation
from generator.audits.performance import MetricRow
from generator.audits.slices import Slice, SliceCondition, SliceReach
from generator.core.conclusions import Conclusion, Finding, GroupAnswer
from generator.core.tables import Row
from generator.disclosure.exceptions import conclusions, hidden_groups, performance
from generator.disclosure.suppression import Draft

EXCEPTIONS: dict[type[Row], Callable[[Draft], None]] = {
    GroupSize: performance.group_sizes,
    MetricRow: performance.metrics,
    Finding: performance.findings,
    AtThreshold: performance.thresholds,
    GroupAnswer: conclusions.answers,
    Conclusion: conclusions.conclusions,
    Slice: hidden_groups.slices,
    SliceCondition: hidden_groups.slice_conditions,
    SliceReach: hidden_groups.slice_reach,
    ScoreGap: hidden_groups.score_gaps,
    Limitation: hidden_groups.limitations,
}
