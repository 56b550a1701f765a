import gc
import weakref
from contextlib import closing

import pandas as pd

import generator
from generator.audits.common.context import Audit, AuditContext
from generator.disclosure import editions
from tests.cohorts import demo_study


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


def test_an_audit_that_asks_for_another_is_named_again_afterwards():
    told = []
    inner, outer = (
        Audit("Inner", ("a",), lambda context: [pd.DataFrame()]),
        Audit("Outer", ("b",), lambda context: [context["a"]]),
    )
    assert AuditContext(None, None, {}, (inner, outer), None, told.append)["b"].empty
    assert told == ["Outer", "Inner", "Outer"]
