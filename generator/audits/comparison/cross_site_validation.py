"""Would the model work at another hospital? It is trained at each large site alone, and judged at every one.

A site is trained at only if it has 30 events and 30 non-events on both sides of the split.
"""

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import breakdowns, fewest_people, sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.person_draws import at_most
from generator.audits.common.subgroups import Block, tabulate
from generator.audits.comparison.tables import CrossSiteResult
from generator.cohort.cohort import Attribute
from generator.cohort.groups import OTHER_SITES
from generator.core.decisions import ALPHA
from generator.core.metrics import METRICS
from generator.core.tables import MISSING
from generator.models.train.refitting import Retraining, retrained
from generator.stats import contrasts
from generator.stats.gaps import Margins
from generator.stats.measures import Measures, Sample
from generator.stats.ranking import RELIABLE_EVENTS
from generator.stats.significance import holm

MOST_TRAINED = 4
MOST_TRAINING_ROWS = 50_000
CONTRASTS = {"auroc": contrasts.auroc_contrast, "observed_to_expected": contrasts.calibration_contrast}
NO_SITES = CannotRun("It needs patients from two or more sites.", "data.site")


def run(context: AuditContext) -> list[pd.DataFrame]:
    model, sites = context.primary, sites_of(context)
    if sites is None:
        raise NO_SITES
    if model.learner is None:
        raise CannotRun("The first model cannot be trained again.", f"models.{model.name}.train")
    chosen = _largest_sites(context, sites)
    if len(chosen) < 2:
        raise CannotRun(
            f"It needs two sites with {RELIABLE_EVENTS} patients who had the outcome and as many who did not, both "
            "in training and held out."
        )
    at_sites = [model.trained & (sites.codes == code) for code in chosen]
    training = [np.flatnonzero(at_most(MOST_TRAINING_ROWS, rows, context.cohort)) for rows in at_sites]
    judged = model.evaluated & np.isin(sites.codes, chosen)
    data = (model.learner, model.matrix, model.outcome.values, model.outcome.weights)
    scores = retrained([Retraining(*data, rows, judged, context.study.seed) for rows in training], context.workers)
    at_home = np.select([sites.codes[judged] == code for code in chosen], scores)
    part = breakdowns(context, judged, sites, model.outcome)[1]
    cells, event = part.cells, model.outcome.event[judged]

    def measured(risks: np.ndarray) -> Measures:
        return Measures(Sample(event.astype(float), risks, np.zeros(len(risks)), cells.weights, cells.people), cells)

    local, blocks = measured(at_home), list[Block]()
    for code, rows, own in zip(chosen, training, map(measured, scores), strict=True):
        for metric, contrast in CONTRASTS.items():
            gap, p = contrast(own, local)
            away = np.arange(cells.count) != code
            block = part.block(
                trained_at=sites.groups[code],
                trained_on=len(rows),
                metric=metric,
                n=cells.rows(),
                **own[metric].columns("estimate", "estimate_"),
                **gap.where(away).columns("gap"),
                p=np.where(away, p, np.nan),
                rests_on=np.minimum(cells.rows(event), cells.rows(~event)),
                fewest_people=fewest_people(cells, event, ~event),
            )
            blocks.append({name: values[chosen] for name, values in block.items()})
    return [_with_verdicts(tabulate(blocks).drop(columns=["attribute", "group"]), context)]


def _largest_sites(context: AuditContext, sites: Attribute) -> list[int]:
    model = context.primary
    cells, event = breakdowns(context, np.ones(len(context.cohort), dtype=bool), sites)[1].cells, model.outcome.event
    sides = [rows & side for rows in (model.trained, model.evaluated) for side in (event, ~event)]
    usable = (fewest_people(cells, *sides) >= RELIABLE_EVENTS) & ~np.isin(sites.groups, (MISSING, OTHER_SITES))
    return [int(code) for code in np.argsort(-cells.rows(), kind="stable") if usable[code]][:MOST_TRAINED]


def _with_verdicts(table: pd.DataFrame, context: AuditContext) -> pd.DataFrame:
    """A model is `worse` if it does less well than the site's own, beyond chance and by enough to matter."""
    materiality, metrics = context.study.materiality, table["metric"].to_numpy()
    estimate, gap = table["estimate"].to_numpy(), table["gap"].to_numpy()
    margins = Margins.of(metrics, materiality.points, materiality.ratio)
    away_from_one = (table["estimate_low"] > 1) | (table["estimate_high"] < 1)
    further = np.abs(np.log(estimate)) > np.abs(np.log(estimate - gap))
    harmed = np.where(metrics == "auroc", gap < 0, away_from_one & further)
    p_adjusted = holm(table.pop("p").to_numpy())
    worse = (p_adjusted < ALPHA) & harmed & (margins.used(gap, estimate) >= 1)
    table = table.assign(model=context.primary.name, p_adjusted=p_adjusted, worse=worse)
    return table[list(dict.fromkeys(["model", "trained_at", *table.columns]))]


def _for_public(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(influence=[METRICS[name].influence for name in table["metric"]], is_rate=False)


AUDIT = Audit(
    "Training at one site and judging at another",
    (CrossSiteResult,),
    run,
    page="comparison",
    for_public={CrossSiteResult: _for_public},
    flagged_outcomes=True,
)
