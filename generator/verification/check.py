"""`check`: the study's limits, with no more computed than they need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from generator.audits import care, drift, label_choice, performance, policy, slices
from generator.audits.alerts import lateness, workload
from generator.audits.common.context import AuditContext
from generator.audits.common.preparing import load_inputs
from generator.conclusions.tables import ANSWERS_AUDIT, FINDINGS_AUDIT
from generator.core.conclusions import GroupAnswer
from generator.disclosure import suppressor_of
from generator.errors import InputError
from generator.models.assembly import assemble_models
from generator.pages.plain_text import sentences
from generator.pages.policy import Line, summary, worded
from generator.progress import Progress, silent
from generator.study.loading import StudySource, load_study
from generator.study.schema import Study, bound_models
from generator.workers import available_workers


@dataclass(frozen=True)
class Checked:
    """`table` is the table `policy`, never suppressed. `lines` and `summary` hold only what may be published."""

    table: pd.DataFrame
    lines: list[Line]
    summary: str

    @property
    def passed(self) -> bool:
        return bool((self.table["status"] == policy.Status.MET).all())

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        """A failed `assert` prints this, perhaps in a public log."""
        return "\n".join([*(f"{line.model}: {line}" for line in self.lines), self.summary])


def check(
    study: StudySource,
    *,
    data: pd.DataFrame | None = None,
    models: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Checked:
    """Applies the study's [policy], and writes nothing. The arguments are those of `audit`."""
    settings = load_study(study, table=data, fitted=models or {})
    limits = settings.policy
    if not limits.has_limits:
        raise InputError(
            "policy: the study sets no limits, so there is nothing to check. Add a [policy] section, such as "
            f'`min_auroc = 0.65` and `no_disparity = ["{next(iter(settings.groups))}"]`.'
        )
    by_group = bool(limits.no_disparity or limits.rule_out_gaps)
    measures = performance.audit_for_check(by_group=by_group)
    evidence = (measures, care.AUDIT, drift.AUDIT, slices.AUDIT, label_choice.AUDIT)
    audits = (*evidence, lateness.AUDIT, workload.AUDIT, FINDINGS_AUDIT, ANSWERS_AUDIT, policy.AUDIT)
    progress("Preparing the cohort")
    settings, cohort, supplied = load_inputs(settings, data, models or {})
    progress("Preparing the models")
    # The cohort and its split are still those of the whole study.
    settings = _with_needed_models(settings)
    assembled = assemble_models(settings, cohort, supplied)
    tables = AuditContext(
        settings, assembled[settings.primary_model].cohort, assembled, audits, available_workers(jobs), progress
    )
    return Checked(tables[policy.PolicyRow], *_publishable_result(tables))


def _with_needed_models(study: Study) -> Study:
    """Returns the study without the models that no limit depends on."""
    limits = study.policy
    # Drift's alerts are adjusted over every model, and they and the other labels can change a group's answer.
    reads_others = (limits.no_disparity or limits.rule_out_gaps) and (study.data.time or study.label_choice)
    # Who is treated may follow any model's score.
    if limits.no_drift or reads_others or study.data.treated:
        return study
    bound = bound_models(study)
    return study.model_copy(update={"models": {name: own for name, own in study.models.items() if name in bound}})


def _publishable_result(context: AuditContext) -> tuple[list[Line], str]:
    """Returns a line for each limit, and a summary, from no more than may be published."""
    is_open = context.study.data.sensitivity == "open"
    shown = context.__getitem__ if is_open else suppressor_of(context).public
    rows = policy.PolicyRow.read(shown(policy.PolicyRow))
    by_group = any(row.limit == "no_disparity" for row in rows)
    answers = GroupAnswer.read(shown(GroupAnswer)) if by_group else []
    say = sentences("policy", context.study, "open" if is_open else "public")
    return worded(say, rows, answers), summary(say, rows)
