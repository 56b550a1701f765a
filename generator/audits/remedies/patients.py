"""Each patient's risk and flag under each remedy of the primary model, and their trust grade where it has one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun, as_categories
from generator.audits.counterfactuals import TrustSwap, trust_swaps
from generator.audits.remedies.experiment import Experiment, Remedy
from generator.audits.remedies.fitting import try_remedies
from generator.audits.remedies.tables import RemedyName, RemedyPrediction
from generator.audits.slices import Slice, SliceCondition
from generator.audits.trust import GRADES, Grade, Method, Prediction, TrustSignals, known_errors, primary_refits
from generator.core.conclusions import Conclusion, GroupAnswer
from generator.core.tables import EVERYONE, Row, stack
from generator.stats import trust
from generator.stats.calibration import log_odds
from generator.stats.logistic import expit
from generator.stats.quantiles import quantiles


@dataclass(frozen=True)
class Patients:
    """These are the rows that have a page, with what the trust signals of every remedy share."""

    experiment: Experiment
    rows: np.ndarray

    def own(self, table: type[Row]) -> pd.DataFrame:
        found = self.experiment.context[table]
        return found[found["model"] == self.experiment.model.name].iloc[self.rows]

    @cached_property
    def method(self) -> str:
        return self.own(TrustSignals)["method"].iloc[0]

    @cached_property
    def scores(self) -> np.ndarray:
        return self.experiment.scores[self.rows]

    def refits(self) -> Iterator[np.ndarray]:
        """Yields each refit's scores, shifted to put its cut at the model's, since the rules were fitted to that."""
        model = self.experiment.model
        for cut, every in self.experiment.context.once(primary_refits):
            scores = every[self.rows]
            # The nudge keeps a score that ties with the cut on its side of it.
            nudge = np.where(cut.flags(scores, model.cohort.tie_breaks[self.rows]), 1e-9, -1e-9)
            yield expit(log_odds(scores) + np.diff(log_odds(np.array([cut.score, model.cut.score]))) + nudge)

    @cached_property
    def nearby(self) -> dict[float, np.ndarray]:
        """The scores that lie so many percentiles beyond each patient's, and beyond those who share it."""
        model, signals = self.experiment.model, self.own(TrustSignals)
        below, equal = (signals[name].fillna(0).to_numpy() for name in ("share_below", "share_equal"))
        scores, weights = self.experiment.scores[model.evaluated], model.outcome.weights[model.evaluated]
        places = {-limit: below - limit / 100 for limit in trust.PERCENTILE_LIMITS}
        places |= {limit: below + equal + limit / 100 for limit in trust.PERCENTILE_LIMITS}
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
        return self.remedy.rules.on(self.patients.rows)

    def chance(self, scores: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Returns the chance of a flag at these scores, which is 0 or 1 unless there is a lottery."""
        experiment, rows = self.patients.experiment, self.patients.rows
        values, tie_breaks = self.rule(scores) if values is None else values, experiment.context.cohort.tie_breaks[rows]
        if self.remedy.cut:
            return self.remedy.cut.flags(values, tie_breaks) * 1.0
        return np.where(np.isnan(values), experiment.model_cut.flags(scores, tie_breaks), values)

    def reverses(self, scores: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return (self.patients.experiment.draws[self.patients.rows] < self.chance(scores, values)) != self.flagged

    def reliance(self) -> np.ndarray:
        """A rule that reads the attribute makes the flag rest on it, even if the score does not."""
        patients, remedy = self.patients, self.remedy
        assert remedy.rules is not None
        attribute, scores = patients.experiment.attribute, patients.experiment.model.scores[patients.rows]
        levels = []
        for swap in patients.swaps:
            gap, code = np.nan_to_num(swap.risk[patients.rows] - scores), None
            if remedy.pooled is not None and (swap.attribute or attribute).name == attribute.name:
                code = swap.group if swap.attribute else attribute.reference
            values = remedy.rules.on(patients.rows, code)(patients.scores + gap)
            gap_shown = gap if remedy.risk is None else values - remedy.risk[patients.rows]
            reverses = self.reverses(patients.scores + gap, values)
            levels.append(trust.reliance_level(gap_shown, reverses, to_reference=swap.to_reference))
        return np.max(levels, axis=0)

    def uncertainty(self) -> np.ndarray:
        patients = self.patients
        if patients.method == Method.REFITS:
            reversals = sum(np.abs(self.chance(scores) - self.flagged) for scores in patients.refits())
            return trust.refits_level(np.asarray(reversals) / patients.experiment.context.study.trust.refits)
        by_lottery = trust.refits_level(np.abs(self.chance(patients.scores) - self.flagged))
        if patients.method == Method.CLINICALMIRROR:
            risk = patients.scores if self.remedy.risk is None else self.remedy.risk[patients.rows]
            return np.maximum(by_lottery, trust.clinicalmirror_level(trust.clinicalmirror_uncertainty(risk)))
        within = [
            self.reverses(patients.nearby[-limit]) | self.reverses(patients.nearby[limit])
            for limit in trust.PERCENTILE_LIMITS
        ]
        return np.maximum(by_lottery, np.sum(within, axis=0))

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

    def grades(self) -> np.ndarray:
        signals = self.patients.own(TrustSignals)
        # No rule applied to a score is shown to mend these.
        kept = [pd.Index(GRADES).get_indexer(signals[name]) for name in ("familiarity", "skill", "timeliness")]
        if self.remedy.cut:
            by_lot = trust.decided_by_lot(self.rule(self.patients.scores), self.flagged, self.remedy.cut.score)
            kept.append(np.where(by_lot, GRADES.index(Grade.RED), 0))
        worst = np.max([self.reliance(), self.uncertainty(), self.calibration(), *kept], axis=0)
        return np.where(np.isnan(self.patients.scores), "", np.array(GRADES)[worst])


def run(context: AuditContext) -> list[pd.DataFrame]:
    if not context.study.shows("remedies"):
        raise CannotRun("The study leaves the remedies out.", "site.pages")
    experiment, made = next(tried for tried in context.once(try_remedies) if tried[0].model is context.primary)
    predictions = context[Prediction]
    patients = Patients(
        experiment, np.flatnonzero(predictions.loc[predictions["model"] == experiment.model.name, "page"] != "")
    )
    frames = [
        _predictions(patients, name, remedy)
        for name, remedy in made.items()
        if isinstance(remedy, Remedy) and name != RemedyName.NO_CHANGE
    ]
    if not frames:
        raise CannotRun("No remedy could be tried on the primary model.")
    return [as_categories(stack(frames), but=["id", "trust"])]


def _predictions(patients: Patients, name: str, remedy: Remedy) -> pd.DataFrame:
    experiment, rows, grading = patients.experiment, patients.rows, Grading(patients, remedy)
    chance = grading.chance(patients.scores) if remedy.by_lottery else np.zeros(len(rows))
    return pd.DataFrame(
        {
            "id": experiment.context.cohort.ids.iloc[rows],
            "model": experiment.model.name,
            "by": experiment.attribute.name,
            "remedy": name,
            "risk": np.nan if remedy.risk is None else remedy.risk[rows],
            "flagged": grading.flagged,
            "by_lottery": (chance > 1e-9) & (chance < 1 - 1e-9),
            "trust": grading.grades() if remedy.rules else "",
        }
    )


AUDIT = Audit(
    "Applying remedies to each patient",
    (RemedyPrediction,),
    run,
    needs=(Prediction, TrustSignals, Slice, SliceCondition, Conclusion, GroupAnswer),
    page="patients",
    flagged_outcomes=True,
)
