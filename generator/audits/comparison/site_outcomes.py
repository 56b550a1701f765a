"""Does a hospital have more of the outcome than its patients' illness, and their circumstances, would predict?

This judges hospitals and not a model, so it uses every row whose outcome is known.

Illness is every column with `domain = "clinical"`, and every untagged input of the outcome's models other than a group
without `bins`. With no such column, the first model's score stands in. Where the first model has too many inputs, the
most important are kept: for scores alone, those that go most with the score. Social risk is every column with
`domain = "social"`, and untagged inputs from area tables.
"""

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import breakdowns, fewest_people, sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.person_draws import at_most
from generator.audits.common.subgroups import tabulate
from generator.audits.comparison.cross_site_validation import NO_SITES
from generator.audits.comparison.tables import SiteAdjuster, SiteOutcome
from generator.audits.explanations import Importance
from generator.core.decisions import ALPHA
from generator.stats.case_mix import levels, standardised_ratio
from generator.stats.significance import EXPECTED_CASES, count_test, holm

FEWEST_EVENTS = 50
MOST_FITTING_ROWS = 50_000
# With more inputs than the events can bear, the regression fits each patient's luck, and every site looks average.
EVENTS_AN_INPUT, INPUTS_ALWAYS_ALLOWED = 20, 25


def run(context: AuditContext) -> list[pd.DataFrame]:
    model, sites = context.primary, sites_of(context)
    if sites is None:
        raise NO_SITES
    rows = model.outcome.known
    outcome, part = model.outcome.values[rows], breakdowns(context, rows, sites, model.outcome)[1]
    cells, event = part.cells, outcome == 1
    events = fewest_people(cells.merged(), event, ~event)[0]
    if events < FEWEST_EVENTS:
        raise CannotRun(f"Comparing sites needs {FEWEST_EVENTS} patients who had the outcome and as many who did not.")
    adjusters, terms, blocks = _adjusters(context, events), [], []
    fit_on, observed = at_most(MOST_FITTING_ROWS, rows, context.cohort)[rows], cells.average(outcome)
    for domain, columns in adjusters.groupby("domain", observed=True)["column"]:
        terms += [levels(context.cohort.table[name][rows], cells.weights, events) for name in columns]
        expected, ratio = standardised_ratio(cells, outcome, terms, fit_on)
        p, cases = count_test((observed, expected, ratio.size))
        blocks.append(
            part.block(
                adjusted_for=domain,
                n=cells.rows(),
                observed=observed,
                expected=expected,
                **ratio.columns("ratio"),
                p_adjusted=holm(np.where(cases >= EXPECTED_CASES, p, np.nan)),
                people=cells.persons(),
                rests_on=np.minimum(cells.rows(event), cells.rows(~event)),
                fewest_people=fewest_people(cells, event, ~event),
            )
        )
    table = tabulate(blocks).drop(columns=["attribute", "group"])
    table.insert(0, "outcome", model.settings.outcome)
    table["direction"] = np.where(table["p_adjusted"] < ALPHA, np.sign(table["ratio"] - 1), 0).astype(int)
    return [table, adjusters]


def _adjusters(context: AuditContext, events: int) -> pd.DataFrame:
    """An untagged input counts as clinical, unless it is a group such as race, which must not lower the bar."""
    study, model, table = context.study, context.primary, context.cohort.table
    rivals = [other for other in context.models.values() if other.settings.outcome == model.settings.outcome]
    inputs = {feature.name for other in rivals for feature in other.inputs}
    outcomes = {study.outcome_column(name) for name in study.outcomes}
    domains = {}
    for name in table.columns.difference([*outcomes, study.data.site or "", study.data.time or ""]):
        if study.column(name).domain:
            domains[name] = study.column(name).domain
        elif name in inputs and (name not in study.groups or study.groups[name].bins):
            domains[name] = "social" if study.is_area_fact(name) else "clinical"
    if "clinical" not in domains.values():
        if not model.settings.scores:
            raise CannotRun("Comparing sites needs an input that describes illness.", 'domain = "clinical"')
        domains[model.settings.scores] = "clinical"
    surplus = _least_important(context, [name for name in domains if domains[name] == "clinical"], events)
    chosen = [(name, domain) for name, domain in domains.items() if domain != "access" and name not in surplus]
    return pd.DataFrame(chosen, columns=["column", "domain"])


def _least_important(context: AuditContext, names: list[str], events: int) -> set[str]:
    most = max(INPUTS_ALWAYS_ALLOWED, events // EVENTS_AN_INPUT)
    model = context.primary
    if len(names) <= most:
        return set()
    if model.predictor and Importance in context:
        table = context[Importance]
        own = table[(table["model"] == model.name) & table["feature"].isin(names)]
        return set(own.sort_values(["importance", "feature"], ascending=False)["feature"].iloc[most:])
    # Chosen by the outcome, the inputs would fit its luck all the more.
    rows = model.scored
    ranks, weights = pd.Series(model.scores[rows]).rank(), np.ones(rows.sum())
    between = {
        name: ranks.groupby(levels(context.cohort.table[name][rows], weights, events), observed=True)
        .transform("mean")
        .var()
        for name in names
    }
    return set(sorted(names, key=lambda name: -between[name])[most:])


AUDIT = Audit(
    "Comparing sites", (SiteOutcome, SiteAdjuster), run, needs=(Importance,), page="comparison", flagged_outcomes=True
)
