"""Does this model work for these patients? One page for each model, which leads to all the others about it."""

import math
from collections.abc import Iterator

from generator.audits.cohort_summary import GroupSize
from generator.audits.explanations import Importance
from generator.audits.limitations import Limitation
from generator.audits.performance import MetricRow
from generator.audits.trust_summaries import TrustRecord
from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.alerts import alerts_in_use
from generator.pages.answers import Answers, GroupLine
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.follow_up import follow_up_of
from generator.pages.importance import importance_figure
from generator.pages.navigation import Section, model_links
from generator.pages.population import population_path
from generator.pages.population_figures import GRADE_SHAPES
from generator.pages.scorecard import model_score
from generator.pages.site import EXPLAINED, File, PageKind, Site
from generator.pages.threshold import workload_in_use


def files(site: Site) -> Iterator[File]:
    for model in site.study.models:
        inputs, record = site.rows(Importance, model=model), trust_record(site, model)
        attributes = site.study.groups if site.has("population") else ()
        yield site.page(
            "summary.html",
            site.summary_path(model),
            model=model,
            score=model_score(site, model),
            follow_up=follow_up_of(site, model),
            findings=site.findings(model),
            workload=workload_in_use(site, model),
            alerts=alerts_in_use(site, model),
            explained=[line for line in site.headlines if (line.model, line.tone) == (model, EXPLAINED)],
            attribute_paths={name: population_path(site, model, name) for name in attributes},
            cohort=cohort_table(site, site.answers(model)),
            leading_inputs=[row.feature for row in inputs[:2]],
            importance=importance_figure(site, model) if inputs else None,
            record=record,
            record_figure=_trust_figure(site, model) if record else None,
            limitations=site.rows(Limitation, model=model),
            links=model_links(site, model),
        )


def cohort_table(site: Site, answers: Answers) -> Table:
    """Returns what a paper calls Table 1: the size, outcome rate and flag rate of each group and site."""
    sizes = {(row.attribute, row.group): row for row in site.rows(GroupSize, model=answers.model)}
    rates = site.rows(MetricRow, model=answers.model, metric="prevalence")
    outcome_rates = {(row.attribute, row.group): row.estimate for row in rates}

    def cells(line: GroupLine) -> list[str]:
        row, key = line.row, (line.row.attribute, line.row.group)
        share = "" if math.isnan(row.share) else f" ({formats.percent(row.share)})"
        return [
            line.name if row.attribute == EVERYONE else f"{site.words.attribute(row.attribute)}: {line.name}",
            formats.count(sizes[key].n if key in sizes else math.nan),
            formats.count(row.n) + share,
            formats.percent(outcome_rates.get(key, row.observed)),
            formats.percent(line.flag_rate),
        ]

    lines = [line for line in (answers.overall_line, *answers.lines) if line]
    evaluated = "Evaluated (weighted share)" if site.study.data.weight else "Evaluated"
    return Table(["Group", "In the cohort", evaluated, "Had the outcome", "Flagged"], [cells(line) for line in lines])


def trust_record(site: Site, model: str) -> list[tuple[TrustRecord, TrustRecord]]:
    """Returns the flagged and the other patients of each grade that has figures for both, best grade first."""
    rows = site.rows(TrustRecord, model=model)
    pairs = zip(rows[::2], rows[1::2], strict=True)
    return [pair for pair in pairs if not any(math.isnan(row.outcome_rate) for row in pair)]


def _trust_figure(site: Site, model: str) -> Figure:
    dots = [
        Dot(
            row.grade.capitalize() + (", flagged" if row.flagged else ", not flagged"),
            row.outcome_rate,
            row.low,
            row.high,
            f"var(--{row.grade})",
            row.n,
            shape=GRADE_SHAPES[row.grade],
            hollow=not row.flagged,
        )
        for row in site.rows(TrustRecord, model=model)
    ]
    return dot_figure(dots, Axis("Share with the outcome"), "trust_record", heading="Grade")


KIND = PageKind("summary", "Summary", Section.MODELS, "", files, optional=False)
