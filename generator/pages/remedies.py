"""What would a fix gain and cost? One page for each model and attribute on which remedies were tried."""

from collections.abc import Iterator

from generator.core.tables import EVERYONE
from generator.pages.navigation import Section
from generator.pages.next_steps import next_step
from generator.pages.remedy_figures import RemedyFigures
from generator.pages.remedy_results import FIRST_PATH, NO_CHANGE, Results
from generator.pages.site import File, PageKind, Site


def files(site: Site) -> Iterator[File]:
    trials = [Results(site, *key) for key in dict.fromkeys((row.model, row.by) for row in site.rows("remedies"))]
    for own in trials:
        rows = site.rows("remedy_moves", model=own.model, by=own.attribute, remedy=NO_CHANGE, attribute=EVERYONE)
        first = own.advice[0].yardstick if own.advice else "own"
        names = dict.fromkeys([first, *(row.yardstick for row in rows)])
        main, *others = (RemedyFigures(Results(site, own.model, own.attribute, name)) for name in names)
        shown = {"figures": main, "other_figures": others, "by_own": RemedyFigures(own), "trials": trials}
        yield site.page("remedies.html", own.path, next_step=next_step, **shown)


KIND = PageKind("remedies", "Remedies", Section.WIDER, FIRST_PATH, files, "remedies")
