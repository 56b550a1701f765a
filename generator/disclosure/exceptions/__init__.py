"""The tables that their declarations cannot wholly make safe, each with the function that does the rest."""

from collections.abc import Callable

from generator.audits.cohort_summary import GroupSize
from generator.audits.curves import AtThreshold
from generator.audits.performance import MetricRow
from generator.core.conclusions import Conclusion, Finding, GroupAnswer
from generator.core.tables import Row
from generator.disclosure.exceptions import conclusions, performance
from generator.disclosure.suppression import Draft

EXCEPTIONS: dict[type[Row], Callable[[Draft], None]] = {
    GroupSize: performance.group_sizes,
    MetricRow: performance.metrics,
    Finding: performance.findings,
    AtThreshold: performance.thresholds,
    GroupAnswer: conclusions.answers,
    Conclusion: conclusions.conclusions,
}
