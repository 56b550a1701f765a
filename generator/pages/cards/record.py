"""All that one model's card holds. It is built from the edition, so it has passed the disclosure gate."""

import re
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from markupsafe import Markup

from generator.pages.answers import Answers
from generator.pages.authored import anchor, card_sections
from generator.pages.cards import schema
from generator.pages.cards.blocks import Block, blocks_of, lines_of
from generator.pages.cards.figures import MOST_GROUPS, calibration_figure, group_figure, group_measures
from generator.pages.cards.markdown import markdown_of
from generator.pages.changes import Line as Change
from generator.pages.changes import change_lines, changes_summary
from generator.pages.evidence import EvidenceMap, evidence_maps, evidence_path
from generator.pages.hidden_groups import HiddenGroups
from generator.pages.importance import importance_figure
from generator.pages.policy import Line, policy_lines, policy_summary
from generator.pages.site import Headline, Site
from generator.pages.verdicts import Verdicts
from generator.study.card_sections import OPTIONAL_SECTIONS, SECTIONS

TONES = ("disparity", "explained", "no_material_gap", "inconclusive")
# A short line takes as much of the label as one of this length.
LABEL_LINE = 70


@dataclass(frozen=True)
class ModelCard:
    site: Site
    model: str
    most_drawn = MOST_GROUPS

    def path(self, suffix: str = "html") -> str:
        return self.site.card_path(self.model).removesuffix("html") + suffix

    @cached_property
    def written(self) -> dict[str, Markup]:
        return card_sections(self.site.study, self.model)

    def stated(self, heading: str) -> Markup:
        """What was written under a heading, standard or further, in whatever case."""
        return next((html for key, html in self.written.items() if anchor(key) == anchor(heading)), Markup())

    @property
    def not_provided(self) -> list[str]:
        return [key for key in SECTIONS if key not in self.written]

    @property
    def further_sections(self) -> list[str]:
        return [key for key in self.written if key not in SECTIONS + OPTIONAL_SECTIONS]

    def headed(self, *headings: str) -> list[str]:
        """The further sections that were written under any of these headings."""
        return [key for heading in headings for key in self.further_sections if anchor(key) == anchor(heading)]

    def excerpt(self, key: str, lines: int) -> str | None:
        """The opening of a section that would not fit so many lines of the label, or None if it fits."""
        blocks = blocks_of(self.written[key])
        parts = list(lines_of(blocks))
        if sum(max(len(part), LABEL_LINE) for part in parts) <= lines * LABEL_LINE and all(
            block.kind in ("paragraph", "list") for block in blocks
        ):
            return None
        text = " ".join([*(part + ";" * part[-1:].isalnum() for part in parts[:-1]), *parts[-1:]])
        return "".join(textwrap.wrap(text, lines * LABEL_LINE - 25)[:1]).rstrip(".,;: ")

    @cached_property
    def facts(self) -> Any:
        return self.site.row("models", model=self.model)

    @cached_property
    def overall(self) -> dict[str, Any]:
        return self.site.overall(self.model)

    @cached_property
    def groups(self) -> list[dict[str, Any]]:
        return group_measures(self.site, self.model)

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts.of(self.site, self.model)

    @cached_property
    def hidden(self) -> HiddenGroups:
        return HiddenGroups(self.site, self.model)

    @cached_property
    def found(self) -> list[Headline]:
        return self.site.findings(self.model)

    @cached_property
    def explained(self) -> list[Headline]:
        return [line for line in self.site.headlines if (line.model, line.tone) == (self.model, "explained")]

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.site, self.model)

    @cached_property
    def policy(self) -> list[Line]:
        return policy_lines(self.site, self.model)

    @cached_property
    def policy_summary(self) -> str:
        return policy_summary(self.site, self.model)

    @cached_property
    def changes(self) -> list[Change]:
        return change_lines(self.site, self.model)

    @cached_property
    def changes_summary(self) -> str:
        return changes_summary(self.site, self.model)

    @cached_property
    def evidence(self) -> list[EvidenceMap]:
        return evidence_maps(self.site, self.model)

    @property
    def inputs(self) -> list[str]:
        # A sequence model also takes readings, which only its explanations name.
        explained = sorted(row.feature for row in self.site.rows("importance", model=self.model))
        return list(dict.fromkeys([*self.hidden.inputs, *explained]))

    def render(self, template: str, **context: Any) -> str:
        context |= {"card": self, "model": self.model, "hidden": self.hidden, "anchor": anchor}
        return self.site.render(template, self.path(), **context)

    @cached_property
    def label(self) -> Markup:
        return Markup(self.render("cards/label.html"))

    @cached_property
    def sections(self) -> Markup:
        site, model = self.site, self.model
        return Markup(
            self.render(
                "cards/sections.html",
                importance=importance_figure(site, model) if site.row("importance", model=model) else None,
                calibration=calibration_figure(site, model),
                sensitivity=group_figure(site, model, "sensitivity"),
                evidence_page=evidence_path(site, model),
            )
        )

    @property
    def contents(self) -> list[tuple[str, str]]:
        """The anchor and heading of each main section."""
        return [
            (found[1], Markup(found[2]).striptags())
            for found in re.finditer('<h2 id="(.*?)">(.*?)</h2>', self.sections)
        ]

    @cached_property
    def notices(self) -> list[Block]:
        return blocks_of(self.render("cards/notices.html"))

    @cached_property
    def blocks(self) -> list[Block]:
        return blocks_of(self.label + self.sections)

    @cached_property
    def record(self) -> schema.Card:
        site, study, say = self.site, self.site.study, self.site.sentences("cards")
        provenance = site.edition.provenance
        tables = {"rows": "row_counts", "comparisons": "findings"} | {
            n: n for n in ("groups", "metrics", "limitations", "answers")
        }
        return schema.Card.model_validate(
            {
                "study": study.title,
                "edition": site.edition.kind,
                "synthetic": site.edition.origin.synthetic,
                "notices": list(lines_of(self.notices)),
                "model": {
                    **self.facts._asdict(),
                    "name": self.model,
                    "label": study.model_label(self.model),
                    "outcome": {"name": self.facts.outcome, "label": study.outcome_label(self.facts.outcome)},
                    "method": self.facts.method or None,
                    "inputs": [{"name": name, "label": study.column_label(name)} for name in self.inputs] or None,
                },
                "statements": {
                    key: {
                        "provided": key in self.written,
                        "markdown": markdown_of(self.written.get(key) or say.absent()),
                    }
                    for key in (*SECTIONS, *OPTIONAL_SECTIONS, *self.further_sections)
                },
                "not_provided": self.not_provided,
                **{field: site.rows(table, model=self.model) for field, table in tables.items()},
                "single_attributes": self._tally(self.verdicts.singles),
                "pairs_of_attributes": self._tally(self.verdicts.pairs),
                "findings": [
                    {
                        "kind": line.kind,
                        "severity": "watch" if line.tone == "explained" else line.tone,
                        "title": line.title.striptags(),
                        "text": line.text.striptags(),
                        "next_step": line.step.text.striptags() if line.step else None,
                    }
                    for line in (*self.found, *self.explained)
                ],
                "policy": self.policy,
                "changes": self.changes,
                "evidence": self.evidence,
                "provenance": {**vars(provenance), **vars(provenance.models[self.model])},
            }
        )

    def _tally(self, verdicts: Verdicts) -> dict[str, Any]:
        text = self.site.sentences("findings").tally(verdicts).striptags()
        return {"comparisons": len(verdicts.rows), "text": text, **{tone: verdicts.counts[tone] for tone in TONES}}
