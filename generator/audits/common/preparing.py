"""Loading what a study names: its records, its cohort and any models that it supplies."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from generator.cohort.assembly import assemble_cohort
from generator.cohort.cohort import Cohort
from generator.cohort.records import complete_study, open_source
from generator.cohort.value_labels import with_variable_labels
from generator.io.columns import as_pandas
from generator.models.assembly import open_models
from generator.models.load.scores import with_ranks
from generator.models.train.refitting import with_affordable_refits
from generator.study.schema import Study


def load_inputs(
    study: Study, data: pd.DataFrame | None, fitted: Mapping[str, Any]
) -> tuple[Study, Cohort, dict[str, Any]]:
    """Returns the study, with the settings that depend on the data filled in, its cohort and the supplied models."""
    data = None if data is None else as_pandas(data)
    study, records = open_source(study) if data is None else (study, None)
    study, supplied = open_models(study, fitted)
    if records and supplied:
        # Only now are a saved model's own inputs known.
        study = complete_study(study, records)
    study = with_variable_labels(study) if data is None else study
    cohort = assemble_cohort(study, data, records)
    # Later stages record the study, and send it to other machines.
    study = study.model_copy(update={"data": study.data.model_copy(update={"database": None, "query": None})})
    study = with_ranks(study, cohort)
    study = with_affordable_refits(study, int((~cohort.held_out).sum()))
    return study, cohort, supplied
