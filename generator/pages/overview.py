"""What did the audit find?"""

from collections.abc import Iterator

from markupsafe import Markup

from generator.pages.answers import Answers
from generator.pages.conclusions import across_models
from generator.pages.site import File, PageKind, Site


def files(site: Site) -> Iterator[File]:
    study = site.study
    yield site.page(
        "overview.html",
        KIND.path,
        answers={model: Answers(site, model) for model in study.models},
        cards={model: site.card_path(model) for model in study.models if site.has("model-cards")},
        findings=across_models(site.findings()),
        explained=across_models([line for line in site.headlines if line.tone == "explained"]),
        notes=[note for kind in site.kinds for note in kind.notes(site)],
        left_out=[kind for kind in site.all_kinds if kind.announced and kind not in site.kinds],
    )


def closing_words(site: Site) -> list[str]:
    """Every finding as plain text, for the terminal, and then how each model's groups stand."""
    name, say = site.sentences("findings").model_name, site.sentences("conclusions")
    lines = [
        f"{line.tone.capitalize()}. {name(line.model)}: {line.title}."
        + (f" {line.text} Next step: {line.step.text}" if line.step and line.tone == "problem" else "")
        for line in site.findings()
    ]
    lines += [f"{name(model)}: {say.standing(Answers(site, model))}" for model in site.study.models]
    return [Markup(line).striptags() for line in lines]


KIND = PageKind("overview", "Overview", "", "index.html", files, optional=False)
