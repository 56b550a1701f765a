"""From a study to the Case that its audits work on."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.cohort.assembly import assemble_cohort
from generator.cohort.records import complete_study, open_source
from generator.cohort.value_labels import with_variable_labels
from generator.io.columns import as_pandas
from generator.models.assembly import assemble_models, open_models
from generator.models.train.refitting import with_affordable_refits
from generator.progress import Progress
from generator.study.schema import Study
from generator.workers import Workers


def prepared_context(
    study: Study,
    audits: Sequence[Audit],
    workers: Workers,
    progress: Progress,
    data: pd.DataFrame | None,
    fitted: Mapping[str, Any],
    only: Collection[str] | None = None,
) -> AuditContext:
    """`only` names the models to train and score. The cohort and its split are still those of the whole study."""
    progress("Preparing the cohort")
    data = None if data is None else as_pandas(data)
    study, records = open_source(study) if data is None else (study, None)
    study, supplied = open_models(study, fitted)
    if records and supplied:
        # Only now are a saved model's own inputs known.
        study = complete_study(study, records)
    study = with_variable_labels(study) if data is None else study
    cohort = assemble_cohort(study, data, records)
    del records  # as large as the cohort, and not needed while the models train
    study = with_affordable_refits(study, int((~cohort.held_out).sum()))
    progress("Preparing the models")
    if only is not None:
        study = study.model_copy(update={"models": {name: own for name, own in study.models.items() if name in only}})
    return AuditContext(study, cohort, assemble_models(study, cohort, supplied), audits, workers, progress)
