"""Each patient's table of remedies. Few of its rows differ, so each distinct one is rendered once."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from generator.pages.patient_columns import SLOT, percents
from generator.pages.remedy_results import NO_CHANGE, Results
from generator.pages.site import Site


def remedy_sections(site: Site, predictions: pd.DataFrame) -> Iterator[Markup]:
    """The section for each patient who has a page, in order. It is empty without remedies."""
    if "remedy_predictions" not in site.edition.tables:
        return repeat(Markup(), len(predictions))
    table, say = site.table("remedy_predictions"), site.sentences("patient-remedies")
    results = Results(site, table["model"].iloc[0], table["by"].iloc[0])
    is_risk = site.row("models", model=results.model).probabilities
    now = predictions.assign(risk=predictions["risk"] if is_risk else np.nan, by_lottery=False)

    def frame(listed: Any, has_risk: bool, *rest: Any) -> str:
        return str(say.row(listed, SLOT * has_risk, *rest))

    columns = []
    for remedy, own in [(NO_CHANGE, now), *table.groupby("remedy", sort=False, observed=True)]:
        parts = [own["risk"].notna(), own["flagged"], own["by_lottery"], own["trust"].fillna("")]
        frames = map(cache(partial(frame, results.listed[remedy])), *(part.tolist() for part in parts))
        columns.append(list(map(str.replace, frames, repeat(SLOT), percents(own["risk"]))))
    start, end = str(say.section(results, Markup(SLOT))).split(SLOT)
    return (Markup("".join([start, *own, end])) for own in zip(*columns, strict=True))
