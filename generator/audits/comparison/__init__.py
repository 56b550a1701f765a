"""Comparisons of models with each other, and of sites with each other. Each part runs if the study allows it."""

import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.comparison.models import model_pairs
from generator.audits.comparison.tables import ComparisonPart, CrossSiteResult, ModelDifference, SiteOutcome

PARTS = (ModelDifference, CrossSiteResult, SiteOutcome)


def run(context: AuditContext) -> list[pd.DataFrame]:
    refusals = {part: refusal for part in PARTS if (refusal := context.refusal(part))}
    if len(refusals) == len(PARTS):
        if any(model_pairs(context)):
            raise refusals[ModelDifference]
        if sites_of(context):
            raise refusals[SiteOutcome]
        raise CannotRun("It needs two models of one outcome, or patients from two or more sites.", "data.site")
    rows = [{"table": part.declaration.name, **vars(refusals.get(part, CannotRun("")))} for part in PARTS]
    return [ComparisonPart.frame(rows)]


AUDIT = Audit("Gathering the comparisons", (ComparisonPart,), run, needs=PARTS, page="comparison")
