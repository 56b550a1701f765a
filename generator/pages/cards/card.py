"""One model's card. It is built from an edition's tables, and so holds nothing that the edition may not show.

This module has the label and the sections, results.py their figures, and record.py the JSON's fields. They are worded
in templates/sentences/cards.html, and Typst lays the PDF out from templates/cards/pack/.
"""

import textwrap
from functools import cached_property

from markupsafe import Markup, escape

from generator.audits.explanations import Importance
from generator.audits.policy import PolicyRow
from generator.core.formats import upper_first
from generator.pages.alerts import alerts_in_use
from generator.pages.authored import anchor, card_sections
from generator.pages.cards import conclusions, results
from generator.pages.cards.parts import Fact, Part, Section, Statement
from generator.pages.changes import change_lines, changes_summary
from generator.pages.evidence import evidence_maps
from generator.pages.follow_up import follow_up_of
from generator.pages.hidden_groups import HiddenGroups
from generator.pages.plain_text import plain_text
from generator.pages.policy import policy_lines, policy_summary
from generator.pages.scorecard import model_score
from generator.pages.site import EXPLAINED, Site
from generator.pages.verdicts import Verdicts
from generator.prose.blocks import blocks_of, sentences_of
from generator.study.card_sections import OPTIONAL_SECTIONS, SECTIONS

# A short line takes as much of the label as one of this length.
LABEL_LINE = 70
# These further sections stand beside what the audit knows of the same thing.
PLACED = ("design", "inputs", "training data")


