import ast
import re
from pathlib import Path

import pandas as pd

import generator
from generator.dtypes import TEXT, infer_text, matches
from generator.io.file_names import file_stems
from tests.cohorts import patients, study


def test_missing_text_stays_missing_and_matches_nothing():
    text = pd.Series(["a", None, "ab", 7]).astype(TEXT)
    assert text.isna().tolist() == [False, True, False, False]
    assert matches(text, r"a|\d").tolist() == [True, False, False, True]


def test_only_columns_of_strings_become_text():
    table = infer_text(pd.DataFrame({"words": ["a", None], "mixed": ["a", 1], "truths": [True, None]}, dtype=object))
    assert table.dtypes.tolist() == [TEXT, object, object]


def test_the_callers_table_and_edits_to_a_reports_tables_change_nothing():
    data = patients(300)
    report = generator.audit(study(), data=data)
    pd.testing.assert_frame_equal(data, patients(300))
    data.loc[:, ["score", "event"]] = 0.0
    table = report.tables["predictions"]
    table.loc[:, "risk"] = -1.0
    assert report.tables["predictions"]["risk"].tolist() == patients(300)["score"].tolist()
    assert report.tables["predictions"]["outcome"].tolist() == patients(300)["event"].tolist()


def differs_on_pandas_2(call):
    name, keywords = ast.unparse(call.func), {keyword.arg for keyword in call.keywords}
    return (
        (re.search(r"(?<!itertools)\.(groupby|pivot_table)$", name) and "observed" not in keywords)
        or (re.search(r"\.str\.(contains|startswith|endswith)$", name) and "na" not in keywords)
        or re.search(r"\.str\.(fullmatch|match|is[a-z]+)$|^pd\.(set_option|option_context)$", name)
    )


def test_the_code_has_no_call_that_pandas_2_reads_in_another_way():
    """Most tests run on pandas 3 alone, and on pandas 2 these give other results with no error."""
    package, found = Path(generator.__file__).parent, []
    for path in sorted(set(package.rglob("*.py")) - {package / "dtypes.py"}):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if getattr(node, "value", None) == "str" or (isinstance(node, ast.Call) and differs_on_pandas_2(node)):
                found.append(f"{path.relative_to(package)}:{node.lineno}")
    assert found == [], "generator/dtypes.py and docs/architecture.md give the forms to use"


def test_file_names_are_made_when_no_name_is_plain():
    stems = file_stems(pd.Series(["A b", "c/d"], dtype=TEXT))
    assert ([stem.partition("~")[0] for stem in stems], stems.dtype) == (["a-b", "c-d"], TEXT)
