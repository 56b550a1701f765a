"""Pages word what the audits decided. None of them tests a p-value or an interval."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from jinja2 import Environment, nodes

from generator.core.decisions import exceeds, interval_side, is_significant
from generator.resources import CONTENT, TEMPLATES

is_evidence = re.compile(r"p|p_value|p_adjusted|(\w+_)?(low|high)").fullmatch
ORDERINGS = {"lt", "lteq", "le", "gt", "gteq", "ge", "<", "<=", ">", ">=", "lessthan", "greaterthan"}


def fields_in_template(node):
    found = [node, *node.find_all((nodes.Getattr, nodes.Const))]
    return [str(getattr(part, "attr", getattr(part, "value", ""))) for part in found]


def in_template(source):
    """The lines on which evidence is set against something, by an operator, a test or a filter."""
    for node in Environment().parse(source).find_all((nodes.Compare, nodes.Test, nodes.Filter)):
        if isinstance(node, nodes.Compare):
            fields = fields_in_template(node) if any(operand.op in ORDERINGS for operand in node.ops) else []
        elif isinstance(node, nodes.Test):
            fields = fields_in_template(node) if node.name in ORDERINGS else []
        else:
            fields = [argument.value for argument in node.args if isinstance(argument, nodes.Const)]
            fields = fields if ORDERINGS.intersection(fields) else []
        if any(is_evidence(str(field)) for field in fields):
            yield node.lineno


def in_python(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            fields = [getattr(part, "attr", None) or getattr(part, "value", "") for part in ast.walk(node)]
            if any(isinstance(field, str) and is_evidence(field) for field in fields):
                yield node.lineno
        elif isinstance(node, ast.Constant) and re.search(r"\b(p_adjusted|low|high) *[<>]", str(node.value)):
            yield node.lineno


def test_no_template_or_page_module_tests_a_p_value_or_an_interval():
    root = TEMPLATES.parent
    templates = [*TEMPLATES.rglob("*.html"), *TEMPLATES.rglob("*.xml"), *CONTENT.rglob("*.md")]
    # A heading's `{#id}` is Markdown's, and is gone before Jinja reads the page.
    sources = {path: re.sub(r"\{#[\w-]+}", "", path.read_text("utf-8")) for path in templates}
    found = [(path, line) for path, source in sources.items() for line in in_template(source)]
    modules = list((root / "generator/pages").rglob("*.py"))
    found += [(path, line) for path in modules for line in in_python(path.read_text("utf-8"))]
    assert len(templates) > 50 and len(modules) > 20
    assert [f"{path.relative_to(root)}:{line}" for path, line in found] == []


def test_no_template_looks_up_a_table_or_tests_a_sentence():
    query = re.compile(r"site\.(rows?|one|table|overall|lookup)\(|edition\.tables\[|\" (not )?in \w+\.(reason|title)")
    paths = [*TEMPLATES.rglob("*.html"), *TEMPLATES.rglob("*.xml"), *CONTENT.rglob("*.md")]
    assert query.search('site.row("models")') and query.search('"privacy" in row.reason')
    assert [path.name for path in paths if query.search(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("search", "source"),
    [
        (in_template, "{{ 'real' if row.p_adjusted < 0.05 }}"),
        (in_template, "{% if 0 <= row['gap_high'] %}{% endif %}"),
        (in_template, "{{ rows | selectattr('low', 'gt', 0) }}"),
        (in_template, "{{ row.low is gt 1 }}"),
        (in_python, "min(sign * row.low, sign * row.high) > 0"),
        (in_python, "table['p_adjusted'] < ALPHA"),
        (in_python, "table.query('low > 1')"),
    ],
)
def test_the_search_finds_each_way_of_testing(search, source):
    assert list(search(source)) == [1]


def test_a_decision_needs_the_whole_interval_and_a_hidden_one_decides_nothing():
    table = pd.DataFrame(
        {"low": [1.1, 0.9, 0.5, np.nan], "high": [1.5, 1.4, 0.9, np.nan], "p_adjusted": [0.01, 0.3, 0.05, np.nan]}
    )
    assert interval_side(1)(table).tolist() == [1, 0, -1, 0]
    assert is_significant(table).tolist() == [True, False, False, False]
    assert exceeds(["attribute"])(table.assign(attribute="race", group=list("abcd"))) == ["c", "", "", ""]
