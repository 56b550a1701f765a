"""Each model's answer at a glance: on the overview, in a notebook and in the terminal."""

from dataclasses import dataclass
from typing import ClassVar

from markupsafe import Markup

from generator.audits.cohort_summary import GroupSize, ModelFacts
from generator.audits.performance import MetricRow
from generator.audits.policy import PolicyRow, Status
from generator.core import formats
from generator.core.conclusions import Answer, Conclusion, GroupAnswer, Severity
from generator.pages.answers import Answers
from generator.pages.changes import changes_summary
from generator.pages.plain_text import plain_text
from generator.pages.policy import policy_summary
from generator.pages.site import Site
from generator.problems import printable
from generator.resources import TEMPLATES

SCORECARD_TABLES = (ModelFacts, GroupSize, MetricRow, GroupAnswer, Conclusion, PolicyRow)
NOTEBOOK_STYLES = ("colours", "pictures", "scorecard")


@dataclass(frozen=True)
class ModelScore:
    """A model's row of the scorecard."""

    answers: Answers
    limits: list[PolicyRow]

    @property
    def titles(self) -> list[str]:
        """The title of each finding, worst first."""
        return list({row.finding: row.title for row in self.answers.conclusions}.values())

    @property
    def problems(self) -> int:
        return len({row.finding for row in self.answers.conclusions if row.severity == Severity.PROBLEM})

    @property
    def watched(self) -> int:
        return len(self.titles) - self.problems

    @property
    def limits_met(self) -> int:
        return sum(row.status == Status.MET for row in self.limits)

    @property
    def limits_missed(self) -> int:
        return sum(row.status == Status.NOT_MET for row in self.limits)


@dataclass(frozen=True)
class PlainScorecard:
    """The scorecard as plain text. `rows` have a cell for each heading, and `remarks` tell of limits and changes."""

    headings: ClassVar = ("Model", "Answer", "Problems", "To watch", "AUROC", "Groups clear")
    rows: list[tuple[str, ...]]
    problems: list[str]
    remarks: list[str]


def model_score(site: Site, model: str) -> ModelScore:
    return ModelScore(site.answers(model), site.rows(PolicyRow, model=model))


def scorecard(site: Site) -> list[ModelScore]:
    return [model_score(site, model) for model in site.study.models]


def plain_scorecard(site: Site) -> PlainScorecard:
    rows: list[tuple[str, ...]] = [
        (
            printable(site.study.model_label(score.answers.model)),
            plain_text(site.sentences("conclusions").standing_name(score.answers.standing)),
            formats.count(score.problems),
            formats.count(score.watched),
            formats.fixed(score.answers.measures["auroc"].estimate),
            f"{score.answers.counts[Answer.CLEAR]} of {len(score.answers.rows)}",
        )
        for score in scorecard(site)
    ]
    problems = [
        f"{printable(site.study.model_label(line.model))}: {plain_text(line.title)}."
        for line in site.findings()
        if line.tone == Severity.PROBLEM
    ]
    return PlainScorecard(rows, problems, _remarks(site))


def plain_findings(site: Site) -> list[str]:
    """Returns every finding as a sentence or a few, and then how each model's groups stand."""
    name, say = site.words.model_name, site.sentences("conclusions")
    lines = []
    for line in site.findings():
        detail = f" {line.text} Next step: {line.step.text}" if line.step and line.tone == Severity.PROBLEM else ""
        if line.step and line.step.setting:
            detail += f" The setting is {line.step.setting}."
        lines.append(f"{line.tone.capitalize()}. {name(line.model)}: " + plain_text(f"{line.title}.{detail}"))
    lines += [f"{name(model)}: {plain_text(say.standing(site.answers(model)))}" for model in site.study.models]
    return [*map(printable, lines), *_remarks(site)]


def _remarks(site: Site) -> list[str]:
    return list(filter(None, [policy_summary(site), changes_summary(site)]))


def notebook_html(site: Site) -> str:
    """Returns the scorecard with its own styles, which apply to nothing else in the notebook."""
    style = "".join((TEMPLATES / "assets" / f"{name}.css").read_text("utf-8") for name in NOTEBOOK_STYLES)
    return site.render("notebook.html", "", scores=scorecard(site), style=Markup(style.replace(":root", "&")))
