"""How many patients does each model flag at each site, and how many cases does it find there?"""

from dataclasses import replace
from typing import Annotated

import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.censored import rests_on_a_handful
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import evaluation_sample, flag_rates, partitions
from generator.core.columns import GROUP_CONFUSION, GROUP_FLAGS, GROUP_SIZE, Count, Limit, Rate
from generator.core.tables import GroupRow, stack
from generator.stats.measures import Measures


class SitePerformance(GroupRow, table="site_performance", public=True):
    """The flag rate and sensitivity at each site."""

    n: Annotated[float, Count(GROUP_SIZE)]
    flag_rate: Annotated[float, Rate("n", GROUP_FLAGS)]
    flag_rate_low: Limit
    flag_rate_high: Limit
    sensitivity: Annotated[float, Rate("group.events_rows", GROUP_CONFUSION)]
    sensitivity_low: Limit
    sensitivity_high: Limit


def run(context: AuditContext) -> list[pd.DataFrame]:
    sites = sites_of(context)
    if sites is None or sites.name in context.cohort.attributes:
        raise CannotRun("It needs two or more sites that are not already among the groups.", "data.site")
    cohort, frames = replace(context.cohort, attributes={sites.name: sites}), []
    for model in context.models.values():
        _, by_site = partitions(cohort, model.evaluated, outcome=model.outcome)
        measures = Measures(evaluation_sample(model), by_site.cells)
        flagged = flag_rates(model, by_site, cohort).columns("flag_rate", "flag_rate_")
        sensitivity = measures["sensitivity"].where(~rests_on_a_handful(model, by_site, cohort))
        found = sensitivity.columns("sensitivity", "sensitivity_")
        frames.append(by_site.frame(model.name, n=by_site.cells.rows(), **flagged, **found))
    return [stack(frames)]


AUDIT = Audit("Comparing sites", (SitePerformance,), run, flagged_outcomes=True)
