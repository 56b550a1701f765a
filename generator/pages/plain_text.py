"""Templates' sentences, for a terminal or an export."""

from types import SimpleNamespace
from typing import Any

from markupsafe import Markup

from generator.manifest import EditionKind
from generator.pages.templating import make_environment
from generator.problems import printable
from generator.resources import TEMPLATES
from generator.study.schema import Study
from generator.words.vocabulary import Vocabulary


def plain_text(sentence: str) -> str:
    return printable(Markup(sentence).striptags())


def sentences(name: str, study: Study, kind: EditionKind) -> Any:
    """As `Site.sentences`, for a command that writes no site. A study's own templates do not apply."""
    environment = make_environment(Vocabulary(study), TEMPLATES, edition=SimpleNamespace(kind=kind))
    return environment.get_template(f"sentences/{name}.html").module
