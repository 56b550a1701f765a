import gc
import weakref
from contextlib import closing
from types import SimpleNamespace

import pandas as pd
import pytest

import generator
from generator.audits.common.context import Audit, AuditContext
from generator.core.tables import TABLES, Row
from generator.disclosure import editions
from generator.progress import silent
from tests.cohorts import demo_study

NO_PATIENTS = SimpleNamespace(table=pd.DataFrame())


def test_a_closed_case_leaves_memory_at_once_and_its_tables_stay():
    study = demo_study(600, trust={"refits": 20}, training_data={"draws": 5})
    study["data"]["sensitivity"] = "confidential"
    gc.disable()
    try:
        with closing(generator.audit(study, jobs=1).tables) as context:
            public, restricted = editions(context)
        cohort = weakref.ref(context.cohort)
        del context
        assert cohort() is None
    finally:
        gc.enable()
    assert len(restricted.tables["records"]) == 600
    assert "records" not in public.tables


@pytest.fixture
def two_tables():
    class First(Row, table="first"):
        """A trial."""

    class Second(Row, table="second"):
        """Another."""

    yield First, Second
    del TABLES["first"], TABLES["second"]


def test_an_audit_that_asks_for_another_is_named_again_afterwards(two_tables):
    (first, second), told = two_tables, []
    inner = Audit("Inner", (first,), lambda context: [pd.DataFrame()])
    outer = Audit("Outer", (second,), lambda context: [context[first]], needs=(first,))
    assert AuditContext(None, NO_PATIENTS, {}, (inner, outer), None, told.append)[second].empty
    assert told == ["Outer", "Inner", "Outer"]


@pytest.mark.parametrize("read", [AuditContext.__getitem__, AuditContext.__contains__, AuditContext.wants])
@pytest.mark.parametrize("computed", [False, True])
def test_an_audit_that_reads_outside_its_needs_fails(two_tables, read, computed):
    first, second = two_tables
    inner = Audit("Inner", (first,), lambda context: [pd.DataFrame()])
    outer = Audit("Outer", (second,), lambda context: [read(context, first)])
    context = AuditContext(None, NO_PATIENTS, {}, (inner, outer), None, silent)
    if computed:
        assert context[first].empty
    with pytest.raises(RuntimeError, match="“Outer” reads `first`, which is not among its needs"):
        context[second]
