"""Does it work equally well for everyone? One page for each model and attribute."""

from collections.abc import Iterator
from itertools import product

from generator.core.tables import EVERYONE
from generator.pages.answers import Answers
from generator.pages.population_figures import PopulationFigures
from generator.pages.site import File, PageKind, Site
from generator.pages.verdicts import Verdicts


def population_path(site: Site, model: str, attribute: str) -> str:
    first = next(iter(site.study.groups))
    attribute = first if attribute == EVERYONE else attribute
    if (model, attribute) == (site.study.primary_model, first):
        return KIND.path
    return f"population/{site.stems[model]}.{site.stems[attribute]}.html"


def files(site: Site) -> Iterator[File]:
    study = site.study
    for model, attribute in product(study.models, study.groups):
        yield site.page(
            "population.html",
            population_path(site, model, attribute),
            model=model,
            attribute=attribute,
            model_tabs={population_path(site, m, attribute): study.model_label(m) for m in study.models},
            attribute_tabs={population_path(site, model, a): site.words.attribute(a) for a in study.groups},
            answers=Answers(site, model, attribute),
            found=[line for line in site.headlines if line.model == model and attribute in line.attributes],
            verdicts=Verdicts.of(site, model, attribute),
            figures=PopulationFigures(site, model, attribute),
        )


KIND = PageKind("population", "Population", "Findings", "population.html", files)
