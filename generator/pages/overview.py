"""What did the audit find? The scorecard, and then every problem, worst first."""

from collections import Counter
from collections.abc import Iterator

from generator.audits.cohort_summary import GroupSize
from generator.audits.limitations import Limitation
from generator.core.conclusions import Severity
from generator.core.formats import is_absent
from generator.core.tables import EVERYONE, NOT_SHOWN
from generator.pages.alerts import alerts_in_use
from generator.pages.conclusions import across_models
from generator.pages.follow_up import follow_up_of
from generator.pages.navigation import Section
from generator.pages.scorecard import scorecard
from generator.pages.site import EXPLAINED, File, PageKind, Site
from generator.pages.threshold import workload_in_use


def files(site: Site) -> Iterator[File]:
    scores, findings = scorecard(site), across_models(site.findings())
    primary = site.answers(site.study.primary_model)
    sizes = [row.evaluated for row in site.rows(GroupSize, attribute=EVERYONE) if not is_absent(row.evaluated)]
    yield site.page(
        "overview.html",
        KIND.path,
        scores=scores,
        standings=Counter(score.answers.standing for score in scores),
        evaluated=sorted({min(sizes), max(sizes)}) if sizes else [],
        attributes=list(dict.fromkeys([*site.study.groups, *primary.by_attribute])),
        follow_up=follow_up_of(site, primary.model),
        alerts=alerts_in_use(site, primary.model) if len(scores) == 1 else None,
        unnamed=[*primary.unnamed, *(row.attribute for row in primary.rows if row.group == NOT_SHOWN)],
        several_outcomes=len({model.outcome for model in site.study.models.values()}) > 1,
        problems=[line for line in findings if line.tone == Severity.PROBLEM],
        watched=[line for line in findings if line.tone == Severity.WATCH],
        explained=across_models([line for line in site.headlines if line.tone == EXPLAINED]),
        workload=workload_in_use(site, primary.model) if len(scores) == 1 else None,
        notes=[note for kind in site.kinds for note in kind.notes(site)],
        limitations=site.rows(Limitation),
        left_out=[kind for kind in site.all_kinds if kind.announced and kind not in site.kinds],
    )


KIND = PageKind("overview", "Overview", Section.TOP, "index.html", files, optional=False)
