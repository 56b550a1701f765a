"""Does it work equally well for everyone? One page for each model and attribute."""

from collections.abc import Iterator
from itertools import product

from generator.pages.population_figures import PopulationFigures, strongest_reliance
from generator.pages.site import File, Headline, PageKind, Site
from generator.pages.verdicts import Verdicts
from generator.words.vocabulary import EVERYONE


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
            verdicts=Verdicts.of(site, model, attribute),
            figures=PopulationFigures(site, model, attribute),
        )


def headlines(site: Site) -> list[Headline]:
    say, lines = site.sentences("findings"), []

    def link(model: str, attribute: str) -> str:
        return population_path(site, model, attribute) if site.has(KIND.name) else ""

    for model in site.study.models:
        faults = Verdicts.of(site, model).faults
        for fault in faults:
            lead = fault.rows[0]
            rank = 40 if lead.second_attribute else 10
            path = link(model, lead.first_attribute)
            title, text = say.fault_title(fault), say.fault_text(fault)
            lines.append(Headline(rank, "disparity", title, text, path, model, (lead.attribute, lead.group)))
        checks = [row for row in site.rows("calibration_checks", model=model) if row.verdict.startswith("risk_too")]
        # One finding should be told once: not again for each group of a model that is wrong for everyone.
        told = {(row.attribute, row.group) for fault in faults for row in fault.leads}
        overall = {row.verdict for row in checks if row.attribute == EVERYONE}
        for row in checks:
            if (row.attribute, row.group) not in told and (row.attribute == EVERYONE or row.verdict not in overall):
                title, text, path = say.calibration_title(row), say.calibration_text(row), link(model, row.attribute)
                lines.append(Headline(20, "miscalibrated", title, text, path, model, (row.attribute, row.group)))
        if row := strongest_reliance(site.rows("reliance", model=model)):
            attributes = [name for name in site.study.groups if name != row.attribute]
            others = [strongest_reliance(site.rows("reliance", model=model, attribute=name)) for name in attributes]
            text = say.reliance_text(row, list(filter(None, others)))
            title, path = say.reliance_title(row), link(model, row.attribute)
            about = (row.attribute, row.group)
            lines.append(Headline(30, "reliance", title, text, path and f"{path}#reliance", model, about))
    return lines


KIND = PageKind("population", "Population", "Findings", "population.html", files, headlines=headlines)
