"""What the report could not do for each model, and why. It is public, so it names no file and quotes no value."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.counterfactuals import swappable
from generator.audits.explanations import Contribution
from generator.core.columns import Label
from generator.core.tables import ModelRow
from generator.models.model import Model
from generator.problems import counted

UNSCORED = "Scores for everyone"
THE_MODEL = 'file = "model.onnx"'
# The part of the report, the reason, and any setting that would lift the limit.
Limits = Iterator[tuple[str, ...]]


class Limitation(ModelRow, table="limitations", public=True):
    """What the report could not do for each model, and why."""

    feature: Label[str]
    reason: Label[str]
    setting: Label[str]


def run(context: AuditContext) -> list[pd.DataFrame]:
    rows = [
        Limitation(model=model.name, feature=feature, reason=reason, setting="".join(setting))
        for model in context.models.values()
        for find in (_evaluation, _explanations, _readings, _patient_pages)
        for feature, reason, *setting in find(model, context)
    ]
    return [Limitation.frame(rows)]


def _evaluation(model: Model, context: AuditContext) -> Limits:
    if days := context.study.drift.outcome_days:
        yield (
            "Recent outcomes",
            f"The outcome takes {counted(days, 'day')} to be known. So it counts as unknown in every record dated that "
            "close to the end of the data, or with no usable date, and no result rests on those records.",
        )
    if context.study.data.treated:
        yield (
            "Outcomes without care",
            "The model is judged on untreated patients, weighted to stand for the treated. This assumes that nothing "
            "decides who is treated but the score, the flag, the groups, the site and the date. If staff pick the "
            "sicker patients, a sound model will seem to overestimate risk.",
        )
    if model.learner is None:
        yield (
            "Independent test",
            "The model was built elsewhere, and may have been trained on these very patients. If so, it looks better "
            "here than it will on new patients.",
        )
    if (timeline := context.cohort.timelines.get(model.name)) and timeline.is_repeated:
        yield (
            "Calibration",
            "Each encounter is judged by its worst score before the event. The worst of many scores grows with their "
            "number, so it is not a risk, even if each of them is one.",
        )
    elif not model.probabilities:
        yield (
            "Calibration",
            "The scores only put patients in order. They are not risks, so they cannot be compared with how often the "
            "outcome happened.",
            "" if model.is_decision else 'scale = "probability"',
        )
    if model.predictor and np.isnan(model.scores).any():
        yield (
            UNSCORED,
            "The model gives no score where an input is missing or has a value that it does not know. Those patients "
            "are left out of its results.",
        )


def _explanations(model: Model, context: AuditContext) -> Limits:
    if model.predictor is None:
        reason = "Only the scores were supplied, so the report cannot say which inputs drive them."
        yield "Explanations", reason, THE_MODEL
        return
    contributions = context[Contribution]
    explained = contributions.loc[contributions["model"] == model.name, "baseline"].count()
    if explained < (~np.isnan(model.scores)).sum():
        yield (
            "Explanations for everyone",
            "Explaining this model is slow, so only a random sample of the scores is explained, starting with patients "
            "who have a page. The ranking of its inputs rests on that sample.",
            'patients = "held-out"' if context.study.site.patients == "all" else "",
        )


def _readings(model: Model, context: AuditContext) -> Limits:
    if not model.series:
        return
    yield (
        "Exact explanations",
        "Each variable’s readings get one contribution, against average readings taken at the same times. It is "
        "estimated from a sample of the ways to add the inputs one by one, so small ones can be out of order.",
    )
    yield (
        "Attention",
        "Training starts with attention that favours recent readings, and a small study may change that little. A "
        "smooth rise towards the prediction then says nothing about the patient.",
    )
    yield (
        "Checks on the readings",
        "The search for hidden groups and proxies, drift in inputs, and the warning about unfamiliar values look at "
        "the model’s other inputs, and not at its readings.",
    )
    if model is not context.primary:
        return
    yield (
        "Changing the readings",
        "Counterfactuals and the what-if form change the other inputs. The patient’s readings stay as recorded.",
    )
    if context.study.trust.uncertainty is None:
        yield (
            "Refits",
            "A sequence model is slow to train, so it was not retrained to see how much each score owes to chance. "
            "Trust grades use the score itself instead.",
            'uncertainty = "refits"',
        )


def _patient_pages(model: Model, context: AuditContext) -> Limits:
    """Swaps, the form and refits concern only the first model."""
    if model is not context.primary:
        return
    if model.predictor is None:
        reason = "Only the scores were supplied, so the model cannot be run again with {} changed."
        yield "Counterfactuals", reason.format("a patient’s group"), THE_MODEL
        yield "What-if form", reason.format("an input"), THE_MODEL
    else:
        if not swappable(model):
            yield (
                "Counterfactuals",
                "None of the audited attributes is an input, so changing one cannot move a score. The model may still "
                "depend on them through other inputs.",
            )
        if model.export is None:
            setting = "" if model.settings.file else THE_MODEL
            yield "What-if form", f"{model.export_or_reason} So the form is left out.", setting
    if model.learner is None:
        yield (
            "Refits",
            "The model was not trained here, so it cannot be retrained to see how much each score owes to chance. "
            "Trust grades use the score itself instead.",
            'train = "xgboost"',
        )


AUDIT = Audit("Listing what could not be done", (Limitation,), run, needs=(Contribution,))
