"""Each patient's risk and flag under each remedy of the primary model, and their trust grade where it has one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.patient_rows import rows_of, stack_patients
from generator.audits.counterfactuals import TrustSwap, trust_swaps
from generator.audits.remedies.experiment import Remedy, Subjects
from generator.audits.remedies.fitting import try_remedies
from generator.audits.remedies.tables import RemedyName, RemedyPrediction
from generator.audits.slices import Slice, SliceCondition
from generator.audits.trust import (
    GRADES,
    Grade,
    Method,
    Prediction,
    TrustSignals,
    known_errors,
    levels_of,
    primary_refits,
)
from generator.core.conclusions import Conclusion, GroupAnswer
from generator.core.tables import EVERYONE
from generator.dtypes import TEXT
from generator.stats import trust
from generator.stats.calibration import log_odds
from generator.stats.logistic import expit
from generator.stats.quantiles import quantiles


@dataclass(frozen=True)
class Patients(Subjects):
    """These are the rows that have a page, with what the trust signals of every remedy share.

    The rows are in order of score, in which a rule looks them up several times as fast.
    """

    @cached_property
    def signals(self) -> pd.DataFrame:
        """The model's trust signals, for every row of the cohort."""
        return rows_of(self.experiment.context[TrustSignals], self.experiment.model)

    @cached_property
    def method(self) -> str:
        return self.signals["method"].iloc[self.rows[0]]

    @cached_property
    def lasting_level(self) -> np.ndarray:
        """The worst of the signals that no rule applied to a score is shown to mend."""
        levels = (levels_of(self.signals[name]) for name in ("familiarity", "skill", "timeliness"))
        return reduce(np.maximum, levels).astype(np.int8)[self.rows]

    @cached_property
    def tie_breaks(self) -> np.ndarray:
        return self.experiment.model.cohort.tie_breaks[self.rows]

    @cached_property
    def scores(self) -> np.ndarray:
        return self.experiment.scores[self.rows]

    def refits(self) -> Iterator[np.ndarray]:
        """Yields each refit's scores, shifted to put its cut at the model's, since the rules were fitted to that."""
        model = self.experiment.model
        for cut, every in self.experiment.context.once(primary_refits):
            scores = every[self.rows]
            # The nudge keeps a score that ties with the cut on its side of it.
            nudge = np.where(cut.flags(scores, self.tie_breaks), 1e-9, -1e-9)
            yield expit(log_odds(scores) + np.diff(log_odds(np.array([cut.score, model.cut.score]))) + nudge)

    @cached_property
    def nearby(self) -> dict[float, np.ndarray]:
        """The scores that lie so many percentiles beyond each patient's, and beyond those who share it."""
        model = self.experiment.model
        below, equal = (self.signals[name].fillna(0).to_numpy()[self.rows] for name in ("share_below", "share_equal"))
        scores, weights = self.experiment.scores[model.evaluated], model.outcome.weights[model.evaluated]
        places = {-limit: below - limit / 100 for limit in trust.PERCENTILE_LIMITS}
        places |= {limit: below + equal + limit / 100 for limit in trust.PERCENTILE_LIMITS}
        order = np.argsort(scores)
        scores, weights = scores[order], weights[order]
        return {step: quantiles(scores, weights, np.clip(own, 0, 1)) for step, own in places.items()}

    @cached_property
    def swaps(self) -> list[TrustSwap]:
        """The swaps of the trust grade, and those of the attribute that the remedies' rules may read."""
        model, attribute = self.experiment.model, self.experiment.attribute
        swaps = trust_swaps(self.experiment.context, model)
        if not any(swap.attribute and swap.attribute.name == attribute.name for swap in swaps):
            swaps += [TrustSwap(attribute, code, model.scores) for code in range(len(attribute.groups))]
        return swaps


