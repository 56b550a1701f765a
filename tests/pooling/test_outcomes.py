"""Audits that count different values as the outcome are neither pooled nor compared, and no value is given away."""

import numpy as np
import pytest
from markupsafe import Markup

import generator
from generator import InputError
from generator.audits.common.outcome_marks import marks_differ
from tests.cohorts import patients, study
from tests.disclosure.public import PublicTables


def audit(positive, cases, other="Home", seed=0, **settings):
    """The cases hold each of the values `cases` in turn, but that four of them are `Transferred`."""
    table = patients(600, seed)
    status = np.where(table.event == 1, np.resize(np.array(cases, object), len(table)), other)
    if other == "Home":
        status[np.flatnonzero(table.event == 1)[:4]] = "Transferred"
    outcomes = {"event": {"column": "status"} | ({"positive": positive} if positive else {})}
    settings = study(data={"sensitivity": "confidential"}, outcomes=outcomes, site={"pages": []}, **settings)
    return generator.audit(settings, data=table.assign(status=status), jobs=1)


def marks(*arguments, **named):
    return PublicTables(audit(*arguments, **named).tables).public("models").outcome_marks.item()


def test_every_way_of_writing_yes_is_one_outcome():
    spellings = [(None, [1], 0), ([1], [1], 0), ([True], [True], False), (["Yes"], ["YES"], "no"), (None, ["Y"], "N")]
    assert {marks(*spelling) for spelling in spellings} == {"yes"}
    assert marks([0], [0], 1) == "no"


def test_marks_ignore_order_and_case_and_tell_other_values_apart():
    both = marks(["Died", "Hospice"], ["Died", "Hospice"])
    assert both == marks(["hospice", "DIED"], ["Hospice", "Died"], seed=1)
    assert marks_differ(both, marks(["Died"], ["Died", "Hospice"]))
    assert "died" not in both.lower()


def test_a_rare_value_or_a_code_leaves_no_mark_to_test_a_guess_against():
    died = marks(["Died"], ["Died"])
    for rare in (["Transferred"], ["Nobody has this"], ["Transferred", "Nobody has this"]):
        assert marks(["Died", *rare], ["Died"]) == f"hidden {died}"
    assert marks(["MRN 4471902"], ["MRN 4471902"]) == "hidden"


@pytest.mark.parametrize(
    ("one", "other", "differ"),
    [
        ("a b", "a hidden", False),
        ("a", "a hidden", True),
        ("a b", "c hidden", True),
        ("a hidden", "b hidden", False),
        ("yes", "no", True),
        ("", "a", False),
    ],
)
def test_what_one_audit_hides_may_be_what_another_lists(one, other, differ):
    assert marks_differ(one, other) == marks_differ(other, one) == differ


def test_other_values_are_neither_pooled_nor_compared_unless_the_user_vouches(tmp_path):
    values = ["Expired", "Hospice"]
    for seed, (name, positive) in enumerate([("North", values[:1]), ("North", values), ("South", values[:1])]):
        audit(positive, values, seed=seed, organisation=name).write(tmp_path / str(seed))
    sites = [tmp_path / name for name in "012"]
    assert not [path for path in sites[1].rglob("*.*") if b"Hospice" in path.read_bytes()]

    def combined(**options):
        result = generator.combine(sites, tmp_path / "register", **options)
        pages = (result.folder / folder / "m.html" for folder in ("models", "pooled"))
        return result, " ".join(Markup(page.read_text("utf-8")).striptags() for page in pages)

    result, text = combined()
    assert "pooled" not in set(result.tables["answers"].organisation)
    assert any("count different values as its outcome" in note for note in result.notes)
    assert "its outcome was defined differently before" in text
    result, text = combined(same_outcome="m")
    assert "pooled" in set(result.tables["answers"].organisation)
    assert "vouched that these hospitals count the same outcome" in text
    assert "defined differently" not in text
    with pytest.raises(InputError, match="no audit has the model `n`"):
        combined(same_outcome=["n"])
