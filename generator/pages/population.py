"""Does it work equally well for everyone? One page for each model and attribute."""

from collections.abc import Iterator
from itertools import product

from generator.core.conclusions import Answer, Kind, Severity
from generator.core.tables import EVERYONE
from generator.pages.answers import ASIDES, Answers
from generator.pages.navigation import Section
from generator.pages.population_figures import PopulationFigures
from generator.pages.site import EXPLAINED, File, PageKind, Site
from generator.pages.verdicts import Verdicts


def population_path(site: Site, model: str, attribute: str = EVERYONE) -> str:
    first = next(iter(site.study.groups))
    attribute = first if attribute == EVERYONE else attribute
    if (model, attribute) == (site.study.primary_model, first):
        return KIND.path
    return f"population/{site.stems[model]}.{site.stems[attribute]}.html"


def files(site: Site) -> Iterator[File]:
    for model, attribute in product(site.study.models, site.study.groups):
        answers, findings = Answers(site, model, attribute), site.findings(model)
        of_model = [line for line in findings if line.kind != Kind.UNEQUAL_CARE]
        faults = [line for line in of_model if attribute in line.attributes and line.kind not in ASIDES]
        errors = [line for line in findings if line.kind == Kind.MISCALIBRATED]
        explained = [line for line in site.headlines if (line.model, line.tone) == (model, EXPLAINED)]
        yield site.page(
            "population.html",
            population_path(site, model, attribute),
            model=model,
            attribute=attribute,
            attribute_tabs={population_path(site, model, a): site.words.attribute(a) for a in site.study.groups},
            answers=answers,
            cleared=answers.having(Answer.CLEAR) if len(answers.rows) > 1 else [],
            faults=faults,
            explained=[line for line in explained if attribute in line.attributes],
            care=[line for line in findings if line.kind == Kind.UNEQUAL_CARE and attribute in line.attributes],
            elsewhere=[line for line in of_model if line.tone == Severity.PROBLEM and line not in faults],
            own_error=next((line for line in errors if attribute in line.attributes), None),
            shared_error=next((line for line in errors if line.attributes == (EVERYONE,)), None),
            verdicts=Verdicts.of(site, model, attribute),
            figures=PopulationFigures(site, model, attribute),
        )


KIND = PageKind("population", "Groups", Section.MODELS, "population.html", files, model_path=population_path)
