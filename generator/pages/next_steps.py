"""The next step for each conclusion: the remedy measured to work best, or else a plain step for its kind and cause."""

from typing import Any

from markupsafe import Markup

from generator.pages.remedy_results import Results, advice_for
from generator.pages.site import NextStep, Site


def next_step(site: Site, conclusion: Any) -> NextStep:
    say, advice = site.sentences("steps"), advice_for(site, conclusion)
    if advice:
        results = Results.of(site, advice)
        text, path = say.measured(results, advice, conclusion), results.path
    else:
        text, path = say.plain(conclusion), ""
    return NextStep(Markup(" ".join(text.split())), path)
