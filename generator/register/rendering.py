"""Rendering a register's pages, with the templates, filters and styles of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import pandas as pd
from jinja2 import Environment

from generator.audits.cohort_summary import GroupSize
from generator.core.tables import PAIR
from generator.io.file_names import file_stems
from generator.manifest import EditionKind
from generator.pages.site import File
from generator.pages.templating import make_environment
from generator.register.audits import OpenedAudit
from generator.resources import TEMPLATES
from generator.study.data_settings import Column, Group
from generator.study.schema import Study
from generator.words.vocabulary import Vocabulary


def vocabulary_of(audits: Sequence[OpenedAudit], title: str = "") -> Vocabulary:
    """A report's sentences take their words from a study, so one stands in with the audits' labels and phrases."""
    settings = {key: text for audit in audits for key, text in audit.provenance.settings.items()}
    names = {row.attribute for audit in audits for row in audit.rows(GroupSize) if PAIR not in row.attribute}
    names |= {key[len("columns.") : -len(".label")] for key in settings if fnmatchcase(key, "columns.*.label")}
    columns = {name: Column(label=settings.get(f"columns.{name}.label")) for name in names}
    groups = {name: Group.model_construct(phrase=settings.get(f"groups.{name}.phrase")) for name in names}
    return Vocabulary(Study.model_construct(title=title, columns=columns, groups=groups, outcomes={}, models={}))


@dataclass(frozen=True)
class RegisterPages:
    """What every page of a register knows. `audits` are oldest first, so that the latest label of anything wins."""

    title: str
    kind: EditionKind
    made_on: date
    audits: list[OpenedAudit]

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each model's label, in alphabetical order."""
        labels = {model: audit.label(model) for audit in self.audits for model in audit.models}
        return dict(sorted(labels.items(), key=lambda item: item[1].casefold()))

    @cached_property
    def stems(self) -> dict[str, str]:
        return dict(zip(self.labels, file_stems(pd.Series(list(self.labels))), strict=True))

    def model_path(self, model: str) -> str:
        return f"models/{self.stems[model]}.html"

    def pooled_path(self, model: str) -> str:
        return f"pooled/{self.stems[model]}.html"

    @property
    def menu(self) -> Mapping[str, str]:
        """The label of each page, by its path."""
        return {self.model_path(model): label for model, label in self.labels.items()}

    @cached_property
    def _environment(self) -> Environment:
        return make_environment(vocabulary_of(self.audits, self.title), TEMPLATES, pages=self)

    @property
    def sentences(self) -> Any:
        return self._environment.get_template("register/sentences.html").module

    def page(self, path: str, template: str, **view: Any) -> File:
        page = self._environment.get_template(template).render(view, path=path, root="../" * path.count("/"))
        return File(path, page.encode())
