"""What every page module works with: the edition's tables, the study's words, and the templates."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment
from markupsafe import Markup

from generator.audits.cohort_summary import GroupSize, RowCount
from generator.audits.common.breakdowns import ScopeRow
from generator.audits.performance import MetricRow
from generator.core.conclusions import Severity
from generator.core.tables import EVERYONE, MISSING, TABLES, Row
from generator.disclosure import Edition
from generator.io.file_names import file_stems
from generator.pages.answers import Answers
from generator.pages.drawing import chart_data, draw, svg_path
from generator.pages.figures import ACCENT, Figure
from generator.pages.look import accent_rules
from generator.pages.lookup import Lookup, TableRow
from generator.pages.navigation import Link, Section, menu
from generator.pages.pictures import SideBySide
from generator.pages.templating import make_environment, own_mistakes
from generator.study.schema import Study
from generator.words.vocabulary import Vocabulary
from generator.workers import Workers

GROUP_COLOURS = 6
# The tone of a gap that differences in risk explain. Any other finding's is its severity.
EXPLAINED = "explained"


class File(NamedTuple):
    path: str
    content: bytes


class LongFile(NamedTuple):
    """A file that grows with the cohort, and so is written piece by piece."""

    path: str
    pieces: Iterable[bytes]


class NextStep(NamedTuple):
    """`setting` is for whoever runs the study, so the cards and the pack leave it out."""

    text: Markup
    path: str
    setting: str = ""


class Detail(NamedTuple):
    """The figures behind a conclusion, in words and as a picture, and the page that has more."""

    text: Markup
    path: str
    picture: SideBySide | None = None


@dataclass(frozen=True)
class Headline:
    """One finding, or one note of advice, for the overview, the model's card and the terminal."""

    tone: str  # a key of `verdict` in templates/parts.html
    title: Markup
    text: Markup
    path: str
    model: str
    kind: str = ""
    attributes: tuple[str, ...] = ()
    step: NextStep | None = None
    other_models: tuple[str, ...] = ()
    number: int = 0  # of its finding in `conclusions`
    picture: SideBySide | None = None


@dataclass(frozen=True)
class PageKind:
    """`setting`, or else `name`, is its key in `site.pages`. It is left out if the edition lacks what it `needs`.

    `model_path` gives the address of its page about a model, or nothing. The menu lists that page beneath the model.
    """

    name: str
    label: str
    section: Section
    path: str
    files: Callable[["Site"], Iterable[File | LongFile]]
    needs: type[Row] = MetricRow
    notes: Callable[["Site"], list[Headline]] = lambda site: []
    optional: bool = True
    setting: str = ""
    announced: bool = True  # whether the overview says so when it is left out
    model_path: Callable[["Site", str], str] = lambda site, model: ""
    label_for_model: str = ""

    @property
    def table(self) -> str:
        return self.needs.declaration.name