@dataclass(frozen=True)
class Grading:
    """A grading asks the signals of audits/trust.py of the model and the remedy's rule together."""

    patients: Patients
    remedy: Remedy

    @cached_property
    def flagged(self) -> np.ndarray:
        return self.remedy.flagged[self.patients.rows]

    @cached_property
    def rule(self) -> Callable[[np.ndarray], np.ndarray]:
        assert self.remedy.rules is not None
        return self.remedy.rules.on(self.patients)

    @cached_property
    def values(self) -> np.ndarray:
        """What the rule makes of each patient's own score."""
        return self.rule(self.patients.scores)

    @cached_property
    def risk(self) -> np.ndarray | None:
        return None if self.remedy.risk is None else self.remedy.risk[self.patients.rows]

    def chance(self, scores: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Returns the chance of a flag at these scores, which is 0 or 1 unless there is a lottery."""
        values, tie_breaks = self.rule(scores) if values is None else values, self.patients.tie_breaks
        if self.remedy.cut:
            return self.remedy.cut.flags(values, tie_breaks) * 1.0
        return np.where(np.isnan(values), self.patients.experiment.model_cut.flags(scores, tie_breaks), values)

    def reverses(self, scores: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return (self.patients.draws < self.chance(scores, values)) != self.flagged

    def reliance(self) -> np.ndarray:
        """A rule that reads the attribute makes the flag rest on it, even if the score does not."""
        patients, remedy = self.patients, self.remedy
        assert remedy.rules is not None
        attribute, model = patients.experiment.attribute, patients.experiment.model
        levels = []
        for swap in patients.swaps:
            gap = np.zeros(len(patients.rows))
            if swap.risk is not model.scores:
                gap = np.nan_to_num(swap.risk - model.scores)[patients.rows]
            rule, scores = self.rule, patients.scores + gap
            if remedy.pooled is not None and (swap.attribute or attribute).name == attribute.name:
                rule = remedy.rules.on(patients, swap.group if swap.attribute else attribute.reference)
            values = rule(scores)
            gap_shown = gap if self.risk is None else values - self.risk
            levels.append(
                trust.reliance_level(gap_shown, self.reverses(scores, values), to_reference=swap.to_reference)
            )
        return np.max(levels, axis=0)

    def uncertainty(self) -> np.ndarray:
        patients = self.patients
        if patients.method == Method.REFITS:
            reversals = sum(np.abs(self.chance(scores) - self.flagged) for scores in patients.refits())
            return trust.refits_level(np.asarray(reversals) / patients.experiment.context.study.trust.refits)
        by_lottery = trust.refits_level(np.abs(self.chance(patients.scores, self.values) - self.flagged))
        if patients.method == Method.CLINICALMIRROR:
            risk = patients.scores if self.risk is None else self.risk
            return np.maximum(by_lottery, trust.clinicalmirror_level(trust.clinicalmirror_uncertainty(risk)))
        within = [
            self.reverses(patients.nearby[-limit]) | self.reverses(patients.nearby[limit])
            for limit in trust.PERCENTILE_LIMITS
        ]
        return np.maximum(by_lottery, np.sum(within, axis=0, dtype=np.int8))

    def calibration(self) -> np.ndarray:
        """A known error still counts unless the remedy's risks at least halve it."""
        experiment, rows, risk = self.patients.experiment, self.patients.rows, self.remedy.risk
        model, levels = experiment.model, np.zeros(len(self.flagged), dtype=np.int8)
        for error, members in known_errors(experiment.context, model):
            observed, predicted, judged = error.observed, error.predicted, members & model.evaluated
            if risk is None:
                # A rule by group is fitted to that group's outcomes, so its flags allow for the error already.
                allowed_for = error.attribute in (EVERYONE, experiment.attribute.name) or not model.probabilities
                corrected = trust.corrected_risk(self.patients.scores, observed, predicted)
                reverses = self.reverses(corrected) & (not allowed_for)
            else:
                seen, said = model.outcome.rate(judged), np.average(risk[judged], weights=model.outcome.weights[judged])
                if abs(seen - said) <= abs(observed - predicted) / 2:
                    continue
                reverses = self.reverses(self.patients.scores, trust.corrected_risk(risk[rows], seen, said))
            levels = np.maximum(levels, trust.calibration_level(members[rows], reverses))
        return levels

    def levels(self) -> np.ndarray:
        """Returns the place of each grade in GRADES, or -1 where there is no score."""
        levels = [self.reliance(), self.uncertainty(), self.calibration(), self.patients.lasting_level]
        if self.remedy.cut:
            by_lot = trust.decided_by_lot(self.values, self.flagged, self.remedy.cut.score)
            levels.append(np.where(by_lot, GRADES.index(Grade.RED), 0))
        return np.where(np.isnan(self.patients.scores), -1, reduce(np.maximum, levels))


def run(context: AuditContext) -> list[pd.DataFrame]:
    if not context.study.shows("remedies"):
        raise CannotRun("The study leaves the remedies out.", "site.pages")
    experiment, made = next(tried for tried in context.once(try_remedies) if tried[0].model is context.primary)
    rows = np.flatnonzero(rows_of(context[Prediction], experiment.model)["page"] != "")
    patients = Patients(experiment, rows[np.argsort(experiment.scores[rows])])
    frames = [
        _predictions(patients, name, remedy)
        for name, remedy in made.items()
        if isinstance(remedy, Remedy) and name != RemedyName.NO_CHANGE
    ]
    if not frames:
        raise CannotRun("No remedy could be tried on the primary model.")
    return [stack_patients(context, frames)]


def _predictions(patients: Patients, name: str, remedy: Remedy) -> dict[str, Any]:
    experiment, grading, rows = patients.experiment, Grading(patients, remedy), np.sort(patients.rows)
    by_lottery, levels = np.zeros(len(experiment.scores), dtype=bool), np.full(len(experiment.scores), -1, np.int8)
    if remedy.by_lottery:
        chance = grading.chance(patients.scores, grading.values)
        by_lottery[patients.rows] = (chance > 1e-9) & (chance < 1 - 1e-9)
    if remedy.rules:
        levels[patients.rows] = grading.levels()
    return {
        "id": experiment.context.cohort.ids.iloc[rows],
        "model": experiment.model.name,
        "by": experiment.attribute.name,
        "remedy": name,
        "risk": np.nan if remedy.risk is None else remedy.risk[rows],
        "flagged": remedy.flagged[rows],
        "by_lottery": by_lottery[rows],
        "trust": pd.array(["", *GRADES], dtype=TEXT).take(levels[rows] + 1),
    }


AUDIT = Audit(
    "Applying remedies to each patient",
    (RemedyPrediction,),
    run,
    needs=(Prediction, TrustSignals, Slice, SliceCondition, Conclusion, GroupAnswer),
    page="patients",
    flagged_outcomes=True,
)
