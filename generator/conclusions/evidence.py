"""What one model's scores and outcomes show about any set of its patients."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from generator.audits.common.context import AuditContext
from generator.audits.common.subgroups import evaluation_sample
from generator.audits.performance import MetricRow
from generator.conclusions.scopes import Family, Scope, named_attributes
from generator.models.model import Model
from generator.stats.bands import Term
from generator.stats.calibration import log_odds, risk_bounds
from generator.stats.intervals import Z95, CellEstimate
from generator.stats.measures import Measures, Sample, is_coarse
from generator.stats.same_score import Contrast, SameScore
from generator.study.audit_settings import Materiality

LEVEL_FOR_SCORES = 0.01


@dataclass(frozen=True)
class Evidence:
    """The evidence is one model's estimates for any scope.

    A scope's shift is the log odds ratio of the outcome, against other patients with the same score. It is 0 where a
    score means the same risk for both, and above 0 where the scope's risk is underestimated.
    """

    context: AuditContext
    model: Model
    _contrasts: dict[tuple[Scope, ...], Contrast] = field(default_factory=dict)
    _missed: dict[tuple[Scope, float], float] = field(default_factory=dict)

    @property
    def margins(self) -> Materiality:
        return self.context.study.materiality

    @cached_property
    def sample(self) -> Sample:
        """The evaluated rows. Scores that are all 0 or 1 are decisions; among other scores, a 0 is a rounded risk."""
        sample = evaluation_sample(self.model)
        if not sample.probabilities or np.isin(sample.scores, (0, 1)).all():
            return replace(sample, probabilities=False)
        return replace(sample, scores=np.clip(sample.risks, *risk_bounds(sample.risks)))

    @cached_property
    def is_coarse(self) -> bool:
        return is_coarse(self.sample.scores)

    def missed_at_most(self, scope: Scope) -> float:
        """The most cases in 100 that the scope may be losing to a shift, with the threshold where it is."""
        highest = np.nan_to_num(self._shift_limits(scope)[1], nan=np.inf)
        bound = self.missed(scope, highest) if scope.people and not self.model.cohort.only_unflagged else 100.0
        if self.is_coarse and scope.family != Family.EVERYONE:
            bound = np.fmax(bound, -100 * Term.between(self.measures(scope.inside)["sensitivity"]).limits(Z95)[0])
        return float(min(np.ceil(round(bound, 6)), 100))

    def missed_at_least(self, scope: Scope) -> float:
        return float(np.floor(self.missed(scope, self._shift_limits(scope)[0])))

    def _shift_limits(self, scope: Scope) -> tuple[float, float]:
        """Returns a shift's 95% limits, widened for the calibration slope, which is as uncertain as the AUROC."""
        shift, whole = self.shift(scope), self.whole.auroc.at(0)
        slope_error = np.sqrt(whole.variance) / max(whole.value - 0.5, 0.01)
        margin = Z95 * np.hypot(shift.error, max(shift.value, 0) * slope_error)
        return shift.value - margin, shift.value + margin

    def missed(self, scope: Scope, shift: float) -> float:
        """Returns how many of the scope's cases in 100 go unflagged because of a shift of this size.

        An error that everyone shares costs no flag under a top share, whose cut moves with the scores.
        """
        is_everyone = scope.family == Family.EVERYONE
        if not shift > 0 or (is_everyone and (self.model.settings.flag.top or not self.sample.probabilities)):
            return 0.0
        beyond_curve = 0.0 if is_everyone else np.nan_to_num(self.shift(scope).value)
        if (scope, shift) not in self._missed:
            self._missed[scope, shift] = 100 * self.same_score.cases_moved(scope.inside, shift, beyond_curve)
        return self._missed[scope, shift]

    def score_gap(self, scope: Scope) -> Term:
        """How much higher the scope's scores are than the others', in log-odds of the outcome."""
        return Term.between(self.measures(scope.inside).cells.mean(log_odds(self.sample.curve)))

    def tiers_could_cause(self, scope: Scope, shift: Term) -> bool:
        """Whether coarse scores could mimic the shift: a riskier group has more cases within each of a few tiers."""
        return self.is_coarse and scope.family != Family.EVERYONE and self.score_gap(scope).value * shift.value > 0

    @cached_property
    def same_score(self) -> SameScore:
        return SameScore(self.sample)

    def contrast(self, scope: Scope, given: Sequence[Scope] = ()) -> Contrast:
        """The scope against everyone else, once the errors of the scopes `given` are allowed for."""
        key = (scope, *given)
        if key not in self._contrasts:
            self._contrasts[key] = self.same_score.contrast(scope.inside, given=[other.inside for other in given])
        return self._contrasts[key]

    def shift(self, scope: Scope) -> Term:
        """Returns the scope's shift. Everyone has nobody to be compared with, and gets the calibration intercept."""
        if scope.family == Family.EVERYONE:
            return Term.of(self.whole["calibration_intercept"].at(0))
        return self.contrast(scope).shift

    def explains_score_gap(self, scope: Scope, shift: Term) -> bool:
        """Whether the scope's scores clearly differ from others', and a shift that may matter is half of the reason.

        Which way to look follows from the scores alone, so the shift needs far less proof than where any might do.
        """
        if not (shift.p / 2 < LEVEL_FOR_SCORES and scope.is_judged) or self.rules_out(shift):
            return False
        gap = self.score_gap(scope)
        return gap.p < LEVEL_FOR_SCORES / 10 and shift.value / gap.value < -0.5

    def rules_out(self, shift: Term) -> bool:
        """The equivalence test: whether the whole 90% interval of a shift is too small to matter."""
        low, high = shift.limits()
        return -self.margins.shift < low and high < self.margins.shift

    def measures(self, *masks: np.ndarray) -> Measures:
        """Returns the metrics with a cell for each mask, and a last one for the other rows. Masks must not overlap."""
        return Measures(self.sample, self.sample.cells(np.select(masks, range(len(masks)), len(masks)), len(masks) + 1))

    @cached_property
    def whole(self) -> Measures:
        return Measures(self.sample, self.sample.cells(np.zeros(len(self.sample.outcome), dtype=np.intp), 1))

    def auroc(self, scope: Scope) -> CellEstimate:
        if scope.family == Family.SITE:
            return self._site_aurocs[scope.group]
        return self.whole.auroc.at(0) if scope.family == Family.EVERYONE else self._measured_aurocs[scope.key]

    @cached_property
    def _measured_aurocs(self) -> dict[tuple[str, str], CellEstimate]:
        table = self.context[MetricRow]
        rows = MetricRow.read(table[(table["model"] == self.model.name) & (table["metric"] == "auroc")])
        return {(r.attribute, r.group): CellEstimate(r.estimate, r.low, r.high, r.standard_error**2) for r in rows}

    @cached_property
    def _site_aurocs(self) -> dict[str, CellEstimate]:
        sites = self.context.once(named_attributes)[self.context.study.data.site or ""]
        cells = self.sample.cells(sites.codes[self.model.evaluated].astype(np.intp), len(sites.groups))
        areas = Measures(self.sample, cells).auroc
        return {site: areas.at(code) for code, site in enumerate(sites.groups)}