class ModelCard:
    """A card is the one record that every format is written from: the audit's answer, a label, and the sections."""

    def __init__(self, site: Site, model: str) -> None:
        self.site, self.model, self.say = site, model, site.sentences("cards")
        self.name = site.words.model_name(model)
        self.notices = [
            *filter(None, map(plain_text, (self.say.edition_notice(), self.say.data_notice(), self.say.audit_notice())))
        ]
        self.written = card_sections(site.study, model)
        self.not_provided = [key for key in SECTIONS if key not in self.written]
        self.further = [key for key in self.written if key not in SECTIONS + OPTIONAL_SECTIONS]

        self.score, self.verdicts = model_score(site, model), Verdicts.of(site, model)
        self.answers, self.facts = self.score.answers, self.score.answers.facts
        self.standing, self.findings = conclusions.standing(site, self.answers), site.findings(model)
        self.answer = plain_text(self.say.answer(self))
        self.explained = [line for line in site.headlines if (line.model, line.tone) == (model, EXPLAINED)]
        self.limits, self.limits_summary = policy_lines(site, model), policy_summary(site, model)
        self.changes, self.changes_summary = change_lines(site, model), changes_summary(site, model)
        self.evidence, self.hidden = evidence_maps(site, model), HiddenGroups(site, model)
        # A sequence model also takes readings, which only its explanations name.
        explained = sorted(row.feature for row in site.rows(Importance, model=model))
        self.inputs = list(dict.fromkeys([*self.hidden.inputs, *explained]))
        self.alerts = alerts_in_use(site, model)
        self.hundreds = results.hundreds(site, self.answers)
        self.key_figures = results.key_figures(site, self.answers)

    def path(self, suffix: str = "html") -> str:
        return self.site.card_path(self.model).removesuffix("html") + suffix

    def stated(self, heading: str) -> Markup:
        """Returns what was written under a heading, standard or further, in whatever case."""
        return next((html for key, html in self.written.items() if anchor(key) == anchor(heading)), Markup())

    def excerpt(self, heading: str, lines: int) -> list[Statement]:
        """Returns a section for the label: whole if it fits so many lines, or else its opening."""
        if not (html := self.stated(heading)):
            return []
        blocks, term = blocks_of(html), upper_first(heading)
        parts = list(sentences_of(blocks))
        is_plain = not any(tag in html for tag in ("<table", "<pre", "<h3", "<blockquote"))
        if is_plain and sum(max(len(part), LABEL_LINE) for part in parts) <= lines * LABEL_LINE:
            return [Statement(term, html, anchor(heading))]
        clauses = [f"{part};" if part[-1:].isalnum() else part for part in parts]
        opening = "".join(textwrap.wrap(" ".join(clauses), lines * LABEL_LINE - 25)[:1]).rstrip(".,;: ")
        section = next(own for own in self.sections if Statement(term, html, anchor(heading)) in own.parts)
        return [Statement(term, escape(f"{opening} …" if opening else ""), anchor(heading), section.title)]

    @cached_property
    def label(self) -> list[Fact | Statement]:
        """The facts label must print on one page, so each statement has a limit."""
        is_long = sum(len(self.site.study.column_label(name)) for name in self.inputs) > 3 * LABEL_LINE
        absent = [Fact("Not provided", [plain_text(self.say.unwritten(self.not_provided))])]
        unseen = not self.facts.method
        method: list[Fact | Statement] = [*self.excerpt("design", 1)] if unseen else []
        inputs: list[Fact | Statement] = [*self.excerpt("inputs", 3)] if unseen else []
        return [
            *self.excerpt("summary", 3),
            self._fact("Predicts", "predicts"),
            *self.excerpt("purpose", 4),
            *self.excerpt("patients", 2),
            *self.excerpt("cautions", 5),
            *(method or [self._fact("Method", "method")]),
            *(inputs or [self._fact("Inputs", "many_inputs" if is_long else "inputs")]),
            self._fact("Flags", "flags"),
            *([self._fact("Alerts", "alerts")] if self.alerts else []),
            self._fact("Evaluated on", "evaluated"),
            *self._follow_up,
            *self.excerpt("developer", 2),
            *self.excerpt("version", 2),
            *self.excerpt("sign-off", 2),
            *(absent if self.not_provided else []),
        ]

    @cached_property
    def conclusions(self) -> list[Section]:
        """These sections say what the audit concludes, and are never folded away."""
        site, say = self.site, self.say
        findings: list[Part] = [conclusions.finding(site, line) for line in self.findings + self.explained]
        groups, limits = conclusions.groups(site, self.answers), conclusions.limits(site, self.limits)
        no_limits = plain_text(say.no_limits(for_others=bool(site.rows(PolicyRow))))
        sections = [
            Section("What did the audit find?", "findings", findings, plain_text(say.findings_opening(self))),
            Section("Does it work for each group?", "answers", groups, plain_text(say.groups_opening(self))),
            Section("Are its limits met?", "policy", limits, self.limits_summary or no_limits),
        ]
        if self.alerts:
            sections.insert(2, results.alerts(site, self.alerts))
        if self.changes:
            changes = conclusions.changes(site, self.changes)
            sections.append(Section("What has changed since approval?", "changes", changes, self.changes_summary))
        return sections

    @cached_property
    def sections(self) -> list[Section]:
        """These are the nine sections of Mitchell and colleagues (2019), and then what ties the card to its audit."""
        site, model, fact, stated = self.site, self.model, self._fact, self._statements
        placed = [anchor(heading) for heading in PLACED]
        contents: dict[tuple[str, str], list[Part]] = {
            ("1. Model details", "model-details"): [
                fact("Predicts", "predicts"),
                fact("Output", "output"),
                fact("Method", "method"),
                fact("Inputs", "inputs", "inputs"),
                *stated("summary", "developer", "version", "design", "inputs"),
                *stated("funding", "regulatory status", "licence", "references"),
            ],
            ("2. Intended use", "intended-use"): [
                *stated("purpose", "patients", "users", "how to use", "oversight", "cautions")
            ],
            ("3. Factors", "factors"): [
                fact("Groups", "compared"),
                fact("Protected inputs", "protected", "protected-inputs"),
                fact("Proxies", "proxies"),
                fact("Hidden subgroups", "hidden_groups"),
                *results.importance(site, model),
            ],
            ("4. Metrics", "metrics"): [
                fact("Flags", "flags"),
                fact("Uncertainty", "uncertainty"),
                fact("A clear group", "clear_rule"),
                fact("A disparity", "disparity_rule"),
            ],
            ("5. Evaluation data", "evaluation-data"): [
                fact("Evaluated on", "evaluated"),
                *self._follow_up,
                fact("Validation", "held_out"),
                Fact("Left out", [f"{upper_first(reason)}." for reason in site.edition.origin.left_out]),
                *stated("data origin", "external validation"),
                *results.cohort(site, self.facts),
            ],
            ("6. Training data", "training-data"): [fact("Trained on", "training"), *stated("training data")],
            ("7. Quantitative analyses", "quantitative-analyses"): [
                *results.overall(site, self.answers),
                *results.by_group(site, model, self.verdicts),
                fact("Gaps", "gaps", "gaps"),
                fact("Pairs of attributes", "pairs", "intersections"),
            ],
            ("8. Ethical considerations", "ethical-considerations"): [
                *stated("ethics", "risk level", "consent", "security")
            ],
            ("9. Caveats and recommendations", "caveats"): [
                *stated("limits", "outcome evidence", "update plan"),
                *results.caveats(site, model),
            ],
            ("Further statements", "further"): [*stated(*(key for key in self.further if anchor(key) not in placed))],
            ("Approval and provenance", "provenance"): [
                *stated("sign-off"),
                results.evidence(site, self.evidence),
                *results.provenance(site, model),
            ],
        }
        return [Section(*heading, kept) for heading, parts in contents.items() if (kept := self._tidy(parts))]

    @property
    def _follow_up(self) -> list[Fact]:
        view, say = follow_up_of(self.site, self.model), self.site.sentences("follow_up")
        return [Fact("Follow-up", [plain_text(say.on_card(view))])] if view else []

    def _fact(self, term: str, sentence: str, place: str = "") -> Fact:
        """`sentence` names a macro of templates/sentences/cards.html, which may have nothing to say."""
        text = plain_text(getattr(self.say, sentence)(self))
        return Fact(term, [text] if text else [], place)

    def _statements(self, *headings: str) -> list[Statement]:
        asked = [key for key in headings if key in SECTIONS + OPTIONAL_SECTIONS or self.stated(key)]
        return [Statement(upper_first(key), self.stated(key), anchor(key)) for key in asked]

    def _tidy(self, parts: list[Part]) -> list[Part]:
        """Drops empty facts, and names in one line the statements that nobody wrote."""
        unwritten = [part for part in parts if isinstance(part, Statement) and not part.html]
        absent = plain_text(self.say.unwritten([part.term.lower() for part in unwritten]))
        parts = [part for part in parts if part not in unwritten]
        if unwritten:
            last_line = max((at for at, part in enumerate(parts) if isinstance(part, Fact | Statement)), default=-1)
            parts.insert(last_line + 1, Fact("Not provided", [absent]))
        return [part for part in parts if not isinstance(part, Fact) or part.lines]
