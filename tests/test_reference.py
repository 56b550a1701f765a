"""docs/reference/ is what `make docs` writes from today's declarations."""

import pytest

import generator
from generator.study.schema import Study
from generator.study.settings import Section, declared_settings
from scripts import reference
from tests.cohorts import patients, study


def test_the_reference_is_up_to_date():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "run `make docs`"


def test_every_setting_is_listed_with_its_meaning():
    listed = {}
    for name, field in Study.model_fields.items():
        if section := reference.section_in(field.annotation):
            prefix = reference.named(name, field)
            listed |= {f"{prefix}.{key}": meaning for key, _, meaning in reference.settings(section)}
    listed |= {key: meaning for key, _, meaning in reference.settings(Study)}
    assert listed.keys() == {pattern.replace("*", "NAME") for pattern, _ in declared_settings(Study)}
    assert [key for key, meaning in listed.items() if not meaning.endswith(".")] == []


def test_a_setting_with_no_description_is_refused():
    class Bare(Section):
        size: int = 1

    with pytest.raises(LookupError, match=r"Bare\.size needs a docstring"):
        list(reference.settings(Bare))


def test_defaults_and_choices_come_from_the_types():
    text = "\n".join(reference.study_file())
    assert "`scale` (**`probability`**, `percent`, `rank`)" in text
    assert "`flag.top` (**`0.2`**)" in text
    assert "`outcome` (required)" in text


def test_every_table_that_a_report_offers_is_named():
    text = "\n".join(reference.tables())
    offered = generator.audit(study(), data=patients(200)).tables.declared
    assert [row for row in offered if f"`{row.declaration.name}`" not in text and not row.declaration.internal] == []
