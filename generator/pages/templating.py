"""The Jinja environment. Everything is escaped, and an undefined name is an error."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any

import pandas as pd
from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined, pass_context
from jinja2.bccache import Bucket, BytecodeCache
from markupsafe import Markup, escape

from generator.core import formats
from generator.core.metrics import METRICS, why_absent
from generator.core.timelines import ALERT_LIMITS
from generator.errors import InputError
from generator.problems import likely_fix
from generator.prose.markdown import template_html
from generator.resources import CONTENT, TEMPLATES
from generator.words.vocabulary import Vocabulary, rising

NUMBER_FILTERS = (
    *("fixed", "count", "percent", "precise_percent", "short_percent", "number", "with_unit"),
    *("roughly", "spelled", "long_date", "upper_first", "lower_first"),
)
# Only the first kind can be replaced.
JINJA, COPIED = (".html", ".md", ".xml"), (".css", ".js", ".typ", ".svg")


class TemplateLoader(FileSystemLoader):
    """Turns Markdown into HTML before any value is filled in, so that a user's label is never read as Markdown."""

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        try:
            source, path, current = super().get_source(environment, template)
        except UnicodeDecodeError:
            raise InputError(f"{Path(self.searchpath[0], template)} is not text in UTF-8. Save it as UTF-8.") from None
        if template.endswith(".md"):
            source = template_html(source)
        # A line that is only a tag leaves no trace; any other keeps the space at its end.
        lines = [line.lstrip() for line in source.split("\n")]
        lines = [line + " " * (line.endswith("%}") and line.rfind("{%") > 0) for line in lines]
        return "\n".join(lines), path, current


class CompiledTemplates(BytecodeCache):
    """Lets every environment of this process share the compiling. Jinja checks that the source is unchanged."""

    def __init__(self) -> None:
        self.codes: dict[str, bytes] = {}
        self._loaded: dict[tuple[str, str], CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        version = (bucket.key, bucket.checksum)
        if self._loaded.get(version) is None:
            bucket.bytecode_from_string(self.codes.get(bucket.key, b""))
            self._loaded[version] = bucket.code
        bucket.code = self._loaded[version]

    def dump_bytecode(self, bucket: Bucket) -> None:
        self.codes[bucket.key] = bucket.bytecode_to_string()


COMPILED = CompiledTemplates()


def make_environment(words: Vocabulary, own: Path, **shared: Any) -> Environment:
    """A template in `own` replaces ours of that name, which it can still extend as `clinaudit/NAME`."""
    ours, theirs = TemplateLoader([TEMPLATES, CONTENT]), TemplateLoader(own, encoding="utf-8-sig")
    _check_names(own, theirs, ours)
    environment = Environment(
        loader=ChoiceLoader([theirs, ours, PrefixLoader({"clinaudit": ours})]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
        bytecode_cache=COMPILED,
    )
    environment.filters.update({name: getattr(formats, name) for name in NUMBER_FILTERS})
    environment.filters["listing"] = _listing
    environment.filters.update(
        attribute_label=_at_each_use(words.attribute),
        model_label=_at_each_use(words.study.model_label),
        model_name=_at_each_use(words.model_name),
        patients=_at_each_use(words.several),
    )
    environment.tests.update(known=pd.notna, rising=rising)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals.update(shared, study=words.study, words=words, METRICS=METRICS, why_absent=why_absent)
    environment.globals.update(with_interval=formats.with_interval, span=formats.span, formats=formats)
    environment.globals.update(ALERT_LIMITS=ALERT_LIMITS)
    return environment


@contextmanager
def own_mistakes(own: Path) -> Iterator[None]:
    """A failure whose innermost template is one of the study's own is the user's to mend."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.endswith(".py")]
        if frames and Path(frames[-1].filename).is_relative_to(own):
            raise InputError(f"{frames[-1].filename}, line {frames[-1].lineno}: {error}") from None
        raise


def _check_names(own: Path, theirs: TemplateLoader, ours: TemplateLoader) -> None:
    """A misspelt name would replace nothing, and say nothing."""
    names = [name for name in theirs.list_templates() if name.endswith(JINJA + COPIED)] if own != TEMPLATES else []
    known = [name for name in ours.list_templates() if name.endswith(JINJA)] if names else []
    if strays := [name for name in names if name not in known and not Path(name).name.startswith(("_", "."))]:
        advice = "A part of your own needs a name that starts with `_`, and styles go in `style.css`."
        raise InputError(*(f"{own / name} replaces no template; {likely_fix(name, known)} {advice}" for name in strays))


def _at_each_use(function: Callable[[Any], str]) -> Callable[..., str]:
    """Jinja would apply a plain filter to a constant while compiling, and compiled templates serve every study."""
    return pass_context(lambda context, value: function(value))


def _listing(items: list[str], last: str = "and") -> Markup:
    return Markup(formats.listing([escape(item) for item in items], last))