@dataclass
class Site:
    edition: Edition
    all_kinds: tuple[PageKind, ...]
    gather_headlines: Callable[["Site"], list[Headline]]
    charts: dict[str, dict[str, Any]] = field(default_factory=dict)
    drawings: dict[str, str] = field(default_factory=dict)
    workers: Workers = field(default_factory=Workers)
    lookups: dict[type[Row], Lookup[Any]] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        return self.edition.study

    @cached_property
    def words(self) -> Vocabulary:
        return Vocabulary(self.study)

    @cached_property
    def kinds(self) -> list[PageKind]:
        wanted = [kind for kind in self.all_kinds if not kind.optional or self.study.shows(kind.setting or kind.name)]
        return [kind for kind in wanted if kind.table in self.edition.tables]

    def has(self, page: str) -> bool:
        return any(kind.name == page for kind in self.kinds)

    @cached_property
    def headlines(self) -> list[Headline]:
        return self.gather_headlines(self)

    def findings(self, model: str | None = None) -> list[Headline]:
        """The problems and the things to watch. A gap that risk explains is neither."""
        return [line for line in self.headlines if line.tone in tuple(Severity) and model in (None, line.model)]

    def table(self, table: type[Row], /, **where: Any) -> pd.DataFrame:
        return self.lookup(table).table(where)

    def holds(self, table: type[Row]) -> bool:
        return table.declaration.name in self.edition.tables

    def rows(self, table: type[TableRow], /, **where: Any) -> list[TableRow]:
        """Returns the rows that have these values, or none if the edition lacks the table."""
        return self.lookup(table).rows(where) if self.holds(table) else []

    def row(self, table: type[TableRow], /, **where: Any) -> TableRow | None:
        return next(iter(self.rows(table, **where)), None)

    def one(self, table: type[TableRow], /, **where: Any) -> TableRow:
        """Returns the first row that has these values, where there must be one."""
        return self.rows(table, **where)[0]

    def overall(self, model: str) -> dict[str, MetricRow]:
        return {row.metric: row for row in self.rows(MetricRow, model=model, attribute=EVERYONE)}

    def answers(self, model: str) -> Answers:
        return self._answers[model]

    @cached_property
    def _answers(self) -> dict[str, Answers]:
        return {model: Answers(self, model) for model in self.study.models}

    def menu(self, page: str, model: str) -> dict[Section, list[Link]]:
        return menu(self, page, model)

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        rows = self.rows(GroupSize, model=self.study.primary_model)
        return {name: [row.group for row in rows if row.attribute == name] for name in self.study.groups}

    @cached_property
    def references(self) -> dict[str, str]:
        return {row.attribute: row.group for row in self.rows(GroupSize, is_reference=True)}

    def colour(self, attribute: str, group: str) -> str:
        """A group has the same colour on every page."""
        if attribute == EVERYONE or group == self.references.get(attribute):
            return "var(--reference)"
        others = [name for name in self.groups[attribute] if name != self.references.get(attribute)]
        return "var(--muted)" if group == MISSING else f"var(--group-{others.index(group) % GROUP_COLOURS + 1})"

    def scope_colour(self, row: ScopeRow) -> str:
        return ACCENT if row.site else self.colour(row.attribute, row.group)

    def scope_label(self, row: ScopeRow) -> str:
        return self.words.site(row.site) if row.site else self.words.group_with_attribute(row.attribute, row.group)

    def scope_patients(self, row: ScopeRow) -> str:
        return self.words.patients(self.study.data.site or "", row.site) if row.site else self.words.patients_of(row)

    def limit_passed(self, most_rows: int) -> int | None:
        """Returns an audit's limit on its rows if the cohort is larger, so that a page can say that it sampled."""
        return most_rows if self.one(RowCount, step="read").n > most_rows else None

    @cached_property
    def stems(self) -> dict[str, str]:
        """A safe file name for each model and attribute."""
        return _stems(*dict.fromkeys([*self.study.models, *self.study.groups]))

    def tab_path(self, first_path: str, name: str, names: Iterable[str]) -> str:
        """Of the page for one of several models or attributes. Those after the first are in a folder beside it."""
        folder = first_path.removesuffix(".html")
        return first_path if name == next(iter(names)) else f"{folder}/{self.stems[name]}.html"

    def summary_path(self, model: str) -> str:
        return f"summary/{self.stems[model]}.html"

    def card_path(self, model: str) -> str:
        return f"models/{self.stems[model]}.html"

    @property
    def logo_path(self) -> str:
        logo = self.study.site.logo
        return f"assets/logo{logo.suffix.lower()}" if logo else ""

    @cached_property
    def templates(self) -> Environment:
        shared = {"TABLES": TABLES, "site": self, "edition": self.edition, "register_chart": self._register_chart}
        return make_environment(self.words, self.own_templates, **shared)

    def sentences(self, name: str) -> Any:
        """The macros of templates/sentences/NAME.html, as functions."""
        with own_mistakes(self.own_templates):
            return self.templates.get_template(f"sentences/{name}.html").module

    def render(self, template: str, path: str, **context: Any) -> str:
        """A `model` in the context opens the menu at that model."""
        place = {"root": "../" * path.count("/"), "path": path, "menu_model": context.get("model", "")}
        with own_mistakes(self.own_templates):
            return self.templates.get_template(template).render(place | context)

    def page(self, template: str, path: str, **context: Any) -> File:
        return File(path, self.render(template, path, **context).encode())

    def pages_by_attribute(self, first_path: str, view: Callable[[str], object], **context: Any) -> Iterator[File]:
        """Yields a page for each attribute, with tabs between them. The first one's address also names the template."""
        paths = {name: self.tab_path(first_path, name, self.study.groups) for name in self.study.groups}
        tabs = {path: self.words.attribute(name) for name, path in paths.items()}
        for name, path in paths.items():
            yield self.page(first_path, path, view=view(name), attribute_tabs=tabs, **context)

    @cached_property
    def own_templates(self) -> Path:
        return self.study.site.content / "templates"

    def drawn(self, charts: dict[str, dict[str, Any]]) -> dict[str, str]:
        """Returns these charts as SVG in the study's colours, by path. Each is drawn once for the pages and the PDF."""
        new = {path: chart for path, chart in charts.items() if path not in self.drawings}
        self.drawings.update(zip(new, draw(new.values(), accent_rules(self.study)), strict=True))
        return {path: self.drawings[path] for path in charts}

    def lookup(self, table: type[TableRow]) -> Lookup[TableRow]:
        frame = self.edition.tables[table.declaration.name]
        if table not in self.lookups or self.lookups[table].whole is not frame:
            self.lookups[table] = Lookup(table, frame)
        return self.lookups[table]

    def _register_chart(self, figure: Figure) -> tuple[dict[str, Any], str]:
        data = chart_data(figure)
        path = svg_path(data)
        self.charts[path] = data
        return data, path


@lru_cache(maxsize=1)
def _stems(*names: str) -> dict[str, str]:
    return dict(zip(names, file_stems(pd.Series(names)), strict=True))


def data_script(path: str, name: str, value: Any) -> File:
    """Shared data loads through a classic script, because a page on file:// cannot fetch."""
    return File(path, f"window.{name} = {json.dumps(value, separators=(',', ':'), allow_nan=False)};\n".encode())
