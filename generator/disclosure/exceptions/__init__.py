"""The tables that their declarations cannot wholly make safe, each with the function that does the rest."""

from collections.abc import Callable

from generator.audits.alerts.workload import AlertChoice, AlertRow
from generator.audits.cohort_summary import GroupSize
from generator.audits.comparison.tables import CrossSiteResult, DecisionCurve, ModelDifference, SiteOutcome
from generator.audits.curves import AtThreshold
from generator.audits.drift.tables import DriftAlert, DriftRow
from generator.audits.explanations import ScoreGap
from generator.audits.limitations import Limitation
from generator.audits.measurement_frequency import SparseCharts, SparsestSetting
from generator.audits.performance import MetricRow
from generator.audits.policy import PolicyRow
from generator.audits.remedies.tables import RemedyMeasure, RemedyMove, RemedyRow, ThresholdChoice
from generator.audits.slices import Slice, SliceCondition, SliceReach
from generator.audits.training_data.tables import TrainingDesign, TrainingPerformance
from generator.core.conclusions import Conclusion, Finding, GroupAnswer
from generator.core.tables import Row
from generator.disclosure.exceptions import (
    alerts,
    comparison,
    conclusions,
    drift,
    hidden_groups,
    measurement_frequency,
    performance,
    policy,
    remedies,
    training_data,
)
from generator.disclosure.suppression import Draft

EXCEPTIONS: dict[type[Row], Callable[[Draft], None]] = {
    GroupSize: performance.group_sizes,
    MetricRow: performance.metrics,
    Finding: performance.findings,
    AtThreshold: performance.thresholds,
    AlertRow: alerts.alert_figures,
    AlertChoice: alerts.alert_choices,
    GroupAnswer: conclusions.answers,
    Conclusion: conclusions.conclusions,
    PolicyRow: policy.policy,
    Slice: hidden_groups.slices,
    SliceCondition: hidden_groups.slice_conditions,
    SliceReach: hidden_groups.slice_reach,
    ScoreGap: hidden_groups.score_gaps,
    Limitation: hidden_groups.limitations,
    SparseCharts: measurement_frequency.ratio_of_public_rates,
    SparsestSetting: measurement_frequency.ratio_of_public_rates,
    RemedyRow: remedies.public_experiments,
    ThresholdChoice: remedies.public_experiments,
    RemedyMove: remedies.public_groups,
    RemedyMeasure: remedies.public_measures,
    ModelDifference: comparison.model_differences,
    DecisionCurve: comparison.decision_curves,
    CrossSiteResult: comparison.cross_site_validation,
    SiteOutcome: comparison.site_outcomes,
    DriftRow: drift.size_of_change,
    DriftAlert: drift.figures_of_alert,
    TrainingDesign: training_data.shares_of_design,
    TrainingPerformance: training_data.within_bounds,
}
